//! Finds in formulas where a feature may hide between the stages of a step.
//!
//! A step of RK4 looks at the rates at three times. A pulse between two of them, or a source that has
//! the same phase at all three, leaves no trace in the states. A *tripwire* is a value whose passing of 0,
//! or of a whole number, or whose haste, shows that a step may hold such a thing.

use std::f64::consts::TAU;
use std::mem::{Discriminant, discriminant};

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::motion::{Motion, Motions};
use super::rewriting::level_of;
use crate::ir::{Binary, Graph, Level, Op, Term, Unary};

/// A wave or a sawtooth is hasty if it goes through this share of its period in one step.
pub const HASTY_CYCLES: f64 = 0.3;
/// A staircase is hasty if it takes more than one stair.
const HASTY_STAIRS: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tripwire {
    /// The value passes 0. It is `is_lone` if it is the edge of a comparison of states: one of those shows
    /// in the stages, and only two can hide a pulse between them.
    Zero { is_lone: bool },
    /// The value passes a whole number.
    Whole,
    /// The value changes by more than this in one step.
    Haste(f64),
}

impl Tripwire {
    /// What must be kept of the value, to tell later whether it has tripped.
    pub fn kept(self, g: &Graph, value: Term) -> Term {
        match self {
            Self::Zero { .. } => g.lt(0.0, value),
            Self::Whole => g.floor(value),
            Self::Haste(_) => value,
        }
    }

    pub fn has_tripped(self, g: &Graph, kept_before: Term, kept_now: Term) -> Term {
        match self {
            Self::Haste(most) => g.lt(most, g.abs(g.sub(kept_now, kept_before))),
            _ => g.ne(kept_now, kept_before),
        }
    }

    /// For how many rows it cannot trip, if its value changes by at most `change` in each.
    pub fn quiet_rows(self, g: &Graph, value: Term, change: Term) -> Term {
        match self {
            Self::Zero { .. } => g.div(g.abs(value), change),
            Self::Whole => {
                let fraction = g.sub(value, g.floor(value));
                g.div(g.min(fraction, g.sub(1.0, fraction)), change)
            }
            Self::Haste(most) => g.select(g.le(change, most), f64::INFINITY, 0.0),
        }
    }
}

/// A tripwire, with the value that it watches and for whom that is computed.
#[derive(Clone, Copy)]
pub struct Watched {
    pub level: Level,
    pub value: Term,
    pub tripwire: Tripwire,
}

/// The sharpest thing that reads a term.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reader {
    Smooth,
    Corner,
    Comparison,
}

/// How closely the functions of the states are watched. Those of the time always are.
#[derive(Clone, Copy)]
pub enum Watch {
    /// Only for haste. In a crowd, somebody is at an edge all the time.
    Loosely,
    /// Also for edges, and for turning points under this reader or a sharper one.
    Under(Reader),
}

pub struct Finder<'g, 'm> {
    g: &'g Graph,
    motions: &'m mut Motions<'g>,
    /// By level, value, and the sort of tripwire.
    found: IndexMap<(Level, Term, Discriminant<Tripwire>), Tripwire>,
}

impl<'g, 'm> Finder<'g, 'm> {
    pub fn new(g: &'g Graph, motions: &'m mut Motions<'g>) -> Self {
        Self { g, motions, found: IndexMap::new() }
    }

    pub fn finish(self) -> Vec<Watched> {
        let watched = |((level, value, _), tripwire)| Watched { level, value, tripwire };
        self.found.into_iter().map(watched).collect()
    }

    pub fn search(&mut self, level: Level, roots: &[Term], watch: Watch) {
        let g = self.g;
        let mut seen = FxHashSet::default();
        let mut waiting: Vec<_> = roots.iter().map(|&root| (root, Reader::Smooth)).collect();
        while let Some((term, reader)) = waiting.pop() {
            let op = g.op(term);
            if op.is_job() || !self.motions.moves(term) || !seen.insert((term, reader)) {
                continue;
            }
            let own = match op {
                Op::Binary(op) if op.gives_truth() => Reader::Comparison,
                Op::Binary(Binary::Min | Binary::Max) => Reader::Corner,
                _ => Reader::Smooth,
            };
            let mut operands = g.operands(term);
            let is_in_table = |term: &Term| matches!(g.op(*term), Op::LoadAt(_));
            if own == Reader::Comparison && operands.iter().any(is_in_table) {
                // The search of a table tells no more than the index that it finds.
                operands.retain(|operand| !is_in_table(operand));
            } else {
                self.inspect(level, term, reader, watch);
            }
            waiting.extend(operands.into_iter().map(|operand| (operand, reader.max(own))));
        }
    }

