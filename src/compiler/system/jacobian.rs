//! The exact partial derivatives of the rates, as code for the solvers.
//!
//! Differentiation stops at whatever is read out of an array, a reduction or an algebraic loop. Each
//! of those is a variable with local derivatives of its own, and [`JacobianReader`] chains them. So
//! the code grows with the model, and the matrix is as sparse as the model is. A query over
//! neighbours is not followed, and a model whose states act through one has no Jacobian here.
//!
//! [`JacobianReader`]: crate::ir::JacobianReader

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::rewriting::{is_fixed, level_of, varying_terms};
use crate::compiler::model::Dynamics;
use crate::compiler::schedule::Effects;
use crate::ir::derivative::Differentiator;
use crate::ir::jacobian::{Factor, Jacobian, Partial, Partials, Role, Variable};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    ArrayOp, Effect, Fold, Graph, Group, Level, Op, ProductShape, Slot, Storage, Term, Traits,
    elements,
};

/// A matrix with more partial derivatives than this for each term is too dense to be worth its code.
const MOST_PARTIALS_PER_TERM: usize = 20;
const MOST_PARTIALS_OF_A_SMALL_MODEL: usize = 500_000;
/// A term with more derivatives and more readers than these, such as a mean that is written out,
/// becomes a variable. Each of its readers would otherwise have all those derivatives too.
const WIDEST_SHARED_GRADIENT: usize = 32;
const MOST_READERS_OF_A_WIDE_GRADIENT: usize = 16;

/// The derivatives of the states' `rates` with the states and the time, and the stores that fill them.
pub fn of(g: &Graph, model: &Dynamics, rates: &[Term]) -> Option<(Jacobian, Effects)> {
    let states: Vec<_> = model.continuous.states.iter().map(|state| state.slot).collect();
    differentiate(g, &states, model.stage, rates)
}

fn differentiate(
    g: &Graph,
    states: &[Slot],
    stage: Slot,
    rates: &[Term],
) -> Option<(Jacobian, Effects)> {
    let inputs = states.iter().chain([&stage]).map(|&slot| g.load(slot)).collect();
    let dependent = dependent_terms(g, rates, inputs);
    let definitions = find_definitions(g, rates, &dependent)?;

    let mut formulas = rates.to_vec();
    formulas.extend(definitions.values().flat_map(Definition::formulas));
    let most = MOST_PARTIALS_OF_A_SMALL_MODEL + MOST_PARTIALS_PER_TERM * g.term_count();
    let mut builder = Builder {
        g,
        dependent,
        differentiator: Differentiator::new(g, &formulas, most),
        jacobian: Jacobian {
            variables: Vec::new(),
            changing_elements: Vec::new(),
            changing_factors: Vec::new(),
        },
        variables: FxHashMap::default(),
        readings: IndexMap::new(),
        slots: FxHashMap::default(),
        stores: Vec::new(),
    };
    for &state in states {
        builder.add_input(g.load(state), Role::State(state));
    }
    builder.add_input(g.load(stage), Role::Stage);
    for (&term, definition) in &definitions {
        builder.define(term, definition)?;
    }
    for (variable, (&state, &rate)) in states.iter().zip(rates).enumerate() {
        builder.give_formula(variable, g.level(state), rate)?;
    }

    let Builder { mut jacobian, stores, .. } = builder;
    jacobian.changing_elements.sort_unstable();
    jacobian.changing_elements.dedup();
    Some((jacobian, stores))
}

/// The `inputs`, and the terms under `roots` that depend on any of them.
fn dependent_terms(g: &Graph, roots: &[Term], inputs: FxHashSet<Term>) -> FxHashSet<Term> {
    let mut dependent = inputs;
    for term in varying_terms(g, roots.iter().copied()) {
        if g.operands(term).iter().any(|operand| dependent.contains(operand)) {
            dependent.insert(term);
        }
    }
    dependent
}

/// Whether `roots` depend on any of the `inputs` through a job, or through what is read out of one.
pub fn depend_through_job(g: &Graph, roots: &[Term], inputs: FxHashSet<Term>) -> bool {
    let dependent = dependent_terms(g, roots, inputs);
    dependent.into_iter().any(|term| g.op(term).is_job() || g.op(term) == Op::Across)
}

