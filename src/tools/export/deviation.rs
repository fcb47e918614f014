//! Measures how far code in single precision lies from the simulator.
//!
//! The code is compiled for this platform, and given the inputs that the model's own run has.

use std::env::consts::EXE_EXTENSION;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::process::Command;

use super::compile::select_outputs;
use super::precision::nearest_single;
use super::source::{Translation, filled};
use super::{Selection, toolchain};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Report, Warning};
use crate::foundation::scratch::ScratchFolder;
use crate::foundation::syntax::number::{brief, rounded};
use crate::runtime::sim::{Document, Error, ErrorKind, Options, Run};

/// A run is followed for at most so many rows, and so many values of inputs and outputs.
const MOST_ROWS: usize = 2_000_000;
const MOST_VALUES: usize = 20_000_000;
/// The digits of a deviation in the report.
const DIGITS: usize = 3;

struct Deviations {
    /// The last time that was compared.
    until: f64,
    outputs: Vec<Deviation>,
}

/// That of an output, or of the worst element of one. For a symbol, any other is 1 away.
struct Deviation {
    name: String,
    is_symbol: bool,
    greatest: f64,
    /// When it first was that far off.
    t: f64,
    /// The greatest magnitude that the output has in the simulator.
    size: f64,
}

fn report(Deviations { until, outputs }: &Deviations) -> String {
    let mut text = format!(
        "in single precision, up to t = {}, the outputs differ from the simulator's by at most:",
        brief(*until)
    );
    let width = outputs.iter().map(|output| output.name.chars().count()).max().unwrap_or(0);
    for &Deviation { ref name, is_symbol, greatest, t, size } in outputs {
        let gap = if greatest == 0.0 {
            "0".to_owned()
        } else if is_symbol {
            format!("another symbol, first at t = {}", brief(t))
        } else {
            format!(
                "{} at t = {}, in values of up to {}",
                rounded(greatest, DIGITS),
                brief(t),
                rounded(size, DIGITS)
            )
        };
        text += &format!("\n  {name:width$}  {gap}");
    }
    text
}

/// Why there is no measurement.
enum Failure {
    Interrupted(Error),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Interrupted => Self::Interrupted(error),
            _ => Self::Other(format!("the model's own run fails\n{error}")),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(format!("the code cannot be run here: {error}"))
    }
}

struct Measurement<'a> {
    c: &'a Translation<'a>,
    document: &'a Document,
    options: &'a Options,
    selection: &'a Selection,
}

