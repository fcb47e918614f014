//! Reads `floor`, `areas` and `doors`.

use std::sync::Arc;

use super::ast::Ast;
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

/// Where the floor's end at `level` on the joined axis starts and stops, along the other axis.
fn seam(area: &Arc<Area>, axis: usize, level: f64) -> Vec<f64> {
    let plan = FloorPlan { floor: Some(area.clone()), joined: Some(axis), ..FloorPlan::default() };
    let mut corners = Vec::new();
    for edge in area.edges() {
        if plan.is_on_seam(&edge) && edge[0][axis] == level {
            corners.extend(edge.map(|corner| corner[1 - axis]));
        }
    }
    corners.sort_by(f64::total_cmp);
    // A corner in the middle of a straight end belongs to two edges, and does not count.
    corners.chunk_by(|a, b| a == b).filter(|same| same.len() == 1).map(|same| same[0]).collect()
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
        let [low, high] = area.bounds.map(|corner| seam(area, axis, corner[axis]));
        if low.is_empty() || low != high {
            let message = "the two ends of this floor do not match, so they cannot be joined";
            let hint = "both must be straight across, and equally wide";
            self.report.add(Diagnostic::error(floor.span(), message).hint(hint));
        }
        Some(axis)
    }

    fn floor(&mut self, floor: &Item, site: &mut WrittenSite) {
        if matches!(floor, Item::Map(..)) {
            floor.expect_keys("`floor`", FLOOR_KEYS, self.report);
        }
        let name = Text::new("floor", floor.span());
        site.floor_span = Some(floor.span());
        match self.area("floor", floor.get("area").unwrap_or(floor)) {
            Ok(area) => {
                site.joined = self.joined_axis(floor, &area);
                site.areas.push((name.clone(), area.clone()));
                site.floor = Some(area);
            }
            Err(error) => self.report.add(error),
        }
        self.symbols.push(name);
    }

    fn door(&mut self, name: &Text, item: &Item) -> Door {
        item.expect_keys("a door", DOOR_KEYS, self.report);
        let mut required = |key: &str| {
            self.optional(item, key).unwrap_or_else(|| {
                let message = format!("the door `{}` needs `{key}`", name.text);
                let hint = "write it as in `{wall: [[0, 0], [1, 0]], open: t < 30}`";
                self.broken(name.span, Diagnostic::error(name.span, message).hint(hint))
            })
        };
        Door { wall: required("wall"), open: required("open") }
    }

    pub(super) fn site(&mut self, document: &Item) -> WrittenSite {
        let mut site = WrittenSite::default();
        if let Some(floor) = document.get("floor") {
            self.floor(floor, &mut site);
        }
        for (name, item) in self.named(document, "areas") {
            let area = match name.as_str() {
                "floor" => Err(Diagnostic::error(name.span, "`floor` is a section of its own")
                    .hint("move it out of `areas`")),
                _ => self.area(name.as_str(), item),
            };
            if let Some(area) = self.report.keep(area) {
                site.areas.push((name.clone(), area));
            }
            self.symbols.push(name);
        }
        let doors = self.named(document, "doors");
        for (name, item) in &doors {
            site.doors.push(self.door(name, item));
        }
        if let Some((name, _)) = doors.first()
            && site.floor_span.is_none()
        {
            let error =
                Diagnostic::error(name.span, "a door stops nobody in a model without a `floor`");
            self.report.add(error.hint("add the walkable area as `floor`"));
        }
        if let Some((name, _)) = doors.get(MOST_DOORS) {
            let message = format!("there are more than the limit of {MOST_DOORS} doors");
            let hint = "a door that stays open is just a gap, and one that stays shut is a wall";
            self.report.add(Diagnostic::error(name.span, message).hint(hint));
        }
        site
    }
}
