//! Fits params to measured data by least squares, and says how sure they are.

use std::cell::RefCell;
use std::path::Path;

use indexmap::IndexMap;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};
use serde::Serialize;

use super::free::{
    Attempt, FreeParam, Trials, Unknown, attempted, drawn_start, require_some, slopes,
};
use super::listed;
use super::measured::{FittedColumn, Measurements};
use crate::diagnostic::{Diagnostic, Report, counted};
use crate::model::Requests;
use crate::sim::{Document, Error, Options, Run};
use crate::syntax::number::exact;
use crate::syntax::table::Layout;

const DRAWN_STARTS: usize = 8;
const LONG_STEPS: [f64; 2] = [0.05, 0.3];
/// A fit that leaves more than this share of the data's variance is tried from other starts too.
const POOR_FIT: f64 = 0.02;
const CLOSEST_CORRELATION: f64 = 0.999;

#[derive(Serialize)]
pub struct Fit {
    pub params: IndexMap<String, f64>,
    /// Standard errors; `None` where the data does not give one.
    pub errors: IndexMap<String, Option<f64>>,
    pub rms: f64,
    pub points: usize,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub columns: Vec<FittedColumn>,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

impl Unknown {
    /// The value for a coordinate of the optimiser, which knows no ranges, and its slope.
    fn placed(&self, free: f64) -> (f64, f64) {
        let half = (self.upper - self.lower) / 2.0;
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => (self.clamp(self.lower + half * (1.0 - free.cos())), half * free.sin()),
            (true, false) => (self.lower + free * free, 2.0 * free),
            (false, true) => (self.upper - free * free, -2.0 * free),
            (false, false) => (free, 1.0),
        }
    }

    /// The reverse. It keeps off the ends, where nothing would move the value.
    fn freed(&self, value: f64) -> f64 {
        let inside = |gap: f64| gap.max(1e-3 * self.scale().min(self.upper - self.lower));
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => (1.0
                - 2.0 * (inside(value - self.lower) / (self.upper - self.lower)).min(0.999))
            .acos(),
            (true, false) => inside(value - self.lower).sqrt(),
            (false, true) => inside(self.upper - value).sqrt(),
            (false, false) => value,
        }
    }
}

/// Where a descent has ended.
struct Minimum {
    values: Vec<f64>,
    squares: f64,
    has_converged: bool,
}

struct Fitting {
    trials: Trials,
    data: Measurements,
    /// Of the differences. Error control makes runs a little rough in their params, and so needs a long one.
    usual_step: f64,
    steps: Vec<f64>,
}

impl Fitting {
    fn residuals(&mut self, values: &[f64]) -> Attempt {
        Ok(attempted(self.trials.start(values).and_then(|run| self.data.residuals(run)))?
            .filter(|all| all.norm_squared().is_finite()))
    }

    fn slopes(&mut self, values: &[f64]) -> Result<Option<DMatrix<f64>>, Error> {
        let (unknowns, steps) = (self.trials.unknowns.clone(), self.steps.clone());
        let residuals = self.residuals(values)?;
        residuals
            .map(|residuals| {
                slopes(
                    &mut |values| self.residuals(values),
                    &unknowns,
                    (values, &residuals),
                    &steps,
                )
            })
            .transpose()
    }

    /// A fixed step sees a jump only at its stages, so a run changes in stairs with the jump's time. Such a
    /// param gets differences that span some stairs. Returns whether any does.
    fn choose_steps(&mut self, values: &[f64]) -> Result<bool, Error> {
        let mut sizes = Vec::new();
        for step in [self.usual_step, LONG_STEPS[0], LONG_STEPS[1]] {
            self.steps.fill(step);
            sizes.push(self.slopes(values)?.map_or(vec![0.0; values.len()], |slopes| {
                slopes.column_iter().map(|column| column.norm()).collect()
            }));
        }
        for (at, step) in self.steps.iter_mut().enumerate() {
            let [usual, long, longer] = [0, 1, 2].map(|which| sizes[which][at]);
            *step = match () {
                () if usual >= 0.5 * long && (usual > 0.0 || longer == 0.0) => self.usual_step,
                () => LONG_STEPS[usize::from(long < 0.5 * longer)],
            };
        }
        Ok(self.steps.iter().any(|&step| step != self.usual_step))
    }

    /// The first descent takes long differences where the start calls for them, and the second where its end does.
    fn search(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        let was_rough = self.choose_steps(start)?;
        let Some(first) = self.descend(start)? else { return Ok(None) };
        let second = if self.choose_steps(&first.values)? || was_rough {
            self.descend(&first.values)?
        } else {
            None
        };
        Ok(Some(second.filter(|second| second.squares < first.squares).unwrap_or(first)))
    }

