//! Halts the trees of an agent that stops being active, so that hooks run and locks come back.
//! Then its commands go back to their initial values, since the model may still read them.
//!
//! If it has just arrived where a `go_to` or a `move_to` was taking it, it first has one last tick, in
//! which that action succeeds.

use super::Lowerer;
use crate::ir::{Effect, Fold, Label, Slot, Statement, Term};
use crate::language::design::{Form, UnitId};
use crate::language::nodes::{EmitCode, NodeId, Tree};

/// The signal by which a built-in action tells that its agent is where it was going.
const ARRIVED: &str = "has_arrived";

/// What the tick of a group needs for the agents that leave.
pub(super) struct Leaving {
    /// Goes before the tick, and chooses who has one.
    pub gate: Vec<Statement>,
    /// Goes after the tick, and starts with the label `after_tick`.
    pub halts: Vec<Statement>,
    pub after_tick: Label,
    /// Is raised on a row on which an agent leaves, if the group does not tick on every row.
    pub interrupts: Option<Slot>,
}

impl Lowerer<'_> {
    /// Each use of a built-in define by this owner that has a signal of some name, and that signal.
    pub(super) fn prelude_signals(&self, name: &str) -> Vec<(NodeId, UnitId)> {
        let design = self.design;
        let signal_of = |node: NodeId| {
            let Form::Instance(scope, _) = design.node(node).form else { return None };
            let own = design.scope(scope);
            let is_meant = own.level == self.at.level && own.used.as_ref()?.is_prelude;
            let signal =
                design.find(scope, name).filter(|&unit| design.unit(unit).scope == scope)?;
            is_meant.then_some((node, signal))
        };
        (0..design.nodes.len() as u32).map(NodeId).filter_map(signal_of).collect()
    }

    /// `None` if agents never leave, or never with anything to halt or take back. The tick goes from `start` to `end`.
    pub(super) fn leaving(&mut self, start: Label, end: Label) -> Option<Leaving> {
        let g = self.g;
        let group = self.at.level?;
        let owner = self.design.owner(Some(group));
        let stays = self.value_of(owner.active?).terms[0];
        let root = self.design.unit(owner.tree?).node?;
        let goals: Vec<_> = self.owner().goals.iter().map(|goal| (goal.root, goal.born)).collect();
        let is_busy = goals.iter().fold(self.is_running(root), |any, &(_, born)| g.or(any, born));
        let is_busy = g.or(is_busy, self.is_commanding());
        if g.literal(is_busy).is_some() {
            return None;
        }

        let halt_all = self.code.begin_procedure();
        self.halt(root);
        for (goal, born) in goals {
            self.halt(goal);
            self.code.emit(Statement::store(born, g.constant(0.0)));
        }
        self.code.emit(Statement::Do(self.owner().command_resets.clone()));
        self.code.end_procedure();

        let active = self.owner().presence.active;
        let [present, absent, leaves, halt, after_tick] = [(); 5].map(|()| self.code.label());
        let period = self.owner().presence.period;
        let has_period = period > 1.0;
        // This holds both before the row of this tick is noted, and after.
        let waited = g.sub(self.dynamics.row, self.owner().presence.last_tick);
        let is_due = g.or(g.le(period, waited), g.not(waited));
        let gate = vec![
            Statement::Branch { condition: active, yes: present, no: absent },
            Statement::Label(absent),
            Statement::Branch { condition: is_busy, yes: leaves, no: end },
            Statement::Label(leaves),
            Statement::Branch { condition: self.has_arrived(), yes: start, no: halt },
            Statement::Label(present),
            if has_period {
                Statement::Branch { condition: is_due, yes: start, no: end }
            } else {
                Statement::Jump(start)
            },
        ];
        let halts = vec![
            Statement::Label(after_tick),
            Statement::Branch { condition: active, yes: end, no: halt },
            Statement::Label(halt),
            Statement::Call(halt_all),
        ];
        let interrupts = has_period.then(|| {
            let flag = g.local(None);
            let leavers = self.over_group(group, Fold::Sum, g.and(is_busy, g.not(stays)));
            self.dynamics.effects.before_ticks.push((None, Effect::Store(flag, leavers)));
            flag
        });
        Some(Leaving { gate, halts, after_tick, interrupts })
    }

    fn has_arrived(&mut self) -> Term {
        let g = self.g;
        let mut any = g.constant(0.0);
        for (action, signal) in self.prelude_signals(ARRIVED) {
            any = g.or(any, g.and(self.is_running(action), self.value_of(signal).terms[0]));
        }
        any
    }
}
