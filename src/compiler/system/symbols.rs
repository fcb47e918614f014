//! Finds a system's states, params, variables and outputs by name.

use rustc_hash::FxHashMap;

use crate::compiler::model::{Outputs, Symbol, SymbolRole};
use crate::ir::Slot;
use crate::language::nodes::Shape;

pub struct SymbolTable(Vec<Symbol>);

impl SymbolTable {
    /// Adds the recorded columns to the symbols that lowering has found.
    pub(super) fn new(mut symbols: Vec<Symbol>, outputs: &Outputs, shown: &[Slot]) -> Self {
        let columns = outputs.observables.iter().flat_map(|owner| &owner.record);
        symbols.extend(columns.map(|column| Symbol {
            name: column.name.clone(),
            role: SymbolRole::Output,
            shape: Shape::Single,
            slots: vec![shown[column.value.0]],
        }));
        Self(symbols)
    }

    /// Each float of one role, in the order of the model's text. Where one name has several, as the
    /// states inside a `pid` do, the later ones are numbered: `voltage#2`.
    pub fn elements(&self, role: SymbolRole) -> Vec<(String, Slot)> {
        self.elements_of(&[role])
    }

    /// The solver's states, and those inside `sampled`.
    pub fn all_states(&self) -> Vec<(String, Slot)> {
        self.elements_of(&[SymbolRole::State, SymbolRole::SampledState])
    }

    fn elements_of(&self, roles: &[SymbolRole]) -> Vec<(String, Slot)> {
        let mut elements = Vec::new();
        let mut counts = FxHashMap::default();
        for symbol in self.0.iter().filter(|symbol| roles.contains(&symbol.role)) {
            for (at, &slot) in symbol.slots.iter().enumerate() {
                let name = format!("{}{}", symbol.name, symbol.shape.suffix(at));
                let count = counts.entry(name.clone()).or_insert(0);
                *count += 1;
                elements.push((if *count > 1 { format!("{name}#{count}") } else { name }, slot));
            }
        }
        elements
    }
}
