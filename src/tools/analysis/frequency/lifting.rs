//! Networks that sample at several rates.
//!
//! Such a network repeats itself after a *frame*, which is the least common multiple of its periods. From
//! one frame to the next it is a time-invariant system (lifting: Kranc, 1957; Meyer and Burrus, 1975).

use indexmap::IndexSet;
use nalgebra::{DMatrix, DVector};
use num_integer::gcd;
use rustc_hash::FxHashMap;

use super::network::{Delay, Network, Phasor, Rate};
use super::sampling::discretized;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{Entry, SparseMatrix};
use crate::tools::analysis::linearize::MOST_DENSE_STATES;

const MOST_STEPS: u64 = 100_000;

/// The time after which all samples repeat, in steps from one sample to the next.
#[derive(Clone, Copy)]
pub struct Frame {
    /// The starts of the frames.
    pub whole: Rate,
    pub step: Rate,
}

impl Frame {
    /// It starts with a sample of the slowest link. `None` if nothing is sampled.
    pub fn of(network: &Network) -> Result<Option<Self>, Error> {
        let rates = || network.links.iter().filter_map(|link| link.rate());
        let Some(slowest) = rates().rev().max_by_key(|rate| rate.rows) else { return Ok(None) };
        if network.inner() > MOST_DENSE_STATES {
            return Err(too_large());
        }
        let step = rates().fold(slowest, Rate::joined);
        let mut whole = slowest;
        for rate in rates() {
            whole.rows = whole.rows.saturating_mul(rate.rows / gcd(whole.rows, rate.rows));
            if whole.rows / step.rows > MOST_STEPS {
                let message = format!(
                    "the path samples every {}, and takes over {MOST_STEPS} such steps to repeat itself",
                    brief(step.period())
                );
                let hint = "make its periods multiples of one another; a `delay` or `hold` without a period samples every `dt`";
                return Err(Diagnostic::plain(message).hint(hint).into());
            }
        }
        Ok(Some(Self { whole, step }))
    }

    pub fn has_one_rate(self) -> bool {
        self.whole.rows == self.step.rows
    }

    /// The row of each step of one frame.
    fn rows(self) -> impl Iterator<Item = u64> {
        (0..self.whole.rows / self.step.rows).map(move |at| self.whole.offset + at * self.step.rows)
    }
}

fn too_large() -> Error {
    Error::input(format!(
        "a sampled path may have no more states and delays than the limit of {MOST_DENSE_STATES}"
    ))
}

/// The network from one frame to the next. Its inputs are held meanwhile, and its outputs read at the start.
pub fn lifted(network: &Network, frame: Frame) -> Result<Network, Error> {
    if frame.has_one_rate() {
        discretized(network, frame.step)
    } else {
        Ok(Periodic::new(network, frame)?.lifted)
    }
}

/// Where a link keeps what it remembers.
struct Registers {
    /// Its earlier samples, from the newest on.
    history: std::ops::Range<usize>,
    /// Its output, unless it takes a sample on every step.
    held: Option<usize>,
}

/// A discrete network whose links' memories have become states.
struct Unrolled {
    network: Network,
    registers: Vec<Registers>,
    /// The number of all states.
    memory: usize,
}

impl Unrolled {
    fn new(network: Network, step: Rate) -> Result<Self, Error> {
        let mut memory = network.states;
        let mut registers = Vec::new();
        for link in &network.links {
            let Delay::Samples { count, width, rate } = *link else {
                unreachable!("a discrete network has only sampled links")
            };
            let history = memory..memory.saturating_add(count + width - 1);
            let held = (rate.rows > step.rows).then_some(history.end);
            memory = history.end.saturating_add(usize::from(held.is_some()));
            registers.push(Registers { history, held });
        }
        if memory > MOST_DENSE_STATES {
            return Err(too_large());
        }
        Ok(Self { network, registers, memory })
    }

