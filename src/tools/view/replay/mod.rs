//! One self-contained page that replays a run.
//!
//! Values are thinned to each 2nd, 4th, ... row as the run grows, but for the rows around failures.
//! Statuses never are, nor what the tree read on the rows where one changed.
//!
//! Those are the *reasons*. For a replay, each condition of a tree stores its value, and those of the
//! names in it, as it is read. `page/src/reasons.js` works out from the statuses which of them decided.

mod cast;
mod close_ups;
mod contents;
mod given;
mod page;
mod plots;
mod track;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use cast::ReplayCast;
use close_ups::CloseUps;
use contents::{Check, Contents, Remark};
pub use given::Statuses;
pub use page::{watching_page, workbench_page};
use plots::{Plots, ReplayPanel};
use track::{Track, push_leb128};

use crate::compiler::model::{Outcome, ShownId};
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Error, Recorder, Run, SpokenLine};
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::trace::verdict::Judgement;

const MOST_KEPT_ROWS: u64 = 50_000;
const MOST_VALUE_BYTES: usize = 40 << 20;
/// The page ends where statuses take more than this.
const MOST_STATUS_BYTES: usize = 64 << 20;
const MOST_REASON_BYTES: usize = 24 << 20;
const MOST_LINES: usize = 5000;

/// Where a track comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feed {
    Value,
    Status {
        latest_end: Option<ShownId>,
    },
    /// It is kept only on the rows where a status of its tree changes.
    Reason,
}

/// A run as the page reads it.
pub struct Reel {
    pub contents: Box<RawValue>,
    /// Each track after its length.
    pub tracks: Vec<u8>,
}

#[derive(Clone)]
pub struct Replay {
    contents: Contents,
    /// For each cast, for each of its agents, one for each feed.
    tracks: Vec<Track>,
    /// The numbers of the tracks of values, and what they hold on the present row.
    value_tracks: Vec<usize>,
    values: Vec<f64>,
    close_ups: CloseUps,
    plots: Plots,
    value_bytes: usize,
    status_bytes: usize,
    reason_bytes: usize,
    lines: usize,
}

impl Replay {
    pub fn new(model: &Compiled, title: &str) -> Result<Self, Error> {
        let (contents, plots) = Contents::of(model, title)?;
        let feeds =
            || contents.casts.iter().flat_map(|cast| cast.agents.iter().flat_map(|_| &cast.feeds));
        let values = feeds().enumerate().filter(|(_, feed)| feed.0 == Feed::Value);
        let value_tracks: Vec<_> = values.map(|(track, _)| track).collect();
        Ok(Self {
            tracks: vec![Track::default(); feeds().count()],
            close_ups: CloseUps::new(model, value_tracks.len()),
            plots,
            contents,
            value_tracks,
            values: Vec::new(),
            value_bytes: 0,
            status_bytes: 0,
            reason_bytes: 0,
            lines: 0,
        })
    }

    /// For a run that is joined late. It must have no rows yet.
    pub fn starting_at(mut self, row: f64) -> Self {
        self.contents.first_row = row as u64;
        self
    }

    /// While the run grows, its axis of time is to reach this row already.
    pub fn up_to(mut self, row: f64) -> Self {
        self.contents.end_row = row as u64 - self.contents.first_row;
        self
    }

    fn thin(&mut self) {
        self.contents.stride *= 2;
        self.value_bytes = 0;
        for &track in &self.value_tracks {
            self.tracks[track] = self.tracks[track].thinned(self.contents.stride);
            self.value_bytes += self.tracks[track].bytes.len();
        }
    }

    pub fn note(&mut self, line: &SpokenLine) {
        self.lines += 1;
        if self.lines <= MOST_LINES {
            self.contents.lines.push(Remark {
                row: line.row - self.contents.first_row as f64,
                text: line.text.clone(),
            });
        }
    }

    /// Takes the verdicts and the results, or else the error that ended the run.
    pub fn conclude(&mut self, model: &Compiled, outcome: &RunOutcome) {
        let contents = &mut self.contents;
        contents.is_finished = true;
        contents.end_row = contents.last_row;
        let last = contents.last_row as f64;
        if let Some(error) = &outcome.fault {
            contents.failures.push(Remark { row: last, text: error.to_string() });
        }
        for (check, verdict) in outcome.verdicts.iter().enumerate() {
            if let Judgement::Skipped = verdict {
                continue;
            }
            let has_passed = verdict.violation().is_none();
            contents.checks.push(Check { text: model.check_text(check), has_passed });
            let Some(violation) = verdict.violation() else { continue };
            let row = match violation.time {
                Some(time) => model.clock.steps(time).ceil() - contents.first_row as f64,
                None => last,
            };
            let text = violation.diagnostic.render(model.sources());
            contents.failures.push(Remark { row: row.clamp(0.0, last), text });
        }
        for (column, &value) in model.outputs.results.iter().zip(&outcome.results) {
            contents.results.push((column.name.clone(), model.brief(column, value)));
        }
        contents.warnings = outcome.warnings.iter().map(ToString::to_string).collect();
    }

