//! Warns of a continuous feedback loop that co-simulation delays, where model exchange would not.

use rustc_hash::FxHashMap;

use super::flow::on_paths;
use crate::compiler::model::Dynamics;
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::ir::{Graph, Op, Term};
use crate::language::nodes::FmuStart;

pub fn warn(g: &Graph, model: &Dynamics, starts: &[FmuStart], report: &mut Report) {
    if starts.is_empty() {
        return;
    }
    let rates: FxHashMap<_, _> =
        model.continuous.states.iter().map(|state| (state.slot, state.rate)).collect();
    // What a term reads between two rows. A held block or a variable ends the path.
    let inputs = |term: Term| match g.op(term) {
        Op::Phased => vec![g.operand(term, 2)],
        Op::Load(slot) => rates.get(&slot).copied().into_iter().collect(),
        _ => g.operands(term).into_iter().chain(g.source(term)).collect(),
    };
    for start in starts {
        let Some(hold) = &start.avoidable_hold else { continue };
        let given = || start.inputs.iter().map(|input| input.term);
        let is_fed_back = on_paths(g, given(), inputs, |term| hold.outputs.contains(&term));
        if given().any(|term| is_fed_back[term.0 as usize]) {
            let message = "this FMU runs as co-simulation, which holds its inputs and outputs for a row, \
                and so delays the feedback loop around it";
            let hint = "write `interface: model_exchange` to solve the loop as one, \
                or `interface: co_simulation` if the delay is meant";
            report.add(Diagnostic::warning(hold.span, message).hint(hint));
        }
    }
}
