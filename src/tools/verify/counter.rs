//! Writes a counterexample as a model, which extends the one that was searched.

use std::collections::BTreeMap;
use std::path::Path;

use super::LONGEST_EXCERPT;
use super::code::{Breach, Purpose, RowCode};
use super::subject::Subject;
use super::witness::Witness;
use crate::compiler::model::Port;
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::print::{scalar, yaml};
use crate::ir::Origin;
use crate::language::design::node_of;
use crate::language::nodes::Shape;
use crate::runtime::sim::Options;

pub struct CounterModel<'a> {
    pub subject: &'a Subject,
    pub code: &'a RowCode,
    pub witness: &'a Witness,
    /// The document of the model that was searched, and the flags that changed it.
    pub document: &'a Item,
    pub options: &'a Options,
}

/// The draws of one stream. The first values come before row 0.
struct Stream {
    origin: Origin,
    rows: BTreeMap<Option<usize>, Vec<Option<f64>>>,
}

impl CounterModel<'_> {
    /// `base` is the searched model's path, as this one is to spell it.
    pub fn text(&self, base: &Path) -> String {
        let base = scalar(&base.to_string_lossy(), false);
        let mut text =
            format!("# A counterexample that `blocktree verify` has found.\nextends: {base}\n");
        text += &self.settings();
        let ports = &self.subject.outputs.ports.inputs;
        if !ports.is_empty() {
            text += "signals:\n";
        }
        for (number, port) in ports.iter().enumerate() {
            text += &format!(
                "  {}: {}\n",
                scalar(&port.name, false),
                scalar(&self.input(number, port), false)
            );
        }
        text += &self.draws();
        if let Breach::Check(check) = self.witness.breach {
            // The others may fail only because this run is so short.
            let own = Item::List(
                self.document.span(),
                [self.document.items_of("expect")[check].clone()].into(),
            );
            text += &yaml(&Item::Null(own.span()).with("expect", Some(own)));
        }
        text
    }

    fn settings(&self) -> String {
        // A state that is not finite shows on the row after its step.
        let rows = self.witness.rows.len() - usize::from(self.witness.breach != Breach::Fault);
        let mut text =
            format!("solver:\n  until: {}\n", exact(self.subject.clock.time(rows as f64)));
        for (key, value) in self.options.solver.iter().filter(|(key, _)| *key != "until") {
            text += &format!("  {key}: {}\n", scalar(value, false));
        }
        if !self.options.params.is_empty() {
            text += "params:\n";
        }
        let params: BTreeMap<_, _> = self.options.params.iter().cloned().collect();
        for (name, value) in params {
            text += &format!("  {}: {}\n", scalar(&name, false), scalar(&value, false));
        }
        text
    }

    /// An element's value on each row. Where it is not read, it stays as it was.
    fn values(&self, port: usize, element: usize) -> Vec<f64> {
        let is_own = |cell: usize| {
            matches!(self.code.cells[cell].purpose,
                Purpose::Input { port: own, element: at, .. } if (own, at) == (port, element))
        };
        let mut read = Vec::new();
        for row in &self.witness.rows {
            read.push(row.iter().find(|((cell, _), _)| is_own(*cell)).map(|(_, &value)| value));
        }
        let mut latest = read.iter().flatten().next().copied().unwrap_or(0.0);
        let mut values = Vec::new();
        for value in read {
            latest = value.unwrap_or(latest);
            values.push(latest);
        }
        values
    }

    fn input(&self, number: usize, port: &Port) -> String {
        let design = &self.subject.design;
        let spelt = |&value: &f64| {
            if port.ty.is_symbol {
                format!("'{}'", design.symbols[value as usize])
            } else {
                exact(value)
            }
        };
        let hides_row = design.find(design.owner(None).scope, "row").is_some();
        let row = if hides_row { "round(t / dt)" } else { "row" };
        let mut elements = Vec::new();
        for element in 0..port.slots.len() {
            let mut values = self.values(number, element);
            while values.len() > 1 && values[values.len() - 1] == values[values.len() - 2] {
                values.pop();
            }
            let all: Vec<_> = values.iter().map(spelt).collect();
            elements.push(match &all[..] {
                [only] => only.clone(),
                _ => format!("[{}][min({row}, {})]", all.join(", "), all.len() - 1),
            });
        }
        let list = |items: &[String]| format!("[{}]", items.join(", "));
        match port.ty.shape {
            Shape::Single => elements.concat(),
            Shape::Matrix(_, columns) => {
                list(&elements.chunks(columns).map(list).collect::<Vec<_>>())
            }
            _ => list(&elements),
        }
    }

    fn streams(&self) -> BTreeMap<u64, Stream> {
        let mut streams = BTreeMap::new();
        for (row, chosen) in self.witness.rows.iter().enumerate() {
            for (&(cell, redrawn), &value) in chosen {
                let info = &self.code.cells[cell];
                let Purpose::Draw(draw) = info.purpose else { continue };
                let stream = streams
                    .entry(draw.key)
                    .or_insert(Stream { origin: info.origin, rows: BTreeMap::new() });
                let draws = stream.rows.entry((!draw.is_first).then_some(row)).or_default();
                let number = draw.number.unwrap_or(redrawn.saturating_sub(1));
                draws.resize(draws.len().max(number + 1), None);
                draws[number] = Some(value);
            }
        }
        streams
    }

    fn draws(&self) -> String {
        let Subject { design, sources, .. } = self.subject;
        let streams = self.streams();
        if streams.is_empty() {
            return String::new();
        }
        let mut text = "draws:\n".to_owned();
        for (key, Stream { origin, rows }) in streams {
            if let Some(node) = node_of(origin) {
                let span = super::written_at(design, node);
                let comment =
                    format!("{}: {}", sources.place(span), sources.excerpt(span, LONGEST_EXCERPT));
                text += &format!("  # {}\n", comment.replace(char::is_control, " "));
            }
            let mut entries = Vec::new();
            for (row, draws) in rows {
                let row = row.map_or("first".to_owned(), |row| row.to_string());
                let all: Vec<_> =
                    draws.iter().map(|draw| draw.map_or("null".to_owned(), exact)).collect();
                entries.push(match &all[..] {
                    [only] => format!("{row}: {only}"),
                    _ => format!("{row}: [{}]", all.join(", ")),
                });
            }
            text += &format!("  {key}: {{{}}}\n", entries.join(", "));
        }
        text
    }
}
