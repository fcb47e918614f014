//! Finds the ticks of a log, and the time between two.
//!
//! Changes come in bursts. A pause ends a burst only where the tree allows a tick to end, since a slow
//! leaf makes pauses too. A tick that changes nothing leaves no trace, so pauses are multiples of the period.

use super::{RobotLog, Transition};
use crate::foundation::syntax::btlog::Status;
use crate::foundation::syntax::number::finite;
use crate::language::nodes::Property;
use crate::language::nodes::btcpp::{LoggedTick, Opening};

const ROOT: usize = 0;
/// A shorter pause, in seconds, lies within a tick.
const SHORTEST_PAUSE: f64 = 4e-4;
/// The period of a log that has one tick.
const USUAL_PERIOD: f64 = 0.1;
/// A period is rounded by up to this share, if that saves a digit.
const ROUNDING: f64 = 0.02;
/// With only some ticks seen, the shortest pause may be so many periods.
const MOST_SILENT_TICKS: u32 = 50;
/// A pause may miss a whole number of periods by the first share of one, or if none fits, by the next.
const JITTERS: [f64; 3] = [0.02, 0.1, 0.25];
/// A few pauses fit some short period by luck. Beyond so many periods, a loose fit counts only if the
/// chance of that is small.
const FEW_SILENT_TICKS: u32 = 5;
const MOST_LUCK: f64 = 0.05;
/// A pause below this share of the usual one is the system's scheduler at work, and no tick.
const HICCUP: f64 = 0.02;

fn has_finished(status: Status) -> bool {
    matches!(status, Status::Success | Status::Failure)
}

struct Splitter<'l> {
    log: &'l RobotLog,
    /// For each node, how many of its children are running.
    running_children: Vec<usize>,
}

impl Splitter<'_> {
    /// Whether a node ticks a child as soon as it can, and does not wait for a timer or for the robot.
    fn is_prompt(&self, node: usize) -> bool {
        self.log.nodes[node]
            .kind
            .is_some_and(|kind| !kind.has(Property::Waits) && !kind.has(Property::Throttles))
    }

    /// Whether two changes that follow one another must lie in one tick.
    fn are_joined(&self, before: Transition, after: Transition) -> bool {
        let parent = |transition: Transition| self.log.nodes[transition.node].parent;
        let starts = after.from == Status::Idle;
        match before.to {
            Status::Running => {
                starts && parent(after) == Some(before.node) && self.is_prompt(before.node)
            }
            Status::Success | Status::Failure => {
                (after.node == before.node && after.to == Status::Idle)
                    || (parent(before) == Some(after.node) && has_finished(after.to))
                    || (starts
                        && parent(after) == parent(before)
                        && parent(after).is_some_and(|it| self.is_prompt(it)))
            }
            Status::Idle => false,
        }
    }

    /// Whether another thread has made these changes, between two ticks: a timeout, or an action of its own.
    fn is_between_ticks(&self, burst: &[Transition]) -> bool {
        match *burst {
            [Transition { node, from: Status::Running, to, .. }] if has_finished(to) => {
                let node = &self.log.nodes[node];
                node.is_leaf && node.parent.is_some_and(|parent| self.running_children[parent] == 0)
            }
            _ => is_halt(burst) && burst.iter().all(|transition| transition.node != ROOT),
        }
    }

    fn opening(&self, first: Transition) -> Opening {
        match self.log.nodes[first.node].parent {
            None if first.from == Status::Idle => Opening::Start,
            Some(parent) if first.from == Status::Idle && self.is_prompt(parent) => {
                Opening::Prompt(first.node)
            }
            _ => Opening::Late,
        }
    }

    fn bursts(&mut self) -> Vec<LoggedTick> {
        let all = &self.log.transitions[..];
        let first = all.iter().position(|it| it.node == ROOT && it.from == Status::Idle);
        // The logger may have been made while the tree was running.
        let first = first.filter(|&first| first == 0).or_else(|| {
            all.windows(2)
                .position(|pair| pair[0].node == ROOT && pair[0].to == Status::Idle)
                .map(|end| end + 1)
        });
        let Some(mut start) = first else { return Vec::new() };
        let mut timed_from = start;
        let mut bursts = Vec::new();
        for (at, &transition) in all.iter().enumerate().skip(start) {
            if let Some(parent) = self.log.nodes[transition.node].parent {
                self.running_children[parent] += usize::from(transition.to == Status::Running);
                let stops = usize::from(transition.from == Status::Running);
                self.running_children[parent] = self.running_children[parent].saturating_sub(stops);
            }
            let ends_run = transition.node == ROOT && transition.to == Status::Idle;
            if !ends_run {
                // The last tick may have been cut off, unless the tree ends in it.
                let Some(&next) = all.get(at + 1) else { break };
                if next.seconds - transition.seconds < SHORTEST_PAUSE {
                    continue;
                }
                if self.is_between_ticks(&all[timed_from..=at]) {
                    timed_from = at + 1;
                    continue;
                }
                if self.are_joined(transition, next) {
                    continue;
                }
            }
            let is_halted = ends_run && transition.from == Status::Running;
            let mut end = at + 1;
            if is_halted {
                let resets =
                    all[start..end].iter().rev().take_while(|it| it.to == Status::Idle).count();
                end -= resets;
            }
            if start < end {
                let opening =
                    if timed_from == start { self.opening(all[start]) } else { Opening::Late };
                bursts.push(LoggedTick {
                    seconds: all[timed_from.min(end - 1)].seconds,
                    changes: start..end,
                    opening,
                });
            }
            if is_halted {
                bursts.push(LoggedTick {
                    seconds: transition.seconds,
                    changes: end..at + 1,
                    opening: Opening::Halt,
                });
            }
            start = at + 1;
            timed_from = start;
        }
        bursts
    }
}