impl Measurement<'_> {
    /// Runs the model with these `names` recorded, for at most so many rows. `visit` is given the time and
    /// the values of each. Returns the number of rows.
    fn simulate(
        &self,
        names: &[String],
        most_rows: usize,
        mut visit: impl FnMut(f64, &[f64]) -> io::Result<()>,
    ) -> Result<usize, Failure> {
        let mut document = self.document.clone();
        select_outputs(&mut document, names, true);
        let model = document.compile(self.options, &Requests::default(), Report::default())?;
        let columns = &model.outputs.observables[0].record;
        let mut run = Run::start(&model)?;
        let mut values = Vec::new();
        for row in 0..most_rows {
            run.advance_to(row as f64, &mut ())?;
            values.clear();
            values.extend(columns.iter().map(|column| run.get(column.value, 0)));
            visit(run.time(), &values)?;
            if run.is_finished() {
                return Ok(row + 1);
            }
        }
        Ok(most_rows)
    }

    /// Returns for how many rows there are inputs.
    fn write_inputs(&self, path: &Path) -> Result<usize, Failure> {
        let layout = &self.c.writer.layout;
        let width = layout.inputs.elements.len() + layout.outputs.elements.len();
        let all_rows = self.c.model.outputs.settings.last_row as usize + 1;
        let mut rows = all_rows.min(MOST_ROWS).min(MOST_VALUES.div_ceil(width));
        let mut file = BufWriter::new(File::create(path)?);
        // They are recorded in the order of the struct.
        let names: Vec<_> =
            self.c.model.outputs.ports.inputs.iter().map(|port| port.name.clone()).collect();
        if !names.is_empty() {
            rows = self.simulate(&names, rows, |_, values| {
                values
                    .iter()
                    .try_for_each(|&value| file.write_all(&nearest_single(value).to_ne_bytes()))
            })?;
        }
        file.flush()?;
        Ok(rows)
    }

    fn compare(&self, path: &Path, rows: usize) -> Result<Deviations, Failure> {
        let ports = &self.c.writer.layout.outputs;
        let mut outputs = Vec::new();
        for member in &ports.members {
            let is_symbol = ports.elements_of(member)[0].is_symbol;
            outputs.push(Deviation {
                name: member.name.clone(),
                is_symbol,
                greatest: 0.0,
                t: 0.0,
                size: 0.0,
            });
        }
        let mut file = BufReader::new(File::open(path)?);
        let mut until = 0.0;
        self.simulate(&self.selection.outputs, rows, |t, values| {
            until = t;
            for (output, member) in outputs.iter_mut().zip(&ports.members) {
                for &value in &values[member.elements.clone()] {
                    let mut bytes = [0; size_of::<f32>()];
                    file.read_exact(&mut bytes)?;
                    let mut gap = (f64::from(f32::from_ne_bytes(bytes)) - value).abs();
                    if output.is_symbol {
                        gap = gap.min(1.0);
                    }
                    output.size = output.size.max(value.abs());
                    if gap > output.greatest {
                        output.greatest = gap;
                        output.t = t;
                    }
                }
            }
            Ok(())
        })?;
        Ok(Deviations { until, outputs })
    }

    fn take(&self, warnings: &mut Vec<Warning>) -> Result<Deviations, Failure> {
        let c = self.c;
        if !c.writer.host_functions.is_empty() {
            return Err(Failure::Other("the code calls its host".into()));
        }
        let has_inputs = u8::from(!c.writer.layout.inputs.members.is_empty()).to_string();
        let marks = [("STEM", "model"), ("PREFIX", &c.writer.prefix), ("HAS_INPUTS", &has_inputs)];
        let sources = [
            ("replay.c".into(), filled(include_str!("c/replay.c.in"), &marks)),
            ("model.c".into(), c.source("model")),
            ("model.h".into(), c.header()),
        ];
        let folder = ScratchFolder::new()?;
        let Some(program) = toolchain::build(&folder, &sources, &[], EXE_EXTENSION)? else {
            return Err(Failure::Other(
                "no C compiler was found; install `cc`, or name one in the variable CC".into(),
            ));
        };
        let [inputs, outputs] = ["inputs", "outputs"].map(|name| folder.path().join(name));
        let rows = self.write_inputs(&inputs)?;
        let ended =
            Command::new(program).args([&inputs, &outputs]).arg(rows.to_string()).output()?;
        self.options.check_interrupt()?;
        if !ended.status.success() {
            return Err(io::Error::other(ended.status.to_string()).into());
        }
        let row_bytes = size_of::<f32>() * c.writer.layout.outputs.elements.len();
        let done = std::fs::metadata(&outputs)?.len() as usize / row_bytes;
        let deviations = self.compare(&outputs, done)?;
        // A `stop_when` may have ended the simulator's run before.
        if done < rows && deviations.until >= c.model.clock.time(done as f64 - 1.0) {
            let time = brief(c.model.clock.time(done as f64));
            let fault = String::from_utf8_lossy(&ended.stdout);
            warnings.push(Warning::new(format!(
                "in single precision the code fails at t = {time}: {fault}"
            )));
        }
        Ok(deviations)
    }
}

/// The report. It is `None`, with a warning, if the code or the model cannot be run.
pub fn measure(
    c: &Translation,
    document: &Document,
    options: &Options,
    selection: &Selection,
    warnings: &mut Vec<Warning>,
) -> Result<Option<String>, Error> {
    if c.writer.layout.outputs.members.is_empty() {
        return Ok(None);
    }
    match (Measurement { c, document, options, selection }).take(warnings) {
        Ok(deviations) => Ok(Some(report(&deviations))),
        Err(Failure::Interrupted(error)) => Err(error),
        Err(Failure::Other(reason)) => {
            warnings.push(Warning::new(format!(
                "what single precision costs is not measured, since {reason}"
            )));
            Ok(None)
        }
    }
}
