//! Compiles `expect`s into the run. Each keeps a few rows, which are -1 until there is one.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::compiler::model::{Column, Margin, Monitor, ShownId, Verdict};
use crate::ir::robustness::{conjuncts, robustness};
use crate::ir::{Binary, Effect, SlotInfo, Storage, Term};
use crate::language::MOST_CELLS;
use crate::language::design::{Form, UnitId};
use crate::language::nodes::{Diagram, EvaluateConstants, Gate, ReadDesign};
use crate::language::read::ast::{Claim, Expectation};

/// A failure tells this many values at most.
const MOST_WITNESSES: usize = 12;
/// A search follows so many sides of a check's `and`s one by one.
const MOST_CONJUNCTS: usize = 16;

impl Lowerer<'_> {
    /// A row that is carried on. `next` is given its value from the row before.
    fn carried(&mut self, next: impl FnOnce(Term) -> Term) -> Term {
        let none = self.g.constant(-1.0);
        let (slot, pending) = self.state_builder().shifted(none);
        let value = next(self.g.load(slot));
        self.state_builder().sample(Effect::Store(pending, value));
        value
    }

    pub(super) fn first_row_with(&mut self, condition: Term) -> Term {
        let g = self.g;
        let row = self.time().row;
        self.carried(|before| g.select(g.and(g.lt(before, 0.0), condition), row, before))
    }

    pub(super) fn monitor(&mut self, check: &Expectation<UnitId>) -> Monitor {
        let g = self.g;
        let row = self.time().row;
        let clock = self.dynamics.clock;
        let unit = |key: &str| {
            check.settings.iter().find(|setting| setting.0 == key).map(|setting| setting.1)
        };
        let mut number = |key: &str| {
            let term = self.value_of(unit(key)?).terms[0];
            self.constants.known(term)
        };
        let [from, to, within, hold, abs, rel, lag, scale] =
            ["from", "to", "within", "hold", "abs", "rel", "lag", "scale"].map(&mut number);
        let span = check.span;
        let claim = check.claim;
        let Some(subject) = unit("condition") else {
            let file = check.file.clone().expect("a check has a condition or a file");
            let mut layout = check.layout.clone();
            layout.timing.scale = scale;
            return Monitor {
                span,
                claim,
                witnesses: Vec::new(),
                margin: None,
                verdict: Verdict::Trace {
                    file,
                    layout,
                    abs,
                    rel,
                    lag,
                    own: check.tolerances.clone(),
                },
            };
        };
        let holds = self.condition_of(subject);
        let none = g.constant(-1.0);
        let rows = |time: Option<f64>, default: f64| time.map_or(default, |time| clock.steps(time));
        let first = rows(from, 0.0).ceil();
        let last = rows(to, f64::INFINITY).floor();
        let is_inside = g.and(g.le(first, row), g.le(row, last));
        let reads_nan = self.rests_on_nan(subject).terms[0];
        let slack = robustness(g, holds);
        let margin;
        let (looked, failed, owed, undefined) = match claim {
            Claim::Finally | Claim::Trace => {
                let parts = conjuncts(g, slack, MOST_CONJUNCTS).into_iter();
                margin =
                    Margin::Kept(parts.map(|part| self.dynamics.show_lazily(None, part)).collect());
                (row, g.select(holds, none, row), none, g.select(reads_nan, row, none))
            }
            Claim::Always | Claim::Never => {
                let is_broken = if claim == Claim::Always { g.not(holds) } else { holds };
                let slack = if claim == Claim::Always { slack } else { g.neg(slack) };
                let parts = conjuncts(g, slack, MOST_CONJUNCTS).into_iter();
                let excess = self.excess_between_rows(is_broken, from, to);
                // Each side of an `and` has its own margin, and the first stands for all between rows.
                let mut between = Some(g.neg(excess));
                let least = |part| {
                    let on_row = g.select(is_inside, part, f64::INFINITY);
                    let slack = between.take().map_or(on_row, |between| g.min(on_row, between));
                    self.extreme(Binary::Min, g.constant(1.0), slack)
                };
                margin = Margin::Kept(parts.map(least).collect());
                let between = g.select(g.lt(0.0, excess), g.sub(row, 0.5), none);
                let broken_on = g.select(g.and(is_inside, is_broken), row, between);
                (
                    self.first_row_with(is_inside),
                    self.carried(|before| g.select(g.lt(before, 0.0), broken_on, before)),
                    none,
                    self.first_row_with(g.and(is_inside, reads_nan)),
                )
            }
            Claim::Eventually => {
                let (opens, last_chance) =
                    match unit("whenever").map(|event| self.condition_of(event)) {
                        Some(event) => (g.and(is_inside, self.rise(event)), None),
                        None => (g.eq(row, first), Some(last)),
                    };
                let within = rows(within, f64::INFINITY).floor();
                let hold = rows(hold, 0.0).ceil();
                let (failed, owed, is_read) = self.debt(opens, holds, within, hold, last_chance);
                margin = match last_chance {
                    Some(_) if hold == 0.0 => {
                        let is_in_time = g.and(is_inside, g.le(row, first + within));
                        Margin::Kept(vec![self.extreme(Binary::Max, is_in_time, slack)])
                    }
                    _ => {
                        let robustness = self.dynamics.show(None, slack);
                        let opens = self.dynamics.show(None, opens);
                        let last_chance = last_chance.unwrap_or(f64::INFINITY);
                        Margin::Followed { robustness, opens, within, hold, last_chance }
                    }
                };
                let in_event = unit("whenever").map_or(g.constant(0.0), |event| {
                    g.and(is_inside, self.rests_on_nan(event).terms[0])
                });
                let undefined = self.first_row_with(g.or(in_event, g.and(is_read, reads_nan)));
                (self.first_row_with(opens), failed, owed, undefined)
            }
        };
        let [looked, failed, owed, undefined] =
            [looked, failed, owed, undefined].map(|term| self.dynamics.show_lazily(None, term));
        Monitor {
            span,
            claim,
            witnesses: self.witnesses(subject),
            margin: Some(margin),
            verdict: Verdict::Rows { looked, failed, owed, undefined },
        }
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
        let (before, pending) = self.state_builder().shifted(g.constant(none));
        self.states.observers.extend([before, pending]);
        let extreme = g.binary(pick, g.load(before), g.select(is_inside, slack, none));
        self.state_builder().sample(Effect::Store(pending, extreme));
        self.dynamics.show_lazily(None, extreme)
    }

    fn rise(&mut self, event: Term) -> Term {
        let zero = self.g.constant(0.0);
        let (before, pending) = self.state_builder().shifted(zero);
        self.state_builder().sample(Effect::Store(pending, event));
        self.g.and(event, self.g.not(before))
    }

    /// Follows the oldest unpaid debt. The condition must start to hold `within` rows of it, and
    /// last `hold` rows. Only a debt that does not recur has a last chance. Returns the row of the
    /// first failure, that of the debt, and whether the condition matters on this row.
    fn debt(
        &mut self,
        opens: Term,
        holds: Term,
        within: f64,
        hold: f64,
        last_chance: Option<f64>,
    ) -> (Term, Term, Term) {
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
        (self.first_row_with(g.and(g.and(g.le(0.0, owed), g.not(holds)), is_late)), owed, is_read)
    }

    /// The first debt that was opened less than `hold` rows ago, or -1.
    fn first_debt_after(&mut self, opens: Term, newest: Term, hold: f64) -> Term {
        let g = self.g;
        let row = self.time().row;
        if hold == 0.0 {
            return g.constant(-1.0);
        }
        // Two rings: the number of the newest debt on each row, and the row of each debt.
        let len = hold.min(self.outputs.last_row).min(MOST_CELLS as f64) + 2.0;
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

    /// The values that a condition names.
    fn witnesses(&mut self, subject: UnitId) -> Vec<Column> {
        let design = self.design;
        let Some(root) = design.unit(subject).node else { return Vec::new() };
        let mut columns = Vec::new();
        let mut named = FxHashSet::default();
        let mut next = Some(root);
        // Going backward meets each node before those below it.
        while let Some(id) =
            next.filter(|id| id.0 >= design.node(root).first.0 && columns.len() < MOST_WITNESSES)
        {
            let node = design.node(id);
            let is_plain = |id| {
                !matches!(
                    design.node(id).form,
                    Form::Remote(crate::language::design::Whose::Other, _)
                )
            };
            let is_reduction = self.design.arguments(id).iter().flatten().any(|&argument| {
                std::iter::once(&argument)
                    .chain(self.design.list(argument))
                    .any(|&input| design.reduced_group(input).is_some())
            });
            let is_name = matches!(
                node.form,
                Form::Read(_)
                    | Form::Status(..)
                    | Form::Element(..)
                    | Form::Part(..)
                    | Form::Remote(..)
            );
            let is_witness = node.scope == design.node(root).scope
                && (is_reduction || is_name && design.subtree(id).all(is_plain));
            let name = self.sources.excerpt(node.span, 60);
            if is_witness && named.insert(name.clone()) {
                let context = super::Context { counts: self.g.constant(0.0), ..self.top(None, id) };
                let value = self.within(context, |this| this.value_or_loop(id, Gate::Open));
                columns.splice(
                    0..0,
                    self.columns().at_most(MOST_WITNESSES).of_value(None, &name, &value),
                );
            }
            next = (if is_witness { node.first } else { id })
                .0
                .checked_sub(1)
                .map(crate::language::nodes::NodeId);
        }
        for column in &columns {
            self.dynamics.shown[column.value.0].is_lazy = true;
        }
        columns
    }
}
