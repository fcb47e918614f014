//! The answers to an editor's questions.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use lsp_server::ErrorCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::protocol::{Lines, Position, Stretch, path_of};
use super::server::Server;
use crate::foundation::diagnostic::{Diagnostic, true_path};
use crate::tools::service::{Change, Heading, Sort};

pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl From<Diagnostic> for Refusal {
    fn from(Diagnostic { message, hint, .. }: Diagnostic) -> Self {
        let message = hint.map_or(message.clone(), |hint| format!("{message}; {hint}"));
        Self::new(ErrorCode::RequestFailed, message)
    }
}

/// What any of the requests has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    text_document: DocumentName,
    #[serde(default)]
    position: Position,
    #[serde(default)]
    range: Stretch,
    #[serde(default)]
    new_name: String,
    #[serde(default)]
    context: Value,
}

#[derive(Deserialize)]
struct DocumentName {
    uri: String,
}

struct Question<'a> {
    server: &'a Server,
    params: Params,
    file: PathBuf,
    lines: Lines,
    offset: usize,
}

/// The protocol's numbers for the icon of a completion, and of a heading.
struct Icons {
    completion: u8,
    symbol: u8,
}

fn icons(sort: Sort) -> Icons {
    const CONSTANT: Icons = Icons { completion: 21, symbol: 14 };
    const VARIABLE: Icons = Icons { completion: 6, symbol: 13 };
    const FIELD: Icons = Icons { completion: 5, symbol: 8 };
    const FUNCTION: Icons = Icons { completion: 3, symbol: 12 };
    const CLASS: Icons = Icons { completion: 7, symbol: 5 };
    const ENUM_MEMBER: Icons = Icons { completion: 20, symbol: 22 };
    const MODULE: Icons = Icons { completion: 9, symbol: 2 };
    const PROPERTY: Icons = Icons { completion: 10, symbol: 7 };
    const METHOD: Icons = Icons { completion: 2, symbol: 6 };
    match sort {
        Sort::Param | Sort::Other => CONSTANT,
        Sort::Variable | Sort::Command | Sort::Argument => VARIABLE,
        Sort::Signal => FIELD,
        Sort::Define | Sort::Kind | Sort::Tree => FUNCTION,
        Sort::Group => CLASS,
        Sort::State | Sort::Symbol => ENUM_MEMBER,
        Sort::Section => MODULE,
        Sort::Setting => PROPERTY,
        Sort::Node => METHOD,
    }
}

impl Server {
    pub fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let answer: fn(&Question) -> Result<Value, Refusal> = match method {
            "textDocument/completion" => |question| Ok(question.completion()),
            "textDocument/signatureHelp" => |question| Ok(question.signature().into()),
            "textDocument/hover" => |question| Ok(question.hover().into()),
            "textDocument/definition" => |question| Ok(question.definition()),
            "textDocument/references" => |question| Ok(question.references()),
            "textDocument/prepareRename" => |question| question.renamable(),
            "textDocument/rename" => |question| question.rename(),
            "textDocument/documentSymbol" => |question| Ok(question.outline()),
            "textDocument/codeAction" => {
                self.publish();
                |question| Ok(question.fixes())
            }
            _ => {
                return Err(Refusal::new(
                    ErrorCode::MethodNotFound,
                    format!("there is no `{method}`"),
                ));
            }
        };
        let params: Params = serde_json::from_value(params)
            .map_err(|error| Refusal::new(ErrorCode::InvalidParams, error.to_string()))?;
        let file = true_path(&path_of(&params.text_document.uri));
        if self.workspace.is_foreign(&file) {
            return Ok(Value::Null);
        }
        let lines = self.lines(&file);
        answer(&Question {
            server: self,
            offset: lines.offset(params.position),
            params,
            file,
            lines,
        })
    }

    fn markup(&self, text: &str) -> Value {
        json!({"kind": if self.abilities.has_markdown { "markdown" } else { "plaintext" }, "value": text})
    }

    fn workspace_edit(&self, change: &Change) -> Value {
        let mut by_file = IndexMap::<&Path, (Lines, Vec<Value>)>::new();
        for replacement in &change.replacements {
            let file = &replacement.file;
            let (lines, edits) =
                by_file.entry(file).or_insert_with(|| (self.lines(file), Vec::new()));
            edits.push(
                json!({"range": lines.stretch(&replacement.range), "newText": replacement.text}),
            );
        }
        if !self.abilities.checks_versions {
            let changes: Map<_, _> = by_file
                .into_iter()
                .map(|(file, (_, edits))| (self.uri(file), edits.into()))
                .collect();
            return json!({"changes": changes});
        }
        let mut changes = Vec::new();
        for (file, (_, edits)) in by_file {
            let version = self.documents.get(file).and_then(|document| document.version);
            changes.push(json!({"textDocument": {"uri": self.uri(file), "version": version}, "edits": edits}));
        }
        json!({"documentChanges": changes})
    }
}

