//! The equations that a linearisation or a search for a steady state takes the slopes of.

use crate::compiler::model::{Dynamics, Outputs, SymbolRole};
use crate::compiler::schedule::Effects;
use crate::ir::equations::FlatEquations;
use crate::ir::{Effect, Graph, Slot, Term};

use super::SymbolTable;
use super::rewriting::Substitution;

/// Those that were asked for, and the stores that fill what they read.
pub fn requested(
    g: &Graph,
    model: &Dynamics,
    outputs: &Outputs,
    symbols: &SymbolTable,
) -> Option<(FlatEquations, Effects)> {
    let (equations, stores) = if outputs.trim.standstill.is_some() {
        of_balances(g, model, outputs)?
    } else {
        of_linearisation(g, model, outputs, symbols)?
    };
    let stores = stores.into_iter().map(|(slot, term)| (None, Effect::Store(slot, term)));
    Some((equations, stores.collect()))
}

/// The rates of the model's own states and then the outputs, with those states and then the inputs.
fn of_linearisation(
    g: &Graph,
    model: &Dynamics,
    outputs: &Outputs,
    symbols: &SymbolTable,
) -> Option<(FlatEquations, Vec<(Slot, Term)>)> {
    let linear = model.linear.as_ref()?;
    let states = symbols.elements(SymbolRole::State).into_iter().map(|state| state.1);
    let mut variables: Vec<_> = states.filter(|&slot| g.level(slot).is_none()).collect();

    // To an analysis, a state that pushes against its limit is that limit.
    let mut limited = Substitution::new(g);
    let mut frozen = Vec::new();
    let mut roots = Vec::new();
    for state in variables.iter().map(|&slot| model.continuous.state(slot)) {
        let Some((lower, upper)) = state.bounds.filter(|_| outputs.trim.steady.is_some()) else {
            roots.push(state.rate);
            continue;
        };
        let [is_low, is_high] = state.is_pinned(g, (lower, upper));
        frozen.extend([is_low, is_high]);
        let value = g.select(is_low, lower, g.select(is_high, upper, state.slot));
        limited.set(g.load(state.slot), value);
        roots.push(g.select(is_low, 0.0, g.select(is_high, 0.0, state.rate)));
    }
    roots.extend(&linear.outputs);
    if !frozen.is_empty() {
        for &term in &frozen {
            limited.set(term, term);
        }
        for root in &mut roots {
            *root = limited.apply(*root);
        }
    }
    variables.extend(linear.inputs.iter().filter_map(|&probe| g.op(probe).loaded()));
    FlatEquations::new(g, roots, variables, &frozen)
}

/// The changes of the balances and then the conditions, with the balances. They do not see through trees.
fn of_balances(
    g: &Graph,
    model: &Dynamics,
    outputs: &Outputs,
) -> Option<(FlatEquations, Vec<(Slot, Term)>)> {
    let changes = outputs.trim.balances.iter().map(|balance| balance.change);
    let shown = changes.chain(outputs.results.iter().map(|column| column.value));
    let roots = shown.map(|value| model.shown[value.0].term).collect();
    FlatEquations::new(
        g,
        roots,
        outputs.trim.balances.iter().map(|balance| balance.slot).collect(),
        &[],
    )
}
