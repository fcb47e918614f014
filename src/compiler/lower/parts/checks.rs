//! Checks values, at load where they are known, and otherwise during the run.
//!
//! A check travels with the value that it guards. A signal is checked when the row settles, and
//! again where a tree reads it. A define's argument is checked only where it is read.

use super::states::StateBuilder;
use crate::compiler::lower::context::Mode;
use crate::compiler::problems::Problems;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{Effect, FaultId, Fold, Op, Statement, Term, elements};
use crate::language::nodes::{Diagnose, EmitCode, EvaluateConstants, FaultMessage};

/// A unit hands on this many checks at most, or a long chain would carry all those before it.
const MOST_HANDED_ON: usize = 8;

/// Stops the run with `fault` if `failed` holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Check {
    pub failed: Term,
    pub value: Term,
    pub fault: FaultId,
    /// It is made when the row settles, whoever reads the value.
    pub is_made: bool,
}

/// What is left for the passes to decide.
#[derive(Default)]
pub struct OpenQuestions {
    /// Warnings that hold only under a fixed step.
    pub warnings_of_rows: Vec<Diagnostic>,
    /// Warnings that hold only for an analysis.
    pub warnings_to_analysis: Vec<Diagnostic>,
    /// Each wire for whether a term rests on a NaN, and that term.
    pub taints: Vec<(Term, Term)>,
}

/// The checks that are on their way to the place where they are made.
#[derive(Default)]
pub struct PendingChecks {
    /// For each unit that is being lowered, innermost last, what it hands on to its readers.
    of_units: Vec<Vec<Check>>,
    /// Those of the query that is being lowered, and whether each is in its filter.
    of_pairs: Vec<(Check, bool)>,
    pub questions: OpenQuestions,
}

impl PendingChecks {
    pub fn begin_unit(&mut self) {
        self.of_units.push(Vec::new());
    }

    pub fn end_unit(&mut self) -> Vec<Check> {
        self.of_units.pop().unwrap_or_default()
    }

    pub fn take_for_pairs(&mut self) -> Vec<(Check, bool)> {
        std::mem::take(&mut self.of_pairs)
    }

    /// Whether a unit is being lowered that can hand on one more check.
    fn has_room(&self) -> bool {
        self.of_units.last().is_some_and(|checks| checks.len() < MOST_HANDED_ON)
    }

    fn hand_on(&mut self, check: Check) {
        if let Some(checks) = self.of_units.last_mut()
            && !checks.contains(&check)
        {
            checks.push(check);
        }
    }
}

/// Makes the checks of the node that is being lowered.
pub struct Checker<'s, 'a> {
    /// A check is made when the blocks around it sample.
    pub state: StateBuilder<'s, 'a>,
    pub pending: &'s mut PendingChecks,
    pub problems: &'s mut Problems<'a>,
}

/// What is known of a condition at load.
enum Verdict {
    RuledOut,
    /// It holds for the element of this index. Outside a loop, any index will do.
    Holds(Term),
    Unknown,
}

impl Checker<'_, '_> {
    pub fn place(&mut self, check: Check) {
        let g = self.state.g;
        let at = self.state.at;
        let mut check = Check { failed: g.and(at.counts, check.failed), ..check };
        if g.literal(check.failed) == Some(0.0) {
            return;
        }
        let effect = Effect::Check { failed: check.failed, value: check.value, fault: check.fault };
        let is_in_tick = at.region.is_none() || self.state.region().is_subdiagram;
        let is_handed_on = !at.is_sampled && self.pending.has_room();
        match at.mode {
            Mode::First => {
                return self.state.dynamics.effects.first_checks.push((at.level, effect));
            }
            Mode::Pair(_) if check.is_made => return,
            Mode::Pair(_) => return self.pending.of_pairs.push((check, at.is_in_filter)),
            Mode::Running if at.is_lazy && is_handed_on => {}
            Mode::Running if at.region.is_none() => {
                self.state.code.emit(Statement::Do(vec![effect]))
            }
            Mode::Running if check.is_made && !is_in_tick => {}
            Mode::Running => {
                self.state.sample(effect);
                check.is_made = !is_in_tick;
            }
        }
        if is_handed_on {
            self.pending.hand_on(check);
        }
    }

    /// In a loop, the element of a term at an index. Elsewhere, the term itself.
    fn element(&self, term: Term, index: Term) -> Term {
        if self.state.at.elements.is_some() {
            elements::at(self.state.g, term, index)
        } else {
            term
        }
    }

    fn verdict(&mut self, condition: Term) -> Verdict {
        let g = self.state.g;
        let count = match self.state.at.elements {
            Some((_, shape)) if self.state.at.is_per_element(g, condition) => shape.count(),
            _ => 1,
        };
        for index in 0..count {
            let index = g.constant(index as f64);
            let own = self.element(condition, index);
            if self.state.constants.is_special_case(own) {
                return Verdict::Holds(index);
            }
            if !self.state.constants.is_constant(own) {
                return Verdict::Unknown;
            }
        }
        Verdict::RuledOut
    }

    /// A check of each element as one check: whether any fails, and the value of the first that does.
    fn of_first_failure(&self, failed: Term, value: Term) -> (Term, Term) {
        let g = self.state.g;
        let group = match self.state.at.elements {
            Some((group, _)) if self.state.at.is_per_element(g, failed) => group,
            _ => return (failed, self.element(value, g.constant(0.0))),
        };
        let failing = g.select(failed, elements::index(g), f64::INFINITY);
        let first = elements::fold(g, g.make(Op::Column(group), &[failing]), Fold::Min);
        (g.lt(first, f64::INFINITY), self.element(value, first))
    }

    fn placed(&self, warning: Diagnostic) -> Diagnostic {
        self.state.design.at_node(self.state.at.node, warning)
    }
}

impl Diagnose for Checker<'_, '_> {
    fn warn(&mut self, warning: Diagnostic) {
        self.problems.tell(self.state.at.node, warning);
    }

    fn warn_of_rows(&mut self, warning: Diagnostic) {
        if !self.state.acts_between_rows() {
            return self.warn(warning);
        }
        self.pending.questions.warnings_of_rows.push(self.placed(warning));
    }

    fn warn_analysis(&mut self, warning: Diagnostic) {
        self.pending.questions.warnings_to_analysis.push(self.placed(warning));
    }

    fn is_flawed(&mut self, failed: Term) -> bool {
        matches!(self.verdict(failed), Verdict::Holds(_))
    }

    fn require(&mut self, failed: Term, value: Term, message: FaultMessage) {
        if self.state.g.literal(failed) != Some(0.0) {
            let fault = self.state.fault(message);
            let (failed, value) = self.of_first_failure(failed, value);
            self.place(Check { failed, value, fault, is_made: false });
        }
    }

    fn refuse(
        &mut self,
        failed: Term,
        value: Term,
        message: String,
        hint: &'static str,
    ) -> Result<()> {
        match self.verdict(failed) {
            Verdict::RuledOut => return Ok(()),
            Verdict::Holds(index) => {
                let value = self.element(value, index);
                if let Some(value) = self.state.constants.present(value) {
                    return Err(Diagnostic::plain(message.replace("{}", &brief(value))).hint(hint));
                }
            }
            Verdict::Unknown => {}
        }
        self.require(failed, value, FaultMessage::Invalid { message, hint });
        Ok(())
    }
}
