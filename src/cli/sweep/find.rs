//! `blocktree sweep --find`.

use std::path::Path;

use super::super::progress::Progress;
use super::super::{ExitStatus, tell};
use super::Arguments;
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Error, Options};
use crate::tools::sweep::{Finding, Sweep, WarningDigest, cells, push_row};
use crate::tools::trace::Output;

pub fn main(
    arguments: &Arguments,
    sweep: &Sweep,
    options: &Options,
    budget: u64,
    path: &Path,
) -> Result<ExitStatus, Error> {
    let mut table = Output::create(path)?;
    let mut progress = Progress::new(budget);
    let finding = sweep.find(&mut |done| progress.set(done));
    progress.clear();
    let Finding { runs, failure, closest } = finding?;
    let mut warned = WarningDigest::default();
    push_row(&mut table.buffer, &cells(sweep.header()));
    for run in &runs {
        push_row(&mut table.buffer, &run.row);
        warned.add(run);
    }
    let count = counted(runs.len(), "run");
    tell(format_args!(
        "wrote {count} to {}, in {:.3} s",
        table.finish()?.display(),
        progress.started.elapsed().as_secs_f64()
    ));
    arguments.report_warnings(sweep, options, &warned);
    let command = |run: usize| arguments.command_for(sweep, options, &runs[run].row);
    match (failure, closest) {
        (Some([first, nearest]), _) => {
            let [.., error, check, _] = &runs[nearest].row[..] else {
                unreachable!("a search has margins")
            };
            let what = if error.text().is_empty() {
                format!("`{check}` fails")
            } else {
                format!("it ends in an error: {error}")
            };
            let cut_short =
                if runs.len() as u64 == budget { ", as far as the runs reached" } else { "" };
            tell(format_args!(
                "run {} failed, and was moved toward the model's own values{cut_short}; there {what}\nto repeat the failure:\n  {}",
                first + 1,
                command(nearest)
            ));
        }
        (None, Some((run, check))) => tell(format_args!(
            "no failure in {count}; the closest call had a margin of {} on `{}`\nto repeat it:\n  {}",
            brief(runs[run].margins[check]),
            sweep.model.check_text(check),
            command(run)
        )),
        (None, None) => tell(format_args!(
            "no failure in {count}; no check's margin differed from run to run, so none was a \
             closer call than another"
        )),
    }
    Ok(if failure.is_some() { ExitStatus::Differs } else { ExitStatus::Done })
}
