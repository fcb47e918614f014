//! Temporary files and folders that do not stay for ever when the program is killed.
//!
//! Each is locked for as long as it is in use, and the system drops a lock when its process ends in
//! any way. So one that can be locked was left behind, and the next program to come by removes it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::{Builder, NamedTempFile, TempDir};

const FILE_PREFIX: &str = ".blocktree-";
const FOLDER_PREFIX: &str = "blocktree-fmu-";
const RANDOM_LETTERS: usize = 6;

/// The folders that have been searched, each with the prefix that was looked for.
static CLEARED: Mutex<Vec<(PathBuf, &str)>> = Mutex::new(Vec::new());

/// The temporary files and folders that have been made and may still be there.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that is removed when this is dropped.
pub struct ScratchFolder {
    folder: TempDir,
    /// Windows cannot open a folder, and so cannot lock one.
    _lock: Option<File>,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        let parent = std::env::temp_dir();
        clear_abandoned(&parent, FOLDER_PREFIX);
        loop {
            let folder = builder(FOLDER_PREFIX).tempdir_in(&parent)?;
            let lock = File::open(folder.path()).ok();
            if take(lock.as_ref(), folder.path()) {
                return Ok(Self { folder, _lock: lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A hidden file in `folder`, with the permissions of an ordinary one.
pub fn hidden_file(folder: &Path) -> io::Result<NamedTempFile> {
    clear_abandoned(folder, FILE_PREFIX);
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = builder(FILE_PREFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    loop {
        let file = builder.tempfile_in(folder)?;
        if take(Some(file.as_file()), file.path()) {
            return Ok(file);
        }
    }
}

/// For a program that is about to end without dropping anything.
pub fn discard_unfinished() {
    if let Ok(paths) = UNFINISHED.lock() {
        for path in paths.iter() {
            remove(path);
        }
    }
}

fn builder(prefix: &'static str) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(prefix).rand_bytes(RANDOM_LETTERS);
    builder
}

/// Locks what has just been made. Fails if another program was quicker, and took it for abandoned.
fn take(handle: Option<&File>, path: &Path) -> bool {
    // Where there are no locks, nothing is ever taken for abandoned.
    let is_held = matches!(handle.map(File::try_lock), Some(Err(TryLockError::WouldBlock)));
    if is_held || !path.exists() {
        return false;
    }
    let mut unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    unfinished.retain(|path| path.exists());
    unfinished.push(path.to_owned());
    true
}

fn remove(path: &Path) {
    // What cannot be removed now is left to a later run.
    let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
}

/// Searches each folder once, since a command may write many files into one.
fn clear_abandoned(folder: &Path, prefix: &'static str) {
    let mut cleared = CLEARED.lock().unwrap_or_else(PoisonError::into_inner);
    let search = (folder.to_owned(), prefix);
    if cleared.contains(&search) {
        return;
    }
    cleared.push(search);
    let is_random = |rest: &str| {
        rest.len() == RANDOM_LETTERS && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let Ok(entries) = folder.read_dir() else { return };
    for entry in entries.flatten() {
        let name = entry.file_name();
        if !name.to_string_lossy().strip_prefix(prefix).is_some_and(is_random) {
            continue;
        }
        // A link is not followed, and opening a pipe would wait for ever.
        let is_of_our_sort = entry
            .file_type()
            .is_ok_and(|sort| if prefix == FILE_PREFIX { sort.is_file() } else { sort.is_dir() });
        if is_of_our_sort
            && let Ok(handle) = File::open(entry.path())
            && handle.try_lock().is_ok()
        {
            remove(&entry.path());
        }
    }
}
