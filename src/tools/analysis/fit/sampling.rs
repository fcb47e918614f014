//! Turns the rows of a run into the residuals at the measured times.
//!
//! Between rows a held value stays, and any other follows the cubic through the four rows around.
//! Either way a residual is a weighted sum over rows. The weights are worked out once, and each run,
//! alone or in a lane, only adds up.

use nalgebra::DVector;

use super::measured::Measurements;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Error, Run};
use crate::tools::analysis::free::attempted;
use crate::tools::sweep::{CaseRow, Models, Workbench};

/// The rows of a cubic.
const NODES: f64 = 4.0;

/// What one recorded value of one row adds to one residual.
struct Tap {
    /// Its place among the sums.
    sum: usize,
    /// Its place among the model's recorded columns.
    recorded: usize,
    weight: f64,
}

pub struct Sampling {
    /// The clock that it was made for.
    dt: f64,
    /// The rows that are read, rising. Each has the taps from its start up to the next start.
    rows: Vec<f64>,
    starts: Vec<usize>,
    taps: Vec<Tap>,
    /// The sums of a run that gives 0 everywhere. They are in the order of the rows that reach them, so
    /// that each run goes through its own in one pass.
    offsets: Vec<f64>,
    /// For each residual, its place among the sums.
    places: Vec<usize>,
}

/// One run's residuals, as far as its rows have been added.
struct PartialSums {
    values: Vec<f64>,
    added_rows: usize,
}

/// What a run has come to.
pub struct Residuals {
    /// Each is divided by its column's standard deviation.
    pub values: DVector<f64>,
    /// Error control has taken the run over.
    pub is_handed_over: bool,
}

/// The nodes from 0 to `last` that give the value at `place`, each with its weight in Lagrange's formula.
fn interpolation(place: f64, last: f64) -> impl Iterator<Item = (f64, f64)> {
    let nodes = if place.fract() == 0.0 {
        place as u64..=place as u64
    } else {
        let from = (place.floor() - 1.0).min(last + 1.0 - NODES).max(0.0);
        from as u64..=(from + NODES - 1.0).min(last) as u64
    };
    nodes.clone().map(move |node| {
        let mut weight = 1.0;
        for other in nodes.clone().filter(|&other| other != node) {
            weight *= (place - other as f64) / (node as f64 - other as f64);
        }
        (node as f64, weight)
    })
}

impl Sampling {
    /// The cubics go through every `stride`th row.
    pub fn new(data: &Measurements, model: &Compiled, stride: u64) -> Self {
        let stride = stride as f64;
        let first = model.start_row();
        let last_node = ((model.outputs.settings.last_row - first) / stride).floor();
        let record = &model.outputs.observables[0].record;
        let mut offsets = Vec::with_capacity(data.count());
        let mut taps = Vec::with_capacity(data.count());
        for column in &data.columns {
            let is_held = model.system.held[record[column.recorded].value.0];
            for &(time, value) in &column.measured {
                let residual = offsets.len();
                let mut add = |row: f64, weight: f64| {
                    let weight = weight / column.sigma;
                    taps.push((
                        row as u64,
                        Tap { sum: residual, recorded: column.recorded, weight },
                    ));
                };
                let row = model.clock.steps(time);
                if is_held {
                    add(((row as u64 / data.rows_held * data.rows_held) as f64).max(first), 1.0);
                } else {
                    for (node, weight) in interpolation((row - first) / stride, last_node) {
                        add(first + node * stride, weight);
                    }
                }
                offsets.push(-value * (1.0 / column.sigma));
            }
        }
        taps.sort_by_key(|&(row, _)| row);

        let mut rows = Vec::new();
        let mut starts = vec![0];
        for of_row in taps.chunk_by(|a, b| a.0 == b.0) {
            rows.push(of_row[0].0 as f64);
            starts.push(starts[starts.len() - 1] + of_row.len());
        }
        let mut taps: Vec<_> = taps.into_iter().map(|(_, tap)| tap).collect();
        let mut places = vec![None; offsets.len()];
        let mut in_order = Vec::with_capacity(offsets.len());
        for tap in &mut taps {
            tap.sum = *places[tap.sum].get_or_insert_with(|| {
                in_order.push(offsets[tap.sum]);
                in_order.len() - 1
            });
        }
        let places = places.into_iter().map(|place| place.expect("each has a tap")).collect();
        Self { dt: model.clock.dt, rows, starts, taps, offsets: in_order, places }
    }