    fn descend(&mut self, start: &[f64]) -> Result<Option<Minimum>, Error> {
        let unknowns = self.trials.unknowns.clone();
        let free = DVector::from_iterator(
            start.len(),
            unknowns.iter().zip(start).map(|(unknown, &value)| unknown.freed(value)),
        );
        let descent = SquaresDescent { fitting: RefCell::new(self), unknowns, free };
        let (descent, report) =
            LevenbergMarquardt::new().with_tol(1e-13).with_stepbound(1.0).minimize(descent);
        let (values, has_converged) = (
            descent.values(),
            !matches!(report.termination, levenberg_marquardt::TerminationReason::LostPatience),
        );
        Ok(self.residuals(&values)?.map(|residuals| Minimum {
            values,
            squares: residuals.norm_squared(),
            has_converged,
        }))
    }
}

struct SquaresDescent<'a> {
    fitting: RefCell<&'a mut Fitting>,
    unknowns: Vec<Unknown>,
    free: DVector<f64>,
}

impl SquaresDescent<'_> {
    fn values(&self) -> Vec<f64> {
        self.unknowns
            .iter()
            .zip(&self.free)
            .map(|(unknown, &free)| unknown.placed(free).0)
            .collect()
    }
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for SquaresDescent<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, free: &DVector<f64>) {
        self.free.copy_from(free);
    }

    fn params(&self) -> DVector<f64> {
        self.free.clone()
    }

    /// A run that fails counts as a very bad fit, so that the optimiser takes a shorter step.
    fn residuals(&self) -> Option<DVector<f64>> {
        let mut fitting = self.fitting.borrow_mut();
        Some(
            fitting
                .residuals(&self.values())
                .ok()?
                .unwrap_or_else(|| DVector::repeat(fitting.data.count(), 1e100)),
        )
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let mut slopes = self.fitting.borrow_mut().slopes(&self.values()).ok()??;
        slopes
            .column_iter_mut()
            .zip(self.unknowns.iter().zip(&self.free))
            .for_each(|(mut column, (unknown, &free))| column *= unknown.placed(free).1);
        Some(slopes)
    }
}

/// The inverse of `slopes' * slopes` where it exists, and the params that the slopes leave open.
fn covariance(mut slopes: DMatrix<f64>, least: f64) -> (DMatrix<f64>, Vec<usize>) {
    let (count, norms) = (
        slopes.ncols(),
        slopes
            .column_iter()
            .map(|column| column.norm())
            .map(|norm| if norm > 0.0 { norm } else { 1.0 })
            .collect::<Vec<_>>(),
    );
    slopes.column_iter_mut().zip(&norms).for_each(|(mut column, &norm)| column /= norm);
    let products = (slopes.transpose() * slopes).symmetric_eigen();
    let (mut inverse, mut open) = (DMatrix::zeros(count, count), Vec::new());
    for (direction, &size) in products.eigenvectors.column_iter().zip(&products.eigenvalues) {
        match size > least * least {
            true => inverse += direction * direction.transpose() / size,
            false => open.extend((0..count).filter(|&at| direction[at].abs() > 1e-3)),
        }
    }
    open.sort_unstable();
    open.dedup();
    (DMatrix::from_fn(count, count, |a, b| inverse[(a, b)] / (norms[a] * norms[b])), open)
}

fn doubts(
    names: &[String],
    slopes: &DMatrix<f64>,
    covariance: &DMatrix<f64>,
    open: &[usize],
) -> Vec<String> {
    let (idle, tangled): (Vec<usize>, Vec<_>) =
        open.iter().partition(|&&at| slopes.column(at).amax() == 0.0);
    let [idle, tangled] = [idle, tangled].map(|some| listed(some.iter().map(|&at| &names[at])));
    let mut doubts = Vec::new();
    doubts.extend((!idle.is_empty()).then(|| {
        format!("warning: the data cannot tell {idle}, which changes none of the fitted columns")
    }));
    doubts.extend((!tangled.is_empty()).then(|| format!("warning: the data cannot tell {tangled} apart: other values fit just as well; fix one, or measure more")));
    let known = || (0..names.len()).filter(|at| !open.contains(at));
    for (a, b) in known().flat_map(|a| known().filter(move |&b| a < b).map(move |b| (a, b))) {
        let correlation = covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
        if correlation.abs() > CLOSEST_CORRELATION {
            doubts.push(format!("warning: the data can hardly tell `{}` and `{}` apart: their correlation is {correlation:.5}", names[a], names[b]));
        }
    }
    doubts
}

