//! A run between two steps.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use blocktree::bindings;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::error::{busy, exception};
use crate::model::Model;
use crate::waiting::wait_for;

#[pyclass(frozen, module = "blocktree._native")]
pub struct Snapshot(blocktree::Snapshot);

#[pyclass(frozen, module = "blocktree._native")]
pub struct Simulation {
    inner: Mutex<blocktree::Simulation>,
    interrupt: Arc<AtomicBool>,
}

impl Simulation {
    /// Waiting could never end, if it is one of this simulation's callbacks that asks.
    fn own(&self) -> PyResult<MutexGuard<'_, blocktree::Simulation>> {
        self.inner.try_lock().map_err(|_| busy())
    }

    fn briefly<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut blocktree::Simulation) -> Result<T, blocktree::Error> + Send,
    ) -> PyResult<T> {
        let simulation = &mut *self.own()?;
        py.detach(|| work(simulation)).map_err(exception)
    }
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(py: Python, model: &Model) -> PyResult<Self> {
        let model = &model.model;
        let interrupt = Arc::<AtomicBool>::default();
        let inner = py.detach(|| bindings::start(model, interrupt.clone())).map_err(exception)?;
        Ok(Self { inner: inner.into(), interrupt })
    }

    fn time(&self) -> PyResult<f64> {
        Ok(self.own()?.time())
    }

    fn is_finished(&self) -> PyResult<bool> {
        Ok(self.own()?.is_finished())
    }

    fn is_at_breakpoint(&self) -> PyResult<bool> {
        Ok(self.own()?.is_at_breakpoint())
    }

    fn step(&self, py: Python) -> PyResult<()> {
        self.briefly(py, blocktree::Simulation::step)
    }

    fn run_until(&self, py: Python, time: f64) -> PyResult<()> {
        let simulation = &mut *self.own()?;
        wait_for(py, &self.interrupt, || simulation.run_until(time))
    }

    fn layout(&self, py: Python, name: &str) -> PyResult<(Vec<usize>, Option<Vec<String>>)> {
        self.briefly(py, |simulation| bindings::layout(simulation, name))
    }

    fn get<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyByteArray>> {
        crate::bytes(py, &self.briefly(py, |simulation| simulation.get(name))?)
    }

    fn set(&self, py: Python, name: &str, values: Vec<f64>) -> PyResult<()> {
        self.briefly(py, |simulation| simulation.set(name, &values))
    }

    fn take_messages(&self) -> PyResult<Vec<String>> {
        Ok(self.own()?.take_messages())
    }

    fn snapshot(&self, py: Python) -> PyResult<Snapshot> {
        self.briefly(py, |simulation| simulation.snapshot()).map(Snapshot)
    }

    fn restore(&self, py: Python, snapshot: &Snapshot) -> PyResult<()> {
        self.briefly(py, |simulation| simulation.restore(&snapshot.0))
    }

    fn replace(&self, py: Python, slot: &str, subtree: &str) -> PyResult<()> {
        self.briefly(py, |simulation| simulation.replace(slot, subtree))
    }

    fn spawn(&self, py: Python, goal: &str) -> PyResult<()> {
        self.briefly(py, |simulation| simulation.spawn(goal))
    }
}
