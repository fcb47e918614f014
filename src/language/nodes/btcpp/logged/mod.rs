//! Has a tree follow a robot's log, and stops the run where it does not.
//!
//! The script becomes tables. A condition gives the answers that it gave on the same tick, or else its
//! latest. Actions share one list of deeds, and each start, end and halt must be the next of those.

mod script;

pub use script::{Answer, Deed, LogScript, LoggedTick, Opening, Part, PartSort, tick_rows};

use super::node::{self, LibraryNode};
use super::{CHILDREN, CONDITIONS, FAILURE, IDLE, RUNNING, SUCCESS};
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::btlog::Status;
use crate::ir::{Effect, Operand, Slot, Statement, Term};
use crate::language::nodes::{Behavior, Exits, FaultMessage, Kind, NodeId, Runs};

/// A leaf that answers from the log.
pub static LOGGED: Kind =
    Kind::behavior("logged", &[CHILDREN, CONDITIONS], Runs::ByItself, |b, exits| {
        LibraryNode::lower(b, exits, leaf)
    })
    .of_library();

const DIFFERS: &str =
    "the tree no longer does what it did on the robot; `run --html` shows the ticks before";
const UNKNOWN: &str = "if it is a condition, say what it answers in a `define` of its name";
/// The change that stands after the last of each table.
const NEVER: f64 = f64::MAX;

/// What the nodes of a tree share. Each is a slot of the argument that names the log.
#[derive(Clone, Copy)]
enum Shared {
    NextTick,
    /// The changes of the present tick.
    FirstChange,
    EndOfChanges,
    NextDeed,
    /// An array, with the next answer of each part.
    NextAnswers,
    /// The symbol that says what the log has next.
    Expected,
    // The tables of the deeds, which the root fills in.
    Changes,
    Parts,
    Statuses,
    WereIdle,
    Starts,
}

fn number_of(status: Status) -> f64 {
    match status {
        Status::Idle => IDLE,
        Status::Running => RUNNING,
        Status::Success => SUCCESS,
        Status::Failure => FAILURE,
    }
}

/// Reads a column of numbers at an index. Beyond the end it gives `after`.
fn column<T>(
    b: &Behavior,
    rows: &[T],
    number: impl Fn(&T) -> f64,
    after: f64,
    index: impl Operand,
) -> Term {
    b.g.load_at(b.g.table(rows.iter().map(number).chain([after]).collect::<Vec<_>>()), index)
}

#[derive(Clone, Copy)]
pub struct Follower<'a> {
    file: NodeId,
    script: &'a LogScript,
}

impl<'a> Follower<'a> {
    pub fn of(b: &Behavior<'a>, xml: NodeId) -> Option<Self> {
        b.given.design.log(xml).map(|(file, script)| Self { file, script })
    }

    fn slot(self, b: &mut Behavior, shared: Shared) -> Slot {
        b.model.slot_of(self.file, shared as u8)
    }

    fn part(self, b: &Behavior) -> Option<usize> {
        self.script.cast.get(&b.design.span(b.node)).copied()
    }

    /// Copies the next deed out of its tables, so that no leaf needs those.
    fn load_deed(self, b: &mut Behavior) {
        let deeds = &self.script.deeds[..];
        let next = self.slot(b, Shared::NextDeed);
        let mut symbols = rustc_hash::FxHashMap::default();
        let mut phrases = Vec::new();
        for deed in deeds {
            let symbol = || b.design.symbol(&self.script.phrase(deed));
            phrases
                .push(*symbols.entry((deed.part, deed.answer.status as u8)).or_insert_with(symbol));
        }
        let values = [
            (Shared::Changes, column(b, deeds, |deed| deed.answer.change as f64, NEVER, next)),
            (Shared::Parts, column(b, deeds, |deed| deed.part as f64, -1.0, next)),
            (Shared::Statuses, column(b, deeds, |deed| number_of(deed.answer.status), IDLE, next)),
            (Shared::WereIdle, column(b, deeds, |deed| deed.answer.was_idle.into(), 0.0, next)),
            (Shared::Starts, column(b, deeds, |deed| deed.start as f64, -1.0, next)),
            (Shared::Expected, column(b, &phrases, |&symbol| symbol, 0.0, next)),
        ];
        let stores = values.map(|(shared, value)| (self.slot(b, shared), value));
        b.set_all(stores);
    }

    fn call_load_deed(self, b: &mut Behavior) {
        let procedure = b.model.procedure_of(self.file);
        b.model.code().emit(Statement::Call(procedure));
    }

    fn take_deed(self, b: &mut Behavior) {
        let next = self.slot(b, Shared::NextDeed);
        b.set(next, b.g.add(next, 1.0));
        self.call_load_deed(b);
    }

