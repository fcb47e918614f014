//! One run that a host steps, reads and writes.

use std::fmt;
use std::sync::Arc;

use super::logbook::Logbook;
use super::pictures::Pictures;
use super::watch::Onlooker;
use super::{Model, Snapshot};
use crate::foundation::diagnostic::{FileCache, counted};
use crate::runtime::sim::{
    Compiled, Drawn, Error, ErrorKind, Handle, Numbers, Recorder, Run, Setup,
};
use crate::tools::trace::verdict::Judge;
use crate::tools::trace::{Recording, symbol_index};

/// A run of a model, between two steps.
pub struct Simulation {
    pub(crate) run: Run,
    setup: Setup,
    cache: Arc<FileCache>,
    logbook: Option<Box<Logbook>>,
    pub(super) onlooker: Option<Box<Onlooker>>,
    /// How many of the logbook's messages were taken.
    taken: usize,
}

/// Refuses a buffer that is not as long as it must be.
pub(super) fn require_room(handle: &Handle, room: usize, needed: usize) -> Result<(), Error> {
    if room == needed {
        return Ok(());
    }
    let needed = counted(needed, "number");
    Err(Error::input(format!("`{}` needs room for {needed}, not for {room}", handle.name())))
}

pub(super) fn symbol(model: &Compiled, value: f64) -> Option<&str> {
    model.design.symbols.get_index(symbol_index(value)?).map(|symbol| &**symbol)
}

pub(super) fn value_of(model: &Compiled, symbol: &str) -> Option<f64> {
    model.design.symbols.get_index_of(symbol).map(|index| index as f64)
}

/// The reports of the checks that have failed so far, but for those that take the run's rows.
pub(super) fn failures(run: &mut Run) -> Result<Vec<String>, Error> {
    let outcome = Judge::without_references(&run.model).so_far(run, None);
    match outcome.fault {
        Some(fault) => Err(fault),
        None => Ok(outcome.failures(&run.model)),
    }
}

fn first_page(run: &mut Run, cache: &FileCache, drawn: Drawn) -> Result<Box<Logbook>, Error> {
    let mut logbook = Logbook::new(&run.model, cache, drawn)?;
    run.pass_lines(&mut logbook);
    logbook.row(run)?;
    Ok(Box::new(logbook))
}

impl Simulation {
    pub(super) fn start(model: &Model, mut setup: Setup, is_recorded: bool) -> Result<Self, Error> {
        setup.form.drawn = if is_recorded { Pictures::MOST } else { Drawn::Nothing };
        let mut run = Run::start_with_flag(&setup.compiled()?, model.interrupt.clone())?;
        let cache = model.cache.clone();
        let logbook = is_recorded.then(|| first_page(&mut run, &cache, setup.form.drawn));
        Ok(Self { logbook: logbook.transpose()?, onlooker: None, run, setup, cache, taken: 0 })
    }

    /// Goes back to the first row, with the model's own subtrees, and begins a new recording. It keeps the
    /// params and the seed that `numbers` does not change. After an error the simulation is as it was.
    pub fn restart(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let mut setup = self.setup.with(numbers)?;
        setup.form.changes = Default::default();
        let is_seen = self.logbook.is_some() || self.onlooker.is_some();
        setup.form.drawn = if is_seen { Pictures::MOST } else { Drawn::Nothing };
        let mut run = Run::start_with_flag(&setup.compiled()?, self.run.interrupt())?;
        if self.logbook.is_some() {
            self.logbook = Some(first_page(&mut run, &self.cache, setup.form.drawn)?);
            self.taken = 0;
        }
        self.run = run;
        self.setup = setup;
        self.show_anew()
    }

    /// The time of the present row.
    pub fn time(&self) -> f64 {
        self.run.time()
    }

    /// Whether this is the last row, or `stop_when` holds.
    pub fn is_finished(&self) -> bool {
        self.run.is_finished()
    }

    /// Goes on to the next row, unless the run is finished. After an error it stays failed.
    pub fn step(&mut self) -> Result<(), Error> {
        self.advance_to(self.run.row() + 1.0)
    }

    /// Goes on to the last row at or before `time`, or until the run is finished or a `breakpoint`
    /// is met.
    pub fn run_until(&mut self, time: f64) -> Result<(), Error> {
        if time.is_nan() {
            return Err(Error::input("the time to run until is NaN"));
        }
        self.advance_to(self.run.model.clock.steps(time).floor())
    }

