//! Blocks' state: when it is live, when it samples, and when it restarts.
//!
//! A *region* is a set of blocks that control reaches together, such as those under one `enabled`. It is
//! *live* while control reaches it: only then do its blocks take samples, and does the solver move them.
//!
//! In `signals`, samples are taken when the row settles. In a tree, each outermost block is a
//! *subdiagram*. Its samples are taken as soon as it has returned, and it stamps the row to show that it
//! was reached.
//!
//! A discrete state is two slots: its value, and the *pending* one that it takes on for the next row.

mod between_rows;
mod regions;
mod sampled;
mod table;

pub use regions::{PeriodicRegion, Region, RegionId, Regions};
pub use sampled::OpenState;
pub use table::{Guess, MarkedLink, StateTable};

use super::code::CodeBuilder;
use super::constants::Constants;
use crate::compiler::lower::arrivals::Arrival;
use crate::compiler::lower::context::{Context, Mode};
use crate::compiler::model::{ContinuousState, Dynamics, Fault, Memory, Reset};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{
    Effect, FaultId, Graph, Level, Op, Slot, SlotInfo, SlotRole, Statement, Storage, Term, Traits,
};
use crate::language::nodes::{
    Delayed, EmitCode, EvaluateConstants, FaultMessage, Feedthrough, KeepState, Lag, Link,
    Migration, NodeId, Schedule, StateCell, Timebase,
};
use crate::language::{Design, MOST_CELLS, too_much_state};

/// When the model, or an agent of a group, is there and ticks.
#[derive(Clone, Copy)]
pub struct Presence {
    pub active: Term,
    /// The number of rows from one tick to the next.
    pub period: f64,
    /// Holds the row of the latest tick.
    pub last_tick: Slot,
    /// Only for a group with a `source`.
    pub arrival: Option<Arrival>,
}

/// Makes state for the node that is being lowered.
pub struct StateBuilder<'s, 'a> {
    pub design: &'a Design,
    pub g: &'a Graph,
    pub at: Context,
    pub time: Timebase,
    pub owner: Presence,
    pub regions: &'s mut Regions,
    pub table: &'s mut StateTable,
    pub dynamics: &'s mut Dynamics,
    pub code: &'s mut CodeBuilder,
    pub constants: &'s mut Constants<'a>,
    pub faults: &'s mut Vec<Fault>,
}

impl StateBuilder<'_, '_> {
    pub fn region(&self) -> Region {
        self.regions.at(&self.at)
    }

    pub fn fault(&mut self, message: FaultMessage) -> FaultId {
        Fault { node: Some(self.at.node), level: self.at.level, message }.add_to(self.faults)
    }

    /// The part of the present region that is ticked only where a condition holds.
    pub fn region_under(&mut self, condition: Term) -> Option<RegionId> {
        let g = self.g;
        if g.literal(condition) == Some(1.0) {
            return self.at.region;
        }
        let Region { is_subdiagram, sampling, live, rows, periodic, .. } = self.region();
        let inner = Region::of_signals(g.and(sampling, condition), g.and(live, condition), rows);
        Some(self.regions.add(Region { is_subdiagram, periodic, ..inner }))
    }

    /// The region of the input of a `sampled`. Its states move and restart with those around it.
    pub fn periodic_region(
        &mut self,
        root: NodeId,
        Schedule { rows, offset }: Schedule,
    ) -> RegionId {
        let g = self.g;
        let outer = self.region();
        let now = self.time.row;
        let latest = g.add(g.mul(g.floor(g.div(g.sub(now, offset), rows)), rows), offset);
        let has_started = if offset > 0.0 { g.le(offset, now) } else { g.constant(1.0) };
        // A sample that falls between two ticks of a tree belongs to the later one.
        let mut is_due = g.lt(g.sub(now, latest), outer.rows);
        if let Some(arrival) = self.owner.arrival {
            // A newcomer makes up for the latest sample, or it would have none to show.
            let is_new = g.and(g.le(0.0, arrival.row), g.lt(g.sub(now, arrival.row), outer.rows));
            is_due = g.or(is_due, is_new);
        }
        let row = g.max(latest, 0.0);
        let time = self.time.clock.time_term(g, row);
        let region = Region {
            sampling: g.and(outer.sampling, g.and(has_started, is_due)),
            rows,
            periodic: Some(PeriodicRegion { root, offset, row, time }),
            stamp: None,
            moves: Some(g.and(self.moves(), g.or(has_started, self.time.is_steady))),
            restarting: self.at.restarts.then(|| self.restarting()),
            ..outer
        };
        self.regions.add(region)
    }