/// Near its limit of stability a fixed step can mimic a slow system, and a fit may lean on that.
fn step_doubt(
    trials: &Trials,
    data: &mut Measurements,
    values: &[f64],
    fitted: &DVector<f64>,
) -> Option<String> {
    let (mut document, mut report) = (trials.models.document.clone(), Report::default());
    let params = trials.names.iter().zip(values);
    document.apply(
        &params
            .fold(Options::new().method("auto"), |own, (name, &value)| own.set(name, exact(value))),
        &mut report,
    );
    let model = document
        .compile(&trials.models.options, &Requests { held: true, ..Requests::default() }, report)
        .ok()?;
    let change = (data.residuals(&mut Run::start(&model).ok()?).ok()? - fitted).norm_squared();
    (change > (0.25 * fitted.norm_squared()).max(1e-4 * data.variation())).then(|| {
        "warning: with these values the fixed step is too coarse, so the fit leans on its error; use a smaller `--dt`, or `--method auto`".into()
    })
}

/// `sigmas` are the standard deviations of some columns, which weigh them against each other.
pub fn fit(
    mut document: Document,
    options: &Options,
    free: &[FreeParam],
    (path, layout): (&Path, &Layout),
    sigmas: &[(String, f64)],
) -> Result<Fit, Error> {
    require_some(free)?;
    let mut warnings = Vec::new();
    let data = Measurements::read(&mut document, options, (path, layout), sigmas, &mut warnings)?;
    let mut trials =
        Trials::new(document, options, Requests { held: true, ..Requests::default() }, free)?;
    let (start, names) = (trials.starts(), trials.names.clone());
    let is_rough = trials.start(&start)?.model.design.method.controls_error();
    let mut fitting = Fitting {
        trials,
        data,
        usual_step: if is_rough { 1e-3 } else { 6e-6 },
        steps: vec![LONG_STEPS[1]; start.len()],
    };
    let least = if is_rough { 1e-4 } else { 3e-7 };
    // A failure here is the model's own, and the user must see it.
    fitting.data.residuals(fitting.trials.start(&start)?)?;
    if let Some(slopes) = fitting.slopes(&start)? {
        fitting.data.drop_inputs(&slopes);
    }
    let points = fitting.data.count();
    if points < names.len() {
        let message = format!(
            "{} cannot determine {}",
            counted(points, "measured value"),
            counted(names.len(), "param")
        );
        return Err(Diagnostic::plain(message).hint("free fewer params").into());
    }
    let mut best: Option<Minimum> = None;
    for number in 0..=DRAWN_STARTS {
        let start =
            if number == 0 { start.clone() } else { drawn_start(&fitting.trials.unknowns, number) };
        // One that is no better but for rounding would hide that the data leaves params open.
        let found = fitting
            .search(&start)?
            .filter(|new| best.as_ref().is_none_or(|old| new.squares < 0.999 * old.squares));
        best = found.or(best);
        if best.as_ref().is_some_and(|best| {
            best.has_converged && best.squares <= POOR_FIT * fitting.data.variation()
        }) {
            break;
        }
    }
    let failed = || {
        Error::input(
            "the model fails, or gives values that are not finite, wherever the fit starts it",
        )
    };
    let Minimum { values, squares, has_converged } = best.ok_or_else(failed)?;
    fitting.choose_steps(&values)?;
    let slopes = fitting.slopes(&values)?.ok_or_else(failed)?;
    let (covariance, open) = covariance(slopes.clone(), least);
    let variance = squares / (points - names.len()) as f64;
    let error = |at: usize| {
        Some((variance * covariance[(at, at)]).sqrt())
            .filter(|error| error.is_finite() && !open.contains(&at))
    };
    let Fitting { mut trials, mut data, .. } = fitting;
    trials.warn_of_ends(&values);
    warnings.extend(doubts(&names, &slopes, &covariance, &open));
    warnings.extend((!has_converged).then(|| {
        "warning: the search had not converged when it stopped; start again from these values"
            .into()
    }));
    let fitted = data.residuals(trials.start(&values)?)?;
    warnings
        .extend((!is_rough).then(|| step_doubt(&trials, &mut data, &values, &fitted)).flatten());
    let run = trials.start(&values)?;
    data.residuals(run)?;
    warnings.extend(run.warnings().cloned());
    let inputs = run.model.inputs();
    data.draw_curves(trials.start(&values)?)?;
    Ok(Fit {
        params: trials.by_name(values),
        errors: trials.by_name((0..names.len()).map(error)),
        rms: data.rms(),
        points,
        warnings: [trials.warnings, warnings].concat(),
        columns: data.columns,
        inputs,
    })
}
