//! Areas, the ways to them, and what is measured in a building.

use super::space::on_floor;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::site::direction;
use crate::ir::{Op, SiteOp, Term};
use crate::nodes::{
    Block, FaultMessage, Kind, Meaning, Neighbours, Param, Role, Shape, Type, Value,
};
use crate::syntax::number::brief;

const AMONG: Param = Param::new("among", Role::Groups).optional();
const WAY: &[Param] = &[
    Param::input("to"),
    Param::input("pos").optional().meaning(Meaning::OwnPlace),
    Param::input("clearance").or(0.2),
];

pub const FLOOR: &[Kind] = &[
    Kind::block("inside", &[Param::input("point"), Param::input("area")], |b| {
        let ([x, y], area) = (on_floor(&b.numbers("point")?)?, area(b, "area")?);
        Ok(Value::float(b.g.make(Op::Site(SiteOp::Inside), &[x, y, area])))
    })
    .doc("inside(pos, exit)", "1 if a point lies in an area or on its edge, otherwise 0."),
    Kind::block("route", WAY, |b| {
        let (heading, mut place) = way(b, SiteOp::Heading, true)?;
        place.terms.fill(b.g.constant(0.0));
        place.terms[..2].copy_from_slice(&direction(b.g, heading));
        Ok(place)
    })
    .doc(
        "route(exit)",
        "The unit vector along the shortest way from `pos` to an area, and 0 within it. The way keeps `clearance` from walls \
         where there is room. If there is no way, the run stops with an error.",
    ),
    Kind::block("route_length", WAY, |b| way(b, SiteOp::Length, true).map(|(length, _)| Value::float(b.g.max(length, 0.0))))
        .doc("route_length(exit)", "The length of that way."),
    Kind::block("reachable", WAY, |b| way(b, SiteOp::Heading, false).map(|(heading, _)| Value::float(b.g.le(0.0, heading))))
        .doc("reachable(exit)", "1 if there is a way, with the doors as they are now."),
    Kind::block("scatter", &[Param::input("area"), Param::input("spacing").or(0.45)], scatter).doc(
        "scatter(floor, spacing=0.5)",
        "A first place for each agent, drawn from the seed: within an area, `spacing` from all others that `scatter` gives, and half \
         of that from walls. If they cannot fit, the model is refused.",
    ),
    Kind::block("density", &[Param::input("area"), AMONG], density)
        .reading(Neighbours::Placed)
        .doc("density(exit)", "The active agents within an area, over its size."),
    Kind::block("crossings", &[Param::input("segment"), AMONG], crossings)
        .reading(Neighbours::Placed)
        .with_state()
        .doc("crossings([[1, -5], [1, 5]])", "How many agents have crossed a segment so far, either way, each counted once."),
];

/// The number of an area's symbol.
fn area(b: &mut Block, name: &str) -> Result<Term> {
    let (g, value, site) = (b.g, b.value(name), b.model.site());
    let hint = "name one of the polygons under `areas`, or `floor`";
    if value.ty != (Type { shape: Shape::Single, is_symbol: true }) {
        return Err(b
            .error(name, format!("`{name}` must be an area, but is {}", value.ty))
            .hint(hint));
    }
    let symbol = value.terms[0];
    let areas = site.plan.areas.iter().zip(0..).filter(|area| area.0.is_some());
    let is_none = areas
        .fold(g.constant(1.0), |none, (_, number)| g.and(none, g.ne(symbol, f64::from(number))));
    if b.model.is_flawed(is_none) {
        return Err(b.error(name, format!("`{name}` is a symbol that names no area")).hint(hint));
    }
    b.model.require(
        is_none,
        symbol,
        FaultMessage::Invalid { message: "`{symbol}` is no area".into(), hint },
    );
    Ok(symbol)
}

