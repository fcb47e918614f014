//! Lowers a design to IR. This is what kinds see as [`Diagram`](crate::language::nodes::Diagram) and
//! [`Tree`](crate::language::nodes::Tree).
//!
//! Units are lowered in the order in which they read each other. Feedback reads a unit before it
//! is lowered, through wires of a guessed type. Where a guess proves wrong, the readers are lowered
//! again until all types agree, and then the whole model once more, into a clean graph.
//!
//! [`Lowerer`] is the recursive walk, and each file here lowers one sort of thing. The walk keeps its
//! state in [`parts`]. What needs no walk is one of the [`passes`].

mod agents;
mod arrivals;
mod assign;
mod between_rows;
mod checks;
mod commands;
mod comprehensions;
mod context;
mod crossings;
mod data;
mod decisions;
mod diagram;
mod digital;
mod elements;
mod floor;
mod goals;
mod headway;
mod imports;
mod keys;
mod lanes;
mod leaving;
mod linear;
mod messages;
mod monitors;
mod moves;
mod open_params;
mod outputs;
mod parts;
mod passes;
mod ports;
mod queues;
mod settings;
mod source;
mod state;
mod tree;
mod undefined;
mod units;
mod watch;

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{Analysis, Checked, Dynamics, Fault, Outputs, Requests, Shown};
use crate::foundation::diagnostic::{Diagnostic, Report, Sources};
use crate::ir::{Clock, Effect, FaultId, Graph, Level, Slot, Term};
use crate::language::design::{ComprehensionPlace, Design, Form, Node, ScopeId, UnitId};
use crate::language::nodes::{FaultMessage, FmuStart, NodeId, Property, Type, Value};
use context::{Context, Mode};
use parts::budget::Budget;
use parts::builder::CodeBuilder;
use parts::checks::PendingChecks;
use parts::constants::ConstantEvaluator;
use parts::diagnostics::Diagnostics;
use parts::neighbours::Gatherings;
use parts::node_slots::NodeSlots;
use parts::states::{Region, StateTable};
use parts::units::UnitTable;
use passes::carried::CarriedFinder;
use passes::conditions::QuantityLint;
use passes::cut_paths::CutFinder;
use passes::loops::{self, Guess, LoopCloser};
use passes::order::order;
use passes::tree_loops::TreeLoopLint;
use passes::{fmu_loops, fmu_starts, identity, symbols};

/// What the walk knows of an owner: the model, or a group of agents.
struct OwnerState {
    period: f64,
    active: Term,
    last_tick: Slot,
    /// The region of its signals.
    region: usize,
    /// Done just before its tree ticks.
    before_tree: Vec<Effect>,
    /// Those of `before_tree` that give its commands their initial values.
    command_resets: Vec<Effect>,
    commands: commands::CommandChains,
    goals: Vec<goals::Goal>,
    /// The number of goals that it has started.
    births: Slot,
    skipped: Slot,
    /// Only for a group with a `source`.
    arrival: Option<arrivals::Arrival>,
    /// The areas that its agents may be on their way to.
    destinations: Vec<moves::GoalArea>,
}

/// The recursive walk over a design's nodes.
struct Lowerer<'a> {
    design: &'a Design,
    g: &'a Graph,
    sources: &'a mut Sources,
    requests: &'a Requests,

    // What is being made.
    out: Dynamics,
    outputs: Outputs,

    // Where the walk is.
    at: Context,
    /// The defines whose units are being lowered.
    open_instances: Vec<(ScopeId, Context)>,
    /// The behaviors whose ticks are being written, the innermost last.
    ancestors: Vec<NodeId>,
    /// The values that `item` has stood for.
    items: Vec<Value>,
    /// What the variable of each open comprehension stands for, by its sequence.
    loop_items: FxHashMap<NodeId, Value>,

    // The parts.
    units: UnitTable,
    constants: ConstantEvaluator,
    states: StateTable,
    sampled: digital::SampledStates,
    code: CodeBuilder,
    slots: NodeSlots,
    checks: PendingChecks,
    diagnostics: Diagnostics,
    budget: Budget,
    loops: &'a mut LoopUse,
    gatherings: Gatherings,

    owners: Vec<OwnerState>,
    /// A wire for the seed, which draws may read before it is lowered.
    seed: Term,
    site: floor::SiteDraft,
    /// What is added to each input of a linearisation.
    probes: FxHashMap<UnitId, Value>,
    links: Vec<linear::ProbedLink>,
    /// Conditions that feed back, each with a wire for whether it is read as a share of the time.
    asked_shares: Vec<(Term, Term)>,
    /// What comes back round a loop that is opened.
    returning: Option<Value>,
    /// The slots that exist only for what the host has asked, and so are no part of a saved state.
    observers: FxHashSet<Slot>,
    /// The constants of an agent that each arrival from a `source` has anew.
    renewed: FxHashSet<Slot>,
    /// The wires that `guess` has marked.
    guesses: FxHashMap<Term, Guess>,
    fmu_starts: Vec<FmuStart>,
    /// Each wire for whether a term rests on a NaN, and that term.
    asked_taints: Vec<(Term, Term)>,
    miscounted: Miscounted,
}

