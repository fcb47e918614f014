//! Takes a model to the file of its drawing, with or without the values of a row.

use std::path::Path;
use std::sync::Arc;

use super::view::Drawing;
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Engine, Error, Options, Run};

/// What a drawing is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DrawingFormat {
    /// Scalable Vector Graphics.
    Svg,
    /// Pixels.
    Png,
    /// The language of Graphviz.
    Dot,
}

impl DrawingFormat {
    /// The one that a file's name asks for. Without an ending it is SVG.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let Some(extension) = path.extension() else { return Ok(Self::Svg) };
        match extension.to_string_lossy().to_lowercase().as_str() {
            "svg" => Ok(Self::Svg),
            "png" => Ok(Self::Png),
            "dot" | "gv" => Ok(Self::Dot),
            other => Err(Diagnostic::plain(format!("cannot draw as `{other}`"))
                .hint("end the file's name in .svg, .png or .dot")
                .into()),
        }
    }
}

/// How to compile a model for a drawing that shows the time `at`, or no values.
pub fn settings(options: Options, at: Option<f64>) -> (Options, Requests) {
    // A loop that would be refused is what one most wants to see.
    let options = Options { may_be_endless: true, ..options.solver("loops", "solve") };
    let options = match at {
        Some(time) => options.until(time),
        None => options.engine(Engine::Interpreter),
    };
    (options, Requests { nodes: true, ..Requests::default() })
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

/// Draws a model that was compiled with its [`settings`].
pub fn draw(
    model: &Arc<Compiled>,
    stem: &str,
    shows_values: bool,
    format: DrawingFormat,
) -> Result<Vec<u8>, Error> {
    let title = model.title(stem);
    let drawing = if shows_values {
        let run = run_to_end(model)?;
        Drawing::new(model, &format!("{title}, at t = {}", exact(run.time())), Some(&run))
    } else {
        Drawing::new(model, title, None)
    };
    if drawing.is_empty() {
        let error = Diagnostic::plain("there is nothing to draw");
        return Err(error.hint("this model has no `signals` and no `tree`").into());
    }
    Ok(match format {
        DrawingFormat::Svg => drawing.svg()?.into(),
        DrawingFormat::Png => drawing.png()?,
        DrawingFormat::Dot => drawing.dot().into(),
    })
}
