//! `blocktree compare`.

use std::path::PathBuf;

use super::{Status, amount, print};
use crate::diagnostic::counted;
use crate::sim::Error;
use crate::trace::compare::{Tolerance, compare, matching};
use crate::trace::verdict::read_trace;

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace to check
    #[arg(value_name = "A.csv")]
    trace: PathBuf,
    /// The reference; the trace must have all its columns
    #[arg(value_name = "B.csv")]
    reference: PathBuf,
    /// A difference up to this is allowed
    #[arg(long, default_value_t = Tolerance::USUAL.abs, value_parser = amount, allow_negative_numbers = true)]
    abs: f64,
    /// And so is one up to this share of the reference
    #[arg(long, default_value_t = Tolerance::USUAL.rel, value_parser = amount, allow_negative_numbers = true)]
    rel: f64,
    /// A value may come this much earlier or later
    #[arg(long, value_name = "TIME", default_value_t = Tolerance::USUAL.lag, value_parser = amount, allow_negative_numbers = true)]
    lag: f64,
}

pub fn main(
    &Arguments { ref trace, ref reference, abs, rel, lag }: &Arguments,
) -> Result<Status, Error> {
    let (trace, reference) = (read_trace(trace)?, read_trace(reference)?);
    let differences = compare(&trace, &reference, Tolerance { abs, rel, lag });
    let mut text: String =
        differences.iter().map(|difference| format!("{}\n", difference.text)).collect();
    let extra: Vec<_> =
        trace.names().skip(1).filter(|name| matching(&reference, name).is_none()).collect();
    if !extra.is_empty() {
        text += &format!("not in the reference, and so not compared: {}\n", extra.join(", "));
    }
    let columns = counted(reference.columns.len() - 1, "column");
    text += &match differences.len() {
        0 => format!("the traces agree in {columns}\n"),
        count => format!("the traces differ: {} in {columns}\n", counted(count, "difference")),
    };
    print(text)?;
    Ok(if differences.is_empty() { Status::Done } else { Status::Differs })
}
