//! Lowers the units at which the model is [opened](Opening) to its host.

use super::Lowerer;
use crate::compiler::model::Port;
use crate::ir::{Effect, Level, Origin, Slot, SlotInfo, Storage};
use crate::language::design::{Opening, UnitId};
use crate::language::nodes::{FaultMessage, KeepState, Queue, Value};

impl Lowerer<'_> {
    /// What the readers of a unit get in place of the value that the model gives it.
    pub(super) fn opened(&mut self, unit: UnitId, value: Value) -> Value {
        let Some(&opening) = self.design.openings.get(&unit) else { return value };
        let value = Queue::written_out(self.g, value);
        match opening {
            Opening::Input | Opening::Searched => self.input_port(unit, &value),
            Opening::Probe => self.probed(unit, &value),
            Opening::LoopBreak => {
                let cut = self.cut_from_derivatives(&value);
                self.analysis.returning = Some(value);
                self.probed(unit, &cut)
            }
        }
    }

    /// The slots of a unit that is an input of a search.
    pub(super) fn searched_slots(&self, unit: UnitId) -> Option<&[Slot]> {
        if self.design.openings.get(&unit) != Some(&Opening::Searched) {
            return None;
        }
        let name = self.design.unit(unit).name.as_str();
        let port = self.outputs.ports.inputs.iter().find(|port| port.name == name)?;
        Some(&port.slots)
    }

    /// A loop needs one slot, with a cell for each element.
    fn level_of_slots(&mut self, value: &Value) -> Level {
        value.is_loop().then(|| self.loop_builder().group_of(value.ty.shape))
    }

    fn input_port(&mut self, unit: UnitId, value: &Value) -> Value {
        let g = self.g;
        let name = self.design.unit(unit).name.as_str().to_owned();
        let level = self.level_of_slots(value);
        let fault =
            self.state_builder().fault(FaultMessage::NotFinite(format!("the input `{name}`")));
        let mut slots = Vec::new();
        let given = value.map(|_| {
            let slot =
                g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(level, Storage::Changing) });
            let check = Effect::Check { failed: g.not_finite(slot), value: g.load(slot), fault };
            self.dynamics.effects.before_ticks.push((level, check));
            slots.push(slot);
            g.load(slot)
        });
        let values = vec![0.0; value.ty.shape.count()];
        self.outputs.ports.inputs.push(Port { name, ty: value.ty, slots, values });
        given
    }

    /// Adds a slot that stays 0 to each element, so that derivatives can be taken with respect to it.
    fn probed(&mut self, unit: UnitId, value: &Value) -> Value {
        let g = self.g;
        let level = self.level_of_slots(value);
        let probes = value.map(|_| {
            let slot = g.slot(level);
            self.states.observers.insert(slot);
            g.load(slot)
        });
        let sums = value.terms.iter().zip(&probes.terms).map(|(&term, &probe)| g.add(term, probe));
        let sums = Value::typed(value.ty, sums);
        self.analysis.probes.insert(unit, probes);
        sums
    }

    /// What is held has no derivative, so this cuts a loop and keeps the value.
    fn cut_from_derivatives(&mut self, value: &Value) -> Value {
        let g = self.g;
        let elements = self.level_of_slots(value).map(|group| (group, value.ty.shape));
        let mut state = self.state_builder();
        state.at.elements = elements;
        // The hold belongs to no block, so nothing warns of this cut.
        let origin = g.origin.replace(Origin::NONE);
        let cut = value.map(|term| g.select(state.time.is_steady, state.held(term), term));
        g.origin.set(origin);
        cut
    }
}
