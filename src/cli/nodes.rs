//! `blocktree nodes`: the catalogue as a list, as one entry, or as the reference page.

use super::{ExitStatus, print};
use crate::foundation::diagnostic::Diagnostic;
use crate::language::read::catalogue::{Entry, entries};
use crate::language::read::foreign::kind_hint;
use crate::runtime::sim::Error;

/// Help is wrapped at this many characters.
const LINE: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind to explain
    kind: Option<String>,
    /// Prints the whole reference as Markdown
    #[arg(long, conflicts_with = "kind")]
    markdown: bool,
}

fn wrapped(text: &str, indent: &str) -> String {
    let mut lines = vec![indent.to_owned()];
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() == indent.len() => *line += word,
            Some(line) if line.len() + word.len() < LINE => *line += &format!(" {word}"),
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n")
}

fn help(entry: &Entry) -> String {
    match entry.alias {
        Some(alias) => format!("{} Also spelled `{alias}`.", entry.help),
        None => entry.help.clone(),
    }
}

fn sections(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|a, b| a.section == b.section)
}

const PREFACE: &str = "\
# Node reference

Made from the catalogue by `blocktree nodes --markdown`. In the examples `u` is a signal, `p` a vector
of 2, `y` the node itself, `a` and `b` variables, and `inbox` a queue. *Held* means that the value stays as it is
through the solver's stages. [The language](language.md) says how nodes are written.

Some blocks act differently under a fixed step and under error control. A model with no `method` has a fixed step
until [error control takes over](solvers.md#with-no-method-named).
";

fn markdown(entries: &[Entry]) -> String {
    let mut text = PREFACE.to_owned();
    for section in sections(entries) {
        text += &format!("\n## {}\n", section[0].section);
        for entry in section {
            text += &format!("\n### {}\n\n`{}`\n\n", entry.name, entry.signature());
            text += &format!("{}\n\n```yaml\n{}\n```\n", wrapped(&help(entry), ""), entry.example);
        }
    }
    text
}

fn list(entries: &[Entry]) -> String {
    let mut text = String::new();
    for section in sections(entries) {
        text += &format!("{}\n", section[0].section);
        for entry in section {
            text += &format!("  {}\n", entry.signature());
        }
        text += "\n";
    }
    text + "`blocktree nodes KIND` explains one.\n"
}

fn explanation(entries: &[Entry], name: &str) -> Result<String, Diagnostic> {
    let Some(entry) = entries.iter().find(|entry| entry.names().contains(&name)) else {
        let known: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let hint = kind_hint(name, &known).unwrap_or("`blocktree nodes` lists them all".to_owned());
        return Err(
            Diagnostic::plain(format!("there is no kind of node called `{name}`")).hint(hint)
        );
    };
    let help = wrapped(&help(entry), "  ");
    let example = entry.example.replace('\n', "\n  ");
    Ok(format!("{}\n\n{help}\n\nExample:\n  {example}\n", entry.signature()))
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let entries = entries();
    print(match &arguments.kind {
        Some(name) => explanation(&entries, name)?,
        None if arguments.markdown => markdown(&entries),
        None => list(&entries),
    })?;
    Ok(ExitStatus::Done)
}
