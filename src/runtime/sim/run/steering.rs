//! Reads and writes a run's values by name, between two rows. `passes::steering` says who sees a write when.

use std::sync::Arc;

use super::{Halt, Run, Write};
use crate::compiler::model::{Identity, Readable};
use crate::compiler::step::Resume;
use crate::compiler::system::{EntryPoint, Freshness};
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::exact;
use crate::numerics::solver::record::Record;
use crate::runtime::sim::handle::agents_of;
use crate::runtime::sim::variants::require_finite;
use crate::runtime::sim::{Compiled, Error, Handle, Numbers, Setup, SpokenLine};

/// A checkpoint takes the journal's place once that has an entry for each so many cells of memory, or
/// for each cell of a memory this small.
const CELLS_PER_JOURNAL_ENTRY: usize = 4;
const SMALL_MEMORY: usize = 256;

/// Whether some of a value's elements need [`EntryPoint::Outputs`], on a row that is written to or not.
pub(super) fn is_stale(model: &Compiled, readable: &Readable, is_written: bool) -> bool {
    let least = if is_written { Freshness::UntilWritten } else { Freshness::Never };
    readable.values.iter().any(|value| model.system.freshness[value.0] >= least)
}

/// Whether a run's state means the same in both models.
fn has_same_structure(old: &Compiled, new: &Compiled) -> bool {
    let [old_slots, new_slots] = [old, new].map(|model| &model.outputs.state.identities);
    let fits = |(key, own): (_, &Identity)| {
        let Some(other) = new_slots.get(key) else { return false };
        let before = old.program.cells_as_loop(&own.slots).len();
        let after = new.program.cells_as_loop(&other.slots).len();
        // What nothing reads has no cells.
        before == after || before == 0 || after == 0
    };
    old.clock.dt == new.clock.dt
        && old.program.group_sizes == new.program.group_sizes
        && old_slots.len() == new_slots.len()
        && old_slots.iter().all(fits)
}

impl Run {
    /// The first row of a model, if it has one. Its trees do not tick if they would call the host.
    pub fn foresee(model: &Arc<Compiled>) -> Option<Self> {
        let mut run = Self::blank(model, false, Arc::default()).ok()?;
        if model.outputs.host.functions.is_empty() {
            return run.first_row().ok();
        }
        run.execute(model.system.procedure(EntryPoint::Start), None).ok()?;
        run.enter(Resume::Settle, 0.0, None).ok()?;
        Some(run)
    }

    /// `out` must have the handle's size.
    pub fn read(&mut self, handle: &Handle, out: &mut [f64]) -> Result<(), Error> {
        self.check_alive()?;
        if is_stale(&self.model, handle.in_model(&self.model)?, self.is_written) {
            self.inspect()?;
        }
        let readable = handle.in_model(&self.model)?;
        if readable.is_ring() {
            let len = readable.ty.shape.count();
            for (agent, out) in (handle.elements.start / len..).zip(out.chunks_mut(len)) {
                out.copy_from_slice(&self.queue(readable, agent));
            }
            return Ok(());
        }
        for (out, (agent, element)) in out.iter_mut().zip(handle.parts(readable)) {
            *out = self.get(readable.values[element], agent);
        }
        Ok(())
    }

    /// Writes a variable, an integrator or an input. An integrator is kept within its limits.
    pub fn assign(&mut self, handle: &Handle, values: &[f64]) -> Result<(), Error> {
        self.check_alive()?;
        let model = self.model.clone();
        let readable = handle.writable_in(&model)?;
        require_finite(handle.name(), values, handle.size())?;
        if readable.is_ring() {
            let first_agent = handle.elements.start / readable.ty.shape.count();
            for write in self.queue_writes(readable, first_agent, values)? {
                self.put(write);
            }
        } else {
            let limited = self.within_limits(handle, readable, values)?;
            let values = limited.as_deref().unwrap_or(values);
            for (&value, (agent, element)) in values.iter().zip(handle.parts(readable)) {
                self.put((readable.slots[element], agent, value));
                if let Some(&source) = readable.sources.get(element) {
                    self.put((source, agent, value));
                }
            }
        }
        if self.journal.len() > SMALL_MEMORY.max(model.program.memory_len / CELLS_PER_JOURNAL_ENTRY)
        {
            self.keep_checkpoint();
        }
        self.note_write()
    }

