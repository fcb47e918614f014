//! Which branches and calls decide whether an instruction is executed (control dependence).

use super::code::{Action, Position, RowCode};

/// For each instruction, the first one through which all its ways lead, if there is one.
///
/// These are the immediate post-dominators, by the algorithm of Cooper, Harvey and Kennedy.
pub fn joins(code: &RowCode) -> Vec<Option<Position>> {
    // One more position stands for what follows each end.
    let exit = code.instructions.len();
    let successors = |position: Position| {
        let instruction = &code.instructions[position];
        let is_end = instruction.next.is_empty() || matches!(instruction.action, Action::EndOfRow);
        if is_end { std::slice::from_ref(&exit) } else { &instruction.next[..] }
    };
    let mut predecessors = vec![Vec::new(); exit + 1];
    for position in 0..exit {
        for &next in successors(position) {
            predecessors[next].push(position);
        }
    }
    let order = postorder(exit + 1, exit, |position, way| predecessors[position].get(way).copied());
    let mut ranks = vec![0; exit + 1];
    for (rank, &position) in order.iter().enumerate() {
        ranks[position] = rank;
    }

    let mut joins = vec![None; exit + 1];
    joins[exit] = Some(exit);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &position in order.iter().rev().skip(1) {
            let meet = |mut a: Position, mut b: Position| {
                while a != b {
                    let lower = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                    *lower = joins[*lower].expect("it has been visited");
                }
                a
            };
            let visited =
                successors(position).iter().copied().filter(|&next| joins[next].is_some());
            let join = visited.reduce(meet);
            has_changed |= std::mem::replace(&mut joins[position], join) != join;
        }
    }
    joins.pop();
    joins.into_iter().map(|join| join.filter(|&join| join != exit)).collect()
}

/// For each instruction, the branches and calls that lead to it and might have led past it.
pub fn causes(code: &RowCode, joins: &[Option<Position>]) -> Vec<Vec<Position>> {
    let mut causes = vec![Vec::new(); code.instructions.len()];
    let mut callers = vec![Vec::new(); code.instructions.len()];
    for (position, instruction) in code.instructions.iter().enumerate() {
        if let Action::Call(callee) = instruction.action {
            callers[callee].push(position);
        }
        for &next in instruction.next.iter().filter(|_| instruction.next.len() > 1) {
            let onward = std::iter::successors(Some(next), |&at| joins[at]);
            for caused in onward.take_while(|&at| Some(at) != joins[position]) {
                if causes[caused].last() == Some(&position) {
                    break;
                }
                causes[caused].push(position);
            }
        }
    }
    for (callee, callers) in callers.iter().enumerate().filter(|(_, all)| !all.is_empty()) {
        for caused in std::iter::successors(Some(callee), |&at| joins[at]) {
            causes[caused].extend(callers);
        }
    }
    causes
}

/// The positions that `root` leads to, each after those that were first found from it. `successor`
/// gives the way of some number.
pub fn postorder(
    count: usize,
    root: Position,
    successor: impl Fn(Position, usize) -> Option<Position>,
) -> Vec<Position> {
    let mut order = Vec::new();
    let mut is_found = vec![false; count];
    let mut path = vec![(root, 0)];
    is_found[root] = true;
    while let Some((position, way)) = path.pop() {
        let Some(next) = successor(position, way) else {
            order.push(position);
            continue;
        };
        path.push((position, way + 1));
        if !std::mem::replace(&mut is_found[next], true) {
            path.push((next, 0));
        }
    }
    order
}
