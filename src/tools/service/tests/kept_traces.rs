//! Seeded renames and extractions, which must keep a model's trace.

use std::path::Path;

use super::super::{Edit, Workspace};
use super::own_files;
use super::random::{Dice, rounds};
use crate::compiler::model::Requests;
use crate::runtime::sim::{Compiled, Engine, Input, Options, Run};
use crate::tools::trace::Trace;

/// The bits of the first rows, column by column, unless the model fails or is large.
fn first_rows(workspace: &Workspace, model: &Path) -> Option<Vec<Vec<u64>>> {
    const ROWS: f64 = 20.0;
    const MOST_CELLS: usize = 60;
    let options = Options::new().engine(Engine::Interpreter);
    let model =
        Compiled::load_with(workspace.cache(), Input::File(model), &options, &Requests::default())
            .ok()?;
    let mut sizes = model.design.levels().map(|level| model.program.size(level));
    if sizes.any(|size| size > MOST_CELLS) || model.program.vectors.len > MOST_CELLS {
        return None;
    }
    let mut trace = Trace::for_model(&model);
    let mut run = Run::start(&model).ok()?;
    run.advance_to(ROWS.min(model.outputs.settings.last_row), &mut trace).ok()?;
    Some(
        trace
            .names()
            .map(|name| trace.column(name).unwrap().iter().map(|own| own.to_bits()).collect())
            .collect(),
    )
}

#[test]
fn a_rename_and_an_extraction_keep_the_trace() {
    const MOST_NODES: usize = 600;
    let mut counts = [0, 0];
    let mut failures = Vec::new();
    for model in own_files("yaml").iter().filter(|path| !path.to_string_lossy().contains("benches"))
    {
        let analysis = Workspace::default().read(model);
        let Some(design) = analysis
            .design()
            .filter(|own| analysis.errors().next().is_none() && own.nodes.len() < MOST_NODES)
        else {
            continue;
        };
        let draws = design.nodes.iter().any(|node| matches!(node.form, crate::language::design::Form::Use(kind, _) if kind.draws || kind.name.contains("scatter")));
        let Some(rows) = first_rows(&Workspace::default(), model) else { continue };
        for round in 0..rounds() {
            let mut dice = Dice::new(model, round);
            let declarations: Vec<_> =
                analysis.names().mentions.iter().filter(|own| own.declares).collect();
            let mut changes = Vec::new();
            if let Some(mention) = dice.pick(&declarations) {
                let file = &analysis.own_files()[mention.file];
                let old = &file.text[mention.range.clone()];
                match Workspace::default().rename(
                    &analysis,
                    &file.path,
                    mention.range.start,
                    &format!("{old}_é"),
                ) {
                    Ok(change) => changes.push((0, change)),
                    // The language gives these names a meaning, or a file that is not the model's has them.
                    Err(refusal)
                        if ["built in", "cannot be a name", "a check compares"]
                            .iter()
                            .any(|own| refusal.message.contains(own)) => {}
                    Err(_)
                        if [
                            "pos",
                            "velocity",
                            "turn",
                            "heading",
                            "speed",
                            "goal",
                            "paused",
                            "path_length",
                            "child",
                            "child1",
                            "child2",
                            "do",
                        ]
                        .contains(&old) => {}
                    // A symbol may be a part of the text that a script joins.
                    Err(_) if model.ends_with("joined_text.yaml") => {}
                    Err(refusal) => {
                        failures.push(format!("{}: `{old}`: {}", model.display(), refusal.message))
                    }
                }
            }
            let mut nodes = Vec::new();
            let mut waiting: Vec<_> =
                analysis.files().iter().flat_map(|file| analysis.outline(file)).collect();
            while let Some(heading) = waiting.pop() {
                nodes.extend(
                    Some(heading.address).filter(|_| heading.sort == super::super::Sort::Node),
                );
                waiting.extend(heading.children);
            }
            if let Some(node) = dice.pick(&nodes) {
                let edit = Edit::Extract { node, name: "extracted".into() };
                match Workspace::default().edit(model, &edit) {
                    Ok(change) => changes.push((1, change)),
                    Err(refusal) if refusal.message.contains("no safe way") => {
                        failures.push(format!("{edit:?}"))
                    }
                    Err(_) => {}
                }
            }
            for (sort, change) in changes {
                let mut workspace = Workspace::default();
                workspace.apply(&change).unwrap();
                let new_rows = first_rows(&workspace, model);
                if new_rows.is_none() || !draws && new_rows.as_ref() != Some(&rows) {
                    failures.push(format!(
                        "{}: the trace differs after {:?}",
                        model.display(),
                        change.replacements
                    ));
                }
                counts[sort] += 1;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(counts[0] > 150 && counts[1] > 50, "{counts:?}");
}
