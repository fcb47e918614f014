//! Builds the model's site, keeps agents on its floor, and counts them there.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::floor::{FloorPlan, Scatterer, Site, WIDEST_CRACK};
use crate::ir::{
    Binary, Effect, Fold, Graph, Group, Op, SiteOp, Slot, Storage, Term, Unary, elements,
};
use crate::model::design::owner_index;
use crate::nodes::{FaultMessage, NodeId, QuerySpace, Shape};
use crate::syntax::number::brief;

/// The multiple of a joined floor's length that is nearest to an offset along it.
pub(super) fn whole_laps(g: &Graph, offset: Term, length: f64) -> Term {
    g.mul(g.unary(Unary::Round, g.div(offset, length)), length)
}

/// What the walk knows of the site. Walls are settings, so all are known before anything asks.
#[derive(Default)]
pub(super) struct SiteDraft {
    pub plan: FloorPlan,
    built: Option<Arc<Site>>,
    pub wall_table: Option<Slot>,
    /// Only if there are doors.
    pub shut: Option<Slot>,
    scatterer: Scatterer,
    /// A node may be lowered again while types settle, but takes its places once.
    scattered: FxHashMap<NodeId, Slot>,
}

impl SiteDraft {
    pub fn new(plan: FloorPlan, shut: Option<Slot>) -> Self {
        Self { plan, shut, ..Self::default() }
    }
}

