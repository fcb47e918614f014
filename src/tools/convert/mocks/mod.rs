//! Writes a model around a BehaviorTree.CPP file, with a mock for each custom node.

mod log;
mod survey;

use std::path::{Path, PathBuf};

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, Warning, nearest};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::print::scalar;
use crate::language::new_sources;
use crate::language::nodes::btcpp::builtins;
use crate::language::read::ast::Key;
use crate::language::read::btcpp::forest::Forest;
use crate::runtime::sim::{Document, Error, ErrorKind, Input, Options, on_large_stack};
pub use log::{LogTest, around_log};
use survey::{Mock, Survey};

const ABOUT_VARIABLES: &str =
    "The blackboard. Move a constant to `params`, and what the plant measures to `signals`.";
const ABOUT_SIGNALS: &str = "What Nav2's nodes would take from ROS.";
const ABOUT_DEFINES: &str = "Replace each MOCK with what the node does to your plant.";

/// What the mocks of leaves do.
#[derive(Clone, Copy, PartialEq)]
pub enum Mocks {
    /// They let the tree reach its main work.
    Helpful,
    /// They may succeed, fail or keep running.
    Any,
}

/// A model around XML.
pub struct MockedModel {
    pub text: String,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Mock {
    /// The names of the arguments that stand for its children.
    fn children(&self) -> Vec<String> {
        match self.most_children {
            1 => vec!["child".into()],
            count => (1..=count).map(|at| format!("child{at}")).collect(),
        }
    }

    /// What it does, in words and as a node.
    fn behavior(&self, mocks: Mocks, has_own_wait: bool) -> (&'static str, String) {
        match &self.children()[..] {
            // A guess from its name could make a proof false.
            [] if mocks == Mocks::Any && self.is_declared_condition => {
                ("succeeds or fails", "any_condition".into())
            }
            [] if mocks == Mocks::Any => ("succeeds, fails or keeps running", "any_action".into()),
            [] if self.is_condition && self.fails() => ("is always false", "false".into()),
            [] if self.is_condition => ("is always true", "true".into()),
            [] if self.is_instant => ("succeeds at once", "true".into()),
            // A define hides the kind of its name.
            [] if has_own_wait => {
                ("succeeds after a second", "{action: {}, until: elapsed >= 1}".into())
            }
            [] => ("succeeds after a second", "{wait: 1}".into()),
            [only] => ("passes its child's result on", only.clone()),
            all => ("ticks its children in turn", format!("{{sequence: [{}]}}", all.join(", "))),
        }
    }

    /// Its entry under `define`.
    fn text(&self, name: &str, mocks: Mocks, has_own_wait: bool) -> String {
        let mut text = format!("  {name}:");
        if let Some(near) = nearest(name, builtins().map(|builtin| builtin.kind.name)) {
            text += &format!("  # Or is the built-in {near} meant?");
        }
        let children = self.children();
        let ports = self.ports.iter().filter(|port| !children.contains(port));
        let mut arguments: Vec<_> = ports.map(|port| format!("{port}=0")).collect();
        arguments.extend(children.iter().map(|child| format!("{child}=1")));
        if !arguments.is_empty() {
            text += &format!("\n    args: [{}]", arguments.join(", "));
        }
        let (does, mut node) = self.behavior(mocks, has_own_wait);
        if self.is_guess() {
            node = format!("{{placeholder: {node}}}");
        }
        format!("{text}\n    node: {node}  # MOCK: {does}\n")
    }

    fn warning(&self, name: &str, mocks: Mocks) -> Option<Warning> {
        if self.is_condition && self.is_torn && mocks == Mocks::Helpful {
            Some(Warning::new(format!(
                "the tree needs `{name}` true in one place and false in another, so its \
                 mock keeps it from its main work; have the define read a port"
            )))
        } else if self.is_subtree {
            Some(Warning::new(format!(
                "the subtree `{name}` is in no file that was searched, so it is mocked; \
                 name its folder with `--library`"
            )))
        } else if self.is_guess() {
            Some(Warning::new(format!(
                "the node `{name}` has children, so its mock only guesses at its logic; \
                 write that into its define"
            )))
        } else {
            None
        }
    }
}

/// A section of the model, or nothing if it would be empty.
fn section(comment: &str, key: &str, entries: &str) -> String {
    if entries.is_empty() { String::new() } else { format!("# {comment}\n{key}:\n{entries}") }
}

/// Loads a model once, to find its keys and the type of each. Gives their entries under `variables`,
/// and the files that it read.
fn blackboard(model: &str) -> Result<(String, Vec<PathBuf>), Error> {
    let mut report = Report::default();
    let mut draft = Document::read(Input::Text(model), &Options::new(), &mut report)?;
    let (_, design, checked) =
        draft.check(&Requests { names: true, ..Requests::default() }, &mut report)?;
    let mut entries = String::new();
    for unit in design.unit_ids() {
        let name = design.unit(unit).name.as_str();
        // A subtree's own keys stay out of the model.
        if !design.is_undeclared(unit) || name.contains(Key::SEPARATOR) {
            continue;
        }
        let ty =
            checked.outputs.host.names.get(name).map(|readable| readable.ty).unwrap_or_default();
        let first = if ty.is_symbol { "''" } else { "0" };
        let value = match ty.shape.count() {
            1 => first.to_owned(),
            len => format!("fill({first}, {len})"),
        };
        entries += &format!("  {}: {}\n", scalar(name, false), scalar(&value, false));
    }
    Ok((entries, draft.sources.files().map(Path::to_owned).collect()))
}

/// The trees of an XML file and of its library.
struct Trees {
    forest: Forest,
    /// The ID of the tree to run.
    main: String,
    library: Vec<PathBuf>,
}

impl Trees {
    /// The file's own folder joins the library, if it has a tree that is missing otherwise.
    fn load(path: &Path, main: Option<&str>, library: &[PathBuf]) -> Result<Self, Error> {
        let mut document = Document::new(Item::Null(super::NOWHERE), new_sources());
        let asked = main.map(|main| document.flag_text("--main", main));
        let mut load = |library: Vec<PathBuf>| {
            Self::load_from(path, asked.as_ref(), library, &mut document.sources).map_err(|error| {
                let hint = error.hint.as_ref().map(|hint| hint.replace("`main`", "`--main`"));
                Error::new(ErrorKind::Input, &Diagnostic { hint, ..error }, &document.sources)
            })
        };
        let plain = load(library.to_vec())?;
        if !Survey::of(&plain.forest, &plain.main).lacks_trees() {
            return Ok(plain);
        }
        let own = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let wider = load([library, &[own.to_owned()]].concat())?;
        Ok(if wider.forest.trees.len() > plain.forest.trees.len() { wider } else { plain })
    }

