//! Lets agents in over time, into the places in memory of those who have left.
//!
//! On each row one free agent has its turn, going round the ids. It enters if an arrival is due and
//! nobody stands on its first place. All its state then starts afresh, from draws of its own.

use super::Lowerer;
use super::arrivals::Newcomer;
use super::floor::whole_laps;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Fold, Group, Op, Origin, Slot, Storage, Term};
use crate::language::design::{Source, owner_index};
use crate::language::nodes::{Diagnose, Diagram, NodeId, Shape};

impl Lowerer<'_> {
    fn first_place(&self, group: Group) -> Option<[Term; 2]> {
        let place = self.value_of(self.design.find_in(group, "pos")?);
        matches!(place.ty.shape, Shape::Vector(2 | 3)).then(|| [place.terms[0], place.terms[1]])
    }

    /// Whether an active agent stands near the place at which one agent of a group would enter. That
    /// place is worked out only for the agent that `is_called`.
    fn is_entrance_taken(
        &mut self,
        newcomer: &mut Newcomer,
        agent: Term,
        is_called: Term,
        spacing: Term,
    ) -> Term {
        let group = newcomer.group;
        let g = self.g;
        let Some(place) = self.first_place(group) else { return g.constant(0.0) };
        let entrance = place.map(|axis| {
            let first = g.select(is_called, self.first_for(newcomer, axis), 0.0);
            g.make(Op::Across, &[g.make(Op::Column(group), &[first]), agent])
        });
        let near = self.design.levels().flatten().filter_map(|other| {
            let place = self.first_place(other)?;
            let mut offset = [0, 1].map(|axis| g.sub(place[axis], entrance[axis]));
            if let Some((axis, [low, high])) = self.site.plan.seam() {
                offset[axis] = g.sub(offset[axis], whole_laps(g, offset[axis], high - low));
            }
            let [x, y] = offset;
            let is_near = g.lt(g.add(g.mul(x, x), g.mul(y, y)), g.mul(spacing, spacing));
            Some(self.over_group(
                other,
                Fold::Sum,
                g.and(self.presence(Some(other)).active, is_near),
            ))
        });
        g.sum(near.collect::<Vec<_>>())
    }

    /// The stores that give an agent who enters the first value of each of its slots.
    fn fresh_start(
        &mut self,
        newcomer: &mut Newcomer,
        slots: Vec<Slot>,
        enters: Term,
    ) -> Result<Vec<Effect>> {
        let g = self.g;
        let mut stores = Vec::new();
        for slot in slots {
            let len = g.info(slot).len;
            let cells = g.first_cells(slot);
            self.spend(3 * len)?;
            if len == 1 && cells.is_empty() {
                let first = self.first_for(newcomer, g.load(slot));
                stores.push(Effect::Store(slot, g.select(enters, first, slot)));
                continue;
            }
            for at in 0..len {
                let index = g.constant(at as f64);
                let first =
                    self.first_for(newcomer, cells.get(at).copied().unwrap_or(g.constant(0.0)));
                stores.push(Effect::StoreAt {
                    array: slot,
                    index,
                    value: g.select(enters, first, g.load_at(slot, index)),
                });
            }
        }
        Ok(stores)
    }

    /// Call it once the group has all its slots.
    pub(super) fn add_source(&mut self, group: Group, Source { arrivals, spacing }: Source) {
        let g = self.g;
        let level = Some(group);
        let size = self.dynamics.group_sizes[group.0 as usize] as f64;
        let active = self.presence(level).active;
        let Op::Load(is_active) = g.op(active) else { return };
        let is_own = |slot: &Slot| {
            let info = g.info(*slot);
            info.level == level
                && info.storage == Storage::Changing
                && *slot != is_active
                && !self.slots.proxies().contains_key(slot)
        };
        let slots: Vec<_> = g.slots().filter(is_own).collect();
        let is_of_model = |op: Op| {
            op.loaded().is_some_and(|slot| {
                let info = g.info(slot);
                info.level.is_none()
                    && info.storage == Storage::Changing
                    && !self.analysis.flags().contains(&slot)
            })
        };
        let is_dated = |slot: &&Slot| {
            g.initial(**slot).is_some_and(|first| self.reads_at_first(first, is_of_model))
        };
        let written = slots
            .iter()
            .filter(|slot| !self.states.renewed.contains(slot))
            .filter(is_dated)
            .map(|&slot| g.info(slot).origin)
            .find(|&origin| origin != Origin::NONE);
        if let Some(origin) = written {
            let warning = Diagnostic::warning(
                self.design.node(NodeId(origin.0)).span,
                "each arrival gets the first value that this had at t = 0",
            );
            self.problems.add(warning.hint("set it in the agent's tree instead; `integrator(1)` is the time since an agent has entered"));
        }
        let stays =
            self.design.owner(level).active.map_or(g.constant(1.0), |unit| self.condition_of(unit));
        let number =
            |this: &mut Self, unit| this.as_unit(unit, |this| this.value_of(unit).into_float());
        let (Some(due), Some(spacing)) = (number(self, arrivals), number(self, spacing)) else {
            return;
        };
        let Some(node) = self.design.unit(arrivals).node else { return };
        let outcome = self.within(self.top(level, node), |this| {
            let id = g.make(Op::AgentId, &[]);
            let entered = g.slot(None);
            let turn = g.slot(None);
            let serial = g.slot(level);
            let wait = g.add(g.sub(id, turn), g.select(g.lt(id, turn), size, 0.0));
            let wait = this.over_group(group, Fold::Min, g.select(active, f64::INFINITY, wait));
            let has_free = g.lt(wait, size);
            let next = g.select(has_free, g.rem(g.add(turn, wait), size), 0.0);
            // A rate times a time may miss a whole number by rounding.
            let is_due = g.le(g.add(entered, 1.0 - 1e-9), due);
            let has_turn = g.and(is_due, has_free);
            let mut newcomer = this.newcomer(group, g.load(entered));
            let is_called = g.and(has_turn, g.eq(id, next));
            let is_taken = this.is_entrance_taken(&mut newcomer, next, is_called, spacing);
            let admits = g.and(has_turn, g.not(is_taken));
            let enters = g.and(admits, g.eq(id, next));
            this.states.enters.insert(group, enters);
            let mut stores = this.fresh_start(&mut newcomer, slots, enters)?;
            stores.push(Effect::Store(is_active, g.or(enters, g.and(active, stays))));
            stores.push(Effect::Store(serial, g.select(enters, entered, serial)));
            let is_full = g.slot(None);
            stores.push(Effect::Store(is_full, g.and(is_due, g.not(has_free))));
            stores.push(Effect::Store(entered, g.add(entered, admits)));
            stores.push(Effect::Store(turn, g.select(has_turn, g.add(next, 1.0), turn)));
            this.dynamics.effects.before_ticks.extend(
                stores
                    .into_iter()
                    .map(|store| (store.target().and_then(|slot| g.level(slot)), store)),
            );
            this.outputs.observables[owner_index(level)].serial =
                Some(this.dynamics.show(level, g.load(serial)));
            Ok((is_full, entered))
        });
        let (is_full, entered) = match outcome {
            Ok(slots) => slots,
            Err(error) => return self.problems.fail(node, error),
        };
        self.within(self.top(None, node), |this| {
            this.checker().require(g.not_finite(due), due, crate::language::nodes::FaultMessage::NotFinite("`arrivals`".into()));
            let full = this.first_row_with(g.load(is_full));
            this.note_at_end(arrivals, full, "an arrival had to wait, since all agents of the group were active; raise `count`".into());
            let lags = g.and(g.lt(full, 0.0), g.le(g.add(entered, g.max(2.0, g.mul(0.05, due))), due));
            let text = "arrivals are still waiting: one enters on a row at most, and only if nobody stands on its first place";
            this.note_at_end(arrivals, g.select(lags, this.time().row, -1.0), text.into());
        });
    }
}
