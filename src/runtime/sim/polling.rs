//! Lets a host that cannot set the interrupt flag from another thread be asked now and then instead.
//! Python is one: only the thread that runs the model learns of its signals.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

/// Says whether the run is to end.
type Question = fn() -> bool;

thread_local! {
    static QUESTION: Cell<Option<Question>> = const { Cell::new(None) };
}

/// Has the runs that `work` makes on this thread ask a question between their batches of rows.
pub fn while_asking<T>(question: Question, work: impl FnOnce() -> T) -> T {
    let outer = QUESTION.replace(Some(question));
    let outcome = work();
    QUESTION.set(outer);
    outcome
}

pub(super) fn poll(interrupt: &AtomicBool) {
    if QUESTION.get().is_some_and(|must_end| must_end()) {
        interrupt.store(true, Ordering::Relaxed);
    }
}
