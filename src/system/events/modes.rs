//! Gives each switch in the rates a mode, so that the rates are smooth until the solver changes it.
//!
//! `a < b`, `min(a, b)` and `abs(a - b)` all ask on which side of 0 the value `a - b` lies. They share
//! one switch, and each is rewritten to read its mode. Roundings and `%` read a switch whose mode is a
//! floor. What depends only on held values needs no switch, since it cannot change within a step.

use std::f64::consts::PI;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Binary, Effect, Graph, Level, Op, Slot, Term, Traits, Unary};
use crate::model::Dynamics;
use crate::schedule::Effects;
use crate::solver::adaptive::SwitchKind;

pub struct Switch {
    pub level: Level,
    pub value: Term,
    pub mode: Slot,
    pub kind: SwitchKind,
}

pub struct Modes<'g> {
    g: &'g Graph,
    /// By level, value, and whether the mode is a floor.
    switches: IndexMap<(Level, Term, bool), Switch>,
    rewritten: FxHashMap<(Level, Term), Term>,
    /// Whether a rewritten term changes within a step.
    moves: FxHashMap<Term, bool>,
    states: FxHashSet<Slot>,
    solutions: Rewriter,
    /// For each comparison: its switch, and whether it holds below and above that switch's surface.
    pub comparisons: FxHashMap<Term, (usize, [bool; 2])>,
    /// The terms that choose a number by such a comparison.
    pub choices: Vec<Term>,
    /// Stores that have each algebraic loop start from its present solution next time.
    pub warm_starts: Effects,
}

/// For whom the operands of a term are computed, if the term is for `level`.
pub fn level_within(g: &Graph, term: Term, level: Level) -> Level {
    match g.op(term) {
        Op::Column(group) => Some(group),
        Op::Solve(spec) => spec.level.filter(|_| g.has(term, Traits::AGENT)),
        _ => level,
    }
}

/// `x` and `rest`, if a quotient of these two operands is `rest * sign(x)`.
fn as_signed(g: &Graph, quotient: &[Term]) -> Option<(Term, Term)> {
    let (above, below) = (quotient[0], quotient[1]);
    if g.op(below) == Op::Unary(Unary::Abs) {
        let x = g.operand(below, 0);
        return Some((x, without_factor(g, above, x, 4)?));
    }
    Some((below, without_factor(g, above, g.unary(Unary::Abs, below), 4)?))
}

fn without_factor(g: &Graph, product: Term, factor: Term, depth: u32) -> Option<Term> {
    if product == factor {
        return Some(g.constant(1.0));
    }
    let within = |term| without_factor(g, term, factor, depth.checked_sub(1)?);
    match (g.op(product), &g.operands(product)[..]) {
        (Op::Unary(Unary::Negate), &[x]) => Some(g.neg(within(x)?)),
        (Op::Binary(Binary::Add), &[a, b]) if a == b => Some(g.mul(2.0, within(a)?)),
        (Op::Binary(Binary::Multiply), &[a, b]) => {
            within(a).map(|a| g.mul(a, b)).or_else(|| Some(g.mul(a, within(b)?)))
        }
        _ => None,
    }
}

impl<'g> Modes<'g> {
    pub fn new(g: &'g Graph, model: &Dynamics) -> Self {
        let moving = model.states.iter().map(|state| state.slot).chain([model.stage]);
        let mut rewritten = FxHashMap::default();
        // A table asks this to tell the end of a step from a row. With modes, both sides do.
        let levels = (0..model.group_sizes.len() as u32)
            .map(|group| Some(crate::ir::Group(group)))
            .chain([None]);
        rewritten.extend(levels.map(|level| ((level, g.lt(0.0, model.stage)), g.constant(1.0))));
        Self {
            g,
            switches: IndexMap::new(),
            rewritten,
            moves: moving.map(|slot| (g.load(slot), true)).collect(),
            states: model.states.iter().map(|state| state.slot).collect(),
            solutions: Rewriter::default(),
            comparisons: FxHashMap::default(),
            choices: Vec::new(),
            warm_starts: Vec::new(),
        }
    }

