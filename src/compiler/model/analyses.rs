//! What `trim`, `linearize` and `bode` need to know of a model.

use super::ShownId;
use crate::ir::Slot;
use crate::language::nodes::{NodeId, Schedule};

/// What must stand still, and the flags that make it easier to find.
#[derive(Default)]
pub struct ForTrim {
    pub balances: Vec<Balance>,
    /// The host sets this to have `steady` give its other input. At 2, roundings pass their input on too.
    pub steady: Option<Slot>,
    /// Under `trim`, the host sets this to stop the continuous states and the count of rows.
    pub standstill: Option<Slot>,
}

/// The inputs and outputs of a linearisation, and what it cannot see through.
#[derive(Default)]
pub struct ForLinearisation {
    /// The names of a linearisation's inputs and outputs.
    pub names: [Vec<String>; 2],
    /// Those of a linearisation that follows links.
    pub links: Vec<(NodeId, LinkTiming)>,
    pub cuts: Vec<CutPath>,
    pub limits: Vec<LimitedState>,
}

/// A value that stands still in a steady state: a continuous state, or what a delay remembers.
pub struct Balance {
    pub slot: Slot,
    pub node: NodeId,
    /// Its rate, or how far the delay's input is from it.
    pub change: ShownId,
    pub limits: Option<[ShownId; 2]>,
    /// Whether any rate, tree or result reads it.
    pub is_read: bool,
    /// It is inside a block or a delay, and no rate, tree or result feels it.
    pub is_follower: bool,
    /// It is what a delay remembers.
    pub is_past: bool,
    /// It is a continuous state inside `sampled`.
    pub is_sampled: bool,
    /// It lies inside a built-in block.
    pub is_inner: bool,
}

#[derive(Clone, Copy)]
pub enum LinkTiming {
    /// It lags by so many samples.
    Samples(f64, Schedule),
    Time(ShownId),
    /// It is the mean over this much time.
    Mean(ShownId),
}

/// What a linearisation takes for constant, although the states or inputs reach it.
pub struct CutPath {
    pub name: String,
    /// The slots that hold it, if a tree writes them.
    pub written: Vec<Slot>,
}

/// A state with limits, as a linearisation finds it.
pub struct LimitedState {
    pub slot: Slot,
    pub is_at_limit: ShownId,
    pub rate: ShownId,
    /// Its rate pushes it against that limit.
    pub is_pinned: ShownId,
}
