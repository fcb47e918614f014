//! Replaces some terms everywhere in a graph.

use super::graph::Operands;
use super::{Graph, Op, Term};

/// What has become of each term.
pub struct Substitution {
    images: Vec<Term>,
}

impl Substitution {
    /// Replaces each term for which `rule` gives another, and builds those above it again.
    ///
    /// Operands have lower numbers than their readers. So one sweep is enough, and the rule can ask
    /// for the image of any operand. Wires and first values are brought up to date afterwards.
    pub fn apply(g: &Graph, mut rule: impl FnMut(&Self, Term) -> Option<Term>) -> Self {
        let outer_origin = g.origin.get();
        let terms = (0..g.term_count() as u32).map(Term);
        let slots = g.slots();
        let mut substitution = Self { images: Vec::with_capacity(terms.len()) };
        for term in terms.clone() {
            g.origin.set(g.origin_of(term));
            let image = rule(&substitution, term).unwrap_or_else(|| substitution.rebuilt(g, term));
            substitution.images.push(image);
        }
        g.origin.set(outer_origin);

        for wire in terms.filter(|&term| matches!(g.op(term), Op::Wire(_))) {
            if let Some(source) = g.source(wire) {
                g.connect(wire, substitution.of(source));
            }
        }
        for slot in slots {
            g.change_slot(slot, |info| {
                info.initial = info.initial.map(|term| substitution.of(term));
                if let Some(cells) = &mut info.first_cells {
                    *cells = cells.iter().map(|&term| substitution.of(term)).collect();
                }
            });
        }
        substitution
    }

    /// A term that was made after the sweep began stays as it is.
    pub fn of(&self, term: Term) -> Term {
        self.images.get(term.0 as usize).copied().unwrap_or(term)
    }

    /// The images of a term's operands.
    pub fn operands(&self, g: &Graph, term: Term) -> Operands {
        g.operands(term).into_iter().map(|operand| self.of(operand)).collect()
    }

    fn rebuilt(&self, g: &Graph, term: Term) -> Term {
        let operands = self.operands(g, term);
        if operands == g.operands(term) { term } else { g.make(g.op(term), &operands) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Storage;

    #[test]
    fn a_replacement_folds_and_reaches_wires_and_first_values() {
        let g = Graph::new();
        let flag = g.load(g.slot(None));
        let x = g.load(g.slot(None));
        let choice = g.select(flag, 7.0, x);
        let wire = g.wire();
        g.connect(wire, choice);
        let slot = g.slot_from(None, Storage::Changing, g.neg(choice));

        let done = Substitution::apply(&g, |_, term| (term == flag).then(|| g.constant(0.0)));
        assert_eq!(done.of(choice), x);
        assert_eq!(g.source(wire), Some(x));
        assert_eq!(g.initial(slot), Some(g.neg(x)));
    }
}
