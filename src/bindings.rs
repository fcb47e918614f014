//! What the Python package needs beyond the public API. It may change in any release.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::api::{Model, Simulation};
use crate::diagnostic::Report;
pub use crate::diagnostic::Shelf;
use crate::model::Wishes;
use crate::sim::{Compiled, Document, Error, Input, Line, Options, Recorder, Run};
use crate::sweep::Sweep;
pub use crate::sweep::{Cases, Plan, Row, Values};
use crate::trace::Trace;
use crate::trace::verdict::Judge;

/// Where a model comes from.
#[derive(Clone, Default)]
pub struct Origin {
    /// The path of its file, or with `is_text` the model itself.
    pub model: String,
    pub is_text: bool,
    /// Files on the shelf are not read from disk.
    pub shelf: Shelf,
}

impl Origin {
    fn document(&self, options: &Options, report: &mut Report) -> Result<Document, Error> {
        let input = if self.is_text {
            Input::Text(&self.model)
        } else {
            Input::File(Path::new(&self.model))
        };
        Document::read_with(self.shelf.clone(), input, options, report)
    }

    /// Also puts every file that the model reads on the shelf.
    pub fn load(&mut self, options: &Options) -> Result<Model, Error> {
        let mut report = Report::default();
        let model = self.document(options, &mut report)?.compile(
            options,
            &Wishes { names: true, ..Wishes::default() },
            report,
        )?;
        let mut sources = model.sources().clone();
        // A reference that is missing matters only to who asks for a verdict.
        let _ = Judge::new(&model, &mut sources);
        self.shelf = sources.shelf;
        Ok(Model(model))
    }

    /// The header of a sweep, whether each column holds symbols, and what runs it.
    pub fn sweep(&self, options: &Options, plan: Plan) -> Result<Sweeper, Error> {
        let mut report = Report::default();
        let (document, interrupt) = (
            self.document(options, &mut report)?.unless_refused(&report)?,
            Arc::<AtomicBool>::default(),
        );
        Sweep::new(document, &Options { interrupt: interrupt.clone(), ..options.clone() }, plan)
            .map(|sweep| Sweeper { sweep, interrupt })
    }
}

/// A result of a run.
pub enum Figure {
    Number(f64),
    Symbol(String),
}

/// All that a whole run gives.
#[derive(Default)]
pub struct Recording {
    /// The model's, and then each recorded group's after its name.
    pub traces: Vec<(String, Trace)>,
    pub results: Vec<(String, Figure)>,
    /// The report of each `expect` that failed.
    pub failures: Vec<String>,
    pub messages: Vec<String>,
}

impl Recorder for Recording {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.traces.iter_mut().try_for_each(|(_, trace)| trace.row(run))
    }

    fn listens(&self) -> bool {
        true
    }

    fn line(&mut self, line: Line) {
        self.messages.push(line.text);
    }
}

impl Recording {
    /// Keeps each `every`th row, and the last. Setting `interrupt` ends it.
    pub fn of(
        Model(model): &Model,
        shelf: &Shelf,
        every: u64,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let (mut recording, mut run) = (
            Self { traces: traces(model), ..Self::default() },
            Run::start_with_flag(model, interrupt)?,
        );
        run.record(every, &mut recording)?;
        run.inspect()?;
        let figure = |column: &crate::model::Column| match run.get(column.value, 0) {
            symbol if column.is_symbol => {
                (column.name.clone(), Figure::Symbol(model.symbol(symbol).to_owned()))
            }
            number => (column.name.clone(), Figure::Number(number)),
        };
        recording.results = model.outputs.results.iter().map(figure).collect();
        let mut sources = model.sources().clone();
        sources.shelf = shelf.clone();
        recording.failures = match Judge::new(model, &mut sources) {
            Ok(judge) => judge
                .failures(&run, Some(&recording.traces[0].1))
                .map(|error| error.render(&sources))
                .collect(),
            Err(error) => vec![error.to_string()],
        };
        Ok(recording)
    }
}

fn traces(model: &Compiled) -> Vec<(String, Trace)> {
    let owners = model
        .design
        .levels()
        .zip(&model.outputs.seen)
        .filter(|(level, seen)| level.is_none() || !seen.record.is_empty());
    owners
        .map(|(level, _)| {
            (
                level.map_or("", |group| model.design.group_name(group)).to_owned(),
                Trace::for_level(model, level),
            )
        })
        .collect()
}

/// Each column's name, its values, and the symbols that those stand for if they do.
pub fn columns(trace: Trace) -> impl Iterator<Item = (String, Vec<f64>, Option<Vec<String>>)> {
    let Trace { columns, symbols, .. } = trace;
    columns.into_iter().map(move |column| {
        (column.name, column.values, column.is_symbol.then(|| symbols.iter().cloned().collect()))
    })
}

/// A simulation that stops with an error while `interrupt` is set.
pub fn start(model: &Model, interrupt: Arc<AtomicBool>) -> Result<Simulation, Error> {
    Run::start_with_flag(&model.0, interrupt).map(Simulation)
}

/// The lengths of a value's axes, with the agents first, and the symbols if it holds such.
pub fn layout(
    simulation: &Simulation,
    name: &str,
) -> Result<(Vec<usize>, Option<Vec<String>>), Error> {
    let model = &simulation.0.model;
    let readable = crate::api::find(model, name)?;
    let axes = readable
        .level
        .map(|_| model.program.size(readable.level))
        .into_iter()
        .chain(readable.ty.shape.axes());
    Ok((
        axes.collect(),
        readable
            .ty
            .is_symbol
            .then(|| model.design.symbols.iter().map(|symbol| symbol.to_string()).collect()),
    ))
}

/// A sweep that is ready to run.
pub struct Sweeper {
    sweep: Sweep,
    /// Setting it ends `rows`.
    pub interrupt: Arc<AtomicBool>,
}

impl Sweeper {
    /// The number of runs.
    pub fn count(&self) -> u64 {
        self.sweep.count
    }

    /// Each column's name, and whether it always holds text.
    pub fn header(&self) -> Vec<(String, bool)> {
        let inputs = self.sweep.inputs.iter().map(|_| false);
        let results = self.sweep.model.outputs.results.iter().map(|column| column.is_symbol);
        self.sweep.header().into_iter().zip(inputs.chain(results).chain([true, true])).collect()
    }

    /// The rows of some runs, in order.
    pub fn rows(&self, runs: Range<u64>) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        self.sweep.run(
            runs,
            |_| false,
            |new| {
                rows.extend(new);
                Ok(())
            },
        )?;
        rows.sort_unstable_by_key(|row| row.0);
        Ok(rows.into_iter().map(|row| row.1).collect())
    }
}
