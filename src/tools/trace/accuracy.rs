//! Measures a run's error against a finer solution of the same model, with the same rows and ticks.
//!
//! The finer run keeps pace with the run itself, so no row is held in memory.

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::Report;
use crate::numerics::solver::tolerance::Tolerances;
use crate::runtime::sim::{Compiled, Error, Options, Run};

/// The finer run's tolerances are smaller by these factors, as far as rounding lets `rtol` be.
const FINER_RTOL: f64 = 1e4;
const FINER_ATOL: f64 = 1e3;
const LEAST_RTOL: f64 = 1e-13;

/// The greatest difference in one recorded column.
pub struct Deviation {
    pub column: String,
    /// For a column of symbols, the number of cells that differ.
    pub greatest: f64,
    pub is_symbol: bool,
    /// Where that is; for symbols, where they first differ.
    pub time: f64,
}

pub struct Accuracy {
    pub tolerances: Tolerances,
    pub deviations: Vec<Deviation>,
    /// The last time that was compared.
    pub time: f64,
    /// What ended the finer run early.
    pub fault: Option<Error>,
    pub finer: Run,
}

impl Accuracy {
    pub fn new(model: &Compiled) -> Result<Self, Error> {
        let own = model.outputs.settings.tolerances;
        let tolerances = Tolerances {
            rtol: Some((own.rtol() / FINER_RTOL).max(LEAST_RTOL)),
            atol: own.atol.map(|atol| atol / FINER_ATOL),
            // It must see whatever a fixed step would.
            max_step: own.max_step.min(model.clock.dt) / 2.0,
        };
        let mut options =
            Options::new().method("auto").rtol(tolerances.rtol()).max_step(tolerances.max_step);
        if let Some(atol) = tolerances.atol {
            options = options.atol(atol);
        }
        let mut document = model.document.clone();
        let mut report = Report::default();
        document.apply(&options, &mut report);
        let finer = Run::start(&document.compile(&model.options, &Requests::default(), report)?)?;

        let mut deviations = Vec::new();
        for (level, observables) in model.design.levels().zip(&model.outputs.observables) {
            let owner = match level {
                Some(group) => format!("{}.", model.design.group_name(group)),
                None => String::new(),
            };
            deviations.extend(observables.record.iter().map(|column| Deviation {
                column: format!("{owner}{}", column.name),
                greatest: 0.0,
                is_symbol: column.is_symbol,
                time: 0.0,
            }));
        }
        Ok(Self { tolerances, deviations, time: 0.0, fault: None, finer })
    }

    /// Takes the finer run to the row on which `run` stands, and compares the two.
    pub fn compare(&mut self, run: &Run) {
        let finer = &mut self.finer;
        // A breakpoint ends an advance early.
        while self.fault.is_none() && finer.row() < run.row() && !finer.is_finished() {
            self.fault = finer.advance_to(run.row(), &mut ()).err();
        }
        if self.fault.is_some() || finer.row() != run.row() {
            return;
        }
        self.time = run.time();
        let [own, fine] = [run, finer].map(|run| &run.model.outputs.observables);
        let mut deviations = self.deviations.iter_mut();
        for (level, (own, fine)) in run.model.design.levels().zip(own.iter().zip(fine)) {
            for ((column, twin), deviation) in
                own.record.iter().zip(&fine.record).zip(&mut deviations)
            {
                let agents = 0..run.model.program.size(level);
                for agent in agents.filter(|&agent| run.is_active(own, agent)) {
                    let value = run.get(column.value, agent);
                    let better = finer.get(twin.value, agent);
                    deviation.add(value, better, self.time);
                }
            }
        }
    }
}

impl Deviation {
    fn add(&mut self, value: f64, better: f64, time: f64) {
        if value == better || (value.is_nan() && better.is_nan()) {
            return;
        }
        let difference = (value - better).abs();
        let difference = if difference.is_nan() { f64::INFINITY } else { difference };
        if self.is_symbol {
            if self.greatest == 0.0 {
                self.time = time;
            }
            self.greatest += 1.0;
        } else if difference > self.greatest {
            self.greatest = difference;
            self.time = time;
        }
    }
}
