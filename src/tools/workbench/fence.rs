//! Which files the page may have a model read.
//!
//! A model can name any file, and its errors quote what that holds. So the page may name only files in and
//! below the model's folder. Any other must first be named in the user's own editor.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::foundation::diagnostic::{Diagnostic, FileCache, Report, Result, Sources};
use crate::language::design::Design;
use crate::language::expand;
use crate::language::nodes::NodeId;
use crate::language::read::read;
use crate::runtime::sim::{Document, Input, Options, on_large_stack};
use crate::tools::trace::destination;

/// The true paths of all that a model has read or tried to, and of what its run will read.
pub fn inputs(sources: &Sources, design: Option<&Design>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = sources.files().map(Path::to_owned).collect();
    paths.extend(sources.unread.iter().cloned());
    if let Some(design) = design {
        let nodes = (0..design.nodes.len() as u32).map(NodeId);
        let of_nodes = nodes.filter_map(|node| design.text(design.argument(node, "file")?));
        let of_checks = design.expect.iter().filter_map(|check| check.file.as_ref());
        paths
            .extend(of_nodes.chain(of_checks).map(|file| sources.locate(file.span, file.as_str())));
    }
    let paths: IndexSet<_> = paths.iter().map(|path| destination(path)).collect();
    paths.into_iter().collect()
}

/// The same for a model with other values of its params.
pub fn inputs_with(cache: FileCache, model: &Path, options: &Options) -> Vec<PathBuf> {
    let found = on_large_stack(|| {
        let report = &mut Report::default();
        let Document { item, edits, mut sources, .. } =
            Document::read_with(cache, Input::File(model), options, report)?;
        let design =
            expand(&read(&item, &edits, &mut sources, report), &Default::default(), report);
        Ok(inputs(&sources, design.as_ref()))
    });
    found.unwrap_or_default()
}

/// Refuses the inputs that are neither `known` nor within `folder`.
pub fn check(inputs: &[PathBuf], known: &[PathBuf], folder: &Path) -> Result<()> {
    if inputs.iter().all(|path| path.starts_with(folder) || known.contains(path)) {
        return Ok(());
    }
    Err(Diagnostic::plain("this names a file outside the model's folder")
        .hint("copy the file into that folder, or write its name in your own editor"))
}
