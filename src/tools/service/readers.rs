//! Finds the models that read a file, since a file that is imported or extended does not name them.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::analysis::{Analysis, Depth};
use super::workspace::Workspace;
use crate::foundation::diagnostic::{Report, nearest, true_path};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::xml::{self, looks_like_xml};
use crate::foundation::syntax::yaml;
use crate::language::read::MODEL_KEYS;

/// A search ends after so many entries of a folder, the least deeply nested first.
const MOST_ENTRIES: usize = 20_000;
/// Larger files are data, or were written by a program.
const LARGEST_SEARCHED: u64 = 1 << 20;
/// A file with one of these is a model, whatever else it has.
const SURE_SECTIONS: [&str; 5] = ["solver", "signals", "tree", "agents", "define"];
const EXTENSIONS: [&str; 4] = ["yaml", "yml", "json", "xml"];
/// The folders in which tools keep what they fetch and build.
const SKIPPED: [&str; 5] = ["target", "node_modules", "build", "install", "output"];

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = std::collections::VecDeque::from([folder.to_owned()]);
    let mut count = 0;
    while let Some(folder) = folders.pop_front() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            count += 1;
            if count > MOST_ENTRIES {
                return files;
            }
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|own| own.is_dir()) {
                if !name.starts_with('.') && !SKIPPED.contains(&name.as_str()) {
                    folders.push_back(path);
                }
            } else if path
                .extension()
                .is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
                && entry.metadata().is_ok_and(|own| own.is_file() && own.len() <= LARGEST_SEARCHED)
            {
                files.push(path);
            }
        }
    }
    files
}

/// Whether most of a file's outermost keys are nothing like the sections of a model.
fn are_foreign(keys: &[&str]) -> bool {
    let is_section = |key: &str| nearest(key, MODEL_KEYS.iter().copied()).is_some();
    let sections = keys.iter().filter(|key| is_section(key)).count();
    2 * sections < keys.len() && !keys.iter().any(|key| SURE_SECTIONS.contains(key))
}

/// The outermost keys of YAML that cannot be parsed.
fn unindented_keys(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| line.starts_with(char::is_alphabetic));
    lines.filter_map(|line| Some(line.split_once(':')?.0)).collect()
}

impl Workspace {
    /// The models that read any of these files, but for the files themselves. The open drafts and the
    /// folders of [`Self::search_in`] are searched.
    pub fn readers_of(&self, files: &[PathBuf]) -> Vec<Analysis> {
        let parses = |path: &&PathBuf| {
            let Ok(draft) = self.draft(path) else { return false };
            yaml::parse(0, draft.text(), &mut Report::default()).is_some()
        };
        let reads_one =
            |analysis: &Analysis| files.iter().any(|file| analysis.file_number(file).is_some());
        let paths = self.possible_readers_of(files);
        paths.iter().filter(parses).map(|path| self.read(path)).filter(reads_one).collect()
    }

    /// The models that name any of these files, but have an error that hides which files they read.
    pub(super) fn broken_readers_of(&self, files: &[PathBuf]) -> Vec<Analysis> {
        let paths = self.possible_readers_of(files);
        let models = paths.iter().filter(|path| !self.is_foreign(path));
        let analyses = models.map(|path| self.read_to(path, Depth::Texts));
        analyses.filter(|analysis| analysis.document.is_none()).collect()
    }

    fn possible_readers_of(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            self.folders.iter().flat_map(|folder| files_below(folder)).collect();
        paths.sort();
        paths.splice(0..0, self.drafts.keys().cloned());
        let mut candidates: IndexMap<_, _> = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), self.draft(&path).ok()?)))
            .collect();

        // A reader names the file, or names one that does. Only a `library` finds XML without its name.
        let mut named: IndexSet<_> = files.iter().map(|file| true_path(file)).collect();
        let given = named.len();
        let mut next = 0;
        while let Some(file) = named.get_index(next) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_xml = name.to_lowercase().ends_with(".xml");
            candidates.retain(|path, draft| {
                let names_it =
                    draft.text().contains(&name) || is_xml && draft.text().contains("library");
                if names_it {
                    named.insert(path.clone());
                }
                !names_it
            });
            next += 1;
        }

        let is_yaml =
            |path: &PathBuf| self.draft(path).is_ok_and(|draft| !looks_like_xml(draft.text()));
        named.into_iter().skip(given).filter(is_yaml).collect()
    }

    /// Whether a file is plainly another program's YAML or XML.
    pub fn is_foreign(&self, file: &Path) -> bool {
        let Ok(draft) = self.draft(file) else { return false };
        if looks_like_xml(draft.text()) {
            return xml::parse(0, draft.text()).is_ok_and(|root| root.tag.as_str() != "root");
        }
        match yaml::parse(0, draft.text(), &mut Report::default()) {
            Some(Item::Map(_, entries)) => {
                let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_str()).collect();
                // An only key may be half typed, unless it has entries of its own, as ROS's parameters do.
                let is_settled = !matches!(&entries[..], [(_, Item::Null(_) | Item::Scalar(_))]);
                is_settled && are_foreign(&keys)
            }
            Some(Item::List(..)) => true,
            Some(Item::Null(_) | Item::Scalar(_)) => false,
            // Other programs' YAML has tags, and several documents in a file.
            None => {
                let keys = unindented_keys(draft.text());
                keys.len() > 1 && are_foreign(&keys)
            }
        }
    }

    /// The model in whose light a file is to be read: the file itself, unless it needs one that reads it.
    /// XML does, and so does a file of defines, which may read the names of a model.
    pub fn model_for(&self, file: &Path) -> PathBuf {
        let file = true_path(file);
        let Ok(draft) = self.draft(&file) else { return file };
        let document = yaml::parse(0, draft.text(), &mut Report::default());
        let stands_alone = match document {
            _ if looks_like_xml(draft.text()) => false,
            Some(document) => {
                document.get("define").is_none()
                    || ["signals", "tree", "agents", "extends"]
                        .iter()
                        .any(|key| document.get(key).is_some())
            }
            None => true,
        };
        if stands_alone || self.is_foreign(&file) {
            return file;
        }
        let readers = self.readers_of(std::slice::from_ref(&file));
        let fitness = |reader: &&Analysis| (reader.errors().count(), reader.own_files().len());
        let runs = |reader: &&Analysis| {
            reader.design().is_some_and(|design| design.units.len() > IDLE_UNITS)
        };
        readers.iter().filter(runs).min_by_key(fitness).map_or(file, |reader| reader.model.clone())
    }
}

/// A model that computes nothing still has a `dt`, an `until` and a `seed`.
const IDLE_UNITS: usize = 3;
