//! `blocktree linearize`.

use std::path::PathBuf;

use nalgebra::DMatrix;
use serde_json::json;

use super::{ExitStatus, Overrides, print, split_list, tell_warnings};
use crate::compiler::model::Analysis;
use crate::foundation::syntax::number::{brief, exact};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{complex_text, eigenvalues};
use crate::tools::analysis::{Linear, Linearization, linearize};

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
    #[arg(long, value_name = "TIME", value_parser = super::amount, allow_negative_numbers = true, conflicts_with = "until")]
    at: Option<f64>,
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
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    let [inputs, outputs] = [&arguments.inputs, &arguments.outputs].map(|lists| split_list(lists));
    let found =
        linearize(document, &options, [&inputs, &outputs], arguments.at, Analysis::Matrices)?;
    let warnings = [found.warnings.clone(), found.corners(|_| true)?].concat();
    let Linearization { run, linear, states, .. } = found;
    tell_warnings(&warnings);
    let eigenvalues = eigenvalues(&linear.a, &options)?;
    let states = &states;
    let [inputs, outputs] = &run.model.outputs.linear_names;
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
            "warnings": warnings,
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
