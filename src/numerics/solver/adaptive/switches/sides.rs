//! Sends a switch on its surface to the side that the flow goes to, or has the states slide along it.

use super::constraint::{ABOVE, BELOW, Constraint, Hold};
use super::event::{Event, Touch};
use super::field::Field;
use super::scratch::Numbers;
use super::twins::{Followers, Twin};
use crate::numerics::solver::adaptive::{Problem, Switch, SwitchKind};

/// Trials for an equivalent control, and the share of the two sides' speeds that it may leave.
/// Newton's method takes it on from there.
const MOST_TRIALS: usize = 30;
const SPEED_NEAR_ZERO: f64 = 1e-9;
/// A control that leaves more than this share of the two sides' speeds sits on a jump.
const SPEED_LEFT: f64 = 1e-5;

/// How fast a switch's value changes in each of its modes at a surface.
#[derive(Clone, Copy)]
struct Speeds {
    below: f64,
    above: f64,
}

enum Way {
    Slide,
    Mode(f64),
}

impl Speeds {
    /// Filippov's rule. `value` is the switch's own, which rounding may have put beside the surface.
    fn way(self, kind: SwitchKind, surface: f64, value: f64) -> Way {
        let Self { below, above } = self;
        let [lower, upper] = kind.sides(surface);
        if below > 0.0 && above < 0.0 && kind != SwitchKind::Corner {
            return Way::Slide;
        }
        // A state that has drifted off its limit must first catch up with it.
        let has_drifted = below * above == 0.0 && value != surface;
        if below * above < 0.0 || has_drifted {
            Way::Mode(kind.mode_of(value))
        } else if below + above > 0.0 {
            Way::Mode(upper)
        } else if below + above < 0.0 {
            Way::Mode(lower)
        } else {
            Way::Mode(kind.mode_of(value))
        }
    }

    /// The share of the upper side at which the speed is nearest to 0, and that speed. This is Ridders'
    /// method, which halves the range at the least, also where the speed jumps.
    fn share_at_rest(self, mut speed_at: impl FnMut(f64) -> f64, tolerance: f64) -> (f64, f64) {
        // The speed falls as the share rises.
        let mut shares = [0f64, 1.0];
        let mut speeds = [self.below, self.above];
        let mut latest = (0.0, self.below);
        for _ in 0..MOST_TRIALS {
            let [below, above] = speeds;
            let middle = shares[BELOW].midpoint(shares[ABOVE]);
            let half = middle - shares[BELOW];
            let at_middle = speed_at(middle);
            let fitted = middle + half * at_middle / (at_middle * at_middle - below * above).sqrt();
            latest = (fitted, speed_at(fitted));
            for (share, speed) in [(middle, at_middle), latest] {
                if (shares[BELOW]..=shares[ABOVE]).contains(&share) {
                    let side = if speed < 0.0 { ABOVE } else { BELOW };
                    shares[side] = share;
                    speeds[side] = speed;
                }
            }
            if latest.1.abs() <= tolerance {
                break;
            }
        }
        latest
    }
}

/// Gives a touched switch a mode, and its twins the modes that go with that.
fn set_modes(
    modes: &mut [f64],
    switches: &[Switch],
    values: &[f64],
    touch: &Touch,
    twins: &[Twin],
    mode: f64,
) {
    modes[touch.switch] = mode;
    let sides = switches[touch.switch].kind.sides(touch.surface);
    for twin in twins {
        modes[twin.switch] = match sides.iter().position(|&side| side == mode) {
            Some(side) => twin.modes[side],
            None => switches[twin.switch].kind.mode_of(values[twin.switch]),
        };
    }
}

