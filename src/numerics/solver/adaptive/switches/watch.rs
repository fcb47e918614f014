//! Has a step searched for the next event.
//!
//! Of a free switch, the value is watched, which must stay in its mode's range. Of one that holds the
//! states, the multiplier is watched. Of that one's twins, the gap from their leader is.

use super::{Scratch, SwitchLanes};
use crate::numerics::solver::adaptive::Problems;
use crate::numerics::solver::adaptive::locate::{EventSearch, Found};
use crate::numerics::solver::adaptive::methods::Attempt;
use crate::numerics::solver::adaptive::step::Step;
use crate::numerics::solver::lanes::{Lanes, Mask, copy, fill, zeros};

/// Changes of a switch's value below this share of the absolute tolerance are not searched for events.
const SEARCH_NOISE: f64 = 1e-3;
/// If a step is cut before this share, the search has seen values far beyond the event. Those would
/// hide that a switch chatters.
const CUT_EARLY: f64 = 0.25;

/// The buffers of the search.
pub struct Watch<L> {
    search: EventSearch<L>,
    sampler: Sampler<L>,
    values: Vec<L>,
}

/// Takes the watched values at times within a step.
struct Sampler<L> {
    x: Vec<L>,
    multipliers: Vec<L>,
    /// The farthest inside its mode's range that each switch's value has been seen.
    margins: Vec<L>,
}

impl<L: Lanes> Watch<L> {
    pub fn new(states: usize, switches: usize) -> Self {
        Self {
            search: EventSearch::new(switches),
            sampler: Sampler {
                x: zeros(states),
                multipliers: zeros(switches),
                margins: zeros(switches),
            },
            values: zeros(switches),
        }
    }

    #[inline(always)]
    pub fn found(&self) -> &Found<L> {
        &self.search.found
    }
}

impl<L: Lanes> SwitchLanes<L> {
    /// Looks for the first event in the steps of an attempt, which reach up to `end`.
    #[inline(always)]
    pub fn search(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        watch: &mut Watch<L>,
        attempt: &Attempt<L>,
        end: &L,
        atol: f64,
    ) {
        if self.is_empty() {
            watch.search.found.end.set(attempt.lanes, |lane| end.at(lane));
        } else {
            self.search_switches(problems, scratch, watch, attempt, end, atol);
        }
    }

    fn search_switches(
        &mut self,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        Watch { search, sampler, values }: &mut Watch<L>,
        Attempt { lanes, step, .. }: &Attempt<L>,
        end: &L,
        atol: f64,
    ) {
        let lanes = *lanes;
        let modes = problems.all_modes();
        for lane in lanes {
            self.fill_ranges(lane, modes, atol, &mut search.ranges);
        }
        fill(lanes, &mut sampler.margins, 0.0);
        search.first_events(lanes, [&step.start, end], SEARCH_NOISE * atol, |lanes, t, out| {
            sampler.place(lanes, step, end, t);
            sampler.sample(self, problems, scratch, lanes, t, out);
        });

        let reached = &search.found.end;
        let early = lanes.filter(|lane| {
            reached.at(lane) - step.start.at(lane) < CUT_EARLY * step.length.at(lane)
        });
        if early.any() {
            self.note_margins(early, &sampler.margins, false);
            fill(early, &mut sampler.margins, 0.0);
            let middle = L::from_fn(early, |lane| step.start.at(lane).midpoint(reached.at(lane)));
            for t in [&middle, reached] {
                sampler.place(early, step, end, t);
                sampler.sample(self, problems, scratch, early, t, values);
            }
        }
        self.note_margins(lanes, &sampler.margins, true);
    }

    /// Where each watched value of a lane must stay.
    fn fill_ranges(&self, lane: usize, modes: &[L], atol: f64, ranges: &mut [[L; 2]]) {
        let mut put = |switch: usize, [low, high]: [f64; 2]| {
            ranges[switch][0].put(lane, low);
            ranges[switch][1].put(lane, high);
        };
        let state = &self.states[lane];
        for (switch, history) in state.histories.iter().enumerate() {
            let [low, high] = self.all[switch].kind.range(modes[switch].at(lane));
            put(switch, [low - history.slack, high + history.slack]);
        }
        for constraint in &state.constraints {
            put(constraint.switch, constraint.range());
            for twin in &constraint.twins {
                put(twin.switch, [-atol, atol]);
            }
        }
    }

    /// Margins always tell a value's size. They are excursions only if the states `have_been_there`.
    fn note_margins(&mut self, lanes: Mask<L>, margins: &[L], have_been_there: bool) {
        for lane in lanes {
            for (history, margin) in self.states[lane].histories.iter_mut().zip(margins) {
                history.size = history.size.max(margin.at(lane));
                if have_been_there {
                    history.excursion = history.excursion.max(margin.at(lane));
                }
            }
        }
    }
}

impl<L: Lanes> Sampler<L> {
    #[inline(always)]
    fn place(&mut self, lanes: Mask<L>, step: &Step<L>, end: &L, t: &L) {
        let at_end = lanes.filter(|lane| t.at(lane) == end.at(lane));
        copy(at_end, &mut self.x, &step.last);
        if (lanes - at_end).any() {
            step.states_at(lanes - at_end, t, &mut self.x);
        }
    }

    /// Fills `out` with the watched values at the states that were placed.
    fn sample(
        &mut self,
        switches: &SwitchLanes<L>,
        problems: &mut impl Problems<L>,
        scratch: &Scratch,
        lanes: Mask<L>,
        t: &L,
        out: &mut [L],
    ) {
        // The multipliers come first, since a switch may read an equivalent control.
        let constrained = lanes & switches.constrained;
        for lane in constrained {
            switches.fields(problems, scratch).multipliers(lane, t, &self.x, &mut self.multipliers);
        }
        problems.crossings_in(lanes, t, &self.x, out);
        let modes = problems.all_modes();
        L::update_each(&mut self.margins, lanes, |switch| {
            let kind = switches.all[switch].kind;
            let mode = &modes[switch];
            let value = &out[switch];
            #[inline(always)]
            move |lane, greatest| {
                let margin = kind.margin(mode.at(lane), value.at(lane));
                if (margin > greatest) & (margin < f64::INFINITY) { margin } else { greatest }
            }
        });
        for lane in constrained {
            for constraint in &switches.states[lane].constraints {
                let leader = out[constraint.switch].at(lane);
                for twin in &constraint.twins {
                    let gap = twin.gap(leader, out[twin.switch].at(lane));
                    out[twin.switch].put(lane, gap);
                }
                out[constraint.switch].put(lane, self.multipliers[constraint.switch].at(lane));
            }
        }
    }
}
