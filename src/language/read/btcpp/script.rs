//! Parses the library's scripts into our own nodes.

use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::Operator;
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::yaml::truth;
use crate::language::nodes::{self, Kind, btcpp};
use crate::language::read::ast::{Ast, Written};

const MARKS: [&str; 29] = [
    ":=", "+=", "-=", "*=", "/=", "==", "!=", "<=", ">=", "&&", "||", "..", "=", "<", ">", "+",
    "-", "*", "/", "&", "|", "^", "~", "!", "?", ":", ";", "(", ")",
];
/// From loose to tight.
const RANKS: [&[&str]; 7] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|", "^"],
    &["&"],
    &["+", "-", ".."],
    &["*", "/"],
];
const COMPARISON: usize = 2;

/// Where a script finds its keys.
pub trait Keys {
    fn key(&mut self, name: &Text) -> Ast;
    /// What is in quotes is read as a literal port is.
    fn text(&mut self, text: &Text) -> Ast;
    fn symbol(&mut self, text: &Text) -> Ast;
    /// A value as a part of joined text.
    fn as_text(&mut self, value: Ast) -> Ast;
    fn doubt(&mut self, warning: Option<Diagnostic>);
    /// Told of each assignment, with its operator.
    fn assigned(&mut self, key: &Ast, operator: &str, value: &Text);
}

struct ScriptParser<'a> {
    text: &'a Text,
    at: usize,
    depth: usize,
    keys: &'a mut dyn Keys,
}

pub fn number(text: &str) -> Option<f64> {
    match text.trim() {
        text if let Some(holds) = truth(text) => Some(holds.into()),
        text if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) => {
            u64::from_str_radix(digits, 16).ok().map(|whole| whole as f64)
        }
        text => finite(text),
    }
}

/// A list of statements, each an assignment or an expression.
pub fn parse(text: &Text, keys: &mut dyn Keys) -> Result<Ast> {
    let mut parser = ScriptParser { text, at: 0, depth: 0, keys };
    let mut statements = Vec::new();
    let mut is_parted = true;
    while !parser.rest().is_empty() {
        if parser.take(&[";"]).is_some() {
            is_parted = true;
            continue;
        }
        // The library needs no `;`. But a lone word after a statement, such as `and`, is a slip.
        let slip = parser.expected("an operator or `;`");
        match parser.statement() {
            Ok(Ast { form: Written::Key(_) | Written::Number(_) | Written::Symbol(_), .. })
            | Err(_)
                if !is_parted =>
            {
                return Err(slip);
            }
            statement => statements.push(statement?),
        }
        is_parted = false;
    }
    Ok(Ast::new(text.span, Written::List(statements)))
}

pub fn joined(sides: Vec<Ast>, keys: &mut dyn Keys) -> Written {
    let parts = sides.into_iter().flat_map(|side| match side.form {
        Written::Joined(parts) => parts,
        _ => vec![keys.as_text(side)],
    });
    Written::Joined(parts.collect())
}

fn call(kind: &'static Kind, span: Span, arguments: Vec<Ast>) -> Ast {
    Ast::new(span, Written::Builtin(kind, arguments.into_iter().map(Some).collect()))
}

fn own(kind: &str, span: Span, arguments: Vec<Ast>) -> Ast {
    call(nodes::find(kind).expect("the catalogue has it"), span, arguments)
}

