//! What all nodes of the library share: a kept status, conditions, resetting, waking and timers.

use super::logged::Follower;
use super::{FAILURE, IDLE, PRE_AND_POST, RUNNING, SKIPPED, SUCCESS};
use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Operand, ProcedureId, Slot, Statement, Term};
use crate::language::nodes::{
    Absent, Behavior, Exits, FaultMessage, Gate, Meaning, Migration, NodeId, Property,
};

/// The roles of the slots that nodes find by each other's ids.
const STATUS: u8 = 0;
pub const WAKE: u8 = 1;
pub const PASSES: u8 = 2;
const PORT_ON_ENTRY: u8 = 3;
const PORT_IS_READ: u8 = 4;

/// A loop that goes round this often within one tick is taken to be endless.
const MOST_PASSES: f64 = 10_000.0;

/// The hint when a tree is woken without end.
const ENDLESS_WAKING: &str = "a node yields after each child that ends at once, and a reactive \
                              parent then resets its siblings; move it out of the reactive node, \
                              limit its count, or let its child take time";

/// Where each result of a tick leads.
#[derive(Clone, Copy)]
pub struct Ways {
    pub success: Label,
    pub failure: Label,
    pub running: Label,
    pub skipped: Label,
}

pub struct LibraryNode<'b, 'a> {
    pub b: &'b mut Behavior<'a>,
    pub children: Vec<NodeId>,
    pub status: Slot,
    pub ways: Ways,
    /// Resets all children.
    reset_all: ProcedureId,
    /// A halt sets these to 0.
    pub forgotten: Vec<Slot>,
    /// A halt calls this first.
    pub before_halt: Option<ProcedureId>,
}

pub fn status_of(b: &mut Behavior, node: NodeId) -> Slot {
    b.model.slot_of(node, STATUS)
}

/// Halts a node if it is running, and makes it idle.
pub fn reset(b: &mut Behavior, node: NodeId) {
    let status = status_of(b, node);
    let halt = b.model.procedure_of(node);
    let end = b.label();
    b.jump_if(b.g.ne(status, RUNNING), end);
    b.model.code().emit(Statement::Call(halt));
    b.model.halt(node);
    b.place(end);
    b.set(status, IDLE);
}

pub fn forget_result(b: &mut Behavior, node: NodeId) {
    let status = status_of(b, node);
    b.set(status, b.g.select(b.g.eq(status, RUNNING), RUNNING, IDLE));
}

/// Runs the assignments of a script. Returns, for each statement, the node that has its value.
pub fn run_script(b: &mut Behavior, script: NodeId) -> Vec<NodeId> {
    let statements = b.design.list(script).to_vec();
    let mut values = Vec::new();
    for statement in statements {
        if let Some(&(target, value)) = b.design.pairs(statement).first() {
            b.model.warn_of_unset_keys(value);
            b.model.assign(statement);
            values.push(target);
        } else {
            b.model.warn_of_unset_keys(statement);
            values.push(statement);
        }
    }
    values
}

pub fn script_holds(b: &mut Behavior, script: NodeId) -> Result<Term> {
    let Some(last) = run_script(b, script).pop() else { return Ok(b.g.constant(0.0)) };
    let value = b
        .model
        .value(last, Gate::Open)
        .into_float()
        .map_err(|error| error.at(b.design.span(last)))?;
    b.require_finite(value);
    Ok(value)
}

/// The script of one of a node's pre- and post-conditions, if it has that one.
fn condition(b: &Behavior, name: &str) -> Option<NodeId> {
    let conditions = b.argument("conditions")?;
    b.design.arguments(conditions)[PRE_AND_POST.position(name)?]
}

fn run_post_condition(b: &mut Behavior, name: &str) {
    if let Some(script) = condition(b, name) {
        run_script(b, script);
    }
}

