//! Orders a block so that its calls of functions, such as `exp`, come in few rounds.
//!
//! A call interrupts the vector loop, whose live values then pass through buffers. So each call is
//! made as early as its operands allow, together with the others that are ready. All else is done as
//! late as it can be, which keeps few values alive. A call that repeats another is dropped.

use rustc_hash::FxHashMap;

use super::blocks::{Block, ends_block};
use crate::ir::{Binary, Instruction, Register, Slot, Unary};

/// So many calls are ordered at a time, which keeps their buffers within the nearest cache.
const MOST_CALLS: usize = 32;

pub fn order(blocks: &mut [Block], is_call: impl Fn(&Instruction) -> bool) {
    // A later block may read the result of a call that was dropped.
    let mut replaced = FxHashMap::default();
    for block in blocks {
        let mut code = without_repeats(std::mem::take(&mut block.code), &mut replaced, &is_call);
        let last = code.pop_if(|instruction| ends_block(instruction));
        let mut calls = 0;
        let is_full = |instruction: &Instruction| {
            calls += usize::from(is_call(instruction));
            is_call(instruction) && calls % MOST_CALLS == 0
        };
        for part in code.split_inclusive(is_full) {
            block.code.extend(in_rounds(part, &is_call));
        }
        block.code.extend(last);
    }
}

/// What an instruction computes, from the first registers that hold its operands.
#[derive(PartialEq, Eq, Hash)]
enum Computation {
    Constant(u64),
    Load(Slot),
    Unary(Unary, Register),
    Binary(Binary, Register, Register),
}

/// Local value numbering. Calls with equal operands then name the same registers, so a sine can
/// find its cosine.
fn without_repeats(
    code: Vec<Instruction>,
    replaced: &mut FxHashMap<Register, Register>,
    is_call: impl Fn(&Instruction) -> bool,
) -> Vec<Instruction> {
    let mut holders: FxHashMap<Computation, Register> = FxHashMap::default();
    let mut firsts: FxHashMap<Register, Register> = FxHashMap::default();
    let mut kept = Vec::new();
    for mut instruction in code {
        instruction.replace_reads(|register| replaced.get(&register).copied().unwrap_or(register));
        let first = |register| firsts.get(&register).copied().unwrap_or(register);
        if is_call(&instruction) {
            instruction.replace_reads(first);
        }
        let computed = match instruction {
            Instruction::Constant(to, number) => {
                Some((to, Computation::Constant(number.to_bits())))
            }
            Instruction::Load(to, slot) => Some((to, Computation::Load(slot))),
            Instruction::Unary(to, op, x) => Some((to, Computation::Unary(op, first(x)))),
            Instruction::Binary(to, op, a, b) => {
                Some((to, Computation::Binary(op, first(a), first(b))))
            }
            Instruction::Store(slot, value) => {
                holders.insert(Computation::Load(slot), first(value));
                None
            }
            Instruction::StoreAt { array, .. } => {
                holders.remove(&Computation::Load(array));
                None
            }
            _ => None,
        };
        if let Some((to, computation)) = computed {
            let holder = *holders.entry(computation).or_insert(to);
            if holder != to && is_call(&instruction) {
                replaced.insert(to, holder);
                continue;
            }
            firsts.insert(to, holder);
        }
        kept.push(instruction);
    }
    kept
}

/// For each instruction, the positions of those that must come before it.
fn dependencies(code: &[Instruction]) -> Vec<Vec<usize>> {
    let mut writers = FxHashMap::default();
    let mut last_stores = FxHashMap::default();
    let mut loads_since: FxHashMap<Slot, Vec<usize>> = FxHashMap::default();
    let mut last_check = None;
    let mut all = Vec::new();
    for (position, instruction) in code.iter().enumerate() {
        let mut before = Vec::new();
        instruction.for_each_read(|register| before.extend(writers.get(&register)));
        if let Some(register) = instruction.written() {
            writers.insert(register, position);
        }
        if let Some(slot) = instruction.slot() {
            before.extend(last_stores.get(&slot));
            let loads = loads_since.entry(slot).or_default();
            if instruction.written().is_some() {
                loads.push(position);
            } else {
                before.append(loads);
                last_stores.insert(slot, position);
            }
        }
        // The first check that fails is the one to report.
        if let Instruction::Check { .. } = instruction {
            before.extend(last_check.replace(position));
        }
        all.push(before);
    }
    all
}

/// Sorts code into phases: the even ones are vector loops, and the odd ones rounds of calls.
fn in_rounds(code: &[Instruction], is_call: impl Fn(&Instruction) -> bool) -> Vec<Instruction> {
    if !code.iter().any(&is_call) {
        return code.to_vec();
    }
    let dependencies = dependencies(code);
    // The number of rounds that must be over before each instruction's result is there.
    let mut depths = vec![0; code.len()];
    for (position, before) in dependencies.iter().enumerate() {
        let deepest = before.iter().map(|&other| depths[other]).max().unwrap_or(0);
        depths[position] = deepest + usize::from(is_call(&code[position]));
    }
    let rounds = depths.iter().copied().max().unwrap_or(0);
    let mut phases = vec![2 * rounds; code.len()];
    for position in (0..code.len()).rev() {
        if is_call(&code[position]) {
            phases[position] = 2 * depths[position] - 1;
        }
        let latest_loop = phases[position] / 2 * 2;
        for &other in &dependencies[position] {
            phases[other] = phases[other].min(latest_loop);
        }
    }
    let mut order: Vec<_> = (0..code.len()).collect();
    order.sort_by_key(|&position| phases[position]);
    order.into_iter().map(|position| code[position].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Instruction::{Load, Store};

    fn exp(to: Register, of: Register) -> Instruction {
        Instruction::Unary(to, Unary::Exp, of)
    }

    #[track_caller]
    fn assert_order(code: &[Instruction], expected: &[Instruction]) {
        let mut blocks = [Block { label: None, code: code.to_vec() }];
        order(&mut blocks, |instruction| matches!(instruction, Instruction::Unary(..)));
        assert_eq!(format!("{:?}", blocks[0].code), format!("{expected:?}"));
    }

    #[test]
    fn independent_calls_share_a_round() {
        let [a, b, c] = [0, 1, 2].map(Slot);
        assert_order(
            &[Load(0, a), exp(1, 0), Store(c, 1), Load(2, b), exp(3, 2), Store(a, 3)],
            &[Load(0, a), Load(2, b), exp(1, 0), exp(3, 2), Store(c, 1), Store(a, 3)],
        );
    }

    #[test]
    fn a_call_is_repeated_only_if_its_operand_has_changed() {
        let [a, b] = [0, 1].map(Slot);
        assert_order(
            &[Load(0, a), exp(1, 0), Load(2, a), exp(3, 2), Store(b, 3)],
            &[Load(0, a), exp(1, 0), Load(2, a), Store(b, 1)],
        );
        assert_order(
            &[Load(0, a), exp(1, 0), Store(a, 1), Load(2, a), exp(3, 2), Store(b, 3)],
            &[Load(0, a), exp(1, 0), exp(3, 1), Store(a, 1), Load(2, a), Store(b, 3)],
        );
    }
}
