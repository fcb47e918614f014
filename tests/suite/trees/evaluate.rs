//! Walks a tree as `docs/language.md`, `docs/behaviors.md` and `docs/nodes.md` describe it.

use std::collections::VecDeque;

use super::model::{
    Assignments, Block, BlockKind, DT, Expr, Kind, Model, ROWS, Transition, Trigger,
};

/// The value that a tick returned, or `None` while the node is running.
type Status = Option<f64>;
const RUNNING: Status = None;
const SUCCESS: Status = Some(1.0);
const FAILURE: Status = Some(0.0);

const COMMAND: usize = 2;
const INTEGRAL: usize = 3;

/// The values of the model's columns on each row.
pub fn rows(model: &Model) -> Vec<Vec<f64>> {
    let mut run = Run {
        model,
        row: 0,
        variables: [0.0; 4],
        commanded: Vec::new(),
        nodes: vec![NodeState::default(); model.nodes.len()],
        blocks: model.blocks.iter().map(BlockState::new).collect(),
    };
    let mut rows = Vec::new();
    while run.row < ROWS {
        if run.row.is_multiple_of(model.period) {
            run.shift_delays();
            run.variables[COMMAND] = 0.0;
            run.commanded.clear();
            run.tick(0);
        }
        rows.push(model.columns().iter().map(|column| run.value(column, 0.0)).collect());
        run.advance();
    }
    rows
}

#[derive(Clone, Default)]
struct NodeState {
    value: f64,
    is_running: bool,
    successes: f64,
    failures: f64,
    halts: f64,
    /// What `once`, `cooldown` and `limit` remember: a result, an end, and a number of starts.
    memory: Option<f64>,
    progress: Progress,
}

/// What a node forgets when it finishes or is halted.
#[derive(Clone, Default)]
struct Progress {
    started: f64,
    /// The count or duration that was read at the start.
    setting: f64,
    /// The children that have yet to finish, in their order.
    waiting: Vec<usize>,
    successes: usize,
    failures: usize,
    /// The present case or state, and when it was entered.
    place: usize,
    entered: f64,
}

struct BlockState {
    /// The output, and behind it the samples that a delay has yet to give.
    line: VecDeque<f64>,
    sample: Option<f64>,
    /// The row of the latest tick that reached the block.
    reached: Option<usize>,
}

impl BlockState {
    fn new(block: &Block) -> Self {
        let length = match block.kind {
            BlockKind::Integrator => 1,
            BlockKind::Delay { steps, .. } => steps,
        };
        Self { line: vec![block.initial; length].into(), sample: None, reached: None }
    }

    fn shift(&mut self) {
        if let Some(sample) = self.sample.take() {
            self.line.pop_front();
            self.line.push_back(sample);
        }
    }
}

struct Run<'a> {
    model: &'a Model,
    row: usize,
    variables: [f64; 4],
    /// This tick's assignments to the command that still stand, each with its action if it has one.
    commanded: Vec<(Option<usize>, f64)>,
    nodes: Vec<NodeState>,
    blocks: Vec<BlockState>,
}