    fn is_deed_due(self, b: &mut Behavior) -> Term {
        b.g.lt(self.slot(b, Shared::Changes), self.slot(b, Shared::EndOfChanges))
    }

    /// Whether the next deed is this part's, in this tick.
    fn is_next(self, b: &mut Behavior, part: usize) -> Term {
        b.g.and(self.is_deed_due(b), b.g.eq(self.slot(b, Shared::Parts), part as f64))
    }

    /// Stops the run unless a condition holds. `here` says what the tree does.
    fn require(self, b: &mut Behavior, holds: Term, here: &str, hint: &'static str) {
        let g = b.g;
        let nothing = b.design.symbol(script::NOTHING_MORE);
        let expected = g.select(self.is_deed_due(b), self.slot(b, Shared::Expected), nothing);
        let when = if b.model.tick_rows() == 1.0 { "tick" } else { "row" };
        let message = format!("on {when} {{row}} {here}, but in the log {{symbol}}");
        b.model.checks().require(g.not(holds), expected, FaultMessage::Invalid { message, hint });
    }

    /// Takes the next deed, which must be this.
    fn must_do(self, b: &mut Behavior, part: usize, status: f64, here: &str) {
        let is_next =
            b.g.and(self.is_next(b, part), b.g.eq(self.slot(b, Shared::Statuses), status));
        self.require(b, is_next, here, DIFFERS);
        self.take_deed(b);
    }

    /// Ticks the tree on the rows on which the robot may have, and then sees that all was done.
    pub fn around_root(self, b: &mut Behavior, exits: Exits, tick: fn(&mut Behavior, Exits)) {
        let g = b.g;
        let procedure = b.model.procedure_of(self.file);
        b.model.code().reopen(procedure);
        self.load_deed(b);
        b.model.code().end_procedure();
        let answers = self.slot(b, Shared::NextAnswers);
        g.change_slot(answers, |info| info.len = self.script.parts.len());
        self.call_load_deed(b);

        let inner = Exits { success: b.label(), failure: b.label(), running: b.label(), ..exits };
        let is_halted = self.start_tick(b, exits);
        b.when(is_halted, |b| {
            node::reset(b, b.required(""));
            b.jump(inner.running);
            Ok(())
        })
        .expect("it cannot fail");
        tick(b, inner);

        let tree = self.script.parts.len() - 1;
        for (from, result, to) in [
            (inner.success, Some((SUCCESS, "the tree succeeds")), exits.success),
            (inner.failure, Some((FAILURE, "the tree fails")), exits.failure),
            (inner.running, None, exits.running),
        ] {
            b.place(from);
            if let Some((status, here)) = result {
                let done = b.label();
                // A tree that is skipped has no result.
                b.jump_if(b.model.skip_flag(), done);
                self.must_do(b, tree, status, here);
                b.place(done);
            }
            let is_all_done = g.not(self.is_deed_due(b));
            self.require(b, is_all_done, "nothing more happens", DIFFERS);
            b.jump(to);
        }
    }

    /// Moves on to this row's changes, or leaves the tree alone. Gives whether it is to be halted.
    fn start_tick(self, b: &mut Behavior, exits: Exits) -> Term {
        struct Tick {
            row: f64,
            end: usize,
            opening: Opening,
        }
        let g = b.g;
        let rows = b.model.tick_rows();
        let mut ticks: Vec<Tick> = Vec::new();
        for (logged, count) in
            self.script.ticks.iter().zip(tick_rows(&self.script.ticks, b.time.clock.time(rows)))
        {
            match ticks.last_mut() {
                Some(tick) if tick.row == count * rows => tick.end = logged.changes.end,
                _ => ticks.push(Tick {
                    row: count * rows,
                    end: logged.changes.end,
                    opening: logged.opening,
                }),
            }
        }
        let [next, first, end] = [Shared::NextTick, Shared::FirstChange, Shared::EndOfChanges]
            .map(|it| self.slot(b, it));
        let opens_as =
            |opening| column(b, &ticks, |tick| (tick.opening == opening).into(), 0.0, next);
        let has_come = g.le(column(b, &ticks, |tick| tick.row, NEVER, next), b.time.row);
        let may_be_silent = opens_as(Opening::Late);
        let halts = g.and(has_come, opens_as(Opening::Halt));
        let new_end = g.select(has_come, column(b, &ticks, |tick| tick.end as f64, 0.0, next), end);
        b.jump_if(g.not(g.or(has_come, may_be_silent)), exits.running);
        let is_halted = b.local();
        b.set_all([
            (next, g.add(next, has_come)),
            (first, g.load(end)),
            (end, new_end),
            (is_halted, halts),
        ]);
        g.load(is_halted)
    }

