//! Sends a switch on its surface to the side that the flow goes to, or has the states slide along it.

use rustc_hash::FxHashMap;

use super::event::{Event, Touch};
use super::field::{Constraint, Field, Hold};
use super::twins::{Twin, parallel_sets};
use crate::numerics::solver::adaptive::{Problem, SwitchKind};

/// Halvings of the range of an equivalent control. Newton's method takes it on from there.
const BISECTIONS: usize = 30;
/// A control that leaves more than this share of the two sides' speeds sits on a jump.
const SPEED_LEFT: f64 = 1e-5;

/// The twins of each leader.
type Followers = FxHashMap<usize, Vec<Twin>>;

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
}

impl<P: Problem> Event<'_, P> {
    /// Decides each switch that is on its surface. Returns whether there was any.
    pub(super) fn choose_sides(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        if touches.iter().all(|touch| touch.is_decided) {
            return false;
        }
        let switches = self.switches.all.clone();
        let kind = |touch: &Touch| switches[touch.switch].kind;
        let mut followers = self.take_twins(values, touches);
        let set_modes = |modes: &mut [f64], touch: &Touch, twins: &[Twin], mode: f64| {
            let side = kind(touch).sides(touch.surface).iter().position(|&side| side == mode);
            modes[touch.switch] = mode;
            for twin in twins {
                modes[twin.switch] = match side {
                    Some(side) => twin.modes[side],
                    None => switches[twin.switch].kind.mode_of(values[twin.switch]),
                };
            }
        };
        // All are tried at once, which keeps an event's cost in line with the model's size.
        let mut speeds_with = |mode: &dyn Fn(&Touch) -> f64| {
            let change = |problem: &mut P| {
                for touch in touches.iter().filter(|touch| !touch.is_decided) {
                    let twins = followers.get(&touch.switch).map_or(&[][..], Vec::as_slice);
                    set_modes(problem.modes(), touch, twins, mode(touch));
                }
            };
            self.ask(|field, t, x| field.supposing(t, x, change, Field::speeds))
        };
        let on_surface = |touch: &Touch| kind(touch).mode_of(touch.surface);
        let on = speeds_with(&on_surface);
        let stays =
            |touch: &Touch| values[touch.switch] == touch.surface && on[touch.switch] == 0.0;
        // A state that stays on its limit must do so while the sides of other switches are tried.
        let [below, above] = [0, 1].map(|side| {
            speeds_with(&|touch| {
                if stays(touch) {
                    on_surface(touch)
                } else {
                    kind(touch).sides(touch.surface)[side]
                }
            })
        });

        // A corner's own side does not change its speed. Where its two speeds disagree, it reads another
        // switch, and waits until that is decided.
        let must_wait = |touch: &Touch| {
            let sign = |speeds: &[f64]| SwitchKind::Sign.mode_of(speeds[touch.switch]);
            kind(touch) == SwitchKind::Corner && !stays(touch) && sign(&below) != sign(&above)
        };
        let may_wait = touches.iter().any(|touch| !touch.is_decided && !must_wait(touch));
        let mut leaving = Vec::new();
        let mut slides = Vec::new();
        touches.retain_mut(|touch| {
            if touch.is_decided || (may_wait && must_wait(touch)) {
                return true;
            }
            touch.is_decided = true;
            let switch = touch.switch;
            let speeds = Speeds { below: below[switch], above: above[switch] };
            let way = if stays(touch) {
                Way::Mode(on_surface(touch))
            } else {
                speeds.way(kind(touch), touch.surface, values[switch])
            };
            let twins = followers.remove(&switch).unwrap_or_default();
            if let Way::Mode(mode) = way {
                set_modes(self.problem.modes(), touch, &twins, mode);
                leaving.extend(twins.iter().map(|twin| twin.switch));
                return true;
            }
            let [lower, upper] = kind(touch).sides(touch.surface);
            set_modes(self.problem.modes(), touch, &twins, lower);
            let hold = Hold::Sliding { lower, upper };
            slides.push((
                Constraint { twins, ..Constraint::new(switch, values[switch], hold) },
                speeds,
            ));
            false
        });
        for (mut slide, speeds) in slides {
            slide.control = self.equivalent_control(&slide, speeds);
            self.switches.constraints.push(slide);
        }
        touches.extend(
            leaving.into_iter().map(|at| Touch::leaving(at, switches[at].kind, values[at])),
        );
        true
    }

    /// The share of the upper side in what a switch chooses, at which the states keep to its surface
    /// (Utkin). The switches that read the choice get their modes from it.
    ///
    /// There is none if the rates are linear in the choice, since mixing them then comes to the same.
    /// Nor is there one if they jump at just that share; mixing the rates is then all that can be done.
    fn equivalent_control(&mut self, slide: &Constraint, speeds: Speeds) -> Option<f64> {
        if !slide.switches().any(|switch| self.switches.all[switch].has_control) {
            return None;
        }
        self.ask(|field, t, x| {
            let mut speed_at = |share: f64| {
                let [below, above] = [0, 1].map(|side| {
                    let change = |problem: &mut P| {
                        slide.set_control(problem.controls(), share);
                        slide.take_side(problem.modes(), side);
                    };
                    field.supposing(t, x, change, Field::speeds)[slide.switch]
                });
                below + share * (above - below)
            };
            let mut bracket = [0.0f64, 1.0];
            for _ in 0..BISECTIONS {
                let middle = bracket[0].midpoint(bracket[1]);
                bracket[usize::from(speed_at(middle) < 0.0)] = middle;
            }
            let share = bracket[0].midpoint(bracket[1]);
            if speed_at(share).abs() > SPEED_LEFT * (speeds.below - speeds.above) {
                return None;
            }
            field.change(t, x, |problem| slide.set_control(problem.controls(), share));
            Some(share)
        })
    }

    /// Of the undecided switches on each surface, leaves one in `touches`, and returns its twins.
    fn take_twins(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> Followers {
        let mut is_taken = self.switches.held();
        let mut is_open = vec![false; values.len()];
        for touch in touches.iter() {
            is_open[touch.switch] = !touch.is_decided;
            is_taken[touch.switch] |= touch.is_decided;
        }
        // Rounding may have kept a twin from crossing at quite the same time.
        let is_near = |&switch: &usize| {
            let kind = self.switches.kind(switch);
            let distance = (values[switch] - kind.nearest_surface(values[switch])).abs();
            let atol = self.switches.histories[switch].atol(&self.settings.tolerances);
            (is_open[switch] || distance <= atol) && !is_taken[switch] && kind != SwitchKind::Corner
        };
        let near: Vec<_> = (0..values.len()).filter(is_near).collect();
        let mut followers = Followers::default();
        if near.len() < 2 {
            return followers;
        }
        for set in self.ask(|field, t, x| parallel_sets(field, t, x, &near)) {
            let Some(&(leader, slope)) = set.iter().find(|entry| is_open[entry.0]) else {
                continue;
            };
            let twin = |&(switch, own_slope): &(usize, f64)| {
                is_open[switch] = false;
                let ratio = own_slope / slope;
                let kind = self.switches.kind(switch);
                let [lower, upper] = kind.sides(kind.nearest_surface(values[switch]));
                let modes = if ratio > 0.0 { [lower, upper] } else { [upper, lower] };
                Twin { switch, modes, ratio, offset: values[switch] - ratio * values[leader] }
            };
            let twins = set.iter().filter(|entry| entry.0 != leader).map(twin).collect();
            followers.insert(leader, twins);
        }
        touches.retain(|touch| touch.is_decided || is_open[touch.switch]);
        followers
    }

    /// Lets go of the constraint whose multiplier is farthest out of range. Returns whether there was one.
    pub(super) fn release(&mut self, values: &[f64], touches: &mut Vec<Touch>) -> bool {
        let multipliers = self.ask(|field, t, x| field.multipliers(t, x));
        let excess = |at: usize| {
            let [least, most] = self.switches.constraints[at].range();
            (least - multipliers[at]).max(multipliers[at] - most)
        };
        let outside = (0..multipliers.len()).filter(|&at| excess(at) > 0.0);
        let Some(worst) = outside.max_by(|&a, &b| excess(a).total_cmp(&excess(b))) else {
            return false;
        };
        let constraint = self.switches.constraints.remove(worst);
        if let Hold::Sliding { .. } = constraint.hold {
            let below = |problem: &mut P| constraint.clear_control(problem.controls());
            let rises = self.ask(|field, t, x| {
                field.change(t, x, below);
                field.speeds(t, x)[constraint.switch] > 0.0
            });
            // The multiplier runs off to either end where the sides stop pushing against each other.
            let is_just_below = (-1.0..0.0).contains(&multipliers[worst]);
            let goes_up = rises && !is_just_below;
            constraint.take_side(self.problem.modes(), usize::from(goes_up));
        }
        let freed = constraint.switches();
        touches.extend(freed.map(|at| Touch::leaving(at, self.switches.kind(at), values[at])));
        true
    }
}
