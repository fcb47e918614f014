//! One self-contained page that replays a run.
//!
//! Values are thinned to each 2nd, 4th, ... row as the run grows. Statuses never are.

mod contents;
mod page;
mod track;

use contents::{Contents, Remark, ReplayCast};
use track::Track;

use crate::diagnostic::counted;
use crate::model::{Outcome, ShownId};
use crate::sim::{Compiled, Error, Recorder, Run, SpokenLine};
use crate::syntax::number::exact;
use crate::trace::outcome::RunOutcome;

const MOST_KEPT_ROWS: u64 = 50_000;
const MOST_VALUE_BYTES: usize = 40 << 20;
/// The page ends where statuses take more than this.
const MOST_STATUS_BYTES: usize = 64 << 20;
const MOST_LINES: usize = 5000;

/// Where a track comes from.
#[derive(Clone, Copy)]
enum Feed {
    Value(ShownId),
    /// A value in single precision, which is enough to look at a crowd.
    Rough(ShownId),
    Status(ShownId),
}

pub struct Replay {
    contents: Contents,
    /// For each cast, for each of its agents, one for each feed.
    tracks: Vec<Track>,
    value_bytes: usize,
    status_bytes: usize,
    lines: usize,
}

impl Replay {
    pub fn new(model: &Compiled, title: &str) -> Self {
        let contents = Contents::of(model, title);
        let count = contents.casts.iter().map(|cast| cast.agents.len() * cast.feeds.len()).sum();
        Self {
            contents,
            tracks: vec![Track::default(); count],
            value_bytes: 0,
            status_bytes: 0,
            lines: 0,
        }
    }

    fn thin(&mut self) {
        self.contents.stride *= 2;
        let feeds = self
            .contents
            .casts
            .iter()
            .flat_map(|cast| cast.agents.iter().flat_map(|_| &cast.feeds));
        self.value_bytes = 0;
        for (track, _) in
            self.tracks.iter_mut().zip(feeds).filter(|(_, feed)| !matches!(feed, Feed::Status(_)))
        {
            *track = track.thinned(self.contents.stride);
            self.value_bytes += track.bytes.len();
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
        let fault = outcome.fault.iter().map(|error| Remark { row: last, text: error.to_string() });
        let violations = outcome.violations().map(|violation| Remark {
            row: violation.row.map_or(last, |row| row - model.start_row()).clamp(0.0, last),
            text: violation.diagnostic.render(model.sources()),
        });
        self.contents.failures = fault.chain(violations).collect();
    }

    pub fn html(mut self, model: &Compiled) -> String {
        let Contents { stride, last_row, .. } = self.contents;
        let notices = [
            (stride > 1).then(|| format!("This run is thinned: values are kept for one row in {stride}, and held in between. Every change of status is kept.")),
            (self.status_bytes > MOST_STATUS_BYTES).then(|| {
                format!("This page ends at t = {}, since statuses change too often to keep more.", exact(model.clock.time(model.start_row() + last_row as f64)))
            }),
            (self.lines > MOST_LINES).then(|| format!("Only the first {MOST_LINES} of {} are shown.", counted(self.lines, "message"))),
        ];
        self.contents.notices.extend(notices.into_iter().flatten());
        page::html(&self.contents, &self.tracks)
    }
}

impl Recorder for Replay {
    /// It needs every row.
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        if self.status_bytes > MOST_STATUS_BYTES {
            return Ok(());
        }
        let (row, stride, mut tracks) = (
            run.row() as u64 - self.contents.first_row,
            self.contents.stride,
            self.tracks.iter_mut(),
        );
        let is_kept = row.is_multiple_of(stride) || run.is_finished();
        for ReplayCast { agents, feeds, period, .. } in &self.contents.casts {
            for &agent in agents {
                for (&feed, track) in feeds.iter().zip(&mut tracks) {
                    match feed {
                        Feed::Status(latest) => {
                            let code = run
                                .outcome(latest, agent, *period)
                                .map_or(0, |outcome: Outcome| outcome as u8);
                            self.status_bytes += track.push(row, f64::from(code));
                        }
                        _ if !is_kept => {}
                        Feed::Value(value) => {
                            self.value_bytes += track.push(row, run.get(value, agent))
                        }
                        Feed::Rough(value) => {
                            self.value_bytes +=
                                track.push(row, f64::from(run.get(value, agent) as f32))
                        }
                    }
                }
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
