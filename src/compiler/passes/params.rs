//! Leaves open the params that the client will give other values, and binds all others to their own.
//!
//! A sweep opens those that it varies, and an export all that it can. See
//! [`constants`](crate::compiler::lower::parts::constants) for which of them can be.

use rustc_hash::FxHashMap;

use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::constants::Tunable;
use crate::compiler::model::{Fault, Open, Port, Requests};
use crate::ir::walk::Evaluator;
use crate::ir::{ArrayOp, Effect, Graph, Op, Slot, SlotInfo, Storage, Substitution, Term};
use crate::language::design::Purpose;
use crate::language::nodes::FaultMessage;

/// From a longer array of open params, an element is picked in memory and not by a tree of choices.
const LONGEST_CHOICE: usize = 256;

/// What has become of the arrays whose cells are params.
#[derive(Default)]
pub struct Arrays(FxHashMap<Slot, Binding>);

enum Binding {
    /// Its numbers are known, or the host gives them.
    InMemory,
    /// These cells are formulas of open params.
    Formulas(Vec<Term>),
}

impl Arrays {
    /// The cell at an index, if this is such an array.
    pub fn read(&self, g: &Graph, done: &Substitution, array: Slot, index: Term) -> Option<Term> {
        let cells = match self.0.get(&array)? {
            Binding::InMemory => return Some(g.load_at(array, index)),
            Binding::Formulas(cells) => cells,
        };
        if let Some(index) = g.literal(index) {
            return Some(done.of(cells[(index as usize).min(cells.len() - 1)]));
        }
        let cells: Vec<_> = cells.iter().map(|&cell| done.of(cell)).collect();
        if cells.len() < LONGEST_CHOICE {
            return Some(g.choose(index, &cells));
        }
        Some(g.make(Op::Across, &[g.make(Op::Array(ArrayOp::List), &cells), index]))
    }
}

pub fn bind(model: &mut Lowered, requests: &Requests) -> Arrays {
    let mut place = 0;
    for (number, open) in requests.open.iter().enumerate() {
        let Some(open) = open else {
            place += 1;
            continue;
        };
        match slots_for_each_run(model, open) {
            Some(slots) => give(model, &slots, place, open.len()),
            None => model.outputs.params.baked.push(number),
        }
        place += open.len();
    }
    if requests.steering.is_some() {
        for at in 0..model.outputs.ports.inputs.len() {
            let Port { slots, values, .. } = &model.outputs.ports.inputs[at];
            let len = values.len();
            give(model, &slots.clone(), place, len);
            place += len;
        }
    }
    if requests.export.is_some() {
        open_as_ports(model);
    }
    let mut evaluator = Evaluator::default();
    let arrays = fill_arrays(model, &mut evaluator);
    check_assumptions(model, &mut evaluator);
    arrays
}

/// Has the host give a tunable's slot or array, and returns the one that it is to write.
fn opened(g: &Graph, slot: Slot) -> Slot {
    if g.info(slot).len > 1 {
        g.change_slot(slot, |info| {
            info.is_given = true;
            info.first_cells = None;
        });
        return slot;
    }
    let given = g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(None, Storage::Constant) });
    let value = g.load(given);
    g.change_slot(slot, |info| info.initial = Some(value));
    given
}

/// `None` if the code depends on the value, or the host would give another number of elements.
fn slots_for_each_run(model: &Lowered, open: &Open) -> Option<Vec<Slot>> {
    let tunable = match open {
        Open::Seed => Tunable::Seed,
        Open::Param(name) | Open::List(name, _) => Tunable::Param(model.design.param_called(name)?),
    };
    let slots = model.constants.free_slots(tunable)?;
    if slots.iter().map(|&slot| model.g.info(slot).len).sum::<usize>() != open.len() {
        return None;
    }
    Some(slots.iter().map(|&slot| opened(model.g, slot)).collect())
}

/// Has some slots share `len` of the numbers that a run is given, from the place `first` on.
fn give(model: &mut Lowered, slots: &[Slot], first: usize, len: usize) {
    for (at, &slot) in slots.iter().enumerate() {
        model.dynamics.given.push(slot);
        model.outputs.params.open.push((first + at * len / slots.len(), slot));
    }
}

fn open_as_ports(model: &mut Lowered) {
    let g = model.g;
    let design = model.design;
    for unit in design.unit_ids() {
        if design.unit(unit).purpose != Purpose::Param || design.level_of(unit).is_some() {
            continue;
        }
        if model.constants.is_baked(Tunable::Param(unit)) {
            model.outputs.ports.fixed.push(design.full_name(unit));
        }
        let Some(own_slots) = model.constants.free_slots(Tunable::Param(unit)) else { continue };
        let mut values = Vec::new();
        let mut slots = Vec::new();
        for &slot in own_slots {
            let numbers = g.first_cells(slot).into_iter().chain(g.initial(slot));
            values.extend(numbers.filter_map(|term| g.literal(term)));
            slots.push(opened(g, slot));
        }
        let ty = model.units.value(g, unit).ty;
        model.outputs.ports.params.push(Port { name: design.full_name(unit), ty, slots, values });
    }
}

fn fill_arrays(model: &Lowered, evaluator: &mut Evaluator) -> Arrays {
    let g = model.g;
    let mut arrays = Arrays::default();
    for &array in model.constants.arrays() {
        let cells = g.first_cells(array);
        let numbers: Option<Vec<_>> =
            cells.iter().map(|&cell| model.constants.unless_given(evaluator, cell)).collect();
        let binding = if numbers.is_some() { Binding::InMemory } else { Binding::Formulas(cells) };
        g.change_slot(array, |info| {
            info.first_cells = None;
            info.data = numbers.filter(|_| !info.is_given).map(Into::into);
        });
        arrays.0.insert(array, binding);
    }
    arrays
}

/// Has a run fail as it starts if its params break an assumption. That case is then compiled alone.
fn check_assumptions(model: &mut Lowered, evaluator: &mut Evaluator) {
    let is_open = |&condition: &Term| model.constants.unless_given(evaluator, condition).is_none();
    let conditions: Vec<_> = model.constants.assumptions().filter(is_open).collect();
    for failed in conditions {
        let message = FaultMessage::Invalid {
            message: "a param is out of range, or has a value that needs code of its own".into(),
            hint: "run this case alone",
        };
        let node = crate::language::design::node_of(model.g.origin_of(failed));
        let fault = Fault { node, level: None, message }.add_to(&mut model.outputs.messages.faults);
        model
            .dynamics
            .effects
            .first_checks
            .push((None, Effect::Check { failed, value: failed, fault }));
    }
}