    /// The term as it reads modes.
    pub fn smooth(&mut self, level: Level, root: Term) -> Term {
        let g = self.g;
        let enter = |term| {
            let is_own = !matches!(g.op(term), Op::Column(_) | Op::Solve(_));
            is_own && g.has(term, Traits::VARYING) && !self.rewritten.contains_key(&(level, term))
        };
        for term in postorder(g, [root], enter) {
            if !self.rewritten.contains_key(&(level, term)) {
                let new =
                    if g.has(term, Traits::VARYING) { self.rewrite(level, term) } else { term };
                self.moves(new);
                self.rewritten.insert((level, term), new);
            }
        }
        self.rewritten[&(level, root)]
    }

    /// Operands come first, so this recurses only through the few terms that a rewrite has made.
    fn moves(&mut self, term: Term) -> bool {
        let g = self.g;
        if let Some(&known) =
            self.moves.get(&term).or((!g.has(term, Traits::VARYING)).then_some(&false))
        {
            return known;
        }
        let moves = matches!(g.op(term), Op::Unknown(_))
            || g.operands(term).into_iter().any(|operand| self.moves(operand));
        self.moves.insert(term, moves);
        moves
    }

    fn rewrite(&mut self, level: Level, term: Term) -> Term {
        let (g, op, within) = (self.g, self.g.op(term), level_within(self.g, term, level));
        let old = g.operands(term);
        let operand = |&operand: &Term| {
            self.rewritten
                .get(&(within, operand))
                .copied()
                .unwrap_or_else(|| self.smooth(within, operand))
        };
        let operands: Vec<_> = old.iter().map(operand).collect();
        g.origin.set(g.origin_of(term));
        if op == Op::Select && !g.is_truth(term) && self.comparisons.contains_key(&old[0]) {
            self.choices.push(term);
        }
        // A switch for each pair of agents would be too many, so error control must find those.
        let is_switched =
            !g.has(term, Traits::PAIR) && operands.iter().any(|&operand| self.moves(operand));
        let zero = g.constant(0.0);
        match (op, &operands[..]) {
            (Op::Solve(_), _) => self.rebuilt_loop(op, &operands),
            _ if !is_switched => g.make(op, &operands),
            (Op::Binary(op), &[a, b]) if op.gives_truth() && a != b => {
                let (switch, sign) = self.sign(level, a, b, SwitchKind::Sign);
                self.comparisons
                    .insert(term, (switch, [-sign, sign].map(|side| op.apply((side, 0.0)) != 0.0)));
                self.compare(op, (switch, sign))
            }
            (Op::Binary(op @ (Binary::Min | Binary::Max)), &[a, b]) if a != b => {
                let side = self.sign(level, a, b, SwitchKind::Corner);
                let is_less = self.compare(Binary::Less, side);
                if op == Binary::Min { g.select(is_less, a, b) } else { g.select(is_less, b, a) }
            }
            (Op::Unary(Unary::Abs), &[x]) => {
                let side = self.sign(level, x, zero, SwitchKind::Corner);
                g.select(self.compare(Binary::Less, side), g.neg(x), x)
            }
            // `k * v / abs(v)` is a common way to write a sign.
            (Op::Binary(Binary::Divide), _) if let Some((x, rest)) = as_signed(g, &old) => {
                let [x, rest] = [x, rest].map(|term| self.smooth(level, term));
                let side = self.sign(level, x, zero, SwitchKind::Sign);
                g.select(self.compare(Binary::Less, side), g.neg(rest), rest)
            }
            (Op::Unary(Unary::Floor), &[x]) => self.floor(level, x),
            (Op::Unary(Unary::Ceil), &[x]) => g.neg(self.floor(level, g.neg(x))),
            (Op::Unary(Unary::Round), &[x]) => {
                let side = self.sign(level, x, zero, SwitchKind::Corner);
                let sign = g.select(self.compare(Binary::Less, side), -1.0, 1.0);
                g.mul(sign, self.floor(level, g.add(g.mul(sign, x), 0.5)))
            }
            (Op::Binary(Binary::Remainder), &[a, b]) => {
                g.sub(a, g.mul(b, self.floor(level, g.div(a, b))))
            }
            _ => g.make(op, &operands),
        }
    }

