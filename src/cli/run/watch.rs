//! `blocktree run --watch`. It polls, which also sees editors that save by renaming.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::{Arguments, load, simulate};
use crate::cli::{ExitStatus, catch_interrupt, tell};

const POLL: Duration = Duration::from_millis(50);

type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub fn main(arguments: &Arguments) -> ExitStatus {
    let mut files: BTreeMap<PathBuf, Stamp> = [(arguments.model.clone(), None)].into();
    loop {
        // An editor may write a file in several steps.
        while files
            .iter_mut()
            .fold(false, |moves, (path, old)| (std::mem::replace(old, stamp(path)) != *old) | moves)
        {
            std::thread::sleep(POLL);
        }
        let options = arguments.options();
        catch_interrupt(&options.interrupt);
        let loaded = load(arguments, &options);
        for path in
            loaded.as_ref().map_or_else(|error| error.files().to_vec(), |model| model.inputs())
        {
            files.entry(path).or_insert_with_key(|path| stamp(path));
        }
        let saved = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                while !options.interrupt.load(Relaxed) {
                    if let Some((path, _)) = files.iter().find(|(path, old)| stamp(path) != **old) {
                        // A run that is still under way is out of date.
                        options.interrupt.store(true, Relaxed);
                        return Some(path.clone());
                    }
                    std::thread::sleep(POLL);
                }
                None
            });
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
