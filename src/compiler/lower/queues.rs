//! Gives a variable that is a queue its ring.

use super::Lowerer;
use crate::ir::Effect;
use crate::language::design::{Purpose, UnitId};
use crate::language::nodes::{FaultMessage, KeepState, Queue, Value};

impl Lowerer<'_> {
    /// `queue` is the variable's `first` value, written out.
    pub(super) fn queue_variable(&mut self, unit: UnitId, first: &Value, queue: &Queue) -> Value {
        let g = self.g;
        let level = self.at.level;
        let slots = queue.new_ring(g, level);
        let fault =
            self.fault(FaultMessage::NotFinite(format!("`{}`", self.design.full_name(unit))));
        let (mut resets, elements) = queue.stores(g, &slots);
        for value in elements {
            let check = Effect::Check { failed: g.not_finite(value), value, fault };
            self.out.first_checks.push((level, check));
        }
        if self.design.unit(unit).purpose == Purpose::Command {
            resets.iter_mut().for_each(|reset| reset.rewrite(|term| self.first(term)));
            resets.into_iter().for_each(|reset| self.add_command_reset(reset));
        }
        let value = Value::typed(first.ty, slots.iter().map(|&slot| g.load(slot)));
        if self.design.has_xml {
            self.add_version(unit, slots[0]);
        }
        self.units.set_slots(unit, slots);
        value
    }
}
