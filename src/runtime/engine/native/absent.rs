//! Stands in for native code in a build without it. The type has no values, so the interpreter runs
//! everything.

use std::ops::Range;
use std::sync::Arc;

use super::lanes::RunLanes;
use super::runtime::{Runtime, Stop};
use super::worker::{Dispatch, Worker};
use crate::ir::{ProcedureId, Program};

pub enum NativeRuns {}

impl NativeRuns {
    pub fn compile(_: &Arc<Program>, _: ProcedureId) -> Option<Self> {
        None
    }

    pub(super) fn run(
        &self,
        _: &Runtime,
        _: &mut RunLanes,
        _: u64,
        _: bool,
    ) -> Result<isize, Stop> {
        match *self {}
    }
}

pub enum Native {}

impl Native {
    pub fn compile(_: &Arc<Program>) -> Option<Self> {
        None
    }

    pub(super) fn is_for(&self, _: &Arc<Program>) -> bool {
        match *self {}
    }

    pub(super) fn carried_registers(&self) -> usize {
        match *self {}
    }

    pub(super) fn has(&self, _: ProcedureId) -> bool {
        match *self {}
    }

    /// # Safety
    ///
    /// As for [`Native::run`].
    pub(super) unsafe fn run_each(
        &self,
        _: &Runtime,
        _: &mut Worker,
        _: ProcedureId,
        _: Range<usize>,
        _: impl Fn(&mut Worker, Range<usize>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        match *self {}
    }

    /// # Safety
    ///
    /// It cannot be called, and is `unsafe` only to match the real one.
    pub(super) unsafe fn run(
        &self,
        _: &impl Dispatch,
        _: &mut Worker,
        _: ProcedureId,
    ) -> Result<(), Stop> {
        match *self {}
    }
}
