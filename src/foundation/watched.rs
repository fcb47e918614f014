//! Notices that files have changed. It polls, which also sees editors that save by renaming.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The time between two looks.
pub const POLL: Duration = Duration::from_millis(30);

const MOST_POLLS_TO_SETTLE: usize = 10;

/// When a file was last changed, and its size, if it exists.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Files, as they were when they were added or had last settled.
#[derive(Default)]
pub struct Watched(BTreeMap<PathBuf, Stamp>);

impl Watched {
    /// Returns whether any of them is new.
    pub fn add(&mut self, paths: &[PathBuf]) -> bool {
        let known = self.0.len();
        for path in paths {
            self.0.entry(path.clone()).or_insert_with(|| stamp(path));
        }
        self.0.len() > known
    }

    pub fn changed(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys().filter(|&path| stamp(path) != self.0[path])
    }

    /// Waits until no file changes any more, since an editor may write one in several steps. A log
    /// never stops changing, so it does not wait long.
    pub fn settle(&mut self) {
        for _ in 0..MOST_POLLS_TO_SETTLE {
            if self.changed().next().is_none() {
                return;
            }
            for (path, old) in &mut self.0 {
                *old = stamp(path);
            }
            std::thread::sleep(POLL);
        }
    }
}
