//! Makes a define of a node, or in XML a subtree.

use std::ops::Range;

use indexmap::IndexSet;

use super::super::address::{Step, below, holds};
use super::super::analysis::{Analysis, SourceFile};
use super::super::decoded::range_of;
use super::super::names::{Mention, Name, Owner, Space};
use super::super::parts::Part;
use super::super::workspace::Workspace;
use super::super::xml::Fragment;
use super::super::yaml::{Entry, Piece};
use super::rename::{check_errors, no_name};
use super::xml::XmlEdit;
use super::{Change, Structure, YamlEdit};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::Splice;
use crate::language::read::btcpp::forest::is_version_3;

pub fn extract(
    workspace: &Workspace,
    analysis: &Analysis,
    file: &SourceFile,
    path: &[Step],
    name: &str,
) -> Result<Change> {
    if !is_name(name) {
        return Err(no_name(name));
    }
    let is_mentioned = |mention: &Mention| mention.names.iter().any(|own| own.text == name);
    if analysis.kinds.get(name).is_some() || analysis.names().mentions.iter().any(is_mentioned) {
        return Err(Diagnostic::plain(format!("the name `{name}` is taken")).hint("choose another"));
    }
    let splices = match file.is_xml() {
        true => as_subtree(analysis, file, path, name)?,
        false => as_define(analysis, file, path, name)?,
    };
    let change = Change::of_file(&file.path, splices, Some(path.to_vec()));
    let mut changed = workspace.clone();
    changed.apply(&change)?;
    let after = changed.read(&analysis.model);
    check_errors(analysis, &after)?;
    let mut uses = after
        .design()
        .into_iter()
        .flat_map(|design| &design.scopes)
        .filter_map(|scope| scope.used.as_ref());
    if uses.any(|used| used.is_goal && used.define.as_str() == name) {
        let message =
            "a goal keeps its arguments as they were when it was spawned, which this would change";
        return Err(
            Diagnostic::plain(message).hint("extract the whole `spawn`, or a part of the goal")
        );
    }
    let columns =
        |analysis: &Analysis| analysis.design().map(|design| design.owner(None).record.len());
    if columns(&after) < columns(analysis) {
        let message = "the named nodes in this one would no longer be recorded";
        return Err(
            Diagnostic::plain(message).hint("list what is to be recorded under `record` first")
        );
    }
    Ok(change)
}

/// Whether a word lies in a range of a file, but in none of the `holes`.
fn lies_in(mention: &Mention, file: usize, range: &Range<usize>, holes: &[Range<usize>]) -> bool {
    mention.file == file
        && holds(range, &mention.range)
        && !holes.iter().any(|hole| holds(hole, &mention.range))
}

/// The names that a node reads, but a define of its own could not see.
fn arguments_for(
    analysis: &Analysis,
    file: usize,
    node: &Part,
    owner: &Owner,
) -> Result<Vec<String>> {
    let options: Vec<_> =
        node.children.iter().filter(|own| own.is_option()).map(Part::extent).collect();
    let mentions = analysis.names().mentions.iter();
    let (inside, outside): (Vec<_>, Vec<_>) =
        mentions.partition(|own| lies_in(own, file, &node.range(), &options));
    let declarations =
        inside.iter().filter(|mention| mention.declares).flat_map(|mention| &mention.names);
    let own: IndexSet<_> =
        declarations.filter(|name| matches!(name.space, Space::Value(_))).collect();
    if let Some(name) =
        outside.iter().flat_map(|mention| &mention.names).find(|name| own.contains(name))
    {
        let message = format!(
            "`{}` is read outside this node, which could not see it in a define",
            name.text
        );
        return Err(Diagnostic::plain(message).hint("extract a part below it"));
    }
    let is_local = |name: &&Name| match &name.space {
        Space::Value(Owner::Comprehension(..)) => true,
        Space::Value(own @ Owner::Define(_)) => own == owner,
        _ => false,
    };
    let needed = inside.iter().flat_map(|mention| &mention.names).filter(is_local);
    let needed: IndexSet<_> =
        needed.filter(|name| !own.contains(name)).map(|name| name.text.clone()).collect();
    Ok(needed.into_iter().collect())
}

