//! Finds from the tripwires where the integral over an examined step is to be split.

use super::screen;
use crate::compiler::system::EntryPoint;
use crate::compiler::system::tripwires::Tripwire;
use crate::numerics::solver::local_error::TakenStep;
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::probe::Probe;

/// Beyond this many edges in one step, it is cut evenly instead of at each.
const MOST_EDGES: usize = 4;
/// The fewest and the most even pieces, and their number for each edge or cycle.
const FEWEST_PIECES: f64 = 4.0;
const MOST_PIECES: f64 = 32.0;
const PIECES_PER_CYCLE: f64 = 4.0;
/// A pulse may be of any width, so the cuts close in on its edge by these shares of a step.
const CLOSING_IN: [f64; 8] = [-1e-1, -1e-2, -1e-3, -1e-4, 1e-4, 1e-3, 1e-2, 1e-1];

/// What a tripwire has met within a step.
#[derive(Debug, PartialEq)]
enum Crossing {
    None,
    /// One edge, at this share of the step.
    At(f64),
    /// Too many to tell where.
    Many,
}

impl Crossing {
    /// `first` and `last` are the tripwire's values at the step's ends.
    fn of(tripwire: Tripwire, first: f64, last: f64) -> Self {
        let change = (last - first).abs();
        let edge = match tripwire {
            Tripwire::Zero { .. } if (first > 0.0) != (last > 0.0) => 0.0,
            Tripwire::Whole if change >= 1.0 => return Self::Many,
            Tripwire::Whole if change < 1.0 && first.floor() != last.floor() => {
                first.max(last).floor()
            }
            Tripwire::Haste(most) if change > most => return Self::Many,
            _ => return Self::None,
        };
        let share = (edge - first) / (last - first);
        if share.is_nan() { Self::Many } else { Self::At(share) }
    }
}

/// Whether a tripwire with these values at a step's ends calls for cuts.
#[inline]
pub fn is_crossed(tripwire: Tripwire, first: f64, last: f64) -> bool {
    Crossing::of(tripwire, first, last) != Crossing::None
}

/// The rising shares of the step at which to cut it.
pub fn find(model: &Compiled, probe: &mut Probe, step: TakenStep) -> Vec<f64> {
    let Some(procedure) = model.system.procedure(EntryPoint::Tripwires) else { return Vec::new() };
    let alarms = &screen(model).alarms;
    let cells = model.program.cells(&alarms.values);
    let mut first = vec![0.0; cells.len()];
    let mut last = vec![0.0; cells.len()];
    probe.ask(procedure, step.start, step.first, cells.start, &mut first);
    probe.ask(procedure, step.start + step.length, step.last, cells.start, &mut last);

    let mut cuts = Vec::new();
    let mut edges = 0;
    let mut cycles = 0.0f64;
    for (&tripwire, &slot) in alarms.tripwires.iter().zip(&alarms.values) {
        for at in model.program.cells(&[slot]).map(|cell| cell - cells.start) {
            match Crossing::of(tripwire, first[at], last[at]) {
                Crossing::None => continue,
                Crossing::At(share) if edges < MOST_EDGES => {
                    if tripwire == (Tripwire::Zero { is_lone: true }) {
                        cuts.push(share);
                    } else {
                        cuts.extend(CLOSING_IN.map(|offset| share + offset));
                    }
                }
                _ => cycles = cycles.max((last[at] - first[at]).abs()).max(1.0),
            }
            edges += 1;
        }
    }
    if cycles > 0.0 {
        // A number of pieces that is not whole keeps them out of step with any cycle.
        let whole = (PIECES_PER_CYCLE * cycles).clamp(FEWEST_PIECES, MOST_PIECES);
        let pieces = whole + std::f64::consts::FRAC_1_PI;
        cuts.extend((1..=pieces as u32).map(|piece| f64::from(piece) / pieces));
    }
    cuts.retain(|cut| 0.0 < *cut && *cut < 1.0);
    cuts.sort_by(f64::total_cmp);
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_edge_is_placed_and_several_are_not() {
        assert_eq!(Crossing::of(Tripwire::Zero { is_lone: false }, 1.0, -3.0), Crossing::At(0.25));
        assert_eq!(Crossing::of(Tripwire::Whole, 6.75, 7.25), Crossing::At(0.5));
        assert_eq!(Crossing::of(Tripwire::Whole, 6.25, 6.75), Crossing::None);
        assert_eq!(Crossing::of(Tripwire::Whole, 6.75, 9.25), Crossing::Many);
    }
}