    fn advance_to(&mut self, target: f64) -> Result<(), Error> {
        if self.logbook.is_none() && self.onlooker.is_none() {
            return self.run.advance_to(target, &mut ());
        }
        let outcome = self.advance_in_sight(target);
        if let (Err(fault), Some(onlooker)) = (&outcome, &self.onlooker)
            && fault.kind() != ErrorKind::Interrupted
        {
            onlooker.see_fault(fault);
        }
        outcome
    }

    /// Stops on each row that the logbook or the onlooker wants.
    fn advance_in_sight(&mut self, target: f64) -> Result<(), Error> {
        let Self { run, logbook, onlooker, .. } = self;
        loop {
            let row = run.row();
            let stride = match onlooker {
                Some(onlooker) if logbook.is_none() => onlooker.stride(),
                _ => 1.0,
            };
            run.advance_to(target.min(row + stride), &mut ())?;
            if run.row() == row {
                return Ok(());
            }
            if let Some(onlooker) = onlooker {
                onlooker.see(run)?;
            }
            if let Some(logbook) = logbook.as_deref_mut() {
                run.pass_lines(logbook);
                logbook.row(run)?;
            }
            if run.is_paused() || run.row() >= target {
                return Ok(());
            }
        }
    }

    /// Goes on in code that tells what each node does, unless it has that already.
    pub(super) fn keep_track_of_nodes(&mut self) -> Result<(), Error> {
        self.run.draw_as(&mut self.setup, Drawn::Replay)
    }

    /// Tells an onlooker that the run is on another row, or has another tree.
    fn show_anew(&mut self) -> Result<(), Error> {
        if self.onlooker.is_some() {
            self.keep_track_of_nodes()?;
        }
        match &mut self.onlooker {
            Some(onlooker) => onlooker.see_anew(&mut self.run),
            None => Ok(()),
        }
    }

    /// Looks up a param, variable, signal or named node. `crowd.pos` is that of each agent in turn,
    /// `crowd[1].pos` that of one, and `gains[2]` one element. `crowd.active` is 1 for each that is active.
    pub fn handle(&self, name: &str) -> Result<Handle, Error> {
        Handle::new(&self.run.model, name)
    }

    /// Puts a handle's elements into a buffer of its size. A symbol is a number, which
    /// [`Simulation::symbol`] names.
    pub fn read(&mut self, handle: &Handle, out: &mut [f64]) -> Result<(), Error> {
        require_room(handle, out.len(), handle.size())?;
        self.run.read(handle, out)
    }

    /// Writes a param, a variable, an integrator or an input. The write comes after the present row.
    /// What is continuous follows at once; trees, held blocks and resets see it on the next row.
    ///
    /// An integrator is kept within its limits, as by `reset`, and [`Simulation::take_messages`] then
    /// has a warning.
    pub fn write(&mut self, handle: &Handle, values: &[f64]) -> Result<(), Error> {
        if handle.in_model(&self.run.model)?.is_param {
            let numbers = self.run.numbers_for(handle, values)?;
            self.run.set_params(&mut self.setup, &numbers)?;
        } else {
            self.run.assign(handle, values)?;
        }
        match &mut self.onlooker {
            Some(onlooker) => onlooker.see(&mut self.run),
            None => Ok(()),
        }
    }

    /// As [`Simulation::read`], by name.
    pub fn get(&mut self, name: &str) -> Result<Vec<f64>, Error> {
        let handle = self.handle(name)?;
        let mut values = vec![0.0; handle.size()];
        self.read(&handle, &mut values)?;
        Ok(values)
    }

    /// As [`Simulation::write`], by name.
    pub fn set(&mut self, name: &str, values: &[f64]) -> Result<(), Error> {
        self.write(&self.handle(name)?, values)
    }

    /// The report of each `expect` that has failed so far. What can still come true counts only once the
    /// run is finished, and a `trace` check only if it is recorded.
    pub fn failures(&mut self) -> Result<Vec<String>, Error> {
        let Some(logbook) = &self.logbook else { return failures(&mut self.run) };
        self.run.inspect()?;
        Ok(logbook.outcome(&mut self.run).failures(&self.run.model))
    }

