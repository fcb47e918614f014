//! Rewrites a model between the two formalisms, keeping every bit of its trace.
//!
//! `flatten` makes one signal of each block. `nest` puts each signal back inside its reader.

mod flatten;
mod mocks;
mod nest;
mod spell;

use std::path::{Path, PathBuf};

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Report, Result, Span};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::{text, yaml};
use crate::language::design::Purpose;
use crate::language::new_sources;
use crate::language::read::files::{section, with_value};
use crate::language::read::site::is_wkt_file;
use crate::runtime::sim::{Document, Error, ErrorKind, Input, Options, on_large_stack};
use flatten::Flattener;
pub use mocks::{MockedModel, around_xml};

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Blocks,
    Trees,
    /// The file as it is, to be written in another syntax.
    Same,
}

/// What is made up has no place.
const NOWHERE: Span = Span { source: 0, start: 0, end: 0 };

fn text(text: &str) -> Text {
    Text::new(text, NOWHERE)
}

/// The way to `path` from `folder`, with the `/` that every system reads.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let absolute = |path: &Path| {
        let path = Path::new(".").join(path);
        path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
    };
    let path = absolute(path);
    let folder = absolute(folder);
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).filter(|_| shared > 0).map(|_| "..".as_ref());
    let relative: PathBuf = up.chain(path.iter().skip(shared)).collect();
    match relative.to_str() {
        Some("") => ".".into(),
        Some(text) if shared > 0 => text.replace(std::path::MAIN_SEPARATOR, "/").into(),
        _ => relative,
    }
}

/// The new document, and the files that were read. `folder` is where it will be kept.
pub fn convert(
    path: &Path,
    target: Notation,
    folder: Option<&Path>,
) -> Result<(Item, Vec<PathBuf>), Error> {
    on_large_stack(|| {
        let mut report = Report::default();
        if target == Notation::Same {
            let text = text::read(path, text::LARGEST_MODEL)?;
            let mut sources = new_sources();
            let item = yaml::parse(sources.add_file(path, &*text), &text, &mut report)
                .filter(|_| !report.has_errors());
            return Ok((
                item.ok_or_else(|| Error::refusal(&report, &sources))?,
                vec![path.to_owned()],
            ));
        }
        let mut document = Document::read(Input::File(path), &Options::new(), &mut report)?;
        let (file, design, checked) = document.check(&Requests::default(), &mut report)?;
        let folder = folder.or(path.parent()).unwrap_or(Path::new(""));
        let mut flattener = Flattener::new(&file, &design, &document.sources, folder);
        let mut item = document.item.clone();
        for (level, seen) in design.levels().zip(&checked.outputs.observables) {
            let owner = design.owner(level);
            let signals = flattener
                .signals(level, seen.period)
                .map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))?;
            let (signals, tree) = match target {
                Notation::Trees => nest::nest(
                    signals,
                    &flattener.pinned_names(),
                    &flattener.made_up,
                    seen.period == 1.0 && level.is_none(),
                ),
                _ => (signals, None),
            };
            let spelt = signals.iter().map(|(name, ast)| {
                (name.clone(), spell::node(ast, &file.defines, target == Notation::Trees))
            });
            let recorded =
                owner.record.iter().map(|&unit| Item::Scalar(design.unit(unit).name.clone()));
            let path: Vec<_> =
                level.into_iter().flat_map(|group| ["agents", design.group_name(group)]).collect();
            let body = path.iter().fold(&item, |item, key| item.get(key).unwrap_or(item));
            let body = body
                .with("signals", (!signals.is_empty()).then(|| Item::Map(NOWHERE, spelt.collect())))
                .with("tree", tree.map(|tree| spell::tree(&tree, &file.defines)))
                .with("record", Some(Item::List(NOWHERE, recorded.collect())));
            item = with_value(&item, &path, body);
        }
        let keeps_defines = flattener
            .keeps_defines()
            .map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))?;
        let item = tidy(item, keeps_defines, &|file| flattener.moved(file));
        Ok((item, document.sources.files().map(Path::to_owned).collect()))
    })
}

/// Drops what has lost its use, and points references at their files from the new place.
fn tidy(mut item: Item, keeps_defines: bool, moved: &dyn Fn(&Text) -> Text) -> Item {
    let repointed = |entry: &Item, key| match entry.get(key) {
        Some(Item::Scalar(file)) => entry.with(key, Some(Item::Scalar(moved(file)))),
        _ => entry.clone(),
    };
    if !keeps_defines {
        item = item.with("define", None);
    }
    if let Some(plots) = item.get("plots") {
        let kept = plots.items().iter().filter(|panel| panel.get("status").is_none());
        item = item.with(
            "plots",
            Some(Item::List(NOWHERE, kept.map(|panel| repointed(panel, "data")).collect())),
        );
    }
    if let Some(checks) = item.get("expect") {
        let checks = checks.items().iter().map(|check| repointed(check, "trace"));
        item = item.with("expect", Some(Item::List(NOWHERE, checks.collect())));
    }
    let written = item.clone();
    let names = |name| section(&written, name).iter().map(|entry| entry.0.as_str());
    let areas = names("areas").map(|area| vec!["areas", area]);
    let rosters = names("agents").map(|group| vec!["agents", group, "from"]);
    for path in areas.chain(rosters).chain([vec!["floor"], vec!["floor", "area"]]) {
        if let Some(Item::Scalar(file)) = path.iter().try_fold(&written, |item, key| item.get(key))
            && (path[0] == "agents" || is_wkt_file(file.as_str()))
        {
            item = with_value(&item, &path, Item::Scalar(moved(file)));
        }
    }
    item
}

/// Whether a unit is kept in the document as it was written.
fn is_kept(purpose: Purpose) -> bool {
    matches!(
        purpose,
        Purpose::Param
            | Purpose::Variable
            | Purpose::Command
            | Purpose::Output
            | Purpose::Setting(_)
    )
}
