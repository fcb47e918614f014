//! All that a later step depends on.

use std::sync::Arc;

use super::control::StepControl;
use super::report::Report;
use super::selection::Selection;
use super::step::Step;
use super::switches::{Arrival, SwitchLanes};
use super::{Counts, Failure, Problems, Settings, Switch, Warning, Workspace};
use crate::numerics::solver::differences::Difference;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, copy, zeros};
use crate::numerics::solver::tolerance::{Blocks, StateTolerances};

/// Solves one problem, or one in each lane.
#[derive(Clone)]
pub struct Integrator<L = f64> {
    pub(super) settings: Settings,
    pub(super) tolerances: StateTolerances<L>,
    /// The time that has been reached, with the states and their rates there.
    pub(super) t: L,
    pub(super) x: Vec<L>,
    pub(super) rates: Vec<L>,
    pub(super) pending: Pending<L>,
    /// The latest step, or the one that is being tried.
    pub(super) step: Step<L>,
    /// The lanes whose step has begun but is not yet accepted, and where that must end.
    pub(super) trying: Mask<L>,
    pub(super) bounds: Bounds<L>,
    pub(super) control: StepControl<L>,
    pub(super) selection: Selection<L>,
    pub(super) switches: SwitchLanes<L>,
    pub(super) reports: Vec<Report>,
    /// The lanes whose report has a failure.
    pub(super) failed: Mask<L>,
}

/// What must be done before the next step.
#[derive(Clone, Copy)]
pub(super) struct Pending<L> {
    /// The lanes that have an event, for each [`Arrival`]. The first that holds a lane counts.
    pub started: Mask<L>,
    pub jumped: Mask<L>,
    pub crossed: Mask<L>,
    /// The lanes whose rates are not yet known. After an event they never are.
    pub without_rates: Mask<L>,
}

impl<L: Lanes> Pending<L> {
    pub const NOTHING: Self = Self {
        started: Mask::NONE,
        jumped: Mask::NONE,
        crossed: Mask::NONE,
        without_rates: Mask::NONE,
    };

    #[inline(always)]
    pub fn events(&self) -> Mask<L> {
        self.started | self.jumped | self.crossed
    }

    /// For a lane that has an event.
    pub fn arrival(&self, lane: usize) -> Arrival {
        if self.started.contains(lane) {
            Arrival::Start
        } else if self.jumped.contains(lane) {
            Arrival::Jump
        } else {
            Arrival::Crossing
        }
    }

    pub fn clear(&mut self, lanes: Mask<L>) {
        self.started -= lanes;
        self.jumped -= lanes;
        self.crossed -= lanes;
        self.without_rates -= lanes;
    }
}

#[derive(Clone)]
pub(super) struct Bounds<L> {
    /// The time at which the step must end at the latest.
    pub stop: L,
    pub longest: L,
}

impl<L: Lanes> Integrator<L> {
    /// Each lane must then be [started](Self::start), once.
    pub fn new(settings: Settings, switches: Arc<[Switch]>, blocks: Blocks, states: usize) -> Self {
        Self {
            settings,
            tolerances: StateTolerances::new(settings.tolerances, blocks, states),
            t: L::splat(0.0),
            x: zeros(states),
            rates: zeros(states),
            pending: Pending::NOTHING,
            step: Step::new(states),
            trying: Mask::NONE,
            bounds: Bounds { stop: L::splat(0.0), longest: L::splat(0.0) },
            control: StepControl::new(),
            selection: Selection::new(settings.allows_high_order()),
            switches: SwitchLanes::new(switches, settings.instant()),
            reports: vec![Report::default(); L::COUNT],
            failed: Mask::NONE,
        }
    }

    pub fn start(&mut self, lanes: Mask<L>, t: &L, x: &[L]) {
        self.t.set(lanes, |lane| t.at(lane));
        copy(lanes, &mut self.x, x);
        self.tolerances.start(lanes, x);
        self.pending.started |= lanes;
        for lane in lanes {
            self.reports[lane].milestone = t.at(lane);
        }
    }

    /// See [`StateTolerances::start_differences`].
    pub fn start_differences(&mut self, lane: usize, differences: &[Difference], x: &[L]) {
        self.tolerances.start_differences(lane, differences, x);
    }

