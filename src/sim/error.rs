//! The error that leaves the library.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Report, Sources};
use crate::engine::HostError;

/// What went wrong, in the large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model, file, name or option was refused.
    Input,
    /// The run failed, or its output could not be written.
    Run,
    /// The run was interrupted.
    Interrupted,
}

/// One or more errors. They display with their places and hints.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    text: String,
    is_closed_pipe: bool,
    /// The files that had been read, or tried.
    files: Vec<PathBuf>,
    cause: Option<HostError>,
}

impl Error {
    /// What went wrong, in the large.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, diagnostic: &Diagnostic, sources: &Sources) -> Self {
        Self {
            kind,
            text: diagnostic.render(sources),
            is_closed_pipe: false,
            files: Vec::new(),
            cause: None,
        }
    }

    pub(crate) fn refusal(report: &Report, sources: &Sources) -> Self {
        Self {
            kind: ErrorKind::Input,
            text: report.render(sources).join("\n\n"),
            is_closed_pipe: false,
            files: sources.files().map(Path::to_owned).chain(sources.unread.clone()).collect(),
            cause: None,
        }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Diagnostic::plain(message).into()
    }

    pub(crate) fn interrupted(message: String) -> Self {
        Self { kind: ErrorKind::Interrupted, ..Self::input(message) }
    }

    /// The first message, without its place and hint.
    pub(crate) fn headline(&self) -> String {
        self.text.lines().next().unwrap_or("").trim_start_matches("error: ").to_owned()
    }

    pub(crate) fn writing(path: &Path, error: &std::io::Error) -> Self {
        let diagnostic = Diagnostic::plain(format!("cannot write {}: {error}", path.display()));
        let diagnostic =
            diagnostic.hint("check that the folder can be written to and that the disk has room");
        Self {
            is_closed_pipe: error.kind() == std::io::ErrorKind::BrokenPipe,
            ..Self::new(ErrorKind::Run, &diagnostic, &Sources::default())
        }
    }

    pub(crate) fn caused_by(self, cause: Option<HostError>) -> Self {
        Self { cause, ..self }
    }

    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.is_closed_pipe
    }
}

/// For a diagnostic with no place.
#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(
            ErrorKind::Input,
            &Diagnostic { span: None, notes: Vec::new(), ..diagnostic },
            &Sources::default(),
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// As `Display`, so that `unwrap` and `main` show the message as it is meant to be read.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// The source is the error of a host's function, if one ended the run.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