impl Lowerer<'_> {
    pub(super) fn built_site(&mut self) -> Arc<Site> {
        let SiteDraft { plan, built, .. } = &mut self.site;
        let is_current = |site: &Arc<Site>| {
            (site.plan.walls.len(), site.plan.doors.len()) == (plan.walls.len(), plan.doors.len())
        };
        built.take_if(|site| !is_current(site));
        built.get_or_insert_with(|| Arc::new(Site::new(plan.clone()))).clone()
    }

    pub(super) fn scattered(&mut self, symbol: f64, spacing: f64) -> Result<[Term; 2]> {
        let (g, node, site) = (self.g, self.at.node, self.built_site());
        if !self.site.scattered.contains_key(&node) {
            let count = self.at.level.map_or(1, |group| self.out.group_sizes[group.0 as usize]);
            let stream = Binary::Random.apply((self.number(self.seed)?, self.design.stream(node)));
            let mut draws = (0u64..).map(|draw| Binary::Random.apply((stream, draw as f64)));
            let area = site.plan.area(symbol).expect("the kind has checked that it is one");
            let places = self
                .site
                .scatterer
                .scatter(&site, area, count, spacing, &mut || draws.next().unwrap_or(0.0));
            let places = places.map_err(|most| {
                let name = &self.design.symbols[symbol as usize];
                Diagnostic::plain(format!("{count} agents do not fit into `{name}`: at a spacing of {} it has room for {most}", brief(spacing)))
                    .hint("use fewer agents, a larger area or a smaller `spacing`")
            })?;
            self.site.scattered.insert(node, g.table([places.as_flattened(), &[0.0]].concat()));
        }
        let first = self.at.level.map_or(g.constant(0.0), |_| g.mul(2.0, g.make(Op::AgentId, &[])));
        Ok([0.0, 1.0].map(|axis| g.load_at(self.site.scattered[&node], g.add(first, axis))))
    }

    /// The sum of a term over all agents of a group, active or not.
    pub(super) fn over_group(&self, group: Group, fold: Fold, term: Term) -> Term {
        elements::fold(self.g, self.g.make(Op::Column(group), &[term]), fold)
    }

    fn placed_groups(&mut self) -> Result<Vec<(Group, Term, [Term; 2])>> {
        let groups = self.groups(self.at.node).to_vec();
        let placed = |group: Group| {
            let place = self.place_in(group)?;
            Ok((
                group,
                self.owners[owner_index(Some(group))].active,
                [place.terms[0], place.terms[1]],
            ))
        };
        groups.into_iter().map(placed).collect()
    }

    pub(super) fn placed_count(&mut self, test: &dyn Fn([Term; 2]) -> Term) -> Result<Term> {
        let (g, groups) = (self.g, self.placed_groups()?);
        Ok(g.sum(groups.into_iter().map(|(group, active, place)| {
            g.add(self.over_group(group, Fold::Sum, g.and(active, test(place))), 0.0)
        })))
    }

    /// Each agent keeps its last place, and whether it has been counted. The count is live on every row.
    pub(super) fn move_count(
        &mut self,
        test: &dyn Fn([Term; 2], [Term; 2]) -> Term,
    ) -> Result<Term> {
        let (g, node, seam) = (self.g, self.at.node, self.site.plan.seam());
        let zero = g.constant(0.0);
        let mut new = Vec::new();
        for (group, active, place) in self.placed_groups()? {
            let is_new = self.within(self.top(Some(group), node), |this| {
                let [(x, next_x), (y, next_y), (stage, next_stage)] =
                    [(); 3].map(|()| this.shifted(zero));
                let before = [g.load(x), g.load(y)];
                let mut passes = test(before, place);
                // A move over the seam is seen from both ends of the floor.
                if let Some((axis, [low, high])) = seam {
                    let jump = whole_laps(g, g.sub(place[axis], before[axis]), high - low);
                    let (mut onward, mut earlier) = (place, before);
                    (onward[axis], earlier[axis]) =
                        (g.sub(place[axis], jump), g.add(before[axis], jump));
                    passes = g.or(test(before, onward), test(earlier, place));
                }
                // The stage is 0 while the agent is away, 1 while it may be counted, and 2 once it has been.
                let is_new = g.and(g.eq(stage, 1.0), passes);
                let stage = g.select(g.or(is_new, g.eq(stage, 2.0)), 2.0, active);
                for (pending, value) in
                    [(next_x, place[0]), (next_y, place[1]), (next_stage, stage)]
                {
                    this.sample(Effect::Store(pending, value));
                }
                is_new
            });
            new.push(self.over_group(group, Fold::Sum, is_new));
        }
        Ok(self.within(self.top(None, node), |this| {
            let (earlier, pending) = this.shifted(zero);
            let count = g.add(earlier, g.sum(new));
            this.sample(Effect::Store(pending, count));
            g.phased(count, count, g.load(pending))
        }))
    }

    /// The slot of the continuous state that a term plainly is.
    fn state_behind(&self, mut term: Term) -> Option<Slot> {
        for _ in 0..crate::syntax::DEEPEST {
            term = match self.g.op(term) {
                Op::Wire(_) => self.g.source(term)?,
                Op::Phased => self.g.operand(term, 2),
                Op::Load(slot) => {
                    return self.out.states.iter().any(|state| state.slot == slot).then_some(slot);
                }
                _ => return None,
            };
        }
        None
    }

    /// After each step an agent goes from its last place to its new one, as far as the walls let it.
    fn make_walls_solid(&mut self, group: Group) {
        let g = self.g;
        let Some(unit) = self.design.find(self.design.owner(Some(group)).scope, "pos") else {
            return;
        };
        let place = self.value_of(unit);
        if !matches!(place.ty.shape, Shape::Vector(2 | 3)) || place.ty.is_symbol {
            return;
        }
        self.as_unit(unit, |this| {
            let (level, place) = (Some(group), [place.terms[0], place.terms[1]]);
            let floor = g.constant(this.design.symbols.get_index_of("floor").unwrap_or(0) as f64);
            let is_off = g.not(g.make(Op::Site(SiteOp::Inside), &[place[0], place[1], floor]));
            let message = "this agent is not on the floor".to_owned();
            this.add_check(
                is_off,
                place[0],
                FaultMessage::Invalid { message, hint: "start it on the floor, as `scatter` does" },
            );
            let states = place.map(|term| this.state_behind(term));
            let is_loose = |axis: usize| states[axis].is_none() && varies(g, place[axis]);
            if is_loose(0) || is_loose(1) {
                let warning = Diagnostic::warning(
                    this.design.unit(unit).name.span,
                    "walls do not stop these agents, since `pos` is no integrator",
                );
                this.diagnostics
                    .add(warning.hint("write `pos: integrator(velocity, initial=...)`"));
                return Ok(());
            }
            let last = place.map(|term| {
                let slot = g.slot_from(level, Storage::Changing, term);
                this.out.settle.push((level, Effect::Store(slot, term)));
                g.load(slot)
            });
            let operands = [last[0], last[1], place[0], place[1], this.shut_doors()];
            let ask = |op| g.make(Op::Site(op), &operands);
            for (state, op) in states.into_iter().zip([SiteOp::SlideX, SiteOp::SlideY]) {
                this.out.slides.extend(state.map(|state| {
                    (level, Effect::Store(state, g.select(ask(SiteOp::IsFree), state, ask(op))))
                }));
            }
            Ok(())
        });
    }

    /// Doors are read as a row starts, so that what opens them may ask for the ways through them.
    pub(super) fn finish_site(&mut self) {
        let g = self.g;
        self.out.site = self.built_site();
        if let Some(slot) = self.site.shut {
            let bits =
                self.design.doors.iter().zip(0..).map(|(&open, door)| {
                    g.select(self.condition_of(open), 0.0, f64::powi(2.0, door))
                });
            let shut = g.sum(bits.collect::<Vec<_>>());
            self.out.before_ticks.push((None, Effect::Store(slot, shut)));
            // A condition that asks about agents or ways has no answer before the first row.
            let first = self.design.doors.iter().zip(0..).map(|(&open, door)| {
                let open = self.condition_of(open);
                let is_late = self.reads_at_first(open, |op| op.is_job() || op == Op::Load(slot));
                if is_late { g.constant(0.0) } else { g.select(open, 0.0, f64::powi(2.0, door)) }
            });
            let first = g.sum(first.collect::<Vec<_>>());
            g.initial(slot).into_iter().for_each(|wire| g.connect(wire, first));
            self.outputs.shut_doors = Some(self.show(None, g.load(slot)));
        }
        let seals = &self.out.site.plan.seals;
        if let Some((&[[x, y], _], area)) = seals.first().zip(self.design.floor_span) {
            let (cracks, [x, y]) = (counted(seals.len(), "crack"), [x, y].map(brief));
            let message = format!(
                "the plan has {cracks} narrower than {WIDEST_CRACK}, the first at ({x} {y}); such a crack counts as shut"
            );
            self.diagnostics.add(
                Diagnostic::warning(area, message).hint(
                    "let walls and doors end on the walls that they meet, or reach beyond them",
                ),
            );
        }
        if self.site.plan.floor.is_some() {
            self.design.levels().flatten().for_each(|group| self.make_walls_solid(group));
        }
    }
}

/// Whether a term may change during a run, looking through wires.
fn varies(g: &Graph, term: Term) -> bool {
    let (mut seen, mut waiting) = (rustc_hash::FxHashSet::default(), vec![term]);
    while let Some(term) = waiting.pop() {
        if g.op(term).loaded().is_some_and(|slot| g.info(slot).storage != Storage::Constant) {
            return true;
        }
        waiting.extend(
            g.operands(term).into_iter().chain(g.source(term)).filter(|&next| seen.insert(next)),
        );
    }
    false
}
