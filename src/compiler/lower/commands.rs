//! Takes back the commands of an action on the tick on which it ends.
//!
//! An action keeps what its commands were before it assigned them, and puts that back if it
//! succeeds or fails. Under some nodes it may also be halted later in the same tick, when others
//! may have assigned the same commands since. There each command has a *writer*, which numbers the
//! action that assigned it last, and each action keeps the writer before it. A halt follows that
//! chain back to the latest assignment that still stands.

use indexmap::IndexMap;

use super::Lowerer;
use super::assign::Stores;
use crate::ir::{Effect, ProcedureId, Slot, Statement, Term};
use crate::language::nodes::{EmitCode, NodeId, Property, Queue, Target, Tree, Value};

/// The writer of a command whose value stands, whatever is halted.
const NO_ACTION: f64 = 0.0;

/// A float of a command, or a whole command that is a queue, which a statement assigns.
pub(super) struct AssignedCommand {
    /// Not 0 if it is assigned. That may depend on an index.
    pub is_chosen: Term,
    pub queue: Option<Target>,
}

#[derive(Clone, Copy)]
struct Chain {
    writer: Slot,
    /// Takes back the assignments of halted actions, the latest first.
    unwind: ProcedureId,
}

/// The chains of one owner's commands, by their slots.
#[derive(Default)]
pub(super) struct CommandChains(IndexMap<Slot, Chain>);

impl Lowerer<'_> {
    pub(super) fn add_command_reset(&mut self, reset: Effect) {
        self.code.before_tree(self.at.level).push(reset.clone());
        self.owner_mut().command_resets.push(reset);
    }

    /// Whether any of the owner's commands is away from its initial value.
    pub(super) fn is_commanding(&self) -> Term {
        let g = self.g;
        let differs = |reset: &Effect| match *reset {
            Effect::Store(slot, initial) => g.ne(slot, initial),
            Effect::StoreAt { array, index, value } => g.ne(g.load_at(array, index), value),
            _ => g.constant(0.0),
        };
        let resets = self.owner().command_resets.iter();
        resets.fold(g.constant(0.0), |any, reset| g.or(any, differs(reset)))
    }

    fn may_be_halted_in_this_tick(&self) -> bool {
        self.open.behaviors.iter().any(|&node| self.design.has(node, Property::HaltsAfterTicking))
    }

    fn chain(&mut self, command: Slot) -> Chain {
        if let Some(&chain) = self.owner().commands.0.get(&command) {
            return chain;
        }
        let chain =
            Chain { writer: self.g.local(self.at.level), unwind: self.code.new_procedure() };
        self.owner_mut().commands.0.insert(command, chain);
        chain
    }

    /// What must come before anything is ticked or halted, since locals do not outlast a tick.
    pub(super) fn clear_writers(&self) -> Option<Statement> {
        let chains = &self.owner().commands.0;
        let none = self.g.constant(NO_ACTION);
        let effects = chains.values().map(|chain| Effect::Store(chain.writer, none));
        (!chains.is_empty()).then(|| Statement::Do(effects.collect()))
    }

    /// The stores which note that the commands among `written` are assigned for good.
    pub(super) fn let_commands_stand(&mut self, written: &Stores) -> Vec<Effect> {
        let g = self.g;
        let mut effects = Vec::new();
        if self.may_be_halted_in_this_tick() {
            for (&slot, command) in &written.commands {
                let writer = self.chain(slot).writer;
                effects.push(Effect::Store(writer, g.select(command.is_chosen, NO_ACTION, writer)));
            }
        }
        effects
    }

    /// Makes the assignments of the action that is being lowered. Returns what takes back its commands.
    pub(super) fn assign_as_action(&mut self, assignments: NodeId) -> Vec<Effect> {
        let written = self.stores_of(assignments);
        let mut keep = Vec::new();
        let mut take_back = Vec::new();
        for (&slot, command) in &written.commands {
            let undo = if self.may_be_halted_in_this_tick() {
                self.join_chain(slot, command, &mut keep)
            } else {
                self.keep_command(slot, command, self.g.constant(0.0), &mut keep)
            };
            take_back.extend(undo);
        }
        self.code.emit(Statement::Do(written.into_effects().chain(keep).collect()));
        take_back
    }

    /// A local that is given a term's value, unless `is_kept` says that it has the right one.
    fn keep_term(&self, term: Term, is_kept: Term, keep: &mut Vec<Effect>) -> Term {
        let g = self.g;
        let copy = g.local(self.at.level);
        keep.push(Effect::Store(copy, g.select(is_kept, copy, term)));
        g.load(copy)
    }

    /// Adds to `keep` what copies a command. Returns what puts the copy back.
    fn keep_command(
        &self,
        slot: Slot,
        command: &AssignedCommand,
        is_kept: Term,
        keep: &mut Vec<Effect>,
    ) -> Vec<Effect> {
        let g = self.g;
        let Some(target) = &command.queue else {
            return vec![Effect::Store(slot, self.keep_term(g.load(slot), is_kept, keep))];
        };
        let items = Queue::written_out(g, target.value(g));
        let copy: Value = items.map(|term| self.keep_term(term, is_kept, keep));
        let queue = Queue::of(g, copy).expect("the target is a queue");
        queue.stores(g, &target.choices[0].1).0
    }

    /// As `keep_command`, for an action whose halt takes the command back too.
    fn join_chain(
        &mut self,
        slot: Slot,
        command: &AssignedCommand,
        keep: &mut Vec<Effect>,
    ) -> Vec<Effect> {
        let g = self.g;
        let action = self.at.node;
        let number = f64::from(action.0) + 1.0;
        let Chain { writer, unwind } = self.chain(slot);
        // An XML tree may tick the action several times in one tick.
        let is_writer = g.eq(writer, number);
        let mut undo = self.keep_command(slot, command, is_writer, keep);
        undo.push(Effect::Store(writer, self.keep_term(g.load(writer), is_writer, keep)));
        keep.push(Effect::Store(writer, g.select(command.is_chosen, number, writer)));

        let is_halted = g.and(is_writer, g.not(self.is_running(action)));
        let yes = self.code.label();
        let no = self.code.label();
        let link = [
            Statement::Branch { condition: is_halted, yes, no },
            Statement::Label(yes),
            Statement::Do(undo.clone()),
            Statement::Label(no),
        ];
        self.code.surround(unwind, link.into_iter(), std::iter::empty());
        self.call_on_halt(unwind);
        undo
    }
}
