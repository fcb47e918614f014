//! The type of each form of node. A use of a kind goes by that kind's own rule.

use std::sync::Arc;

use super::Inference;
use crate::compiler::problems::Mark;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::text;
use crate::ir::{Group, Level};
use crate::language::design::{Ambient, Comprehension, Form, Purpose, Status, Whose};
use crate::language::nodes::{
    Arguments, InferTypes, Kind, Meaning, Neighbours, NodeId, Role, Shape, Type, Typing, operators,
};
use crate::language::{MOST_CELLS, too_large, too_much_state};

impl Inference<'_> {
    /// Infers a node and all below it.
    pub(super) fn node(&mut self, node: NodeId) -> Type {
        let mark = self.problems.mark();
        let outcome = self.by_form(node).and_then(within_limit);
        let supposed = self.supposed.take();
        let ty = outcome.unwrap_or_else(|error| {
            let stand_in = match supposed {
                Some(ty) => ty,
                None if Type::is_clash(&error) => self.largest_input(node),
                None => Type::FLOAT,
            };
            self.problems.fail_unless_explained(mark, node, error);
            stand_in
        });
        self.shapes.set_node(node, ty);
        self.is_broken[node.0 as usize] = !self.problems.is_clean_since(mark);
        ty
    }

    /// Feedback is first taken for a float, so what is built from it comes out too small: `dot(a, p)` as
    /// a vector, or `concat(0, u[1:])` as one of 2. Where shapes clash, the largest is thus the best guess.
    fn largest_input(&self, node: NodeId) -> Type {
        let size = |ty: Type| (ty.shape.axes().len(), ty.shape.count());
        let mut largest = Type::FLOAT;
        for input in self.design.inputs(node) {
            let ty = self.shapes.of_node(input);
            if !ty.is_queue() && size(ty) > size(largest) {
                largest = ty;
            }
        }
        largest
    }

    fn by_form(&mut self, node: NodeId) -> Result<Type> {
        let design = self.design;
        let own = design.node(node);
        match &own.form {
            Form::Number(_) => Ok(Type::FLOAT),
            Form::Symbol(_) | Form::Status(_, Status::State) => Ok(Type::SYMBOL),
            Form::Status(..) => Ok(Type::FLOAT),
            &Form::Cells(_, is_symbol) => Ok(Type { is_symbol, ..Type::FLOAT }),
            Form::Unset => Ok(self.shapes.of_unit(own.unit)),
            Form::Ambient(Ambient::Item) => Ok(self.item),
            Form::Ambient(Ambient::Away) => self.place(design.scope(own.scope).level, node),
            Form::Ambient(_) => Ok(Type::FLOAT),
            Form::Read(unit) => Ok(self.read(*unit)),
            Form::Remote(whose, members) => self.remote(node, *whose, members),
            Form::Vector(items) => {
                let types: Vec<_> = items.iter().map(|&item| (item, self.node(item))).collect();
                self.stacked(&types, items.len())
            }
            Form::Comprehension(comprehension) => self.comprehension(comprehension),
            Form::LoopVariable { sequence, .. } => self.shapes.of_node(*sequence).indexed(),
            Form::Element(base, index) => {
                let base = self.node(*base);
                if matches!(base.shape, Shape::Vector(len) if *index >= len) {
                    let axis = ["x", "y", "z"][*index];
                    return Err(Diagnostic::plain(format!("{base} has no `.{axis}`")));
                }
                base.indexed()
            }
            Form::Part(base, elements) => {
                self.node(*base);
                Ok(Type::numbers(Shape::of_len(elements.len())))
            }
            Form::Index(base, index) => {
                let base = self.node(*base);
                self.node(*index).float().map_err(|error| error.at(design.node(*index).span))?;
                base.indexed()
            }
            Form::Chain(operands, operators) => {
                let typed = |&operand: &NodeId| (self.node(operand), design.node(operand).span);
                operators::chain_type(&operands.iter().map(typed).collect::<Vec<_>>(), operators)
            }
            Form::Use(kind, arguments) => self.use_of(node, kind, arguments),
            Form::Instance(scope, inner) => {
                self.units_of(*scope);
                Ok(self.node(*inner))
            }
            Form::Named(unit, inner) => Ok(self.define(*unit, *inner)),
            Form::Restart(inner) => Ok(self.node(*inner)),
            Form::Member(..) | Form::Broken if self.has_earlier_errors => {
                self.problems.poison();
                Ok(Type::FLOAT)
            }
            Form::Member(..) | Form::List(_) | Form::Pairs(_) | Form::Text(_) | Form::Broken => {
                Err(Diagnostic::plain("a value is needed here"))
            }
        }
    }

    fn use_of(
        &mut self,
        node: NodeId,
        kind: &'static Kind,
        arguments: &[Option<NodeId>],
    ) -> Result<Type> {
        let design = self.design;
        let is_behavior = design.node(node).is_behavior;
        let mark = self.problems.mark();
        for (param, &argument) in kind.params.iter().zip(arguments) {
            let Some(argument) = argument else { continue };
            let outer_item = self.item;
            if let (Meaning::ItemFilter, Some(queue)) = (param.meaning, arguments[0]) {
                self.item = self.shapes.of_node(queue).item().unwrap_or_default();
            }
            self.argument(argument, param.role);
            self.item = outer_item;
        }
        if kind.neighbours == Neighbours::Near {
            // A query's own type does not depend on that of `pos`, which may not be known yet.
            if let Err(error) = self.place(design.scope(design.node(node).scope).level, node) {
                self.problems.fail_unless_explained(mark, node, error);
            }
        }
        if is_behavior {
            self.require_conditions(node, mark);
        }
        let given = Arguments { design, node, kind, arguments };
        let lacks_argument = kind
            .params
            .iter()
            .zip(arguments)
            .any(|(param, given)| param.is_required() && given.is_none());
        if lacks_argument && self.has_earlier_errors {
            self.problems.poison();
            return Ok(Type::FLOAT);
        }
        let ty = (kind.type_rule)(&mut Typing { model: self, given });
        if is_behavior {
            self.supposed = None;
            return ty.map(|_| Type::FLOAT);
        }
        ty
    }

    /// A data node that a behavior ticks succeeds or fails by its value.
    fn require_conditions(&mut self, behavior: NodeId, mark: Mark) {
        for child in self.design.children(behavior) {
            if let Err(error) = self.shapes.of_node(child).float() {
                self.problems.fail_unless_explained(mark, child, error);
            }
        }
    }

    fn argument(&mut self, node: NodeId, role: Role) {
        match &self.design.node(node).form {
            Form::Text(_) => {}
            Form::List(items) => {
                for &item in items {
                    self.argument(item, role);
                }
            }
            Form::Pairs(pairs) => {
                for &(key, value) in pairs {
                    let mark = self.problems.mark();
                    self.argument(key, role);
                    self.argument(value, role);
                    if matches!(role, Role::Assignments | Role::Deliveries | Role::Script)
                        && let Err(error) = self.assignment(key, value, role)
                    {
                        self.problems.fail_unless_explained(mark, key, error);
                    }
                }
            }
            _ => _ = self.node(node),
        }
    }

    fn assignment(&mut self, target: NodeId, source: NodeId, role: Role) -> Result<()> {
        let design = self.design;
        let given = self.shapes.of_node(source);
        self.writes(target, given);
        let Some(&written) = design.written_units(target).last() else { return Ok(()) };
        // Lowering says why anything else cannot be assigned to.
        let unit = design.unit(written);
        let is_integrator = unit.node.is_some_and(|node| design.is_integrator(node));
        if !is_integrator && !matches!(unit.purpose, Purpose::Variable | Purpose::Command) {
            return Ok(());
        }
        let mut place = self.shapes.of_node(target);
        if role == Role::Deliveries && place.is_queue() {
            place = place.item()?;
        }
        place.accept(given, &design.full_name(written))
    }

    /// The type of the `pos` that `reader` needs.
    fn place(&mut self, level: Level, reader: NodeId) -> Result<Type> {
        let design = self.design;
        let Some(unit) = design.find(design.owner(level).scope, "pos") else {
            return Ok(Type::FLOAT);
        };
        let ty = self.read(unit);
        design.require_place(unit, ty, reader)?;
        Ok(ty)
    }

    fn remote(&mut self, node: NodeId, whose: Whose, members: &[(Group, NodeId)]) -> Result<Type> {
        let design = self.design;
        let Some((&(first_group, first), others)) = members.split_first() else {
            return Ok(Type::FLOAT);
        };
        let ty = self.node(first);
        if let Whose::At(index) = whose {
            let index = self.node(index);
            self.supposed = Some(ty);
            index.float()?;
        }
        // Members that several reads share are checked by the read that holds them.
        if !design.holds(node, first) {
            return Ok(ty);
        }
        let types: Vec<_> =
            others.iter().map(|&(group, member)| (group, self.node(member))).collect();
        let Some(&(group, odd)) = types.iter().find(|other| other.1 != ty) else { return Ok(ty) };
        let [one, other] = [first_group, group].map(|group| design.group_name(group));
        Err(Diagnostic::plain(format!("this is {ty} in `{one}`, but {odd} in `{other}`"))
            .hint("make them alike, or choose the groups with `among`"))
    }

    /// The vector or matrix of `len` items, which must all be like these.
    fn stacked(&self, items: &[(NodeId, Type)], len: usize) -> Result<Type> {
        let Some(&(_, first)) = items.first() else {
            return Err(Diagnostic::plain("a vector needs at least one element"));
        };
        if let Some(&(node, odd)) = items.iter().find(|item| item.1 != first) {
            let message = format!("this is {odd}, but the first element is {first}");
            return Err(Diagnostic::error(self.design.node(node).span, message)
                .hint("all elements of a vector, and all rows of a matrix, must be alike"));
        }
        match first.shape {
            Shape::Single => Ok(Type { shape: Shape::Vector(len), ..first }),
            Shape::Vector(columns) => Ok(Type { shape: Shape::Matrix(len, columns), ..first }),
            Shape::Matrix(..) | Shape::Queue(..) => {
                Err(Diagnostic::plain("a list of matrices or queues is no value")
                    .hint("lists nest two deep at most"))
            }
        }
    }

    fn comprehension(&mut self, comprehension: &Comprehension) -> Result<Type> {
        let Comprehension { sequence, ref copies, is_flattened, place, .. } = *comprehension;
        let mark = self.problems.mark();
        let (len, _) = self.node(sequence).parts().map_err(|error| {
            error.at(self.design.node(sequence).span).hint(
                "`for` goes over a vector or the rows of a matrix; to count, write `for i in range(n)`",
            )
        })?;
        if len != copies.len() && self.problems.is_clean_since(mark) {
            self.miscounted.insert(place, len);
        }
        let copies = &copies[..len.min(copies.len())];
        let mut items: Vec<_> = copies.iter().map(|&copy| (copy, self.node(copy))).collect();
        let mut count = items.len();
        if is_flattened {
            count = 0;
            for (_, ty) in &mut items {
                count += ty.parts()?.0;
                *ty = ty.indexed()?;
            }
        }
        // The copies that are still missing are taken to be like the others.
        self.stacked(&items, count.saturating_mul(len) / copies.len().max(1))
    }
}

