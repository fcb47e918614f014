//! Turns users' text into C's identifiers, strings and comments, in which it stays mere text.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::foundation::syntax::number::exact;

/// The words of C and C++, and the plain macros of the headers that the code includes.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t \
    class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum errno explicit export extern false far float for friend goto \
    i386 if inline int linux long math_errhandling mutable namespace near new noexcept not not_eq nullptr operator or \
    or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof static \
    static_assert static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef typeid \
    typename typeof typeof_unqual union unix unsigned using virtual void volatile wchar_t while xor xor_eq \
    BIG_ENDIAN BUFSIZ BYTE_ORDER DOMAIN EOF FILENAME_MAX FOPEN_MAX HUGE INFINITY LITTLE_ENDIAN MAXFLOAT MB_CUR_MAX NAN NFDBITS \
    NULL OVERFLOW PDP_ENDIAN PLOSS P_tmpdir RAND_MAX SING SNAN SNANF SNANL TLOSS TMP_MAX UNDERFLOW WCONTINUED WEXITED \
    WNOHANG WNOWAIT WSTOPPED WUNTRACED";
const RESERVED_STARTS: [&str; 12] = [
    "NEWTON_",
    "EXIT_",
    "FD_",
    "FMU_",
    "FP_",
    "HUGE_",
    "L_ctermid",
    "L_cuserid",
    "L_tmpnam",
    "M_",
    "MATH_",
    "SEEK_",
];

/// Those of `math.h` that the code may call.
pub const MATH_FUNCTIONS: [&str; 25] = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "fabs",
    "floor",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "ldexp",
    "log",
    "log10",
    "nextafter",
    "pow",
    "round",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
];

/// `pos.x` gives `pos_x`. A letter beyond ASCII is spelt by its number.
pub fn identifier(text: &str) -> String {
    let spelt = |letter: char| {
        if letter.is_ascii() { letter.to_string() } else { format!("u{:04x}", u32::from(letter)) }
    };
    let mut words = Vec::new();
    for word in text.split(|character: char| !character.is_alphanumeric()) {
        if !word.is_empty() {
            words.push(word.chars().map(spelt).collect::<String>());
        }
    }
    let name = words.join("_");
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("n{name}")
    }
}

/// The standard headers that the code includes.
const HEADERS: [&str; 5] = ["math", "stdbool", "stdio", "stdlib", "string"];

/// A name for files that can stand in an `#include`, and hides no standard header.
pub fn file_stem(stem: &str) -> String {
    let is_plain =
        stem.chars().all(|character| character.is_alphanumeric() || "-_. ".contains(character));
    let stem = if is_plain { stem.to_owned() } else { identifier(stem) };
    // Windows and macOS take `Math.h` for `math.h`.
    if HEADERS.contains(&&*stem.to_lowercase()) { stem + "_model" } else { stem }
}

/// Hands out the identifiers of one scope.
#[derive(Clone, Default)]
pub struct Identifiers {
    taken: FxHashSet<String>,
    counts: FxHashMap<String, usize>,
}

impl Identifiers {
    pub fn without(taken: impl IntoIterator<Item = String>) -> Self {
        Self { taken: taken.into_iter().collect(), ..Self::default() }
    }

    /// A name, after an ordinal if others have taken it.
    pub fn in_turn(&mut self, prefix: &str, text: &str) -> String {
        self.first_free(
            &["", "second", "third", "fourth"].map(|ordinal| format!("{prefix} {ordinal} {text}")),
        )
    }

    /// The first of some names that is free, or else the first with a number.
    pub fn first_free(&mut self, candidates: &[String]) -> String {
        let free = candidates.iter().find(|text| !self.taken.contains(&identifier(text)));
        self.new_name(free.unwrap_or(&candidates[0]))
    }

    pub fn new_name(&mut self, text: &str) -> String {
        let base = identifier(text);
        let is_reserved = RESERVED.split(' ').any(|word| word == base)
            || RESERVED_STARTS.iter().any(|start| base.starts_with(start));
        let mut name = if is_reserved { format!("{base}_") } else { base.clone() };
        while !self.taken.insert(name.clone()) {
            let count =
                self.counts.entry(base.clone()).and_modify(|count| *count += 1).or_insert(2);
            name = format!("{base}_{count}");
        }
        name
    }
}

pub fn string(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        // Two question marks would start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

pub fn comment(text: &str) -> String {
    // Marks that turn the direction of text could hide code from a reviewer.
    let is_hidden = |character: char| {
        character.is_control()
            || matches!(character, '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let line =
        text.replace(is_hidden, " ").replace("*/", "* /").replace("/*", "/ *").replace('?', "? ");
    format!("/* {} */", line.trim())
}

/// A `double` with the very bits of this one.
pub fn literal(value: f64) -> String {
    if value.is_nan() {
        return "(double)NAN".into();
    }
    if value.is_infinite() {
        return if value > 0.0 { "HUGE_VAL" } else { "-HUGE_VAL" }.into();
    }
    let text = exact(value);
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_never_clash() {
        let mut names = Identifiers::default();
        let given =
            ["int", "a.b", "a_b", "a_b_2", "2x", "é", "M_PI", "_"].map(|name| names.new_name(name));
        assert_eq!(given, ["int_", "a_b", "a_b_2", "a_b_2_2", "n2x", "u00e9", "M_PI_", "n"]);
    }

    #[test]
    fn no_file_hides_a_standard_header() {
        assert_eq!(["Math", "maths"].map(file_stem), ["Math_model", "maths"]);
    }

    #[test]
    fn text_cannot_leave_its_comment_or_string() {
        assert_eq!(comment("a */*/ b\n"), "/* a * / * / b */");
        assert_eq!(string("\"é??/\n1"), r#""\"\303\251\?\?/\0121""#);
    }
}
