//! Many instances of a model, by themselves or as the environments of `blocktree.gym`.

use std::sync::{Mutex, MutexGuard};

use blocktree::bindings::Traits;
use blocktree::{Environments, Hosting, Task, Transitions};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyTuple};

use crate::error::{busy, exception};
use crate::model::Model;
use crate::numbers::Numbers;
use crate::values::{Fresh, Handles, as_symbols, numbers_into, symbols_into};
use crate::waiting::FEW_CELLS;

/// The fields of `blocktree.gym.Ports`.
#[derive(FromPyObject)]
struct Ports {
    action: Vec<String>,
    observation: Vec<String>,
    reward: String,
    /// Those of one environment.
    action_shape: Vec<usize>,
    observation_shape: Vec<usize>,
    /// The least and the greatest action, if it is one of some whole numbers.
    choices: Option<(f64, f64)>,
}

enum Instances {
    Plain(Box<blocktree::Batch>),
    Playing(Box<Environments>, Box<Ports>),
}

impl Instances {
    fn batch(&mut self) -> &mut blocktree::Batch {
        match self {
            Self::Plain(batch) => batch,
            Self::Playing(environments, _) => environments.batch(),
        }
    }

    fn environments(&mut self) -> (&mut Environments, &Ports) {
        let Self::Playing(environments, ports) = self else { panic!("the batch has no task") };
        (environments, ports)
    }

    fn check(&mut self, instance: usize) -> PyResult<&mut blocktree::Batch> {
        let count = self.batch().count();
        if instance >= count {
            return Err(PyIndexError::new_err(format!(
                "there is no instance {instance} among {count}"
            )));
        }
        Ok(self.batch())
    }
}

struct Inner {
    instances: Instances,
    handles: Handles,
    buffer: Vec<f64>,
}

#[pyclass(frozen, module = "blocktree._native")]
pub struct Batch {
    inner: Mutex<Inner>,
    /// Whether a step is over so soon that it keeps the GIL.
    is_quick: bool,
}

/// The shape of one instance's value, or of those of all.
fn shape_for(count: Option<usize>, shape: &[usize]) -> Vec<usize> {
    count.into_iter().chain(shape.iter().copied()).collect()
}

fn unpacked(each: &[PyRef<Numbers>]) -> Vec<blocktree::Numbers> {
    each.iter().map(|numbers| numbers.0.clone()).collect()
}

impl Ports {
    /// Leaves the actions of one environment, or of so many, in `out`.
    fn actions_into(
        &self,
        actions: &Bound<PyAny>,
        count: Option<usize>,
        out: &mut Vec<f64>,
    ) -> PyResult<()> {
        numbers_into(actions, &shape_for(count, &self.action_shape), out)?;
        let Some((least, greatest)) = self.choices else { return Ok(()) };
        // Adding this rounds a number to a whole one, also where the processor has no instruction for that.
        const ROUNDER: f64 = 1.5 / f64::EPSILON;
        let is_choice = |it: f64| (least <= it) & (it <= greatest) & (it + ROUNDER - ROUNDER == it);
        if out.iter().fold(true, |all, &action| all & is_choice(action)) {
            return Ok(());
        }
        Err(PyValueError::new_err(format!(
            "an action is a whole number from {least} to {greatest}"
        )))
    }
}

impl Batch {
    fn of(model: &Model, mut instances: Instances) -> Self {
        let traits = Traits::of(&model.model);
        let is_quick = traits.cells * instances.batch().count() < FEW_CELLS
            && !traits.controls_error
            && !traits.has_fmus;
        let inner = Inner { instances, handles: Handles::default(), buffer: Vec::new() };
        Self { inner: inner.into(), is_quick }
    }

    fn own(&self) -> PyResult<MutexGuard<'_, Inner>> {
        self.inner.try_lock().map_err(|_| busy())
    }

    fn work<T: Send>(&self, py: Python, work: impl FnOnce() -> T + Send) -> T {
        if self.is_quick { work() } else { py.detach(work) }
    }
}

#[pymethods]
impl Batch {
    #[new]
    fn new(
        py: Python,
        model: &Model,
        inputs: Vec<String>,
        each: Vec<PyRef<Numbers>>,
    ) -> PyResult<Self> {
        let each = unpacked(&each);
        let batch = py.detach(|| model.model.batch(&Hosting::new().inputs(inputs), &each));
        Ok(Self::of(model, Instances::Plain(batch.map_err(exception)?.into())))
    }

    #[staticmethod]
    fn playing(
        py: Python,
        model: &Model,
        ports: Ports,
        resets_itself: bool,
        each: Vec<PyRef<Numbers>>,
    ) -> PyResult<Self> {
        let task = Task {
            action: ports.action.clone(),
            observation: ports.observation.clone(),
            reward: ports.reward.clone(),
            resets_itself,
        };
        let each = unpacked(&each);
        let environments =
            py.detach(|| model.model.environments(&task, &each)).map_err(exception)?;
        Ok(Self::of(model, Instances::Playing(environments.into(), ports.into())))
    }

    fn count(&self) -> PyResult<usize> {
        Ok(self.own()?.instances.batch().count())
    }

    fn step(&self, py: Python) -> PyResult<()> {
        let instances = &mut self.own()?.instances;
        self.work(py, || instances.batch().step());
        Ok(())
    }

    fn restart(&self, py: Python, instance: usize, numbers: &Numbers) -> PyResult<()> {
        let instances = &mut self.own()?.instances;
        let batch = instances.check(instance)?;
        self.work(py, || batch.restart(instance, &numbers.0)).map_err(exception)
    }

