//! Writes a model as plain C, and packs that as an FMU.
//!
//! The model is lowered with its ports open, pruning drops what the outputs do not need, and the usual
//! passes make a flat program of the rest. So the C does the engine's arithmetic, in the engine's order.
//! A long vector is a column of that program, and becomes an array and a `for` loop over its elements.
//!
//! ```text
//! compile                           the model, cut, as a program
//! precision, types                  the type of each value
//! origins, names, ports, memory     C's names for things, and the struct
//! expression, helpers               instructions as expressions
//! draft, procedure, flow            functions, with their temporaries, comments and nested statements
//! kernels                           the solver's parts, sums and products
//! source, main_program              the header, the source, and a program that prints the trace
//! toolchain, deviation              how far code in single precision lies from the simulator
//! fmu, description                  the FMU around the code
//! ```

mod compile;
mod description;
mod deviation;
mod draft;
mod expression;
mod flow;
mod fmu;
mod helpers;
mod kernels;
mod main_program;
mod memory;
mod names;
mod origins;
mod ports;
mod precision;
mod procedure;
mod source;
mod toolchain;
mod types;

use std::path::PathBuf;

use crate::foundation::diagnostic::{Diagnostic, Warning};
use crate::foundation::fmi::FmiVersion;
use crate::runtime::sim::{Document, Error, ErrorKind, Options, on_large_stack};
pub use precision::Precision;
use source::Translation;
use types::Types;

/// What of a model is exported, and under which name.
pub struct Selection {
    pub stem: String,
    pub inputs: Vec<String>,
    /// If there are none, it is what the model records.
    pub outputs: Vec<String>,
    pub precision: Precision,
}

pub struct Exported {
    /// The name and the bytes of each.
    pub files: Vec<(String, Vec<u8>)>,
    /// The files that the model was read from.
    pub inputs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
    /// Which params are fixed, and what single precision costs.
    pub notes: Vec<String>,
}

impl Exported {
    fn add_files(
        &mut self,
        c: &Translation,
        stem: &str,
        version: Option<FmiVersion>,
    ) -> Result<(), Diagnostic> {
        if let Some(version) = version {
            let archive = fmu::pack(c, version, &mut self.warnings)?;
            self.files.push((format!("{stem}.fmu"), archive));
        } else {
            let stem = names::file_stem(stem);
            self.files.push((format!("{stem}.h"), c.header().into()));
            self.files.push((format!("{stem}.c"), c.source(&stem).into()));
            self.files.push((format!("{stem}_main.c"), main_program::text(c, &stem).into()));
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
    let is_single = selection.precision == Precision::Single;
    if is_single && version.is_some() {
        let error =
            Diagnostic::plain("an FMU computes in `double`, so it cannot have single precision");
        return Err(error.hint("export it as C").into());
    }
    on_large_stack(|| {
        let (mut exported, model) =
            compile::compile(document.clone(), options, selection, version.is_some())?;
        let refusal = |error| Error::new(ErrorKind::Input, &error, &model.sources);
        let types = Types::of(&model);
        let c = Translation::new(&model, &types, &selection.stem).map_err(refusal)?;
        exported.add_files(&c, &selection.stem, version).map_err(refusal)?;
        if is_single {
            let report =
                deviation::measure(&c, &document, options, selection, &mut exported.warnings)?;
            exported.notes.extend(report);
        }
        Ok(exported)
    })
}
