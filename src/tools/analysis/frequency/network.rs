//! A linear system in which some outputs come back as inputs, held or delayed.

use nalgebra::{Complex, DMatrix, DMatrixView};

use crate::runtime::sim::linear::eigenvalues;
use crate::runtime::sim::{Error, Options};
use crate::tools::analysis::Linear;

pub type Phasor = Complex<f64>;

/// Up to this many states and links, a dense factorisation is the quicker one.
const LARGEST_SMALL: usize = 16;
/// A sparse network has entries in no more than this share of its places.
const SPARSE_SHARE: f64 = 0.25;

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

    fn factor(self, omega: f64) -> Phasor {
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
    pub matrix: DMatrix<f64>,
    pub states: usize,
    pub links: Vec<Delay>,
    /// With a period, the states' rows give their next values.
    pub period: Option<f64>,
    /// Long computations look at their interrupt.
    pub options: Options,
}

impl Network {
    /// The links are the last inputs and outputs of `linear`.
    pub fn new(Linear { a, b, c, d }: &Linear, links: Vec<Delay>, options: &Options) -> Self {
        let n = a.nrows();
        let inner = a.nrows() + links.len();
        let port = |at: usize, ports: usize| {
            if at < inner { at - n + ports - links.len() } else { at - inner }
        };
        let entry = |row: usize, column: usize| match (row < n, column < n) {
            (true, true) => a[(row, column)],
            (true, false) => b[(row, port(column, d.ncols()))],
            (false, true) => c[(port(row, d.nrows()), column)],
            (false, false) => d[(port(row, d.nrows()), port(column, d.ncols()))],
        };
        Self {
            matrix: DMatrix::from_fn(n + d.nrows(), n + d.ncols(), entry),
            states: n,
            links,
            period: None,
            options: options.clone(),
        }
    }

    /// The number of its states and links.
    pub fn inner(&self) -> usize {
        self.states + self.links.len()
    }

    pub fn link(&self, at: usize) -> Option<Delay> {
        self.links.get(at.checked_sub(self.states)?).copied()
    }

    /// Marks the rows that some columns reach, by way of the states and links that `passes`.
    pub fn reached(
        &self,
        columns: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let mut waiting = Vec::from_iter(columns);
        let mut is_reached = vec![false; self.matrix.nrows()];
        while let Some(column) = waiting.pop() {
            for (row, &entry) in self.matrix.column(column).iter().enumerate() {
                if entry != 0.0
                    && !std::mem::replace(&mut is_reached[row], true)
                    && row < self.inner()
                    && passes(row)
                {
                    waiting.push(row);
                }
            }
        }
        is_reached
    }

    /// Only these states and links, in rising order.
    fn part(&self, kept: &[usize]) -> Self {
        let with_ports =
            |end: usize| kept.iter().copied().chain(self.inner()..end).collect::<Vec<_>>();
        Self {
            matrix: self
                .matrix
                .select_rows(&with_ports(self.matrix.nrows()))
                .select_columns(&with_ports(self.matrix.ncols())),
            states: kept.iter().filter(|&&at| at < self.states).count(),
            links: kept.iter().filter_map(|&at| self.link(at)).collect(),
            period: self.period,
            options: self.options.clone(),
        }
    }

    fn with_matrix(&self, matrix: DMatrix<f64>) -> Self {
        Self { matrix, links: self.links.clone(), options: self.options.clone(), ..*self }
    }

    /// What lies on a path from an input to an output.
    pub fn pruned(&self) -> Self {
        let from_ports =
            |network: &Self| network.reached(network.inner()..network.matrix.ncols(), |_| true);
        let ahead = from_ports(self);
        let behind = from_ports(&self.with_matrix(self.matrix.transpose()));
        self.part(&(0..self.inner()).filter(|&at| ahead[at] && behind[at]).collect::<Vec<_>>())
    }

    /// Its one output feeds its one input, as a link without delay.
    pub fn closed(&self) -> Self {
        Self { links: [&self.links[..], &[Delay::Seconds(0.0)]].concat(), ..self.clone() }
    }