    fn rebuilt_loop(&mut self, op: Op, operands: &[Term]) -> Term {
        let (g, count) = (self.g, operands.len() / 3);
        let job = g.make(op, operands);
        for (at, (&unknown, &start)) in operands.iter().zip(&operands[2 * count..]).enumerate() {
            if self.solutions.get(unknown).is_none() {
                self.solutions.set(unknown, g.output(job, at));
                let next = g.select(g.output(job, count), start, g.output(job, at));
                self.warm_starts.extend(
                    g.op(start).loaded().map(|slot| (g.level(slot), Effect::Store(slot, next))),
                );
            }
        }
        job
    }

    fn switch(&mut self, level: Level, value: Term, kind: SwitchKind) -> usize {
        let g = self.g;
        let level = level.filter(|_| g.has(value, Traits::AGENT | Traits::UNKNOWN));
        let entry = self.switches.entry((level, value, kind == SwitchKind::Floor));
        let index = entry.index();
        let switch = entry.or_insert_with(|| Switch { level, value, mode: g.slot(level), kind });
        if kind == SwitchKind::Sign {
            switch.kind = kind;
        }
        index
    }

    fn floor(&mut self, level: Level, value: Term) -> Term {
        let switch = self.switch(level, value, SwitchKind::Floor);
        self.g.load(self.switches[switch].mode)
    }

    /// The switch that tells the sign of `a - b`, and -1 if it tells that of `b - a`. Ways to write
    /// one surface are brought to one form, since two switches on it would have to share its sliding.
    fn sign(&mut self, level: Level, mut a: Term, mut b: Term, kind: SwitchKind) -> (usize, f64) {
        let (g, mut sign) = (self.g, 1.0);
        let is_zero = |term| g.literal(term) == Some(0.0);
        loop {
            if is_zero(a) || (!is_zero(b) && a > b) {
                (a, b, sign) = (b, a, -sign);
            }
            match (g.op(a), &g.operands(a)[..]) {
                _ if !is_zero(b) => break,
                (Op::Binary(Binary::Subtract), &[x, y]) => (a, b) = (x, y),
                (Op::Unary(Unary::Negate), &[x]) => (a, sign) = (x, -sign),
                _ => break,
            }
        }
        (self.switch(level, g.sub(a, b), kind), sign)
    }

    /// `a op b`, given the switch of `a - b`.
    fn compare(&self, op: Binary, (switch, sign): (usize, f64)) -> Term {
        let (g, mode) = (self.g, self.g.load(self.switches[switch].mode));
        if sign > 0.0 {
            g.binary(op, mode, g.constant(0.0))
        } else {
            g.binary(op, g.constant(0.0), mode)
        }
    }

    /// The operations under `roots` whose first operand follows the time, and no state.
    fn functions_of_time(&mut self, roots: Vec<Term>) -> Vec<Term> {
        let g = self.g;
        let enter = |term| g.has(term, Traits::VARYING) && !matches!(g.op(term), Op::Column(_));
        let (mut follows_states, mut found) = (FxHashSet::default(), Vec::new());
        for term in postorder(g, roots, enter) {
            let (op, operands) = (g.op(term), g.operands(term));
            if op.is_job()
                || g.has(term, Traits::UNKNOWN | Traits::PAIR)
                || op.loaded().is_some_and(|slot| self.states.contains(&slot))
                || operands.iter().any(|operand| follows_states.contains(operand))
            {
                follows_states.insert(term);
            } else if operands.first().is_some_and(|&operand| self.moves(operand)) {
                found.push(term);
            }
        }
        found
    }

    /// The angle of each sine and cosine of the time under `roots`. A step must sample each wave, or
    /// it could stride over all the peaks on which a diode conducts.
    pub fn waves(&mut self, roots: Vec<(Level, Term)>) -> IndexSet<(Level, Term)> {
        let (g, mut waves) = (self.g, IndexSet::new());
        for level in roots.iter().map(|root| root.0).collect::<IndexSet<_>>() {
            let own = roots.iter().filter(|root| root.0 == level).map(|root| root.1);
            let found = self.functions_of_time(own.collect()).into_iter();
            let found =
                found.filter(|&term| matches!(g.op(term), Op::Unary(Unary::Sin | Unary::Cos)));
            let angles = found.map(|wave| g.operand(wave, 0));
            waves
                .extend(angles.map(|angle| (level.filter(|_| g.has(angle, Traits::AGENT)), angle)));
        }
        waves
    }

