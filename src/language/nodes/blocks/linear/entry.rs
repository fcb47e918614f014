//! Arithmetic on the entries of a matrix, which are numbers if they are known, and otherwise terms.
//!
//! Both give the same bits. So one algorithm serves a constant matrix, which it works out at load
//! without filling the graph, and a varying one, for which it writes code.

use crate::ir::{Binary, Graph, Operand, Term};

#[derive(Clone, Copy)]
pub enum MatrixEntry {
    Known(f64),
    Varying(Term),
}

use MatrixEntry::{Known, Varying};

impl Operand for MatrixEntry {
    fn term(self, g: &Graph) -> Term {
        match self {
            Known(number) => g.constant(number),
            Varying(term) => term,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Arithmetic<'g> {
    pub g: &'g Graph,
    /// Whether products with a known 0 are left out. That may change the sign of a zero.
    pub skips_zeros: bool,
}

impl Arithmetic<'_> {
    pub fn apply(self, op: Binary, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        match (a, b) {
            (Known(a), Known(b)) => Known(op.apply((a, b))),
            _ => Varying(self.g.binary(op, a.term(self.g), b.term(self.g))),
        }
    }

    pub fn mul(self, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        self.apply(Binary::Multiply, a, b)
    }

    pub fn div(self, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        self.apply(Binary::Divide, a, b)
    }

    /// `from - factor * x`.
    pub fn deduct(self, from: MatrixEntry, factor: MatrixEntry, x: MatrixEntry) -> MatrixEntry {
        if self.skips(factor) {
            return from;
        }
        self.apply(Binary::Subtract, from, self.mul(factor, x))
    }

    pub fn skips(self, factor: MatrixEntry) -> bool {
        self.skips_zeros && matches!(factor, Known(0.0))
    }

    pub fn outweighs(self, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        self.apply(Binary::Outweighs, a, b)
    }

    /// The one that is further from 0, with its sign.
    pub fn heavier(self, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        self.select(self.outweighs(b, a), b, a)
    }

    pub fn select(
        self,
        when: MatrixEntry,
        then: MatrixEntry,
        otherwise: MatrixEntry,
    ) -> MatrixEntry {
        match when {
            Known(0.0) => otherwise,
            Known(_) => then,
            Varying(when) => Varying(self.g.select(when, then, otherwise)),
        }
    }

    pub fn swap_if(self, when: MatrixEntry, all: &mut [MatrixEntry], i: usize, j: usize) {
        (all[i], all[j]) = (self.select(when, all[j], all[i]), self.select(when, all[i], all[j]));
    }
}
