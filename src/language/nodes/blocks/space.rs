//! Neighbour queries, and walls.

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Fold, Op, SiteOp, Slot, Term};
use crate::language::nodes::{
    Block, Kind, Meaning, NeighbourQuery, Neighbours, Param, Role, Shape, Type, Typing, Value,
};

const RADIUS: Param = Param::input("radius").or(f64::INFINITY);
const AMONG: Param = Param::new("among", Role::Groups).optional();
const WHERE: Param = Param::new("where", Role::Pair).meaning(Meaning::Filter).or(1.0);
const VISIBLE: Param = Param::flag("visible");
const EACH: Param = Param::new("input", Role::Pair);
const OTHERWISE: Param = Param::input("otherwise");
const AHEAD: Param = Param::input("ahead").optional();
const WIDTH: Param = Param::input("width").or(f64::INFINITY);
const QUERY: &[Param] = &[EACH, RADIUS, AMONG, WHERE, VISIBLE, OTHERWISE.or(0.0), AHEAD, WIDTH];

pub const SPACE: &[Kind] = &[
    Kind::block("sum_near", QUERY, |b| query(b, Some(Fold::Sum))).typed(query_type).reading(Neighbours::Near).doc(
        "sum_near(away * (2 - distance), radius=2)",
        "The sum of the input over the other agents closer than `radius`; `otherwise` with nobody near.",
    ),
    Kind::block("mean_near", QUERY, |b| query(b, Some(Fold::Sum))).typed(query_type)
        .reading(Neighbours::Near)
        .doc("mean_near(other.pos, radius=3, otherwise=pos)", "The mean over the neighbours."),
    Kind::block("min_near", &[EACH, RADIUS, AMONG, WHERE, VISIBLE, OTHERWISE, AHEAD, WIDTH], |b| query(b, Some(Fold::Min))).typed(query_type)
        .reading(Neighbours::Near)
        .doc("min_near(distance, radius=5, otherwise=5)", "The least over the neighbours, element by element."),
    Kind::block("max_near", QUERY, |b| query(b, Some(Fold::Max))).typed(query_type)
        .reading(Neighbours::Near)
        .doc("max_near(other.id, radius=2)", "The greatest over the neighbours, element by element."),
    Kind::block("count_near", &[RADIUS, AMONG, WHERE, VISIBLE, OTHERWISE.or(0.0), AHEAD, WIDTH], |b| query(b, None)).typed(query_type)
        .reading(Neighbours::Near)
        .doc("count_near(radius=2, where=other.id < id)", "The number of neighbours."),
    Kind::block("nearest", QUERY, |b| query(b, Some(Fold::Nearest))).typed(nearest_type).reading(Neighbours::Near).doc(
        "nearest(other.pos, visible=true, otherwise=pos)",
        "The input at the closest neighbour; the lowest id on a tie.",
    ),
    Kind::block("visible", &[Param::input("a"), Param::input("b")], |b| {
        let ends = [on_floor(&b.numbers("a")?)?, on_floor(&b.numbers("b")?)?];
        Ok(Value::float(is_visible(b, ends)))
    }).typed(|s| s.point("a").and(s.point("b")).map(|_| Type::FLOAT))
    .doc("visible(pos, [0, 0])", "1 if no wall lies between two points."),
    Kind::block("nearest_wall", &[Param::input("point")], nearest_wall).typed(|s| s.point("point"))
        .doc("nearest_wall(pos)", "The closest point on any wall. Walls have no top, so in 3D the height stays."),
    Kind::block("from_wall", &[Param::input("point"), Param::input("within")], from_wall).typed(|s| s.float("within").and(s.point("point")))
        .doc("from_wall(pos, within=1)", "The vector from the closest wall to a point; 0 if none is closer than `within`. That is quick to tell."),
];

fn query_type(s: &mut Typing) -> Result<Type> {
    let counts = s.kind.position("input").is_none();
    let found = if counts { Type::FLOAT } else { s.numbers("input")? };
    type_or_otherwise(s, found)
}

fn nearest_type(s: &mut Typing) -> Result<Type> {
    type_or_otherwise(s, s.any("input"))
}

fn type_or_otherwise(s: &Typing, found: Type) -> Result<Type> {
    s.floats(&["radius", "where", "visible", "width"])?;
    let nobody = Type { is_symbol: found.is_symbol, ..Type::FLOAT };
    Type::common(&[found, if s.has("otherwise") { s.any("otherwise") } else { nobody }])
}

