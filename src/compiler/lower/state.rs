//! Blocks' state: when it is live, when it samples, and when it restarts.
//!
//! In `signals` samples are taken when the row settles. In a tree, each outermost data node is a
//! *subdiagram*, whose samples are taken as soon as it has returned.

use super::parts::states::{PeriodicRegion, Region};
use super::passes::loops::Guess;
use super::{Lowerer, Mode};
use crate::compiler::model::{ContinuousState, Reset};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Op, Slot, SlotInfo, Statement, Storage, Term, Traits};
use crate::language::nodes::{
    EmitCode, EvaluateConstants, FaultMessage, KeepState, NodeId, Queue, Schedule, StateCell,
    TellTime, Value, as_last_sampled,
};

impl Lowerer<'_> {
    pub(super) fn region(&self) -> Region {
        self.states.region(self.at.region.unwrap_or(self.owner().region))
    }

    pub(super) fn periodic(&self) -> Option<PeriodicRegion> {
        self.states.region(self.at.region?).periodic
    }

    fn region_mut(&mut self) -> &mut Region {
        let index = self.at.region.unwrap_or(self.owner().region);
        self.states.region_mut(index)
    }

    pub(super) fn region_under(&mut self, parent: usize, condition: Term) -> usize {
        if self.g.literal(condition) == Some(1.0) {
            return parent;
        }
        let Region { is_subdiagram, sampling, live, rows, periodic, .. } =
            self.states.region(parent);
        let sampling = self.g.and(sampling, condition);
        let live = self.g.and(live, condition);
        self.states.add_region(Region {
            is_subdiagram,
            periodic,
            ..Region::of_signals(sampling, live, rows)
        })
    }

    /// The region of the input of a `sampled`. Its states move and restart with those around it.
    pub(super) fn periodic_region(
        &mut self,
        root: NodeId,
        Schedule { rows, offset }: Schedule,
    ) -> usize {
        let g = self.g;
        let outer = self.region();
        let now = self.row();
        let latest = g.add(g.mul(g.floor(g.div(g.sub(now, offset), rows)), rows), offset);
        let has_started = if offset > 0.0 { g.le(offset, now) } else { g.constant(1.0) };
        // A sample that falls between two ticks of a tree belongs to the later one.
        let mut is_due = g.lt(g.sub(now, latest), outer.rows);
        if let Some(arrival) = self.owner().arrival {
            // A newcomer makes up for the latest sample, or it would have none to show.
            let is_new = g.and(g.le(0.0, arrival.row), g.lt(g.sub(now, arrival.row), outer.rows));
            is_due = g.or(is_due, is_new);
        }
        let is_due = g.and(has_started, is_due);
        let region = Region {
            sampling: g.and(outer.sampling, is_due),
            rows,
            periodic: Some(PeriodicRegion { root, offset, row: g.max(latest, 0.0) }),
            stamp: None,
            moves: Some(g.and(self.moves(), g.or(has_started, self.is_steady()))),
            restarting: self.at.restarts.then(|| self.restarting()),
            ..outer
        };
        self.states.add_region(region)
    }

    /// A value from outside a `sampled` is seen inside as it was at the latest sample.
    pub(super) fn as_seen_here(&mut self, source: Option<NodeId>, value: Value) -> Result<Value> {
        let is_outside = |region: PeriodicRegion| {
            source.is_none_or(|node| !self.design.holds(region.root, node))
        };
        if self.at.mode == Mode::Running && self.region().periodic.is_some_and(is_outside) {
            let g = self.g;
            return as_last_sampled(self, g, &Queue::written_out(g, value));
        }
        Ok(value)
    }

    /// Has an effect take place when the blocks here sample.
    pub(super) fn sample(&mut self, effect: Effect) {
        match (self.region().is_subdiagram, self.code.subdiagram()) {
            (true, Some(_)) => self.code.defer(effect),
            _ => {
                let level = effect.target().and_then(|slot| self.g.level(slot));
                self.out.settle.push((level.or(self.at.level), effect))
            }
        }
    }

    /// In a subdiagram: the row on which this region was last reached, or -1.
    fn stamp(&mut self) -> Slot {
        if let Some(stamp) = self.region().stamp {
            return stamp;
        }
        let stamp = self.g.slot_from(self.at.level, Storage::Changing, -1.0);
        self.sample(Effect::Store(
            stamp,
            self.g.select(self.region().sampling, self.out.row, stamp),
        ));
        *self.region_mut().stamp.insert(stamp)
    }

    /// Whether the solver moves the states here during the coming step.
    pub(super) fn moves(&mut self) -> Term {
        let g = self.g;
        let region = self.region();
        let moves = match region.moves {
            Some(moves) => moves,
            None if region.is_subdiagram => {
                g.and(self.owner().active, g.eq(self.stamp(), self.owner().last_tick))
            }
            None if region.live == self.owner().active => region.live,
            None => self.hold_through_stages(region.live),
        };
        *self.region_mut().moves.insert(moves)
    }

    fn restarting(&mut self) -> Term {
        let g = self.g;
        let region = self.region();
        let restarting = match region.restarting {
            Some(restarting) => restarting,
            None if region.is_subdiagram => {
                let stamp = self.stamp();
                let was_away =
                    g.and(g.le(0.0, stamp), g.lt(stamp, g.sub(self.out.row, region.rows)));
                g.and(region.sampling, was_away)
            }
            None if g.literal(region.live).is_some() => g.constant(0.0),
            None => {
                let (was_live, is_live) = self.shifted(g.constant(1.0));
                self.sample(Effect::Store(is_live, region.live));
                g.and(region.live, g.not(was_live))
            }
        };
        *self.region_mut().restarting.insert(restarting)
    }

    /// The present value of a state, which `restart` may just have sent back to `initial`.
    pub(super) fn present(&mut self, slot: Slot, initial: Term) -> Term {
        let g = self.g;
        let kept = self.g.load(slot);
        if !self.at.restarts {
            return kept;
        }
        let value = g.select(self.for_all_elements(Self::restarting), self.first(initial), kept);
        if self.region().is_subdiagram {
            self.emit(Statement::store(slot, value));
            return kept;
        }
        let settled = g.slot(self.slot_level());
        self.sample(Effect::Store(settled, value));
        self.out.before_stages.push((slot, settled));
        g.phased(value, value, kept)
    }

    fn allow_state(&mut self, cells: usize) -> Result<()> {
        let kind = self.design.kind(self.at.node).map_or("this", |kind| kind.name);
        let (place, hint) = match self.at.mode {
            Mode::Running => {
                let agents =
                    self.slot_level().map_or(1, |group| self.out.group_sizes[group.0 as usize]);
                return self.budget.reserve(cells, agents);
            }
            Mode::First => ("a constant or a first value", "move it to `signals`"),
            Mode::Pair(_) => (
                "a query or a reduction over agents",
                "give it a name under the group's `signals`, and read that",
            ),
        };
        Err(Diagnostic::plain(format!("`{kind}` has state, and so cannot be part of {place}"))
            .hint(hint))
    }

    /// A slot, and the one from which it takes its next value.
    pub(super) fn shifted(&mut self, initial: Term) -> (Slot, Slot) {
        let [slot, pending] =
            [(); 2].map(|()| self.g.slot_from(self.slot_level(), Storage::Changing, initial));
        if self.region().is_subdiagram {
            let shift = Effect::Store(slot, self.g.load(pending));
            self.owner_mut().before_tree.push(shift);
        } else {
            self.out.after_stages.push((slot, pending));
        }
        (slot, pending)
    }

    fn state_fault(&mut self) -> crate::ir::FaultId {
        let name = self.design.full_name(self.design.node(self.at.node).unit);
        self.fault(FaultMessage::NotFinite(format!("the state of `{name}`")))
    }

    pub(super) fn new_continuous(&mut self, initial: Term) -> Result<StateCell> {
        self.allow_state(1)?;
        let slot = self.g.slot_from(self.slot_level(), Storage::Changing, initial);
        let fault = self.state_fault();
        let rate = self.g.constant(0.0);
        let state = ContinuousState { slot, rate, first_rate: rate, bounds: None, fault };
        let value = self.present(slot, initial);
        if self.periodic().is_some() {
            return Ok(self.new_sampled_state(state, value));
        }
        self.states.add_continuous(self.at.node, self.out.states.len());
        self.out.states.push(state);
        Ok(StateCell { slot, value })
    }

    pub(super) fn give_rate(&mut self, state: StateCell, rate: Term, bounds: Option<(Term, Term)>) {
        let g = self.g;
        let moves = self.for_all_elements(Self::moves);
        self.states.set_bounds(state.slot, bounds);
        if self.periodic().is_some() {
            return self.give_sampled_rate(state.slot, rate, moves);
        }
        let mut gated = |bound: Term, none: f64| {
            let is_fixed = self.is_constant(bound)
                || (self.is_per_element(bound) && !g.has(bound, Traits::VARYING));
            if is_fixed { bound } else { g.select(moves, bound, none) }
        };
        let bounds = bounds
            .map(|(lower, upper)| (gated(lower, f64::NEG_INFINITY), gated(upper, f64::INFINITY)));
        let rate = g.select(moves, rate, 0.0);
        if let Ok(index) = self.out.states.binary_search_by_key(&state.slot, |state| state.slot) {
            self.out.states[index].rate = rate;
            self.out.states[index].bounds = bounds;
        }
    }

    pub(super) fn add_reset(&mut self, state: Slot, condition: Term, to: Term, needs_rise: bool) {
        let was_true = self.g.slot_from(self.slot_level(), Storage::Changing, 1.0);
        let is_live = self.for_all_elements(Self::moves);
        let is_sampled = self.periodic().is_some();
        let reset = Reset { state, condition, to, is_live, was_true, needs_rise, is_sampled };
        self.out.resets.push(reset);
    }

    pub(super) fn new_discrete(&mut self, initial: Term) -> Result<StateCell> {
        self.allow_state(2)?;
        let (slot, pending) = self.shifted(initial);
        let fault = self.state_fault();
        self.states.add_discrete(slot, pending);
        let check =
            Effect::Check { failed: self.g.not_finite(slot), value: self.g.load(slot), fault };
        self.out.settle.push((self.slot_level(), check));
        Ok(StateCell { slot, value: self.present(slot, initial) })
    }

    pub(super) fn give_next(&mut self, state: StateCell, next: Term) {
        let region = self.region();
        let pending = self.states.pending(state.slot);
        let unchanged = if region.is_subdiagram { self.g.load(pending) } else { state.value };
        self.sample(Effect::Store(pending, self.g.select(region.sampling, next, unchanged)));
    }

    pub(super) fn new_array(&mut self, len: usize) -> Result<Slot> {
        self.allow_state(len)?;
        Ok(self.g.add_slot(SlotInfo { len, ..SlotInfo::new(self.slot_level(), Storage::Changing) }))
    }

    pub(super) fn hold_through_stages(&mut self, term: Term) -> Term {
        let g = self.g;
        let region = self.region();
        if self.at.mode != Mode::Running || !g.has(term, Traits::VARYING) {
            return term;
        }
        let slot = g.slot(self.slot_level());
        self.sample(Effect::Store(slot, term));
        g.phased(term, if region.is_subdiagram { g.load(slot) } else { term }, g.load(slot))
    }

    pub(super) fn first_value(&mut self, term: Term) -> Term {
        if matches!(self.g.op(term), Op::Constant(_)) {
            return term;
        }
        self.constant_of(self.slot_level(), term)
    }

    pub(super) fn add_guess(&mut self, input: Term, start: Term) -> Term {
        let g = self.g;
        let wire = self.g.wire();
        g.connect(wire, input);
        // A loop in a tree must be solvable only when its node is ticked.
        let failure = (self.region().is_subdiagram && self.at.mode == Mode::Running).then(|| {
            let reason = g.wire();
            let fault = self.fault(FaultMessage::Unsolved(String::new()));
            self.sample(Effect::Check {
                failed: g.and(self.at.counts, reason),
                value: reason,
                fault,
            });
            (reason, fault)
        });
        self.guesses.insert(wire, Guess { start, failure });
        wire
    }
}
