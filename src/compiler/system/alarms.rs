//! Adds what a supervised step needs to notice the features that its stages could pass by.
//!
//! Each step adds up what has been [tripped](super::tripwires) to an *alarm*.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::motion::Motions;
use super::tripwires::{Finder, Reader, Tripwire, Watch};
use super::{EntryPoint, System};
use crate::compiler::schedule::Effects;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Effect, Graph, Level, Slot, Storage, Term, Traits};

/// From this alarm on, the step is examined.
pub const EXAMINE: f64 = 2.0;
/// From this one on, the step holds what only error control can place, such as a jump of a state.
pub const JUMP: f64 = 1e9;
/// What happens within this share of a step's ends is on the row.
const ON_THE_ROW: f64 = 1e-6;
/// Two ways to compute a memory agree if they differ by less than this share.
const ROUNDING: f64 = 1e-9;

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

fn rebuild(g: &Graph) -> impl Fn(Term) -> Step + Copy {
    |term| if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) }
}

/// The terms of each level's alarm.
type Tripped = BTreeMap<Level, Vec<Term>>;

impl<'a> System<'a> {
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
        self.watch_what_rows_sample(&mut motions, &mut alarms, &mut tripped);
        let rates = self.add_shadows(&mut alarms, &mut tripped);
        if !rates.iter().eq(model.states.iter().map(|state| &state.rate)) {
            self.define(EntryPoint::ExactRates, vec![self.stores(&self.rates, &rates)]);
        }

        let mut by_level = BTreeMap::<Level, Vec<Term>>::new();
        for (state, rate) in model.states.iter().zip(rates) {
            by_level.entry(g.level(state.slot)).or_default().push(rate);
        }
        let mut finder = Finder::new(g, &mut motions);
        for (level, rates) in by_level {
            // In a group, some agent is at a corner all the time.
            let watch = match level {
                None => Watch::Under(Reader::Corner),
                Some(_) if alarms.asks_neighbours => Watch::Loosely,
                Some(_) => Watch::Under(Reader::Comparison),
            };
            finder.search(level, &rates, watch);
        }
        let mut stores = Effects::new();
        for (level, value, tripwire) in finder.finish() {
            let [shown, last] = [(); 2].map(|()| g.slot(level));
            let now = tripwire.kept(g, value);
            let is_lone = tripwire == Tripwire::Zero { is_lone: true };
            let weight = if is_lone { EXAMINE / 2.0 } else { EXAMINE };
            let alarm = g.mul(weight, tripwire.has_tripped(g, g.load(last), now));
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

    fn rate_terms(&self) -> Vec<Term> {
        self.model.states.iter().map(|state| state.rate).collect()
    }

    /// Whether a state can jump, or a window of time open and close, between two rows.
    pub fn may_act_unseen(&self) -> bool {
        let mut motions = Motions::new(self.g, self.model);
        self.model.resets_between_rows.iter().any(|reset| motions.moves(reset.condition))
            || motions.has_window_of_time(&self.rate_terms())
    }

    pub fn asks_neighbours(&self) -> bool {
        Motions::new(self.g, self.model).asks_neighbours(&self.rate_terms())
    }

    /// Whether the rates are those of people who find their way, as with `walk` and `route`.
    pub fn steers(&self) -> bool {
        Motions::new(self.g, self.model).steers(&self.rate_terms())
    }

    /// The term at this share of the step, with the states as they are.
    fn at_share(&self, share: f64) -> impl FnMut(Term) -> Term {
        let g = self.g;
        let mut rewriter = Rewriter::default();
        rewriter.set(g.load(self.model.stage), g.constant(share));
        move |term| rewriter.apply(g, term, rebuild(g))
    }

    /// A reset's condition and a dead time's input are read on rows alone, so no examination could tell
    /// what they have missed in between.
    fn watch_what_rows_sample(
        &self,
        motions: &mut Motions<'a>,
        alarms: &mut Alarms,
        tripped: &mut Tripped,
    ) {
        let g = self.g;
        let resets = self.model.resets_between_rows.iter();
        let delays = self.model.between_rows.delays.iter();
        let sampled = resets
            .map(|it| (g.level(it.state), it.condition, it.is_live))
            .chain(delays.map(|it| (g.level(it.value), it.input, it.is_live)));
        let watch =
            if alarms.asks_neighbours { Watch::Loosely } else { Watch::Under(Reader::Comparison) };
        let mut after_row = self.at_share(ON_THE_ROW);
        let mut before_row = self.at_share(1.0 - ON_THE_ROW);
        for (level, term, is_live) in sampled {
            let mut finder = Finder::new(g, motions);
            finder.search(level, &[term], watch);
            for (_, value, tripwire) in finder.finish() {
                let kept = tripwire.kept(g, value);
                let first = g.slot(level);
                alarms.before.push((level, Effect::Store(first, after_row(kept))));
                let has_tripped = tripwire.has_tripped(g, g.load(first), before_row(kept));
                let alarm = g.select(g.and(is_live, has_tripped), JUMP, 0.0);
                tripped.entry(level).or_default().push(alarm);
            }
        }
    }

    fn watch_resets(&self, motions: &mut Motions, tripped: &mut Tripped) {
        let g = self.g;
        let mut before_row = self.at_share(1.0 - ON_THE_ROW);
        for reset in &self.model.resets_between_rows {
            if motions.moves(reset.condition) {
                let rises = before_row(super::resets::rises(g, reset));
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
        let mut on_row = self.at_share(0.0);

        for (memory, left_limit) in shadows {
            let level = g.level(memory.slot);
            let exact = shadowed.apply(g, memory.exact_next, rebuild(g));
            let from_left = on_row(exact);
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
