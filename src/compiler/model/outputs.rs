//! What a checked model shows of a run, and to whom.

use super::{
    ForLinearisation, ForTrim, HostInterface, Lane, Messages, NamedState, OpenParams, Ports,
    ShownId,
};
use crate::foundation::diagnostic::Span;
use crate::foundation::syntax::document::Text;
use crate::language::design::UnitId;
use crate::language::read::ast::{Claim, Panel};
use crate::numerics::solver::tolerance::Tolerances;

/// All but the first few parts are filled in by a pass, and only for the client that asks.
#[derive(Default)]
pub struct Outputs {
    pub settings: Settings,
    /// For the model, then each group.
    pub observables: Vec<Observables>,
    pub panels: Vec<Panel<Vec<Column>>>,
    /// A bit for each door that is shut.
    pub shut_doors: Option<ShownId>,
    pub results: Vec<Column>,
    pub monitors: Vec<Monitor>,
    /// The signals of each algebraic loop.
    pub loops: Vec<Vec<UnitId>>,
    /// Each is `None` only while its node is lowered.
    pub imports: Vec<Option<std::sync::Arc<crate::foundation::fmi::Import>>>,
    pub messages: Messages,
    pub host: HostInterface,
    pub ports: Ports,
    pub params: OpenParams,
    pub state: NamedState,
    pub trim: ForTrim,
    pub linear: ForLinearisation,
}

impl Outputs {
    /// Whether all its state is in the run's memory, so that a run can be repeated or copied unnoticed.
    pub fn is_self_contained(&self) -> bool {
        self.host.functions.is_empty() && self.imports.is_empty()
    }
}

/// What the model says under `solver`, as far as a run needs it.
#[derive(Default)]
pub struct Settings {
    pub last_row: f64,
    pub tolerances: Tolerances,
    pub seed: f64,
    pub seed_reads_params: bool,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// What a picture calls it, if that differs: `(p - q).x` for the column `p - q.x`.
    pub label: Option<String>,
    pub is_symbol: bool,
    pub value: ShownId,
}

/// What is seen of the model, or of each agent of a group.
#[derive(Default)]
pub struct Observables {
    pub record: Vec<Column>,
    pub active: Option<ShownId>,
    /// In a group with a source: how many entered before this agent.
    pub serial: Option<ShownId>,
    /// The first two coordinates of `pos`.
    pub place: Option<[ShownId; 2]>,
    pub lanes: Vec<Lane>,
    /// Its signals, variables and commands, and its params if reasons are asked for.
    pub values: Vec<NamedValue>,
    /// The number of rows from one tick to the next.
    pub period: f64,
}

pub struct NamedValue {
    pub unit: UnitId,
    /// Of a long one, only the first elements.
    pub columns: Vec<Column>,
    /// The number of all its elements.
    pub len: usize,
}

pub struct Monitor {
    pub span: Span,
    pub claim: Claim,
    /// The values that the condition names.
    pub witnesses: Vec<Column>,
    pub verdict: Verdict,
    /// Only if it is asked for, and never of a `trace` check.
    pub margin: Option<Margin>,
}

/// How far a check is from failing.
pub enum Margin {
    /// The run itself keeps it, as the least of these. Each is one side of an `and`.
    Kept(Vec<ShownId>),
    /// It takes windows that slide over the rows, so the host follows it.
    Followed {
        robustness: ShownId,
        /// Not 0 on a row from which the condition is owed.
        opens: ShownId,
        /// In rows, as is the last row on which the condition may start to hold.
        within: f64,
        hold: f64,
        last_chance: f64,
    },
}

pub enum Verdict {
    /// Each is a row, or -1. A check that `failed` between two rows has a half in that.
    Rows {
        looked: ShownId,
        failed: ShownId,
        owed: ShownId,
        /// Where it first read a NaN.
        undefined: ShownId,
    },
    Trace {
        file: Text,
        layout: crate::foundation::syntax::table::Layout,
        abs: Option<f64>,
        rel: Option<f64>,
        lag: Option<f64>,
        own: crate::language::read::ast::ColumnTolerances,
    },
}
