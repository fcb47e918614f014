//! `blocktree new`: the example models, for those who have only the program.

use std::path::PathBuf;

use super::{ExitStatus, tell};
use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::Error;
use crate::tools::trace::Output;

struct Example {
    name: &'static str,
    text: &'static str,
    /// The name and the text of each file that it reads.
    files: &'static [(&'static str, &'static str)],
}

macro_rules! example {
    ($folder:literal, $name:literal $(, $file:literal)*) => {
        Example {
            name: $name,
            text: include_str!(concat!("../../models/", $folder, $name, ".yaml")),
            files: &[$(($file, include_str!(concat!("../../models/", $folder, $file)))),*],
        }
    };
}

const EXAMPLES: &[Example] = &[
    example!("", "bouncing_ball"),
    example!("", "cart_pole"),
    example!("", "circle"),
    example!("", "circle_tree"),
    example!("", "clutch"),
    example!("", "dc_motor"),
    example!("", "diode"),
    example!("", "drive_cycle", "drive_cycle.csv"),
    example!("", "evacuation"),
    example!("", "fire_training", "fire/kinds.yaml"),
    example!("", "flocking"),
    example!("", "guard"),
    example!("", "heat_in_a_rod"),
    example!("", "impulses"),
    example!("", "kalman_filter"),
    example!("", "lanes"),
    example!("", "lorenz"),
    example!("", "motor_drive"),
    example!("", "office"),
    example!("", "personal_space"),
    example!("", "personal_space_blocks"),
    example!("", "resistor_network"),
    example!("", "resting_ball"),
    example!("", "robertson"),
    example!("", "robertson_long"),
    example!("robot/", "robot", "navigate.xml"),
    example!("", "rts_economy"),
    example!("", "smart_objects"),
    example!("", "squad"),
    example!("", "thermostat"),
    example!("", "two_link_arm"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The model is written as NAME.yaml
    name: PathBuf,
    /// The example to start from
    #[arg(long, value_name = "EXAMPLE", default_value = "circle", value_parser = EXAMPLES.iter().map(|example| example.name).collect::<Vec<_>>())]
    from: String,
}

pub fn main(Arguments { name, from }: &Arguments) -> Result<ExitStatus, Error> {
    let example =
        EXAMPLES.iter().find(|example| example.name == from).expect("clap accepts no other");
    let has_ending =
        name.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    let path = if has_ending { name.clone() } else { name.with_added_extension("yaml") };
    let mut files = Vec::new();
    for &(name, text) in example.files {
        // Two models from one example can share its files.
        let beside = path.with_file_name(name);
        if !std::fs::read(&beside).is_ok_and(|old| old == text.as_bytes()) {
            files.push((beside, text));
        }
    }
    files.push((path.clone(), example.text));
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::plain(format!("{} exists already", taken.display()))
            .hint("choose another name or folder, or remove it")
            .into());
    }
    for (path, text) in files {
        tell(format_args!("wrote {}", Output::create(&path)?.whole(text)?.display()));
    }
    tell(format_args!(
        "run it with `blocktree run {} --html`",
        super::quoted(&path.to_string_lossy())
    ));
    Ok(ExitStatus::Done)
}