impl<'a> ScriptParser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text.as_str()[self.at..].trim_start();
        self.at = self.text.text.len() - rest.len();
        rest
    }

    fn mark(&mut self) -> Option<&'static str> {
        let rest = self.rest();
        MARKS.into_iter().find(|mark| rest.starts_with(mark))
    }

    fn take(&mut self, wanted: &[&str]) -> Option<&'static str> {
        self.mark().filter(|mark| wanted.contains(mark)).inspect(|mark| self.at += mark.len())
    }

    fn since(&self, start: usize) -> Text {
        Text::new(&self.text.as_str()[start..self.at], self.text.part(start, self.at))
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let found =
            self.rest().chars().next().map_or("its end".to_owned(), |next| format!("`{next}`"));
        Diagnostic::error(self.text.part(self.at, self.at), format!("expected {what} in this script, found {found}"))
            .hint(match self.rest() {
rest if rest.starts_with("and ") || rest.starts_with("or ") => "a script has `&&`, `||` and `!`",
rest if rest.starts_with('{') => "a script names a key without braces",
_ => "a script is written as in `count := count + 1; mode = 'idle'`, with an assignment only at the start of a statement",
})
    }

    fn statement(&mut self) -> Result<Ast> {
        let target = self.ternary()?;
        let Some(operator) = self.take(&[":=", "=", "+=", "-=", "*=", "/="]) else {
            return Ok(target);
        };
        let start = self.at;
        let mut value = self.ternary()?;
        self.keys.assigned(&target, operator, &self.since(start));
        if !matches!(operator, ":=" | "=") {
            value = self.binary(target.clone(), &operator[..1], value)?;
        }
        Ok(Ast::new(target.span.to(value.span), Written::Pairs(vec![(target, value)])))
    }

    fn deeper(&mut self, inner: impl FnOnce(&mut Self) -> Result<Ast>) -> Result<Ast> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Diagnostic::error(
                self.text.span,
                format!("this script is nested deeper than the limit of {DEEPEST}"),
            ));
        }
        inner(self).inspect(|_| self.depth -= 1)
    }

    fn ternary(&mut self) -> Result<Ast> {
        let condition = self.ranked(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(condition);
        }
        let then = self.deeper(Self::ternary)?;
        self.take(&[":"]).ok_or_else(|| self.expected("`:`"))?;
        let otherwise = self.deeper(Self::ternary)?;
        Ok(own("test", condition.span.to(otherwise.span), vec![condition, then, otherwise]))
    }

    fn ranked(&mut self, rank: usize) -> Result<Ast> {
        let Some(marks) = RANKS.get(rank) else { return self.prefixed() };
        let mut left = self.ranked(rank + 1)?;
        let mut compared = None;
        let depth = self.depth;
        while let Some(mark) = self.take(marks) {
            // Each operator nests the ones before it one deeper.
            let right = self.deeper(|parser| parser.ranked(rank + 1))?;
            self.depth += 1;
            left =
                match std::mem::replace(&mut compared, (rank == COMPARISON).then(|| right.clone()))
                {
                    Some(middle) => self
                        .binary(middle, mark, right)
                        .and_then(|next| self.binary(left, "&&", next))?,
                    None => self.binary(left, mark, right)?,
                };
        }
        self.depth = depth;
        Ok(left)
    }

    fn binary(&mut self, left: Ast, mark: &str, right: Ast) -> Result<Ast> {
        let span = left.span.to(right.span);
        let bits = |weights: [f64; 2], left, right| {
            call(
                &btcpp::BITS,
                span,
                [left, right]
                    .into_iter()
                    .chain(weights.map(|weight| Ast::new(span, Written::Number(weight))))
                    .collect(),
            )
        };
        let operator = match (mark, &left.form, &right.form) {
            (".." | "+", Written::Symbol(a), Written::Symbol(b)) => {
                return Ok(self.keys.symbol(&Text::new(&format!("{}{}", a.text, b.text), span)));
            }
            ("..", ..) => return Ok(Ast::new(span, joined(vec![left, right], self.keys))),
            ("==", ..) => return Ok(call(&btcpp::EQUAL, span, vec![left, right])),
            ("!=", ..) => {
                return Ok(own("not", span, vec![call(&btcpp::EQUAL, span, vec![left, right])]));
            }
            ("&", ..) => return Ok(bits([0.0, 1.0], left, right)),
            ("|", ..) => return Ok(bits([1.0, -1.0], left, right)),
            ("^", ..) => return Ok(bits([1.0, -2.0], left, right)),
            ("&&", ..) => Operator::And,
            ("||", ..) => Operator::Or,
            _ => Operator::spelled(mark).expect("the other marks are ours too"),
        };
        Ok(Ast::new(span, Written::Chain(vec![left, right], vec![operator])))
    }

    fn prefixed(&mut self) -> Result<Ast> {
        let rest = self.rest();
        let start = self.at;
        if let Some(mark) = self.take(&["-", "!", "~", "("]) {
            let inner = self.deeper(if mark == "(" { Self::ternary } else { Self::prefixed })?;
            let span = self.since(start).span;
            return match mark {
                "(" => self.take(&[")"]).map(|_| inner).ok_or_else(|| self.expected("`)`")),
                "~" => self.binary(Ast::new(span, Written::Number(-1.0)), "-", inner),
                _ => Ok(own(if mark == "!" { "not" } else { "negator" }, span, vec![inner])),
            };
        }
        if let Some(quote) = rest.chars().next().filter(|first| matches!(first, '\'' | '"')) {
            self.at += 1 + rest[1..].find(quote).ok_or_else(|| {
                Diagnostic::error(self.text.part(start, start + 1), "this quote is not closed")
            })?;
            let inside = self.since(start + 1);
            self.at += 1;
            return Ok(self.keys.text(&inside));
        }
        let is_number = rest.starts_with(|first: char| first.is_ascii_digit());
        let goes_on = |&(at, next): &(usize, char)| {
            let is_exponent =
                "+-".contains(next) && rest[..at].ends_with(['e', 'E']) && !rest.starts_with("0x");
            next.is_alphanumeric()
                || "_@".contains(next)
                || is_number && (is_exponent || next == '.' && !rest[at..].starts_with(".."))
        };
        self.at += rest.char_indices().find(|next| !goes_on(next)).map_or(rest.len(), |end| end.0);
        let word = self.since(start);
        match number(word.as_str()) {
            Some(value) => Ok(Ast::new(word.span, Written::Number(value))),
            None if is_number || word.text.is_empty() => Err(self.expected("a value")),
            None => Ok(self.keys.key(&word)),
        }
    }
}

/// A script whose last value decides something.
pub fn condition(text: &Text, keys: &mut dyn Keys) -> Result<Ast> {
    let script = parse(text, keys)?;
    let last = text.as_str().trim_end_matches([';', ' ']).rsplit(';').next().unwrap_or("");
    let is_assignment = last.split_once('=').is_some_and(|(key, value)| {
        crate::foundation::syntax::is_name(key.trim()) && !value.starts_with('=')
    });
    keys.doubt(is_assignment.then(|| {
        Diagnostic::warning(text.span, "this condition assigns to its key")
            .hint("to compare, write `==`")
    }));
    Ok(script)
}
