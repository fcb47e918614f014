//! Lowers a design to IR. This is what kinds see as [`Diagram`](crate::nodes::Diagram) and
//! [`Tree`](crate::nodes::Tree).
//!
//! Units are lowered in the order in which they read each other. Feedback reads a unit before it
//! is lowered, through wires of a guessed type. Where a guess proves wrong, the readers are lowered
//! again until all types agree, and then the whole model once more, into a clean graph.

mod agents;
mod assign;
mod checks;
mod conditions;
mod context;
mod data;
mod diagram;
mod flow;
mod goals;
mod identity;
mod keys;
mod known;
mod lanes;
mod linear;
mod loops;
mod messages;
mod monitors;
mod order;
mod outputs;
mod panels;
mod settings;
mod state;
mod symbols;
mod tree;
mod tree_loops;
mod undefined;
mod units;
mod watch;

use std::collections::VecDeque;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::design::{Design, ScopeId, UnitId};
use super::{Checked, Dynamics, Fault, Outputs, Requests};
use crate::diagnostic::{Diagnostic, Report, Sources};
use crate::ir::{Clock, Effect, FaultId, Graph, Level, ProcedureId, Slot, Term};
use crate::nodes::{FaultMessage, NodeId, Type, Value};
use context::{Context, Mode};
use order::order;
use state::Region;
use units::UnitState;

/// What the lowerer knows of the model, or of a group.
struct OwnerState {
    period: f64,
    active: Term,
    last_tick: Slot,
    /// The region of its signals.
    region: usize,
    /// Done just before its tree ticks.
    before_tree: Vec<Effect>,
    goals: Vec<goals::Goal>,
    /// The number of goals that it has started.
    births: Slot,
    skipped: Slot,
}

struct Lowerer<'a> {
    design: &'a Design,
    g: &'a Graph,
    sources: &'a mut Sources,
    requests: &'a Requests,
    report: Report,
    out: Dynamics,
    outputs: Outputs,
    at: Context,
    owners: Vec<OwnerState>,
    regions: Vec<Region>,
    units: Vec<UnitState>,
    /// The unit of the model or of a group that is being lowered, and a count of such turns.
    root: UnitId,
    turn: u32,
    /// Roots that have read a wrong guess of a type.
    stale: VecDeque<UnitId>,
    /// The defines whose units are being lowered.
    open_instances: Vec<(ScopeId, Context)>,
    /// Rises with each error and each read of a broken unit, so that an error is told only once.
    troubles: usize,
    supposed: Option<Type>,
    spent: usize,
    /// The model is too large, which makes all later errors mere consequences.
    overflow: Option<Diagnostic>,
    cells: usize,
    knowledge: known::Knowledge,
    seed: Term,
    wall_table: Option<Slot>,
    probes: FxHashMap<UnitId, Value>,
    loop_checks: Vec<(Level, Effect)>,
    guesses: FxHashMap<Term, loops::Guess>,
    last_values: IndexMap<Slot, tree_loops::LastValue>,
    /// The value of each data node that a control node ticks.
    ticked: FxHashMap<NodeId, Term>,
    /// For each block, its indices in `out.states`.
    states_of: FxHashMap<NodeId, Vec<usize>>,
    pending: FxHashMap<Slot, Slot>,
    items: Vec<Value>,
    /// The checks of each unit that is being lowered, and those of the query that is.
    gathered: Vec<Vec<checks::Check>>,
    pair_checks: Vec<(checks::Check, bool)>,
    /// Rises with each read of what a tree's nodes have returned.
    looks_at_tree: usize,
    /// The bounds of each integrator, whether it is live or not.
    bounds: FxHashMap<Slot, (Term, Term)>,
    code: tree::Code,
    halts: IndexMap<NodeId, ProcedureId>,
}

pub fn lower(
    design: &Design,
    sources: &mut Sources,
    requests: &Requests,
    report: &mut Report,
) -> Option<Checked> {
    let order = order(design, report)?;
    let mut types = vec![Type::default(); design.units.len()];
    for is_last in [false, true] {
        let graph = Graph::new();
        let mut lowerer = Lowerer::new(design, &graph, sources, requests, &types);
        order.iter().for_each(|&root| lowerer.root(root));
        if let Some(error) = lowerer.overflow.take() {
            report.add(error);
            return None;
        }
        if !lowerer.stale.is_empty() && !is_last {
            types = lowerer.agree_on_types();
            continue;
        }
        if lowerer.report.has_errors() {
            report.absorb(lowerer.report);
            return None;
        }
        lowerer.finish();
        let Lowerer { out: dynamics, outputs, report: found, .. } = lowerer;
        report.absorb(found);
        return (!report.has_errors()).then_some(Checked { graph, dynamics, outputs });
    }
    None
}

