//! Evaluates the formulas that set lengths, for the pass that infers shapes.
//!
//! Each is lowered by itself, after the units that it reads. All other units stay wires.

use rustc_hash::FxHashSet;

use super::Lowerer;
use super::parts::units::UnitTable;
use crate::compiler::model::Shapes;
use crate::foundation::diagnostic::{Report, Sources};
use crate::ir::Graph;
use crate::language::design::{Ambient, Design, Form, Purpose, Setting, UnitId, Whose};
use crate::language::nodes::{Diagram, EvaluateConstants, Gate, NodeId, Property};

pub struct SizeEvaluator<'a> {
    lowerer: Lowerer<'a>,
    /// The settings that a formula reads without naming them: through `period`, or a draw.
    implicit_reads: Vec<UnitId>,
}

impl<'a> SizeEvaluator<'a> {
    pub fn new(
        design: &'a Design,
        shapes: &'a Shapes,
        scratch: &'a Graph,
        sources: &'a mut Sources,
    ) -> Self {
        let is_implicit = |&unit: &UnitId| {
            matches!(
                design.unit(unit).purpose,
                Purpose::Setting(Setting::Seed | Setting::Dt | Setting::Period(_))
            )
        };
        Self {
            lowerer: Lowerer::new(design, shapes, scratch, sources),
            implicit_reads: design.unit_ids().filter(is_implicit).collect(),
        }
    }

    pub fn sources(&mut self) -> &mut Sources {
        self.lowerer.sources
    }

    /// Tells that a unit has another type now.
    pub fn outdate(&mut self, unit: UnitId) {
        if self.lowerer.units[unit].value.is_some() {
            self.forget();
        }
    }

    pub fn forget(&mut self) {
        self.lowerer.units = UnitTable::new(self.lowerer.design.units.len());
        self.lowerer.open.sequences.clear();
        self.lowerer.budget = Default::default();
    }

    /// The value of a float, or `None` if it is not known before the run. Only the units that are
    /// `is_sound` are looked into.
    pub fn evaluate(
        &mut self,
        node: NodeId,
        is_sound: &dyn Fn(UnitId) -> bool,
    ) -> Result<Option<f64>, Report> {
        let design = self.lowerer.design;
        let mark = self.lowerer.problems.mark();
        let mut reads = self.implicit_reads.clone();
        reads.extend(self.reads(node));
        self.lower_units(reads, is_sound);

        let context = self.lowerer.top(design.scope(design.node(node).scope).level, node);
        let value = self.lowerer.within(context, |this| this.value(node, Gate::Open));
        let value = self.lowerer.constants.present(value.terms[0]);
        let errors = self.lowerer.problems.take_report();
        if value.is_some()
            || self.lowerer.problems.is_clean_since(mark)
            || needs_its_place(design, node)
        {
            return Ok(value);
        }
        Err(errors)
    }

    /// Lowers these units, each after those that it reads. A chain of params may be too long to recurse.
    fn lower_units(&mut self, units: Vec<UnitId>, is_sound: &dyn Fn(UnitId) -> bool) {
        let design = self.lowerer.design;
        let mut seen = FxHashSet::default();
        let mut stack: Vec<_> = units.into_iter().rev().map(|unit| (unit, false)).collect();
        while let Some((unit, is_ready)) = stack.pop() {
            let Some(node) = design.unit(unit).node else { continue };
            if is_ready {
                let context = self.lowerer.top(design.level_of(unit), node);
                self.lowerer.unit(unit, context);
            } else if !self.lowerer.units[unit].is_started
                && seen.insert(unit)
                && is_sound(unit)
                && may_be_constant(design, unit, node)
            {
                stack.push((unit, true));
                stack.extend(self.reads(node).into_iter().map(|read| (read, false)));
            }
        }
    }

    /// The units whose values a formula reads.
    fn reads(&self, root: NodeId) -> Vec<UnitId> {
        let design = self.lowerer.design;
        let mut units = Vec::new();
        design.descend(root, |node| {
            match design.node(node).form {
                Form::Read(unit) => units.push(unit),
                Form::LoopVariable { sequence, .. }
                    if !design.holds(root, sequence)
                        && !self.lowerer.open.sequences.contains_key(&sequence) =>
                {
                    units.extend(self.reads(sequence));
                }
                _ => {}
            }
            !design.has(node, Property::ReadsLength)
        });
        units
    }
}

fn may_be_constant(design: &Design, unit: UnitId, node: NodeId) -> bool {
    let mut has_state = false;
    design.descend(node, |node| {
        has_state |= design.kind(node).is_some_and(|kind| kind.has_state);
        !design.has(node, Property::ReadsLength)
    });
    let is_assigned = matches!(design.unit(unit).purpose, Purpose::Variable | Purpose::Command);
    !(has_state || is_assigned || design.node(node).is_behavior)
}

/// Whether a formula means something only where it stands, so that its errors here are false.
fn needs_its_place(design: &Design, root: NodeId) -> bool {
    design.subtree(root).any(|node| {
        matches!(
            design.node(node).form,
            Form::Ambient(Ambient::Elapsed | Ambient::Item | Ambient::Distance | Ambient::Away)
                | Form::Remote(Whose::Other, _)
        )
    })
}
