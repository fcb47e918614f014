//! `blocktree lsp`: the Language Server Protocol over standard input and output.
//!
//! It is a thin client of the [language service](crate::tools::service). `server` keeps the open documents and
//! publishes their problems, `requests` answers questions, and `protocol` turns offsets and paths into positions
//! and URIs. Messages are handled one by one, and problems are looked for only when no message is waiting, so
//! that fast typing starts no work that is out of date at once.

mod protocol;
mod requests;
mod server;

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, channel};

use lsp_server::{ErrorCode, Message, Request, Response};
use serde_json::Value;

use super::{ExitStatus, tell};
use crate::foundation::diagnostic::shorten;
use crate::foundation::syntax::text;
use crate::runtime::sim::{Error, on_large_stack};
use requests::Refusal;
use server::Server;

/// The error for a message that cannot be read quotes all of it.
const LONGEST_COMPLAINT: usize = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// Changes nothing; some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

fn send(message: impl Into<Message>) {
    // If the editor is gone, the input ends too.
    let _ = message.into().write(&mut std::io::stdout().lock());
}

/// A message that cannot be read is passed over. Editors send such ones for text that is not valid Unicode.
fn incoming() -> Receiver<Message> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        loop {
            match Message::read(&mut std::io::stdin().lock()) {
                Ok(Some(message)) => drop(sender.send(message)),
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    tell(format_args!(
                        "passed over a message: {}",
                        shorten(&error.to_string(), LONGEST_COMPLAINT)
                    ));
                }
                Ok(None) | Err(_) => return,
            }
        }
    });
    receiver
}

/// A fault of ours costs one answer, and not the session.
fn surviving<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

enum Phase {
    Starting,
    Serving(Box<Server>),
    ShutDown,
}

impl Phase {
    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        match (&mut *self, method) {
            (Phase::Starting, "initialize") => {
                let server = Server::new(&params);
                let result = server.introduction();
                *self = Phase::Serving(server.into());
                Ok(result)
            }
            (Phase::Starting, _) => {
                Err(Refusal::new(ErrorCode::ServerNotInitialized, "`initialize` comes first"))
            }
            (Phase::ShutDown, _) => {
                Err(Refusal::new(ErrorCode::InvalidRequest, "the server is shut down"))
            }
            (Phase::Serving(_), "shutdown") => {
                *self = Phase::ShutDown;
                Ok(Value::Null)
            }
            (Phase::Serving(server), _) => surviving(|| server.answer(method, params))
                .unwrap_or_else(|| {
                    Err(Refusal::new(ErrorCode::InternalError, "this is a bug in blocktree"))
                }),
        }
    }
}

fn serve() -> ExitStatus {
    let messages = incoming();
    let mut phase = Phase::Starting;
    loop {
        let waiting = messages.try_recv().or_else(|_| {
            if let Phase::Serving(server) = &mut phase {
                surviving(|| server.publish());
            }
            messages.recv()
        });
        match (waiting, &mut phase) {
            (Ok(Message::Request(Request { id, method, params })), _) => {
                send(match phase.answer(&method, params) {
                    Ok(result) => Response::new_ok(id, result),
                    Err(Refusal { code, message }) => Response::new_err(id, code as i32, message),
                })
            }
            (Ok(Message::Notification(note)), _) if note.method == "exit" => break,
            (Ok(Message::Notification(note)), Phase::Serving(server)) => {
                surviving(|| server.take_note(&note.method, &note.params));
            }
            (Ok(_), _) => {}
            (Err(_), _) => break,
        }
    }
    // The protocol asks for 1 where no `shutdown` came first.
    if matches!(phase, Phase::ShutDown) { ExitStatus::Done } else { ExitStatus::Differs }
}

pub fn main(_: &Arguments) -> Result<ExitStatus, Error> {
    // A model that names `/dev/stdin` would eat the editor's messages, and one that names a pipe would wait for ever.
    text::read_only_regular_files();
    on_large_stack(|| Ok(serve()))
}
