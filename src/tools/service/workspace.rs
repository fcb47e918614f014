//! The files as the user has them now, saved or not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::edit::Change;
use crate::foundation::diagnostic::{Diagnostic, FileCache, Result, true_path};
use crate::foundation::syntax::text::{Draft, Splice};

/// Drafts that hide the files on the disk. It never writes a file.
#[derive(Clone, Default)]
pub struct Workspace {
    /// By their true paths.
    pub(super) drafts: BTreeMap<PathBuf, Draft>,
    /// Where other models that read the same files are looked for.
    pub(super) folders: BTreeSet<PathBuf>,
}

/// Takes a change back.
#[derive(Clone, Debug)]
pub struct Undo(Vec<Swap>);

#[derive(Clone, Debug)]
struct Swap {
    file: PathBuf,
    from: Draft,
    to: Draft,
}

impl Workspace {
    /// There need be no such file.
    pub fn open(&mut self, path: &Path, draft: Draft) {
        self.drafts.insert(true_path(path), draft);
    }

    pub fn close(&mut self, path: &Path) {
        self.drafts.remove(&true_path(path));
    }

    /// The open draft, or else what the disk has.
    pub fn draft(&self, path: &Path) -> Result<Draft> {
        match self.drafts.get(&true_path(path)) {
            Some(draft) => Ok(draft.clone()),
            None => Draft::read(path),
        }
    }

    /// Lets a rename, and a search for uses, reach the models in and below a folder.
    pub fn search_in(&mut self, folder: &Path) {
        self.folders.insert(true_path(folder));
    }

    /// Makes the loader read the drafts.
    pub fn cache(&self) -> FileCache {
        let unsaved = self.drafts.iter().map(|(path, draft)| (path.clone(), draft.text().clone()));
        FileCache { unsaved: unsaved.collect(), ..FileCache::default() }
    }

    /// Opens the changed files, all or none.
    pub fn apply(&mut self, change: &Change) -> Result<Undo> {
        let mut by_file = IndexMap::<_, Vec<_>>::new();
        for replacement in &change.replacements {
            let splice = Splice::new(replacement.range.clone(), &replacement.text);
            by_file.entry(&replacement.file).or_default().push(splice);
        }
        let mut swaps = Vec::new();
        for (file, splices) in by_file {
            let from = self.draft(file)?;
            swaps.push(Swap { file: file.clone(), to: from.changed(&splices)?, from });
        }
        Ok(self.swap(&swaps))
    }

    /// Gives the files their earlier bytes, and returns what takes that back in turn.
    pub fn undo(&mut self, undo: &Undo) -> Result<Undo> {
        for Swap { file, from, .. } in &undo.0 {
            if self.draft(file)?.bytes() != from.bytes() {
                return Err(Diagnostic::plain(format!(
                    "{} has changed since then",
                    file.display()
                )));
            }
        }
        Ok(self.swap(&undo.0))
    }

    fn swap(&mut self, swaps: &[Swap]) -> Undo {
        let mut back = Vec::new();
        for Swap { file, from, to } in swaps.iter().cloned() {
            self.open(&file, to.clone());
            back.push(Swap { file, from: to, to: from });
        }
        Undo(back)
    }
}
