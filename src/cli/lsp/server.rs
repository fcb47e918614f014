//! The open documents, and their problems.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use lsp_server::Notification;
use serde_json::{Value, json};

use super::protocol::{Lines, Unit, path_of, uri_of};
use super::send;
use crate::foundation::diagnostic::true_path;
use crate::tools::service::{Analysis, Draft, Place, Problem, Workspace};

/// The protocol's numbers.
const FULL_SYNC: u8 = 1;
const ERROR: u8 = 1;
const WARNING: u8 = 2;

pub struct Document {
    /// As the editor spells it.
    uri: String,
    pub version: Option<i64>,
    has_mark: bool,
    /// The model that it is read as a part of.
    pub model: PathBuf,
}

/// What the last look at a model has found.
struct Findings {
    files: Vec<PathBuf>,
    /// Each has a place in one of the files.
    problems: Vec<Problem>,
}

/// What the editor has said that it can do.
pub struct Abilities {
    unit: Unit,
    pub has_markdown: bool,
    pub checks_versions: bool,
    pub nests_symbols: bool,
}

pub struct Server {
    pub workspace: Workspace,
    pub abilities: Abilities,
    /// By their true paths.
    pub documents: IndexMap<PathBuf, Document>,
    has_root: bool,
    /// By model. One that is missing is to be looked at again.
    findings: IndexMap<PathBuf, Findings>,
    /// The files that are open or have problems, each with what the editor has been told of it.
    published: IndexMap<PathBuf, Value>,
}

impl Server {
    pub fn new(params: &Value) -> Self {
        let capabilities = &params["capabilities"];
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let units = list(&capabilities["general"]["positionEncodings"]);
        let abilities = Abilities {
            unit: units.iter().find_map(|name| Unit::named(name.as_str()?)).unwrap_or(Unit::Utf16),
            has_markdown: list(&capabilities["textDocument"]["hover"]["contentFormat"])
                .contains(&"markdown".into()),
            checks_versions: capabilities["workspace"]["workspaceEdit"]["documentChanges"] == true,
            nests_symbols: capabilities["textDocument"]["documentSymbol"]["hierarchicalDocumentSymbolSupport"]
                == true,
        };
        let folders = list(&params["workspaceFolders"]);
        let roots = folders.iter().map(|folder| &folder["uri"]).chain([&params["rootUri"]]);
        let mut workspace = Workspace::default();
        let mut has_root = false;
        for root in roots.filter_map(Value::as_str) {
            workspace.search_in(&path_of(root));
            has_root = true;
        }
        Self {
            workspace,
            abilities,
            documents: IndexMap::new(),
            has_root,
            findings: IndexMap::new(),
            published: IndexMap::new(),
        }
    }

    pub fn introduction(&self) -> Value {
        json!({
            "serverInfo": {"name": "blocktree", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": self.abilities.unit.name(),
                "textDocumentSync": {"openClose": true, "change": FULL_SYNC, "save": true},
                "completionProvider": {"triggerCharacters": [".", "<", "{", "("]},
                "signatureHelpProvider": {"triggerCharacters": ["(", ","]},
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "renameProvider": {"prepareProvider": true},
                "documentSymbolProvider": true,
                "codeActionProvider": {"codeActionKinds": ["quickfix"]},
            },
        })
    }