    /// What the page lacks of the run.
    fn notices(&self, model: &Compiled) -> Vec<String> {
        let Contents { stride, first_row, last_row, last_reason_row, .. } = self.contents;
        let time = |row: u64| exact(model.clock.time((first_row + row) as f64));
        let mut notices = self.contents.cuts.clone();
        if stride > 1 {
            notices.push(format!(
                "This run is thinned: values are kept for one row in {stride} and around each check's \
                 first failure, and held in between. Every change of status is kept, and so are the \
                 peaks of the plots against time."
            ));
        }
        if self.status_bytes > MOST_STATUS_BYTES {
            let end = time(last_row);
            notices.push(format!(
                "This page ends at t = {end}, since statuses change too often to keep more."
            ));
        }
        if last_reason_row < last_row {
            let end = time(last_reason_row);
            notices.push(format!(
                "The values behind changes of status are kept only up to t = {end}."
            ));
        }
        if self.lines > MOST_LINES {
            let all = counted(self.lines, "message");
            notices.push(format!("Only the first {MOST_LINES} of {all} are shown."));
        }
        notices
    }

    /// The run as far as it has come.
    pub fn reel(&self, model: &Compiled) -> Reel {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Told<'a> {
            #[serde(flatten)]
            contents: &'a Contents,
            /// The rows whose values are kept beside each `stride`th.
            close_rows: Vec<u64>,
            notices: Vec<String>,
            panels: Vec<ReplayPanel>,
        }

        let stride = self.contents.stride;
        let mut tracks: Vec<_> = self.tracks.iter().map(Cow::Borrowed).collect();
        let mut close_rows = Vec::new();
        if stride > 1 {
            let rows = self.close_ups.rows();
            for (at, &track) in self.value_tracks.iter().enumerate() {
                let values = rows.iter().map(|(&row, values)| (row, values[at]));
                tracks[track] = Cow::Owned(self.tracks[track].with_rows(stride, values));
            }
            close_rows.extend(rows.keys());
        }
        let panels = self.plots.describe(|feed, points| {
            if stride == 1 {
                return None;
            }
            let row_of = |time| model.clock.steps(time).round() as u64 - self.contents.first_row;
            let peaks = points.iter().map(|&(time, value)| (row_of(time), value));
            tracks.push(Cow::Owned(tracks[feed].with_rows(stride, peaks)));
            Some(tracks.len() - 1)
        });

        let notices = self.notices(model);
        let told = Told { contents: &self.contents, close_rows, notices, panels };
        let mut bytes = Vec::new();
        for track in tracks {
            push_leb128(&mut bytes, track.bytes.len() as u64);
            bytes.extend(&track.bytes);
        }
        Reel { contents: to_raw_value(&told).expect("its keys are text"), tracks: bytes }
    }

    pub fn html(&self, model: &Compiled) -> String {
        page::replay(&self.contents.title, &self.reel(model))
    }

    /// Keeps the statuses and their reasons, and leaves the values in `self.values`.
    fn read(&mut self, run: &Run, row: u64) {
        let has_reasons = self.reason_bytes <= MOST_REASON_BYTES;
        let mut rest = &mut self.tracks[..];
        self.values.clear();
        for ReplayCast { agents, feeds, period, .. } in &self.contents.casts {
            for &agent in agents {
                let tracks = rest.split_off_mut(..feeds.len()).expect("each feed has a track");
                let bytes_before = self.status_bytes;
                for (&(feed, shown), track) in feeds.iter().zip(&mut *tracks) {
                    match feed {
                        Feed::Value => self.values.push(run.get(shown, agent)),
                        Feed::Status { latest_end } => {
                            let code = status_code(run, shown, latest_end, agent, *period);
                            self.status_bytes += track.push(row, code);
                        }
                        Feed::Reason => {}
                    }
                }
                if has_reasons && self.status_bytes > bytes_before {
                    let reasons =
                        feeds.iter().zip(tracks).filter(|(feed, _)| feed.0 == Feed::Reason);
                    for (&(_, shown), track) in reasons {
                        self.reason_bytes += track.push(row, run.get(shown, agent));
                    }
                }
            }
        }
        if has_reasons {
            self.contents.last_reason_row = row;
        }
    }
}

/// A status as its track holds it. If another outcome ended the node earlier in the same tick, that one
/// is added, times [`Outcome::SPAN`].
fn code_of(outcome: Outcome, latest_end: Option<Outcome>) -> f64 {
    let earlier_end = latest_end.filter(|&end| end != outcome).map_or(0, |end| end as u8);
    f64::from(outcome as u8) + Outcome::SPAN * f64::from(earlier_end)
}

/// 0 for a node that was not ticked.
fn status_code(
    run: &Run,
    latest: ShownId,
    latest_end: Option<ShownId>,
    agent: usize,
    period: f64,
) -> f64 {
    let Some(outcome) = run.outcome(latest, agent, period) else { return 0.0 };
    code_of(outcome, latest_end.and_then(|end| run.outcome(end, agent, period)))
}

impl Recorder for Replay {
    /// It needs every row.
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        if self.status_bytes > MOST_STATUS_BYTES {
            return Ok(());
        }
        let row = run.row() as u64 - self.contents.first_row;
        let stride = self.contents.stride;
        self.read(run, row);
        self.close_ups.note(run, row, &self.values);
        self.plots.row(run);
        if row.is_multiple_of(stride) {
            for (&track, &value) in self.value_tracks.iter().zip(&self.values) {
                self.value_bytes += self.tracks[track].push(row, value);
            }
        }
        self.contents.last_row = row;
        self.contents.end_row = self.contents.end_row.max(row);
        let is_full = self.value_bytes > MOST_VALUE_BYTES || row / stride > MOST_KEPT_ROWS;
        if is_full && row > 0 && row.is_multiple_of(2 * stride) && !run.is_finished() {
            self.thin();
        }
        Ok(())
    }
}
