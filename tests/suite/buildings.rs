//! Floors, routes, doors and sources, against geometry that is worked out here.

use blocktree::{Engine, Options};
use proptest::prelude::*;

use crate::support::{Folder, bits, last, run, seeded};

type Point = [f64; 2];
/// Its lower and its upper corner.
type Block = [Point; 2];

fn ring([[left, bottom], [right, top]]: Block) -> String {
    format!("({left} {bottom}, {right} {bottom}, {right} {top}, {left} {top}, {left} {bottom})")
}

fn polygon(block: Block) -> String {
    format!("POLYGON ({})", ring(block))
}

/// Whether a segment passes through the inside of a block.
fn cuts(from: Point, to: Point, [low, high]: Block) -> bool {
    let mut first = 0.0f64;
    let mut last = 1.0f64;
    for axis in 0..2 {
        let share = |edge: f64| (edge - from[axis]) / (to[axis] - from[axis]);
        let a = share(low[axis] + 1e-9);
        let b = share(high[axis] - 1e-9);
        first = first.max(a.min(b));
        last = last.min(a.max(b));
    }
    first < last
}

/// The shortest way to the line x = 41, by Bellman and Ford's method over the blocks' corners.
fn shortest_way(start: Point, blocks: &[Block]) -> f64 {
    let corners = |&[low, high]: &Block| [low, high, [low[0], high[1]], [high[0], low[1]]];
    let points: Vec<_> = [start].into_iter().chain(blocks.iter().flat_map(corners)).collect();
    let step = |from: Point, to: Point| match blocks.iter().any(|&block| cuts(from, to, block)) {
        true => f64::INFINITY,
        false => (from[0] - to[0]).hypot(from[1] - to[1]),
    };
    let mut ways: Vec<_> = points.iter().map(|&point| step(point, [41.0, point[1]])).collect();
    for _ in 0..blocks.len() {
        for (from, to) in (0..points.len()).flat_map(|a| (0..points.len()).map(move |b| (a, b))) {
            ways[from] = ways[from].min(step(points[from], points[to]) + ways[to]);
        }
    }
    ways[0]
}

/// A block in each cell of a grid of four by three.
fn pillars() -> impl Strategy<Value = Vec<Block>> {
    prop::collection::vec([0.3..4.5, 0.3..4.5, 5.5..9.7, 5.5..9.7f64], 12).prop_map(|all| {
        let placed = |(at, [left, bottom, right, top]): (usize, [f64; 4])| {
            let [x, y] = [at % 4, at / 4].map(|cell| 10.0 * cell as f64);
            [[x + left, y + bottom], [x + right, y + top]]
        };
        all.into_iter().enumerate().map(placed).collect()
    })
}

