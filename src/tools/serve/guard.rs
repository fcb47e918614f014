//! Who is let in.
//!
//! Other users of the machine can reach the port, so every address starts with a secret. Other sites can
//! have the user's browser call it, under their own name too, so the host and the origin must be ours.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tiny_http::Request;

use crate::foundation::diagnostic::{Diagnostic, Result};

const SECRET_BYTES: usize = 18;
const OWN_NAMES: [&str; 2] = ["127.0.0.1", "localhost"];

pub enum Admission {
    /// With the rest of its path, after the secret.
    Granted(String),
    /// To this path.
    Forwarded(String),
    Refused(&'static str),
}

pub struct Guard {
    secret: String,
    /// Anyone can read the command line that starts a browser. So that gets this, which works once.
    ticket: String,
    is_ticket_used: AtomicBool,
}

fn new_secret() -> Result<String> {
    let mut bytes = [0; SECRET_BYTES];
    getrandom::fill(&mut bytes).map_err(|error| {
        Diagnostic::plain(format!("cannot draw a secret for the page: {error}"))
    })?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// It takes as long wherever the two differ.
fn is_same_secret(given: &str, secret: &str) -> bool {
    let differences = given.bytes().zip(secret.bytes()).fold(0, |sum, (a, b)| sum | (a ^ b));
    given.len() == secret.len() && differences == 0
}

fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    let header = request.headers().iter().find(|header| header.field.equiv(name))?;
    Some(header.value.as_str())
}

/// The port may be any, since a tunnel changes it.
fn is_own_host(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    OWN_NAMES.contains(&name) && port.parse::<u16>().is_ok()
}

impl Guard {
    pub fn new() -> Result<Self> {
        Ok(Self { secret: new_secret()?, ticket: new_secret()?, is_ticket_used: false.into() })
    }

    /// The path of the page.
    pub fn home(&self) -> String {
        format!("/{}/", self.secret)
    }

    /// A path that leads there once.
    pub fn ticket(&self) -> String {
        format!("/{}", self.ticket)
    }

    pub fn admit(&self, request: &Request) -> Admission {
        let Some(host) = header(request, "Host").filter(|host| is_own_host(host)) else {
            return Admission::Refused("this server answers only as 127.0.0.1 or localhost");
        };
        if header(request, "Origin").is_some_and(|origin| origin != format!("http://{host}")) {
            return Admission::Refused("this server answers only its own page");
        }
        let path = request.url().strip_prefix('/').unwrap_or_default();
        match path.split_once('/') {
            Some((given, rest)) if is_same_secret(given, &self.secret) => {
                Admission::Granted(rest.to_owned())
            }
            None if is_same_secret(path, &self.secret) || self.uses_ticket(path) => {
                Admission::Forwarded(self.home())
            }
            _ => Admission::Refused("open the whole address that blocktree has printed"),
        }
    }

    fn uses_ticket(&self, given: &str) -> bool {
        is_same_secret(given, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed)
    }
}
