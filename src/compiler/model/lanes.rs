//! What is seen of the nodes of a tree: their statuses, and the values that decided those.

use super::Column;
use super::ShownId;
use crate::ir::{Graph, Term};
use crate::language::nodes::NodeId;
use crate::language::outline::{Arrow, OutlineItem};

/// How a node's latest tick or halt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Running = 1,
    Success = 2,
    Failure = 3,
    Halted = 4,
    /// Only a node of BehaviorTree.CPP can be.
    Skipped = 5,
}

impl Outcome {
    /// An outcome is kept as `row * SPAN + outcome`.
    pub const SPAN: f64 = 8.0;
    pub const ALL: [Outcome; 5] =
        [Outcome::Running, Outcome::Success, Outcome::Failure, Outcome::Halted, Outcome::Skipped];

    pub fn possible(has_xml: bool) -> &'static [Outcome] {
        &Self::ALL[..if has_xml { 5 } else { 4 }]
    }

    pub fn term(self, g: &Graph) -> Term {
        g.constant(f64::from(self as u8))
    }

    pub fn name(self) -> &'static str {
        ["running", "success", "failure", "halted", "skipped"][self as usize - 1]
    }
}

/// A node of a tree, and what it does.
pub struct Lane {
    pub outlined: OutlineItem,
    pub latest: ShownId,
    /// The value that it last returned, if that is asked for and short.
    pub value: Vec<Column>,
    /// What it, or a transition of its, ought to have done at least once, and how often it has.
    pub obligations: Vec<(NodeId, Obligation, ShownId)>,
    /// As `latest`, but without `Running`: it keeps an end after which the node started again in
    /// the same tick. This and the next two are empty unless reasons are asked for.
    pub latest_end: Option<ShownId>,
    pub decisions: Vec<Decision>,
    pub transitions: Vec<TransitionLane>,
}

pub struct TransitionLane {
    pub arrow: Arrow,
    /// A success means that it was taken.
    pub latest: ShownId,
    pub decisions: Vec<Decision>,
}

/// A condition or a setting that steers a tree.
pub struct Decision {
    /// Such as `until`. It is empty where the node is itself the condition.
    pub setting: String,
    /// The whole, and then the values that it reads.
    pub parts: Vec<KeptValue>,
}

/// What a data node returned when a tree last read it, and when that was.
pub struct KeptValue {
    pub node: NodeId,
    pub latest: ShownId,
    pub value: Vec<Column>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obligation {
    Run,
    Succeed,
    Fail,
    BeTaken,
}