fn is_halt(burst: &[Transition]) -> bool {
    burst.iter().all(|it| it.to == Status::Idle)
        && burst.iter().any(|it| it.from == Status::Running)
}

fn median(numbers: &mut [f64]) -> Option<f64> {
    numbers.sort_by(f64::total_cmp);
    numbers.get(numbers.len() / 2).copied()
}

/// The longest period of which all pauses are about whole multiples.
fn common_period(pauses: &[f64]) -> Option<f64> {
    let shortest = *pauses.first()?;
    for jitter in JITTERS {
        let luck = (2.0 * jitter).powi(pauses.len() as i32 - 1);
        for parts in 1..=MOST_SILENT_TICKS {
            if jitter > JITTERS[0]
                && parts > FEW_SILENT_TICKS
                && f64::from(parts) * luck > MOST_LUCK
            {
                break;
            }
            // Each pause that fits makes the period more exact for the next, which is longer.
            let mut seconds = shortest;
            let mut periods = f64::from(parts);
            let fits = pauses[1..].iter().all(|&pause| {
                let count = pause * periods / seconds;
                seconds += pause;
                periods += count.round();
                (count - count.round()).abs() <= jitter
            });
            if fits {
                return Some(seconds / periods);
            }
        }
    }
    Some(shortest)
}

fn period(ticks: &[LoggedTick]) -> Option<f64> {
    let pause = |pair: &[LoggedTick]| pair[1].seconds - pair[0].seconds;
    // A node that opens two ticks in turn, and waits for nothing, opens each tick.
    let are_next = |pair: &&[LoggedTick]| {
        matches!(pair[0].opening, Opening::Prompt(_)) && pair[0].opening == pair[1].opening
    };
    let mut singles: Vec<_> = ticks.windows(2).filter(are_next).map(pause).collect();
    if let Some(usual) = median(&mut singles) {
        singles.retain(|&pause| pause < 1.75 * usual);
        return Some(singles.iter().sum::<f64>() / singles.len() as f64);
    }
    let is_in_run =
        |pair: &&[LoggedTick]| !matches!(pair[1].opening, Opening::Start | Opening::Halt);
    let mut pauses: Vec<_> = ticks.windows(2).filter(is_in_run).map(pause).collect();
    if pauses.is_empty() {
        // The tree ends on each tick.
        let mut between_runs: Vec<_> = ticks.windows(2).map(pause).collect();
        return median(&mut between_runs);
    }
    let usual = median(&mut pauses)?;
    pauses.retain(|&pause| pause > HICCUP * usual);
    common_period(&pauses)
}

fn rounded(period: f64) -> f64 {
    let mut shorter =
        (0..f64::DIGITS as usize).filter_map(|digits| finite(&format!("{period:.digits$e}")));
    shorter.find(|short| (short - period).abs() <= ROUNDING * period).unwrap_or(period)
}

pub fn find(log: &RobotLog) -> (Vec<LoggedTick>, f64) {
    let ticks = Splitter { log, running_children: vec![0; log.nodes.len()] }.bursts();
    let period =
        period(&ticks).filter(|&period| period >= SHORTEST_PAUSE).map_or(USUAL_PERIOD, rounded);
    (ticks, period)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_found_from_pauses_of_several() {
        let period = |pauses: &[f64]| rounded(common_period(pauses).unwrap());
        assert_eq!(period(&[0.4003, 0.6998, 2.4001]), 0.1);
        assert_eq!(period(&[0.0502, 0.0997, 0.3501]), 0.05);
        assert_eq!(period(&[0.306, 0.493, 0.705, 1.096]), 0.1);
    }
}
