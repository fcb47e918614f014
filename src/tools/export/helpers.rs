//! The small functions that the code may call. It gets only those that it needs, since others would be warned of.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

/// Blank lines part the functions, each of which follows those that it calls.
const LIBRARY: &str = include_str!("c/helpers.c");

/// Each function's name and text.
fn functions() -> Vec<(&'static str, &'static str)> {
    let named = |text: &'static str| {
        let head = text.lines().find(|line| line.starts_with("static "))?.split('(').next()?;
        Some((head.rsplit(' ').next()?, text.trim_end()))
    };
    LIBRARY.split("\n\n").filter_map(named).collect()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    functions().into_iter().map(|(name, _)| name)
}

#[derive(Default)]
pub struct Helpers(RefCell<FxHashSet<&'static str>>);

impl Helpers {
    /// Notes that the code calls a function, and returns its name.
    pub fn called(&self, name: &'static str) -> &'static str {
        self.0.borrow_mut().insert(name);
        name
    }

    /// The texts of those that are called, and of all that they call.
    pub fn texts(&self) -> Vec<&'static str> {
        let mut needed = self.0.borrow().clone();
        let mut texts = Vec::new();
        for (name, text) in functions().into_iter().rev() {
            if needed.contains(name) {
                let before_bracket = |part: &'static str| {
                    part.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next()
                };
                needed.extend(text.split('(').filter_map(before_bracket));
                texts.insert(0, text);
            }
        }
        texts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_brings_those_that_it_calls_and_no_others() {
        let helpers = Helpers::default();
        helpers.called("wide_difference");
        let texts = helpers.texts();
        assert_eq!(texts.len(), 4);
        assert!(texts[0].contains("Wide wide(") && texts[3].contains("Wide wide_difference("));
    }
}
