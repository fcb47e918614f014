//! What is told once a run has ended.

use serde_json::{Map, Value, json};

use crate::cli::tell;
use crate::foundation::diagnostic::{Diagnostic, counted};
use crate::foundation::fmi::FmuInterface;
use crate::foundation::syntax::number::{brief, exact, rounded};
use crate::runtime::sim::{Compiled, Run};
use crate::tools::trace::accuracy::{Accuracy, Deviation};
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::trace::verdict::{Judge, Judgement};

pub fn tell_steps(run: &Run, seconds: f64) {
    let why = if run.has_stopped_early() { ", where `stop_when` held," } else { "" };
    let method = run.model.design.method.name;
    let clock = run.model.clock;
    let fixed_up_to = |row: f64| {
        let steps = counted((row - run.model.start_row()).max(0.0) as u64, "step");
        format!("{steps} of {} ({method})", brief(clock.dt))
    };
    let work = match run.counts() {
        None => fixed_up_to(run.row()),
        Some(counts) => {
            let method = run.model.method().name;
            let stiff = match counts.stiff_steps {
                steps if method == "auto" => format!(", {steps} of them stiff"),
                _ => String::new(),
            };
            let before = match run.handed_over_on() {
                Some(row) if row > run.model.start_row() => {
                    format!("{} and then ", fixed_up_to(row))
                }
                _ => String::new(),
            };
            format!(
                "{before}{} ({method}{stiff}), with {} and {}",
                counted(counts.steps, "step"),
                counted(counts.rejections, "rejection"),
                counted(counts.events, "event"),
            )
        }
    };
    tell(format_args!("ran to t = {}{why} in {work}, taking {seconds:.3} s", exact(run.time())));
    if let Some(row) = run.handed_over_on() {
        let time = exact(clock.time(row));
        tell(format_args!(
            "  one step a row was not enough from t = {time} on, so error control chose the steps"
        ));
    }
}

/// The results, and the checks that failed. Only `test` makes those an exit code.
pub fn tell_outcome(model: &Compiled, outcome: &RunOutcome) {
    for (column, &value) in model.outputs.results.iter().zip(&outcome.results) {
        tell(format_args!("  {} = {}", column.name, model.brief(column, value)));
    }
    for violation in outcome.violations() {
        let message = format!("an `expect` fails: {}", violation.diagnostic.message);
        let warning = Diagnostic { is_warning: true, message, ..violation.diagnostic.clone() };
        tell(warning.render(model.sources()));
    }
}

/// The same for programs. A number that is not finite is `null`.
pub fn as_json(model: &Compiled, run: Option<&Run>, outcome: &RunOutcome, judge: &Judge) -> Value {
    let mut results = Map::new();
    for (column, &value) in model.outputs.results.iter().zip(&outcome.results) {
        let value = if column.is_symbol { json!(model.symbol(value)) } else { json!(value) };
        results.insert(column.name.clone(), value);
    }
    let mut verdicts = Vec::new();
    for (check, verdict) in outcome.verdicts.iter().enumerate() {
        let violation = verdict.violation();
        verdicts.push(json!({
            "check": model.check_text(check),
            "passed": matches!(verdict, Judgement::Passed),
            "t": violation.and_then(|violation| violation.time),
            "message": violation.map(|violation| &violation.diagnostic.message),
            "margin": outcome.margins.get(check),
        }));
    }
    let warnings = [model.warnings(), &judge.warnings, &outcome.warnings].concat();
    json!({
        "t": run.map(Run::time),
        "error_control_from": run.and_then(Run::handed_over_on).map(|row| model.clock.time(row)),
        "results": results,
        "verdicts": verdicts,
        "warnings": warnings,
        "error": outcome.fault.as_ref().map(ToString::to_string),
    })
}

pub fn tell_accuracy(accuracy: &Accuracy, run: &Run) {
    let rtol = accuracy.tolerances.rtol();
    tell(format_args!(
        "greatest differences on the recorded rows from a finer run (auto, rtol {rtol:.0e}):"
    ));
    for Deviation { column, greatest, is_symbol, time } in &accuracy.deviations {
        let time = exact(*time);
        if *greatest == 0.0 {
            tell(format_args!("  {column}: 0"));
        } else if *is_symbol {
            let rows = counted(*greatest as u64, "row");
            tell(format_args!("  {column}: differs in {rows}, from t = {time}"));
        } else {
            tell(format_args!("  {column}: {} at t = {time}", rounded(*greatest, 3)));
        }
    }
    let mut imports = run.model.outputs.imports.iter().flatten();
    if imports.any(|import| import.interface == FmuInterface::CoSimulation) {
        tell(
            "warning: this does not cover co-simulation FMUs, which take the same steps in both runs; \
             to check those, lower `--dt`",
        );
    }
    let finer = &accuracy.finer;
    if let Some(fault) = &accuracy.fault {
        let time = exact(accuracy.time);
        tell(format_args!(
            "warning: this holds only up to t = {time}, since the finer run failed:\n{fault}"
        ));
    } else if finer.row() < run.row() {
        let time = exact(finer.time());
        tell(format_args!("warning: in the finer run, `stop_when` held already at t = {time}"));
    } else if !finer.is_finished() && run.has_stopped_early() {
        tell("warning: in the finer run, `stop_when` did not hold yet");
    }
    for warning in finer.warnings().filter(|&warning| run.warnings().all(|own| own != warning)) {
        tell(format_args!("in the finer run, {warning}"));
    }
}
