//! `blocktree nodes`: the catalogue as a list, as one entry, or as the reference page.

use super::{ExitStatus, print};
use crate::foundation::diagnostic::Diagnostic;
use crate::language::read::catalogue::{Entry, entries};
use crate::runtime::sim::Error;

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
    entry
        .alias
        .map_or(entry.help.clone(), |alias| format!("{} Also spelled `{alias}`.", entry.help))
}

fn by_section(
    entries: &[Entry],
    heading: impl Fn(&str) -> String,
    line: impl Fn(&Entry) -> String,
) -> String {
    let sections = entries.chunk_by(|a, b| a.section == b.section);
    sections
        .map(|section| {
            heading(&section[0].section) + &section.iter().map(&line).collect::<String>()
        })
        .collect()
}

fn markdown(entries: &[Entry]) -> String {
    let head = "# Node reference\n\nMade from the catalogue by `blocktree nodes --markdown`. In the examples `u` is a signal, `p` a vector\n\
                of 2, `y` the node itself, `a` and `b` variables, and `inbox` a queue. *Held* means that the value stays as it is\n\
                through the solver's stages. [The language](language.md) says how nodes are written.\n\n\
                Some blocks act differently under a fixed step and under error control. A model with no `method` has a fixed step\n\
                until [error control takes over](solvers.md#with-no-method-named).\n";
    let entry = |entry: &Entry| {
        format!(
            "\n### {}\n\n`{}`\n\n{}\n\n```yaml\n{}\n```\n",
            entry.name,
            entry.signature(),
            wrapped(&help(entry), ""),
            entry.example
        )
    };
    head.to_owned() + &by_section(entries, |section| format!("\n## {section}\n"), entry)
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let entries = entries();
    let text = match &arguments.kind {
        None if arguments.markdown => markdown(&entries),
        None => {
            let list = by_section(
                &entries,
                |section| format!("\n{section}\n"),
                |entry| format!("  {}\n", entry.signature()),
            );
            format!("{}\n`blocktree nodes KIND` explains one.\n", list.trim_start())
        }
        Some(name) => {
            let entry = entries
                .iter()
                .find(|entry| entry.name == *name || entry.alias == Some(name))
                .ok_or_else(|| {
                    let known: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
                    let hint = crate::language::read::foreign::kind_hint(name, &known)
                        .unwrap_or_else(|| "`blocktree nodes` lists them all".to_owned());
                    Diagnostic::plain(format!("there is no kind of node called `{name}`"))
                        .hint(hint)
                })?;
            format!(
                "{}\n\n{}\n\nExample:\n  {}\n",
                entry.signature(),
                wrapped(&help(entry), "  "),
                entry.example.replace('\n', "\n  ")
            )
        }
    };
    print(text).map(|()| ExitStatus::Done)
}
