//! An outside planner gives a robot a new subtree whenever the last one is done, and hands in a goal.

use blocktree::{Error, Model, Options};

const ROBOT: &str = "
solver: {dt: 0.1, until: 60}
commands: {velocity: [0, 0]}
signals: {pos: integrator(velocity)}
tree:
  sequence:
    - {name: plan, slot: {wait: 1}}
    - breakpoint
";

pub fn main() -> Result<(), Error> {
    let mut simulation = Model::parse(ROBOT, &Options::new())?.start()?;
    simulation
        .spawn("sequence: [{wait_until: pos.y > 1}, {say: \"it passes y = 1 at x = {pos.x}\"}]")?;
    for (x, y) in [(3, 0), (3, 4), (0, 0)] {
        simulation.replace("plan", &format!("move_to([{x}, {y}], speed=2, within=0.001)"))?;
        simulation.run_until(f64::INFINITY)?;
        simulation.take_messages().iter().for_each(|line| println!("{line}"));
        println!("t = {}: it is at {:.2?}", simulation.time(), simulation.get("pos")?);
    }
    if let Err(refusal) = simulation.replace("plan", "move_to(hom)") {
        println!("a plan that does not check changes nothing:\n{refusal}");
    }
    Ok(())
}