    /// Solves for the links that are `instant`, and so removes them. `None` if they form a singular loop.
    pub fn without(&self, instant: impl Fn(Delay) -> bool) -> Option<Self> {
        let (gone, kept): (Vec<_>, Vec<_>) =
            (0..self.inner()).partition(|&at| self.link(at).is_some_and(&instant));
        if gone.is_empty() {
            return Some(self.clone());
        }
        let rows = self.matrix.select_rows(&gone);
        let solved = (DMatrix::identity(gone.len(), gone.len()) - rows.select_columns(&gone))
            .lu()
            .solve(&rows)?;
        Some(
            self.with_matrix(&self.matrix + self.matrix.select_columns(&gone) * solved).part(&kept),
        )
    }

    /// The eigenvalues of what some states or links give each other.
    pub fn eigenvalues(&self, among: impl Iterator<Item = usize>) -> Result<Vec<Phasor>, Error> {
        let among: Vec<_> = among.collect();
        eigenvalues(&self.matrix.select_rows(&among).select_columns(&among), &self.options)
    }

    /// Its poles as those of a continuous system, with the links open.
    pub fn poles(&self) -> Result<Vec<Phasor>, Error> {
        let poles = self.eigenvalues(0..self.states)?.into_iter();
        let continuous = poles.map(|pole| self.period.map_or(pole, |period| pole.ln() / period));
        Ok(continuous.filter(|pole| pole.is_finite()).collect())
    }

    pub fn is_sparse(&self) -> bool {
        let entries = self.matrix.as_slice().iter().filter(|&&entry| entry != 0.0);
        self.inner() > LARGEST_SMALL
            && entries.count() as f64 <= SPARSE_SHARE * self.matrix.len() as f64
    }

    /// What the inputs give the outputs at once.
    pub fn direct(&self) -> DMatrixView<'_, f64> {
        self.matrix.view_range(self.inner().., self.inner()..)
    }

    /// For each state and link at a frequency, the factor of its own value, and that of its row.
    pub fn row_terms(&self, omega: f64) -> impl Iterator<Item = (Phasor, Phasor)> {
        let variable =
            self.period.map_or(Phasor::new(0.0, omega), |period| Phasor::cis(omega * period));
        let links = self.links.iter().map(move |link| (Phasor::ONE, link.factor(omega)));
        std::iter::repeat_n((variable, Phasor::ONE), self.states).chain(links)
    }

    /// The equations of the states and links at a frequency, and what the inputs give them.
    fn equations(&self, omega: f64) -> (DMatrix<Phasor>, DMatrix<Phasor>) {
        let mut rows = self.matrix.rows(0, self.inner()).map(Phasor::from);
        for (at, (own, factor)) in self.row_terms(omega).enumerate() {
            if at >= self.states {
                rows.row_mut(at).apply(|entry| *entry *= factor);
            }
            rows[(at, at)] -= own;
        }
        (-rows.columns(0, self.inner()), rows.columns_range(self.inner()..).into_owned())
    }

    /// From each input, a column, to each output. `None` on a pole.
    pub fn dense_response(&self, omega: f64) -> Option<DMatrix<Phasor>> {
        let direct = self.direct().map(Phasor::from);
        if self.inner() == 0 {
            return Some(direct);
        }
        let outputs = self.matrix.view_range(self.inner().., ..self.inner()).map(Phasor::from);
        let (left, right) = self.equations(omega);
        Some(outputs * left.lu().solve(&right)? + direct)
    }

    /// The direction of the characteristic function, whose zeros are the poles. It is NaN on one, and after an interrupt.
    pub fn characteristic(&self, omega: f64) -> Phasor {
        if self.options.check_interrupt().is_err() {
            return f64::NAN.into();
        }
        let factors = self.equations(omega).0.lu();
        factors.u().diagonal().iter().fold(factors.p().determinant(), |product: Phasor, pivot| {
            product * pivot / pivot.norm()
        })
    }
}
