//! `blocktree run --debug`: a prompt between two rows.

use std::io::{BufRead, IsTerminal, Write};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

use super::products::Products;
use crate::cli::tell;
use crate::compiler::model::Outcome;
use crate::foundation::diagnostic::suggest;
use crate::foundation::syntax::number::exact;
use crate::ir::Level;
use crate::language::design::{Binding, owner_index};
use crate::runtime::sim::{Error, Recorder, Run};

const HELP: &str = "\
step [N]        go on by N rows, or one
continue        go on to the next stop
until TIME      go on to that time, unless something stops the run first
print EXPR      the value of any expression
path            the running nodes, and their tags
tree            every node of the latest tick, with its status and value
focus GROUP[N]  look at one agent, and stop at no other's breakpoints; alone, at the model again
quit            end the run here, and keep its rows
A command may be shortened to its first letter, and `path` to `pa`. An empty line steps.";
const COMMANDS: [&str; 9] =
    ["step", "continue", "until", "print", "path", "tree", "focus", "quit", "help"];

/// What the user has asked for at the prompt.
enum Resumption {
    StopAt(f64),
    Quit,
    /// Nobody is there any more.
    NeverStop,
}

pub struct Debugger {
    focus: Option<(Level, usize)>,
    /// Whether each `--break` held on the row before.
    held: Vec<bool>,
    lines: Option<mpsc::Receiver<Vec<u8>>>,
}

impl Debugger {
    /// Runs to the end, or until the user quits.
    pub fn drive(run: &mut Run, products: &mut Products) -> Result<(), Error> {
        let outputs = &run.model.outputs;
        let mut debugger =
            Self { focus: None, held: vec![false; outputs.breaks.len()], lines: None };
        let has_stops = !(outputs.breaks.is_empty() && outputs.breakpoints.is_empty());
        let mut resumption = Resumption::StopAt(if has_stops { f64::INFINITY } else { 0.0 });
        loop {
            run.hand_over(products);
            products.row(run)?;
            let reasons = debugger.reasons(run);
            if let Resumption::StopAt(row) = resumption
                && (run.row() >= row
                    || !reasons.is_empty()
                    || (run.is_finished() && row.is_finite()))
            {
                let why = if run.is_finished() { ", the last row" } else { "" };
                tell(format_args!("stopped at t = {}{why}{reasons}", exact(run.time())));
                resumption = debugger.converse(run);
            }
            if run.is_finished() || matches!(resumption, Resumption::Quit) {
                return products.end_at(run);
            }
            run.advance_to(run.row() + 1.0, products)?;
        }
    }

    /// A line for each breakpoint that is met on this row, and each condition that has come true.
    fn reasons(&mut self, run: &Run) -> String {
        let model = &run.model;
        let mut text = String::new();
        for ((&holds, held), &unit) in
            model.outputs.breaks.iter().zip(&mut self.held).zip(&model.design.breaks)
        {
            let holds = run.get(holds, 0) != 0.0;
            if !std::mem::replace(held, holds) && holds {
                text += &format!("\n  `{}` came true", model.design.unit(unit).name.text);
            }
        }
        for &(node, level, met) in model.outputs.breakpoints.iter().filter(|_| run.is_paused()) {
            let counts = |&agent: &usize| {
                level.is_none() || self.focus.is_none_or(|focus| focus == (level, agent))
            };
            let mut agents = (0..model.program.size(level))
                .filter(counts)
                .filter(|&agent| run.get(met, agent) == run.row() + 1.0);
            let Some(first) = agents.next() else { continue };
            let others = Some(agents.count())
                .filter(|&count| count > 0)
                .map_or(String::new(), |count| format!(" and {count} more"));
            let who = level.map_or(String::new(), |group| {
                format!(", by {}[{first}]{others}", model.design.group_name(group))
            });
            text += &format!(
                "\n  the breakpoint at {} was met{who}",
                model.sources().place(model.design.node(node).span)
            );
        }
        text
    }

