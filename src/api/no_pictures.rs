//! Stands in for the pictures of a run in a build without them. The type has no values.

use std::sync::Arc;

use crate::runtime::sim::{Compiled, Drawn, Error, Run, SpokenLine};
use crate::tools::trace::outcome::RunOutcome;

pub enum Pictures {}

impl Pictures {
    pub const MOST: Drawn = Drawn::Nothing;

    pub fn new(_: &Arc<Compiled>, _: Drawn) -> Result<Option<Self>, Error> {
        Ok(None)
    }

    pub fn row(&mut self, _: &Run) -> Result<(), Error> {
        match *self {}
    }

    pub fn note(&mut self, _: &SpokenLine) {}

    pub fn end(&mut self, _: &str) {}

    pub fn conclude(&mut self, _: &RunOutcome) {}
}
