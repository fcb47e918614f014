//! Answers what data nodes ask, by the traits of [`Diagram`]. Most answers come from one part.

use std::sync::Arc;

use super::{Lowerer, Mode};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};

use crate::ir::{Clock, Effect, Group, Op, Slot, Storage, Term};

use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::text;
use crate::language::nodes::{
    Diagnose, Diagram, EvaluateConstants, FaultMessage, Gate, KeepState, Link, Migration,
    NeighbourQuery, NodeId, QuerySpace, ReadInputs, StateCell, TellTime, TickChildren, Type, Value,
};
use crate::language::too_large;

impl Diagram for Lowerer<'_> {}

impl ReadInputs for Lowerer<'_> {
    fn value(&mut self, node: NodeId, gate: Gate) -> Value {
        self.argument_value(node, gate)
    }

    fn span(&self, node: NodeId) -> Span {
        self.design.node(node).span
    }

    fn name_around(&self, node: NodeId) -> String {
        self.design.full_name(self.design.node(node).unit)
    }

    fn list(&self, node: NodeId) -> &[NodeId] {
        self.design.list(node)
    }

    fn pairs(&self, node: NodeId) -> &[(NodeId, NodeId)] {
        self.design.pairs(node)
    }

    fn text(&self, node: NodeId) -> Option<&Text> {
        self.design.text(node)
    }

    fn arguments(&self, node: NodeId) -> &[Option<NodeId>] {
        self.design.arguments(node)
    }

    fn symbol(&self, name: &str) -> f64 {
        self.design.symbols.get_index_of(name).unwrap_or(0) as f64
    }

    fn read_file(&mut self, name: &Text) -> Result<(u32, Arc<str>)> {
        let path = self.sources.locate(name.span, name.as_str());
        let source = match self.sources.find(&path) {
            Some(source) => source,
            None => text::add(self.sources, &path, text::LARGEST_TABLE)
                .map_err(|error| error.at(name.span))?,
        };
        Ok((source, self.sources.text(source).clone()))
    }

    fn sources(&mut self) -> &mut crate::foundation::diagnostic::Sources {
        self.sources
    }

    fn tags(&mut self) -> Vec<(f64, Term)> {
        let design = self.design;
        let is_seen = |&node: &NodeId| {
            [None, self.at.level].contains(&design.scope(design.node(node).scope).level)
        };
        let nodes: Vec<_> = design.tags.iter().copied().filter(is_seen).collect();
        let of_node = |node: NodeId| {
            let is_running = self.is_running(node);
            let names = self.arguments(node)[0].map_or(&[][..], |list| self.list(list));
            names
                .iter()
                .filter_map(|&name| Some((self.symbol(self.text(name)?.as_str()), is_running)))
                .collect::<Vec<_>>()
        };
        nodes.into_iter().flat_map(of_node).collect()
    }

    fn guess(&mut self, input: Term, start: Term) -> Term {
        self.add_guess(input, start)
    }

    fn is_unconditional(&self) -> bool {
        self.g.literal(self.at.counts) == Some(1.0)
            && self.at.region.is_some()
            && !self.region().is_subdiagram
    }
}

impl EvaluateConstants for Lowerer<'_> {
    fn known(&mut self, term: Term) -> Option<f64> {
        self.constants.bake(self.g, term)
    }

    fn peek(&mut self, term: Term) -> Option<f64> {
        self.constants.peek(self.g, term)
    }

    fn is_constant(&mut self, term: Term) -> bool {
        self.constants.is_constant(self.g, term)
    }

    fn is_flawed(&mut self, failed: Term) -> bool {
        self.holds_at_load(failed, "a param is out of range")
    }

    fn is_special_case(&mut self, condition: Term) -> bool {
        self.holds_at_load(condition, "a param has a value that needs code of its own")
    }
}

impl Diagnose for Lowerer<'_> {
    fn warn(&mut self, warning: Diagnostic) {
        self.diagnostics.add(self.design.in_context(warning, self.design.node(self.at.node).scope));
    }

    fn require(&mut self, failed: Term, value: Term, message: FaultMessage) {
        self.add_check(failed, value, message);
    }

    fn suppose(&mut self, ty: Type) {
        self.diagnostics.recover_as(ty);
    }

    fn spend(&mut self, operations: usize) -> Result<()> {
        let node = self.design.node(self.at.node);
        self.budget
            .spend(operations, || self.design.in_context(too_large().at(node.span), node.scope))
    }
}

