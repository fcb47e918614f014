//! What the nodes of trees never did, over any number of runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::Duty;
use crate::sim::Run;

/// A node is known by where it is written, so scenarios that extend one model add up.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    file: PathBuf,
    start: u32,
    label: String,
}

#[derive(Default)]
pub struct Coverage(BTreeMap<Spot, (String, Vec<(Duty, bool)>)>);

impl Coverage {
    /// The run must have been inspected.
    pub fn of(run: &Run) -> Self {
        let (model, mut coverage) = (&run.model, Self::default());
        let mut files = BTreeMap::new();
        for (level, seen) in model.design.levels().zip(&model.outputs.seen) {
            let duties =
                seen.lanes.iter().flat_map(|lane| lane.duties.iter().map(move |duty| (lane, duty)));
            for (lane, &(node, duty, count)) in duties {
                let span = model.design.node(node).span;
                let file = files.entry(span.source).or_insert_with(|| {
                    let file = PathBuf::from(model.sources().name(span.source));
                    file.canonicalize().unwrap_or(file)
                });
                let label = if duty == Duty::BeTaken {
                    model.sources().excerpt(span, 70)
                } else {
                    lane.twig.label()
                };
                let is_done =
                    (0..model.program.size(level)).any(|agent| run.get(count, agent) > 0.0);
                coverage.add(
                    Spot { file: file.clone(), start: span.start, label },
                    || model.sources().place(span),
                    vec![(duty, is_done)],
                );
            }
        }
        coverage
    }

    fn add(&mut self, spot: Spot, place: impl FnOnce() -> String, duties: Vec<(Duty, bool)>) {
        let (_, known) = self.0.entry(spot).or_insert_with(|| (place(), Vec::new()));
        for (duty, is_done) in duties {
            match known.iter_mut().find(|entry| entry.0 == duty) {
                Some(entry) => entry.1 |= is_done,
                None => known.push((duty, is_done)),
            }
        }
    }

    pub fn absorb(&mut self, other: Coverage) {
        other.0.into_iter().for_each(|(spot, (place, duties))| self.add(spot, || place, duties));
    }

    pub fn report(&self) -> String {
        let mut text = String::new();
        for (spot, (place, duties)) in &self.0 {
            let missed: Vec<_> =
                duties.iter().filter(|entry| !entry.1).map(|entry| entry.0).collect();
            let gap = match missed[..] {
                [] => continue,
                [Duty::Run, ..] => "never ran",
                [Duty::BeTaken, ..] => "never taken",
                [Duty::Succeed] => "never succeeded",
                [Duty::Fail] => "never failed",
                _ => "never finished",
            };
            text += &format!("{place}: {gap}: {}\n", spot.label);
        }
        let tally = |wanted: &[Duty]| {
            let duties: Vec<_> = self
                .0
                .values()
                .flat_map(|entry| &entry.1)
                .filter(|entry| wanted.contains(&entry.0))
                .collect();
            format!("{} of {}", duties.iter().filter(|entry| entry.1).count(), duties.len())
        };
        let [ran, ended, taken] =
            [&[Duty::Run][..], &[Duty::Succeed, Duty::Fail], &[Duty::BeTaken]].map(tally);
        text + &format!(
            "coverage: {ran} nodes ran, {ended} results seen, {taken} transitions taken\n"
        )
    }
}
