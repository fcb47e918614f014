//! Where the lanes find their cells.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::vector::{Address, LaneArray};
use crate::ir::{Binary, Instruction, Procedure, Program, Register, Slot, Space};
use crate::runtime::engine::lanes::LANES;

/// What stands side by side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Across {
    /// The agents of a group, or the elements of a vector, in the model's own memory.
    Agents,
    /// Whole runs, in a memory that has `LANES` cells for each of the model's.
    Runs,
}

pub struct Addresses<'a> {
    pub program: &'a Program,
    pub across: Across,
    /// Runs read these from the model's own memory.
    tables: FxHashSet<Slot>,
}

impl<'a> Addresses<'a> {
    pub fn new(program: &'a Program, across: Across) -> Self {
        Self { program, across, tables: program.tables.iter().map(|table| table.0).collect() }
    }

    /// The scratch has the reports, then the local slots, and from here on the buffers.
    pub fn first_buffer(&self) -> usize {
        (1 + self.program.locals_len) * LANES
    }

    /// `None` if all lanes share the slot.
    pub fn of(&self, slot: Slot) -> Option<LaneArray> {
        let place = self.program.place(slot);
        let (first, stride) = match (self.across, place.space) {
            (_, Space::Local) => (Address::Scratch((1 + place.offset) * LANES), LANES),
            (Across::Agents, Space::Model) => return None,
            (Across::Agents, Space::Agent) => {
                (Address::Column(place.offset as isize), place.agents)
            }
            (Across::Runs, _) if self.tables.contains(&slot) => return None,
            (Across::Runs, _) => (Address::Column((place.offset * LANES) as isize), LANES),
        };
        Some(LaneArray { first, stride })
    }

    /// The reads whose index is the lane's id plus a number, by the register that they write. Lanes
    /// find those cells side by side. `safe` is narrowed to the lanes for which no index is clamped.
    pub fn shifted_loads(
        &self,
        procedure: &Procedure,
        safe: &mut Range<usize>,
    ) -> FxHashMap<Register, Address> {
        let mut numbers: FxHashMap<Register, isize> = FxHashMap::default();
        let mut shifts: FxHashMap<Register, isize> = FxHashMap::default();
        let mut loads = FxHashMap::default();
        for instruction in &procedure.code {
            match *instruction {
                Instruction::Constant(to, number) if f64::from(number as i32) == number => {
                    numbers.insert(to, number as isize);
                }
                Instruction::AgentId(to) => {
                    shifts.insert(to, 0);
                }
                Instruction::Binary(to, op @ (Binary::Add | Binary::Subtract), a, b) => {
                    if let (Some(shift), Some(number)) = (shifts.get(&a), numbers.get(&b)) {
                        let shift = if op == Binary::Add { shift + number } else { shift - number };
                        shifts.insert(to, shift);
                    }
                }
                Instruction::LoadAcross { to, column: slot, agent: index }
                | Instruction::LoadAt { to, array: slot, index } => {
                    let Some(&shift) = shifts.get(&index) else { continue };
                    let place = self.program.place(slot);
                    let len = match instruction {
                        Instruction::LoadAcross { .. } => place.agents,
                        _ if place.space == Space::Model => place.len,
                        _ => continue,
                    };
                    safe.start = safe.start.max((-shift).max(0) as usize);
                    safe.end = safe.end.min((len as isize - shift).max(0) as usize);
                    loads.insert(to, Address::Column(place.offset as isize + shift));
                }
                _ => {}
            }
        }
        loads
    }
}
