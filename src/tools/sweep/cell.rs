//! One value in a sweep's table. Writing and reading a number take longer than a short run, so a number
//! becomes text only when it is shown.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::foundation::syntax::number::{exact, finite, with_exact};

#[derive(Clone, Debug)]
pub enum Cell {
    Number(f64),
    /// A word, an expression, or a number that the user has spelt in another way than ours.
    Text(Cow<'static, str>),
}

/// The cells of one run: the params, the seed, the results, the verdict and the error,
/// and with margins the first failed check and the least margin. A *case* is those up to the seed.
pub type CaseRow = Vec<Cell>;

impl Cell {
    pub const EMPTY: Self = Self::word("");

    pub const fn word(word: &'static str) -> Self {
        Self::Text(Cow::Borrowed(word))
    }

    /// Its value, if that is a finite number.
    #[inline]
    pub fn finite(&self) -> Option<f64> {
        match self {
            Self::Number(number) if number.is_finite() => Some(*number),
            Self::Number(_) => None,
            Self::Text(text) => finite(text),
        }
    }

    /// Its value, if that is any float. An empty cell is NaN.
    #[inline]
    pub fn float(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) if text.trim().is_empty() => Some(f64::NAN),
            Self::Text(text) => text.trim().parse().ok(),
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => exact(*number).into(),
            Self::Text(text) => text.as_ref().into(),
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        match finite(&text) {
            Some(number) if with_exact(number, |own| own == text) => Self::Number(number),
            _ => Self::Text(text.into()),
        }
    }
}

/// Two cells are equal if they are written alike.
impl PartialEq for Cell {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(own), Self::Number(other)) => own.to_bits() == other.to_bits(),
            (Self::Text(own), Self::Text(other)) => own == other,
            _ => false,
        }
    }
}

impl Eq for Cell {}

impl Hash for Cell {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Number(number) => number.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl serde::Serialize for Cell {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The cell of each text.
pub fn cells(texts: impl IntoIterator<Item = String>) -> CaseRow {
    texts.into_iter().map(Cell::from).collect()
}

/// Appends cells as one line of a CSV file.
#[cfg(feature = "cli")]
pub fn push_row(buffer: &mut Vec<u8>, row: &[Cell]) {
    use crate::tools::trace::csv::{push_number, push_text};
    for cell in row {
        match cell {
            Cell::Number(number) => push_number(buffer, *number),
            Cell::Text(text) => push_text(buffer, text),
        }
        buffer.push(b',');
    }
    buffer.pop();
    buffer.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_keeps_its_spelling_and_its_value() {
        for (text, value) in
            [("0.5", Some(0.5)), ("0.50", Some(0.5)), ("inf", None), ("2 * k", None)]
        {
            let cell = Cell::from(text.to_owned());
            assert_eq!(cell.text(), text);
            assert_eq!(cell.finite(), value);
        }
        assert_eq!(Cell::from("0.5".to_owned()), Cell::Number(0.5));
    }
}
