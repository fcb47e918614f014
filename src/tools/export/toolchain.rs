//! Calls the C compiler of this platform.

use std::io::{Error, ErrorKind, Result};
use std::path::PathBuf;
use std::process::Command;

use crate::foundation::scratch::ScratchFolder;

/// Writes some files, given by name and text, and compiles the first. Returns the product, whose name has
/// this extension, or `None` if there is no compiler.
pub fn build(
    folder: &ScratchFolder,
    sources: &[(String, String)],
    flags: &[&str],
    extension: &str,
) -> Result<Option<PathBuf>> {
    for (name, text) in sources {
        std::fs::write(folder.path().join(name), text)?;
    }
    let product = folder.path().join("product").with_extension(extension);
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    compiler.arg("-std=c99").args(flags).arg("-o");
    compiler.args([&product, &folder.path().join(&sources[0].0)]);
    // Clang for Windows refuses this.
    if !cfg!(windows) {
        compiler.arg("-lm");
    }
    let output = match compiler.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome?,
    };
    if !output.status.success() {
        return Err(Error::other(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    Ok(Some(product))
}
