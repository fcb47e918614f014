//! `blocktree fit`.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::compare::{Columns, column, layout};
use super::{
    ExitStatus, Overrides, Pictures, amount, catch_interrupt, finish_all, print, print_json,
    quoted, split_list, stem, tell, tell_warnings,
};
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::number::{brief, exact, rounded};
use crate::runtime::sim::{Document, Error, Options};
use crate::tools::analysis::{Data, DataFiles, FreeParam, fit, tune};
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
    /// A CSV file with a row for each experiment: its file under `data`, and its params
    #[arg(long, value_name = "FILE", group = "goal")]
    cases: Option<PathBuf>,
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

/// The digits of a fitted value.
const DIGITS: usize = 9;

fn tell_flags(params: &IndexMap<String, f64>) {
    let mut flags = String::new();
    for (name, &value) in params {
        flags += &format!(" --set {}", quoted(&format!("{name}={}", exact(value))));
    }
    tell(format_args!("to use them:{flags}"));
}

fn lines(values: &IndexMap<String, f64>) -> String {
    values.iter().map(|(name, &value)| format!("  {name} = {}\n", brief(value))).collect()
}

pub fn main(given: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = given.overrides.read(&given.model)?;
    catch_interrupt(&options.interrupt);
    let free = split_list(&given.free);
    let free = free.iter().map(|text| FreeParam::parse(text)).collect::<Result<Vec<_>, _>>()?;
    let cases = given.cases.as_deref().map(Data::Cases);
    match given.data.as_deref().map(Data::File).or(cases) {
        Some(data) => fit_to_data(given, document, &options, &free, data)?,
        None => minimize(given, document, &options, &free)?,
    }
    Ok(ExitStatus::Done)
}

fn minimize(
    given: &Arguments,
    document: Document,
    options: &Options,
    free: &[FreeParam],
) -> Result<(), Error> {
    let found = tune(document, options, free, given.minimize.as_deref().unwrap_or_default())?;
    tell_warnings(&found.warnings);
    if given.json {
        print_json(&found)?;
    } else {
        let params = lines(&found.params);
        let runs = counted(found.runs, "run");
        print(format!("params\n{params}results, the best of {runs}\n{}", lines(&found.results)))?;
    }
    tell_flags(&found.params);
    Ok(())
}

fn fit_to_data(
    given: &Arguments,
    document: Document,
    options: &Options,
    free: &[FreeParam],
    data: Data,
) -> Result<(), Error> {
    let layout = layout(&given.time, given.scale, &given.origin, &given.columns);
    let files = DataFiles { data, layout: &layout, sigmas: &given.sigma };
    let found = fit(document, options, free, &files)?;
    tell_warnings(&found.warnings);
    if given.json {
        print_json(&found)?;
    } else {
        let mut text = String::new();
        for (name, &value) in &found.params {
            let error = match found.errors[name] {
                Some(error) => brief(error),
                None => "?".to_owned(),
            };
            text += &format!("{name} = {} ± {error}\n", rounded(value, DIGITS));
        }
        let points = counted(found.points, "value");
        print(format!("{text}rms = {}, over {points}\n", brief(found.rms)))?;
    }
    tell_flags(&found.params);

    let stem = stem(&given.model);
    let inputs = found.inputs.clone();
    let draw = |format| reports::fit(&stem, &found, format);
    let picture = given.pictures.draw(&mut Claims::new(inputs), &format!("{stem}.fit"), draw)?;
    finish_all(Vec::from_iter(picture))
}
