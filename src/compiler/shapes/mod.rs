//! Infers the type of every node: float or symbol, and its shape and length.
//!
//! This is a forward analysis with a [`worklist`]. Roots are visited in the order in which they read
//! each other. Feedback reads a unit before its type is known, and takes it for a float. If it turns out
//! otherwise, its readers are visited again, until no type changes. Only then are errors believed, since
//! a wrong guess makes errors too.
//!
//! A node with an error still has a type, so the rest of the model is checked as well. What reads it
//! reports nothing more. An unknown name counts as such a node.
//!
//! A length may be any formula of params, as in `fill(0, 2 * n + 1)`. Only lowering knows what a kind
//! computes, so the [`SizeEvaluator`] lowers such a formula by itself, into a graph that is thrown away.

mod rules;
mod worklist;

use super::lower::SizeEvaluator;
use super::model::Shapes;
use super::problems::Problems;
use crate::foundation::diagnostic::{Diagnostic, Report, Sources};
use crate::ir::Graph;
use crate::language::design::{DEEPEST_DEMAND, Design, Form, Lengths, Purpose, ScopeId, UnitId};
use crate::language::nodes::{NodeId, Type};
use worklist::Worklist;

pub struct Inferred {
    pub shapes: Shapes,
    /// The comprehensions that have the wrong number of copies, each with the right one.
    pub miscounted: Lengths,
    pub report: Report,
}

/// `order` lists the roots. With `has_errors`, parts of the design may be missing.
pub fn infer(
    design: &Design,
    order: &[UnitId],
    sources: &mut Sources,
    has_errors: bool,
) -> Inferred {
    let shapes = Shapes::new(design);
    let scratch = Graph::new();
    let mut inference = Inference {
        design,
        shapes: &shapes,
        sizes: SizeEvaluator::new(design, &shapes, &scratch, sources),
        worklist: Worklist::new(design.units.len()),
        problems: Problems::new(design),
        is_broken: vec![false; design.nodes.len()],
        has_earlier_errors: has_errors,
        miscounted: Lengths::default(),
        open_defines: Vec::new(),
        item: Type::FLOAT,
        supposed: None,
    };
    inference.visit_all(order);
    if !inference.worklist.is_empty() {
        while let Some(root) = inference.worklist.take_next() {
            inference.visit(root);
        }
        inference.forget_all_but_types();
        inference.visit_all(order);
    }
    // An argument that is only a name is no part of any unit, but a failed check shows its value.
    for &alias in &design.aliases {
        if let Form::Read(unit) = design.node(alias).form {
            shapes.set_node(alias, shapes.of_unit(unit));
        }
    }
    let report = inference.problems.take_report();
    let miscounted = std::mem::take(&mut inference.miscounted);
    drop(inference);
    Inferred { shapes, miscounted, report }
}

struct Inference<'a> {
    design: &'a Design,
    shapes: &'a Shapes,
    sizes: SizeEvaluator<'a>,
    worklist: Worklist,
    problems: Problems<'a>,
    /// For each node, whether it has an error or reads what has.
    is_broken: Vec<bool>,
    /// Reading or expanding has reported errors, which explain any node that is broken.
    has_earlier_errors: bool,
    miscounted: Lengths,
    /// The uses of defines whose units are being inferred, the innermost last.
    open_defines: Vec<ScopeId>,
    /// The type that `item` has here.
    item: Type,
    /// The type that the present node would have but for its error.
    supposed: Option<Type>,
}

impl Inference<'_> {
    fn visit_all(&mut self, roots: &[UnitId]) {
        for &root in roots {
            self.visit(root);
        }
    }

    fn visit(&mut self, root: UnitId) {
        self.worklist.begin_visit(root);
        match (self.design.unit(root).purpose, self.design.unit(root).node) {
            // The root of a tree is a named node, which gives its unit a type.
            (Purpose::Tree | Purpose::Goal, Some(node)) => _ = self.node(node),
            _ => self.unit(root),
        }
    }

    fn forget_all_but_types(&mut self) {
        self.worklist = Worklist::new(self.design.units.len());
        self.problems.take_report();
        self.miscounted.clear();
        self.sizes.forget();
    }

    /// Infers the arguments, variables and signals of one use of a define.
    fn units_of(&mut self, scope: ScopeId) {
        self.open_defines.push(scope);
        for &unit in self.design.scope(scope).used.iter().flat_map(|used| &used.units) {
            self.unit(unit);
        }
        self.open_defines.pop();
    }

    fn unit(&mut self, unit: UnitId) {
        let Some(node) = self.design.unit(unit).node else { return };
        if self.worklist.start(unit) {
            self.define(unit, node);
        }
    }

    /// Gives a unit the type of a node.
    fn define(&mut self, unit: UnitId, node: NodeId) -> Type {
        let mark = self.problems.mark();
        let ty = self.node(node);
        if ty != self.shapes.of_unit(unit) {
            if self.worklist.is_read(unit) {
                // This is told only if the types never come to agree.
                self.problems.tell(node, self.unsettled(unit));
            }
            self.retype(unit, ty);
        }
        self.worklist.finish(unit, !self.problems.is_clean_since(mark));
        ty
    }

    fn retype(&mut self, unit: UnitId, ty: Type) {
        if self.worklist.note_change(unit) {
            self.shapes.set_unit(unit, ty);
            self.sizes.outdate(unit);
        }
    }

    fn unsettled(&self, unit: UnitId) -> Diagnostic {
        let name = self.design.full_name(unit);
        Diagnostic::plain(format!("the length or type of `{name}` depends on itself"))
            .hint("what is fed back must have the length and type of what it is fed into")
    }

    fn read(&mut self, id: UnitId) -> Type {
        let unit = self.design.unit(id);
        // The units of a define are inferred when they are first read, which spares a guess.
        if self.open_defines.len() < DEEPEST_DEMAND
            && self.open_defines.contains(&unit.scope)
            && unit.purpose != Purpose::Named
        {
            self.open_defines.push(unit.scope);
            self.unit(id);
            self.open_defines.pop();
        }
        self.worklist.note_read(id);
        if self.worklist.is_broken(id) || (unit.node.is_none() && self.has_earlier_errors) {
            self.problems.poison();
        }
        self.shapes.of_unit(id)
    }
}
