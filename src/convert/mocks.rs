//! Writes a model around a BehaviorTree.CPP file, with a mock for each custom node.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use crate::diagnostic::{Report, nearest};
use crate::nodes::btcpp::builtins;

use crate::model::read::btcpp::forest::{Forest, type_of};
use crate::model::read::btcpp::{as_name, builtin, ports};
use crate::model::{Requests, new_sources};
use crate::sim::{Document, Error, ErrorKind, Input, Options, on_large_stack};
use crate::syntax::is_name;
use crate::syntax::print::scalar;

/// Without a `<TreeNodesModel>`, a leaf whose name starts so, or ends in "ed", is taken for a condition.
const QUESTIONS: [&str; 6] = ["Is", "Has", "Can", "Would", "Are", "Check"];

#[derive(Default)]
struct Mock {
    ports: IndexSet<String>,
    most_children: usize,
    is_condition: bool,
}

impl Mock {
    fn text(&self, name: &str) -> String {
        let children: Vec<_> = (1..=self.most_children)
            .map(|at| if self.most_children == 1 { "child".into() } else { format!("child{at}") })
            .collect();
        let (does, node) = match &children[..] {
            [] if self.is_condition && name.contains("Updated") => {
                ("is always false", "false".to_owned())
            }
            [] if name.ends_with("Selector") => ("succeeds at once", "true".to_owned()),
            [] if self.is_condition => ("is always true", "true".to_owned()),
            [] => ("succeeds after a second", "{wait: 1}".to_owned()),
            [only] => ("passes its child's result on", only.clone()),
            _ => ("ticks its children in turn", format!("{{sequence: [{}]}}", children.join(", "))),
        };
        let arguments: Vec<_> = self
            .ports
            .iter()
            .filter(|port| !children.contains(port))
            .map(|port| format!("{port}=0"))
            .chain(children.iter().map(|child| format!("{child}=1")))
            .collect();
        let arguments = if arguments.is_empty() {
            String::new()
        } else {
            format!("    args: [{}]\n", arguments.join(", "))
        };
        let near = nearest(name, builtins().map(|builtin| builtin.0.name))
            .map_or(String::new(), |near| format!("  # Or is the built-in {near} meant?"));
        format!("  {name}:{near}\n{arguments}    node: {node}  # MOCK: {does}\n")
    }
}

/// The custom nodes of a tree and of those that it calls.
fn mocks(forest: &Forest, main: &str) -> IndexMap<String, Mock> {
    let (mut trees, mut mocks) = (IndexSet::from([main]), IndexMap::<_, Mock>::new());
    for next in 0.. {
        let Some(id) = trees.get_index(next) else { break };
        let Some(tree) = forest.trees.get(*id) else { continue };
        tree.root.visit(&mut |element| {
            let tag = type_of(element).as_str();
            if matches!(tag, "SubTree" | "SubTreePlus") || forest.trees.contains_key(tag) {
                trees.insert(element.get("ID").map_or(tag, |id| id.as_str()));
            } else if builtin(tag).is_none() {
                let mock = mocks.entry(as_name(tag)).or_default();
                let model = forest.models.get(tag);
                let described = model
                    .into_iter()
                    .flat_map(|model| &model.children)
                    .filter_map(|port| port.get("name"));
                mock.ports.extend(
                    ports(element)
                        .map(|port| &port.0)
                        .chain(described)
                        .map(|port| as_name(port.as_str())),
                );
                mock.most_children = mock.most_children.max(element.children.len());
                let is_question = || {
                    tag.ends_with("ed")
                        || tag.contains("Updated")
                        || QUESTIONS.iter().any(|word| {
                            tag.strip_prefix(word)
                                .is_some_and(|rest| rest.starts_with(char::is_uppercase))
                        })
                };
                mock.is_condition |= match model.unwrap_or(element).tag.as_str() {
                    "Action" => false,
                    kind => kind == "Condition" || is_question(),
                };
            }
        });
    }
    mocks
}

/// The model's text, and the files that were read. `folder` is where it will be kept.
pub fn around_xml(
    path: &Path,
    main: Option<&str>,
    folder: &Path,
) -> Result<(String, Vec<PathBuf>), Error> {
    on_large_stack(|| {
        let mut document = Document {
            item: crate::syntax::document::Item::Null(super::NOWHERE),
            sources: new_sources(),
            edits: Default::default(),
        };
        let asked = main.map(|main| document.flag_text("--main", main));
        let forest = Forest::load(path, None, &mut document.sources);
        let refusal = |error: crate::diagnostic::Diagnostic| {
            let hint = error.hint.as_ref().map(|hint| hint.replace("`main`", "`--main`"));
            Error::new(
                ErrorKind::Input,
                &crate::diagnostic::Diagnostic { hint, ..error },
                &document.sources,
            )
        };
        let forest = forest.map_err(refusal)?;
        let id = forest.main(asked.as_ref()).map_err(refusal)?.0;
        let defines: String =
            mocks(&forest, id).iter().map(|(name, mock)| mock.text(name)).collect();
        let defines = if defines.is_empty() {
            defines
        } else {
            format!(
                "# Replace each MOCK with what the node does to your plant.\ndefine:\n{defines}"
            )
        };
        let model = |file: &Path, variables: &str| {
            let id = scalar(id, false);
            let file = scalar(&file.to_string_lossy(), false);
            format!(
                "title: {id}\nsolver: {{dt: 0.01, period: 0.1, until: 30}}\n{variables}{defines}tree:\n  xml: {file}\n  main: {id}\nplots:\n  - {{status: tree}}\n"
            )
        };

        // Loading it once finds the keys, and the type of each.
        let mut report = Report::default();
        let mut draft =
            Document::read(Input::Text(&model(path, "")), &Options::new(), &mut report)?;
        let (_, design, checked) =
            draft.check(&Requests { names: true, ..Requests::default() }, &mut report)?;

        let variable = |name: &str| {
            let is_symbol = checked.outputs.observables[0]
                .record
                .iter()
                .any(|column| column.name == name && column.is_symbol);
            match checked.outputs.names.get(name).map_or(1, |readable| readable.ty.shape.count()) {
                1 => format!("  {name}: {}\n", if is_symbol { "\"''\"" } else { "0" }),
                len => format!("  {name}: fill(0, {len})\n"),
            }
        };
        let variables: String = design
            .unit_ids()
            .filter(|&unit| design.is_undeclared(unit))
            .map(|unit| design.unit(unit).name.as_str())
            .filter(|name| is_name(name))
            .map(variable)
            .collect();
        let comment = "# The blackboard. Move a constant to `params`, and what the plant measures to `signals`.";
        let variables = if variables.is_empty() {
            variables
        } else {
            format!("{comment}\nvariables:\n{variables}")
        };
        Ok((
            model(&super::relative(path, folder), &variables),
            draft.sources.files().map(Path::to_owned).collect(),
        ))
    })
}
