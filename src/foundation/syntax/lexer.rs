//! Splits an expression into tokens, each with its place in the file.
//!
//! Marks that mean the same, such as `**` and `^`, become one token here, so that the parser knows
//! only one spelling. A mark from another language gets a hint that says what to write instead.

use super::document::Text;
use super::number::finite;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Quoted(&'a str),
    /// Punctuation and the words `and`, `or` and `not`, each in one spelling.
    Mark(&'static str),
    End,
}

/// What is written, and the spelling that the parser sees. Longer marks come first.
const MARKS: &[(&str, &str)] = &[
    ("**", "^"),
    ("&&", "and"),
    ("||", "or"),
    ("<=", "<="),
    (">=", ">="),
    ("==", "=="),
    ("!=", "!="),
    ("!", "not"),
    ("<", "<"),
    (">", ">"),
    ("=", "="),
    ("+", "+"),
    ("-", "-"),
    ("*", "*"),
    ("/", "/"),
    ("%", "%"),
    ("^", "^"),
    ("(", "("),
    (")", ")"),
    ("[", "["),
    ("]", "]"),
    (",", ","),
    (":", ":"),
    (".", "."),
    ("−", "-"),
    ("×", "*"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
];
const WORDS: [&str; 3] = ["and", "or", "not"];

fn starts_name(character: char) -> bool {
    character == '_' || unicode_ident::is_xid_start(character)
}

fn name_length(text: &str) -> usize {
    text.find(|character| !unicode_ident::is_xid_continue(character)).unwrap_or(text.len())
}

/// Whether an expression can refer to `text`.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && name_length(text) == text.len() && !WORDS.contains(&text)
}

/// The tokens of `text`, of which the last is [`Token::End`].
pub fn tokenize(text: &Text) -> Result<Vec<(Token<'_>, Span)>> {
    let whole = text.as_str();
    let mut tokens = Vec::new();
    let mut rest = whole.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = whole.len() - rest.len();
        let Lexeme { token, length } = next_lexeme(rest, first);
        let span = text.part(start, start + length);
        tokens.push((token.map_err(|error| error.at(span))?, span));
        rest = rest[length..].trim_start();
    }
    let end = whole.trim_end().len();
    tokens.push((Token::End, text.part(end, end)));
    Ok(tokens)
}

/// What the first bytes of a text mean, or why they mean nothing.
struct Lexeme<'a> {
    token: Result<Token<'a>>,
    length: usize,
}

fn next_lexeme(rest: &str, first: char) -> Lexeme<'_> {
    let is_digit = |character: char| character.is_ascii_digit();
    if is_digit(first) || (first == '.' && rest[1..].starts_with(is_digit)) {
        return number(rest);
    }
    if starts_name(first) {
        let name = &rest[..name_length(rest)];
        let token = match WORDS.into_iter().find(|word| *word == name) {
            Some(word) => Token::Mark(word),
            None => Token::Name(name),
        };
        return Lexeme { token: Ok(token), length: name.len() };
    }
    match first {
        '\'' | '"' => return quoted(rest, first, &[first]),
        '‘' | '’' => return quoted(rest, first, &['’', '‘']),
        _ => {}
    }
    if let Some((written, mark)) = MARKS.iter().find(|(written, _)| rest.starts_with(written)) {
        return Lexeme { token: Ok(Token::Mark(mark)), length: written.len() };
    }
    Lexeme { token: Err(stray_character(rest, first)), length: first.len_utf8() }
}

fn quoted<'a>(rest: &'a str, opener: char, closers: &[char]) -> Lexeme<'a> {
    let inside = &rest[opener.len_utf8()..];
    let Some(end) = inside.find(closers) else {
        let error = Diagnostic::plain("this quote is never closed")
            .hint("close it; to transpose a matrix write `transpose(m)`");
        return Lexeme { token: Err(error), length: rest.len() };
    };
    Lexeme { token: Ok(Token::Quoted(&inside[..end])), length: end + 2 * opener.len_utf8() }
}

