//! Pins what the compiler makes of a few small models. These guard against change; they prove no
//! result. After a change that is meant, `INSTA_UPDATE=always cargo test ir::` writes them again.

use crate::support::Folder;

fn ir(model: &str) -> String {
    Folder::with_model(model).call("check m.yaml --ir").is(0, &[]).out
}

#[test]
fn a_diagram() {
    insta::assert_snapshot!(ir(
        "solver: {method: heun}\nsignals: {x: integrator(v), v: 'integrator(-x, initial=1)'}"
    ));
}

#[test]
fn a_tree() {
    insta::assert_snapshot!(ir(
        "commands: {u: 0}\ntree: {sequence: [t > 1, {action: {u: 1}}]}\nrecord: [u]"
    ));
}

#[test]
fn a_loop_under_an_implicit_method() {
    insta::assert_snapshot!(ir(
        "solver: {method: backward_euler}\nsignals: {y: cos(y) - x, x: integrator(y)}"
    ));
}

#[test]
fn agents_that_read_each_other() {
    insta::assert_snapshot!(ir(
        "solver: {method: euler}\nagents: {g: {count: 3, signals: {x: 'integrator(mean(g.x) - x, initial=id)'}}}"
    ));
}
