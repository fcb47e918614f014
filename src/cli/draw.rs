//! `blocktree draw`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ExitStatus, Overrides, stem, tell};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::xml::is_xml;
use crate::runtime::sim::{Compiled, Engine, Error, Input, Run};
use crate::tools::convert::around_xml;
use crate::tools::trace::{Output, refuse_overwriting};
use crate::tools::view::Drawing;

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

enum Format {
    Svg,
    Png,
    Dot,
}

impl Format {
    fn of(path: &Path) -> Result<Self, Diagnostic> {
        let Some(extension) = path.extension() else { return Ok(Self::Svg) };
        match extension.to_string_lossy().to_lowercase().as_str() {
            "svg" => Ok(Self::Svg),
            "png" => Ok(Self::Png),
            "dot" | "gv" => Ok(Self::Dot),
            other => Err(Diagnostic::plain(format!("cannot draw as `{other}`"))
                .hint("end the file's name in .svg, .png or .dot")),
        }
    }
}

/// The model itself, or one with mocks around XML.
fn load(arguments: &Arguments) -> Result<Arc<Compiled>, Error> {
    let Arguments { file, at, main, library, overrides, .. } = arguments;
    // A loop that would be refused is what one most wants to see.
    let options = overrides.options().solver("loops", "solve");
    let options = match at {
        Some(time) => options.until(time),
        None => options.engine(Engine::Interpreter),
    };
    let requests = Requests { nodes: true, ..Requests::default() };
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

fn run_to_end(model: &Arc<Compiled>) -> Result<Run, Error> {
    if !model.outputs.imports.is_empty() {
        let error =
            Diagnostic::plain("`--at` would run this model's FMU, and `draw` never loads one");
        return Err(error.hint("leave `--at` out, or look at a replay").into());
    }
    let mut run = Run::start(model)?;
    run.advance_to(f64::INFINITY, &mut ())?;
    Ok(run)
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let stem = stem(&arguments.file);
    let usual = Path::new("output").join(format!("{stem}.svg"));
    let path = arguments.output.as_ref().unwrap_or(&usual);
    let format = Format::of(path)?;
    let model = load(arguments)?;
    refuse_overwriting(path, &model.inputs())?;

    let title = model.title(&stem);
    let drawing = if arguments.at.is_some() {
        let run = run_to_end(&model)?;
        Drawing::new(&model, &format!("{title}, at t = {}", exact(run.time())), Some(&run))
    } else {
        Drawing::new(&model, title, None)
    };
    if drawing.is_empty() {
        let error = Diagnostic::plain("there is nothing to draw");
        return Err(error.hint("this model has no `signals` and no `tree`").into());
    }
    let bytes = match format {
        Format::Svg => drawing.svg()?.into(),
        Format::Png => drawing.png()?,
        Format::Dot => drawing.dot().into(),
    };
    tell(format_args!("wrote {}", Output::create(path)?.whole(bytes)?.display()));
    Ok(ExitStatus::Done)
}
