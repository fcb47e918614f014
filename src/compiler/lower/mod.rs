//! Lowers a design to IR: one graph, which is the same for every client and every method.
//!
//! [`Lowerer`] is a recursive walk that has each kind write its own IR. Units are lowered in the order in
//! which they read each other. Feedback reads a unit before it is lowered, through wires of the type that
//! [`shapes`](super::shapes) has found.
//!
//! The walk only knows where it is. All that it makes is kept by its [`parts`], and each other file here
//! lowers one sort of thing.
//!
//! What only some clients need is marked, not built: where a node could be watched, where an analysis
//! would read a block differently, which params could take other values. The [`passes`](super::passes)
//! make code of those marks, or remove them. A model that is [opened](openings) at some inputs is another
//! design, and so has another graph.

mod agents;
mod arrivals;
mod assign;
pub mod columns;
mod commands;
mod comprehensions;
mod context;
mod crossings;
mod data;
mod diagram;
mod digital;
mod elements;
mod floor;
mod goals;
mod headway;
mod keys;
mod leaving;
mod measures;
mod messages;
mod monitors;
mod moves;
mod openings;
mod outputs;
pub mod parts;
mod settings;
mod sizes;
mod source;
mod tree;
mod units;
mod watch;

pub use sizes::SizeEvaluator;

use super::model::{Dynamics, Fault, Outputs, Shapes};
use super::problems::Problems;
use crate::foundation::diagnostic::{Report, Sources};
use crate::ir::{Effect, Graph, Group, Level, Slot, Storage};
use crate::language::design::{Design, UnitId, owner_index};
use crate::language::nodes::{FaultMessage, FmuStart, NodeId, Timebase};
use crate::language::too_large;
use columns::ColumnBuilder;
use context::{Context, Mode, OpenNodes};
use parts::analysis::AnalysisHooks;
use parts::budget::Budget;
use parts::checks::{OpenQuestions, PendingChecks};
use parts::code::CodeBuilder;
use parts::constants::Constants;
use parts::neighbours::Gatherings;
use parts::node_slots::NodeSlots;
use parts::site::SiteDraft;
use parts::states::{Presence, Region, Regions, StateTable};
use parts::units::UnitTable;

/// A model's graph, with the tables that tell the passes what is what in it.
pub struct Lowered<'a> {
    pub design: &'a Design,
    pub g: &'a Graph,
    pub sources: &'a Sources,
    pub dynamics: Dynamics,
    pub outputs: Outputs,
    pub units: UnitTable,
    pub states: StateTable,
    pub slots: NodeSlots,
    pub constants: Constants<'a>,
    pub analysis: AnalysisHooks,
    pub questions: OpenQuestions,
    pub fmu_starts: Vec<FmuStart>,
}

impl Lowered<'_> {
    pub fn columns(&mut self) -> ColumnBuilder<'_> {
        let Self { design, g, ref units, ref mut dynamics, .. } = *self;
        ColumnBuilder { design, g, units, dynamics, most: usize::MAX }
    }

    /// The groups whose agents are the elements of loops.
    pub fn hidden_groups(&self) -> impl Iterator<Item = Group> {
        let all = (0..self.dynamics.group_sizes.len() as u32).map(Group);
        all.filter(|&group| !self.design.has_group(group))
    }
}

/// Lowers the roots of a design in this order, or adds to `report` why that cannot be done.
pub fn lower<'a>(
    design: &'a Design,
    shapes: &'a Shapes,
    order: &[UnitId],
    g: &'a Graph,
    sources: &'a mut Sources,
    report: &mut Report,
) -> Option<Lowered<'a>> {
    let mut lowerer = Lowerer::new(design, shapes, g, sources);
    for &root in order {
        if lowerer.budget.overspent_at().is_none() {
            lowerer.root(root);
        }
    }
    if !lowerer.problems.has_errors() && lowerer.budget.overspent_at().is_none() {
        lowerer.watch_headway();
        lowerer.finish_trees();
        lowerer.finish_outputs();
    }
    if let Some(node) = lowerer.budget.overspent_at() {
        report.add(design.at_node(node, too_large()));
        return None;
    }
    report.absorb(lowerer.problems.take_report());
    if report.has_errors() {
        return None;
    }
    let Lowerer {
        sources,
        dynamics,
        outputs,
        units,
        states,
        slots,
        constants,
        analysis,
        checks,
        fmu_starts,
        ..
    } = lowerer;

    let questions = checks.questions;
    Some(Lowered {
        design,
        g,
        sources,
        dynamics,
        outputs,
        units,
        states,
        slots,
        constants,
        analysis,
        questions,
        fmu_starts,
    })
}

