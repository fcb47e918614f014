//! What a kind may ask of the model while it lowers itself.
//!
//! A block sees a [`Diagram`], and a behavior a [`Tree`]. Those two lower other nodes. For all else they
//! lend out one of the model's parts, each of which has one job and a trait of its own.

use std::sync::Arc;

use super::{NodeId, Property, Schedule, Target, Timebase, Type, Value};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span};
use crate::foundation::fmi::Import;
use crate::foundation::syntax::document::Text;
use crate::ir::{
    Effect, FaultId, FmuCall, Fold, Graph, Group, Label, Level, ProcedureId, Slot, Statement, Term,
};
use crate::numerics::floor::Site;

/// How control passes from a node to one of its inputs.
#[derive(Clone, Copy)]
pub enum Gate {
    Open,
    /// As `Open`, but a queue may stay in its ring. See [`Queue`](super::Queue).
    Queue,
    /// Its value counts only where the term is not 0, but its blocks stay live.
    Chosen(Term),
    /// It is ticked only where the term is not 0.
    Ticked(Term),
    Sampled,
    First,
    Pair,
    /// It reads what the nodes around it are about to return, not what they returned last.
    Guessed,
    /// It runs only on some rows, and sees what is outside it as that was on the latest of those.
    Periodic(Schedule),
}

/// How a held or delayed value follows its input.
#[derive(Clone, Copy)]
pub enum Lag {
    /// It is the input of `count` samples before, which are `rows` rows apart.
    Samples {
        count: f64,
        rows: f64,
    },
    Time(Term),
    /// It is the mean of the input over this much time.
    Mean(Term),
}

/// A path that no derivative follows. `bode` and `trim` need to know of it.
#[derive(Clone, Copy)]
pub struct Link {
    pub input: Term,
    pub output: Term,
    pub lag: Lag,
    /// The slot that stands for the input before the run, if there is one.
    pub past: Option<Slot>,
}

/// A value that follows an input at once, unless that would close an algebraic loop.
#[derive(Clone, Copy)]
pub struct Feedthrough {
    pub value: Term,
    /// It is 0 in such a loop, where the value is another.
    pub is_direct: Term,
}

/// One float of a block's state.
#[derive(Clone, Copy)]
pub struct StateCell {
    pub slot: Slot,
    /// Its present value, with `restart` taken into account.
    pub value: Term,
}

/// What a slot holds if a saved state was written before its kind had that slot.
#[derive(Clone, Copy)]
pub enum Migration {
    FirstValue,
    /// The row of the first sample from the state's row on. If the slot's next value is saved too, that
    /// is the row of the first sample after it.
    CountOfRows(Schedule),
    /// It follows from the rest of the state, by a formula that the lowering has left in the outputs.
    Derived,
}

/// What to tell the user when a check fails during the run.
#[derive(Clone, Debug, PartialEq)]
pub enum FaultMessage {
    /// Names what became NaN or infinite.
    NotFinite(String),
    /// `{}` in the message stands for the value, `{symbol}` for the symbol of that number, and `{row}` for the row.
    Invalid { message: String, hint: &'static str },
    /// Names the algebraic loop or the method that found no solution.
    Unsolved(String),
}

/// A fold over neighbours, or over a whole group.
pub struct NeighbourQuery<'a> {
    pub fold: Fold,
    pub among: &'a [Group],
    /// With a radius it goes over the other agents near this one.
    pub radius: Option<Term>,
    /// Walls hide agents.
    pub needs_sight: bool,
    /// Only agents in a strip ahead count. This is its unit direction, and half its width.
    pub strip: Option<[Term; 3]>,
    pub filter: Term,
    pub values: &'a [Term],
    pub is_counted: bool,
}

impl<'a> NeighbourQuery<'a> {
    /// Folds over all the active agents of a group, and counts them.
    pub fn over_group(g: &Graph, group: &'a Group, fold: Fold, values: &'a [Term]) -> Self {
        Self {
            fold,
            among: std::slice::from_ref(group),
            radius: None,
            needs_sight: false,
            strip: None,
            filter: g.constant(1.0),
            values,
            is_counted: true,
        }
    }
}