impl Run<'_> {
    fn time(&self) -> f64 {
        self.row as f64 * DT
    }

    fn value(&self, expr: &Expr, elapsed: f64) -> f64 {
        match *expr {
            Expr::Number(number) => number,
            Expr::Time => self.time(),
            Expr::Elapsed => elapsed,
            Expr::Variable(index) => self.variables[index],
            Expr::Signal => self.variables[0] - self.variables[1],
            Expr::Value(node) => self.nodes[node].value,
            Expr::Running(node) => self.nodes[node].is_running.into(),
            Expr::Successes(node) => self.nodes[node].successes,
            Expr::Failures(node) => self.nodes[node].failures,
            Expr::Halts(node) => self.nodes[node].halts,
            Expr::Block(index) => self.blocks[index].line[0],
            Expr::Binary(ref a, sign, ref b) => {
                let a = self.value(a, elapsed);
                let b = self.value(b, elapsed);
                match sign {
                    "+" => a + b,
                    "*" => a * b,
                    "%" => a.rem_euclid(b),
                    "<" => (a < b).into(),
                    ">=" => (a >= b).into(),
                    "and" => (a != 0.0 && b != 0.0).into(),
                    "or" => (a != 0.0 || b != 0.0).into(),
                    _ => unreachable!("{sign}"),
                }
            }
        }
    }

    fn blocks_in(&self, expr: &Expr) -> Vec<usize> {
        match expr {
            Expr::Block(index) => {
                [vec![*index], self.blocks_in(&self.model.blocks[*index].input)].concat()
            }
            Expr::Binary(a, _, b) => [self.blocks_in(a), self.blocks_in(b)].concat(),
            _ => Vec::new(),
        }
    }

    /// Reads a data node in a tick. Its blocks become live, and its delays sample afterwards.
    fn read(&mut self, expr: &Expr, elapsed: f64) -> f64 {
        let model = self.model;
        let row = self.row;
        let mut sampling = Vec::new();
        for index in self.blocks_in(expr) {
            let block = &model.blocks[index];
            let state = &mut self.blocks[index];
            if block.restarts && state.reached.is_some_and(|last| last + model.period < row) {
                *state = BlockState::new(block);
            }
            if let BlockKind::Delay { period, .. } = block.kind
                && period.is_none_or(|period| row % period < model.period)
            {
                if state.reached != Some(row) {
                    state.shift();
                }
                sampling.push(index);
            }
            state.reached = Some(row);
        }
        for index in sampling {
            self.blocks[index].sample = Some(self.value(&model.blocks[index].input, elapsed));
        }
        self.value(expr, elapsed)
    }

    fn shift_delays(&mut self) {
        for (block, state) in self.model.blocks.iter().zip(&mut self.blocks) {
            if matches!(block.kind, BlockKind::Delay { period: None | Some(1), .. }) {
                state.shift();
            }
        }
    }

    /// One step of Euler's method, for the integrators that the latest tick reached.
    fn advance(&mut self) {
        let latest = self.row - self.row % self.model.period;
        let blocks = &self.model.blocks;
        let rates: Vec<_> = blocks.iter().map(|block| self.value(&block.input, 0.0)).collect();
        for ((block, state), rate) in blocks.iter().zip(&mut self.blocks).zip(rates) {
            if matches!(block.kind, BlockKind::Integrator) && state.reached == Some(latest) {
                state.line[0] += DT * rate;
            }
        }
        self.variables[INTEGRAL] += DT * self.variables[COMMAND];
        self.row += 1;
    }

    fn progress(&mut self, node: usize) -> &mut Progress {
        &mut self.nodes[node].progress
    }

    fn elapsed(&self, node: usize) -> f64 {
        self.time() - self.nodes[node].progress.started
    }

    fn setting(&mut self, node: usize, expr: &Expr) -> f64 {
        self.read(expr, self.elapsed(node))
    }

    fn holds(&mut self, node: usize, condition: &Expr) -> bool {
        self.setting(node, condition) != 0.0
    }

    /// A count or a duration, which is read only when the node starts.
    fn first_setting(&mut self, node: usize, expr: &Expr) -> f64 {
        if !self.nodes[node].is_running {
            self.progress(node).setting = self.setting(node, expr);
        }
        self.progress(node).setting
    }

    fn assign(&mut self, node: usize, assignments: &Assignments, action: Option<usize>) {
        let values: Vec<_> = assignments.iter().map(|(_, expr)| self.setting(node, expr)).collect();
        for ((target, _), value) in assignments.iter().zip(values) {
            self.variables[*target] = value;
            if *target == COMMAND {
                self.commanded.push((action, value));
            }
        }
    }

    /// Takes back what a node that has ended gave to the command.
    fn take_back(&mut self, node: usize) {
        if self.commanded.iter().any(|&(action, _)| action == Some(node)) {
            self.commanded.retain(|&(action, _)| action != Some(node));
            self.variables[COMMAND] = self.commanded.last().map_or(0.0, |&(_, value)| value);
        }
    }

    fn hook(&mut self, node: usize, name: &str) {
        if let Some(hook) = self.model.nodes[node].hooks.iter().find(|hook| hook.0 == name) {
            self.assign(node, &hook.1, None);
        }
    }

    fn tick(&mut self, node: usize) -> Status {
        if !self.nodes[node].is_running {
            let waiting = self.model.nodes[node].children.clone();
            *self.progress(node) =
                Progress { started: self.time(), waiting, ..Progress::default() };
            self.hook(node, "on_start");
        }
        let status = self.tick_kind(node);
        if status != RUNNING {
            self.halt_children(node, None);
            self.take_back(node);
        }
        self.nodes[node].is_running = status == RUNNING;
        // A `name` stands inside its node's hooks, and `tree` around those of the root.
        if node == 0 {
            self.end_hooks(node, status);
            self.count(node, status);
        } else {
            self.count(node, status);
            self.end_hooks(node, status);
        }
        status
    }

    fn count(&mut self, node: usize, status: Status) {
        let state = &mut self.nodes[node];
        state.value = status.unwrap_or(0.0);
        state.failures += f64::from(status == FAILURE);
        state.successes += f64::from(state.value != 0.0);
    }

    fn end_hooks(&mut self, node: usize, status: Status) {
        if status != RUNNING {
            self.hook(node, if status == FAILURE { "on_failure" } else { "on_success" });
            self.hook(node, "on_end");
        }
    }

    fn halt(&mut self, node: usize) {
        if self.nodes[node].is_running {
            self.halt_children(node, None);
            self.take_back(node);
            self.nodes[node].is_running = false;
            self.nodes[node].halts += 1.0;
            self.hook(node, "on_halt");
            self.hook(node, "on_end");
        }
    }

    fn halt_children(&mut self, node: usize, except: Option<usize>) {
        for &child in &self.model.nodes[node].children {
            if Some(child) != except {
                self.halt(child);
            }
        }
    }

    fn tick_kind(&mut self, node: usize) -> Status {
        let children = &self.model.nodes[node].children;
        let starts = !self.nodes[node].is_running;
        match &self.model.nodes[node].kind {
            Kind::Value(value) => Some(self.setting(node, value)),
            Kind::Set(assignments) => {
                self.assign(node, assignments, None);
                SUCCESS
            }
            Kind::Action { assignments, until, fail_when } => {
                self.assign(node, assignments, Some(node));
                if fail_when.as_ref().is_some_and(|condition| self.holds(node, condition)) {
                    return FAILURE;
                }
                until.as_ref().is_some_and(|condition| self.holds(node, condition)).then_some(1.0)
            }
            Kind::Wait(seconds) => {
                (self.elapsed(node) >= self.first_setting(node, seconds)).then_some(1.0)
            }
            Kind::WaitUntil(condition) => self.holds(node, condition).then_some(1.0),
            Kind::Sequence { reactive } => self.in_turn(node, *reactive, true),
            Kind::Selector { reactive } => self.in_turn(node, *reactive, false),
            Kind::Parallel { succeed, fail } => self.parallel(node, *succeed, *fail),
            Kind::Switch { key, reactive } => {
                if starts || *reactive {
                    self.progress(node).place = self.setting(node, key) as usize;
                }
                let case = children.get(self.progress(node).place).copied();
                self.halt_children(node, case);
                case.map_or(FAILURE, |case| self.tick(case))
            }
            Kind::Machine { initial, transitions } => self.machine(node, *initial, transitions),
            Kind::Not => self.tick(children[0]).map(|value| (value == 0.0).into()),
            Kind::ForceSuccess => self.tick(children[0]).and(SUCCESS),
            Kind::ForceFailure => self.tick(children[0]).and(FAILURE),
            Kind::Repeat(times) => {
                let times = self.first_setting(node, times);
                self.again(node, times, true)
            }
            Kind::Retry(attempts) => {
                let attempts = self.first_setting(node, attempts);
                self.again(node, attempts, false)
            }
            Kind::UntilFail => self.again(node, f64::INFINITY, true).and(SUCCESS),
            Kind::Once => {
                if self.nodes[node].memory.is_none() {
                    self.nodes[node].memory = self.tick(children[0]);
                }
                self.nodes[node].memory
            }
            Kind::Guard(condition) if self.holds(node, condition) => self.tick(children[0]),
            Kind::Guard(_) => FAILURE,
            Kind::SuccessTest(condition) if self.holds(node, condition) => SUCCESS,
            Kind::SuccessTest(_) => self.tick(children[0]),
            Kind::Timeout(seconds) if self.elapsed(node) >= self.first_setting(node, seconds) => {
                FAILURE
            }
            Kind::Timeout(_) => self.tick(children[0]),
            Kind::Cooldown(seconds) => {
                if self.nodes[node].memory.is_some_and(|end| self.time() < end) {
                    return FAILURE;
                }
                let seconds = self.first_setting(node, seconds);
                let value = self.tick(children[0])?;
                self.nodes[node].memory = Some(self.time() + seconds);
                Some(value)
            }
            Kind::Limit(times) => {
                let used = self.nodes[node].memory.get_or_insert(0.0);
                if starts && *used >= *times {
                    return FAILURE;
                }
                *used += f64::from(starts);
                self.tick(children[0])
            }
            Kind::During => {
                let side = children[0];
                let status = self.tick(children[1]);
                if status == RUNNING && self.nodes[side].is_running & self.tick(side).is_some() {
                    self.tick(side);
                }
                status
            }
            Kind::Substitute(when) => {
                let child = children[usize::from(!self.holds(node, when))];
                self.halt_children(node, Some(child));
                self.tick(child)
            }
        }
    }

    /// A `sequence` goes on after a success, and a `selector` after a failure.
    fn in_turn(&mut self, node: usize, reactive: bool, goes_on_after: bool) -> Status {
        let nodes = &self.model.nodes;
        if reactive || !self.nodes[node].is_running {
            let mut ranked = Vec::new();
            for &child in &nodes[node].children {
                let priority = nodes[child].priority.as_ref();
                ranked.push((priority.map_or(0.0, |expr| self.setting(node, expr)), child));
            }
            ranked.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap());
            self.progress(node).waiting = ranked.into_iter().map(|(_, child)| child).collect();
        }
        loop {
            let child = self.progress(node).waiting[0];
            let status = self.tick(child);
            let goes_on = status.is_some_and(|value| (value != 0.0) == goes_on_after);
            if !goes_on || self.progress(node).waiting.len() == 1 {
                self.halt_children(node, Some(child));
                return status;
            }
            self.progress(node).waiting.remove(0);
        }
    }

    fn parallel(&mut self, node: usize, succeed: usize, fail: usize) -> Status {
        for child in self.progress(node).waiting.clone() {
            let Some(value) = self.tick(child) else { continue };
            let progress = self.progress(node);
            progress.waiting.retain(|&other| other != child);
            progress.successes += usize::from(value != 0.0);
            progress.failures += usize::from(value == 0.0);
            if progress.successes >= succeed {
                return SUCCESS;
            }
            if progress.failures >= fail || progress.successes + progress.waiting.len() < succeed {
                return FAILURE;
            }
        }
        RUNNING
    }

    /// `repeat` goes on after a success, and `retry` after a failure.
    fn again(&mut self, node: usize, times: f64, goes_on_after: bool) -> Status {
        let child = self.model.nodes[node].children[0];
        if times == 0.0 {
            return Some(goes_on_after.into());
        }
        loop {
            let was_running = self.nodes[child].is_running;
            let value = self.tick(child)?;
            self.progress(node).successes += 1;
            if (value != 0.0) != goes_on_after || self.progress(node).successes as f64 >= times {
                return Some(value);
            }
            if !was_running {
                return RUNNING;
            }
        }
    }

    fn enter(&mut self, node: usize, state: usize) {
        self.progress(node).place = state;
        self.progress(node).entered = self.time();
    }

    fn machine(&mut self, node: usize, initial: usize, transitions: &[Transition]) -> Status {
        let states = &self.model.nodes[node].children;
        let leaving = |state| {
            transitions.iter().filter(move |t| t.from.map_or(t.to != state, |from| from == state))
        };
        if !self.nodes[node].is_running {
            self.enter(node, initial);
        }
        let elapsed = self.time() - self.progress(node).entered;
        for transition in leaving(self.progress(node).place) {
            if matches!(&transition.trigger, Trigger::When(when) if self.read(when, elapsed) != 0.0)
            {
                self.halt_children(node, None);
                self.enter(node, transition.to);
                break;
            }
        }
        let mut started = Vec::new();
        loop {
            let state = self.progress(node).place;
            if started.contains(&state) {
                return RUNNING;
            }
            if !self.nodes[states[state]].is_running {
                started.push(state);
            }
            let value = self.tick(states[state])?;
            let next = leaving(state).find(
                |t| matches!(t.trigger, Trigger::After { success } if success == (value != 0.0)),
            );
            let Some(next) = next else { return Some(value) };
            self.enter(node, next.to);
        }
    }
}
