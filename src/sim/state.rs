//! The file that holds a run's whole state, and how it is matched to a model.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Compiled;
use crate::diagnostic::{Diagnostic, Result, Sources, Span, counted};
use crate::ir::Slot;
use crate::model::{Carried, OPTIONAL, StateSection, mix};
use crate::syntax::document::Item;
use crate::syntax::number::{exact, finite};
use crate::syntax::text;

pub const FORMAT: u32 = 1;
/// An error lists so many of the parts that do not fit.
const MOST_MISFITS: usize = 8;

type Section = IndexMap<String, Value>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedState {
    pub format: u32,
    pub t: f64,
    pub dt: f64,
    /// What was set in place of the model's own values.
    #[serde(default)]
    pub params: Section,
    #[serde(default)]
    pub solver: Section,
    #[serde(default)]
    pub states: Section,
    #[serde(default)]
    pub variables: Section,
    #[serde(default)]
    pub memory: Section,
    /// A symbol is kept as its place in this list.
    #[serde(default)]
    pub symbols: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_control: Option<SavedSolver>,
    #[serde(skip)]
    pub file: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSolver {
    /// The [`fingerprint`] of the model. The rest of its last step holds only for that one.
    pub model: String,
    pub data: String,
    pub checksum: String,
}

/// A state that fits a model.
pub struct FirstRow {
    pub row: f64,
    pub cells: Vec<(Slot, Vec<f64>)>,
}

/// JSON has no infinity and no NaN, so those are text.
pub fn to_json(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().into() }
}

/// A setting as a number if it is one, and else as its expression.
pub fn setting_to_json(text: &str) -> Value {
    finite(text).map_or_else(|| text.into(), to_json)
}

pub fn setting_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.as_f64().map_or_else(|| value.to_string(), exact),
    }
}

fn numbers(value: &Value) -> Option<Vec<f64>> {
    let one = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    value.as_array().map_or(std::slice::from_ref(value), |all| all).iter().map(one).collect()
}

pub fn checksum(text: &str) -> String {
    format!("{:016x}", mix(1, text.as_bytes()))
}

/// Differs between models that may move differently.
pub fn fingerprint(model: &Compiled) -> String {
    fn add(hash: u64, item: &Item) -> u64 {
        match item {
            Item::Null(_) => hash,
            Item::Scalar(text) => {
                mix(hash, finite(text.as_str()).map_or(text.as_str().to_owned(), exact).as_bytes())
            }
            Item::List(_, items) => items.iter().fold(hash, add),
            Item::Map(_, entries) => entries.iter().fold(hash, |sum, (key, value)| {
                sum.wrapping_add(add(mix(hash, key.as_str().as_bytes()), value))
            }),
        }
    }
    let item = &model.document.item;
    let item = item.with("solver", item.get("solver").map(|solver| solver.with("until", None)));
    let moving = ["record", "plots", "expect", "results", "title"]
        .iter()
        .fold(item, |item, key| item.with(key, None));
    format!("{:016x}", add(1, &moving))
}

impl SavedState {
    pub fn read(sources: &mut Sources, path: &Path) -> Result<Self> {
        let source = text::add(sources, path, text::LARGEST_TABLE)?;
        let text = sources.text(source);
        let refusal = |error: serde_json::Error| {
            let start: usize =
                text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            Diagnostic::error(
                Span::new(source, start, start),
                format!("this is no saved state: {error}"),
            )
            .hint("write one with `run --save` or `trim -o`")
        };
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = serde_json::from_str(text).map_err(refusal)?;
        if format != FORMAT {
            let message =
                format!("this state has format {format}, but this release reads format {FORMAT}");
            return Err(Diagnostic::error(Span::new(source, 0, 0), message)
                .hint("use the release that wrote it, or a later one"));
        }
        Ok(Self {
            file: path.display().to_string(),
            ..serde_json::from_str(text).map_err(refusal)?
        })
    }