/// The job that starts an FMU. Its wires are connected once all signals are lowered.
pub struct FmuStart {
    pub job: Term,
    /// The call that tries a start.
    pub trial: FmuCall,
    pub params: Vec<Term>,
    pub inputs: Vec<FirstInput>,
    /// A wire for whether the trials have failed to agree.
    pub is_unsettled: Term,
    pub outputs: Vec<Term>,
    /// Only if it runs as co-simulation by default, and offers model exchange too.
    pub avoidable_hold: Option<AvoidableHold>,
}

/// The outputs of an FMU as they are held between rows, and where the model names it.
pub struct AvoidableHold {
    pub outputs: Vec<Term>,
    pub span: Span,
}

/// An element of an FMU's input, and the wire through which the start gets its first value.
pub struct FirstInput {
    pub term: Term,
    pub wire: Term,
}

impl FmuStart {
    /// The params and then the inputs.
    pub fn given(&self) -> impl Iterator<Item = Term> {
        self.params.iter().copied().chain(self.inputs.iter().map(|input| input.term))
    }
}

/// A part of a line for the user.
pub enum Phrase {
    Text(Text),
    Value(Value),
}

/// Where a behavior's tick goes when it returns.
#[derive(Clone, Copy)]
pub struct Exits {
    pub success: Label,
    pub failure: Label,
    pub running: Label,
    /// Where the value of a success is left, if anything reads it.
    pub value: Option<Slot>,
}

/// The input of a `transport_delay` as the rows have seen it, in two rings.
#[derive(Clone, Copy)]
pub struct RowHistory {
    pub len: usize,
    /// The cell of the present row, and how many rows before it are known.
    pub head: Slot,
    pub filled: Slot,
    /// The value on each row, and just before it.
    pub on_rows: Slot,
    pub before_rows: Slot,
    /// The value before all those.
    pub past: Slot,
}

/// A dead time that may be only a `share` of the one that is looked up.
#[derive(Clone, Copy)]
pub struct Shortfall {
    pub is_short: Term,
    pub share: Term,
    /// The input as it is now.
    pub present: Term,
}

impl Shortfall {
    /// The output, given the value that was looked up.
    pub fn applied(self, g: &Graph, past: Term) -> Term {
        let on_line = g.add(self.present, g.mul(self.share, g.sub(past, self.present)));
        g.select(self.is_short, on_line, past)
    }
}

/// One float that is delayed by the time `lag`.
pub struct Delayed {
    pub input: Term,
    pub lag: Term,
    pub shortfall: Option<Shortfall>,
    pub ring: RowHistory,
    /// The output as the rings give it, and a better guess that tells how good that is.
    pub by_rows: Term,
    pub estimate: Term,
}

/// All that a data node may ask.
pub trait Diagram {
    /// Lowers an input. An error in it is reported, and a stand-in of its type returned.
    ///
    /// A long vector comes with a term for each element. But a kind that goes element by element is
    /// given a float, which stands for all elements.
    fn value(&mut self, node: NodeId, gate: Gate) -> Value;
    /// The same for an input that is never taken element by element.
    fn whole_value(&mut self, node: NodeId, gate: Gate) -> Value;
    /// The same, but a long vector may stay a loop.
    fn value_or_loop(&mut self, node: NodeId, gate: Gate) -> Value;

    fn time(&self) -> Timebase;
    fn constants(&mut self) -> &mut dyn EvaluateConstants;
    fn state(&mut self) -> Box<dyn KeepState + '_>;
    fn checks(&mut self) -> Box<dyn Diagnose + '_>;
    fn loops(&mut self) -> Box<dyn LoopOverElements + '_>;
    fn site(&mut self) -> &mut dyn AskSite;
    /// Refuses a place in which no FMU can stand.
    fn imports(&mut self) -> Result<Box<dyn ImportFmu + '_>>;

