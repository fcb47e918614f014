//! `blocktree draw`.

use std::path::{Path, PathBuf};

use super::stem;
use super::{ExitStatus, Overrides, tell};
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

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let stem = stem(&arguments.file);
    let path =
        arguments.output.clone().unwrap_or_else(|| Path::new("output").join(format!("{stem}.svg")));
    let format = path
        .extension()
        .map_or("svg".into(), |extension| extension.to_string_lossy().to_lowercase());
    if !matches!(format.as_str(), "svg" | "png" | "dot" | "gv") {
        return Err(Diagnostic::plain(format!("cannot draw as `{format}`"))
            .hint("end the file's name in .svg, .png or .dot")
            .into());
    }
    if arguments.main.is_some() && !is_xml(&arguments.file) {
        return Err(Diagnostic::plain("`--main` picks a tree of an XML file, but this is a model")
            .hint("give its `xml` node a `main`")
            .into());
    }
    if arguments.at.is_some() && is_xml(&arguments.file) {
        tell(
            "note: the statuses are those of mocks; draw a model that binds this tree to see real ones",
        );
    }
    // A loop that would be refused is what one most wants to see.
    let mut options = arguments.overrides.options().solver("loops", "solve");
    match arguments.at {
        Some(time) => options = options.until(time),
        None => options.engine = Engine::Interpreter,
    }
    let mocks = is_xml(&arguments.file)
        .then(|| {
            around_xml(
                &arguments.file,
                arguments.main.as_deref(),
                &arguments.library,
                Path::new(""),
            )
        })
        .transpose()?;
    let input =
        mocks.as_ref().map_or(Input::File(&arguments.file), |mocks| Input::Text(&mocks.text));
    let model = Compiled::load(input, &options, &Requests { nodes: true, ..Requests::default() })?;
    refuse_overwriting(&path, &model.inputs())?;

    if arguments.at.is_some() && !model.outputs.imports.is_empty() {
        let error =
            Diagnostic::plain("`--at` would run this model's FMU, and `draw` never loads one");
        return Err(error.hint("leave `--at` out, or look at a replay").into());
    }
    let to_the_end = |mut run: Run| run.advance_to(f64::INFINITY, &mut ()).map(|()| run);
    let run = arguments.at.map(|_| Run::start(&model).and_then(to_the_end)).transpose()?;
    let title = model.title(&stem);
    let title = run
        .as_ref()
        .map_or(title.to_owned(), |run| format!("{title}, at t = {}", exact(run.time())));
    let drawing = Drawing::new(&model, &title, run.as_ref());
    if drawing.is_empty() {
        return Err(Diagnostic::plain("there is nothing to draw")
            .hint("this model has no `signals` and no `tree`")
            .into());
    }
    let bytes = match format.as_str() {
        "svg" => drawing.svg()?.into(),
        "png" => drawing.png()?,
        _ => drawing.dot().into(),
    };
    tell(format_args!("wrote {}", Output::create(&path)?.whole(bytes)?.display()));
    Ok(ExitStatus::Done)
}
