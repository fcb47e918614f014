//! Keeps the [`History`] of each `transport_delay`, and gives the model its delayed values.
//!
//! A block that can act at its true time gives both forms of its value, and the compiler picks one. On
//! the rows alone, a dead time is a ring of past inputs. Under error control it is read from a history,
//! which starts from that ring.

use super::between::{Between, Runs};
use super::cells::cell;
use super::crossing::Crossing;
use crate::compiler::system::{DelaySlots, EntryPoint};
use crate::ir::Program;
use crate::numerics::solver::adaptive::Integrator;
use crate::numerics::solver::history::{History, NODES, Piece, TEST_NODE};
use crate::numerics::solver::lanes::{Lanes, Mask};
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
    pub lag: usize,
    is_live: usize,
    /// The delayed value, its slope, and the time that it is of.
    value: usize,
    slope: usize,
    anchor: usize,
    /// Whether the value is that of the row.
    is_known: usize,
    head: usize,
    filled: usize,
    past: usize,
    /// The first cells of the two rings, how far apart their cells are, and how many there are.
    on_rows: usize,
    before_rows: usize,
    stride: usize,
    len: usize,
    /// The lag changes between the rows.
    is_sliding: bool,
    /// A step reads the value.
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
                value: cell(own.value),
                slope: cell(own.slope),
                anchor: cell(own.anchor),
                is_known: cell(own.is_known),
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

    /// The cells that the solver writes, in the order in which they are saved.
    pub fn outputs(&self) -> [usize; 4] {
        [self.value, self.slope, self.anchor, self.is_known]
    }

    /// The past as the rows have seen it. `read` takes a cell, and `time_of` the number of rows back.
    fn history_of_rows(
        &self,
        read: impl Fn(usize) -> f64,
        time_of: impl Fn(usize) -> f64,
        tolerances: &Tolerances,
    ) -> History {
        let head = read(self.head) as usize;
        let rows = (read(self.filled) as usize).min(self.len - 1);
        let back = |ring, rows| read(ring + (head + self.len - rows) % self.len * self.stride);
        let mut history = History::default();
        let before_all =
            Piece::parabola([time_of(rows + 1), time_of(rows)], read(self.past), 0.0, 0.0);
        history.push(before_all, true, tolerances);
        // A change within a step leaves out the jumps on its rows.
        let change = |rows: usize| back(self.before_rows, rows - 1) - back(self.on_rows, rows);
        for age in (1..=rows).rev() {
            let by_older = || change(age) - change(age + 1);
            let by_newer = || change(age - 1) - change(age);
            let curvature = match (age < rows, age > 1) {
                (true, true) => minmod(by_older(), by_newer()),
                (true, false) => by_older(),
                (false, true) => by_newer(),
                (false, false) => 0.0,
            };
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

/// The dead times of one run.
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
        for history in &mut self.histories {
            history.cut(t);
        }
    }

    pub fn save(&self, record: &mut Record) {
        record.put("delays", [f64::from(self.follows_event)]);
        record.put("delay spans", self.spans.as_flattened().iter().copied());
        for (number, history) in self.histories.iter().enumerate() {
            record.put(&format!("delay {number}"), history.to_numbers());
        }
    }

    pub fn restore(&mut self, record: &Record) -> Option<()> {
        self.follows_event = record.array("delays")? != [0.0];
        record.read_into("delay spans", self.spans.as_flattened_mut())?;
        for (number, history) in self.histories.iter_mut().enumerate() {
            *history = History::from_numbers(record.list(&format!("delay {number}"))?)?;
        }
        Some(())
    }
}

