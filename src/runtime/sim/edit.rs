//! Changes the model of a run between two steps: compiles the new one, and moves the state over.
//!
//! Each slot's value moves by its place in the model's text, since its number may have changed.

use super::variants::Changes;
use super::{Drawn, Engine, Error, Run, Setup};
use crate::foundation::diagnostic::{Diagnostic, Report, suggest};
use crate::foundation::syntax::document::Item;
use crate::ir::Level;
use crate::language::design::owner_index;
use crate::language::read::files::with_value;

impl Run {
    fn edited(&self, setup: &Setup, edit: impl FnOnce(&mut Changes)) -> Setup {
        let mut edited = setup.clone();
        let changes = &mut edited.form.changes;
        changes.symbols = self.model.design.symbols.iter().map(ToString::to_string).collect();
        edit(changes);
        edited
    }

    /// After an error, the run and its setup are as they were.
    pub fn replace(&mut self, setup: &mut Setup, name: &str, subtree: &str) -> Result<(), Error> {
        let all = &self.model.outputs.host.replaceable;
        let slot = all.get(name).cloned().ok_or_else(|| {
            Diagnostic::plain(format!("there is no `slot` called `{name}`"))
                .hint(suggest(name, all.keys().map(String::as_str)))
        })?;
        let mut edited = self.edited(setup, |changes| {
            // Subtrees that were put inside the old one go with it.
            let is_inner = |own: &String| {
                all.get(own).is_some_and(|other| other.within.iter().any(|outer| outer == name))
            };
            changes.subtrees.retain(|own, _| !is_inner(own));
            changes.subtrees.insert(name.to_owned(), subtree.to_owned());
        });
        let model = self.model_of(&mut edited)?;
        let mut old = Run::resume(&self.snapshot()?, self.interrupt())?;
        old.evict(slot.evicted, slot.number)?;
        self.go_on_as(old.moved_into(&model, Some(name), &[])?);
        *setup = edited;
        Ok(())
    }

    /// Goes on in code that shows at least this much. After an error, the run and its setup are as they were.
    pub fn draw_as(&mut self, setup: &mut Setup, drawn: Drawn) -> Result<(), Error> {
        if setup.form.drawn >= drawn {
            return Ok(());
        }
        let mut edited = setup.clone();
        edited.form.drawn = drawn;
        let model = self.model_of(&mut edited)?;
        self.go_on_as(self.moved_into(&model, None, &[])?);
        *setup = edited;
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

    /// After an error, the run and its setup are as they were.
    pub fn add_goal(&mut self, setup: &mut Setup, goal: &str) -> Result<(), Error> {
        let outputs = &self.model.outputs;
        let number = outputs.host.births.map_or(0.0, |births| self.slot(births)) + 1.0;
        let mut edited = self.edited(setup, |changes| {
            changes.goals.retain(|name, _| {
                outputs.host.goals.get(name).is_some_and(|&born| self.slot(born) != 0.0)
            });
            changes.goals.insert(format!("goal {number}"), goal.to_owned());
        });
        let model = self.model_of(&mut edited)?;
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
        *setup = edited;
        Ok(())
    }
}