fn within_limit(ty: Type) -> Result<Type> {
    match ty.shape.count() {
        count if count <= MOST_CELLS => Ok(ty),
        _ if ty.is_queue() => Err(too_large()),
        _ => Err(too_much_state()),
    }
}

impl InferTypes for Inference<'_> {
    fn type_of(&self, node: NodeId) -> Type {
        self.shapes.of_node(node)
    }

    fn known(&mut self, node: NodeId) -> Option<f64> {
        if let Form::Number(number) = self.design.node(node).form {
            return Some(number);
        }
        // What has an error may not have the types that its lowering counts on.
        if self.is_broken[node.0 as usize] {
            return None;
        }
        let is_sound = |unit| self.worklist.is_inferred(unit) && !self.worklist.is_broken(unit);
        match self.sizes.evaluate(node, &is_sound) {
            Ok(value) => value,
            Err(errors) => {
                self.problems.absorb(errors);
                None
            }
        }
    }

    fn suppose(&mut self, ty: Type) {
        self.supposed = Some(ty);
    }

    fn writes(&mut self, target: NodeId, ty: Type) {
        let Form::Read(_) = self.design.node(target).form else { return };
        let Some(&key) = self.design.written_units(target).last() else { return };
        if self.design.is_undeclared(key)
            && self.shapes.of_unit(key) == Type::FLOAT
            && ty != Type::FLOAT
        {
            self.worklist.add(key);
            self.retype(key, ty);
        }
    }

    fn read_file(&mut self, name: &Text) -> Result<(u32, Arc<str>)> {
        text::named_table(self.sizes.sources(), name)
    }

    fn keep_numbers(&mut self, node: NodeId, numbers: Vec<f64>) {
        self.shapes.keep_numbers(node, numbers);
    }

    fn warn(&mut self, node: NodeId, warning: Diagnostic) {
        self.problems.tell(node, warning);
    }
}
