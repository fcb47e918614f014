#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let code = text.replace('&', "&amp;").replace('"', "&quot;");
    let xml = format!(
        "<root><BehaviorTree><Script code=\"{code}\" _skipIf=\"{code}\"/></BehaviorTree></root>"
    );
    let _ = blocktree_fuzz::load(
        "{params: {k: 2}, variables: {v: [1, 2]}, tree: {xml: f}}",
        &xml,
        blocktree::Engine::Interpreter,
    );
});
