//! Serves one page to the user's own browser, and to nobody else.
//!
//! There are three addresses, all below a secret one: the page, `next` and `ask`. The page waits at `next`
//! for what the [`Feed`] has to tell, and takes one message at a time. So a slow page gets fewer messages,
//! and none that is out of date. It posts its questions to `ask`. `guard` decides who is let in.
//!
//! Its clients are the workbench, and the [`Onlooker`] of a run that a host steps.

mod feed;
mod guard;
mod onlooker;

use std::io::{self, Cursor, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;

use tiny_http::{Header, Method, Request, Response};

use crate::foundation::diagnostic::{Diagnostic, Result};
pub use feed::{Feed, Throttle};
use guard::{Admission, Guard};
pub use onlooker::Onlooker;

/// The largest question, in bytes.
const LARGEST_QUESTION: u64 = 1 << 20;

/// Takes a question and gives its answer, both as JSON.
pub type Answerer = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

/// It serves until it is dropped.
pub struct Server {
    http: Arc<tiny_http::Server>,
    site: Arc<Site>,
    origin: String,
}

struct Site {
    guard: Guard,
    page: String,
    feed: Arc<Feed>,
    answerer: Option<Answerer>,
}

type Reply = Response<Box<dyn Read + Send>>;

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("it is plain ASCII")
}

fn reply(status: u16, media_type: &str, body: impl AsRef<[u8]> + Send + 'static) -> Reply {
    let headers = vec![
        header("Content-Type", media_type),
        header("Cache-Control", "no-store"),
        header("Referrer-Policy", "same-origin"),
        header("X-Content-Type-Options", "nosniff"),
        header("Content-Security-Policy", "frame-ancestors 'none'"),
    ];
    let length = body.as_ref().len();
    let body: Box<dyn Read + Send> = Box::new(Cursor::new(body));
    Response::new(status.into(), headers, body, Some(length), None)
        .with_chunked_threshold(usize::MAX)
}

fn plain(status: u16, text: &'static str) -> Reply {
    reply(status, "text/plain; charset=utf-8", text)
}

/// Sends a reply in one write. After a head of its own, Nagle's algorithm would hold the body back for 40 ms.
fn send(request: Request, reply: Reply) -> io::Result<()> {
    let mut bytes = Vec::new();
    let is_head = *request.method() == Method::Head;
    reply.raw_print(
        &mut bytes,
        request.http_version().clone(),
        request.headers(),
        is_head,
        None,
    )?;
    let mut writer = request.into_writer();
    writer.write_all(&bytes)?;
    writer.flush()
}

impl Site {
    fn next(&self, after: &str) -> Reply {
        let Ok(after) = after.parse() else { return plain(400, "`after` must be a whole number") };
        match self.feed.next(after) {
            Some(message) => reply(200, "application/octet-stream", message.bytes)
                .with_header(header("X-Number", &message.number.to_string())),
            None if self.feed.is_closed() => plain(410, "this page is no longer served"),
            None => plain(204, ""),
        }
    }

    fn ask(request: &mut Request, answerer: &Answerer) -> Reply {
        let mut question = Vec::new();
        match request.as_reader().take(LARGEST_QUESTION + 1).read_to_end(&mut question) {
            Ok(length) if length as u64 <= LARGEST_QUESTION => {
                reply(200, "application/json", answerer(&question))
            }
            _ => plain(413, "the question is larger than the limit of 1 MiB"),
        }
    }

    fn reply_to(&self, request: &mut Request) -> Reply {
        let path = match self.guard.admit(request) {
            Admission::Granted(path) => path,
            Admission::Forwarded(path) => {
                return plain(303, "").with_header(header("Location", &path));
            }
            Admission::Refused(why) => return plain(403, why),
        };
        match (request.method(), path.as_str(), &self.answerer) {
            (Method::Get, "", _) => reply(200, "text/html; charset=utf-8", self.page.clone()),
            (Method::Get, path, _) if let Some(after) = path.strip_prefix("next?after=") => {
                self.next(after)
            }
            (Method::Post, "ask", Some(answerer)) => Self::ask(request, answerer),
            _ => plain(404, "there is nothing here"),
        }
    }
}

impl Server {
    /// Listens on the loopback address. The port 0 is any free one.
    pub fn start(
        port: u16,
        page: String,
        feed: Arc<Feed>,
        answerer: Option<Answerer>,
    ) -> Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Diagnostic::plain(format!("cannot listen on port {port}: {error}"))
                .hint("choose another port, or leave it out to get a free one")
        })?;
        let server = Self {
            origin: format!("http://{}", http.server_addr()),
            http: Arc::new(http),
            site: Arc::new(Site { guard: Guard::new()?, page, feed, answerer }),
        };
        let http = server.http.clone();
        let site = server.site.clone();
        std::thread::spawn(move || {
            for mut request in http.incoming_requests() {
                let site = site.clone();
                // A page waits for its next message, and must not hold up the others meanwhile.
                std::thread::spawn(move || {
                    let reply = site.reply_to(&mut request);
                    // A page that has been closed needs no reply.
                    let _ = send(request, reply);
                });
            }
        });
        Ok(server)
    }

    /// With its secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.origin, self.site.guard.home())
    }

    pub fn open_browser(&self) -> std::io::Result<()> {
        open::that_detached(format!("{}{}", self.origin, self.site.guard.ticket()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.site.feed.close();
        self.http.unblock();
    }
}
