#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let model = "{signals: {y: \"table(f, speed)\"}, expect: [{trace: f}]}";
    let _ = blocktree_fuzz::load(model, text, blocktree::Engine::Interpreter);
});
