//! Keeps the [`History`] of each `transport_delay`, and gives the model its delayed values.

use super::between::{Between, cell};
use crate::compiler::system::{DelaySlots, EntryPoint};
use crate::ir::Program;
use crate::numerics::solver::adaptive::Integrator;
use crate::numerics::solver::history::{History, NODES, Piece, TEST_NODE};
use crate::numerics::solver::record::Record;
use crate::numerics::solver::tolerance::Tolerances;

const ALL_TIME: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
/// A step is cut into at most 2 to this power pieces, if the input is livelier than the states.
const MOST_HALVINGS: u32 = 10;
/// Two times are the same if they differ by this share of a row, or of their size.
const SAME_ROW: f64 = 1e-9;
const SAME_TIME: f64 = 16.0 * f64::EPSILON;

/// Where one dead time of one agent is in memory.
pub struct DelayCells {
    input: usize,
    lag: usize,
    is_live: usize,
    /// The value, the slope, the anchor, and whether the value is that of the row.
    pub outputs: [usize; 4],
    head: usize,
    filled: usize,
    past: usize,
    /// The first cells of the two rings, how far apart their cells are, and how many there are.
    on_rows: usize,
    before_rows: usize,
    stride: usize,
    len: usize,
    is_sliding: bool,
    is_read: bool,
}

impl DelayCells {
    pub fn of(program: &Program, slots: &DelaySlots) -> impl Iterator<Item = Self> {
        let own = slots.own;
        let agents = program.place(own.value).agents;
        (0..agents).map(move |agent| {
            let cell = |slot| cell(program, slot, agent);
            Self {
                input: cell(slots.input),
                lag: cell(slots.lag),
                is_live: cell(slots.is_live),
                outputs: [own.value, own.slope, own.anchor, own.is_known].map(cell),
                head: cell(own.ring.head),
                filled: cell(own.ring.filled),
                past: cell(own.ring.past),
                on_rows: cell(own.ring.on_rows),
                before_rows: cell(own.ring.before_rows),
                stride: agents,
                len: own.ring.len,
                is_sliding: slots.is_sliding,
                is_read: slots.is_read,
            }
        })
    }

    /// The past as the rows have seen it. `time_of` takes the number of rows back.
    fn history_of_rows(
        &self,
        memory: &[f64],
        time_of: impl Fn(usize) -> f64,
        tolerances: &Tolerances,
    ) -> History {
        let head = memory[self.head] as usize;
        let rows = (memory[self.filled] as usize).min(self.len - 1);
        let back = |ring, rows| memory[ring + (head + self.len - rows) % self.len * self.stride];
        let mut history = History::default();
        let past = memory[self.past];
        let before_all = Piece::parabola([time_of(rows + 1), time_of(rows)], past, 0.0, 0.0);
        history.push(before_all, true, tolerances);
        // A change within a step leaves out the jumps on its rows.
        let change = |rows: usize| back(self.before_rows, rows - 1) - back(self.on_rows, rows);
        for age in (1..=rows).rev() {
            let by_older = (age < rows).then(|| change(age) - change(age + 1));
            let by_newer = (age > 1).then(|| change(age - 1) - change(age));
            let curvature = by_older.into_iter().chain(by_newer).reduce(minmod).unwrap_or(0.0);
            let first = back(self.on_rows, age);
            let span = [time_of(age), time_of(age - 1)];
            history.push(Piece::parabola(span, first, change(age), curvature), true, tolerances);
        }
        history
    }
}

/// The smaller of two estimates, or 0 if they disagree in sign. So a kink does not bend its neighbours.
fn minmod(a: f64, b: f64) -> f64 {
    a.clamp(b.min(0.0), b.max(0.0))
}

#[derive(Clone, Default)]
pub struct Delays {
    histories: Vec<History>,
    /// For each, the smooth part of its past that the present step reads.
    spans: Vec<[f64; 2]>,
    /// An input may have jumped since the last piece.
    follows_event: bool,
}

impl Delays {
    pub fn new(count: usize) -> Self {
        let histories = vec![History::default(); count];
        Self { histories, spans: vec![ALL_TIME; count], follows_event: true }
    }

    /// Drops what lies after `t`, where the solver starts again.
    pub fn cut(&mut self, t: f64) {
        self.histories.iter_mut().for_each(|history| history.cut(t));
    }

    pub fn save(&self, record: &mut Record) {
        record.put("delays", [f64::from(self.follows_event)]);
        record.put("delay spans", self.spans.as_flattened().iter().copied());
        for (number, history) in self.histories.iter().enumerate() {
            record.put(&format!("delay {number}"), history.to_numbers());
        }
    }

    pub fn restored(mut self, record: &Record) -> Option<Self> {
        self.follows_event = record.array("delays")? != [0.0];
        record.read_into("delay spans", self.spans.as_flattened_mut())?;
        for (number, history) in self.histories.iter_mut().enumerate() {
            *history = History::from_numbers(record.list(&format!("delay {number}"))?)?;
        }
        Some(self)
    }
}

