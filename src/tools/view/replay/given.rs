//! A replay of statuses that come from outside, with no run and so with no values.

use super::track::Track;
use super::{Replay, code_of};
use crate::compiler::model::Outcome;
use crate::ir::Clock;
use crate::runtime::sim::{Compiled, Error};

/// What a node has done on the latest row on which it did anything.
#[derive(Clone, Copy)]
struct Latest {
    row: u64,
    outcome: Outcome,
    end: Option<Outcome>,
}

#[derive(Clone, Default)]
struct History {
    track: Track,
    latest: Option<Latest>,
}

impl History {
    /// Writes the latest row down. An end shows for that row alone, if the node does nothing on the next.
    fn close(&mut self, next_row: u64) {
        let Some(Latest { row, outcome, end }) = self.latest.take() else { return };
        self.track.push(row, code_of(outcome, end));
        if next_row > row + 1 {
            let lasting = if outcome == Outcome::Running { code_of(outcome, None) } else { 0.0 };
            self.track.push(row + 1, lasting);
        }
    }
}

/// One history for each lane of a model's tree.
pub struct Statuses(Vec<History>);

impl Statuses {
    pub fn new(lanes: usize) -> Self {
        Self(vec![History::default(); lanes])
    }

    /// The rows must come in order.
    pub fn note(&mut self, lane: usize, row: u64, outcome: Outcome) {
        let history = &mut self.0[lane];
        if history.latest.is_some_and(|latest| latest.row < row) {
            history.close(row);
        }
        let mut end = history.latest.and_then(|latest| latest.end);
        if outcome != Outcome::Running {
            end = Some(outcome);
        }
        history.latest = Some(Latest { row, outcome, end });
    }
}

impl Replay {
    /// The model must have no groups and no machines, as is so with one around XML.
    pub fn of_statuses(
        model: &Compiled,
        statuses: Statuses,
        dt: f64,
        last_row: u64,
        notice: String,
    ) -> Result<Self, Error> {
        let mut replay = Self::new(model, model.title(""))?;
        let contents = &mut replay.contents;
        contents.step = Clock::new(dt).fraction();
        contents.last_row = last_row;
        contents.end_row = last_row;
        contents.last_reason_row = last_row;
        contents.is_finished = true;
        contents.cuts = vec![notice];
        let feeds = contents.casts[0].keep_only_statuses();
        for (feed, mut history) in feeds.into_iter().zip(statuses.0) {
            history.close(last_row + 1);
            replay.tracks[feed] = history.track;
        }
        Ok(replay)
    }
}
