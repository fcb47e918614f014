//! The file that holds a run's whole state, and how it is matched to a model.
//!
//! It holds each slot that settling a row does not compute anew, under the name that the compiler gives
//! it. Names that differ only in their `#` number are matched in order, since a change to the prelude
//! shifts those numbers. What a solver knows is a record of named lists, with a version of its own.

mod loops;

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Compiled;
use crate::compiler::model::{Carried, OPTIONAL, ShownId, StateSection};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span, counted};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::{exact, finite};
use crate::foundation::syntax::text;
use crate::ir::Slot;
use crate::language::mix;
use crate::language::nodes::{Migration, Schedule};

pub const FORMAT: u32 = 1;
/// An error lists so many of the parts that do not fit.
const MOST_MISFITS: usize = 8;

const LARGEST_STATE: u64 = 512 << 20;

type Section = IndexMap<String, Value>;

/// Lists of numbers by name. They stay text until they are known to fit, since a parsed list takes
/// many times the memory.
#[derive(Clone, Default, Serialize)]
pub struct SavedCells(pub IndexMap<String, Box<RawValue>>);

/// Names that differ only in the number after `#`, each family in the order of that number.
fn families<'a>(names: impl Iterator<Item = &'a String>) -> IndexMap<String, Vec<(u32, String)>> {
    let mut all = IndexMap::<_, Vec<_>>::new();
    for name in names {
        let (head, rest) = name.rsplit_once('#').unwrap_or((name, ""));
        let tail = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let number = rest[..rest.len() - tail.len()].parse().unwrap_or(1);
        all.entry(format!("{head}{tail}")).or_default().push((number, name.clone()));
    }
    for family in all.values_mut() {
        family.sort();
    }
    all
}

impl SavedCells {
    /// A node's number also counts the nodes that keep nothing, and a release may change how many of
    /// those a built-in define has. So a family with as many members as the model's goes by its order.
    fn renumber(&mut self, carried: &[Carried]) {
        // Which nodes have counts depends on what a run watches.
        let counts = format!(" counts{OPTIONAL}");
        let own = carried
            .iter()
            .filter(|part| part.section == StateSection::Memory && !part.name.ends_with(&counts));
        let saved = families(self.0.keys());
        let mut renamed = Vec::new();
        for (family, members) in families(own.map(|part| &part.name)) {
            let Some(old) = saved.get(&family).filter(|old| old.len() == members.len()) else {
                continue;
            };
            for ((_, old), (_, new)) in old.iter().zip(members) {
                renamed.extend(self.0.swap_remove(old).map(|cells| (new, cells)));
            }
        }
        self.0.extend(renamed);
    }
}

impl<'de> Deserialize<'de> for SavedCells {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> serde::de::Visitor<'de> for SavedCells {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("values by name")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, cells)) = map.next_entry::<String, _>()? {
            if self.0.insert(name.clone(), cells).is_some() {
                return Err(serde::de::Error::custom(format_args!("`{name}` is given twice")));
            }
        }
        Ok(self)
    }
}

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
    pub states: SavedCells,
    #[serde(default)]
    pub variables: SavedCells,
    #[serde(default)]
    pub memory: SavedCells,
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
    /// That of `data`, which changes apart from the file's format. The first had no number.
    pub version: Option<u32>,
    /// The [`fingerprint`] of the model. The rest of its last step holds only for that one.
    pub model: String,
    pub data: String,
    pub checksum: String,
}

/// A state that fits a model.
pub struct FirstRow {
    pub row: f64,
    /// Cells of the memory, each with its value.
    pub cells: Vec<(usize, f64)>,
    /// The slots that the state lacks, and that take these values once the row has settled.
    pub derived: Vec<(Slot, ShownId)>,
}

/// The cells of a part of the state, in the order in which they are saved.
pub fn cells_of(model: &Compiled, part: &Carried) -> Vec<usize> {
    part.slots.iter().flat_map(|carried| model.program.cells_as_loop(&carried.slots)).collect()
}

/// JSON has no infinity and no NaN, so those are text.
fn to_json(number: f64) -> Value {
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

/// One number stands alone, and several in a list.
pub fn cells_to_json<'a>(cells: impl Iterator<Item = &'a f64>) -> Box<RawValue> {
    let mut values: Vec<_> = cells.copied().map(to_json).collect();
    let value = if values.len() == 1 { values.remove(0) } else { Value::Array(values) };
    serde_json::value::to_raw_value(&value).expect("numbers can be written")
}

