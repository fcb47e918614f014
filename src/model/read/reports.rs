//! Reads `plots` and `expect`.

use super::ast::{Ast, Claim, Expectation, Panel, Plot};
use super::node::Reader;
use crate::diagnostic::{Diagnostic, Result, one_of};
use crate::syntax::document::{Item, Text, unknown_key};

pub const PANEL_KEYS: &[&str] = &["x", "y", "paths", "density", "from", "status", "title"];

/// Each kind of check, with the other keys that it takes.
pub const CLAIMS: [(&str, Claim, &[&str]); 5] = [
    ("always", Claim::Always, &["from", "to"]),
    ("never", Claim::Never, &["from", "to"]),
    ("eventually", Claim::Eventually, &["within", "hold", "whenever", "from", "to"]),
    ("finally", Claim::Finally, &[]),
    ("trace", Claim::Trace, &["abs", "rel", "lag", "time", "scale", "origin", "columns"]),
];

impl Reader<'_> {
    pub fn panels(&mut self, plots: &Item) -> Vec<Panel<(Text, Ast)>> {
        let panel = |item: &Item| {
            let plot = self.plot(item);
            Some(Panel { plot: self.report.keep(plot)?, title: self.caption(item) })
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
