//! Gives each switch in the rates a mode, so that the rates are smooth until the solver changes it.
//!
//! `a < b`, `min(a, b)` and `abs(a - b)` all ask on which side of 0 the value `a - b` lies. They share
//! one switch, and each is rewritten to read its mode. Roundings and `%` read a switch whose mode is a
//! floor. What depends only on held values needs no switch, since it cannot change within a step.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::sliding::{Choice, as_signed, mix};
use crate::compiler::model::Dynamics;
use crate::compiler::schedule::Effects;
use crate::compiler::system::motion::{Motion, Motions};
use crate::compiler::system::rewriting::level_of;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Binary, Effect, Graph, Group, Level, Op, Slot, Term, Traits, Unary};
use crate::numerics::solver::adaptive::SwitchKind;

/// A term, and for whom it is computed.
pub type Root = (Level, Term);

pub struct Switch {
    pub level: Level,
    pub value: Term,
    pub mode: Slot,
    /// Where the solver puts its equivalent control, if any term reads that.
    pub control: Option<Slot>,
    pub kind: SwitchKind,
}

/// A switch that tells the sign of a difference, or of its negative.
#[derive(Clone, Copy)]
struct Sign {
    switch: usize,
    is_negated: bool,
}

/// A comparison's switch, and whether it holds below and above that switch's surface.
#[derive(Clone, Copy)]
struct Comparison {
    switch: usize,
    holds: [bool; 2],
}

pub struct Modes<'g> {
    g: &'g Graph,
    pub motions: Motions<'g>,
    /// By level, value, and whether the mode is a floor.
    switches: IndexMap<(Level, Term, bool), Switch>,
    rewritten: FxHashMap<Root, Term>,
    /// The terms on which a rate depends in a way that is not linear.
    nonlinear: FxHashSet<Term>,
    solutions: Rewriter,
    comparisons: FxHashMap<Term, Comparison>,
    pub choices: Vec<Choice>,
    /// Stores that have each algebraic loop start from its present solution next time.
    pub warm_starts: Effects,
}

/// For whom the operands of a term are computed, if the term is for `level`.
pub fn level_within(g: &Graph, term: Term, level: Level) -> Level {
    match g.op(term) {
        Op::Column(group) => Some(group),
        Op::Solve(spec) => level_of(g, spec.level, term),
        _ => level,
    }
}