fn hall_with(blocks: &[Block]) -> String {
    let rings: Vec<_> =
        [[[-2.0, 0.0], [42.0, 30.0]]].iter().chain(blocks).copied().map(ring).collect();
    let out = polygon([[41.0, 0.0], [42.0, 30.0]]);
    let dot = polygon([[41.5, 15.0], [41.5001, 15.0001]]);
    format!("floor: POLYGON ({})\nareas: {{out: '{out}', spot: '{dot}'}}\n", rings.join(", "))
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_route_is_the_shortest_way(blocks in pillars(), y in 0.5..29.5f64) {
        let model = format!("{}solver: {{method: euler, dt: 0.02, until: 70}}
agents:
  one:
    active: not inside(pos, out)
    signals:
      pos: integrator(route(out, clearance=0.01), initial=[-1, {y}])
signals:
  planned: route_length(out, [-1, {y}], clearance=0)
  to_point: route_length([41.5, 15], [-1, {y}], clearance=0)
  to_dot: route_length(spot, [-1, {y}], clearance=0)
  walked: integrator(sum(one.id >= 0))", hall_with(&blocks));
        let trace = run(&model, &Options::new());
        let shortest = shortest_way([-1.0, y], &blocks);
        prop_assert!((last(&trace, "planned") / shortest - 1.0).abs() < 1e-4);
        prop_assert!((last(&trace, "to_point") - last(&trace, "to_dot")).abs() < 1e-3);
        prop_assert!((last(&trace, "walked") / shortest - 1.0).abs() < 0.01);
    }
}

#[test]
fn nobody_crosses_a_wall_at_any_speed_under_any_method() {
    let model = "solver: {dt: 0.1, until: 3}
floor: POLYGON ((0 0, 10 0, 10 6, 5 1, 0 6, 0 0), (1 1, 2 1, 1 2, 1 1))
walls: [[[7, -1], [7, 9]]]
areas: {west: 'POLYGON ((0 0, 7 0, 7 6, 0 6, 0 0))'}
agents:
  crowd:
    count: 20
    signals:
      pos: integrator(3 ^ (id % 8) * [cos(id + 2 * t), sin(id + 2 * t)], initial=scatter(west))
      in_hole: pos.x > 1 and pos.y > 1 and pos.x + pos.y < 3
      outside: pos.x < 0 or pos.x > 7 or pos.y < 0 or pos.y > 1 + abs(pos.x - 5)
signals:
  strays: peak(sum(crowd.in_hole or crowd.outside))
  at_the_wall: peak(sum(crowd.pos.x > 6.99))";
    for method in ["euler", "heun", "rk4", "backward_euler", "trapezoid", "rk45", "stiff", "auto"] {
        let trace = run(model, &Options::new().method(method));
        assert_eq!(last(&trace, "strays"), 0.0, "{method}");
        assert!(last(&trace, "at_the_wall") > 0.0, "{method}");
    }
}

#[test]
fn a_route_follows_the_doors() {
    let model = "solver: {dt: 1, until: 3}
floor: POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))
walls: [[[5, 2], [5, 8]]]
doors:
  south: {wall: [[5, 0], [5, 2]], open: t < 1 or t > 2}
  north: {wall: [[5, 8], [5, 10]], open: t < 2}
