//! The default method, error control, events and sliding, against closed forms.

mod allocation;
mod control;
mod default;
mod events;
mod lanes;
mod large;
mod sliding;
mod timing;

use blocktree::{Model, Options};

use crate::support::last;

/// A model with these lines under `signals`.
fn model(solver: &str, signals: &[&str]) -> String {
    format!("solver: {{{solver}}}\nsignals:\n  {}\n", signals.join("\n  "))
}

/// Asserts the last row's values under both kinds of method.
#[track_caller]
fn ends_at(text: &str, expected: &[(&str, f64)], tolerance: f64) {
    for method in ["rk45", "stiff"] {
        let model = Model::parse(text, &Options::new().method(method)).unwrap();
        let trace = model.run().unwrap_or_else(|error| panic!("{error}\n{text}"));
        for &(name, value) in expected {
            let found = last(&trace, name);
            assert!(
                (found - value).abs() <= tolerance,
                "{method}: {name} = {found}, not {value}\n{text}"
            );
        }
    }
}
