//! Moves formulas of params out of the run.

use rustc_hash::FxHashMap;

use super::Body;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Graph, Level, Slot, SlotInfo, Storage, Term, Traits};

/// Returns the new slots, each with its formula.
pub fn constants(g: &Graph, bodies: &mut [Body]) -> Vec<(Slot, Term)> {
    let mut constants = Vec::new();
    let mut rewriters = FxHashMap::<Level, Rewriter>::default();
    for body in bodies.iter_mut().filter(|body| !body.is_cold) {
        let rewriter = rewriters.entry(body.level).or_default();
        let mut rule = |term| {
            let is_own = g.has(term, Traits::AGENT);
            // A column costs memory, which only a slow formula repays.
            if g.has(term, Traits::VARYING)
                || g.is_leaf(term)
                || (is_own && !g.has(term, Traits::SLOW))
            {
                return Step::Rebuild;
            }
            g.origin.set(g.origin_of(term));
            let level = if is_own { body.level } else { None };
            let slot = g.called("constant", g.add_slot(SlotInfo::new(level, Storage::Constant)));
            constants.push((slot, term));
            Step::Become(g.load(slot))
        };
        for statement in &mut body.statements {
            statement.rewrite(|term| rewriter.apply(g, term, &mut rule));
        }
    }
    constants
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Statement;

    #[test]
    fn the_greatest_formula_of_params_is_computed_once() {
        let g = Graph::new();
        let param = g.slot_from(None, Storage::Constant, 2.0);
        let state = g.slot(None);
        let gain = g.sqrt(g.add(param, 1.0));
        let statements = vec![Statement::store(state, g.mul(gain, state))];
        let mut bodies = [Body { statements, ..Body::default() }];
        let [(slot, formula)] = constants(&g, &mut bodies)[..] else {
            panic!("one slot is enough")
        };
        assert_eq!(formula, gain);
        assert!(bodies[0].statements[0].terms().eq([g.mul(slot, state)]));
    }
}
