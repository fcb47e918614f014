//! Adds what a supervised step needs to notice the features that its stages could pass by.
//!
//! Each step sums up what has been [tripped](super::tripwires) in an *alarm*. A tripwire on a function
//! of the time cannot trip before that function has had time to get there, so it *sleeps* until then,
//! and costs nothing on the rows between.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::motion::{Motions, are_gentle, greatest_change};
use super::rewriting::{Substitution, varying_terms};
use super::tripwires::{Finder, Reader, Tripwire, Watch, Watched};
use super::{EntryPoint, System};
use crate::compiler::schedule::Effects;
use crate::ir::{Effect, Graph, Level, Slot, Storage, Term};

/// From this alarm on, the step is examined.
pub const EXAMINE: f64 = 2.0;
/// From this one on, the step holds what only error control can place, such as a jump of a state.
pub const JUMP: f64 = 1e9;
/// What happens within this share of a step's ends is on the row.
const ON_THE_ROW: f64 = 1e-6;
/// Two ways to compute a memory agree if they differ by less than this share.
const ROUNDING: f64 = 1e-9;
/// A tripwire sleeps for this share of the rows in which it cannot trip. The rest covers rounding.
const SLEPT_SHARE: f64 = 0.99;

/// A memory's value as error control would have it, kept beside the one that goes by rows.
#[derive(Clone, Copy)]
pub struct Shadow {
    pub slot: Slot,
    /// Where error control would take it from.
    pub pending: Slot,
}

/// The tripwires that sleep.
pub struct Sleepers {
    /// The row from which they are tested again, before its step.
    pub wake: Slot,
    /// Whether one trips in the coming step.
    pub trips: Term,
    /// What they keep of that test, and the next row to wake on.
    pub stores: Effects,
}

#[derive(Default)]
pub struct Alarms {
    pub tripwires: Vec<Tripwire>,
    /// [`EntryPoint::Tripwires`] fills these, which lie side by side.
    pub values: Vec<Slot>,
    pub shadows: Vec<Shadow>,
    pub sleepers: Option<Sleepers>,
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

/// The conditions that raise the alarm of the model, or of an agent.
#[derive(Default)]
struct Causes {
    jumps: Vec<Term>,
    examinations: Vec<Term>,
    /// It takes two of these for an examination.
    lone_edges: Vec<Term>,
}

impl Causes {
    fn alarm(self, g: &Graph) -> Term {
        let of_edges = g.sum(self.lone_edges);
        let otherwise = g.select(any(g, self.examinations), EXAMINE, of_edges);
        g.select(any(g, self.jumps), JUMP, otherwise)
    }
}

/// Whether any of the conditions holds.
pub fn any(g: &Graph, conditions: impl IntoIterator<Item = Term>) -> Term {
    conditions.into_iter().fold(g.constant(0.0), |any, condition| g.or(any, condition))
}

struct Builder<'s, 'a> {
    system: &'s System<'a>,
    g: &'a Graph,
    motions: Motions<'a>,
    alarms: Alarms,
    causes: BTreeMap<Level, Causes>,
}

impl<'a> System<'a> {
    /// Fills [`EntryPoint::ExactRates`] and [`EntryPoint::Tripwires`]. Every step is a jump if
    /// `always_jumps` holds.
    pub fn set_alarms(&mut self, always_jumps: Term) -> Alarms {
        let g = self.g;
        let blocks = &self.model.continuous.between_rows;
        let mut motions = Motions::new(g, self.model);
        let alarms = Alarms {
            is_within_row: !blocks.delays.is_empty(),
            asks_neighbours: motions.asks_neighbours(&blocks.exact_rates),
            ..Alarms::default()
        };
        let mut builder = Builder { system: self, g, motions, alarms, causes: BTreeMap::new() };
        if g.literal(always_jumps) != Some(0.0) {
            builder.causes_of(None).jumps.push(always_jumps);
        }
        builder.watch_resets();
        builder.watch_what_rows_sample();
        let rates = builder.add_shadows();
        let tripwire_stores = builder.watch_rates(&rates);

        let Builder { mut alarms, causes, .. } = builder;
        for (level, causes) in causes {
            let slot = g.slot(level);
            alarms.at_last_stage.push((level, Effect::Store(slot, causes.alarm(g))));
            alarms.levels.push(slot);
        }
        if rates != self.rate_terms() {
            self.define(EntryPoint::ExactRates, vec![self.stores(&self.rates, &rates)]);
        }
        self.define(EntryPoint::Tripwires, vec![tripwire_stores]);
        self.keep_together(alarms.values.clone());
        alarms
    }

