//! Reads other agents: one by its id, or many through a query.

use super::parts::checks::Check;
use super::parts::neighbours::{GatheringId, Subject};
use super::{Context, Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result, counted};
use crate::ir::{Fold, Geometry, Group, Op, QuerySpec, Storage, Term, Traits};
use crate::language::design::{Form, UnitId, Whose};
use crate::language::nodes::{
    AskSite, Diagram, EvaluateConstants, Gate, NeighbourQuery, NodeId, ReadDesign, Value,
    checked_index,
};

impl Lowerer<'_> {
    fn column(&self, group: Group, term: Term) -> Term {
        self.g.make(Op::Column(group), &[term])
    }

    /// Reads a value of each of `count` groups, but for those that an earlier query has read.
    /// `read` gives one, and the units that it comes from.
    fn gather(
        &mut self,
        subject: Subject,
        count: usize,
        read: impl Fn(&mut Self, usize) -> Result<((Group, Value), Vec<UnitId>)>,
    ) -> Result<GatheringId> {
        let id = self.gatherings.of(subject);
        if self.gatherings[id].looks_at_tree {
            self.gatherings[id].truncate(0);
        }
        if self.gatherings[id].is_broken {
            self.problems.poison();
        }
        let tree_reads = self.units.tree_reads();
        let mark = self.problems.mark();
        while let at = self.gatherings[id].values.len()
            && at < count
        {
            let (value, units) = read(self, at)?;
            let known = &mut self.gatherings[id];
            known.looks_at_tree |= self.units.tree_reads() != tree_reads;
            known.is_broken |= !self.problems.is_clean_since(mark);
            // Reading may have lowered a unit, and so changed what is known.
            if known.values.len() == at {
                self.gatherings.push(id, value, units);
            }
        }
        Ok(id)
    }

    /// The neighbour's value, given each group's.
    fn other(&mut self, id: GatheringId) -> Value {
        let g = self.g;
        let known = &mut self.gatherings[id];
        let element = |at: usize| {
            let column =
                |(group, value): &(Group, Value)| g.make(Op::Column(*group), &[value.terms[at]]);
            g.make(Op::Other, &known.values.iter().map(column).collect::<Vec<_>>())
        };
        let first = &known.values[0].1;
        let make = || Value::typed(first.ty, (0..first.terms.len()).map(element));
        known.other.get_or_insert_with(make).clone()
    }

    fn member(&mut self, (group, node): (Group, NodeId)) -> (Group, Value) {
        let context = Context { counts: self.g.constant(0.0), ..self.top(Some(group), node) };
        (group, self.within(context, |this| this.whole_value(node, Gate::Open)))
    }

    fn of_neighbour(&mut self, members: &[(Group, NodeId)]) -> Result<Value> {
        let design = self.design;
        let id = self.gather(Subject::Members(members[0].1), members.len(), |this, at| {
            let units =
                design.subtree(members[at].1).filter_map(|node| match design.node(node).form {
                    Form::Read(unit) => Some(unit),
                    _ => None,
                });
            Ok((this.member(members[at]), units.collect()))
        })?;
        Ok(self.other(id))
    }

    pub(super) fn remote(&mut self, whose: Whose, members: &[(Group, NodeId)]) -> Result<Value> {
        if matches!((whose, self.at.mode), (Whose::Other, Mode::Pair(_))) {
            return self.of_neighbour(members);
        }
        let (group, value) = &self.member(members[0]);
        let g = self.g;
        let name = self.design.group_name(*group);
        let size = self.dynamics.group_sizes[group.0 as usize];
        let (agent, is_bad) = match whose {
            Whose::Other => return Err(Diagnostic::plain("this is read once, not for each agent")),
            Whose::Only if size == 1 => (g.constant(0.0), g.constant(0.0)),
            Whose::Only => {
                return Err(Diagnostic::plain(format!("`{name}` has {}, so this is not one value", counted(size, "agent")))
                    .hint(format!("pick one, as in `{name}[0].x`, or go over all with `sum`, `mean`, `min` or `max`")));
            }
            Whose::At(index) => {
                let index = self.value(index, Gate::Open).into_float()?;

                checked_index(
                    self,
                    g,
                    index,
                    size,
                    &format!("the {} of `{name}`", counted(size, "agent")),
                )?
            }
        };
        Ok(value.map(|term| {
            g.select(is_bad, f64::NAN, g.make(Op::Across, &[self.column(*group, term), agent]))
        }))
    }

    fn place_unit(&self, group: Group) -> UnitId {
        let unit = self.design.find_in(group, "pos");
        unit.expect("a query is refused if a group has no `pos`")
    }

    pub(super) fn place_in(&mut self, group: Group) -> Result<Value> {
        let unit = self.place_unit(group);
        let place = self.read(unit);
        self.design.require_place(unit, place.ty, self.at.node)?;
        Ok(place)
    }

    pub(super) fn own_place(&mut self) -> Result<Value> {
        self.place_in(self.at.level.expect("a query is refused outside groups"))
    }

    fn places(&mut self, groups: &[Group]) -> Result<GatheringId> {
        let own = self.own_place()?;
        self.gather(Subject::Places(groups.to_vec()), groups.len(), |this, at| {
            let group = groups[at];
            let place = this.place_in(groups[at])?;
            if place.ty != own.ty {
                let name = this.design.group_name(group);
                return Err(Diagnostic::plain(format!(
                    "`pos` is {} here, but {} in `{name}`",
                    own.ty, place.ty
                ))
                .hint("give all groups places of one length, or choose the groups with `among`"));
            }
            Ok(((group, place), vec![this.place_unit(group)]))
        })
    }

    /// With no places it is a list of the active agents.
    fn new_grid(&self, radii: Term, groups: &[Group], places: &[(Group, Value)]) -> Term {
        let mut operands = vec![radii];
        for (index, &group) in groups.iter().enumerate() {
            let place =
                places.get(index).into_iter().flat_map(|(_, place)| place.terms.iter().copied());
            let columns = std::iter::once(self.presence(Some(group)).active).chain(place);
            operands.extend(columns.map(|term| self.column(group, term)));
        }
        let dimensions = places.first().map_or(0, |(_, place)| place.terms.len() as u8);
        self.g.make(Op::Grid { dimensions }, &operands)
    }

    /// One term for all constant radii of the same value.
    fn canonical_radius(&mut self, radius: Term) -> Term {
        let g = self.g;
        let Some(value) = self.constants.present(radius) else { return radius };
        let (first, shared) = *self
            .gatherings
            .radii
            .entry(value.to_bits())
            .or_insert_with(|| (radius, g.load(g.slot_from(None, Storage::Constant, radius))));
        if radius != first {
            // Params that happen to be equal can no longer be tuned apart.
            self.constants.known(g.eq(radius, first));
        }
        shared
    }

    /// The radii size a grid's cells, and those set the order of a sum. So only the queries that
    /// have one radius share a grid.
    fn grid_for(&mut self, radius: Term, groups: &[Group]) -> Result<Term> {
        let g = self.g;
        let places = self.places(groups)?;
        let asker = self.at.level.expect("a query is refused outside groups");
        let radius = self.canonical_radius(radius);
        let key = (radius, g.has(radius, Traits::AGENT).then_some(asker));
        let known = &self.gatherings[places];
        if let Some(&grid) = known.grids.get(&key) {
            return Ok(grid);
        }
        let grid = self.new_grid(self.column(asker, radius), groups, &known.values);
        self.gatherings[places].grids.insert(key, grid);
        Ok(grid)
    }

    /// A number that differs for each neighbour of a query.
    pub(super) fn neighbour_key(&self, query: NodeId) -> Term {
        let g = self.g;
        let groups = self
            .design
            .reduced_group(query)
            .map_or_else(|| self.design.groups(query).to_vec(), |group| vec![group]);
        let key = |group: Group| {
            let of_group =
                (self.design.scope(self.design.owner(Some(group)).scope).path >> 44 << 32) as f64;
            self.column(group, g.add(of_group, g.make(Op::AgentId, &[])))
        };
        g.make(Op::Other, &groups.into_iter().map(key).collect::<Vec<_>>())
    }

    pub(super) fn query(&mut self, query: NeighbourQuery) -> Result<Vec<Term>> {
        let g = self.g;
        let NeighbourQuery {
            fold,
            among,
            radius,
            needs_sight,
            strip,
            filter,
            values,
            mut is_counted,
        } = query;
        let seam = self.site.plan.seam().zip(radius);
        is_counted |= seam.is_some();
        let (own, grid) = match radius {
            None => (Vec::new(), self.new_grid(g.constant(0.0), among, &[])),
            Some(_) if matches!(self.at.mode, Mode::Pair(_)) => {
                return Err(Diagnostic::plain("queries do not nest")
                    .hint("give the inner one a name under `signals`"));
            }
            Some(radius) => (self.own_place()?.terms.to_vec(), self.grid_for(radius, among)?),
        };
        let dimensions = own.len() as u8;
        let asks = if radius.is_some() { self.owner().presence.active } else { g.constant(1.0) };
        let head = [grid, asks, radius.unwrap_or(g.constant(f64::INFINITY)), filter];
        let view = needs_sight
            .then(|| self.site.shut_doors())
            .into_iter()
            .chain(strip.into_iter().flatten());
        let mut operands: Vec<_> =
            head.into_iter().chain(own).chain(view).chain(values.iter().copied()).collect();
        operands.extend(
            (seam.is_some() && fold == Fold::Nearest)
                .then(|| g.make(Op::Pair(Geometry::Distance), &[])),
        );
        let spec = QuerySpec {
            asker: self.at.level,
            fold,
            dimensions,
            is_counted,
            on_demand: self.region().is_subdiagram,
            is_shifted: false,
            needs_sight,
            has_strip: strip.is_some(),
        };
        let job = g.make(Op::Query(spec), &operands);
        // A check on pairs is a query of its own, for the greatest value that fails it.
        for (check, is_in_filter) in self.checks.take_for_pairs() {
            let mut failing = operands[..spec.head_len()].to_vec();
            failing[3] = if is_in_filter { check.failed } else { g.and(filter, check.failed) };
            failing.push(check.value);
            let failing = g
                .make(Op::Query(QuerySpec { fold: Fold::Max, is_counted: true, ..spec }), &failing);
            self.checker().place(Check {
                failed: g.output(failing, 1),
                value: g.output(failing, 0),
                ..check
            });
        }
        let Some(((axis, [low, high]), radius)) = seam else {
            return Ok((0..=values.len()).map(|index| g.output(job, index)).collect());
        };
        // An agent near one end of a joined floor also asks from its image beyond the other.
        let own = operands[4 + axis];
        operands[1] = g.and(asks, g.lt(g.min(g.sub(own, low), g.sub(high, own)), radius));
        operands[4 + axis] =
            g.add(own, g.select(g.lt(own, low.midpoint(high)), high - low, low - high));
        let jobs = [job, g.make(Op::Query(QuerySpec { is_shifted: true, ..spec }), &operands)];
        let both = |index: usize| jobs.map(|job| g.output(job, index));
        let [here, there] = both(operands.len() - spec.head_len());
        let merged = |index: usize| {
            let [one, other] = both(index);
            let of_both = match fold {
                Fold::Sum => return g.add(one, other),
                Fold::Min => g.min(one, other),
                Fold::Max => g.max(one, other),
                Fold::Nearest => {
                    g.select(g.le(both(values.len())[0], both(values.len())[1]), one, other)
                }
            };
            g.select(there, g.select(here, of_both, other), one)
        };
        Ok((0..values.len()).map(merged).chain([g.add(here, there)]).collect())
    }
}
