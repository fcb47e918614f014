//! Counts the agents that come out on the far side of a segment, or that are removed on it.

use super::Lowerer;
use super::floor::PlacedGroup;
use super::floor::whole_laps;
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Fold, Graph, Term};

type PointTerms = [Term; 2];

/// A place this near to the line is on it, since steps that should end there are rounded.
const ON_LINE: f64 = 1e-9;

// Each agent has a stage, which is 0 while it is away. Saved states hold these numbers.
const PRESENT: f64 = 1.0;
const COUNTED: f64 = 2.0;
/// An agent that stands on the line has this stage, plus the side that it came from: 1 or -1.
const WAITING: f64 = 4.0;

/// Above 0 if a point is to the left of the line from `a` to `b`.
fn side(g: &Graph, [a, b]: [PointTerms; 2], point: PointTerms) -> Term {
    g.sub(
        g.mul(g.sub(b[0], a[0]), g.sub(point[1], a[1])),
        g.mul(g.sub(b[1], a[1]), g.sub(point[0], a[0])),
    )
}

/// What one step does to a segment.
struct LineStep {
    /// The side of its line on which the agent last was before the step: 1, -1, or 0 if on neither.
    came_from: Term,
    ends_on_line: Term,
    /// It has come from one side, and ends on the segment itself.
    reaches: Term,
    crosses: Term,
}

impl LineStep {
    fn of(
        g: &Graph,
        segment @ [p, q]: [PointTerms; 2],
        step: [PointTerms; 2],
        stage: Term,
    ) -> Self {
        let extent = g.add(g.abs(g.sub(q[0], p[0])), g.abs(g.sub(q[1], p[1])));
        let margin = g.mul(ON_LINE, extent);
        let [before, after] = step.map(|place| {
            let side = side(g, segment, place);
            g.sub(g.lt(margin, side), g.lt(side, g.neg(margin)))
        });
        let remembered = g.select(g.lt(COUNTED, stage), g.sub(stage, WAITING), 0.0);
        let came_from = g.select(before, before, remembered);
        let is_between_ends = g.le(g.mul(side(g, step, p), side(g, step, q)), 0.0);
        let along = |end: PointTerms| {
            g.sum(
                [0, 1].map(|axis| g.mul(g.sub(step[1][axis], end[axis]), g.sub(q[axis], p[axis]))),
            )
        };
        let ends_beside = g.and(g.le(g.neg(margin), along(p)), g.le(along(q), margin));
        Self {
            came_from,
            reaches: g.and(g.and(came_from, g.not(after)), ends_beside),
            ends_on_line: g.not(after),
            crosses: g.and(g.lt(g.mul(came_from, after), 0.0), is_between_ends),
        }
    }
}

impl Lowerer<'_> {
    /// On a joined floor a step is seen from beside the segment: once where it ends, and once where it starts.
    fn line_step(&self, segment: [PointTerms; 2], step: [PointTerms; 2], stage: Term) -> LineStep {
        let g = self.g;
        let Some((axis, [low, high])) = self.site.plan.seam() else {
            return LineStep::of(g, segment, step, stage);
        };
        let middle = g.mul(0.5, g.add(segment[0][axis], segment[1][axis]));
        let brought_near = |mut place: PointTerms, other: Term| {
            place[axis] = g.sub(place[axis], whole_laps(g, g.sub(place[axis], other), high - low));
            place
        };
        let [at_start, at_end] = step.map(|anchor| {
            let anchor = brought_near(anchor, middle)[axis];
            LineStep::of(g, segment, step.map(|place| brought_near(place, anchor)), stage)
        });
        LineStep { crosses: g.or(at_start.crosses, at_end.crosses), ..at_end }
    }

    /// Each agent keeps its last place, and its stage. The count is live on every row.
    pub(super) fn crossing_count(&mut self, segment: [PointTerms; 2]) -> Result<Term> {
        let g = self.g;
        let node = self.at.node;
        let zero = g.constant(0.0);
        let mut new = Vec::new();
        for PlacedGroup { group, active, place } in self.placed_groups()? {
            let is_new = self.within(self.top(Some(group), node), |this| {
                let [(x, next_x), (y, next_y), (stage, next_stage)] =
                    [(); 3].map(|()| this.state_builder().slot_with_pending(zero));
                let line_step =
                    this.line_step(segment, [[g.load(x), g.load(y)], place], g.load(stage));
                let was_counted = g.eq(stage, COUNTED);
                // One who is removed on the line, as at the edge of an exit, has no further step to take.
                let passes = g.or(line_step.crosses, g.and(line_step.reaches, g.not(active)));
                let is_new = g.and(g.and(stage, g.not(was_counted)), passes);
                let waits = g.and(stage, line_step.ends_on_line);
                let uncounted = g.select(waits, g.add(WAITING, line_step.came_from), PRESENT);
                let stage =
                    g.select(g.or(is_new, was_counted), COUNTED, g.select(active, uncounted, 0.0));
                for (pending, value) in
                    [(next_x, place[0]), (next_y, place[1]), (next_stage, stage)]
                {
                    this.state_builder().sample(Effect::Store(pending, value));
                }
                is_new
            });
            new.push(self.over_group(group, Fold::Sum, is_new));
        }
        Ok(self.within(self.top(None, node), |this| {
            let (earlier, pending) = this.state_builder().slot_with_pending(zero);
            let count = g.add(earlier, g.sum(new));
            this.state_builder().sample(Effect::Store(pending, count));
            g.phased(count, count, g.load(pending))
        }))
    }
}
