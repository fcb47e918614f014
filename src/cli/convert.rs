//! `blocktree convert`.

use std::path::{Path, PathBuf};

use super::Status;
use crate::convert::{Target, convert};
use crate::sim::Error;
use crate::trace::{Output, refuse_overwriting};

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    /// A flat diagram, with one block a signal
    Blocks,
    /// The diagram nested into trees
    Tree,
    /// The same file as JSON
    Json,
    /// The same file as YAML, without its comments
    Yaml,
}

#[derive(clap::Args)]
pub struct Arguments {
    file: PathBuf,
    #[arg(long, value_enum)]
    to: To,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let ends_in_json =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let (target, is_json) = match arguments.to {
        To::Blocks => (Target::Blocks, ends_in_json),
        To::Tree => (Target::Trees, ends_in_json),
        To::Json => (Target::Same, true),
        To::Yaml => (Target::Same, false),
    };
    let (document, inputs) =
        convert(&arguments.file, target, arguments.output.as_deref().and_then(Path::parent))?;
    refuse_overwriting(path, &inputs)?;
    let text = if is_json {
        crate::syntax::print::json(&document)
    } else {
        crate::syntax::print::yaml(&document)
    };
    Output::create(path)?.whole(text).map(|_| Status::Done)
}