    /// `None` at the end of the input, and after Ctrl-C, which the run then meets.
    fn next_line(&mut self, run: &Run) -> Option<Vec<u8>> {
        let lines = self.lines.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::sync_channel(0);
            std::thread::spawn(move || {
                std::io::stdin()
                    .lock()
                    .split(b'\n')
                    .map_while(Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
            receiver
        });
        while !run.interrupt().load(Ordering::Relaxed) {
            match lines.recv_timeout(Duration::from_millis(50)) {
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                line => return line.ok(),
            }
        }
        None
    }

    fn converse(&mut self, run: &mut Run) -> Resumption {
        loop {
            if std::io::stdin().is_terminal() {
                let _ = write!(std::io::stderr(), "({}) ", self.name(run));
            }
            let Some(line) = self.next_line(run) else { return Resumption::NeverStop };
            match self.obey(run, String::from_utf8_lossy(&line).trim()) {
                Ok(Some(resumption)) => return resumption,
                Ok(None) => {}
                Err(error) => tell(error),
            }
        }
    }

    fn name(&self, run: &Run) -> String {
        match self.focus {
            Some((Some(group), agent)) => {
                format!("{}[{agent}]", run.model.design.group_name(group))
            }
            _ => "model".to_owned(),
        }
    }

    fn obey(&mut self, run: &mut Run, line: &str) -> Result<Option<Resumption>, Error> {
        let (word, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let (level, agent) = self.focus.unwrap_or_default();
        match COMMANDS.into_iter().find(|command| command.starts_with(word)) {
            Some("step") => {
                let rows = if rest.is_empty() {
                    Some(1)
                } else {
                    rest.parse::<u64>().ok().filter(|&rows| rows > 0)
                };
                let rows =
                    rows.ok_or_else(|| Error::input("`step` takes a number of rows, from 1 up"))?;
                return Ok(Some(Resumption::StopAt(run.row() + rows as f64)));
            }
            Some("until") => {
                let row = rest
                    .parse()
                    .ok()
                    .map(|time| run.model.clock.steps(time).ceil())
                    .filter(|&row| row > run.row());
                return row
                    .map(|row| Some(Resumption::StopAt(row)))
                    .ok_or_else(|| Error::input("`until` takes a time that is still to come"));
            }
            Some("continue") => return Ok(Some(Resumption::StopAt(f64::INFINITY))),
            Some("quit") => return Ok(Some(Resumption::Quit)),
            Some("print") => tell(format_args!("{rest} = {}", run.evaluate(rest, level, agent)?)),
            Some(command @ ("path" | "tree")) => tell(self.nodes(run, command == "path")),
            Some("focus") => {
                self.focus = (!rest.is_empty()).then(|| find_agent(run, rest)).transpose()?;
                tell(format_args!("looking at {}", self.name(run)));
            }
            Some(_) => tell(HELP),
            None => {
                return Err(Error::input(format!(
                    "there is no command `{word}`: {}",
                    suggest(word, COMMANDS)
                )));
            }
        }
        Ok(None)
    }

    fn nodes(&self, run: &Run, only_running: bool) -> String {
        let (level, agent) = self.focus.unwrap_or_default();
        let seen = &run.model.outputs.observables[owner_index(level)];
        let mut lines = Vec::new();
        let mut tags = Vec::new();
        for lane in &seen.lanes {
            let Some(outcome) = run.outcome(lane.latest, agent, seen.period) else { continue };
            let is_running = outcome == Outcome::Running;
            let label = "  ".repeat(lane.outlined.depth) + &lane.outlined.label();
            let value = if is_running || lane.value.is_empty() {
                String::new()
            } else {
                format!(" = {}", run.brief(&lane.value, agent, 6, 4))
            };
            tags.extend(lane.outlined.tags.iter().filter(|_| is_running).cloned());
            lines.extend(
                (is_running || !only_running || lane.outlined.depth == 0)
                    .then(|| format!("{label}  [{}{value}]", outcome.name())),
            );
        }
        lines.extend((!tags.is_empty()).then(|| format!("tags: {}", tags.join(", "))));
        match (lines.is_empty(), level) {
            (true, None) => {
                "the model has no tree of its own; to see an agent's, use `focus GROUP[N]`"
                    .to_owned()
            }
            (true, _) => "no tree of this agent's has ticked".to_owned(),
            _ => lines.join("\n"),
        }
    }
}

fn find_agent(run: &Run, text: &str) -> Result<(Level, usize), Error> {
    let design = &run.model.design;
    let (name, number) = text.trim_end_matches(']').split_once(['[', ' ']).unwrap_or((text, "0"));
    let Some(&Binding::Group(group)) = design.scope(design.owner(None).scope).names.get(name)
    else {
        let groups = design.levels().flatten().map(|group| design.group_name(group));
        return Err(Error::input(format!("there is no group `{name}`: {}", suggest(name, groups))));
    };
    let size = run.model.program.size(Some(group));
    let agent = number.trim().parse().ok().filter(|&agent| agent < size);
    agent
        .map(|agent| (Some(group), agent))
        .ok_or_else(|| Error::input(format!("`{name}` has {size} agents, numbered from 0")))
}
