//! Reads and writes a queue variable for the host, which sees its length and then all its room.

use super::{Run, Write};
use crate::compiler::model::Readable;
use crate::ir::Slot;
use crate::runtime::sim::Error;

/// How a queue lies in memory.
struct Ring {
    len: Slot,
    cells: Slot,
    head: Slot,
    /// The number of cells for all its items, and for one.
    room: usize,
    width: usize,
    agents: usize,
}

impl Run {
    fn ring(&self, queue: &Readable) -> Ring {
        let program = &self.model.program;
        let [len, cells, head] = queue.slots[..].try_into().expect("a ring has three slots");
        let room = queue.ty.shape.count() - 1;
        let width = program.place(cells).len - room;
        Ring { len, cells, head, room, width, agents: program.size(queue.level) }
    }

    /// One agent's queue, oldest first. The room that is free holds 0.
    pub fn queue(&self, queue: &Readable, agent: usize) -> Vec<f64> {
        let ring = self.ring(queue);
        let len = self.machine.get(ring.len, agent);
        let first = self.machine.get(ring.head, agent) as usize * ring.width;
        let mut values = vec![len];
        for at in 0..ring.room.min(len as usize * ring.width) {
            let cell = (first + at) % ring.room;
            values.push(self.machine.get(ring.cells, cell * ring.agents + agent));
        }
        values.resize(1 + ring.room, 0.0);
        values
    }

    /// What gives the queue of each agent, from the `first` on, its part of `values`.
    pub(super) fn queue_writes(
        &self,
        queue: &Readable,
        first: usize,
        values: &[f64],
    ) -> Result<Vec<Write>, Error> {
        let Ring { len, cells, head, room, width, agents } = self.ring(queue);
        let mut writes = Vec::new();
        for (agent, own) in (first..).zip(values.chunks(1 + room)) {
            let most = room / width;
            if own[0].fract() != 0.0 || !(0.0..=most as f64).contains(&own[0]) {
                let message =
                    format!("a queue starts with its length, a whole number up to {most}");
                return Err(Error::input(message));
            }
            writes.extend([(len, agent, own[0]), (head, agent, 0.0)]);
            writes.extend((0..room).map(|at| (cells, at * agents + agent, own[1 + at])));
        }
        Ok(writes)
    }
}
