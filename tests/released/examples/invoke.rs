//! Registers Rust functions that a tree invokes by name.

use blocktree::{Error, Model, Options};

const DOOR: &str = "
solver: {dt: 1, until: 6}
tree:
  sequence:
    - {call: badge_is_valid, args: [row]}
    - {call: open_door, args: [t]}
";

pub fn main() -> Result<(), Error> {
    let options = Options::new()
        .function("badge_is_valid", |badge| f64::from(badge[0] % 3.0 == 0.0))
        .function("open_door", |time| {
            println!("the door opens at t = {}", time[0]);
            1.0
        });
    Model::parse(DOOR, &options)?.run().map(drop)
}
