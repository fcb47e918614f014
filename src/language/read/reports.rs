//! Reads `plots` and `expect`.

use super::ast::{Ast, Axis, Claim, Expectation, Panel, Plot};
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Result, one_of};
use crate::foundation::syntax::document::{Item, Text, unknown_key};
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::text;

pub const PANEL_KEYS: &[&str] = &[
    "x", "y", "paths", "density", "from", "status", "title", "x_label", "y_label", "x_range",
    "y_range", "log", "data",
];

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

fn axis(panel: &Item, name: &str) -> Result<Axis> {
    let logs = panel.get("log").map_or(&[][..], Item::items).iter().map(|log| {
        match log.text("`log`")?.as_str() {
            axis @ ("x" | "y") => Ok(axis == name),
            _ => Err(Diagnostic::error(log.span(), "`log` names axes")
                .hint("write `log: y` or `log: [x, y]`; `x` is also the time")),
        }
    });
    let is_log = logs.collect::<Result<Vec<_>>>()?.contains(&true);
    let range = |range: &Item| match range
        .items()
        .iter()
        .map(|end| plain_number(end, "the end of a range"))
        .collect::<Result<Vec<_>>>()?[..]
    {
        [from, to]
            if to - from > 1e-12 * from.abs()
                && (to - from).abs() < 1e150
                && (from > 0.0 || !is_log) =>
        {
            Ok([from, to])
        }
        _ => Err(Diagnostic::error(
            range.span(),
            "a range is two rising numbers, which on a log axis are above 0",
        )
        .hint("write it as in `[1, 10]`")),
    };
    let label = panel
        .get(&format!("{name}_label"))
        .map(|label| Ok(label.text("a label")?.as_str().to_owned()));
    Ok(Axis {
        label: label.transpose()?,
        range: panel.get(&format!("{name}_range")).map(range).transpose()?,
        is_log,
    })
}

impl Reader<'_> {
    fn table_source(&mut self, file: &Item) -> Result<u32> {
        let file = file.text("`data`")?;
        let path = self.sources.locate(file.span, file.as_str());
        text::add(self.sources, &path, text::LARGEST_TABLE).map_err(|error| error.at(file.span))
    }
    pub fn panels(&mut self, plots: &Item) -> Vec<Panel<(Text, Ast)>> {
        let panel = |item: &Item| {
            let plot = self.plot(item);
            let plot = self.report.keep(plot)?;
            let is_curves = matches!(plot, Plot::Time(_) | Plot::Phase { .. });
            if let Some(key) = ["x_label", "y_label", "x_range", "y_range", "log", "data"]
                .iter()
                .find(|key| item.get(key).is_some() && !is_curves)
            {
                self.report.add(Diagnostic::error(
                    item.span(),
                    format!("`{key}` belongs to a panel of curves, which has a `y`"),
                ));
            }
            let axes =
                ["x", "y"].map(|name| self.report.keep(axis(item, name)).unwrap_or_default());
            let data = item
                .get("data")
                .map(|file| self.table_source(file))
                .and_then(|source| self.report.keep(source));
            Some(Panel { plot, title: self.caption(item), axes, data })
        };
        plots.items().iter().filter_map(panel).collect()
    }

    fn plot(&mut self, item: &Item) -> Result<Plot<(Text, Ast)>> {
        const SERIES: &str = "a plotted value";
        if !matches!(item, Item::Map(..)) {
            return Ok(Plot::Time(self.labelled(item, SERIES)));
        }
        item.expect_keys("a panel", PANEL_KEYS, self.report);
        let from = item.get("from").map(|from| {
            let time = from
                .text("`from`")?
                .as_str()
                .parse()
                .ok()
                .filter(|_| item.get("paths").or(item.get("density")).is_some());
            time.ok_or_else(|| {
                Diagnostic::error(
                    from.span(),
                    "`from` is a plain number, and belongs to a panel of `paths` or `density`",
                )
            })
        });
        let from = from.transpose()?.unwrap_or(0.0);
        let names = |groups: &Item| {
            groups.items().iter().map(|group| group.text("a group").cloned()).collect::<Result<_>>()
        };
        match ["x", "y", "paths", "status"].map(|key| item.get(key)) {
            [None, None, None, None] if let Some(groups) = item.get("density") => Ok(Plot::Density(names(groups)?, from)),
            [None, Some(y), None, None] => Ok(Plot::Time(self.labelled(y, SERIES))),
            [Some(x), Some(y), None, None] => match x.text("`x`")? {
                time if time.as_str() == "t" => Ok(Plot::Time(self.labelled(y, SERIES))),
                label => Ok(Plot::Phase { x: (label.clone(), self.node(x)), y: self.labelled(y, SERIES) }),
            },
            [None, None, Some(groups), None] => {
                Ok(Plot::Paths(names(groups)?, from))
            }
            [None, None, None, Some(tree)] => Ok(Plot::Status(tree.text("`status`")?.clone())),
            _ => Err(Diagnostic::error(item.span(), "this panel does not say what to draw").hint(
                "write `[a, b]`, `{y: [a, b], title: ...}`, `{x: a, y: b}`, `{paths: [group]}` or `{status: tree}`",
            )),
        }
    }

    pub fn expectations(&mut self, list: &Item) -> Vec<Expectation<Ast>> {
        let one = |item| {
            let expectation = self.expectation(item);
            self.report.keep(expectation)
        };
        list.items().iter().filter_map(one).collect()
    }

    fn expectation(&mut self, item: &Item) -> Result<Expectation<Ast>> {
        let names = CLAIMS.map(|claim| claim.0);
        let shape = format!("start it with {}, as in `- always: x > 0`", one_of(names));
        let entries = item.entries("a check").map_err(|error| error.hint(&shape))?;
        let Some((name, claim, keys)) =
            CLAIMS.into_iter().find(|claim| item.get(claim.0).is_some())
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
                    let (rest, columns): (Vec<_>, Vec<_>) =
                        columns.iter().partition(|column| column.0.as_str() == "otherwise");
                    expectation
                        .settings
                        .extend(rest.first().map(|rest| (*known, self.node(&rest.1))));
                    let own = if *known == "abs" {
                        &mut expectation.tolerances.abs
                    } else {
                        &mut expectation.tolerances.rel
                    };
                    for (column, size) in columns {
                        own.push((
                            column.as_str().to_owned(),
                            plain_number(size, "a column's tolerance")?,
                        ));
                    }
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
