//! The models that are timed.

pub const CIRCLE: &str = include_str!("../workloads/circle.yaml");
pub const LORENZ: &str = include_str!("../workloads/lorenz.yaml");
pub const TREE: &str = include_str!("../workloads/tree.yaml");
pub const CROWD: &str = include_str!("../workloads/crowd.yaml");
pub const BUSY_CROWD: &str = include_str!("../workloads/busy_crowd.yaml");

pub const MASSES: usize = 1000;

/// Masses on springs, between two walls.
pub fn chain() -> String {
    let place =
        |at: usize| if (1..=MASSES).contains(&at) { format!("x{at}") } else { "0".to_owned() };
    let mass = |at: usize| {
        let left = place(at - 1);
        let right = place(at + 1);
        format!(
            "  x{at}: integrator(v{at}, initial=sin({at}))\n  v{at}: integrator(k * ({left} - 2 * x{at} + {right}) - c * v{at})\n"
        )
    };
    format!(
        "solver: {{dt: 0.001}}\nparams: {{k: 100, c: 0.1}}\nrecord: [x1]\nsignals:\n{}",
        (1..=MASSES).map(mass).collect::<String>()
    )
}

/// The tree, with actions that run until the next branch halts them.
pub fn running_tree() -> String {
    TREE.replace("{set:", "{action:")
}

/// Four blocks to a cell, each cell with a gain of its own and fed by two others.
pub fn diagram(blocks: usize) -> String {
    let cells = blocks / 4;
    let cell = |at: usize| {
        let next = (at + 1) % cells;
        let far = (at * 7919 + 13) % cells;
        let gain = 1.0 + at as f64 / cells as f64;
        format!(
            "  a{at}: adder(x{next}, n{far})\n  m{at}: multiplier(a{at}, {gain})\n  n{at}: negator(x{at})\n  x{at}: integrator(m{at}, initial=1)\n"
        )
    };
    format!("record: [x0]\nsignals:\n{}", (0..cells).map(cell).collect::<String>())
}

/// A full binary tree of sequences and selectors, whose actions may do anything, under an emergency stop.
pub fn guarded_tree(depth: usize) -> String {
    let leaf = "{action: {v: 1}, until: chance(0.5), fail_when: chance(0.5)}".to_owned();
    let levels = ["selector", "sequence"].into_iter().cycle().take(depth);
    let work = levels.fold(leaf, |half, kind| format!("{{{kind}: [{half}, {half}]}}"));
    format!(
        "commands: {{v: 0}}
signals: {{estop: false}}
expect: [never: estop and v != 0]
tree:
  reactive: true
  selector:
    - sequence: [estop, {{action: {{v: 0}}}}]
    - sequence: [not estop, {{repeat: forever, do: {{force_success: {work}}}}}]"
    )
}
