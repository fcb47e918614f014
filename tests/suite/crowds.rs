//! People who give way, leave, arrive, and go to points.

use blocktree::{Engine, Options, Trace};

use crate::support::{Folder, bits, last, run};

const ROOM: &str = "floor: POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))
areas: {out: 'POLYGON ((9 0, 10 0, 10 10, 9 10, 9 0))'}";

/// Runs under both engines, which must agree.
fn run_both(model: &str) -> Trace {
    let trace = run(model, &Options::new());
    assert_eq!(bits(&trace), bits(&run(model, &Options::new().engine(Engine::Interpreter))));
    trace
}

fn lasts<const N: usize>(trace: &Trace, names: [&str; N]) -> [f64; N] {
    names.map(|name| last(trace, name))
}

#[test]
fn nobody_locks_at_a_gate_of_half_a_metre_in_one_stream_or_two() {
    for start in ["west", "both"] {
        let model = format!(
            "solver: {{method: euler, dt: 0.05, until: 90, stop_when: left == 0}}
floor: POLYGON ((0 0, 5 0, 5 2.25, 6 2.25, 6 0, 11 0, 11 5, 6 5, 6 2.75, 5 2.75, 5 5, 0 5, 0 0))
areas:
  west: POLYGON ((0 0, 3 0, 3 5, 0 5, 0 0))
  east: POLYGON ((8 0, 11 0, 11 5, 8 5, 8 0))
  both: MULTIPOLYGON (((0 0, 3 0, 3 5, 0 5, 0 0)), ((8 0, 11 0, 11 5, 8 5, 8 0)))
agents:
  people:
    count: 16
    active: not inside(pos, goal)
    params: {{home: scatter({start}), goal: 'if(home.x < 5, east, west)'}}
    signals: {{pos: 'integrator(walk(1.34 * route(goal)), initial=home)'}}
signals: {{left: sum(people.id >= 0)}}"
        );
        for seed in 0..3 {
            assert_eq!(
                last(&run(&model, &Options::new().seed(seed)), "left"),
                0.0,
                "{start} {seed}"
            );
        }
    }
}

#[test]
fn a_crowd_that_is_stuck_is_reported_and_one_that_waits_is_not() {
    let model = |desired: &str| {
        format!(
            "solver: {{method: euler, dt: 0.05, until: 50}}
floor: POLYGON ((0 0, 10 0, 10 0.6, 0 0.6, 0 0))
doors: {{gate: {{wall: [[5, 0], [5, 0.6]], open: false}}}}
agents:
  people:
    count: 3
    signals: {{pos: 'integrator(walk({desired}), initial=[3 - id, 0.3])'}}"
        )
    };
    Folder::with_model(&model("[1.3, 0]"))
        .call("run m.yaml --csv -")
        .is(0, &["`people` has made no headway for 30 s", "near [5, 0", "m.yaml:7"]);
    for desired in ["[0, 0]", "[0.01, 0]", "[t < 20, 0]"] {
        let said = Folder::with_model(&model(desired)).call("run m.yaml --csv -").is(0, &[]);
        assert!(!said.err.contains("headway"), "{desired}");
    }
}

#[test]
fn an_agent_that_leaves_is_halted_with_its_goals_at_once() {
    for extra in ["", "period: 4", "source: {arrivals: 1, spacing: 0}"] {
        let model = format!(
            "solver: {{dt: 1, until: 6}}
variables: {{free: 2, halted_at: -1, ticks_late: 0}}
agents:
  one:
    {extra}
    active: t < 5
    tree:
      sequence:
        - spawn: {{semaphore: free, do: {{wait: 100}}}}
        - semaphore: free
          do: {{action: {{ticks_late: ticks_late + (t >= 5)}}, on_halt: {{halted_at: t}}}}"
        );
        let trace = run_both(&model);
        assert_eq!(trace.column("free").unwrap()[4], 0.0, "{extra}");
        assert_eq!(lasts(&trace, ["free", "halted_at", "ticks_late"]), [2.0, 5.0, 0.0], "{extra}");
    }
}

