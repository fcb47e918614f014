//! The params that a `Switch` of XML finds by a symbol's spelling, so that no node of the design reads them.

use super::super::analysis::Analysis;
use crate::language::design::{Form, UnitId};
use crate::language::nodes::{NodeId, Property, Role};

/// An input that is compared with a number, and may hold the symbol that names a param.
#[derive(PartialEq)]
pub struct EnumUse {
    pub input: NodeId,
    symbol: usize,
    pub param: UnitId,
}

impl Analysis {
    pub fn enum_uses(&self) -> Vec<EnumUse> {
        let mut uses = Vec::new();
        let Some(typed) = &self.typed else { return uses };
        let design = &typed.design;
        let nodes = (0..design.nodes.len() as u32).map(NodeId);
        for switch in nodes.filter(|&node| design.has(node, Property::MatchesEnums)) {
            let mut inputs = design.arguments_as(switch, Role::Input);
            inputs.retain(|&input| Some(input) != design.argument(switch, "conditions"));
            let (symbols, numbers): (Vec<_>, Vec<_>) =
                inputs.into_iter().partition(|&input| typed.of_node(input).is_symbol);
            if numbers.is_empty() {
                continue;
            }
            for input in symbols {
                let possible = match design.node(input).form {
                    Form::Symbol(symbol) => symbol..symbol + 1,
                    _ => 0..design.symbols.len(),
                };
                for symbol in possible {
                    let param =
                        design.enum_called(design.level_of_node(switch), &design.symbols[symbol]);
                    uses.extend(param.map(|param| EnumUse { input, symbol, param }));
                }
            }
        }
        uses
    }
}