/// Ends the tick before it has begun, where a pre-condition says so.
fn check_pre_conditions(
    b: &mut Behavior,
    status: Slot,
    halt: ProcedureId,
    ways: Ways,
) -> Result<()> {
    let g = b.g;
    for (name, way) in
        [("_failureIf", ways.failure), ("_successIf", ways.success), ("_skipIf", ways.skipped)]
    {
        let Some(script) = condition(b, name) else { continue };
        b.when(g.eq(status, IDLE), |b| {
            let holds = script_holds(b, script)?;
            b.jump_if(holds, way);
            Ok(())
        })?;
    }
    let Some(script) = condition(b, "_while") else { return Ok(()) };
    b.when(g.le(status, RUNNING), |b| {
        let holds = script_holds(b, script)?;
        b.when(g.not(holds), |b| {
            b.jump_if(g.eq(status, IDLE), ways.skipped);
            b.model.code().emit(Statement::Call(halt));
            b.jump(ways.skipped);
            Ok(())
        })
    })
}

impl LibraryNode<'_, '_> {
    /// Writes a node's `tick` with all that the library does around it.
    pub fn lower(
        b: &mut Behavior,
        exits: Exits,
        tick: fn(&mut LibraryNode) -> Result<()>,
    ) -> Result<()> {
        let status = status_of(b, b.node);
        let halt = b.model.procedure_of(b.node);
        let ways = Self::new_ways(b);
        check_pre_conditions(b, status, halt, ways)?;
        for (param, &port) in b.kind.params.iter().zip(b.arguments) {
            if param.meaning == Meaning::Whole
                && let Some(port) = port
            {
                b.model.warn_of_unset_keys(port);
            }
        }
        let children = b.list("children");
        // The child of a custom node is one of our own, which keeps no status.
        let is_custom = b.kind.is(&super::CUSTOM);
        let reset_all = b.procedure(|b| {
            for &child in &children {
                if is_custom {
                    b.model.halt(child);
                } else {
                    reset(b, child);
                }
            }
        });
        let mut node = LibraryNode {
            b,
            children,
            status,
            ways,
            reset_all,
            forgotten: Vec::new(),
            before_halt: None,
        };
        let outcome = tick(&mut node);
        node.write_halt(halt);
        node.write_ends(exits);
        outcome
    }

    fn write_halt(&mut self, halt: ProcedureId) {
        self.b.model.code().reopen(halt);
        if let Some(procedure) = self.before_halt {
            self.b.model.code().emit(Statement::Call(procedure));
        }
        self.reset_children();
        self.clear(&[&self.forgotten[..], &[self.status]].concat());
        run_post_condition(self.b, "_onHalted");
        self.b.model.code().end_procedure();
    }

    /// At each of its ways, keeps the status and goes on to the parent.
    fn write_ends(&mut self, exits: Exits) {
        let Self { status, ways, .. } = *self;
        let b = &mut *self.b;
        let g = b.g;
        let post = b.procedure(|b| run_post_condition(b, "_post"));
        let skip_flag = b.model.skip_flag();
        let finish = |b: &mut Behavior, hook: &str, kept: f64| {
            run_post_condition(b, hook);
            b.model.code().emit(Statement::Call(post));
            let mut stores = vec![(status, g.constant(kept)), (skip_flag, g.constant(0.0))];
            if let Some(value) = exits.value {
                stores.push((value, g.constant(1.0)));
            }
            b.set_all(stores);
        };
        b.place(ways.success);
        finish(b, "_onSuccess", SUCCESS);
        b.jump(exits.success);

        b.place(ways.failure);
        finish(b, "_onFailure", FAILURE);
        b.jump(exits.failure);

        b.place(ways.running);
        b.set(status, RUNNING);
        b.jump(exits.running);

        b.place(ways.skipped);
        b.set(skip_flag, 1.0);
        b.succeed(exits);
    }

    fn new_ways(b: &mut Behavior) -> Ways {
        Ways { success: b.label(), failure: b.label(), running: b.label(), skipped: b.label() }
    }

    /// New labels for a child's results, but for `running`, which is this node's own.
    pub fn child_ways(&mut self) -> Ways {
        Ways { running: self.ways.running, ..Self::new_ways(self.b) }
    }

