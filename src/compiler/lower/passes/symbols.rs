//! Lists the states, params and variables by name, for the system's symbol table.

use crate::compiler::lower::parts::states::StateTable;
use crate::compiler::lower::parts::units::UnitTable;
use crate::compiler::model::{Dynamics, Symbol, SymbolRole};
use crate::ir::Graph;
use crate::language::design::{Design, Purpose};
use crate::language::nodes::Shape;

pub fn symbols(
    design: &Design,
    g: &Graph,
    model: &Dynamics,
    units: &UnitTable,
    table: &StateTable,
) -> Vec<Symbol> {
    let blocks = table.blocks().into_iter().map(|block| (block, table.slots(model, block)));
    let states = blocks.map(|(block, states)| Symbol {
        name: design.full_name(design.node(block).unit),
        role: if table.of_block(block).is_empty() {
            SymbolRole::SampledState
        } else {
            SymbolRole::State
        },
        shape: if states.len() > 1 { Shape::Vector(states.len()) } else { Shape::Single },
        slots: states,
    });
    let others = design.unit_ids().zip(units.iter()).filter_map(|(unit, state)| {
        let (role, slots) = match design.unit(unit).purpose {
            Purpose::Param => {
                let slots = state.value.as_ref()?.terms.iter().map(|&term| g.op(term).loaded());
                (SymbolRole::Param, slots.collect::<Option<_>>()?)
            }
            Purpose::Variable | Purpose::Command => (SymbolRole::Variable, state.slots.clone()),
            _ => return None,
        };
        Some(Symbol { name: design.full_name(unit), role, shape: state.ty.shape, slots })
    });
    states.chain(others).collect()
}
