//! What can be written at the cursor, and the call that the cursor is in.
//!
//! Text that is being typed is seldom valid. So a marker is put at the cursor, the line is closed as simply as
//! makes the file parse, and the model is read with that. The part that holds the marker tells what belongs there.

mod repair;
mod xml;
mod yaml;

use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use super::address::{Address, Sort};
use super::analysis::Analysis;
use super::call::{is_in_name, last_name_start};
use super::edit::Edit;
use super::names::{Name, Space};
use super::workspace::Workspace;
use crate::foundation::syntax::text::Draft;
use repair::MARKER;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Completions {
    /// The word that an item replaces.
    pub range: Range<usize>,
    /// The likeliest first. They are not narrowed to what is typed so far.
    pub items: Vec<Completion>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Completion {
    pub label: String,
    pub sort: Sort,
    pub detail: String,
    pub help: String,
}

/// The kind whose arguments are being written.
#[derive(Clone, Debug)]
pub struct Signature {
    pub label: String,
    pub help: String,
    /// Each as the label has it, with its help.
    pub parameters: Vec<(String, String)>,
    pub active: Option<usize>,
}

impl Completion {
    fn new(label: &str, sort: Sort, help: &str) -> Self {
        Self { label: label.to_owned(), sort, detail: String::new(), help: help.to_owned() }
    }
}

impl Analysis {
    fn completions_of(&self, names: Vec<Name>) -> Vec<Completion> {
        let completion = |name: Name| Completion {
            sort: match (self.names().sort(&name), &name.space) {
                (Some(Sort::Other), Space::Symbol) => Sort::Symbol,
                (Some(Sort::Section), _) => Sort::Node,
                (sort, _) => sort.unwrap_or(Sort::Other),
            },
            detail: self.summary(&name),
            help: self.builtin_help(&name),
            label: name.text,
        };
        names.into_iter().map(completion).collect()
    }

    fn kind_completions(&self, file: &Path) -> Vec<Completion> {
        let mut completions = Vec::new();
        for kind in self.palette(file) {
            let is_own = self.kinds.get(&kind.name).is_some_and(|kind| kind.is_own);
            let sort = if is_own { Sort::Define } else { Sort::Kind };
            completions.push(Completion {
                label: kind.name,
                sort,
                detail: kind.signature,
                help: kind.help,
            });
        }
        completions
    }
}

impl Workspace {
    /// The model with the marker at an offset of a file.
    fn read_marked(&self, model: &Path, file: &Path, offset: usize) -> Option<Analysis> {
        let marked = repair::marked(self.draft(file).ok()?.text(), offset)?;
        let mut workspace = self.clone();
        workspace.open(file, Draft::of_text(&marked));
        Some(workspace.read(model))
    }

    pub fn complete(&self, model: &Path, file: &Path, offset: usize) -> Completions {
        let Ok(draft) = self.draft(file) else { return Completions::default() };
        let Some((before, after)) = draft.text().split_at_checked(offset) else {
            return Completions::default();
        };
        let end = draft.text().len() - after.trim_start_matches(is_in_name).len();
        let range = last_name_start(before)..end;
        let is_number =
            draft.text()[range.clone()].starts_with(|first: char| first.is_ascii_digit());
        let analysis = if is_number { None } else { self.read_marked(model, file, offset) };
        let mut items = match analysis.as_ref().map(|analysis| (analysis, analysis.own_file(file)))
        {
            Some((analysis, Ok(file))) if file.is_xml() => xml::completions(analysis, file, offset),
            Some((analysis, Ok(file))) => yaml::completions(analysis, file, offset),
            _ => Vec::new(),
        };
        let mut seen = rustc_hash::FxHashSet::default();
        items.retain(|item| {
            !item.label.contains(MARKER)
                && seen.insert((item.label.clone(), item.sort == Sort::Kind))
        });
        Completions { range, items }
    }

    /// The same for a field of a form, with the cursor at the end of what is typed there.
    pub fn complete_field(&self, model: &Path, at: &Address, typed: &str) -> Completions {
        const CURSOR: &str = "xq_cursor";
        let range = last_name_start(typed)..typed.len();
        let in_place = || {
            let value = format!("{typed}{CURSOR}{}", repair::closers(typed));
            let mut workspace = self.clone();
            workspace.apply(&self.edit(model, &Edit::Set { at: at.clone(), value }).ok()?).ok()?;
            let offset = workspace.draft(&at.file).ok()?.text().find(CURSOR)?;
            Some(workspace.complete(model, &at.file, offset).items)
        };
        Completions { range, items: in_place().unwrap_or_default() }
    }

    pub fn signature(&self, model: &Path, file: &Path, offset: usize) -> Option<Signature> {
        let analysis = self.read_marked(model, file, offset)?;
        yaml::signature(&analysis, analysis.own_file(file).ok()?, offset)
    }
}