    /// The rows so far, each as it was before the host wrote into it, and what has come of them. It is
    /// there also after an error, and `None` unless the run is [recorded](super::Hosting::recorded).
    pub fn recording(&mut self) -> Option<Recording> {
        let logbook = self.logbook.as_deref_mut()?;
        logbook.recording.traces_mut().for_each(|trace| trace.fill_gaps());
        let outcome = logbook.outcome(&mut self.run);
        self.run.pass_lines(logbook);
        let mut recording = logbook.recording.clone();
        recording.conclude(&self.run.model, &outcome);
        Some(recording)
    }

    /// The plots and the replay of a recorded run. They end at its first `restore`, `replace` or `spawn`.
    #[cfg(feature = "cli")]
    pub fn pictures(&mut self) -> Option<Pictures> {
        let logbook = self.logbook.as_deref()?;
        let mut pictures = logbook.pictures.clone()?;
        pictures.conclude(&logbook.outcome(&mut self.run));
        Some(pictures)
    }

    /// Whether a `breakpoint` was met on the present row.
    pub fn is_at_breakpoint(&self) -> bool {
        self.run.is_paused()
    }

    /// The lines that trees have said, and warnings, since this was last called. The latest 100,000
    /// are kept.
    pub fn take_messages(&mut self) -> Vec<String> {
        if self.run.is_finished() {
            // Some warnings come at the end. An error stays for whoever reads or steps next.
            self.run.inspect().ok();
        }
        let Some(logbook) = self.logbook.as_deref_mut() else {
            return self.run.lines.drain(..).map(|line| line.text).collect();
        };
        self.run.pass_lines(logbook);
        let all = logbook.recording.messages();
        all[std::mem::replace(&mut self.taken, all.len())..].to_vec()
    }

    /// Copies all its state.
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        let branch = self.logbook.as_ref().map(|logbook| logbook.branch.clone());
        Ok(Snapshot { run: self.run.snapshot()?, setup: self.setup.clone(), branch })
    }

    /// Goes back, or forward, to a snapshot. That also mends a simulation that has failed. A snapshot
    /// brings its own model along. A recording loses its rows after the snapshot's, and starts anew
    /// if it lacks those that led to it.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        let run = Run::resume(&snapshot.run, self.run.interrupt())?;
        self.run.go_on_as(run);
        let has_its_past = match (&mut self.logbook, &snapshot.branch) {
            (Some(logbook), Some(branch)) => logbook.branch_off(branch, self.run.row()),
            _ => false,
        };
        self.setup = snapshot.setup.clone();
        match &mut self.logbook {
            Some(logbook) if has_its_past => {
                logbook.turn_to(&self.run, "the host has restored a snapshot");
                logbook.go_back(&self.run)?;
            }
            Some(logbook) => {
                *logbook = first_page(&mut self.run, &self.cache, Drawn::Nothing)?;
                self.taken = 0;
            }
            None => {}
        }
        self.show_anew()
    }

    /// Gives each `slot` of this name a new subtree, written in YAML. The old one is halted, and all
    /// other state is kept. After an error the simulation is as it was.
    pub fn replace(&mut self, slot: &str, subtree: &str) -> Result<(), Error> {
        self.run.replace(&mut self.setup, slot, subtree)?;
        self.note_edit();
        self.show_anew()
    }

    /// Starts a node, written in YAML, as a goal of the model: it ticks after the model's tree, from
    /// the next tick until it finishes. After an error the simulation is as it was.
    pub fn spawn(&mut self, goal: &str) -> Result<(), Error> {
        self.run.add_goal(&mut self.setup, goal)?;
        self.note_edit();
        self.show_anew()
    }

    fn note_edit(&mut self) {
        if let Some(logbook) = &mut self.logbook {
            logbook.turn_to(&self.run, "the host has changed the tree");
        }
    }

    /// The symbol that a value stands for, if one does.
    pub fn symbol(&self, value: f64) -> Option<&str> {
        symbol(&self.run.model, value)
    }

    /// The value that stands for a symbol, as [`Simulation::set`] takes it.
    pub fn value_of(&self, symbol: &str) -> Option<f64> {
        value_of(&self.run.model, symbol)
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Simulation").field("time", &self.time()).finish_non_exhaustive()
    }
}
