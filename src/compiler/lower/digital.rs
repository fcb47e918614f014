//! Inside `sampled`, continuous states become difference equations, which no solver sees.
//!
//! At each sample a state works out its *increment* over the coming period, with its input held. It
//! takes that on as the next sample's row begins. So it shows the latest sample's value meanwhile, and
//! a `reset` or an assignment acts on it as on any integrator.
//!
//! The increment is that of the exponential Rosenbrock-Euler method, for each set of states that feed
//! back on each other. That is the zero-order-hold equivalent of a linear block, and `period * rate`
//! for a plain integrator.

use rustc_hash::FxHashSet;

use super::Lowerer;
use super::parts::states::OpenState;
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::ir::derivative::{Gradient, gradients};
use crate::ir::walk::{Rewriter, Step, components, postorder};
use crate::ir::{Effect, Op, SlotRole, Term, Traits};
use crate::language::nodes::{
    Diagram, MOST_STATES_LEFT_OPEN, Migration, Phi, Property, StateCell, phi_times,
};
use crate::language::too_large;

impl Lowerer<'_> {
    /// Writes the equations of the open states from `first` on, once their `sampled` has been lowered.
    pub(super) fn discretise(&mut self, first: usize) -> Result<()> {
        let states = self.regions.open_states.split_off(first);
        if states.is_empty() {
            return Ok(());
        }
        let jacobian = self.jacobian_within_period(&states)?;
        for members in self.coupled_sets(&states, &jacobian) {
            let entry = |row: usize, column: usize| {
                let found = jacobian[row].iter().find(|&&(own, _)| own == column);
                found.map_or(self.g.constant(0.0), |&(_, slope)| slope)
            };
            let rows = members.iter().map(|&row| members.iter().map(move |&column| (row, column)));
            let matrix: Vec<_> = rows.flatten().map(|(row, column)| entry(row, column)).collect();
            let set: Vec<_> = members.iter().map(|&member| states[member]).collect();
            self.within(set[0].context, |this| this.step_together(&set, &matrix))?;
        }
        Ok(())
    }

    /// The gradient of each state's rate, through all that is not held between two samples.
    fn jacobian_within_period(&self, states: &[OpenState]) -> Result<Vec<Gradient>> {
        let g = self.g;
        let level = states.iter().find_map(|state| state.context.loop_level());
        // Derivatives do not look behind a wire.
        let sealed = |term: Term| {
            let wire = g.wire_over(if g.has(term, Traits::AGENT) { level } else { None });
            g.connect(wire, term);
            wire
        };
        let variables: Vec<_> = states.iter().map(|state| sealed(state.cell.value)).collect();
        let mut rewriter = Rewriter::default();
        // An analysis looks at the equations of the run.
        for flag in self.analysis.flags() {
            rewriter.set(g.load(flag), g.constant(0.0));
        }
        for (state, &variable) in states.iter().zip(&variables) {
            rewriter.set(state.cell.value, variable);
        }
        // An algebraic loop is followed once around.
        let mut entered = FxHashSet::default();
        let mut rule = |term: Term| match (g.op(term), g.source(term)) {
            (_, Some(source)) if entered.insert(term) => Step::Follow(source),
            (Op::Phased, _) => Step::Become(sealed(term)),
            (op, _) if op.is_job() || !g.has(term, Traits::VARYING) => Step::Become(term),
            _ => Step::Rebuild,
        };
        let rates: Vec<_> =
            states.iter().map(|state| rewriter.apply(g, state.rate, &mut rule)).collect();
        let origin = g.origin.get();
        let jacobian = gradients(g, &rates, &variables, MOST_OPERATIONS);
        g.origin.set(origin);
        let mut jacobian = jacobian.ok_or_else(too_large)?;

        // Growth that is not linear, as of a root near 0, does not last for a period.
        for (row, gradient) in jacobian.iter_mut().enumerate() {
            if let Some((_, slope)) = gradient.iter_mut().find(|(column, _)| *column == row)
                && postorder(g, [*slope], |_| true).contains(&variables[row])
            {
                *slope = g.min(*slope, 0.0);
            }
        }
        Ok(jacobian)
    }

    /// The states that feed back on each other. All of one transfer function or state space are a set.
    fn coupled_sets(&self, states: &[OpenState], jacobian: &[Gradient]) -> Vec<Vec<usize>> {
        let mut coupled = vec![Vec::new(); states.len()];
        for (row, gradient) in jacobian.iter().enumerate() {
            let block = states[row].context.node;
            for &(column, _) in gradient {
                coupled[row].push(column);
                if states[column].context.node == block
                    && !self.design.has(block, Property::Integrates)
                {
                    coupled[column].push(row);
                }
            }
        }
        let mut sets = Vec::new();
        let successors = |state: usize| coupled[state].iter().copied();
        components(states.len(), 0..states.len(), successors, |set| sets.push(set.to_vec()));
        for set in sets.iter_mut() {
            set.sort_unstable();
        }
        sets
    }

    /// How far each state of a set moves in this time.
    fn increments(&mut self, set: &[OpenState], matrix: &[Term], time: Term) -> Result<Vec<Term>> {
        let g = self.g;
        // A state that `enabled` has paused stands still for the others.
        let own_rate = |state: &OpenState| {
            let is_alike = set.iter().all(|other| other.moves == state.moves);
            if is_alike { state.rate } else { g.select(state.moves, state.rate, 0.0) }
        };
        let rates: Vec<_> = set.iter().map(own_rate).collect();
        let mut means = phi_times(self, g, Phi::First, time, matrix, &rates)?;
        if matrix.iter().any(|&entry| g.has(entry, Traits::VARYING)) {
            // A slope may be infinite where the rate is not.
            for (mean, &rate) in means.iter_mut().zip(&rates) {
                *mean = g.select(g.not_finite(*mean), rate, *mean);
            }
        }
        Ok(means.into_iter().map(|mean| g.mul(time, mean)).collect())
    }

    fn step_together(&mut self, set: &[OpenState], matrix: &[Term]) -> Result<()> {
        let period = self.g.constant(self.time().period());
        let increments = self.increments(set, matrix, period)?;
        for (state, &increment) in set.iter().zip(&increments) {
            self.within(state.context, |this| this.write_equation(state, increment));
        }
        self.derive_increments(set, matrix, &increments)
    }

    /// A saved state without increments is one whose solver has moved the states up to its row.
    /// They are left to make the rest of their step.
    fn derive_increments(
        &mut self,
        set: &[OpenState],
        matrix: &[Term],
        whole: &[Term],
    ) -> Result<()> {
        let g = self.g;
        let rows = self.time().samples.rows;
        let rows_left = g.sub(g.add(self.time().row, rows), self.dynamics.row);
        let rests = if set.len() <= MOST_STATES_LEFT_OPEN {
            self.increments(set, matrix, self.dynamics.clock.time_term(g, rows_left))?
        } else {
            whole.iter().map(|&whole| g.mul(g.div(rows_left, rows), whole)).collect()
        };
        for (state, rest) in set.iter().zip(rests) {
            self.states.increments.insert(state.increment.slot, g.select(state.moves, rest, 0.0));
            self.states.migrations.insert(state.increment.slot, Migration::Derived);
        }
        Ok(())
    }

    fn write_equation(&mut self, state: &OpenState, mut increment: Term) {
        let g = self.g;
        let region = self.region();
        let StateCell { slot, value } = state.cell;
        let bounds = self.states.bounds(slot);
        let limited = |term| bounds.map_or(term, |(lower, upper)| g.clamp(term, lower, upper));
        g.connect(state.next, limited(g.add(value, increment)));
        if bounds.is_some() {
            // A limit that moves takes along a state that does not.
            increment = g.select(increment, increment, g.sub(limited(value), value));
        }

        increment = g.select(self.analysis.standstill, 0.0, increment);

        let mut owed = g.select(region.sampling, increment, state.increment.value);
        if region.is_subdiagram {
            self.state_builder().sample(Effect::Store(state.increment.slot, owed));
            owed = state.increment.value;
        }
        let offset = region.periodic.map_or(0.0, |periodic| periodic.offset);
        let is_last_row = g.eq(g.rem(g.add(self.dynamics.row, 1.0), region.rows), offset);
        // Without a sample, the limits may not be known yet.
        let arrives = if bounds.is_some() { g.and(is_last_row, owed) } else { is_last_row };
        let on_next_row = [
            (slot, g.select(arrives, limited(g.add(value, owed)), value)),
            (state.increment.slot, g.select(is_last_row, 0.0, owed)),
        ];
        for (slot, next) in on_next_row {
            let pending = g.with_role(SlotRole::NextOf(slot), g.slot(self.at.slot_level()));
            self.dynamics.effects.settle.push((self.at.slot_level(), Effect::Store(pending, next)));
            self.dynamics.effects.after_stages.push((slot, pending));
        }
    }
}
