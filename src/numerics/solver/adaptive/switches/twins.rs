//! Finds switches that lie on one surface, as `sign(v)` and `sign(gear * v)` do.
//!
//! They must change sides together, and share one mix while the states slide. Two switches that are
//! both on their surfaces are twins if their values change in proportion along a few arbitrary directions.

use super::event::{Event, Touch};
use super::scratch::List;
use crate::numerics::solver::adaptive::SwitchKind;

/// Two directions that differ by less than this are parallel.
const PRECISION: f64 = 1e-7;
/// The multiples of these numbers' roots give directions that bear no relation to any model.
const PRIMES: [f64; 3] = [2.0, 3.0, 5.0];

/// A switch that follows another, its leader.
#[derive(Clone, Copy)]
pub struct Twin {
    pub switch: usize,
    /// Its modes where the leader is below and above its surface.
    pub modes: [f64; 2],
    /// Its value is `offset + ratio * leader's value`, as long as they lie on one surface.
    pub ratio: f64,
    pub offset: f64,
}

impl Twin {
    /// How far it has come off its leader's surface, given the two values.
    pub fn gap(&self, leader: f64, own: f64) -> f64 {
        own - (self.offset + self.ratio * leader)
    }

    /// The share of its upper side, given that of the leader's.
    pub fn share(&self, leader: f64) -> f64 {
        if self.ratio > 0.0 { leader } else { 1.0 - leader }
    }
}

/// The twins of each leader.
pub struct Followers<'s> {
    twins: List<'s, Twin>,
    /// For each switch, where its twins start and end. It is empty if no switch has any.
    spans: List<'s, (usize, usize)>,
}

impl Followers<'_> {
    pub fn of(&self, leader: usize) -> &[Twin] {
        match self.spans.get(leader) {
            Some(&(start, end)) => &self.twins[start..end],
            None => &[],
        }
    }
}

/// A switch that may have twins, with the way that its surface lies.
#[derive(Clone, Copy)]
pub struct Member {
    switch: usize,
    /// The derivative of its value along the first direction.
    slope: f64,
    /// Those along the other two, over that one. Parallel surfaces have the same.
    tilts: [f64; 2],
}

impl Member {
    fn is_parallel_to(&self, other: &Self) -> bool {
        let is_near = |a: f64, b: f64| (a - b).abs() <= PRECISION * a.abs();
        is_near(self.tilts[0], other.tilts[0]) && is_near(self.tilts[1], other.tilts[1])
    }
}

impl<'s> Event<'_, 's> {
    /// Of the undecided switches on each surface, leaves one in `touches`, and returns its twins.
    pub(super) fn take_twins(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> Followers<'s> {
        let scratch = self.scratch;
        let mut is_taken = self.state.held(scratch);
        let mut is_open = scratch.flags(values.len());
        for touch in touches.iter() {
            is_open[touch.switch] = !touch.is_decided;
            is_taken[touch.switch] |= touch.is_decided;
        }
        let mut near = scratch.indices.empty();
        for (switch, &value) in values.iter().enumerate() {
            let kind = self.kind(switch);
            // Rounding may have kept a twin from crossing at quite the same time.
            let distance = (value - kind.nearest_surface(value)).abs();
            let is_near = is_open[switch] || distance <= self.atol(switch);
            if is_near && !is_taken[switch] && kind != SwitchKind::Corner {
                near.push(switch);
            }
        }
        let mut followers =
            Followers { twins: scratch.twins.empty(), spans: scratch.pairs.empty() };
        if near.len() < 2 {
            return followers;
        }

        followers.spans.resize(values.len(), (0, 0));
        for set in self.sorted_by_tilt(&near).chunk_by(Member::is_parallel_to) {
            let Some(leader) = set.iter().find(|member| is_open[member.switch]) else { continue };
            let start = followers.twins.len();
            for member in set.iter().filter(|member| member.switch != leader.switch) {
                is_open[member.switch] = false;
                followers.twins.push(self.twin_of(leader, member, values));
            }
            followers.spans[leader.switch] = (start, followers.twins.len());
        }
        touches.retain(|touch| touch.is_decided || is_open[touch.switch]);
        followers
    }

    /// The order brings parallel surfaces together. A switch that follows no state is left out.
    fn sorted_by_tilt(&mut self, switches: &[usize]) -> List<'s, Member> {
        let scratch = self.scratch;
        let [first, second, third] = PRIMES.map(|prime| {
            let part = |state: usize| ((state + 1) as f64 * prime.sqrt()).fract() + 0.5;
            let direction = scratch.vector(self.x.len(), part);
            self.ask(|field, t, x| field.speeds_along(t, x, &direction))
        });
        let mut members = scratch.members.empty();
        for &switch in switches {
            let slope = first[switch];
            let tilts = [second[switch] / slope, third[switch] / slope];
            if tilts.iter().all(|tilt| tilt.is_finite()) {
                members.push(Member { switch, slope, tilts });
            }
        }
        members.sort_unstable_by(|a, b| {
            a.tilts[0].total_cmp(&b.tilts[0]).then(a.switch.cmp(&b.switch))
        });
        members
    }

    fn twin_of(&self, leader: &Member, member: &Member, values: &[f64]) -> Twin {
        let switch = member.switch;
        let ratio = member.slope / leader.slope;
        let kind = self.kind(switch);
        let [lower, upper] = kind.sides(kind.nearest_surface(values[switch]));
        let modes = if ratio > 0.0 { [lower, upper] } else { [upper, lower] };
        Twin { switch, modes, ratio, offset: values[switch] - ratio * values[leader.switch] }
    }
}
