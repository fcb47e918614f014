//! What a robot's log asks of a tree.
//!
//! Time is told by a change's number in the log, which also orders what happens within one tick.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::foundation::diagnostic::Span;
use crate::foundation::syntax::btlog::Status;

#[derive(Default)]
pub struct LogScript {
    pub ticks: Vec<LoggedTick>,
    /// The last is the whole tree's.
    pub parts: Vec<Part>,
    /// What the actions and the tree did, in order. A tree must do the same.
    pub deeds: Vec<Deed>,
    /// The part of each node that has one, and the label of each leaf that answers from the log.
    pub cast: FxHashMap<Span, usize>,
    pub labels: FxHashMap<Span, String>,
}

/// Changes that came together.
pub struct LoggedTick {
    pub seconds: f64,
    pub changes: Range<usize>,
    pub opening: Opening,
}

/// What the first change of a tick tells of the time before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    /// The tree starts, so it was not ticked.
    Start,
    /// This node starts, as it would have on any earlier tick. So there was none.
    Prompt(usize),
    /// There may have been ticks that changed nothing.
    Late,
    /// It is no tick: the robot's program halts the tree.
    Halt,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PartSort {
    Action,
    Condition,
    /// A built-in node that waits. Its answers are the changes that show it to have stopped waiting.
    Timer,
}

pub struct Part {
    pub label: String,
    pub sort: PartSort,
    pub answers: Vec<Answer>,
}

#[derive(Clone, Copy)]
pub struct Answer {
    pub change: usize,
    /// `Idle` for a halt.
    pub status: Status,
    pub was_idle: bool,
}

pub struct Deed {
    pub part: usize,
    pub answer: Answer,
    /// The deed with which the action started. That may be this one.
    pub start: usize,
}

const VERBS: [&str; 4] = ["is halted", "starts", "succeeds", "fails"];
pub const NOTHING_MORE: &str = "nothing more happens";

impl LogScript {
    /// What a message may say of the log: for each action, one for each status.
    pub fn phrases(&self) -> impl Iterator<Item = String> {
        let actions = self.parts.iter().filter(|part| part.sort == PartSort::Action);
        let of_actions =
            actions.flat_map(|part| VERBS.map(|verb| format!("{} {verb}", part.label)));
        of_actions.chain([NOTHING_MORE.to_owned()])
    }

    pub fn phrase(&self, deed: &Deed) -> String {
        format!("{} {}", self.parts[deed.part].label, VERBS[deed.answer.status as usize])
    }
}

/// The number of periods from the first tick to each. Several may have the same, and are then one tick.
pub fn tick_rows(ticks: &[LoggedTick], period: f64) -> Vec<f64> {
    /// Of a tick that must be the next, jitter may make the pause up to this much longer than a period.
    const LATENESS: f64 = 0.75;
    let mut rows = Vec::new();
    let mut row = 0.0;
    let Some(mut first) = ticks.first() else { return rows };
    for tick in ticks {
        let periods = (tick.seconds - first.seconds) / period;
        let is_first = rows.is_empty();
        let is_apart = matches!(tick.opening, Opening::Start | Opening::Halt)
            || (tick.opening != Opening::Late && tick.opening == first.opening);
        if !is_first && (is_apart || periods >= 0.5) {
            let whole = match tick.opening {
                Opening::Late => periods.round(),
                _ => (periods + 1.0 - LATENESS).floor(),
            };
            row += whole.max(1.0);
            first = tick;
        }
        rows.push(row);
    }
    rows
}