    pub fn take_note(&mut self, method: &str, params: &Value) {
        let document = &params["textDocument"];
        let uri = document["uri"].as_str().unwrap_or_default();
        let path = true_path(&path_of(uri));
        let version = document["version"].as_i64();
        match method {
            "textDocument/didOpen" => {
                if let Some(folder) =
                    path.parent().filter(|_| !self.has_root && uri.starts_with("file:"))
                {
                    self.workspace.search_in(folder);
                }
                self.documents.insert(
                    path.clone(),
                    Document { uri: uri.to_owned(), version, has_mark: false, model: path.clone() },
                );
                self.take_text(&path, &document["text"], version);
                self.start_afresh();
            }
            "textDocument/didChange" => {
                if let Some(change) = params["contentChanges"].as_array().and_then(|all| all.last())
                {
                    self.take_text(&path, &change["text"], version);
                }
            }
            "textDocument/didClose" => {
                self.documents.shift_remove(&path);
                self.workspace.close(&path);
                self.start_afresh();
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.start_afresh(),
            _ => {}
        }
    }

    fn take_text(&mut self, path: &Path, text: &Value, version: Option<i64>) {
        let (Some(document), Some(text)) = (self.documents.get_mut(path), text.as_str()) else {
            return;
        };
        document.version = version;
        document.has_mark = text.starts_with('\u{feff}');
        self.workspace.open(path, Draft::of_text(text));
        // A file that could not be read may be the one that has changed.
        self.findings
            .retain(|_, old| old.problems.is_empty() && !old.files.iter().any(|own| own == path));
        // The editor is told again even of the same problems, which have a new version.
        if let Some(told) = self.published.get_mut(path) {
            *told = Value::Null;
        }
    }

    /// The disk may have changed, and with it which model reads which file.
    fn start_afresh(&mut self) {
        self.findings.clear();
        for (path, document) in &mut self.documents {
            document.model = self.workspace.model_for(path);
        }
    }

    /// The model of a file, as far as it reads that file just now.
    pub fn read(&self, file: &Path) -> Analysis {
        let analysis = self.workspace.read(self.model_of(file));
        if analysis.files().iter().any(|own| own == file) {
            analysis
        } else {
            self.workspace.read(file)
        }
    }

    pub fn model_of<'a>(&'a self, file: &'a Path) -> &'a Path {
        self.documents.get(file).map_or(file, |document| &document.model)
    }

    pub fn uri(&self, file: &Path) -> String {
        self.documents.get(file).map_or_else(|| uri_of(file), |document| document.uri.clone())
    }

    pub fn lines(&self, file: &Path) -> Lines {
        let text = self.workspace.draft(file).map(|draft| draft.text().clone()).unwrap_or_default();
        Lines::new(
            text,
            self.abilities.unit,
            self.documents.get(file).is_some_and(|document| document.has_mark),
        )
    }

    pub fn locations<'a>(&self, places: impl IntoIterator<Item = &'a Place>) -> Vec<Value> {
        let mut lines = IndexMap::new();
        let location = |Place { file, range }: &'a Place| {
            let lines = lines.entry(file).or_insert_with(|| self.lines(file));
            json!({"uri": self.uri(file), "range": lines.first_line(range)})
        };
        places.into_iter().map(location).collect()
    }

    /// The problems of all open models that lie in a file.
    pub fn problems_in(&self, file: &Path) -> Vec<&Problem> {
        let mut seen = IndexSet::new();
        let mut problems: Vec<_> =
            self.findings.values().flat_map(|findings| &findings.problems).collect();
        problems.retain(|own| {
            own.place.as_ref().is_some_and(|place| {
                place.file == file && seen.insert((place.range.clone(), own.message.clone()))
            })
        });
        problems
    }

    pub fn diagnostic(&self, problem: &Problem, lines: &Lines) -> Value {
        let locations = self.locations(problem.notes.iter().map(|(place, _)| place));
        let related = locations.into_iter().zip(&problem.notes);
        let related: Vec<_> = related
            .map(|(location, (_, label))| json!({"location": location, "message": label}))
            .collect();
        let hint = problem.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        json!({
            "range": problem.place.as_ref().map(|place| lines.first_line(&place.range)).unwrap_or_default(),
            "severity": if problem.is_warning { WARNING } else { ERROR },
            "source": "blocktree",
            "message": format!("{}{hint}", problem.message),
            "relatedInformation": related,
        })
    }

    /// Looks at the models that have changed, and tells the editor what is new.
    pub fn publish(&mut self) {
        let models: IndexSet<_> =
            self.documents.values().map(|document| document.model.clone()).collect();
        for model in models {
            if self.findings.contains_key(&model) {
                continue;
            }
            // Should the look fail, it is not tried again until the text changes.
            self.findings.insert(
                model.clone(),
                Findings { files: vec![model.clone()], problems: Vec::new() },
            );
            if !self.workspace.is_foreign(&model) {
                let analysis = self.workspace.analyse(&model);
                let files = analysis.files();
                let mut problems = analysis.problems;
                for problem in &mut problems {
                    problem.place.get_or_insert(Place { file: model.clone(), range: 0..0 });
                }
                self.findings.insert(model, Findings { files, problems });
            }
        }
        let problems = self.findings.values().flat_map(|findings| &findings.problems);
        let mut current: IndexSet<_> = self.documents.keys().cloned().collect();
        current.extend(problems.filter_map(|problem| Some(problem.place.as_ref()?.file.clone())));
        let earlier: Vec<_> =
            self.published.keys().filter(|file| !current.contains(*file)).cloned().collect();
        for file in current.iter().chain(&earlier) {
            let lines = self.lines(file);
            let diagnostics: Vec<_> = self
                .problems_in(file)
                .into_iter()
                .map(|own| self.diagnostic(own, &lines))
                .collect();
            let mut params = json!({"uri": self.uri(file), "diagnostics": diagnostics});
            if let Some(version) = self.documents.get(file).and_then(|document| document.version) {
                params["version"] = version.into();
            }
            if self.published.insert(file.clone(), params.clone()).as_ref() != Some(&params) {
                send(Notification::new("textDocument/publishDiagnostics".into(), params));
            }
        }
        self.published.retain(|file, _| current.contains(file));
    }
}
