//! Reads and writes a queue variable for the host, which sees its length and then all its room.

use super::{Run, Write};
use crate::compiler::model::Readable;
use crate::ir::Slot;

impl Run {
    /// The ring's slots, and the cells of its room and of one item.
    fn ring(&self, queue: &Readable) -> ([Slot; 3], usize, usize) {
        let slots @ [_, cells, _] = queue.slots[..].try_into().expect("a ring has three slots");
        let room = queue.ty.shape.count() - 1;
        (slots, room, self.model.program.place(cells).len - room)
    }

    /// One agent's queue, oldest first. The room that is free holds 0.
    pub fn queue(&self, queue: &Readable, agent: usize) -> Vec<f64> {
        let ([len, cells, head], room, width) = self.ring(queue);
        let agents = self.model.program.size(queue.level);
        let [len, head] = [len, head].map(|slot| self.machine.get(slot, agent));
        let cell = |at: usize| match ((at / width) as f64) < len {
            true => self.machine.get(cells, (head as usize * width + at) % room * agents + agent),
            false => 0.0,
        };
        std::iter::once(len).chain((0..room).map(cell)).collect()
    }

    /// What gives each agent's queue its part of `values`.
    pub fn queue_writes(&self, queue: &Readable, values: &[f64]) -> Vec<Write> {
        let ([len, cells, head], room, _) = self.ring(queue);
        let agents = self.model.program.size(queue.level);
        let mut writes = Vec::new();
        for (agent, own) in values.chunks(1 + room).enumerate() {
            writes.extend([(len, agent, own[0]), (head, agent, 0.0)]);
            writes.extend((0..room).map(|at| (cells, at * agents + agent, own[1 + at])));
        }
        writes
    }
}