impl<'g> Modes<'g> {
    pub fn new(g: &'g Graph, model: &Dynamics, nonlinear: FxHashSet<Term>) -> Self {
        // A table asks this to tell the end of a step from a row. With modes, both sides do.
        let is_within_step = g.lt(0.0, model.stage);
        let groups = (0..model.group_sizes.len() as u32).map(|group| Some(Group(group)));
        let rewritten =
            groups.chain([None]).map(|level| ((level, is_within_step), g.constant(1.0)));
        Self {
            g,
            motions: Motions::new(g, model),
            switches: IndexMap::new(),
            rewritten: rewritten.collect(),
            nonlinear,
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
                self.rewritten.insert((level, term), new);
            }
        }
        self.rewritten[&(level, root)]
    }

    /// One operation as it reads modes, over operands that already do.
    fn rewrite(&mut self, level: Level, term: Term) -> Term {
        let g = self.g;
        let op = g.op(term);
        let within = level_within(g, term, level);
        let old = g.operands(term);
        let operand = |&operand: &Term| match self.rewritten.get(&(within, operand)) {
            Some(&known) => known,
            None => self.smooth(within, operand),
        };
        let operands: SmallVec<[Term; 3]> = old.iter().map(operand).collect();
        g.origin.set(g.origin_of(term));
        if let Some(choice) = self.as_choice(term) {
            return self.add_choice(level, choice, g.make(op, &operands));
        }
        // A switch for each pair of agents would be too many, so error control must find those.
        let is_switched = !g.has(term, Traits::PAIR)
            && operands.iter().any(|&operand| self.motions.moves(operand));
        let zero = g.constant(0.0);
        match (op, &operands[..]) {
            (Op::Solve(_), _) => self.rebuilt_loop(op, &operands),
            _ if !is_switched && operands[..] == old[..] => term,
            _ if !is_switched => g.make(op, &operands),
            (Op::Binary(op), &[a, b]) if op.gives_truth() && a != b => {
                let sign = self.sign(level, a, b, SwitchKind::Sign);
                let holds = sign.sides([-1.0, 1.0]).map(|side| op.apply((side, 0.0)) != 0.0);
                self.comparisons.insert(term, Comparison { switch: sign.switch, holds });
                self.compare(op, sign)
            }
            (Op::Binary(op @ (Binary::Min | Binary::Max)), &[a, b]) if a != b => {
                let sign = self.sign(level, a, b, SwitchKind::Corner);
                let is_less = self.compare(Binary::Less, sign);
                if op == Binary::Min { g.select(is_less, a, b) } else { g.select(is_less, b, a) }
            }
            (Op::Unary(Unary::Abs), &[x]) => {
                let sign = self.sign(level, x, zero, SwitchKind::Corner);
                g.select(self.compare(Binary::Less, sign), g.neg(x), x)
            }
            // `k * v / abs(v)` is a common way to write a sign.
            (Op::Binary(Binary::Divide), _) if let Some((x, size)) = as_signed(g, &old) => {
                let [x, smooth_size] = [x, size].map(|term| self.smooth(level, term));
                let sign = self.sign(level, x, zero, SwitchKind::Sign);
                let is_negative = self.compare(Binary::Less, sign);
                let sides = sign.sides([g.neg(size), size]);
                let by_mode = g.select(is_negative, g.neg(smooth_size), smooth_size);
                self.add_choice(level, Choice { term, switch: sign.switch, sides }, by_mode)
            }
            (Op::Unary(Unary::Floor), &[x]) => self.floor(level, x),
            (Op::Unary(Unary::Ceil), &[x]) => g.neg(self.floor(level, g.neg(x))),
            (Op::Unary(Unary::Round), &[x]) => {
                let sign = self.sign(level, x, zero, SwitchKind::Corner);
                let sign = g.select(self.compare(Binary::Less, sign), -1.0, 1.0);
                g.mul(sign, self.floor(level, g.add(g.mul(sign, x), 0.5)))
            }
            (Op::Binary(Binary::Remainder), &[a, b]) => {
                g.sub(a, g.mul(b, self.floor(level, g.div(a, b))))
            }
            _ => g.make(op, &operands),
        }
    }

    /// The comparison by which a term chooses.
    fn chooser(&self, term: Term) -> Option<Comparison> {
        if self.g.op(term) != Op::Select {
            return None;
        }
        self.comparisons.get(&self.g.operand(term, 0)).copied()
    }

    /// The choice that a term is, if it picks one of two numbers by a comparison.
    pub fn as_choice(&self, term: Term) -> Option<Choice> {
        if self.g.is_truth(term) {
            return None;
        }
        let switch = self.chooser(term)?.switch;
        // `sign` asks its one switch twice.
        let on_side = |side: usize| {
            let mut chosen = term;
            while let Some(inner) = self.chooser(chosen).filter(|inner| inner.switch == switch) {
                chosen = self.g.operand(chosen, if inner.holds[side] { 1 } else { 2 });
            }
            chosen
        };
        Some(Choice { term, switch, sides: [0, 1].map(on_side) })
    }

    /// The choice that a term is if it reckons with a comparison as a number, as `100 * (x < 0)` does.
    pub fn as_weighted(&self, term: Term) -> Option<Choice> {
        use Binary::{Add, Divide, Multiply, Subtract};
        let g = self.g;
        let op = g.op(term);
        if !matches!(op, Op::Binary(Add | Subtract | Multiply | Divide)) || g.is_truth(term) {
            return None;
        }
        let operands = g.operands(term);
        let switch = operands.iter().find_map(|operand| self.comparisons.get(operand))?.switch;
        let on_side = |side: usize| {
            let fixed = |operand: &Term| match self.comparisons.get(operand) {
                Some(it) if it.switch == switch => g.constant(f64::from(it.holds[side])),
                _ => *operand,
            };
            g.make(op, &operands.iter().map(fixed).collect::<Vec<_>>())
        };
        Some(Choice { term, switch, sides: [0, 1].map(on_side) })
    }

    /// What a choice gives: `by_mode`, unless the states slide and it must be the equivalent control.
    fn add_choice(&mut self, level: Level, choice: Choice, by_mode: Term) -> Term {
        let g = self.g;
        self.choices.push(choice);
        let switch = &mut self.switches[choice.switch];
        if !self.nonlinear.contains(&choice.term) || self.motions.of(switch.value) != Motion::Driven
        {
            return by_mode;
        }
        let control = *switch.control.get_or_insert_with(|| g.slot(switch.level));
        self.motions.add_driven(control);
        let sides = choice.sides.map(|side| self.smooth(level, side));
        g.select(control, mix(g, control, sides), by_mode)
    }

    /// Makes an algebraic loop anew, and notes its solutions and where it is to start from next.
    fn rebuilt_loop(&mut self, op: Op, operands: &[Term]) -> Term {
        let g = self.g;
        let count = operands.len() / 3;
        let job = g.make(op, operands);
        for (at, (&unknown, &start)) in operands.iter().zip(&operands[2 * count..]).enumerate() {
            if self.solutions.get(unknown).is_some() {
                continue;
            }
            self.solutions.set(unknown, g.output(job, at));
            if let Some(slot) = g.op(start).loaded() {
                let next = g.select(g.output(job, count), start, g.output(job, at));
                self.warm_starts.push((g.level(slot), Effect::Store(slot, next)));
            }
        }
        job
    }

    /// The index of the switch on a value. A comparison and a corner on one surface share theirs.
    fn switch(&mut self, level: Level, value: Term, kind: SwitchKind) -> usize {
        let g = self.g;
        let level = if g.has(value, Traits::AGENT | Traits::UNKNOWN) { level } else { None };
        let entry = self.switches.entry((level, value, kind == SwitchKind::Floor));
        let index = entry.index();
        let new = || Switch { level, value, mode: g.slot(level), control: None, kind };
        let switch = entry.or_insert_with(new);
        if kind == SwitchKind::Sign {
            switch.kind = kind;
        }
        index
    }

    fn floor(&mut self, level: Level, value: Term) -> Term {
        let switch = self.switch(level, value, SwitchKind::Floor);
        self.g.load(self.switches[switch].mode)
    }

    /// Has a step end where a smooth value passes through 0.
    pub fn add_zero(&mut self, level: Level, value: Term) {
        if self.motions.moves(value) {
            self.sign(level, value, self.g.constant(0.0), SwitchKind::Corner);
        }
    }

    /// The switch for the sign of `a - b`. Ways to write one surface are brought to one form, since two
    /// switches on it would have to share its sliding.
    fn sign(&mut self, level: Level, mut a: Term, mut b: Term, kind: SwitchKind) -> Sign {
        let g = self.g;
        let is_zero = |term| g.literal(term) == Some(0.0);
        let mut is_negated = false;
        loop {
            if is_zero(a) || (!is_zero(b) && a > b) {
                std::mem::swap(&mut a, &mut b);
                is_negated = !is_negated;
            }
            match (g.op(a), &g.operands(a)[..]) {
                _ if !is_zero(b) => break,
                (Op::Binary(Binary::Subtract), &[x, y]) => [a, b] = [x, y],
                (Op::Unary(Unary::Negate), &[x]) => {
                    a = x;
                    is_negated = !is_negated;
                }
                _ => break,
            }
        }
        Sign { switch: self.switch(level, g.sub(a, b), kind), is_negated }
    }

    /// `a op b`, given the sign of `a - b`.
    fn compare(&self, op: Binary, sign: Sign) -> Term {
        let mode = self.g.load(self.switches[sign.switch].mode);
        let [left, right] = sign.sides([mode, self.g.constant(0.0)]);
        self.g.binary(op, left, right)
    }

    /// Adds a switch at the peak of each pulse or bell curve in the `rates`, and at each turning point of
    /// a square or a wave of the time in a switch's value. Steps follow the states, so nothing else
    /// would keep them from striding over such a peak.
    fn add_peaks(&mut self, rates: &[Root]) {
        let g = self.g;
        let values: Vec<_> = self.switches.values().map(|it| (it.level, it.value)).collect();
        for (level, term) in self.motions.functions_of_time(&values) {
            let operand = g.operand(term, 0);
            if let Some(half_turns) = self.motions.half_turns(term) {
                self.floor(level, half_turns);
            } else if term == g.mul(operand, operand)
                || matches!(g.op(term), Op::Binary(Binary::Power) | Op::Unary(Unary::Cosh))
            {
                self.add_zero(level, operand);
            }
        }
        if self.motions.may_hide_pulses(&rates.iter().map(|rate| rate.1).collect::<Vec<_>>()) {
            for (level, term) in self.motions.functions_of_time(rates) {
                if let Some(centre) = self.motions.centre(term) {
                    self.add_zero(level, centre);
                }
            }
            let own = rates.iter().filter(|rate| rate.0.is_none()).map(|rate| rate.1);
            let enter = |term| g.has(term, Traits::VARYING) && !g.op(term).is_job();
            for term in postorder(g, own, enter) {
                if !g.has(term, Traits::AGENT | Traits::UNKNOWN) {
                    for centre in self.motions.bell_centres(term) {
                        self.add_zero(None, centre);
                    }
                }
            }
        }
    }

    /// A smooth term, with the unknowns of loops replaced by their solutions.
    fn solved(&mut self, root: Term) -> Term {
        let g = self.g;
        self.solutions.apply(g, root, |term| {
            if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) }
        })
    }

    /// All switches, once the smooth `rates` and all else have been rewritten.
    pub fn finish(&mut self, rates: &[Root]) -> Vec<Switch> {
        self.add_peaks(rates);
        let switches = std::mem::take(&mut self.switches).into_values();
        switches.map(|switch| Switch { value: self.solved(switch.value), ..switch }).collect()
    }
}

impl Sign {
    /// Two things in the order of the switch's sides, given them in that of the difference's.
    fn sides<T>(self, [first, second]: [T; 2]) -> [T; 2] {
        if self.is_negated { [second, first] } else { [first, second] }
    }
}
