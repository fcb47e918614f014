//! Makes units of the sections of a model file.

use super::super::design::{Binding, Owner, Purpose, Scope, ScopeId, Setting, Source, UnitId};
use super::super::read::ast::{Ast, Expectation, Key, OwnerSections, Plot};
use super::{Expander, MODEL, mix};
use crate::foundation::syntax::document::Text;
use crate::ir::{Group, Level};
use indexmap::{IndexMap, IndexSet};

impl<'a> Expander<'a> {
    pub(super) fn declare_owner(
        &mut self,
        level: Level,
        name: Option<&Text>,
        body: &'a OwnerSections,
    ) -> Vec<(UnitId, &'a Ast)> {
        let scope = self.design.owner(level).scope;
        let sections = [
            (Purpose::Param, &body.params),
            (Purpose::Signal, &body.signals),
            (Purpose::Variable, &body.variables),
            (Purpose::Command, &body.commands),
        ];
        let mut units = Vec::new();
        for (purpose, entries) in sections {
            units.extend(
                entries.iter().map(|(name, ast)| (self.declare(scope, name, purpose), ast)),
            );
        }
        for &(unit, ast) in &units {
            self.declare_named_nodes(scope, ast);
            // Expressions read a key such as `arm/speed` as `arm_speed`.
            let name = crate::language::read::btcpp::as_name(self.design.unit(unit).name.as_str());
            self.design.scopes[scope.0 as usize]
                .names
                .entry(name.into())
                .or_insert(Binding::Unit(unit));
        }
        let mut tree = None;
        if let Some(ast) = &body.tree {
            self.declare_named_nodes(scope, ast);
            self.declare_from_xml(ast, scope);
            // A name of the user's hides the root's.
            let unit = self.new_unit(scope, Text::new("tree", ast.span), Purpose::Tree);
            self.design.scopes[scope.0 as usize]
                .names
                .entry("tree".into())
                .or_insert(Binding::Unit(unit));
            units.push((*tree.insert(unit), ast));
        }
        let owner = &mut self.design.owners[crate::language::design::owner_index(level)];
        owner.name = name.cloned();
        owner.tree = tree;
        units
    }

    pub(super) fn model(&mut self) {
        let file = self.file;
        let groups = file
            .groups
            .iter()
            .enumerate()
            .map(|(at, group)| (Some(Group(at as u32)), Some(&group.name), &group.body));
        let bodies: Vec<_> = std::iter::once((None, None, &file.body)).chain(groups).collect();
        for (index, &(level, name, _)) in bodies.iter().enumerate() {
            let path = mix(0xcbf2_9ce4_8422_2325, name.map_or("", Text::as_str).as_bytes());
            let parent = level.map(|_| MODEL);
            self.design.scopes.push(Scope {
                parent,
                level,
                names: IndexMap::default(),
                used: None,
                path,
            });
            let scope = ScopeId(index as u32);
            self.design.owners.push(Owner {
                name: None,
                scope,
                tree: None,
                active: None,
                source: None,
                record: Vec::new(),
            });
        }
        let dt = self.new_unit(
            MODEL,
            Text::new("dt", file.solver.dt.span),
            Purpose::Setting(Setting::Dt),
        );
        let mut units = vec![(dt, &file.solver.dt)];
        for &(level, name, body) in &bodies {
            units.extend(self.declare_owner(level, name, body));
            if let (Some(group), Some(name)) = (level, name) {
                self.bind(MODEL, name, Binding::Group(group));
            }
        }
        self.declare_named_nodes(MODEL, &file.solver.dt);
        for (unit, ast) in units {
            self.fill(unit, ast);
        }
        self.settings();
        for (name, ast) in &file.goals {
            self.unnamed(MODEL, name.as_str(), Purpose::Goal, ast);
        }
        for (index, &(level, _, body)) in bodies.iter().enumerate() {
            self.design.owners[index].record = self.record(level, body);
        }
        self.reports();
    }

