//! Proves a model's checks for all that can happen, or finds a shortest run on which one fails.
//!
//! This is explicit-state model checking, over the statements that the compiler makes for `run` and
//! `export`. The checks are the monitors that those have too.
//!
//! ```text
//! subject     cuts the model at its inputs; `translate` and `slice` make the `code` of one row
//! liveness    finds what a state can forget, and `precision` what it need not know exactly
//! walker      takes all ways through a row, and forks where `evaluate` meets an input or a draw
//! search      goes through the states breadth first
//! witness     finds numbers for a way to a failure; `counter` writes them, and `story` runs them
//! ```
//!
//! One rule keeps a proof true: the search may add ways that no run takes, but never drops one. So a
//! counterexample may be false, and is given out only once a real run has failed on it. A false one
//! tells which values to keep more exactly (counterexample-guided abstraction refinement).

mod code;
mod counter;
mod dependence;
mod evaluate;
mod liveness;
mod precision;
mod search;
mod slice;
mod state;
mod story;
mod subject;
mod translate;
mod value;
mod walker;
mod witness;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use code::{Breach, CLOCK, Cell, Purpose, RowCode};
use counter::CounterModel;
pub use search::Progress;
use search::{Finding, Limits, Obstacle};
use subject::{Sight, Subject};
use translate::Unsupported;
use witness::Witness;

use crate::foundation::diagnostic::{Diagnostic, Span, Warning, counted};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::brief;
use crate::ir::Origin;
use crate::language::design::{self, Design, node_of};
use crate::language::nodes::NodeId;
use crate::runtime::sim::{Document, Error, Options, on_large_stack};
use crate::tools::convert::relative;

/// A check's or a node's text is cut to this length.
const LONGEST_EXCERPT: usize = 100;
const FIXED_STEP_HINT: &str =
    "name a fixed method such as `--method rk4`, or cut the plant off with `--inputs`";

pub struct Task<'a> {
    pub model: &'a Path,
    pub inputs: Vec<String>,
    pub seconds: f64,
    pub megabytes: usize,
    /// Where a counterexample will be kept.
    pub folder: &'a Path,
}

pub enum Conclusion {
    Proved,
    /// With the text of a model on which `test` fails.
    Refuted(String),
    Undecided,
}

pub struct Verification {
    pub conclusion: Conclusion,
    pub report: String,
    pub warnings: Vec<Warning>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

pub fn verify(
    document: Document,
    options: &Options,
    task: &Task,
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<Verification, Error> {
    let limits = Limits {
        started: Instant::now(),
        time: Duration::try_from_secs_f64(task.seconds).unwrap_or(Duration::MAX),
        bytes: task.megabytes.saturating_mul(1_000_000),
        interrupt: &options.interrupt,
    };
    on_large_stack(|| {
        let item = document.item.clone();
        let subject = Subject::compile(document, &task.inputs)?;
        let reporter = Reporter { subject: &subject, document: &item, options, task };
        let (conclusion, report) = match &subject.code {
            Ok(code) => reporter.of_finding(code, search::search(code, &limits, progress))?,
            Err(unsupported) => (Conclusion::Undecided, reporter.unsupported(unsupported)),
        };
        options.check_interrupt()?;
        let files = subject.sources.files().map(Path::to_owned).collect();
        Ok(Verification { conclusion, report, warnings: subject.warnings, files })
    })
}

/// Where the user wrote a node, or the built-in define that it is part of.
fn written_at(design: &Design, node: NodeId) -> Span {
    design.at_node(node, Diagnostic::plain("")).span.unwrap_or(design.node(node).span)
}

/// Puts what a search has found into words.
struct Reporter<'a> {
    subject: &'a Subject,
    document: &'a Item,
    options: &'a Options,
    task: &'a Task<'a>,
}

impl Reporter<'_> {
    fn of_finding(&self, code: &RowCode, finding: Finding) -> Result<(Conclusion, String), Error> {
        Ok(match finding {
            Finding::Safe { integrator: Some(cell), .. }
                if !subject::has_exact_step(&self.subject.design) =>
            {
                let name = self.name(code, cell);
                let why = format!(
                    "the checks hold under a fixed step, but they depend on {name}, which this model's method may move otherwise"
                );
                (Conclusion::Undecided, self.undecided(&why, 0, FIXED_STEP_HINT))
            }
            Finding::Safe { .. } if let Some(origin) = self.subject.between_rows => {
                let place = self.place(origin).map(|it| format!(" ({it})")).unwrap_or_default();
                let why = format!(
                    "the checks hold under a fixed step, but this model's method also looks between the rows{place}"
                );
                (Conclusion::Undecided, self.undecided(&why, 0, FIXED_STEP_HINT))
            }
            Finding::Safe { states, is_seen, .. } => self.safe(states, &is_seen),
            Finding::Unsafe { witness, is_shortest } => {
                self.refuted(code, &witness, is_shortest)?
            }
            Finding::Open { obstacle, progress, busiest } => {
                (Conclusion::Undecided, self.open(code, &obstacle, progress, busiest))
            }
        })
    }

