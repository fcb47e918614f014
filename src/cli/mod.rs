//! The command line. Data goes to standard output, and everything else to standard error.

mod bode;
mod check;
mod compare;
mod convert;
mod draw;
mod export;
mod fit;
mod interrupt;
mod linearize;
mod lsp;
mod new;
mod nodes;
mod open;
mod progress;
mod run;
mod schema;
mod sweep;
mod test;
mod trim;
mod verify;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use interrupt::catch_interrupt;

use crate::foundation::diagnostic::{Report, Warning, printable};
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::split_list;
use crate::runtime::sim::{Document, Engine, Error, ErrorKind, Input, Options};
use crate::tools::trace::{Claims, Output, has_extension, stem};
use crate::tools::view::PictureFormat;

/// Simulates block diagrams and behavior trees.
#[derive(Parser)]
#[command(
    name = "blocktree",
    version,
    after_help = "Exit codes: 0 done, 1 a check or comparison failed, 2 bad input, 3 the run failed or a proof was not decided, 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Writes an example model to start from
    New(new::Arguments),
    /// Opens a model in the browser, to edit it and to see its run change
    Open(open::Arguments),
    /// Runs a model, and writes its trace and its picture
    Run(run::Arguments),
    /// Reports every error and warning of models, without running them
    Check(check::Arguments),
    /// Runs models, and checks their `expect`s
    Test(test::Arguments),
    /// Proves a model's `expect`s for all that can happen, or finds a shortest counterexample
    Verify(verify::Arguments),
    /// Compares a trace with a reference
    Compare(compare::Arguments),
    /// Runs a model for many params and seeds, and writes one row for each run
    Sweep(sweep::Arguments),
    /// Gives a model's A, B, C and D, and its eigenvalues
    Linearize(linearize::Arguments),
    /// Finds the states, and free params, at which a model stands still
    Trim(trim::Arguments),
    /// Gives a frequency response, or the margins of a loop
    Bode(bode::Arguments),
    /// Fits params to measured data, or tunes them for the least result
    Fit(fit::Arguments),
    /// Rewrites a model as blocks, as trees, as JSON or as YAML; or writes one around BehaviorTree.CPP XML
    Convert(convert::Arguments),
    /// Writes a model, or its controller alone, as plain C or as an FMU
    Export(export::Arguments),
    /// Draws the trees and diagrams of a model, or an XML tree, as SVG, PNG or DOT
    Draw(draw::Arguments),
    /// Lists the kinds of nodes, or explains one
    Nodes(nodes::Arguments),
    /// Serves an editor with errors, completions and renames, over the Language Server Protocol
    Lsp(lsp::Arguments),
    /// Prints a JSON Schema of model files, for editors
    Schema,
    /// Prints the script that completes commands and flags in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command ended, if not in an error.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ExitStatus {
    Done = 0,
    Differs = 1,
    BadInput = 2,
    RunFailed = 3,
    Interrupted = 130,
}

