//! `blocktree convert`.

use std::path::{Path, PathBuf};

use super::{ExitStatus, has_extension, tell};
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::xml::is_xml;
use crate::foundation::syntax::{btlog, print};
use crate::runtime::sim::Error;
use crate::tools::convert::{
    LogTest, MockedModel, Mocks, Notation, around_log, convert, with_mocks,
};
use crate::tools::trace::{Output, refuse_overwriting};

#[derive(Clone, Copy, clap::ValueEnum)]
enum To {
    /// A flat diagram, with one block a signal
    Blocks,
    /// The diagram nested into trees
    Tree,
    /// The same file as JSON
    Json,
    /// The same file as YAML, without its comments
    Yaml,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MockSort {
    /// They let the tree reach its main work
    Helpful,
    /// They may succeed, fail or keep running, as `verify` needs them
    Any,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A model; a BehaviorTree.CPP file or Groot project, to write a model around it; or a robot's .btlog, to write a test
    file: PathBuf,
    /// The form to give a model
    #[arg(long, value_enum)]
    to: Option<To>,
    /// The tree to run, where XML holds several
    #[arg(long, value_name = "ID")]
    main: Option<String>,
    /// A folder whose XML files hold subtrees; the file's own folder is always searched
    #[arg(long, value_name = "FOLDER")]
    library: Vec<PathBuf>,
    /// What the mocks of the XML's own leaves do [default: helpful]
    #[arg(long, value_enum)]
    mocks: Option<MockSort>,
    /// For a log: the XML to test, in place of the log's own
    #[arg(long, value_name = "FILE")]
    tree: Option<PathBuf>,
    /// For a log: the time between two ticks [default: as found in the log]
    #[arg(long, value_name = "TIME", value_parser = period)]
    dt: Option<f64>,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn period(text: &str) -> Result<f64, &'static str> {
    finite(text)
        .filter(|&seconds| seconds > 0.0)
        .ok_or("give a number of seconds above 0, such as 0.1")
}

/// Mocks are there to be filled in, so the file that new ones replace may hold work.
fn keep_a_copy(path: &Path, new: &str) -> Result<(), Error> {
    if !path.is_file() {
        return Ok(());
    }
    let old = std::fs::read(path).unwrap_or_default();
    if old.is_empty() || old == new.as_bytes() {
        return Ok(());
    }
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let copy = names.find(|copy| !copy.exists()).expect("the numbers do not end");
    Output::create(&copy)?.whole(old)?;
    tell(format_args!("kept the earlier {} as {}", path.display(), copy.display()));
    Ok(())
}

/// The text of a model around XML or a log, which is to be written to `path`.
fn from_xml(arguments: &Arguments, path: &Path) -> Result<String, Error> {
    if matches!(arguments.to, Some(To::Blocks | To::Tree | To::Json)) {
        return Err(Error::input("XML converts to a model in YAML only; leave out `--to`"));
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let mocks = match arguments.mocks {
        Some(MockSort::Any) => Mocks::Any,
        Some(MockSort::Helpful) | None => Mocks::Helpful,
    };
    let Arguments { file, main, library, tree, dt, .. } = arguments;
    let MockedModel { text, inputs, warnings } = if !btlog::is_log(file) {
        with_mocks(file, main.as_deref(), library, mocks, folder)?
    } else if arguments.mocks.is_some() {
        return Err(Error::input(
            "the leaves of a log answer as they did then; leave out `--mocks`",
        ));
    } else {
        around_log(
            &LogTest { log: file, tree: tree.as_deref(), main: main.as_deref(), library, dt: *dt },
            folder,
        )?
    };
    for warning in warnings {
        tell(warning);
    }
    refuse_overwriting(path, &inputs)?;
    keep_a_copy(path, &text)?;
    Ok(text)
}

fn from_model(arguments: &Arguments, path: &Path) -> Result<String, Error> {
    let has_flags_for_xml =
        arguments.main.is_some() || !arguments.library.is_empty() || arguments.mocks.is_some();
    let (Some(to), false) = (arguments.to, has_flags_for_xml) else {
        return Err(Error::input(
            "a model needs `--to blocks`, `tree`, `json` or `yaml`, and no `--main`, `--library` or `--mocks`",
        ));
    };
    let (target, is_json) = match to {
        To::Blocks => (Notation::Blocks, has_extension(path, "json")),
        To::Tree => (Notation::Trees, has_extension(path, "json")),
        To::Json => (Notation::Same, true),
        To::Yaml => (Notation::Same, false),
    };
    let folder = arguments.output.as_deref().and_then(Path::parent);
    let (document, inputs) = convert(&arguments.file, target, folder)?;
    refuse_overwriting(path, &inputs)?;
    Ok(if is_json { print::json(&document) } else { print::yaml(&document) })
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let is_log = btlog::is_log(&arguments.file);
    if !is_log && (arguments.tree.is_some() || arguments.dt.is_some()) {
        return Err(Error::input(
            "`--tree` and `--dt` go with a robot's log, whose name ends in .btlog",
        ));
    }
    let text = if is_log || is_xml(&arguments.file) {
        from_xml(arguments, path)?
    } else {
        from_model(arguments, path)?
    };
    Output::create(path)?.whole(text)?;
    Ok(ExitStatus::Done)
}
