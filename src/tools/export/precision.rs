//! The precision of the code. All of it is written for `double`, and then narrowed word by word.

use super::names::MATH_FUNCTIONS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

/// The nearest `float`. What is finite stays so, since a model may write 1e300 to keep clear of infinity.
pub fn nearest_single(value: f64) -> f32 {
    if value.is_finite() { (value as f32).clamp(f32::MIN, f32::MAX) } else { value as f32 }
}

/// The length of the comment, string, number, name or other character that `text` starts with.
fn token_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_in_word = |at: usize| bytes[at].is_ascii_alphanumeric() || bytes[at] == b'_';
    let is_in_number = |at: usize| {
        is_in_word(at) || bytes[at] == b'.' || (b"+-".contains(&bytes[at]) && bytes[at - 1] == b'e')
    };
    let end = match bytes {
        [b'/', b'*', ..] => text[2..].find("*/").map(|at| at + 4),
        [b'"', ..] => {
            let mut at = 1;
            while at < bytes.len() && bytes[at] != b'"' {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            Some(at + 1)
        }
        [b'0'..=b'9', ..] => (1..bytes.len()).find(|&at| !is_in_number(at)),
        _ if is_in_word(0) => (1..bytes.len()).find(|&at| !is_in_word(at)),
        _ => Some(text.ceil_char_boundary(1)),
    };
    end.unwrap_or(text.len())
}

impl Precision {
    pub fn c_type(self) -> &'static str {
        match self {
            Self::Single => "float",
            Self::Double => "double",
        }
    }

    /// Code in this precision: with its type, its literals and its mathematical functions.
    pub fn applied(self, code: String) -> String {
        if self == Self::Double {
            return code;
        }
        let mut narrowed = String::new();
        let mut rest = &code[..];
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(token_len(rest));
            let is_number = token.starts_with(|first: char| first.is_ascii_digit());
            match token {
                "double" => narrowed += "float",
                "HUGE_VAL" => narrowed += "HUGE_VALF",
                _ if rest.starts_with('(') && MATH_FUNCTIONS.contains(&token) => {
                    narrowed.extend([token, "f"])
                }
                _ if is_number
                    && token.contains(['.', 'e'])
                    && let Ok(value) = token.parse() =>
                {
                    narrowed += &format!("{:?}f", nearest_single(value));
                }
                _ => narrowed += token,
            }
        }
        narrowed
    }

    /// The constants of Newton's method that follow from the precision.
    pub fn newton_constants(self) -> &'static str {
        match self {
            Self::Single => {
                "#define NEWTON_EPSILON 1.1920929e-7\n#define NEWTON_DIFFERENCE 3.4526698e-4\n\
                 #define NEWTON_TOLERANCE 1e-6\n#define NEWTON_ROUNDING 3e-4\n#define NEWTON_ACCURACY 1e-2\n"
            }
            Self::Double => {
                "#define NEWTON_EPSILON 2.220446049250313e-16\n#define NEWTON_DIFFERENCE 1.4901161193847656e-8\n\
                 #define NEWTON_TOLERANCE 1e-12\n#define NEWTON_ROUNDING 1e-8\n#define NEWTON_ACCURACY 1e-4\n"
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_narrowed() {
        let code = r#"double x1 = sin(1e+300 * m->sin) - 0.1 + 20 + 0x1e; /* é 0.1 */ f("\"0.1", 1e-300);"#;
        let narrowed = r#"float x1 = sinf(3.4028235e38f * m->sin) - 0.1f + 20 + 0x1e; /* é 0.1 */ f("\"0.1", 0.0f);"#;
        assert_eq!(Precision::Single.applied(code.into()), narrowed);
    }
}
