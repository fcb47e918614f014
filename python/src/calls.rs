//! Python's functions behind the nodes `call` and `perform`.

use blocktree::{Answer, Call, Occasion};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString, PyTuple};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What a function may return, beside a number or `None`.
#[pyclass(frozen, eq, from_py_object, module = "blocktree")]
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    #[pyo3(name = "RUNNING")]
    Running,
    #[pyo3(name = "SUCCESS")]
    Success,
    #[pyo3(name = "FAILURE")]
    Failure,
}

fn answer(value: &Bound<PyAny>) -> PyResult<Answer> {
    if value.is_none() {
        return Ok(Answer::Success);
    }
    let Ok(status) = value.cast_exact::<Status>() else {
        return value.extract().map(Answer::Value);
    };
    Ok(match status.get() {
        Status::Running => Answer::Running,
        Status::Success => Answer::Success,
        Status::Failure => Answer::Failure,
    })
}

fn ask(function: &Bound<PyAny>, call: &Call) -> PyResult<Answer> {
    let py = function.py();
    let argument = |(at, &value): (usize, &f64)| match call.symbol(at) {
        Some(symbol) => PyString::new(py, symbol).into_any(),
        None => PyFloat::new(py, value).into_any(),
    };
    let arguments = PyTuple::new(py, call.values.iter().enumerate().map(argument))?;
    let hook = match call.occasion {
        Occasion::Start if call.is_action() => function.getattr_opt(intern!(py, "start"))?,
        Occasion::Halt => function.getattr_opt(intern!(py, "halt"))?,
        _ => None,
    };
    if let Some(hook) = hook {
        hook.call1(&arguments)?;
    }
    if call.occasion == Occasion::Halt {
        return Ok(Answer::Failure);
    }
    answer(&function.call1(arguments)?)
}

/// An action may also have the methods `start` and `halt`.
pub fn handler(function: Py<PyAny>) -> impl Fn(&Call) -> Result<Answer, Failure> + Send + Sync {
    move |call| Python::attach(|py| ask(function.bind(py), call)).map_err(Failure::from)
}
