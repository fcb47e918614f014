//! Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::Status;
use crate::trace::discard_unfinished;

static FLAG: Mutex<Option<Arc<AtomicBool>>> = Mutex::new(None);

/// From now on Ctrl-C ends the program, and leaves no unfinished file.
pub fn install() {
    // Without a handler Ctrl-C still ends the program, which is no reason to refuse a command.
    let _ = ctrlc::set_handler(|| {
        let flag = FLAG.lock().ok().and_then(|flag| flag.clone());
        if flag.is_none_or(|flag| flag.swap(true, Ordering::Relaxed)) {
            discard_unfinished();
            std::process::exit(Status::Interrupted as i32);
        }
    });
}

/// The next Ctrl-C only sets this flag, so that a run can keep its rows.
pub fn catch_interrupt(flag: &Arc<AtomicBool>) {
    if let Ok(mut current) = FLAG.lock() {
        *current = Some(flag.clone());
    }
}
