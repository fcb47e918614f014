//! Splits an expression into tokens, each with its place in the file.
//!
//! Marks that mean the same, such as `**` and `^`, become one token here, so that the parser knows
//! only one spelling. A mark from another language gets a hint that says what to write instead.

use super::document::Text;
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

pub fn tokenize(text: &Text) -> Result<Vec<(Token<'_>, Span)>> {
    let whole = text.as_str();
    let mut tokens = Vec::new();
    let mut rest = whole.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = whole.len() - rest.len();
        let (token, length) = next_token(rest, first)
            .map_err(|(length, error)| error.at(text.part(start, start + length)))?;
        tokens.push((token, text.part(start, start + length)));
        rest = rest[length..].trim_start();
    }
    let end = whole.trim_end().len();
    tokens.push((Token::End, text.part(end, end)));
    Ok(tokens)
}

fn next_token(rest: &str, first: char) -> Result<(Token<'_>, usize), (usize, Diagnostic)> {
    let is_digit = |character: char| character.is_ascii_digit();
    if is_digit(first) || (first == '.' && rest[1..].starts_with(is_digit)) {
        return number(rest);
    }
    if starts_name(first) {
        let name = &rest[..name_length(rest)];
        let word = WORDS.into_iter().find(|word| *word == name);
        return Ok((word.map_or(Token::Name(name), Token::Mark), name.len()));
    }
    let closers: &[char] = match first {
        '\'' => &['\''],
        '"' => &['"'],
        '‘' | '’' => &['’', '‘'],
        _ => &[],
    };
    if !closers.is_empty() {
        let inside = &rest[first.len_utf8()..];
        let unclosed = || {
            (
                rest.len(),
                Diagnostic::plain("this quote is never closed")
                    .hint("close it; to transpose a matrix write `transpose(m)`"),
            )
        };
        let length = inside.find(closers).ok_or_else(unclosed)?;
        return Ok((Token::Quoted(&inside[..length]), length + 2 * first.len_utf8()));
    }
    if let Some((written, mark)) = MARKS.iter().find(|(written, _)| rest.starts_with(written)) {
        return Ok((Token::Mark(mark), written.len()));
    }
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
    let error = Diagnostic::plain(format!("`{first}` has no meaning in an expression"));
    Err((first.len_utf8(), error.hint(hint)))
}

fn number(rest: &str) -> Result<(Token<'_>, usize), (usize, Diagnostic)> {
    // YAML's hexadecimal and octal numbers.
    let word = &rest[..name_length(rest)];
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(Ok(value)) = word.strip_prefix(prefix).map(|it| u128::from_str_radix(it, radix))
        {
            return Ok((Token::Number(value as f64), word.len()));
        }
    }
    let bytes = rest.as_bytes();
    let digits =
        |from: usize| from + bytes[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let mut end = digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let first_digit = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits(first_digit) > first_digit {
            end = digits(first_digit);
        }
    }
    let tail = name_length(&rest[end..]);
    if tail > 0 {
        let number = &rest[..end];
        let name = &rest[end..end + tail];
        let error = Diagnostic::plain(format!("`{number}{name}` is not a number"))
            .hint(format!("numbers take no units; for a product write `{number} * {name}`"));
        return Err((end + tail, error));
    }
    match rest[..end].parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((Token::Number(value), end)),
        _ => Err((
            end,
            Diagnostic::plain("this number is too large").hint("for no bound write `inf`"),
        )),
    }
}

/// Splits at the commas that are outside brackets and quotes.
pub fn split_list(lists: &[String]) -> Vec<String> {
    let mut depth = 0;
    let mut is_quoted = false;
    let mut is_cut = |character| {
        is_quoted ^= character == '\'';
        if is_quoted {
            return false;
        }
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    let items = lists.join(",");
    items
        .split(&mut is_cut)
        .map(|item| item.trim().to_owned())
        .filter(|item| !item.is_empty())
        .collect()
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
