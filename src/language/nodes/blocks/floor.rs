//! Areas, the ways to them, and what is measured in a building.

use super::space::{is_visible, on_floor};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::site::direction;
use crate::ir::{Op, SiteOp, Term};
use crate::language::nodes::{
    Block, FaultMessage, Kind, Meaning, Neighbours, Param, Role, Shape, Type, Typing, Value, typing,
};

const AMONG: Param = Param::new("among", Role::Groups).optional();
const OWN_PLACE: Param = Param::input("pos").optional().meaning(Meaning::OwnPlace);
const WAY: &[Param] = &[Param::input("to"), OWN_PLACE, Param::input("clearance").or(0.2)];

pub const FLOOR: &[Kind] = &[
    Kind::block("inside", &[Param::input("point"), Param::input("area")], |b| {
        let [x, y] = on_floor(&b.numbers("point")?)?;
        let area = area(b, "area")?;
        Ok(Value::float(b.g.make(Op::Site(SiteOp::Inside), &[x, y, area])))
    }).typed(|s| s.point("point").map(|_| Type::FLOAT))
    .doc("inside(pos, exit)", "1 if a point lies in an area or on its edge, otherwise 0."),
    Kind::block("route", WAY, route).typed(|s| s.point("pos"))
    .doc(
        "route(exit)",
        "The unit vector along the shortest way from `pos` to an area or a point, and 0 once there. The way keeps `clearance` from walls \
         where there is room, and takes no gap that is narrower than that. If there is no way, the run stops with an error.",
    ),
    Kind::block("route_length", WAY, route_length).typed(measure_from_pos)
        .doc("route_length(exit)", "The length of that way."),
    Kind::block("reachable", WAY, reachable).typed(measure_from_pos)
        .doc("reachable(exit)", "1 if there is a way, with the doors as they are now."),
    Kind::block("gap_to", &[Param::input("to"), OWN_PLACE], gap_to).typed(measure_from_pos).doc(
        "min(gap_to([3, 4]), 10)",
        "The distance from `pos` to a point that is in sight, or 0 within an area. Otherwise it is `inf`. \
         `go_to` tells by it that it has arrived.",
    ),
    Kind::block("scatter", &[Param::input("area"), Param::input("spacing").or(0.45)], scatter).typed(|_| Ok(Type::numbers(Shape::Vector(2)))).doc(
        "scatter(floor, spacing=0.5)",
        "A first place for each agent, drawn from the seed: within an area, `spacing` from all others that `scatter` gives, and half \
         of that from walls. Each arrival from a `source` draws a place anew. If they cannot fit, the model is refused.",
    ),
    Kind::block("density", &[Param::input("area"), AMONG], density).typed(typing::gives_float)
        .reading(Neighbours::Placed)
        .doc("density(exit)", "The active agents within an area, over its size."),
    Kind::block("crossings", &[Param::input("segment"), AMONG], crossings).typed(typing::gives_float)
        .reading(Neighbours::Placed)
        .with_state()
        .doc("crossings([[1, -5], [1, 5]])", "How many agents have come out on the far side of a segment so far, either way, each counted once."),
];

fn measure_from_pos(s: &mut Typing) -> Result<Type> {
    s.point("pos")?;
    Ok(Type::FLOAT)
}

/// The number of an area's symbol.
fn area(b: &mut Block, name: &str) -> Result<Term> {
    let value = b.value(name);
    area_of(b, name, &value)
}

fn area_of(b: &mut Block, name: &str, value: &Value) -> Result<Term> {
    let g = b.g;
    let site = b.model.site().built();
    let hint = "name one of the polygons under `areas`, or `floor`";
    if value.ty != Type::SYMBOL {
        return Err(b
            .error(name, format!("`{name}` must be an area, but is {}", value.ty))
            .hint(hint));
    }
    let symbol = value.terms[0];
    let areas = site.plan.areas.iter().zip(0..).filter(|area| area.0.is_some());
    let is_none = areas
        .fold(g.constant(1.0), |none, (_, number)| g.and(none, g.ne(symbol, f64::from(number))));
    if b.model.checks().is_flawed(is_none) {
        return Err(b.error(name, format!("`{name}` is a symbol that names no area")).hint(hint));
    }
    b.model.checks().require(
        is_none,
        symbol,
        FaultMessage::Invalid { message: "`{symbol}` is no area".into(), hint },
    );
    Ok(symbol)
}

/// Where a way leads.
#[derive(Clone, Copy)]
enum RouteGoal {
    Area(Term),
    Point([Term; 2]),
}

fn destination(b: &mut Block) -> Result<RouteGoal> {
    let to = b.value("to");
    match to.ty {
        Type { shape: Shape::Vector(2 | 3), is_symbol: false } => {
            on_floor(&to).map(RouteGoal::Point)
        }
        Type { is_symbol: true, .. } => area_of(b, "to", &to).map(RouteGoal::Area),
        other => Err(b
            .error("to", format!("`to` must be an area or a point, but is {other}"))
            .hint("name one of the polygons under `areas`, or give a vector of 2 or 3")),
    }
}