    /// Counts operations against the limit, before they are made.
    fn spend(&mut self, operations: usize) -> Result<()>;
    /// Whether this node's value counts on every row.
    fn is_unconditional(&self) -> bool;
    /// The model's files, and the tables that have been read from them.
    fn sources(&mut self) -> &mut Sources;
    /// The numbers that this node's type rule has read.
    fn kept_numbers(&self) -> Arc<[f64]>;
    /// Each tag that can be seen from here, and whether its node is running.
    fn tags(&mut self) -> Vec<(f64, Term)>;
    /// A uniform draw in [0, 1). `key` replaces the node's path as the name of the stream, and
    /// `number` tells the node's draws apart.
    fn draw(&mut self, key: Option<f64>, number: Term) -> Term;

    /// Folds over other agents. Gives the folded values, then the number of agents that took part.
    fn ask(&mut self, query: NeighbourQuery) -> Result<Vec<Term>>;
    /// A place for each agent in the area of this symbol.
    fn scatter(&mut self, area: f64, spacing: f64) -> Result<[Term; 2]>;
    /// How many active agents of this node's groups have a place that passes a test.
    fn count_placed(&mut self, test: &dyn Fn([Term; 2]) -> Term) -> Result<Term>;
    /// How many of them have so far come out on the far side of a segment.
    fn count_crossings(&mut self, segment: [[Term; 2]; 2]) -> Result<Term>;
    /// Tells that an agent may be on its way to an area, so that no step takes it over that.
    fn head_for(&mut self, area: Term);
}

/// Tells what is known of a term before the run.
///
/// A param is a symbol, which a host may give another value without compiling again.
pub trait EvaluateConstants {
    /// Whether it keeps one value through a run.
    fn is_constant(&mut self, term: Term) -> bool;
    /// The same for all elements of a loop, and for what is not yet lowered.
    fn may_change(&mut self, term: Term) -> bool;
    /// Its value, if that depends on no param. Ask this where the value only makes code faster.
    fn peek(&mut self, term: Term) -> Option<f64>;
    /// Its value under the params as they are now. Ask this only for a message, or as a guess
    /// that is then put to [`Self::known`].
    fn present(&mut self, term: Term) -> Option<f64>;
    /// The same where the code depends on it. This *bakes* those params: other values of them
    /// then need code of their own.
    fn known(&mut self, term: Term) -> Option<f64>;
    /// Whether a condition is sure to be false, so that nothing need test it during the run.
    fn is_ruled_out(&mut self, condition: Term) -> bool;
    /// Whether a rare condition is sure to hold, which calls for an error, a warning or other code.
    /// All values of the params for which it does not can share their code.
    fn is_special_case(&mut self, condition: Term) -> bool;
    /// An array that holds these terms, if all are constant.
    fn array(&mut self, terms: &[Term]) -> Option<Slot>;
}

/// Makes a block's state, and keeps values from one moment to another.
pub trait KeepState {
    /// The value that the term has before the run.
    fn first(&mut self, term: Term) -> Term;
    /// The same in a slot of the run's state, which `trim` may change.
    fn past(&mut self, term: Term) -> Slot;
    /// Tells of a link, and gives what stands for its output.
    fn link(&mut self, link: Link) -> Term;
    /// The term, kept as it is through the solver's stages.
    fn held(&mut self, term: Term) -> Term;
    /// The value that the term had at the end of the last step, before anything held changed.
    fn left_limit(&mut self, term: Term) -> Term;
    /// Marks `input` as an unknown of the algebraic loop that it is in.
    fn guess(&mut self, input: Term, start: Term) -> Term;
    /// `direct`, or `in_loop` if `direct` turns out to read the result.
    fn feedthrough(&mut self, direct: Term, in_loop: Term) -> Feedthrough;

    fn continuous(&mut self, initial: Term) -> Result<StateCell>;
    fn set_rate(&mut self, state: StateCell, rate: Term, bounds: Option<(Term, Term)>);
    /// Has a continuous state jump to `to` whenever the condition comes true.
    fn set_reset(&mut self, state: StateCell, condition: Term, to: Term);
    /// The same whenever the condition is true. The jump is to make it false.
    fn set_jump(&mut self, state: StateCell, condition: Term, to: Term);