    fn quoted(&self, span: Span) -> String {
        let sources = &self.subject.sources;
        format!("{}: {}", sources.place(span), sources.excerpt(span, LONGEST_EXCERPT))
    }

    fn ticks(&self, rows: usize) -> String {
        counted(rows, if self.subject.outputs.observables[0].period > 1.0 { "row" } else { "tick" })
    }

    fn safe(&self, states: usize, is_seen: &[bool]) -> (Conclusion, String) {
        let design = &self.subject.design;
        let mut text = self.never_seen(is_seen);
        let mut unsearched = 0;
        for check in &design.expect {
            let check_text = self.quoted(check.span);
            if let Some(why) = subject::unsearched(check) {
                unsearched += 1;
                text += &format!("not decided  {check_text}\n             {why}\n");
            } else {
                text += &format!("proved       {check_text}\n");
            }
        }
        let proved = counted(design.expect.len() - unsearched, "check");
        let span =
            if design.stop_when.is_some() { "until `stop_when` holds" } else { "for all time" };
        let states = counted(states, "state");
        if unsearched > 0 {
            text += &format!(
                "not decided: {}, and {proved} proved {span}, in {states}\n",
                counted(unsearched, "check")
            );
            return (Conclusion::Undecided, text);
        }
        (Conclusion::Proved, text + &format!("proved: {proved} {span}, in {states}\n"))
    }

    /// The nodes that can never run, and the like.
    fn never_seen(&self, is_seen: &[bool]) -> String {
        let Subject { design, sources, .. } = self.subject;
        let mut text = String::new();
        for (sight, _) in self.subject.sights.iter().zip(is_seen).filter(|(_, is_seen)| !**is_seen)
        {
            text += &match sight {
                Sight::Node { node, label, is_transition } => {
                    let never = if *is_transition { "can never be taken" } else { "can never run" };
                    format!("{}: {never}: {label}\n", sources.place(design.node(*node).span))
                }
                Sight::Demand(check) => {
                    let place = sources.place(design.expect[*check].span);
                    format!(
                        "{place}: this `whenever` can never come true, so the check asks nothing\n"
                    )
                }
            };
        }
        text
    }

    fn refuted(
        &self,
        code: &RowCode,
        witness: &Witness,
        is_shortest: bool,
    ) -> Result<(Conclusion, String), Error> {
        let Self { subject, document, options, task } = *self;
        let counter = CounterModel { subject, code, witness, document, options };
        let rows = witness.rows.len();
        let safe_rows = if is_shortest { rows - 1 } else { 0 };
        let story = match story::tell(&counter.text(task.model), &task.inputs, options) {
            Ok(Some(story)) => story,
            Ok(None) => {
                let why = format!(
                    "a check seems to fail after {}, but a run on those choices passes",
                    self.ticks(rows)
                );
                return Ok((
                    Conclusion::Undecided,
                    self.undecided(&why, safe_rows, "cut the plant off with `--inputs`"),
                ));
            }
            Err(error) => {
                options.check_interrupt()?;
                let why = format!(
                    "a check fails after {}, but that cannot be written as a model ({})",
                    self.ticks(rows),
                    error.headline()
                );
                let hint = "let each input be a signal that nothing writes and whose inner names nothing reads";
                return Ok((Conclusion::Undecided, self.undecided(&why, safe_rows, hint)));
            }
        };
        let what = match witness.breach {
            Breach::Check(check) => self.quoted(subject.design.expect[check].span),
            Breach::Fault => "the run can stop with an error".to_owned(),
        };
        let which = if is_shortest { "a shortest counterexample" } else { "a counterexample" };
        let report = format!("FAILS        {what}\n{which} has {}:\n{story}\n", self.ticks(rows));
        Ok((Conclusion::Refuted(counter.text(&relative(task.model, task.folder))), report))
    }

