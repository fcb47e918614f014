//! `blocktree check`.

use std::path::PathBuf;

use super::{ExitStatus, Overrides, print, tell, warn_of};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::counted;
use crate::runtime::sim::{Compiled, Engine, Input};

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

pub fn main(arguments: &Arguments) -> ExitStatus {
    let options = arguments.overrides.options().engine(Engine::Interpreter);
    let requests = Requests { ir: arguments.ir, ..Requests::default() };
    let check = |path: &PathBuf| match Compiled::load(Input::File(path), &options, &requests)
        .and_then(|model| print(&model.ir).map(|()| model))
    {
        Ok(model) => {
            let warnings = Some(warn_of(&model))
                .filter(|&count| count > 0)
                .map_or(String::new(), |count| format!(", with {}", counted(count, "warning")));
            tell(format_args!("{}: ok{warnings}", path.display()));
            ExitStatus::Done
        }
        Err(error) => {
            tell(format_args!("{error}\n\n{}: refused", path.display()));
            ExitStatus::BadInput
        }
    };
    arguments.models.iter().map(check).max().unwrap_or(ExitStatus::Done)
}
