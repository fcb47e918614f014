//! Draws the floor, its areas, its walls and its doors.

use super::axes::Axes;
use super::scene::{Paint, Point, Text};
use super::style::{GREEN, INK, MUTED, SMALL_SIZE, VERMILION, WHITE};
use crate::numerics::floor::{Area, Shut};
use crate::runtime::sim::Compiled;

/// Names would cover each other beyond this many areas.
const MOST_NAMED: usize = 24;
/// A site with more segments of wall than this gets thin lines.
const MOST_THICK_WALLS: usize = 200;

/// The areas but for the floor, each after its name.
pub fn named_areas(model: &Compiled) -> Vec<(&str, &Area)> {
    let mut named = Vec::new();
    for (name, area) in model.design.symbols.iter().zip(&model.program.site.plan.areas) {
        if let Some(area) = area.as_deref()
            && &**name != "floor"
        {
            named.push((&**name, area));
        }
    }
    named
}

/// Everything that a picture of the site must hold.
pub fn corners(model: &Compiled) -> Vec<Point> {
    let plan = &model.program.site.plan;
    let walls = plan.walls.iter().chain(&plan.doors).copied();
    let bounds = plan.areas.iter().flatten().map(|area| area.bounds);
    walls.chain(bounds).flatten().map(Point::from).collect()
}

/// Each polygon as one outline, which goes to each hole and back. Holes turn the other way, and so stay empty.
fn outlines(area: &Area) -> Vec<Vec<Point>> {
    let mut outlines = Vec::new();
    for rings in &area.polygons {
        let mut outline = Vec::new();
        for ring in rings {
            outline.extend(ring.iter().copied().map(Point::from));
            outline.extend([ring[0], rings[0][0]].map(Point::from));
        }
        outlines.push(outline);
    }
    outlines
}

/// Greys all that is not floor.
pub fn draw_floor(axes: &mut Axes, model: &Compiled) {
    let Some(floor) = &model.program.site.plan.floor else { return };
    axes.rect((axes.x.min, axes.y.min), (axes.x.max, axes.y.max), Paint::fill(MUTED.tint(0.15)));
    for outline in outlines(floor) {
        axes.polygon(&outline, WHITE);
    }
}

/// `is_filled` tints them, where nothing else colours the floor.
pub fn draw_areas(axes: &mut Axes, model: &Compiled, is_filled: bool) {
    for (_, area) in named_areas(model) {
        if is_filled {
            for outline in outlines(area) {
                axes.polygon(&outline, GREEN.with_opacity(0.1));
            }
        }
        for edge in area.edges() {
            axes.line(&edge.map(Point::from), Paint::stroke(GREEN.tint(0.6), 1.2));
        }
    }
}

/// A door is drawn faintly while it is open.
pub fn draw_walls(axes: &mut Axes, model: &Compiled, shut: Shut) {
    let plan = &model.program.site.plan;
    let width = if model.program.site.segments.len() > MOST_THICK_WALLS {
        1.5
    } else if plan.floor.is_some() {
        2.6
    } else {
        4.0
    };
    for wall in plan.fixed_walls() {
        axes.line(&wall.map(Point::from), Paint::stroke(INK, width));
    }
    for (at, door) in plan.doors.iter().enumerate() {
        let paint = if shut >> at & 1 == 1 {
            Paint::stroke(VERMILION, 2.0 * width)
        } else {
            Paint::stroke(VERMILION.tint(0.45), 0.6 * width)
        };
        axes.line(&door.map(Point::from), paint);
    }
}

/// Writes each area's name at the mean of its corners.
pub fn draw_names(axes: &mut Axes, model: &Compiled) {
    for (name, area) in named_areas(model).into_iter().take(MOST_NAMED) {
        let outline = &area.polygons[0][0];
        let mean = |axis: usize| {
            outline.iter().map(|corner| corner[axis]).sum::<f64>() / outline.len() as f64
        };
        let at = axes.pixel((mean(0), mean(1)));
        axes.scene.text(Text::new(name, at, SMALL_SIZE, MUTED));
    }
}

/// All but the names, as the ground for agents.
pub fn draw(axes: &mut Axes, model: &Compiled, shut: Shut) {
    draw_floor(axes, model);
    draw_areas(axes, model, true);
    draw_walls(axes, model, shut);
}
