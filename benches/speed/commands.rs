//! Whole commands, with their loading and their files.

use std::process::Command;

use super::{Side, timed};

const STEPS: usize = 100_000_000;

/// Its result is the length of the file that it writes.
fn command(arguments: String) -> Side<'static> {
    timed(STEPS, move |_| {
        let folder = tempfile::tempdir().unwrap();
        let model = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/workloads/spring.yaml");
        let mut command = Command::new(env!("CARGO_BIN_EXE_blocktree"));
        let table = folder.path().join("table.csv");
        command.args(arguments.split(' ')).args([model, "--no-plots", "--csv"]).arg(&table);
        assert!(command.output().unwrap().status.success());
        table.metadata().unwrap().len() as f64
    })
}

pub fn sweep(threads: usize) -> Side<'static> {
    command(format!("sweep --vary stiffness=1:100:1 --seeds 100 --threads {threads}"))
}

pub fn one_run() -> Side<'static> {
    command(format!("run --until 100000 --every {STEPS} --threads 1"))
}

pub fn proof(model: String) -> Side<'static> {
    timed(1, move |_| {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        std::fs::write(&file, &model).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_blocktree"));
        let output =
            command.args(["verify", "--inputs", "estop"]).arg(file.path()).output().unwrap();
        assert!(output.status.success());
        output.stdout.len() as f64
    })
}