impl Between<'_> {
    fn rounding(&self, t: f64) -> f64 {
        SAME_ROW * self.model.clock.dt + SAME_TIME * t.abs()
    }

    /// Gives the model each delayed value at the time `t` of a step.
    #[inline(never)]
    pub(super) fn look_back(&mut self, t: f64) {
        if self.cells.delays.iter().any(|delay| delay.is_sliding) {
            self.call(EntryPoint::Lags);
        }
        let memory = self.machine.memory_mut();
        for (at, delay) in self.cells.delays.iter().enumerate() {
            let then = t - memory[delay.lag];
            let sample = self.delays.histories[at].at(then, self.delays.spans[at]);
            let [value, slope, anchor, _] = delay.outputs;
            memory[value] = sample.value;
            memory[slope] = sample.slope;
            memory[anchor] = then;
        }
    }

    /// Gives the model each delayed value on the row at `t`, which shows a jump that falls on it.
    pub(super) fn look_back_on_row(&mut self, t: f64) {
        let rounding = self.rounding(t);
        let memory = self.machine.memory_mut();
        for (delay, history) in self.cells.delays.iter().zip(&self.delays.histories) {
            let then = t - memory[delay.lag];
            let [value, .., is_known] = delay.outputs;
            memory[value] = history.at(then, history.smooth_span(then + rounding)).value;
            memory[is_known] = memory[delay.is_live];
        }
    }

    /// At the start of a row: a block that has just become live takes its past from its rings.
    pub(super) fn take_up_delays(&mut self, x: &[f64], tolerances: &Tolerances) {
        let clock = self.model.clock;
        let now = clock.time(self.row);
        let rounding = self.rounding(now);
        self.call_at(EntryPoint::Lags, now, x);
        let memory = self.machine.memory();
        for (delay, history) in self.cells.delays.iter().zip(&mut self.delays.histories) {
            let time_of = |back: usize| clock.time(self.row - back as f64);
            if memory[delay.is_live] != 0.0 && history.end() < now - 2.0 * rounding {
                *history = delay.history_of_rows(memory, time_of, tolerances);
                self.delays.follows_event = true;
            }
            history.forget(time_of(delay.len));
        }
    }

    /// Before a step: tells the integrator of a breakpoint that has come back, and returns the time at
    /// which the step must end.
    pub(super) fn plan_for_delays(&mut self, integrator: &mut Integrator) -> f64 {
        let t = integrator.time();
        let rounding = self.rounding(t);
        let memory = self.machine.memory();
        let mut stop = f64::INFINITY;
        for (at, delay) in self.cells.delays.iter().enumerate() {
            let lag = memory[delay.lag];
            if !delay.is_read || memory[delay.is_live] == 0.0 {
                continue;
            }
            if delay.is_sliding {
                // The lag may shrink within the step, and its breakpoints are left to error control.
                stop = stop.min(t + lag / 2.0);
                continue;
            }
            let span = self.delays.histories[at].smooth_span(t - lag + rounding);
            if span[0] > self.delays.spans[at][0] {
                integrator.interrupt();
            }
            self.delays.spans[at] = span;
            stop = stop.min(span[1].min(t) + lag);
        }
        self.delays.follows_event |= integrator.has_event();
        // A stop that is a row but for rounding would leave a sliver.
        let clock = self.model.clock;
        let on_row = clock.time(clock.steps(stop).round());
        if on_row > t && (on_row - stop).abs() <= rounding / 2.0 { on_row } else { stop }
    }

    /// After a step: adds it to each history.
    pub(super) fn record_inputs(&mut self, integrator: &Integrator, tolerances: &Tolerances) {
        let start = integrator.step_start();
        let end = integrator.time();
        // The slope of a sliver would be all rounding.
        if end - start > self.rounding(end) / 2.0 {
            self.record_span(integrator, tolerances, [start, end], MOST_HALVINGS);
        }
    }

    fn inputs_at(&mut self, integrator: &Integrator, t: f64) -> Vec<f64> {
        let mut x = vec![0.0; self.cells.states.len()];
        integrator.states_at(t, &mut x);
        // This finds the equivalent controls that the inputs may read.
        integrator.shares(self, t, &x);
        self.call_at(EntryPoint::DelayInputs, t, &x);
        self.cells.delays.iter().map(|delay| self.machine.memory()[delay.input]).collect()
    }

    fn record_span(
        &mut self,
        integrator: &Integrator,
        tolerances: &Tolerances,
        [start, end]: [f64; 2],
        halvings: u32,
    ) {
        let time = |node: f64| if node == 1.0 { end } else { start + node * (end - start) };
        let samples = NODES.map(|node| self.inputs_at(integrator, time(node)));
        let tests = self.inputs_at(integrator, time(TEST_NODE));
        let piece = |at: usize| Piece::new(start, end, samples.each_ref().map(|values| values[at]));
        let is_off = |(at, history): (usize, &History)| {
            let error = (piece(at).at(time(TEST_NODE)).value - tests[at]).abs();
            let size = samples.iter().fold(tests[at].abs(), |size, it| size.max(it[at].abs()));
            error > history.allowed(tolerances, size)
        };
        if halvings > 0 && self.delays.histories.iter().enumerate().any(is_off) {
            let middle = start.midpoint(end);
            self.record_span(integrator, tolerances, [start, middle], halvings - 1);
            return self.record_span(integrator, tolerances, [middle, end], halvings - 1);
        }
        let follows_event = std::mem::take(&mut self.delays.follows_event);
        for (at, delay) in self.cells.delays.iter().enumerate() {
            if self.machine.memory()[delay.is_live] != 0.0 {
                self.delays.histories[at].push(piece(at), follows_event, tolerances);
            }
        }
    }
}
