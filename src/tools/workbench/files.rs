//! What the disk has of the model's own files, and saving to it.
//!
//! A file is replaced whole, and only while it still has the bytes that were last read or saved.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::UnsavedText;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::scratch::hidden_file;
use crate::foundation::syntax::text::Draft;
use crate::tools::service::Workspace;

#[derive(Default)]
pub struct Files {
    /// It has a draft of each file in `on_disk` that could be read.
    pub workspace: Workspace,
    /// Each file as it was last read or saved, or `None` if it could not be read.
    on_disk: BTreeMap<PathBuf, Option<Draft>>,
    /// Unsaved text whose file another editor has changed meanwhile.
    pub displaced: Vec<UnsavedText>,
}

fn unsaved_text(path: &Path, draft: &Draft) -> UnsavedText {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    UnsavedText { name, text: draft.text().clone() }
}

/// A whole copy beside a file, with that file's permissions.
fn written_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    // Renaming would replace even a file that the user has made read-only.
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    let mut copy = hidden_file(path.parent().unwrap_or(path))?;
    copy.as_file().set_permissions(permissions)?;
    copy.write_all(bytes)?;
    copy.as_file().sync_data()?;
    Ok(copy)
}

impl Files {
    pub fn has(&self, path: &Path) -> bool {
        self.on_disk.contains_key(path)
    }

    /// Starts to keep track of a file, unless it does already.
    pub fn adopt(&mut self, path: &Path) {
        if !self.has(path) {
            self.take(path, Draft::read(path).ok());
        }
    }

    fn take(&mut self, path: &Path, read: Option<Draft>) {
        match &read {
            Some(draft) => self.workspace.open(path, draft.clone()),
            None => self.workspace.close(path),
        }
        self.on_disk.insert(path.to_owned(), read);
    }

    /// The drafts that differ from what the disk had.
    fn edited(&self) -> Vec<(PathBuf, Draft)> {
        let mut edited = Vec::new();
        for (path, saved) in &self.on_disk {
            if let (Some(saved), Ok(draft)) = (saved, self.workspace.draft(path))
                && draft != *saved
            {
                edited.push((path.clone(), draft));
            }
        }
        edited
    }

    pub fn unsaved(&self) -> Vec<UnsavedText> {
        self.edited().iter().map(|(path, draft)| unsaved_text(path, draft)).collect()
    }

    /// Takes in what other programs have written. Returns whether there was any such thing.
    pub fn read_again(&mut self) -> bool {
        let edited = self.edited();
        let mut has_changed = false;
        for (path, known) in self.on_disk.clone() {
            let read = Draft::read(&path).ok();
            if read == known {
                continue;
            }
            if let Some((_, draft)) = edited.iter().find(|(own, _)| *own == path)
                && read.as_ref() != Some(draft)
            {
                self.displaced.push(unsaved_text(&path, draft));
            }
            self.take(&path, read);
            has_changed = true;
        }
        has_changed
    }

    /// Writes all edited files before it puts any in place. What fails stays in the workspace.
    pub fn save(&mut self) -> Result<()> {
        let failure = |path: &Path, why: &dyn std::fmt::Display| {
            Diagnostic::plain(format!("cannot save {}: {why}", path.display()))
        };
        let mut copies = Vec::new();
        for (path, draft) in self.edited() {
            let copy =
                written_beside(&path, draft.bytes()).map_err(|error| failure(&path, &error))?;
            copies.push((path, draft, copy));
        }
        for (path, ..) in &copies {
            if Draft::read(path).ok() != self.on_disk[path] {
                return Err(failure(path, &"another program has just changed it"));
            }
        }
        for (path, draft, copy) in copies {
            copy.persist(&path).map_err(|error| failure(&path, &error.error))?;
            self.on_disk.insert(path, Some(draft));
        }
        Ok(())
    }
}