#[test]
fn reaching_the_exit_that_removes_an_agent_is_a_success() {
    for (action, period) in
        [("go_to(out)", 0.1), ("go_to(out)", 0.7), ("move_to([9.5, 5], within=0.5)", 0.1)]
    {
        let model = format!(
            "solver: {{method: euler, dt: 0.1, until: 8}}
{ROOM}
variables: {{saved: 0, interrupted: 0, lost: 0}}
agents:
  people:
    count: 2
    period: {period}
    active: not inside(pos, out) and (id == 0 or t < 1)
    commands: {{velocity: [0, 0]}}
    signals: {{pos: 'integrator(velocity, initial=[4.95, 5])'}}
    tree:
      sequence:
        - {{value: '{action}', on_halt: {{lost: lost + 1}}}}
        - set: {{saved: saved + 1}}
        - {{wait: 5, on_halt: {{interrupted: interrupted + 1}}}}"
        );
        assert_eq!(
            lasts(&run_both(&model), ["saved", "interrupted", "lost"]),
            [1.0; 3],
            "{action} {period}"
        );
    }
}

const ARRIVALS: &str = "solver: {method: euler, dt: 1, until: 2000}
floor: POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))
areas: {entrance: 'POLYGON ((2 2, 6 2, 6 4, 2 4, 2 2))'}
variables: {came: 0, sums: [0, 0, 0, 0, 0, 0], mismatches: 0}
agents:
  visitors:
    count: 2
    source: {arrivals: t / 2, spacing: 0}
    active: age < 1
    params: {wish: random(), twice: 2 * wish, home: scatter(entrance)}
    variables: {mood: random()}
    commands: {pace: twice}
    signals:
      age: integrator(1)
      pos: integrator([0, 0], initial=home)
      level: integrator(0, initial=twice)
    tree:
      set:
        came: came + 1
        sums: sums + [wish, wish ^ 2, mood, mood ^ 2, pos.x, (pos.x - 4) ^ 2]
        mismatches: mismatches + (level != 2 * wish or pace != level or norm(pos - home) > 0)
signals: {means: 'sums / max(came, 1)'}";

#[test]
fn each_arrival_draws_its_own_params_first_values_and_place() {
    let trace = run_both(ARRIVALS);
    assert_eq!(lasts(&trace, ["came", "mismatches"]), [1000.0, 0.0]);
    // The moments of uniform draws.
    for (at, expected) in [0.5, 1.0 / 3.0, 0.5, 1.0 / 3.0, 4.0, 4.0 / 3.0].into_iter().enumerate() {
        let mean = last(&trace, &format!("means[{at}]"));
        assert!((mean / expected - 1.0).abs() < 0.1, "{at}: {mean}");
    }
}

#[test]
fn arrivals_keep_their_draws_through_a_saved_state() {
    let folder = Folder::with_model(&ARRIVALS.replace("age < 1", "age < 3"));
    let last_row = |line: &str| folder.call(line).is(0, &[]).out.lines().last().unwrap().to_owned();
    folder.call("run m.yaml --until 11 --save s.json").is(0, &[]);
    assert_eq!(
        last_row("run m.yaml --until 20 --from s.json --csv -"),
        last_row("run m.yaml --until 20 --csv -")
    );
}

#[test]
fn arrivals_keep_their_spacing_in_an_entrance_that_holds_few() {
    let model = "solver: {method: euler, dt: 0.1, until: 30}
areas: {entrance: 'POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))'}
agents:
  guests:
    count: 40
    source: {arrivals: 2 * t, spacing: 0.5}
    active: pos.x < 10
    signals:
      pos: integrator([1, 0], initial=scatter(entrance))
      crowded: count_near(radius=0.499)
signals:
  clashes: peak(sum(guests.crowded))
  passed: crossings([[1, -1], [1, 2]])";
    let trace = run_both(model);
    assert_eq!(last(&trace, "clashes"), 0.0);
    assert!(last(&trace, "passed") >= 57.0);
}

