//! Every neighbour query, against a loop over all pairs.

use blocktree::{Model, Options};
use proptest::prelude::*;

use crate::support::{Folder, seeded};
use crate::wide::instruction_sets;

const QUERIES: [&str; 10] = [
    "count_near(radius=reach)",
    "sum_near(other.weight * distance, radius=reach)",
    "mean_near(other.pos.x - pos.x, radius=reach, otherwise=-1)",
    "min_near(distance, radius=reach, where=other.weight > weight, otherwise=-1)",
    "max_near(other.weight, radius=reach, among=[b])",
    "nearest(other.weight, otherwise=-1)",
    "nearest(other.weight, radius=reach, where=other.id % 2, otherwise=-1)",
    "count_near(radius=reach, visible=true)",
    "sum_near(other.weight, radius=reach, ahead=[cos(weight + 1), sin(weight + 1)], width=1.37)",
    "nearest(other.weight, visible=true, ahead=[cos(weight + 1), sin(weight + 1)], otherwise=-1)",
];

#[derive(Clone, Debug)]
struct Agent {
    place: [f64; 3],
    reach: f64,
    is_active: bool,
}

type Wall = [[f64; 2]; 2];

fn agent() -> impl Strategy<Value = Agent> {
    // Whole numbers give ties, shared spots, and neighbours at exactly the radius.
    let coordinate = prop_oneof![30 => (-4..4).prop_map(f64::from), 60 => -6.0..6.0, 10 => 0.0..1e-3, 1 => Just(1e9)];
    let reach = prop_oneof![4 => Just(2.0), 4 => 0.0..5.0, 1 => Just(100.0)];
    (prop::array::uniform3(coordinate), reach, prop::bool::weighted(0.97))
        .prop_map(|(place, reach, is_active)| Agent { place, reach, is_active })
}

fn group(name: &str, agents: &[Agent], dimensions: usize, first_weight: usize) -> String {
    let row =
        |agent: &Agent| [&agent.place[..], &[agent.reach, f64::from(agent.is_active)]].concat();
    let table: Vec<_> = agents.iter().map(row).chain([vec![0.0; 5]]).collect();
    let place = (0..dimensions).map(|axis| format!("own[{axis}]")).collect::<Vec<_>>().join(", ");
    format!(
        "  {name}:\n    count: {}\n    active: own[4]\n    params: {{own: \"{table:?}[id]\", pos: \"[{place}]\", reach: \"own[3]\", weight: id + {first_weight}}}\n    \
         signals: {{answers: \"[{}]\"}}\n",
        agents.len(),
        QUERIES.join(", ")
    )
}

fn is_blocked(walls: &[Wall], a: [f64; 3], b: [f64; 3]) -> bool {
    walls.iter().any(|[p, q]| {
        let sight = [b[0] - a[0], b[1] - a[1]];
        let wall = [q[0] - p[0], q[1] - p[1]];
        let gap = [p[0] - a[0], p[1] - a[1]];
        let cross = |u: [f64; 2], v: [f64; 2]| u[0] * v[1] - u[1] * v[0];
        [cross(gap, wall), cross(gap, sight)]
            .iter()
            .all(|share| (0.0..1.0).contains(&(share / cross(sight, wall))))
    })
}

