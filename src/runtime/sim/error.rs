//! The error that leaves the library.
//!
//! Inside, stages report a `Diagnostic`, which means little without the sources that it points into.
//! An [`Error`] stands alone: it holds the finished text for people, and the same facts as data for
//! programs.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::foundation::diagnostic::{Diagnostic, Location, Report, Sources};
use crate::runtime::engine::HostError;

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

/// The cause of an error. Programs rely on the names that [`Error::code`] gives these.
#[derive(Clone, Copy)]
pub(crate) enum Code {
    InvalidModel,
    UnreadableFile,
    UnknownName,
    MissingFunction,
    InvalidInput,
    NotFinite,
    NoSolution,
    InvalidValue,
    FunctionFailed,
    CannotWrite,
    RunFailed,
    Interrupted,
}

/// One of the messages of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ErrorDetail {
    /// What is wrong. The wording may change in any release.
    pub message: String,
    /// Where it is wrong, and then any other places that take part. It may be empty.
    pub places: Vec<Location>,
    /// How to mend it.
    pub hint: Option<String>,
}

impl ErrorDetail {
    fn new(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let spans = diagnostic.span.into_iter().chain(diagnostic.notes.iter().map(|note| note.0));
        Self {
            message: diagnostic.message.clone(),
            places: spans.map(|span| sources.location(span)).collect(),
            hint: diagnostic.hint.clone(),
        }
    }
}

/// One or more errors. They display with their places and hints.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    code: Code,
    text: String,
    details: Vec<ErrorDetail>,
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

    /// A name for the cause, such as `invalid-model` or `not-finite`. A code keeps its meaning in
    /// later releases, which may add more. `docs/library.md` lists them.
    pub fn code(&self) -> &'static str {
        match self.code {
            Code::InvalidModel => "invalid-model",
            Code::UnreadableFile => "unreadable-file",
            Code::UnknownName => "unknown-name",
            Code::MissingFunction => "missing-function",
            Code::InvalidInput => "invalid-input",
            Code::NotFinite => "not-finite",
            Code::NoSolution => "no-solution",
            Code::InvalidValue => "invalid-value",
            Code::FunctionFailed => "function-failed",
            Code::CannotWrite => "cannot-write",
            Code::RunFailed => "run-failed",
            Code::Interrupted => "interrupted",
        }
    }

    /// Each error with its places and its hint, in the order of the text. Warnings are left out.
    pub fn details(&self) -> &[ErrorDetail] {
        &self.details
    }

    /// An error with the most general code of its kind.
    pub(crate) fn new(kind: ErrorKind, diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let code = match kind {
            ErrorKind::Input => Code::InvalidInput,
            ErrorKind::Run => Code::RunFailed,
            ErrorKind::Interrupted => Code::Interrupted,
        };
        Self {
            kind,
            code,
            text: diagnostic.render(sources),
            details: vec![ErrorDetail::new(diagnostic, sources)],
            is_closed_pipe: false,
            files: Vec::new(),
            cause: None,
        }
    }

    /// The error of a model that does not load.
    pub(crate) fn refusal(report: &Report, sources: &Sources) -> Self {
        let errors = report.sorted().into_iter().filter(|diagnostic| !diagnostic.is_warning);
        Self {
            kind: ErrorKind::Input,
            code: if sources.unread.is_empty() { Code::InvalidModel } else { Code::UnreadableFile },
            text: report.render(sources).join("\n\n"),
            details: errors.map(|error| ErrorDetail::new(error, sources)).collect(),
            is_closed_pipe: false,
            files: sources.files().map(Path::to_owned).chain(sources.unread.clone()).collect(),
            cause: None,
        }
    }

    pub(crate) fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Diagnostic::plain(message).into()
    }

    pub(crate) fn interrupted(message: String) -> Self {
        Self::new(ErrorKind::Interrupted, &Diagnostic::plain(message), &Sources::default())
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
            code: Code::CannotWrite,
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
