//! Shows a run that a host program steps.
//!
//! While a page is open, every row goes into a replay, and a thread of its own publishes that. While none is,
//! a step only reads a flag. A few times a second that flag asks for the present row, so that a page which
//! opens while the host pauses has something to show.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::{Feed, Server, Throttle};
use crate::runtime::sim::{Compiled, Error, Recorder, Run};
use crate::tools::trace::verdict::Judge;
use crate::tools::view::{Replay, watching_page};

/// The time between two pictures, and between two rows that are taken while nobody looks.
const FRAME: Duration = Duration::from_millis(40);
const SAMPLING: Duration = Duration::from_millis(100);
/// A browser gets this long to open the page.
const PATIENCE: Duration = Duration::from_secs(10);

/// Rows that follow each other without a gap.
struct Stretch {
    model: Arc<Compiled>,
    replay: Replay,
    serial: u64,
    last_row: f64,
    is_published: bool,
}

#[derive(Default)]
struct Shared {
    feed: Arc<Feed>,
    stretch: Mutex<Option<Stretch>>,
    is_watched: AtomicBool,
    wants_row: AtomicBool,
}

pub struct Onlooker {
    pub server: Server,
    shared: Arc<Shared>,
    title: String,
    /// A replay without rows, which is quicker to copy than to make, and the model that it is of.
    blank: (Arc<Compiled>, Replay),
    /// The rows between two looks at the flag, when the host asks for many at once.
    stride: f64,
}

impl Shared {
    fn stretch(&self) -> MutexGuard<'_, Option<Stretch>> {
        self.stretch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn publish(&self) {
        if let Some(stretch) = self.stretch().as_mut().filter(|stretch| !stretch.is_published) {
            self.feed.publish_run(stretch.serial, &stretch.replay.reel(&stretch.model), &());
            stretch.is_published = true;
        }
    }
}

/// Goes on for as long as the onlooker is there.
fn keep_publishing(shared: &Weak<Shared>) {
    let mut throttle = Throttle::new(Duration::ZERO);
    let mut sampled = Instant::now();
    while let Some(shared) = shared.upgrade() {
        let is_watched = shared.feed.is_watched();
        shared.is_watched.store(is_watched, Relaxed);
        if is_watched || sampled.elapsed() >= SAMPLING {
            shared.wants_row.store(true, Relaxed);
            sampled = Instant::now();
        }
        if is_watched && throttle.is_due() {
            throttle.show(|| shared.publish());
        }
        std::thread::sleep(FRAME);
    }
}

impl Onlooker {
    /// The run must be compiled for a replay.
    pub fn start(run: &mut Run, title: &str) -> Result<Self, Error> {
        let shared = Arc::new(Shared::default());
        let mut onlooker = Self {
            server: Server::start(0, watching_page(title), shared.feed.clone(), None)?,
            blank: (run.origin.clone(), Replay::new(&run.origin, title)?),
            title: title.to_owned(),
            stride: 1.0,
            shared,
        };
        onlooker.take_row(run)?;
        let shared = Arc::downgrade(&onlooker.shared);
        std::thread::spawn(move || keep_publishing(&shared));
        Ok(onlooker)
    }

    /// Waits for a page, so that it misses no row. It gives up after a while, or once the flag is set.
    pub fn wait_for_page(&self, interrupt: &AtomicBool) {
        let started = Instant::now();
        let is_over = || started.elapsed() > PATIENCE || interrupt.load(Relaxed);
        while !self.shared.is_watched.load(Relaxed) && !is_over() {
            std::thread::sleep(FRAME);
        }
    }

    /// How many rows the run may go on before it is [seen](Self::see) again.
    pub fn stride(&self) -> f64 {
        self.stride
    }

    /// Is told that the run has stepped, or was written to.
    pub fn see(&mut self, run: &mut Run) -> Result<(), Error> {
        if !self.shared.wants_row.load(Relaxed) && !run.is_finished() {
            /// A run that is quick needs no more to reach its full speed.
            const LONGEST_STRIDE: f64 = 65_536.0;
            self.stride = (2.0 * self.stride).min(LONGEST_STRIDE);
            return Ok(());
        }
        self.stride = 1.0;
        self.shared.wants_row.store(self.shared.is_watched.load(Relaxed), Relaxed);
        self.take_row(run)
    }

    /// Is told that the run has gone to another row or another model.
    pub fn see_anew(&mut self, run: &mut Run) -> Result<(), Error> {
        if let Some(stretch) = self.shared.stretch().as_mut() {
            stretch.last_row = f64::NAN;
        }
        self.see(run)
    }

    /// Is told of the error that has ended the run.
    pub fn see_fault(&self, fault: &Error) {
        if let Some(stretch) = self.shared.stretch().as_mut() {
            stretch.replay.conclude(&stretch.model, &fault.clone().into());
            stretch.is_published = false;
        }
    }

    fn take_row(&mut self, run: &mut Run) -> Result<(), Error> {
        let is_same_model = Arc::ptr_eq(&self.blank.0.outputs, &run.origin.outputs);
        if !is_same_model {
            self.blank = (run.origin.clone(), Replay::new(&run.origin, &self.title)?);
        }
        let row = run.row();
        let mut kept = self.shared.stretch();
        let serial = kept.as_ref().map_or(0, |old| old.serial) + 1;
        kept.take_if(|old| !is_same_model || !(old.last_row..=old.last_row + 1.0).contains(&row));
        let stretch = kept.get_or_insert_with(|| Stretch {
            model: run.origin.clone(),
            replay: self.blank.1.clone().starting_at(row),
            serial,
            last_row: f64::NAN,
            is_published: false,
        });
        stretch.replay.row(run)?;
        stretch.is_published = false;
        if std::mem::replace(&mut stretch.last_row, row) == row {
            return Ok(());
        }
        // The lines stay in the run, for its host to take.
        let said = run.lines.iter().rev().take_while(|line| line.row == row).count();
        for line in run.lines.range(run.lines.len() - said..) {
            stretch.replay.note(line);
        }
        if run.is_finished() {
            let outcome = Judge::without_references(&run.model).so_far(run, None);
            stretch.replay.conclude(&run.model, &outcome);
        }
        Ok(())
    }
}