    fn inspect(&mut self, level: Level, term: Term, reader: Reader, watch: Watch) {
        let g = self.g;
        let is_timed = self.motions.of(term) != Motion::Driven;
        let is_close = is_timed || matches!(watch, Watch::Under(least) if reader >= least);
        let zero = g.constant(0.0);
        match (g.op(term), &g.operands(term)[..]) {
            (Op::Binary(op), &[a, b]) if op.gives_truth() => {
                if is_timed || matches!(watch, Watch::Under(_)) {
                    self.add_edge(level, a, b, !is_timed);
                }
            }
            // The bounds of a `clamp` are no turning point.
            (Op::Binary(Binary::Min | Binary::Max), &[a, b])
                if is_timed || (is_close && self.motions.moves(a) && self.motions.moves(b)) =>
            {
                self.add_edge(level, a, b, false);
            }
            (Op::Unary(Unary::Abs), &[x]) if is_close => self.add_edge(level, x, zero, false),
            (Op::Binary(Binary::Remainder), &[a, b]) => {
                let tripwire =
                    if is_close { Tripwire::Whole } else { Tripwire::Haste(HASTY_CYCLES) };
                self.add(level, g.div(a, b), tripwire);
            }
            (Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round) | Op::LoadAt(_), &[x])
                if is_timed =>
            {
                self.add(level, self.without_offset(x), Tripwire::Haste(HASTY_STAIRS));
            }
            (Op::Unary(Unary::Sin | Unary::Cos), &[angle]) => {
                self.add(level, g.mul(angle, 1.0 / TAU), Tripwire::Haste(HASTY_CYCLES));
                if is_close && reader != Reader::Smooth {
                    self.add(level, self.motions.crests(term), Tripwire::Whole);
                }
            }
            _ => {
                let mut centres = Vec::from_iter(self.motions.centre(term));
                if !is_timed && is_close && reader == Reader::Comparison {
                    centres.extend(self.motions.base(term));
                }
                if level.is_none() {
                    centres.extend(self.motions.bell_centres(term));
                }
                for centre in centres {
                    self.add_edge(level, centre, zero, false);
                }
            }
        }
    }

    /// A table reads the cells on both sides of a place, whose indices are in the same haste.
    fn without_offset(&self, index: Term) -> Term {
        match (self.g.op(index), &self.g.operands(index)[..]) {
            (Op::Binary(Binary::Add), &[base, offset]) if self.g.literal(offset).is_some() => base,
            _ => index,
        }
    }

    fn add(&mut self, level: Level, value: Term, tripwire: Tripwire) {
        let level = level_of(self.g, level, value);
        let known = self.found.entry((level, value, discriminant(&tripwire))).or_insert(tripwire);
        if tripwire == (Tripwire::Zero { is_lone: false }) {
            *known = tripwire;
        }
    }

    /// The value that is 0 where `a` equals `b`, in one form for both orders.
    fn add_edge(&mut self, level: Level, a: Term, b: Term, is_lone: bool) {
        let g = self.g;
        if a != b && ![a, b].iter().any(|&side| g.literal(side).is_some_and(f64::is_infinite)) {
            self.add(level, g.sub(a.max(b), a.min(b)), Tripwire::Zero { is_lone });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_of_a_state_is_watched_at_its_middle_and_a_plain_rate_not_at_all() {
        let g = &Graph::new();
        let state = g.slot(None);
        let motions = &mut Motions::of_time(g, g.slot(None));
        motions.add_driven(state);
        let offset = g.sub(state, 3.0);
        let mut found = |rate, watch| {
            let mut finder = Finder::new(g, motions);
            finder.search(None, &[rate], watch);
            finder.finish().iter().map(|watched| watched.tripwire).collect::<Vec<_>>()
        };
        let closely = Watch::Under(Reader::Corner);
        let edge_and_middle = [Tripwire::Zero { is_lone: true }, Tripwire::Zero { is_lone: false }];
        assert_eq!(found(g.lt(g.abs(offset), 0.1), closely), edge_and_middle);
        assert_eq!(found(g.lt(g.mul(offset, offset), 0.1), closely), edge_and_middle);
        assert_eq!(found(g.lt(g.abs(offset), 0.1), Watch::Loosely), []);
        assert_eq!(found(g.mul(offset, g.abs(offset)), closely), []);
        assert_eq!(found(g.min(g.max(offset, 0.0), g.constant(1.0)), closely), []);
    }
}