/// Asks about a way. Also gives the place that it starts from.
fn way(b: &mut Block, question: SiteOp, must_exist: bool) -> Result<(Term, Value)> {
    let (g, to, place) = (b.g, area(b, "to")?, b.numbers("pos")?);
    let ([x, y], clearance) = (on_floor(&place)?, b.fixed("clearance")?);
    if !(0.0..=1e9).contains(&clearance) {
        return Err(b.error(
            "clearance",
            format!("`clearance` must be 0 or more, but is {}", brief(clearance)),
        ));
    }
    let answer =
        g.make(Op::Site(question), &[x, y, to, g.constant(clearance), b.model.shut_doors()]);
    if must_exist {
        let hint = "a wall or a shut door cuts it off, or it does not overlap the floor; `reachable` tells whether there is a way";
        b.model.require(
            g.lt(answer, 0.0),
            to,
            FaultMessage::Invalid { message: "there is no way to `{symbol}`".into(), hint },
        );
    }
    Ok((answer, place))
}

fn scatter(b: &mut Block) -> Result<Value> {
    let (symbol, spacing) = (area(b, "area")?, b.fixed("spacing")?);
    let symbol = b.model.known(symbol).ok_or_else(|| {
        b.error("area", "the area must be the same for all agents, and known before the run")
            .hint("give each area a group of its own")
    })?;
    if !(0.0..=1e9).contains(&spacing) {
        return Err(
            b.error("spacing", format!("`spacing` must be 0 or more, but is {}", brief(spacing)))
        );
    }
    b.model.scatter(symbol, spacing).map(Value::vector)
}

fn density(b: &mut Block) -> Result<Value> {
    let (g, symbol, site) = (b.g, area(b, "area")?, b.model.site());
    let mut density = g.constant(0.0);
    // An agent may ask about any area, so each is counted once for all.
    for (number, area) in site.plan.areas.iter().enumerate() {
        let (number, known) = (number as f64, b.model.peek(symbol));
        if let Some(area) = area.as_ref().filter(|_| known.is_none_or(|known| known == number)) {
            let count = b.model.count_placed(&|[x, y]| {
                g.make(Op::Site(SiteOp::Inside), &[x, y, g.constant(number)])
            })?;
            density = g.select(g.eq(symbol, number), g.div(count, area.size), density);
        }
    }
    Ok(Value::float(density))
}

fn crossings(b: &mut Block) -> Result<Value> {
    let (g, segment) = (b.g, b.numbers("segment")?);
    if segment.ty.shape != Shape::Matrix(2, 2)
        || !segment.terms.iter().all(|&term| b.model.is_constant(term))
    {
        let error = b.error("segment", "a segment is two points that are known before the run");
        return Err(error.hint("write it as in `[[0, 0], [0, 2]]`"));
    }
    let (p, q) = ([segment.terms[0], segment.terms[1]], [segment.terms[2], segment.terms[3]]);
    let (ends, site) =
        ([p, q].map(|end| end.map(|part| b.model.peek(part).unwrap_or(f64::NAN))), b.model.site());
    let is_on_wall = |share: f64| {
        site.nearest(
            [0, 1].map(|axis| ends[0][axis] + share * (ends[1][axis] - ends[0][axis])),
            1e-6,
            0,
        )
        .is_some()
    };
    if site.plan.floor.is_some()
        && ends.as_flattened().iter().all(|part| part.is_finite())
        && (0..20).all(|at| is_on_wall((f64::from(at) + 0.5) / 20.0))
    {
        let warning = Diagnostic::warning(
            b.span("segment"),
            "this segment lies along a wall or the floor's edge, which nobody crosses",
        );
        b.model.warn(warning.hint("move it onto the floor, in front of the exit's area"));
    }
    let side = |a: [Term; 2], b: [Term; 2], point: [Term; 2]| {
        g.sub(
            g.mul(g.sub(b[0], a[0]), g.sub(point[1], a[1])),
            g.mul(g.sub(b[1], a[1]), g.sub(point[0], a[0])),
        )
    };
    let crosses = |from: [Term; 2], to: [Term; 2]| {
        let (before, after) = (side(p, q, from), side(p, q, to));
        // Reaching the line counts, from either side. Starting on it does not.
        g.and(
            g.and(g.ne(before, 0.0), g.le(g.mul(before, after), 0.0)),
            g.le(g.mul(side(from, to, p), side(from, to, q)), 0.0),
        )
    };
    b.model.count_moves(&crosses).map(Value::float)
}
