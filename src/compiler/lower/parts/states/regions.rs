//! Regions: the sets of blocks that control reaches together, and that so sample and move together.

use rustc_hash::FxHashMap;

use super::sampled::OpenState;
use crate::compiler::lower::context::Context;
use crate::ir::{Slot, Term};
use crate::language::design::owner_index;
use crate::language::nodes::NodeId;

#[derive(Clone, Copy)]
pub struct RegionId(usize);

impl RegionId {
    /// The region of the signals of the model or of a group. Those come first.
    pub fn of_owner(level: crate::ir::Level) -> Self {
        Self(owner_index(level))
    }
}

#[derive(Clone, Copy)]
pub struct Region {
    /// It is a data node in a tree, which samples as soon as it has returned.
    pub is_subdiagram: bool,
    /// Whether its blocks take a sample now.
    pub sampling: Term,
    /// The number of rows between two samples.
    pub rows: f64,
    /// Outside a subdiagram: whether its blocks are live.
    pub live: Term,
    /// Within `sampled`.
    pub periodic: Option<PeriodicRegion>,
    /// These are made when the first block needs them.
    pub(super) stamp: Option<Slot>,
    pub(super) moves: Option<Term>,
    pub(super) restarting: Option<Term>,
}

#[derive(Clone, Copy)]
pub struct PeriodicRegion {
    /// The input of the `sampled`.
    pub root: NodeId,
    pub offset: f64,
    /// The row and the time of the latest sample.
    pub row: Term,
    pub time: Term,
}

impl Region {
    pub fn of_signals(sampling: Term, live: Term, rows: f64) -> Self {
        Self {
            is_subdiagram: false,
            sampling,
            rows,
            live,
            periodic: None,
            stamp: None,
            moves: None,
            restarting: None,
        }
    }

    pub fn of_subdiagram(one: Term, rows: f64) -> Self {
        Self { is_subdiagram: true, ..Self::of_signals(one, one, rows) }
    }
}

/// The regions, and what else making states needs to remember only while the walk goes on.
#[derive(Default)]
pub struct Regions {
    all: Vec<Region>,
    /// For each discrete state, the slot from which it takes its next value.
    pub(super) pending: FxHashMap<Slot, Slot>,
    /// The continuous states whose `sampled` is still being lowered, the innermost last.
    pub open_states: Vec<OpenState>,
    /// The floats of state so far, over all agents.
    pub(super) cells: usize,
}

impl Regions {
    pub fn add(&mut self, region: Region) -> RegionId {
        self.all.push(region);
        RegionId(self.all.len() - 1)
    }

    /// A behavior's own code goes by the region of its owner's signals.
    pub fn at(&self, at: &Context) -> Region {
        self.all[at.region.unwrap_or(RegionId::of_owner(at.level)).0]
    }

    pub(super) fn at_mut(&mut self, at: &Context) -> &mut Region {
        &mut self.all[at.region.unwrap_or(RegionId::of_owner(at.level)).0]
    }
}
