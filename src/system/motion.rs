//! Tells how a term changes within a step.

use rustc_hash::FxHashMap;

use crate::ir::walk::postorder;
use crate::ir::{Binary, Graph, Op, Slot, Term, Traits, Unary};
use crate::model::Dynamics;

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
        let mut motions = Self { g, known: FxHashMap::default() };
        motions.known.insert(g.load(model.stage), Motion::Ramp);
        model.states.iter().for_each(|state| motions.add_driven(state.slot));
        model.between_rows.delays.iter().for_each(|delay| motions.add_driven(delay.value));
        motions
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
        let operands: Vec<_> = g.operands(term).iter().map(|operand| self.known[operand]).collect();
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

    /// The operand of a function of the time that peaks, or is steepest, where that operand is 0.
    pub fn centre(&mut self, term: Term) -> Option<Term> {
        use Unary::{Atan, Cosh, Exp, Tanh};
        let operand = self.g.try_operand(term, 0)?;
        let is_centred = match self.g.op(term) {
            Op::Binary(Binary::Multiply) => operand == self.g.operand(term, 1),
            op => matches!(op, Op::Binary(Binary::Power) | Op::Unary(Atan | Cosh | Exp | Tanh)),
        };
        (is_centred && self.of(operand) == Motion::Ramp).then_some(operand)
    }

    /// A number that is whole at each crest and trough, if this is a sine or a cosine of the time.
    pub fn half_turns(&mut self, term: Term) -> Option<Term> {
        let g = self.g;
        let Op::Unary(op @ (Unary::Sin | Unary::Cos)) = g.op(term) else { return None };
        let half_turns = g.div(g.operand(term, 0), std::f64::consts::PI);
        let shifted = if op == Unary::Sin { g.add(half_turns, 0.5) } else { half_turns };
        (self.of(term) == Motion::Timed).then_some(shifted)
    }

    /// The terms under `roots` that move, operands first.
    fn moving(&mut self, roots: &[Term]) -> Vec<Term> {
        let g = self.g;
        let mut all = postorder(g, roots.iter().copied(), |term| g.has(term, Traits::VARYING));
        all.retain(|&term| self.moves(term));
        all
    }

    /// Whether the `rates` can rise and fall between two stages, as a polynomial cannot.
    pub fn may_hide_pulses(&mut self, rates: &[Term]) -> bool {
        let g = self.g;
        self.moving(rates).into_iter().any(|term| match g.op(term) {
            Op::Binary(Binary::Divide) => self.moves(g.operand(term, 1)),
            Op::Column(_) | Op::Array(_) => false,
            op => op.is_slow(),
        })
    }

    /// Whether the `rates` ask a query or a wall, which may change its answer within a step.
    pub fn asks_neighbours(&mut self, rates: &[Term]) -> bool {
        let g = self.g;
        self.moving(rates).into_iter().any(|term| matches!(g.op(term), Op::Query(_) | Op::Site(_)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_moves_as_its_liveliest_part_does() {
        let g = &Graph::new();
        let [time, state, held] = [(); 3].map(|()| g.load(g.slot(None)));
        let known = [(time, Motion::Ramp), (state, Motion::Driven)];
        let mut motions = Motions { g, known: known.into_iter().collect() };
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
