//! Reads a random draw back from its term, which is `random(random(random(seed, key), number), row)`.

use super::{Binary, Graph, Op, Term};

pub struct DrawTerms {
    pub key: f64,
    /// Its place among the draws that its node makes on a row.
    pub number: Term,
    /// It is -1 in a first value.
    pub row: Term,
}

impl DrawTerms {
    /// An agent or a goal adds a level around the number, which is passed over.
    pub fn of(g: &Graph, term: Term) -> Option<Self> {
        let random =
            |term: Term| Some(term).filter(|&term| g.op(term) == Op::Binary(Binary::Random));
        let levels: Vec<_> =
            std::iter::successors(random(term), |&it| random(g.operand(it, 0))).collect();
        let [_, .., numbered, keyed] = levels[..] else { return None };
        let key = g.literal(g.operand(keyed, 1))?;
        Some(Self { key, number: g.operand(numbered, 1), row: g.operand(term, 1) })
    }
}