    /// Whether a state can jump, or a window of time open and close, between two rows.
    pub fn may_act_unseen(&self) -> bool {
        let mut motions = Motions::new(self.g, self.model);
        self.model.continuous.resets_between_rows.iter().any(|reset| motions.moves(reset.condition))
            || motions.has_window_of_time(&self.rate_terms())
    }

    pub fn asks_neighbours(&self) -> bool {
        Motions::new(self.g, self.model).asks_neighbours(&self.rate_terms())
    }

    /// Whether the rates are those of people who find their way, as with `walk` and `route`.
    pub fn steers(&self) -> bool {
        Motions::new(self.g, self.model).steers(&self.rate_terms())
    }

    /// Whether only their rates move the states, and those [are gentle](are_gentle). A step that is
    /// very accurate then vouches for the next few.
    pub fn is_gentle(&self) -> bool {
        let model = self.model;
        let mut inputs: FxHashSet<_> =
            model.continuous.states.iter().map(|state| state.slot).collect();
        let is_free = model.continuous.resets.is_empty()
            && model.continuous.states.iter().all(|state| state.bounds.is_none())
            && self.written_on_rows().is_disjoint(&inputs);
        inputs.extend([model.row, model.stage]);
        is_free && are_gentle(self.g, &self.rate_terms(), &inputs)
    }
}

impl Builder<'_, '_> {
    fn causes_of(&mut self, level: Level) -> &mut Causes {
        self.causes.entry(level).or_default()
    }

    fn watch_resets(&mut self) {
        let g = self.g;
        let mut before_row = self.system.at_share(1.0 - ON_THE_ROW);
        for reset in &self.system.model.continuous.resets_between_rows {
            if self.motions.moves(reset.condition) {
                let rises = before_row.apply(super::resets::rises(g, reset));
                self.causes_of(g.level(reset.state)).jumps.push(rises);
            }
        }
    }

    /// A reset's condition and a dead time's input are read on rows alone, so no examination could tell
    /// what they have missed in between.
    fn watch_what_rows_sample(&mut self) {
        let model = self.system.model;
        for reset in &model.continuous.resets_between_rows {
            self.watch_sampled(self.g.level(reset.state), reset.condition, reset.is_live);
        }
        for delay in &model.continuous.between_rows.delays {
            self.watch_sampled(self.g.level(delay.value), delay.input, delay.is_live);
        }
    }

    fn watch_sampled(&mut self, level: Level, term: Term, is_live: Term) {
        let g = self.g;
        let watch = self.watch_in_groups();
        let mut after_row = self.system.at_share(ON_THE_ROW);
        let mut before_row = self.system.at_share(1.0 - ON_THE_ROW);
        let mut finder = Finder::new(g, &mut self.motions);
        finder.search(level, &[term], watch);
        for Watched { value, tripwire, .. } in finder.finish() {
            let kept = tripwire.kept(g, value);
            let first = g.slot(level);
            self.alarms.before.push((level, Effect::Store(first, after_row.apply(kept))));
            let has_tripped = tripwire.has_tripped(g, g.load(first), before_row.apply(kept));
            self.causes_of(level).jumps.push(g.and(is_live, has_tripped));
        }
    }

    /// In a group, some agent is at a corner all the time, and in a crowd at an edge too.
    fn watch_in_groups(&self) -> Watch {
        if self.alarms.asks_neighbours { Watch::Loosely } else { Watch::Under(Reader::Comparison) }
    }

    /// Gives a shadow to each memory that a rate depends on. Returns the rates as they read those.
    fn add_shadows(&mut self) -> Vec<Term> {
        let g = self.g;
        let blocks = &self.system.model.continuous.between_rows;
        if blocks.memories.is_empty() {
            return blocks.exact_rates.clone();
        }
        let read = FxHashSet::from_iter(varying_terms(g, blocks.exact_rates.iter().copied()));
        let mut shadowed = Substitution::new(g);
        let mut shadows = Vec::new();
        for memory in blocks.memories.iter().filter(|memory| read.contains(&g.load(memory.slot))) {
            // NaN stands for a shadow that has yet to start from its memory.
            let shadow = g.slot_from(g.level(memory.slot), Storage::Changing, f64::NAN);
            shadowed.set(g.load(memory.slot), g.load(shadow));
            shadows.push((memory, shadow));
        }

        let mut on_row = self.system.at_share(0.0);
        for (memory, shadow) in shadows {
            let level = g.level(memory.slot);
            let exact = shadowed.apply(memory.exact_next);
            let has_started = g.eq(shadow, shadow);
            let first = g.select(has_started, on_row.apply(exact), memory.pending);
            self.alarms.before.push((level, Effect::Store(shadow, first)));

            let left_limit = g.slot(level);
            let if_live = g.select(memory.is_live, exact, f64::NAN);
            self.alarms.at_last_stage.push((level, Effect::Store(left_limit, if_live)));
            let differs = g.lt(g.mul(ROUNDING, g.abs(exact)), g.abs(g.sub(exact, memory.next)));
            self.causes_of(level).examinations.push(g.and(memory.is_live, differs));

            self.alarms.after.push((level, Effect::Store(shadow, g.load(left_limit))));
            self.alarms.shadows.push(Shadow { slot: shadow, pending: memory.pending });
            self.alarms.carried.push(shadow);
        }
        blocks.exact_rates.iter().map(|&rate| shadowed.apply(rate)).collect()
    }