/// Reads `needed` numbers, or symbols if there are `symbols`. The error says what is there instead.
fn cells_from_json(
    raw: &RawValue,
    needed: usize,
    symbols: Option<&indexmap::IndexSet<std::sync::Arc<str>, rustc_hash::FxBuildHasher>>,
) -> Result<Vec<f64>, String> {
    let count =
        raw.get().split(',').filter(|part| !part.trim_matches(['[', ']', ' ']).is_empty()).count();
    if count != needed {
        return Err(format!("has {}, but the model needs {needed}", counted(count, "number")));
    }
    let one = |value: &Value| match (symbols, value.as_str()) {
        (None, None) => value.as_f64(),
        (None, Some(text)) => text.parse().ok(),
        (Some(symbols), Some(name)) => symbols.get_index_of(name).map(|at| at as f64),
        (Some(symbols), None) => value
            .as_f64()
            .filter(|&at| at.fract() == 0.0 && (0.0..symbols.len() as f64).contains(&at)),
    };
    let all = |value: Value| -> Option<Vec<_>> {
        value.as_array().map_or(std::slice::from_ref(&value), |all| all).iter().map(one).collect()
    };
    let what =
        if symbols.is_some() { "symbol of the model" } else { "number and no list of numbers" };
    let cells = serde_json::from_str(raw.get()).ok().and_then(all);
    cells.filter(|cells| cells.len() == needed).ok_or_else(|| format!("is no {what}"))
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
        let source = text::add(sources, path, LARGEST_STATE)?;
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

    pub fn section_mut(&mut self, section: StateSection) -> &mut SavedCells {
        match section {
            StateSection::States => &mut self.states,
            StateSection::Variables => &mut self.variables,
            StateSection::Memory => &mut self.memory,
        }
    }

    fn row_in(&self, model: &Compiled) -> Result<f64> {
        let row = model.clock.steps(self.t);
        let file = &self.file;
        let t = exact(self.t);
        // Delays and timers count in rows.
        let counts_rows = model
            .outputs
            .state
            .carried
            .iter()
            .any(|part| part.section == StateSection::Memory && !part.is_optional);
        let is_on_a_row = row.fract() == 0.0 && row >= 0.0;
        if !is_on_a_row && model.clock.dt == self.dt {
            let message =
                format!("{file} is at t = {t}, which is no row for dt = {}", exact(self.dt));
            return Err(
                Diagnostic::plain(message).hint("make its `t` a multiple of `dt`, from 0 up")
            );
        }
        if !is_on_a_row || (model.clock.dt != self.dt && counts_rows) {
            let message = format!(
                "{file} is for dt = {} at t = {t}, and does not fit dt = {}",
                exact(self.dt),
                exact(model.clock.dt)
            );
            return Err(Diagnostic::plain(message).hint("give the same `--dt` to both commands"));
        }
        if row > model.outputs.settings.last_row {
            let end = exact(model.clock.time(model.outputs.settings.last_row));
            return Err(Diagnostic::plain(format!(
                "{file} is at t = {t}, but the run ends at t = {end}"
            ))
            .hint("give a later `--until`"));
        }
        Ok(row)
    }

    /// Refuses a state of another model, and says what does not fit.
    pub fn fit_to(&self, model: &Compiled) -> Result<FirstRow> {
        let row = self.row_in(model)?;
        let mut rest = self.clone();
        rest.memory.gather_loops(model);
        rest.memory.renumber(&model.outputs.state.carried);
        let mut cells = Vec::new();
        let mut misfits = Vec::new();
        let mut derived = Vec::new();
        for part in &model.outputs.state.carried {
            let Carried { section, name, is_symbol, is_optional, migration, .. } = part;
            let own_cells = cells_of(model, part);
            let symbols = is_symbol.then_some(&model.design.symbols);
            let saved = rest.section_mut(*section).0.swap_remove(name);
            match saved.map(|raw| cells_from_json(&raw, own_cells.len(), symbols)) {
                // What only watches the run starts afresh under another `dt`.
                _ if *is_optional && model.clock.dt != self.dt => {}
                Some(Ok(values)) => cells.extend(own_cells.into_iter().zip(values)),
                None if *is_optional => {}
                None => match migration {
                    Some(Migration::FirstValue) => {}
                    Some(Migration::Derived) => {
                        derived.extend(
                            part.all_slots().map(|slot| (slot, model.outputs.state.derived[&slot])),
                        );
                    }
                    Some(Migration::CountOfRows(Schedule { rows, offset })) => {
                        for (later, slot) in part.all_slots().enumerate() {
                            let samples = ((row + later as f64 - offset) / rows).ceil();
                            cells.extend(
                                model
                                    .program
                                    .cells(&[slot])
                                    .map(|cell| (cell, offset + samples * rows)),
                            );
                        }
                    }
                    None => misfits.push(format!("it lacks `{name}`")),
                },
                Some(Err(why)) => misfits.push(format!("its `{name}` {why}")),
            }
        }
        let left =
            [&rest.states, &rest.variables, &rest.memory].into_iter().flat_map(|it| it.0.keys());
        misfits.extend(
            left.filter(|name| !name.ends_with(OPTIONAL))
                .map(|name| format!("it has `{name}`, which the model lacks")),
        );
        let differs = |(saved, own): &(&String, &std::sync::Arc<str>)| ***saved != ***own;
        if let Some((saved, own)) = self.symbols.iter().zip(&model.design.symbols).find(differs) {
            misfits.push(format!("it has the symbol `{saved}` where the model has `{own}`"));
        }
        if misfits.is_empty() {
            return Ok(FirstRow { row, cells, derived });
        }
        let more = misfits.len().saturating_sub(MOST_MISFITS);
        misfits.truncate(MOST_MISFITS);
        if more > 0 {
            misfits.push(format!("and {more} more"));
        }
        let message = format!("{} does not fit this model:\n{}", self.file, misfits.join("\n"));
        Err(Diagnostic::plain(message)
            .hint("a state goes on under other params, but not with other blocks, trees or counts"))
    }
}
