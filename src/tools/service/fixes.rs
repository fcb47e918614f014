//! Turns a "did you mean" into a change of the text.

use std::ops::Range;

use super::address::Place;
use super::analysis::{Analysis, SourceFile, Syntax};
use super::call::{Call, is_in_name};
use super::decoded::{expression_in, range_of};
use super::edit::{Change, YamlEdit, unquoted};
use super::parts::Part;
use super::problems::Fix;
use super::xml::closing_tag;
use crate::foundation::diagnostic::nearest;
use crate::foundation::syntax::expression::{Expression, ExpressionForm, has_outer_operator};
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::{Splice, spliced};
use crate::language::builtin_names;
use crate::language::read::foreign::is_advice_for;

/// The names in a formula that stand for whatever the user has, in the order of the text.
fn gather_placeholders<'a>(formula: &'a Expression, found: &mut Vec<(&'a str, Range<usize>)>) {
    match &formula.form {
        ExpressionForm::Name(name) if builtin_names().all(|own| own != name.as_str()) => {
            found.push((name.as_str(), range_of(name.span)));
        }
        ExpressionForm::Comprehension(..) => {}
        _ => formula.operands().into_iter().for_each(|operand| gather_placeholders(operand, found)),
    }
}

/// The name of the kind, if a formula is only a call of it with plain arguments.
fn plain_callee(formula: &Expression) -> Option<&str> {
    let is_plain = |(label, value): &(Option<_>, Expression)| {
        label.is_none() && matches!(value.form, ExpressionForm::Name(_))
    };
    match &formula.form {
        ExpressionForm::Call(name, arguments) if arguments.iter().all(is_plain) => {
            Some(name.as_str())
        }
        ExpressionForm::Not(_) => Some("not"),
        _ => None,
    }
}

/// Puts `meant` in place of the name at `name` in an expression. If that is called, the call's arguments
/// take the places of the names in `meant`.
fn rewritten(text: &str, name: Range<usize>, meant: &str, formula: &Expression) -> Splice {
    let mut range = name.clone();
    let mut splices = Vec::new();
    if text[name.end..].trim_start().starts_with('(') {
        let call = Call::after(text, name.end);
        let last = call.arguments.last().map_or(call.inside, |last| last.value.end);
        range.end = text[last..].find(')').map_or(text.len(), |at| last + at + 1);
        let mut placeholders = Vec::new();
        gather_placeholders(formula, &mut placeholders);
        let order: indexmap::IndexSet<_> = placeholders.iter().map(|(name, _)| *name).collect();
        for (name, place) in &placeholders {
            let Some(argument) = order.get_index_of(name).and_then(|at| call.arguments.get(at))
            else {
                continue;
            };
            let value = &text[argument.value.clone()];
            let stands_alone = meant[..place.start].trim_end().ends_with(['(', '[', ','])
                && meant[place.end..].starts_with([')', ']', ',']);
            let needs_brackets = has_outer_operator(value) && !stands_alone;
            splices.push(Splice::new(
                place.clone(),
                if needs_brackets { format!("({value})") } else { value.into() },
            ));
        }
    }
    let written = spliced(meant, &splices);
    let is_whole = text[range.clone()] == *text.trim();
    Splice::new(
        range,
        if has_outer_operator(meant) && !is_whole { format!("({written})") } else { written },
    )
}

/// The range within a place for which `is_it` holds. An escape or a line break gives a name the place of its whole
/// scalar, and of a path only the last part is meant.
fn find_word(
    text: &str,
    place: Range<usize>,
    is_it: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    const ENCLOSING: [char; 4] = ['{', '}', '"', '\''];
    let rest = text.get(place.clone())?.trim_start_matches(ENCLOSING);
    let written = rest.trim_end_matches(ENCLOSING);
    let start = place.end - rest.len();
    let end = start + written.len();
    let last_part = written.rsplit(['/', '\\']).next().unwrap_or(written);
    if let Some(whole) = [last_part, written].into_iter().find(|own| is_it(own)) {
        return Some(end - whole.len()..end);
    }
    let mut at = start;
    for word in written.split_inclusive(|own: char| !is_in_name(own)) {
        let name = word.trim_end_matches(|own: char| !is_in_name(own));
        if is_it(name) {
            return Some(at..at + name.len());
        }
        at += word.len();
    }
    None
}

impl Fix {
    fn new(written: &str, file: &SourceFile, splices: Vec<Splice>) -> Self {
        Self {
            title: format!("Write `{written}`"),
            change: Change::of_file(&file.path, splices, None),
        }
    }
}

impl Analysis {
    /// A hint suggests a name that is spelt nearly alike, or a formula for a name from another tool.
    pub(super) fn fix(&self, place: &Place, meant: &str) -> Option<Fix> {
        let file = self.own_file(&place.file).ok()?;
        let fix = |title: &str, splices| Some(Fix::new(title, file, splices));
        let is_foreign = |word: &str| is_advice_for(word.rsplit('.').next().unwrap_or(word), meant);
        let Some(range) = find_word(&file.text, place.range.clone(), is_foreign) else {
            let is_near = |word: &str| word != meant && nearest(word, [meant]).is_some();
            return fix(
                meant,
                word_fix(file, find_word(&file.text, place.range.clone(), is_near)?, meant),
            );
        };
        let formula = expression_in(meant, 0..meant.len()).ok()?;
        match plain_callee(&formula).or(is_name(meant).then_some(meant)) {
            Some(name) => fix(name, word_fix(file, range, name)),
            None => fix(meant, self.formula_fix(file, range, meant, &formula)?),
        }
    }

    /// The fix for a message that quotes one of the settings of the node at a place, as it does a table's column.
    pub(super) fn fix_setting(&self, place: &Place, message: &str, meant: &str) -> Option<Fix> {
        let file = self.own_file(&place.file).ok()?;
        let mut parts = file.parts()?.around(&place.range);
        parts.truncate(parts.iter().rposition(|part| part.kind.is_some())? + 1);
        let is_quoted = |part: &&Part| {
            part.text().is_some_and(|text| {
                message.contains(&format!("`{}`", unquoted(text, part.slot.content)))
            })
        };
        parts.push(parts.last()?.children.iter().find(is_quoted)?);
        let path: Vec<_> = parts.iter().map(|part| part.step.clone()).collect();
        let splices = YamlEdit::new(&file.text, &self.kinds).ok()?.with_value(&path, meant).ok()?;
        Some(Fix::new(meant, file, splices))
    }

    fn formula_fix(
        &self,
        file: &SourceFile,
        range: Range<usize>,
        meant: &str,
        formula: &Expression,
    ) -> Option<Vec<Splice>> {
        let part = file.parts()?.around(&range).pop()?;
        let decoded = part.node.scalar().filter(|_| part.node.range.contains(&range.start))?;
        let name = decoded.in_text(range.start)..decoded.in_text(range.end);
        let splice = rewritten(&decoded.text, name, meant, formula);
        YamlEdit::new(&file.text, &self.kinds).ok()?.splice_scalar(part, splice).ok()
    }
}

/// In XML, a tag is written twice.
fn word_fix(file: &SourceFile, range: Range<usize>, word: &str) -> Vec<Splice> {
    let mut splices = vec![Splice::new(range.clone(), word)];
    if let Syntax::Xml(root) = &file.syntax {
        root.visit(&mut |element| {
            if range_of(element.tag.span) == range
                && let Some(closing) = closing_tag(&file.text, element)
            {
                let start = closing + "</".len();
                splices.push(Splice::new(start..start + range.len(), word));
            }
        });
    }
    splices
}
