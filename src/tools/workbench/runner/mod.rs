//! Runs the model on a thread of its own, and shows the run as it grows. Each job cancels the one before.

mod logged;
mod paced;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde::Serialize;

use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{FileCache, Location, true_path};
use crate::runtime::sim::{Compiled, Error, Input, Options, Recorder, Run, SpokenLine};
use crate::tools::serve::{Feed, Throttle};
use crate::tools::service::{Address, Analysis, Place};
use crate::tools::trace::verdict::Judge;
use crate::tools::view::Replay;
pub use paced::Steering;

/// A run that takes longer than this is shown while it grows, this often.
const STREAMING: Duration = Duration::from_millis(120);
/// The same for a run that the clock paces.
const PACED_STREAMING: Duration = Duration::from_millis(40);

/// The FMUs whose code the user has allowed to be loaded.
#[derive(Clone)]
pub enum Consent {
    ToAll,
    To(Vec<PathBuf>),
}

pub struct Job {
    pub model: PathBuf,
    pub cache: FileCache,
    pub options: Options,
    pub analysis: Arc<Analysis>,
    pub revision: u64,
    pub consent: Consent,
    /// The model's seconds in each of the clock's, if that is to pace the run.
    pub speed: Option<f64>,
    /// A robot's log, which is shown in place of a run.
    pub log: Option<PathBuf>,
}

struct Order {
    job: Job,
    serial: u64,
    steerings: Receiver<Steering>,
}

pub struct Runner {
    orders: Sender<Order>,
    /// The number of the latest job.
    pub serial: u64,
    /// What stops that job, and what steers it.
    interrupt: Arc<AtomicBool>,
    steerings: Option<Sender<Steering>>,
}

/// What the page is told of a run, beside its rows.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct About {
    revision: u64,
    is_trial: bool,
    is_paced: bool,
}

/// Why a job gave no run, or none to the end.
#[derive(Serialize)]
struct Obstacle {
    serial: u64,
    revision: u64,
    problems: Vec<RunProblem>,
    /// The FMUs that wait for the user's word.
    fmus: Vec<PathBuf>,
}

#[derive(Serialize)]
struct RunProblem {
    message: String,
    hint: Option<String>,
    address: Option<Address>,
}

/// Takes the rows of a run, and shows them now and then.
struct Showing<'a> {
    feed: &'a Feed,
    model: &'a Compiled,
    serial: u64,
    about: About,
    replay: Replay,
    throttle: Throttle,
}

impl Showing<'_> {
    fn show(&mut self) {
        let Self { feed, model, serial, about, replay, throttle } = self;
        throttle.show(|| feed.publish_run(*serial, &replay.reel(model), about));
    }
}

impl Recorder for Showing<'_> {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.replay.row(run)?;
        if self.throttle.is_due() && self.feed.is_watched() {
            self.show();
        }
        Ok(())
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: SpokenLine) {
        self.replay.note(&line);
    }
}

impl Order {
    fn is_cancelled(&self) -> bool {
        self.job.options.check_interrupt().is_err()
    }

    fn address_at(&self, Location { file, line, column }: &Location) -> Option<Address> {
        let sources = self.job.analysis.sources();
        let text = sources.text(sources.find(file.as_ref())?);
        let above: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let start = above + text[above..].char_indices().nth(column - 1)?.0;
        let end = text.ceil_char_boundary(start + 1);
        self.job.analysis.address_at(&Place { file: true_path(file.as_ref()), range: start..end })
    }

    fn tell(&self, feed: &Feed, error: Option<&Error>, fmus: Vec<PathBuf>) {
        let mut problems = Vec::new();
        for detail in error.iter().flat_map(|error| error.details()) {
            problems.push(RunProblem {
                message: detail.message.clone(),
                hint: detail.hint.clone(),
                address: detail.places.iter().find_map(|place| self.address_at(place)),
            });
        }
        let revision = self.job.revision;
        feed.publish("obstacle", &Obstacle { serial: self.serial, revision, problems, fmus });
    }

    fn fmus_without_consent(&self, model: &Compiled) -> Vec<PathBuf> {
        let Consent::To(allowed) = &self.job.consent else { return Vec::new() };
        let paths = model.outputs.imports.iter().flatten().map(|import| import.fmu.path.clone());
        paths.filter(|path| !allowed.contains(path)).collect()
    }

    fn carry_out(&self, feed: &Feed) -> Result<(), Error> {
        let Job { model: path, cache, options, revision, speed, .. } = &self.job;
        let is_paced = speed.is_some();
        let requests = Requests {
            plots: true,
            nodes: true,
            reasons: true,
            names: is_paced,
            ..Requests::default()
        };
        let model = Compiled::load_with(cache.clone(), Input::File(path), options, &requests)?;
        let about = About { revision: *revision, is_trial: !options.params.is_empty(), is_paced };
        if let Some(log) = &self.job.log {
            // It is the same run for as long as it has the same tree.
            feed.publish_run(*revision, &logged::replay(log, &model)?.reel(&model), &about);
            self.tell(feed, None, Vec::new());
            return Ok(());
        }
        let fmus = self.fmus_without_consent(&model);
        if !fmus.is_empty() {
            self.tell(feed, None, fmus);
            return Ok(());
        }

        let mut run = Run::start(&model)?;
        let mut showing = Showing {
            feed,
            model: &model,
            serial: self.serial,
            about,
            replay: Replay::new(&model, model.title(""))?.up_to(model.outputs.settings.last_row),
            throttle: Throttle::new(if is_paced { PACED_STREAMING } else { STREAMING }),
        };
        let outcome = if let Some(speed) = *speed {
            let ending = paced::drive(&mut run, speed, &self.steerings, &mut showing);
            Judge::without_references(&model).conclude(&mut run, ending, None, &mut showing)
        } else {
            let mut outcome = Judge::new(&model, &mut cache.clone()).run(&mut run, 1, &mut showing);
            outcome.add_values(&run)?;
            outcome
        };
        options.check_interrupt()?;
        showing.replay.conclude(&model, &outcome);
        showing.show();
        outcome.fault.map_or(Ok(()), Err)
    }
}

impl Runner {
    pub fn start(feed: Arc<Feed>) -> Self {
        let (orders, waiting) = channel::<Order>();
        std::thread::spawn(move || {
            for order in waiting.iter().filter(|order| !order.is_cancelled()) {
                // A defect that one model brings out must not end the runs of all later ones.
                let outcome = catch_unwind(AssertUnwindSafe(|| order.carry_out(&feed)));
                let defect =
                    |_| Err(Error::input("blocktree has a defect; its terminal tells more"));
                if let Err(error) = outcome.unwrap_or_else(defect)
                    && !order.is_cancelled()
                {
                    order.tell(&feed, Some(&error), Vec::new());
                }
            }
        });
        Self { orders, serial: 0, interrupt: Arc::default(), steerings: None }
    }

    pub fn cancel(&mut self) {
        self.interrupt.store(true, Ordering::Relaxed);
        self.steerings = None;
    }

    pub fn run(&mut self, job: Job) {
        self.cancel();
        let (sender, steerings) = channel();
        self.serial += 1;
        self.interrupt = job.options.interrupt.clone();
        self.steerings = Some(sender);
        self.orders.send(Order { job, serial: self.serial, steerings }).expect("the runner waits");
    }

    pub fn steer(&self, steering: Steering) {
        if let Some(steerings) = &self.steerings {
            // A run that has just ended takes no more.
            let _ = steerings.send(steering);
        }
    }
}
