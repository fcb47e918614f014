//! What a BehaviorTree.CPP blackboard has beyond variables: keys with no declared type, keys that
//! are not set, and a count of the writes to each.

use super::Lowerer;
use crate::ir::{Slot, Storage, Term};
use crate::model::design::{Form, Purpose, UnitId};
use crate::nodes::{NodeId, TellTime, Type, Value};

impl Lowerer<'_> {
    /// The first value of a key that the model does not declare.
    pub(super) fn unset_value(&self, node: NodeId) -> Value {
        let ty = self.units[self.design.node(node).unit].ty;
        Value::typed(ty, (0..ty.shape.count()).map(|_| self.g.constant(0.0)))
    }

    /// Counts the writes to a variable. It is negated while the key is not set.
    pub(super) fn add_version(&mut self, unit: UnitId, first_slot: Slot) {
        let first = self.g.constant(f64::from(!self.design.is_undeclared(unit)));
        let version = self.g.slot_from(self.at.level, Storage::Changing, first);
        self.slots.add_version(first_slot, unit, version);
    }

    pub(super) fn version_of(&self, node: NodeId) -> Term {
        let Form::Read(unit) = self.design.node(node).form else { return self.g.constant(1.0) };
        let first_slot = self.units[unit].slots.first();
        match first_slot.and_then(|&slot| self.slots.version(slot)) {
            Some((_, version)) => self.g.load(version),
            // What the plant measures is new on every row.
            None if self.design.unit(unit).purpose == Purpose::Signal => {
                self.g.add(self.row(), 1.0)
            }
            None => self.g.constant(1.0),
        }
    }

    /// An undeclared key takes the type of what is assigned to it.
    pub(super) fn infer_key(&mut self, unit: UnitId, ty: Type) {
        let is_open = self.units[unit].ty == Type::default();
        if is_open && ty != Type::default() && self.design.is_undeclared(unit) {
            self.units.mark_stale(unit);
            self.units.retype(unit, ty);
        }
    }
}
