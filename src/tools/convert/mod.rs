//! Rewrites a model between the two formalisms, keeping every bit of its trace.
//!
//! `flatten` makes one signal of each block. `nest` puts each signal back inside its reader.
//! A tree that is more than a formula goes through `circuit`, which reads its compiled tick.

mod circuit;
mod flatten;
mod mocks;
mod nest;
mod spell;

use std::path::{Path, PathBuf};

use crate::compiler::model::{Observables, Requests};
use crate::foundation::diagnostic::{Report, Result, Span};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::{text, yaml};
use crate::ir::Level;
use crate::language::design::{Design, Form, Purpose};
use crate::language::new_sources;
use crate::language::read::ast::{Define, ModelFile};
use crate::language::read::files::{section, with_value};
use crate::language::read::site::is_wkt_file;
use crate::runtime::sim::{Document, Error, ErrorKind, Input, Options, on_large_stack};
use circuit::Circuit;
use flatten::Flattener;
pub use mocks::{LogTest, MockedModel, Mocks, around_log, around_xml, with_mocks};

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Blocks,
    Trees,
    /// The file as it is, to be written in another syntax.
    Same,
}

/// The sections that a diagram does without.
const OF_TREES: [&str; 3] = ["tree", "variables", "commands"];

/// What is made up has no place.
const NOWHERE: Span = Span { source: 0, start: 0, end: 0 };

fn text(text: &str) -> Text {
    Text::new(text, NOWHERE)
}

/// The way to `path` from `folder`, with the `/` that every system reads.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let absolute = |path: &Path| {
        let path = Path::new(".").join(path);
        path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
    };
    let path = absolute(path);
    let folder = absolute(folder);
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    // No way leads from one of Windows' drives to another.
    if shared == 0 {
        return path;
    }
    let mut relative: PathBuf = folder.iter().skip(shared).map(|_| "..").collect();
    relative.extend(path.iter().skip(shared));
    match relative.to_str() {
        Some("") => ".".into(),
        Some(text) => text.replace(std::path::MAIN_SEPARATOR, "/").into(),
        None => relative,
    }
}

/// The new document, and the files that were read. `folder` is where it will be kept.
pub fn convert(
    path: &Path,
    target: Notation,
    folder: Option<&Path>,
) -> Result<(Item, Vec<PathBuf>), Error> {
    on_large_stack(|| {
        if target == Notation::Same {
            return Ok((parsed(path)?, vec![path.to_owned()]));
        }
        let mut report = Report::default();
        let document = Document::read(Input::File(path), &Options::new(), &mut report)?;
        rewritten(document, target, folder.or(path.parent()).unwrap_or(Path::new("")), report)
    })
}

/// A file's own document, without the files that it extends.
fn parsed(path: &Path) -> Result<Item, Error> {
    let text = text::read(path, text::LARGEST_MODEL)?;
    let mut sources = new_sources();
    let mut report = Report::default();
    match yaml::parse(sources.add_file(path, &*text), &text, &mut report) {
        Some(item) if !report.has_errors() => Ok(item),
        _ => Err(Error::refusal(&report, &sources)),
    }
}

fn rewritten(
    mut document: Document,
    target: Notation,
    folder: &Path,
    mut report: Report,
) -> Result<(Item, Vec<PathBuf>), Error> {
    let (file, design, checked) = document.check(&Requests::default(), &mut report)?;
    let rewrite = |document: &Document, folder: &Path, circuit: Option<&Circuit>| {
        let rewriter = Rewriter {
            flattener: Flattener::new(&file, &design, &document.sources, folder),
            design: &design,
            defines: &file.defines,
            target,
            item: document.item.clone(),
        };
        let item = match circuit {
            Some(circuit) => rewriter.around_circuit(circuit, &file),
            None => rewriter.with_formulas(&checked.outputs.observables),
        };
        item.map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))
    };
    let as_circuit = |document: &mut Document| {
        let circuit = Circuit::of(document, &design)?;
        circuit.confirm(document, &rewrite(document, Path::new(""), Some(&circuit))?)?;
        rewrite(document, folder, Some(&circuit))
    };
    let may_be_circuit =
        target == Notation::Blocks && design.owners.len() == 1 && design.owner(None).tree.is_some();
    let reads_status = design.nodes.iter().any(|node| matches!(node.form, Form::Status(..)));
    let is_diagram =
        |item: &Item| !reads_status && OF_TREES.iter().all(|key| item.get(key).is_none());
    let item = match rewrite(&document, folder, None) {
        Ok(item) if may_be_circuit && !is_diagram(&item) => {
            as_circuit(&mut document).unwrap_or(item)
        }
        Err(_) if may_be_circuit => as_circuit(&mut document)?,
        formulas => formulas?,
    };
    Ok((item, document.sources.files().map(Path::to_owned).collect()))
}

