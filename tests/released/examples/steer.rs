//! Steps a model, writes a variable, and tries two futures from one snapshot.

use blocktree::{Error, Model, Options};

const CART: &str = "
variables: {push: 1}
signals:
  speed: integrator(push)
  place: integrator(speed)
";

pub fn main() -> Result<(), Error> {
    let mut simulation = Model::parse(CART, &Options::new())?.start()?;
    while simulation.get("speed")?[0] < 2.0 {
        simulation.step()?;
    }
    let fork = simulation.snapshot()?;
    for push in [0.0, -1.0] {
        simulation.restore(&fork)?;
        simulation.set("push", &[push])?;
        simulation.run_until(4.0)?;
        println!("with a push of {push} the cart ends at {:.2}", simulation.get("place")?[0]);
    }
    Ok(())
}
