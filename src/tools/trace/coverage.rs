//! What the nodes of trees never did, over any number of runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::compiler::model::Obligation;
use crate::runtime::sim::Run;

/// A node is known by where it is written, so scenarios that extend one model add up.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    file: PathBuf,
    start: u32,
    label: String,
}

#[derive(Default)]
pub struct Coverage(BTreeMap<Spot, (String, Vec<(Obligation, bool)>)>);

impl Coverage {
    /// The run must have been inspected.
    pub fn of(run: &Run) -> Self {
        let model = &run.model;
        let mut coverage = Self::default();
        let mut files = BTreeMap::new();
        for (level, seen) in model.design.levels().zip(&model.outputs.observables) {
            let obligations = seen
                .lanes
                .iter()
                .flat_map(|lane| lane.obligations.iter().map(move |obligation| (lane, obligation)));
            for (lane, &(node, obligation, count)) in obligations {
                let span = model.design.node(node).span;
                let file = files.entry(span.source).or_insert_with(|| {
                    let file = PathBuf::from(model.sources().name(span.source));
                    file.canonicalize().unwrap_or(file)
                });
                let label = if obligation == Obligation::BeTaken {
                    model.sources().excerpt(span, 70)
                } else {
                    lane.outlined.label()
                };
                let is_done =
                    (0..model.program.size(level)).any(|agent| run.get(count, agent) > 0.0);
                coverage.add(
                    Spot { file: file.clone(), start: span.start, label },
                    || model.sources().place(span),
                    vec![(obligation, is_done)],
                );
            }
        }
        coverage
    }

    fn add(
        &mut self,
        spot: Spot,
        place: impl FnOnce() -> String,
        obligations: Vec<(Obligation, bool)>,
    ) {
        let (_, known) = self.0.entry(spot).or_insert_with(|| (place(), Vec::new()));
        for (obligation, is_done) in obligations {
            match known.iter_mut().find(|entry| entry.0 == obligation) {
                Some(entry) => entry.1 |= is_done,
                None => known.push((obligation, is_done)),
            }
        }
    }

    pub fn absorb(&mut self, other: Coverage) {
        other
            .0
            .into_iter()
            .for_each(|(spot, (place, obligations))| self.add(spot, || place, obligations));
    }

    pub fn report(&self) -> String {
        let mut text = String::new();
        for (spot, (place, obligations)) in &self.0 {
            let missed: Vec<_> =
                obligations.iter().filter(|entry| !entry.1).map(|entry| entry.0).collect();
            let gap = match missed[..] {
                [] => continue,
                [Obligation::Run, ..] => "never ran",
                [Obligation::BeTaken, ..] => "never taken",
                [Obligation::Succeed] => "never succeeded",
                [Obligation::Fail] => "never failed",
                _ => "never finished",
            };
            text += &format!("{place}: {gap}: {}\n", spot.label);
        }
        let tally = |wanted: &[Obligation]| {
            let obligations: Vec<_> = self
                .0
                .values()
                .flat_map(|entry| &entry.1)
                .filter(|entry| wanted.contains(&entry.0))
                .collect();
            format!(
                "{} of {}",
                obligations.iter().filter(|entry| entry.1).count(),
                obligations.len()
            )
        };
        let [ran, ended, taken] = [
            &[Obligation::Run][..],
            &[Obligation::Succeed, Obligation::Fail],
            &[Obligation::BeTaken],
        ]
        .map(tally);
        text + &format!(
            "coverage: {ran} nodes ran, {ended} results seen, {taken} transitions taken\n"
        )
    }
}