    /// Has an effect take place when the blocks here sample.
    pub fn sample(&mut self, effect: Effect) {
        if self.region().is_subdiagram && self.code.subdiagram().is_some() {
            return self.code.defer(effect);
        }
        let level = effect.target().and_then(|slot| self.g.level(slot));
        self.dynamics.effects.settle.push((level.or(self.at.level), effect));
    }

    /// Runs `body` for what all elements of the present block share.
    fn for_all_elements(&mut self, body: impl FnOnce(&mut Self) -> Term) -> Term {
        let elements = self.at.elements.take();
        let term = body(self);
        self.at.elements = elements;
        term
    }

    /// In a subdiagram: the row on which this region was last reached, or -1.
    fn stamp(&mut self) -> Slot {
        if let Some(stamp) = self.region().stamp {
            return stamp;
        }
        let stamp = self.g.slot_from(self.at.level, Storage::Changing, -1.0);
        self.g.called("last row", stamp);
        let latest = self.g.select(self.region().sampling, self.dynamics.row, stamp);
        self.sample(Effect::Store(stamp, latest));
        *self.regions.at_mut(&self.at).stamp.insert(stamp)
    }

    /// Whether the solver moves the states here during the coming step.
    fn moves(&mut self) -> Term {
        let g = self.g;
        let region = self.region();
        let Presence { active, last_tick, .. } = self.owner;
        let moves = match region.moves {
            Some(moves) => moves,
            None if region.is_subdiagram => g.and(active, g.eq(self.stamp(), last_tick)),
            None if region.live == active => region.live,
            None => self.for_all_elements(|this| this.held(region.live)),
        };
        *self.regions.at_mut(&self.at).moves.insert(moves)
    }

    /// Whether the blocks here are live again, after a time in which they were not.
    fn restarting(&mut self) -> Term {
        let g = self.g;
        let region = self.region();
        let restarting = match region.restarting {
            Some(restarting) => restarting,
            None if region.is_subdiagram => {
                let stamp = self.stamp();
                let tick_before = g.sub(self.dynamics.row, region.rows);
                g.and(region.sampling, g.and(g.le(0.0, stamp), g.lt(stamp, tick_before)))
            }
            None if g.literal(region.live).is_some() => g.constant(0.0),
            None => self.for_all_elements(|this| {
                let (was_live, is_live) = this.slot_with_pending(g.constant(1.0));
                this.sample(Effect::Store(is_live, region.live));
                g.and(region.live, g.not(was_live))
            }),
        };
        *self.regions.at_mut(&self.at).restarting.insert(restarting)
    }

    /// The value of a state, which `restart` may just have sent back to `initial`.
    fn value_after_restart(&mut self, slot: Slot, initial: Term) -> Term {
        let g = self.g;
        let kept = g.load(slot);
        if !self.at.restarts {
            return kept;
        }
        let value = g.select(self.restarting(), self.first(initial), kept);
        if self.region().is_subdiagram {
            self.code.emit(Statement::store(slot, value));
            return kept;
        }
        // Settling must not write what it reads, so the value is copied in before the stages.
        let settled = g.called("restarted", g.slot(self.at.slot_level()));
        self.sample(Effect::Store(settled, value));
        self.dynamics.effects.before_stages.push((slot, settled));
        g.phased(value, value, kept)
    }

    /// Counts the floats of state that a block keeps for each agent, and refuses a place that can have none.
    fn reserve(&mut self, cells: usize) -> Result<()> {
        let (place, hint) = match self.at.mode {
            Mode::Running => {
                let agents = self.dynamics.size(self.at.slot_level()).max(1);
                self.regions.cells =
                    self.regions.cells.saturating_add(cells.saturating_mul(agents));
                return if self.regions.cells > MOST_CELLS {
                    Err(too_much_state())
                } else {
                    Ok(())
                };
            }
            Mode::First => ("a constant or a first value", "move it to `signals`"),
            Mode::Pair(_) => (
                "a query or a reduction over agents",
                "give it a name under the group's `signals`, and read that",
            ),
        };
        let kind = self.design.kind(self.at.node).map_or("this", |kind| kind.name);
        let message = format!("`{kind}` has state, and so cannot be part of {place}");
        Err(Diagnostic::plain(message).hint(hint))
    }

    /// A slot, and the one from which it takes its next value.
    pub fn slot_with_pending(&mut self, initial: Term) -> (Slot, Slot) {
        let slot = self.past(initial);
        let pending = self.g.with_role(SlotRole::NextOf(slot), self.past(initial));
        if self.region().is_subdiagram {
            self.code.before_tree(self.at.level).push(Effect::Store(slot, self.g.load(pending)));
        } else {
            self.dynamics.effects.after_stages.push((slot, pending));
        }
        (slot, pending)
    }

