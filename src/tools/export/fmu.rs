//! Packs a model's C as an FMU, with a binary if there is a compiler.

use std::env::consts::DLL_EXTENSION;
use std::io::{Cursor, Write};

use super::description::{self, Variables};
use super::names::{file_stem, literal, string};
use super::source::{Translation, filled, indented};
use super::toolchain;
use crate::foundation::diagnostic::{Diagnostic, Result, Warning};
use crate::foundation::fmi::{FmiVersion, platform_folder};
use crate::foundation::scratch::ScratchFolder;
use crate::language::mix;

/// The one file to compile. It includes the model's source, and so can call the parts of a row.
fn wrapper(c: &Translation, variables: &Variables, version: FmiVersion, token: &str) -> String {
    let layout = &c.writer.layout;
    let exchange = c.model.exchange.as_ref();
    let states = if exchange.is_some() { layout.state_count() } else { 0 };
    let [numerator, denominator] = c.model.clock.fraction().map(literal);
    let mut floors = String::new();
    for switch in c.model.switches() {
        floors += &if switch.is_floor { "1, " } else { "0, " }.repeat(switch.len);
    }
    let common = filled(
        include_str!("c/fmu.c.in"),
        &[
            ("PREFIX", &c.writer.prefix),
            ("STEM", &file_stem(&c.writer.prefix)),
            ("VERSION", &(version as u8).to_string()),
            ("TOKEN", &string(token)),
            ("NUMERATOR", &numerator),
            ("DENOMINATOR", &denominator),
            ("PARAMS", &layout.params.elements.len().to_string()),
            ("INPUTS", &layout.inputs.elements.len().to_string()),
            ("STATES", &states.to_string()),
            ("HAS_EXCHANGE", &u8::from(exchange.is_some()).to_string()),
            ("HAS_ROWS", &u8::from(exchange.is_some_and(|exchange| exchange.has_rows)).to_string()),
            ("SWITCHES", &c.indicator_count().to_string()),
            ("FLOORS", &floors),
            ("VARIABLES", &indented(&variables.lookup, 1)),
        ],
    );
    let functions = match version {
        FmiVersion::Two => include_str!("c/fmi2.c"),
        FmiVersion::Three => include_str!("c/fmi3.c"),
    };
    format!("{common}\n{functions}")
}

/// The shared library, or `None` if there is no compiler.
fn binary(sources: &[(String, String)]) -> std::io::Result<Option<Vec<u8>>> {
    let mut flags = vec!["-O2", "-shared", "-fvisibility=hidden"];
    // Clang for Windows refuses this.
    if !cfg!(windows) {
        flags.push("-fPIC");
    }
    let folder = ScratchFolder::new()?;
    let library = toolchain::build(&folder, sources, &flags, DLL_EXTENSION)?;
    library.map(std::fs::read).transpose()
}

fn zipped(files: Vec<(String, Vec<u8>)>) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

pub fn pack(c: &Translation, version: FmiVersion, warnings: &mut Vec<Warning>) -> Result<Vec<u8>> {
    let prefix = &c.writer.prefix;
    let mut functions = c.model.outputs.host.functions.iter().map(|call| &call.name);
    if let Some(call) = functions.find(|name| c.writer.host_functions.contains_key(name.as_str())) {
        return Err(Diagnostic::error(call.span, "an FMU has no host that could supply a `call`")
            .hint("export it with `--to c`, or use an input and an output"));
    }
    let stem = file_stem(prefix);
    let variables = Variables::new(c);
    let header = c.header();
    let source = c.source(&stem);
    let token = format!("{{{:016x}}}", mix(mix(1, header.as_bytes()), source.as_bytes()));
    let sources = [
        (format!("{prefix}_fmu.c"), wrapper(c, &variables, version, &token)),
        (format!("{stem}.c"), source),
        (format!("{stem}.h"), header),
    ];
    let mut files = vec![(
        "modelDescription.xml".to_owned(),
        description::model(c, &variables, version, &token).into_bytes(),
    )];
    if version == FmiVersion::Three {
        files.push(("sources/buildDescription.xml".into(), description::build(prefix).into()));
    }
    let failed = |error| {
        Diagnostic::plain(format!("cannot compile the FMU's binary: {error}"))
            .hint("name another C compiler in the variable CC")
    };
    if let Some(library) = binary(&sources).map_err(failed)? {
        let platform = platform_folder(version);
        files.push((format!("binaries/{platform}/{prefix}.{DLL_EXTENSION}"), library));
    } else {
        let warning = "no C compiler was found, so the FMU holds only sources; install `cc`, \
                       or name one in the variable CC";
        warnings.push(Warning::new(warning));
    }
    files.extend(sources.map(|(name, text)| (format!("sources/{name}"), text.into_bytes())));
    zipped(files).map_err(|error| Diagnostic::plain(format!("cannot pack the FMU: {error}")))
}
