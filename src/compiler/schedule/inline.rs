//! Writes tiny procedures out where they are called. Most halts only clear a flag or two.

use rustc_hash::FxHashMap;

use super::Scheduler;
use crate::ir::{Label, Statement};

/// A procedure is tiny if it has at most so many statements, each with at most so many stores.
const LONGEST_INLINED: usize = 16;
const MOST_EFFECTS: usize = 2;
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
        let is_plain = |statement: &Statement| match statement {
            Statement::Call(_) | Statement::Kernel(_) | Statement::Dispatch { .. } => false,
            _ => {
                statement.effects().len() <= MOST_EFFECTS
                    && statement.terms().all(|term| self.g.is_leaf(term))
            }
        };
        let is_short = !body.is_loop && body.statements.len() <= LONGEST_INLINED;
        if is_short && body.statements.iter().all(is_plain) {
            Some(body.statements.clone())
        } else {
            None
        }
    }

    fn append_with_new_labels(&mut self, body: usize, mut statements: Vec<Statement>) {
        let mut renamed: FxHashMap<Label, Label> = FxHashMap::default();
        let mut rename =
            |label: &mut Label| *label = *renamed.entry(*label).or_insert_with(|| self.label());
        for statement in &mut statements {
            if let Statement::Label(label) = statement {
                rename(label);
            }
            for target in statement.targets_mut() {
                rename(target);
            }
        }
        self.bodies[body].statements.extend(statements);
    }
}
