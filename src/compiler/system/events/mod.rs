//! Adds what a solver needs to locate events: the system's switches, and entry points for them.
//!
//! Error control is not fused into the loop: its solver calls these entry points. Each switch in the rates
//! is rewritten to read a *mode*, a slot that only the solver changes. So the rates are smooth within a
//! step, and the step is then searched for a switch that has crossed (*discontinuity locking*).
//!
//! The compiler sees every comparison, so the user declares none. An integrator's limits become
//! switches too: at a limit, while its rate pushes outward, it follows that limit.

mod blocks;
mod held;
mod modes;
mod sliding;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::motion::Motion;
use super::peaks::{Landmarks, PeakSlots};
use super::resets::{self, LocatedReset};
use super::{EntryPoint, System, jacobian};
use crate::compiler::model::Reset;
use crate::compiler::schedule::Effects;
use crate::ir::derivative::tangents;
use crate::ir::walk::postorder;
use crate::ir::{Effect, Jacobian, Op, Slot, Term, Unary};
use crate::numerics::solver::adaptive;
pub use blocks::DelaySlots;
use held::held_inputs;
use modes::{Modes, Root, Switch};

/// Where a solver finds the switches. The lists up to `frequencies` each lie side by side in memory.
#[derive(Default)]
pub struct Events {
    pub switches: Vec<adaptive::Switch>,
    pub modes: Vec<Slot>,
    pub crossings: Vec<Slot>,
    /// Empty if a switch follows the states through a job.
    pub crossing_rates: Vec<Slot>,
    /// While the states slide along a switch, the solver writes 1 plus its upper side's share here.
    pub shares: Vec<Slot>,
    /// The same for the rates, within a step. Empty unless a switch has a control.
    pub controls: Vec<Slot>,
    /// How fast each sine or cosine of the time turns, in radians a second.
    pub frequencies: Vec<Slot>,
    /// What the rates read that only rows can change.
    pub held: Vec<Slot>,
    pub delays: Vec<DelaySlots>,
    pub peaks: Vec<PeakSlots>,
    pub landmarks: Landmarks,
    /// The rates read how far the time is between two rows, so a step must end on each.
    pub needs_every_row: bool,
    /// The rates ask queries or walls, whose switches are not located, or a switch or a block reads a
    /// value that may hide a pulse. A step that strode over rows could miss a whole encounter.
    pub hides_switches: bool,
    pub has_memories: bool,
    pub may_hide_pulses: bool,
    pub may_jump_unseen: bool,
    pub jacobian: Option<Jacobian>,
}

fn terms_of(roots: &[Root]) -> Vec<Term> {
    roots.iter().map(|root| root.1).collect()
}

