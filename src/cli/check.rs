//! `blocktree check`.

use std::path::PathBuf;

use super::{Overrides, Status, tell};
use crate::diagnostic::counted;
use crate::model::Wishes;
use crate::sim::{Compiled, Engine, Input};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn main(arguments: &Arguments) -> Status {
    let options = arguments.overrides.options().engine(Engine::Interpreter);
    let check =
        |path: &PathBuf| match Compiled::load(Input::File(path), &options, &Wishes::default()) {
            Ok(model) => {
                model.warnings.iter().for_each(|warning| tell(format_args!("{warning}\n")));
                let warnings = if model.warnings.is_empty() {
                    String::new()
                } else {
                    format!(", with {}", counted(model.warnings.len(), "warning"))
                };
                tell(format_args!("{}: ok{warnings}", path.display()));
                Status::Done
            }
            Err(error) => {
                tell(format_args!("{error}\n\n{}: refused", path.display()));
                Status::BadInput
            }
        };
    arguments.models.iter().map(check).max().unwrap_or(Status::Done)
}
