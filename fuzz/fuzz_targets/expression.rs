#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let model = serde_json::json!({"symbols": ["idle"], "params": {"k": 2, "m": "[[1, 2], [3, 4]]"}, "variables": {"v": "[1, 2]", "q": "queue(3)"}, "signals": {"u": "sin(t)", "y": text}});
    let _ = blocktree_fuzz::load(&model.to_string(), "", blocktree::Engine::Interpreter);
});
