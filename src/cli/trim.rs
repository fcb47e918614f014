//! `blocktree trim`.

use std::path::PathBuf;

use super::{ExitStatus, Overrides, finish_all, print, print_json, split_list, tell_warnings};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::Error;
use crate::tools::analysis::{FreeParam, TrimGoal, trim};
use crate::tools::trace::Claims;

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.hide(true)))]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The params that may change, each with a range if it has one
    #[arg(long, value_name = "A,B=FROM:TO")]
    free: Vec<String>,
    /// An equation that must hold, such as "y == 4", or a bound
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// The states whose rates need not be 0
    #[arg(long, value_name = "X,Y")]
    drift: Vec<String>,
    /// Saves the state that is found, for --from
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;

    let free = split_list(&arguments.free)
        .iter()
        .map(|text| FreeParam::parse(text))
        .collect::<Result<_, _>>()?;
    let found = trim(
        document,
        &options,
        &TrimGoal {
            free,
            conditions: arguments.conditions.clone(),
            drifting: split_list(&arguments.drift),
        },
    )?;
    tell_warnings(&found.warnings);
    if arguments.json {
        print_json(&found)?;
    } else {
        let sections = [
            ("params", &found.params),
            ("states", &found.states),
            ("rates of those that drift", &found.drifting),
        ];
        if sections.iter().all(|section| section.1.is_empty()) {
            print(
                "the model has a steady state, with no integrator to show; `-o` saves it\n"
                    .to_owned(),
            )?;
        }
        for (title, values) in sections.into_iter().filter(|section| !section.1.is_empty()) {
            let lines: String = values
                .iter()
                .map(|(name, &value)| format!("  {name} = {}\n", rounded(value, 10)))
                .collect();
            print(format!("{title}\n{lines}"))?;
        }
    }
    let mut claims = Claims::new(found.inputs);
    let output = arguments.output.as_ref().map(|path| claims.create(path)).transpose()?;
    finish_all(
        output.map(|output| output.holding(found.state.to_text().into())).into_iter().collect(),
    )?;
    Ok(ExitStatus::Done)
}
