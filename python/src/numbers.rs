//! Params and seeds that need no compilation.

use blocktree::bindings;
use numpy::{PyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::model::Model;
use crate::values::{is_number, numbers_into, symbols_into};

#[pyclass(frozen, module = "blocktree._native")]
pub struct Numbers(pub blocktree::Numbers);

/// The elements of a value, if it is finite numbers in just this shape.
fn elements(value: &Bound<PyAny>, shape: &[usize]) -> PyResult<Option<Vec<f64>>> {
    let mut elements = Vec::new();
    if is_number(value) && shape.is_empty() {
        elements.push(value.extract()?);
    } else {
        let array = value.py().import("blocktree._values")?.call_method1("as_floats", (value,))?;
        if !array.cast::<PyArrayDyn<f64>>().is_ok_and(|array| array.shape() == shape) {
            return Ok(None);
        }
        numbers_into(&array, shape, &mut elements)?;
    }
    // As in a model's text, there is no -0.
    elements.iter_mut().for_each(|element| *element += 0.0);
    Ok(elements.iter().all(|element| element.is_finite()).then_some(elements))
}

#[pymethods]
impl Numbers {
    /// `None` if a value must go into the model as text, which also gives any error its words.
    #[staticmethod]
    #[pyo3(signature = (model, params, seed))]
    pub fn of(
        model: &Model,
        params: Option<&Bound<PyDict>>,
        seed: Option<&Bound<PyAny>>,
    ) -> PyResult<Option<Self>> {
        let mut numbers = blocktree::Numbers::new();
        for (name, value) in params.into_iter().flatten() {
            let name: &str = name.extract()?;
            let Some(shape) = bindings::shape_of_param(&model.model, name) else { return Ok(None) };
            let Some(elements) = elements(&value, &shape)? else { return Ok(None) };
            numbers = numbers.set(name, &elements);
        }
        match seed.map(|seed| seed.extract::<u64>()) {
            None => Ok(Some(Self(numbers))),
            Some(Ok(seed)) if seed <= blocktree::Numbers::LAST_SEED => {
                Ok(Some(Self(numbers.seed(seed))))
            }
            Some(_) => Ok(None),
        }
    }

    /// The same with the first value of an input.
    fn with_input(&self, model: &Model, name: &str, value: &Bound<PyAny>) -> PyResult<Self> {
        let handle = model.model.handle(name).map_err(exception)?;
        let mut values = Vec::new();
        if handle.is_symbol() {
            let symbols = bindings::symbols(&model.model);
            let value_of =
                |name: &str| symbols.iter().position(|own| own == name).map(|at| at as f64);
            symbols_into(value, handle.shape(), &mut values, value_of)?;
        } else {
            numbers_into(value, handle.shape(), &mut values)?;
        }
        Ok(Self(self.0.clone().input(name, &values)))
    }
}
