//! Adds what a solver needs to locate events: the system's switches, and entry points for them.
//!
//! The compiler sees every comparison, so the user declares none. An integrator's limits become
//! switches too: at a limit, while its rate pushes outward, it follows that limit.

mod modes;
mod sliding;

use rustc_hash::{FxHashMap, FxHashSet};

use super::resets::{self, LocatedReset};
use super::{EntryPoint, System, jacobian};
use crate::ir::derivative::tangents;
use crate::ir::walk::postorder;
use crate::ir::{Effect, Jacobian, Level, Op, Slot, Term};
use crate::model::Reset;
use crate::schedule::Effects;
use crate::solver::adaptive::SwitchKind;
use modes::{Modes, held_inputs};

/// Where a solver finds the switches. Each list of slots lies side by side in memory.
pub struct Events {
    pub kinds: Vec<SwitchKind>,
    pub modes: Vec<Slot>,
    pub crossings: Vec<Slot>,
    /// Empty if a switch follows the states through a job.
    pub crossing_rates: Vec<Slot>,
    /// While the states slide along a switch, the solver writes 1 plus its upper side's share here.
    pub shares: Vec<Slot>,
    /// What the rates read that only rows can change. These need not lie side by side.
    pub held: Vec<Slot>,
    /// The rates read how far the time is between two rows, so a step must end on each.
    pub needs_every_row: bool,
    /// The rates ask queries or walls, whose switches are not located. A step that strode over rows
    /// could miss a whole encounter.
    pub has_hidden_switches: bool,
    /// How fast each sine or cosine of the time turns, in radians a second.
    pub frequencies: Vec<Slot>,
    pub jacobian: Option<Jacobian>,
}

