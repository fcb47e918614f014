//! Searches the states breadth first, and starts again whenever it has learnt what to keep of them.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::code::{Breach, CLOCK, Cell, Purpose, RowCode};
use super::liveness::{self, Deaths};
use super::precision::{Precision, sources_of};
use super::state;
use super::walker::{Choice, Event, Walker};
use super::witness::{self, Leg, Witness};

/// With so many states, and again at each multiple by the next, the search looks for cells to blur.
const FIRST_SURVEY: usize = 20_000;
const SURVEY_GROWTH: usize = 4;
/// A cell with more values than this among the latest states is blurred.
const MOST_VALUES: usize = 24;
/// The forks that have been met are only a cache, which is emptied at this size.
const MOST_FORK_BYTES: usize = 16 << 20;
/// So many counterexamples that could not be realised end the search.
const MOST_DOUBTS: usize = 8;

pub struct Limits<'a> {
    pub started: Instant,
    pub time: Duration,
    pub bytes: usize,
    pub interrupt: &'a AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub states: usize,
    /// No run fails within so many rows.
    pub safe_rows: usize,
}

pub enum Obstacle {
    Time,
    Memory,
    Interrupt,
    /// A check may fail after a guess that these cells go into.
    Guess(Vec<Cell>),
}

pub enum Finding {
    /// With the sights that can be seen, and an integrator that was followed exactly, if there is one.
    Safe {
        states: usize,
        is_seen: Vec<bool>,
        integrator: Option<Cell>,
    },
    Unsafe {
        witness: Witness,
        is_shortest: bool,
    },
    /// With the cell that has the most values, if that has many.
    Open {
        obstacle: Obstacle,
        progress: Progress,
        busiest: Option<Cell>,
    },
}

/// Why a search over the states ends, or pauses.
enum Halt {
    Breach(Breach),
    Stopped(Obstacle),
}

/// What comes of one search with one precision.
enum Round {
    Done(Finding),
    Again,
}

type States = IndexSet<Box<[u64]>, FxBuildHasher>;

struct Search<'a> {
    code: &'a RowCode,
    limits: &'a Limits<'a>,
    report: &'a mut dyn FnMut(Progress),
    /// The most that any round has shown.
    safe_rows: usize,
    /// The first state stands for the time before the first row.
    states: States,
    parents: Vec<u32>,
    bytes: usize,
}

pub fn search(code: &RowCode, limits: &Limits, report: &mut dyn FnMut(Progress)) -> Finding {
    let mut search = Search {
        code,
        limits,
        report,
        safe_rows: 0,
        states: States::default(),
        parents: Vec::new(),
        bytes: 0,
    };
    search.rounds().unwrap_or_else(|obstacle| {
        let progress = Progress { states: search.states.len(), safe_rows: search.safe_rows };
        Finding::Open { obstacle, progress, busiest: None }
    })
}

impl Limits<'_> {
    /// For work that keeps no states.
    pub fn check(&self) -> Result<(), Obstacle> {
        self.obstacle(0).map_or(Ok(()), Err)
    }

    pub fn obstacle(&self, bytes: usize) -> Option<Obstacle> {
        if self.interrupt.load(Ordering::Relaxed) {
            Some(Obstacle::Interrupt)
        } else if bytes > self.bytes {
            Some(Obstacle::Memory)
        } else if self.started.elapsed() > self.time {
            Some(Obstacle::Time)
        } else {
            None
        }
    }
}