impl<L: Lanes, R: Runs<Lanes = L>> Between<'_, R> {
    /// Times closer than this to `t` are the same.
    fn rounding(&self, t: f64) -> f64 {
        SAME_ROW * self.model.clock.dt + SAME_TIME * t.abs()
    }

    /// Gives the model each delayed value at the time `t` of a step.
    #[inline(never)]
    pub(super) fn look_back(&mut self, lanes: Mask<L>, t: &L) {
        if self.cells.delays.iter().any(|delay| delay.is_sliding) {
            self.call(EntryPoint::Lags, lanes);
        }
        let memory = self.runs.cells_mut();
        for lane in lanes {
            let Delays { histories, spans, .. } = &self.delays[lane];
            for (at, delay) in self.cells.delays.iter().enumerate() {
                let then = t.at(lane) - memory[delay.lag].at(lane);
                let sample = histories[at].at(then, spans[at]);
                memory[delay.value].put(lane, sample.value);
                memory[delay.slope].put(lane, sample.slope);
                memory[delay.anchor].put(lane, then);
            }
        }
    }

    /// Gives the model each delayed value on the row at `t`, which shows a jump that falls on it.
    pub(super) fn look_back_on_row(&mut self, lanes: Mask<L>, t: &L) {
        if self.cells.delays.is_empty() {
            return;
        }
        for lane in lanes {
            let rounding = self.rounding(t.at(lane));
            let memory = self.runs.cells_mut();
            for (delay, history) in self.cells.delays.iter().zip(&self.delays[lane].histories) {
                let then = t.at(lane) - memory[delay.lag].at(lane);
                let value = history.at(then, history.smooth_span(then + rounding)).value;
                let is_live = memory[delay.is_live].at(lane);
                memory[delay.value].put(lane, value);
                memory[delay.is_known].put(lane, is_live);
            }
        }
    }

    /// Before a step: tells the integrator of a breakpoint that has come back, and returns the time at
    /// which the step must end.
    pub(super) fn plan_for_delays(&mut self, lane: usize, integrator: &mut Integrator<L>) -> f64 {
        let t = integrator.time().at(lane);
        let rounding = self.rounding(t);
        let memory = self.runs.cells();
        let delays = &mut self.delays[lane];
        let mut stop = f64::INFINITY;
        for (at, delay) in self.cells.delays.iter().enumerate() {
            let lag = memory[delay.lag].at(lane);
            if !delay.is_read || memory[delay.is_live].at(lane) == 0.0 {
                continue;
            }
            if delay.is_sliding {
                // The lag may shrink within the step, and its breakpoints are left to error control.
                stop = stop.min(t + lag / 2.0);
                continue;
            }
            let [from, to] = delays.histories[at].smooth_span(t - lag + rounding);
            if from > delays.spans[at][0] {
                integrator.interrupt(Mask::only(lane));
            }
            delays.spans[at] = [from, to];
            stop = stop.min(to.min(t) + lag);
        }
        delays.follows_event |= integrator.with_event().contains(lane);
        // A stop that is a row but for rounding would leave a sliver.
        let clock = self.model.clock;
        let on_row = clock.time(clock.steps(stop).round());
        if on_row > t && (on_row - stop).abs() <= rounding / 2.0 { on_row } else { stop }
    }
}

