//! Where a check is made.
//!
//! A check travels with the value that it guards. A signal is checked when the row settles, and
//! again where a tree reads it. A define's argument is checked only where it is read.

use super::parts::checks::Check;
use super::{Lowerer, Mode};
use crate::ir::{Effect, Statement, Term};
use crate::language::nodes::{EmitCode, FaultMessage};

impl Lowerer<'_> {
    pub(super) fn add_check(&mut self, failed: Term, value: Term, message: FaultMessage) {
        if self.g.literal(failed) != Some(0.0) {
            let fault = self.fault(message);
            let (failed, value) = self.of_first_failure(failed, value);
            self.place_check(Check { failed, value, fault, is_made: false });
        }
    }

    pub(super) fn place_check(&mut self, check: Check) {
        let mut check = Check { failed: self.g.and(self.at.counts, check.failed), ..check };
        let Check { failed, value, fault, .. } = check;
        let effect = Effect::Check { failed, value, fault };
        let is_in_tick = self.at.region.is_none() || self.region().is_subdiagram;
        let has_room = !self.at.is_sampled && self.checks.has_room();
        match self.at.mode {
            _ if self.g.literal(failed) == Some(0.0) => return,
            Mode::First => return self.out.first_checks.push((self.at.level, effect)),
            Mode::Pair(_) if check.is_made => return,
            Mode::Pair(_) => return self.checks.add_for_pairs(check, self.at.is_in_filter),
            Mode::Running if self.at.is_lazy && has_room => {}
            Mode::Running if self.at.region.is_none() => self.emit(Statement::Do(vec![effect])),
            Mode::Running if check.is_made && !is_in_tick => {}
            Mode::Running => {
                self.sample(effect);
                check.is_made = !is_in_tick;
            }
        }
        if has_room {
            self.checks.hand_on(check);
        }
    }
}