    fn state_fault(&mut self) -> FaultId {
        let name = self.design.full_name(self.design.node(self.at.node).unit);
        self.fault(FaultMessage::NotFinite(format!("the state of `{name}`")))
    }

    fn add_reset(&mut self, state: Slot, condition: Term, to: Term, needs_rise: bool) {
        // A condition that holds from the start is no rise.
        let was_true = self.g.slot_from(self.at.slot_level(), Storage::Changing, 1.0);
        self.g.called("reset was true", was_true);
        let is_live = self.moves();
        let is_sampled = self.time.is_periodic;
        let reset = Reset {
            state,
            condition,
            to,
            is_live,
            was_true,
            needs_rise,
            is_sampled,
            written: None,
        };
        self.dynamics.continuous.resets.push(reset);
    }

    /// A term's first value, which an agent keeps for as long as it stays.
    pub fn constant_of(&mut self, level: Level, term: Term) -> Term {
        let g = self.g;
        let is_drawn_on_arrival = level == self.at.level
            && self.owner.arrival.is_some_and(|arrival| arrival.is_read_by(g, term));
        if !is_drawn_on_arrival {
            return g.load(g.called("initial", g.slot_from(level, Storage::Constant, term)));
        }
        let slot = g.slot_from(level, Storage::Changing, term);
        // It is worked out again for each newcomer.
        self.table.renewed.insert(slot);
        g.load(slot)
    }

    /// A bound that changes must not move a state that is not live.
    fn bound_while_live(&mut self, bound: Term, moves: Term, none: f64) -> Term {
        let g = self.g;
        let is_fixed = self.constants.is_constant(bound)
            || (self.at.is_per_element(g, bound) && !g.has(bound, Traits::VARYING));
        if is_fixed { bound } else { g.select(moves, bound, none) }
    }
}

impl KeepState for StateBuilder<'_, '_> {
    fn first(&mut self, term: Term) -> Term {
        if matches!(self.g.op(term), Op::Constant(_)) {
            return term;
        }
        self.constant_of(self.at.slot_level(), term)
    }

    fn past(&mut self, term: Term) -> Slot {
        self.g.slot_from(self.at.slot_level(), Storage::Changing, term)
    }

    fn link(&mut self, link: Link) -> Term {
        if self.at.level.is_some() || self.at.mode != Mode::Running {
            return link.output;
        }
        let g = self.g;
        let region = self.region();
        let level = self.at.loop_level();
        // A mean follows its input within a step, which the output of a link must not.
        let mut held = link.output;
        if let Lag::Mean(_) = link.lag {
            let older_slots = g.slots().len();
            held = self.held(link.output);
            // These slots only watch the run, so a saved state need not have them.
            self.table.observers.extend(g.slots().skip(older_slots));
        }
        let wire = g.wire_over(level);
        g.connect(wire, link.output);
        let is_live = if region.is_subdiagram { g.constant(1.0) } else { region.live };
        let offset = self.time.samples.offset;
        self.table.links.push(MarkedLink {
            link,
            wire,
            held,
            node: self.at.node,
            level,
            offset,
            is_live,
        });
        wire
    }

    fn held(&mut self, term: Term) -> Term {
        let g = self.g;
        if self.at.mode != Mode::Running || !g.has(term, Traits::VARYING) {
            return term;
        }
        let slot = g.called("during step", g.slot(self.at.slot_level()));
        self.sample(Effect::Store(slot, term));
        let kept = g.load(slot);
        g.phased(term, if self.region().is_subdiagram { kept } else { term }, kept)
    }

    fn left_limit(&mut self, term: Term) -> Term {
        let level = self.at.slot_level();
        let slot = self.g.slot(level);
        self.dynamics.effects.step_end.push((level, Effect::Store(slot, term)));
        self.g.load(slot)
    }

    fn feedthrough(&mut self, direct: Term, in_loop: Term) -> Feedthrough {
        let g = self.g;
        let wires = Feedthrough { value: g.wire_over(self.at.loop_level()), is_direct: g.wire() };
        g.connect(wires.value, direct);
        g.connect(wires.is_direct, g.constant(1.0));
        self.table.feedthroughs.push((wires, in_loop));
        wires
    }

    fn guess(&mut self, input: Term, start: Term) -> Term {
        let g = self.g;
        let wire = g.wire();
        g.connect(wire, input);
        let mut failure = None;
        // A loop in a tree must be solvable only when its node is ticked.
        if self.region().is_subdiagram && self.at.mode == Mode::Running {
            let reason = g.wire();
            let fault = self.fault(FaultMessage::Unsolved(String::new()));
            self.sample(Effect::Check {
                failed: g.and(self.at.counts, reason),
                value: reason,
                fault,
            });
            failure = Some((reason, fault));
        }
        self.table.guesses.insert(wire, Guess { start, failure });
        wire
    }

