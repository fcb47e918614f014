//! `blocktree linearize`.

use std::path::PathBuf;

use nalgebra::DMatrix;
use serde_json::json;

use super::{ExitStatus, Overrides, print, split_list, tell, warn_of};
use crate::diagnostic::{Diagnostic, Report};
use crate::ir::Space;

use crate::model::{Requests, SymbolRole};

use crate::sim::linear::{Linear, complex_text};
use crate::sim::{Document, Error, Input, Run};
use crate::syntax::number::{brief, exact};

/// The matrices are dense, and so is the search for their eigenvalues.
const MOST_STATES: usize = 2000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The signals, variables or params to which a small change is added
    #[arg(long, value_name = "A,B")]
    inputs: Vec<String>,
    /// The signals whose change is wanted
    #[arg(long, value_name = "Y,Z")]
    outputs: Vec<String>,
    /// The model runs to this time first
    #[arg(long, value_name = "TIME", default_value_t = 0.0, value_parser = super::amount, allow_negative_numbers = true, conflicts_with = "until")]
    at: f64,
    /// For people, or for programs
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for `--format json`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
}

fn table(name: &str, matrix: &DMatrix<f64>, rows: &[String], columns: &[String]) -> String {
    if matrix.is_empty() {
        return String::new();
    }
    let header = std::iter::once(name.to_owned()).chain(columns.iter().cloned()).collect();
    let line = |(row, label): (usize, &String)| {
        std::iter::once(label.clone())
            .chain(matrix.row(row).iter().map(|&entry| brief(entry)))
            .collect()
    };
    let lines: Vec<Vec<String>> =
        std::iter::once(header).chain(rows.iter().enumerate().map(line)).collect();
    let widths: Vec<_> = (0..=columns.len())
        .map(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0))
        .collect();
    let cell = |(at, cell): (usize, &String)| {
        if at == 0 {
            format!("{cell:<0$}", widths[0])
        } else {
            format!("{cell:>0$}", widths[at] + 3)
        }
    };
    lines
        .iter()
        .map(|line| line.iter().enumerate().map(cell).collect::<String>() + "\n")
        .collect::<String>()
        + "\n"
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (options, mut report) =
        (arguments.overrides.options().until(exact(arguments.at)), Report::default());
    let mut document = Document::read(Input::File(&arguments.model), &options, &mut report)?;
    let mut names =
        |flag, lists| split_list(lists).iter().map(|name| document.flag_text(flag, name)).collect();
    let requests = Requests {
        linear: Some((
            names("--inputs", &arguments.inputs),
            names("--outputs", &arguments.outputs),
        )),
        ..Requests::default()
    };
    let model = document.compile(&options, &requests, report)?;
    warn_of(&model);
    if model.system.jacobian.is_none() {
        return Err(Diagnostic::plain(
            "a model whose states or inputs act through agents in a query, or densely on each other, cannot be linearised",
        )
        .hint("write what the agents compute as signals of the model")
        .into());
    }
    if model.program.states.iter().any(|&(slot, _)| model.program.place(slot).space == Space::Agent)
    {
        return Err(Diagnostic::plain(
            "a model whose agents have integrators cannot be linearised",
        )
        .hint("write one agent's signals as the model's own")
        .into());
    }
    if model.program.states.len() > MOST_STATES {
        return Err(Error::input(format!(
            "the model has more states than the limit of {MOST_STATES} for a linearisation"
        )));
    }
    let mut run = Run::start(&model)?;
    run.advance_to(f64::INFINITY, &mut ())?;
    if run.row() < model.outputs.last_row {
        return Err(Diagnostic::plain(format!(
            "`stop_when` ends the run at t = {}",
            exact(run.time())
        ))
        .hint("give `--at` that time or an earlier one")
        .into());
    }
    let linear = Linear::at(&mut run)?;
    for cut in &model.outputs.linear_cuts {
        tell(format!("warning: {cut} counts as constant, so the path through it is left out\n"));
    }
    let (states, slots): (Vec<_>, Vec<_>) =
        model.system.symbols.elements(SymbolRole::State).into_iter().unzip();
    let limits = &model.outputs.linear_limits;
    let is_pinned = |slot| limits.iter().any(|limit| limit.0 == slot && run.get(limit.1, 0) != 0.0);
    for (name, _) in states.iter().zip(slots).filter(|&(_, slot)| is_pinned(slot)) {
        tell(format!(
            "warning: `{name}` is pinned at its limit, which cuts the path through it; the matrices treat it as free\n"
        ));
    }
    if run.is_constrained() {
        tell(
            "warning: states slide along a switch or rest on it here; the matrices treat them as free, on one side of it\n",
        );
    }
    let eigenvalues = linear
        .eigenvalues()
        .ok_or_else(|| Error::input("the search for the eigenvalues did not converge"))?;
    let (states, [inputs, outputs]) = (&states, &model.outputs.linear_names);
    let Linear { a, b, c, d } = &linear;
    if arguments.json || arguments.format == Format::Json {
        let rows = |matrix: &DMatrix<f64>| {
            matrix.row_iter().map(|row| row.iter().copied().collect()).collect::<Vec<Vec<f64>>>()
        };
        let eigenvalues: Vec<_> =
            eigenvalues.iter().map(|value| json!({"re": value.re, "im": value.im})).collect();
        let json = json!({
            "t": run.time(), "states": states, "inputs": inputs, "outputs": outputs,
            "A": rows(a), "B": rows(b), "C": rows(c), "D": rows(d), "eigenvalues": eigenvalues,
        });
        print(format!("{json:#}\n"))?;
    } else {
        let tables = [
            table("A", a, states, states),
            table("B", b, states, inputs),
            table("C", c, outputs, states),
            table("D", d, outputs, inputs),
        ];
        let eigenvalues: String =
            eigenvalues.into_iter().map(|value| format!("  {}\n", complex_text(value))).collect();
        let eigenvalues =
            if states.is_empty() { "  none: the model has no integrator\n" } else { &eigenvalues };
        print(format!(
            "at t = {}: x' = A x + B u, y = C x + D u\n\n{}eigenvalues\n{eigenvalues}",
            exact(run.time()),
            tables.concat()
        ))?;
    }
    Ok(ExitStatus::Done)
}
