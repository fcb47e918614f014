//! The plots and the replay of a run, as `blocktree run` writes them.

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

use super::Model;
use super::tools::stem;
use crate::runtime::sim::{Compiled, Drawn, Error, Recorder, Run, SpokenLine};
use crate::tools::trace::Recording;
use crate::tools::trace::outcome::RunOutcome;
use crate::tools::view::{Figure, PictureFormat, Replay};

/// What can be drawn of a run.
#[derive(Clone)]
pub struct Pictures {
    model: Arc<Compiled>,
    figure: Figure,
    replay: Option<Replay>,
    last_row: f64,
    /// They take no more rows.
    has_ended: bool,
}

impl Model {
    /// As [`Model::record`], with the plots too, and with a replay if that is asked for.
    pub fn record_with_pictures(
        &self,
        every: NonZeroU64,
        with_replay: bool,
    ) -> Result<(Recording, Pictures), Error> {
        let (logbook, _) =
            self.log(every, if with_replay { Drawn::Replay } else { Drawn::Plots })?;
        Ok((logbook.recording, logbook.pictures.expect("they were asked for")))
    }
}

impl Pictures {
    /// All that this build can draw.
    pub(super) const MOST: Drawn = Drawn::Replay;

    /// The model must have been compiled for them.
    pub(super) fn new(model: &Arc<Compiled>, drawn: Drawn) -> Result<Option<Self>, Error> {
        if drawn == Drawn::Nothing {
            return Ok(None);
        }
        let stem = stem(model);
        let title = model.title(&stem);
        Ok(Some(Self {
            model: model.clone(),
            figure: Figure::new(model, title)?,
            replay: if drawn == Drawn::Replay { Some(Replay::new(model, title)?) } else { None },
            last_row: model.start_row(),
            has_ended: false,
        }))
    }

    pub(super) fn row(&mut self, run: &Run) -> Result<(), Error> {
        if self.has_ended {
            return Ok(());
        }
        self.last_row = run.row();
        if let Some(replay) = &mut self.replay {
            replay.row(run)?;
        }
        self.figure.row(run)
    }

    pub(super) fn note(&mut self, line: &SpokenLine) {
        if let Some(replay) = self.replay.as_mut().filter(|_| !self.has_ended) {
            replay.note(line);
        }
    }

    pub(super) fn end(&mut self, why: &str) {
        self.note(&SpokenLine {
            row: self.last_row,
            text: format!("The replay ends here: {why}."),
        });
        self.has_ended = true;
    }

    pub(super) fn conclude(&mut self, outcome: &RunOutcome) {
        let unknown = RunOutcome::default();
        if let Some(replay) = &mut self.replay {
            replay.conclude(&self.model, if self.has_ended { &unknown } else { outcome });
        }
    }

    /// Whether the model has anything to plot.
    pub fn has_plots(&self) -> bool {
        !self.figure.is_empty()
    }

    /// The model's `plots`, as a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        self.figure.draw(&self.model, PictureFormat::Png)
    }

    /// The same as SVG.
    pub fn svg(&self) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.figure.draw(&self.model, PictureFormat::Svg)?).into())
    }

    /// The page that replays the run, if that was asked for.
    pub fn replay(&self) -> Option<String> {
        self.replay.as_ref().map(|replay| replay.html(&self.model))
    }
}

impl fmt::Debug for Pictures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Pictures").finish_non_exhaustive()
    }
}