impl<L: Lanes, R: Runs<Lanes = L>> Crossing<'_, L, R> {
    /// At the start of a row: a block that has just become live takes its past from its rings.
    #[inline(always)]
    pub(super) fn take_up_delays(&mut self, lanes: Mask<L>) {
        if self.between.cells.delays.is_empty() {
            return;
        }
        let now = self.between.now(lanes);
        self.between.call_at(EntryPoint::Lags, lanes, &now, &self.row.states);
        for lane in lanes {
            self.take_up_histories(lane, now.at(lane));
        }
    }

    fn take_up_histories(&mut self, lane: usize, now: f64) {
        let between = &mut self.between;
        let rounding = between.rounding(now);
        let row = between.row().at(lane);
        let time_of = |back: usize| between.model.clock.time(row - back as f64);
        let memory = between.runs.cells();
        let read = |cell: usize| memory[cell].at(lane);
        let Delays { histories, follows_event, .. } = &mut between.delays[lane];
        for (delay, history) in between.cells.delays.iter().zip(histories) {
            if read(delay.is_live) != 0.0 && history.end() < now - 2.0 * rounding {
                *history = delay.history_of_rows(read, time_of, self.tolerances);
                *follows_event = true;
            }
            history.forget(time_of(delay.len));
        }
    }

    /// After a step: adds it to each history.
    pub(super) fn record_inputs(&mut self, lanes: Mask<L>) {
        let start = *self.integrator.step_start();
        let end = *self.integrator.time();
        // The slope of a sliver would be all rounding.
        let lanes = lanes.filter(|lane| {
            end.at(lane) - start.at(lane) > self.between.rounding(end.at(lane)) / 2.0
        });
        self.record_span(lanes, &start, &end, MOST_HALVINGS);
    }

    /// Adds one piece where that fits the inputs, and else those of the two halves.
    fn record_span(&mut self, lanes: Mask<L>, start: &L, end: &L, halvings: u32) {
        if lanes.is_empty() {
            return;
        }
        for (sample, node) in NODES.into_iter().chain([TEST_NODE]).enumerate() {
            let t = L::from_fn(lanes, |lane| time_of_node(start.at(lane), end.at(lane), node));
            self.sample_inputs(lanes, &t, sample);
        }
        let mut misfits = Mask::NONE;
        for lane in lanes {
            let span = [start.at(lane), end.at(lane)];
            if halvings > 0 && !self.pieces_fit(lane, span) {
                misfits.put(lane, true);
            } else {
                self.push_pieces(lane, span);
            }
        }
        if misfits.any() {
            let middle = L::from_fn(misfits, |lane| start.at(lane).midpoint(end.at(lane)));
            self.record_span(misfits, start, &middle, halvings - 1);
            self.record_span(misfits, &middle, end, halvings - 1);
        }
    }

    fn sample_inputs(&mut self, lanes: Mask<L>, t: &L, sample: usize) {
        let Self { between, integrator, row, work, observer, .. } = self;
        let x = &mut observer.x;
        integrator.states_at(lanes, t, x);
        // The inputs may read equivalent controls.
        row.slides.find_controls(between, integrator, work, lanes, (t, x));
        between.call_at(EntryPoint::DelayInputs, lanes, t, x);
        for (input, delay) in observer.inputs[sample].iter_mut().zip(&between.cells.delays) {
            *input = between.runs.cells()[delay.input];
        }
    }

    /// The piece through the samples of one dead time's input.
    fn piece(&self, lane: usize, delay: usize, [start, end]: [f64; 2]) -> Piece {
        Piece::new(
            start,
            end,
            std::array::from_fn(|node| self.observer.inputs[node][delay].at(lane)),
        )
    }

    /// Whether each piece meets the sample at the test node.
    fn pieces_fit(&self, lane: usize, [start, end]: [f64; 2]) -> bool {
        let inputs = &self.observer.inputs;
        for (delay, history) in self.between.delays[lane].histories.iter().enumerate() {
            let fitted =
                self.piece(lane, delay, [start, end]).at(time_of_node(start, end, TEST_NODE));
            let error = (fitted.value - inputs[NODES.len()][delay].at(lane)).abs();
            let size = inputs.iter().fold(0f64, |size, it| size.max(it[delay].at(lane).abs()));
            if error > history.allowed(self.tolerances, size) {
                return false;
            }
        }
        true
    }

    fn push_pieces(&mut self, lane: usize, span: [f64; 2]) {
        let follows_event = std::mem::take(&mut self.between.delays[lane].follows_event);
        for (at, delay) in self.between.cells.delays.iter().enumerate() {
            if self.between.runs.cells()[delay.is_live].at(lane) != 0.0 {
                let piece = self.piece(lane, at, span);
                self.between.delays[lane].histories[at].push(piece, follows_event, self.tolerances);
            }
        }
    }
}

/// The last node is the end itself, and not its rounded sum.
#[inline(always)]
fn time_of_node(start: f64, end: f64, node: f64) -> f64 {
    if node == 1.0 { end } else { start + node * (end - start) }
}
