//! `blocktree convert`.

use std::path::{Path, PathBuf};

use super::{ExitStatus, tell};
use crate::foundation::syntax::xml::is_xml;
use crate::runtime::sim::Error;
use crate::tools::convert::{MockedModel, Notation, around_xml, convert};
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

#[derive(clap::Args)]
pub struct Arguments {
    /// A model; or a BehaviorTree.CPP file or Groot project, to write a model around it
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
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Mocks are there to be filled in, so the file that new ones replace may hold work.
fn keep_a_copy(path: &Path, new: &str) -> Result<(), Error> {
    let old = path.is_file().then(|| std::fs::read(path).ok()).flatten();
    let Some(old) = old.filter(|old| !old.is_empty() && old != new.as_bytes()) else {
        return Ok(());
    };
    let names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let copy = names.into_iter().find(|copy| !copy.exists()).unwrap_or_default();
    tell(format_args!(
        "kept the earlier {} as {}",
        path.display(),
        Output::create(&copy)?.whole(old)?.display()
    ));
    Ok(())
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    let ends_in_json =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let folder = arguments.output.as_deref().and_then(Path::parent);
    if is_xml(&arguments.file) {
        if matches!(arguments.to, Some(To::Blocks | To::Tree | To::Json)) {
            return Err(Error::input("XML converts to a model in YAML only; leave out `--to`"));
        }
        let folder = folder.unwrap_or(Path::new(""));
        let MockedModel { text, inputs, warnings } =
            around_xml(&arguments.file, arguments.main.as_deref(), &arguments.library, folder)?;
        warnings.iter().for_each(tell);
        refuse_overwriting(path, &inputs)?;
        keep_a_copy(path, &text)?;
        return Output::create(path)?.whole(text).map(|_| ExitStatus::Done);
    }
    let Some(to) =
        arguments.to.filter(|_| arguments.main.is_none() && arguments.library.is_empty())
    else {
        return Err(Error::input(
            "a model needs `--to blocks`, `tree`, `json` or `yaml`, and no `--main` or `--library`",
        ));
    };
    let (target, is_json) = match to {
        To::Blocks => (Notation::Blocks, ends_in_json),
        To::Tree => (Notation::Trees, ends_in_json),
        To::Json => (Notation::Same, true),
        To::Yaml => (Notation::Same, false),
    };
    let (document, inputs) = convert(&arguments.file, target, folder)?;
    refuse_overwriting(path, &inputs)?;
    let text = if is_json {
        crate::foundation::syntax::print::json(&document)
    } else {
        crate::foundation::syntax::print::yaml(&document)
    };
    Output::create(path)?.whole(text).map(|_| ExitStatus::Done)
}