    fn load_from(
        path: &Path,
        asked: Option<&Text>,
        library: Vec<PathBuf>,
        sources: &mut Sources,
    ) -> Result<Self, Diagnostic> {
        let mut forest = Forest::load(path, None, sources)?;
        let listed: Vec<_> = library.iter().map(|folder| (folder.clone(), None)).collect();
        forest.borrow_from(&listed, asked, sources)?;
        let main = forest.main(asked)?.0.to_owned();
        Ok(Self { forest, main, library })
    }

    /// Whether a script assigns to a key of this name.
    fn assigns_to(&self, name: &str) -> bool {
        let is_assignment =
            |statement: &str| statement.split_once(":=").is_some_and(|(key, _)| key.trim() == name);
        let mut is_found = false;
        for tree in self.forest.trees.values() {
            tree.root.visit(&mut |element| {
                for (_, code) in &element.attributes {
                    is_found |= code.as_str().split(';').any(is_assignment);
                }
            });
        }
        is_found
    }

    /// The model's `tree`. `spell` gives the path that the model has for a file or a folder.
    fn text(&self, path: &Path, spell: impl Fn(&Path) -> PathBuf) -> String {
        let spelt = |path: &Path, is_listed| scalar(&spell(path).to_string_lossy(), is_listed);
        let main = scalar(&self.main, false);
        let mut text = format!("tree:\n  xml: {}\n  main: {main}\n", spelt(path, false));
        if !self.library.is_empty() {
            let folders: Vec<_> = self.library.iter().map(|folder| spelt(folder, true)).collect();
            text += &format!("  library: [{}]\n", folders.join(", "));
        }
        text
    }
}

/// `folder` is where the model will be kept.
pub fn around_xml(
    path: &Path,
    main: Option<&str>,
    library: &[PathBuf],
    folder: &Path,
) -> Result<MockedModel, Error> {
    with_mocks(path, main, library, Mocks::Helpful, folder)
}

pub fn with_mocks(
    path: &Path,
    main: Option<&str>,
    library: &[PathBuf],
    mocks: Mocks,
    folder: &Path,
) -> Result<MockedModel, Error> {
    on_large_stack(|| {
        let trees = Trees::load(path, main, library)?;
        let survey = Survey::of(&trees.forest, &trees.main);
        // A search lets the inputs change on each row, so there each row is a tick.
        let timing = if mocks == Mocks::Any { "dt: 0.1" } else { "dt: 0.01, period: 0.1" };
        let solver = format!("{{{timing}, until: {}}}", survey.until());
        Draft { trees: &trees, survey, mocks, solver, log: None }.model(path, folder)
    })
}

/// What goes into a model around XML.
struct Draft<'a> {
    trees: &'a Trees,
    survey: Survey<'a>,
    mocks: Mocks,
    solver: String,
    /// The robot's log that the tree is to follow.
    log: Option<&'a Path>,
}

