//! One file of measurements, and the runs that are to match it.

use std::path::{Path, PathBuf};

use nalgebra::DVector;

use super::measured::Measurements;
use super::sampling::{Residuals, Sampling};
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::runtime::sim::{Document, Error};
use crate::tools::analysis::free::{FreeParam, Trials};
use crate::tools::sweep::Cases;

/// The column of a table of cases that names each one's file.
const DATA: &str = "data";

/// Where the measurements are.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    File(&'a Path),
    /// A table with a row for each experiment: its file, and its params.
    Cases(&'a Path),
}

/// An experiment as it is given.
pub struct Setup {
    pub file: PathBuf,
    /// What tells it from the others, if there are any.
    pub label: Option<String>,
    pub document: Document,
}

impl Data<'_> {
    pub(super) fn setups(
        self,
        document: Document,
        free: &[FreeParam],
    ) -> Result<Vec<Setup>, Error> {
        let path = match self {
            Self::File(file) => {
                return Ok(vec![Setup { file: file.to_owned(), label: None, document }]);
            }
            Self::Cases(path) => path,
        };
        let (files, cases) = Cases::read_with_texts(path, DATA)?;
        let mut setups = Vec::new();
        for (file, settings) in files.into_iter().zip(cases.settings(&document)?) {
            let is_free = |name: &String| free.iter().any(|param| param.name() == name);
            if let Some((name, _)) = settings.params.iter().find(|(name, _)| is_free(name)) {
                let message = format!("`{name}` is free, so the cases cannot give it");
                return Err(Diagnostic::plain(message).hint("remove its column").into());
            }
            let mut document = document.clone();
            let mut report = Report::default();
            document.override_with("--cases", &settings, &mut report);
            setups.push(Setup {
                file: path.with_file_name(&file),
                label: Some(file),
                document: document.unless_refused(&report)?,
            });
        }
        Ok(setups)
    }
}

pub struct Experiment {
    pub trials: Trials,
    pub data: Measurements,
    pub sampling: Sampling,
    /// The model names a method with error control.
    pub controls_error: bool,
}

impl Experiment {
    pub fn new(mut trials: Trials, data: Measurements) -> Result<Self, Error> {
        let model = trials.start(&trials.starts())?.model.clone();
        Ok(Self {
            trials,
            sampling: Sampling::new(&data, &model, 1),
            controls_error: model.design.method.controls_error(),
            data,
        })
    }

    /// The same with a more accurate model, which has `closer` rows for each of the present ones.
    pub fn refined(
        &self,
        document: Document,
        closer: u64,
        free: &[FreeParam],
    ) -> Result<Self, Error> {
        let options = &self.trials.models.options;
        let mut trials = Trials::new(document, options, super::requests(), free)?;
        trials.warnings.clear();
        Self::new(
            trials,
            Measurements { rows_held: self.data.rows_held * closer, ..self.data.clone() },
        )
    }

    /// A failure here is the model's own, and the user must see it.
    pub fn residuals_at(&mut self, values: &[f64]) -> Result<DVector<f64>, Error> {
        Ok(self.sampling.residuals(self.trials.start(values)?)?.values)
    }

    /// `None` where the model fails.
    pub fn residuals(&mut self, points: &[Vec<f64>]) -> Result<Vec<Option<Residuals>>, Error> {
        let sampling = &self.sampling;
        self.trials
            .run_all(points, |models, cases, bench| sampling.residuals_of_all(models, cases, bench))
    }
}
