//! Small rewrites and tests of terms that several passes share.

use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Graph, Level, Term, Traits};

/// Puts terms in the place of others that change during a run, such as the loads of states.
pub struct Substitution<'g> {
    g: &'g Graph,
    rewriter: Rewriter,
}

impl<'g> Substitution<'g> {
    pub fn new(g: &'g Graph) -> Self {
        Self { g, rewriter: Rewriter::default() }
    }

    pub fn of(g: &'g Graph, from: Term, to: Term) -> Self {
        let mut substitution = Self::new(g);
        substitution.set(from, to);
        substitution
    }

    /// It has no effect on what `apply` has rewritten already.
    pub fn set(&mut self, from: Term, to: Term) {
        self.rewriter.set(from, to);
    }

    pub fn apply(&mut self, root: Term) -> Term {
        let g = self.g;
        self.rewriter.apply(g, root, |term| {
            if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) }
        })
    }
}

/// The terms under `roots`, operands first, down to those that never change.
pub fn varying_terms(g: &Graph, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
    postorder(g, roots, |term| g.has(term, Traits::VARYING))
}

/// For whom a term that is read at `level` must be computed: for the model, if all agents share it.
pub fn level_of(g: &Graph, level: Level, term: Term) -> Level {
    if g.has(term, Traits::AGENT) { level } else { None }
}

/// Whether a term is the same in every run: it reads nothing but tables.
pub fn is_fixed(g: &Graph, term: Term) -> bool {
    let may_differ = |part| g.op(part).loaded().is_some_and(|slot| g.info(slot).data.is_none());
    !g.has(term, Traits::VARYING) && !postorder(g, [term], |_| true).into_iter().any(may_differ)
}