/// How a job, or one of its outputs, follows from the variables before it.
enum Definition {
    Column(Group, Term),
    List(Vec<Term>),
    Product {
        shape: ProductShape,
        left: Term,
        right: Term,
    },
    /// The sum of this formula over a group, or something with the same derivatives.
    Sum(Group, Term),
    /// An algebraic loop: the formula that each solution equals.
    Loop(Level, Vec<Term>),
}

impl Definition {
    fn formulas(&self) -> &[Term] {
        match self {
            Self::Column(_, formula) | Self::Sum(_, formula) => std::slice::from_ref(formula),
            Self::List(formulas) | Self::Loop(_, formulas) => formulas,
            Self::Product { .. } => &[],
        }
    }
}

/// The jobs between the states and the `rates`, each after those that it reads. `None` if one of them
/// cannot be differentiated.
fn find_definitions(
    g: &Graph,
    rates: &[Term],
    dependent: &FxHashSet<Term>,
) -> Option<IndexMap<Term, Definition>> {
    let matters = |job: Term| dependent.contains(&job) || matches!(g.op(job), Op::Solve(_));
    let enter = |term| g.has(term, Traits::JOB) && (!g.op(term).is_job() || matters(term));
    let mut definitions = IndexMap::new();
    for term in postorder(g, rates.iter().copied(), enter) {
        let op = g.op(term);
        if op.is_job() && g.has(term, Traits::UNKNOWN) {
            return None;
        }
        if !matters(term) {
            continue;
        }
        let operands = g.operands(term);
        // A column that only a reduction reads needs no variable.
        if matches!(op, Op::Across | Op::Array(ArrayOp::Product(_))) {
            for &array in operands.iter().filter(|array| dependent.contains(array)) {
                if let Op::Column(group) = g.op(array) {
                    definitions.insert(array, Definition::Column(group, g.operand(array, 0)));
                }
            }
        }
        let definition = match op {
            Op::Array(ArrayOp::List) => Definition::List(operands.to_vec()),
            Op::Array(ArrayOp::Product(shape)) => {
                Definition::Product { shape, left: operands[0], right: operands[1] }
            }
            Op::Solve(spec) => {
                let level = level_of(g, spec.level, term);
                Definition::Loop(level, formulas_of_solutions(g, term))
            }
            Op::Output(index) if let Op::Query(spec) = g.op(operands[0]) => {
                let group = elements::reduced_group(g, operands[0])?;
                // The output after the folded values is their count, which is constant.
                let position = spec.head_len() + index as usize;
                let Some(value) = g.try_operand(operands[0], position) else { continue };
                Definition::Sum(group, summand(g, term, group, spec.fold, value))
            }
            Op::Fmu(_) => return None,
            _ => continue,
        };
        definitions.insert(term, definition);
    }
    Some(definitions)
}

/// The formulas of an algebraic loop, with its solutions in place of its unknowns.
fn formulas_of_solutions(g: &Graph, job: Term) -> Vec<Term> {
    let operands = g.operands(job);
    let count = operands.len() / 3;
    let mut solved = Rewriter::default();
    for (index, &unknown) in operands[..count].iter().enumerate() {
        solved.set(unknown, g.output(job, index));
    }
    let rule = |term| if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) };
    operands[count..2 * count].iter().map(|&formula| solved.apply(g, formula, rule)).collect()
}

/// A formula of each agent, whose sum has the derivatives of the `result` of folding `value`.
fn summand(g: &Graph, result: Term, group: Group, fold: Fold, value: Term) -> Term {
    let own = Rewriter::default().apply(g, value, |term| match g.op(term) {
        Op::Other => Step::Become(g.operand(g.operand(term, 0), 0)),
        _ if g.has(term, Traits::PAIR) => Step::Rebuild,
        _ => Step::Become(term),
    });
    if fold == Fold::Sum {
        return own;
    }
    // An extreme moves with the first element that attains it.
    let index = elements::index(g);
    let attains = g.select(g.eq(own, result), index, f64::INFINITY);
    let first = elements::fold(g, g.make(Op::Column(group), &[attains]), Fold::Min);
    g.select(g.eq(index, first), own, 0.0)
}

/// A term at which differentiation stops: it reads a variable.
#[derive(Clone, Copy)]
struct Reading {
    variable: usize,
    /// The index of the element, unless that is the agent's own.
    element: Option<Term>,
}

