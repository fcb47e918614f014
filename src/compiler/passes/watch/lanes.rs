//! Shows what each node of a tree does: for the status panel, coverage, drawings and the replay.

use rustc_hash::FxHashSet;

use super::Watcher;
use crate::compiler::lower::parts::node_slots::Watch;
use crate::compiler::model::{Lane, Obligation, Outcome, ShownId, TransitionLane};
use crate::ir::Level;
use crate::language::nodes::NodeId;
use crate::language::outline::{Nature, OutlineItem, Outliner};

impl Watcher<'_, '_> {
    fn outliner(&self) -> Outliner<'_> {
        Outliner {
            design: self.model.design,
            sources: self.model.sources,
            has_inputs: self.requests.nodes,
        }
    }

    pub(super) fn lanes(&mut self, level: Level, root: NodeId) -> Vec<Lane> {
        let outline = self.outliner().outline(root);
        let mut lanes: Vec<_> =
            outline.into_iter().map(|outlined| self.lane(level, outlined)).collect();
        if self.requests.reasons {
            self.add_reasons(level, &mut lanes);
        }
        lanes
    }

    pub(super) fn show_latest(&mut self, level: Level, node: NodeId) -> ShownId {
        let latest = self.model.g.load(self.watch(node).latest);
        self.model.dynamics.show(level, latest)
    }

    fn add_reasons(&mut self, level: Level, lanes: &mut [Lane]) {
        let mut shown_apart: FxHashSet<_> = lanes.iter().map(|lane| lane.outlined.outer).collect();
        for lane in lanes {
            let OutlineItem { outer, node, nature, .. } = lane.outlined;
            for arrow in self.outliner().arrows(node) {
                shown_apart.insert(arrow.node);
                lane.transitions.push(TransitionLane {
                    latest: self.show_latest(level, arrow.node),
                    decisions: self.decisions(level, arrow.node, &shown_apart),
                    arrow,
                });
            }
            if let Some(&end) = self.ends.get(&outer) {
                lane.latest_end = Some(self.model.dynamics.show(level, self.model.g.load(end)));
            }
            lane.decisions = self.decisions(level, outer, &shown_apart);
            if nature == Nature::Condition {
                lane.decisions.push(self.decision(level, "", node));
            }
        }
    }

    fn lane(&mut self, level: Level, outlined: OutlineItem) -> Lane {
        let value = self.returned.get(&outlined.outer).cloned();
        let is_covered = self.requests.coverage && outlined.nature != Nature::Input;
        Lane {
            latest: self.show_latest(level, outlined.outer),
            latest_end: None,
            decisions: Vec::new(),
            transitions: Vec::new(),
            value: value
                .map_or(Vec::new(), |value| self.model.columns().of_value(level, "", &value)),
            obligations: if is_covered { self.obligations(level, &outlined) } else { Vec::new() },
            outlined,
        }
    }

    fn obligations(
        &mut self,
        level: Level,
        outlined: &OutlineItem,
    ) -> Vec<(NodeId, Obligation, ShownId)> {
        let g = self.model.g;
        let Watch { counts: [running, successes, failures, ..], .. } = self.watch(outlined.outer);
        let (can_succeed, can_fail) = self.model.design.possible_ends(outlined.outer);
        let own = [
            Some((Obligation::Run, g.add(g.add(running, successes), failures))),
            can_succeed.then(|| (Obligation::Succeed, g.load(successes))),
            can_fail.then(|| (Obligation::Fail, g.load(failures))),
        ];
        let mut obligations: Vec<_> = own
            .into_iter()
            .flatten()
            .map(|(obligation, count)| (outlined.node, obligation, count))
            .collect();
        for arrow in self.outliner().arrows(outlined.node) {
            obligations.push((
                arrow.node,
                Obligation::BeTaken,
                g.load(self.watch(arrow.node).counts[Outcome::Success as usize - 1]),
            ));
        }
        obligations
            .into_iter()
            .map(|(node, obligation, count)| {
                (node, obligation, self.model.dynamics.show_lazily(level, count))
            })
            .collect()
    }
}
