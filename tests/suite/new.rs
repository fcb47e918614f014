//! What someone does who has only the program.

use crate::support::{Folder, project};

#[test]
fn every_example_can_be_written_out_and_checks() {
    let paths = project("models").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let names = paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    for name in names
        .map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned())
        .chain(["robot".into()])
    {
        let folder = Folder::new();
        folder.call(&format!("new work/v1.2 --from {name}")).is(0, &[]);
        folder.call("check work/v1.2.yaml").is(0, &[": ok"]);
    }
}

#[test]
fn a_new_model_replaces_no_file() {
    let folder = Folder::with_model("mine");
    folder.call("new m").is(2, &["m.yaml exists already"]);
    assert_eq!(folder.read("m.yaml"), "mine");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Folder::new().call(&format!("completions {shell}")).is(0, &["sweep", "no-plots"]);
    }
}
