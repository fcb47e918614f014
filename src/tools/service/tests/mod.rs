//! `edits` pins the exact text of each sort of edit, `random` tries them all over the project's own files, and
//! `questions` asks what an editor would.

mod edits;
mod garbled;
mod kept_traces;
mod logical;
mod questions;
mod random;
mod renames;

use std::path::{Path, PathBuf};

use super::address::Step;
use super::{Address, Draft, Edit, Workspace};

/// Unsaved files in a folder that does not exist. The first is the model.
struct Project {
    workspace: Workspace,
    model: PathBuf,
}

fn path_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("unsaved").join(name)
}

/// `tree.children.0` is in the model, and `tree.xml:Main.0` in another file.
fn at(written: &str) -> Address {
    let (file, path) = written.split_once(':').unwrap_or(("m.yaml", written));
    let step = |step: &str| step.parse().map_or(Step::from(step), Step::Index);
    Address {
        file: path_of(file),
        path: path.split('.').filter(|own| !own.is_empty()).map(step).collect(),
    }
}

impl Project {
    fn new(model: &str) -> Self {
        Self { workspace: Workspace::default(), model: path_of("m.yaml") }.with("m.yaml", model)
    }

    fn with(mut self, name: &str, text: &str) -> Self {
        self.workspace.open(&path_of(name), Draft::of_text(text));
        self
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.workspace.draft(&path_of(name)).unwrap().bytes().to_vec()).unwrap()
    }

    #[track_caller]
    fn after(mut self, edit: Edit) -> Self {
        match self.workspace.edit(&self.model, &edit) {
            Ok(change) => drop(self.workspace.apply(&change).unwrap()),
            Err(refusal) => panic!("{edit:?}: {}", refusal.message),
        }
        self
    }

    #[track_caller]
    fn refuses(&self, edit: Edit, words: &str) {
        let refusal = self.workspace.edit(&self.model, &edit).unwrap_err();
        assert!(refusal.message.contains(words), "{}", refusal.message);
    }
}

/// The project's own models and trees.
fn own_files(extension: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = ["models", "tests", "benches"]
        .map(|folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}
