//! Answers what a data node asks. For most questions it lends out the part that knows.

use std::sync::Arc;

use super::parts::checks::Checker;
use super::parts::imports::Importer;
use super::parts::loops::LoopBuilder;
use super::parts::states::StateBuilder;
use super::{Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources};

use crate::ir::{Op, Term};
use crate::language::nodes::{
    AskSite, Diagnose, Diagram, EvaluateConstants, Gate, ImportFmu, KeepState, LoopOverElements,
    NeighbourQuery, NodeId, ReadDesign, Schedule, Timebase, Tree, Value,
};

impl<'a> Lowerer<'a> {
    pub(super) fn checker(&mut self) -> Checker<'_, 'a> {
        let state = StateBuilder {
            design: self.design,
            g: self.g,
            at: self.at,
            time: self.time(),
            owner: self.owner().presence,
            regions: &mut self.regions,
            table: &mut self.states,
            dynamics: &mut self.dynamics,
            code: &mut self.code,
            constants: &mut self.constants,
            faults: &mut self.outputs.messages.faults,
        };
        Checker { state, pending: &mut self.checks, problems: &mut self.problems }
    }

    pub(super) fn state_builder(&mut self) -> StateBuilder<'_, 'a> {
        self.checker().state
    }

    pub(super) fn loop_builder(&mut self) -> LoopBuilder<'_, 'a> {
        LoopBuilder {
            design: self.design,
            g: self.g,
            at: self.at,
            is_allowed: self.may_make_loops(),
            group_sizes: &mut self.dynamics.group_sizes,
            constants: &mut self.constants,
            budget: &mut self.budget,
        }
    }
}

impl Diagram for Lowerer<'_> {
    fn value(&mut self, node: NodeId, gate: Gate) -> Value {
        self.argument_value(node, gate)
    }

    fn whole_value(&mut self, node: NodeId, gate: Gate) -> Value {
        let value = self.value_or_loop(node, gate);
        self.unroll(value)
    }

    fn value_or_loop(&mut self, node: NodeId, gate: Gate) -> Value {
        match gate {
            // Each element makes its own choice.
            Gate::Chosen(condition) if self.at.is_per_element(self.g, condition) => {
                self.through_gate(node, Gate::Open)
            }
            _ => self.through_gate(node, gate),
        }
    }

    fn time(&self) -> Timebase {
        let region = self.region();
        let mut time = self.model_time;
        time.samples = Schedule { rows: region.rows, offset: 0.0 };
        time.is_sampling = region.sampling;
        if let Some(periodic) = region.periodic {
            time.row = periodic.row;
            time.now = self.g.select(self.analysis.holds_time, 0.0, periodic.time);
            time.samples.offset = periodic.offset;
            time.is_periodic = true;
        }
        // No analysis looks into a first value or a letter.
        if self.at.mode == Mode::First || self.is_in_letter() {
            time.is_steady = self.g.constant(0.0);
            time.skips_rounding = time.is_steady;
        }
        time
    }

    fn constants(&mut self) -> &mut dyn EvaluateConstants {
        &mut self.constants
    }

    fn state(&mut self) -> Box<dyn KeepState + '_> {
        Box::new(self.state_builder())
    }

    fn checks(&mut self) -> Box<dyn Diagnose + '_> {
        Box::new(self.checker())
    }

    fn loops(&mut self) -> Box<dyn LoopOverElements + '_> {
        Box::new(self.loop_builder())
    }

    fn site(&mut self) -> &mut dyn AskSite {
        &mut self.site
    }

    fn imports(&mut self) -> Result<Box<dyn ImportFmu + '_>> {
        let is_models_signal = self.at.level.is_none() && self.at.mode == Mode::Running;
        if !is_models_signal || !self.is_unconditional() || self.time().is_periodic {
            let message =
                "an FMU runs on every row, once for the whole model, so it cannot stand here";
            return Err(Diagnostic::plain(message)
                .hint("make it one of the model's own `signals`, and read that"));
        }
        Ok(Box::new(Importer {
            node: self.at.node,
            outputs: &mut self.outputs,
            starts: &mut self.fmu_starts,
        }))
    }

    fn spend(&mut self, operations: usize) -> Result<()> {
        self.budget.spend(operations, self.at.node)
    }

    fn is_unconditional(&self) -> bool {
        self.g.literal(self.at.counts) == Some(1.0)
            && self.at.region.is_some()
            && !self.region().is_subdiagram
    }

    fn sources(&mut self) -> &mut Sources {
        self.sources
    }

    fn kept_numbers(&self) -> Arc<[f64]> {
        self.shapes.numbers(self.at.node)
    }

    fn tags(&mut self) -> Vec<(f64, Term)> {
        let design = self.design;
        let mut tags = Vec::new();
        for &node in &design.tags {
            if ![None, self.at.level].contains(&design.level_of_node(node)) {
                continue;
            }
            let is_running = self.is_running(node);
            let Some(names) = design.arguments(node)[0] else { continue };
            for name in design.list(names).iter().filter_map(|&name| design.text(name)) {
                tags.push((design.symbol(name.as_str()), is_running));
            }
        }
        tags
    }

    fn draw(&mut self, key: Option<f64>, number: Term) -> Term {
        let g = self.g;
        let name = key.unwrap_or_else(|| self.design.stream(self.at.node));
        let mut stream = g.random(g.random(self.seed, name), number);
        if self.at.level.is_some() {
            let agent = match self.owner().presence.arrival {
                Some(arrival) if self.at.mode == Mode::First => g.load(arrival.key),
                _ => g.make(Op::AgentId, &[]),
            };
            stream = g.random(stream, agent);
        }
        if let Some(birth) = self.at.birth {
            stream = g.random(stream, birth);
        }
        let row = match self.at.mode {
            Mode::Running => self.time().row,
            Mode::First => g.constant(-1.0),
            Mode::Pair(query) => {
                return g.random(g.random(stream, self.dynamics.row), self.neighbour_key(query));
            }
        };
        let drawn = g.random(stream, row);
        match self.design.draws.get(&(name as u64)) {
            Some(fixed) => fixed.or(g, drawn, row, number),
            None => drawn,
        }
    }

    fn ask(&mut self, query: NeighbourQuery) -> Result<Vec<Term>> {
        self.query(query)
    }

    fn scatter(&mut self, area: f64, spacing: f64) -> Result<[Term; 2]> {
        self.scattered(area, spacing)
    }

    fn count_placed(&mut self, test: &dyn Fn([Term; 2]) -> Term) -> Result<Term> {
        self.placed_count(test)
    }

    fn count_crossings(&mut self, segment: [[Term; 2]; 2]) -> Result<Term> {
        self.crossing_count(segment)
    }

    fn head_for(&mut self, area: Term) {
        self.add_destination(area);
    }
}
