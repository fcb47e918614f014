//! Renames a value, a symbol, a define or a tree, in every model that has it.

use std::mem::discriminant;
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;

use super::super::address::{Address, Place, Sort, Step};
use super::super::analysis::{Analysis, SourceFile, Syntax};
use super::super::call::is_in_name;
use super::super::names::{Mention, Name, Owner, Space};
use super::super::workspace::Workspace;
use super::super::xml;
use super::{Change, Replacement, nothing_at};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::{LARGEST_TABLE, Stream, TextFile};
use crate::language::design::{Design, Form};

/// A header of a table lies within this many lines.
const HEADER_LINES: usize = 100;

pub fn no_name(text: &str) -> Diagnostic {
    Diagnostic::plain(format!("`{text}` cannot be a name"))
        .hint("a name starts with a letter, has letters, digits and `_` only, and is none of `and`, `or` and `not`")
}

/// A model, and what is meant in it.
struct Reach<'a> {
    analysis: &'a Analysis,
    names: IndexSet<Name>,
}

impl Reach<'_> {
    fn place(&self, mention: &Mention) -> Place {
        self.analysis.own_files()[mention.file].place(mention.range.clone())
    }
}

/// The places of all words that must be spelt as the one at `start`, in a model and in those that share its files.
fn spread<'a>(
    models: impl Iterator<Item = &'a Analysis>,
    start: Place,
) -> (Vec<Reach<'a>>, IndexSet<Place>) {
    let mut reaches: Vec<_> =
        models.map(|analysis| Reach { analysis, names: IndexSet::new() }).collect();
    let mut places = IndexSet::from([start]);
    loop {
        let count = places.len();
        for reach in &mut reaches {
            let index = reach.analysis.names();
            for place in &places {
                let file = reach.analysis.file_number(&place.file);
                let mention = file.and_then(|file| index.mention_at(file, place.range.start));
                reach
                    .names
                    .extend(mention.iter().flat_map(|mention| mention.names.iter().cloned()));
            }
            index.close_over(&mut reach.names);
            places.extend(index.mentions_of(&reach.names).map(|mention| reach.place(mention)));
        }
        if places.len() == count {
            reaches.retain(|reach| !reach.names.is_empty());
            return (reaches, places);
        }
    }
}

pub fn rename_address(
    workspace: &Workspace,
    analysis: &Analysis,
    at: &Address,
    name: &str,
) -> Result<Change> {
    let file = analysis.own_file(&at.file)?;
    let word = match &file.syntax {
        Syntax::Yaml(root) => {
            let part = root.find(&at.path).ok_or_else(|| nothing_at(&at.path))?;
            let key =
                part.key.as_ref().and_then(|key| key.scalar()).map(|key| key.in_file(0..0).start);
            let declares = |offset: &usize| {
                analysis.mention_at(&at.file, *offset).is_some_and(|own| own.declares)
                    && at.path.last() != Some(&"tree".into())
            };
            let value = part.child(&"name".into()).unwrap_or(part).node.scalar();
            key.filter(declares).or(value.map(|value| value.in_file(0..0).start).filter(declares))
        }
        Syntax::Xml(root) => {
            let found = xml::find(root, &at.path).ok_or_else(|| nothing_at(&at.path))?;
            let word = found.element.get(if at.path.len() == 1 { "ID" } else { "name" });
            word.map(|word| word.span.start as usize)
        }
        Syntax::Broken => None,
    };
    let offset = word
        .ok_or_else(|| Diagnostic::plain("this has no name to change").hint("give it a `name`"))?;
    let mut change = workspace.rename(analysis, &at.file, offset, name)?;
    let mut selects = at.clone();
    if let Some(Step::Key(last)) = selects.path.last_mut()
        && analysis
            .mention_at(&at.file, offset)
            .is_some_and(|own| file.text[own.range.clone()] == **last)
    {
        *last = name.to_owned();
    }
    change.selects = Some(selects);
    Ok(change)
}

