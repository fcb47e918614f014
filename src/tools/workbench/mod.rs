//! The workbench: a model's page, which runs it on every change and edits its files.
//!
//! The files are the document, and the page keeps nothing but what its user looks at. It asks for an edit
//! of the language service; `files` saves that, `session` tells every page of it, and `runner` runs the
//! model again. A change from another editor takes the same way.
//!
//! ```text
//! questions    what the page may ask
//! session      the model as it now is, and its history
//! subject      what was opened: a model, or a file that gets a model around it
//! files        what the disk has, and saving to it
//! fence        which files an edit may make the model read
//! picture      the drawings and the lists that the page edits
//! runner       runs on a thread of their own, at full speed or by the clock
//! ```

mod fence;
mod files;
mod picture;
mod questions;
mod runner;
mod session;
mod subject;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use session::Session;
pub use subject::Subject;

use crate::foundation::watched::{POLL, Watched};
use crate::runtime::sim::Error;
use crate::tools::serve::{Feed, Server};
use crate::tools::view::workbench_page;

pub struct Workbench {
    pub server: Server,
    session: Arc<Mutex<Session>>,
}

/// The text of a file that could not be saved.
#[derive(Clone, serde::Serialize)]
pub struct UnsavedText {
    pub name: String,
    pub text: Arc<str>,
}

/// A question that has panicked must not take the user's unsaved text with it.
fn locked(session: &Mutex<Session>) -> MutexGuard<'_, Session> {
    session.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Workbench {
    /// Unless it `loads_fmus`, the page asks before a run loads one.
    pub fn open(subject: Subject, port: u16, loads_fmus: bool) -> Result<Self, Error> {
        let feed = Arc::new(Feed::default());
        let page = workbench_page(&subject.name());
        let session = Arc::new(Mutex::new(Session::open(subject, feed.clone(), loads_fmus)?));
        let asked = session.clone();
        let answerer = move |question: &[u8]| questions::answer(&mut locked(&asked), question);
        Ok(Self { server: Server::start(port, page, feed, Some(Box::new(answerer)))?, session })
    }

    /// Follows the files until the flag is set. Returns what could not be saved.
    pub fn serve_until(self, interrupt: &AtomicBool) -> Vec<UnsavedText> {
        let mut watched = Watched::default();
        while !interrupt.load(Ordering::Relaxed) {
            let mut session = locked(&self.session);
            if watched.add(session.inputs()) {
                // One of them may have been saved since it was read.
                session.notice(&[]);
            }
            drop(session);
            std::thread::sleep(POLL);
            let changed: Vec<_> = watched.changed().cloned().collect();
            watched.settle();
            if !changed.is_empty() {
                locked(&self.session).notice(&changed);
            }
        }
        locked(&self.session).close()
    }
}
