//! What the nodes of trees never did, over any number of runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::compiler::model::Obligation;
use crate::runtime::sim::Run;

/// The text of a transition is cut to this length.
const LONGEST_LABEL: usize = 70;

/// A node is known by where it is written, so scenarios that extend one model add up.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    file: PathBuf,
    start: u32,
    label: String,
}

/// What is known of one node or transition.
struct Record {
    /// Its file and line, as the user is told.
    place: String,
    /// What it ought to have done, and whether it has.
    obligations: Vec<(Obligation, bool)>,
}

impl Record {
    fn note(&mut self, obligation: Obligation, is_done: bool) {
        match self.obligations.iter_mut().find(|(own, _)| *own == obligation) {
            Some((_, was_done)) => *was_done |= is_done,
            None => self.obligations.push((obligation, is_done)),
        }
    }

    fn gap(&self) -> Option<&'static str> {
        let missed = self.obligations.iter().filter(|(_, is_done)| !is_done);
        match missed.map(|&(obligation, _)| obligation).collect::<Vec<_>>()[..] {
            [] => None,
            [Obligation::Run, ..] => Some("never ran"),
            [Obligation::BeTaken, ..] => Some("never taken"),
            [Obligation::Succeed] => Some("never succeeded"),
            [Obligation::Fail] => Some("never failed"),
            _ => Some("never finished"),
        }
    }
}

#[derive(Default)]
pub struct Coverage(BTreeMap<Spot, Record>);

impl Coverage {
    /// The run must have been inspected.
    pub fn of(run: &Run) -> Self {
        let model = &run.model;
        let sources = model.sources();
        let mut coverage = Self::default();
        let mut files = BTreeMap::new();
        for (level, observables) in model.design.levels().zip(&model.outputs.observables) {
            for lane in &observables.lanes {
                for &(node, obligation, count) in &lane.obligations {
                    let span = model.design.node(node).span;
                    let file = files.entry(span.source).or_insert_with(|| {
                        let file = PathBuf::from(sources.name(span.source));
                        file.canonicalize().unwrap_or(file)
                    });
                    let label = if obligation == Obligation::BeTaken {
                        sources.excerpt(span, LONGEST_LABEL)
                    } else {
                        lane.outlined.label()
                    };
                    let mut agents = 0..model.program.size(level);
                    let is_done = agents.any(|agent| run.get(count, agent) > 0.0);
                    let spot = Spot { file: file.clone(), start: span.start, label };
                    coverage.record(spot, || sources.place(span)).note(obligation, is_done);
                }
            }
        }
        coverage
    }

    fn record(&mut self, spot: Spot, place: impl FnOnce() -> String) -> &mut Record {
        self.0.entry(spot).or_insert_with(|| Record { place: place(), obligations: Vec::new() })
    }

    pub fn absorb(&mut self, other: Coverage) {
        for (spot, Record { place, obligations }) in other.0 {
            let own = self.record(spot, || place);
            for (obligation, is_done) in obligations {
                own.note(obligation, is_done);
            }
        }
    }

    /// As in `3 of 4`.
    fn tally(&self, wanted: &[Obligation]) -> String {
        let mut all = 0;
        let mut done = 0;
        for (obligation, is_done) in self.0.values().flat_map(|record| &record.obligations) {
            if wanted.contains(obligation) {
                all += 1;
                done += usize::from(*is_done);
            }
        }
        format!("{done} of {all}")
    }

    pub fn report(&self) -> String {
        let mut text = String::new();
        for (spot, record) in &self.0 {
            if let Some(gap) = record.gap() {
                text += &format!("{}: {gap}: {}\n", record.place, spot.label);
            }
        }
        let ran = self.tally(&[Obligation::Run]);
        let ended = self.tally(&[Obligation::Succeed, Obligation::Fail]);
        let taken = self.tally(&[Obligation::BeTaken]);
        format!(
            "{text}coverage: {ran} nodes ran, {ended} results seen, {taken} transitions taken\n"
        )
    }
}