impl Analysis {
    /// The word at an offset, or why it cannot be renamed.
    pub fn renamable(&self, file: &Path, offset: usize) -> Result<Place> {
        let mention = self.mention_at(file, offset).filter(|mention| !mention.names.is_empty());
        let mention = mention.ok_or_else(|| Diagnostic::plain("there is no name here"))?;
        let mut names = mention.names.iter().cloned().collect();
        self.names().close_over(&mut names);
        for name in &names {
            let is_written = |own: &Mention| own.declares && own.names.contains(name);
            let is_section = self.names().sort(name) == Some(Sort::Section);
            if is_section || !self.names().mentions.iter().any(is_written) {
                let origin = match self.names().sort(name) {
                    Some(Sort::Param) => "a column of the file that the group comes from",
                    _ => "built in",
                };
                return Err(Diagnostic::plain(format!("`{}` is {origin}", name.text)));
            }
        }
        Ok(self.own_files()[mention.file].place(mention.range.clone()))
    }
}

impl Workspace {
    /// The places at which the word at an offset is declared or used, also in the models that read the same files.
    pub fn uses(&self, analysis: &Analysis, file: &Path, offset: usize) -> Vec<Place> {
        let Some(mention) = analysis.mention_at(file, offset) else { return Vec::new() };
        let others = self.readers_of(&analysis.files());
        let start = analysis.own_files()[mention.file].place(mention.range.clone());
        let (_, mut places) = spread(std::iter::once(analysis).chain(&others), start);
        places.sort_by_key(|place| (place.file.clone(), place.range.start));
        places.into_iter().collect()
    }

    /// Renames the word at an offset, unless that would change what any model means.
    pub fn rename(
        &self,
        analysis: &Analysis,
        file: &Path,
        offset: usize,
        name: &str,
    ) -> Result<Change> {
        let start = analysis.renamable(file, offset)?;
        if !is_name(name) {
            return Err(no_name(name));
        }
        let mut others = self.readers_of(&analysis.files());
        // A file that the model extends is a model too.
        let bases = analysis.own_files().iter().skip(1).filter(|file| !file.is_xml());
        others.extend(
            bases.map(|file| self.read(&file.path)).filter(|base| base.errors().next().is_none()),
        );
        let (reaches, mut places) = spread(std::iter::once(analysis).chain(&others), start);
        places.sort_by_key(|place| (place.file.clone(), place.range.start));
        let replacement =
            |Place { file, range }| Replacement { file, range, text: name.to_owned() };
        let change =
            Change { replacements: places.into_iter().map(replacement).collect(), selects: None };
        let mut changed = self.clone();
        changed.apply(&change)?;
        for broken in self.broken_readers_of(&analysis.files()) {
            let Some(file) = broken.own_files().first() else { continue };
            if reaches.iter().all(|reach| reach.analysis.model != broken.model) {
                for old in reaches.iter().flat_map(|reach| &reach.names) {
                    check_unread(file, 0..file.text.len(), &old.text)?;
                }
            }
        }
        for reach in &reaches {
            reach.check_before(name)?;
            let after = changed.read(&reach.analysis.model);
            check_errors(reach.analysis, &after)?;
            let designs = reach.analysis.design().zip(after.design());
            if meanings(reach.analysis) != meanings(&after)
                || reach.analysis.enum_uses() != after.enum_uses()
                || designs.is_some_and(|(old, new)| !is_same(old, new))
            {
                let message = format!(
                    "the name `{name}` would change what {} means",
                    reach.analysis.own_files()[0].name()
                );
                return Err(Diagnostic::plain(message).hint(
                    "another name would hide it or be hidden by it, or a node needs the old one",
                ));
            }
        }
        Ok(change)
    }
}

