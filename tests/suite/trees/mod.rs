//! Random trees, against an evaluator that follows the manual and shares no code with the compiler.

mod as_blocks;
mod evaluate;
mod generate;
mod model;

use blocktree::{Engine, Options};

use crate::support::{run, seeded};

/// The first value on which the compiled model and the evaluator differ.
fn difference(model: &model::Model, engine: Engine) -> Option<String> {
    let trace = run(&model.to_string(), &Options::new().engine(engine));
    let columns = model.columns();
    for (row, values) in evaluate::rows(model).into_iter().enumerate() {
        for (column, want) in columns.iter().zip(values) {
            let got = trace.column(&column.to_string()).unwrap()[row];
            if got != want {
                return Some(format!("on row {row}, {column} is {got}, not {want}, in\n{model}"));
            }
        }
    }
    None
}

#[test]
fn random_trees_do_what_the_manual_says() {
    let engine = |seed| if seed % 8 == 0 { Engine::Native } else { Engine::Interpreter };
    let mut faults: Vec<_> = (0..seeded(400).cases)
        .filter_map(|seed| difference(&generate::model(seed), engine(seed)))
        .collect();
    faults.sort_by_key(String::len);
    let shortest = faults[..faults.len().min(5)].join("\n");
    assert!(faults.is_empty(), "{} models differ. The shortest:\n{shortest}", faults.len());
}
