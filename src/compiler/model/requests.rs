//! What a client asks of a model. Only the passes read it, and lowering never does.

use crate::foundation::syntax::document::Text;

/// What a run is to tell beyond what the model records. What is not asked for costs nothing.
#[derive(Clone, Default)]
pub struct Requests {
    pub plots: bool,
    /// Where each agent is.
    pub places: bool,
    /// How often each node of each tree ran, succeeded and failed.
    pub coverage: bool,
    /// The status and value of every node, and the value of every name, on each row.
    pub nodes: bool,
    /// With `nodes`: what decides each status, the params, and when each check fails.
    pub reasons: bool,
    /// Reading and writing values by name.
    pub names: bool,
    /// For each value that the host gives anew for each run, what takes it, if anything does.
    pub open: Vec<Option<Open>>,
    /// How far each check is from failing.
    pub margins: bool,
    /// The IR of each stage, as text.
    pub ir: bool,
    /// The inputs and outputs of a linearisation.
    pub linear: Option<(Vec<Text>, Vec<Text>)>,
    pub analysis: Option<Analysis>,
    /// The names of all that a run carries from row to row, to save it or to go on from it.
    pub state: bool,
    /// Which values change only in jumps.
    pub held: bool,
    pub export: Option<ExportRequest>,
    /// It needs `names` too.
    pub steering: Option<Steering>,
    /// The model's states are to be searched, with any value at each of these inputs.
    pub search: Option<Vec<Text>>,
}

impl Requests {
    /// Whether the client takes derivatives of the model, and so needs a term for each element.
    pub fn is_analysed(&self) -> bool {
        self.linear.is_some() || self.analysis.is_some()
    }
}

/// The model is to run inside another program, which writes its inputs and may change its params.
#[derive(Clone, Default)]
pub struct ExportRequest {
    pub inputs: Vec<Text>,
    pub is_single_precision: bool,
}

/// A host writes into the run between two rows.
#[derive(Clone, Default)]
pub struct Steering {
    /// The model is cut at these, as for an export.
    pub inputs: Vec<Text>,
    /// They act as variables do, in the coming step, and not from the next row on.
    pub inputs_act_at_once: bool,
    /// It writes before each step, so rates that were computed as the row settled would be wasted.
    pub writes_each_step: bool,
}

/// An analysis that reads `steady`. All but the first follow paths through held and delayed blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Analysis {
    Matrices,
    Trim,
    Response,
    /// The linearisation's one input is also its output, and is cut from its readers.
    OpenLoop,
}

#[derive(Clone, PartialEq)]
pub enum Open {
    Seed,
    Param(String),
    /// A param with this many elements.
    List(String, usize),
}

impl Open {
    /// How many numbers the host gives for it.
    pub fn len(&self) -> usize {
        if let Self::List(_, len) = *self { len } else { 1 }
    }
}
