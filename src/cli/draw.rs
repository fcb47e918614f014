//! `blocktree draw`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ExitStatus, Overrides, stem, tell};
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::xml::is_xml;
use crate::runtime::sim::{Compiled, Error, Input};
use crate::tools::convert::around_xml;
use crate::tools::draw::{self, DrawingFormat};
use crate::tools::trace::{Output, refuse_overwriting};

#[derive(clap::Args)]
pub struct Arguments {
    /// A model, or a BehaviorTree.CPP file
    file: PathBuf,
    /// An .svg, .png or .dot file; `-` prints SVG [default: output/STEM.svg]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Shows each node's value and status on the last row at or before this time
    #[arg(long, value_name = "TIME", value_parser = super::amount, conflicts_with = "until", allow_negative_numbers = true)]
    at: Option<f64>,
    /// The tree to draw, where XML holds several
    #[arg(long, value_name = "ID")]
    main: Option<String>,
    /// A folder whose XML files hold subtrees
    #[arg(long, value_name = "FOLDER")]
    library: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

/// The model itself, or one with mocks around XML.
fn load(arguments: &Arguments) -> Result<Arc<Compiled>, Error> {
    let Arguments { file, at, main, library, overrides, .. } = arguments;
    let (options, requests) = draw::settings(overrides.options(), *at);
    if !is_xml(file) {
        if main.is_some() {
            let error =
                Diagnostic::plain("`--main` picks a tree of an XML file, but this is a model");
            return Err(error.hint("give its `xml` node a `main`").into());
        }
        return Compiled::load(Input::File(file), &options, &requests);
    }
    if at.is_some() {
        tell(
            "note: the statuses are those of mocks; draw a model that binds this tree to see real ones",
        );
    }
    let mocked = around_xml(file, main.as_deref(), library, Path::new(""))?;
    Compiled::load(Input::Text(&mocked.text), &options, &requests)
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let stem = stem(&arguments.file);
    let usual = Path::new("output").join(format!("{stem}.svg"));
    let path = arguments.output.as_ref().unwrap_or(&usual);
    let format = DrawingFormat::of(path)?;
    let model = load(arguments)?;
    refuse_overwriting(path, &model.inputs())?;

    let bytes = draw::draw(&model, &stem, arguments.at.is_some(), format)?;
    tell(format_args!("wrote {}", Output::create(path)?.whole(bytes)?.display()));
    Ok(ExitStatus::Done)
}