    fn get<'py>(
        &self,
        py: Python<'py>,
        instance: Option<usize>,
        name: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Inner { instances, handles, .. } = &mut *self.own()?;
        let batch = instances.check(instance.unwrap_or(0))?;
        let handle = handles.get(name, |name| batch.handle(name))?;
        let shape = shape_for(instance.is_none().then(|| batch.count()), handle.shape());
        let mut array = Fresh::new(py, &shape);
        let elements = array.elements();
        let read = || match instance {
            Some(instance) => batch.read_one(instance, handle, elements),
            None => batch.read(handle, elements),
        };
        self.work(py, read).map_err(exception)?;
        if handle.is_symbol() {
            as_symbols(py, &shape, array.elements(), |value| batch.symbol(value))
        } else if shape.is_empty() {
            Ok(PyFloat::new(py, array.elements()[0]).into_any())
        } else {
            Ok(array.read_only())
        }
    }

    fn set(
        &self,
        py: Python,
        instance: Option<usize>,
        name: &str,
        value: &Bound<PyAny>,
    ) -> PyResult<()> {
        let Inner { instances, handles, buffer } = &mut *self.own()?;
        let batch = instances.check(instance.unwrap_or(0))?;
        let handle = handles.get(name, |name| batch.handle(name))?;
        let shape = shape_for(instance.is_none().then(|| batch.count()), handle.shape());
        if handle.is_symbol() {
            symbols_into(value, &shape, buffer, |symbol| batch.value_of(symbol))?;
        } else {
            numbers_into(value, &shape, buffer)?;
        }
        let write = || match instance {
            Some(instance) => batch.write_one(instance, handle, buffer),
            None => batch.write(handle, buffer),
        };
        self.work(py, write).map_err(exception)
    }

    fn times<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let instances = &mut self.own()?.instances;
        let batch = instances.batch();
        Ok(PyArray1::from_iter(py, (0..batch.count()).map(|instance| batch.time(instance))))
    }

    fn finished<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        Ok(self.own()?.instances.batch().finished().into_pyarray(py))
    }

    fn errors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let instances = &mut self.own()?.instances;
        let batch = instances.batch();
        let errors = PyDict::new(py);
        for instance in 0..batch.count() {
            if let Some(error) = batch.error(instance) {
                errors.set_item(instance, exception(error.clone()).into_value(py))?;
            }
        }
        Ok(errors)
    }

    fn failures(&self, instance: usize) -> PyResult<Vec<String>> {
        self.own()?.instances.check(instance)?.failures(instance).map_err(exception)
    }

    fn take_messages(&self, instance: usize) -> PyResult<Vec<String>> {
        Ok(self.own()?.instances.check(instance)?.take_messages(instance))
    }

    /// Begins new episodes, and returns the observations of all environments.
    fn reset<'py>(
        &self,
        py: Python<'py>,
        chosen: Vec<(usize, Option<PyRef<Numbers>>)>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let instances = &mut self.own()?.instances;
        let (environments, ports) = instances.environments();
        let own =
            |numbers: Option<PyRef<Numbers>>| numbers.map(|it| it.0.clone()).unwrap_or_default();
        let chosen: Vec<_> = chosen.into_iter().map(|(at, numbers)| (at, own(numbers))).collect();
        let shape = shape_for(Some(environments.batch().count()), &ports.observation_shape);
        let mut observations = Fresh::new(py, &shape);
        let elements = observations.elements();
        let reset = || environments.reset(&chosen).and_then(|()| environments.observe(elements));
        self.work(py, reset).map_err(exception)?;
        Ok(observations.into_any())
    }

    /// The step of a lone environment, as Gymnasium wants it. A failure is raised.
    fn play_one<'py>(
        &self,
        py: Python<'py>,
        action: &Bound<PyAny>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let Inner { instances, buffer, .. } = &mut *self.own()?;
        let (environments, ports) = instances.environments();
        ports.actions_into(action, None, buffer)?;
        let mut observation = Fresh::new(py, &ports.observation_shape);
        let mut reward = [0.0];
        let mut terminated = [false];
        let mut truncated = [false];
        let out = Transitions {
            observations: observation.elements(),
            rewards: &mut reward,
            terminated: &mut terminated,
            truncated: &mut truncated,
        };
        self.work(py, || environments.step(buffer, out)).map_err(exception)?;
        if let Some(error) = environments.batch().error(0) {
            return Err(exception(error.clone()));
        }
        (observation.into_any(), reward[0], terminated[0], truncated[0], PyDict::new(py))
            .into_pyobject(py)
    }

    /// The step of all environments. In place of the infos, it says whether any has failed.
    fn play<'py>(&self, py: Python<'py>, actions: &Bound<PyAny>) -> PyResult<Bound<'py, PyTuple>> {
        let Inner { instances, buffer, .. } = &mut *self.own()?;
        let (environments, ports) = instances.environments();
        let count = environments.batch().count();
        ports.actions_into(actions, Some(count), buffer)?;
        let mut observations = Fresh::new(py, &shape_for(Some(count), &ports.observation_shape));
        let mut rewards = Fresh::new(py, &[count]);
        let mut terminated = Fresh::new(py, &[count]);
        let mut truncated = Fresh::new(py, &[count]);
        let out = Transitions {
            observations: observations.elements(),
            rewards: rewards.elements(),
            terminated: terminated.elements(),
            truncated: truncated.elements(),
        };
        let has_failures = self.work(py, || environments.step(buffer, out)).map_err(exception)?;
        let flags = [terminated, truncated].map(Fresh::into_any);
        (observations.into_any(), rewards.into_any(), &flags[0], &flags[1], has_failures)
            .into_pyobject(py)
    }
}
