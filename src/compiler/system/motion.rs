//! Tells how a term changes within a step.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::rewriting::{level_of, varying_terms};
use crate::compiler::model::Dynamics;
use crate::ir::walk::postorder;
use crate::ir::{Binary, Fold, Graph, Level, Op, SiteOp, Slot, Term, Traits, Unary, elements};

/// Each is a special case of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    /// Only rows and events change it.
    Held,
    /// It is a straight line in the time, or a sawtooth.
    Ramp,
    /// It follows the time, and no state.
    Timed,
    /// It follows the states.
    Driven,
}

pub struct Motions<'g> {
    g: &'g Graph,
    known: FxHashMap<Term, Motion>,
}

impl<'g> Motions<'g> {
    pub fn new(g: &'g Graph, model: &Dynamics) -> Self {
        let mut motions = Self::of_time(g, model.stage);
        for state in &model.continuous.states {
            motions.add_driven(state.slot);
        }
        for delay in &model.continuous.between_rows.delays {
            motions.add_driven(delay.value);
        }
        motions
    }

    /// Where nothing moves but the share of the step that has gone by.
    pub fn of_time(g: &'g Graph, stage: Slot) -> Self {
        Self { g, known: [(g.load(stage), Motion::Ramp)].into_iter().collect() }
    }

    /// Tells of a slot that the solver changes within a step.
    pub fn add_driven(&mut self, slot: Slot) {
        self.known.insert(self.g.load(slot), Motion::Driven);
    }

    pub fn moves(&mut self, term: Term) -> bool {
        self.of(term) != Motion::Held
    }

    pub fn of(&mut self, root: Term) -> Motion {
        let g = self.g;
        if let Some(&known) = self.known.get(&root) {
            return known;
        }
        let is_new = |term| g.has(term, Traits::VARYING) && !self.known.contains_key(&term);
        for term in postorder(g, [root], is_new) {
            if !self.known.contains_key(&term) {
                let motion =
                    if g.has(term, Traits::VARYING) { self.join(term) } else { Motion::Held };
                self.known.insert(term, motion);
            }
        }
        self.known[&root]
    }

    /// The motion of a term whose operands' are known.
    fn join(&self, term: Term) -> Motion {
        use Binary::{Add, Divide, Multiply, Remainder, Subtract};
        let g = self.g;
        let operands: SmallVec<[Motion; 3]> =
            g.operands(term).iter().map(|operand| self.known[operand]).collect();
        let most = operands.iter().copied().max().unwrap_or(Motion::Held);
        match (g.op(term), &operands[..]) {
            (Op::Unknown(_), _) => Motion::Driven,
            _ if most == Motion::Held => most,
            (op, _) if op.is_job() => Motion::Driven,
            (Op::Binary(Add | Subtract) | Op::Unary(Unary::Negate), _)
            | (Op::Binary(Multiply | Divide | Remainder), [_, Motion::Held])
            | (Op::Binary(Multiply) | Op::Select, [Motion::Held, ..]) => most,
            _ => most.max(Motion::Timed),
        }
    }

    /// What is raised, if the term is a square or another power.
    pub fn base(&self, term: Term) -> Option<Term> {
        match (self.g.op(term), &self.g.operands(term)[..]) {
            (Op::Binary(Binary::Multiply), &[a, b]) if a == b => Some(a),
            (Op::Binary(Binary::Power), &[base, _]) => Some(base),
            _ => None,
        }
    }

    /// The operand of a function of the time that peaks, or is steepest, where that operand is 0.
    pub fn centre(&mut self, term: Term) -> Option<Term> {
        use Unary::{Atan, Cosh, Exp, Tanh};
        let operand = match self.g.op(term) {
            Op::Unary(Atan | Cosh | Exp | Tanh) => self.g.operand(term, 0),
            _ => self.base(term)?,
        };
        if self.of(operand) == Motion::Ramp { Some(operand) } else { None }
    }

