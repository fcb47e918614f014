//! Writes a model as plain C, and packs that as an FMU.
//!
//! The model is lowered with its ports open, pruning drops what the outputs do not need, and the usual
//! passes make a flat program of the rest. So the C does the engine's arithmetic, in the engine's order.
//! A long vector is a column of that program, and becomes an array and a `for` loop over its elements.
//!
//! ```text
//! compile                           the model, cut, as a program
//! names, ports, memory              C's names for things, and the struct
//! expression, procedure, flow       instructions as expressions and statements
//! kernels                           the solver's parts, sums and products
//! source, main_program              the header, the source, and a program that prints the trace
//! fmu, description                  the FMU around those
//! ```

mod compile;
mod description;
mod expression;
mod flow;
mod fmu;
mod kernels;
mod main_program;
mod memory;
mod names;
mod ports;
mod procedure;
mod source;

use std::path::PathBuf;

use crate::foundation::diagnostic::{Diagnostic, Warning};
use crate::foundation::fmi::FmiVersion;
use crate::runtime::sim::{Document, Error, ErrorKind, Options, on_large_stack};
use compile::CutModel;
use source::Translation;

/// What of a model is exported, and under which name.
pub struct Selection {
    pub stem: String,
    pub inputs: Vec<String>,
    /// If there are none, it is what the model records.
    pub outputs: Vec<String>,
}

pub struct Exported {
    /// The name and the bytes of each.
    pub files: Vec<(String, Vec<u8>)>,
    /// The files that the model was read from.
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Exported {
    fn add_files(
        &mut self,
        model: &CutModel,
        stem: &str,
        version: Option<FmiVersion>,
    ) -> Result<(), Diagnostic> {
        let c = Translation::new(model, stem)?;
        if let Some(version) = version {
            let archive = fmu::pack(&c, version, &mut self.warnings)?;
            self.files.push((format!("{stem}.fmu"), archive));
        } else {
            let stem = names::file_stem(stem);
            self.files.push((format!("{stem}.h"), c.header().into()));
            self.files.push((format!("{stem}.c"), c.source(&stem).into()));
            self.files.push((format!("{stem}_main.c"), main_program::text(&c, &stem).into()));
        }
        Ok(())
    }
}

/// With a version it gives an FMU, and otherwise C.
pub fn export(
    document: Document,
    options: &Options,
    selection: &Selection,
    version: Option<FmiVersion>,
) -> Result<Exported, Error> {
    on_large_stack(|| {
        let (mut exported, model) =
            compile::compile(document, options, selection, version.is_some())?;
        exported
            .add_files(&model, &selection.stem, version)
            .map_err(|error| Error::new(ErrorKind::Input, &error, &model.sources))?;
        Ok(exported)
    })
}
