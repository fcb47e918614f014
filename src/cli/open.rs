//! `blocktree open`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ExitStatus, catch_interrupt, has_extension, print, tell};
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::xml::is_xml;
use crate::runtime::sim::Error;
use crate::tools::workbench::{Subject, UnsavedText, Workbench};

const NEW_TREE: &str = "\
<root BTCPP_format=\"4\">
  <BehaviorTree ID=\"Main\">
    <AlwaysSuccess/>
  </BehaviorTree>
</root>
";

#[derive(clap::Args)]
pub struct Arguments {
    /// A model, a BehaviorTree.CPP file, or a robot's .btlog
    file: PathBuf,
    /// Starts with an empty file of that name, unless there is one
    #[arg(long)]
    new: bool,
    /// Only prints the address of the page
    #[arg(long)]
    no_browser: bool,
    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Loads the code of the model's FMUs without asking
    #[arg(long)]
    load_fmus: bool,
    /// The tree to run, where XML holds several
    #[arg(long, value_name = "ID")]
    main: Option<String>,
    /// A folder whose XML files hold subtrees
    #[arg(long, value_name = "FOLDER")]
    library: Vec<PathBuf>,
}

fn create(path: &Path) -> Result<(), Error> {
    let text = if has_extension(path, "xml") { NEW_TREE } else { "" };
    let created =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    created.map_err(|error| Error::writing(path, &error))
}

/// Puts text that could not be saved where the user can find it, or else on the screen.
fn rescue(UnsavedText { name, text }: &UnsavedText) {
    let kept = tempfile::NamedTempFile::with_suffix(format!("-{name}")).and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    });
    match kept {
        Ok(path) => {
            tell(format_args!("warning: the unsaved text of {name} is kept as {}", path.display()))
        }
        Err(_) => tell(format_args!("warning: this text of {name} is not saved:\n{text}")),
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let Arguments { file, main, library, .. } = arguments;
    if !is_xml(file) && (main.is_some() || !library.is_empty()) {
        let error =
            Diagnostic::plain("`--main` and `--library` are for an XML file, but this is none");
        return Err(error.hint("give its `xml` node a `main` or a `library`").into());
    }
    if !file.exists() && arguments.new {
        create(file)?;
    }
    if !file.is_file() {
        let error = Diagnostic::plain(format!("there is no file {}", file.display()));
        return Err(error.hint("to start a new one, add `--new`").into());
    }
    // It would be taken for an empty model, and get YAML written into it.
    if has_extension(file, "xml") && !is_xml(file) {
        let error = Diagnostic::plain(format!("{} holds no XML", file.display()));
        return Err(error.hint("to start a new tree, give a new name and `--new`").into());
    }
    let subject = Subject::new(file, main.clone(), library);
    let workbench = Workbench::open(subject, arguments.port.unwrap_or(0), arguments.load_fmus)?;
    let interrupt = Arc::default();
    catch_interrupt(&interrupt);
    print(format!("{}\n", workbench.server.address()))?;
    tell(format_args!("{} is open at that address; Ctrl-C ends it", file.display()));
    if !arguments.no_browser
        && let Err(error) = workbench.server.open_browser()
    {
        tell(format_args!(
            "warning: no browser could be started ({error}); open the address yourself"
        ));
    }
    for unsaved in workbench.serve_until(&interrupt) {
        rescue(&unsaved);
    }
    Ok(ExitStatus::Interrupted)
}