impl Reach<'_> {
    fn check_before(&self, new: &str) -> Result<()> {
        let index = self.analysis.names();
        for old in &self.names {
            if old.text != new && index.sort(&Name::new(old.space.clone(), new)).is_some() {
                return Err(
                    Diagnostic::plain(format!("the name `{new}` is taken")).hint("choose another")
                );
            }
            for (file, range) in &index.unread {
                check_unread(&self.analysis.own_files()[*file], range.clone(), &old.text)?;
            }
            if index.sort(old) == Some(Sort::Group) {
                self.check_order_of_groups(&old.text, new)?;
            }
            if matches!(old.space, Space::Value(Owner::Model | Owner::Group(_))) {
                self.check_references(&old.text)?;
            }
        }
        Ok(())
    }

    fn check_order_of_groups(&self, old: &str, new: &str) -> Result<()> {
        let groups = self.analysis.resolver().groups();
        let mut others = groups.iter().map(|group| group.text.as_str()).filter(|own| *own != old);
        let Some(passed) = others.find(|own| (*own < old) != (*own < new)) else { return Ok(()) };
        let side = if passed < old { "after" } else { "before" };
        let message = "groups tick in the order of their names, which this would change";
        Err(Diagnostic::plain(message).hint(format!("choose a name that comes {side} `{passed}`")))
    }

    /// A `trace` check finds its columns by their names, in a file that is not ours to change.
    fn check_references(&self, old: &str) -> Result<()> {
        let checks = self.analysis.design().into_iter().flat_map(|design| &design.expect);
        for check in
            checks.filter(|check| check.layout.columns.iter().all(|(name, _)| **name != *old))
        {
            let Some(file) = &check.file else { continue };
            let Ok(table) = TextFile::open(
                &self.analysis.sources.locate(file.span, file.as_str()),
                LARGEST_TABLE,
            ) else {
                continue;
            };
            let mut lines = table.numbered_lines().take(HEADER_LINES);
            if lines.any(|line| has_word(&line.text, old)) {
                let message = format!(
                    "a check compares `{old}` with the column of that name in {}",
                    file.text
                );
                return Err(Diagnostic::plain(message)
                    .hint(format!("give that check `columns: {{{old}: {old}}}` first")));
            }
        }
        Ok(())
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|own| !is_in_name(own)).any(|own| own == word)
}

/// Refuses a name that stands in a range whose meaning is not known.
fn check_unread(file: &SourceFile, range: Range<usize>, old: &str) -> Result<()> {
    if !has_word(&file.text[range.clone()], old) {
        return Ok(());
    }
    let line = file.text[..range.start].matches('\n').count() + 1;
    let message = format!("`{old}` may also be used in {}:{line}, which has an error", file.name());
    Err(Diagnostic::plain(message).hint("mend that first"))
}

/// Refuses a change that brings a new error.
pub fn check_errors(before: &Analysis, after: &Analysis) -> Result<()> {
    if after.errors().count() <= before.errors().count() {
        return Ok(());
    }
    let is_new = |error: &&Diagnostic| before.errors().all(|old| old.message != error.message);
    let error = after
        .errors()
        .find(is_new)
        .or(after.errors().next())
        .expect("there are more errors than before");
    Err(Diagnostic::plain(format!(
        "this would break {}: {}",
        before.own_files()[0].name(),
        error.message
    )))
}

/// For each word, its names, numbered by their first mentions. A rename leaves that as it is.
fn meanings(analysis: &Analysis) -> Vec<Vec<usize>> {
    let mut numbers = IndexSet::new();
    let mentions = analysis.names().mentions.iter();
    mentions.map(|own| own.names.iter().map(|name| numbers.insert_full(name).0).collect()).collect()
}

/// Whether two designs differ in nothing but names.
fn is_same(old: &Design, new: &Design) -> bool {
    let is_same_form = |(old, new): (&Form, &Form)| match (old, new) {
        (Form::Read(old), Form::Read(new)) => old == new,
        (Form::Symbol(old), Form::Symbol(new)) => old == new,
        (Form::Cells(old, _), Form::Cells(new, _)) => old == new,
        (Form::Use(old, _), Form::Use(new, _)) => old.is(new),
        _ => discriminant(old) == discriminant(new),
    };
    old.nodes.len() == new.nodes.len()
        && old
            .nodes
            .iter()
            .zip(&new.nodes)
            .map(|(old, new)| (&old.form, &new.form))
            .all(is_same_form)
        && old.groups_of == new.groups_of
        && old.owners.iter().zip(&new.owners).all(|(old, new)| old.record == new.record)
}