#[test]
fn a_gap_is_a_way_only_if_it_is_as_wide_as_the_clearance() {
    // Between two ends, an end and a wall, two corners, and along a slit.
    for walls in [
        "[[5, 0], [5, 5]], [[5, 5.2], [5, 10]]",
        "[[5, 0.2], [5, 10]]",
        "[[5, 0], [5, 5]], [[5.12, 5.16], [5.12, 10]]",
        "[[4, 0], [4, 5]], [[4, 5], [6, 5]], [[4, 5.2], [6, 5.2]], [[4, 5.2], [4, 10]]",
    ] {
        let model = format!(
            "solver: {{until: 0}}
{ROOM}
walls: [{walls}]
signals:
  fits: reachable(out, [1, 1], clearance=0.2) + reachable([8, 8], [1, 1], clearance=0.2)
  too_wide: reachable(out, [1, 1], clearance=0.21) + reachable([8, 8], [1, 1], clearance=0.21)"
        );
        assert_eq!(
            lasts(&run(&model, &Options::new()), ["fits", "too_wide"]),
            [2.0, 0.0],
            "{walls}"
        );
    }
}

#[test]
fn a_way_leads_out_of_a_niche_and_a_sharp_corner() {
    let model = "solver: {until: 0}
floor: POLYGON ((0 0, 10 0, 10 4, 5.1 4, 5.1 6, 5 6, 5 4, 3 4, 2.9 9, 2.5 4, 0 4, 0 0))
areas: {out: 'POLYGON ((9 0, 10 0, 10 4, 9 4, 9 0))'}
signals:
  ways: reachable(out, [5.05, 5]) + reachable([1, 1], [5.05, 5]) + reachable(out, [2.9, 8.9])";
    assert_eq!(last(&run(model, &Options::new()), "ways"), 3.0);
}

#[test]
fn nobody_steps_over_a_thin_exit() {
    let thin = "areas: {out: 'POLYGON ((5 0, 5.01 0, 5.01 2, 5 2, 5 0))'}";
    let floor = "floor: POLYGON ((0 0, 10 0, 10 2, 0 2, 0 0))";
    for (floor, agent) in [
        (
            floor,
            "active: 'not inside(pos, out)', signals: {pos: 'integrator([3, 0], initial=[1, 1])'}",
        ),
        (
            floor,
            "active: 'not inside(pos, out)', signals: {pos: 'integrator([3, -3], initial=[1, 1])'}",
        ),
        (
            "",
            "active: not gone, signals: {pos: 'integrator([3, 0], initial=[1, 1])', gone: 'inside(pos, out)'}",
        ),
        (floor, "signals: {pos: 'integrator(3 * route(out), initial=[1, 1])'}"),
        (
            floor,
            "variables: {goal: out}, commands: {velocity: [0, 0]}, signals: {pos: 'integrator(velocity, initial=[1, 1])'}, tree: 'go_to(goal, 3)'",
        ),
    ] {
        let model = format!(
            "solver: {{method: euler, dt: 0.1, until: 3}}\n{floor}\n{thin}\nagents: {{one: {{{agent}}}}}\nsignals: {{x: one.pos.x}}"
        );
        assert!((last(&run_both(&model), "x") - 5.005).abs() < 1e-6, "{agent}");
    }
    // An area that is nobody's goal holds nobody up.
    let model = format!(
        "solver: {{method: euler, dt: 0.1, until: 2}}\n{floor}\n{thin}
agents: {{one: {{signals: {{pos: 'integrator([3, 0], initial=[1, 1])'}}}}}}
signals: {{x: one.pos.x, seen: density(out)}}"
    );
    assert!((last(&run_both(&model), "x") - 7.0).abs() < 1e-9);
}