impl System<'_> {
    /// Each moving variable, with its speed if the states change at `rates`.
    fn speeds(&self, rates: impl Iterator<Item = Term>) -> impl Iterator<Item = (Term, Term)> {
        let (g, model) = (self.g, self.model);
        let time = (g.load(model.stage), g.constant(1.0 / model.clock.dt));
        model.states.iter().map(|state| g.load(state.slot)).zip(rates).chain([time])
    }

    fn rates_within_limits(&self) -> Vec<Term> {
        let (g, states) = (self.g, &self.model.states);
        let limits: Vec<_> =
            states.iter().filter_map(|state| state.bounds).flat_map(<[Term; 2]>::from).collect();
        let speeds = tangents(g, &limits, self.speeds(states.iter().map(|state| state.rate)));
        let mut speeds = speeds.into_iter();
        let limited = |state: &crate::model::ContinuousState| {
            let sides =
                state.bounds.into_iter().flat_map(|(lower, upper)| [(lower, true), (upper, false)]);
            sides.zip(speeds.by_ref()).fold(state.rate, |rate, ((limit, is_lower), speed)| {
                let (is_there, push) = match is_lower {
                    _ if g.literal(limit).is_some_and(f64::is_infinite) => return rate,
                    true => (g.le(state.slot, limit), g.sub(speed, state.rate)),
                    false => (g.le(limit, state.slot), g.sub(state.rate, speed)),
                };
                // Away from the limit, the rate's sign is no event.
                g.select(g.lt(0.0, g.select(is_there, push, -1.0)), speed, rate)
            })
        };
        states.iter().map(limited).collect()
    }

    /// Fills the entry points from [`EntryPoint::SmoothRates`] on.
    pub fn locate_events(&mut self) -> Events {
        let (g, model) = (self.g, self.model);
        let mut modes = Modes::new(g, model);
        let levels = || model.states.iter().map(|state| g.level(state.slot));
        let rates: Vec<_> = levels()
            .zip(self.rates_within_limits())
            .map(|(level, rate)| modes.smooth(level, rate))
            .collect();
        let smooth = |reset: &Reset| Reset {
            condition: match reset.condition {
                truth if g.is_truth(truth) => modes.smooth(g.level(reset.state), truth),
                number => modes.smooth(g.level(reset.state), g.lt(0.0, g.abs(number))),
            },
            ..*reset
        };
        let jumps: Vec<_> = model.resets_between_rows.iter().map(smooth).collect();
        let waves = modes.waves(levels().zip(rates.iter().copied()).collect());
        let switches = modes.finish();

        let new_slots = || switches.iter().map(|switch| g.slot(switch.level)).collect::<Vec<_>>();
        let stores = |slots: &[Slot], terms: &[Term]| -> Effects {
            slots
                .iter()
                .zip(terms)
                .map(|(&slot, &term)| (g.level(slot), Effect::Store(slot, term)))
                .collect()
        };
        let values: Vec<_> = switches.iter().map(|switch| switch.value).collect();
        let direction = || self.speeds(self.rates.iter().map(|&slot| g.load(slot)));
        let has_tangents =
            jacobian::jobs_that_follow(g, &values, &direction().map(|pair| pair.0).collect())
                .is_empty();
        let speeds = if has_tangents { tangents(g, &values, direction()) } else { Vec::new() };
        let (crossings, shares) = (new_slots(), new_slots());
        let crossing_rates = if has_tangents { new_slots() } else { Vec::new() };

        let read = levels()
            .zip(rates.iter().copied())
            .chain(switches.iter().map(|switch| (switch.level, switch.value)));
        let has_hidden_switches = modes.hides_switches(read.clone().map(|root| root.1).collect());
        let read = read.chain(jumps.iter().flat_map(|jump| {
            [jump.condition, jump.is_live].map(|term| (g.level(jump.state), term))
        }));
        let mode_slots: Vec<_> = switches.iter().map(|switch| switch.mode).collect();
        let moving: FxHashSet<_> = model
            .states
            .iter()
            .map(|state| state.slot)
            .chain([model.stage])
            .chain(mode_slots.iter().copied())
            .collect();
        let (inputs, needs_every_row) = held_inputs(g, model, read.collect(), &moving);
        let mut latch = Vec::new();
        let mut latched = |(level, term): (Level, Term)| match g.op(term) {
            Op::Load(slot) => slot,
            _ => {
                let slot = g.slot(level);
                latch.push((level, Effect::Store(slot, term)));
                slot
            }
        };
        let held: Vec<_> = inputs.into_iter().map(&mut latched).collect();

        let share_of_mode: FxHashMap<_, _> = mode_slots.iter().zip(&shares).collect();
        let locate = |&smooth: &Reset| {
            let within = postorder(g, [smooth.condition], |term| !g.op(term).is_job());
            let shares =
                within.into_iter().filter_map(|term| share_of_mode.get(&g.op(term).loaded()?));
            LocatedReset { smooth, is_held: g.sum(shares.map(|&&share| g.load(share))) }
        };
        let located: Vec<_> = jumps.iter().map(locate).collect();
        let [on_rows, between_rows] = resets::with_events(g, model, &located);

        let (wave_levels, angles): (Vec<_>, Vec<_>) = waves.into_iter().unzip();
        let frequencies: Vec<_> = wave_levels.into_iter().map(|level| g.slot(level)).collect();
        let measures = stores(&frequencies, &tangents(g, &angles, direction()));

        self.define(EntryPoint::Reset, on_rows);
        self.define(EntryPoint::Latch, [self.effects(EntryPoint::Sample), vec![latch]].concat());
        self.define(EntryPoint::SmoothRates, vec![stores(&self.rates, &rates)]);
        self.define(EntryPoint::Crossings, vec![stores(&crossings, &values)]);
        self.define(EntryPoint::CrossingRates, vec![stores(&crossing_rates, &speeds)]);
        self.define(EntryPoint::Jump, between_rows);
        self.define(EntryPoint::Accept, vec![[&modes.warm_starts[..], &measures].concat()]);
        self.vectors.extend(
            [&mode_slots, &crossings, &crossing_rates, &shares, &frequencies].map(Vec::clone),
        );
        self.kept.extend(held.iter().copied().chain([model.stage]));
        let kinds = switches.iter().map(|switch| switch.kind).collect();
        let events = Events {
            kinds,
            modes: mode_slots,
            crossings,
            crossing_rates,
            shares,
            held,
            needs_every_row,
            has_hidden_switches,
            frequencies,
            jacobian: None,
        };
        self.show_sliding(&modes, &switches, &events);
        events
    }

    /// Fills [`EntryPoint::Slopes`], unless the smooth rates have no exact Jacobian.
    pub fn differentiate(&mut self, events: &mut Events) {
        let rates = self
            .effects(EntryPoint::SmoothRates)
            .concat()
            .into_iter()
            .map(|(_, store)| store.value());
        let rows = jacobian::rate_rows(self.g, self.model, rates);
        if let Some((jacobian, stores)) = jacobian::of(self.g, self.model, rows, &[]) {
            self.kept.extend(jacobian.slots());
            self.define(EntryPoint::Slopes, vec![stores]);
            events.jacobian = Some(jacobian);
        }
    }
}
