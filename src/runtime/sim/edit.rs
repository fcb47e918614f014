//! Changes the model of a run between two steps: compiles the new one, and moves the state over.
//!
//! Each slot's value moves by its place in the model's text, since its number may have changed.

use std::sync::Arc;

use super::{Compiled, Engine, Error, Run};
use crate::foundation::diagnostic::{Diagnostic, Report, suggest};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::{text, yaml};
use crate::ir::Level;
use crate::language::design::owner_index;
use crate::language::read::Edits;
use crate::language::read::files::with_value;

/// The model with a subtree, given as YAML, worked into its edits.
fn edited(
    model: &Compiled,
    subtree: &str,
    edit: impl FnOnce(&mut Edits, Item),
) -> Result<Arc<Compiled>, Error> {
    let mut document = model.document.clone();
    let mut report = Report::default();
    let subtree = text::normalize(subtree);
    let item =
        yaml::parse(document.sources.add_text("<subtree>", &*subtree), &subtree, &mut report);
    edit(&mut document.edits, item.ok_or_else(|| Error::refusal(&report, &document.sources))?);
    // The state that the run began from need not fit the new subtree.
    document.from = None;
    document.edits.symbols = model.design.symbols.iter().cloned().collect();
    document.compile(&model.options, &model.requests, report)
}

impl Run {
    pub fn replace(&mut self, name: &str, subtree: &str) -> Result<(), Error> {
        let all = &self.model.outputs.host.replaceable;
        let slot = all.get(name).cloned().ok_or_else(|| {
            Diagnostic::plain(format!("there is no `slot` called `{name}`"))
                .hint(suggest(name, all.keys().map(String::as_str)))
        })?;
        let model = edited(&self.model, subtree, |edits, item| {
            // Subtrees that were put inside the old one go with it.
            let inner = |own: &String| {
                self.model
                    .outputs
                    .host
                    .replaceable
                    .get(own)
                    .is_some_and(|other| other.within.iter().any(|outer| outer == name))
            };
            edits.subtrees.retain(|own, _| !inner(own));
            edits.subtrees.insert(name.to_owned(), item);
        })?;
        let mut old = Run::resume(&self.snapshot()?, self.interrupt())?;
        old.evict(slot.evicted, slot.number)?;
        self.go_on_as(old.moved_into(&model, Some(name), &[])?);
        Ok(())
    }

    /// The value of an expression on this row, for the model or for one agent.
    pub fn evaluate(&self, expression: &str, level: Level, agent: usize) -> Result<String, Error> {
        const MOST_ELEMENTS: usize = 200;
        let old = &self.model;
        let mut document = self.model.document.clone();
        // The space keeps it from being taken for a name that is recorded in its own way.
        let entry = Item::Scalar(document.flag_text("<print>", &format!("{expression} ")));
        let path: Vec<_> = level
            .into_iter()
            .flat_map(|group| ["agents", old.design.group_name(group)])
            .chain(["record"])
            .collect();
        document.item = with_value(&document.item, &path, entry);
        let model = document.compile(
            &old.options.clone().engine(Engine::Interpreter),
            &old.requests,
            Report::default(),
        )?;
        let columns = &model.outputs.observables[owner_index(level)].record;
        Ok(self.moved_into(&model, None, &[])?.brief(columns, agent, 17, MOST_ELEMENTS))
    }

    pub fn add_goal(&mut self, goal: &str) -> Result<(), Error> {
        let outputs = &self.model.outputs;
        let number = outputs.host.births.map_or(0.0, |births| self.slot(births)) + 1.0;
        let model = edited(&self.model, goal, |edits, item| {
            edits.goals.retain(|name, _| {
                outputs.host.goals.get(name).is_some_and(|&born| self.slot(born) != 0.0)
            });
            edits.goals.insert(format!("goal {number}"), item);
        })?;
        let slots = model
            .outputs
            .host
            .goals
            .last()
            .map(|goal| *goal.1)
            .into_iter()
            .chain(model.outputs.host.births);
        let next =
            self.moved_into(&model, None, &slots.map(|slot| (slot, number)).collect::<Vec<_>>())?;
        self.go_on_as(next);
        Ok(())
    }
}