    fn empty_sums(&self) -> PartialSums {
        PartialSums { values: self.offsets.clone(), added_rows: 0 }
    }

    /// `recorded` gives the value of a recorded column on the next row that is read.
    #[inline]
    fn add_row(&self, sums: &mut PartialSums, recorded: impl Fn(usize) -> f64) {
        for tap in &self.taps[self.starts[sums.added_rows]..self.starts[sums.added_rows + 1]] {
            sums.values[tap.sum] += tap.weight * recorded(tap.recorded);
        }
        sums.added_rows += 1;
    }

    /// Takes a run through the rows that its sums still lack.
    fn complete(&self, mut sums: PartialSums, run: &mut Run) -> Result<Residuals, Error> {
        let model = run.model.clone();
        if model.clock.dt != self.dt {
            return Err(Error::input("`dt` follows a free param, so the rows would move"));
        }
        let record = &model.outputs.observables[0].record;
        for &row in &self.rows[sums.added_rows..] {
            // A breakpoint ends an advance early.
            while run.row() < row && !run.is_finished() {
                run.advance_to(row, &mut ())?;
            }
            if run.row() < row {
                let end = exact(run.time());
                let message =
                    format!("`stop_when` ends the run at t = {end}, before the data ends");
                return Err(Error::input(message));
            }
            self.add_row(&mut sums, |column| run.get(record[column].value, 0));
        }
        let values: Vec<_> = self.places.iter().map(|&place| sums.values[place]).collect();
        Ok(Residuals { values: values.into(), is_handed_over: run.handed_over_on().is_some() })
    }

    /// Those of a run that is on its first row.
    pub fn residuals(&self, run: &mut Run) -> Result<Residuals, Error> {
        self.complete(self.empty_sums(), run)
    }

    /// Those of several cases, which go side by side as far as they can. `None` for a run that fails.
    pub fn residuals_of_all(
        &self,
        models: &Models,
        cases: &[CaseRow],
        bench: &mut Workbench,
    ) -> Result<Vec<Option<Residuals>>, Error> {
        let mut all_sums: Vec<_> = cases.iter().map(|_| self.empty_sums()).collect();
        if let Some(model) = bench.load(models, cases) {
            let record = &model.outputs.observables[0].record;
            let slots = record.iter().map(|column| model.system.shown[column.value.0]);
            let cells: Vec<_> = slots.map(|slot| model.program.place(slot).offset).collect();
            bench.advance(&self.rows, |lanes, arrived| {
                for (lane, sums) in all_sums.iter_mut().enumerate() {
                    if arrived >> lane & 1 == 1 {
                        self.add_row(sums, |column| lanes.get(lane, cells[column]));
                    }
                }
            })?;
        }
        let mut outcomes = Vec::new();
        for (lane, mut sums) in all_sums.into_iter().enumerate() {
            let outcome = bench.resume(models, lane, &cases[lane]).and_then(|run| {
                // A run that has dropped out of its lane starts again.
                if sums.added_rows > 0 && run.row() == run.model.start_row() {
                    sums = self.empty_sums();
                }
                self.complete(sums, run)
            });
            outcomes.push(attempted(outcome)?);
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cubic_is_interpolated_exactly_up_to_both_ends() {
        let cubic = |x: f64| x * x * x - 4.0 * x + 1.0;
        for place in [0.0, 0.25, 2.5, 3.0, 5.75] {
            let nodes: Vec<_> = interpolation(place, 6.0).collect();
            assert!(nodes.iter().all(|(node, _)| (0.0..=6.0).contains(node)));
            let value: f64 = nodes.iter().map(|&(node, weight)| weight * cubic(node)).sum();
            approx::assert_abs_diff_eq!(value, cubic(place), epsilon = 1e-12);
        }
        assert!(interpolation(0.25, 1.0).eq([(0.0, 0.75), (1.0, 0.25)]));
    }
}