/// Without a fold it counts.
fn query(b: &mut Block, fold: Option<Fold>) -> Result<Value> {
    let g = b.g;
    let among = b.design.groups(b.node).to_vec();
    let input = match fold {
        Some(Fold::Nearest) => b.value("input"),
        Some(_) => b.numbers("input")?,
        None => Value::new(Shape::Single, []),
    };
    let radius = b.float("radius")?;
    let filter = b.float("where")?;
    let message = "the radius must be 0 or more, but is {}".to_owned();
    b.refuse(g.not(g.le(0.0, radius)), radius, message, "leave it out for any distance")?;
    let needs_sight = b.flag("visible")? && b.model.site().wall_table().is_some();
    let strip = strip(b)?;
    let is_counted = b.kind.name != "sum_near" || b.has("otherwise");

    let values = &input.terms[..];
    let query = NeighbourQuery {
        fold: fold.unwrap_or(Fold::Sum),
        among: &among,
        radius: Some(radius),
        needs_sight,
        strip,
        filter,
        values,
        is_counted,
    };
    if let Some((_, [low, high])) = b.model.site().built().plan.seam() {
        let message = "on a joined floor the radius is at most half its length, but is {}".into();
        let hint = "a longer one would meet a neighbour from both sides";
        b.refuse(g.lt((high - low) / 2.0, radius), radius, message, hint)?;
    }
    let folded = b.model.ask(query)?;
    let count = folded[values.len()];
    let found = match (fold, folded[..values.len()].iter().copied()) {
        (None, _) => Value::float(count),
        (_, sums) if b.kind.name == "mean_near" => {
            Value::typed(input.ty, sums.map(|sum| g.div(sum, count)))
        }
        (_, folded) => Value::typed(input.ty, folded),
    };
    if !is_counted {
        return Ok(found);
    }
    let otherwise = b.value("otherwise");
    let value =
        Value::zip([&found, &otherwise], |[found, otherwise]| g.select(count, found, otherwise))?;
    Ok(value.into_symbols_if(b.ty.is_symbol))
}

/// The unit direction of `ahead` as seen from above, and half of `width`.
fn strip(b: &mut Block) -> Result<Option<[Term; 3]>> {
    let g = b.g;
    if !b.has("ahead") {
        let error = || {
            b.error("width", "`width` needs a direction").hint("give one, as in `ahead=velocity`")
        };
        return if b.has("width") { Err(error()) } else { Ok(None) };
    }
    let ahead = b.numbers("ahead")?;
    let width = b.float("width")?;
    let [x, y] = on_floor(&ahead).map_err(|_| {
        b.error("ahead", format!("`ahead` is a vector of 2 or 3, but this is {}", ahead.ty))
            .hint("give a direction, as in `ahead=velocity`")
    })?;
    let message = "the width must be 0 or more, but is {}".to_owned();
    b.refuse(g.not(g.le(0.0, width)), width, message, "leave it out for all that is ahead")?;
    let length = g.sqrt(g.add(g.mul(x, x), g.mul(y, y)));
    b.require_finite(length);
    let [x, y] = [x, y].map(|part| g.select(length, g.div(part, length), 0.0));
    Ok(Some([x, y, g.mul(0.5, width)]))
}

/// A point as seen from above.
pub fn on_floor(point: &Value) -> Result<[Term; 2]> {
    point.ty.point()?;
    Ok([point.terms[0], point.terms[1]])
}

/// Whether no wall lies between two points.
pub fn is_visible(b: &mut Block, ends: [[Term; 2]; 2]) -> Term {
    if b.model.site().wall_table().is_none() {
        return b.g.constant(1.0);
    }
    let operands = [ends.as_flattened(), &[b.model.site().shut_doors()]].concat();
    b.g.make(Op::Site(SiteOp::Visible), &operands)
}

fn nearest_wall(b: &mut Block) -> Result<Value> {
    let mut point = b.numbers("point")?;
    let place = on_floor(&point)?;
    let Some(walls) = b.model.site().wall_table() else {
        return Err(Diagnostic::plain("`nearest_wall` needs walls, but the model has none")
            .hint("list segments under `walls`, as in `[[0, 0], [10, 0]]`"));
    };
    let (_, closest) = closest_point(b, walls, place, b.g.constant(f64::INFINITY));
    point.terms[..2].copy_from_slice(&closest);
    Ok(point)
}

fn from_wall(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let point = b.numbers("point")?;
    let within = b.float("within")?;
    let place = on_floor(&point)?;
    let mut away = point.map(|_| g.constant(0.0));
    if let Some(walls) = b.model.site().wall_table() {
        let (wall, closest) = closest_point(b, walls, place, within);
        for axis in 0..2 {
            away.terms[axis] = g.select(g.lt(wall, 0.0), 0.0, g.sub(place[axis], closest[axis]))
        }
    }
    Ok(away)
}

/// The search gives the wall's number; the point on it is a formula, so that it has derivatives.
fn closest_point(b: &mut Block, walls: Slot, [x, y]: [Term; 2], reach: Term) -> (Term, [Term; 2]) {
    let g = b.g;
    let wall = g.make(Op::Site(SiteOp::Nearest), &[x, y, reach, b.model.site().shut_doors()]);
    let first = g.mul(4.0, wall);
    let [x0, y0, x1, y1] = [0.0, 1.0, 2.0, 3.0].map(|at| g.load_at(walls, g.add(first, at)));
    let dx = g.sub(x1, x0);
    let dy = g.sub(y1, y0);
    let square = g.add(g.mul(dx, dx), g.mul(dy, dy));
    let along = g.add(g.mul(g.sub(x, x0), dx), g.mul(g.sub(y, y0), dy));
    let share = g.select(square, g.clamp(g.div(along, square), 0.0, 1.0), 0.0);
    (wall, [g.add(x0, g.mul(share, dx)), g.add(y0, g.mul(share, dy))])
}
