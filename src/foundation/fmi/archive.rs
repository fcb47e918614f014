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
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| {
            unreadable(path, error).hint("an FMU is a zip archive; export or copy it again")
        })?;
        if zip.len() > MOST_ENTRIES
            || zip.decompressed_size().is_some_and(|size| size > LARGEST_UNPACKED.into())
        {
            return Err(unreadable(
                path,
                "it unpacks to more than the limit of 1 GiB, or of 100,000 files",
            ));
        }
        // Some tools on Windows write backslashes.
        let name = |raw| {
            String::from_utf8_lossy(raw).replace('\\', "/").trim_start_matches("./").to_owned()
        };
        let names: Vec<_> = zip.file_names_raw().map(name).collect();
        let stays = |name: &&String| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
        };
        if let Some(name) = names.iter().find(|name| !stays(name)) {
            return Err(unreadable(
                path,
                format_args!("its entry `{name}` leads outside its folder"),
            ));
        }
        Ok(Self { path, zip, names })
    }

    /// Copies an entry, and counts the bytes against `room`, since the size that it declares may be false.
    fn copy(&mut self, index: usize, to: &mut impl std::io::Write, room: &mut u64) -> Result<()> {
        let path = self.path;
        let name = &self.names[index];
        let mebibytes = *room >> 20;
        let entry = self.zip.by_index(index).map_err(|error| unreadable(path, error))?;
        if entry.is_symlink() {
            return Err(unreadable(path, format_args!("its entry `{name}` is a symbolic link"))
                .hint("pack the file itself"));
        }
        let copied = std::io::copy(&mut entry.take(*room + 1), to)
            .map_err(|error| unreadable(path, error))?;
        *room = room.checked_sub(copied).ok_or_else(|| {
            unreadable(
                path,
                format_args!("its `{name}` is larger than the limit of {mebibytes} MiB"),
            )
        })?;
        Ok(())
    }

    pub fn description(&mut self) -> Result<String> {
        let index = self.names.iter().position(|name| name == DESCRIPTION);
        let index = index.ok_or_else(|| {
            unreadable(self.path, format_args!("it has no {DESCRIPTION} at its top"))
        })?;
        let mut bytes = Vec::new();
        self.copy(index, &mut bytes, &mut { text::LARGEST_MODEL })?;
        Ok(text::normalize(&encoding_rs::UTF_8.decode(&bytes).0))
    }

    /// Unpacks the resources, and the binaries for this machine.
    pub fn unpack(&mut self, version: FmiVersion, identifier: &str) -> Result<Unpacked> {
        let path = self.path;
        let own = loadable_folders(version);
        let library = |folder: &String| format!("binaries/{folder}/{identifier}.{DLL_EXTENSION}");
        let Some(platform) = own.iter().find(|folder| self.names.contains(&library(folder))) else {
            let others = self
                .names
                .iter()
                .filter_map(|name| Some(name.strip_prefix("binaries/")?.split_once('/')?.0));
            let others: indexmap::IndexSet<_> = others.collect();
            let has = if others.is_empty() {
                "none".into()
            } else {
                format!("one for {}", one_of(others))
            };
            let message = format!(
                "the FMU {} has no binary for this platform, {}; it has {has}",
                path.display(),
                library(&platform_folder(version))
            );
            return Err(Diagnostic::plain(message)
                .hint("export it for this platform, or build its sources with `fmpy compile`"));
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
                target.parent().map(std::fs::create_dir_all).transpose().map_err(failed)?;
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
