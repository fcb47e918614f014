#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = blocktree_fuzz::load(text, "", blocktree::Engine::Interpreter);
});
