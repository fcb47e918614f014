//! Reads `plots` and `expect`.

use super::ast::{Ast, Axis, Claim, Expectation, Panel, Plot};
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Result, one_of};
use crate::foundation::syntax::document::{Item, MapEntry, Text, unknown_key};
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::text;

pub const PANEL_KEYS: &[&str] = &[
    "x", "y", "paths", "density", "from", "status", "title", "x_label", "y_label", "x_range",
    "y_range", "log", "data",
];

/// Those of the keys that only a panel of curves takes.
const CURVE_KEYS: [&str; 6] = ["x_label", "y_label", "x_range", "y_range", "log", "data"];
/// Ticks need an axis whose ends differ by more than this share of their size.
const NARROWEST_RANGE: f64 = 1e-12;
/// The square of a range must not overflow.
const WIDEST_RANGE: f64 = 1e150;

/// Each kind of check, with the other keys that it takes.
pub const CLAIMS: [(&str, Claim, &[&str]); 5] = [
    ("always", Claim::Always, &["from", "to"]),
    ("never", Claim::Never, &["from", "to"]),
    ("eventually", Claim::Eventually, &["within", "hold", "whenever", "from", "to"]),
    ("finally", Claim::Finally, &[]),
    ("trace", Claim::Trace, &["abs", "rel", "lag", "time", "scale", "origin", "columns"]),
];

fn plain_number(item: &Item, what: &str) -> Result<f64> {
    finite(item.text(what)?.as_str())
        .ok_or_else(|| Diagnostic::error(item.span(), format!("{what} is a plain number")))
}

fn is_log(panel: &Item, axis: &str) -> Result<bool> {
    let mut is_log = false;
    for item in panel.items_of("log") {
        let name = item.text("`log`")?.as_str();
        if !matches!(name, "x" | "y") {
            return Err(Diagnostic::error(item.span(), "`log` names axes")
                .hint("write `log: y` or `log: [x, y]`; `x` is also the time"));
        }
        is_log |= name == axis;
    }
    Ok(is_log)
}

fn range(item: &Item, is_log: bool) -> Result<[f64; 2]> {
    let mut ends = Vec::new();
    for end in item.items() {
        ends.push(plain_number(end, "the end of a range")?);
    }
    if let [from, to] = ends[..]
        && to - from > NARROWEST_RANGE * from.abs()
        && to - from < WIDEST_RANGE
        && (from > 0.0 || !is_log)
    {
        return Ok([from, to]);
    }
    let message = "a range is two rising numbers, which on a log axis are above 0";
    Err(Diagnostic::error(item.span(), message).hint("write it as in `[1, 10]`"))
}

fn axis(panel: &Item, name: &str) -> Result<Axis> {
    let mut axis = Axis { is_log: is_log(panel, name)?, ..Axis::default() };
    if let Some(label) = panel.get(&format!("{name}_label")) {
        axis.label = Some(label.text("a label")?.as_str().to_owned());
    }
    if let Some(item) = panel.get(&format!("{name}_range")) {
        axis.range = Some(range(item, axis.is_log)?);
    }
    Ok(axis)
}

/// The time from which a panel shows the agents.
fn start_time(panel: &Item) -> Result<f64> {
    let Some(from) = panel.get("from") else { return Ok(0.0) };
    let shows_agents = panel.get("paths").is_some() || panel.get("density").is_some();
    match from.text("`from`")?.as_str().parse() {
        Ok(time) if shows_agents => Ok(time),
        _ => {
            let message =
                "`from` is a plain number, and belongs to a panel of `paths` or `density`";
            Err(Diagnostic::error(from.span(), message))
        }
    }
}

fn group_names(groups: &Item) -> Result<Vec<Text>> {
    groups.items().iter().map(|group| group.text("a group").cloned()).collect()
}

