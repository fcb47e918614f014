//! Writes a model as plain C, and packs that as an FMU.
//!
//! The model is lowered with its ports open, `slice` drops what the outputs do not need, and the usual
//! passes make a flat program of the rest. So the C does the engine's arithmetic, in the engine's order.
//!
//! ```text
//! compile, slice                    the model, cut, as a program
//! names, memory                     C's names for things, and the struct
//! expression, procedure, flow       instructions as expressions and statements
//! kernels                           the solver's parts
//! source                            the header, the source, and a main program
//! fmu, description                  the FMU around those
//! ```

mod compile;
mod description;
mod expression;
mod flow;
mod fmu;
mod kernels;
mod memory;
mod names;
mod procedure;
mod slice;
mod source;

use std::path::PathBuf;

use crate::foundation::fmi::FmiVersion;
use crate::runtime::sim::{Document, Error, ErrorKind, Options, on_large_stack};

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
    pub warnings: Vec<String>,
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
        let files = source::Translation::new(&model, &selection.stem).and_then(|c| match version {
            Some(version) => Ok(vec![(
                format!("{}.fmu", selection.stem),
                fmu::pack(&c, version, &mut exported.warnings)?,
            )]),
            None => Ok(c
                .files(&names::file_stem(&selection.stem))
                .map(|(name, text)| (name, text.into()))
                .into()),
        });
        exported.files =
            files.map_err(|error| Error::new(ErrorKind::Input, &error, &model.sources))?;
        Ok(exported)
    })
}
