//! A model's values as Python's floats, strings and arrays, and back.

use blocktree::Handle;
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString};
use rustc_hash::FxHashMap;

use crate::ModelError;
use crate::error::{coded, exception};

/// The names that have been looked up.
#[derive(Default)]
pub struct Handles {
    numbers: FxHashMap<String, usize>,
    all: Vec<Handle>,
}

impl Handles {
    pub fn get(
        &mut self,
        name: &str,
        look_up: impl FnOnce(&str) -> Result<Handle, blocktree::Error>,
    ) -> PyResult<&Handle> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(&self.all[number]);
        }
        self.all.push(look_up(name).map_err(exception)?);
        self.numbers.insert(name.to_owned(), self.all.len() - 1);
        Ok(&self.all[self.all.len() - 1])
    }
}

/// An array that Python has not seen yet.
pub struct Fresh<'py, T>(Bound<'py, PyArrayDyn<T>>);

impl<'py, T: Element> Fresh<'py, T> {
    pub fn new(py: Python<'py>, shape: &[usize]) -> Self {
        Self(PyArrayDyn::zeros(py, shape, false))
    }

    pub fn elements(&mut self) -> &mut [T] {
        // SAFETY: nothing else refers to the array, and this borrows it mutably.
        unsafe { self.0.as_slice_mut() }.expect("a new array has no gaps")
    }

    pub fn into_any(self) -> Bound<'py, PyAny> {
        self.0.into_any()
    }

    /// A write into a copy of a model's value would be lost, and so must raise.
    pub fn read_only(self) -> Bound<'py, PyAny> {
        self.0.readwrite().make_nonwriteable();
        self.into_any()
    }
}

/// Numbers as the symbols that they stand for: a `str`, or an array of those. NaN is `None`.
pub fn as_symbols<'py, 'a>(
    py: Python<'py>,
    shape: &[usize],
    values: &[f64],
    symbol: impl Fn(f64) -> Option<&'a str>,
) -> PyResult<Bound<'py, PyAny>> {
    if shape.is_empty() {
        return Ok(symbol(values[0]).into_pyobject(py)?);
    }
    let mut array = Fresh::<Py<PyAny>>::new(py, shape);
    for (element, &value) in array.elements().iter_mut().zip(values) {
        *element = symbol(value)
            .map_or_else(|| py.None(), |it| PyString::intern(py, it).into_any().unbind());
    }
    Ok(array.read_only())
}

pub fn is_number(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>()
}

/// Leaves in `out` the elements of a value, which is spread over a shape as NumPy would.
pub fn numbers_into(value: &Bound<PyAny>, shape: &[usize], out: &mut Vec<f64>) -> PyResult<()> {
    static SPREAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    out.clear();
    if is_number(value) {
        out.resize(shape.iter().product(), value.extract()?);
    } else if !copy_array::<f64>(value, shape, out, |number| number)
        && !copy_array::<i64>(value, shape, out, |whole| whole as f64)
        && !copy_array::<f32>(value, shape, out, f64::from)
    {
        let spread = SPREAD.import(value.py(), "blocktree._values", "spread_numbers")?;
        let floats = spread.call1((value, shape))?;
        assert!(copy_array::<f64>(&floats, shape, out, |number| number));
    }
    Ok(())
}

/// Returns false unless it is an array of this type and shape, with its rows one after another.
fn copy_array<T: Element + Copy>(
    value: &Bound<PyAny>,
    shape: &[usize],
    out: &mut Vec<f64>,
    as_float: impl Fn(T) -> f64,
) -> bool {
    let Ok(array) = value.cast::<PyArrayDyn<T>>() else { return false };
    if array.shape() != shape || !array.is_c_contiguous() {
        return false;
    }
    let Ok(array) = array.try_readonly() else { return false };
    array.as_slice().map(|all| out.extend(all.iter().map(|&element| as_float(element)))).is_ok()
}

/// The same for symbols.
pub fn symbols_into(
    value: &Bound<PyAny>,
    shape: &[usize],
    out: &mut Vec<f64>,
    value_of: impl Fn(&str) -> Option<f64>,
) -> PyResult<()> {
    static SPREAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let symbols: Vec<String> = if shape.is_empty() && value.is_instance_of::<PyString>() {
        vec![value.extract()?]
    } else {
        SPREAD
            .import(value.py(), "blocktree._values", "spread_symbols")?
            .call1((value, shape))?
            .extract()?
    };
    out.clear();
    for symbol in symbols {
        let unknown = || ModelError::new_err(format!("error: the model has no symbol `{symbol}`"));
        out.push(value_of(&symbol).ok_or_else(|| coded(unknown(), "invalid-input"))?);
    }
    Ok(())
}