impl Search<'_> {
    fn rounds(&mut self) -> Result<Finding, Obstacle> {
        let mut precision = Precision::new(self.code, self.limits)?;
        let mut deaths = liveness::deaths(self.code, precision.redraws, self.limits)?;
        loop {
            let redraws = precision.redraws;
            if let Round::Done(finding) = self.round(&deaths, &mut precision) {
                return Ok(finding);
            }
            if precision.redraws != redraws {
                deaths = liveness::deaths(self.code, precision.redraws, self.limits)?;
            }
        }
    }

    fn round(&mut self, deaths: &Deaths, precision: &mut Precision) -> Round {
        precision.start_search();
        self.states = States::from_iter([Box::default()]);
        self.parents = vec![0];
        self.bytes = 0;
        let mut walker = Walker::new(self.code, deaths, precision);
        let mut doubts = Vec::new();
        let mut next_survey = FIRST_SURVEY;
        let mut rows = 0;
        let mut end_of_row = 1;
        let mut state = 0;
        while state < self.states.len() {
            if state == end_of_row {
                rows += 1;
                end_of_row = self.states.len();
                if doubts.is_empty() {
                    self.safe_rows = self.safe_rows.max(rows);
                }
            }
            if self.states.len() >= next_survey {
                next_survey *= SURVEY_GROWTH;
                if self.blur(walker.precision) {
                    return Round::Again;
                }
            }
            let mut passed = 0;
            while let ControlFlow::Break(halt) = self.expand(&mut walker, state, passed) {
                let breach = match halt {
                    Halt::Breach(breach) => breach,
                    Halt::Stopped(obstacle) => return self.give_up(obstacle, doubts),
                };
                let legs = match self.legs_to(&mut walker, state, breach, passed) {
                    Ok(legs) => legs,
                    Err(obstacle) => return self.give_up(obstacle, doubts),
                };
                if let Some(witness) = witness::find(self.code, &mut walker, &legs, self.limits) {
                    return Round::Done(Finding::Unsafe {
                        witness,
                        is_shortest: rows <= self.safe_rows,
                    });
                }
                // A hunt for numbers that was cut short casts no doubt on the way.
                if let Err(obstacle) = self.limits.check() {
                    return self.give_up(obstacle, doubts);
                }
                let suspects = self.suspects(&legs, walker.precision);
                if sharpen(self.code, &legs, &suspects, walker.precision) {
                    return Round::Again;
                }
                doubts.push(suspects);
                if doubts.len() == MOST_DOUBTS {
                    return self.give_up(Obstacle::Time, doubts);
                }
                passed += 1;
                walker.forget_forks();
            }
            if walker.fork_bytes > MOST_FORK_BYTES {
                walker.forget_forks();
            }
            state += 1;
        }
        if !doubts.is_empty() {
            return self.give_up(Obstacle::Time, doubts);
        }
        let is_followed = |&cell: &Cell| {
            self.code.cells[cell].purpose == Purpose::Integrator
                && deaths.lasts[cell]
                && !walker.precision.cells[cell].is_blurred
        };
        let integrator = (0..self.code.cells.len()).find(is_followed);
        Round::Done(Finding::Safe {
            states: self.states.len(),
            is_seen: walker.is_seen,
            integrator,
        })
    }

    fn state(&self, state: usize) -> Option<Box<[u64]>> {
        if state == 0 { None } else { Some(self.states[state].clone()) }
    }

    /// Adds the states that follow one. So many breaches are passed over, since they have been looked at.
    fn expand(
        &mut self,
        walker: &mut Walker,
        state: usize,
        mut passed: usize,
    ) -> ControlFlow<Halt> {
        walker.walk(self.state(state).as_deref(), |event, _, fork_bytes| {
            match event {
                Event::Next(next) if self.states.contains(next) => {}
                Event::Next(next) => {
                    self.states.insert(next.into());
                    self.parents.push(state as u32);
                    self.bytes += state::bytes(next.len());
                }
                Event::Breach(_) if passed > 0 => passed -= 1,
                Event::Breach(breach) => return ControlFlow::Break(Halt::Breach(breach)),
                Event::Working => {
                    (self.report)(Progress {
                        states: self.states.len(),
                        safe_rows: self.safe_rows,
                    });
                    if let Some(obstacle) = self.limits.obstacle(self.bytes + fork_bytes) {
                        return ControlFlow::Break(Halt::Stopped(obstacle));
                    }
                }
            }
            ControlFlow::Continue(())
        })
    }

    /// Walks the rows that lead to a breach again, to learn what was chosen on each.
    fn legs_to(
        &self,
        walker: &mut Walker,
        last: usize,
        breach: Breach,
        mut passed: usize,
    ) -> Result<Vec<Leg>, Obstacle> {
        let parent = |&state: &usize| (state > 0).then(|| self.parents[state] as usize);
        let mut path: Vec<_> = std::iter::successors(Some(last), parent).collect();
        path.reverse();
        let mut legs = Vec::new();
        for (row, &from) in path.iter().enumerate() {
            let to = path.get(row + 1).map(|&to| self.states[to].clone());
            let mut choices = Vec::new();
            walker.forget_forks();
            let ending = walker.walk(self.state(from).as_deref(), |event, chosen, fork_bytes| {
                match event {
                    Event::Working if let Some(obstacle) = self.limits.obstacle(fork_bytes) => {
                        return ControlFlow::Break(Some(obstacle));
                    }
                    Event::Next(next) if to.as_deref() == Some(next) => {}
                    Event::Breach(own) if to.is_none() && (own == breach || passed > 0) => {
                        if passed > 0 {
                            passed -= 1;
                            choices = chosen.to_vec();
                            return ControlFlow::Continue(());
                        }
                    }
                    _ => return ControlFlow::Continue(()),
                }
                choices = chosen.to_vec();
                ControlFlow::Break(None)
            });
            if let ControlFlow::Break(Some(obstacle)) = ending {
                return Err(obstacle);
            }
            legs.push(Leg { choices, to });
        }
        Ok(legs)
    }

    /// The cells that go into what was not known on the way. The clock comes last, unless it was read itself.
    fn suspects(&self, legs: &[Leg], precision: &Precision) -> Vec<Cell> {
        let mut cells = IndexSet::new();
        let mut formulas = FxHashSet::default();
        let mut blames_clock = false;
        for choice in legs.iter().flat_map(|leg| &leg.choices) {
            match *choice {
                Choice::Narrowed(CLOCK, _) => blames_clock = true,
                Choice::Narrowed(cell, _) => match self.code.cells[cell].purpose {
                    Purpose::Input { .. } | Purpose::Draw(_) => {}
                    Purpose::Outcome => formulas.extend(self.code.operands_of_outcome(cell)),
                    _ => drop(cells.insert(cell)),
                },
                Choice::Guessed { question, reads_clock } => {
                    formulas.extend(question.formulas());
                    blames_clock |= reads_clock;
                }
                Choice::Redrawn(_) => {}
            }
        }
        cells.extend(sources_of(self.code, formulas));
        let mut suspects = precision.behind(cells);
        let reads_clock = suspects.contains(&CLOCK);
        suspects.retain(|&cell| cell != CLOCK);
        suspects.sort_unstable();
        if blames_clock {
            suspects.insert(0, CLOCK);
        } else if reads_clock {
            suspects.push(CLOCK);
        }
        suspects
    }

    /// The number of values that each cell has among the latest states.
    fn variety(&self) -> Vec<usize> {
        let mut seen = FxHashSet::default();
        let mut counts = vec![0; self.code.cells.len()];
        for words in self.states.iter().rev().take(FIRST_SURVEY) {
            for (cell, value) in state::cells(words) {
                let mut own = Vec::new();
                state::push(&mut own, cell, value);
                counts[cell] += usize::from(seen.insert(own));
            }
        }
        counts
    }

    /// Blurs the cells that make many states, in the hope that no check needs them. Returns whether there are any.
    fn blur(&self, precision: &mut Precision) -> bool {
        let mut has_blurred = false;
        for (cell, values) in self.variety().into_iter().enumerate() {
            let detail = &mut precision.cells[cell];
            if values > MOST_VALUES && !detail.must_be_sharp && !detail.is_blurred {
                detail.is_blurred = true;
                has_blurred = true;
            }
        }
        has_blurred
    }

    /// A doubt counts before a limit, since no search could have ended in a proof after it.
    fn give_up(&self, limit: Obstacle, doubts: Vec<Vec<Cell>>) -> Round {
        let obstacle = match doubts.into_iter().next() {
            Some(suspects) if !matches!(limit, Obstacle::Interrupt) => Obstacle::Guess(suspects),
            _ => limit,
        };
        let varied =
            self.variety().into_iter().enumerate().filter(|&(_, values)| values > MOST_VALUES);
        let busiest = varied.max_by_key(|&(_, values)| values).map(|(cell, _)| cell);
        let progress = Progress { states: self.states.len(), safe_rows: self.safe_rows };
        Round::Done(Finding::Open { obstacle, progress, busiest })
    }
}

/// Keeps more of what led to a false counterexample. Returns whether there is more to keep.
fn sharpen(code: &RowCode, legs: &[Leg], suspects: &[Cell], precision: &mut Precision) -> bool {
    if legs.iter().any(|leg| leg.ranges(code).is_none()) && std::mem::take(&mut precision.redraws) {
        return true;
    }
    let mut is_sharper = false;
    for (at, &cell) in suspects.iter().enumerate() {
        // A sharper clock multiplies all states, so it is the last resort unless it was read itself.
        if cell != CLOCK || at == 0 || !is_sharper {
            is_sharper |= precision.sharpen(cell);
        }
    }
    is_sharper
}
