//! Reads `floor`, `areas` and `doors`.

use std::sync::Arc;

use super::ast::{Ast, Written};
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::text;
use crate::numerics::floor::{Area, FloorPlan};

pub const FLOOR_KEYS: &[&str] = &["area", "joined"];
pub const DOOR_KEYS: &[&str] = &["wall", "open"];
/// A float has a bit for each.
const MOST_DOORS: usize = 52;

pub struct Door {
    pub wall: Ast,
    pub open: Ast,
}

#[derive(Default)]
pub struct WrittenSite {
    pub floor: Option<Arc<Area>>,
    pub floor_span: Option<Span>,
    pub joined: Option<usize>,
    /// With the floor.
    pub areas: Vec<(Text, Arc<Area>)>,
    pub doors: Vec<Door>,
}

/// Whether the text of an area names a file. WKT has brackets, or is `EMPTY`.
pub fn is_wkt_file(text: &str) -> bool {
    text.trim().to_lowercase().ends_with(".wkt")
        || !(text.contains('(') || text.to_uppercase().ends_with("EMPTY"))
}

impl Reader<'_> {
    fn area(&mut self, name: &str, item: &Item) -> Result<Arc<Area>> {
        let written = item.text("an area")?;
        let placed = |error: Diagnostic, span: Span| {
            Diagnostic { message: format!("`{name}` is no valid area: {}", error.message), ..error }
                .at(span)
        };
        if !is_wkt_file(written.as_str()) {
            return Area::read(written.as_str())
                .map(Arc::new)
                .map_err(|error| placed(error, written.span));
        }
        let path = self.sources.locate(written.span, written.as_str());
        let source = text::add(self.sources, &path, text::LARGEST_MODEL)
            .map_err(|error| error.at(written.span))?;
        let in_file = |error| {
            placed(error, Span::new(source, 0, 0)).note(written.span, "the file is read here")
        };
        Area::read(self.sources.text(source)).map(Arc::new).map_err(in_file)
    }

    /// Refuses ends that do not match.
    fn joined_axis(&mut self, floor: &Item, area: &Arc<Area>) -> Option<usize> {
        let axis = self.choice(floor, "joined", &[("x", 0), ("y", 1)])?;
        let plan =
            FloorPlan { floor: Some(area.clone()), joined: Some(axis), ..FloorPlan::default() };
        let [low, high] = area.bounds.map(|corner| {
            let edges =
                area.edges().filter(|edge| plan.is_on_seam(edge) && edge[0][axis] == corner[axis]);
            let mut ends: Vec<_> = edges.flatten().map(|end| end[1 - axis]).collect();
            ends.sort_by(f64::total_cmp);
            // A corner in the middle of a straight end does not count.
            ends.chunk_by(|a, b| a == b)
                .filter(|same| same.len() == 1)
                .map(|same| same[0])
                .collect::<Vec<_>>()
        });
        if low.is_empty() || low != high {
            let error = Diagnostic::error(
                floor.span(),
                "the two ends of this floor do not match, so they cannot be joined",
            );
            self.report.add(error.hint("both must be straight across, and equally wide"));
        }
        Some(axis)
    }

    pub(super) fn site(&mut self, document: &Item) -> WrittenSite {
        let mut site = WrittenSite::default();
        if let Some(floor) = document.get("floor") {
            if matches!(floor, Item::Map(..)) {
                floor.expect_keys("`floor`", FLOOR_KEYS, self.report);
            }
            let area = self.area("floor", floor.get("area").unwrap_or(floor));
            let name = Text::new("floor", floor.span());
            site.floor = self.report.keep(area);
            site.floor_span = Some(floor.span());
            site.joined = site.floor.as_ref().and_then(|area| self.joined_axis(floor, area));
            site.areas.extend(site.floor.clone().map(|area| (name.clone(), area)));
            self.symbols.push(name);
        }
        for (name, item) in self.named(document, "areas") {
            let area = match name.as_str() {
                "floor" => Err(Diagnostic::error(name.span, "`floor` is a section of its own")
                    .hint("move it out of `areas`")),
                _ => self.area(name.as_str(), item),
            };
            site.areas.extend(self.report.keep(area).map(|area| (name.clone(), area)));
            self.symbols.push(name);
        }
        for (at, (name, item)) in self.named(document, "doors").into_iter().enumerate() {
            item.expect_keys("a door", DOOR_KEYS, self.report);
            let [wall, open] = ["wall", "open"].map(|key| {
                self.optional(item, key).unwrap_or_else(|| {
                    let error = Diagnostic::error(
                        name.span,
                        format!("the door `{}` needs `{key}`", name.text),
                    );
                    self.report
                        .add(error.hint("write it as in `{wall: [[0, 0], [1, 0]], open: t < 30}`"));
                    Ast::new(name.span, Written::Broken)
                })
            });
            if at == 0 && site.floor_span.is_none() {
                self.report.add(
                    Diagnostic::error(
                        name.span,
                        "a door stops nobody in a model without a `floor`",
                    )
                    .hint("add the walkable area as `floor`"),
                );
            }
            if at == MOST_DOORS {
                let error = Diagnostic::error(
                    name.span,
                    format!("there are more than the limit of {MOST_DOORS} doors"),
                );
                self.report.add(error.hint(
                    "a door that stays open is just a gap, and one that stays shut is a wall",
                ));
            }
            site.doors.push(Door { wall, open });
        }
        site
    }
}