impl System<'_> {
    /// Each moving variable, with its speed if the states change at `rates`.
    fn speeds(&self, rates: impl Iterator<Item = Term>) -> impl Iterator<Item = (Term, Term)> {
        let g = self.g;
        let time = (g.load(self.model.stage), g.constant(1.0 / self.model.clock.dt));
        self.model.continuous.states.iter().map(|state| g.load(state.slot)).zip(rates).chain([time])
    }

    /// The same at the rates that the solver has stored.
    fn stored_speeds(&self) -> impl Iterator<Item = (Term, Term)> {
        self.speeds(self.rates.iter().map(|&slot| self.g.load(slot)))
    }

    /// The rates, with that of a limit in the place of each that pushes against it.
    fn rates_within_limits(&self) -> Vec<Term> {
        let g = self.g;
        let states = &self.model.continuous.states;
        let limits: Vec<_> =
            states.iter().filter_map(|state| state.bounds).flat_map(<[Term; 2]>::from).collect();
        let speeds = tangents(g, &limits, self.speeds(states.iter().map(|state| state.rate)));
        let mut speeds = speeds.as_chunks::<2>().0.iter();
        let is_endless = |limit| g.literal(limit).is_some_and(f64::is_infinite);
        // Away from the limit, the rate's sign is no event.
        let is_pinned = |is_there: Term, push: Term| g.lt(0.0, g.select(is_there, push, -1.0));

        let mut rates = Vec::new();
        for state in states {
            let mut rate = state.rate;
            if let Some((lower, upper)) = state.bounds
                && let Some(&[of_lower, of_upper]) = speeds.next()
            {
                if !is_endless(lower) {
                    let is_low = is_pinned(g.le(state.slot, lower), g.sub(of_lower, state.rate));
                    rate = g.select(is_low, of_lower, rate);
                }
                if !is_endless(upper) {
                    let is_high = is_pinned(g.le(upper, state.slot), g.sub(state.rate, of_upper));
                    rate = g.select(is_high, of_upper, rate);
                }
            }
            rates.push(rate);
        }
        rates
    }

    /// Fills the entry points from [`EntryPoint::SmoothRates`] to [`EntryPoint::Observe`].
    pub fn locate_events(&mut self) -> Events {
        let g = self.g;
        let model = self.model;
        let rates = self.rates_within_limits();
        let mut others: Vec<_> =
            model.continuous.resets_between_rows.iter().map(|it| it.condition).collect();
        others.extend(model.continuous.between_rows.inputs());
        let mut modes = Modes::new(g, model, sliding::read_nonlinearly(g, &rates, &others));

        let levels = model.continuous.states.iter().map(|state| g.level(state.slot));
        let rates: Vec<_> =
            levels.zip(rates).map(|(level, rate)| (level, modes.smooth(level, rate))).collect();
        let jumps: Vec<_> = model
            .continuous
            .resets_between_rows
            .iter()
            .map(|it| self.smooth_reset(&mut modes, it))
            .collect();
        let blocks = self.smooth_blocks(&mut modes, &rates);
        let mut read: Vec<_> = rates.iter().copied().chain(blocks.roots()).collect();
        let waves = self.waves(&mut modes, &read);
        let switches = modes.finish(&rates);
        let values = switches.iter().map(|switch| (switch.level, switch.value));
        read.extend(values.clone());
        let tested: Vec<_> = blocks.others().chain(values).collect();

        let delays = self.define_delays(&mut modes, &blocks, &read);
        let (peaks, landmarks) = self.observe_peaks(&mut modes.motions);
        let mut events = Events {
            hides_switches: modes.motions.asks_neighbours(&terms_of(&rates))
                || modes.motions.may_hide_pulses(&terms_of(&tested))
                // A history is cut into as many pieces as a wave needs.
                || modes.motions.may_hide_pulses_beside_waves(&terms_of(&blocks.inputs)),
            has_memories: !model.continuous.between_rows.memories.is_empty(),
            may_hide_pulses: modes.motions.may_hide_pulses(&terms_of(&rates)),
            may_jump_unseen: modes.motions.may_jump_unseen(&terms_of(&rates)),
            delays,
            peaks,
            landmarks,
            ..self.define_switches(&mut modes, &switches, &blocks)
        };
        self.define(EntryPoint::SmoothRates, vec![self.stores(&self.rates, &terms_of(&rates))]);
        self.define_memories(&blocks);
        self.define_jumps(&jumps, &events);
        for jump in &jumps {
            read.extend([jump.condition, jump.is_live].map(|term| (g.level(jump.state), term)));
        }
        read.extend(model.continuous.between_rows.gates(g));
        self.define_latch(read, &mut events);

        events.frequencies = waves.iter().map(|wave| g.slot(wave.0)).collect();
        let frequencies = tangents(g, &terms_of(&waves), self.stored_speeds());
        let measures = self.stores(&events.frequencies, &frequencies);
        self.define(EntryPoint::Accept, vec![[&modes.warm_starts[..], &measures].concat()]);

        let of_switches = [&events.modes, &events.crossings, &events.crossing_rates];
        let of_slides = [&events.shares, &events.controls];
        for slots in of_switches.into_iter().chain(of_slides).chain([&events.frequencies]) {
            self.keep_together(slots.clone());
        }
        self.show_sliding(&modes, &switches, &events);
        events
    }

    fn smooth_reset(&self, modes: &mut Modes, reset: &Reset) -> Reset {
        let g = self.g;
        let truth = match reset.condition {
            truth if g.is_truth(truth) => truth,
            number => g.lt(0.0, g.abs(number)),
        };
        Reset { condition: modes.smooth(g.level(reset.state), truth), ..*reset }
    }

    /// The angle of each sine and cosine of the time under `roots`. A step must sample each wave, or
    /// it could stride over all the peaks on which a diode conducts.
    fn waves(&self, modes: &mut Modes, roots: &[Root]) -> Vec<Root> {
        let g = self.g;
        let mut waves = modes.motions.functions_of_time(roots);
        waves.retain(|wave| matches!(g.op(wave.1), Op::Unary(Unary::Sin | Unary::Cos)));
        let angles: IndexSet<_> = waves.iter().map(|wave| (wave.0, g.operand(wave.1, 0))).collect();
        angles.into_iter().collect()
    }

    /// Fills [`EntryPoint::Crossings`] and [`EntryPoint::CrossingRates`].
    fn define_switches(
        &mut self,
        modes: &mut Modes,
        switches: &[Switch],
        blocks: &blocks::SmoothBlocks,
    ) -> Events {
        let g = self.g;
        let read_by_latches = self.read_by_latches(blocks);
        let new_slots = || switches.iter().map(|switch| g.slot(switch.level)).collect::<Vec<_>>();
        let for_solver = |switch: &Switch| adaptive::Switch {
            kind: switch.kind,
            is_timed: modes.motions.of(switch.value) != Motion::Driven,
            has_control: switch.control.is_some(),
            flips_latch: read_by_latches.contains(&switch.mode),
        };
        let mut events = Events {
            switches: switches.iter().map(for_solver).collect(),
            modes: switches.iter().map(|switch| switch.mode).collect(),
            crossings: new_slots(),
            shares: new_slots(),
            ..Events::default()
        };
        if switches.iter().any(|switch| switch.control.is_some()) {
            let control = |switch: &Switch| switch.control.unwrap_or_else(|| g.slot(switch.level));
            events.controls = switches.iter().map(control).collect();
        }
        let values: Vec<_> = switches.iter().map(|switch| switch.value).collect();
        self.define(EntryPoint::Crossings, vec![self.stores(&events.crossings, &values)]);
        let variables = self.stored_speeds().map(|pair| pair.0).collect();
        if !jacobian::depend_through_job(g, &values, variables) {
            events.crossing_rates = new_slots();
            let speeds = tangents(g, &values, self.stored_speeds());
            self.define(
                EntryPoint::CrossingRates,
                vec![self.stores(&events.crossing_rates, &speeds)],
            );
        }
        events
    }

    /// Fills [`EntryPoint::Jump`], and has [`EntryPoint::Reset`] agree with it.
    fn define_jumps(&mut self, jumps: &[Reset], events: &Events) {
        let g = self.g;
        let share_of_mode: FxHashMap<_, _> = events.modes.iter().zip(&events.shares).collect();
        let locate = |&smooth: &Reset| {
            let within = postorder(g, [smooth.condition], |term| !g.op(term).is_job());
            let shares =
                within.into_iter().filter_map(|term| share_of_mode.get(&g.op(term).loaded()?));
            LocatedReset { smooth, is_held: g.sum(shares.map(|&&share| g.load(share))) }
        };
        let located: Vec<_> = jumps.iter().map(locate).collect();
        let [on_rows, between_rows] = resets::with_events(g, self.model, &located);
        self.define(EntryPoint::Reset, on_rows);
        self.define(EntryPoint::Jump, between_rows);
    }

    /// Fills [`EntryPoint::Latch`]. `read` is all that a step computes.
    fn define_latch(&mut self, read: Vec<Root>, events: &mut Events) {
        let g = self.g;
        let model = self.model;
        let blocks = &model.continuous.between_rows;
        let mut moving: FxHashSet<_> =
            model.continuous.states.iter().map(|state| state.slot).collect();
        moving.insert(model.stage);
        moving.extend(events.modes.iter().chain(&events.controls));
        moving.extend(blocks.memories.iter().map(|memory| memory.slot));
        moving.extend(blocks.delays.iter().flat_map(|it| [it.value, it.slope, it.anchor]));
        let held = held_inputs(g, model, read, &moving);

        let mut latch = Effects::new();
        for (level, term) in held.terms {
            let slot = if let Op::Load(slot) = g.op(term) { slot } else { g.slot(level) };
            if term != g.load(slot) {
                latch.push((level, Effect::Store(slot, term)));
            }
            events.held.push(slot);
        }
        events.needs_every_row = held.reads_stage;
        self.kept.extend(events.held.iter().copied().chain([model.stage]));
        // A memory goes on from what the row has made of it.
        let mut recall = Effects::new();
        for memory in &blocks.memories {
            recall.push((g.level(memory.slot), Effect::Store(memory.slot, g.load(memory.pending))));
        }
        let sets = [self.effects(EntryPoint::Sample), vec![recall, latch]];
        self.define(EntryPoint::Latch, sets.concat());
    }

    /// Fills [`EntryPoint::Slopes`], unless the smooth rates have no exact Jacobian.
    pub fn differentiate(&mut self, events: &mut Events) {
        let stores = self.effects(EntryPoint::SmoothRates).concat();
        let rates: Vec<_> = stores.iter().map(|(_, store)| store.value()).collect();
        if let Some((jacobian, stores)) = jacobian::of(self.g, self.model, &rates) {
            self.kept.extend(jacobian.slots());
            self.define(EntryPoint::Slopes, vec![stores]);
            events.jacobian = Some(jacobian);
        }
    }
}
