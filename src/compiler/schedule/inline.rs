//! Writes tiny procedures out where they are called. Most halts only clear a flag or two.

use rustc_hash::FxHashMap;

use super::Scheduler;
use crate::ir::{Label, Statement};

const LONGEST_INLINED: usize = 16;
/// Each round takes in one more level of calls.
const ROUNDS: usize = 4;

impl Scheduler<'_> {
    pub(super) fn inline_tiny_procedures(&mut self) {
        for _ in 0..ROUNDS {
            let tiny: Vec<_> = (0..self.bodies.len()).map(|body| self.if_tiny(body)).collect();
            for body in 0..self.bodies.len() {
                for statement in std::mem::take(&mut self.bodies[body].statements) {
                    let inlined = match &statement {
                        Statement::Call(callee) => tiny[callee.0 as usize].clone(),
                        _ => None,
                    };
                    match inlined {
                        Some(statements) => self.append_with_new_labels(body, statements),
                        None => self.bodies[body].statements.push(statement),
                    }
                }
            }
        }
    }

    fn if_tiny(&self, body: usize) -> Option<Vec<Statement>> {
        let body = &self.bodies[body];
        let is_plain = |statement: &Statement| {
            !matches!(
                statement,
                Statement::Call(_) | Statement::Kernel(_) | Statement::Dispatch { .. }
            ) && statement.effects().len() <= 2
                && statement.terms().all(|term| self.g.is_leaf(term))
        };
        let is_tiny = !body.is_loop && body.statements.len() <= LONGEST_INLINED;
        (is_tiny && body.statements.iter().all(is_plain)).then(|| body.statements.clone())
    }

    fn append_with_new_labels(&mut self, body: usize, mut statements: Vec<Statement>) {
        let mut renamed: FxHashMap<Label, Label> = FxHashMap::default();
        let mut rename =
            |label: &mut Label| *label = *renamed.entry(*label).or_insert_with(|| self.label());
        for statement in &mut statements {
            match statement {
                Statement::Label(label) => rename(label),
                jump => jump.targets_mut().into_iter().for_each(&mut rename),
            }
        }
        self.bodies[body].statements.extend(statements);
    }
}