impl<'a> Lowerer<'a> {
    fn new(
        design: &'a Design,
        g: &'a Graph,
        sources: &'a mut Sources,
        requests: &'a Requests,
        types: &[Type],
    ) -> Self {
        let (row, one) = (g.slot(None), g.constant(1.0));
        let out = Dynamics {
            clock: Clock::new(1.0),
            symbols: Vec::new(),
            group_sizes: vec![1; design.owners.len() - 1],
            walls: Vec::new(),
            row,
            stage: g.slot(None),
            stop: g.slot(None),
            given: Vec::new(),
            first_checks: Vec::new(),
            before_ticks: Vec::new(),
            ticks: Vec::new(),
            procedures: Vec::new(),
            settle: Vec::new(),
            before_stages: Vec::new(),
            after_stages: Vec::new(),
            step_end: Vec::new(),
            states: Vec::new(),
            shown: Vec::new(),
            linear: None,
            exits: Vec::new(),
            deliveries: Vec::new(),
            paused: g.slot(None),
            evicted: None,
            method_fault: FaultId(0),
        };
        let message = FaultMessage::Unsolved(format!("the method `{}`", design.method.name));
        let outputs = Outputs {
            faults: vec![Fault { node: None, level: None, message }],
            ..Outputs::default()
        };
        let owner = |(region, level): (usize, Level)| {
            let active = design
                .owner(level)
                .active
                .map(|_| g.slot_from(level, crate::ir::Storage::Changing, g.wire()));
            let active = active.map_or(one, |slot| g.load(slot));
            OwnerState {
                period: 1.0,
                active,
                last_tick: row,
                region,
                before_tree: Vec::new(),
                goals: Vec::new(),
                births: g.slot(level),
                skipped: g.local(level),
            }
        };
        let owners: Vec<_> = design.levels().enumerate().map(owner).collect();
        Self {
            design,
            g,
            sources,
            requests,
            report: Report::default(),
            out,
            outputs,
            at: Context::of_signal(NodeId(0), None, 0, one),
            regions: owners
                .iter()
                .map(|owner| Region::of_signals(owner.active, owner.active, 1.0))
                .collect(),
            owners,
            units: types.iter().map(|&ty| UnitState::new(ty)).collect(),
            root: UnitId(0),
            turn: 0,
            stale: VecDeque::new(),
            open_instances: Vec::new(),
            troubles: 0,
            supposed: None,
            spent: 0,
            overflow: None,
            cells: 0,
            knowledge: known::Knowledge::default(),
            seed: g.wire(),
            wall_table: None,
            probes: FxHashMap::default(),
            loop_checks: Vec::new(),
            guesses: FxHashMap::default(),
            last_values: IndexMap::new(),
            ticked: FxHashMap::default(),
            states_of: FxHashMap::default(),
            pending: FxHashMap::default(),
            items: Vec::new(),
            gathered: Vec::new(),
            pair_checks: Vec::new(),
            looks_at_tree: 0,
            bounds: FxHashMap::default(),
            code: tree::Code::default(),
            halts: IndexMap::new(),
        }
    }

    fn owner(&self) -> &OwnerState {
        &self.owners[super::design::owner_index(self.at.level)]
    }

    fn owner_mut(&mut self) -> &mut OwnerState {
        &mut self.owners[super::design::owner_index(self.at.level)]
    }

    fn error(&mut self, node: NodeId, error: Diagnostic) {
        let node = self.design.node(node);
        self.troubles += 1;
        self.report.add(self.design.in_context(error.at(node.span), node.scope));
    }

    fn fault(&mut self, message: FaultMessage) -> FaultId {
        self.outputs.faults.push(Fault { node: Some(self.at.node), level: self.at.level, message });
        FaultId(self.outputs.faults.len() as u32 - 1)
    }

    fn finish(&mut self) {
        self.finish_trees();
        self.finish_outputs();
        self.out.symbols = self.symbols();
        if !self.report.has_errors() {
            self.report_loops_in_trees();
            self.warn_of_numbers_as_conditions();
            self.close_loops();
        }
        if !self.report.has_errors() {
            self.refuse_cycles_of_first_values();
            self.find_cut_paths();
        }
        if self.requests.names {
            self.identify_slots();
        }
    }
}