impl<'s> Event<'_, 's> {
    /// Decides each switch that is on its surface. Returns whether there was any.
    pub(super) fn choose_sides(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        if touches.iter().all(|touch| touch.is_decided) {
            return false;
        }
        let switches = self.switches;
        let kind = |touch: &Touch| switches[touch.switch].kind;
        let followers = self.take_twins(values, touches);

        let on_surface = |touch: &Touch| kind(touch).mode_of(touch.surface);
        let on = self.speeds_with(values, touches, &followers, on_surface);
        let stays =
            |touch: &Touch| values[touch.switch] == touch.surface && on[touch.switch] == 0.0;
        let [below, above] = [BELOW, ABOVE].map(|side| {
            // A state that stays on its limit must do so while the sides of other switches are tried.
            self.speeds_with(values, touches, &followers, |touch| {
                if stays(touch) {
                    on_surface(touch)
                } else {
                    kind(touch).sides(touch.surface)[side]
                }
            })
        });
        let speeds = |switch: usize| Speeds { below: below[switch], above: above[switch] };

        // A corner's own side does not change its speed. Where its two speeds disagree, it reads another
        // switch, and waits until that is decided.
        let must_wait = |touch: &Touch| {
            let sign = |speeds: &[f64]| SwitchKind::Sign.mode_of(speeds[touch.switch]);
            kind(touch) == SwitchKind::Corner && !stays(touch) && sign(&below) != sign(&above)
        };
        let may_wait = touches.iter().any(|touch| !touch.is_decided && !must_wait(touch));
        let mut leaving = self.scratch.indices.empty();
        let mut sliding = self.scratch.touches.empty();
        touches.retain_mut(|touch| {
            if touch.is_decided || (may_wait && must_wait(touch)) {
                return true;
            }
            touch.is_decided = true;
            let way = if stays(touch) {
                Way::Mode(on_surface(touch))
            } else {
                speeds(touch.switch).way(kind(touch), touch.surface, values[touch.switch])
            };
            let twins = followers.of(touch.switch);
            match way {
                Way::Mode(mode) => {
                    set_modes(self.problem.modes(), switches, values, touch, twins, mode);
                    leaving.extend(twins.iter().map(|twin| twin.switch));
                    true
                }
                Way::Slide => {
                    let lower = kind(touch).sides(touch.surface)[BELOW];
                    set_modes(self.problem.modes(), switches, values, touch, twins, lower);
                    sliding.push(*touch);
                    false
                }
            }
        });

        for touch in sliding.iter() {
            let [lower, upper] = kind(touch).sides(touch.surface);
            let hold = Hold::Sliding { lower, upper };
            let mut slide = Constraint::new(touch.switch, values[touch.switch], hold);
            slide.twins.extend_from_slice(followers.of(touch.switch));
            slide.control = self.equivalent_control(&slide, speeds(touch.switch));
            self.state.constraints.push(slide);
        }
        for &switch in leaving.iter() {
            touches.push(Touch::leaving(switch, self.kind(switch), values[switch]));
        }
        true
    }

    /// The speeds that the switches would have, if each undecided one had its `mode`. All are tried at
    /// once, which keeps an event's cost in line with the model's size.
    fn speeds_with(
        &mut self,
        values: &[f64],
        touches: &[Touch],
        followers: &Followers,
        mode: impl Fn(&Touch) -> f64,
    ) -> Numbers<'s> {
        let switches = self.switches;
        let change = |problem: &mut dyn Problem| {
            for touch in touches.iter().filter(|touch| !touch.is_decided) {
                let twins = followers.of(touch.switch);
                set_modes(problem.modes(), switches, values, touch, twins, mode(touch));
            }
        };
        self.ask(|field, t, x| field.supposing(t, x, change, Field::speeds))
    }

    /// The share of the upper side in what a switch chooses, at which the states keep to its surface
    /// (Utkin). The switches that read the choice get their modes from it.
    ///
    /// There is none if the rates are linear in the choice, since mixing them then comes to the same.
    /// Nor is there one if they jump at just that share; mixing the rates is then all that can be done.
    fn equivalent_control(&mut self, slide: &Constraint, speeds: Speeds) -> Option<f64> {
        if !slide.switches().any(|switch| self.switches[switch].has_control) {
            return None;
        }
        self.ask(|field, t, x| {
            let speed_at = |share: f64| {
                let [below, above] = [BELOW, ABOVE].map(|side| {
                    let change = |problem: &mut dyn Problem| {
                        slide.set_control(problem.controls(), share);
                        slide.take_side(problem.modes(), side);
                    };
                    field.supposing(t, x, change, Field::speeds)[slide.switch]
                });
                below + share * (above - below)
            };
            let span = speeds.below - speeds.above;
            let (share, speed) = speeds.share_at_rest(speed_at, SPEED_NEAR_ZERO * span);
            if speed.is_nan() || speed.abs() > SPEED_LEFT * span {
                return None;
            }
            field.change(t, x, |problem| slide.set_control(problem.controls(), share));
            Some(share)
        })
    }

    /// Lets go of the constraint whose multiplier is farthest out of range. Returns whether there was one.
    pub(super) fn release(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        let multipliers = self.ask(|field, t, x| field.multipliers(t, x));
        let excess = |at: usize| {
            let [least, most] = self.state.constraints[at].range();
            (least - multipliers[at]).max(multipliers[at] - most)
        };
        let outside = (0..multipliers.len()).filter(|&at| excess(at) > 0.0);
        let Some(worst) = outside.max_by(|&a, &b| excess(a).total_cmp(&excess(b))) else {
            return false;
        };
        let constraint = self.state.constraints.remove(worst);
        if constraint.is_sliding() {
            let below = |problem: &mut dyn Problem| constraint.clear_control(problem.controls());
            let rises = self.ask(|field, t, x| {
                field.change(t, x, below);
                field.speeds(t, x)[constraint.switch] > 0.0
            });
            // The multiplier runs off to either end where the sides stop pushing against each other.
            let is_just_below = (-1.0..0.0).contains(&multipliers[worst]);
            let side = if rises && !is_just_below { ABOVE } else { BELOW };
            constraint.take_side(self.problem.modes(), side);
        }
        for switch in constraint.switches() {
            touches.push(Touch::leaving(switch, self.kind(switch), values[switch]));
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_is_found_in_few_trials_and_a_jump_is_told_by_its_speed() {
        let speeds = Speeds { below: 1.0, above: -7.0 };
        let mut trials = 0;
        let cubic = |share: f64| {
            trials += 1;
            1.0 - (2.0 * share).powi(3)
        };
        let (share, _) = speeds.share_at_rest(cubic, 1e-12);
        assert!((share - 0.5).abs() < 1e-12 && trials < 12);
        let (share, _) = speeds.share_at_rest(|share| 1.0 - 8.0 * share * share, 1e-12);
        assert!((share - 0.125f64.sqrt()).abs() < 1e-12);
        let (share, speed) = speeds.share_at_rest(|at| if at < 0.3 { 1.0 } else { -7.0 }, 1e-12);
        assert!((share - 0.3).abs() < 1e-8 && speed.abs() >= 1.0);
    }
}