    /// The next states and the outputs, from the states and the inputs, on a step on which these links sample.
    fn step(&self, is_due: &[bool]) -> Option<SparseMatrix> {
        let Self { network, memory, .. } = self;
        // The links' outputs come last, both as rows and as columns, and are then solved for.
        let link_rows: Vec<_> = (memory + network.outputs().len()..).take(is_due.len()).collect();
        let link_columns: Vec<_> = (memory + network.inputs().len()..).take(is_due.len()).collect();
        let place = |old: usize| match network.link(old) {
            Some(_) => link_columns[old - network.states],
            None if old < network.states => old,
            None => memory + old - network.inner(),
        };
        let formula = |old: usize, row: usize| {
            let entries = network.matrix.row(old).iter();
            entries.map(move |entry| Entry { row, column: place(entry.column), value: entry.value })
        };
        let copy = |row, column| Entry { row, column, value: 1.0 };

        let mut entries = Vec::new();
        for old in (0..network.states).chain(network.outputs()) {
            entries.extend(formula(old, place(old)));
        }
        for (at, Registers { history, held }) in self.registers.iter().enumerate() {
            let input = network.states + at;
            let row = link_rows[at];
            entries.extend(held.map(|held| copy(held, link_columns[at])));
            if !is_due[at] {
                entries.extend(held.map(|held| copy(row, held)));
                entries.extend(history.clone().map(|register| copy(register, register)));
            } else if history.is_empty() {
                entries.extend(formula(input, row));
            } else if let Delay::Samples { width, .. } = network.links[at] {
                let oldest = history.end - width..history.end;
                entries.extend(oldest.map(|column| Entry {
                    row,
                    column,
                    value: 1.0 / width as f64,
                }));
                entries.extend(formula(input, history.start));
                entries
                    .extend(history.clone().skip(1).map(|register| copy(register, register - 1)));
            }
        }
        let [rows, columns] =
            [network.outputs(), network.inputs()].map(|ports| memory + ports.len() + is_due.len());
        SparseMatrix::new(rows, columns, entries).with_feedback(&link_rows, &link_columns)
    }
}

/// A network as the steps of one frame.
pub struct Periodic {
    frame: Frame,
    /// Each kind of step once, and the kind of each step.
    kinds: Vec<SparseMatrix>,
    order: Vec<usize>,
    /// What a frame makes of the states.
    monodromy: DMatrix<f64>,
    pub lifted: Network,
}

impl Periodic {
    pub fn new(network: &Network, frame: Frame) -> Result<Self, Error> {
        let unrolled = Unrolled::new(discretized(network, frame.step)?, frame.step)?;
        let rates: Vec<_> = unrolled.network.links.iter().filter_map(|link| link.rate()).collect();
        let mut patterns = IndexSet::<Vec<bool>>::new();
        let mut order = Vec::new();
        for row in frame.rows() {
            order.push(patterns.insert_full(rates.iter().map(|rate| rate.is_due(row)).collect()).0);
        }
        let kinds: Option<Vec<_>> = patterns.iter().map(|is_due| unrolled.step(is_due)).collect();
        let kinds = kinds.ok_or_else(|| Error::input("the path has a singular algebraic loop"))?;

        let memory = unrolled.memory;
        let mut matrix = kinds[order[0]].dense();
        let size = matrix.ncols();
        let mut product = DMatrix::identity(size, size);
        let mut powers = FxHashMap::default();
        for run in order.chunk_by(|a, b| a == b) {
            network.options.check_interrupt()?;
            let power = powers.entry((run[0], run.len())).or_insert_with(|| {
                let mut step = DMatrix::identity(size, size);
                step.rows_mut(0, memory).copy_from(&kinds[run[0]].dense().rows(0, memory));
                step.pow(run.len() as u32)
            });
            product = &*power * product;
        }
        matrix.rows_mut(0, memory).copy_from(&product.rows(0, memory));
        let lifted = Network {
            matrix: SparseMatrix::from_dense(&matrix),
            states: memory,
            links: Vec::new(),
            period: Some(frame.whole.period()),
            options: network.options.clone(),
        };
        let monodromy = product.view((0, 0), (memory, memory)).into_owned();
        Ok(Self { frame, kinds, order, monodromy, lifted })
    }

