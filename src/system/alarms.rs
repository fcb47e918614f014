//! Adds what a supervised step needs to notice the features that its stages could pass by.
//!
//! A step of RK4 looks at the rates at three times. A pulse between two of them, or a source that has
//! the same phase at all three, leaves no trace in the states. But the formulas show where such things
//! can be: a *tripwire* is a value whose passing of 0, or of a whole number, or whose haste, is reason to
//! examine the step. Each step adds up what has been tripped to an *alarm*.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::motion::{Motion, Motions};
use super::{EntryPoint, System};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Binary, Effect, Graph, Level, Op, Slot, Storage, Term, Traits, Unary};
use crate::schedule::Effects;

/// From this alarm on, the step is examined.
pub const EXAMINE: f64 = 2.0;
/// From this one on, a state jumps within the step, which only error control can place.
pub const JUMP: f64 = 1e9;
/// A wave or a sawtooth is hasty if it goes through this share of its period in one step.
const HASTY_CYCLES: f64 = 0.3;
/// A staircase is hasty if it takes more than one stair.
const HASTY_STAIRS: f64 = 1.5;
/// A reset that comes true after this share of the step is on time on the next row.
const ON_THE_ROW: f64 = 1.0 - 1e-6;
/// Two ways to compute a memory agree if they differ by less than this share.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tripwire {
    /// The value passes 0. A lone edge shows in the stages, so one that follows the states counts half.
    Zero { is_timed: bool },
    /// The value passes a whole number.
    Whole,
    /// The value changes by more than this in one step.
    Haste(f64),
}

/// A memory's value as error control would have it, kept beside the one that goes by rows.
#[derive(Clone, Copy)]
pub struct Shadow {
    pub slot: Slot,
    /// Where error control would take it from.
    pub pending: Slot,
}

pub struct Alarms {
    pub tripwires: Vec<Tripwire>,
    /// [`EntryPoint::Tripwires`] fills these, which lie side by side.
    pub values: Vec<Slot>,
    pub shadows: Vec<Shadow>,
    /// What the step carries from row to row for all this.
    pub carried: Vec<Slot>,
    /// Done before the stages.
    pub before: Effects,
    /// Done at the last stage. They fill the `levels`, with the alarm of the model and of each group.
    pub at_last_stage: Effects,
    pub levels: Vec<Slot>,
    /// Done once the step stands.
    pub after: Effects,
    /// The rates read how far the time is between two rows, so they know nothing beyond this one.
    pub is_within_row: bool,
    pub asks_neighbours: bool,
}

/// Finds the tripwires in some rates.
struct Finder<'g> {
    g: &'g Graph,
    motions: Motions<'g>,
    /// By level, value, and the sort of tripwire.
    found: IndexMap<(Level, Term, std::mem::Discriminant<Tripwire>), Tripwire>,
}

