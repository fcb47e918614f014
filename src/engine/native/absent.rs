//! Stands in for native code in a build without it. The type has no values, so the interpreter runs
//! everything.

use std::sync::Arc;

use super::runtime::Stop;
use super::worker::{Dispatch, Worker};
use crate::ir::{ProcedureId, Program};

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