impl Reader<'_> {
    fn table_source(&mut self, file: &Item) -> Result<u32> {
        let file = file.text("`data`")?;
        let path = self.sources.locate(file.span, file.as_str());
        text::add(self.sources, &path, text::LARGEST_TABLE).map_err(|error| error.at(file.span))
    }

    pub fn panels(&mut self, plots: &Item) -> Vec<Panel<(Text, Ast)>> {
        plots.items().iter().filter_map(|item| self.panel(item)).collect()
    }

    fn panel(&mut self, item: &Item) -> Option<Panel<(Text, Ast)>> {
        let plot = self.plot(item);
        let plot = self.report.keep(plot)?;
        if !matches!(plot, Plot::Time(_) | Plot::Phase { .. })
            && let Some(key) = CURVE_KEYS.iter().find(|key| item.get(key).is_some())
        {
            let message = format!("`{key}` belongs to a panel of curves, which has a `y`");
            self.report.add(Diagnostic::error(item.span(), message));
        }
        let axes = ["x", "y"].map(|name| self.report.keep(axis(item, name)).unwrap_or_default());
        let mut data = None;
        if let Some(file) = item.get("data") {
            let source = self.table_source(file);
            data = self.report.keep(source);
        }
        Some(Panel { plot, title: self.caption(item), axes, data })
    }

    fn plot(&mut self, item: &Item) -> Result<Plot<(Text, Ast)>> {
        const SERIES: &str = "a plotted value";
        if !matches!(item, Item::Map(..)) {
            return Ok(Plot::Time(self.labelled(item, SERIES)));
        }
        item.expect_keys("a panel", PANEL_KEYS, self.report);
        let from = start_time(item)?;
        Ok(match ["x", "y", "paths", "status"].map(|key| item.get(key)) {
            [None, None, None, None] if let Some(groups) = item.get("density") => {
                Plot::Density(group_names(groups)?, from)
            }
            [Some(x), Some(y), None, None] if x.text("`x`")?.as_str() != "t" => {
                let x = (x.text("`x`")?.clone(), self.node(x));
                Plot::Phase { x, y: self.labelled(y, SERIES) }
            }
            [_, Some(y), None, None] => Plot::Time(self.labelled(y, SERIES)),
            [None, None, Some(groups), None] => Plot::Paths(group_names(groups)?, from),
            [None, None, None, Some(tree)] => Plot::Status(tree.text("`status`")?.clone()),
            _ => {
                let error = Diagnostic::error(item.span(), "this panel does not say what to draw");
                let hint = "write `[a, b]`, `{y: [a, b], title: ...}`, `{x: a, y: b}`, `{paths: \
                            [group]}` or `{status: tree}`";
                return Err(error.hint(hint));
            }
        })
    }

    pub fn expectations(&mut self, list: &Item) -> Vec<Expectation<Ast>> {
        let mut all = Vec::new();
        for item in list.items() {
            match self.expectation(item) {
                Ok(expectation) => all.push(expectation),
                Err(error) => self.report.add(error),
            }
        }
        all
    }

    /// Reads `abs` or `rel` as a map of columns, where `otherwise` stands for all the rest.
    fn column_tolerances(
        &mut self,
        key: &'static str,
        columns: &[MapEntry],
        expectation: &mut Expectation<Ast>,
    ) -> Result<()> {
        let tolerances = &mut expectation.tolerances;
        let own = if key == "abs" { &mut tolerances.abs } else { &mut tolerances.rel };
        for (column, size) in columns {
            if column.as_str() == "otherwise" {
                expectation.settings.push((key, self.node(size)));
            } else {
                own.push((column.as_str().to_owned(), plain_number(size, "a column's tolerance")?));
            }
        }
        Ok(())
    }

    fn expectation(&mut self, item: &Item) -> Result<Expectation<Ast>> {
        let names = CLAIMS.map(|(name, ..)| name);
        let shape = format!("start it with {}, as in `- always: x > 0`", one_of(names));
        let entries = item.entries("a check").map_err(|error| error.hint(&shape))?;
        let Some((name, claim, keys)) =
            CLAIMS.into_iter().find(|(name, ..)| item.get(name).is_some())
        else {
            return Err(match entries.first() {
                Some((key, _)) => unknown_key(key, "a check", names.into_iter()),
                None => Diagnostic::error(item.span(), "this check is empty").hint(shape),
            });
        };
        let mut expectation = Expectation {
            span: item.span(),
            claim,
            file: None,
            layout: Default::default(),
            tolerances: Default::default(),
            settings: Vec::new(),
        };
        for (key, value) in entries {
            let what = format!("`{}`", key.text);
            let text = |item: &Item| item.text(&what).map(|text| text.as_str().to_owned());
            match keys.iter().find(|known| **known == key.as_str()) {
                Some(&"time") => expectation.layout.timing.column = Some(text(value)?),
                Some(&"origin") => expectation.layout.timing.origin = Some(text(value)?),
                Some(&"columns") => {
                    for (name, column) in value.entries("`columns`")? {
                        expectation.layout.columns.push((name.as_str().into(), text(column)?));
                    }
                }
                Some(known @ &("abs" | "rel")) if let Item::Map(_, columns) = value => {
                    self.column_tolerances(known, columns, &mut expectation)?;
                }
                Some(known) => expectation.settings.push((known, self.node(value))),
                None if key.as_str() != name => {
                    return Err(unknown_key(key, &format!("`{name}`"), keys.iter().copied()));
                }
                None if claim == Claim::Trace => {
                    expectation.file = Some(value.text("`trace`")?.clone())
                }
                None => expectation.settings.push(("condition", self.node(value))),
            }
        }
        Ok(expectation)
    }
}
