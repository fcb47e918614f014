//! `blocktree check`.

use std::path::{Path, PathBuf};

use super::{ExitStatus, Overrides, print, tell, tell_warnings};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::counted;
use crate::runtime::sim::{Compiled, Engine, Error, Input};

#[derive(clap::Args)]
pub struct Arguments {
    /// YAML or JSON files
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Print what the compiler makes of the model, stage by stage
    #[arg(long)]
    ir: bool,
    #[command(flatten)]
    overrides: Overrides,
}

/// Tells a model's warnings, and returns their number.
fn check(path: &Path, arguments: &Arguments) -> Result<usize, Error> {
    let options = arguments.overrides.options().engine(Engine::Interpreter);
    let requests = Requests { ir: arguments.ir, ..Requests::default() };
    let model = Compiled::load(Input::File(path), &options, &requests)?;
    print(&model.ir)?;
    tell_warnings(model.warnings());
    Ok(model.warnings().len())
}

pub fn main(arguments: &Arguments) -> ExitStatus {
    let mut status = ExitStatus::Done;
    for path in &arguments.models {
        let name = path.display();
        match check(path, arguments) {
            Ok(0) => tell(format_args!("{name}: ok")),
            Ok(count) => tell(format_args!("{name}: ok, with {}", counted(count, "warning"))),
            Err(error) => {
                tell(format_args!("{error}\n\n{name}: refused"));
                status = ExitStatus::BadInput;
            }
        }
    }
    status
}