impl TellTime for Lowerer<'_> {
    fn end(&self) -> f64 {
        self.out.clock.time(self.outputs.last_row)
    }

    fn clock(&self) -> Clock {
        self.out.clock
    }

    fn row(&self) -> Term {
        let row = self.periodic().map_or_else(|| self.g.load(self.out.row), |region| region.row);
        self.outputs.standstill.map_or(row, |is_still| self.g.select(is_still, 0.0, row))
    }

    fn is_periodic(&self) -> bool {
        self.periodic().is_some()
    }

    fn is_steady(&self) -> Term {
        self.outputs.steady.map_or(self.g.constant(0.0), |flag| self.g.load(flag))
    }

    fn is_share_of_time(&mut self, condition: Term) -> Option<Term> {
        self.outputs.steady?;
        if let Some(is_averaged) = self.is_averaged(condition) {
            return is_averaged.then(|| self.is_steady());
        }
        let answer = self.g.wire();
        self.asked_shares.push((condition, answer));
        Some(answer)
    }

    fn time(&self) -> Term {
        let g = self.g;
        let clock = self.out.clock;
        let on_row = clock.time_term(g, self.row());
        let time = if self.is_periodic() {
            on_row
        } else {
            g.phased(on_row, on_row, clock.time_term(g, g.add(self.out.row, self.out.stage)))
        };
        // A steady state is one at t = 0, however long a run looks for it.
        if self.outputs.standstill.is_some() { g.select(self.is_steady(), 0.0, time) } else { time }
    }

    fn stage(&self) -> Term {
        let zero = self.g.constant(0.0);
        self.g.phased(zero, zero, self.g.load(self.out.stage))
    }

    fn sample_offset(&self) -> f64 {
        self.periodic().map_or(0.0, |region| region.offset)
    }

    fn sample_rows(&self) -> f64 {
        self.region().rows
    }

    fn is_sampling(&mut self) -> Term {
        self.region().sampling
    }

    fn draw(&mut self, key: Option<f64>, element: usize) -> Term {
        let g = self.g;
        let name = key.unwrap_or_else(|| self.design.stream(self.at.node));
        let mut stream = g.random(g.random(self.seed, name), element as f64);
        if self.at.level.is_some() {
            let is_first = self.at.mode == Mode::First;
            let arrival = self.owner().arrival.filter(|_| is_first);
            let agent = arrival.map_or(g.make(Op::AgentId, &[]), |arrival| g.load(arrival.key));
            stream = g.random(stream, agent);
        }
        stream = self.at.birth.map_or(stream, |birth| g.random(stream, birth));
        match self.at.mode {
            Mode::Running => g.random(stream, self.row()),
            Mode::First => g.random(stream, -1.0),
            Mode::Pair(query) => {
                g.random(g.random(stream, self.out.row), self.neighbour_key(query))
            }
        }
    }
}

impl KeepState for Lowerer<'_> {
    fn first(&mut self, term: Term) -> Term {
        self.first_value(term)
    }

    fn past(&mut self, term: Term) -> Slot {
        self.g.slot_from(self.slot_level(), Storage::Changing, term)
    }

    fn link(&mut self, link: Link) -> Term {
        self.add_link(link)
    }

    fn held(&mut self, term: Term) -> Term {
        self.hold_through_stages(term)
    }

    fn left_limit(&mut self, term: Term) -> Term {
        let slot = self.g.slot(self.slot_level());
        self.out.step_end.push((self.slot_level(), Effect::Store(slot, term)));
        self.g.load(slot)
    }

    fn continuous(&mut self, initial: Term) -> Result<StateCell> {
        self.new_continuous(initial)
    }

    fn set_rate(&mut self, state: StateCell, rate: Term, bounds: Option<(Term, Term)>) {
        self.give_rate(state, rate, bounds);
    }

    fn set_reset(&mut self, state: StateCell, condition: Term, to: Term) {
        self.add_reset(state.slot, condition, to, true);
    }

    fn set_jump(&mut self, state: StateCell, condition: Term, to: Term) {
        self.add_reset(state.slot, condition, to, false);
    }

    fn discrete(&mut self, initial: Term) -> Result<StateCell> {
        self.new_discrete(initial)
    }

    fn set_next(&mut self, state: StateCell, next: Term) {
        self.give_next(state, next);
    }

    fn migrate(&mut self, slot: Slot, migration: Migration) {
        self.slots.add_migration(slot, migration);
    }

    fn array(&mut self, len: usize) -> Result<Slot> {
        self.new_array(len)
    }

    fn sample_into(&mut self, array: Slot, index: Term, value: Term) {
        self.sample(Effect::StoreAt {
            array,
            index,
            value: self.g.select(self.region().sampling, value, self.g.load_at(array, index)),
        });
        // A copy of the newest sample has it checked like any other state.
        if let Ok(newest) = self.new_discrete(self.g.constant(0.0)) {
            self.give_next(newest, value);
        }
    }
}

impl QuerySpace for Lowerer<'_> {
    fn groups(&self, node: NodeId) -> &[Group] {
        self.design.groups_of.get(&node).map_or(&[], |groups| groups)
    }

    fn reduced_group(&self, input: NodeId) -> Option<Group> {
        self.design.reduced.get(&input).copied()
    }

    fn ask(&mut self, query: NeighbourQuery) -> Result<Vec<Term>> {
        self.query(query)
    }

    fn wall_table(&mut self) -> Option<Slot> {
        let site = self.built_site();
        if self.site.wall_table.is_none() && !site.segments.is_empty() {
            self.site.wall_table = Some(self.g.table(site.segments.as_flattened().as_flattened()));
        }
        self.site.wall_table
    }

    fn site(&mut self) -> Arc<crate::numerics::floor::Site> {
        self.built_site()
    }

    fn shut_doors(&mut self) -> Term {
        self.site.shut.map_or(self.g.constant(0.0), |shut| self.g.load(shut))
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