/// An agent's weight is its index in `all`, whose first `in_a` are of the group `a`.
fn expected(
    all: &[Agent],
    in_a: usize,
    own: usize,
    dimensions: usize,
    walls: &[Wall],
) -> [f64; 10] {
    let distance = |other: usize| {
        (0..dimensions)
            .map(|axis| (all[own].place[axis] - all[other].place[axis]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let id = |other: usize| if other < in_a { other } else { other - in_a };
    let others = || (0..all.len()).filter(|&other| other != own && all[other].is_active);
    let near = || others().filter(|&other| distance(other) < all[own].reach);
    let nearest = |candidates: &mut dyn Iterator<Item = usize>| {
        candidates
            .min_by(|&a, &b| distance(a).total_cmp(&distance(b)).then(id(a).cmp(&id(b))))
            .map_or(-1.0, |other| other as f64)
    };
    let is_ahead = |other: usize, width: f64| {
        let [x, y] = [0, 1].map(|axis| all[other].place[axis] - all[own].place[axis]);
        let (sin, cos) = (own as f64 + 1.0).sin_cos();
        x * cos + y * sin > 0.0 && (x * sin - y * cos).abs() < width / 2.0
    };
    let is_seen = |other: &usize| !is_blocked(walls, all[own].place, all[*other].place);
    let count = near().count() as f64;
    [
        count,
        near().map(|other| other as f64 * distance(other)).sum(),
        if count == 0.0 {
            -1.0
        } else {
            near().map(|other| all[other].place[0] - all[own].place[0]).sum::<f64>() / count
        },
        near().filter(|&other| other > own).map(distance).reduce(f64::min).unwrap_or(-1.0),
        near().filter(|&other| other >= in_a).max().unwrap_or(0) as f64,
        nearest(&mut others()),
        nearest(&mut near().filter(|&other| id(other) % 2 == 1)),
        near().filter(is_seen).count() as f64,
        near().filter(|&other| is_ahead(other, 1.37)).sum::<usize>() as f64,
        nearest(&mut others().filter(|&other| is_ahead(other, f64::INFINITY)).filter(is_seen)),
    ]
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_query_matches_a_loop_over_all_pairs(
        a in prop_oneof![prop::collection::vec(agent(), 0..12), prop::collection::vec(agent(), 0..400)],
        b in prop::collection::vec(agent(), 0..8),
        dimensions in 2..=3usize,
        walls in prop::collection::vec(prop::array::uniform2(prop::array::uniform2(-6.0..6.0)), 0..20),
    ) {
        let text = format!("solver: {{until: 0}}\nwalls: {walls:?}\nagents:\n{}{}", group("a", &a, dimensions, 0), group("b", &b, dimensions, a.len()));
        let mut simulation = Model::parse(&text, &Options::new()).unwrap().start().unwrap();
        let answers = [simulation.get("a.answers").unwrap(), simulation.get("b.answers").unwrap()].concat();
        let all = [&a[..], &b].concat();
        for (own, answers) in answers.chunks(QUERIES.len()).enumerate().filter(|&(own, _)| all[own].is_active) {
            for ((got, want), query) in answers.iter().zip(expected(&all, a.len(), own, dimensions, &walls)).zip(QUERIES) {
                prop_assert!((got - want).abs() <= 1e-11 * want.abs().max(1.0), "{query} of agent {own} is {got}, not {want}");
            }
        }
    }
}

fn csv(folder: &Folder, flags: &str, simd: &str) -> String {
    let mut command = folder.command();
    command.args(["run", "m.yaml", "--csv", "-"]).args(flags.split_whitespace());
    Folder::output(command.env("BLOCKTREE_SIMD", simd)).is(0, &[]).out
}

#[test]
fn neither_threads_nor_instructions_nor_engine_change_a_bit() {
    let folder = Folder::with_model(
        "
solver: {method: heun, dt: 0.05, until: 0.15}
agents:
  crowd:
    count: 40000
    variables: {met: 0}
    signals:
      pos: integrator(sum_near(away * exp(-distance) + noise([0.1, 0.1]), radius=2), initial=random([-90, -90], 90))
    tree:
      sequence: [chance(0.5), {set: {met: met + nearest(other.met + distance)}}, {wait: 0.1}]
    record: []
signals:
  all: sum([crowd.pos.x * crowd.id, crowd.pos.y, crowd.met * crowd.id])
",
    );
    let reference = csv(&folder, "--engine interpreter --threads 1", "baseline");
    for (simd, threads) in instruction_sets().into_iter().zip([3, 1, 2]) {
        assert_eq!(csv(&folder, &format!("--threads {threads}"), simd), reference, "{simd}");
    }
}

/// On row `n`, `n` agents are active and near each other, so a search ends in every lane in turn.
#[test]
fn every_instruction_set_finds_every_number_of_neighbours() {
    for place in ["[id / 64, 0]", "[0, 0, id / 64]"] {
        let folder = Folder::with_model(&format!(
            "solver: {{dt: 1, until: 40}}\nrecord: [total]\nsignals: {{total: sum(g.gaps)}}\nagents:\n  g:\n    count: 40\n    \
             active: id < row\n    record: []\n    signals:\n      pos: {place}\n      gaps: sum_near(64 * distance, radius=1)\n"
        ));
        // The sum of |i - j| over all i and j below n.
        let expected: Vec<_> = (0..=40).map(|n| f64::from((n * n * n - n) / 3)).collect();
        for simd in instruction_sets() {
            let total = |line: &str| line.split_once(',').unwrap().1.parse().unwrap();
            let totals: Vec<f64> = csv(&folder, "", simd).lines().skip(1).map(total).collect();
            assert_eq!(totals, expected, "{simd}");
        }
    }
}

#[test]
fn the_nearest_of_many_walls_is_found() {
    let walls: Vec<Wall> = (0..2000)
        .map(f64::from)
        .map(|at| [[at, -1.0 - at % 7.0], [at + 0.5, -1.0 - at % 7.0]])
        .collect();
    let text = format!(
        "solver: {{dt: 1, until: 300}}\nwalls: {walls:?}\nsignals:\n  p: [6.3 * t, -4.2]\n  gap: norm(nearest_wall(p) - p)\n"
    );
    for (row, gap) in
        crate::support::run(&text, &Options::new()).column("gap").unwrap().iter().enumerate()
    {
        let x = 6.3 * row as f64;
        let least = walls
            .iter()
            .map(|[p, q]| (x - x.clamp(p[0], q[0])).hypot(p[1] + 4.2))
            .fold(f64::MAX, f64::min);
        assert!((gap - least).abs() < 1e-10);
    }
}

/// Only queries with one radius can share a grid, and `c` has a radius for each agent.
#[test]
fn groups_find_each_other_whether_or_not_their_radii_agree() {
    let group = |name: &str, x: u8, reach: &str| {
        format!(
            "  {name}:\n    count: 2\n    params: {{reach: {reach}}}\n    \
             signals: {{pos: '[{x} + id, t]', near: 'sum_near(other.pos.x, radius=reach)'}}\n"
        )
    };
    let groups = [group("a", 0, "1.5"), group("b", 2, "1.5"), group("c", 4, "1.5 + id")].concat();
    let text = format!("solver: {{dt: 1, until: 1}}\nagents:\n{groups}");
    let mut simulation = Model::parse(&text, &Options::new()).unwrap().start().unwrap();
    let near = ["a.near", "b.near", "c.near"].map(|name| simulation.get(name).unwrap());
    assert_eq!(near, [[1.0, 0.0 + 2.0], [1.0 + 3.0, 2.0 + 4.0], [3.0 + 5.0, 3.0 + 4.0]]);
}
