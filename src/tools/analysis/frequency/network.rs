//! A linear system in which some outputs come back as inputs, held or delayed.

use std::ops::Range;

use nalgebra::Complex;
use num_integer::gcd;

use crate::runtime::sim::linear::{Entry, SparseMatrix, eigenvalues};
use crate::runtime::sim::{Error, Options};

pub type Phasor = Complex<f64>;

/// The rows on which a link takes its samples.
#[derive(Clone, Copy, PartialEq)]
pub struct Rate {
    pub rows: u64,
    /// The first, which is below `rows`.
    pub offset: u64,
    /// The time from row to row, as a numerator and a denominator.
    pub dt: [f64; 2],
}

impl Rate {
    pub fn period(self) -> f64 {
        self.rows as f64 * self.dt[0] / self.dt[1]
    }

    pub fn is_due(self, row: u64) -> bool {
        row % self.rows == self.offset
    }

    /// The slowest rate that has all the samples of both.
    pub fn joined(self, other: Self) -> Self {
        let rows = gcd(gcd(self.rows, other.rows), self.offset.abs_diff(other.offset));
        Self { rows, offset: self.offset % rows, ..self }
    }

    /// The same period, so many rows later.
    pub fn shifted(self, rows: u64) -> Self {
        Self { offset: (self.offset + rows) % self.rows, ..self }
    }
}

/// How a link's output follows its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Delay {
    Seconds(f64),
    /// The mean of the input over this much time.
    Mean(f64),
    /// The mean of `width` samples of the input, of which the newest is `count` samples old.
    Samples {
        count: usize,
        width: usize,
        rate: Rate,
    },
}

impl Delay {
    /// The input of `count` samples before.
    pub fn lag(count: usize, rate: Rate) -> Self {
        Self::Samples { count, width: 1, rate }
    }

    /// How far back it reaches.
    pub fn seconds(self) -> f64 {
        match self {
            Self::Seconds(time) | Self::Mean(time) => time,
            Self::Samples { count, width, rate } => (count + width - 1) as f64 * rate.period(),
        }
    }

    pub fn is_instant(self) -> bool {
        self.seconds() == 0.0
    }

    /// Its frequency response.
    pub fn factor(self, omega: f64) -> Phasor {
        let angle = omega * self.seconds();
        match self {
            Self::Mean(_) => window(angle),
            Self::Samples { count, width, rate } if width > 1 => {
                let turn = omega * rate.period();
                Phasor::cis(-turn * count as f64) * window(turn * width as f64) / window(turn)
            }
            _ => Phasor::cis(-angle),
        }
    }

    pub fn rate(self) -> Option<Rate> {
        if let Self::Samples { rate, .. } = self { Some(rate) } else { None }
    }

    pub fn is_sampled(self) -> bool {
        self.rate().is_some()
    }
}

/// The response of a mean over a time in which the phase turns by this angle.
fn window(angle: f64) -> Phasor {
    let half = angle / 2.0;
    if half > 0.0 { Phasor::cis(-half) * half.sin() / half } else { Phasor::ONE }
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
    pub fn part(&self, kept: &[usize]) -> Self {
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

    /// The states and links that lie on a path from an input to an output.
    pub fn on_paths(&self) -> Vec<usize> {
        let is_fed = self.reached(self.inputs(), |_| true);
        let is_read = reachable(&self.matrix, self.outputs(), |at| at < self.inner());
        (0..self.inner()).filter(|&at| is_fed[at] && is_read[at]).collect()
    }

    pub fn pruned(&self) -> Self {
        self.part(&self.on_paths())
    }

    /// What is left at frequencies that no state can follow.
    pub fn without_states(&self) -> Self {
        self.part(&Vec::from_iter(self.states..self.inner()))
    }

    /// Its one output feeds its one input, as a link without delay.
    pub fn closed(&self) -> Self {
        self.closed_through(1.0, &[Delay::Seconds(0.0)])
    }

    /// Its one output feeds its one input, by a gain and then by a row of new links.
    pub fn closed_through(&self, gain: f64, links: &[Delay]) -> Self {
        let first = self.inner();
        let last = first + links.len() - 1;
        let mut entries = self.matrix.entries().to_vec();
        for entry in &mut entries {
            if entry.row == first {
                entry.value *= gain;
            }
            if entry.column == first {
                entry.column = last;
            }
        }
        entries.extend((first..last).map(|column| Entry { row: column + 1, column, value: 1.0 }));
        Self {
            matrix: SparseMatrix::new(last + 1, last + 1, entries),
            links: [&self.links, links].concat(),
            options: self.options.clone(),
            ..*self
        }
    }

    /// The rows and columns of its sampled links.
    pub fn samplers(&self) -> Vec<usize> {
        (0..self.inner()).filter(|&at| self.link(at).is_some_and(Delay::is_sampled)).collect()
    }

    /// A closed network with ports at some links: an input that adds to each one's, and its output.
    pub fn tapped(&self, links: &[usize]) -> Self {
        let mut entries = self.matrix.entries().to_vec();
        for (port, &link) in (self.inner()..).zip(links) {
            entries.push(Entry { row: link, column: port, value: 1.0 });
            entries.push(Entry { row: port, column: link, value: 1.0 });
        }
        let size = self.inner() + links.len();
        Self { matrix: SparseMatrix::new(size, size, entries), ..self.clone() }
    }

    /// What lies between its sampled links. Those become its first inputs and outputs.
    pub fn between_samplers(&self) -> Self {
        let samplers = self.samplers();
        let order = |count: usize| -> Vec<usize> {
            let others = (0..self.inner()).filter(|at| !samplers.contains(at));
            others.chain(samplers.iter().copied()).chain(self.inner()..count).collect()
        };
        Self {
            matrix: self.matrix.select(&order(self.matrix.nrows()), &order(self.matrix.ncols())),
            links: self.links.iter().copied().filter(|link| !link.is_sampled()).collect(),
            options: self.options.clone(),
            ..*self
        }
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
