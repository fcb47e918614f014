//! The models in `models/`.

use approx::assert_abs_diff_eq;
use blocktree::{Model, Options};

use crate::support::{Folder, last, project};

fn circle_error(method: &str, dt: f64) -> f64 {
    let options = Options::new().method(method).dt(dt);
    let trace = Model::load(project("models/circle.yaml"), &options).unwrap().run().unwrap();
    (last(&trace, "x") - f64::sin(10.0)).hypot(last(&trace, "dxdt") - f64::cos(10.0))
}

#[test]
fn each_method_shows_its_order_on_the_circle() {
    for (method, order) in
        [("euler", 1.0), ("heun", 2.0), ("rk4", 4.0), ("backward_euler", 1.0), ("trapezoid", 2.0)]
    {
        assert_abs_diff_eq!(
            (circle_error(method, 0.01) / circle_error(method, 0.005)).log2(),
            order,
            epsilon = 0.03
        );
    }
}

#[test]
fn the_circle_as_a_tree_has_the_trace_of_the_diagram() {
    let [tree, diagram] = ["circle_tree", "circle"].map(|name| {
        let path = project(&format!("models/{name}.yaml"));
        Folder::output(Folder::new().command().args(["run", "--no-plots", "--csv", "-"]).arg(path))
            .is(0, &[])
            .out
    });
    assert!(tree.lines().count() == 1002 && tree == diagram);
}

#[test]
fn every_model_has_checks_and_passes_them() {
    let said = Folder::output(Folder::new().command().arg("test").arg(project("models")))
        .is(0, &[" 0 failed"]);
    assert!(
        said.out.lines().all(|line| !line.starts_with("skip") || line.contains("kinds.yaml")),
        "{}",
        said.out
    );
}

#[test]
fn a_few_seeds_reach_every_node_of_the_fire() {
    let paths = ["models/fire_training.yaml", "models/fire"].map(project);
    let said = Folder::output(Folder::new().command().args(["test", "--coverage"]).args(paths))
        .is(0, &["nodes ran"]);
    assert!(!said.out.contains("never ran"), "{}", said.out);
}

#[test]
fn a_model_fails_when_its_mechanism_is_broken() {
    let breaks = [
        ("personal_space", "--set=repulsion=0", "least_distance > 0.6"),
        ("personal_space_blocks", "--set=repulsion=0", "least_distance > 0.6"),
        ("circle_tree", "--method=heun", "sin(t)"),
        ("circle", "--method=heun", "sin(t)"),
        ("robertson", "--method=rk4", "too large for rk4"),
        ("cart_pole", "--set=gains=[0,0,0,0]", "balance.running"),
        ("guard", "--set=range=0", "no row to look at"),
        ("flocking", "--set=sight=0.5", "alignment_of_all > 0.9"),
        ("evacuation", "--set=door=12", "inside > people / 2"),
    ];
    for (model, flag, word) in breaks {
        Folder::output(
            Folder::new()
                .command()
                .args(["test", flag])
                .arg(project(&format!("models/{model}.yaml"))),
        )
        .is(1, &[word]);
    }
}
