//! Compiles `expect`s into the run. Each keeps a few rows, which are -1 until there is one.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::compiler::model::{Column, Margin, Monitor, ShownId, Verdict};
use crate::ir::robustness::{conjuncts, robustness};
use crate::ir::{Binary, Effect, SlotInfo, Storage, Term};
use crate::language::MOST_CELLS;
use crate::language::design::{Form, ScopeId, UnitId, Whose};
use crate::language::nodes::{Diagram, EvaluateConstants, Gate, NodeId, ReadDesign};
use crate::language::read::ast::{Claim, Expectation};

/// A failure tells this many values at most.
const MOST_WITNESSES: usize = 12;
/// A search follows so many sides of a check's `and`s one by one.
const MOST_CONJUNCTS: usize = 16;
const LONGEST_WITNESS_NAME: usize = 60;

/// The rows at which a check looks.
#[derive(Clone, Copy)]
struct Window {
    /// Its ends as times, where they are given.
    from: Option<f64>,
    to: Option<f64>,
    first_row: f64,
    last_row: f64,
    is_inside: Term,
}

/// A check's condition on the present row.
#[derive(Clone, Copy)]
struct Subject {
    holds: Term,
    reads_nan: Term,
    /// Positive where it holds.
    robustness: Term,
}

/// The terms behind [`Verdict::Rows`], and the check's margin.
struct Findings {
    looked: Term,
    failed: Term,
    owed: Term,
    undefined: Term,
    margin: Margin,
}

/// The oldest demand of an `eventually` that is not yet met.
struct Debt {
    /// The row of the first failure, and that on which the debt arose.
    failed: Term,
    owed: Term,
    /// Whether the condition matters on this row.
    is_read: Term,
}

fn setting(check: &Expectation<UnitId>, key: &str) -> Option<UnitId> {
    check.settings.iter().find(|&&(own, _)| own == key).map(|&(_, unit)| unit)
}

