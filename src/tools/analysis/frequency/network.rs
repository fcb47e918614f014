//! A linear system in which some outputs come back as inputs, held or delayed.

use std::ops::Range;

use nalgebra::Complex;

use crate::runtime::sim::linear::{SparseMatrix, eigenvalues};
use crate::runtime::sim::{Error, Options};

pub type Phasor = Complex<f64>;

/// How a link's output follows its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Delay {
    Seconds(f64),
    /// The mean of the input over this much time.
    Mean(f64),
    /// The input of `count` samples before, read `late` after its sample.
    Samples {
        count: f64,
        period: f64,
        offset: f64,
        late: f64,
    },
}

impl Delay {
    pub fn seconds(self) -> f64 {
        match self {
            Self::Seconds(time) | Self::Mean(time) => time,
            Self::Samples { count, period, .. } => count * period,
        }
    }

    pub fn is_instant(self) -> bool {
        self.seconds() == 0.0
    }

    /// Its frequency response.
    pub fn factor(self, omega: f64) -> Phasor {
        let angle = omega * self.seconds();
        match self {
            Self::Mean(_) if angle > 0.0 => {
                Phasor::cis(-angle / 2.0) * (angle / 2.0).sin() / (angle / 2.0)
            }
            _ => Phasor::cis(-angle),
        }
    }

    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Samples { .. })
    }
}

/// One matrix holds it all. Its rows are the states' rates, the links' inputs and the outputs. Its
/// columns are the states, the links' outputs and the inputs.
#[derive(Clone)]
pub struct Network {
    pub matrix: SparseMatrix,
    pub states: usize,
    pub links: Vec<Delay>,
    /// With a period, the states' rows give their next values.
    pub period: Option<f64>,
    /// Long computations look at their interrupt.
    pub options: Options,
}

/// Marks what the rows of a matrix lead to from `starts`. Only the columns that `passes` lead on, as rows.
fn reachable(
    matrix: &SparseMatrix,
    starts: impl IntoIterator<Item = usize>,
    passes: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let mut waiting = Vec::from_iter(starts);
    let mut is_reached = vec![false; matrix.ncols()];
    while let Some(row) = waiting.pop() {
        for entry in matrix.row(row) {
            if !std::mem::replace(&mut is_reached[entry.column], true) && passes(entry.column) {
                waiting.push(entry.column);
            }
        }
    }
    is_reached
}

impl Network {
    /// The links are the last rows and columns of `jacobian`.
    pub fn new(
        jacobian: &SparseMatrix,
        states: usize,
        links: Vec<Delay>,
        options: &Options,
    ) -> Self {
        let links_first = |count: usize| -> Vec<usize> {
            let first_link = count - links.len();
            (0..states).chain(first_link..count).chain(states..first_link).collect()
        };
        let matrix =
            jacobian.select(&links_first(jacobian.nrows()), &links_first(jacobian.ncols()));
        Self { matrix, states, links, period: None, options: options.clone() }
    }

    /// The number of its states and links.
    pub fn inner(&self) -> usize {
        self.states + self.links.len()
    }

    /// The columns of its inputs.
    pub fn inputs(&self) -> Range<usize> {
        self.inner()..self.matrix.ncols()
    }

    /// The rows of its outputs.
    pub fn outputs(&self) -> Range<usize> {
        self.inner()..self.matrix.nrows()
    }

    pub fn link(&self, at: usize) -> Option<Delay> {
        self.links.get(at.checked_sub(self.states)?).copied()
    }

    pub fn total_delay(&self) -> f64 {
        self.links.iter().map(|link| link.seconds()).sum()
    }

    /// Marks the rows that some columns reach, by way of the states and links that `passes`.
    pub fn reached(
        &self,
        columns: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        reachable(&self.matrix.transpose(), columns, |at| at < self.inner() && passes(at))
    }

    /// Only these states and links, in rising order.
    fn part(&self, kept: &[usize]) -> Self {
        let rows: Vec<_> = kept.iter().copied().chain(self.outputs()).collect();
        let columns: Vec<_> = kept.iter().copied().chain(self.inputs()).collect();
        Self {
            matrix: self.matrix.select(&rows, &columns),
            states: kept.partition_point(|&at| at < self.states),
            links: kept.iter().filter_map(|&at| self.link(at)).collect(),
            period: self.period,
            options: self.options.clone(),
        }
    }

    /// What lies on a path from an input to an output.
    pub fn pruned(&self) -> Self {
        let is_fed = self.reached(self.inputs(), |_| true);
        let is_read = reachable(&self.matrix, self.outputs(), |at| at < self.inner());
        let kept: Vec<_> = (0..self.inner()).filter(|&at| is_fed[at] && is_read[at]).collect();
        self.part(&kept)
    }

    /// What is left at frequencies that no state can follow.
    pub fn without_states(&self) -> Self {
        self.part(&Vec::from_iter(self.states..self.inner()))
    }

    /// Its one output feeds its one input, as a link without delay.
    pub fn closed(&self) -> Self {
        let mut closed = self.clone();
        closed.links.push(Delay::Seconds(0.0));
        closed
    }

    /// Takes the links that are `instant` to have no delay, and solves for them. `None` if they form a singular loop.
    pub fn without(&self, instant: impl Fn(Delay) -> bool) -> Option<Self> {
        let gone: Vec<_> =
            (0..self.inner()).filter(|&at| self.link(at).is_some_and(&instant)).collect();
        Some(Self {
            matrix: self.matrix.with_feedback(&gone, &gone)?,
            links: self.links.iter().copied().filter(|&link| !instant(link)).collect(),
            options: self.options.clone(),
            ..*self
        })
    }

    /// What some states or links give each other.
    pub fn block(&self, among: impl Iterator<Item = usize>) -> SparseMatrix {
        let among: Vec<_> = among.collect();
        self.matrix.select(&among, &among)
    }

    /// Those of its states, with the links open.
    pub fn eigenvalues(&self) -> Result<Vec<Phasor>, Error> {
        eigenvalues(&self.block(0..self.states), &self.options)
    }

    /// What a state's row equals, over that state: `s`, or `z` if it is sampled.
    pub fn variable(&self, omega: f64) -> Phasor {
        match self.period {
            Some(period) => Phasor::cis(omega * period),
            None => Phasor::new(0.0, omega),
        }
    }
}
