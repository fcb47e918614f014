//! Stands in for native code in a build without it. The type has no values, so the interpreter runs
//! everything.

use super::worker::Worker;
use super::{Runtime, Stop};
use crate::ir::{ProcedureId, Program};

pub enum Native {}

impl Native {
    pub fn compile(_: &Program) -> Option<Self> {
        None
    }

    pub(super) fn carried_registers(&self) -> usize {
        match *self {}
    }

    pub(super) fn has(&self, _: ProcedureId) -> bool {
        match *self {}
    }

    pub(super) fn run(&self, _: &Runtime, _: &mut Worker, _: ProcedureId) -> Result<(), Stop> {
        match *self {}
    }
}