    pub(super) fn settings(&mut self) {
        let file = self.file;
        let mut setting = |label, setting, ast: Option<&Ast>| {
            ast.map(|ast| self.unnamed(MODEL, label, Purpose::Setting(setting), ast))
        };
        setting("seed", Setting::Seed, Some(&file.solver.seed));
        setting("until", Setting::Until, Some(&file.solver.until));
        setting("rtol", Setting::Rtol, file.solver.rtol.as_ref());
        setting("atol", Setting::Atol, file.solver.atol.as_ref());
        setting("max_step", Setting::MaxStep, file.solver.max_step.as_ref());
        setting("period", Setting::Period(None), file.body.period.as_ref());
        for (group, written) in (0..).map(Group).zip(&file.groups) {
            setting("count", Setting::Count(group), written.count.as_ref());
            setting("period", Setting::Period(Some(group)), written.body.period.as_ref());
        }
        for wall in &file.walls {
            setting("walls", Setting::Wall, Some(wall));
        }
        for door in &file.site.doors {
            setting("doors", Setting::Door, Some(&door.wall));
        }
        for door in &file.site.doors {
            let open = self.unnamed(MODEL, "open", Purpose::Output, &door.open);
            self.design.doors.push(open);
        }
        for (index, group) in file.groups.iter().enumerate() {
            self.design.owners[index + 1].source =
                group.source.as_ref().map(|[arrivals, spacing]| Source {
                    arrivals: self.unnamed(MODEL, "arrivals", Purpose::Output, arrivals),
                    spacing: self.unnamed(
                        MODEL,
                        "spacing",
                        Purpose::Setting(Setting::Number),
                        spacing,
                    ),
                });
            let scope = self.design.owners[index + 1].scope;
            let active = group
                .active
                .as_ref()
                .map(|ast| self.unnamed(scope, "active", Purpose::Output, ast));
            self.design.owners[index + 1].active = active;
        }
        let stop_when = file.solver.stop_when.as_ref();
        self.design.stop_when =
            stop_when.map(|ast| self.unnamed(MODEL, "stop_when", Purpose::Output, ast));
    }

    pub(super) fn record(&mut self, level: Level, body: &OwnerSections) -> Vec<UnitId> {
        let scope = self.design.owner(level).scope;
        if let Some(entries) = &body.record {
            let output = |(label, ast): &(Text, Ast)| {
                let named = self.design.find(scope, label.as_str());
                named.unwrap_or_else(|| self.unnamed(scope, label.as_str(), Purpose::Output, ast))
            };
            return entries.iter().map(output).collect();
        }
        if level.is_some() {
            return self.design.find(scope, "pos").into_iter().collect();
        }
        let names =
            self.design.scope(scope).names.keys().filter(|name| !name.contains(Key::SEPARATOR));
        let names: IndexSet<_> = names.filter_map(|name| self.design.find(scope, name)).collect();
        names.into_iter().filter(|&unit| self.design.unit(unit).purpose != Purpose::Param).collect()
    }

    pub(super) fn reports(&mut self) {
        let file = self.file;
        let output = |this: &mut Self, (label, ast): &(Text, Ast)| {
            this.unnamed(MODEL, label.as_str(), Purpose::Output, ast)
        };
        self.design.results = file.results.iter().map(|entry| output(self, entry)).collect();
        self.design.breaks = file.breaks.iter().map(|entry| output(self, entry)).collect();
        self.design.plots = file
            .plots
            .as_ref()
            .map(|all| all.iter().map(|panel| panel.map(|entry| output(self, entry))).collect());
        for panel in file.plots.iter().flatten() {
            if let Plot::Paths(names, _) | Plot::Density(names, _) = &panel.plot {
                for name in names {
                    self.report.keep(self.placed_group(name));
                }
            }
        }
        for Expectation { span, claim, file, layout, tolerances, settings } in &file.expect {
            let setting = |(key, ast): &(&'static str, Ast)| {
                let is_signal = matches!(*key, "condition" | "whenever");
                let (label, purpose) = if is_signal {
                    ("expect", Purpose::Output)
                } else {
                    (*key, Purpose::Setting(Setting::Number))
                };
                (*key, self.unnamed(MODEL, label, purpose, ast))
            };
            let settings = settings.iter().map(setting).collect();
            self.design.expect.push(Expectation {
                span: *span,
                claim: *claim,
                file: file.clone(),
                layout: layout.clone(),
                tolerances: tolerances.clone(),
                settings,
            });
        }
    }
}