    fn continuous(&mut self, initial: Term) -> Result<StateCell> {
        self.reserve(1)?;
        let slot = self.past(initial);
        let fault = self.state_fault();
        let rate = self.g.constant(0.0);
        let state = ContinuousState { slot, rate, first_rate: rate, bounds: None, fault };
        let value = self.value_after_restart(slot, initial);
        if self.time.is_periodic {
            return Ok(self.new_sampled_state(state, value));
        }
        self.table.solved.entry(self.at.node).or_default().push(slot);
        self.dynamics.continuous.states.push(state);
        Ok(StateCell { slot, value })
    }

    fn set_rate(&mut self, state: StateCell, rate: Term, bounds: Option<(Term, Term)>) {
        let moves = self.moves();
        if let Some(bounds) = bounds {
            self.table.bounds.insert(state.slot, bounds);
        }
        if self.time.is_periodic {
            return self.give_sampled_rate(state.slot, rate, moves);
        }
        let bounds = bounds.map(|(lower, upper)| {
            let lower = self.bound_while_live(lower, moves, f64::NEG_INFINITY);
            (lower, self.bound_while_live(upper, moves, f64::INFINITY))
        });
        let states = &mut self.dynamics.continuous.states;
        let index = states.binary_search_by_key(&state.slot, |state| state.slot);
        let own = &mut states[index.expect("`continuous` has made this state")];
        own.rate = self.g.select(moves, rate, 0.0);
        own.bounds = bounds;
    }

    fn set_reset(&mut self, state: StateCell, condition: Term, to: Term) {
        self.add_reset(state.slot, condition, to, true);
    }

    fn set_jump(&mut self, state: StateCell, condition: Term, to: Term) {
        self.add_reset(state.slot, condition, to, false);
    }

    fn discrete(&mut self, initial: Term) -> Result<StateCell> {
        let g = self.g;
        self.reserve(2)?;
        let (slot, pending) = self.slot_with_pending(initial);
        let fault = self.state_fault();
        self.regions.pending.insert(slot, pending);
        let check = Effect::Check { failed: g.not_finite(slot), value: g.load(slot), fault };
        self.dynamics.effects.settle.push((self.at.slot_level(), check));
        Ok(StateCell { slot, value: self.value_after_restart(slot, initial) })
    }

    fn set_next(&mut self, state: StateCell, next: Term) {
        let region = self.region();
        let pending = self.regions.pending[&state.slot];
        let unchanged = if region.is_subdiagram { self.g.load(pending) } else { state.value };
        self.sample(Effect::Store(pending, self.g.select(region.sampling, next, unchanged)));
    }

    fn array(&mut self, len: usize) -> Result<Slot> {
        self.reserve(len)?;
        Ok(self
            .g
            .add_slot(SlotInfo { len, ..SlotInfo::new(self.at.slot_level(), Storage::Changing) }))
    }

    fn sample_into(&mut self, array: Slot, index: Term, value: Term) {
        let g = self.g;
        let stored = g.select(self.region().sampling, value, g.load_at(array, index));
        self.sample(Effect::StoreAt { array, index, value: stored });
        // A copy of the newest sample has it checked like any other state.
        if let Ok(newest) = self.discrete(g.constant(0.0)) {
            self.set_next(newest, value);
        }
    }

    fn migrate(&mut self, slot: Slot, migration: Migration) {
        self.table.migrations.insert(slot, migration);
    }

    fn located(&mut self, on_rows: Term, exact: Term) -> Term {
        if !self.acts_between_rows() {
            return on_rows;
        }
        let at_stages = self.g.select(self.dynamics.continuous.between_rows.timing, exact, on_rows);
        self.g.phased(on_rows, on_rows, at_stages)
    }

    fn sample_at_events(&mut self, state: StateCell, next: Term) {
        if self.acts_between_rows() {
            let slot = state.slot;
            let pending = self.regions.pending[&slot];
            let memory = Memory { slot, pending, next, exact_next: next, is_live: self.moves() };
            self.dynamics.continuous.between_rows.memories.push(memory);
        }
    }

    fn locate_turns(&mut self, term: Term) {
        if self.acts_between_rows() {
            self.dynamics.continuous.between_rows.turning.push((self.at.slot_level(), term));
        }
    }

    fn dead_time(&mut self, delayed: Delayed) -> Term {
        if self.acts_between_rows() { self.add_dead_time(delayed) } else { delayed.by_rows }
    }

    fn peak_since_row(&mut self, term: Term) -> Term {
        if !self.acts_between_rows() {
            return self.g.constant(f64::NEG_INFINITY);
        }
        let is_live = self.moves();
        self.add_peak(term, is_live, false)
    }
}