impl Finder<'_> {
    fn add(&mut self, level: Level, value: Term, tripwire: Tripwire) {
        let level = level.filter(|_| self.g.has(value, Traits::AGENT));
        self.found.entry((level, value, std::mem::discriminant(&tripwire))).or_insert(tripwire);
    }

    /// The value that is 0 where `a` equals `b`, in one form for both orders.
    fn add_edge(&mut self, level: Level, a: Term, b: Term, is_timed: bool) {
        let g = self.g;
        if a != b && ![a, b].iter().any(|&side| g.literal(side).is_some_and(f64::is_infinite)) {
            self.add(level, g.sub(a.max(b), a.min(b)), Tripwire::Zero { is_timed });
        }
    }

    fn search(&mut self, level: Level, rates: Vec<Term>) {
        let g = self.g;
        let mut seen = FxHashSet::default();
        // Each term, and whether a switch reads it.
        let mut waiting: Vec<_> = rates.into_iter().map(|rate| (rate, false)).collect();
        while let Some((term, is_switched)) = waiting.pop() {
            let op = g.op(term);
            if op.is_job() || !self.motions.moves(term) || !seen.insert((term, is_switched)) {
                continue;
            }
            let mut operands = g.operands(term);
            let is_comparison = matches!(op, Op::Binary(op) if op.gives_truth());
            let is_in_table = |term: &Term| matches!(g.op(*term), Op::LoadAt(_));
            if is_comparison && operands.iter().any(is_in_table) {
                // The search of a table tells no more than the index that it finds.
                operands.retain(|operand| !is_in_table(operand));
            } else {
                self.inspect(level, term, is_switched);
            }
            let is_switch = is_comparison || matches!(op, Op::Binary(Binary::Min | Binary::Max));
            waiting.extend(operands.into_iter().map(|operand| (operand, is_switched || is_switch)));
        }
    }

    fn inspect(&mut self, level: Level, term: Term, is_switched: bool) {
        let g = self.g;
        let is_timed = self.motions.of(term) != Motion::Driven;
        let zero = g.constant(0.0);
        match (g.op(term), &g.operands(term)[..]) {
            // In a group, some agent is at an edge all the time.
            (Op::Binary(op), &[a, b]) if op.gives_truth() && (is_timed || level.is_none()) => {
                self.add_edge(level, a, b, is_timed);
            }
            (Op::Binary(Binary::Min | Binary::Max), &[a, b]) if is_timed => {
                self.add_edge(level, a, b, true);
            }
            (Op::Unary(Unary::Abs), &[x]) if is_timed => self.add_edge(level, x, zero, true),
            (Op::Binary(Binary::Remainder), &[a, b]) => {
                let tripwire =
                    if is_timed { Tripwire::Whole } else { Tripwire::Haste(HASTY_CYCLES) };
                self.add(level, g.div(a, b), tripwire);
            }
            (Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round) | Op::LoadAt(_), &[x])
                if is_timed =>
            {
                self.add(level, x, Tripwire::Haste(HASTY_STAIRS));
            }
            (Op::Unary(Unary::Sin | Unary::Cos), &[angle]) => {
                self.add(level, g.mul(angle, 1.0 / TAU), Tripwire::Haste(HASTY_CYCLES));
                if let Some(half_turns) = self.motions.half_turns(term).filter(|_| is_switched) {
                    self.add(level, half_turns, Tripwire::Whole);
                }
            }
            _ => {
                if let Some(centre) = self.motions.centre(term) {
                    self.add_edge(level, centre, zero, true);
                }
            }
        }
    }
}

fn rebuild(g: &Graph) -> impl Fn(Term) -> Step + Copy {
    |term| if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) }
}

/// The terms of each level's alarm.
type Tripped = BTreeMap<Level, Vec<Term>>;

