//! `blocktree run --watch`. It polls, which also sees editors that save by renaming.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use super::{Arguments, load, simulate};
use crate::cli::{ExitStatus, catch_interrupt, tell};

const POLL: Duration = Duration::from_millis(50);

/// When a file was last changed, and its size, if it exists.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// The files that the model has read, as they were when it was last loaded.
#[derive(Default)]
struct Watched(BTreeMap<PathBuf, Stamp>);

impl Watched {
    fn add(&mut self, paths: &[PathBuf]) {
        for path in paths {
            self.0.entry(path.clone()).or_insert_with(|| stamp(path));
        }
    }

    fn changed(&self) -> Option<&PathBuf> {
        self.0.keys().find(|&path| stamp(path) != self.0[path])
    }

    /// Waits until no file changes any more, since an editor may write one in several steps.
    fn settle(&mut self) {
        while self.changed().is_some() {
            for (path, old) in &mut self.0 {
                *old = stamp(path);
            }
            std::thread::sleep(POLL);
        }
    }

    /// Waits for a file to be saved, and returns it. Gives `None` on Ctrl-C.
    fn wait_for_change(&self, interrupt: &AtomicBool) -> Option<PathBuf> {
        while !interrupt.load(Relaxed) {
            if let Some(path) = self.changed() {
                // A run that is still under way is out of date.
                interrupt.store(true, Relaxed);
                return Some(path.clone());
            }
            std::thread::sleep(POLL);
        }
        None
    }
}

pub fn main(arguments: &Arguments) -> ExitStatus {
    let mut watched = Watched::default();
    watched.add(std::slice::from_ref(&arguments.model));
    loop {
        watched.settle();
        let options = arguments.options();
        catch_interrupt(&options.interrupt);
        let loaded = load(arguments, &options);
        match &loaded {
            Ok(model) => watched.add(&model.inputs()),
            Err(error) => watched.add(error.files()),
        }
        let saved = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| watched.wait_for_change(&options.interrupt));
            if let Err(error) = loaded.and_then(|model| simulate(arguments, &model)) {
                tell(error);
            }
            if !options.interrupt.load(Relaxed) {
                tell("watching for changes; Ctrl-C ends it");
            }
            watcher.join().ok().flatten()
        });
        let Some(path) = saved else { return ExitStatus::Interrupted };
        tell(format_args!("\n{} was saved", path.display()));
    }
}
