//! Many instances of one model, stepped together.

use std::fmt;

use super::simulation::{failures, require_room, symbol, value_of};
use crate::runtime::engine::LANES;
use crate::runtime::sim::{self, Error, Handle, Numbers, Setup};

/// Instances of one model, side by side in SIMD lanes where the model allows. Each has its own params,
/// seed, inputs and clock, and the bits of a lone [`Simulation`](super::Simulation) that is treated alike.
/// One that fails leaves the others be.
///
/// # Panics
///
/// A method that takes the number of an instance panics if there is no such instance.
pub struct Batch(pub(super) sim::Batch);

impl Batch {
    pub(super) fn start(setup: Setup, each: &[Numbers]) -> Result<Self, Error> {
        sim::Batch::new(setup, each).map(Self)
    }

    /// The number of instances.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Takes each instance to its next row, unless it is finished.
    pub fn step(&mut self) {
        self.0.step();
    }

    /// Puts one instance back on its first row, also after an error. It keeps the params and the seed
    /// that `numbers` does not change.
    pub fn restart(&mut self, instance: usize, numbers: &Numbers) -> Result<(), Error> {
        self.0.renumber(instance, numbers)?;
        self.0.start(&[instance]);
        Ok(())
    }

    /// As [`Simulation::handle`](super::Simulation::handle).
    pub fn handle(&self, name: &str) -> Result<Handle, Error> {
        Handle::new(self.0.model(), name)
    }

    /// Puts the elements of each instance in turn into a buffer. Those of one that has failed are NaN.
    pub fn read(&mut self, handle: &Handle, out: &mut [f64]) -> Result<(), Error> {
        require_room(handle, out.len(), self.count() * handle.size())?;
        self.0.read(handle, out, 0, handle.size())
    }

    /// Writes each instance that has not failed, as [`Simulation::write`](super::Simulation::write) does.
    pub fn write(&mut self, handle: &Handle, values: &[f64]) -> Result<(), Error> {
        self.0.write(handle, values, 0, handle.size())
    }

    /// Reads one instance. If that has failed, it gives its error.
    pub fn read_one(
        &mut self,
        instance: usize,
        handle: &Handle,
        out: &mut [f64],
    ) -> Result<(), Error> {
        require_room(handle, out.len(), handle.size())?;
        self.0.visit(instance, |run| run.read(handle, out))
    }

    /// Writes one instance. If that has failed, it gives its error.
    pub fn write_one(
        &mut self,
        instance: usize,
        handle: &Handle,
        values: &[f64],
    ) -> Result<(), Error> {
        self.0.write_one(instance, handle, values)
    }

    /// The time of an instance's present row.
    pub fn time(&self, instance: usize) -> f64 {
        self.0.time(instance)
    }

    /// For each instance, whether it is on its last row, `stop_when` holds, or it has failed.
    pub fn finished(&self) -> Vec<bool> {
        let parts: Vec<_> = (0..self.0.parts()).map(|part| self.0.endings(part).any()).collect();
        (0..self.count()).map(|at| parts[at / LANES] >> (at % LANES) & 1 == 1).collect()
    }

    /// The error that has ended an instance.
    pub fn error(&self, instance: usize) -> Option<&Error> {
        self.0.error(instance)
    }

    /// As [`Simulation::failures`](super::Simulation::failures).
    pub fn failures(&mut self, instance: usize) -> Result<Vec<String>, Error> {
        self.0.visit(instance, failures)
    }

    /// As [`Simulation::take_messages`](super::Simulation::take_messages).
    pub fn take_messages(&mut self, instance: usize) -> Vec<String> {
        self.0.take_lines(instance).into_iter().map(|line| line.text).collect()
    }

    /// The symbol that a value stands for, if one does.
    pub fn symbol(&self, value: f64) -> Option<&str> {
        symbol(self.0.model(), value)
    }

    /// The value that stands for a symbol.
    pub fn value_of(&self, symbol: &str) -> Option<f64> {
        value_of(self.0.model(), symbol)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Batch").field("count", &self.count()).finish_non_exhaustive()
    }
}