impl System<'_> {
    /// Fills [`EntryPoint::ExactRates`] and [`EntryPoint::Tripwires`].
    pub fn set_alarms(&mut self) -> Alarms {
        let g = self.g;
        let model = self.model;
        let mut motions = Motions::new(g, model);
        let mut alarms = Alarms {
            tripwires: Vec::new(),
            values: Vec::new(),
            shadows: Vec::new(),
            carried: Vec::new(),
            before: Vec::new(),
            at_last_stage: Vec::new(),
            levels: Vec::new(),
            after: Vec::new(),
            is_within_row: !model.between_rows.delays.is_empty(),
            asks_neighbours: motions.asks_neighbours(&model.between_rows.exact_rates),
        };
        let mut tripped = Tripped::new();
        self.watch_resets(&mut motions, &mut tripped);
        let rates = self.add_shadows(&mut alarms, &mut tripped);
        if !rates.iter().eq(model.states.iter().map(|state| &state.rate)) {
            self.define(EntryPoint::ExactRates, vec![self.stores(&self.rates, &rates)]);
        }

        let mut by_level = BTreeMap::<Level, Vec<Term>>::new();
        for (state, rate) in model.states.iter().zip(rates) {
            by_level.entry(g.level(state.slot)).or_default().push(rate);
        }
        let mut finder = Finder { g, motions, found: IndexMap::new() };
        by_level.into_iter().for_each(|(level, rates)| finder.search(level, rates));
        let mut stores = Effects::new();
        for ((level, value, _), tripwire) in finder.found {
            let [shown, last] = [(); 2].map(|()| g.slot(level));
            let (now, alarm) = tripwire.test(g, value, last);
            tripped.entry(level).or_default().push(alarm);
            stores.push((level, Effect::Store(shown, value)));
            alarms.at_last_stage.push((level, Effect::Store(last, now)));
            alarms.tripwires.push(tripwire);
            alarms.values.push(shown);
            alarms.carried.push(last);
        }
        self.define(EntryPoint::Tripwires, vec![stores]);
        self.vectors.push(alarms.values.clone());
        for (level, terms) in tripped {
            let slot = g.slot(level);
            alarms.at_last_stage.push((level, Effect::Store(slot, g.sum(terms))));
            alarms.levels.push(slot);
        }
        alarms
    }

    /// Whether a state can jump between two rows.
    pub fn has_moving_resets(&self) -> bool {
        let mut motions = Motions::new(self.g, self.model);
        self.model.resets_between_rows.iter().any(|reset| motions.moves(reset.condition))
    }

    pub fn asks_neighbours(&self) -> bool {
        let rates: Vec<_> = self.model.states.iter().map(|state| state.rate).collect();
        Motions::new(self.g, self.model).asks_neighbours(&rates)
    }

    fn watch_resets(&self, motions: &mut Motions, tripped: &mut Tripped) {
        let g = self.g;
        let mut just_before = Rewriter::default();
        just_before.set(g.load(self.model.stage), g.constant(ON_THE_ROW));
        for reset in &self.model.resets_between_rows {
            if motions.moves(reset.condition) {
                let rises = just_before.apply(g, super::resets::rises(g, reset), rebuild(g));
                tripped.entry(g.level(reset.state)).or_default().push(g.select(rises, JUMP, 0.0));
            }
        }
    }

    /// Gives a shadow to each memory that a rate depends on. Returns the rates as they read those.
    fn add_shadows(&self, alarms: &mut Alarms, tripped: &mut Tripped) -> Vec<Term> {
        let g = self.g;
        let blocks = &self.model.between_rows;
        if blocks.memories.is_empty() {
            return blocks.exact_rates.clone();
        }
        let varies = |term| g.has(term, Traits::VARYING);
        let read: FxHashSet<_> =
            postorder(g, blocks.exact_rates.iter().copied(), varies).into_iter().collect();
        let memories = blocks.memories.iter().filter(|memory| read.contains(&g.load(memory.slot)));
        let mut shadowed = Rewriter::default();
        // NaN stands for a shadow that has yet to start from its memory.
        let shadows: Vec<_> = memories
            .map(|memory| (memory, g.slot_from(g.level(memory.slot), Storage::Changing, f64::NAN)))
            .collect();
        shadows.iter().for_each(|&(memory, slot)| shadowed.set(g.load(memory.slot), g.load(slot)));
        let mut on_row = Rewriter::default();
        on_row.set(g.load(self.model.stage), g.constant(0.0));

        for (memory, left_limit) in shadows {
            let level = g.level(memory.slot);
            let exact = shadowed.apply(g, memory.exact_next, rebuild(g));
            let from_left = on_row.apply(g, exact, rebuild(g));
            let first = g.select(g.eq(left_limit, left_limit), from_left, memory.pending);
            alarms.before.push((level, Effect::Store(left_limit, first)));
            let last = g.slot(level);
            alarms
                .at_last_stage
                .push((level, Effect::Store(last, g.select(memory.is_live, exact, f64::NAN))));
            let differs = g.lt(g.mul(ROUNDING, g.abs(exact)), g.abs(g.sub(exact, memory.next)));
            tripped.entry(level).or_default().push(g.select(
                g.and(memory.is_live, differs),
                EXAMINE,
                0.0,
            ));
            alarms.after.push((level, Effect::Store(left_limit, g.load(last))));
            alarms.shadows.push(Shadow { slot: left_limit, pending: memory.pending });
            alarms.carried.push(left_limit);
        }
        blocks.exact_rates.iter().map(|&rate| shadowed.apply(g, rate, rebuild(g))).collect()
    }
}

impl Tripwire {
    /// What to keep of the value for the next step, and the alarm given what the `last` step kept.
    fn test(self, g: &Graph, value: Term, last: Slot) -> (Term, Term) {
        let (kept, weight) = match self {
            Self::Haste(most) => {
                return (value, g.mul(EXAMINE, g.lt(most, g.abs(g.sub(value, last)))));
            }
            Self::Zero { is_timed } => {
                (g.lt(0.0, value), if is_timed { EXAMINE } else { EXAMINE / 2.0 })
            }
            Self::Whole => (g.floor(value), EXAMINE),
        };
        (kept, g.mul(weight, g.ne(kept, last)))
    }
}
