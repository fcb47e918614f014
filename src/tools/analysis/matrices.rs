//! What `linearize` tells, as data: for its JSON, for Rust and for Python.

use nalgebra::DMatrix;
use serde::Serialize;

use super::{StateSpace, linearize};
use crate::compiler::model::Analysis;
use crate::foundation::diagnostic::texts;
use crate::runtime::sim::{Document, Error, Options};

/// A model near one of its rows, as `x' = A x + B u` and `y = C x + D u`. A matrix is a list of its rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Matrices {
    /// The time of that row.
    pub t: f64,
    /// The names of the elements of `x`.
    pub states: Vec<String>,
    /// Those of `u`.
    pub inputs: Vec<String>,
    /// Those of `y`.
    pub outputs: Vec<String>,
    /// From the states to their rates.
    #[serde(rename = "A")]
    pub a: Vec<Vec<f64>>,
    /// From the inputs to the rates.
    #[serde(rename = "B")]
    pub b: Vec<Vec<f64>>,
    /// From the states to the outputs.
    #[serde(rename = "C")]
    pub c: Vec<Vec<f64>>,
    /// From the inputs to the outputs.
    #[serde(rename = "D")]
    pub d: Vec<Vec<f64>>,
    /// Those of `A`.
    pub eigenvalues: Vec<Eigenvalue>,
    /// Each as the command line would print it.
    pub warnings: Vec<String>,
}

/// A complex number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Eigenvalue {
    /// Its real part.
    pub re: f64,
    /// Its imaginary part.
    pub im: f64,
}

fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

impl Matrices {
    /// The model runs to the time `at` first. `ports` are the names of the inputs, and those of the outputs.
    pub(crate) fn of(
        document: Document,
        options: &Options,
        ports: [&[String]; 2],
        at: Option<f64>,
    ) -> Result<Self, Error> {
        let found = linearize(document, options, ports, at, Analysis::Matrices)?;
        let warnings = [found.warnings.clone(), found.corners(|_| Ok(true))?].concat();
        let eigenvalues = found.eigenvalues()?;
        let [inputs, outputs] = found.run.model.outputs.linear.names.clone();
        let StateSpace { a, b, c, d } = &found.state_space();
        Ok(Self {
            t: found.run.time(),
            states: found.states.clone(),
            inputs,
            outputs,
            a: rows(a),
            b: rows(b),
            c: rows(c),
            d: rows(d),
            eigenvalues: eigenvalues.iter().map(|it| Eigenvalue { re: it.re, im: it.im }).collect(),
            warnings: texts(&warnings),
        })
    }
}
