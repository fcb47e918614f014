//! Lets the kind `fmu` add an FMU to the model, where one can stand.

use std::sync::Arc;

use super::passes::flow::on_paths;
use super::{Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::fmi::{Import, OpenedFmu};
use crate::ir::{FaultId, Op, Storage, Term};
use crate::language::nodes::{
    EvaluateConstants, FaultMessage, FmuStart, ImportFmu, NodeId, ReadInputs, TellTime,
};

const MOST_IMPORTS: usize = 10_000;

impl ImportFmu for Lowerer<'_> {
    fn begin_import(&mut self) -> Result<(Arc<OpenedFmu>, u16, FaultId)> {
        let fmu = self.design.fmu(self.at.node).expect("the reader has opened it").clone();
        if self.at.level.is_some()
            || self.at.mode != Mode::Running
            || !self.is_unconditional()
            || self.is_periodic()
        {
            return Err(Diagnostic::plain(
                "an FMU runs on every row, once for the whole model, so it cannot stand here",
            )
            .hint("make it one of the model's own `signals`, and read that"));
        }
        let requests = self.requests;
        if requests.state || requests.linear.is_some() || requests.analysis.is_some() {
            return Err(Diagnostic::plain("an FMU keeps its state to itself, so this model cannot be saved, trimmed or linearised")
                .hint("`run`, `test`, `sweep` and `fit` take it, without `--save` and `--from`"));
        }
        if self.outputs.imports.len() >= MOST_IMPORTS {
            return Err(Diagnostic::plain("the model has more FMUs than the limit of 10,000"));
        }
        // This keeps its number from an FMU among its own inputs.
        self.outputs.imports.push(None);
        Ok((
            fmu,
            self.outputs.imports.len() as u16 - 1,
            self.fault(FaultMessage::NotFinite("the FMU".into())),
        ))
    }

    fn finish_import(&mut self, number: u16, import: Import, start: FmuStart) {
        self.outputs.imports[usize::from(number)] = Some(import.into());
        self.fmu_starts.push(start);
    }

    fn only_draws(&self, node: NodeId) -> bool {
        let kinds = || self.design.subtree(node).filter_map(|node| self.design.kind(node));
        kinds().any(|kind| kind.draws) && !kinds().any(|kind| kind.has_state)
    }

    fn varies(&mut self, term: Term) -> bool {
        let g = self.g;
        if self.is_constant(term) {
            return false;
        }
        let inputs = |term: Term| g.operands(term).into_iter().chain(g.source(term)).collect();
        let changes = |term: Term| match g.op(term) {
            Op::Load(slot) | Op::LoadAt(slot) => g.info(slot).storage != Storage::Constant,
            // What is not lowered yet reads this FMU.
            Op::Wire(_) => g.source(term).is_none() && term != self.seed,
            _ => false,
        };
        on_paths(g, [term], inputs, changes)[term.0 as usize]
    }
}