/// The node's options stay where it was, since its name and its priority mean something only there.
fn as_define(
    analysis: &Analysis,
    file: &SourceFile,
    path: &[Step],
    name: &str,
) -> Result<Vec<Splice>> {
    let mut text = YamlEdit::new(&file.text, &analysis.kinds)?;
    let root = text.parts();
    let node = YamlEdit::node_at(&root, path)?;
    if path.iter().rev().take(2).any(|step| step.key() == Some("with")) {
        return Err(Diagnostic::plain("a decorator under `with` is no node by itself"));
    }
    let number = analysis.file_number(&file.path).expect("it is a file of the model");
    let arguments = arguments_for(analysis, number, node, &Owner::at(path))?;
    let options: Vec<_> =
        node.children.iter().filter(|own| own.is_option()).map(|own| own.step.clone()).collect();
    let scalar = |text: &str| Entry::new(None, Piece::Scalar(text.to_owned()));

    let body = match (&node.within, node.kind_key) {
        (None, Some(kind_key)) if !options.is_empty() => {
            let body = text.editor.copy_value(&node.path);
            let mut entries = vec![Entry::new(Some(name), Piece::Empty)];
            entries.extend(
                arguments.iter().map(|own| Entry::new(Some(own), Piece::Scalar(own.clone()))),
            );
            // The new kind goes in first, so that the map is never empty.
            text.editor.insert(&node.path, kind_key + 1, &entries.remove(0))?;
            for index in (0..node.node.members().len()).rev() {
                let is_option = |own: &Part| own.is_option() && own.path.last() == Some(&index);
                if !node.children.iter().any(is_option) {
                    let shifted = index + usize::from(index > kind_key);
                    text.editor.remove(&[&node.path[..], &[shifted]].concat())?;
                }
            }
            for entry in entries {
                let count = text.editor.tree().node(&node.path).members().len();
                text.editor.insert(&node.path, count, &entry)?;
            }
            body
        }
        _ => {
            let body = if node.within.is_some() {
                text.copy(node)
            } else {
                text.editor.cut_value(&node.path)?
            };
            let call = if arguments.is_empty() {
                name.to_owned()
            } else {
                format!("{name}({})", arguments.join(", "))
            };
            text.put(path, scalar(&call))?;
            body
        }
    };
    let define = [Step::from("define"), name.into()];
    let node_path = below(&define, "node");
    text.put(&node_path, body)?;
    for option in options {
        text.remove(&below(&node_path, option))?;
    }
    if !arguments.is_empty() {
        let list = Piece::collection(arguments.iter().map(|own| scalar(own)).collect(), true);
        text.put(&below(&define, "args"), Entry::new(None, list))?;
    }
    text.editor.expect_all_comments()?;
    text.editor.finish()
}

/// The new tree shares its caller's blackboard.
fn as_subtree(
    analysis: &Analysis,
    file: &SourceFile,
    address: &[Step],
    name: &str,
) -> Result<Vec<Splice>> {
    let mut text = XmlEdit::new(&file.text)?;
    let path = text.node(address)?;
    let editor = &mut text.editor;
    let range = range_of(editor.element(&path).span);
    let number = analysis.file_number(&file.path).expect("it is a file of the model");
    let names = analysis.names();
    for mention in names.mentions.iter().filter(|own| lies_in(own, number, &range, &[])) {
        let is_private =
            |own: &&Name| matches!(own.space, Space::Value(_)) && own.text.starts_with('_');
        if let Some(key) = mention.names.iter().find(is_private) {
            let message = format!(
                "the key `{}` is private to its tree, so a subtree could not see it",
                key.text
            );
            return Err(Diagnostic::plain(message).hint("rename it first"));
        }
    }
    let sharing = if is_version_3(editor.root()) { "__shared_blackboard" } else { "_autoremap" };
    let first = editor.root().children[path[0]].get("ID").map(|id| id.as_str().to_owned());
    let is_only_tree = super::super::xml::trees(editor.root()).count() == 1;
    let body = editor.copy(&path);
    let (&index, above) = path.split_last().expect("a node has a parent");
    editor.insert(
        above,
        index + 1,
        Fragment::parse(&format!("<SubTree ID=\"{name}\" {sharing}=\"true\"/>"))?,
    )?;
    editor.remove(&path)?;
    editor.insert(&[], path[0] + 1, Fragment::parse(&format!("<BehaviorTree ID=\"{name}\"/>"))?)?;
    editor.insert(&[path[0] + 1], 0, body)?;
    // An only tree is the main one without being named so.
    if is_only_tree && editor.root().get(MAIN).is_none() {
        let Some(id) = first else {
            return Err(Diagnostic::plain(
                "this tree needs an `ID` before it can have another beside it",
            ));
        };
        editor.set_attribute(&[], MAIN, &id)?;
    }
    Ok(text.editor.finish())
}

const MAIN: &str = "main_tree_to_execute";
