//! What the page may ask. `page/src/bench/server.js` describes the same, for the one who asks.

use serde::Deserialize;
use serde_json::{Value, json};

use super::picture::{Look, Picture};
use super::runner::Steering;
use super::session::{Session, Trials};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::tools::service::{Address, Edit};

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase")]
enum Question {
    Look(Look),
    Inspect {
        at: Address,
    },
    Palette {
        file: std::path::PathBuf,
    },
    Complete {
        at: Address,
        typed: String,
    },
    /// `revision` is that of the text which the user has seen.
    Edit {
        revision: u64,
        edits: Vec<Edit>,
        kept: Vec<String>,
    },
    Undo {
        revision: u64,
    },
    Redo {
        revision: u64,
    },
    SaveAgain,
    ForgetDisplaced,
    Try {
        trials: Trials,
    },
    LoadFmus,
    RunLive {
        speed: f64,
    },
    Steer {
        steering: Steering,
    },
}

fn reply(session: &mut Session, question: Question) -> Result<Value> {
    let mut selects = None;
    match question {
        Question::Look(look) => return Ok(json!(Picture::of(session, &look))),
        Question::Inspect { at } => return Ok(json!(session.analysis.inspect(&at))),
        Question::Palette { file } => return Ok(json!(session.analysis.palette(&file))),
        Question::Complete { at, typed } => {
            return Ok(json!(session.workspace().complete_field(&session.model, &at, &typed)));
        }
        Question::Edit { revision, edits, kept } => {
            selects = session.edit(revision, &edits, &kept)?
        }
        Question::Undo { revision } => session.retrace(revision, false)?,
        Question::Redo { revision } => session.retrace(revision, true)?,
        Question::SaveAgain => session.save_again(),
        Question::ForgetDisplaced => session.forget_displaced(),
        Question::Try { trials } => session.try_values(trials)?,
        Question::LoadFmus => session.load_fmus(),
        Question::RunLive { speed } => session.run(Some(speed)),
        Question::Steer { steering } => session.runner.steer(steering),
    }
    Ok(json!({"revision": session.revision, "serial": session.runner.serial, "selects": selects}))
}

pub fn answer(session: &mut Session, question: &[u8]) -> Vec<u8> {
    let question = serde_json::from_slice(question)
        .map_err(|error| Diagnostic::plain(format!("this is no question of the page's: {error}")));
    let answer = match question.and_then(|question| reply(session, question)) {
        Ok(answer) => json!({"answer": answer}),
        Err(Diagnostic { message, hint, .. }) => {
            json!({"refusal": {"message": message, "hint": hint}})
        }
    };
    answer.to_string().into()
}
