//! Shows what a robot's tree did, from its log. Nothing is run: the model of mocks only lends its nodes.
//!
//! The library keeps a status until the node's parent resets it. The page shows what a node did on the
//! latest tick, as it does for a run. So each tick becomes a row, and a reset shows only if it is a halt.

use std::path::Path;

use crate::compiler::model::Outcome;
use crate::foundation::diagnostic::{Diagnostic, Sources};
use crate::foundation::syntax::btlog::Status;
use crate::foundation::syntax::number::brief;
use crate::language::read::btcpp::log::{RobotLog, Transition};
use crate::runtime::sim::{Compiled, Error, ErrorKind};
use crate::tools::view::{Replay, Statuses};

/// The time between two rows of a log that is too short to have a whole tick.
const USUAL_PERIOD: f64 = 0.01;

/// The row of each transition, and the time between two rows.
fn rows_of(log: &RobotLog) -> (Vec<u64>, f64) {
    let (ticks, period) = log.ticks().unwrap_or((Vec::new(), USUAL_PERIOD));
    let start = log.transitions.first().map_or(0.0, |first| first.seconds);
    let row_at = |seconds: f64| ((seconds - start) / period).round() as u64;
    let mut rows: Vec<_> = log.transitions.iter().map(|it| row_at(it.seconds)).collect();
    let mut first_free = 0;
    for tick in ticks {
        // Jitter must not put two ticks on one row, nor let the rows run away from the clock.
        let nearest = row_at(tick.seconds);
        let row = first_free.clamp(nearest, nearest + 1);
        rows[tick.changes].fill(row);
        first_free = row + 1;
    }
    for at in 1..rows.len() {
        rows[at] = rows[at].max(rows[at - 1]);
    }
    (rows, period)
}

fn outcome_of(Transition { from, to, .. }: &Transition) -> Option<Outcome> {
    match (from, to) {
        (_, Status::Running) => Some(Outcome::Running),
        (_, Status::Success) => Some(Outcome::Success),
        (_, Status::Failure) => Some(Outcome::Failure),
        (Status::Running, Status::Idle) => Some(Outcome::Halted),
        (_, Status::Idle) => None,
    }
}

pub fn replay(path: &Path, model: &Compiled) -> Result<Replay, Error> {
    let mut sources = Sources::default();
    let log = RobotLog::read(path, &mut sources)
        .map_err(|error| Error::new(ErrorKind::Input, &error, &sources))?;
    let (rows, period) = rows_of(&log);
    // The first lane is the `xml` node, which does what the log's root does.
    let lane_count = model.outputs.observables[0].lanes.len();
    let mut statuses = Statuses::new(lane_count);
    for (transition, &row) in log.transitions.iter().zip(&rows) {
        if transition.node + 1 >= lane_count {
            return Err(Diagnostic::plain("this log has more nodes than its tree").into());
        }
        let Some(outcome) = outcome_of(transition) else { continue };
        statuses.note(transition.node + 1, row, outcome);
        if transition.node == 0 {
            statuses.note(0, row, outcome);
        }
    }
    let notice = format!(
        "This is what the robot did. Times count from its first change, in ticks of {} s.",
        brief(period)
    );
    Replay::of_statuses(model, statuses, period, rows.last().copied().unwrap_or(0), notice)
}
