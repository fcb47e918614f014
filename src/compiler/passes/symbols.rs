//! Lists the states, params and variables by name, for the system's symbol table.

use crate::compiler::lower::Lowered;
use crate::compiler::model::{Symbol, SymbolRole};
use crate::language::design::Purpose;
use crate::language::nodes::Shape;

pub fn list(model: &Lowered) -> Vec<Symbol> {
    let g = model.g;
    let design = model.design;
    let mut symbols = Vec::new();
    for block in model.states.blocks() {
        let slots = model.states.slots(block).to_vec();
        let role = if model.states.is_solved(block) {
            SymbolRole::State
        } else {
            SymbolRole::SampledState
        };
        let name = design.full_name(design.node(block).unit);
        symbols.push(Symbol { name, role, shape: Shape::of_len(slots.len()), slots });
    }
    for unit in design.unit_ids() {
        let Some(value) = &model.units[unit].value else { continue };
        let (role, slots) = match design.unit(unit).purpose {
            Purpose::Param => {
                (SymbolRole::Param, value.terms.iter().map(|&term| g.op(term).loaded()).collect())
            }
            Purpose::Variable | Purpose::Command => {
                (SymbolRole::Variable, Some(model.units[unit].slots.clone()))
            }
            _ => continue,
        };
        if let Some(slots) = slots {
            symbols.push(Symbol {
                name: design.full_name(unit),
                role,
                shape: value.ty.shape,
                slots,
            });
        }
    }
    symbols
}
