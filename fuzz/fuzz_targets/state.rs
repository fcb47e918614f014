#![no_main]

use blocktree::{Engine, Options};

const MODELS: [&str; 2] =
    [include_str!("../../tests/states/plant.yaml"), include_str!("../../tests/states/trees.yaml")];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = Options::new().engine(Engine::Interpreter).threads(1).start_from("f");
    let model = MODELS[usize::from(!text.contains("late"))];
    // A state may set the step, and a short one makes a long run.
    if let Ok(mut run) = blocktree_fuzz::load_with(model, text, &options).and_then(|it| it.start())
    {
        let _ = (0..4).try_for_each(|_| run.step());
    }
});
