//! The exact partial derivatives of the model's rates and outputs, for linearisation.

use super::SymbolTable;
use crate::ir::derivative::{gradients, open_loops};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Effect, Graph, Op, Slot};
use crate::model::{Dynamics, SymbolRole};
use crate::schedule::Effects;

/// Its rows are the rates, the outputs, and the formulas of algebraic loops. Its columns are the
/// states, the inputs, and the loops' unknowns.
pub struct Jacobian {
    pub states: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub unknowns: usize,
    pub entries: Vec<(usize, usize, Slot)>,
    /// A state or an input acts through agents, where derivatives are not taken.
    pub passes_through_agents: bool,
}

/// The Jacobian, and the stores that fill it. Agents' states count as constant.
pub fn for_linearisation(
    g: &Graph,
    model: &Dynamics,
    symbols: &SymbolTable,
) -> Option<(Jacobian, Effects)> {
    let linear = model.linear.as_ref()?;
    let states: Vec<_> = symbols
        .elements(SymbolRole::State)
        .into_iter()
        .map(|(_, slot)| model.state(slot))
        .filter(|state| g.level(state.slot).is_none())
        .collect();
    let mut roots: Vec<_> =
        states.iter().map(|state| state.rate).chain(linear.outputs.iter().copied()).collect();
    let loops = open_loops(g, &mut roots, |job| matches!(g.op(job), Op::Solve(_)));
    roots.extend(loops.iter().map(|equation| equation.formula));
    let variables =
        states.iter().map(|state| g.load(state.slot)).chain(linear.inputs.iter().copied());
    let variables: Vec<_> =
        variables.chain(loops.iter().map(|equation| equation.unknown)).collect();

    let terms = postorder(g, roots.iter().copied(), |term| !g.op(term).is_job());
    let jobs = terms.into_iter().filter(|&term| g.op(term).is_job());
    let is_variable: rustc_hash::FxHashSet<_> = variables.iter().collect();
    let passes_through_agents =
        postorder(g, jobs, |_| true).iter().any(|term| is_variable.contains(term));
    let mut solved = Rewriter::default();
    loops.iter().for_each(|equation| solved.set(equation.unknown, equation.solution));
    let (mut entries, mut stores) = (Vec::new(), Vec::new());
    for (row, slopes) in gradients(g, &roots, &variables).into_iter().enumerate() {
        for (column, slope) in slopes {
            let slot = g.slot(None);
            let value = solved.apply(g, slope, |term| {
                if g.op(term).is_job() { Step::Become(term) } else { Step::Rebuild }
            });
            entries.push((row, column, slot));
            stores.push((None, Effect::Store(slot, value)));
        }
    }
    let (inputs, outputs) = (linear.inputs.len(), linear.outputs.len());
    Some((
        Jacobian {
            states: states.len(),
            inputs,
            outputs,
            unknowns: loops.len(),
            entries,
            passes_through_agents,
        },
        stores,
    ))
}
