//! `blocktree compare`.

use std::path::PathBuf;

use serde_json::json;

use super::{ExitStatus, amount, finish_all, print, print_json, stem, tell};
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::split_list;
use crate::foundation::syntax::table::{Layout, Timing};
use crate::language::read::ast::ColumnTolerances;
use crate::runtime::sim::Error;
use crate::tools::trace::compare::{Difference, Tolerance, compare, position_of};
use crate::tools::trace::reading::TraceFile;
use crate::tools::trace::rows::RowSource;
use crate::tools::trace::{Claims, Trace};
use crate::tools::view::{PictureFormat, reports};

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace to check
    #[arg(value_name = "A.csv")]
    trace: PathBuf,
    /// The reference; the trace must have all its columns
    #[arg(value_name = "B.csv")]
    reference: PathBuf,
    /// A difference up to this is allowed; NAME=SIZE is for one column [default: 1e-9]
    #[arg(long, value_name = "SIZE", value_parser = size, value_delimiter = ',', allow_negative_numbers = true)]
    abs: Vec<(Option<String>, f64)>,
    /// And so is one up to this share of the reference [default: 1e-6]
    #[arg(long, value_name = "SHARE", value_parser = size, value_delimiter = ',', allow_negative_numbers = true)]
    rel: Vec<(Option<String>, f64)>,
    /// Draws both traces and their difference, as PNG or SVG [default: output/STEM.compare.png]
    #[arg(long, value_name = "FILE")]
    plot: Option<Option<PathBuf>>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// A value may come this much earlier or later
    #[arg(long, value_name = "TIME", default_value_t = Tolerance::USUAL.lag, value_parser = amount, allow_negative_numbers = true)]
    lag: f64,
    /// The reference's column of times, by name or number from 1
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Multiplies the reference's times, as 1e-9 does for nanoseconds
    #[arg(long, value_parser = amount, allow_negative_numbers = true)]
    scale: Option<f64>,
    /// The reference's time that is t = 0: a number, a date or `first`
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    origin: Option<String>,
    /// Compares only these columns of the reference, each picked by name or number
    #[arg(long, value_name = "NAME=COLUMN,...", value_parser = column)]
    columns: Vec<Columns>,
    /// As --time, for the trace
    #[arg(long, value_name = "COLUMN")]
    trace_time: Option<String>,
    /// As --scale, for the trace
    #[arg(long, value_name = "SCALE", value_parser = amount, allow_negative_numbers = true)]
    trace_scale: Option<f64>,
    /// As --origin, for the trace
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    trace_origin: Option<String>,
    /// As --columns, for the trace
    #[arg(long, value_name = "NAME=COLUMN,...", value_parser = column)]
    trace_columns: Vec<Columns>,
}

fn size(text: &str) -> Result<(Option<String>, f64), &'static str> {
    let (column, size) = text
        .rsplit_once('=')
        .map_or((None, text), |(column, size)| (Some(column.trim().to_owned()), size));
    Ok((column, amount(size.trim())?))
}

pub type Columns = Vec<(String, String)>;

/// A name alone picks the column of that name.
pub fn column(list: &str) -> Result<Columns, &'static str> {
    let pick = |item: &String| {
        let (name, column) = item.split_once('=').unwrap_or((item, item));
        (name.trim().to_owned(), column.trim().to_owned())
    };
    let columns: Columns = split_list(&[list.to_owned()]).iter().map(pick).collect();
    if columns.is_empty()
        || columns.iter().any(|(name, column)| name.is_empty() || column.is_empty())
    {
        return Err("write it as in x=2,y=3");
    }
    Ok(columns)
}

pub fn layout(
    time: &Option<String>,
    scale: Option<f64>,
    origin: &Option<String>,
    columns: &[Columns],
) -> Layout {
    let timing = Timing { column: time.clone(), scale, origin: origin.clone() };
    Layout { timing, columns: columns.concat() }
}

pub fn main(given: &Arguments) -> Result<ExitStatus, Error> {
    let [abs, rel] = [&given.abs, &given.rel]
        .map(|sizes| sizes.iter().rfind(|size| size.0.is_none()).map(|size| size.1));
    let own = |sizes: &[(Option<String>, f64)]| {
        sizes.iter().filter_map(|(column, size)| Some((column.clone()?, *size))).collect()
    };
    let own = ColumnTolerances { abs: own(&given.abs), rel: own(&given.rel) };
    let mut warnings = Vec::new();
    let trace_file = TraceFile::open(&given.trace)?;
    let trace = trace_file.table(
        &layout(&given.trace_time, given.trace_scale, &given.trace_origin, &given.trace_columns),
        &mut warnings,
    )?;
    let reference_file = TraceFile::open(&given.reference)?;
    let reference = reference_file
        .table(&layout(&given.time, given.scale, &given.origin, &given.columns), &mut warnings)?;
    warnings.iter().for_each(|warning| tell(format_args!("{warning}\n")));
    let differences =
        compare(&trace, &reference, Tolerance::or_usual(abs, rel, Some(given.lag)), &own);
    trace_file.check().and(reference_file.check())?;
    let mut text: String =
        differences.iter().map(|difference| format!("{}\n", difference.text)).collect();
    let mut extra = trace.column_names();
    let wanted = reference.column_names();
    extra.retain(|name| position_of(&wanted, name).is_none());
    if !extra.is_empty() {
        text += &format!("not in the reference, and so not compared: {}\n", extra.join(", "));
    }
    let columns = counted(wanted.len(), "column");
    text += &match differences.len() {
        0 => format!("the traces agree in {columns}\n"),
        count => format!("the traces differ: {} in {columns}\n", counted(count, "difference")),
    };
    let as_json = |difference: &Difference| json!({"column": difference.column, "t": difference.time, "message": difference.text});
    match given.json {
        true => print_json(
            &json!({"agree": differences.is_empty(), "differences": differences.iter().map(as_json).collect::<Vec<_>>(), "warnings": warnings}),
        )?,
        false => print(text)?,
    }
    if let Some(path) = &given.plot {
        let path = path
            .clone()
            .unwrap_or_else(|| format!("output/{}.compare.png", stem(&given.trace)).into());
        let output =
            Claims::new(vec![given.trace.clone(), given.reference.clone()]).create(&path)?;
        let names = [&given.trace, &given.reference].map(|path| path.display().to_string());
        let format = PictureFormat::of(
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")),
        );
        finish_all(vec![output.holding(reports::comparison(
            &names,
            [&Trace::of(&trace), &Trace::of(&reference)],
            &differences,
            format,
        )?)])?;
    }
    Ok(if differences.is_empty() { ExitStatus::Done } else { ExitStatus::Differs })
}
