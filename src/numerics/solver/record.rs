//! The form in which a saved state holds what a solver knows: lists of numbers, by name.
//!
//! The names are a stored format, and a solver's own fields are not. A reader asks for each list
//! with the length that it needs. Where one is missing or does not fit, the solver starts afresh from
//! the saved row, so a later release may add, drop or change what it keeps.

use std::collections::BTreeMap;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Record(BTreeMap<String, Vec<f64>>);

impl Record {
    pub fn put(&mut self, name: &str, numbers: impl IntoIterator<Item = f64>) {
        self.0.insert(name.to_owned(), numbers.into_iter().collect());
    }

    pub fn list(&self, name: &str) -> Option<&[f64]> {
        self.0.get(name).map(Vec::as_slice)
    }

    pub fn array<const N: usize>(&self, name: &str) -> Option<[f64; N]> {
        self.list(name)?.try_into().ok()
    }

    /// A list that is made of groups of `N`.
    pub fn groups<const N: usize>(&self, name: &str) -> Option<&[[f64; N]]> {
        let (groups, rest) = self.list(name)?.as_chunks();
        if rest.is_empty() { Some(groups) } else { None }
    }

    /// Copies a list of just this length.
    pub fn read_into(&self, name: &str, out: &mut [f64]) -> Option<()> {
        let list = self.list(name)?;
        if list.len() != out.len() {
            return None;
        }
        out.copy_from_slice(list);
        Some(())
    }
}

/// A stored number as an index below `len`.
pub fn index(number: f64, len: usize) -> Option<usize> {
    if number >= 0.0 && number < len as f64 { Some(number as usize) } else { None }
}