/// What is asked about a way.
#[derive(Clone, Copy, PartialEq)]
enum WayQuestion {
    Heading,
    Length,
    Existence,
}

/// Asks about the way from `place`. The answer is below 0 if there is none.
fn way(b: &mut Block, place: &Value, question: WayQuestion) -> Result<Term> {
    let g = b.g;
    let to = destination(b)?;
    let [x, y] = on_floor(place)?;
    let clearance = b.fixed("clearance")?;
    if !(0.0..=1e9).contains(&clearance) {
        return Err(b.error(
            "clearance",
            format!("`clearance` must be 0 or more, but is {}", brief(clearance)),
        ));
    }
    let is_length = question == WayQuestion::Length;
    let (op, goal, message, hint) = match to {
        RouteGoal::Area(area) => (
            if is_length { SiteOp::Length } else { SiteOp::Heading },
            vec![area],
            "there is no way to `{symbol}`",
            "a wall, a shut door or a gap narrower than `clearance` cuts it off, or it does not overlap the floor; `reachable` tells whether there is a way",
        ),
        RouteGoal::Point(point) => (
            if is_length { SiteOp::LengthToPoint } else { SiteOp::HeadingToPoint },
            point.into(),
            "there is no way to this point",
            "a wall, a shut door or a gap narrower than `clearance` cuts it off, or it is off the floor; `reachable` tells whether there is a way",
        ),
    };
    let operands =
        [&[x, y][..], &goal, &[g.constant(clearance), b.model.site().shut_doors()]].concat();
    let answer = g.make(Op::Site(op), &operands);
    if question != WayQuestion::Existence {
        b.model.checks().require(
            g.lt(answer, 0.0),
            goal[0],
            FaultMessage::Invalid { message: message.into(), hint },
        );
    }
    if let (RouteGoal::Area(area), WayQuestion::Heading) = (to, question) {
        b.model.head_for(area);
    }
    Ok(answer)
}

fn route(b: &mut Block) -> Result<Value> {
    let mut place = b.numbers("pos")?;
    let heading = way(b, &place, WayQuestion::Heading)?;
    place.terms.fill(b.g.constant(0.0));
    place.terms[..2].copy_from_slice(&direction(b.g, heading));
    Ok(place)
}

fn route_length(b: &mut Block) -> Result<Value> {
    let place = b.numbers("pos")?;
    let length = way(b, &place, WayQuestion::Length)?;
    Ok(Value::float(b.g.max(length, 0.0)))
}

fn reachable(b: &mut Block) -> Result<Value> {
    let place = b.numbers("pos")?;
    let heading = way(b, &place, WayQuestion::Existence)?;
    Ok(Value::float(b.g.le(0.0, heading)))
}

fn gap_to(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let to = destination(b)?;
    let [x, y] = on_floor(&b.numbers("pos")?)?;
    let (is_in_sight, gap) = match to {
        RouteGoal::Area(area) => (g.make(Op::Site(SiteOp::Inside), &[x, y, area]), g.constant(0.0)),
        RouteGoal::Point(goal) => {
            let east = g.sub(goal[0], x);
            let north = g.sub(goal[1], y);
            (is_visible(b, [[x, y], goal]), g.sqrt(g.add(g.mul(east, east), g.mul(north, north))))
        }
    };
    Ok(Value::float(g.select(is_in_sight, gap, f64::INFINITY)))
}

fn scatter(b: &mut Block) -> Result<Value> {
    let symbol = area(b, "area")?;
    let spacing = b.fixed("spacing")?;
    let symbol = b.model.constants().known(symbol).ok_or_else(|| {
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
    let g = b.g;
    let symbol = area(b, "area")?;
    let site = b.model.site().built();
    let mut density = g.constant(0.0);
    // An agent may ask about any area, so each is counted once for all.
    for (number, area) in site.plan.areas.iter().enumerate() {
        let number = number as f64;
        let known = b.model.constants().known(symbol);
        if let Some(area) = area.as_ref()
            && known.is_none_or(|known| known == number)
        {
            let count = b.model.count_placed(&|[x, y]| {
                g.make(Op::Site(SiteOp::Inside), &[x, y, g.constant(number)])
            })?;
            density = g.select(g.eq(symbol, number), g.div(count, area.size), density);
        }
    }
    Ok(Value::float(density))
}

fn crossings(b: &mut Block) -> Result<Value> {
    let segment = b.numbers("segment")?;
    if segment.ty.shape != Shape::Matrix(2, 2)
        || !segment.terms.iter().all(|&term| b.model.constants().is_constant(term))
    {
        let error = b.error("segment", "a segment is two points that are known before the run");
        return Err(error.hint("write it as in `[[0, 0], [0, 2]]`"));
    }
    let p = [segment.terms[0], segment.terms[1]];
    let q = [segment.terms[2], segment.terms[3]];
    let ends =
        [p, q].map(|end| end.map(|part| b.model.constants().present(part).unwrap_or(f64::NAN)));
    let site = b.model.site().built();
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
        b.model.checks().warn(warning.hint("move it onto the floor, in front of the exit's area"));
    }
    b.model.count_crossings([p, q]).map(Value::float)
}
