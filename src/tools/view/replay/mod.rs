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
mod page;
mod track;

use cast::ReplayCast;
use close_ups::CloseUps;
use contents::{Contents, Remark};
use track::Track;

use crate::compiler::model::{Outcome, ShownId};
use crate::foundation::diagnostic::counted;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Error, Recorder, Run, SpokenLine};
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::view::curves::TimeCurve;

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
    Status,
    /// It is kept only on the rows where a status of its tree changes.
    Reason,
}

pub struct Replay {
    contents: Contents,
    /// For each cast, for each of its agents, one for each feed.
    tracks: Vec<Track>,
    /// The numbers of the tracks of values, and what they hold on the present row.
    value_tracks: Vec<usize>,
    values: Vec<f64>,
    close_ups: CloseUps,
    /// For each feed of `contents.plotted`, its peaks, which thinning would miss.
    peaks: Vec<TimeCurve>,
    value_bytes: usize,
    status_bytes: usize,
    reason_bytes: usize,
    lines: usize,
}

impl Replay {
    pub fn new(model: &Compiled, title: &str) -> Self {
        let contents = Contents::of(model, title);
        let feeds =
            || contents.casts.iter().flat_map(|cast| cast.agents.iter().flat_map(|_| &cast.feeds));
        let values = feeds().enumerate().filter(|(_, feed)| feed.0 == Feed::Value);
        let value_tracks: Vec<_> = values.map(|(track, _)| track).collect();
        Self {
            tracks: vec![Track::default(); feeds().count()],
            close_ups: CloseUps::new(model, value_tracks.len()),
            peaks: contents.plotted.iter().map(|_| TimeCurve::default()).collect(),
            contents,
            value_tracks,
            values: Vec::new(),
            value_bytes: 0,
            status_bytes: 0,
            reason_bytes: 0,
            lines: 0,
        }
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

    /// Marks the checks that failed, or else the error that ended the run.
    pub fn conclude(&mut self, model: &Compiled, outcome: &RunOutcome) {
        let last = self.contents.last_row as f64;
        let failures = &mut self.contents.failures;
        if let Some(error) = &outcome.fault {
            failures.push(Remark { row: last, text: error.to_string() });
        }
        for violation in outcome.violations() {
            let row = violation.row.map_or(last, |row| row - model.start_row()).clamp(0.0, last);
            failures.push(Remark { row, text: violation.diagnostic.render(model.sources()) });
        }
    }

    pub fn html(mut self, model: &Compiled) -> String {
        let Contents { stride, last_row, last_reason_row, .. } = self.contents;
        if stride > 1 {
            let rows = self.close_ups.take_rows();
            for (at, &track) in self.value_tracks.iter().enumerate() {
                let values = rows.iter().map(|(&row, values)| (row, values[at]));
                self.tracks[track] = self.tracks[track].with_rows(stride, values);
            }
            self.contents.close_rows = rows.into_keys().collect();
        }
        let curves: Vec<_> = (0..self.peaks.len()).map(|at| self.curve(at)).collect();
        self.tracks.extend(curves);
        let time = |row: u64| exact(model.clock.time(model.start_row() + row as f64));
        let notices = &mut self.contents.notices;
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
        page::html(&self.contents, &self.tracks)
    }

    /// A plotted value with its peaks. It is empty, and not needed, if no row was dropped.
    fn curve(&self, at: usize) -> Track {
        let Contents { stride, ref plotted, .. } = self.contents;
        if stride == 1 {
            return Track::default();
        }
        let peaks = self.peaks[at].points().into_iter().map(|(row, value)| (row as u64, value));
        self.tracks[plotted[at]].with_rows(stride, peaks)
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
                        Feed::Status => {
                            self.status_bytes +=
                                track.push(row, status_code(run, shown, agent, *period))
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

/// 0 for a node that was not ticked.
fn status_code(run: &Run, latest: ShownId, agent: usize, period: f64) -> f64 {
    run.outcome(latest, agent, period).map_or(0, |outcome: Outcome| outcome as u8).into()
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
        let own = &self.contents.casts[0].feeds;
        for (&feed, peaks) in self.contents.plotted.iter().zip(&mut self.peaks) {
            peaks.push((row as f64, run.get(own[feed].1, 0)));
        }
        if row.is_multiple_of(stride) {
            for (&track, &value) in self.value_tracks.iter().zip(&self.values) {
                self.value_bytes += self.tracks[track].push(row, value);
            }
        }
        self.contents.last_row = row;
        let is_full = self.value_bytes > MOST_VALUE_BYTES || row / stride > MOST_KEPT_ROWS;
        if is_full && row > 0 && row.is_multiple_of(2 * stride) && !run.is_finished() {
            self.thin();
        }
        Ok(())
    }
}