struct Builder<'g> {
    g: &'g Graph,
    dependent: FxHashSet<Term>,
    differentiator: Differentiator<'g>,
    jacobian: Jacobian,
    /// The variable of each input, and of each array.
    variables: FxHashMap<Term, usize>,
    /// Gradients name these by their indices.
    readings: IndexMap<Term, Reading>,
    slots: FxHashMap<(Level, Term), Slot>,
    stores: Effects,
}

impl Builder<'_> {
    fn add_variable(&mut self, role: Role, partials: Partials) -> usize {
        self.jacobian.variables.push(Variable { role, partials });
        self.jacobian.variables.len() - 1
    }

    fn add_reading(&mut self, term: Term, variable: usize, element: Option<Term>) {
        let (index, _) = self.readings.insert_full(term, Reading { variable, element });
        self.differentiator.declare(term, vec![(index, self.g.constant(1.0))]);
    }

    /// A variable that may be read before it has a formula.
    fn add_input(&mut self, term: Term, role: Role) -> usize {
        let variable = self.add_variable(role, Partials::Each(None, Vec::new()));
        self.variables.insert(term, variable);
        self.add_reading(term, variable, None);
        variable
    }

    fn give_formula(&mut self, variable: usize, level: Level, formula: Term) -> Option<()> {
        let partials = self.partials(level, formula)?;
        self.jacobian.variables[variable].partials = Partials::Each(level, partials);
        Some(())
    }

    fn define(&mut self, term: Term, definition: &Definition) -> Option<()> {
        let partials = match *definition {
            Definition::Loop(level, ref formulas) => {
                let mut unknowns = Vec::new();
                for index in 0..formulas.len() {
                    unknowns.push(self.add_input(self.g.output(term, index), Role::Unknown));
                }
                for (unknown, &formula) in unknowns.into_iter().zip(formulas) {
                    self.give_formula(unknown, level, formula)?;
                }
                return Some(());
            }
            // A column of states is those states.
            Definition::Column(_, formula) if let Some(&input) = self.variables.get(&formula) => {
                self.variables.insert(term, input);
                return Some(());
            }
            Definition::Column(group, formula) => {
                Partials::Each(Some(group), self.partials(Some(group), formula)?)
            }
            Definition::List(ref formulas) => {
                let each = formulas.iter().map(|&formula| self.partials(None, formula));
                Partials::Listed(each.collect::<Option<_>>()?)
            }
            Definition::Sum(group, formula) => {
                Partials::Sum(group, self.partials(Some(group), formula)?)
            }
            Definition::Product { shape, left, right } => Partials::Product {
                shape,
                left: self.factor(left, right)?,
                right: self.factor(right, left)?,
            },
        };
        let variable = self.add_variable(Role::Intermediate, partials);
        if let Definition::Sum(..) = definition {
            self.add_reading(term, variable, None);
        } else {
            self.variables.insert(term, variable);
        }
        Some(())
    }

    fn factor(&mut self, own: Term, other: Term) -> Option<Factor> {
        let g = self.g;
        let Op::Column(group) = g.op(own) else { return None };
        let formula = g.operand(own, 0);
        let is_constant = !g.has(formula, Traits::VARYING);
        let mut values = None;
        if self.dependent.contains(&other) {
            values = Some(self.slot(Some(group), formula));
            if is_constant && !is_fixed(g, formula) {
                self.jacobian.changing_factors.extend(values);
            }
        }
        Some(Factor { variable: self.variables.get(&own).copied(), values, is_constant })
    }

    /// The local derivatives of a formula. `None` if there is no room for them.
    fn partials(&mut self, level: Level, formula: Term) -> Option<Vec<Partial>> {
        let g = self.g;
        for term in self.differentiator.pending(formula) {
            if g.op(term).is_job() && self.dependent.contains(&term) {
                return None;
            }
            if g.op(term) == Op::Across
                && let Some(&array) = self.variables.get(&g.operand(term, 0))
            {
                self.add_reading(term, array, Some(g.operand(term, 1)));
                continue;
            }
            self.differentiator.derive(term)?;
            let is_shared = self.differentiator.readers(term) > MOST_READERS_OF_A_WIDE_GRADIENT;
            let is_wide = self.differentiator.gradient(term).len() > WIDEST_SHARED_GRADIENT;
            if is_shared && is_wide && !g.has(term, Traits::AGENT) {
                let partials = Partials::Each(None, self.store_gradient(None, term));
                let variable = self.add_variable(Role::Intermediate, partials);
                self.add_reading(term, variable, None);
            }
        }
        Some(self.store_gradient(level, formula))
    }

    fn store_gradient(&mut self, level: Level, formula: Term) -> Vec<Partial> {
        let g = self.g;
        let everywhere = g.constant(1.0);
        let reach = if level.is_some() { self.reach(formula) } else { FxHashMap::default() };
        let mut partials = Vec::new();
        for (index, derivative) in self.differentiator.gradient(formula).to_vec() {
            let (term, &reading) = self.readings.get_index(index).expect("a declared reading");
            let is_read = reach.get(term).copied().unwrap_or(everywhere);
            let mut element = None;
            if reading.element.is_some() || is_read != everywhere {
                let index = reading.element.unwrap_or_else(|| elements::index(g));
                let index = g.select(is_read, g.max(index, 0.0), -1.0);
                element = Some(self.slot(level, index));
                if !is_fixed(g, index) {
                    self.jacobian.changing_elements.extend(element);
                }
            }
            let value = self.slot(level, derivative);
            partials.push(Partial { variable: reading.variable, value, element });
        }
        partials
    }

    /// For each term under an agent's formula, whether that agent can ever read it.
    ///
    /// `concat(u, x[:-1])` is a choice by the index. Without this, `u` would have a full column in the
    /// matrix, though only the first element reads it.
    fn reach(&self, formula: Term) -> FxHashMap<Term, Term> {
        let g = self.g;
        let enter = |term| {
            g.has(term, Traits::VARYING)
                && !g.op(term).is_job()
                && !self.readings.contains_key(&term)
        };
        let mut reach = FxHashMap::default();
        reach.insert(formula, g.constant(1.0));
        for term in postorder(g, [formula], enter).into_iter().rev().filter(|&term| enter(term)) {
            let operands = g.operands(term);
            let is_settled = g.op(term) == Op::Select
                && g.has(operands[0], Traits::AGENT)
                && !g.has(operands[0], Traits::VARYING);
            for (position, &operand) in operands.iter().enumerate() {
                let mut is_read = match position {
                    1 if is_settled => g.and(reach[&term], operands[0]),
                    2 if is_settled => g.and(reach[&term], g.not(operands[0])),
                    _ => reach[&term],
                };
                if let Some(&otherwise) = reach.get(&operand).filter(|&&known| known != is_read) {
                    is_read = g.or(otherwise, is_read);
                }
                reach.insert(operand, is_read);
            }
        }
        reach
    }

    /// Gives each distinct term one slot. One that never changes is computed before the run.
    fn slot(&mut self, level: Level, term: Term) -> Slot {
        let g = self.g;
        let level = level_of(g, level, term);
        *self.slots.entry((level, term)).or_insert_with(|| {
            if g.has(term, Traits::VARYING) {
                let slot = g.slot(level);
                self.stores.push((level, Effect::Store(slot, term)));
                slot
            } else if let Op::Load(constant) = g.op(term) {
                constant
            } else {
                g.slot_from(level, Storage::Constant, term)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: Group = Group(0);

    fn shifted(g: &Graph, value: Term, by: f64) -> Term {
        let index = g.add(elements::index(g), by);
        g.make(Op::Across, &[g.make(Op::Column(GROUP), &[value]), index])
    }

    #[test]
    fn the_code_for_stacked_stencils_grows_with_their_number() {
        let g = &Graph::new();
        let state = g.slot(Some(GROUP));
        let mut value = g.load(state);
        for _ in 0..30 {
            value = g.mul(shifted(g, value, -1.0), shifted(g, value, 1.0));
        }
        let (jacobian, stores) = differentiate(g, &[state], g.slot(None), &[value]).unwrap();
        assert_eq!(stores.len(), 2 * 30);
        assert!(jacobian.changing_elements.is_empty());
    }

    #[test]
    fn a_mean_that_is_written_out_is_differentiated_once() {
        let g = &Graph::new();
        let states: Vec<_> = (0..2000).map(|_| g.slot(None)).collect();
        let mean = g.div(g.sum(states.iter().map(|&state| g.load(state))), 2000.0);
        let rates: Vec<_> = states.iter().map(|&state| g.sub(mean, state)).collect();
        let (jacobian, _) = differentiate(g, &states, g.slot(None), &rates).unwrap();
        assert_eq!(jacobian.slots().len(), 3 * 2000);
    }
}
