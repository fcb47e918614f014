//! A run that the clock paces, while the user sets its variables.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::Showing;
use crate::runtime::sim::{Error, Recorder, Run, SpokenLine};

/// It looks at the clock this often, and then computes the rows that are due.
const BEAT: Duration = Duration::from_millis(10);
/// A model that cannot keep up still hears the user after this long, and then lets its clock slip.
const LONGEST_BURST: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Steering {
    /// Writes a variable: the model's, or with `group.name` that of one agent.
    Set {
        name: String,
        agent: usize,
        values: Vec<f64>,
    },
    Speed(f64),
    Stop,
}

/// Returns whether the model has such a variable.
fn set(run: &mut Run, name: &str, agent: usize, values: &[f64]) -> Result<bool, Error> {
    let model = run.model.clone();
    let Some(variable) = model.outputs.host.names.get(name) else { return Ok(false) };
    let fits = variable.slots.len() == values.len() && agent < model.program.size(variable.level);
    if !fits || variable.is_ring() {
        return Ok(false);
    }
    run.write(variable.slots.iter().zip(values).map(|(&slot, &value)| (slot, agent, value)))?;
    Ok(true)
}

pub fn drive(
    run: &mut Run,
    mut speed: f64,
    steerings: &Receiver<Steering>,
    showing: &mut Showing,
) -> Result<(), Error> {
    showing.replay.row(run)?;
    showing.show();
    // The row that the clock has reached, with its fraction.
    let mut due = run.row();
    let mut last_beat = Instant::now();
    while !run.is_finished() {
        let steering = steerings.recv_timeout(BEAT);
        let beat = Instant::now();
        due += (beat - last_beat).as_secs_f64() * speed.max(0.0) / run.model.clock.dt;
        last_beat = beat;
        while run.row() + 1.0 <= due && !run.is_finished() {
            run.advance_to(run.row() + 1.0, showing)?;
            showing.row(run)?;
            if beat.elapsed() > LONGEST_BURST {
                due = run.row();
            }
        }
        match steering {
            Ok(Steering::Set { name, agent, values }) => {
                if !set(run, &name, agent, &values)? {
                    let text = format!("`{name}` cannot be set to that");
                    showing.line(SpokenLine { row: run.row(), text });
                }
                showing.replay.row(run)?;
                showing.show();
            }
            Ok(Steering::Speed(new)) => speed = new,
            Ok(Steering::Stop) | Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    Ok(())
}