    /// Passes over a part's answers from earlier ticks. Gives the number of its next one, and whether that is of this tick.
    fn seek(self, b: &mut Behavior, part: usize) -> (Term, Term) {
        let g = b.g;
        let next = g.load_at(self.slot(b, Shared::NextAnswers), part as f64);
        let change =
            column(b, &self.script.parts[part].answers, |answer| answer.change as f64, NEVER, next);
        let top = b.label();
        let done = b.label();
        b.place(top);
        let first = self.slot(b, Shared::FirstChange);
        b.jump_if(g.le(first, change), done);
        self.take_answer(b, part);
        b.jump(top);
        b.place(done);
        (next, g.lt(change, self.slot(b, Shared::EndOfChanges)))
    }

    fn take_answer(self, b: &mut Behavior, part: usize) {
        let g = b.g;
        let array = self.slot(b, Shared::NextAnswers);
        let index = g.constant(part as f64);
        let value = g.add(g.load_at(array, index), 1.0);
        b.model.code().emit(Statement::Do(vec![Effect::StoreAt { array, index, value }]));
    }

    /// Whether the timer that is being lowered has stopped waiting in this tick, if the log has it.
    pub fn has_acted(self, b: &mut Behavior) -> Option<Term> {
        let part = self.part(b)?;
        Some(self.seek(b, part).1)
    }

    fn condition(self, n: &mut LibraryNode, part: usize) {
        let g = n.b.g;
        let answers = &self.script.parts[part].answers[..];
        let (next, is_of_this_tick) = self.seek(n.b, part);
        let latest = number_of(answers[answers.len() - 1].status);
        let status_at = |b: &Behavior, index| {
            column(b, answers, |answer| number_of(answer.status), latest, index)
        };
        // The log has no entry for a condition that was not reset and has said the same again.
        let was_idle = column(n.b, answers, |answer| answer.was_idle.into(), 0.0, next);
        let is_idle = g.eq(n.status, IDLE);
        let is_own = g.and(is_of_this_tick, g.or(is_idle, g.not(was_idle)));
        let earlier = g.select(
            g.and(is_of_this_tick, g.not(is_idle)),
            n.status,
            status_at(n.b, g.max(g.sub(next, 1.0), 0.0)),
        );
        let result = n.b.local();
        n.b.set(result, g.select(is_own, status_at(n.b, next), earlier));
        let done = n.b.label();
        n.b.jump_if(g.not(is_own), done);
        self.take_answer(n.b, part);
        n.b.place(done);
        n.give(result);
    }

    fn action(self, n: &mut LibraryNode, part: usize, label: &str) {
        let g = n.b.g;
        let started_with = n.b.slot();
        let result = n.b.local();
        let [next, status, was_idle, start] =
            [Shared::NextDeed, Shared::Statuses, Shared::WereIdle, Shared::Starts]
                .map(|it| self.slot(n.b, it));
        let is_idle = g.eq(n.status, IDLE);
        let ends = g.and(g.eq(start, started_with), g.ne(status, IDLE));
        let starts = g.and(g.eq(start, next), g.or(is_idle, g.not(was_idle)));
        let is_own =
            g.and(self.is_next(n.b, part), g.select(g.eq(n.status, RUNNING), ends, starts));
        let unchanged = n.b.label();
        n.b.jump_if(g.not(is_own), unchanged);
        n.b.set_all([(started_with, g.load(start)), (result, g.load(status))]);
        self.take_deed(n.b);
        n.give(result);

        n.b.place(unchanged);
        self.require(n.b, g.not(is_idle), &format!("{label} starts"), DIFFERS);
        n.give(n.status);
        n.before_halt =
            Some(n.b.procedure(|b| self.must_do(b, part, IDLE, &format!("{label} is halted"))));
    }
}

fn leaf(n: &mut LibraryNode) -> Result<()> {
    let root = n.root();
    let follower = Follower::of(n.b, root).expect("only a tree with a log has such leaves");
    let script = follower.script;
    let label = &script.labels[&n.b.design.span(n.b.node)];
    match follower.part(n.b) {
        Some(part) if script.parts[part].sort == PartSort::Action => {
            follower.action(n, part, label)
        }
        Some(part) if !script.parts[part].answers.is_empty() => follower.condition(n, part),
        _ => {
            let never = n.b.g.constant(0.0);
            follower.require(
                n.b,
                never,
                &format!("{label} is ticked, for which the log has no answer"),
                UNKNOWN,
            );
            n.b.jump(n.ways.failure);
        }
    }
    Ok(())
}