    /// If the term is a bell curve of the states, such as `exp(-(x / w)^2)`: what is 0 at its top.
    pub fn bell_centres(&mut self, term: Term) -> Vec<Term> {
        use Binary::{Add, Divide, Multiply, Subtract};
        let g = self.g;
        if g.op(term) != Op::Unary(Unary::Exp) || self.of(term) != Motion::Driven {
            return Vec::new();
        }
        let mut centres = Vec::new();
        let mut seen = FxHashSet::default();
        let mut waiting = vec![g.operand(term, 0)];
        while let Some(part) = waiting.pop() {
            if self.of(part) != Motion::Driven || !seen.insert(part) {
                continue;
            }
            match (self.base(part), g.op(part)) {
                (Some(base), _) => centres.push(base),
                (_, Op::Unary(Unary::Abs)) => centres.push(g.operand(part, 0)),
                (_, Op::Unary(Unary::Negate) | Op::Binary(Add | Subtract | Multiply | Divide)) => {
                    waiting.extend(g.operands(part));
                }
                _ => {}
            }
        }
        centres
    }

    /// A number that is whole at each crest and trough of a sine or a cosine.
    pub fn crests(&self, wave: Term) -> Term {
        let g = self.g;
        let half_turns = g.div(g.operand(wave, 0), std::f64::consts::PI);
        if g.op(wave) == Op::Unary(Unary::Sin) { g.add(half_turns, 0.5) } else { half_turns }
    }

    /// The same, if this is a sine or a cosine of the time.
    pub fn half_turns(&mut self, term: Term) -> Option<Term> {
        let is_wave = matches!(self.g.op(term), Op::Unary(Unary::Sin | Unary::Cos));
        if is_wave && self.of(term) == Motion::Timed { Some(self.crests(term)) } else { None }
    }

    /// The functions of the time alone under `roots`, each with its level.
    pub fn functions_of_time(&mut self, roots: &[(Level, Term)]) -> Vec<(Level, Term)> {
        let g = self.g;
        let enter = |term| g.has(term, Traits::VARYING) && !matches!(g.op(term), Op::Column(_));
        let levels: IndexSet<_> = roots.iter().map(|&(level, _)| level).collect();
        let mut found = Vec::new();
        for level in levels {
            let own = roots.iter().filter(|root| root.0 == level).map(|&(_, term)| term);
            for term in postorder(g, own, enter) {
                if self.of(term) == Motion::Timed && !g.has(term, Traits::PAIR) {
                    found.push((level_of(g, level, term), term));
                }
            }
        }
        found
    }

    /// The terms under `roots` that move, operands first. A plain sum is left out, since it is as smooth
    /// as what it adds up.
    fn moving(&mut self, roots: &[Term]) -> Vec<Term> {
        let g = self.g;
        let mut all = varying_terms(g, roots.iter().copied());
        all.retain(|&term| self.moves(term) && !is_plain_sum(g, term));
        all
    }

    /// Whether a term that moves can rise and fall between two stages, as a polynomial cannot.
    fn may_pulse(&mut self, term: Term) -> bool {
        match self.g.op(term) {
            Op::Binary(Binary::Divide) => self.moves(self.g.operand(term, 1)),
            Op::Column(_) | Op::Array(_) => false,
            op => op.is_slow(),
        }
    }

    /// Whether that holds for any part of the `rates`.
    pub fn may_hide_pulses(&mut self, rates: &[Term]) -> bool {
        self.moving(rates).into_iter().any(|term| self.may_pulse(term))
    }

    /// The same, where steps sample each sine and cosine of a steady frequency.
    pub fn may_hide_pulses_beside_waves(&mut self, roots: &[Term]) -> bool {
        let g = self.g;
        self.moving(roots).into_iter().any(|term| {
            let is_wave = matches!(g.op(term), Op::Unary(Unary::Sin | Unary::Cos))
                && self.of(g.operand(term, 0)) == Motion::Ramp;
            !is_wave && self.may_pulse(term)
        })
    }

