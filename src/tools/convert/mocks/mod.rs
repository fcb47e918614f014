//! Writes a model around a BehaviorTree.CPP file, with a mock for each custom node.

mod survey;

use std::path::{Path, PathBuf};

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, nearest};
use crate::foundation::syntax::print::scalar;
use crate::language::new_sources;
use crate::language::nodes::btcpp::builtins;
use crate::language::read::btcpp::forest::Forest;
use crate::runtime::sim::{Document, Error, ErrorKind, Input, Options, on_large_stack};
use survey::{Mock, Survey};

/// A model around XML.
pub struct MockedModel {
    pub text: String,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Mock {
    fn text(&self, name: &str, has_own_wait: bool) -> String {
        let children: Vec<_> = (1..=self.most_children)
            .map(|at| if self.most_children == 1 { "child".into() } else { format!("child{at}") })
            .collect();
        let (does, node) = match &children[..] {
            [] if self.is_condition && self.fails() => ("is always false", "false".to_owned()),
            [] if self.is_condition => ("is always true", "true".to_owned()),
            [] if self.is_instant => ("succeeds at once", "true".to_owned()),
            // A define hides the kind of its name.
            [] if has_own_wait => {
                ("succeeds after a second", "{action: {}, until: elapsed >= 1}".to_owned())
            }
            [] => ("succeeds after a second", "{wait: 1}".to_owned()),
            [only] => ("passes its child's result on", only.clone()),
            _ => ("ticks its children in turn", format!("{{sequence: [{}]}}", children.join(", "))),
        };
        let node = if self.is_guess() { format!("{{placeholder: {node}}}") } else { node };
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

    fn warning(&self, name: &str) -> Option<String> {
        if self.is_condition && self.is_torn {
            return Some(format!(
                "warning: the tree needs `{name}` true in one place and false in another, so its mock keeps it from its main work; have the define read a port"
            ));
        }
        let why = match self.is_subtree {
            true => {
                "is in no file that was searched, so it is mocked; name its folder with `--library`"
            }
            false => {
                "has children, so its mock only guesses at its logic; write that into its define"
            }
        };
        let sort = if self.is_subtree { "subtree" } else { "node" };
        self.is_guess().then(|| format!("warning: the {sort} `{name}` {why}"))
    }
}

/// A section of the model, or nothing if it would be empty.
fn section(comment: &str, key: &str, entries: impl IntoIterator<Item = String>) -> String {
    let entries: String = entries.into_iter().collect();
    if entries.is_empty() { entries } else { format!("# {comment}\n{key}:\n{entries}") }
}

/// Loads a model once, to find its keys and the type of each. Also gives the files that it read.
fn blackboard(model: &str) -> Result<(String, Vec<PathBuf>), Error> {
    let mut report = Report::default();
    let mut draft = Document::read(Input::Text(model), &Options::new(), &mut report)?;
    let (_, design, checked) =
        draft.check(&Requests { names: true, ..Requests::default() }, &mut report)?;
    let variable = |name: &str| {
        let ty = checked.outputs.names.get(name).map(|readable| readable.ty).unwrap_or_default();
        let first = if ty.is_symbol { "''" } else { "0" };
        let value = match ty.shape.count() {
            1 => first.to_owned(),
            len => format!("fill({first}, {len})"),
        };
        format!("  {}: {}\n", scalar(name, false), scalar(&value, false))
    };
    let keys = design.unit_ids().filter(|&unit| design.is_undeclared(unit));
    let keys = keys
        .map(|unit| design.unit(unit).name.as_str())
        .filter(|name| !name.contains(crate::language::read::ast::Key::SEPARATOR));
    Ok((keys.map(variable).collect(), draft.sources.files().map(Path::to_owned).collect()))
}

/// Loads the trees, and gives the folders of the library, with the file's own if that has a missing tree.
fn load(
    path: &Path,
    main: Option<&str>,
    library: &[PathBuf],
    document: &mut Document,
) -> Result<(Forest, String, Vec<PathBuf>), Diagnostic> {
    let asked = main.map(|main| document.flag_text("--main", main));
    let mut load = |folders: &[PathBuf]| {
        let mut forest = Forest::load(path, None, &mut document.sources)?;
        let listed: Vec<_> = folders.iter().map(|folder| (folder.clone(), None)).collect();
        forest.borrow_from(&listed, asked.as_ref(), &mut document.sources)?;
        let id = forest.main(asked.as_ref())?.0.to_owned();
        Ok::<_, Diagnostic>((forest, id, folders.to_vec()))
    };
    let plain = load(library)?;
    if !Survey::of(&plain.0, &plain.1).lacks_trees() {
        return Ok(plain);
    }
    let own = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let wider = load(&[library, &[own.to_owned()]].concat())?;
    Ok(if wider.0.trees.len() > plain.0.trees.len() { wider } else { plain })
}

/// `folder` is where the model will be kept.
pub fn around_xml(
    path: &Path,
    main: Option<&str>,
    library: &[PathBuf],
    folder: &Path,
) -> Result<MockedModel, Error> {
    on_large_stack(|| {
        let item = crate::foundation::syntax::document::Item::Null(super::NOWHERE);
        let mut document = Document::new(item, new_sources());
        let (forest, id, library) = load(path, main, library, &mut document).map_err(|error| {
            let hint = error.hint.as_ref().map(|hint| hint.replace("`main`", "`--main`"));
            Error::new(ErrorKind::Input, &Diagnostic { hint, ..error }, &document.sources)
        })?;
        let survey = Survey::of(&forest, &id);
        let defines = survey
            .mocks
            .iter()
            .map(|(name, mock)| mock.text(name, survey.mocks.contains_key("wait")));
        let defines =
            section("Replace each MOCK with what the node does to your plant.", "define", defines);
        // The tree may itself assign to a key of that name.
        let is_written = |name: &str| {
            let assigns = |code: &str| {
                code.split(';')
                    .any(|part| part.split_once(":=").is_some_and(|sides| sides.0.trim() == name))
            };
            let mut found = false;
            forest.trees.values().for_each(|tree| {
                tree.root.visit(&mut |element| {
                    found |= element.attributes.iter().any(|port| assigns(port.1.as_str()))
                })
            });
            found
        };
        let (written, measured): (Vec<_>, Vec<_>) =
            survey.needs.iter().partition(|need| is_written(need.0));
        let written: String = written.iter().map(|(name, _)| format!("  {name}: 0\n")).collect();
        let signals = measured.iter().map(|(name, (what, mock))| {
            format!("  {name}: {}  # MOCK: {what}\n", scalar(mock, false))
        });
        let signals = section("What Nav2's nodes would take from ROS.", "signals", signals);
        let model = |spell: &dyn Fn(&Path) -> PathBuf, variables: &str, is_draft: bool| {
            let spelt = |path: &Path, is_listed| scalar(&spell(path).to_string_lossy(), is_listed);
            let folders: Vec<_> = library.iter().map(|folder| spelt(folder, true)).collect();
            let library = if folders.is_empty() {
                String::new()
            } else {
                format!("  library: [{}]\n", folders.join(", "))
            };
            // A key that is called `tree` hides the root.
            let plots =
                if variables.contains("\n  tree: ") { "" } else { "plots:\n  - {status: tree}\n" };
            let plots = if is_draft { "" } else { plots };
            let id = scalar(&id, false);
            let file = spelt(path, false);
            let until = survey.until();
            format!(
                "title: {id}\nsolver: {{dt: 0.01, period: 0.1, until: {until}}}\n{variables}{signals}{defines}\
                 tree:\n  xml: {file}\n  main: {id}\n{library}{plots}"
            )
        };
        let comment = "The blackboard. Move a constant to `params`, and what the plant measures to `signals`.";
        let (keys, inputs) = blackboard(&model(
            &Path::to_owned,
            &section(comment, "variables", [written.clone()]),
            true,
        ))?;
        let variables = section(comment, "variables", [written, keys]);
        Ok(MockedModel {
            text: model(&|path| super::relative(path, folder), &variables, false),
            inputs,
            warnings: survey.mocks.iter().filter_map(|(name, mock)| mock.warning(name)).collect(),
        })
    })
}