    fn discrete(&mut self, initial: Term) -> Result<StateCell>;
    /// The value that a discrete state takes on once the row is over.
    fn set_next(&mut self, state: StateCell, next: Term);
    fn array(&mut self, len: usize) -> Result<Slot>;
    /// Writes a cell when the block samples. Nothing may read that cell before the stages.
    fn sample_into(&mut self, array: Slot, index: Term, value: Term);
    /// Lets a saved state lack the part that starts with this slot.
    fn migrate(&mut self, slot: Slot, migration: Migration);

    // The rest let a block act at its true times under error control. They do nothing where it runs
    // less often than on every row.

    /// A value that is `exact` between rows under error control, and `on_rows` otherwise.
    fn located(&mut self, on_rows: Term, exact: Term) -> Term;
    /// Has a discrete state also take its next value at each event, and just before each row.
    fn sample_at_events(&mut self, state: StateCell, next: Term);
    /// Makes an event of each turning point of a value.
    fn locate_turns(&mut self, term: Term);
    /// Gives the output of a dead time.
    fn dead_time(&mut self, delayed: Delayed) -> Term;
    /// The greatest value that a term had between the last row and this one, or else minus infinity.
    fn peak_since_row(&mut self, term: Term) -> Term;
}

/// Reports what is wrong, at load or during the run.
pub trait Diagnose {
    /// Reports a warning at load.
    fn warn(&mut self, warning: Diagnostic);
    /// The same, unless error control places the block's edges.
    fn warn_of_rows(&mut self, warning: Diagnostic);
    /// The same, but only to an analysis.
    fn warn_analysis(&mut self, warning: Diagnostic);
    /// Whether a reason to refuse the model is sure to hold, for any element.
    fn is_flawed(&mut self, failed: Term) -> bool;
    /// Stops the run if `failed` holds where this node's value counts.
    fn require(&mut self, failed: Term, value: Term, message: FaultMessage);
    /// Refuses a bad value: at load if it is known by then, or else when the run meets it.
    /// `{}` in the message stands for the value.
    fn refuse(
        &mut self,
        failed: Term,
        value: Term,
        message: String,
        hint: &'static str,
    ) -> Result<()>;
}

/// Keeps long vectors and matrices as loops, for the kinds that build, cut or reduce them.
pub trait LoopOverElements {
    /// Whether a value of this type would be a loop here.
    fn loops_over(&self, ty: Type) -> bool;
    /// The index of the element that a kind is lowering, which is `at` unless it stands for all.
    fn index(&self, at: usize) -> Term;
    /// The value whose elements are a formula of their index, which counts row by row.
    fn generate(&mut self, ty: Type, element: &dyn Fn(Term) -> Term) -> Result<Value>;
    /// The one term that stands for all elements of a value.
    fn rolled(&mut self, value: &Value) -> Term;
    /// A job that puts all elements of a value side by side, for a kernel.
    fn in_memory(&mut self, value: &Value) -> Term;
}

/// Asks about walls, doors and areas.
pub trait AskSite {
    fn built(&mut self) -> Arc<Site>;
    /// The four coordinates of each wall, if there are any.
    fn wall_table(&mut self) -> Option<Slot>;
    /// A bit for each door that is shut on this row.
    fn shut_doors(&self) -> Term;
}

/// Adds another tool's model to this one.
pub trait ImportFmu {
    /// The FMU's number in the model, and the fault that stands for its failures.
    fn begin(&mut self) -> Result<(u16, FaultId)>;
    fn finish(&mut self, number: u16, import: Import, start: FmuStart);
}

/// A loop within one tick.
#[derive(Clone)]
pub struct LoopBound {
    /// The labels that it jumps back to.
    pub heads: Vec<Label>,
    /// It jumps back fewer times than this, each time that it is entered.
    pub passes: usize,
    /// Nothing under these nodes is running when it does.
    pub idle: Vec<NodeId>,
}

