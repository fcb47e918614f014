//! A copy of a simulation, and its form as bytes.
//!
//! The bytes hold the run's memory as it is, with all that it takes to compile the very same code again. So
//! they serve only one model under one release, unlike a saved state.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Model;
use super::logbook::Branch;
use crate::language::mix;
use crate::runtime::sim::state::fingerprint;
use crate::runtime::sim::{Compiled, Error, Form, Numbers, SavedRun, Setup, StoredRun};

/// A copy of a [`Simulation`](super::Simulation) at one row, with its params, its replaced subtrees and its goals.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) run: SavedRun,
    pub(super) setup: Setup,
    /// Where it stands in the recording of its simulation, if there is one.
    pub(super) branch: Option<Branch>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// That of the model as it was loaded.
    signature: String,
    form: Form,
    numbers: Numbers,
    /// Those that its code was made for.
    compiled_with: Numbers,
    run: StoredRun,
}

fn signature(model: &Compiled) -> String {
    let instructions: usize = model.program.procedures.iter().map(|it| it.code.len()).sum();
    format!("{} {instructions}", fingerprint(model))
}

/// It differs between releases too.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    mix(mix(1, env!("CARGO_PKG_VERSION").as_bytes()), bytes).to_le_bytes()
}

impl Snapshot {
    /// For another process, in which [`Model::snapshot`] reads them. To keep a state for later releases,
    /// use `blocktree run --save`.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let setup = &self.setup;
        let stored = Stored {
            signature: signature(setup.loaded()),
            form: setup.form.clone(),
            numbers: setup.numbers.clone(),
            compiled_with: setup.variant().expect("a simulation has run in one").made_for.clone(),
            run: self.run.stored()?,
        };
        let mut bytes = postcard::to_stdvec(&stored).expect("plain data can be written");
        bytes.extend(checksum(&bytes));
        Ok(bytes)
    }
}

impl Model {
    /// Reads what [`Snapshot::to_bytes`] has written for a simulation of this model, under this release.
    pub fn snapshot(&self, bytes: &[u8]) -> Result<Snapshot, Error> {
        let damaged = || Error::input("the snapshot is damaged, or comes from another release");
        let (bytes, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if checksum(bytes) != *sum {
            return Err(damaged());
        }
        let stored: Stored = postcard::from_bytes(bytes).map_err(|_| damaged())?;
        if stored.signature != signature(self.setup.loaded()) {
            return Err(Error::input("the snapshot is of another model, or of other options"));
        }
        let mut setup = self.setup.in_form(stored.form)?;
        setup.numbers = stored.numbers;
        setup.prefer_code_for(&stored.compiled_with)?;
        Ok(Snapshot { run: stored.run.fit_to(&setup.compiled()?)?, setup, branch: None })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}
