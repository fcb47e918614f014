//! Takes from an FMU's archive what is needed, within limits and within one folder.

use std::env::consts::{ARCH, DLL_EXTENSION, OS};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};

use zip::ZipArchive;

use super::FmiVersion;
use crate::foundation::diagnostic::{Diagnostic, Result, one_of};
use crate::foundation::scratch::ScratchFolder;
use crate::foundation::syntax::text;

const LARGEST_UNPACKED: u64 = 1 << 30;
const MOST_ENTRIES: usize = 100_000;
const DESCRIPTION: &str = "modelDescription.xml";

/// The folder under `binaries` for a system and a processor, as Rust names those.
fn folder_for(version: FmiVersion, system: &str, processor: &str) -> String {
    match (version, system, processor) {
        (FmiVersion::Two, "linux", "x86_64") => "linux64".into(),
        (FmiVersion::Two, "windows", "x86_64") => "win64".into(),
        (FmiVersion::Two, "macos", "x86_64") => "darwin64".into(),
        (_, "macos", _) => format!("{processor}-darwin"),
        _ => format!("{processor}-{system}"),
    }
}

/// The folder that the standard names for this machine's binaries.
pub fn platform_folder(version: FmiVersion) -> String {
    folder_for(version, OS, ARCH)
}

/// The folders that this machine may be able to load from, the surest first.
fn loadable_folders(version: FmiVersion) -> Vec<String> {
    let mut folders = vec![platform_folder(FmiVersion::Three), platform_folder(version)];
    // Older tools put a binary for either processor, or for both, there.
    if OS == "macos" && version == FmiVersion::Two {
        folders.push("darwin64".into());
    }
    folders
}

pub struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<BufReader<File>>,
    names: Vec<String>,
}

/// An FMU's files on disk, which are removed when this is dropped.
pub struct Unpacked {
    pub folder: ScratchFolder,
    pub library: PathBuf,
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::plain(format!("cannot read the FMU {}: {why}", path.display()))
}

impl<'a> Archive<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        // Opening a pipe would wait for ever.
        if !path.metadata().map_err(|error| unreadable(path, error))?.is_file() {
            return Err(unreadable(path, "it is no file").hint("name the packed `.fmu` file"));
        }
        let file =
            crate::foundation::syntax::text::open(path).map_err(|error| unreadable(path, error))?;
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| {
            unreadable(path, error).hint("an FMU is a zip archive; export or copy it again")
        })?;
        let is_too_large =
            zip.decompressed_size().is_some_and(|size| size > LARGEST_UNPACKED.into());
        if zip.len() > MOST_ENTRIES || is_too_large {
            let why = "it unpacks to more than the limit of 1 GiB, or of 100,000 files";
            return Err(unreadable(path, why));
        }
        // Some tools on Windows write backslashes.
        let name = |raw| {
            String::from_utf8_lossy(raw).replace('\\', "/").trim_start_matches("./").to_owned()
        };
        let names: Vec<_> = zip.file_names_raw().map(name).collect();
        for name in &names {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(unreadable(
                    path,
                    format!("its entry `{name}` leads outside its folder"),
                ));
            }
        }
        Ok(Self { path, zip, names })
    }

    /// Copies an entry, and counts the bytes against `room`, since the size that it declares may be false.
    fn copy(&mut self, index: usize, to: &mut impl std::io::Write, room: &mut u64) -> Result<()> {
        let path = self.path;
        let name = &self.names[index];
        let entry = self.zip.by_index(index).map_err(|error| unreadable(path, error))?;
        if entry.is_symlink() {
            return Err(unreadable(path, format_args!("its entry `{name}` is a symbolic link"))
                .hint("pack the file itself"));
        }
        let copied = std::io::copy(&mut entry.take(*room + 1), to)
            .map_err(|error| unreadable(path, error))?;
        if copied > *room {
            let why = format!("its `{name}` is larger than the limit of {} MiB", *room >> 20);
            return Err(unreadable(path, why));
        }
        *room -= copied;
        Ok(())
    }

    /// The text of `modelDescription.xml`.
    pub fn description(&mut self) -> Result<String> {
        let Some(index) = self.names.iter().position(|name| name == DESCRIPTION) else {
            return Err(unreadable(self.path, format!("it has no {DESCRIPTION} at its top")));
        };
        let mut bytes = Vec::new();
        let mut room = text::LARGEST_MODEL;
        self.copy(index, &mut bytes, &mut room)?;
        let (decoded, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(text::normalize(&decoded))
    }

    /// The error for an FMU that lacks the binary `wanted`.
    fn lacks_binary(&self, wanted: &str) -> Diagnostic {
        let mut platforms = indexmap::IndexSet::new();
        for name in &self.names {
            if let Some(rest) = name.strip_prefix("binaries/")
                && let Some((platform, _)) = rest.split_once('/')
            {
                platforms.insert(platform);
            }
        }
        let has = if platforms.is_empty() {
            "none".into()
        } else {
            format!("one for {}", one_of(platforms))
        };
        let path = self.path.display();
        let message =
            format!("the FMU {path} has no binary for this platform, {wanted}; it has {has}");
        Diagnostic::plain(message)
            .hint("export it for this platform, or build its sources with `fmpy compile`")
    }

    /// Unpacks the resources, and the binaries for this machine.
    pub fn unpack(&mut self, version: FmiVersion, identifier: &str) -> Result<Unpacked> {
        let path = self.path;
        let own = loadable_folders(version);
        let library = |folder: &String| format!("binaries/{folder}/{identifier}.{DLL_EXTENSION}");
        let Some(platform) = own.iter().find(|folder| self.names.contains(&library(folder))) else {
            return Err(self.lacks_binary(&library(&platform_folder(version))));
        };
        let failed = |error| unreadable(path, format_args!("it cannot be unpacked: {error}"));
        let folder = ScratchFolder::new().map_err(failed)?;
        let binaries = format!("binaries/{platform}/");
        let mut room = LARGEST_UNPACKED;
        for index in 0..self.names.len() {
            let name = &self.names[index];
            if !name.ends_with('/')
                && (name.starts_with(&binaries) || name.starts_with("resources/"))
            {
                let target = folder.path().join(name);
                if let Some(parent) = target.parent() {
                    std::fs::create_dir_all(parent).map_err(failed)?;
                }
                self.copy(index, &mut File::create(target).map_err(failed)?, &mut room)?;
            }
        }
        // Windows loads a library only by a path with its own separators.
        let library = folder.path().join(library(platform)).components().collect();
        Ok(Unpacked { library, folder })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apple_silicon_has_a_folder_of_its_own_in_both_versions() {
        assert_eq!(folder_for(FmiVersion::Two, "macos", "aarch64"), "aarch64-darwin");
        assert_eq!(folder_for(FmiVersion::Three, "macos", "aarch64"), "aarch64-darwin");
        assert_eq!(folder_for(FmiVersion::Two, "macos", "x86_64"), "darwin64");
        assert_eq!(folder_for(FmiVersion::Three, "macos", "x86_64"), "x86_64-darwin");
    }
}
