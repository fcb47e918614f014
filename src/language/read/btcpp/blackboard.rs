//! Blackboards: which key each name in a subtree stands for, and what ports hold.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::script::{Keys, number};
use crate::foundation::diagnostic::{Diagnostic, Span};
use crate::foundation::syntax::document::Text;
use crate::language::read::ast::{Ast, Key, Written};

/// One subtree's view. The main tree's has no prefix.
#[derive(Default)]
pub struct Board {
    pub prefix: String,
    pub remaps_all: bool,
    pub remapped: FxHashMap<Arc<str>, Key>,
}

#[derive(Default)]
pub struct Blackboards {
    /// From the main tree's to that of the subtree that is being read.
    pub open: Vec<Board>,
    pub used: FxHashSet<Arc<str>>,
    pub doubts: Vec<Diagnostic>,
    pub symbols: Vec<Text>,
    pub assigned: FxHashSet<Arc<str>>,
    /// The keys that a port or `:=` may create, and where others are assigned with `=`.
    created: FxHashSet<Arc<str>>,
    changed: IndexMap<Arc<str>, Span>,
    /// The keys that are made from an integer, and where a fraction goes into a key.
    whole: FxHashMap<Arc<str>, bool>,
    fractions: IndexMap<Arc<str>, Span>,
    /// The text of each literal that is read as numbers. The parts of a script may share one span.
    numerals: FxHashMap<(Span, Vec<u64>), Text>,
    /// What to say if the model does not declare a value that a node needs.
    pub needs: Vec<(Arc<str>, Diagnostic)>,
}

/// The key in `{key}`, or in version 3's `${key}`.
pub fn pointer(port: &str, value: &Text) -> Option<Text> {
    let inside =
        value.as_str().trim().trim_start_matches('$').strip_prefix('{')?.strip_suffix('}')?.trim();
    Some(Text::new(if inside == "=" { port } else { inside }, value.span))
        .filter(|key| !key.text.is_empty() && !key.text.contains('"'))
}

/// The place and the bits of a number, or of a vector of them.
fn numeral(ast: &Ast) -> Option<(Span, Vec<u64>)> {
    let bits = |ast: &Ast| {
        if let Written::Number(number) = ast.form { Some(number.to_bits()) } else { None }
    };
    let all = if let Written::Vector(all) = &ast.form { all } else { std::slice::from_ref(ast) };
    Some((ast.span, all.iter().map(bits).collect::<Option<_>>()?))
}

impl Blackboards {
    pub fn resolve(&mut self, name: &Text) -> Key {
        let (plain, mut depth) = name
            .as_str()
            .strip_prefix('@')
            .map_or((name.as_str(), self.open.len()), |global| (global, 1));
        let key = loop {
            let board = &self.open[depth - 1];
            match board.remapped.get(plain) {
                Some(key) => {
                    break Key {
                        name: Text { span: name.span, ..key.name.clone() },
                        ..key.clone()
                    };
                }
                None if board.remaps_all && !plain.starts_with('_') => depth -= 1,
                None => {
                    break Key {
                        name: Text::new(&format!("{}{plain}", board.prefix), name.span),
                        plain: plain.into(),
                        first: None,
                    };
                }
            }
        };
        self.used.insert(key.name.text.clone());
        key
    }

    /// A number, a truth value, numbers with `;` between them, or else a symbol.
    pub fn literal(&mut self, value: &Text) -> Ast {
        let numbers: Option<Vec<_>> = value
            .as_str()
            .trim_end_matches(';')
            .split(';')
            .map(|part| Some(Ast::new(value.span, Written::Number(number(part)?))))
            .collect();
        let literal = match numbers {
            Some(mut one) if one.len() == 1 => one.remove(0),
            Some(several) => Ast::new(value.span, Written::Vector(several)),
            None => return self.symbol(value),
        };
        self.numerals.extend(numeral(&literal).map(|numeral| (numeral, value.clone())));
        literal
    }

    /// The key of this name in the present subtree's own storage, whatever is remapped.
    pub fn local(&self, name: &Text) -> Ast {
        let prefix = self.open.last().map_or("", |board| &board.prefix);
        let key = Key {
            name: Text::new(&format!("{prefix}{}", name.text), name.span),
            plain: name.text.clone(),
            first: None,
        };
        Ast::new(name.span, Written::Key(key.into()))
    }

    /// A key that something outside scripts may write.
    pub fn port_key(&mut self, name: &Text) -> Ast {
        let key = self.resolve(name);
        self.created.insert(key.name.text.clone());
        Ast::new(name.span, Written::Key(key.into()))
    }

    pub fn port(&mut self, port: &str, value: &Text) -> Ast {
        match pointer(port, value) {
            Some(key) => self.port_key(&key),
            None => self.literal(value),
        }
    }

    /// Where the library would throw, by key. Each holds only if the model does not declare that key.
    pub fn hazards(&self) -> impl Iterator<Item = (Arc<str>, Diagnostic)> {
        let new = self.changed.iter().filter(|(key, _)| !self.created.contains(*key)).map(
            |(key, &span)| {
                (
                    key.clone(),
                    Diagnostic::warning(
                        span,
                        "BehaviorTree.CPP would throw here, since nothing creates this key",
                    )
                    .hint("write `:=`, which does"),
                )
            },
        );
        let cut = self.fractions.iter().filter(|(key, _)| self.whole.get(*key) == Some(&true)).map(|(key, &span)| {
            let message = "BehaviorTree.CPP would throw here: this puts a fraction into a key that was made from an integer";
            (key.clone(), Diagnostic::warning(span, message).hint("create the key with a decimal point, as in `x := 0.0`"))
        });
        new.chain(cut).chain(self.needs.iter().cloned())
    }
}

impl Keys for Blackboards {
    fn key(&mut self, name: &Text) -> Ast {
        Ast::new(name.span, Written::Key(self.resolve(name).into()))
    }

    fn doubt(&mut self, warning: Option<Diagnostic>) {
        self.doubts.extend(warning);
    }

    fn text(&mut self, text: &Text) -> Ast {
        self.literal(text)
    }

    fn symbol(&mut self, text: &Text) -> Ast {
        self.symbols.push(text.clone());
        Ast::new(text.span, Written::Symbol(text.clone()))
    }

    fn as_text(&mut self, value: Ast) -> Ast {
        let text = numeral(&value).and_then(|numeral| self.numerals.get(&numeral).cloned());
        text.map_or(value, |text| self.symbol(&text))
    }

    fn assigned(&mut self, target: &Ast, operator: &str, value: &Text) {
        let Written::Key(key) = &target.form else { return };
        let name = key.name.text.clone();
        self.assigned.insert(name.clone());
        if operator == ":=" || key.first.is_some() {
            self.created.insert(name.clone());
            self.whole
                .entry(name.clone())
                .or_insert(key.first.is_none() && value.as_str().trim().parse::<i64>().is_ok());
        } else {
            self.changed.entry(name.clone()).or_insert(target.span);
        }
        let has_fraction = |word: &str| number(word).is_some_and(|number| number.fract() != 0.0);
        if value
            .as_str()
            .split(|mark: char| !mark.is_alphanumeric() && mark != '.')
            .any(has_fraction)
            && !value.text.contains(['<', '>', '?', '='])
        {
            self.fractions.entry(name).or_insert(value.span);
        }
    }
}