#[test]
fn a_crossing_counts_on_the_far_side_however_long_one_stood_on_the_line() {
    // Steps of 0.1 reach the line only within rounding.
    for (onward, crossed) in
        [("[1, 0]", 1.0), ("[-1, 0]", 0.0), ("if(t < 5.95, [0, 1], [1, 0])", 0.0)]
    {
        let model = format!("solver: {{method: euler, dt: 0.1, until: 8}}
agents:
  one: {{signals: {{pos: 'integrator(if(t < 1.95, [1, 0], if(t < 3.95, [0, 0], {onward})), initial=[-2, 0])'}}}}
signals: {{crossed: 'crossings([[0, -1], [0, 1]])'}}");
        let trace = run_both(&model);
        assert_eq!(trace.column("crossed").unwrap()[35], 0.0);
        assert_eq!(last(&trace, "crossed"), crossed, "{onward}");
    }
}

#[test]
fn a_crossing_at_joined_ends_counts_from_either_end() {
    for (x, speed) in [(0, 1), (0, -1), (10, 1), (10, -1)] {
        let model = format!(
            "solver: {{method: euler, dt: 0.5, until: 7}}
floor: {{area: 'POLYGON ((0 0, 10 0, 10 2, 0 2, 0 0))', joined: x}}
agents: {{one: {{signals: {{pos: 'integrator([{speed}, 0], initial=[5, 1])'}}}}}}
signals: {{crossed: 'crossings([[{x}, 0], [{x}, 2]])'}}"
        );
        assert_eq!(last(&run(&model, &Options::new()), "crossed"), 1.0, "{x} {speed}");
    }
}

#[test]
fn go_to_follows_a_point_round_a_wall_and_fails_off_the_floor() {
    let model = format!(
        "solver: {{method: euler, dt: 0.05, until: 12}}
{ROOM}
walls: [[[5, 0], [5, 8]]]
variables: {{caught_at: 0, miss: 0, refused: 0}}
signals: {{prey: '[5.05, 1 + 0.1 * t]'}}
agents:
  hunter:
    commands: {{velocity: [0, 0]}}
    signals: {{pos: 'integrator(velocity, initial=[4.98, 1])'}}
    tree:
      sequence:
        - selector: ['go_to([20, 20])', {{set: {{refused: 1}}}}]
        - go_to(prey, speed=2)
        - set: {{caught_at: t, miss: norm(pos - prey)}}
        - wait: 100"
    );
    let [caught_at, miss, refused] = lasts(&run_both(&model), ["caught_at", "miss", "refused"]);
    // It is 7 m up, half a circle of 0.2 m, and 7 m less what the prey has come, at 2 m/s.
    assert!((caught_at - (14.0 + 0.2 * std::f64::consts::PI) / 2.1).abs() < 0.15, "{caught_at}");
    assert!(miss <= 0.1 && refused == 1.0);
}

#[test]
fn a_way_to_a_point_needs_no_floor() {
    let model = |walls: &str| {
        format!(
            "solver: {{until: 0}}\n{walls}\nsignals: {{way: 'route_length([400, 0], [-400, 0], clearance=0)'}}"
        )
    };
    for (walls, way) in [("", 800.0), ("walls: [[[0, -300], [0, 300]]]", 1000.0)] {
        assert!((last(&run(&model(walls), &Options::new()), "way") - way).abs() < 1e-3);
    }
}

#[test]
fn walk_and_social_force_heed_only_the_groups_in_among_also_once_converted() {
    let folder = Folder::with_model(
        "solver: {method: euler, dt: 0.25, until: 2}
agents:
  coin: {params: {pos: [1, 0]}}
  one:
    signals:
      pos: integrator(walk([1, 0], among=one), initial=[0, 0])
      force: {social_force: [0, 0], velocity: [0, 0], among: [one]}
signals: {x: one.pos.x, pushed: peak(norm(one.force))}",
    );
    folder.call("convert m.yaml --to blocks -o flat.yaml").is(0, &[]);
    for file in ["m.yaml", "flat.yaml"] {
        assert!(folder.call(&format!("run {file} --csv -")).is(0, &[]).out.ends_with("\n2,2,0\n"));
    }
    folder.write("m.yaml", folder.read("m.yaml").replace("among=one", "among=ones"));
    folder.call("check m.yaml").is(2, &["m.yaml:6", "no group of agents called `ones`"]);
}

#[test]
fn argmax_and_argmin_give_an_index_or_an_id() {
    let model = "solver: {dt: 1, until: 2}
params: {long: '[(i - 70) ^ 2 for i in range(300)]'}
agents:
  prey:
    count: 4
    active: t < 2 and (t < 1 or id != 1)
    params: {pos: '[[0, 9], [5, 1], [5, 2], [1, 1]][id]'}
  hunter:
    params: {pos: [6, 0]}
    signals: {target: argmin(norm(prey.pos - pos))}
signals:
  tie: argmax([1, 3, 3, t])
  listed: argmin(2, 1.5, 3 - t)
  of_long: argmin(long + t * long)
  furthest: argmax(prey.pos)
  target: hunter.target
  there: prey[1].active + 2 * prey[2].active";
    let trace = run_both(model);
    for (name, expected) in [
        ("tie", [1.0; 3]),
        ("listed", [1.0, 1.0, 2.0]),
        ("of_long", [70.0; 3]),
        ("furthest.x", [1.0, 2.0, -1.0]),
        ("furthest.y", [0.0, 0.0, -1.0]),
        ("target", [1.0, 2.0, -1.0]),
        ("there", [3.0, 2.0, 0.0]),
    ] {
        assert_eq!(trace.column(name).unwrap(), expected, "{name}");
    }
}

#[test]
fn the_commands_of_an_agent_that_leaves_go_back() {
    for extra in ["", "period: 4", "source: {arrivals: 1, spacing: 0}"] {
        for tree in
            ["{action: {pull: 1}}", "{set: {pull: 1}}", "{action: {pull: 1}, on_halt: {pull: 5}}"]
        {
            let model = format!(
                "solver: {{dt: 1, until: 10}}
agents:
  robot:
    {extra}
    active: t < 2
    commands: {{pull: 0}}
    tree: {tree}
signals: {{cart: integrator(robot.pull)}}"
            );
            assert_eq!(last(&run_both(&model), "cart"), 2.0, "{extra} {tree}");
        }
    }
}

#[test]
fn one_who_is_removed_on_a_segment_has_crossed_it() {
    // All three land on its line, but the last beyond its end.
    let model = "solver: {method: euler, dt: 0.5, until: 5}
agents:
  people:
    count: 3
    active: pos.x < 2
    signals: {pos: 'integrator([1, 0], initial=[0, id])'}
signals: {crossed: 'crossings([[2, -1], [2, 1.5]])'}";
    assert_eq!(last(&run_both(model), "crossed"), 2.0);
}

#[test]
fn laps_of_a_joined_floor_are_headway() {
    // The longer lap takes just the time between two looks.
    for length in [4.0, 6.7] {
        let model = format!(
            "solver: {{method: euler, dt: 0.1, until: 60}}
floor: {{area: 'POLYGON ((0 0, {length} 0, {length} 4, 0 4, 0 0))', joined: x}}
agents: {{one: {{signals: {{pos: 'integrator(walk([1.34, 0]), initial=[1, 2])'}}}}}}"
        );
        let said = Folder::with_model(&model).call("run m.yaml --csv -").is(0, &[]);
        assert!(!said.err.contains("headway"), "{length}");
    }
}

#[test]
fn newcomers_do_not_hide_a_crowd_that_is_stuck() {
    for is_open in [false, true] {
        let model = format!(
            "solver: {{method: euler, dt: 0.1, until: 70}}
floor: POLYGON ((0 0, 20 0, 20 0.6, 0 0.6, 0 0))
doors: {{gate: {{wall: [[15, 0], [15, 0.6]], open: {is_open}}}}}
agents:
  people:
    count: 10
    source: {{arrivals: 1 + t / 10}}
    active: pos.x < 19
    signals: {{pos: 'integrator(walk([1.3, 0]), initial=[1, 0.3])'}}"
        );
        let said = Folder::with_model(&model).call("run m.yaml --csv -").is(0, &[]);
        assert_eq!(said.err.contains("headway"), !is_open);
    }
}
