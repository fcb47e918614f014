//! Sequences and selectors: nodes that try their children in some order.

use super::ranking::{Entrant, Ranking};
use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Slot, Statement, Term};
use crate::language::nodes::{Behavior, Block, Exits, Gate, NodeId, Shape, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum GoesOn {
    AfterSuccess,
    AfterFailure,
}

/// The data form. A value that is not finite ends it, so one check of the result covers all.
pub fn as_data(b: &mut Block, goes_on: GoesOn) -> Result<Value> {
    let g = b.g;
    let is_sequence = goes_on == GoesOn::AfterSuccess;
    b.flag("reactive")?;
    let mut result = g.constant(f64::from(is_sequence));
    for child in b.list("children") {
        let is_reached = match goes_on {
            GoesOn::AfterSuccess => g.and(result, g.not(g.not_finite(result))),
            GoesOn::AfterFailure => g.not(result),
        };
        let value = b.model.value(child, Gate::Ticked(is_reached)).into_float();
        result =
            g.select(is_reached, value.map_err(|error| error.at(b.design.span(child)))?, result);
    }
    b.require_finite(result);
    // A failure is 0, never -0.
    Ok(Value::float(g.select(result, result, 0.0)))
}

pub fn as_behavior(b: &mut Behavior, exits: Exits, goes_on: GoesOn) -> Result<()> {
    let children = b.list("children");
    let is_reactive = b.flag("reactive")?;
    let priorities: Vec<_> = children.iter().map(|&child| b.model.priority(child)).collect();
    let turns = Turns { children, goes_on, is_reactive, current: b.slot_called("current child") };
    if priorities.iter().all(Option::is_none) {
        return turns.by_position(b, exits);
    }
    turns.by_rank(b, exits, |b| {
        let mut entrants = Vec::new();
        for priority in priorities {
            let rank = match priority {
                Some(node) => read_priority(b, node)?,
                None => b.g.constant(0.0),
            };
            entrants.push(Entrant { rank, takes_part: b.g.constant(1.0) });
        }
        Ok(entrants)
    })
}

fn read_priority(b: &mut Behavior, node: NodeId) -> Result<Term> {
    let value = b.model.value(node, Gate::Open);
    let priority = value.into_float().map_err(|error| error.at(b.design.span(node)))?;
    b.require_finite(priority);
    Ok(priority)
}

pub fn random_selector(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let children = b.list("children");
    let count = children.len();
    let turns = Turns {
        children,
        goes_on: GoesOn::AfterFailure,
        is_reactive: false,
        current: b.slot_called("current child"),
    };
    turns.by_rank(b, exits, |b| {
        let weights = b.numbers("weights")?;
        if ![Shape::Single, Shape::Vector(count)].contains(&weights.ty.shape) {
            let message = format!("`weights` is {}, but there are {count} children", weights.ty);
            return Err(b.error("weights", message).hint("give one weight for each child"));
        }
        // Ranking by log(u) / weight draws each next child in proportion to its weight. This is the
        // weighted sampling of Efraimidis and Spirakis (2006).
        let mut entrants = Vec::new();
        for at in 0..count {
            let weight = weights.at(at);
            let is_bad = g.or(g.lt(weight, 0.0), g.not_finite(weight));
            let message = "a weight must be 0 or more, but is {}";
            b.refuse(is_bad, weight, message.into(), "check `weights`")?;
            let uniform = g.sub(1.0, b.model.draw(None, g.constant(at as f64)));
            entrants.push(Entrant {
                rank: g.div(g.log(uniform), weight),
                takes_part: g.lt(0.0, weight),
            });
        }
        Ok(entrants)
    })
}

struct Turns {
    children: Vec<NodeId>,
    goes_on: GoesOn,
    is_reactive: bool,
    /// The child that was last running.
    current: Slot,
}

impl Turns {
    fn child_exits(&self, onward: Label, exits: Exits) -> Exits {
        match self.goes_on {
            GoesOn::AfterSuccess => Exits { success: onward, ..exits },
            GoesOn::AfterFailure => Exits { failure: onward, ..exits },
        }
    }

    fn end(&self, exits: Exits) -> Label {
        if self.goes_on == GoesOn::AfterSuccess { exits.success } else { exits.failure }
    }

    /// Gives `body` exits for each child. They note the child that is running, and halt the one
    /// that a reactive node has turned away from.
    fn taking_turns(
        &self,
        b: &mut Behavior,
        exits: Exits,
        body: impl FnOnce(&mut Behavior, &[Exits]) -> Result<()>,
    ) -> Result<()> {
        let g = b.g;
        let was_running = b.is_running();
        let can_run = |&child: &NodeId| g.literal(b.model.is_running(child)).is_none();
        let can_run: Vec<_> = self.children.iter().map(can_run).collect();
        let preempts = self.is_reactive && can_run.contains(&true);
        let ends = if preempts {
            Exits { success: b.label(), failure: b.label(), ..exits }
        } else {
            exits
        };
        let own_exits =
            |&can_run: &bool| if can_run { Exits { running: b.label(), ..ends } } else { ends };
        let own: Vec<_> = can_run.iter().map(own_exits).collect();
        body(b, &own)?;
        // A child that has finished since is not running, so halting it does nothing.
        let mut halt_current = None;
        if preempts {
            halt_current = Some(b.procedure(|b| halt_one(b, &self.children, g.load(self.current))));
        }
        let turned = b.label();
        let next = b.local();
        for (index, own) in own.iter().enumerate() {
            if can_run[index] {
                b.place(own.running);
                b.set(if preempts { next } else { self.current }, index as f64);
                b.jump(if preempts { turned } else { exits.running });
            }
        }
        let Some(halt) = halt_current else { return Ok(()) };
        let starts = b.label();
        b.place(turned);
        // `current` is left unread unless this node was running, so a search can forget it.
        b.jump_if(g.not(was_running), starts);
        b.jump_if(g.eq(self.current, next), exits.running);
        b.model.code().emit(Statement::Call(halt));
        b.place(starts);
        b.set(self.current, next);
        b.jump(exits.running);
        for (label, exit) in [(ends.success, exits.success), (ends.failure, exits.failure)] {
            b.place(label);
            b.jump_if(g.not(was_running), exit);
            b.model.code().emit(Statement::Call(halt));
            b.jump(exit);
        }
        Ok(())
    }

    fn by_position(&self, b: &mut Behavior, exits: Exits) -> Result<()> {
        self.taking_turns(b, exits, |b, own| {
            let g = b.g;
            let starts = b.labels(self.children.len());
            let is_running = b.is_running();
            if !self.is_reactive && g.literal(is_running).is_none() {
                b.jump_if(g.not(is_running), starts[0]);
                b.dispatch(self.current, starts.clone());
            }
            for (index, &child) in self.children.iter().enumerate() {
                let next = starts.get(index + 1).copied();
                let mut exits = self.child_exits(next.unwrap_or(self.end(own[index])), own[index]);
                if next.is_some() && self.goes_on == GoesOn::AfterSuccess {
                    exits.value = None;
                }
                b.place(starts[index]);
                b.tick(child, exits);
            }
            Ok(())
        })
    }

    /// `rank` gives an entrant for each child. The highest goes first.
    fn by_rank(
        &self,
        b: &mut Behavior,
        exits: Exits,
        rank: impl FnOnce(&mut Behavior) -> Result<Vec<Entrant>>,
    ) -> Result<()> {
        self.taking_turns(b, exits, |b, own| {
            let count = self.children.len();
            let starts = b.labels(count);
            let choose = b.label();
            let ranking = Ranking::new(b, count);
            if !self.is_reactive {
                let is_running = b.is_running();
                b.when(is_running, |b| {
                    b.dispatch(self.current, starts.clone());
                    Ok(())
                })?;
            }
            let entrants = rank(b)?;
            let best = ranking.start(b, entrants, choose);
            b.dispatch(best, starts.iter().copied().chain([self.end(own[0])]).collect());
            for (index, &child) in self.children.iter().enumerate() {
                b.place(starts[index]);
                ranking.visit(b, index);
                b.tick(child, self.child_exits(choose, own[index]));
            }
            Ok(())
        })
    }
}

/// Halts `children[index]`, if it is running.
pub fn halt_one(b: &mut Behavior, children: &[NodeId], index: Term) {
    let labels = b.labels(children.len());
    let end = b.label();
    b.dispatch(index, labels.iter().copied().chain([end]).collect());
    for (&child, label) in children.iter().zip(labels) {
        b.place(label);
        b.model.halt(child);
        b.jump(end);
    }
    b.place(end);
}
