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

/// While it waits for a line, the prompt looks this often for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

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
            Self { focus: None, held: vec![false; outputs.host.breaks.len()], lines: None };
        let has_stops = !(outputs.host.breaks.is_empty() && outputs.host.breakpoints.is_empty());
        let mut resumption = Resumption::StopAt(if has_stops { f64::INFINITY } else { 0.0 });
        loop {
            run.pass_lines(products);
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
            model.outputs.host.breaks.iter().zip(&mut self.held).zip(&model.design.breaks)
        {
            let holds = run.get(holds, 0) != 0.0;
            if holds && !*held {
                text += &format!("\n  `{}` came true", model.design.unit(unit).name.text);
            }
            *held = holds;
        }
        if !run.is_paused() {
            return text;
        }
        for &(node, level, met) in &model.outputs.host.breakpoints {
            let counts = |&agent: &usize| {
                level.is_none() || self.focus.is_none_or(|focus| focus == (level, agent))
            };
            let mut agents = (0..model.program.size(level))
                .filter(counts)
                .filter(|&agent| run.get(met, agent) == run.row() + 1.0);
            let Some(first) = agents.next() else { continue };
            let place = model.sources().place(model.design.node(node).span);
            text += &format!("\n  the breakpoint at {place} was met");
            if let Some(group) = level {
                text += &format!(", by {}[{first}]", model.design.group_name(group));
            }
            let others = agents.count();
            if others > 0 {
                text += &format!(" and {others} more");
            }
        }
        text
    }

    /// `None` at the end of the input, and after Ctrl-C, which the run then meets.
    fn next_line(&mut self, run: &Run) -> Option<Vec<u8>> {
        let lines = self.lines.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::sync_channel(0);
            std::thread::spawn(move || {
                for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                    if sender.send(line).is_err() {
                        break;
                    }
                }
            });
            receiver
        });
        while !run.interrupt().load(Ordering::Relaxed) {
            match lines.recv_timeout(POLL) {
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
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let rest = rest.trim();
        let (level, agent) = self.focus.unwrap_or_default();
        match COMMANDS.into_iter().find(|command| command.starts_with(word)) {
            Some("step") => {
                let rows = match rest.parse::<u64>() {
                    Ok(rows @ 1..) => rows,
                    _ if rest.is_empty() => 1,
                    _ => return Err(Error::input("`step` takes a number of rows, from 1 up")),
                };
                return Ok(Some(Resumption::StopAt(run.row() + rows as f64)));
            }
            Some("until") => {
                return match rest.parse().map(|time| run.model.clock.steps(time).ceil()) {
                    Ok(row) if row > run.row() => Ok(Some(Resumption::StopAt(row))),
                    _ => Err(Error::input("`until` takes a time that is still to come")),
                };
            }
            Some("continue") => return Ok(Some(Resumption::StopAt(f64::INFINITY))),
            Some("quit") => return Ok(Some(Resumption::Quit)),
            Some("print") => tell(format_args!("{rest} = {}", run.evaluate(rest, level, agent)?)),
            Some(command @ ("path" | "tree")) => tell(self.nodes(run, command == "path")),
            Some("focus") => {
                self.focus = if rest.is_empty() { None } else { Some(find_agent(run, rest)?) };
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
        let observables = &run.model.outputs.observables[owner_index(level)];
        let mut lines = Vec::new();
        let mut tags = Vec::new();
        for lane in &observables.lanes {
            let Some(outcome) = run.outcome(lane.latest, agent, observables.period) else {
                continue;
            };
            let is_running = outcome == Outcome::Running;
            let label = "  ".repeat(lane.outlined.depth) + &lane.outlined.label();
            let value = if is_running || lane.value.is_empty() {
                String::new()
            } else {
                format!(" = {}", run.brief(&lane.value, agent, 6, 4))
            };
            if is_running {
                tags.extend(lane.outlined.tags.iter().cloned());
            }
            if is_running || !only_running || lane.outlined.depth == 0 {
                lines.push(format!("{label}  [{}{value}]", outcome.name()));
            }
        }
        if !tags.is_empty() {
            lines.push(format!("tags: {}", tags.join(", ")));
        }
        if !lines.is_empty() {
            lines.join("\n")
        } else if level.is_none() {
            "the model has no tree of its own; to see an agent's, use `focus GROUP[N]`".to_owned()
        } else {
            "no tree of this agent's has ticked".to_owned()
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
    match number.trim().parse() {
        Ok(agent) if agent < size => Ok((Some(group), agent)),
        _ => Err(Error::input(format!("`{name}` has {size} agents, numbered from 0"))),
    }
}
