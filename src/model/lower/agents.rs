//! Reads other agents: one by its id, or many through a query.

use super::parts::checks::Check;
use super::{Context, Lowerer, Mode};
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::ir::{Fold, Group, Op, QuerySpec, Term};
use crate::model::design::{Whose, owner_index};
use crate::nodes::{
    Diagnose, Gate, NeighbourQuery, NodeId, QuerySpace, ReadInputs, Shape, Value, checked_index,
};

impl Lowerer<'_> {
    fn column(&self, group: Group, term: Term) -> Term {
        self.g.make(Op::Column(group), &[term])
    }

    /// The neighbour's value, given each group's.
    fn other(&self, values: &[(Group, Value)]) -> Result<Value> {
        let (first_group, first) = &values[0];
        if let Some((group, odd)) = values.iter().find(|(_, value)| value.ty != first.ty) {
            let [one, other] = [first_group, group].map(|&group| self.design.group_name(group));
            return Err(Diagnostic::plain(format!(
                "this is {} in `{one}`, but {} in `{other}`",
                first.ty, odd.ty
            ))
            .hint("make them alike, or choose the groups with `among`"));
        }
        let element = |at: usize| {
            let columns: Vec<_> =
                values.iter().map(|(group, value)| self.column(*group, value.terms[at])).collect();
            self.g.make(Op::Other, &columns)
        };
        Ok(Value::typed(first.ty, (0..first.terms.len()).map(element)))
    }

    pub(super) fn remote(&mut self, whose: Whose, members: &[(Group, NodeId)]) -> Result<Value> {
        let in_group = |&(group, node): &(Group, NodeId)| {
            let context = Context { counts: self.g.constant(0.0), ..self.top(Some(group), node) };
            (group, self.within(context, |this| this.value(node, Gate::Open)))
        };
        let values: Vec<_> = members.iter().map(in_group).collect();
        let g = self.g;
        let (group, value) = &values[0];
        let name = self.design.group_name(*group);
        let size = self.out.group_sizes[group.0 as usize];
        let (agent, is_bad) = match whose {
            Whose::Other if matches!(self.at.mode, Mode::Pair(_)) => return self.other(&values),
            Whose::Other => return Err(Diagnostic::plain("this is read once, not for each agent")),
            Whose::Only if size == 1 => (g.constant(0.0), g.constant(0.0)),
            Whose::Only => {
                self.suppose(value.ty);
                return Err(Diagnostic::plain(format!("`{name}` has {}, so this is not one value", counted(size, "agent")))
                    .hint(format!("pick one, as in `{name}[0].x`, or go over all with `sum`, `mean`, `min` or `max`")));
            }
            Whose::At(index) => {
                let index = self.value(index, Gate::Open).into_float()?;
                self.suppose(value.ty);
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

    fn place_in(&mut self, group: Group) -> Result<Value> {
        let unit = self.design.find(self.design.owner(Some(group)).scope, "pos");
        let unit = unit.expect("a query is refused if a group has no `pos`");
        let place = self.read(unit);
        if !matches!(place.ty.shape, Shape::Vector(2 | 3)) || place.ty.is_symbol {
            let message =
                format!("an agent's `pos` must be a vector of 2 or 3, but is {}", place.ty);
            return Err(Diagnostic::error(self.design.unit(unit).name.span, message)
                .note(self.span(self.at.node), "it is needed here")
                .hint("give it a place such as `[x, 0]`, or as its `initial`"));
        }
        Ok(place)
    }

    pub(super) fn own_place(&mut self) -> Result<Value> {
        self.place_in(self.at.level.expect("a query is refused outside groups"))
    }

    fn places(&mut self, groups: &[Group]) -> Result<Vec<(Group, Value)>> {
        let own = self.own_place()?;
        let places = groups.iter().map(|&group| {
            let place = self.place_in(group)?;
            if place.ty != own.ty {
                let name = self.design.group_name(group);
                return Err(Diagnostic::plain(format!(
                    "`pos` is {} here, but {} in `{name}`",
                    own.ty, place.ty
                ))
                .hint("give all groups places of one length, or choose the groups with `among`"));
            }
            Ok((group, place))
        });
        places.collect()
    }

    pub(super) fn places_of_pair(&mut self) -> Result<(Value, Value)> {
        let groups = self.groups(self.at.node).to_vec();
        let places = self.places(&groups)?;
        Ok((self.own_place()?, self.other(&places)?))
    }

    /// A number that differs for each neighbour of a query.
    pub(super) fn neighbour_key(&self, query: NodeId) -> Term {
        let g = self.g;
        let groups = self
            .reduced_group(query)
            .map_or_else(|| self.groups(query).to_vec(), |group| vec![group]);
        let key = |group: Group| {
            let of_group =
                (self.design.scope(self.design.owner(Some(group)).scope).path >> 44 << 32) as f64;
            self.column(group, g.add(of_group, g.make(Op::AgentId, &[])))
        };
        g.make(Op::Other, &groups.into_iter().map(key).collect::<Vec<_>>())
    }

    pub(super) fn query(&mut self, query: NeighbourQuery) -> Result<Vec<Term>> {
        let g = self.g;
        let NeighbourQuery { fold, among, radius, filter, values, is_counted } = query;
        let (mut own, mut places) = (Vec::new(), Vec::new());
        if radius.is_some() {
            if let Mode::Pair(_) = self.at.mode {
                return Err(Diagnostic::plain("queries do not nest")
                    .hint("give the inner one a name under `signals`"));
            }
            (own, places) = (self.own_place()?.terms.to_vec(), self.places(among)?);
        }
        let dimensions = own.len() as u8;
        // The grid's cells are sized by the radii, so one that varies is shown to it as a column.
        let mut grid = vec![match (radius, self.at.level) {
            (Some(radius), Some(group)) => self.column(group, radius),
            _ => g.constant(0.0),
        }];
        for (index, &group) in among.iter().enumerate() {
            let place =
                places.get(index).into_iter().flat_map(|(_, place)| place.terms.iter().copied());
            let columns =
                std::iter::once(self.owners[owner_index(Some(group))].active).chain(place);
            grid.extend(columns.map(|term| self.column(group, term)));
        }
        let asks = if radius.is_some() { self.owner().active } else { g.constant(1.0) };
        let head = [
            g.make(Op::Grid { dimensions }, &grid),
            asks,
            radius.unwrap_or(g.constant(f64::INFINITY)),
            filter,
        ];
        let operands: Vec<_> = head.into_iter().chain(own).chain(values.iter().copied()).collect();
        let spec = QuerySpec {
            asker: self.at.level,
            fold,
            dimensions,
            is_counted,
            on_demand: self.region().is_subdiagram,
        };
        let job = g.make(Op::Query(spec), &operands);
        // A check on pairs is a query of its own, for the greatest value that fails it.
        for (check, is_in_filter) in self.checks.take_for_pairs() {
            let mut failing = operands[..4 + usize::from(dimensions)].to_vec();
            failing[3] = if is_in_filter { check.failed } else { g.and(filter, check.failed) };
            failing.push(check.value);
            let failing = g
                .make(Op::Query(QuerySpec { fold: Fold::Max, is_counted: true, ..spec }), &failing);
            self.place_check(Check {
                failed: g.output(failing, 1),
                value: g.output(failing, 0),
                ..check
            });
        }
        Ok((0..=values.len()).map(|index| g.output(job, index)).collect())
    }
}
