//! Builds the model's site, and sets agents out on it.

use super::Lowerer;
use crate::foundation::diagnostic::{Diagnostic, Result, counted};
use crate::foundation::syntax::number::brief;
use crate::ir::site::draws;
use crate::ir::{Binary, Effect, Fold, Graph, Group, Op, SiteOp, Term, Unary, elements};
use crate::language::nodes::{AskSite, ReadDesign};
use crate::numerics::floor::{WIDEST_CRACK, lone_place};

/// The multiple of a joined floor's length that is nearest to an offset along it.
pub(super) fn whole_laps(g: &Graph, offset: Term, length: f64) -> Term {
    g.mul(g.unary(Unary::Round, g.div(offset, length)), length)
}

/// Where each agent of a group is, and whether it is active.
pub(super) struct PlacedGroup {
    pub group: Group,
    pub active: Term,
    pub place: [Term; 2],
}

impl Lowerer<'_> {
    pub(super) fn scattered(&mut self, symbol: f64, spacing: f64) -> Result<[Term; 2]> {
        let g = self.g;
        let node = self.at.node;
        let site = self.site.built();
        let name = self.design.stream(node);
        let arrival = self.owner().presence.arrival;
        if !self.site.scattered.contains_key(&node) {
            let count =
                self.at.level.map_or(1, |group| self.dynamics.group_sizes[group.0 as usize]);
            let mut uniform = draws(Binary::Random.apply((self.number(g.load(self.seed))?, name)));
            let area = site.plan.area(symbol).expect("the kind has checked that it is one");
            let mut places = self.site.scatterer.scatter(&site, area, count, spacing, &mut uniform);
            // Arrivals come one by one, so the area need not hold them all.
            if places.is_err()
                && arrival.is_some()
                && let Some(place) = lone_place(&site, area, spacing, &mut uniform)
            {
                places = Ok(vec![place; count]);
            }
            let places = places.map_err(|most| {
                let name = &self.design.symbols[symbol as usize];
                Diagnostic::plain(format!("{count} agents do not fit into `{name}`: at a spacing of {} it has room for {most}", brief(spacing)))
                    .hint("use fewer agents, a larger area or a smaller `spacing`")
            })?;
            self.site.scattered.insert(node, g.table([places.as_flattened(), &[0.0]].concat()));
        }
        let first = self.at.level.map_or(g.constant(0.0), |_| g.mul(2.0, g.make(Op::AgentId, &[])));
        let listed =
            [0.0, 1.0].map(|axis| g.load_at(self.site.scattered[&node], g.add(first, axis)));
        let Some(arrival) = arrival else { return Ok(listed) };
        let stream = g.random(g.random(self.seed, name), arrival.row);
        let operands = [stream, g.constant(symbol), g.constant(spacing)];
        Ok([(SiteOp::DrawX, listed[0]), (SiteOp::DrawY, listed[1])].map(|(op, listed)| {
            let drawn = g.make(Op::Site(op), &operands);
            let drawn = g.select(g.not_finite(drawn), listed, drawn);
            let level = self.at.level;
            self.state_builder().constant_of(level, g.select(g.lt(arrival.row, 0.0), listed, drawn))
        }))
    }

    /// The sum of a term over all agents of a group, active or not.
    pub(super) fn over_group(&self, group: Group, fold: Fold, term: Term) -> Term {
        elements::fold(self.g, self.g.make(Op::Column(group), &[term]), fold)
    }

    pub(super) fn placed_groups(&mut self) -> Result<Vec<PlacedGroup>> {
        let groups = self.design.groups(self.at.node).to_vec();
        let placed = |group: Group| {
            let place = self.place_in(group)?;
            let active = self.presence(Some(group)).active;
            Ok(PlacedGroup { group, active, place: [place.terms[0], place.terms[1]] })
        };
        groups.into_iter().map(placed).collect()
    }

    pub(super) fn placed_count(&mut self, test: &dyn Fn([Term; 2]) -> Term) -> Result<Term> {
        let g = self.g;
        let groups = self.placed_groups()?;
        Ok(g.sum(groups.into_iter().map(|PlacedGroup { group, active, place }| {
            g.add(self.over_group(group, Fold::Sum, g.and(active, test(place))), 0.0)
        })))
    }

    /// Doors are read as a row starts, so that what opens them may ask for the ways through them.
    pub(super) fn finish_site(&mut self) {
        let g = self.g;
        self.dynamics.site = self.site.built();
        if let Some(slot) = self.site.shut {
            let bits =
                self.design.doors.iter().zip(0..).map(|(&open, door)| {
                    g.select(self.condition_of(open), 0.0, f64::powi(2.0, door))
                });
            let shut = g.sum(bits.collect::<Vec<_>>());
            self.dynamics.effects.before_ticks.push((None, Effect::Store(slot, shut)));
            // A condition that asks about agents or ways has no answer before the first row.
            let first = self.design.doors.iter().zip(0..).map(|(&open, door)| {
                let open = self.condition_of(open);
                let is_late = self.reads_at_first(open, |op| op.is_job() || op == Op::Load(slot));
                if is_late { g.constant(0.0) } else { g.select(open, 0.0, f64::powi(2.0, door)) }
            });
            let first = g.sum(first.collect::<Vec<_>>());
            if let Some(wire) = g.initial(slot) {
                g.connect(wire, first);
            }
            self.outputs.shut_doors = Some(self.dynamics.show(None, g.load(slot)));
        }
        let seals = &self.dynamics.site.plan.seals;
        if let Some((&[[x, y], _], area)) = seals.first().zip(self.design.floor_span) {
            let cracks = counted(seals.len(), "crack");
            let [x, y] = [x, y].map(brief);
            let message = format!(
                "the plan has {cracks} narrower than {WIDEST_CRACK}, the first at ({x} {y}); such a crack counts as shut"
            );
            self.problems.add(
                Diagnostic::warning(area, message).hint(
                    "let walls and doors end on the walls that they meet, or reach beyond them",
                ),
            );
        }
        for group in self.design.levels().flatten() {
            self.restrain_moves(group);
        }
    }
}
