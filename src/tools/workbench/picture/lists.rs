//! What a model has beside its drawings: params, variables, checks and plots.

use serde::Serialize;

use super::Painter;
use crate::language::design::{Form, Purpose, Setting, UnitId};
use crate::language::read::ast::Key;
use crate::tools::service::Address;

const LONGEST_VALUE: usize = 2000;

#[derive(Serialize)]
pub struct Lists {
    params: Vec<Entry>,
    variables: Vec<Entry>,
    commands: Vec<Entry>,
    checks: Vec<Line>,
    plots: Vec<Line>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// With the name of its group.
    name: String,
    text: String,
    /// Where it is written.
    address: Option<Address>,
    /// Where a new value goes. A model overrides what it extends, and leaves that as it is.
    setting: Option<Address>,
    /// It counts something.
    is_whole: bool,
}

#[derive(Serialize)]
struct Line {
    text: String,
    address: Address,
}

impl Painter<'_> {
    fn is_count(&self, param: UnitId) -> bool {
        let design = self.sketcher.design;
        let counts = design
            .units
            .iter()
            .filter(|it| matches!(it.purpose, Purpose::Setting(Setting::Count(_) | Setting::Seed)));
        let mut nodes = counts.filter_map(|count| count.node).flat_map(|root| design.subtree(root));
        design.counting_params.contains(&param)
            || nodes.any(|node| matches!(design.node(node).form, Form::Read(read) if read == param))
    }

    /// The model's own, and those of the group that is looked at.
    fn entries(&self, purpose: Purpose) -> Vec<Entry> {
        let design = self.sketcher.design;
        let mut entries = Vec::new();
        for id in design.unit_ids() {
            let unit = design.unit(id);
            let level = design.level_of(id);
            let is_in_sight = level.is_none() || level == self.sketcher.level;
            let is_private = unit.root != id || unit.name.text.contains(Key::SEPARATOR);
            if unit.purpose != purpose || !is_in_sight || is_private {
                continue;
            }
            let Some(node) = unit.node else { continue };
            let address = self.address(unit.name.span).filter(|_| !design.is_undeclared(id));
            let mut setting = address.clone();
            if let (Some(setting), None) = (&mut setting, level) {
                setting.file = self.session.model.clone();
            }
            entries.push(Entry {
                name: design.full_name(id),
                text: self.sketcher.sources.excerpt(design.node(node).span, LONGEST_VALUE),
                address,
                setting,
                is_whole: purpose == Purpose::Param && self.is_count(id),
            });
        }
        entries
    }

    /// The items of a section that is a list, from the first of the model's files that has it.
    fn lines(&self, section: &str) -> Vec<Line> {
        let analysis = &self.session.analysis;
        let mut headings = analysis.files().into_iter().flat_map(|file| analysis.outline(&file));
        let found = headings.find(|heading| heading.address.path == [section.into()]);
        let mut lines = Vec::new();
        for item in found.into_iter().flat_map(|heading| heading.children) {
            if let Some(inspection) = analysis.inspect(&item.address)
                && self.session.can_edit(&item.address)
            {
                let mut given: Vec<_> = inspection.settings.iter().collect();
                given.sort_by_key(|setting| inspection.source.find(&format!("{}:", setting.name)));
                let given = given.into_iter();
                let mut parts: Vec<_> = given
                    .filter_map(|it| Some(format!("{}: {}", it.name, it.text.as_ref()?)))
                    .collect();
                if parts.is_empty() {
                    parts.push(inspection.source);
                }
                lines.push(Line { text: parts.join(", "), address: item.address });
            }
        }
        lines
    }

    pub(super) fn lists(&self) -> Lists {
        Lists {
            params: self.entries(Purpose::Param),
            variables: self.entries(Purpose::Variable),
            commands: self.entries(Purpose::Command),
            checks: self.lines("expect"),
            plots: self.lines("plots"),
        }
    }
}
