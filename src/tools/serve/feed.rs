//! The latest message on each topic, for the pages that wait for it. `page/src/feed.js` reads them.
//!
//! A message is the length of its JSON in four bytes, that JSON, and then any tracks of a run.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::tools::view::Reel;

/// A page that has waited this long is told to ask again, which shows that it is still there.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// A page that was served this recently is taken to be busy with that, and not gone.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Message {
    /// Later messages have greater ones.
    pub number: u64,
    pub bytes: Arc<[u8]>,
}

#[derive(Default)]
struct Topics {
    latest: BTreeMap<&'static str, Message>,
    count: u64,
    waiting_pages: usize,
    last_served: Option<Instant>,
    is_closed: bool,
}

impl Topics {
    fn first_after(&self, number: u64) -> Option<&Message> {
        self.latest.values().filter(|message| message.number > number).min_by_key(|it| it.number)
    }
}

#[derive(Default)]
pub struct Feed {
    topics: Mutex<Topics>,
    news: Condvar,
}

impl Feed {
    fn topics(&self) -> MutexGuard<'_, Topics> {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn put(&self, topic: &'static str, body: &impl Serialize, tracks: &[u8]) {
        let json = serde_json::to_vec(&(topic, body)).expect("its keys are text");
        let bytes = [&(json.len() as u32).to_le_bytes()[..], &json, tracks].concat().into();
        let mut topics = self.topics();
        topics.count += 1;
        let number = topics.count;
        topics.latest.insert(topic, Message { number, bytes });
        self.news.notify_all();
    }

    /// Replaces the message on a topic.
    pub fn publish(&self, topic: &'static str, body: &impl Serialize) {
        self.put(topic, body, &[]);
    }

    /// `serial` stays the same while one run grows. `about` has what else the page is to know of it.
    pub fn publish_run(&self, serial: u64, reel: &Reel, about: &impl Serialize) {
        #[derive(Serialize)]
        struct Told<'a, About> {
            serial: u64,
            contents: &'a RawValue,
            about: About,
        }
        self.put("run", &Told { serial, contents: &reel.contents, about }, &reel.tracks);
    }

    /// Whether any page is looking.
    pub fn is_watched(&self) -> bool {
        let topics = self.topics();
        topics.waiting_pages > 0 || topics.last_served.is_some_and(|time| time.elapsed() < PATIENCE)
    }

    /// Waits for the oldest message that a page has not had, but not for ever.
    pub(super) fn next(&self, after: u64) -> Option<Message> {
        let mut topics = self.topics();
        topics.waiting_pages += 1;
        let has_no_news =
            |topics: &mut Topics| !topics.is_closed && topics.first_after(after).is_none();
        let waited = self.news.wait_timeout_while(topics, LONGEST_WAIT, has_no_news);
        let (mut topics, _) = waited.unwrap_or_else(PoisonError::into_inner);
        topics.waiting_pages -= 1;
        topics.last_served = Some(Instant::now());
        topics.first_after(after).cloned()
    }

    pub(super) fn close(&self) {
        self.topics().is_closed = true;
        self.news.notify_all();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.topics().is_closed
    }
}

/// Says when to show a growing run again: often, but so that it takes a small share of the time.
pub struct Throttle {
    interval: Duration,
    due: Instant,
}

impl Throttle {
    /// The run gets this many times as long as showing it took. The page needs time to read it, too.
    const RUNNING_SHARE: u32 = 10;

    pub fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() + interval }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    pub fn show(&mut self, publish: impl FnOnce()) {
        let started = Instant::now();
        publish();
        self.due = Instant::now() + self.interval.max(started.elapsed() * Self::RUNNING_SHARE);
    }
}