impl Question<'_> {
    fn completion(&self) -> Value {
        let server = self.server;
        let found = server.workspace.complete(server.model_of(&self.file), &self.file, self.offset);
        // What stands after the cursor is the user's to keep.
        let range = self.lines.stretch(&(found.range.start..self.offset));
        let mut items = Vec::new();
        for (rank, item) in found.items.iter().enumerate() {
            items.push(json!({
                "label": item.label,
                "kind": icons(item.sort).completion,
                "detail": item.detail,
                "documentation": server.markup(&item.help),
                "sortText": format!("{rank:06}"),
                "textEdit": {"range": range, "newText": item.label},
            }));
        }
        items.into()
    }

    fn signature(&self) -> Option<Value> {
        let server = self.server;
        let signature =
            server.workspace.signature(server.model_of(&self.file), &self.file, self.offset)?;
        // An editor would look for a parameter's text, and might find it in the kind's name.
        let mut start = signature.label.find('(')? + 1;
        let mut parameters = Vec::new();
        for (label, help) in &signature.parameters {
            let width = |end: usize| signature.label[..end].encode_utf16().count();
            parameters.push(json!({"label": [width(start), width(start + label.len())], "documentation": server.markup(help)}));
            start += label.len() + ", ".len();
        }
        Some(json!({
            "signatures": [{"label": signature.label, "documentation": server.markup(&signature.help), "parameters": parameters}],
            "activeSignature": 0,
            "activeParameter": signature.active.unwrap_or(signature.parameters.len()),
        }))
    }

    fn hover(&self) -> Option<Value> {
        let found = self.server.read(&self.file).describe(&self.file, self.offset)?;
        let code = if self.server.abilities.has_markdown {
            format!("```\n{}\n```", found.code)
        } else {
            found.code
        };
        let paragraphs: Vec<_> =
            [code, found.summary, found.help].into_iter().filter(|own| !own.is_empty()).collect();
        Some(
            json!({"contents": self.server.markup(&paragraphs.join("\n\n")), "range": self.lines.stretch(&found.range)}),
        )
    }

    fn definition(&self) -> Value {
        self.server
            .locations(&self.server.read(&self.file).definitions(&self.file, self.offset))
            .into()
    }

    fn references(&self) -> Value {
        let analysis = self.server.read(&self.file);
        let mut places = self.server.workspace.uses(&analysis, &self.file, self.offset);
        if self.params.context["includeDeclaration"] == false {
            let declarations = analysis.definitions(&self.file, self.offset);
            places.retain(|place| !declarations.contains(place));
        }
        self.server.locations(&places).into()
    }

    fn renamable(&self) -> Result<Value, Refusal> {
        let place = self.server.read(&self.file).renamable(&self.file, self.offset)?;
        Ok(json!(self.lines.stretch(&place.range)))
    }

    fn rename(&self) -> Result<Value, Refusal> {
        let analysis = self.server.read(&self.file);
        let change = self.server.workspace.rename(
            &analysis,
            &self.file,
            self.offset,
            &self.params.new_name,
        )?;
        Ok(self.server.workspace_edit(&change))
    }

    /// An editor that cannot nest symbols gets them in one list.
    fn add_symbols(&self, headings: &[Heading], symbols: &mut Vec<Value>) {
        for heading in headings {
            let range = self.lines.stretch(&heading.range);
            // The protocol forbids an empty name.
            let name = if heading.label.trim().is_empty() { "?" } else { &heading.label };
            let mut symbol = json!({"name": name, "kind": icons(heading.sort).symbol});
            if !self.server.abilities.nests_symbols {
                symbol["location"] = json!({"uri": self.params.text_document.uri, "range": range});
                symbols.push(symbol);
                self.add_symbols(&heading.children, symbols);
                continue;
            }
            let mut children = Vec::new();
            self.add_symbols(&heading.children, &mut children);
            symbol["detail"] =
                heading.kind.as_deref().filter(|kind| *kind != name).unwrap_or_default().into();
            symbol["range"] = json!(range);
            symbol["selectionRange"] = json!(self.lines.first_line(&heading.range));
            symbol["children"] = children.into();
            symbols.push(symbol);
        }
    }

    fn outline(&self) -> Value {
        let mut symbols = Vec::new();
        self.add_symbols(&self.server.read(&self.file).outline(&self.file), &mut symbols);
        symbols.into()
    }

    /// Those of the problems on the lines that are asked for.
    fn fixes(&self) -> Value {
        let Stretch { start, end } = self.params.range;
        let mut actions = Vec::new();
        for problem in self.server.problems_in(&self.file) {
            let (Some(place), Some(fix)) = (&problem.place, &problem.fix) else { continue };
            let own = self.lines.stretch(&place.range);
            if own.start.line <= end.line && start.line <= own.end.line {
                actions.push(json!({
                    "title": fix.title,
                    "kind": "quickfix",
                    "isPreferred": true,
                    "diagnostics": [self.server.diagnostic(problem, &self.lines)],
                    "edit": self.server.workspace_edit(&fix.change),
                }));
            }
        }
        actions.into()
    }
}
