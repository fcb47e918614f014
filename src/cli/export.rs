//! `blocktree export`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::{ExitStatus, Overrides, finish_all, split_list, stem, tell, tell_warnings};
use crate::foundation::fmi::FmiVersion;
use crate::runtime::sim::Error;
use crate::tools::export::{self, Precision, Selection};
use crate::tools::trace::Claims;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ExportFormat {
    C,
    Fmu,
}

#[derive(Clone, Copy, ValueEnum)]
enum Bits {
    #[value(name = "32")]
    Single,
    #[value(name = "64")]
    Double,
}

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.hide(true)))]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    #[arg(long, value_enum)]
    to: ExportFormat,
    /// The folder for C, or the file of an FMU [default: in `output`]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The signals or variables at which the model is cut, and which the host writes
    #[arg(long, value_name = "A,B")]
    inputs: Vec<String>,
    /// What the host reads [default: what the model records]
    #[arg(long, value_name = "X,Y")]
    outputs: Vec<String>,
    /// The version of FMI [default: 3]
    #[arg(long, value_parser = clap::value_parser!(u8).range(2..=3))]
    fmi: Option<u8>,
    /// The bits of a number in C. With 32, it reports how far the outputs lie from the simulator's
    #[arg(long, value_enum, value_name = "BITS", default_value = "64")]
    float: Bits,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let version = match (arguments.to, arguments.fmi) {
        (ExportFormat::C, Some(_)) => return Err(Error::input("`--fmi` goes with `--to fmu`")),
        (ExportFormat::C, None) => None,
        (ExportFormat::Fmu, Some(2)) => Some(FmiVersion::Two),
        (ExportFormat::Fmu, _) => Some(FmiVersion::Three),
    };
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    super::catch_interrupt(&options.interrupt);
    let selection = Selection {
        stem: stem(&arguments.model),
        inputs: split_list(&arguments.inputs),
        outputs: split_list(&arguments.outputs),
        precision: match arguments.float {
            Bits::Single => Precision::Single,
            Bits::Double => Precision::Double,
        },
    };
    let exported = export::export(document, &options, &selection, version)?;
    tell_warnings(&exported.warnings);
    let mut claims = Claims::new(exported.inputs);
    let mut outputs = Vec::new();
    for (name, bytes) in exported.files {
        let path = match &arguments.output {
            Some(file) if version.is_some() => file.clone(),
            Some(folder) => folder.join(name),
            None => Path::new("output").join(name),
        };
        outputs.push(claims.create(&path)?.holding(bytes));
    }
    finish_all(outputs)?;
    exported.notes.iter().for_each(tell);
    Ok(ExitStatus::Done)
}
