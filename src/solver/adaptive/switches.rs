//! Decides the modes at an event: which side of each switch the states go on to, or whether they
//! slide along it or come to rest on it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::field::{Constraint, Field, Hold};
use super::twins::{Twin, parallel_sets};
use super::{Problem, Settings, SwitchKind, Warning};

/// A switch may read the modes of others, so deciding takes a round for each level of that.
const MOST_ROUNDS: usize = 200;

/// What is remembered of a switch from one event to the next.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct History {
    /// How far outside its mode's range the value may lie.
    slack: f64,
    /// The least slack. It grows while the switch chatters, which slows the chatter down.
    band: f64,
    last_crossing: f64,
    /// The crossing before that one came shortly before it.
    was_hasty: bool,
    /// The farthest from its bounds that the value has been since then, and its greatest size ever.
    peak: f64,
    greatest: f64,
}

/// A switch whose value is on its surface, so that its sign does not tell the mode.
#[derive(Clone)]
struct Touch {
    switch: usize,
    surface: f64,
    /// How far from the surface the value still counts as on it.
    reach: f64,
    /// The mode that it had, if it has just crossed.
    from: Option<f64>,
    is_decided: bool,
}

impl Touch {
    /// A switch that has been given the mode of the side that it goes to.
    fn leaving(switch: usize, kind: SwitchKind, value: f64) -> Self {
        let surface = kind.nearest_surface(value);
        Self { switch, surface, reach: 2.0 * (value - surface).abs(), from: None, is_decided: true }
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Switches {
    kinds: Arc<[SwitchKind]>,
    histories: Vec<History>,
    pub constraints: Vec<Constraint>,
}

impl SwitchKind {
    pub(super) fn mode_of(self, value: f64) -> f64 {
        if self == Self::Floor {
            value.floor()
        } else {
            f64::from(value > 0.0) - f64::from(value < 0.0)
        }
    }

    fn range(self, mode: f64) -> [f64; 2] {
        match self {
            // Any value that is a number lies outside.
            Self::Floor if mode.is_nan() => [f64::INFINITY; 2],
            Self::Floor => [mode, mode + 1.0],
            _ => [
                if mode < 0.0 { f64::NEG_INFINITY } else { 0.0 },
                if mode > 0.0 { f64::INFINITY } else { 0.0 },
            ],
        }
    }

    fn nearest_surface(self, value: f64) -> f64 {
        if self == Self::Floor { value.round() } else { 0.0 }
    }

    /// The modes below and above a surface.
    fn sides(self, surface: f64) -> [f64; 2] {
        if self == Self::Floor { [surface - 1.0, surface] } else { [-1.0, 1.0] }
    }

    /// How far inside its mode's range a value is.
    fn margin(self, mode: f64, value: f64) -> f64 {
        let [low, high] = self.range(mode);
        (value - low).min(high - value)
    }
}

impl Switches {
    pub fn new(kinds: Arc<[SwitchKind]>) -> Self {
        let history = History { last_crossing: f64::NEG_INFINITY, ..History::default() };
        Self { histories: vec![history; kinds.len()], kinds, constraints: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Where each watched value must stay. Of a switch that holds the states, the multiple is watched.
    /// Of its twins, the gap is.
    pub fn ranges(&self, modes: &[f64], atol: f64) -> Vec<[f64; 2]> {
        let range = |(at, history): (usize, &History)| {
            let [low, high] = self.kinds[at].range(modes[at]);
            [low - history.slack, high + history.slack]
        };
        let mut ranges: Vec<_> = self.histories.iter().enumerate().map(range).collect();
        for constraint in &self.constraints {
            ranges[constraint.switch] = constraint.range();
            constraint.twins.iter().for_each(|twin| ranges[twin.switch] = [-atol, atol]);
        }
        ranges
    }

    pub fn watched_values<P: Problem>(
        &mut self,
        problem: &mut P,
        settings: &Settings,
        t: f64,
        x: &[f64],
        out: &mut Vec<f64>,
    ) {
        out.resize(self.kinds.len(), 0.0);
        problem.crossings(t, x, out);
        for (at, (history, &mode)) in self.histories.iter_mut().zip(&*problem.modes()).enumerate() {
            let margin = self.kinds[at].margin(mode, out[at]);
            if margin > 0.0 && margin.is_finite() {
                history.peak = history.peak.max(margin);
                history.greatest = history.greatest.max(out[at].abs());
            }
        }
        if !self.constraints.is_empty() {
            let multiples =
                self.field(problem, settings).constrained_rates(t, x, &mut vec![0.0; x.len()]);
            for (Constraint { switch, twins, .. }, multiple) in
                self.constraints.iter().zip(multiples)
            {
                twins.iter().for_each(|twin| out[twin.switch] = twin.gap(*switch, out));
                out[*switch] = multiple;
            }
        }
    }

    pub fn peaks(&self) -> Vec<f64> {
        self.histories.iter().map(|history| history.peak).collect()
    }

    pub fn lower_peaks(&mut self, most: &[f64]) {
        for (history, &most) in self.histories.iter_mut().zip(most) {
            history.peak = history.peak.min(most);
        }
    }

    pub fn field<'a, P>(&'a self, problem: &'a mut P, settings: &Settings) -> Field<'a, P> {
        Field {
            problem,
            kinds: &self.kinds,
            constraints: &self.constraints,
            instant: settings.instant(),
        }
    }
}

/// The work of one event, or of a start.
pub struct Event<'a, P> {
    pub switches: &'a mut Switches,
    pub problem: &'a mut P,
    pub settings: &'a Settings,
    pub t: f64,
    pub x: &'a mut [f64],
}

impl<P: Problem> Event<'_, P> {
    fn field(&mut self) -> (Field<'_, P>, f64, &[f64]) {
        (self.switches.field(self.problem, self.settings), self.t, self.x)
    }

    fn values(&mut self) -> Vec<f64> {
        let (mut field, t, x) = self.field();
        field.switch_values(t, x)
    }

    /// Adds the corners that have just left their ranges, or else the other switches.
    fn add_crossings(&mut self, of_corners: bool, touches: &mut Vec<Touch>) {
        let (values, is_held) = (self.values(), self.held());
        for (switch, (&value, mode)) in values.iter().zip(self.problem.modes()).enumerate() {
            let (kind, history) =
                (self.switches.kinds[switch], &mut self.switches.histories[switch]);
            if (kind == SwitchKind::Corner) != of_corners {
                continue;
            }
            let slack = if of_corners && *mode != 0.0 { 0.0 } else { history.slack };
            let overshoot = -kind.margin(*mode, value) - slack;
            let rounding = 1e-3 * history.peak + self.settings.tolerances.allowed(history.greatest);
            if !is_held[switch] && overshoot > rounding + (history.slack - slack) {
                // The value has leapt over its surface, as `atan2` does at half a turn.
                *history = History { last_crossing: self.t, ..History::default() };
            } else if !is_held[switch] && overshoot > 0.0 {
                let surface = kind.nearest_surface(value);
                touches.push(Touch {
                    switch,
                    surface,
                    reach: 2.0 * (value - surface).abs(),
                    from: Some(*mode),
                    is_decided: false,
                });
                *mode = kind.mode_of(if of_corners { value } else { surface });
            }
        }
    }

    fn held(&self) -> Vec<bool> {
        let mut is_held = vec![false; self.switches.kinds.len()];
        for constraint in &self.switches.constraints {
            is_held[constraint.switch] = true;
            constraint.twins.iter().for_each(|twin| is_held[twin.switch] = true);
        }
        is_held
    }

    /// Decides all modes. `has_crossed` says that the states came here by a step, not by a jump.
    pub fn settle(&mut self, has_crossed: bool) -> Option<Warning> {
        // Steps let a held value drift, which is no jump. What the modes of this event do to it is one.
        if has_crossed && !self.switches.constraints.is_empty() {
            let values = self.values();
            self.switches
                .constraints
                .iter_mut()
                .for_each(|constraint| constraint.value = values[constraint.switch]);
        }
        let mut touches = Vec::new();
        if has_crossed {
            // Corners turn first. Until then `abs(x)` seems to go below 0, which it only touches.
            self.add_crossings(true, &mut touches);
            self.add_crossings(false, &mut touches);
        }
        let crossed = touches.clone();
        let (held_before, mut has_jumped) = (self.switches.constraints.len(), false);
        let rounds = MOST_ROUNDS + 2 * self.switches.kinds.len();
        let is_settled = (0..rounds).any(|_| {
            self.problem.limit(self.t, self.x);
            let values = self.values();
            if self.follow_values(&values, &mut touches) {
                return false;
            }
            let before = self.x.to_vec();
            self.problem.reset(self.t, self.x);
            if before != self.x {
                has_jumped = true;
                touches.retain_mut(|touch| {
                    touch.is_decided = self.is_stopped(touch, &before);
                    touch.is_decided || !self.comes_to_rest(touch, &before)
                });
                return false;
            }
            !self.choose_sides(&values, &mut touches) && !self.release(&values, &mut touches)
        });

        let chatters = self.remember(&crossed, has_jumped);
        let held = self.switches.constraints.len();
        let slips = has_jumped && crossed.iter().any(|touch| self.slips_through(touch));
        let (mut field, t, x) = self.field();
        match () {
            () if chatters || !is_settled => Some(Warning::Chatter),
            () if slips => Some(Warning::ResetOntoSurface),
            () if held > held_before.max(1) && !field.is_additive(t, x) => {
                Some(Warning::SeveralSurfaces)
            }
            () => None,
        }
    }

    /// Gives each switch that is off its surface the mode of its value. Returns whether any changed.
    fn follow_values(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        let (tolerances, kinds) = (self.settings.tolerances, self.switches.kinds.clone());
        touches.retain(|touch| (values[touch.switch] - touch.surface).abs() <= touch.reach);
        for at in (0..self.switches.constraints.len()).rev() {
            let Constraint { switch, value, ref hold, ref mut twins } =
                self.switches.constraints[at];
            twins.retain(|twin| twin.gap(switch, values).abs() <= tolerances.atol);
            let resting_side =
                if let Hold::Resting { side, .. } = *hold { Some(side) } else { None };
            let drift = tolerances.allowed(self.switches.histories[switch].greatest);
            if (values[switch] - value).abs() > drift
                || resting_side.is_some_and(|side| !self.is_too_slow_to_leave(switch, side))
            {
                self.switches.constraints.remove(at);
            }
        }
        let mut is_bound = self.held();
        touches.iter().for_each(|touch| is_bound[touch.switch] = true);
        let mut has_changed = false;
        for (switch, (&value, mode)) in
            values.iter().zip(self.problem.modes()).enumerate().filter(|(at, _)| !is_bound[*at])
        {
            let (kind, history) = (kinds[switch], &mut self.switches.histories[switch]);
            let is_on_surface = value == kind.nearest_surface(value) && value.is_finite();
            if is_on_surface {
                touches.push(Touch {
                    switch,
                    surface: value,
                    reach: 0.0,
                    from: None,
                    is_decided: false,
                });
            }
            if kind.margin(*mode, value) < -history.slack {
                *mode = kind.mode_of(value);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Whether the flow pulls a value back to its surface before it could rise above the tolerance.
    fn is_too_slow_to_leave(&mut self, switch: usize, side: f64) -> bool {
        let atol = self.settings.tolerances.atol;
        let (mut field, t, x) = self.field();
        let rates = field.free_rates(t, x);
        let speed = field.speeds_along(t, x, &rates)[switch].abs();
        let pull = -side * field.accelerations_along(t, x, &rates)[switch];
        pull > 0.0 && (speed * speed <= 2.0 * pull * atol || speed <= pull * 1e-11 * t)
    }

    /// Whether a jump has stopped a value that had just crossed. It then counts as across: what
    /// rounding has left of its speed must not send it back, to cross and jump again.
    fn is_stopped(&mut self, touch: &Touch, before: &[f64]) -> bool {
        let (switch, kind) = (touch.switch, self.switches.kinds[touch.switch]);
        let Some(from) = touch.from.filter(|&from| from != 0.0 && kind == SwitchKind::Sign) else {
            return false;
        };
        let mode = std::mem::replace(&mut self.problem.modes()[switch], from);
        let (mut field, t, x) = self.field();
        let [old, new] = [before, x].map(|x| field.free_speeds(t, x)[switch].abs());
        let is_stopped = new < 1e-9 * old;
        self.problem.modes()[switch] = if is_stopped { -from } else { mode };
        is_stopped
    }

    /// Whether a jump has put a value back just on the surface that it crossed, and it goes across again.
    fn slips_through(&mut self, &Touch { switch, reach, from, .. }: &Touch) -> bool {
        let is_sign = self.switches.kinds[switch] == SwitchKind::Sign;
        let Some(from) = from.filter(|&from| from != 0.0 && is_sign) else { return false };
        self.problem.modes()[switch] == -from
            && !self.held()[switch]
            && (0.0..=reach).contains(&(from * self.values()[switch]))
    }

    /// Ends bounces that have become too small to follow. `before` holds the states before this one.
    fn comes_to_rest(&mut self, touch: &Touch, before: &[f64]) -> bool {
        let switch = touch.switch;
        let Some(side) = touch
            .from
            .filter(|&side| side != 0.0 && self.switches.kinds[switch] == SwitchKind::Sign)
        else {
            return false;
        };
        // On the free side, no limit holds the states.
        let modes = self.problem.modes().to_vec();
        self.problem.modes()[switch] = side;
        let values = self.values();
        self.follow_values(&values, &mut vec![Touch { reach: f64::INFINITY, ..*touch }]);
        let (mut direction, mut response, mut speed) = (Vec::new(), 0.0, 0.0);

        if (values[switch] - touch.surface).abs() <= touch.reach
            && self.is_too_slow_to_leave(switch, side)
        {
            // The push is along the part of the jump that turned the value round.
            let (mut field, t, x) = self.field();
            let mut undone = x.to_vec();
            speed = field.free_speeds(t, x)[switch];

            for state in (0..x.len()).filter(|&state| x[state] != before[state]) {
                undone[state] = before[state];
                let part = speed - field.free_speeds(t, &undone)[switch];
                undone[state] = x[state];
                direction.extend((part != 0.0).then_some((state, x[state] - before[state])));
                response += side * part;
            }
        }
        if response <= 0.0 || side * speed <= 0.0 {
            self.problem.modes().copy_from_slice(&modes);
            return false;
        }
        for (state, part) in &mut direction {
            *part /= response;
            self.x[*state] -= side * speed * *part;
        }
        self.switches.constraints.push(Constraint {
            switch,
            value: values[switch],
            hold: Hold::Resting { side, direction },
            twins: Vec::new(),
        });
        true
    }

    /// Of the undecided switches on each surface, leaves one in `touches`, and returns its twins.
    fn take_twins(
        &mut self,
        values: &[f64],
        touches: &mut Vec<Touch>,
    ) -> FxHashMap<usize, Vec<Twin>> {
        let (kinds, mut is_taken) = (self.switches.kinds.clone(), self.held());
        let mut is_open = vec![false; kinds.len()];
        for touch in touches.iter() {
            is_open[touch.switch] = !touch.is_decided;
            is_taken[touch.switch] |= touch.is_decided;
        }
        // Rounding may have kept a twin from crossing at quite the same time.
        let is_near = |&switch: &usize| {
            let distance = (values[switch] - kinds[switch].nearest_surface(values[switch])).abs();
            let is_near = is_open[switch] || distance <= self.settings.tolerances.atol;
            is_near && !is_taken[switch] && kinds[switch] != SwitchKind::Corner
        };
        let near: Vec<_> = (0..kinds.len()).filter(is_near).collect();
        let mut twins = FxHashMap::default();
        if near.len() < 2 {
            return twins;
        }
        let (mut field, t, x) = self.field();
        for set in parallel_sets(&mut field, (t, x), &near) {
            let Some(&(leader, slope)) = set.iter().find(|entry| is_open[entry.0]) else {
                continue;
            };
            let twin = |&(switch, own_slope): &(usize, f64)| {
                is_open[switch] = false;
                let (ratio, kind) = (own_slope / slope, kinds[switch]);
                let [lower, upper] = kind.sides(kind.nearest_surface(values[switch]));
                let modes = if ratio > 0.0 { [lower, upper] } else { [upper, lower] };
                Twin { switch, modes, ratio, offset: values[switch] - ratio * values[leader] }
            };
            twins.insert(leader, set.iter().filter(|entry| entry.0 != leader).map(twin).collect());
        }
        touches.retain(|touch| touch.is_decided || is_open[touch.switch]);
        twins
    }

    /// Sends each switch on its surface to the side that the flow goes to. Returns whether there was any.
    fn choose_sides(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        if touches.iter().all(|touch| touch.is_decided) {
            return false;
        }
        let (kinds, mut twins) = (self.switches.kinds.clone(), self.take_twins(values, touches));
        let set_modes = |modes: &mut [f64], touch: &Touch, twins: &[Twin], mode: f64| {
            let side =
                kinds[touch.switch].sides(touch.surface).iter().position(|&side| side == mode);
            modes[touch.switch] = mode;
            for twin in twins {
                let own = kinds[twin.switch].mode_of(values[twin.switch]);
                modes[twin.switch] = side.map_or(own, |side| twin.modes[side]);
            }
        };
        // All are tried at once, which keeps an event's cost in line with the model's size.
        let mut speeds_with = |mode: &dyn Fn(&Touch) -> f64| {
            let change = |modes: &mut [f64]| {
                for touch in touches.iter().filter(|touch| !touch.is_decided) {
                    let twins = twins.get(&touch.switch).map_or(&[][..], Vec::as_slice);
                    set_modes(modes, touch, twins, mode(touch));
                }
            };
            let (mut field, t, x) = self.field();
            field.supposing((t, x), change, Field::speeds)
        };
        let on_surface = |touch: &Touch| kinds[touch.switch].mode_of(touch.surface);
        let on = speeds_with(&on_surface);
        let stays =
            |touch: &Touch| values[touch.switch] == touch.surface && on[touch.switch] == 0.0;
        // A state that stays on its limit must do so while the sides of other switches are tried.
        let [below, above] = [0, 1].map(|side| {
            speeds_with(&|touch| match stays(touch) {
                true => on_surface(touch),
                false => kinds[touch.switch].sides(touch.surface)[side],
            })
        });
        let mut followers = Vec::new();
        touches.retain_mut(|touch| {
            if std::mem::replace(&mut touch.is_decided, true) {
                return true;
            }
            let (switch, kind, value) = (touch.switch, kinds[touch.switch], values[touch.switch]);
            let ([lower, upper], below, above) =
                (kind.sides(touch.surface), below[switch], above[switch]);
            let stays = stays(touch);
            let slides = !stays && below > 0.0 && above < 0.0 && kind != SwitchKind::Corner;
            let mode = match () {
                () if slides => lower,
                () if stays || below * above < 0.0 => kind.mode_of(value),
                // A state that has drifted off its limit must first catch up with it.
                () if below * above == 0.0 && value != touch.surface => kind.mode_of(value),
                () if below + above > 0.0 => upper,
                () if below + above < 0.0 => lower,
                () => kind.mode_of(value),
            };
            let twins = twins.remove(&switch).unwrap_or_default();
            set_modes(self.problem.modes(), touch, &twins, mode);
            if slides {
                let hold = Hold::Sliding { lower, upper };
                self.switches.constraints.push(Constraint { switch, value, hold, twins });
            } else {
                followers.extend(twins.iter().map(|twin| twin.switch));
            }
            !slides
        });
        touches.extend(followers.into_iter().map(|at| Touch::leaving(at, kinds[at], values[at])));
        true
    }

    /// Lets go of the constraint whose multiple is farthest out of range. Returns whether there was one.
    fn release(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        if self.switches.constraints.is_empty() {
            return false;
        }
        let (mut field, t, x) = self.field();
        let multiples = field.constrained_rates(t, x, &mut vec![0.0; x.len()]);
        let excess = |at: usize| {
            (-multiples[at]).max(multiples[at] - self.switches.constraints[at].range()[1])
        };
        let outside = (0..multiples.len()).filter(|&at| excess(at) > 0.0);
        let Some(worst) = outside.max_by(|&a, &b| excess(a).total_cmp(&excess(b))) else {
            return false;
        };
        let constraint = self.switches.constraints.remove(worst);
        let switch = constraint.switch;
        if let Hold::Sliding { .. } = constraint.hold {
            // The multiple runs off to either end where the sides stop pushing against each other.
            let (mut field, t, x) = self.field();
            let rises = field.speeds(t, x)[switch] > 0.0;
            let goes_up = rises && !(-1.0..0.0).contains(&multiples[worst]);
            constraint.take_side(self.problem.modes(), usize::from(goes_up));
        }
        let freed = constraint.twins.iter().map(|twin| twin.switch).chain([switch]);
        touches.extend(freed.map(|at| Touch::leaving(at, self.switches.kinds[at], values[at])));
        true
    }

    /// Widens the band of each switch that chatters, and makes every value fit its mode. Returns
    /// whether a band has grown enough to matter.
    fn remember(&mut self, crossed: &[Touch], has_jumped: bool) -> bool {
        let (tolerances, mut is_too_wide) = (self.settings.tolerances, false);
        for &Touch { switch, reach, from, .. } in crossed {
            let history = &mut self.switches.histories[switch];
            let (gap, allowed) =
                (self.t - history.last_crossing, tolerances.allowed(history.greatest));
            let is_small = history.peak <= 4.0 * (history.band + allowed);
            // Bounces are left to come to rest, unless time has all but stopped.
            let may_widen = !has_jumped || history.band > 0.0 || gap < 1e-12 * self.t;
            // A state that follows a moving limit drifts off it by the error of the steps.
            let is_drift = from == Some(0.0) && self.switches.kinds[switch] != SwitchKind::Floor;
            let harmless = if is_drift { 0.1 * allowed } else { 0.01 * tolerances.atol };
            let is_hasty = gap < self.settings.shortest_chatter();
            let chatters = std::mem::replace(&mut history.was_hasty, is_hasty) && is_hasty;
            if is_small && may_widen && (chatters || history.band < harmless) {
                is_too_wide |= history.band >= harmless;
                history.band =
                    (2.0 * history.band).max(reach.min(allowed)).max(1e-3 * tolerances.atol);
            } else if history.peak > 100.0 * (history.band + allowed) {
                history.band = 0.0;
            }
            history.last_crossing = self.t;
            history.peak = 0.0;
        }
        let values = self.values();
        for (at, (history, &mode)) in
            self.switches.histories.iter_mut().zip(&*self.problem.modes()).enumerate()
        {
            history.slack = history.band.max(-self.switches.kinds[at].margin(mode, values[at]));
        }
        is_too_wide
    }
}