    /// Whether the `rates` ask a query or a wall, which may change its answer within a step.
    pub fn asks_neighbours(&mut self, rates: &[Term]) -> bool {
        let g = self.g;
        self.moving(rates).into_iter().any(|term| matches!(g.op(term), Op::Query(_) | Op::Site(_)))
    }

    /// Whether the `rates` follow a route, or look for who is ahead. Both switch all the time.
    pub fn steers(&mut self, rates: &[Term]) -> bool {
        let g = self.g;
        self.moving(rates).into_iter().any(|term| match g.op(term) {
            Op::Query(spec) => spec.has_strip,
            op => matches!(op, Op::Site(SiteOp::Heading | SiteOp::HeadingToPoint)),
        })
    }

    /// Whether the `rates` compare the time with two moments, between which a window may lie.
    pub fn has_window_of_time(&mut self, rates: &[Term]) -> bool {
        let mut edges = 0;
        for term in self.moving(rates) {
            let is_comparison = matches!(self.g.op(term), Op::Binary(op) if op.gives_truth());
            if is_comparison && self.of(term) != Motion::Driven {
                edges += self.edges_of(term);
            }
        }
        edges >= 2
    }

    /// How often a comparison of the time can flip within a short while.
    fn edges_of(&mut self, comparison: Term) -> usize {
        let mut edges = 0;
        for side in self.g.operands(comparison) {
            edges += match self.g.op(side) {
                // That is a table, which looks for its place.
                Op::LoadAt(_) | Op::Load(_) if self.moves(side) => return 0,
                Op::Unary(Unary::Abs) | Op::Binary(Binary::Remainder) => 2,
                _ => usize::from(self.of(side) == Motion::Ramp),
            };
        }
        edges
    }

    /// Whether the `rates` may jump where no switch tells of it: in a query, or at the 0 of a direction.
    pub fn may_jump_unseen(&mut self, rates: &[Term]) -> bool {
        let g = self.g;
        self.moving(rates).into_iter().any(|term| match g.op(term) {
            Op::Binary(Binary::Divide) => g.op(g.operand(term, 1)) == Op::Unary(Unary::Sqrt),
            op => matches!(op, Op::Query(_) | Op::Site(_) | Op::Binary(Binary::Atan2)),
        })
    }
}

/// The most by which a function of the time can change from one row to the next, as a constant: its
/// Lipschitz constant. The jumps of a sawtooth do not count. `rows` is the time, counted in rows.
pub fn greatest_change(g: &Graph, root: Term, rows: Term) -> Option<Term> {
    use Binary::{Add, Divide, Max, Min, Multiply, Remainder, Subtract};
    use Unary::{Abs, Atan, Cos, Negate, Sin, Tanh};
    let is_constant = |term| !g.has(term, Traits::VARYING);
    let mut bounds = FxHashMap::default();
    for term in postorder(g, [root], |term| !is_constant(term) && term != rows) {
        let bound = match (g.op(term), &g.operands(term)[..]) {
            _ if term == rows => g.constant(1.0),
            _ if is_constant(term) => g.constant(0.0),
            (Op::Unary(Negate | Abs | Sin | Cos | Tanh | Atan), &[x]) => bounds[&x],
            (Op::Binary(Add | Subtract), &[a, b]) => g.add(bounds[&a], bounds[&b]),
            (Op::Binary(Min | Max), &[a, b]) => g.max(bounds[&a], bounds[&b]),
            (Op::Binary(Multiply), &[a, b]) if is_constant(a) => g.mul(g.abs(a), bounds[&b]),
            (Op::Binary(Multiply), &[a, b]) if is_constant(b) => g.mul(g.abs(b), bounds[&a]),
            (Op::Binary(Divide), &[a, b]) if is_constant(b) => g.div(bounds[&a], g.abs(b)),
            (Op::Binary(Remainder), &[a, b]) if is_constant(b) => bounds[&a],
            _ => return None,
        };
        bounds.insert(term, bound);
    }
    Some(bounds[&root])
}

