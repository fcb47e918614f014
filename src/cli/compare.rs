//! `blocktree compare`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    ExitStatus, amount, finish_all, has_extension, print, print_json, stem, tell_warnings,
};
use crate::foundation::diagnostic::{Warning, counted};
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
    abs: Vec<Size>,
    /// And so is one up to this share of the reference [default: 1e-6]
    #[arg(long, value_name = "SHARE", value_parser = size, value_delimiter = ',', allow_negative_numbers = true)]
    rel: Vec<Size>,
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

/// A tolerance for one column, or for all.
#[derive(Clone)]
struct Size {
    column: Option<String>,
    size: f64,
}

fn size(text: &str) -> Result<Size, &'static str> {
    Ok(match text.rsplit_once('=') {
        Some((column, size)) => {
            Size { column: Some(column.trim().into()), size: amount(size.trim())? }
        }
        None => Size { column: None, size: amount(text.trim())? },
    })
}

/// The last size that names no column.
fn for_all(sizes: &[Size]) -> Option<f64> {
    Some(sizes.iter().rfind(|size| size.column.is_none())?.size)
}

fn by_column(sizes: &[Size]) -> Vec<(String, f64)> {
    sizes.iter().filter_map(|size| Some((size.column.clone()?, size.size))).collect()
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

fn report(differences: &[Difference], names: &[&str], wanted: &[&str]) -> String {
    let mut text = String::new();
    for difference in differences {
        text += &format!("{}\n", difference.text);
    }
    let mut extra = names.to_vec();
    extra.retain(|name| position_of(wanted, name).is_none());
    if !extra.is_empty() {
        text += &format!("not in the reference, and so not compared: {}\n", extra.join(", "));
    }
    let columns = counted(wanted.len(), "column");
    match differences.len() {
        0 => format!("{text}the traces agree in {columns}\n"),
        count => {
            format!("{text}the traces differ: {} in {columns}\n", counted(count, "difference"))
        }
    }
}

fn as_json(differences: &[Difference], warnings: &[Warning]) -> serde_json::Value {
    let mut entries = Vec::new();
    for Difference { column, time, text, .. } in differences {
        entries.push(json!({"column": column, "t": time, "message": text}));
    }
    json!({"agree": differences.is_empty(), "differences": entries, "warnings": warnings})
}

fn plot(
    given: &Arguments,
    path: Option<&PathBuf>,
    traces: [&Trace; 2],
    differences: &[Difference],
) -> Result<(), Error> {
    let usual = PathBuf::from(format!("output/{}.compare.png", stem(&given.trace)));
    let path = path.unwrap_or(&usual);
    let output = Claims::new(vec![given.trace.clone(), given.reference.clone()]).create(path)?;
    let names = [&given.trace, &given.reference].map(|path| path.display().to_string());
    let format = PictureFormat::of(has_extension(path, "svg"));
    finish_all(vec![output.holding(reports::comparison(&names, traces, differences, format)?)])
}

pub fn main(given: &Arguments) -> Result<ExitStatus, Error> {
    let trace_layout =
        layout(&given.trace_time, given.trace_scale, &given.trace_origin, &given.trace_columns);
    let reference_layout = layout(&given.time, given.scale, &given.origin, &given.columns);
    let mut warnings = Vec::new();
    let trace_file = TraceFile::open(&given.trace)?;
    let trace = trace_file.table(&trace_layout, &mut warnings)?;
    let reference_file = TraceFile::open(&given.reference)?;
    let reference = reference_file.table(&reference_layout, &mut warnings)?;
    tell_warnings(&warnings);

    let tolerance = Tolerance::or_usual(for_all(&given.abs), for_all(&given.rel), Some(given.lag));
    let of_columns = ColumnTolerances { abs: by_column(&given.abs), rel: by_column(&given.rel) };
    let differences = compare(&trace, &reference, tolerance, &of_columns);
    trace_file.check()?;
    reference_file.check()?;
    if given.json {
        print_json(&as_json(&differences, &warnings))?;
    } else {
        print(report(&differences, &trace.column_names(), &reference.column_names()))?;
    }
    if let Some(path) = &given.plot {
        plot(given, path.as_ref(), [&Trace::of(&trace), &Trace::of(&reference)], &differences)?;
    }
    Ok(if differences.is_empty() { ExitStatus::Done } else { ExitStatus::Differs })
}
