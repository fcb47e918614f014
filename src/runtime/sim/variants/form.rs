//! All that a host may want of a model's code, other than its numbers.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::compiler::model::{Requests, Steering};
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::{text, yaml};
use crate::runtime::sim::{Document, Error, Options};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Form {
    /// The host writes into its runs.
    pub is_steered: bool,
    pub is_batch: bool,
    pub inputs: Vec<String>,
    /// See [`Steering`].
    pub inputs_act_at_once: bool,
    /// In place of the model's.
    pub record: Option<Vec<String>>,
    pub drawn: Drawn,
    pub changes: Changes,
}

/// What is to be drawn of a run. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Drawn {
    #[default]
    Nothing,
    Plots,
    Replay,
}

/// What the host has handed in while a run went on, as YAML.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// By the name of their `slot`.
    pub subtrees: IndexMap<String, String>,
    pub goals: IndexMap<String, String>,
    /// The symbols before the latest change, which must keep their numbers.
    pub symbols: Vec<String>,
}

fn parsed(
    nodes: &IndexMap<String, String>,
    document: &mut Document,
    report: &mut Report,
) -> Result<IndexMap<String, Item>, Error> {
    let mut items = IndexMap::new();
    for (name, node) in nodes {
        let node = text::normalize(node);
        let item = yaml::parse(document.sources.add_text("<subtree>", &*node), &node, report);
        items.insert(name.clone(), item.ok_or_else(|| Error::refusal(report, &document.sources))?);
    }
    Ok(items)
}

impl Form {
    /// Brings a document into this form, and adds to the requests what that takes.
    pub(super) fn apply(
        &self,
        document: &mut Document,
        mut requests: Requests,
        report: &mut Report,
    ) -> Result<Requests, Error> {
        if let Some(names) = &self.record {
            document.apply(&Options::new().record(names), report);
        }
        if self.changes != Changes::default() {
            let Changes { subtrees, goals, symbols } = &self.changes;
            document.edits.subtrees = parsed(subtrees, document, report)?;
            document.edits.goals = parsed(goals, document, report)?;
            document.edits.symbols = symbols.iter().map(|symbol| symbol.as_str().into()).collect();
            // The state that the run began from need not fit the new subtrees.
            document.from = None;
        }
        if self.is_steered {
            requests.steering = Some(Steering {
                inputs: self
                    .inputs
                    .iter()
                    .map(|name| document.flag_text("<inputs>", name))
                    .collect(),
                inputs_act_at_once: self.inputs_act_at_once,
                writes_each_step: self.is_batch,
            });
        }
        requests.plots |= self.drawn >= Drawn::Plots;
        requests.nodes |= self.drawn == Drawn::Replay;
        requests.reasons |= self.drawn == Drawn::Replay;
        Ok(requests)
    }
}