/// Whether the `rates` are polynomials with constant coefficients in the `inputs` and in their sines.
/// Such rates have no edge and no steep part, so they cannot change their character between two steps.
pub fn are_gentle(g: &Graph, rates: &[Term], inputs: &FxHashSet<Slot>) -> bool {
    use Binary::{Add, Divide, Multiply, Power, Subtract};
    const HIGHEST_POWER: f64 = 4.0;
    let is_constant = |term| !g.has(term, Traits::VARYING);
    let is_small_power =
        |power: f64| power.fract() == 0.0 && (0.0..=HIGHEST_POWER).contains(&power);
    varying_terms(g, rates.iter().copied()).into_iter().all(|term| match g.op(term) {
        _ if is_constant(term) => true,
        Op::Load(slot) => inputs.contains(&slot),
        Op::Binary(Add | Subtract | Multiply) => true,
        Op::Unary(Unary::Negate | Unary::Sin | Unary::Cos) => true,
        Op::Binary(Divide) | Op::Across => is_constant(g.operand(term, 1)),
        Op::Binary(Power) => g.literal(g.operand(term, 1)).is_some_and(is_small_power),
        Op::Select => is_constant(g.operand(term, 0)),
        Op::Query(_) => is_plain_sum(g, term),
        Op::Column(_) | Op::Array(_) | Op::Grid { .. } | Op::Other | Op::Output(_) => true,
        _ => false,
    })
}

/// Whether a term is a query that only adds up whole columns.
fn is_plain_sum(g: &Graph, term: Term) -> bool {
    let Op::Query(spec) = g.op(term) else { return false };
    let values = &g.operands(term)[spec.head_len()..];
    spec.fold == Fold::Sum
        && elements::reduced_group(g, term).is_some()
        && values.iter().all(|&value| g.op(value) == Op::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clamped_wave_has_a_greatest_change_and_a_chirp_has_none() {
        let g = &Graph::new();
        let rows = g.add(g.slot(None), g.slot(None));
        let time = g.div(rows, 8.0);
        let wave = g.clamp(g.mul(-3.0, g.sin(g.mul(time, 4.0))), -1.0, 1.0);
        assert_eq!(greatest_change(g, g.add(wave, time), rows), Some(g.constant(1.625)));
        assert_eq!(greatest_change(g, g.sin(g.mul(time, time)), rows), None);
    }

    #[test]
    fn a_corner_a_pole_or_a_held_value_is_not_gentle() {
        let g = &Graph::new();
        let state = g.slot(None);
        let is_gentle = |rate| are_gentle(g, &[rate], &FxHashSet::from_iter([state]));
        assert!(is_gentle(g.div(g.mul(state, g.sin(state)), 3.0)));
        assert!(!is_gentle(g.abs(state)));
        assert!(!is_gentle(g.div(3.0, state)));
        assert!(!is_gentle(g.add(state, g.slot(None))));
    }

    #[test]
    fn a_term_moves_as_its_liveliest_part_does() {
        let g = &Graph::new();
        let slots = [(); 3].map(|()| g.slot(None));
        let mut motions = Motions::of_time(g, slots[0]);
        motions.add_driven(slots[1]);
        let [time, state, held] = slots.map(|slot| g.load(slot));
        let ramp = g.div(g.sub(time, held), 3.0);
        let gust = g.mul(ramp, ramp);
        let terms = [g.sin(held), ramp, gust, g.add(gust, state)];
        let expected = [Motion::Held, Motion::Ramp, Motion::Timed, Motion::Driven];
        assert_eq!(terms.map(|term| motions.of(term)), expected);
        assert_eq!(motions.centre(gust), Some(ramp));
        assert_eq!(motions.centre(g.mul(state, state)), None);
        assert!(!motions.may_hide_pulses(&[g.mul(gust, state)]));
        assert!(motions.may_hide_pulses(&[g.div(1.0, g.add(1.0, gust))]));
    }
}