    /// A slot that a halt sets to 0.
    pub fn progress(&mut self) -> Slot {
        let slot = self.b.slot();
        self.forgotten.push(slot);
        slot
    }

    /// A port as it is before the first tick. A key that is not set by then leaves the default.
    pub fn port_when_built(&mut self, port: &str) -> Result<Term> {
        let g = self.b.g;
        let Some(node) = self.b.argument(port) else { return self.b.float(port) };
        let value = self.b.value_through(port, Gate::First).into_float();
        let value = value.map_err(|error| error.at(self.b.span(port)))?;
        if self.b.model.is_set_at_first(node) {
            let is_constant = self.b.model.constants().is_constant(value);
            return Ok(if is_constant { value } else { self.b.model.state().first(value) });
        }
        let param = self.b.kind.params.iter().find(|param| param.name == port);
        match param.map(|param| param.absent) {
            Some(Absent::Number(default)) => Ok(g.constant(default)),
            _ => Ok(g.constant(0.0)),
        }
    }

    /// A port as it was when the node was last ticked while idle. A node has one such port at most.
    pub fn port_on_entry(&mut self, port: &str) -> Result<Term> {
        let g = self.b.g;
        let value = self.b.float(port)?;
        if self.b.model.constants().is_constant(value) {
            return Ok(value);
        }
        // A saved state may lack both slots, and the port is then read on the next tick.
        let [kept, is_read] =
            [PORT_ON_ENTRY, PORT_IS_READ].map(|role| self.b.model.slot_of(self.b.node, role));
        self.b.model.state().migrate(kept, Migration::FirstValue);
        self.b.model.state().migrate(is_read, Migration::FirstValue);
        let stays = g.and(is_read, g.ne(self.status, IDLE));
        self.b.set_all([(kept, g.select(stays, kept, value)), (is_read, g.constant(1.0))]);
        Ok(g.load(kept))
    }

    pub fn set_running(&mut self) {
        self.b.set(self.status, RUNNING);
    }

    pub fn tick(&mut self, child: usize, ways: Ways) {
        let success = self.b.label();
        self.b.tick(
            self.children[child],
            Exits { success, failure: ways.failure, running: ways.running, value: None },
        );
        self.b.place(success);
        self.b.branch(self.b.model.skip_flag(), ways.skipped, ways.success);
    }

    /// Ticks a decorator's child, which is idle again if it finishes. `then` follows each finish.
    pub fn tick_only_child(&mut self, ways: Ways, mut then: impl FnMut(&mut Self, bool)) {
        let inner = Ways { success: self.b.label(), failure: self.b.label(), ..ways };
        self.tick(0, inner);
        let mut finish = |from: Label, succeeded: bool| {
            self.b.place(from);
            self.reset_children();
            then(self, succeeded);
            self.b.jump(if succeeded { ways.success } else { ways.failure });
        };
        finish(inner.success, true);
        finish(inner.failure, false);
    }

    pub fn child_status(&mut self, child: usize) -> Slot {
        status_of(self.b, self.children[child])
    }

    /// Notes whether a child is idle before its tick.
    pub fn note_idle(&mut self, child: usize) -> Slot {
        let was_idle = self.b.local();
        let status = self.child_status(child);
        self.b.set(was_idle, self.b.g.eq(status, IDLE));
        was_idle
    }

    pub fn reset(&mut self, child: usize) {
        reset(self.b, self.children[child]);
    }

    pub fn reset_children(&mut self) {
        self.b.model.code().emit(Statement::Call(self.reset_all));
    }

    pub fn clear(&mut self, slots: &[Slot]) {
        let g = self.b.g;
        self.b.set_all(slots.iter().map(|&slot| (slot, g.constant(0.0))));
    }

    pub fn count_up(&mut self, slot: Slot) {
        self.b.set(slot, self.b.g.add(slot, 1.0));
    }