impl From<&Error> for ExitStatus {
    fn from(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Input => ExitStatus::BadInput,
            ErrorKind::Run => ExitStatus::RunFailed,
            ErrorKind::Interrupted => ExitStatus::Interrupted,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    Native,
    Interpreter,
}

/// The flags that change a model.
#[derive(Args, Clone)]
struct Overrides {
    /// Gives a param, or a group's `GROUP.NAME`, another value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The time between two rows, which is also the length of a fixed step
    #[arg(long, allow_negative_numbers = true)]
    dt: Option<String>,
    /// The end of the run
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    until: Option<String>,
    #[arg(long, help = format!("One of {}", crate::numerics::solver::Method::names().join(", ")))]
    method: Option<String>,
    /// Under error control: the share of a state by which a step may be off [default: 1e-6]
    #[arg(long, allow_negative_numbers = true)]
    rtol: Option<String>,
    /// Under error control: the size below which a state counts as 0 [default: 1e-9]
    #[arg(long, allow_negative_numbers = true)]
    atol: Option<String>,
    /// Under error control: the longest step
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    max_step: Option<String>,
    /// The seed of all random draws
    #[arg(long, allow_negative_numbers = true)]
    seed: Option<String>,
    /// Goes on from the state in this file, as `run --save` or `trim -o` wrote it
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// What runs the model; both give the same bits
    #[arg(long, value_enum, default_value = "native")]
    engine: EngineName,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,
}

/// The flags that say where a command's pictures go.
#[derive(Args)]
struct Pictures {
    /// The folder for the files that it writes
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    /// Draws no picture
    #[arg(long)]
    no_plots: bool,
    /// Draws SVG in place of PNG
    #[arg(long)]
    svg: bool,
}

impl Pictures {
    fn draw(
        &self,
        claims: &mut Claims,
        stem: &str,
        draw: impl FnOnce(PictureFormat) -> Result<Vec<u8>, Error>,
    ) -> Result<Option<Output>, Error> {
        if self.no_plots {
            return Ok(None);
        }
        let format = PictureFormat::of(self.svg);
        let output = claims.create(&self.out.join(format!("{stem}.{}", format.extension())))?;
        Ok(Some(output.holding(draw(format)?)))
    }
}

/// A word as this system's shell needs it.
fn quoted(word: &str) -> String {
    let is_plain =
        word.chars().all(|character| character.is_alphanumeric() || "_-+=.,/:".contains(character));
    if is_plain {
        word.to_owned()
    } else if cfg!(windows) {
        format!("\"{}\"", word.replace('"', "\"\""))
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn amount(text: &str) -> Result<f64, &'static str> {
    finite(text).filter(|&number| number >= 0.0).ok_or("give a number from 0 up, such as 2.5")
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').ok_or("write it as NAME=VALUE, with no spaces around the `=`")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Overrides {
    /// The model's document with these flags, for a command that compiles it in its own way.
    fn read(&self, model: &Path) -> Result<(Document, Options), Error> {
        let options = self.options();
        let mut report = Report::default();
        let document =
            Document::read(Input::File(model), &options, &mut report)?.unless_refused(&report)?;
        Ok((document, options))
    }

    fn options(&self) -> Options {
        let engine = match self.engine {
            EngineName::Native => Engine::Native,
            EngineName::Interpreter => Engine::Interpreter,
        };
        let solver = [
            ("dt", &self.dt),
            ("until", &self.until),
            ("method", &self.method),
            ("rtol", &self.rtol),
            ("atol", &self.atol),
            ("max_step", &self.max_step),
            ("seed", &self.seed),
        ];
        let solver =
            solver.into_iter().filter_map(|(key, value)| Some((key, value.clone()?))).collect();
        Options {
            params: self.set.clone(),
            solver,
            from: self.from.clone(),
            engine,
            threads: self.threads.unwrap_or(0) as usize,
            ..Options::default()
        }
    }
}

/// Writes a line to standard error. If that is closed, there is nobody left to tell.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{}", printable(&message.to_string()));
}

fn tell_warnings<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    for warning in warnings {
        tell(format_args!("{warning}\n"));
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<(), Error> {
    print(format!("{:#}\n", serde_json::json!(value)))
}

/// Paths as a list for people.
fn listed(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

/// Puts files in place once all are whole, and tells of them.
fn finish_all(outputs: Vec<Output>) -> Result<(), Error> {
    let paths = Output::finish_all(outputs)?;
    if !paths.is_empty() {
        tell(format_args!("wrote {}", listed(&paths)));
    }
    Ok(())
}

/// Writes to standard output. A closed pipe is no error.
fn print(text: impl Into<String>) -> Result<(), Error> {
    match Output::standard().whole(text.into()) {
        Err(error) if !error.is_closed_pipe() => Err(error),
        _ => Ok(()),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitStatus, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "blocktree", &mut script);
    print(String::from_utf8_lossy(&script))?;
    Ok(ExitStatus::Done)
}

/// Runs the command that a program's arguments name, and returns its exit code. The first is the program.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    interrupt::install();
    let outcome = match Cli::parse_from(arguments).command {
        Command::New(arguments) => new::main(&arguments),
        Command::Open(arguments) => open::main(&arguments),
        Command::Run(arguments) => run::main(&arguments),
        Command::Check(arguments) => Ok(check::main(&arguments)),
        Command::Test(arguments) => test::main(&arguments),
        Command::Verify(arguments) => verify::main(&arguments),
        Command::Compare(arguments) => compare::main(&arguments),
        Command::Sweep(arguments) => sweep::main(&arguments),
        Command::Linearize(arguments) => linearize::main(&arguments),
        Command::Trim(arguments) => trim::main(&arguments),
        Command::Bode(arguments) => bode::main(&arguments),
        Command::Fit(arguments) => fit::main(&arguments),
        Command::Convert(arguments) => convert::main(&arguments),
        Command::Export(arguments) => export::main(&arguments),
        Command::Draw(arguments) => draw::main(&arguments),
        Command::Nodes(arguments) => nodes::main(&arguments),
        Command::Lsp(arguments) => lsp::main(&arguments),
        Command::Schema => schema::main(),
        Command::Completions { shell } => completions(shell),
    };
    let status = match outcome {
        Ok(status) => status,
        Err(error) if error.is_closed_pipe() => ExitStatus::Done,
        Err(error) => {
            tell(&error);
            ExitStatus::from(&error)
        }
    };
    status as u8
}
