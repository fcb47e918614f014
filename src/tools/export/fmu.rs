//! Packs a model's C as an FMU, with a binary if there is a compiler.

use std::env::consts::DLL_EXTENSION;
use std::io::{Cursor, Write};
use std::process::Command;

use super::description::{self, FmuEntry};
use super::names::{file_stem, literal, string};
use super::source::{Translation, filled, indented};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::fmi::{FmiVersion, platform_folder};
use crate::language::mix;

/// The one file to compile. It includes the model's source, and so can call the parts of a row.
fn wrapper(c: &Translation, entries: &[FmuEntry], version: FmiVersion, token: &str) -> String {
    let case = |(entry, reference): (&FmuEntry, usize)| {
        format!("case {reference}: return &m->{};", entry.member)
    };
    let layout = &c.writer.layout;
    let exchange = c.model.exchange.as_ref();
    let [numerator, denominator] = c.model.clock.fraction().map(literal);
    let floors: String =
        c.switches().iter().map(|it| if it.is_floor { "1, " } else { "0, " }).collect();
    let common = filled(
        include_str!("c/fmu.c.in"),
        &[
            ("PREFIX", &c.writer.prefix),
            ("STEM", &file_stem(&c.writer.prefix)),
            ("VERSION", &(version as u8).to_string()),
            ("TOKEN", &string(token)),
            ("NUMERATOR", &numerator),
            ("DENOMINATOR", &denominator),
            ("PARAMS", &layout.params.cells.len().to_string()),
            ("INPUTS", &layout.inputs.cells.len().to_string()),
            ("STATES", &exchange.map_or(0, |_| layout.states.len()).to_string()),
            ("HAS_EXCHANGE", &u8::from(exchange.is_some()).to_string()),
            ("HAS_ROWS", &u8::from(exchange.is_some_and(|exchange| exchange.has_rows)).to_string()),
            ("SWITCHES", &c.switches().len().to_string()),
            ("FLOORS", &floors),
            ("VARIABLES", &indented(entries.iter().zip(1..).map(case), 1)),
        ],
    );
    common
        + "\n"
        + if version == FmiVersion::Two {
            include_str!("c/fmi2.c")
        } else {
            include_str!("c/fmi3.c")
        }
}

/// The shared library, or `None` if there is no compiler.
fn binary(sources: &[(String, String)]) -> std::io::Result<Option<Vec<u8>>> {
    let folder = crate::foundation::scratch::ScratchFolder::new()?;
    sources.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
    let source = folder.path().join(&sources[0].0);
    let library = folder.path().join(format!("fmu.{DLL_EXTENSION}"));
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    let output = match compiler
        .args(["-std=c99", "-O2", "-shared", "-fvisibility=hidden", "-o"])
        .args([&library, &source])
        // Clang for Windows refuses these.
        .args(["-fPIC", "-lm"].iter().filter(|_| !cfg!(windows)))
        .output()
    {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        outcome => outcome?,
    };
    if !output.status.success() {
        return Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    std::fs::read(library).map(Some)
}

fn zipped(files: Vec<(String, Vec<u8>)>) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

pub fn pack(c: &Translation, version: FmiVersion, warnings: &mut Vec<String>) -> Result<Vec<u8>> {
    let prefix = &c.writer.prefix;
    if let Some(call) = c
        .model
        .outputs
        .functions
        .iter()
        .find(|name| c.writer.host_functions.contains_key(name.as_str()))
    {
        return Err(Diagnostic::error(call.span, "an FMU has no host that could supply a `call`")
            .hint("export it with `--to c`, or use an input and an output"));
    }
    let stem = file_stem(prefix);
    let entries = description::entries(c);
    let header = c.header();
    let source = c.source(&stem);
    let token = format!("{{{:016x}}}", mix(mix(1, header.as_bytes()), source.as_bytes()));
    let sources = [
        (format!("{prefix}_fmu.c"), wrapper(c, &entries, version, &token)),
        (format!("{stem}.c"), source),
        (format!("{stem}.h"), header),
    ];
    let mut files = vec![(
        "modelDescription.xml".to_owned(),
        description::model(c, &entries, version, &token).into_bytes(),
    )];
    files.extend((version == FmiVersion::Three).then(|| {
        ("sources/buildDescription.xml".to_owned(), description::build(prefix).into_bytes())
    }));
    let failed = |error| {
        Diagnostic::plain(format!("cannot compile the FMU's binary: {error}"))
            .hint("name another C compiler in the variable CC")
    };
    match binary(&sources).map_err(failed)? {
        Some(library) => files.push((format!("binaries/{}/{prefix}.{DLL_EXTENSION}", platform_folder(version)), library)),
        None => warnings.push("warning: no C compiler was found, so the FMU holds only sources; install `cc`, or name one in the variable CC".into()),
    }
    files.extend(sources.map(|(name, text)| (format!("sources/{name}"), text.into_bytes())));
    zipped(files).map_err(|error| Diagnostic::plain(format!("cannot pack the FMU: {error}")))
}