fn stray_character(rest: &str, first: char) -> Diagnostic {
    let hint = match first {
        '“' | '”' | '„' => "use straight quotes",
        '&' => "write `and`",
        '|' => "write `or`, or `abs(x)`",
        '~' if rest.starts_with("~=") => "write `!=` for `~=`",
        '~' => "write `not`",
        '@' => "the matrix product is `dot(a, b)`",
        '\\' => "divide with `/`, and solve a linear system with `solve(a, b)`",
        '?' => "to choose between values write `if(condition, a, b)`",
        '{' | '}' => "a map cannot stand inside an expression: write a call, as in `delay(x)`",
        '#' => "put a space before the `#` of a comment",
        ';' => {
            "separate elements and arguments with commas; a matrix is written `[[1, 2], [3, 4]]`"
        }
        '²' | '³' => "write powers as `x^2`",
        '–' | '—' => "write a minus as `-`",
        _ => "an expression holds numbers, names, calls and operators such as + - * / ^",
    };
    Diagnostic::plain(format!("`{first}` has no meaning in an expression")).hint(hint)
}

fn number(rest: &str) -> Lexeme<'_> {
    // YAML's hexadecimal and octal numbers.
    let word = &rest[..name_length(rest)];
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = word.strip_prefix(prefix)
            && let Ok(value) = u128::from_str_radix(digits, radix)
        {
            return Lexeme { token: Ok(Token::Number(value as f64)), length: word.len() };
        }
    }
    let (number, after) = rest.split_at(decimal_length(rest.as_bytes()));
    let name = &after[..name_length(after)];
    let token = if !name.is_empty() {
        Err(Diagnostic::plain(format!("`{number}{name}` is not a number"))
            .hint(format!("numbers take no units; for a product write `{number} * {name}`")))
    } else if let Some(value) = finite(number) {
        Ok(Token::Number(value))
    } else {
        Err(Diagnostic::plain("this number is too large").hint("for no bound write `inf`"))
    };
    Lexeme { token, length: number.len() + name.len() }
}

/// The length of the digits, the fraction and the exponent with which a text starts.
fn decimal_length(bytes: &[u8]) -> usize {
    let after_digits =
        |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = after_digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => after_digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => after_digits(end + 2),
        _ => end,
    }
}

/// Splits at the commas that are outside brackets and quotes.
pub fn split_list(lists: &[String]) -> Vec<String> {
    let text = lists.join(",");
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut is_quoted = false;
    for (at, character) in text.char_indices() {
        match character {
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            ',' if depth == 0 => {
                items.push(text[start..at].trim().to_owned());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(text[start..].trim().to_owned());
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(written: &str) -> Text {
        Text::new(written, Span::new(0, 0, written.len()))
    }

    #[test]
    fn tokens_have_one_spelling_and_their_place_in_bytes() {
        let text = text("é ** .5e1 ≤ 0x1f&&'a b'");
        let (tokens, spans): (Vec<_>, Vec<_>) = tokenize(&text).unwrap().into_iter().unzip();
        use Token::*;
        assert_eq!(
            tokens,
            [
                Name("é"),
                Mark("^"),
                Number(5.0),
                Mark("<="),
                Number(31.0),
                Mark("and"),
                Quoted("a b"),
                End
            ]
        );
        assert_eq!(
            spans.iter().map(|span| span.start).collect::<Vec<_>>(),
            [0, 3, 6, 11, 15, 19, 21, 26]
        );
    }

    #[test]
    fn an_error_marks_the_text_at_fault() {
        for (written, fault) in
            [("1 + 2kg", "2kg"), ("x² + 1", "²"), ("a + 'b", "'b"), ("-1e999", "1e999")]
        {
            let span = tokenize(&text(written)).unwrap_err().span.unwrap();
            assert_eq!(&written[span.start as usize..span.end as usize], fault);
        }
    }

    #[test]
    fn a_list_is_split_outside_brackets_and_quotes() {
        let lists = ["f(a, b), [1, 2]".to_owned(), "'(,', c,".to_owned()];
        assert_eq!(split_list(&lists), ["f(a, b)", "[1, 2]", "'(,'", "c"]);
    }
}
