//! The drawings and the lists that the page edits, each part with the address of its text.
//!
//! They are made from the design alone, which also exists while the model has errors.

mod diagram;
mod lists;
mod tree;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::foundation::diagnostic::Span;
use crate::tools::service::{Address, Place};
use crate::tools::view::Sketcher;

/// What one page looks at.
#[derive(Deserialize)]
pub struct Look {
    /// Or else the model itself.
    group: Option<String>,
    /// Whether each node is folded, by its key, as far as the user has said.
    folds: BTreeMap<String, bool>,
    /// A signal whose define is looked into, one within that, and so on.
    inside: Vec<String>,
}

#[derive(Serialize)]
pub struct Picture {
    revision: u64,
    /// The address of the model or the group, below which its sections are.
    home: Address,
    /// Whether the text could be read far enough to draw it.
    drawn: Option<Drawn>,
}

#[derive(Serialize)]
struct Drawn {
    tree: tree::Tree,
    diagram: diagram::Diagram,
    lists: lists::Lists,
}

struct Painter<'a> {
    session: &'a Session,
    sketcher: Sketcher<'a>,
}

impl Painter<'_> {
    /// The address of what is written at a span, if the page may change that.
    fn address(&self, span: Span) -> Option<Address> {
        let address = self.session.analysis.address_at(&Place::of(span, self.sketcher.sources)?)?;
        self.session.can_edit(&address).then_some(address)
    }
}

impl Picture {
    pub fn of(session: &Session, look: &Look) -> Self {
        let analysis = &session.analysis;
        let home = Address { file: session.model.clone(), path: Vec::new() };
        let mut picture = Self { revision: session.revision, home, drawn: None };
        let Some(design) = analysis.design() else { return picture };

        let mut groups = design.levels().flatten();
        let level = groups.find(|&group| look.group.as_deref() == Some(design.group_name(group)));
        let sources = analysis.sources();
        let sketcher =
            Sketcher { design, sources, loops: &analysis.loops, level, run: None, is_marked: true };
        let painter = Painter { session, sketcher };
        if let Some(group) =
            design.owner(level).name.as_ref().and_then(|name| painter.address(name.span))
        {
            picture.home = group;
        }
        picture.drawn = Some(Drawn {
            tree: painter.tree(&look.folds),
            diagram: painter.diagram(&look.inside),
            lists: painter.lists(),
        });
        picture
    }
}
