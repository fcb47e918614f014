//! Notices an FMU that ends the process, as Fortran's `STOP` does.
//!
//! Nothing can go on after that. But the exit code would be the FMU's, often 0, and so a test would pass
//! that has never run. A handler says what has happened, and makes the code that of a failed run.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

const RUN_FAILED: c_int = 3;

/// The calls into FMUs that have not returned, on all threads, since an FMU may have threads of its own.
static OPEN_CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HAS_HANDLER: Cell<bool> = const { Cell::new(false) };
    /// It has no destructor, and so can still be read while the process ends.
    static CALLED: Cell<Option<*const Path>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn fflush(stream: *mut c_void) -> c_int;
    fn _exit(code: c_int) -> !;
}

/// For a program that is about to end of its own accord, while an FMU may be at work.
pub fn expect_exit() {
    IS_EXPECTED.store(true, Ordering::Relaxed);
}

/// Lives as long as a call, and holds the path of the FMU whose call it has interrupted.
struct OpenCall(Option<*const Path>);

impl Drop for OpenCall {
    fn drop(&mut self) {
        OPEN_CALLS.fetch_sub(1, Ordering::Relaxed);
        CALLED.set(self.0);
    }
}

/// Runs `calls`, which run the code of the FMU at `path`.
pub fn watching<T>(path: &Path, calls: impl FnOnce() -> T) -> T {
    // Each handler runs once, and a thread that finds none left ends the program with its own code.
    // So there is one for each thread that may call `exit`.
    if cfg!(any(unix, windows)) && !HAS_HANDLER.replace(true) {
        // SAFETY: the handler is a function of this program, and takes no arguments.
        unsafe { atexit(on_exit) };
    }
    OPEN_CALLS.fetch_add(1, Ordering::Relaxed);
    let _open = OpenCall(CALLED.replace(Some(path)));
    calls()
}

extern "C" fn on_exit() {
    if OPEN_CALLS.load(Ordering::Relaxed) == 0 || IS_EXPECTED.load(Ordering::Relaxed) {
        return;
    }
    let fmu = match CALLED.get() {
        // SAFETY: `watching` borrows the path, and has not returned.
        Some(path) => format!("the FMU {}", unsafe { &*path }.display()),
        None => "an FMU".to_owned(),
    };
    // SAFETY: null means all of C's streams, which may hold the FMU's reason.
    unsafe { fflush(std::ptr::null_mut()) };
    // There is nowhere else to tell of a failure to write.
    let _ = writeln!(
        std::io::stderr(),
        "error: {fmu} has ended the whole program by calling `exit`, so nothing was finished\n  \
         = hint: look at what it has printed, and at its params and inputs"
    );
    crate::foundation::scratch::discard_unfinished();
    // SAFETY: it only ends the process, which is ending already.
    unsafe { _exit(RUN_FAILED) }
}
