//! Trajectories in the text form that PedPy loads.

use super::Output;
use super::csv::push_number;
use crate::foundation::syntax::number::exact;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};

/// Ids go on from one group to the next, in the order of their names.
pub struct PedpyWriter {
    pub output: Output,
    rows_per_frame: f64,
}

impl PedpyWriter {
    pub fn new(model: &Compiled, every: u64, mut output: Output) -> Self {
        let rows_per_frame = every as f64;
        let rate = exact(model.clock.steps(1.0) / rows_per_frame);
        output.buffer = format!("# framerate: {rate}\n# id frame x/m y/m\n").into();
        Self { output, rows_per_frame }
    }
}

impl Recorder for PedpyWriter {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        let frame = run.row() / self.rows_per_frame;
        // The last row may fall between two frames.
        if frame.fract() != 0.0 {
            return Ok(());
        }
        let groups = &run.model.outputs.observables[1..];
        let sizes = &run.model.program.group_sizes[..groups.len()];
        let agent_count: usize = sizes.iter().sum();
        let mut first_id = 0;
        for (group, (observables, &size)) in groups.iter().zip(sizes).enumerate() {
            let Some([x, y]) = observables.place else { continue };
            for agent in (0..size).filter(|&agent| run.is_active(observables, agent)) {
                // Each visit through a source is another person, with an id after those of all groups.
                let id = match observables.serial {
                    Some(serial) => {
                        (agent_count + group) as f64 + run.get(serial, agent) * groups.len() as f64
                    }
                    None => (first_id + agent) as f64,
                };
                let buffer = &mut self.output.buffer;
                for value in [id, frame, run.get(x, agent)] {
                    push_number(buffer, value);
                    buffer.push(b' ');
                }
                push_number(buffer, run.get(y, agent));
                buffer.push(b'\n');
                self.output.flush_if_full()?;
            }
            first_id += size;
        }
        Ok(())
    }
}
