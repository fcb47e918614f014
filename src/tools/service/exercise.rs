//! Asks every question and tries every edit on one text, for the tests and the fuzzer.

use std::path::Path;

use super::{Draft, Edit, Place, Workspace};

/// A `|` in the text marks the cursor. Nothing may panic, and each change must be one that can be undone.
pub fn exercise(marked: &str) {
    let text = Draft::of_text(&marked.replacen('|', "", 1));
    let offset = text.text().floor_char_boundary(marked.find('|').unwrap_or(marked.len()));
    let file = Path::new("/no/such/folder/model");
    let mut workspace = Workspace::default();
    workspace.open(file, text.clone());
    let analysis = workspace.analyse(file);
    analysis.describe(file, offset);
    analysis.definitions(file, offset);
    analysis.outline(file);
    workspace.complete(file, file, offset);
    workspace.signature(file, file, offset);
    let mut changes: Vec<_> =
        analysis.problems.iter().filter_map(|own| Some(own.fix.clone()?.change)).collect();
    changes.extend(workspace.rename(&analysis, file, offset, "renamed"));
    if let Some(at) = analysis.address_at(&Place { file: file.into(), range: offset..offset }) {
        analysis.inspect(&at);
        let into = at.parent().unwrap_or(at.clone());
        let edits = [
            Edit::Set { at: at.clone(), value: "wait: max(1, 2)".into() },
            Edit::Set { at: at.child("name"), value: "named".into() },
            Edit::Remove { at: at.clone() },
            Edit::Insert {
                into: at.clone(),
                index: Some(1),
                key: Some("key".into()),
                value: "once".into(),
            },
            Edit::Move { node: at.clone(), into, index: Some(0), key: None },
            Edit::Wrap { node: at.clone(), wrapper: "sequence".into() },
            Edit::Unwrap { node: at.clone() },
            Edit::Connect { input: at.clone(), signal: "t".into() },
            Edit::Extract { node: at, name: "extracted".into() },
        ];
        changes.extend(edits.iter().flat_map(|edit| workspace.edit(file, edit)));
    }
    for change in changes {
        let undo = workspace.apply(&change).expect("a change fits its text");
        workspace.undo(&undo).expect("nothing else has changed");
        assert_eq!(workspace.draft(file).ok(), Some(text.clone()));
    }
}
