//! Ctrl-C, and SIGTERM and SIGHUP, which mean the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::ExitStatus;
use crate::foundation::scratch::discard_unfinished;

static FLAG: Mutex<Option<Arc<AtomicBool>>> = Mutex::new(None);

/// `timeout` and a closing terminal send their signal twice. Signals this close count as one.
const ECHO: Duration = Duration::from_millis(500);

/// From now on Ctrl-C ends the program, and leaves no unfinished file.
pub fn install() {
    let mut first = None;
    let handler = move || {
        let flag = FLAG.lock().ok().and_then(|flag| flag.clone());
        let is_echo = first.get_or_insert_with(Instant::now).elapsed() < ECHO;
        // A run gets the first signal as its flag. A second one means that the user will not wait.
        let must_exit = match flag {
            Some(flag) => flag.swap(true, Ordering::Relaxed) && !is_echo,
            None => true,
        };
        if must_exit {
            discard_unfinished();
            crate::foundation::fmi::expect_exit();
            std::process::exit(ExitStatus::Interrupted as i32);
        }
    };
    // The handler would take the place of `nohup`'s wish.
    let is_under_nohup = ignore_hangups();
    // Without a handler Ctrl-C still ends the program, which is no reason to refuse a command.
    let _ = ctrlc::set_handler(handler);
    if is_under_nohup {
        ignore_hangups();
    }
}

/// Returns whether they were ignored already.
#[cfg(unix)]
#[allow(unsafe_code)]
fn ignore_hangups() -> bool {
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

#[cfg(not(unix))]
fn ignore_hangups() -> bool {
    false
}

/// The next Ctrl-C only sets this flag, so that a run can keep its rows.
pub fn catch_interrupt(flag: &Arc<AtomicBool>) {
    if let Ok(mut current) = FLAG.lock() {
        *current = Some(flag.clone());
    }
}