    /// An entry a line, since a crowd's would otherwise take millions.
    pub fn to_text(&self) -> String {
        let entries =
            |map: &serde_json::Map<_, _>, indent: &str, show: &dyn Fn(&Value) -> String| {
                let lines: Vec<_> = map
                    .iter()
                    .map(|(name, value)| {
                        format!("\n{indent}  {}: {}", Value::from(&**name), show(value))
                    })
                    .collect();
                if lines.is_empty() {
                    "{}".to_owned()
                } else {
                    format!("{{{}\n{indent}}}", lines.join(","))
                }
            };
        let section = |value: &Value| {
            value
                .as_object()
                .map_or_else(|| value.to_string(), |map| entries(map, "  ", &Value::to_string))
        };
        serde_json::json!(self).as_object().map_or(String::new(), |all| entries(all, "", &section))
            + "\n"
    }

    pub fn section_mut(&mut self, section: StateSection) -> &mut Section {
        match section {
            StateSection::States => &mut self.states,
            StateSection::Variables => &mut self.variables,
            StateSection::Memory => &mut self.memory,
        }
    }

    fn row_in(&self, model: &Compiled) -> Result<f64> {
        let (row, file, t) = (model.clock.steps(self.t), &self.file, exact(self.t));
        // Delays and timers count in rows.
        let counts_rows = model
            .outputs
            .carried
            .iter()
            .any(|part| part.section == StateSection::Memory && !part.is_optional);
        if row.fract() != 0.0 || row < 0.0 || (model.clock.dt != self.dt && counts_rows) {
            let message = format!(
                "{file} is for dt = {} at t = {t}, and does not fit dt = {}",
                exact(self.dt),
                exact(model.clock.dt)
            );
            return Err(Diagnostic::plain(message).hint("give the same `--dt` to both commands"));
        }
        if row > model.outputs.last_row {
            let end = exact(model.clock.time(model.outputs.last_row));
            return Err(Diagnostic::plain(format!(
                "{file} is at t = {t}, but the run ends at t = {end}"
            ))
            .hint("give a later `--until`"));
        }
        Ok(row)
    }

    /// Refuses a state of another model, and says what does not fit.
    pub fn fit_to(&self, model: &Compiled) -> Result<FirstRow> {
        let (row, mut rest) = (self.row_in(model)?, self.clone());
        let (mut cells, mut misfits) = (Vec::new(), Vec::new());
        for Carried { section, name, slots, is_optional } in &model.outputs.carried {
            let lens = slots.iter().map(|&slot| model.program.cells(&[slot]).len());
            let needed: usize = lens.clone().sum();
            match rest.section_mut(*section).swap_remove(name).map(|value| numbers(&value)) {
                // What only watches the run starts afresh under another `dt`.
                Some(Some(values))
                    if values.len() == needed && (!is_optional || model.clock.dt == self.dt) =>
                {
                    let mut values = values.into_iter();
                    cells.extend(
                        slots
                            .iter()
                            .zip(lens)
                            .map(|(&slot, len)| (slot, values.by_ref().take(len).collect())),
                    );
                }
                None if *is_optional => {}
                Some(Some(_)) if *is_optional && model.clock.dt != self.dt => {}
                None => misfits.push(format!("it lacks `{name}`")),
                Some(None) => {
                    misfits.push(format!("its `{name}` is no number and no list of numbers"))
                }
                Some(Some(values)) => misfits.push(format!(
                    "its `{name}` has {}, but the model needs {needed}",
                    counted(values.len(), "number")
                )),
            }
        }
        let left = rest.states.keys().chain(rest.variables.keys()).chain(rest.memory.keys());
        misfits.extend(
            left.filter(|name| !name.ends_with(OPTIONAL))
                .map(|name| format!("it has `{name}`, which the model lacks")),
        );
        let differs = |(saved, own): &(&String, &std::sync::Arc<str>)| ***saved != ***own;
        if let Some((saved, own)) = self.symbols.iter().zip(&model.design.symbols).find(differs) {
            misfits.push(format!("it has the symbol `{saved}` where the model has `{own}`"));
        }
        if misfits.is_empty() {
            return Ok(FirstRow { row, cells });
        }
        let more = misfits.len().saturating_sub(MOST_MISFITS);
        misfits.truncate(MOST_MISFITS);
        misfits.extend((more > 0).then(|| format!("and {more} more")));
        let message = format!("{} does not fit this model:\n{}", self.file, misfits.join("\n"));
        Err(Diagnostic::plain(message)
            .hint("a state goes on under other params, but not with other blocks, trees or counts"))
    }
}
