//! Leaves open the params that a sweep varies, so that one compiled model serves all its cases.

use super::Lowerer;
use crate::compiler::model::Open;
use crate::ir::{Effect, Term};
use crate::language::design::UnitId;
use crate::language::nodes::FaultMessage;

impl Lowerer<'_> {
    /// A slot that the host writes, in place of the value of the open param of this number.
    fn opened(&mut self, number: usize, value: f64) -> Term {
        let slot = self.constants.open(self.g, number, value);
        self.out.given.push(slot);
        self.outputs.open.push((number, slot));
        self.g.load(slot)
    }

    pub(super) fn opened_seed(&mut self, seed: f64) -> Term {
        match self.requests.open.iter().position(|open| *open == Some(Open::Seed)) {
            Some(number) => self.opened(number, seed),
            None => self.g.constant(seed),
        }
    }

    pub(super) fn opened_param(&mut self, unit: UnitId, written: Term) -> Term {
        let found = self.requests.open.iter().enumerate().find_map(|(number, open)| match open {
            Some(Open::Param(name, value)) if *name == self.design.full_name(unit) => {
                Some((number, *value))
            }
            _ => None,
        });
        found.map_or(written, |(number, value)| self.opened(number, value))
    }

    /// Whether a condition is known to hold. Where open params decide it, the answer is no, and a run
    /// in which it does hold fails as it starts. The sweep then compiles that case alone.
    pub(super) fn holds_at_load(&mut self, condition: Term, message: &str) -> bool {
        if self.is_per_element(condition) {
            self.refuse_special_elements(condition);
            return false;
        }
        // An export has one case only, so it takes the code that this one needs.
        if self.requests.export.is_some()
            && self.constants.present(self.g, condition).is_some_and(|holds| holds != 0.0)
        {
            return self.constants.bake(self.g, condition).is_some();
        }
        let known = self.constants.peek(self.g, condition);
        if known.is_none() && self.constants.is_constant(self.g, condition) {
            let fault = self.fault(FaultMessage::Invalid {
                message: message.into(),
                hint: "run this case alone",
            });
            let check = Effect::Check { failed: condition, value: condition, fault };
            self.out.first_checks.push((self.at.level, check));
        }
        known.is_some_and(|holds| holds != 0.0)
    }
}