    /// At `from`: resets the children, clears `slots`, and goes to `to`.
    pub fn finish(&mut self, from: Label, slots: &[Slot], to: Label) {
        self.b.place(from);
        self.reset_children();
        self.clear(slots);
        self.b.jump(to);
    }

    /// Returns a status that is a number.
    pub fn give(&mut self, status: impl Operand) {
        let Ways { success, failure, running, skipped } = self.ways;
        const { assert!(RUNNING == 1.0 && SUCCESS == 2.0 && FAILURE == 3.0 && SKIPPED == 4.0) };
        self.b.dispatch(status, vec![failure, running, success, failure, skipped]);
    }

    pub fn root(&self) -> NodeId {
        self.b.model.enclosing(Property::ReadsXml)
    }

    /// Whether this timer or throttle has let its child go on in this tick of the log, if it is in one.
    pub fn acts_in_log(&mut self) -> Option<Term> {
        let root = self.root();
        Follower::of(self.b, root)?.has_acted(self.b)
    }

    pub fn wake(&mut self) {
        let flag = self.b.model.slot_of(self.root(), WAKE);
        self.b.set(flag, 1.0);
    }

    /// Stops the run once a loop within one tick has gone round too often.
    pub fn limit_passes(&mut self, passes: Slot, message: String, hint: &'static str) {
        let g = self.b.g;
        self.b.model.checks().require(
            g.le(MOST_PASSES, passes),
            g.load(passes),
            FaultMessage::Invalid { message, hint },
        );
    }

    /// Gives RUNNING and wakes the tree, if `condition` holds.
    pub fn yield_if(&mut self, condition: impl Operand) {
        let g = self.b.g;
        let end = self.b.label();
        let passes = self.b.model.slot_of(self.root(), PASSES);
        self.b.jump_if(g.not(condition), end);
        let message = format!(
            "this {} still wakes the tree after {{}} passes, so BehaviorTree.CPP may never \
             return from this tick",
            self.b.kind.name
        );
        self.limit_passes(passes, message, ENDLESS_WAKING);
        self.wake();
        self.b.jump(self.ways.running);
        self.b.place(end);
    }

    /// Stops the run where the library would throw.
    pub fn throw(&mut self, message: &str, hint: &'static str) {
        let one = self.b.g.constant(1.0);
        self.b.model.checks().require(
            one,
            one,
            FaultMessage::Invalid {
                message: format!("BehaviorTree.CPP would throw: {message}"),
                hint,
            },
        );
        self.b.jump(self.ways.failure);
    }

    /// The row on which a port of milliseconds will have passed, plus one; so a timer at 0 is off.
    pub fn deadline(&mut self, port: &str) -> Result<Term> {
        let g = self.b.g;
        let milliseconds = self.b.float(port)?;
        self.b.refuse(
            g.not(g.le(0.0, milliseconds)),
            milliseconds,
            format!("`{port}` must be 0 or more, but is {{}}"),
            "it is a time in milliseconds",
        )?;
        let start = g.add(self.b.time.row, 1.0);
        let seconds = g.div(milliseconds, 1000.0);
        Ok(g.add(start, self.b.time.clock.rows_term(g, seconds)))
    }

    /// The library's timers run on a thread of their own, so they expire before the tree's tick.
    pub fn on_expiry(&mut self, timer: Slot, then: impl FnOnce(&mut Self)) {
        let g = self.b.g;
        let timers = self.b.model.procedure_of(self.root());
        let end = self.b.label();
        self.b.model.code().reopen(timers);
        // A real timer expires between ticks, so a log may have it a tick sooner or later.
        let mut now = g.add(self.b.time.row, 1.0);
        if let Some(has_acted) = self.acts_in_log() {
            let tick = self.b.model.tick_rows();
            now = g.add(now, g.select(has_acted, tick, -tick));
        }
        self.b.jump_if(g.not(g.and(timer, g.le(timer, now))), end);
        self.b.set(timer, 0.0);
        then(self);
        self.b.place(end);
        self.b.model.code().end_procedure();
    }
}
