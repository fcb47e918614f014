//! Runs a counterexample as `test` would, and tells it tick by tick.

use crate::compiler::model::{Outcome, Requests};
use crate::foundation::syntax::number::exact;
use crate::language::outline::Nature;
use crate::runtime::sim::{Compiled, Engine, Error, ErrorKind, Input, Options, Recorder, Run};
use crate::tools::trace::verdict::Judge;

/// Of more lines, or of more leaves in a line, the middle is left out.
const MOST_LINES: usize = 60;
const MOST_LEAVES: usize = 12;

/// Rows on which the same happens.
struct Stretch {
    first: f64,
    last: f64,
    text: String,
}

#[derive(Default)]
struct Narrator(Vec<Stretch>);

fn shortened(mut parts: Vec<String>, most: usize, what: &str) -> Vec<String> {
    if parts.len() > most {
        let left_out = parts.len() - most;
        parts.splice(most / 2..most / 2 + left_out, [format!("... {left_out} more {what} ...")]);
    }
    parts
}

impl Recorder for Narrator {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        let model = &run.model;
        let own = &model.outputs.observables[0];
        let mut parts = Vec::new();
        for column in &own.record {
            parts.push(format!(
                "{} = {}",
                column.name,
                model.cell(column, run.get(column.value, 0))
            ));
        }
        let mut leaves = Vec::new();
        for lane in &own.lanes {
            let latest = run.get(lane.latest, 0);
            let is_leaf = matches!(lane.outlined.nature, Nature::Action | Nature::Condition);
            let outcome = Outcome::ALL
                .into_iter()
                .find(|&it| latest == run.row() * Outcome::SPAN + f64::from(it as u8));
            if let Some(outcome) = outcome.filter(|_| is_leaf) {
                leaves.push(format!("`{}` {}", lane.outlined.label(), outcome.name()));
            }
        }
        let parts = [parts.join(", "), shortened(leaves, MOST_LEAVES, "leaves").join(", ")];
        let text =
            parts.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join("; ");
        match self.0.last_mut() {
            Some(stretch) if stretch.text == text => stretch.last = run.row(),
            _ => self.0.push(Stretch { first: run.row(), last: run.row(), text }),
        }
        Ok(())
    }
}

/// The story of a model whose `inputs` are shown on each tick, or `None` if it passes its checks.
pub fn tell(model: &str, inputs: &[String], options: &Options) -> Result<Option<String>, Error> {
    let options = Options { interrupt: options.interrupt.clone(), ..Options::new() };
    let options = options.engine(Engine::Interpreter).record(inputs);
    let model = Compiled::load(
        Input::Text(model),
        &options,
        &Requests { coverage: true, ..Requests::default() },
    )?;
    let mut narrator = Narrator::default();
    let ending = Run::start(&model).and_then(|mut run| {
        let mut outcome = Judge::without_references(&model).run(&mut run, 1, &mut narrator);
        if let Some(fault) = outcome.fault {
            return Err(fault);
        }
        outcome.add_values(&run)?;
        let violation = outcome.violations().find(|violation| violation.time.is_some());
        Ok(violation.map(|violation| violation.diagnostic.message.clone()))
    });
    let ending = match ending {
        Ok(Some(message)) => message,
        Ok(None) => return Ok(None),
        Err(fault) if fault.kind() == ErrorKind::Run => fault.to_string(),
        Err(other) => return Err(other),
    };

    let word = if model.outputs.observables[0].period > 1.0 { "row" } else { "tick" };
    let time = |row: f64| exact(model.clock.time(row));
    let mut lines = Vec::new();
    for Stretch { first, last, text } in narrator.0 {
        let when = if first == last {
            format!("{word} {first}, t = {}", time(first))
        } else {
            format!("{word}s {first} to {last}, t = {} to {}", time(first), time(last))
        };
        lines.push(format!(
            "  {when}: {}",
            if text.is_empty() { "no leaf is ticked" } else { &text }
        ));
    }
    Ok(Some(format!("{}\n  {ending}", shortened(lines, MOST_LINES, "lines").join("\n"))))
}