impl Draft<'_> {
    /// `path` is the XML's, and `folder` where the model will be kept.
    fn model(&self, path: &Path, folder: &Path) -> Result<MockedModel, Error> {
        let Self { trees, ref survey, mocks, ref solver, log } = *self;
        let mut defines = String::new();
        for (name, mock) in &survey.mocks {
            defines += &mock.text(name, mocks, survey.mocks.contains_key("wait"));
        }
        let mut variables = String::new();
        let mut signals = String::new();
        for (name, (what, formula)) in &survey.needs {
            if trees.assigns_to(name) {
                variables += &format!("  {name}: 0\n");
            } else {
                signals += &format!("  {name}: {}  # MOCK: {what}\n", scalar(formula, false));
            }
        }
        let title = scalar(&trees.main, false);
        let model = |variables: &str, spell: &dyn Fn(&Path) -> PathBuf| {
            let mut parts = vec![
                format!("title: {title}\nsolver: {solver}\n"),
                section(ABOUT_VARIABLES, "variables", variables),
                section(ABOUT_SIGNALS, "signals", &signals),
                section(ABOUT_DEFINES, "define", &defines),
                trees.text(path, spell),
            ];
            parts.extend(
                log.map(|log| format!("  log: {}\n", scalar(&spell(log).to_string_lossy(), false))),
            );
            parts.concat()
        };

        let (keys, inputs) = blackboard(&model(&variables, &Path::to_owned))?;
        variables += &keys;
        let mut text = model(&variables, &|path| super::relative(path, folder));
        // A key that is called `tree` hides the root.
        if !variables.lines().any(|line| line.starts_with("  tree: ")) {
            text += "plots:\n  - {status: tree}\n";
        }
        let warnings =
            survey.mocks.iter().filter_map(|(name, mock)| mock.warning(name, mocks)).collect();
        Ok(MockedModel { text, inputs, warnings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line with each mock's node, after its name.
    fn mocks(tree: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.xml");
        let xml =
            format!(r#"<root BTCPP_format="4"><BehaviorTree ID="T">{tree}</BehaviorTree></root>"#);
        std::fs::write(&path, xml).unwrap();
        let trees = Trees::load(&path, None, &[]).unwrap();
        let survey = Survey::of(&trees.forest, &trees.main);
        survey
            .mocks
            .iter()
            .map(|(name, mock)| format!("{name} {}", mock.behavior(Mocks::Helpful, false).0))
            .collect()
    }

    #[test]
    fn a_condition_before_the_main_work_of_a_fallback_fails() {
        let found = mocks("<Fallback><IsThere/><Sequence><IsReady/><Drive/></Sequence></Fallback>");
        assert_eq!(
            found,
            ["IsThere is always false", "IsReady is always true", "Drive succeeds after a second"]
        );
    }

    #[test]
    fn an_action_that_a_reactive_node_repeats_takes_no_time() {
        let found = mocks("<ReactiveSequence><Plan/><Drive/></ReactiveSequence>");
        assert_eq!(found, ["Plan succeeds at once", "Drive succeeds after a second"]);
    }

    #[test]
    fn a_leaf_under_an_inverter_is_a_false_condition() {
        let found = mocks("<Sequence><Inverter><Bump/></Inverter><Drive/></Sequence>");
        assert_eq!(found[0], "Bump is always false");
    }
}