    /// Sets the tripwires of the states' `rates`. Returns the stores that show their values.
    fn watch_rates(&mut self, rates: &[Term]) -> Effects {
        let g = self.g;
        let mut by_level = BTreeMap::<Level, Vec<Term>>::new();
        for (state, &rate) in self.system.model.continuous.states.iter().zip(rates) {
            by_level.entry(g.level(state.slot)).or_default().push(rate);
        }
        let in_groups = self.watch_in_groups();
        let mut finder = Finder::new(g, &mut self.motions);
        for (level, rates) in by_level {
            let watch = if level.is_none() { Watch::Under(Reader::Corner) } else { in_groups };
            finder.search(level, &rates, watch);
        }
        let all = finder.finish();

        let is_lone = |watched: &Watched| watched.tripwire == Tripwire::Zero { is_lone: true };
        let can_pair_edges = all.iter().filter(|watched| is_lone(watched)).count() > 1;
        let mut stores = Effects::new();
        let mut sleepers = Vec::new();
        for watched in all {
            let Watched { level, value, tripwire } = watched;
            let shown = g.slot(level);
            stores.push((level, Effect::Store(shown, value)));
            self.alarms.tripwires.push(tripwire);
            self.alarms.values.push(shown);
            if level.is_none()
                && let Some(change) = greatest_change(g, value, self.system.time_in_rows())
            {
                sleepers.push((watched, change));
            } else if !is_lone(&watched) {
                let has_tripped = self.test_at_last_stage(watched);
                self.causes_of(level).examinations.push(has_tripped);
            } else if can_pair_edges {
                let has_tripped = self.test_at_last_stage(watched);
                self.causes_of(level).lone_edges.push(has_tripped);
            }
        }
        if !sleepers.is_empty() {
            self.alarms.sleepers = Some(self.put_to_sleep(&sleepers));
        }
        stores
    }

    /// Whether a tripwire has tripped since the last stage of the step before.
    fn test_at_last_stage(&mut self, Watched { level, value, tripwire }: Watched) -> Term {
        let g = self.g;
        let before = g.slot(level);
        let now = tripwire.kept(g, value);
        self.alarms.at_last_stage.push((level, Effect::Store(before, now)));
        self.alarms.carried.push(before);
        tripwire.has_tripped(g, g.load(before), now)
    }

    /// Each tripwire comes with the most by which its value can change in a row.
    fn put_to_sleep(&mut self, sleepers: &[(Watched, Term)]) -> Sleepers {
        let g = self.g;
        let mut at_end = self.system.at_share(1.0);
        let mut stores = Effects::new();
        let mut trips = Vec::new();
        let mut quiet_rows = g.constant(f64::INFINITY);
        for &(Watched { value, tripwire, .. }, change) in sleepers {
            let value = at_end.apply(value);
            let before = g.slot(None);
            let now = tripwire.kept(g, value);
            stores.push((None, Effect::Store(before, now)));
            self.alarms.carried.push(before);

            let own_rows = tripwire.quiet_rows(g, value, change);
            let mut has_tripped = tripwire.has_tripped(g, g.load(before), now);
            // A value that is too slow for haste has merely gone on while it slept.
            if let Tripwire::Haste(_) = tripwire {
                has_tripped = g.and(g.not(own_rows), has_tripped);
            }
            trips.push(has_tripped);
            quiet_rows = g.min(own_rows, quiet_rows);
        }
        let wake = g.slot(None);
        let next = g.add(self.system.model.row, g.mul(SLEPT_SHARE, quiet_rows));
        stores.push((None, Effect::Store(wake, next)));
        self.alarms.carried.push(wake);
        Sleepers { wake, trips: any(g, trips), stores }
    }
}
