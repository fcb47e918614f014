//! Draws the floor, its areas, its walls and its doors.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axes::{Chart, Drawn, PlotPoint, font, polyline, stroke};
use super::style::{self, INK, MUTED, SMALL_SIZE, tint};
use crate::numerics::floor::{Area, Shut, Wall};
use crate::runtime::sim::Compiled;

/// Names would cover each other beyond this many areas.
const MOST_NAMED: usize = 24;

/// The areas but for the floor, each after its name.
pub fn named_areas(model: &Compiled) -> impl Iterator<Item = (&str, &Area)> {
    let all = model.design.symbols.iter().zip(&model.program.site.plan.areas);
    all.filter_map(|(name, area)| Some((&**name, area.as_deref()?)))
        .filter(|area| area.0 != "floor")
}

/// Everything that a picture of the site must hold.
pub fn corners(model: &Compiled) -> impl Iterator<Item = PlotPoint> {
    let plan = &model.program.site.plan;
    let walls = plan.walls.iter().chain(&plan.doors).copied();
    walls.chain(plan.areas.iter().flatten().map(|area| area.bounds)).flatten().map(PlotPoint::from)
}

/// Each polygon as one outline, which goes to each hole and back. Holes turn the other way, and so stay empty.
fn outlines(area: &Area) -> impl Iterator<Item = Vec<PlotPoint>> {
    area.polygons.iter().map(|rings| {
        let closed = rings.iter().flat_map(|ring| ring.iter().chain([&ring[0], &rings[0][0]]));
        closed.map(|&corner| corner.into()).collect()
    })
}

pub fn draw_floor(chart: &mut Chart, model: &Compiled) -> Drawn {
    let Some(floor) = &model.program.site.plan.floor else { return Ok(()) };
    let x = chart.x_range();
    let y = chart.y_range();
    chart.draw_series([Rectangle::new(
        [(x.start, y.start), (x.end, y.end)],
        tint(MUTED, 0.15).filled(),
    )])?;
    chart
        .draw_series(outlines(floor).map(|outline| Polygon::new(outline, WHITE.filled())))
        .map(drop)
}

/// `is_filled` tints them, where nothing else colours the floor.
pub fn draw_areas(chart: &mut Chart, model: &Compiled, is_filled: bool) -> Drawn {
    let colour = style::series(2);
    for (_, area) in named_areas(model) {
        chart.draw_series(
            outlines(area)
                .filter(|_| is_filled)
                .map(|outline| Polygon::new(outline, colour.mix(0.1).filled())),
        )?;
        area.edges().try_for_each(|edge| {
            polyline(chart, &edge.map(PlotPoint::from), stroke(tint(colour, 0.6), 1.2))
        })?;
    }
    Ok(())
}

/// A door is drawn faintly while it is open.
pub fn draw_walls(chart: &mut Chart, model: &Compiled, shut: Shut) -> Drawn {
    let plan = &model.program.site.plan;
    let width = if model.program.site.segments.len() > 200 {
        1.5
    } else if plan.floor.is_some() {
        2.6
    } else {
        4.0
    };
    let mut line = |wall: Wall, style| polyline(chart, &wall.map(PlotPoint::from), style);
    plan.fixed_walls().try_for_each(|wall| line(wall, stroke(INK, width)))?;
    plan.doors.iter().zip(0..).try_for_each(|(&door, at)| match shut >> at & 1 {
        1 => line(door, stroke(style::series(1), 2.0 * width)),
        _ => line(door, stroke(tint(style::series(1), 0.45), 0.6 * width)),
    })
}

pub fn draw_names(chart: &mut Chart, model: &Compiled) -> Drawn {
    let style = font(SMALL_SIZE, &MUTED).pos(Pos::new(HPos::Center, VPos::Center));
    let labels = named_areas(model).take(MOST_NAMED).map(|(name, area)| {
        let outline = &area.polygons[0][0];
        let middle = [0, 1].map(|axis| {
            outline.iter().map(|corner| corner[axis]).sum::<f64>() / outline.len() as f64
        });
        Text::new(name.to_owned(), middle.into(), style.clone())
    });
    chart.draw_series(labels).map(drop)
}
