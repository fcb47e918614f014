//! Times blocktree beside hand-written Rust and bonsai-bt, and against itself at other sizes.
//!
//! A shared machine's speed drifts, so the two sides of each ratio take turns, and the best of
//! each counts. `cargo bench -- WORD` runs only the lines whose name holds that word.

mod bonsai;
mod by_hand;
mod commands;
mod models;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use blocktree::{Model, Options};

const TURNS: usize = 5;

/// Counts the bytes in use, and their peak.
struct Counting;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as the caller vouches.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as the caller vouches.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Does some work, and returns the seconds that one unit of it took, and its result.
type Side<'a> = Box<dyn Fn() -> (f64, f64) + 'a>;

fn timed<'a>(units: usize, work: impl Fn(usize) -> f64 + 'a) -> Side<'a> {
    Box::new(move || {
        let started = Instant::now();
        let result = black_box(work(black_box(units)));
        (started.elapsed().as_secs_f64() / units as f64, result)
    })
}

/// The time of one step, or of one for each of `agents`. Loading and the first row do not count.
fn stepped(
    text: &str,
    options: Options,
    dt: f64,
    steps: usize,
    agents: usize,
    result: &'static str,
) -> Side<'static> {
    let model = Model::parse(text, &options.until(steps as f64 * dt)).unwrap();
    Box::new(move || {
        let mut simulation = model.start().unwrap();
        let started = Instant::now();
        simulation.run_until(f64::INFINITY).unwrap();
        (
            started.elapsed().as_secs_f64() / (steps * agents) as f64,
            simulation.get(result).unwrap()[0],
        )
    })
}

fn crowd(text: &str, agents: usize, steps: usize, threads: usize) -> Side<'static> {
    stepped(text, Options::new().set("n", agents).threads(threads), 0.05, steps, agents, "x")
}

fn first_step(blocks: usize) -> Side<'static> {
    let text = models::diagram(blocks);
    timed(1, move |_| {
        let mut simulation = Model::parse(&text, &Options::new()).unwrap().start().unwrap();
        simulation.step().unwrap();
        simulation.time()
    })
}

fn time_text(seconds: f64) -> String {
    let (scale, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "us")]
        .into_iter()
        .find(|(scale, _)| seconds * scale >= 1.0)
        .unwrap_or((1e9, "ns"));
    format!("{:.1} {unit}", seconds * scale)
}

fn is_wanted(name: &str) -> bool {
    std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .all(|word| name.contains(&word))
}

/// With `must_agree`, both sides do the same work, and must give the same result.
fn race<'a>(name: &str, must_agree: bool, sides: impl FnOnce() -> [Side<'a>; 2]) {
    if !is_wanted(name) {
        return;
    }
    let sides = sides();
    let mut best = [f64::INFINITY; 2];
    for _ in 0..TURNS {
        let [(first, got), (second, wanted)] = [sides[0](), sides[1]()];
        assert!(
            !must_agree || (got - wanted).abs() <= 1e-6 * wanted.abs().max(1.0),
            "{name}: {got} against {wanted}"
        );
        best = [best[0].min(first), best[1].min(second)];
    }
    println!(
        "| {name} | {} | {} | {:.2} |",
        time_text(best[0]),
        time_text(best[1]),
        best[0] / best[1]
    );
}

fn main() {
    let alone = |text: &str, dt, steps, result| stepped(text, Options::new(), dt, steps, 1, result);
    println!("| first against second | first | second | ratio |\n|---|---|---|---|");
    race("circle step: blocktree, Rust", true, || {
        [alone(models::CIRCLE, 0.001, 10_000_000, "x"), timed(10_000_000, by_hand::circle)]
    });
    race("Lorenz step: blocktree, Rust", false, || {
        [alone(models::LORENZ, 0.001, 5_000_000, "x"), timed(5_000_000, by_hand::lorenz)]
    });
    race("1,000-mass chain step: blocktree, Rust", true, || {
        [alone(&models::chain(), 0.001, 20_000, "x1"), timed(20_000, by_hand::chain)]
    });
    race("101-node tree tick: blocktree, Rust", true, || {
        [alone(models::TREE, 1.0, 10_000_000, "total"), timed(10_000_000, by_hand::tree)]
    });
    for (name, is_running) in [
        ("101-node tree tick: bonsai-bt, blocktree", false),
        ("the same with running actions: bonsai-bt, blocktree", true),
    ] {
        let text = if is_running { models::running_tree() } else { models::TREE.to_owned() };
        race(name, true, || {
            [
                timed(300_000, move |ticks| bonsai::tree(ticks, is_running)),
                alone(&text, 1.0, 300_000, "total"),
            ]
        });
    }
    race("load, compile and first step: 100,000 blocks, 10,000", false, || {
        [first_step(100_000), first_step(10_000)]
    });
    race("crowd agent-step: one thread, two", true, || {
        [1, 2].map(|threads| crowd(models::CROWD, 100_000, 40, threads))
    });
    race("crowd agent-step: 1,000,000 agents, 10,000", false, || {
        [crowd(models::CROWD, 1_000_000, 20, 1), crowd(models::CROWD, 10_000, 20, 1)]
    });
    race("100,000 agents with a 20-node tree, agent-step: one thread, two", true, || {
        [1, 2].map(|threads| crowd(models::BUSY_CROWD, 100_000, 100, threads))
    });
    race("step: a sweep of 10,000 runs of 10,000 steps, one run", false, || {
        [commands::sweep(1), commands::one_run()]
    });
    race("step in that sweep: one thread, two", true, || [1, 2].map(commands::sweep));
    race("proof of a tree: 2,055 nodes, 263", false, || {
        [10, 7].map(|depth| commands::proof(models::guarded_tree(depth)))
    });
    if is_wanted("crowd memory") {
        let side = crowd(models::CROWD, 1_000_000, 2, 1);
        let before = IN_USE.load(Relaxed);
        PEAK.store(before, Relaxed);
        side();
        println!(
            "\nThe crowd takes {} bytes an agent at its peak.",
            (PEAK.load(Relaxed) - before) / 1_000_000
        );
    }
}
