//! `blocktree linearize`.

use std::path::PathBuf;

use nalgebra::DMatrix;
use serde_json::json;

use super::{ExitStatus, Overrides, print, split_list, tell_warnings};
use crate::compiler::model::Analysis;
use crate::foundation::syntax::number::{brief, exact};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::complex_text;
use crate::tools::analysis::{StateSpace, linearize};

/// The spaces between two columns of a matrix.
const GAP: usize = 3;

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
    let mut lines = vec![[&[name.to_owned()], columns].concat()];
    for (label, entries) in rows.iter().zip(matrix.row_iter()) {
        let mut line = vec![label.clone()];
        line.extend(entries.iter().map(|&entry| brief(entry)));
        lines.push(line);
    }
    let width = |at: usize| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..=columns.len()).map(width).collect();
    let mut text = String::new();
    for line in &lines {
        text += &format!("{:<1$}", line[0], widths[0]);
        for (cell, width) in line.iter().zip(&widths).skip(1) {
            text += &format!("{cell:>0$}", width + GAP);
        }
        text.push('\n');
    }
    text + "\n"
}

fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    let inputs = split_list(&arguments.inputs);
    let outputs = split_list(&arguments.outputs);
    let found =
        linearize(document, &options, [&inputs, &outputs], arguments.at, Analysis::Matrices)?;
    let warnings = [found.warnings.clone(), found.corners(|_| Ok(true))?].concat();
    tell_warnings(&warnings);
    let eigenvalues = found.eigenvalues()?;
    let states = &found.states;
    let [inputs, outputs] = &found.run.model.outputs.linear.names;
    let StateSpace { a, b, c, d } = &found.state_space();
    if arguments.json || arguments.format == Format::Json {
        let eigenvalues: Vec<_> =
            eigenvalues.iter().map(|value| json!({"re": value.re, "im": value.im})).collect();
        let json = json!({
            "t": found.run.time(), "states": states, "inputs": inputs, "outputs": outputs,
            "A": rows(a), "B": rows(b), "C": rows(c), "D": rows(d), "eigenvalues": eigenvalues,
            "warnings": warnings,
        });
        print(format!("{json:#}\n"))?;
        return Ok(ExitStatus::Done);
    }
    let mut text = format!("at t = {}: x' = A x + B u, y = C x + D u\n\n", exact(found.run.time()));
    text += &table("A", a, states, states);
    text += &table("B", b, states, inputs);
    text += &table("C", c, outputs, states);
    text += &table("D", d, outputs, inputs);
    text += "eigenvalues\n";
    if states.is_empty() {
        text += "  none: the model has no integrator\n";
    }
    for value in eigenvalues {
        text += &format!("  {}\n", complex_text(value));
    }
    print(text)?;
    Ok(ExitStatus::Done)
}