    /// Drops what lies after `t`, where the states or the equations have jumped.
    pub fn restart(&mut self, lanes: Mask<L>, t: &L, x: &[L]) {
        self.t.set(lanes, |lane| t.at(lane));
        copy(lanes, &mut self.x, x);
        self.tolerances.follow(lanes, x);
        self.pending.jumped |= lanes;
    }

    /// Tells that the equations jump at the time that has been reached.
    pub fn interrupt(&mut self, lanes: Mask<L>) {
        self.pending.jumped |= lanes - self.pending.events();
    }

    #[inline(always)]
    pub fn time(&self) -> &L {
        &self.t
    }

    pub fn step_start(&self) -> &L {
        &self.step.start
    }

    /// The states at a time within the latest step, from the `next_row` that it was told on.
    #[inline(always)]
    pub fn states_at(&self, lanes: Mask<L>, t: &L, out: &mut [L]) {
        let at_end = lanes.filter(|lane| t.at(lane) == self.t.at(lane));
        copy(at_end, out, &self.x);
        if (lanes - at_end).any() {
            self.step.states_at(lanes - at_end, t, out);
        }
    }

    /// The lanes whose next step starts with an event.
    pub fn with_event(&self) -> Mask<L> {
        self.pending.events()
    }

    /// The lanes that are in the middle of a step.
    #[inline(always)]
    pub fn trying(&self) -> Mask<L> {
        self.trying
    }

    /// The lanes whose states slide along a switch, or rest on one.
    #[inline(always)]
    pub fn constrained(&self) -> Mask<L> {
        self.switches.constrained()
    }

    /// The lanes that have something to warn of.
    pub fn warned(&self) -> Mask<L> {
        Mask::ALL.filter(|lane| !self.reports[lane].warnings.is_empty())
    }

    /// The lanes that cannot go on.
    pub fn failed(&self) -> Mask<L> {
        self.failed
    }

    /// Fills `out` for constrained lanes: for each switch 0, or else 1 plus the share of its upper side
    /// if it holds the states. The problem's controls are left at those that hold them.
    pub fn shares(
        &self,
        problems: &mut impl Problems<L>,
        work: &Workspace<L>,
        lanes: Mask<L>,
        (t, x): (&L, &[L]),
        out: &mut [L],
    ) {
        self.switches.shares(problems, work.scratch(), lanes, (t, x), out);
    }

    /// See [`StateTolerances::set_slack`].
    pub fn slack(&self) -> &L {
        self.tolerances.slack()
    }

    pub fn set_slack(&mut self, lane: usize, slack: f64) {
        self.tolerances.set_slack(lane, slack);
    }

    pub(super) fn fail(&mut self, lane: usize, failure: Failure) {
        self.reports[lane].failure = Some(failure);
        self.failed.put(lane, true);
    }

    /// Has a lane go on as one of another integrator would. That must be of the same settings, and between two steps.
    pub fn copy_lane(&mut self, from: &Integrator<impl Lanes>, transfer: Transfer) {
        self.tolerances.copy_lane(&from.tolerances, transfer);
        transfer.value(&mut self.t, &from.t);
        transfer.vector(&mut self.x, &from.x);
        transfer.vector(&mut self.rates, &from.rates);
        transfer.flag(&mut self.pending.started, from.pending.started);
        transfer.flag(&mut self.pending.jumped, from.pending.jumped);
        transfer.flag(&mut self.pending.crossed, from.pending.crossed);
        transfer.flag(&mut self.pending.without_rates, from.pending.without_rates);
        self.step.copy_lane(&from.step, transfer);
        self.trying.put(transfer.to, false);
        self.control.copy_lane(&from.control, transfer);
        self.selection.copy_lane(&from.selection, transfer);
        self.switches.copy_lane(&from.switches, transfer);
        transfer.item(&mut self.reports, &from.reports);
        transfer.flag(&mut self.failed, from.failed);
    }
}

impl Integrator {
    pub fn counts(&self) -> Counts {
        self.reports[0].counts
    }

    /// Each kind of warning so far, with the time at which it first arose.
    pub fn warnings(&self) -> &[(Warning, f64)] {
        &self.reports[0].warnings
    }

    /// Whether the states slide along a switch, or rest on one.
    pub fn is_constrained(&self) -> bool {
        self.constrained().any()
    }
}