/// What the walk knows of an owner: the model, or a group of agents.
struct Owner {
    presence: Presence,
    /// What gives its commands their initial values.
    command_resets: Vec<Effect>,
    commands: commands::CommandChains,
    goals: Vec<goals::Goal>,
    /// The number of goals that it has started.
    births: Slot,
    /// Raised by a node of BehaviorTree.CPP whose success means SKIPPED.
    skipped: Slot,
    /// The areas that its agents may be on their way to.
    destinations: Vec<moves::GoalArea>,
}

impl Owner {
    fn new(design: &Design, g: &Graph, level: Level, row: Slot) -> Self {
        let sections = design.owner(level);
        let active = if sections.active.is_some() || sections.source.is_some() {
            g.load(g.slot_from(level, Storage::Changing, g.wire()))
        } else {
            g.constant(1.0)
        };
        let births = g.slot(level);
        let skipped = g.local(level);
        let arrival = sections.source.map(|_| arrivals::Arrival::new(g, level));
        Self {
            presence: Presence { active, period: 1.0, last_tick: row, arrival },
            command_resets: Vec::new(),
            commands: Default::default(),
            goals: Vec::new(),
            births,
            skipped,
            destinations: Vec::new(),
        }
    }
}

/// The recursive walk over a design's nodes.
struct Lowerer<'a> {
    design: &'a Design,
    shapes: &'a Shapes,
    g: &'a Graph,
    sources: &'a mut Sources,

    // Where the walk is.
    at: Context,
    open: OpenNodes,

    // What the whole model shares.
    model_time: Timebase,
    seed: Slot,
    owners: Vec<Owner>,

    // The parts that go on to the passes.
    dynamics: Dynamics,
    outputs: Outputs,
    units: UnitTable,
    states: StateTable,
    slots: NodeSlots,
    constants: Constants<'a>,
    analysis: AnalysisHooks,
    fmu_starts: Vec<FmuStart>,

    // The parts that end with the walk.
    regions: Regions,
    code: CodeBuilder,
    checks: PendingChecks,
    gatherings: Gatherings,
    site: SiteDraft<'a>,
    budget: Budget,
    problems: Problems<'a>,
}

impl<'a> Lowerer<'a> {
    fn new(design: &'a Design, shapes: &'a Shapes, g: &'a Graph, sources: &'a mut Sources) -> Self {
        let mut outputs = Outputs::default();
        // A pass names the method.
        let message = FaultMessage::Unsolved(String::new());
        let method_fault =
            Fault { node: None, level: None, message }.add_to(&mut outputs.messages.faults);
        let dynamics = Dynamics::new(g, design.owners.len() - 1, method_fault);
        let analysis = AnalysisHooks::new(g);
        let owners: Vec<_> =
            design.levels().map(|level| Owner::new(design, g, level, dynamics.row)).collect();
        let mut regions = Regions::default();
        let mut states = StateTable::default();
        states.observers.extend(analysis.flags());
        for Owner { presence, .. } in &owners {
            regions.add(Region::of_signals(presence.active, presence.active, 1.0));
            if let Some(arrival) = presence.arrival {
                states.renewed.extend([arrival.key, arrival.row]);
            }
        }
        Self {
            design,
            shapes,
            g,
            sources,
            at: Context::of_signal(NodeId(0), None, g.constant(1.0)),
            open: OpenNodes::default(),
            model_time: settings::model_time(g, &dynamics, &analysis, 0.0),
            seed: g.slot_from(None, Storage::Constant, g.wire()),
            owners,
            dynamics,
            outputs,
            units: UnitTable::new(design.units.len()),
            states,
            slots: NodeSlots::default(),
            constants: Constants::new(g, analysis.flags().into()),
            analysis,
            fmu_starts: Vec::new(),
            regions,
            code: CodeBuilder::default(),
            checks: PendingChecks::default(),
            gatherings: Gatherings::default(),
            site: SiteDraft::new(g, design),
            budget: Budget::default(),
            problems: Problems::new(design),
        }
    }

    fn owner(&self) -> &Owner {
        &self.owners[owner_index(self.at.level)]
    }

    fn owner_mut(&mut self) -> &mut Owner {
        &mut self.owners[owner_index(self.at.level)]
    }

    fn presence(&self, level: Level) -> Presence {
        self.owners[owner_index(level)].presence
    }

    fn region(&self) -> Region {
        self.regions.at(&self.at)
    }
}
