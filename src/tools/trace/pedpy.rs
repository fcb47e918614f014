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
        let mut first_id = 0;
        // The last row may fall between two frames.
        let groups = run.model.outputs.observables[1..]
            .iter()
            .zip(&run.model.program.group_sizes)
            .filter(|_| frame.fract() == 0.0);
        let all = run.model.program.group_sizes.iter().sum::<usize>();
        let sources = run.model.outputs.observables.len() - 1;
        for (group, (seen, &size)) in groups.enumerate() {
            // Each visit through a source is another person, with an id after those of all groups.
            let id = |agent: usize| {
                seen.serial.map_or((first_id + agent) as f64, |serial| {
                    (all + group) as f64 + run.get(serial, agent) * sources as f64
                })
            };
            let Some([x, y]) = seen.place else { continue };
            for agent in (0..size).filter(|&agent| run.is_active(seen, agent)) {
                for (value, end) in [id(agent), frame, run.get(x, agent), run.get(y, agent)]
                    .into_iter()
                    .zip(b"   \n")
                {
                    push_number(&mut self.output.buffer, value);
                    self.output.buffer.push(*end);
                }
                self.output.flush_if_full()?;
            }
            first_id += size;
        }
        Ok(())
    }
}
