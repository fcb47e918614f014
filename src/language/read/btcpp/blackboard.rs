//! Blackboards: which key each name in a subtree stands for, and what ports hold.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::script::number;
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

impl Board {
    fn own_key(&self, plain: &str, span: Span) -> Key {
        let name = Text::new(&format!("{}{plain}", self.prefix), span);
        Key { name, plain: plain.into(), first: None }
    }
}

#[derive(Default)]
pub struct Blackboards {
    /// From the main tree's to that of the subtree that is being read.
    pub open: Vec<Board>,
    pub used: FxHashSet<Arc<str>>,
    pub warnings: Vec<Diagnostic>,
    pub symbols: Vec<Text>,
    pub assigned: FxHashSet<Arc<str>>,
    /// The keys that a port or `:=` may create.
    created: FxHashSet<Arc<str>>,
    /// Where a key is first assigned without `:=`.
    changed: IndexMap<Arc<str>, Span>,
    /// Whether each key was made from an integer.
    whole: FxHashMap<Arc<str>, bool>,
    /// Where a fraction first goes into a key.
    fractions: IndexMap<Arc<str>, Span>,
    /// The text of each literal that is read as numbers. The parts of a script may share one span.
    numerals: FxHashMap<Numeral, Text>,
    /// What to say if the model does not declare a value that a node needs.
    pub needs: Vec<(Arc<str>, Diagnostic)>,
}

/// The key in `{key}`, or in version 3's `${key}`.
pub fn pointer(port: &str, value: &Text) -> Option<Text> {
    let inside =
        value.as_str().trim().trim_start_matches('$').strip_prefix('{')?.strip_suffix('}')?.trim();
    // `{=}` is the key with the port's own name, and braces with quotes in them are JSON.
    let key = if inside == "=" { port } else { inside };
    if key.is_empty() || key.contains('"') {
        return None;
    }
    Some(Text::new(key, value.span))
}

/// The place and the bits of a number, or of a vector of them.
#[derive(PartialEq, Eq, Hash)]
struct Numeral {
    span: Span,
    bits: Vec<u64>,
}

impl Numeral {
    fn of(ast: &Ast) -> Option<Self> {
        let all =
            if let Written::Vector(all) = &ast.form { all } else { std::slice::from_ref(ast) };
        let mut bits = Vec::new();
        for element in all {
            let Written::Number(number) = element.form else { return None };
            bits.push(number.to_bits());
        }
        Some(Self { span: ast.span, bits })
    }
}

/// Whether a script's expression has a fraction in it, and is no comparison or choice.
fn gives_fraction(expression: &str) -> bool {
    let mut words = expression.split(|mark: char| !mark.is_alphanumeric() && mark != '.');
    let has_fraction = words.any(|word| number(word).is_some_and(|number| number.fract() != 0.0));
    has_fraction && !expression.contains(['<', '>', '?', '='])
}

impl Blackboards {
    /// The key that a name stands for in the present subtree. `@name` is the main tree's.
    pub fn resolve(&mut self, name: &Text) -> Key {
        let (plain, mut depth) = match name.as_str().strip_prefix('@') {
            Some(global) => (global, 0),
            None => (name.as_str(), self.open.len() - 1),
        };
        let key = loop {
            let board = &self.open[depth];
            if let Some(remapped) = board.remapped.get(plain) {
                let mut key = remapped.clone();
                key.name.span = name.span;
                break key;
            }
            // A name with a leading `_` is private to its subtree.
            if !board.remaps_all || plain.starts_with('_') {
                break board.own_key(plain, name.span);
            }
            depth -= 1;
        };
        self.used.insert(key.name.text.clone());
        key
    }

    /// A number, a truth value, numbers with `;` between them, or else a symbol.
    pub fn literal(&mut self, value: &Text) -> Ast {
        let mut numbers = Vec::new();
        for part in value.as_str().trim_end_matches(';').split(';') {
            let Some(number) = number(part) else { return self.symbol(value) };
            numbers.push(Ast::number(value.span, number));
        }
        let literal = match numbers.len() {
            1 => numbers.remove(0),
            _ => Ast::new(value.span, Written::Vector(numbers)),
        };
        if let Some(numeral) = Numeral::of(&literal) {
            self.numerals.insert(numeral, value.clone());
        }
        literal
    }

    /// The key of this name in the present subtree's own storage, whatever is remapped.
    pub fn local(&self, name: &Text) -> Ast {
        let board = self.open.last().expect("a tree is being read");
        let key = board.own_key(name.as_str(), name.span);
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
    pub fn hazards(&self) -> Vec<(Arc<str>, Diagnostic)> {
        let mut hazards = Vec::new();
        for (key, &span) in &self.changed {
            if !self.created.contains(key) {
                let message = "BehaviorTree.CPP would throw here, since nothing creates this key";
                let warning = Diagnostic::warning(span, message).hint("write `:=`, which does");
                hazards.push((key.clone(), warning));
            }
        }
        for (key, &span) in &self.fractions {
            if self.whole.get(key) == Some(&true) {
                let message = "BehaviorTree.CPP would throw here: this puts a fraction into a \
                               key that was made from an integer";
                let hint = "create the key with a decimal point, as in `x := 0.0`";
                hazards.push((key.clone(), Diagnostic::warning(span, message).hint(hint)));
            }
        }
        hazards.extend(self.needs.iter().cloned());
        hazards
    }

    pub fn key(&mut self, name: &Text) -> Ast {
        Ast::new(name.span, Written::Key(self.resolve(name).into()))
    }

    pub fn symbol(&mut self, text: &Text) -> Ast {
        self.symbols.push(text.clone());
        Ast::new(text.span, Written::Symbol(text.clone()))
    }

    /// A literal that was read as numbers becomes its text again. Any other value stays.
    pub fn numeral_to_text(&mut self, value: Ast) -> Ast {
        if let Some(numeral) = Numeral::of(&value)
            && let Some(text) = self.numerals.get(&numeral).cloned()
        {
            return self.symbol(&text);
        }
        value
    }

    /// Notes an assignment of a script, with the text of its right side.
    pub fn note_assignment(&mut self, target: &Ast, operator: &str, value: &Text) {
        let Written::Key(key) = &target.form else { return };
        let name = &key.name.text;
        self.assigned.insert(name.clone());
        if operator == ":=" || key.first.is_some() {
            let is_whole = key.first.is_none() && value.as_str().trim().parse::<i64>().is_ok();
            self.created.insert(name.clone());
            self.whole.entry(name.clone()).or_insert(is_whole);
        } else {
            self.changed.entry(name.clone()).or_insert(target.span);
        }
        if gives_fraction(value.as_str()) {
            self.fractions.entry(name.clone()).or_insert(value.span);
        }
    }
}