struct Rewriter<'a> {
    flattener: Flattener<'a>,
    design: &'a Design,
    defines: &'a [Define],
    target: Notation,
    /// The document so far.
    item: Item,
}

impl Rewriter<'_> {
    /// The document of a model whose trees hold only data nodes.
    fn with_formulas(mut self, observables: &[Observables]) -> Result<Item> {
        for (level, observables) in self.design.levels().zip(observables) {
            self.rewrite_owner(level, observables)?;
        }
        self.finish()
    }

    /// The document in which a circuit takes the place of the tree and of its variables.
    fn around_circuit(mut self, circuit: &Circuit, file: &ModelFile) -> Result<Item> {
        self.flattener.leave_tree(|unit| circuit.replaces(self.design, unit));
        let mut signals = Vec::new();
        if circuit.keeps_signals() {
            for (name, value) in self.flattener.signals(None, 1.0)? {
                signals.push((name, spell::node(&value, self.defines, false)));
            }
        }
        let written = circuit.write(&mut |stem| self.flattener.new_name(stem))?;
        signals.extend(written.signals);
        let list =
            |texts: Vec<Text>| Item::List(NOWHERE, texts.into_iter().map(Item::Scalar).collect());
        // A machine's states were symbols without being listed.
        let symbols: indexmap::IndexSet<_> = file.symbols.iter().map(Text::as_str).collect();
        let symbols: Vec<_> = symbols.into_iter().map(text).collect();
        for key in OF_TREES {
            self.item = self.item.with(key, None);
        }
        self.item = self
            .item
            .with("symbols", (!symbols.is_empty()).then(|| list(symbols)))
            .with("signals", Some(Item::Map(NOWHERE, signals.into())))
            .with("record", Some(list(circuit.recorded.clone())));
        let mut item = self.finish()?;
        for (name, define) in written.defines {
            item = with_value(&item, &["define", name.as_str()], define);
        }
        Ok(item)
    }

    fn finish(mut self) -> Result<Item> {
        if !self.flattener.keeps_defines()? {
            self.item = self.item.with("define", None);
        }
        self.repoint_lists();
        self.repoint_site_and_rosters();
        Ok(self.item)
    }

    /// Replaces the signals and the tree of the model, or of a group.
    fn rewrite_owner(&mut self, level: Level, observables: &Observables) -> Result<()> {
        let as_trees = self.target == Notation::Trees;
        let mut signals = self.flattener.signals(level, observables.period)?;
        let mut tree = None;
        if as_trees {
            let may_be_tree = observables.period == 1.0 && level.is_none();
            let pinned = self.flattener.pinned_names();
            (signals, tree) = nest::nest(signals, &pinned, &self.flattener.made_up, may_be_tree);
        }
        let mut entries = Vec::new();
        for (name, value) in signals {
            entries.push((name, spell::node(&value, self.defines, as_trees)));
        }
        let signals =
            if entries.is_empty() { None } else { Some(Item::Map(NOWHERE, entries.into())) };
        // The signals that are made up must not be recorded by default.
        let recorded = self.design.owner(level).record.iter();
        let recorded = recorded.map(|&unit| Item::Scalar(self.design.unit(unit).name.clone()));

        let path = match level {
            Some(group) => vec!["agents", self.design.group_name(group)],
            None => Vec::new(),
        };
        let body = path
            .iter()
            .fold(&self.item, |item, key| item.get(key).unwrap_or(item))
            .with("signals", signals)
            .with("tree", tree.map(|tree| spell::tree(&tree, self.defines)))
            .with("record", Some(Item::List(NOWHERE, recorded.collect())));
        self.item = with_value(&self.item, &path, body);
        Ok(())
    }

    /// An entry whose `key` names its file as seen from the new place.
    fn repointed(&self, entry: &Item, key: &str) -> Item {
        match entry.get(key) {
            Some(Item::Scalar(file)) => {
                entry.with(key, Some(Item::Scalar(self.flattener.moved(file))))
            }
            _ => entry.clone(),
        }
    }

    fn repoint_lists(&mut self) {
        if let Some(plots) = self.item.get("plots") {
            // A diagram has no statuses to show.
            let panels = plots.items().iter().filter(|panel| panel.get("status").is_none());
            let panels = panels.map(|panel| self.repointed(panel, "data")).collect();
            self.item = self.item.with("plots", Some(Item::List(NOWHERE, panels)));
        }
        if let Some(checks) = self.item.get("expect") {
            let checks =
                checks.items().iter().map(|check| self.repointed(check, "trace")).collect();
            self.item = self.item.with("expect", Some(Item::List(NOWHERE, checks)));
        }
    }

    fn repoint_site_and_rosters(&mut self) {
        let written = self.item.clone();
        let mut paths = vec![vec!["floor"], vec!["floor", "area"]];
        for (area, _) in section(&written, "areas") {
            paths.push(vec!["areas", area.as_str()]);
        }
        for (group, _) in section(&written, "agents") {
            paths.push(vec!["agents", group.as_str(), "from"]);
        }
        for path in paths {
            // An area may also be written in place.
            if let Some(Item::Scalar(file)) = path.iter().try_fold(&written, |it, key| it.get(key))
                && (path[0] == "agents" || is_wkt_file(file.as_str()))
            {
                self.item = with_value(&self.item, &path, Item::Scalar(self.flattener.moved(file)));
            }
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foundation::syntax::print;

    fn converted(text: &str, target: Notation) -> Result<String, Error> {
        let mut report = Report::default();
        let document = Document::read(Input::Text(text), &Options::new(), &mut report)?;
        let (item, _) = rewritten(document, target, Path::new(""), report)?;
        Ok(print::yaml(&item))
    }

    #[track_caller]
    fn assert_has_lines(text: &str, target: Notation, lines: &[&str]) {
        let result = converted(text, target).unwrap();
        for line in lines {
            assert!(result.lines().any(|own| own.trim() == *line), "{line} is not in\n{result}");
        }
    }

    #[test]
    fn a_difference_is_an_adder_and_a_negator_but_a_quotient_stays() {
        let lines = ["y_1: negator(t)", "y: adder(1, y_1, -2)", "z: y / 3"];
        assert_has_lines("signals: {y: 1 - t - 2, z: y / 3}", Notation::Blocks, &lines);
    }

    #[test]
    fn a_block_behind_a_condition_is_enabled_by_it() {
        let result = converted("tree: {sequence: [t > 1, {integrator: 2}]}", Notation::Blocks);
        let result = result.unwrap();
        assert!(result.contains("enabled(integrator(2), when="), "{result}");
    }

    #[test]
    fn a_made_up_name_avoids_the_models_own() {
        let text = "params: {y_1: 5}\nsignals: {y: sin(cos(t))}";
        assert_has_lines(text, Notation::Blocks, &["y_2: cos(t)", "y: sin(y_2)"]);
    }

    #[test]
    fn a_define_is_written_out_unless_it_has_variables() {
        let uses = "signals: {y: twice(t)}";
        let plain = format!("define: {{twice: {{args: [u], node: 2 * u}}}}\n{uses}");
        assert!(!converted(&plain, Notation::Blocks).unwrap().contains("twice"));
        let kept =
            format!("define: {{twice: {{args: [u], variables: {{k: 2}}, node: k * u}}}}\n{uses}");
        assert_has_lines(&kept, Notation::Blocks, &["y: twice(t)"]);
    }

    #[test]
    fn only_a_signal_with_one_reader_moves_into_it() {
        let text = "signals: {once: sin(t), twice: cos(t), y: once + twice, z: abs(twice)}";
        assert_has_lines(text, Notation::Trees, &["- {name: once, sin: t}", "twice: cos(t)"]);
    }

    #[test]
    fn a_tree_with_its_own_period_is_not_nested_again() {
        let error = converted("solver: {period: 1}\ntree: t > 1", Notation::Trees).unwrap_err();
        assert!(error.to_string().contains("`period` of its own"), "{error}");
    }

    #[test]
    fn a_path_leads_up_and_down_from_the_new_folder() {
        let way = |path: &str, folder: &str| relative(Path::new(path), Path::new(folder));
        assert_eq!(way("/none/a/b.csv", "/none/c/d"), Path::new("../../a/b.csv"));
        assert_eq!(way("/none/a", "/none/a"), Path::new("."));
    }
}