    fn undecided(&self, why: &str, safe_rows: usize, hint: &str) -> String {
        let safe = match safe_rows {
            0 => "no tick is known to be safe".to_owned(),
            rows => {
                let until = brief(self.subject.clock.time(rows as f64 - 1.0));
                format!("safe for the first {}, up to t = {until}", self.ticks(rows))
            }
        };
        format!("not decided: {why}\n{safe}\nhint: {hint}\n")
    }

    fn unsupported(&self, Unsupported { what, origin }: &Unsupported) -> String {
        let place = self.place(*origin).map(|place| format!(" ({place})")).unwrap_or_default();
        let why =
            format!("the checks or the tree depend on {what}{place}, which a search cannot follow");
        self.undecided(
            &why,
            0,
            "cut that off with `--inputs`, or verify one tree in a model of its own",
        )
    }

    fn place(&self, origin: Origin) -> Option<String> {
        Some(self.quoted(written_at(&self.subject.design, node_of(origin)?)))
    }

    /// What the user knows a cell by.
    fn name(&self, code: &RowCode, cell: Cell) -> String {
        let design = &self.subject.design;
        let info = &code.cells[cell];
        if let Purpose::Input { port, .. } = info.purpose {
            return format!("the input `{}`", self.subject.outputs.ports.inputs[port].name);
        }
        let Some(node) = node_of(info.origin).filter(|_| cell != CLOCK) else {
            return "the time `t`".to_owned();
        };
        let unit = design.node(node).unit;
        match design.unit(unit).purpose {
            design::Purpose::Variable
            | design::Purpose::Command
            | design::Purpose::Signal
            | design::Purpose::Param => {
                format!("`{}`", design.full_name(unit))
            }
            _ => format!("the node at {}", self.quoted(written_at(design, node))),
        }
    }

    fn open(
        &self,
        code: &RowCode,
        obstacle: &Obstacle,
        progress: Progress,
        busiest: Option<Cell>,
    ) -> String {
        /// A message names so many values at most.
        const MOST_NAMED: usize = 4;
        let (limit, flag) = match obstacle {
            Obstacle::Guess(suspects) => {
                let names: indexmap::IndexSet<_> =
                    suspects.iter().map(|&cell| self.name(code, cell)).collect();
                let names: Vec<_> = names.into_iter().take(MOST_NAMED).collect();
                let why = format!(
                    "ranges could not cover a comparison that reads {}, and no run was found that fails on it",
                    names.join(" and ")
                );
                let hint = "make that comparison a signal, and name it under `--inputs`";
                return self.undecided(&why, progress.safe_rows, hint);
            }
            Obstacle::Memory => (format!("{} MB", self.task.megabytes), "--megabytes"),
            Obstacle::Time | Obstacle::Interrupt => {
                (format!("{} s", brief(self.task.seconds)), "--seconds")
            }
        };
        let mut why = format!(
            "the search reached its limit of {limit}, with {}",
            counted(progress.states, "state")
        );
        let mut hint = format!("raise `{flag}`, or verify a smaller part of the tree");
        if let Some(cell) = busiest {
            why += &format!("; {} has the most values", self.name(code, cell));
            hint = format!("bound that value, cut it off with `--inputs`, or raise `{flag}`");
        }
        self.undecided(&why, progress.safe_rows, &hint)
    }
}
