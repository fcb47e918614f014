//! `blocktree verify`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{
    ExitStatus, Overrides, amount, catch_interrupt, print, quoted, split_list, stem, tell,
    tell_warnings,
};
use crate::foundation::diagnostic::{counted, printable};
use crate::runtime::sim::Error;
use crate::tools::trace::Claims;
use crate::tools::verify::{Conclusion, Progress, Task, verify};

/// A search tells how far it is this often.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.hide(true)))]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The signals or variables at which the model is cut, and which may take any value on each tick
    #[arg(long, value_name = "A,B")]
    inputs: Vec<String>,
    /// The time after which the search gives up
    #[arg(long, default_value = "30", value_parser = amount)]
    seconds: f64,
    /// The memory for states at which the search gives up
    #[arg(long, default_value = "1000")]
    megabytes: usize,
    /// The folder for a counterexample
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    catch_interrupt(&options.interrupt);
    let task = Task {
        model: &arguments.model,
        inputs: split_list(&arguments.inputs),
        seconds: arguments.seconds,
        megabytes: arguments.megabytes,
        folder: &arguments.out,
    };
    let mut told = Instant::now();
    let mut show = |Progress { states, safe_rows }| {
        if told.elapsed() >= PROGRESS_INTERVAL {
            told = Instant::now();
            tell(format_args!(
                "searching: {}, {} safe",
                counted(states, "state"),
                counted(safe_rows, "row")
            ));
        }
    };
    let verification = verify(document, &options, &task, &mut show)?;
    tell_warnings(&verification.warnings);
    print(printable(&verification.report))?;
    match verification.conclusion {
        Conclusion::Proved => Ok(ExitStatus::Done),
        Conclusion::Undecided => Ok(ExitStatus::RunFailed),
        Conclusion::Refuted(model) => {
            let path = arguments.out.join(format!("{}.counter.yaml", stem(&arguments.model)));
            Claims::new(verification.files).create(&path)?.whole(model)?;
            let path = quoted(&path.to_string_lossy());
            tell(format_args!("wrote {path}; `blocktree run {path} --html` shows it"));
            Ok(ExitStatus::Differs)
        }
    }
}
