//! Prints a system: its symbols, and its entry points before they are put in order.

use super::{EntryPoint, System};
use crate::compiler::model::SymbolRole;
use crate::ir::print::{self, Names, procedure_name};
use crate::ir::{Effect, Slot, Statement};

impl System<'_> {
    /// The names of the slots that have one, with those that a client `adds`.
    pub fn names(&self, adds: &[(Slot, &str)]) -> Names {
        let model = self.model;
        let mut names = Names::default();
        let own = [
            (model.row, "row"),
            (model.stage, "stage"),
            (model.stop, "stop"),
            (model.trees.paused, "paused"),
        ];
        names.0.extend(own.iter().chain(adds).map(|&(slot, name)| (slot, name.to_owned())));
        for role in SymbolRole::ALL {
            for (name, slot) in self.interface.symbols.elements(role) {
                names.0.entry(slot).or_insert(name);
            }
        }
        for (state, &rate) in model.continuous.states.iter().zip(&self.rates) {
            names.0.insert(rate, format!("{}'", names.of(state.slot)));
        }
        names
    }

    /// Statements under a heading, followed by the procedures that they call.
    pub fn print(&self, names: &Names, heading: &str, statements: &[Statement]) -> String {
        let print = |heading: &str, statements: &[Statement]| {
            print::procedure(self.g, names, heading, statements, &self.code.kernels)
        };
        let callees = self.code.called_by(statements).into_iter();
        let callees = callees
            .map(|id| print(&procedure_name(id), &self.code.bodies[id.0 as usize].statements));
        std::iter::once(print(heading, statements)).chain(callees).collect()
    }

    /// Leaves out the checks that cannot fail, and the first values of slots without a name.
    fn is_shown(&self, names: &Names, entry: EntryPoint, effect: &Effect) -> bool {
        match *effect {
            Effect::Check { failed, .. } => self.g.literal(failed) != Some(0.0),
            _ => {
                entry != EntryPoint::Start
                    || effect.target().is_some_and(|slot| names.0.contains_key(&slot))
            }
        }
    }

    pub fn listing(&self, names: &Names) -> String {
        let mut text = String::new();
        for role in SymbolRole::ALL {
            let elements = self.interface.symbols.elements(role);
            let elements: Vec<_> = elements.into_iter().map(|(name, _)| name).collect();
            if !elements.is_empty() {
                let heading = format!("{role:?}s").to_lowercase().replace("sampled", "sampled ");
                text += &format!("{heading}: {}\n", elements.join(", "));
            }
        }
        text += "\n";
        for (entry, name) in EntryPoint::ALL {
            let mut statements = Vec::new();
            for set in self.effects(entry) {
                let effects = set.into_iter().map(|(_, effect)| effect);
                let shown = effects.filter(|effect| self.is_shown(names, entry, effect));
                statements.push(Statement::Do(shown.collect()));
            }
            if entry == EntryPoint::Tick {
                statements = self.tick.clone();
            }
            text += &self.print(names, name, &statements);
        }
        text
    }
}
