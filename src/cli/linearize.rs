//! `blocktree linearize`.

use std::path::PathBuf;

use nalgebra::Complex;

use super::{ExitStatus, Overrides, print, print_json, split_list, tell};
use crate::foundation::syntax::number::{brief, exact};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::complex_text;
use crate::tools::analysis::Matrices;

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

fn table(name: &str, matrix: &[Vec<f64>], rows: &[String], columns: &[String]) -> String {
    if rows.is_empty() || columns.is_empty() {
        return String::new();
    }
    let mut lines = vec![[&[name.to_owned()], columns].concat()];
    for (label, entries) in rows.iter().zip(matrix) {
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

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    let inputs = split_list(&arguments.inputs);
    let outputs = split_list(&arguments.outputs);
    let found = Matrices::of(document, &options, [&inputs, &outputs], arguments.at)?;
    let Matrices { t, states, inputs, outputs, a, b, c, d, eigenvalues, warnings } = &found;
    for warning in warnings {
        tell(format_args!("{warning}\n"));
    }
    if arguments.json || arguments.format == Format::Json {
        print_json(&found)?;
        return Ok(ExitStatus::Done);
    }
    let mut text = format!("at t = {}: x' = A x + B u, y = C x + D u\n\n", exact(*t));
    text += &table("A", a, states, states);
    text += &table("B", b, states, inputs);
    text += &table("C", c, outputs, states);
    text += &table("D", d, outputs, inputs);
    text += "eigenvalues\n";
    if states.is_empty() {
        text += "  none: the model has no integrator\n";
    }
    for value in eigenvalues {
        text += &format!("  {}\n", complex_text(Complex::new(value.re, value.im)));
    }
    print(text)?;
    Ok(ExitStatus::Done)
}
