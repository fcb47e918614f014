//! A run between two steps. `blocktree.Simulation` is a subclass, so a step runs no Python code.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use blocktree::Hosting;
use blocktree::bindings::Traits;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::error::{busy, exception};
use crate::model::Model;
use crate::numbers::Numbers;
use crate::recording::{Fields, Pictures};
use crate::values::{Fresh, Handles, as_symbols, numbers_into, symbols_into};
use crate::waiting::{FEW_CELLS, run_rows, wait_for};

#[pyclass(frozen, module = "blocktree._native")]
pub struct Snapshot(pub blocktree::Snapshot);

#[pymethods]
impl Snapshot {
    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(exception)
    }
}

struct Inner {
    simulation: blocktree::Simulation,
    handles: Handles,
    buffer: Vec<f64>,
}

#[pyclass(frozen, subclass, mapping, module = "blocktree._native")]
pub struct Simulation {
    inner: Mutex<Inner>,
    interrupt: Arc<AtomicBool>,
}

/// Does the work of one row at most. For a small model that is quicker with the GIL.
fn briefly<T: Send>(
    py: Python,
    simulation: &mut blocktree::Simulation,
    work: impl FnOnce(&mut blocktree::Simulation) -> Result<T, blocktree::Error> + Send,
) -> PyResult<T> {
    let traits = Traits::of_simulation(simulation);
    let is_quick = traits.cells < FEW_CELLS && !traits.controls_error && !traits.has_fmus;
    let outcome = if is_quick { work(simulation) } else { py.detach(|| work(simulation)) };
    outcome.map_err(exception)
}

impl Simulation {
    /// Waiting could never end, if it is one of this simulation's callbacks that asks.
    fn own(&self) -> PyResult<MutexGuard<'_, Inner>> {
        self.inner.try_lock().map_err(|_| busy())
    }

    /// Does work that may give the simulation another model, whose names may have other shapes.
    fn change(
        &self,
        py: Python,
        work: impl FnOnce(&mut blocktree::Simulation) -> Result<(), blocktree::Error> + Send,
    ) -> PyResult<()> {
        let Inner { simulation, handles, .. } = &mut *self.own()?;
        *handles = Handles::default();
        py.detach(|| work(simulation)).map_err(exception)
    }
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(
        py: Python,
        model: &Model,
        inputs: Vec<String>,
        numbers: &Numbers,
        is_recorded: bool,
    ) -> PyResult<Self> {
        let (model, interrupt) = model.interruptible();
        let hosting = Hosting::new().inputs(inputs);
        let hosting = if is_recorded { hosting.recorded() } else { hosting };
        let simulation = py.detach(|| model.start_with(&hosting, &numbers.0)).map_err(exception)?;
        let inner = Inner { simulation, handles: Handles::default(), buffer: Vec::new() };
        Ok(Self { inner: inner.into(), interrupt })
    }

    /// The time of the present row.
    #[getter]
    fn time(&self) -> PyResult<f64> {
        Ok(self.own()?.simulation.time())
    }

    /// Whether this is the last row, or `stop_when` holds.
    #[getter]
    fn is_finished(&self) -> PyResult<bool> {
        Ok(self.own()?.simulation.is_finished())
    }

    /// Whether a `breakpoint` was met on the present row.
    #[getter]
    fn is_at_breakpoint(&self) -> PyResult<bool> {
        Ok(self.own()?.simulation.is_at_breakpoint())
    }

    /// The report of each `expect` that has failed so far.
    #[getter]
    fn failures(&self, py: Python) -> PyResult<Vec<String>> {
        briefly(py, &mut self.own()?.simulation, blocktree::Simulation::failures)
    }

    /// Goes on to the next row, unless the run is finished.
    fn step(&self, py: Python) -> PyResult<()> {
        briefly(py, &mut self.own()?.simulation, blocktree::Simulation::step)
    }

    /// Goes on to the last row at or before `time`, or to the end or a `breakpoint`.
    fn run_until(&self, py: Python, time: f64) -> PyResult<()> {
        let simulation = &mut self.own()?.simulation;
        let traits = Traits::of_simulation(simulation);
        run_rows(py, traits, &self.interrupt, || simulation.run_until(time))
    }

    fn __contains__(&self, name: &str) -> PyResult<bool> {
        Ok(self.own()?.simulation.handle(name).is_ok())
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let Inner { simulation, handles, buffer } = &mut *self.own()?;
        let handle = handles.get(name, |name| simulation.handle(name))?;
        if handle.is_symbol() || handle.shape().is_empty() {
            buffer.resize(handle.size(), 0.0);
            briefly(py, simulation, |simulation| simulation.read(handle, buffer))?;
            if handle.is_symbol() {
                return as_symbols(py, handle.shape(), buffer, |value| simulation.symbol(value));
            }
            return Ok(PyFloat::new(py, buffer[0]).into_any());
        }
        let mut array = Fresh::new(py, handle.shape());
        let elements = array.elements();
        briefly(py, simulation, |simulation| simulation.read(handle, elements))?;
        Ok(array.read_only())
    }

    fn __setitem__(&self, py: Python, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
        let Inner { simulation, handles, buffer } = &mut *self.own()?;
        let handle = handles.get(name, |name| simulation.handle(name))?;
        if handle.is_symbol() {
            symbols_into(value, handle.shape(), buffer, |symbol| simulation.value_of(symbol))?;
        } else {
            numbers_into(value, handle.shape(), buffer)?;
        }
        briefly(py, simulation, |simulation| simulation.write(handle, buffer))
    }

    /// What trees have said since this was last called.
    fn take_messages(&self, py: Python) -> PyResult<Vec<String>> {
        briefly(py, &mut self.own()?.simulation, |simulation| Ok(simulation.take_messages()))
    }

    fn _recording<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Option<(Fields<'py>, Option<Pictures>)>> {
        let simulation = &mut self.own()?.simulation;
        let (recording, pictures) = py.detach(|| (simulation.recording(), simulation.pictures()));
        let Some(recording) = recording else { return Ok(None) };
        Ok(Some((Fields::of(py, recording)?, pictures.map(Pictures))))
    }

    fn _watch(&self, py: Python, opens_browser: bool) -> PyResult<String> {
        let Inner { simulation, handles, .. } = &mut *self.own()?;
        *handles = Handles::default();
        wait_for(py, &self.interrupt, || simulation.watch(opens_browser))
    }

    fn _snapshot(&self, py: Python) -> PyResult<Snapshot> {
        briefly(py, &mut self.own()?.simulation, |simulation| simulation.snapshot()).map(Snapshot)
    }

    fn _restart(&self, py: Python, numbers: &Numbers) -> PyResult<()> {
        self.change(py, |simulation| simulation.restart(&numbers.0))
    }

    fn _restore(&self, py: Python, snapshot: &Snapshot) -> PyResult<()> {
        self.change(py, |simulation| simulation.restore(&snapshot.0))
    }

    fn _replace(&self, py: Python, slot: &str, subtree: &str) -> PyResult<()> {
        self.change(py, |simulation| simulation.replace(slot, subtree))
    }

    fn _spawn(&self, py: Python, goal: &str) -> PyResult<()> {
        self.change(py, |simulation| simulation.spawn(goal))
    }
}
