//! What the fuzz targets share. Files stay in memory.

use std::path::PathBuf;

use blocktree::bindings::{FileCache, ModelSource};
use blocktree::{Engine, Error, Model, Options};

/// Loads a model whose only other file is `f`.
pub fn load_with(model: &str, file: &str, options: &Options) -> Result<Model, Error> {
    let cache =
        FileCache { files: [(PathBuf::from("f"), (PathBuf::from("f"), file.into()))].into() };
    ModelSource { model: model.to_owned(), is_text: true, cache, ..Default::default() }
        .load(options)
}

pub fn load(model: &str, file: &str, engine: Engine) -> Result<Model, Error> {
    load_with(model, file, &Options::new().engine(engine).threads(1).until("8 * dt"))
}

pub fn runs_or_fails(model: &str, file: &str) {
    let _ = load(model, file, Engine::Interpreter).and_then(|model| model.run());
}

/// Large numbers ask for long runs, which are slow but not wrong.
fn is_small(text: &str) -> bool {
    let is_large = |word: &str| word.parse::<f64>().is_ok_and(|number| number > 300.0);
    !text.split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '.').any(is_large)
}

/// Whatever checks also runs, or fails with an error, and gives the same in both engines.
pub fn engines_agree(model: &str, file: &str) {
    let Ok(interpreted) = load(model, file, Engine::Interpreter) else { return };
    if is_small(model) && is_small(file) {
        let outcome = |model: Model| format!("{:?}", model.run());
        assert_eq!(outcome(interpreted), outcome(load(model, file, Engine::Native).unwrap()));
    }
}
