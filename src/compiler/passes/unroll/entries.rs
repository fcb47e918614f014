//! Repeats, for each element, the entries of a model that stand for all elements of a loop.

use rustc_hash::FxHashMap;

use super::Unrolled;
use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::states::StateTable;
use crate::compiler::model::{BetweenRows, ContinuousState, Dynamics};
use crate::compiler::passes::rewrite::terms_of_state;
use crate::ir::{Effect, Graph, Level, Slot, Term};
use crate::language::nodes::{Lag, Value};

/// Turns a copy of an entry into that of one element.
#[derive(Clone, Copy)]
struct Element<'a> {
    g: &'a Graph,
    unrolled: &'a Unrolled,
    level: Level,
    index: usize,
}

impl Element<'_> {
    fn terms<'t>(self, terms: impl IntoIterator<Item = &'t mut Term>) {
        for term in terms {
            *term = self.unrolled.element(self.g, self.level, *term, self.index);
        }
    }

    fn slots<'s>(self, slots: impl IntoIterator<Item = &'s mut Slot>) {
        for slot in slots {
            *slot = self.unrolled.slot(*slot, self.index);
        }
    }
}

#[derive(Clone, Copy)]
struct Repeater<'a> {
    g: &'a Graph,
    unrolled: &'a Unrolled,
}

impl Repeater<'_> {
    fn list<T: Clone>(
        self,
        list: &mut Vec<T>,
        level_of: impl Fn(&T) -> Level,
        adjust: impl Fn(&mut T, Element),
    ) {
        for entry in std::mem::take(list) {
            let level = level_of(&entry);
            let Some(size) = self.unrolled.size(level) else {
                list.push(entry);
                continue;
            };
            for index in 0..size {
                let mut own = entry.clone();
                adjust(&mut own, Element { g: self.g, unrolled: self.unrolled, level, index });
                list.push(own);
            }
        }
    }

    fn map<T: Clone>(self, map: &mut FxHashMap<Slot, T>, adjust: impl Fn(&mut T, Element)) {
        let mut entries: Vec<_> = map.drain().collect();
        self.list(
            &mut entries,
            |entry| self.g.level(entry.0),
            |(slot, value), element| {
                element.slots([slot]);
                adjust(value, element);
            },
        );
        map.extend(entries);
    }

    fn slots(self, slots: &mut Vec<Slot>) {
        self.list(slots, |&slot| self.g.level(slot), |slot, element| element.slots([slot]));
    }

    fn states(self, states: &mut Vec<ContinuousState>) {
        self.list(
            states,
            |state| self.g.level(state.slot),
            |state, element| {
                element.terms(terms_of_state(state));
                element.slots([&mut state.slot]);
            },
        );
        states.sort_by_key(|state| state.slot);
    }

    fn value(self, value: &mut Value) {
        let count = value.ty.shape.count();
        let group = self.unrolled.sizes.iter().find(|&(_, &size)| size == count);
        if let Some((&group, _)) = group
            && value.is_loop()
        {
            let all = value.terms[0];
            value.terms =
                (0..count).map(|at| self.unrolled.element(self.g, Some(group), all, at)).collect();
        }
    }

    fn dynamics(self, dynamics: &mut Dynamics) {
        let g = self.g;
        for list in dynamics.effects.lists_mut() {
            self.list(
                list,
                |entry| entry.0,
                |(level, effect), element| {
                    *level = None;
                    match effect {
                        Effect::Store(slot, value) => {
                            element.slots([slot]);
                            element.terms([value]);
                        }
                        Effect::StoreAt { array, index, value } => {
                            element.slots([array]);
                            element.terms([index, value]);
                        }
                        Effect::Check { failed, value, .. } => element.terms([failed, value]),
                    }
                },
            );
        }
        for copies in [&mut dynamics.effects.before_stages, &mut dynamics.effects.after_stages] {
            self.list(
                copies,
                |copy| g.level(copy.0),
                |(to, from), element| element.slots([to, from]),
            );
        }
        self.states(&mut dynamics.continuous.states);
        self.list(
            &mut dynamics.continuous.resets,
            |reset| g.level(reset.state),
            |reset, element| {
                element.terms(reset.terms_mut());
                element.slots([&mut reset.state, &mut reset.was_true]);
            },
        );
        self.between_rows(&mut dynamics.continuous.between_rows);
    }

    fn between_rows(self, blocks: &mut BetweenRows) {
        let g = self.g;
        self.list(
            &mut blocks.memories,
            |memory| g.level(memory.slot),
            |memory, element| {
                element.terms([&mut memory.next, &mut memory.exact_next]);
                element.slots([&mut memory.slot, &mut memory.pending]);
            },
        );
        self.list(
            &mut blocks.turning,
            |entry| entry.0,
            |(level, term), element| {
                *level = None;
                element.terms([term]);
            },
        );
        self.list(
            &mut blocks.peaks,
            |peak| g.level(peak.greatest),
            |peak, element| {
                element.terms([&mut peak.term]);
                element.slots([&mut peak.greatest]);
            },
        );
        self.list(
            &mut blocks.delays,
            |delay| g.level(delay.value),
            |delay, element| {
                let ring = &mut delay.ring;
                element.terms([&mut delay.input]);
                element.slots([
                    &mut delay.value,
                    &mut delay.slope,
                    &mut delay.anchor,
                    &mut delay.is_known,
                ]);
                element.slots([&mut ring.head, &mut ring.filled, &mut ring.past]);
                element.slots([&mut ring.on_rows, &mut ring.before_rows]);
            },
        );
    }

    fn table(self, table: &mut StateTable) {
        for slots in table.solved.values_mut().chain(table.sampled.values_mut()) {
            self.slots(slots);
        }
        self.states(&mut table.sampled_states);
        self.map(&mut table.increments, |term, element| element.terms([term]));
        self.map(&mut table.bounds, |(lower, upper), element| element.terms([lower, upper]));
        self.map(&mut table.migrations, |_, _| {});
        let observers: Vec<_> =
            table.observers.iter().flat_map(|&slot| self.unrolled.slots(self.g, slot)).collect();
        table.observers.extend(observers);
        self.list(
            &mut table.links,
            |marked| marked.level,
            |marked, element| {
                let link = &mut marked.link;
                marked.level = None;
                element.terms([
                    &mut link.input,
                    &mut link.output,
                    &mut marked.wire,
                    &mut marked.held,
                ]);
                element.slots(&mut link.past);
                if let Lag::Time(time) | Lag::Mean(time) = &mut link.lag {
                    element.terms([time]);
                }
            },
        );
    }
}

pub fn repeat(model: &mut Lowered, unrolled: &Unrolled) {
    let repeater = Repeater { g: model.g, unrolled };
    repeater.dynamics(&mut model.dynamics);
    repeater.table(&mut model.states);
    for port in &mut model.outputs.ports.inputs {
        repeater.slots(&mut port.slots);
    }
    let of_units = model.units.iter_mut().filter_map(|unit| unit.value.as_mut());
    for value in
        of_units.chain(model.analysis.probes.values_mut()).chain(&mut model.analysis.returning)
    {
        repeater.value(value);
    }
}
