//! What was opened. The workbench runs only models, so any other file gets one around it, which is never saved.

use std::path::{Path, PathBuf};

use crate::foundation::diagnostic::{Result, true_path};
use crate::foundation::syntax::btlog::{self, is_log};
use crate::foundation::syntax::text::Draft;
use crate::foundation::syntax::xml::is_xml;
use crate::tools::convert::around_xml;
use crate::tools::service::Workspace;

pub struct Subject {
    /// Its true path.
    pub(super) path: PathBuf,
    pub(super) sort: Sort,
    main: Option<String>,
    library: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sort {
    Model,
    /// A BehaviorTree.CPP file, which runs on mocks.
    Tree,
    /// What such a tree did in a robot. It is only looked at.
    Log,
}

impl Subject {
    /// `main` and `library` are those of an XML file.
    pub fn new(path: &Path, main: Option<String>, library: &[PathBuf]) -> Self {
        let sort = match path {
            _ if is_log(path) => Sort::Log,
            _ if is_xml(path) => Sort::Tree,
            _ => Sort::Model,
        };
        let library = library.iter().map(|folder| true_path(folder)).collect();
        Self { path: true_path(path), sort, main, library }
    }

    /// Refuses a file that cannot be read at all.
    pub(super) fn check(&self) -> Result<()> {
        match self.sort {
            Sort::Log => btlog::read(&self.path).map(drop),
            _ => Draft::read(&self.path).map(drop),
        }
    }

    /// Whether a file that its model reads is one that the page may change.
    pub(super) fn can_edit(&self, file: &Path) -> bool {
        self.sort != Sort::Log && self.stand_in().is_none_or(|stand_in| stand_in != file)
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The path that the model around it goes by, if it needs one.
    pub(super) fn stand_in(&self) -> Option<PathBuf> {
        match self.sort {
            Sort::Model => None,
            Sort::Tree | Sort::Log => {
                Some(self.folder().join(format!("<mocks of {}>", self.name())))
            }
        }
    }

    /// Makes the model around it anew, and returns the path of what is to be read.
    ///
    /// A file with an error keeps the model that it had before, which then finds that error.
    pub(super) fn model(&self, workspace: &mut Workspace) -> PathBuf {
        let Self { main, library, .. } = self;
        let Some(stand_in) = self.stand_in() else {
            return self.path.clone();
        };
        match around_xml(&self.path, main.as_deref(), library, self.folder()) {
            Ok(mocked) => workspace.open(&stand_in, Draft::of_text(&mocked.text)),
            Err(_) if workspace.draft(&stand_in).is_ok() => {}
            Err(_) => {
                let tree =
                    serde_json::json!({"xml": self.name(), "main": main, "library": library});
                let mut model = serde_json::json!({"tree": tree});
                model["tree"].as_object_mut().expect("it is a map").retain(|_, it| !it.is_null());
                workspace.open(&stand_in, Draft::of_text(&model.to_string()));
            }
        }
        stand_in
    }
}
