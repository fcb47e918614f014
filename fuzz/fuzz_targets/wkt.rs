#![no_main]

const MODEL: &str = "
floor: f
areas: {out: 'POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0))'}
agents: {g: {count: 3, signals: {pos: 'integrator(walk(50 * route(out)), initial=scatter(floor))'}}}
";

libfuzzer_sys::fuzz_target!(|text: &str| blocktree_fuzz::runs_or_fails(MODEL, text));
