//! Straightens the jumps of a tree's code.
//!
//! Each kind writes its own exits, so a result often passes through a chain of labels, and a setting
//! that was left out leaves a branch that is never taken.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Graph, Statement};

/// A chain of jumps is followed so far, since it may be a circle.
const LONGEST_CHAIN: usize = 64;
/// Each round can leave more to drop. A few take nearly all of it.
const ROUNDS: usize = 4;

/// Sends each jump to where its chain of labels and jumps ends (jump threading).
fn thread(statements: &mut [Statement]) {
    let mut leads_to = FxHashMap::default();
    for pair in statements.windows(2) {
        if let [Statement::Label(label), Statement::Label(next) | Statement::Jump(next)] = pair {
            leads_to.insert(*label, *next);
        }
    }
    for target in statements.iter_mut().flat_map(Statement::targets_mut) {
        for _ in 1..LONGEST_CHAIN {
            let Some(&next) = leads_to.get(target) else { break };
            *target = next;
        }
    }
}

/// Drops labels that nothing jumps to, code after a jump, and jumps to the next statement.
fn drop_unused(statements: Vec<Statement>) -> Vec<Statement> {
    let used: FxHashSet<_> = statements.iter().flat_map(Statement::targets).collect();
    let mut kept: Vec<Statement> = Vec::new();
    for statement in statements {
        match statement {
            Statement::Label(label) if !used.contains(&label) => continue,
            Statement::Label(label) => {
                kept.pop_if(|last| matches!(last, Statement::Jump(to) if *to == label));
            }
            _ if kept.last().is_some_and(Statement::is_jump) => continue,
            _ => {}
        }
        kept.push(statement);
    }
    kept
}

pub fn simplify(g: &Graph, mut statements: Vec<Statement>) -> Vec<Statement> {
    statements
        .retain(|statement| !matches!(statement, Statement::Do(effects) if effects.is_empty()));
    for statement in &mut statements {
        if let Statement::Branch { condition, yes, no } = *statement
            && let Some(value) = g.literal(condition)
        {
            *statement = Statement::Jump(if value == 0.0 { no } else { yes });
        }
    }
    for _ in 0..ROUNDS {
        thread(&mut statements);
        statements = drop_unused(statements);
    }
    statements
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Label;
    use crate::ir::ProcedureId;

    #[test]
    fn only_what_can_be_reached_is_left() {
        let g = Graph::new();
        let [a, b, c] = [1, 2, 3].map(Label);
        let call = |number| Statement::Call(ProcedureId(number));
        let statements = vec![
            Statement::Branch { condition: g.constant(0.0), yes: a, no: b },
            Statement::Label(a),
            call(1),
            Statement::Label(b),
            Statement::Jump(c),
            call(2),
            Statement::Label(c),
            call(3),
        ];
        assert!(matches!(simplify(&g, statements)[..], [Statement::Call(ProcedureId(3))]));
    }
}
