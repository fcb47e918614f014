//! Splits a procedure into basic blocks, and turns its cheap branches back into selects.
//!
//! Scalar code branches around the side of a choice that it does not need. Lanes seldom agree, and
//! each block costs them a step. So they do better to compute both sides: this is if-conversion.

use rustc_hash::FxHashMap;

use crate::ir::{Instruction, Label, Procedure, Register};

/// A choice whose two sides have more operations than this stays a branch.
const MOST_SPECULATED: usize = 64;

/// Straight code. Only its last instruction may jump or call.
#[derive(Default)]
pub struct Block {
    pub label: Option<Label>,
    pub code: Vec<Instruction>,
}

/// Whether an instruction is the last of its block.
pub fn ends_block(instruction: &Instruction) -> bool {
    use Instruction::{Branch, Call, Dispatch, Jump, Kernel, NextAgent};
    matches!(
        instruction,
        Jump(_) | Branch { .. } | Dispatch { .. } | NextAgent { .. } | Call(_) | Kernel(_)
    )
}

/// `is_cheap` tells which instructions may be done for lanes that do not need them.
pub fn blocks(procedure: &Procedure, is_cheap: impl Fn(&Instruction) -> bool) -> Vec<Block> {
    let labels: FxHashMap<usize, Label> =
        procedure.labels.iter().copied().zip((0..).map(Label)).collect();
    let mut done = Vec::new();
    let mut open = Block::default();
    for (position, instruction) in procedure.code.iter().enumerate() {
        if let Instruction::Label = instruction {
            if open.label.is_some() || !open.code.is_empty() {
                done.push(open);
            }
            let label = labels.get(&position).copied();
            open = match label.and_then(|join| converted(&mut done, join, &is_cheap)) {
                Some(merged) => merged,
                None => Block { label, code: Vec::new() },
            };
            continue;
        }
        open.code.push(instruction.clone());
        if ends_block(instruction) {
            done.push(std::mem::take(&mut open));
        }
    }
    done.push(open);
    done
}

/// One side of a choice.
struct Side<'a> {
    work: &'a [Instruction],
    value: Register,
    /// The register in which both sides leave their value.
    result: Register,
}

impl<'a> Side<'a> {
    fn of(block: &'a Block, start: Label, join: Label) -> Option<Self> {
        match block.code[..] {
            [ref work @ .., Instruction::Move { to, from }, Instruction::Jump(target)]
                if block.label == Some(start) && target == join =>
            {
                Some(Self { work, value: from, result: to })
            }
            _ => None,
        }
    }
}

/// If the last blocks are a cheap choice whose sides meet at `join`, takes them off as one block.
/// Only a choice has a `Move`, and no other code jumps to its labels.
fn converted(
    done: &mut Vec<Block>,
    join: Label,
    is_cheap: impl Fn(&Instruction) -> bool,
) -> Option<Block> {
    let [head, first, second] = done.last_chunk()?;
    let &Instruction::Branch { condition, yes, no } = head.code.last()? else { return None };
    let then = Side::of(first, yes, join)?;
    let otherwise = Side::of(second, no, join)?;
    let work = [then.work, otherwise.work].concat();
    let operations = work.iter().filter(|instruction| !instruction.is_leaf()).count();
    if operations > MOST_SPECULATED || !work.iter().all(is_cheap) {
        return None;
    }
    let select = Instruction::Select {
        to: then.result,
        when: condition,
        then: then.value,
        otherwise: otherwise.value,
    };
    done.truncate(done.len() - 2);
    let mut merged = done.pop()?;
    merged.code.pop();
    merged.code.extend(work);
    merged.code.push(select);
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Slot, Unary};

    /// Stores `if(x, op(x), x)`.
    fn choice(op: Unary) -> Procedure {
        let [yes, no, join] = [0, 1, 2].map(Label);
        let code = vec![
            Instruction::Load(0, Slot(0)),
            Instruction::Branch { condition: 0, yes, no },
            Instruction::Label,
            Instruction::Unary(1, op, 0),
            Instruction::Move { to: 2, from: 1 },
            Instruction::Jump(join),
            Instruction::Label,
            Instruction::Move { to: 2, from: 0 },
            Instruction::Jump(join),
            Instruction::Label,
            Instruction::Store(Slot(1), 2),
        ];
        Procedure { code, labels: vec![2, 6, 9], registers: 3, ..Procedure::default() }
    }

    #[test]
    fn only_a_choice_with_cheap_sides_becomes_a_select() {
        let is_cheap = |it: &Instruction| !matches!(it, Instruction::Unary(_, Unary::Exp, _));
        let [merged] = &blocks(&choice(Unary::Abs), is_cheap)[..] else { panic!("a branch stays") };
        assert!(matches!(
            merged.code[..],
            [_, _, Instruction::Select { to: 2, when: 0, then: 1, otherwise: 0 }, _]
        ));
        assert_eq!(blocks(&choice(Unary::Exp), is_cheap).len(), 4);
    }
}