    /// Whether a query or a wall under `roots` may change its answer within a step.
    pub fn hides_switches(&mut self, roots: Vec<Term>) -> bool {
        let g = self.g;
        let all = postorder(g, roots, |term| g.has(term, Traits::VARYING));
        all.into_iter()
            .any(|term| matches!(g.op(term), Op::Query(_) | Op::Site(_)) && self.moves(term))
    }

    /// Adds a switch at each turning point of a square or a wave of the time within a switch's value.
    /// Steps follow the states, so nothing else would keep them from striding over such a peak.
    fn add_turning_points(&mut self, level: Level) {
        let g = self.g;
        let own = self.switches.values().filter(|switch| switch.level == level);
        for term in self.functions_of_time(own.map(|switch| switch.value).collect()) {
            let (op, operands) = (g.op(term), g.operands(term));
            let x = operands[0];
            let mut corner = || _ = self.sign(level, x, g.constant(0.0), SwitchKind::Corner);
            match op {
                Op::Binary(Binary::Multiply) if x == operands[1] => corner(),
                Op::Binary(Binary::Power) | Op::Unary(Unary::Cosh) => corner(),
                Op::Unary(Unary::Cos) => _ = self.floor(level, g.div(x, PI)),
                Op::Unary(Unary::Sin) => _ = self.floor(level, g.add(g.div(x, PI), 0.5)),
                _ => {}
            }
        }
    }

    /// The switches, with the unknowns of loops in their values replaced by the solutions.
    pub fn finish(&mut self) -> Vec<Switch> {
        let g = self.g;
        let levels: IndexSet<_> = self.switches.values().map(|switch| switch.level).collect();
        levels.into_iter().for_each(|level| self.add_turning_points(level));
        let rule =
            |term| if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) };
        let switches = std::mem::take(&mut self.switches).into_values();
        switches
            .map(|switch| Switch { value: self.solutions.apply(g, switch.value, rule), ..switch })
            .collect()
    }
}

/// What `roots` read that keeps its value from row to row: the greatest terms that depend on none
/// of the `moving` slots. Also tells whether they read `stage` other than as part of the time.
pub fn held_inputs(
    g: &Graph,
    model: &Dynamics,
    roots: Vec<(Level, Term)>,
    moving: &FxHashSet<Slot>,
) -> (Vec<(Level, Term)>, bool) {
    let mut moves = FxHashSet::default();
    for term in postorder(g, roots.iter().map(|root| root.1), |term| g.has(term, Traits::VARYING)) {
        let is_source = g.op(term).loaded().is_some_and(|slot| moving.contains(&slot));
        let is_bound = g.has(term, Traits::PAIR | Traits::UNKNOWN);
        if is_source || is_bound || g.operands(term).iter().any(|operand| moves.contains(operand)) {
            moves.insert(term);
        }
    }
    let (mut waiting, mut seen, mut held) = (roots, FxHashSet::default(), Vec::new());
    let (time, mut reads_stage) = (g.add(model.row, model.stage), false);
    while let Some((level, term)) = waiting.pop() {
        let level = level.filter(|_| g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN));
        if !g.has(term, Traits::VARYING) || term == time || !seen.insert((level, term)) {
            continue;
        }
        reads_stage |= term == g.load(model.stage);
        if !moves.contains(&term) && !g.op(term).is_job() {
            held.push((level, term));
            continue;
        }
        let mut operands = g.operands(term);
        if let Op::Solve(_) = g.op(term) {
            // Where Newton's method starts is no input.
            operands.truncate(operands.len() / 3 * 2);
        }
        waiting.extend(operands.into_iter().map(|operand| (level_within(g, term, level), operand)));
    }
    (held, reads_stage)
}
