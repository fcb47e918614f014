//! Shows what each node of a tree does: for the status panel, coverage, drawings and the replay.

use super::Lowerer;
use super::watch::Watch;
use crate::ir::Level;
use crate::model::outline::{Nature, Outliner, Twig};
use crate::model::{Duty, Lane, Outcome, ShownId};
use crate::nodes::NodeId;

impl Lowerer<'_> {
    fn outliner(&self) -> Outliner<'_> {
        Outliner { design: self.design, sources: self.sources, has_inputs: self.wishes.nodes }
    }

    pub(super) fn lanes(&mut self, level: Level, root: NodeId) -> Vec<Lane> {
        let twigs = self.outliner().twigs(root);
        twigs.into_iter().map(|twig| self.lane(level, twig)).collect()
    }

    fn lane(&mut self, level: Level, twig: Twig) -> Lane {
        let latest = self.g.load(self.watch(twig.outer).latest);
        let value = self.code.returned.get(&twig.outer).cloned();
        let is_covered = self.wishes.coverage && twig.nature != Nature::Input;
        Lane {
            latest: self.show(level, latest),
            value: value.map_or(Vec::new(), |value| self.columns(level, "", &value)),
            duties: if is_covered { self.duties(level, &twig) } else { Vec::new() },
            twig,
        }
    }

    fn duties(&mut self, level: Level, twig: &Twig) -> Vec<(NodeId, Duty, ShownId)> {
        let (g, Watch { counts: [running, successes, failures, ..], .. }) =
            (self.g, self.watch(twig.outer));
        let (can_succeed, can_fail) = self.design.possible_ends(twig.outer);
        let own = [
            Some((Duty::Run, g.add(g.add(running, successes), failures))),
            can_succeed.then(|| (Duty::Succeed, g.load(successes))),
            can_fail.then(|| (Duty::Fail, g.load(failures))),
        ];
        let mut duties: Vec<_> =
            own.into_iter().flatten().map(|(duty, count)| (twig.node, duty, count)).collect();
        for arrow in self.outliner().arrows(twig.node) {
            duties.push((
                arrow.node,
                Duty::BeTaken,
                g.load(self.watch(arrow.node).counts[Outcome::Success as usize - 1]),
            ));
        }
        duties
            .into_iter()
            .map(|(node, duty, count)| (node, duty, self.show_lazily(level, count)))
            .collect()
    }
}