    /// `None` if the values are within them already.
    fn within_limits(
        &mut self,
        handle: &Handle,
        readable: &Readable,
        values: &[f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        if readable.limits.is_empty() {
            return Ok(None);
        }
        self.inspect()?;
        let mut limited = Vec::new();
        for (&value, (agent, element)) in values.iter().zip(handle.parts(readable)) {
            let [lower, upper] = readable.limits[element].map(|limit| self.get(limit, agent));
            limited.push(value.max(lower).min(upper));
        }
        let Some(at) = (0..values.len()).find(|&at| limited[at] != values[at]) else {
            return Ok(None);
        };
        let name = handle.name();
        let [time, value, limit] = [self.time(), values[at], limited[at]].map(exact);
        let text =
            format!("warning: t = {time}: `{name}` is set to its limit {limit}, not to {value}");
        self.say(SpokenLine { row: self.row(), text });
        Ok(Some(limited))
    }

    fn put(&mut self, write @ (slot, agent, value): Write) {
        self.machine.set(slot, agent, value);
        self.journal.push((self.row(), write));
    }

    /// The rates wait for the step, so that many writes cost no more than one. `stop_when` cannot wait.
    pub(super) fn note_write(&mut self) -> Result<(), Error> {
        self.is_written = true;
        self.must_follow = true;
        self.is_inspected = false;
        self.explains = false;
        if let Some(audit) = &mut self.audit {
            audit.is_steered = true;
        }
        if self.model.design.stop_when.is_some() {
            self.follow().map_err(|halt| self.fail(halt))?;
        }
        Ok(())
    }

    pub(super) fn follow(&mut self) -> Result<(), Halt> {
        self.must_follow = false;
        self.screen_next_step();
        self.execute(self.model.system.procedure(EntryPoint::Follow), None)
    }

    /// The numbers that give a param these values, and leave its other elements as they are.
    pub fn numbers_for(&mut self, handle: &Handle, values: &[f64]) -> Result<Numbers, Error> {
        require_finite(handle.name(), values, handle.size())?;
        let whole = Handle::new(&self.model, handle.whole())?;
        let mut all = vec![0.0; whole.size()];
        self.read(&whole, &mut all)?;
        all[handle.elements.clone()].copy_from_slice(values);
        let readable = whole.in_model(&self.model)?;
        let own = &all[..readable.ty.shape.count().min(all.len())];
        if agents_of(&self.model, readable).is_some()
            && all.chunks(own.len().max(1)).any(|it| it != own)
        {
            let message = format!("the param `{}` takes one value for all agents", whole.name());
            return Err(Diagnostic::plain(message)
                .hint("make it one of the group's `variables`")
                .into());
        }
        Ok(Numbers::new().set(whole.name(), own))
    }

    /// Goes on under other params. After an error, the run and its setup are as they were.
    pub fn set_params(&mut self, setup: &mut Setup, numbers: &Numbers) -> Result<(), Error> {
        self.check_alive()?;
        let mut changed = setup.with(numbers)?;
        let origin = self.model_of(&mut changed)?;
        if Arc::ptr_eq(&origin.program, &self.origin.program) {
            self.take_constants(&origin)?;
        } else if has_same_structure(&self.origin, &origin) {
            // Held blocks keep their samples, as they do above.
            self.is_written = true;
            let mut next = self.moved_into(&origin, None, &[])?;
            next.warned = std::mem::take(&mut self.warned);
            self.go_on_as(next);
        } else {
            let name = numbers.params.first().map_or("", |param| &param.name);
            let message =
                format!("`{name}` sets a size or a step, so it cannot change during a run");
            return Err(Diagnostic::plain(message)
                .hint("give it as the run starts or restarts")
                .into());
        }
        *setup = changed;
        self.keep_checkpoint();
        self.note_write()
    }

    /// The model of a setup that this run is to go on in. Its inputs have had their first values, which
    /// are the last of the numbers that it was given.
    pub fn model_of(&self, setup: &mut Setup) -> Result<Arc<Compiled>, Error> {
        let mut numbers = setup.numbers.clone();
        let mut given = &self.given[..];
        for port in self.model.outputs.ports.inputs.iter().rev() {
            let (rest, values) = given.split_at(given.len() - port.values.len());
            numbers = numbers.input(&port.name, values);
            given = rest;
        }
        let own = std::mem::replace(&mut setup.numbers, numbers);
        let model = setup.compiled();
        setup.numbers = own;
        model
    }

    /// Becomes a run of a model that has the same code and other numbers.
    fn take_constants(&mut self, origin: &Arc<Compiled>) -> Result<(), Error> {
        let mut record = Record::default();
        self.save_solver(&mut record);
        let mut memory = self.machine.memory().to_vec();
        self.model = self.counterpart(origin)?;
        self.origin = origin.clone();
        self.given.clone_from(&origin.given);

        self.machine.clear();
        self.give_params();
        let started = self.execute(self.model.system.procedure(EntryPoint::Start), None);
        for &slot in &self.model.system.constants {
            let cells = self.machine.cells(slot);
            memory[cells.clone()].copy_from_slice(&self.machine.memory()[cells]);
        }
        self.machine.memory_mut().copy_from_slice(&memory);
        started.map_err(|halt| self.fail(halt))?;
        self.restore_solver(&record, false);
        Ok(())
    }
}
