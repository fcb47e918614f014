//! What a tick hands out: notes for the user, letters for agents, and calls to the host.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};

use smallvec::SmallVec;

use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{Delivery, Exit, Level, Outgoing};

pub type HostError = Arc<dyn std::error::Error + Send + Sync>;
pub type HostFunction = Arc<dyn Fn(&[f64]) -> Result<f64, HostError> + Send + Sync>;

pub struct Message {
    /// The number of the note, or of the letter's delivery.
    pub number: usize,
    pub level: Level,
    pub agent: usize,
    /// A note's first value is its row.
    pub values: SmallVec<[f64; 4]>,
}

#[derive(Default)]
pub struct Outbox {
    pub notes: Vec<Message>,
    pub letters: Vec<Message>,
}

impl Worker {
    pub fn hand_out(&mut self, runtime: &Runtime, exit: &Exit) {
        let values: SmallVec<_> = exit.values.iter().map(|&slot| self.get(runtime, slot)).collect();
        let (level, agent) = (exit.level, self.agent);
        match exit.what {
            Outgoing::Note(number) => {
                self.outbox.notes.push(Message { number, level, agent, values })
            }
            Outgoing::Letter(number) => {
                self.outbox.letters.push(Message { number, level, agent, values })
            }
            Outgoing::Call { function, result } => {
                // A panic must not unwind through native code.
                let value = catch_unwind(AssertUnwindSafe(|| runtime.functions[function](&values)));
                // The code that follows each call fails on NaN.
                let value = value.unwrap_or(Ok(f64::NAN)).unwrap_or_else(|error| {
                    *runtime.host_error.lock().unwrap_or_else(PoisonError::into_inner) =
                        Some(error);
                    f64::NAN
                });
                self.set(runtime, result, value);
            }
        }
    }

    /// Takes one list from the outboxes of all threads. One agent's turn stays on one thread, so a
    /// stable sort gives an order that does not depend on them.
    pub fn gather(
        &mut self,
        runtime: &Runtime,
        list: fn(&mut Outbox) -> &mut Vec<Message>,
    ) -> Vec<Message> {
        let mut all = std::mem::take(list(&mut self.outbox));
        for helper in &runtime.helpers {
            all.append(list(&mut helper.lock().unwrap_or_else(PoisonError::into_inner).outbox));
        }
        all.sort_by_key(|message| (message.level, message.agent));
        all
    }

    pub fn deliver(&mut self, runtime: &Runtime, deliveries: &[Delivery]) -> Result<(), Stop> {
        for letter in self.gather(runtime, |outbox| &mut outbox.letters) {
            let delivery = &deliveries[letter.number];
            delivery
                .contents
                .iter()
                .zip(letter.values)
                .for_each(|(&slot, value)| self.set(runtime, slot, value));
            let size = runtime.program.size(Some(delivery.group));
            let first =
                delivery.only_receiver.map(|slot| (self.get(runtime, slot) as usize).min(size));
            let (first, len) = first.map_or((0, size), |first| (first, usize::from(first < size)));
            // A full queue makes a note, whose order must not depend on threads.
            self.spread(runtime, len, false, |worker, part| {
                (worker.agent, worker.end) = (first + part.start, first + part.end);
                worker.call(runtime, delivery.body)
            })?;
        }
        Ok(())
    }
}
