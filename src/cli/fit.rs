//! `blocktree fit`.

use std::path::PathBuf;

use super::compare::{Columns, column, layout};
use super::{
    ExitStatus, Overrides, Pictures, amount, catch_interrupt, finish_all, print, print_json,
    quoted, split_list, stem, tell, tell_warnings,
};
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::number::{brief, exact, rounded};
use crate::runtime::sim::Error;
use crate::tools::analysis::{FreeParam, fit, tune};
use crate::tools::trace::Claims;
use crate::tools::view::reports;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("goal").required(true))]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The params that may change, each with a range if it has one
    #[arg(long, value_name = "A,B=FROM:TO", required = true)]
    free: Vec<String>,
    /// A CSV file with times, and columns that are named as signals
    #[arg(long, value_name = "FILE", group = "goal")]
    data: Option<PathBuf>,
    /// Seeks the least value of this result with which all `expect`s hold
    #[arg(long, value_name = "RESULT", group = "goal", conflicts_with_all = ["sigma", "time", "scale", "origin", "columns"])]
    minimize: Option<String>,
    /// The standard deviation of a column's measurements, to weigh it against others [default: 1]
    #[arg(long, value_name = "NAME=SIGMA,...", value_parser = sigma, value_delimiter = ',')]
    sigma: Vec<(String, f64)>,
    /// The data's column of times, by name or number from 1
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Multiplies the data's times, as 1e-3 does for milliseconds
    #[arg(long, value_parser = amount, allow_negative_numbers = true)]
    scale: Option<f64>,
    /// The data's time that is t = 0: a number, a date or `first`
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    origin: Option<String>,
    /// Fits only these signals, each to a column that is picked by name or number
    #[arg(long, value_name = "NAME=COLUMN,...", value_parser = column)]
    columns: Vec<Columns>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pictures: Pictures,
    #[command(flatten)]
    overrides: Overrides,
}

fn sigma(text: &str) -> Result<(String, f64), String> {
    let (name, value) = super::assignment(text)?;
    Ok((name, amount(&value)?))
}

fn tell_flags<'a>(params: impl Iterator<Item = (&'a String, &'a f64)>) {
    let flags: String = params
        .map(|(name, &value)| format!(" --set {}", quoted(&format!("{name}={}", exact(value)))))
        .collect();
    tell(format_args!("to use them:{flags}"));
}

pub fn main(given: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = given.overrides.read(&given.model)?;
    catch_interrupt(&options.interrupt);
    let free = split_list(&given.free)
        .iter()
        .map(|text| FreeParam::parse(text))
        .collect::<Result<Vec<_>, _>>()?;
    let Some(data) = &given.data else {
        let found = tune(document, &options, &free, given.minimize.as_deref().unwrap_or_default())?;
        tell_warnings(&found.warnings);
        let lines = |values: &indexmap::IndexMap<String, f64>| {
            values
                .iter()
                .map(|(name, &value)| format!("  {name} = {}\n", brief(value)))
                .collect::<String>()
        };
        let text = format!(
            "params\n{}results, the best of {}\n{}",
            lines(&found.params),
            counted(found.runs, "run"),
            lines(&found.results)
        );
        if given.json { print_json(&found) } else { print(text) }?;
        tell_flags(found.params.iter());
        return Ok(ExitStatus::Done);
    };

    let found = fit(
        document,
        &options,
        &free,
        (data, &layout(&given.time, given.scale, &given.origin, &given.columns)),
        &given.sigma,
    )?;
    tell_warnings(&found.warnings);
    let line = |((name, &value), error): ((&String, &f64), &Option<f64>)| {
        format!("{name} = {} ± {}\n", rounded(value, 9), error.map_or("?".into(), brief))
    };
    let text: String = found.params.iter().zip(found.errors.values()).map(line).collect();
    if given.json {
        print_json(&found)
    } else {
        print(format!(
            "{text}rms = {}, over {}\n",
            brief(found.rms),
            counted(found.points, "value")
        ))
    }?;
    tell_flags(found.params.iter());
    let stem = stem(&given.model);
    let mut claims = Claims::new([&found.inputs[..], std::slice::from_ref(data)].concat());
    let picture = given
        .pictures
        .draw(&mut claims, &format!("{stem}.fit"), |format| reports::fit(&stem, &found, format))?;
    finish_all(picture.into_iter().collect()).map(|()| ExitStatus::Done)
}
