//! The catalogue of node kinds.
//!
//! A kind lives in one place: its entry holds its name, parameters, help, an example, the rule
//! for its type, and the function that lowers it to IR. The checker, `blocktree nodes`, the JSON Schema and the
//! reference page are all made from these entries.

mod arguments;
mod behavior;
mod behaviors;
mod block;
mod blocks;
pub mod btcpp;
mod kind;
mod lowering;
pub mod operators;
mod property;
mod queue;
mod target;
mod time;
mod types;
pub mod typing;
mod value;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use arguments::{Arguments, NodeId, ReadDesign};
pub use behavior::Behavior;
pub use behaviors::{HOOKS, HostCall, Occasion, PRIORITY, TRANSITION};
pub use block::{Block, Use};
pub use blocks::{MOST_STATES_LEFT_OPEN, Phi, as_last_sampled, checked_index, phi_times, pick};
pub use kind::{Absent, Ends, Kind, Neighbours, Param, Role, Runs};
pub use lowering::{
    AskSite, AvoidableHold, Delayed, Diagnose, Diagram, EmitCode, EvaluateConstants, Exits,
    FaultMessage, Feedthrough, FirstInput, FmuStart, Gate, ImportFmu, KeepState, Lag, Link,
    LoopBound, LoopOverElements, Migration, NeighbourQuery, Phrase, RowHistory, Shortfall,
    StateCell, Tree,
};
pub use property::{Meaning, Property};
pub use queue::Queue;
pub use target::Target;
pub use time::is_mean_of_window;
pub use time::{Schedule, Timebase};
pub use types::{Shape, Type};
pub use typing::{InferTypes, Typing};
pub use value::Value;

/// The kinds that are written as `define`s.
pub const PRELUDE: &str = include_str!("prelude.yaml");

/// The parameter that takes the node which a decorator wraps.
pub const WRAPPED: &str = "do";

/// The last parameter of a kind in the prelude may have this name. It lists the groups that the kind's queries go over.
pub const AMONG: &str = "among";

/// Whether a parameter of a kind in the prelude takes a child. Only decorators there have any.
pub fn is_child_in_prelude<'a>(mut params: impl Iterator<Item = &'a str>, param: &str) -> bool {
    params.any(|other| other == WRAPPED) && [WRAPPED, "by"].contains(&param)
}

/// The kinds that are written in Rust, under the headings of the reference.
pub static SECTIONS: &[(&str, &[Kind])] = &[
    ("Arithmetic", blocks::ARITHMETIC),
    ("Mathematics", blocks::MATHEMATICS),
    ("Vectors and matrices", blocks::VECTORS),
    ("Building arrays", blocks::ARRAYS),
    ("Linear systems", blocks::LINEAR),
    ("Sources", blocks::SOURCES),
    ("Tables", blocks::TABLES),
    ("Continuous blocks", blocks::CONTINUOUS),
    ("Discrete blocks", blocks::DISCRETE),
    ("Agents and walls", blocks::SPACE),
    ("Buildings", blocks::FLOOR),
    ("Other tools' models", blocks::FMU),
    ("Control nodes", behaviors::CONTROL),
    ("State machines", behaviors::MACHINES),
    ("Decorators", behaviors::DECORATORS),
    ("Actions", behaviors::ACTIONS),
    ("Changing trees", behaviors::CHANGING),
    ("Working together", behaviors::SHARING),
    ("Mocks", behaviors::ANY),
    ("The user and the host", behaviors::HOST),
    ("BehaviorTree.CPP", btcpp::XML),
];

static BY_NAME: LazyLock<FxHashMap<&str, &Kind>> = LazyLock::new(|| {
    let kinds = SECTIONS.iter().flat_map(|(_, kinds)| kinds.iter());
    kinds.flat_map(|kind| kind.names().map(move |name| (name, kind))).collect()
});

pub fn find(name: &str) -> Option<&'static Kind> {
    BY_NAME.get(name).copied()
}

/// The first kind in the catalogue that has a property.
pub fn with_property(property: Property) -> &'static Kind {
    let mut kinds = SECTIONS.iter().flat_map(|(_, kinds)| kinds.iter());
    kinds.find(|kind| kind.has(property)).expect("the catalogue has such a kind")
}

pub fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied()
}
