//! `blocktree trim`.

use std::path::PathBuf;

use super::{ExitStatus, Overrides, finish_all, print, print_json, split_list, tell_warnings};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::Error;
use crate::tools::analysis::{FreeParam, TrimGoal, Trimmed, trim};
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

/// The digits of each value.
const DIGITS: usize = 10;

fn summary(found: &Trimmed) -> String {
    let sections = [
        ("params", &found.params),
        ("states", &found.states),
        ("rates of those that drift", &found.drifting),
    ];
    let mut text = String::new();
    for (title, values) in sections.into_iter().filter(|(_, values)| !values.is_empty()) {
        text += &format!("{title}\n");
        for (name, &value) in values {
            text += &format!("  {name} = {}\n", rounded(value, DIGITS));
        }
    }
    if text.is_empty() {
        text += "the model has a steady state, with no integrator to show; `-o` saves it\n";
    }
    text
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    let free = split_list(&arguments.free);
    let goal = TrimGoal {
        free: free.iter().map(|text| FreeParam::parse(text)).collect::<Result<_, _>>()?,
        conditions: arguments.conditions.clone(),
        drifting: split_list(&arguments.drift),
        saves: arguments.output.is_some(),
    };
    let found = trim(document, &options, &goal)?;
    tell_warnings(&found.warnings);
    if arguments.json {
        print_json(&found)?;
    } else {
        print(summary(&found))?;
    }
    if let Some(path) = &arguments.output
        && let Some(state) = &found.state
    {
        let output = Claims::new(found.inputs).create(path)?;
        finish_all(vec![output.holding(state.to_text().into())])?;
    }
    Ok(ExitStatus::Done)
}
