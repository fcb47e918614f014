//! `blocktree run --watch`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Arguments, load, simulate};
use crate::cli::{ExitStatus, catch_interrupt, tell};
use crate::foundation::watched::{POLL, Watched};

/// Waits for a file to be saved, and returns it. Gives `None` on Ctrl-C.
fn wait_for_change(watched: &Watched, interrupt: &AtomicBool) -> Option<PathBuf> {
    while !interrupt.load(Relaxed) {
        if let Some(path) = watched.changed().next() {
            // A run that is still under way is out of date.
            interrupt.store(true, Relaxed);
            return Some(path.clone());
        }
        std::thread::sleep(POLL);
    }
    None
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
        };
        let saved = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| wait_for_change(&watched, &options.interrupt));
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
