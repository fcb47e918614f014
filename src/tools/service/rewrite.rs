//! A text that is changed in several steps, and the lines of a text.

use std::ops::Range;

use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::text::{Splice, spliced};

/// A range of the first text, and what has become of it.
struct Touched {
    old: Range<usize>,
    new: Range<usize>,
}

/// Sums up any number of splices, each made in the result of the one before, as splices of the first text.
pub struct Rewrite {
    first: String,
    text: String,
    /// In order, and apart from each other.
    touched: Vec<Touched>,
}

impl Rewrite {
    pub fn new(text: &str) -> Self {
        Self { first: text.to_owned(), text: text.to_owned(), touched: Vec::new() }
    }

    /// The splices are in order, and all refer to the present text.
    pub fn apply(&mut self, splices: &[Splice]) {
        self.text = spliced(&self.text, splices);
        for splice in splices.iter().rev() {
            self.note(&splice.range, splice.text.len());
        }
    }

    fn note(&mut self, range: &Range<usize>, length: usize) {
        let first = self.touched.partition_point(|touched| touched.new.end < range.start);
        let last = self.touched.partition_point(|touched| touched.new.start <= range.end);
        let mut new = range.clone();
        if first < last {
            new.start = new.start.min(self.touched[first].new.start);
            new.end = new.end.max(self.touched[last - 1].new.end);
        }
        // Outside all that is touched, a place keeps its distance from the range before it.
        let in_first_text =
            |offset: usize, ranges_before: usize| match self.touched[..ranges_before].last() {
                Some(before) => before.old.end + (offset - before.new.end),
                None => offset,
            };
        let old = in_first_text(new.start, first)..in_first_text(new.end, last);
        let moved = |offset: usize| offset + length - range.len();
        for later in &mut self.touched[last..] {
            later.new = moved(later.new.start)..moved(later.new.end);
        }
        self.touched.splice(first..last, [Touched { old, new: new.start..moved(new.end) }]);
    }

    pub fn finish(self) -> Vec<Splice> {
        let mut splices = Vec::new();
        for Touched { old, new } in self.touched {
            let mut splice = difference(&self.first[old.clone()], &self.text[new]);
            if !splice.range.is_empty() || !splice.text.is_empty() {
                splice.range = old.start + splice.range.start..old.start + splice.range.end;
                splices.push(splice);
            }
        }
        splices
    }
}

/// The refusal of a step after which the text does not say what was meant.
pub fn unforeseen() -> Diagnostic {
    Diagnostic::plain("the way in which this is written leaves no safe way to make the change")
        .hint("make it in the text")
}

/// The refusal to change a text that has an error of syntax.
pub fn unmended(error: Diagnostic) -> Diagnostic {
    let message = format!("the file cannot be changed until it is mended: {}", error.message);
    Diagnostic { hint: error.hint, ..Diagnostic::plain(message) }
}

/// The shortest single splice that turns one text into another.
pub fn difference(old: &str, new: &str) -> Splice {
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let head = common(&mut old.chars().zip(new.chars()));
    let tail = common(&mut old[head..].chars().rev().zip(new[head..].chars().rev()));
    Splice::new(head..old.len() - tail, &new[head..new.len() - tail])
}

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The place of the `\n` that ends the line, or the end of the text.
pub fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length)
}

pub fn column(text: &str, at: usize) -> usize {
    text[line_start(text, at)..at].chars().count()
}

/// The spaces and tabs with which the line starts.
pub fn indentation(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn starts_line(text: &str, at: usize) -> bool {
    text[line_start(text, at)..at].trim().is_empty()
}

/// The deletion of the lines in `lines`, which ends before its last `\n`. It leaves no two blank
/// lines together, and none at an end of the list that the lines were the first or the last of.
pub fn line_deletion(text: &str, lines: Range<usize>, is_first: bool, is_last: bool) -> Splice {
    let Range { mut start, mut end } = lines;
    let is_blank_above = text[..start].ends_with("\n\n");
    let is_blank_below = text[end..].starts_with("\n\n");
    if is_blank_above && !is_first && (is_blank_below || is_last) {
        start -= 1;
    } else if is_blank_below && is_first && !is_last {
        end += 1;
    }
    if end < text.len() {
        Splice::deletion(start..end + 1)
    } else {
        Splice::deletion(start.saturating_sub(1)..end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_sum_of_splices_gives_the_last_text(steps in prop::collection::vec((0..40usize, 0..6usize, "[a-c]{0,5}"), 0..8)) {
            let first = "abcabcabcabcabcabcabcabcabcabc";
            let mut text = first.to_owned();
            let mut rewrite = Rewrite::new(first);
            for (start, length, new) in steps {
                let range = start.min(text.len())..(start + length).min(text.len());
                text.replace_range(range.clone(), &new);
                rewrite.apply(&[Splice::new(range, new)]);
            }
            prop_assert_eq!(spliced(first, &rewrite.finish()), text);
        }
    }
}
