//! Parses the library's scripts into our own nodes, by recursive descent.

use super::blackboard::Blackboards;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::Operator;
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::yaml::truth;
use crate::foundation::syntax::{DEEPEST, is_name};
use crate::language::nodes::{self, Kind, btcpp};
use crate::language::read::ast::{Ast, Written};

/// Longer marks come first.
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
/// The rank whose operators chain, so that `a < b < c` means `a < b && b < c`.
const COMPARISON: usize = 2;

struct ScriptParser<'a> {
    text: &'a Text,
    at: usize,
    depth: usize,
    keys: &'a mut Blackboards,
}

/// A truth value, or a decimal or hexadecimal number.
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
pub fn parse(text: &Text, keys: &mut Blackboards) -> Result<Ast> {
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

/// The texts of the sides, one after the other.
pub fn joined(sides: Vec<Ast>, keys: &mut Blackboards) -> Written {
    let mut parts = Vec::new();
    for side in sides {
        match side.form {
            Written::Joined(inner) => parts.extend(inner),
            _ => parts.push(keys.numeral_to_text(side)),
        }
    }
    Written::Joined(parts)
}

fn call(kind: &'static Kind, span: Span, arguments: Vec<Ast>) -> Ast {
    Ast::new(span, Written::Builtin(kind, arguments.into_iter().map(Some).collect()))
}

fn own(kind: &str, span: Span, arguments: Vec<Ast>) -> Ast {
    call(nodes::find(kind).expect("the catalogue has it"), span, arguments)
}

/// A bitwise operator, as `sum * (left + right) + both * (left & right)`.
fn bitwise(left: Ast, right: Ast, sum: f64, both: f64) -> Ast {
    let span = left.span.to(right.span);
    call(&btcpp::BITS, span, vec![left, right, Ast::number(span, sum), Ast::number(span, both)])
}

/// The length of the name or the number with which a text starts.
fn word_length(text: &str) -> usize {
    let is_number = text.starts_with(|first: char| first.is_ascii_digit());
    for (at, next) in text.char_indices() {
        let goes_on = match next {
            '_' | '@' => true,
            '+' | '-' => is_number && text[..at].ends_with(['e', 'E']) && !text.starts_with("0x"),
            '.' => is_number && !text[at..].starts_with(".."),
            _ => next.is_alphanumeric(),
        };
        if !goes_on {
            return at;
        }
    }
    text.len()
}

impl<'a> ScriptParser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text.as_str()[self.at..].trim_start();
        self.at = self.text.text.len() - rest.len();
        rest
    }

    /// Moves past the next mark, if it is one of those that are `wanted`.
    fn take(&mut self, wanted: &[&str]) -> Option<&'static str> {
        let rest = self.rest();
        let mark = MARKS.into_iter().find(|mark| rest.starts_with(mark))?;
        if !wanted.contains(&mark) {
            return None;
        }
        self.at += mark.len();
        Some(mark)
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        match self.take(&[mark]) {
            Some(_) => Ok(()),
            None => Err(self.expected(&format!("`{mark}`"))),
        }
    }

    fn since(&self, start: usize) -> Text {
        Text::new(&self.text.as_str()[start..self.at], self.text.part(start, self.at))
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let rest = self.rest();
        let found = match rest.chars().next() {
            Some(next) => format!("`{next}`"),
            None => "its end".to_owned(),
        };
        let hint = if rest.starts_with("and ") || rest.starts_with("or ") {
            "a script has `&&`, `||` and `!`"
        } else if rest.starts_with('{') {
            "a script names a key without braces"
        } else {
            "a script is written as in `count := count + 1; mode = 'idle'`, with an assignment \
             only at the start of a statement"
        };
        let message = format!("expected {what} in this script, found {found}");
        Diagnostic::error(self.text.part(self.at, self.at), message).hint(hint)
    }

    fn statement(&mut self) -> Result<Ast> {
        let target = self.ternary()?;
        let Some(operator) = self.take(&[":=", "=", "+=", "-=", "*=", "/="]) else {
            return Ok(target);
        };
        let start = self.at;
        let mut value = self.ternary()?;
        self.keys.note_assignment(&target, operator, &self.since(start));
        if !matches!(operator, ":=" | "=") {
            value = self.binary(target.clone(), &operator[..1], value);
        }
        Ok(Ast::new(target.span.to(value.span), Written::Pairs(vec![(target, value)])))
    }

    fn deeper(&mut self, inner: impl FnOnce(&mut Self) -> Result<Ast>) -> Result<Ast> {
        self.depth += 1;
        if self.depth > DEEPEST {
            let message = format!("this script is nested deeper than the limit of {DEEPEST}");
            return Err(Diagnostic::error(self.text.span, message));
        }
        let node = inner(self)?;
        self.depth -= 1;
        Ok(node)
    }

    fn ternary(&mut self) -> Result<Ast> {
        let condition = self.ranked(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(condition);
        }
        let then = self.deeper(Self::ternary)?;
        self.expect(":")?;
        let otherwise = self.deeper(Self::ternary)?;
        Ok(own("test", condition.span.to(otherwise.span), vec![condition, then, otherwise]))
    }

    fn ranked(&mut self, rank: usize) -> Result<Ast> {
        let Some(marks) = RANKS.get(rank) else { return self.prefixed() };
        let mut left = self.ranked(rank + 1)?;
        let mut last_compared = None;
        let depth = self.depth;
        while let Some(mark) = self.take(marks) {
            // Each operator nests the ones before it one deeper.
            let right = self.deeper(|parser| parser.ranked(rank + 1))?;
            self.depth += 1;
            let middle = last_compared.take();
            if rank == COMPARISON {
                last_compared = Some(right.clone());
            }
            left = match middle {
                Some(middle) => {
                    let next = self.binary(middle, mark, right);
                    self.binary(left, "&&", next)
                }
                None => self.binary(left, mark, right),
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn binary(&mut self, left: Ast, mark: &str, right: Ast) -> Ast {
        let span = left.span.to(right.span);
        let operator = match (mark, &left.form, &right.form) {
            (".." | "+", Written::Symbol(a), Written::Symbol(b)) => {
                return self.keys.symbol(&Text::new(&format!("{}{}", a.text, b.text), span));
            }
            ("..", ..) => return Ast::new(span, joined(vec![left, right], self.keys)),
            ("==", ..) => return call(&btcpp::EQUAL, span, vec![left, right]),
            ("!=", ..) => {
                return own("not", span, vec![call(&btcpp::EQUAL, span, vec![left, right])]);
            }
            ("&", ..) => return bitwise(left, right, 0.0, 1.0),
            ("|", ..) => return bitwise(left, right, 1.0, -1.0),
            ("^", ..) => return bitwise(left, right, 1.0, -2.0),
            ("&&", ..) => Operator::And,
            ("||", ..) => Operator::Or,
            _ => Operator::spelled(mark).expect("the other marks are ours too"),
        };
        Ast::new(span, Written::Chain(vec![left, right], vec![operator]))
    }

    fn prefixed(&mut self) -> Result<Ast> {
        self.rest();
        let start = self.at;
        let Some(mark) = self.take(&["-", "!", "~"]) else { return self.atom() };
        let inner = self.deeper(Self::prefixed)?;
        let span = self.since(start).span;
        Ok(match mark {
            "-" => own("negator", span, vec![inner]),
            "!" => own("not", span, vec![inner]),
            // In two's complement, flipping all bits of `x` gives `-1 - x`.
            _ => self.binary(Ast::number(span, -1.0), "-", inner),
        })
    }

    fn atom(&mut self) -> Result<Ast> {
        if self.take(&["("]).is_some() {
            let inner = self.deeper(Self::ternary)?;
            self.expect(")")?;
            return Ok(inner);
        }
        let rest = self.rest();
        let start = self.at;
        if let Some(quote @ ('\'' | '"')) = rest.chars().next() {
            let Some(length) = rest[1..].find(quote) else {
                let span = self.text.part(start, start + 1);
                return Err(Diagnostic::error(span, "this quote is not closed"));
            };
            self.at += 1 + length;
            let inside = self.since(start + 1);
            self.at += 1;
            // What is in quotes is read as a literal port is.
            return Ok(self.keys.literal(&inside));
        }
        self.at += word_length(rest);
        let word = self.since(start);
        if let Some(value) = number(word.as_str()) {
            return Ok(Ast::number(word.span, value));
        }
        if word.text.is_empty() || word.text.starts_with(|first: char| first.is_ascii_digit()) {
            return Err(self.expected("a value"));
        }
        Ok(self.keys.key(&word))
    }
}

/// A script whose last value decides something.
pub fn condition(text: &Text, keys: &mut Blackboards) -> Result<Ast> {
    let script = parse(text, keys)?;
    let last = text.as_str().trim_end_matches([';', ' ']).rsplit(';').next().unwrap_or("");
    if let Some((key, value)) = last.split_once('=')
        && is_name(key.trim())
        && !value.starts_with('=')
    {
        let warning = Diagnostic::warning(text.span, "this condition assigns to its key");
        keys.warnings.push(warning.hint("to compare, write `==`"));
    }
    Ok(script)
}

#[cfg(test)]
mod tests {
    use super::super::blackboard::Board;
    use super::*;

    /// A script with brackets around each operation.
    fn bracketed(ast: &Ast) -> String {
        let all = |parts: Vec<&Ast>| parts.into_iter().map(bracketed).collect::<Vec<_>>();
        match &ast.form {
            Written::Number(number) => number.to_string(),
            Written::Key(key) => key.name.as_str().to_owned(),
            Written::Symbol(text) => format!("'{}'", text.text),
            Written::List(statements) => all(statements.iter().collect()).join("; "),
            Written::Pairs(pairs) => all(vec![&pairs[0].0, &pairs[0].1]).join(" = "),
            Written::Chain(sides, operators) => {
                let operator = format!(" {} ", operators[0].spelling());
                format!("({})", all(sides.iter().collect()).join(&operator))
            }
            Written::Builtin(kind, arguments) => {
                format!("{}({})", kind.name, all(arguments.iter().flatten().collect()).join(", "))
            }
            _ => panic!("no script of these tests gives another form"),
        }
    }

    fn parsed(script: &str) -> Result<String> {
        let mut boards = Blackboards::default();
        boards.open.push(Board::default());
        let text = Text::new(script, Span::new(0, 0, script.len()));
        Ok(bracketed(&parse(&text, &mut boards)?))
    }

    #[test]
    fn operators_bind_as_in_the_library() {
        for (script, meant) in [
            ("a := 1 + 2 * b; a -= 1e-1", "a = (1 + (2 * b)); a = (a - 0.1)"),
            ("a < b < c || d", "(((a < b) and (b < c)) or d)"),
            ("~0x0F", "(-1 - 15)"),
            ("!a && (b || c)", "(not(a) and (b or c))"),
            ("a = 'x' .. 'y'", "a = 'xy'"),
        ] {
            assert_eq!(parsed(script).unwrap(), meant);
        }
    }

    #[test]
    fn a_slip_is_refused_with_a_place() {
        for script in ["a and b", "(a", "a ? b", "a = 'x", "a = 2x", "a = {b}"] {
            assert!(parsed(script).unwrap_err().span.is_some(), "{script}");
        }
    }
}
