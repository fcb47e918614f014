//! A linear system in which some outputs come back as inputs, held or delayed.

use nalgebra::{Complex, DMatrix};

use crate::sim::linear::Linear;

pub type Phasor = Complex<f64>;

/// How a link's output follows its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Delay {
    Seconds(f64),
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
            Self::Seconds(time) => time,
            Self::Samples { count, period, .. } => count * period,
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
}

impl Network {
    /// The links are the last inputs and outputs of `linear`.
    pub fn new(Linear { a, b, c, d }: &Linear, links: Vec<Delay>) -> Self {
        let (n, inner) = (a.nrows(), a.nrows() + links.len());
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
        let (mut waiting, mut is_reached) =
            (Vec::from_iter(columns), vec![false; self.matrix.nrows()]);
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
        }
    }

    /// What lies on a path from an input to an output.
    pub fn pruned(&self) -> Self {
        let from_ports =
            |network: &Self| network.reached(network.inner()..network.matrix.ncols(), |_| true);
        let (ahead, behind) = (
            from_ports(self),
            from_ports(&Self { matrix: self.matrix.transpose(), ..self.clone() }),
        );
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
            Self {
                matrix: &self.matrix + self.matrix.select_columns(&gone) * solved,
                ..self.clone()
            }
            .part(&kept),
        )
    }

    /// The eigenvalues of a square block on the diagonal.
    pub fn eigenvalues(&self, start: usize, len: usize) -> Option<Vec<Phasor>> {
        let none = DMatrix::zeros(0, 0);
        Linear {
            a: self.matrix.view((start, start), (len, len)).into_owned(),
            b: none.clone(),
            c: none.clone(),
            d: none,
        }
        .eigenvalues()
    }

    /// Its poles as those of a continuous system, with the links open.
    pub fn poles(&self) -> Vec<Phasor> {
        let poles = self.eigenvalues(0, self.states).unwrap_or_default().into_iter();
        poles
            .map(|pole| self.period.map_or(pole, |period| pole.ln() / period))
            .filter(|pole| pole.is_finite())
            .collect()
    }

    /// The equations of the states and links at a frequency, and what the inputs give them.
    fn equations(&self, omega: f64) -> (DMatrix<Phasor>, DMatrix<Phasor>) {
        let variable =
            self.period.map_or(Phasor::new(0.0, omega), |period| Phasor::cis(omega * period));
        let mut rows = self.matrix.rows(0, self.inner()).map(Phasor::from);
        for (at, link) in self.links.iter().enumerate() {
            let factor = Phasor::cis(-omega * link.seconds());
            rows.row_mut(self.states + at).apply(|entry| *entry *= factor);
        }
        let mut left = -rows.columns(0, self.inner());
        (0..self.inner())
            .for_each(|at| left[(at, at)] += if at < self.states { variable } else { Phasor::ONE });
        (left, rows.columns_range(self.inner()..).into_owned())
    }

    /// From each input, a column, to each output. It is NaN on a pole.
    pub fn response(&self, omega: f64) -> DMatrix<Phasor> {
        let outputs = self.matrix.rows_range(self.inner()..).map(Phasor::from);
        let direct = outputs.columns_range(self.inner()..);
        if self.inner() == 0 {
            return direct.into_owned();
        }
        let (left, right) = self.equations(omega);
        left.lu().solve(&right).map_or_else(
            || direct.map(|_| f64::NAN.into()),
            |inner| outputs.columns(0, self.inner()) * inner + direct,
        )
    }

    /// The direction of the characteristic function, whose zeros are the poles. It is NaN on one.
    pub fn characteristic(&self, omega: f64) -> Phasor {
        let factors = self.equations(omega).0.lu();
        factors.u().diagonal().iter().fold(factors.p().determinant(), |product: Phasor, pivot| {
            product * pivot / pivot.norm()
        })
    }
}
