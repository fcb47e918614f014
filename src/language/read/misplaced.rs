//! Warns of a section that is indented into the one above it, where it is taken for a value.

use super::ast::{Ast, Entries, ModelFile, OwnerSections, Written};
use super::grammar::{Content, Record};
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::foundation::syntax::document::{Item, Text};

/// A value with the name of a section that its owner lacks.
struct Suspect<'a> {
    name: &'a Text,
    /// The section that it stands in.
    inside: &'static str,
}

/// Whether a value is written as the section of its name would be. A signal may well be called `floor`.
fn looks_like(content: Content, value: &Ast) -> bool {
    match content {
        _ if matches!(value.form, Written::Broken) => true,
        Content::Node | Content::Text(_) => true,
        Content::List(Content::Text(_))
            if matches!(value.form, Written::Name(_) | Written::Member(..)) =>
        {
            true
        }
        Content::List(_) => matches!(value.form, Written::Vector(_)),
        _ => false,
    }
}

fn gather<'a>(
    record: Record,
    owner: &Item,
    sections: impl IntoIterator<Item = (&'static str, &'a Entries)>,
    suspects: &mut Vec<Suspect<'a>>,
) {
    let keys = record.keys();
    for (inside, entries) in sections {
        for (name, value) in entries {
            let key = name.as_str();
            if keys.contains(&key)
                && owner.get(key).is_none()
                && looks_like(record.content(key), value)
            {
                suspects.push(Suspect { name, inside });
            }
        }
    }
}

fn sections(body: &OwnerSections) -> [(&'static str, &Entries); 4] {
    [
        ("params", &body.params),
        ("variables", &body.variables),
        ("commands", &body.commands),
        ("signals", &body.signals),
    ]
}

fn is_read(file: &ModelFile, name: &Text) -> bool {
    let mut is_read = false;
    for node in file
        .nodes()
        .chain(file.defines.iter().filter(|own| !own.is_prelude).flat_map(|own| own.bodies()))
    {
        node.visit(&mut |inner| match &inner.form {
            Written::Name(own) | Written::Member(_, own) => is_read |= own.text == name.text,
            Written::Key(key) | Written::OptionalKey(key) => is_read |= key.plain == name.text,
            _ => {}
        });
    }
    is_read
}

/// A name that anything reads is meant as a value.
pub fn warn_of_misplaced_sections(document: &Item, file: &ModelFile, report: &mut Report) {
    let mut suspects = Vec::new();
    gather(Record::Model, document, sections(&file.body), &mut suspects);
    gather(Record::Model, document, [("results", &file.results)], &mut suspects);
    for group in &file.groups {
        if let Some(item) = document.get("agents").and_then(|all| all.get(group.name.as_str())) {
            gather(Record::Group, item, sections(&group.body), &mut suspects);
        }
    }
    for Suspect { name, inside } in suspects {
        if !is_read(file, name) {
            let message = format!(
                "`{}` is indented under `{inside}`, so it is a value that nothing reads, and no section",
                name.text
            );
            let hint = format!(
                "indent it as far as `{inside}` itself; if it is meant as a value, give it another name"
            );
            report.add(Diagnostic::warning(name.span, message).hint(hint));
        }
    }
}