areas: {out: 'POLYGON ((9 0, 10 0, 10 10, 9 10, 9 0))'}
signals:
  open: reachable(out, [2, 4])
  way: if(open, route_length(out, [2, 4], clearance=0), 0)";
    let south = 13f64.sqrt() + 4.0;
    let trace = run(model, &Options::new());
    for (way, expected) in trace.column("way").unwrap().iter().zip([south, 9.0, 0.0, south]) {
        assert!((way - expected).abs() < 1e-3, "{way} is not {expected}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn walls_may_lie_along_each_other_and_along_a_slanted_edge(slope in 1..90, ends in prop::collection::vec([1..99, 1..99], 1..4)) {
        let point = |end: i32| format!("[{}, {}]", f64::from(end) / 10.0, f64::from(end * slope) / 1000.0);
        let walls: Vec<_> = ends.iter().map(|ends| format!("[{}]", ends.map(point).join(", "))).collect();
        let rise = f64::from(slope) / 10.0;
        let model = format!("solver: {{until: 0}}
floor: POLYGON ((0 0, 10 {rise}, 10 20, 0 20, 0 0))
areas: {{out: 'POLYGON ((9 0, 10 0, 10 20, 9 20, 9 0))'}}
walls: [{}]
signals: {{way: 'route_length(out, [1, 15])'}}", walls.join(", "));
        prop_assert!((last(&run(&model, &Options::new()), "way") - 8.0).abs() < 1e-3);
    }
}

#[test]
fn a_door_that_misses_its_frame_shuts_all_the_same_and_from_the_start() {
    let folder = Folder::with_model(
        "solver: {until: 0}
floor: POLYGON ((0 0, 10 0, 10 4, 0 4, 0 0))
walls: [[[5, 0.001], [5, 1.5]], [[5, 2.5], [5, 3.99]]]
doors: {gate: {wall: [[5, 1.502], [5, 2.48]], open: false}}
areas: {out: 'POLYGON ((9 0, 10 0, 10 4, 9 4, 9 0))'}
params: {at_first: 'reachable(out, [1, 1])'}
expect: [never: 'at_first or reachable(out, [1, 1])']",
    );
    folder.call("test m.yaml").is(0, &["narrower than 0.03", "(5 0.001)"]);
}

#[test]
fn a_source_lets_more_through_than_the_group_has_places() {
    // Each needs 5 s, so 5 are under way, and the first leaves at t = 6.
    let model = "solver: {method: euler, dt: 0.125, until: 100.5}
floor: POLYGON ((0 0, 10 0, 10 2, 0 2, 0 0))
agents:
  crowd:
    count: 7
    source: {arrivals: t}
    active: pos.x < 6
    signals:
      pos: integrator([1, 0], initial=[1, 1])
      age: integrator(1)
signals:
  present: sum(crowd.id >= 0)
  oldest: peak(max(crowd.age))
  passed: crossings([[3, 0], [3, 2]])";
    let trace = run(model, &Options::new());
    assert_eq!(["present", "oldest", "passed"].map(|name| last(&trace, name)), [5.0, 4.875, 98.0]);
}

#[test]
fn joined_ends_are_one_place() {
    let model = "solver: {method: euler, dt: 0.25, until: 25}
floor: {area: 'POLYGON ((0 0, 10 0, 10 2, 0 2, 0 0))', joined: x}
agents:
  pair:
    count: 2
    signals:
      pos: integrator([1, 0], initial=[1 + id, 1])
      ahead: sum_near(-away.x * distance, radius=2)
signals:
  x: pair[0].pos.x
  slip: peak(abs(pair[0].ahead - 1))
  passed: crossings([[10, 0], [10, 2]])";
    let trace = run(model, &Options::new());
    assert_eq!(["x", "slip", "passed"].map(|name| last(&trace, name)), [6.0, 0.0, 2.0]);
}

#[test]
fn a_source_keeps_its_spacing_across_joined_ends() {
    // Round the ends, the post is 0.2 or 0.6 from the entrance.
    for (post, entered) in [(9.9, 0.0), (9.5, 1.0)] {
        let model = format!(
            "solver: {{method: euler, dt: 0.5, until: 1.5}}
floor: {{area: 'POLYGON ((0 0, 10 0, 10 4, 0 4, 0 0))', joined: x}}
agents:
  post: {{signals: {{pos: 'integrator([0, 0], initial=[{post}, 2])'}}}}
  guests:
    count: 1
    source: {{arrivals: t, spacing: 0.5}}
    signals: {{pos: 'integrator([0, 0], initial=[0.1, 2])'}}
signals:
  entered: sum(guests.id >= 0)"
        );
        assert_eq!(last(&run(&model, &Options::new()), "entered"), entered);
    }
}

#[test]
fn nobody_is_pushed_or_held_up_through_a_wall() {
    let model = "solver: {method: euler, dt: 0.05, until: 4}
floor: POLYGON ((0 -2, 10 -2, 10 2, 0 2, 0 -2))
walls: [[[0, 0], [10, 0]]]
agents:
  pair:
    count: 2
    signals:
      pos: integrator(walk([1 - id, 0], size=0.2, range=0.5), initial=[1 + 2 * id, 0.3 - 0.6 * id])
signals:
  off: norm(pair[0].pos - [5, 0.3]) + norm(pair[1].pos - [3, -0.3])";
    assert!(last(&run(model, &Options::new()), "off") < 1e-9);
}

#[test]
fn a_walker_keeps_its_time_gap_behind_a_slower_one() {
    // At a speed v the published model keeps a distance of size + v * time_gap.
    let model = "solver: {method: euler, dt: 0.05, until: 30}
agents:
  pair:
    count: 2
    signals:
      pos: integrator(walk([1.4 - 0.8 * id, 0], size=0.3, time_gap=1.5, overtake=0), initial=[3 * id, 0])
signals:
  gap: pair[1].pos.x - pair[0].pos.x";
    assert!((last(&run(model, &Options::new()), "gap") - 1.2).abs() < 1e-6);
}

#[test]
fn a_crowd_indoors_has_the_same_bits_on_any_threads_and_engine() {
    let blocks = [[[10.0, 5.0], [12.0, 20.0]], [[25.0, 10.0], [27.0, 28.0]]];
    let model = format!(
        "{}solver: {{method: euler, dt: 0.05, until: 0.3}}
agents:
  crowd:
    count: 1500
    signals:
      pos: integrator(walk(1.3 * route(out)), initial=scatter(floor))
signals:
  all: sum(crowd.pos * sin(crowd.id))",
        hall_with(&blocks)
    );
    let one = bits(&run(&model, &Options::new().threads(1)));
    assert_eq!(one, bits(&run(&model, &Options::new().threads(3))));
    assert_eq!(one, bits(&run(&model, &Options::new().engine(Engine::Interpreter))));
}

const FROM_FILES: &str = "solver: {method: euler, dt: 0.5, until: 4}
floor: plan.wkt
areas:
  west: POLYGON ((0 0, 1 0, 1 2, 0 2, 0 0))
  east: east.wkt
agents:
  staff:
    from: staff.csv
    signals:
      pos: integrator(speed * route(goal), initial=[x, 1])
signals:
  first: staff[0].pos.x
  second: staff[1].pos.x
";

fn with_files(staff: &str) -> Folder {
    let folder = Folder::with_model(FROM_FILES);
    folder.write("plan.wkt", polygon([[0.0; 2], [10.0, 2.0]]));
    folder.write("east.wkt", polygon([[9.0, 0.0], [10.0, 2.0]]));
    folder.write("staff.csv", staff);
    folder
}

#[test]
fn a_group_comes_from_a_file_however_it_was_saved() {
    for staff in [
        "x,speed,goal\n4,0.5,west\n5,0.25,east\n",
        "\u{feff}X;Speed (m/s);goal\r\n4;0,5;west\r\n5;0,25;\"east\"",
    ] {
        let folder = with_files(staff);
        assert!(folder.call("run m.yaml --csv -").is(0, &[]).out.ends_with("\n4,2,6\n"));
    }
    with_files("x,speed,goal\n4,0.5,west\n5,fast,east\n")
        .call("run m.yaml")
        .is(2, &["staff.csv:3", "fast"]);
    with_files("x,speed,goal\n4,0.5,west\n5,1,north\n")
        .call("run m.yaml")
        .is(3, &["`north` is no area"]);
}

#[test]
fn a_converted_model_finds_its_plan_and_its_people() {
    let folder = with_files("x,speed,goal\n4,0.5,west\n5,0.25,east\n");
    std::fs::create_dir(folder.path("sub")).unwrap();
    folder.call("convert m.yaml --to blocks -o sub/m.yaml").is(0, &[]);
    assert!(folder.call("run sub/m.yaml --csv -").is(0, &[]).out.ends_with("\n4,2,6\n"));
}

#[test]
fn a_bad_plan_is_refused_with_its_place() {
    for (plan, words) in [
        ("POLYGON ((0 0, 1 0, 1 1", "no valid area"),
        ("LINESTRING (0 0, 1 1)", "lines"),
        ("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (5 5, 6 5, 6 6, 5 5))", "hole"),
        ("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", "(2 2)"),
        ("POLYGON EMPTY", "no valid area"),
        ("  0\r\nSECTION\r\n  2\r\nHEADER\r\n", "it is DXF"),
        (
            r#"{"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}"#,
            "it is GeoJSON",
        ),
    ] {
        let folder = with_files("x,speed,goal\n");
        folder.write("plan.wkt", plan);
        folder.call("check m.yaml").is(2, &["plan.wkt:1", "m.yaml:2", words]);
    }
}
