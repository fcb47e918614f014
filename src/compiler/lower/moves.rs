//! Ends each agent's step where it must: at a wall, or in a thin area that it would leap over.

use rustc_hash::FxHashSet;

use super::{Lowerer, Mode};
use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Effect, Graph, Group, Op, SiteOp, Slot, Storage, Term};
use crate::language::design::owner_index;
use crate::language::nodes::{AskSite, Diagnose, EvaluateConstants, FaultMessage, Shape};

/// An area that agents head for, or that removes them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct GoalArea {
    area: Term,
    /// Whether an agent does so during this step.
    applies: Term,
}

impl Lowerer<'_> {
    pub(super) fn add_destination(&mut self, area: Term) {
        if self.at.level.is_none() || self.at.mode != Mode::Running {
            return;
        }
        let region = self.region();
        // What a tree reads in passing has no value between its ticks.
        let destination = match region.is_subdiagram {
            false => GoalArea { area, applies: region.live },
            true if self.constants.is_constant(area) => {
                GoalArea { area, applies: self.owner().presence.active }
            }
            true => return,
        };
        if !self.owner().destinations.contains(&destination) {
            self.owner_mut().destinations.push(destination);
        }
    }

    /// A group's destinations, with the areas that its `active` asks about.
    fn destinations(&self, group: Group) -> Vec<GoalArea> {
        let g = self.g;
        let owner = &self.owners[owner_index(Some(group))];
        let mut all = owner.destinations.clone();
        let active = self.design.owner(Some(group)).active.map(|unit| self.value_of(unit).terms[0]);
        for term in active.map_or(Vec::new(), |active| terms_under(g, active)) {
            if g.op(term) == Op::Site(SiteOp::Inside) {
                let exit = GoalArea { area: g.operand(term, 2), applies: owner.presence.active };
                if !all.contains(&exit) {
                    all.push(exit);
                }
            }
        }
        all
    }

    /// No shorter step can leap over an area.
    fn least_depth(&mut self, area: Term) -> f64 {
        let known = self.constants.known(area);
        let areas = self.dynamics.site.plan.areas.iter().zip(0..);
        let meant =
            areas.filter(|&(_, symbol)| known.is_none_or(|known| known == f64::from(symbol)));
        meant.filter_map(|(area, _)| Some(area.as_ref()?.depth())).fold(f64::INFINITY, f64::min)
    }

    /// The slot of the continuous state that a term plainly is.
    fn state_behind(&self, mut term: Term) -> Option<Slot> {
        for _ in 0..crate::foundation::syntax::DEEPEST {
            term = match self.g.op(term) {
                Op::Wire(_) => self.g.source(term)?,
                Op::Phased => self.g.operand(term, 2),
                Op::Load(slot) => {
                    return self
                        .dynamics
                        .continuous
                        .states
                        .iter()
                        .any(|state| state.slot == slot)
                        .then_some(slot);
                }
                _ => return None,
            };
        }
        None
    }

    fn require_on_floor(&mut self, [x, y]: [Term; 2]) {
        let g = self.g;
        let floor = g.constant(self.design.symbols.get_index_of("floor").unwrap_or(0) as f64);
        let is_off = g.not(g.make(Op::Site(SiteOp::Inside), &[x, y, floor]));
        let message = "this agent is not on the floor".to_owned();
        let hint = "start it on the floor, as `scatter` does";
        self.checker().require(is_off, x, FaultMessage::Invalid { message, hint });
    }

    /// Where a step from `last` to `place` ends.
    fn end_of_step(
        &mut self,
        last: [Term; 2],
        place: [Term; 2],
        destinations: &[GoalArea],
    ) -> [Term; 2] {
        let g = self.g;
        let ask =
            |op, to: [Term; 2], more| g.make(Op::Site(op), &[last[0], last[1], to[0], to[1], more]);
        let mut end = place;
        if self.site.plan.floor.is_some() {
            let shut = self.site.shut_doors();
            let is_free = ask(SiteOp::IsFree, place, shut);
            end = [(SiteOp::SlideX, 0), (SiteOp::SlideY, 1)]
                .map(|(op, axis)| g.select(is_free, place[axis], ask(op, place, shut)));
        }
        let [east, north] = [0, 1].map(|axis| g.sub(place[axis], last[axis]));
        let square_step = g.add(g.mul(east, east), g.mul(north, north));
        for &GoalArea { area, applies } in destinations {
            let may_leap = g.and(g.le(self.least_depth(area).powi(2), square_step), applies);
            end = [(SiteOp::StopX, 0), (SiteOp::StopY, 1)]
                .map(|(op, axis)| g.select(may_leap, ask(op, end, area), end[axis]));
        }
        end
    }

    /// After each step an agent goes from its last place to its new one, as far as it may.
    pub(super) fn restrain_moves(&mut self, group: Group) {
        let g = self.g;
        let level = Some(group);
        let has_floor = self.site.plan.floor.is_some();
        let destinations = self.destinations(group);
        let Some(unit) = self.design.find(self.design.owner(level).scope, "pos") else { return };
        let place = self.value_of(unit);
        let is_place = matches!(place.ty.shape, Shape::Vector(2 | 3)) && !place.ty.is_symbol;
        if !is_place || (!has_floor && destinations.is_empty()) {
            return;
        }
        self.as_unit(unit, |this| {
            let place = [place.terms[0], place.terms[1]];
            if has_floor {
                this.require_on_floor(place);
            }
            let states = place.map(|term| this.state_behind(term));
            let is_loose = |axis: usize| states[axis].is_none() && this.varies(place[axis]);
            if is_loose(0) || is_loose(1) {
                if has_floor {
                    let warning = Diagnostic::warning(
                        this.design.unit(unit).name.span,
                        "walls do not stop these agents, since `pos` is no integrator",
                    );
                    this.problems
                        .add(warning.hint("write `pos: integrator(velocity, initial=...)`"));
                }
                return Ok(());
            }
            let last = place.map(|term| {
                let slot = g.slot_from(level, Storage::Changing, term);
                this.dynamics.effects.settle.push((level, Effect::Store(slot, term)));
                g.load(slot)
            });
            let end = this.end_of_step(last, place, &destinations);
            for (state, end) in states.into_iter().zip(end) {
                this.dynamics
                    .effects
                    .slides
                    .extend(state.map(|state| (level, Effect::Store(state, end))));
            }
            Ok(())
        });
    }

    /// Whether a term may change while an agent stays.
    fn varies(&self, term: Term) -> bool {
        let g = self.g;
        let changes = |slot| {
            g.info(slot).storage != Storage::Constant
                && !self.states.renewed.contains(&slot)
                && !self.analysis.flags().contains(&slot)
        };
        let is_changing = |term| g.op(term).is_job() || g.op(term).loaded().is_some_and(changes);
        terms_under(g, term).into_iter().any(is_changing)
    }
}

/// The terms that one is made of, looking through wires but not into what other agents have.
pub(super) fn terms_under(g: &Graph, root: Term) -> Vec<Term> {
    let mut seen = FxHashSet::default();
    let mut found = vec![root];
    let mut at = 0;
    while let Some(&term) = found.get(at) {
        if !g.op(term).is_job() {
            let parts = g.operands(term).into_iter().chain(g.source(term));
            found.extend(parts.filter(|&part| seen.insert(part)));
        }
        at += 1;
    }
    found
}
