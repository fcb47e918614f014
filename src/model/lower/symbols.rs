//! Lists the states, params and variables by name, for the system's symbol table.

use super::Lowerer;
use crate::model::design::Purpose;
use crate::model::{Symbol, SymbolRole};
use crate::nodes::Shape;

impl Lowerer<'_> {
    pub(super) fn symbols(&self) -> Vec<Symbol> {
        let (g, design) = (self.g, self.design);
        let mut blocks: Vec<_> = self.states_of.iter().collect();
        blocks.sort_by_key(|(block, _)| block.0);
        let states = blocks.into_iter().map(|(&block, states)| Symbol {
            name: design.full_name(design.node(block).unit),
            role: SymbolRole::State,
            shape: if states.len() > 1 { Shape::Vector(states.len()) } else { Shape::Single },
            slots: states.iter().map(|&at| self.out.states[at].slot).collect(),
        });
        let others = design.unit_ids().zip(&self.units).filter_map(|(unit, state)| {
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
}
