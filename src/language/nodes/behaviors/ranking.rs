//! Hands out a node's children by rank: the highest first, and the earlier of two that are equal.
//!
//! A few children are scanned. Among many, the next one is found in a tournament tree (Knuth, The
//! Art of Computer Programming, 5.2.3), which is two arrays and a loop in the IR.

use crate::ir::{Effect, Label, Slot, SlotInfo, Statement, Storage, Term};
use crate::language::nodes::{Behavior, LoopBound};

/// Up to this many children, looking at all of them is quicker than a tournament.
const MOST_SCANNED: usize = 16;

/// A child as it enters the ranking.
pub struct Entrant {
    pub rank: Term,
    pub takes_part: Term,
}

/// What a scan keeps of a child.
pub struct Candidate {
    rank: Slot,
    is_waiting: Slot,
}

/// The children that have not had their turn yet.
pub enum Ranking {
    Scan(Vec<Candidate>),
    Tournament(Tournament),
}

/// A tournament tree. Cell 1 is the final, and cell `i` holds the winner of `2 * i` and `2 * i + 1`.
/// Children are numbered from 1 here, so that 0 is nobody.
pub struct Tournament {
    count: usize,
    ranks: Slot,
    winners: Slot,
}

impl Ranking {
    pub fn new(b: &Behavior, count: usize) -> Self {
        if count <= MOST_SCANNED {
            return Self::Scan(
                (0..count).map(|_| Candidate { rank: b.slot(), is_waiting: b.slot() }).collect(),
            );
        }
        let array = |len| {
            b.g.add_slot(SlotInfo { len, ..SlotInfo::new(b.model.level(), Storage::Changing) })
        };
        let ranks = array(count + 1);
        let winners = array(2 * count.next_power_of_two());
        Self::Tournament(Tournament { count, ranks, winners })
    }

    /// Starts anew. Gives the index of the next child, or their number if none is left.
    /// A jump to `again` asks for the one after it.
    pub fn start(&self, b: &mut Behavior, entrants: Vec<Entrant>, again: Label) -> Term {
        let g = b.g;
        let waiting = match self {
            Self::Scan(waiting) => waiting,
            Self::Tournament(tournament) => return tournament.start(b, entrants, again),
        };
        let mut stores = Vec::new();
        for (candidate, entrant) in waiting.iter().zip(entrants) {
            stores.push((candidate.rank, entrant.rank));
            stores.push((candidate.is_waiting, entrant.takes_part));
        }
        b.set_all(stores);
        let passes = waiting.len() + 1;
        b.model.code().bound_loop(LoopBound { heads: vec![again], passes, idle: Vec::new() });
        b.place(again);
        let mut best = g.constant(waiting.len() as f64);
        let mut highest = g.constant(f64::NEG_INFINITY);
        for (index, &Candidate { rank, is_waiting }) in waiting.iter().enumerate().rev() {
            let wins = g.and(is_waiting, g.le(highest, rank));
            best = g.select(wins, index as f64, best);
            highest = g.select(wins, rank, highest);
        }
        best
    }

    /// Notes that a child has its turn.
    pub fn visit(&self, b: &mut Behavior, index: usize) {
        // A tournament's winner stays in the final until the next one is asked for.
        if let Self::Scan(waiting) = self {
            b.set(waiting[index].is_waiting, 0.0);
        }
    }
}

impl Tournament {
    fn start(&self, b: &mut Behavior, entrants: Vec<Entrant>, again: Label) -> Term {
        let g = b.g;
        let Self { count, ranks, winners } = *self;
        // The cell of the last match. The children's own cells follow it.
        let last = count.next_power_of_two() as f64 - 1.0;
        let store = |array, index, value| Effect::StoreAt { array, index, value };
        for (index, Entrant { rank, takes_part }) in entrants.into_iter().enumerate() {
            let number = g.constant(index as f64 + 1.0);
            b.model.code().emit(Statement::Do(vec![
                store(ranks, number, rank),
                store(winners, g.add(last, number), g.select(takes_part, number, 0.0)),
            ]));
        }
        let cell = b.local();
        let done = b.label();
        b.set(cell, last);
        self.play(b, cell, g.sub(cell, 1.0), done);

        // Only the matches that the winner was in are played again.
        b.place(again);
        let winner = g.load_at(winners, 1.0);
        let own = g.add(last, winner);
        let parent = |cell| g.floor(g.mul(cell, 0.5));
        let leave = store(winners, own, g.constant(0.0));
        b.model.code().emit(Statement::Do(vec![leave, Effect::Store(cell, parent(own))]));
        self.play(b, cell, parent(g.load(cell)), done);

        b.place(done);
        g.select(winner, g.sub(winner, 1.0), count as f64)
    }

    /// Plays the match in `cell`, and then that in `next`, until the final is over.
    fn play(&self, b: &mut Behavior, cell: Slot, next: Term, done: Label) {
        let g = b.g;
        let top = b.label();
        let left = b.local();
        let right = b.local();
        b.place(top);
        let first = g.add(cell, cell);
        let player = |index| g.load_at(self.winners, index);
        b.set_all([(left, player(first)), (right, player(g.add(first, 1.0)))]);
        let rank = |child| g.load_at(self.ranks, child);
        let better = g.select(g.le(rank(right), rank(left)), left, right);
        // Against nobody, a child wins without a match.
        let value = g.select(g.min(left, right), better, g.max(left, right));
        let won = Effect::StoreAt { array: self.winners, index: g.load(cell), value };
        b.model.code().emit(Statement::Do(vec![won, Effect::Store(cell, next)]));
        b.branch(cell, top, done);
    }
}