/// Whether long vectors may stay loops, and whether any has.
pub struct LoopUse {
    pub is_allowed: bool,
    pub is_used: bool,
}

impl LoopUse {
    pub fn allowed(is_allowed: bool) -> Self {
        Self { is_allowed, is_used: false }
    }
}

/// A linearisation and a drawing name each element. Agents' trees would read a loop as it was
/// before their ticks, as they read each other.
fn can_keep_loops(design: &Design, requests: &Requests) -> bool {
    let agents_tick =
        design.levels().flatten().any(|group| design.owner(Some(group)).tree.is_some());
    let has_own_rate =
        |node: &Node| matches!(node.form, Form::Use(kind, _) if kind.has(Property::HasOwnRate));
    let is_analysed = requests.linear.is_some() || requests.analysis.is_some();
    !(is_analysed || requests.nodes || agents_tick || design.nodes.iter().any(has_own_rate))
}

/// The comprehensions that have the wrong number of copies, each with the right one.
pub type Miscounted = Vec<(ComprehensionPlace, usize)>;

/// Lowers a design, or adds to `report` or to `miscounted` why it cannot be lowered.
pub fn lower(
    design: &Design,
    sources: &mut Sources,
    requests: &Requests,
    loops: &mut LoopUse,
    report: &mut Report,
    miscounted: &mut Miscounted,
) -> Option<Checked> {
    let order = order(design, report)?;
    loops.is_allowed &= can_keep_loops(design, requests);
    let mut types = vec![Type::default(); design.units.len()];
    for is_last in [false, true] {
        let graph = Graph::new();
        let mut lowerer = Lowerer::new(design, &graph, sources, requests, loops, &types);
        order.iter().for_each(|&root| lowerer.root(root));
        if let Some(error) = lowerer.budget.overflow().cloned() {
            report.add(error);
            return None;
        }
        if lowerer.units.has_stale() && !is_last {
            types = lowerer.agree_on_types();
            continue;
        }
        if !lowerer.miscounted.is_empty() {
            *miscounted = lowerer.miscounted;
            return None;
        }
        if lowerer.diagnostics.has_errors() {
            report.absorb(lowerer.diagnostics.take_report());
            return None;
        }
        report.absorb(lowerer.finish());
        let Lowerer { out: dynamics, outputs, .. } = lowerer;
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
        loops: &'a mut LoopUse,
        types: &[Type],
    ) -> Self {
        let row = g.slot(None);
        let one = g.constant(1.0);
        let out = Dynamics {
            clock: Clock::new(1.0),
            symbols: Vec::new(),
            group_sizes: vec![1; design.owners.len() - 1],
            site: Default::default(),
            slides: Vec::new(),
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
            resets: Vec::new(),
            resets_between_rows: Vec::new(),
            between_rows: super::model::BetweenRows::new(g.wire()),
            shown: Vec::new(),
            linear: None,
            tells_held: requests.plots || requests.held,
            exits: Vec::new(),
            deliveries: Vec::new(),
            paused: g.slot(None),
            evicted: None,
            method_fault: FaultId(0),
        };
        let message = FaultMessage::Unsolved(format!("the method `{}`", design.method.name));
        let outputs = Outputs {
            faults: vec![Fault { node: None, level: None, message }],
            steady: requests.analysis.map(|_| g.slot(None)),
            standstill: (requests.analysis == Some(Analysis::Trim)).then(|| g.slot(None)),
            ..Outputs::default()
        };
        let owner = |(region, level): (usize, Level)| {
            let may_be_away =
                design.owner(level).active.is_some() || design.owner(level).source.is_some();
            let active =
                may_be_away.then(|| g.slot_from(level, crate::ir::Storage::Changing, g.wire()));
            let active = active.map_or(one, |slot| g.load(slot));
            OwnerState {
                period: 1.0,
                active,
                last_tick: row,
                region,
                before_tree: Vec::new(),
                command_resets: Vec::new(),
                commands: Default::default(),
                goals: Vec::new(),
                births: g.slot(level),
                skipped: g.local(level),
                arrival: design.owner(level).source.map(|_| arrivals::Arrival::new(g, level)),
                destinations: Vec::new(),
            }
        };
        let owners: Vec<_> = design.levels().enumerate().map(owner).collect();
        let mut states = StateTable::default();
        for owner in &owners {
            states.add_region(Region::of_signals(owner.active, owner.active, 1.0));
        }
        Self {
            design,
            g,
            sources,
            requests,
            out,
            at: Context::of_signal(NodeId(0), None, 0, one),
            open_instances: Vec::new(),
            ancestors: Vec::new(),
            items: Vec::new(),
            loop_items: FxHashMap::default(),
            units: UnitTable::new(types),
            constants: ConstantEvaluator::default(),
            states,
            sampled: Default::default(),
            code: CodeBuilder::default(),
            slots: NodeSlots::default(),
            checks: PendingChecks::default(),
            diagnostics: Diagnostics::default(),
            budget: Budget::default(),
            loops,
            gatherings: Gatherings::default(),
            seed: g.wire(),
            site: floor::SiteDraft::new(
                design.plan.clone(),
                (!design.doors.is_empty())
                    .then(|| g.slot_from(None, crate::ir::Storage::Changing, g.wire())),
            ),
            probes: FxHashMap::default(),
            links: Vec::new(),
            asked_shares: Vec::new(),
            returning: None,
            observers: outputs.steady.into_iter().chain(outputs.standstill).collect(),
            renewed: owners
                .iter()
                .filter_map(|owner| owner.arrival)
                .flat_map(|arrival| [arrival.key, arrival.row])
                .collect(),
            guesses: FxHashMap::default(),
            fmu_starts: Vec::new(),
            asked_taints: Vec::new(),
            miscounted: Vec::new(),
            owners,
            outputs,
        }
    }

    fn owner(&self) -> &OwnerState {
        &self.owners[crate::language::design::owner_index(self.at.level)]
    }

    fn owner_mut(&mut self) -> &mut OwnerState {
        &mut self.owners[crate::language::design::owner_index(self.at.level)]
    }

    /// Gives an error a node's place, unless it has one, and names the defines around that node.
    fn placed(&self, node: NodeId, error: Diagnostic) -> Diagnostic {
        let node = self.design.node(node);
        self.design.in_context(error.at(node.span), node.scope)
    }

    fn error(&mut self, node: NodeId, error: Diagnostic) {
        self.diagnostics.poison();
        self.diagnostics.add(self.placed(node, error));
    }

    fn fault(&mut self, message: FaultMessage) -> FaultId {
        self.outputs.faults.push(Fault { node: Some(self.at.node), level: self.at.level, message });
        FaultId(self.outputs.faults.len() as u32 - 1)
    }

    /// Lowers what reads the finished units, and then runs the passes.
    fn finish(&mut self) -> Report {
        self.watch_headway();
        self.finish_trees();
        self.out.ticks.sort_by_key(|tick| tick.level.is_some());
        self.finish_outputs();
        self.connect_shares();
        self.outputs.baked = self.constants.baked().to_vec();
        let mut report = self.diagnostics.take_report();
        let Self { design, g, .. } = *self;
        let Self { out: model, outputs, sources, units, slots, states, guesses, .. } = self;
        model.symbols = symbols::symbols(design, g, model, units, states);
        if !report.has_errors() {
            fmu_loops::warn(g, model, &self.fmu_starts, &mut report);
            TreeLoopLint { design, g, model, units, slots, states }.run(&mut report);
            QuantityLint { design, g, model, units, slots, sources }.run(&mut report);
            LoopCloser { design, g, units, guesses, model, outputs }.run(&mut report);
        }
        if !report.has_errors() {
            loops::refuse_cycles_of_first_values(design, g, &mut report);
            let steady = outputs.steady;
            let analysis = self.requests.analysis;
            outputs.linear_cuts =
                CutFinder { design, g, model, units, states, steady, analysis }.run();
        }
        if !report.has_errors() && !self.fmu_starts.is_empty() {
            fmu_starts::connect(g, &self.fmu_starts);
        }
        if self.requests.state {
            let observers = &self.observers;
            let renewed = &self.renewed;
            let sampled = &self.sampled;
            outputs.carried = CarriedFinder {
                design,
                g,
                model,
                units,
                slots,
                sources,
                observers,
                sampled,
                renewed,
            }
            .run();
            // Nothing of it may be pruned, since a later run may read what this one does not.
            let kept = outputs.carried.iter().flat_map(|part| &part.slots);
            let term =
                |slot| if g.info(slot).len > 1 { g.load_at(slot, 0.0) } else { g.load(slot) };
            model.shown.extend(kept.map(|&slot| Shown {
                level: g.level(slot),
                term: term(slot),
                is_lazy: true,
            }));
        }
        if self.requests.names {
            identity::identify_slots(design, g, model, slots, outputs);
        }
        if !report.has_errors() {
            self.follow_nan();
        }
        report
    }
}
