//! Adds FMUs to the model.

use crate::compiler::model::{Fault, Outputs};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::fmi::Import;
use crate::ir::FaultId;
use crate::language::nodes::{FaultMessage, FmuStart, ImportFmu, NodeId};

const MOST_IMPORTS: usize = 10_000;

pub struct Importer<'s> {
    pub node: NodeId,
    pub outputs: &'s mut Outputs,
    pub starts: &'s mut Vec<FmuStart>,
}

impl ImportFmu for Importer<'_> {
    fn begin(&mut self) -> Result<(u16, FaultId)> {
        let number = self.outputs.imports.len();
        if number >= MOST_IMPORTS {
            return Err(Diagnostic::plain("the model has more FMUs than the limit of 10,000"));
        }
        // This keeps its number from an FMU among its own inputs.
        self.outputs.imports.push(None);
        let message = FaultMessage::NotFinite("the FMU".into());
        let fault = Fault { node: Some(self.node), level: None, message };
        Ok((number as u16, fault.add_to(&mut self.outputs.messages.faults)))
    }

    fn finish(&mut self, number: u16, import: Import, start: FmuStart) {
        self.outputs.imports[usize::from(number)] = Some(import.into());
        self.starts.push(start);
    }
}
