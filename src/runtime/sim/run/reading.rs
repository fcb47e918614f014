//! Reads the values of the present row.

use super::Run;
use crate::compiler::model::{Column, Observables, Outcome, ShownId};
use crate::foundation::syntax::number::rounded;

impl Run {
    /// A lazy value needs [`Run::inspect`] first.
    #[inline]
    pub fn get(&self, value: ShownId, agent: usize) -> f64 {
        self.machine.get(self.model.system.shown[value.0], agent)
    }

    /// What a node did on the latest tick of a tree that ticks every `period` rows.
    pub fn outcome(&self, latest: ShownId, agent: usize, period: f64) -> Option<Outcome> {
        let last_tick = (self.row() / period).floor() * period;
        let code = self.get(latest, agent) - last_tick * Outcome::SPAN;
        Outcome::ALL.get((code as usize).checked_sub(1)?).copied()
    }

    /// A float, a symbol or the first `most` elements of a vector, as people read them.
    pub fn brief(&self, columns: &[Column], agent: usize, digits: usize, most: usize) -> String {
        let one = |column: &Column| match self.get(column.value, agent) {
            symbol if column.is_symbol => self.model.symbol(symbol).to_owned(),
            number => rounded(number, digits),
        };
        let mut all: Vec<_> = columns.iter().take(most).map(one).collect();
        if columns.len() > most {
            all.push("…".into());
        }
        if all.len() == 1 { all.concat() } else { format!("[{}]", all.join(", ")) }
    }

    pub fn shut_doors(&self) -> crate::numerics::floor::Shut {
        match self.model.outputs.shut_doors {
            Some(shut) => self.get(shut, 0) as u64,
            None => 0,
        }
    }

    #[inline]
    pub fn is_active(&self, seen: &Observables, agent: usize) -> bool {
        seen.active.is_none_or(|active| self.get(active, agent) != 0.0)
    }
}
