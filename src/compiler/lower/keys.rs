//! What a BehaviorTree.CPP blackboard has beyond variables: keys that are not set, and a count of the writes to each.

use super::Lowerer;
use crate::ir::{Slot, Statement, Storage, Term};
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{Diagram, EmitCode, NodeId, Property};

impl Lowerer<'_> {
    /// Counts the writes to a variable. It is negated while the key is not set.
    pub(super) fn add_version(&mut self, unit: UnitId, first_slot: Slot) {
        let first = self.g.constant(f64::from(!self.design.is_undeclared(unit)));
        let version = self.g.slot_from(self.at.level, Storage::Changing, first);
        self.slots.add_version(first_slot, version);
    }

    pub(super) fn version_of(&self, node: NodeId) -> Term {
        let Form::Read(unit) = self.design.node(node).form else { return self.g.constant(1.0) };
        let first_slot = self.units[unit].slots.first();
        let is_measured = self.design.unit(unit).purpose == Purpose::Signal
            || self.searched_slots(unit).is_some();
        match first_slot.and_then(|&slot| self.slots.version(slot)) {
            // What the plant measures is new on every row.
            _ if is_measured => self.g.add(self.time().row, 1.0),
            Some(version) => self.g.load(version),
            None => self.g.constant(1.0),
        }
    }

    pub(super) fn watch_for_unset_keys(&mut self, root: NodeId) {
        let g = self.g;
        let design = self.design;
        let choices =
            design.subtree(root).filter(|&node| design.has(node, Property::ChoosesByCondition));
        // Only one arm of a choice is read.
        let arms: Vec<_> =
            choices.flat_map(|choice| design.arguments(choice)[1..].iter().flatten()).collect();
        for node in
            design.subtree(root).filter(|&node| !arms.iter().any(|&&arm| design.holds(arm, node)))
        {
            let Form::Read(unit) = design.node(node).form else { continue };
            if design.is_undeclared(unit) {
                let is_unset = g.le(self.version_of(node), 0.0);
                let was_told = g.slot(self.at.level);
                let message = format!(
                    "BehaviorTree.CPP would throw here: `{}` is read before anything has set it",
                    design.full_name(unit)
                );
                let context = super::Context { node, ..self.at };
                self.within(context, |this| {
                    this.warn_if(g.and(is_unset, g.not(was_told)), &message)
                });
                self.code.emit(Statement::store(was_told, g.or(was_told, is_unset)));
            }
        }
    }

    /// A model gives the enums of the robot's program as params.
    pub(super) fn param_named_by(&mut self, symbol: Term) -> Term {
        let g = self.g;
        let design = self.design;
        let mut value = g.constant(f64::NAN);
        for (number, name) in design.symbols.iter().enumerate() {
            let is_named = g.eq(symbol, number as f64);
            if let Some(unit) = design.enum_called(self.at.level, name)
                && g.literal(is_named) != Some(0.0)
                && let Ok(own) = self.read(unit).into_float()
            {
                value = g.select(g.and(is_named, g.eq(own, g.floor(own))), own, value);
            }
        }
        value
    }
}
