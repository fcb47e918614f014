//! Leaves out of a row's code all that no check depends on, by data or by control (program slicing).

use smallvec::smallvec;

use super::code::{Action, Cell, FormulaId, Instruction, Position, RowCode};
use super::dependence::{causes, joins, postorder};

pub fn slice(code: &mut RowCode) {
    take_fixed_ways(code);
    renumber(code);
    drop_unneeded(code);
    renumber(code);
}

/// A branch on a number is a jump.
fn take_fixed_ways(code: &mut RowCode) {
    for position in 0..code.instructions.len() {
        let Instruction { action, next } = &code.instructions[position];
        let way = match *action {
            Action::Branch(condition) if let Some(holds) = code.number(condition) => {
                usize::from(holds == 0.0)
            }
            Action::Dispatch(index) if let Some(index) = code.number(index) => {
                (index as usize).min(next.len() - 1)
            }
            Action::Fault { failed, .. } | Action::See(_, failed)
                if code.number(failed) == Some(0.0) =>
            {
                0
            }
            _ => continue,
        };
        let next = smallvec![next[way]];
        code.instructions[position] = Instruction { action: Action::Store(Vec::new()), next };
    }
}

/// What the checks, the sights and the faults depend on.
struct Needed {
    instructions: Vec<bool>,
    cells: Vec<bool>,
}

impl Needed {
    fn of(code: &RowCode, joins: &[Option<Position>]) -> Self {
        let causes = causes(code, joins);
        let mut writers = vec![Vec::new(); code.cells.len()];
        let mut positions = Vec::new();
        for (position, instruction) in code.instructions.iter().enumerate() {
            for &store in instruction.action.stores() {
                for cell in store.targets() {
                    writers[cell].push((position, store));
                }
            }
            let is_root = match instruction.action {
                Action::Fault { guards_value, .. } => !guards_value,
                Action::Branch(_) | Action::Dispatch(_) => joins[position].is_none(),
                Action::See(..) | Action::Fail(_) | Action::Stop => true,
                Action::Store(_) | Action::Call(_) | Action::Return | Action::EndOfRow => false,
            };
            if is_root {
                positions.push(position);
            }
        }

        let mut needed = Self {
            instructions: vec![false; code.instructions.len()],
            cells: vec![false; code.cells.len()],
        };
        let mut is_read = vec![false; code.formulas.len()];
        let mut formulas: Vec<FormulaId> = Vec::new();
        while let Some(position) = positions.pop() {
            if std::mem::replace(&mut needed.instructions[position], true) {
                continue;
            }
            positions.extend(&causes[position]);
            let action = &code.instructions[position].action;
            if action.stores().is_empty() {
                formulas.extend(action.formulas());
            }
            while let Some(formula) = formulas.pop() {
                if std::mem::replace(&mut is_read[formula], true) {
                    continue;
                }
                formulas.extend(code.formulas[formula].operands());
                for cell in code.formulas[formula].cells() {
                    needed.cells[cell] = true;
                    for (writer, store) in std::mem::take(&mut writers[cell]) {
                        positions.push(writer);
                        formulas.extend(store.formulas());
                    }
                }
            }
        }
        needed
    }
}

fn drop_unneeded(code: &mut RowCode) {
    let joins = joins(code);
    let needed = Needed::of(code, &joins);
    // A guard of a value must not bring back what it reads. Nor can it find much in an input.
    let is_state = |&cell: &Cell| needed.cells[cell] && !code.cells[cell].purpose.is_free();
    let keeps_guard: Vec<_> = (code.instructions.iter())
        .map(|it| matches!(it.action, Action::Fault { failed, .. } if code.reads([failed]).iter().all(is_state)))
        .collect();
    for (position, instruction) in code.instructions.iter_mut().enumerate() {
        match &mut instruction.action {
            Action::Store(stores) => {
                stores.retain(|store| store.targets().any(|cell| needed.cells[cell]))
            }
            _ if needed.instructions[position] || keeps_guard[position] => {}
            Action::Return | Action::EndOfRow => {}
            _ => {
                let next = smallvec![joins[position].unwrap_or(instruction.next[0])];
                *instruction = Instruction { action: Action::Store(Vec::new()), next };
            }
        }
    }
}

/// Where a way leads, beyond the instructions that do nothing.
fn destination(code: &RowCode, mut position: Position) -> Position {
    // Each step goes forward, so that a circle of jumps is kept.
    while let Instruction { action: Action::Store(stores), next } = &code.instructions[position]
        && stores.is_empty()
        && next[0] > position
    {
        position = next[0];
    }
    position
}

/// Drops the instructions that do nothing or are never reached, and puts the rest in reverse postorder.
fn renumber(code: &mut RowCode) {
    for position in (0..code.instructions.len()).rev() {
        let next = code.instructions[position].next.iter().map(|&next| destination(code, next));
        code.instructions[position].next = next.collect();
    }
    let row_start = destination(code, code.row_start);
    let successor = |position: Position, way: usize| {
        let instruction = &code.instructions[position];
        match instruction.action {
            Action::Call(callee) if way == instruction.next.len() => Some(callee),
            _ => instruction.next.get(way).copied(),
        }
    };

    let mut order = postorder(code.instructions.len(), 0, successor);
    order.reverse();

    let mut new_positions = vec![0; code.instructions.len()];
    for (new, &old) in order.iter().enumerate() {
        new_positions[old] = new;
    }
    let mut old: Vec<_> = std::mem::take(&mut code.instructions).into_iter().map(Some).collect();
    for position in order {
        let mut instruction = old[position].take().expect("each is found once");
        for next in &mut instruction.next {
            *next = new_positions[*next];
        }
        if let Action::Call(callee) = &mut instruction.action {
            *callee = new_positions[*callee];
        }
        code.instructions.push(instruction);
    }
    code.row_start = new_positions[row_start];
}