    /// Takes the states through a frame, in which each input is a sine with the phasor in `drive`. `visit` is
    /// given the row of each step, and the outputs there as phasors.
    fn run(
        &self,
        omega: f64,
        drive: &[Phasor],
        mut states: DVector<Phasor>,
        mut visit: impl FnMut(u64, &[Phasor]),
    ) -> DVector<Phasor> {
        let memory = states.len();
        // The states are turned back as the inputs turn on, so that those stand still.
        let turn = Phasor::cis(-omega * self.frame.step.period());
        let mut next = vec![Phasor::ZERO; self.lifted.matrix.nrows()];
        for (row, &kind) in self.frame.rows().zip(&self.order) {
            next.fill(Phasor::ZERO);
            for &Entry { row, column, value } in self.kinds[kind].entries() {
                next[row] +=
                    value * if column < memory { states[column] } else { drive[column - memory] };
            }
            visit(row, &next[memory..]);
            for (state, next) in states.iter_mut().zip(&next) {
                *state = next * turn;
            }
        }
        states
    }

    /// In the steady state under such sines: the part of each output that has their frequency, when it is
    /// read at its own rate. The rest lies at that frequency's aliases. It is NaN on a pole.
    pub fn fundamentals(&self, omega: f64, drive: &[Phasor], rates: &[Rate]) -> Vec<Phasor> {
        let memory = self.lifted.states;
        let forced = self.run(omega, drive, DVector::zeros(memory), |_, _| {});
        let turn = Phasor::cis(-omega * self.frame.whole.period());
        let matrix = DMatrix::identity(memory, memory) - self.monodromy.map(|entry| entry * turn);
        let steady = if memory == 0 { Some(forced) } else { matrix.lu().solve(&forced) };
        let Some(steady) = steady else { return vec![f64::NAN.into(); rates.len()] };
        let mut means = vec![Phasor::ZERO; rates.len()];
        self.run(omega, drive, steady, |row, outputs| {
            for ((mean, output), rate) in means.iter_mut().zip(outputs).zip(rates) {
                if rate.is_due(row) {
                    *mean += output / (self.frame.whole.rows / rate.rows) as f64;
                }
            }
        });
        means
    }
}

#[cfg(test)]
mod tests {
    use super::super::response::Responder;
    use super::*;
    use crate::runtime::sim::Options;

    #[test]
    fn a_fast_loop_within_a_frame_is_a_power_of_its_pole() {
        // An integrator follows the input through a sampler with the gain 0.3, four times in a frame.
        let matrix = DMatrix::from_row_slice(3, 3, &[0., 0.3, 0., -1., 0., 1., 1., 0., 0.]);
        let step = Rate { rows: 1, offset: 0, dt: [1.0; 2] };
        let network = Network {
            matrix: SparseMatrix::from_dense(&matrix),
            states: 1,
            links: vec![Delay::lag(0, step)],
            period: None,
            options: Options::new(),
        };
        let periodic =
            Periodic::new(&network, Frame { whole: Rate { rows: 4, ..step }, step }).unwrap();
        let pole = 0.7f64.powi(4);
        let found = Responder::new(&periodic.lifted).unwrap().response(0.2, 0, 0);
        assert!((found - (1.0 - pole) / (Phasor::cis(0.8) - pole)).norm() < 1e-12);
        let found = periodic.fundamentals(2.0, &[Phasor::ONE], &[step])[0];
        assert!((found - 0.3 / (Phasor::cis(2.0) - 0.7)).norm() < 1e-12);
    }
}
