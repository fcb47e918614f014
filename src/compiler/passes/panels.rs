//! Checks the panels that a model asks for in its picture, and chooses some if it asks for none.

use crate::compiler::lower::parts::units::UnitTable;
use crate::compiler::model::{Column, Dynamics, MOST_PLOTTED, Outputs};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;
use crate::language::design::Subtree;
use crate::language::design::{Design, UnitId};
use crate::language::nodes::Shape;
use crate::language::read::ast::{Panel, Plot};

/// The panels of a model that asks for none.
pub fn defaults(design: &Design, outputs: &Outputs) -> Vec<Panel<Vec<Column>>> {
    let groups =
        design.owners.iter().zip(&outputs.observables).filter(|(_, seen)| seen.place.is_some());
    let groups: Vec<_> = groups.filter_map(|(owner, _)| owner.name.clone()).collect();
    let shown = outputs.observables[0].record.iter().take(MOST_PLOTTED).cloned();
    let (symbols, numbers): (Vec<_>, Vec<_>) = shown.partition(|column| column.is_symbol);
    // Flags that flicker would hide the signals.
    let running: Vec<_> = numbers
        .iter()
        .filter_map(|column| column.name.strip_suffix(".running").map(str::to_owned))
        .collect();
    let (of_nodes, numbers): (Vec<_>, Vec<_>) = numbers.into_iter().partition(|column| {
        running.iter().any(|node| node == column.name.trim_end_matches(".running"))
    });
    let series = numbers
        .chunks(6)
        .chain(of_nodes.chunks(6))
        .chain(symbols.chunks(6))
        .map(|columns| Plot::Time(vec![columns.to_vec()]));
    let paths = (!groups.is_empty()).then_some(Plot::Paths(groups, 0.0));
    paths
        .into_iter()
        .chain(series)
        .map(|plot| Panel { title: None, plot, axes: Default::default(), data: None })
        .collect()
}

/// Refuses a panel that cannot be drawn.
pub fn check(
    design: &Design,
    model: &Dynamics,
    units: &UnitTable,
    panel: &Panel<UnitId>,
) -> Result<()> {
    let ty = |unit: UnitId| units[unit].value.as_ref().map(|value| value.ty).unwrap_or_default();
    let has_place = |name: &Text| {
        let owner = design
            .owners
            .iter()
            .find(|owner| owner.name.as_ref().is_some_and(|own| own.text == name.text));
        owner
            .and_then(|owner| design.find(owner.scope, "pos"))
            .is_some_and(|pos| matches!(ty(pos).shape, Shape::Vector(2 | 3)))
    };
    let exists = |Subtree { level, agent, .. }| {
        agent < level.map_or(1, |group| model.group_sizes[group.0 as usize])
    };
    match &panel.plot {
            Plot::Phase { x, .. } if ty(*x).shape != Shape::Single => {
                Err(Diagnostic::error(design.unit(*x).name.span, format!("`x` must be a float, but is {}", ty(*x)))
                    .hint("pick an element, as in `{x: p.x, y: p.y}`"))
            }
            Plot::Paths(names, _) | Plot::Density(names, _) if let Some(name) = names.iter().find(|name| !has_place(name)) => {
                Err(Diagnostic::error(name.span, format!("`pos` of `{}` must be a vector of 2 or 3", name.text)))
            }
            Plot::Status(name) if !design.tree_called(name.as_str()).is_some_and(exists) => {
                Err(Diagnostic::error(name.span, format!("there is no tree called `{}`", name.text))
                    .hint("write `tree` for the model's, `group` or `group[2]` for an agent's, or a node's `name`"))
            }
            _ => Ok(()),
        }
}
