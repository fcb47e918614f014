//! The diagram of the signals, or that of a define which one of them uses.

use serde::Serialize;

use super::Painter;
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::NodeId;
use crate::tools::service::Address;
use crate::tools::view::SignalSketch;

#[derive(Serialize)]
pub struct Diagram {
    svg: Option<String>,
    /// Why there is no drawing, if that is not for lack of signals.
    refusal: Option<String>,
    /// A card's mark is its place among these.
    cards: Vec<Card>,
    /// The part of the way into defines that exists.
    inside: Vec<String>,
    /// Where a new signal goes in that define, if the page may change it.
    signals: Option<Address>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    name: String,
    /// `signal`, `variable` and so on.
    sort: &'static str,
    address: Option<Address>,
    has_inside: bool,
    is_looped: bool,
}

impl Painter<'_> {
    /// The outermost use of a define in a unit's formula.
    fn instance_in(&self, unit: UnitId) -> Option<NodeId> {
        let design = self.sketcher.design;
        let unit = design.unit(unit);
        let root = unit.node.filter(|_| unit.purpose == Purpose::Signal)?;
        design
            .subtree(root)
            .filter(|&node| matches!(design.node(node).form, Form::Instance(..)))
            .last()
    }

    fn card(&self, id: UnitId) -> Card {
        let design = self.sketcher.design;
        let unit = design.unit(id);
        let is_own = design.level_of(id) == self.sketcher.level;
        let sort = match unit.purpose {
            _ if !is_own => "elsewhere",
            Purpose::Signal => "signal",
            Purpose::Variable => "variable",
            Purpose::Command => "command",
            Purpose::Argument => "argument",
            _ => "tree",
        };
        let mut looped = self.sketcher.loops.iter().flatten();
        Card {
            name: if is_own { unit.name.as_str().to_owned() } else { design.full_name(id) },
            sort,
            address: self.address(unit.name.span).filter(|_| !matches!(sort, "tree" | "argument")),
            has_inside: self.instance_in(id).is_some(),
            is_looped: looped.any(|&member| design.unit(member).root == id),
        }
    }

    pub(super) fn diagram(&self, way: &[String]) -> Diagram {
        let design = self.sketcher.design;
        let mut drawn = self.sketcher.diagram();
        let mut inside = Vec::new();
        let mut entered = None;
        for name in way {
            let unit = drawn.units.iter().find(|&&unit| design.unit(unit).name.as_str() == name);
            let Some(instance) = unit.and_then(|&unit| self.instance_in(unit)) else { break };
            drawn = self.sketcher.inside(instance);
            inside.push(name.clone());
            entered = Some(instance);
        }

        let SignalSketch { sketch, units } = drawn;
        let mut cards: Vec<_> = units.into_iter().map(|unit| self.card(unit)).collect();
        let mut signals = None;
        if let Some(instance) = entered
            && let Form::Instance(_, output) = design.node(instance).form
        {
            let address = self.address(design.node(output).span);
            signals =
                address.as_ref().and_then(Address::parent).map(|define| define.child("signals"));
            let name = sketch.cards[cards.len()].title.clone();
            cards.push(Card { name, sort: "output", address, has_inside: false, is_looped: false });
        }
        let mut diagram = Diagram { svg: None, refusal: None, cards, inside, signals };
        if !diagram.cards.is_empty() {
            match sketch.live_svg() {
                Ok(svg) => diagram.svg = Some(svg),
                Err(refusal) => diagram.refusal = Some(refusal.message),
            }
        }
        diagram
    }
}