/// Writes the statements of a tick.
pub trait EmitCode {
    fn emit(&mut self, statement: Statement);
    fn label(&mut self) -> Label;
    /// Tells a tool that unrolls the code what it may rely on.
    fn bound_loop(&mut self, bound: LoopBound);
    /// Statements go into a new procedure until `end_procedure`.
    fn begin_procedure(&mut self) -> ProcedureId;
    fn end_procedure(&mut self);
    /// Statements are appended to this procedure until `end_procedure`.
    fn reopen(&mut self, procedure: ProcedureId);
}

/// All that a behavior may ask. Here `value` reads a setting at this point of the tick.
///
/// The model keeps each node's running flag and halts its children. So a kind sets up its state
/// when it starts, and need not clear it when it ends.
pub trait Tree: Diagram {
    fn code(&mut self) -> &mut dyn EmitCode;
    /// The number of rows from one tick to the next.
    fn tick_rows(&self) -> f64;
    /// Whose tree it is.
    fn level(&self) -> Level;

    /// Emits a child's tick. Each child is ticked in one place only.
    fn tick(&mut self, child: NodeId, exits: Exits);
    /// Halts a child, if it is running.
    fn halt(&mut self, child: NodeId);
    fn is_running(&mut self, node: NodeId) -> Term;
    /// Has a procedure called when this node is halted, after its children.
    fn call_on_halt(&mut self, procedure: ProcedureId);
    /// The setting that gives a child's `priority`.
    fn priority(&self, child: NodeId) -> Option<NodeId>;
    /// Makes a tree of its own of a node. Returns whether that is at work, and what starts it.
    fn goal(&mut self, node: NodeId) -> (Term, ProcedureId);
    /// The nearest node with this property around the one that is being lowered.
    fn enclosing(&self, property: Property) -> NodeId;
    /// Raised by a node of BehaviorTree.CPP whose success means SKIPPED.
    fn skip_flag(&self) -> Slot;
    /// A slot or a procedure of a node's that other nodes can find, before or after it is lowered.
    fn slot_of(&mut self, node: NodeId, role: u8) -> Slot;
    fn procedure_of(&mut self, node: NodeId) -> ProcedureId;

    /// Reads all right sides, then writes them.
    fn assign(&mut self, assignments: NodeId);
    /// The same for a node whose commands hold only while it runs. Returns what takes those back,
    /// which the node emits when it succeeds or fails. The model sees to a halt.
    fn assign_while_running(&mut self, assignments: NodeId) -> Vec<Effect>;
    fn target(&mut self, node: NodeId) -> Result<Target>;
    fn write(&mut self, target: &Target, value: &Value) -> Result<()>;
    /// Reads a setting in which `item` is this value.
    fn value_with_item(&mut self, node: NodeId, item: &Value) -> Value;
    /// Reads a setting in which `elapsed` counts from the row in `since`.
    fn value_since(&mut self, node: NodeId, since: Slot) -> Value;

    /// How often the value that a node reads has been written; 0 or less while it is not set.
    fn version(&self, node: NodeId) -> Term;
    /// Whether what a node reads has a value before the first tick.
    fn is_set_at_first(&self, node: NodeId) -> bool;
    fn unset(&mut self, target: &Target);
    /// Warns, once in a run, where a data node is about to read a key that is not set.
    fn warn_of_unset_keys(&mut self, node: NodeId);
    /// The whole number in the param that a symbol names, or NaN.
    fn enum_value(&mut self, symbol: Term) -> Term;

    /// Posts assignments to the agents of this node's group that meet `filter`.
    fn send(&mut self, assignments: NodeId, filter: Option<NodeId>) -> Result<()>;
    fn say(&mut self, phrases: Vec<Phrase>);
    fn pause_if(&mut self, condition: Term);
    fn call_host(&mut self, function: super::HostCall, arguments: &[Term]) -> Term;
    /// Makes a symbol readable as `name.state`.
    fn show_state(&mut self, symbol: Term);
    /// Counts that a transition is taken, for coverage.
    fn count_taken(&mut self, transition: NodeId);
}