impl Lowerer<'_> {
    /// A row that is carried on. `next` is given its value from the row before.
    fn carried(&mut self, next: impl FnOnce(Term) -> Term) -> Term {
        let none = self.g.constant(-1.0);
        let (slot, pending) = self.state_builder().slot_with_pending(none);
        let value = next(self.g.load(slot));
        self.state_builder().sample(Effect::Store(pending, value));
        value
    }

    pub(super) fn first_row_with(&mut self, condition: Term) -> Term {
        let g = self.g;
        let row = self.time().row;
        self.carried(|before| g.select(g.and(g.lt(before, 0.0), condition), row, before))
    }

    fn known_setting(&mut self, check: &Expectation<UnitId>, key: &str) -> Option<f64> {
        let term = self.value_of(setting(check, key)?).terms[0];
        self.constants.known(term)
    }

    pub(super) fn monitor(&mut self, check: &Expectation<UnitId>) -> Monitor {
        let g = self.g;
        let Expectation { span, claim, .. } = *check;
        let Some(condition) = setting(check, "condition") else {
            let verdict = self.comparison_with_trace(check);
            return Monitor { span, claim, witnesses: Vec::new(), margin: None, verdict };
        };
        let holds = self.condition_of(condition);
        let window = self.window_of(check);
        let reads_nan = self.rests_on_nan(condition).terms[0];
        let subject = Subject { holds, reads_nan, robustness: robustness(g, holds) };
        let found = match claim {
            Claim::Finally | Claim::Trace => self.finally(subject),
            Claim::Always => self.always(subject, g.not(holds), window),
            Claim::Never => {
                let robustness = g.neg(subject.robustness);
                self.always(Subject { robustness, ..subject }, holds, window)
            }
            Claim::Eventually => self.eventually(check, subject, window),
        };
        let verdict = Verdict::Rows {
            looked: self.dynamics.show_lazily(None, found.looked),
            failed: self.dynamics.show_lazily(None, found.failed),
            owed: self.dynamics.show_lazily(None, found.owed),
            undefined: self.dynamics.show_lazily(None, found.undefined),
        };
        let witnesses = self.witnesses(condition);
        Monitor { span, claim, witnesses, margin: Some(found.margin), verdict }
    }

    fn comparison_with_trace(&mut self, check: &Expectation<UnitId>) -> Verdict {
        let mut layout = check.layout.clone();
        layout.timing.scale = self.known_setting(check, "scale");
        Verdict::Trace {
            file: check.file.clone().expect("a check has a condition or a file"),
            layout,
            abs: self.known_setting(check, "abs"),
            rel: self.known_setting(check, "rel"),
            lag: self.known_setting(check, "lag"),
            own: check.tolerances.clone(),
        }
    }

    fn window_of(&mut self, check: &Expectation<UnitId>) -> Window {
        let g = self.g;
        let clock = self.dynamics.clock;
        let row = self.time().row;
        let from = self.known_setting(check, "from");
        let to = self.known_setting(check, "to");
        let first_row = from.map_or(0.0, |from| clock.steps(from).ceil());
        let last_row = to.map_or(f64::INFINITY, |to| clock.steps(to).floor());
        let is_inside = g.and(g.le(first_row, row), g.le(row, last_row));
        Window { from, to, first_row, last_row, is_inside }
    }

    fn finally(&mut self, subject: Subject) -> Findings {
        let g = self.g;
        let row = self.time().row;
        let none = g.constant(-1.0);
        let parts = conjuncts(g, subject.robustness, MOST_CONJUNCTS).into_iter();
        Findings {
            margin: Margin::Kept(parts.map(|part| self.dynamics.show_lazily(None, part)).collect()),
            looked: row,
            failed: g.select(subject.holds, none, row),
            owed: none,
            undefined: g.select(subject.reads_nan, row, none),
        }
    }

    /// Also serves `never`, whose robustness is turned round.
    fn always(&mut self, subject: Subject, is_broken: Term, window: Window) -> Findings {
        let g = self.g;
        let row = self.time().row;
        let none = g.constant(-1.0);
        let is_inside = window.is_inside;
        let parts = conjuncts(g, subject.robustness, MOST_CONJUNCTS);
        let excess = self.excess_between_rows(is_broken, window.from, window.to);
        // Each side of an `and` has its own margin, and the first stands for all between rows.
        let mut margins = Vec::new();
        for part in parts {
            let mut slack = g.select(is_inside, part, f64::INFINITY);
            if margins.is_empty() {
                slack = g.min(slack, g.neg(excess));
            }
            margins.push(self.extreme(Binary::Min, g.constant(1.0), slack));
        }
        let between = g.select(g.lt(0.0, excess), g.sub(row, 0.5), none);
        let broken_on = g.select(g.and(is_inside, is_broken), row, between);
        Findings {
            margin: Margin::Kept(margins),
            looked: self.first_row_with(is_inside),
            failed: self.carried(|before| g.select(g.lt(before, 0.0), broken_on, before)),
            owed: none,
            undefined: self.first_row_with(g.and(is_inside, subject.reads_nan)),
        }
    }

    fn eventually(
        &mut self,
        check: &Expectation<UnitId>,
        subject: Subject,
        window: Window,
    ) -> Findings {
        let g = self.g;
        let clock = self.dynamics.clock;
        let row = self.time().row;
        let is_inside = window.is_inside;
        let within = self.known_setting(check, "within");
        let within = within.map_or(f64::INFINITY, |time| clock.steps(time).floor());
        let hold = self.known_setting(check, "hold").map_or(0.0, |time| clock.steps(time).ceil());

        // The condition is owed from each rise of the event, or else once from the window's start.
        let event = setting(check, "whenever");
        let (opens, last_chance) = match event {
            Some(event) => {
                let happens = self.condition_of(event);
                (g.and(is_inside, self.rise(happens)), None)
            }
            None => (g.eq(row, window.first_row), Some(window.last_row)),
        };
        let debt = self.debt(opens, subject.holds, within, hold, last_chance);
        let margin = if last_chance.is_some() && hold == 0.0 {
            let is_in_time = g.and(is_inside, g.le(row, window.first_row + within));
            Margin::Kept(vec![self.extreme(Binary::Max, is_in_time, subject.robustness)])
        } else {
            Margin::Followed {
                robustness: self.dynamics.show(None, subject.robustness),
                opens: self.dynamics.show(None, opens),
                within,
                hold,
                last_chance: last_chance.unwrap_or(f64::INFINITY),
            }
        };
        let event_reads_nan = match event {
            Some(event) => g.and(is_inside, self.rests_on_nan(event).terms[0]),
            None => g.constant(0.0),
        };
        let reads_nan = g.or(event_reads_nan, g.and(debt.is_read, subject.reads_nan));
        let undefined = self.first_row_with(reads_nan);
        let looked = self.first_row_with(opens);
        Findings { looked, failed: debt.failed, owed: debt.owed, undefined, margin }
    }

    /// How far a check was broken since the last row, where error control can tell.
    fn excess_between_rows(&mut self, is_broken: Term, from: Option<f64>, to: Option<f64>) -> Term {
        let g = self.g;
        let has_begun = from.map_or(g.constant(1.0), |from| g.le(from, self.time().now));
        let goes_on = to.map_or(g.constant(1.0), |to| g.le(self.time().now, to));
        self.state_builder().add_peak(is_broken, g.and(has_begun, goes_on), true)
    }

    /// The least or the greatest `slack` on the rows so far that are inside.
    fn extreme(&mut self, pick: Binary, is_inside: Term, slack: Term) -> ShownId {
        let g = self.g;
        let none = if pick == Binary::Min { f64::INFINITY } else { f64::NEG_INFINITY };
        let (before, pending) = self.state_builder().slot_with_pending(g.constant(none));
        self.states.observers.extend([before, pending]);
        let extreme = g.binary(pick, g.load(before), g.select(is_inside, slack, none));
        self.state_builder().sample(Effect::Store(pending, extreme));
        self.dynamics.show_lazily(None, extreme)
    }

    fn rise(&mut self, event: Term) -> Term {
        let zero = self.g.constant(0.0);
        let (before, pending) = self.state_builder().slot_with_pending(zero);
        self.state_builder().sample(Effect::Store(pending, event));
        self.g.and(event, self.g.not(before))
    }

    /// Follows the oldest unpaid debt. The condition must start to hold `within` rows of it, and
    /// last `hold` rows. Only a debt that does not recur has a last chance.
    fn debt(
        &mut self,
        opens: Term,
        holds: Term,
        within: f64,
        hold: f64,
        last_chance: Option<f64>,
    ) -> Debt {
        let g = self.g;
        let row = self.time().row;
        let newest = self.carried(|before| g.select(opens, row, before));
        let holds_since =
            self.carried(|before| g.select(holds, g.select(g.lt(before, 0.0), row, before), -1.0));
        let is_paid = |debt: Term| g.and(holds, g.le(hold, g.sub(row, g.max(debt, holds_since))));
        let next_unpaid =
            self.first_debt_after(opens, newest, if last_chance.is_none() { hold } else { 0.0 });
        let mut is_read = opens;
        let owed = self.carried(|before| {
            is_read = g.or(opens, g.le(0.0, before));
            let oldest = g.select(g.and(opens, g.lt(before, 0.0)), row, before);
            g.select(g.and(g.le(0.0, oldest), is_paid(oldest)), next_unpaid, oldest)
        });
        let is_late =
            g.or(g.le(within, g.sub(row, owed)), g.le(last_chance.unwrap_or(f64::INFINITY), row));
        let is_unpaid = g.and(g.le(0.0, owed), g.not(holds));
        Debt { failed: self.first_row_with(g.and(is_unpaid, is_late)), owed, is_read }
    }

    /// The first debt that was opened less than `hold` rows ago, or -1.
    fn first_debt_after(&mut self, opens: Term, newest: Term, hold: f64) -> Term {
        let g = self.g;
        let row = self.time().row;
        if hold == 0.0 {
            return g.constant(-1.0);
        }
        // Two rings: the number of the newest debt on each row, and the row of each debt.
        let len = hold.min(self.outputs.settings.last_row).min(MOST_CELLS as f64) + 2.0;
        let [numbers, rows] = [(); 2].map(|()| {
            g.add_slot(SlotInfo { len: len as usize, ..SlotInfo::new(None, Storage::Changing) })
        });
        let number = self.carried(|before| g.add(before, opens));
        self.state_builder().sample(Effect::StoreAt {
            array: numbers,
            index: g.rem(row, len),
            value: number,
        });
        self.state_builder().sample(Effect::StoreAt {
            array: rows,
            index: g.rem(number, len),
            value: newest,
        });
        let wanted = g.add(g.load_at(numbers, g.rem(g.sub(row, hold), len)), 1.0);
        g.select(
            g.lt(wanted, number),
            g.load_at(rows, g.rem(wanted, len)),
            g.select(g.eq(wanted, number), newest, -1.0),
        )
    }

    /// Whether a node is a name or a reduction over agents, whose value tells why a check has failed.
    fn is_witness(&self, node: NodeId, scope: ScopeId) -> bool {
        let design = self.design;
        if design.node(node).scope != scope {
            return false;
        }
        for &argument in design.arguments(node).iter().flatten() {
            let mut inputs = std::iter::once(&argument).chain(design.list(argument));
            if inputs.any(|&input| design.reduced_group(input).is_some()) {
                return true;
            }
        }
        let is_name = matches!(
            design.node(node).form,
            Form::Read(_)
                | Form::Status(..)
                | Form::Element(..)
                | Form::Part(..)
                | Form::Remote(..)
        );
        let reads_other = |inner| matches!(design.node(inner).form, Form::Remote(Whose::Other, _));
        is_name && !design.subtree(node).any(reads_other)
    }

    /// The values that a condition names.
    fn witnesses(&mut self, subject: UnitId) -> Vec<Column> {
        let design = self.design;
        let Some(root) = design.unit(subject).node else { return Vec::new() };
        let mut columns = Vec::new();
        let mut named = FxHashSet::default();
        design.descend(root, |node| {
            if columns.len() >= MOST_WITNESSES {
                return false;
            }
            if !self.is_witness(node, design.node(root).scope) {
                return true;
            }
            let name = self.sources.excerpt(design.node(node).span, LONGEST_WITNESS_NAME);
            if named.insert(name.clone()) {
                let context =
                    super::Context { counts: self.g.constant(0.0), ..self.top(None, node) };
                let value = self.within(context, |this| this.value_or_loop(node, Gate::Open));
                // The walk goes backward.
                let own = self.columns().at_most(MOST_WITNESSES).of_value(None, &name, &value);
                columns.splice(0..0, own);
            }
            false
        });
        for column in &columns {
            self.dynamics.shown[column.value.0].is_lazy = true;
        }
        columns
    }
}
