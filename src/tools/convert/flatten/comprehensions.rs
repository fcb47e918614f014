//! Keeps a comprehension whole, so that its length still follows the params. One that draws is
//! written out, since each of its draws needs a `key` of its own.

use super::{Context, Flattener, ast, indexed};
use crate::foundation::diagnostic::Result;
use crate::language::design::{Ambient, Comprehension, Form};
use crate::language::nodes::NodeId;
use crate::language::read::ast::{Ast, Written, WrittenComprehension};

impl Flattener<'_> {
    pub(super) fn comprehension(
        &mut self,
        comprehension: &Comprehension,
        context: &Context,
    ) -> Result<Ast> {
        let design = self.design;
        let first = comprehension.copies[0];
        let draws = |node| design.kind(node).is_some_and(|kind| kind.draws);
        let is_in_define = |node| {
            let used = design.scope(design.node(node).scope).used.as_ref();
            used.is_some_and(|used| !used.is_prelude)
                && design.node(node).scope != design.node(first).scope
        };
        // A define that draws must be written out too, which takes signals.
        if design.subtree(first).any(|node| draws(node) && is_in_define(node)) {
            return Ok(ast(Written::Vector(self.elements(comprehension, context, context)?)));
        }
        // As signals, its parts would lose the `if` that excuses an index out of range.
        let inline = Context { is_inline: true, gate: None, restarts: false, ..context.clone() };
        let vector = if design.subtree(first).any(draws) {
            ast(Written::Vector(self.elements(comprehension, context, &inline)?))
        } else {
            self.whole(comprehension, &inline)?
        };
        Ok(self.stateful(vector, context))
    }

    fn whole(&mut self, comprehension: &Comprehension, context: &Context) -> Result<Ast> {
        let Comprehension { sequence, is_flattened, .. } = *comprehension;
        let items = self.node(sequence, context)?;
        // The arguments of a define that is written out must not be hidden by the variable.
        let own = comprehension.variable.as_str();
        let is_open =
            |item: &Ast| matches!(&item.form, Written::Name(name) if name.as_str() == own);
        let hides = self.taken.contains(own)
            || own == "dt"
            || Ambient::ALL.iter().any(|ambient| ambient.0 == own)
            || self.loop_items.values().any(is_open);
        let variable = if hides { self.new_name(own) } else { comprehension.variable.clone() };
        self.loop_items.insert(sequence, ast(Written::Name(variable.clone())));
        let element = self.node(comprehension.copies[0], context)?;
        self.loop_items.remove(&sequence);
        let whole = WrittenComprehension { element, variable, sequence: items, is_flattened };
        Ok(ast(Written::Comprehension(whole.into())))
    }

    /// The sequence stands in `context`, and each element in `inside`.
    fn elements(
        &mut self,
        comprehension: &Comprehension,
        context: &Context,
        inside: &Context,
    ) -> Result<Vec<Ast>> {
        let items = self.input(comprehension.sequence, context)?;
        let mut elements = Vec::new();
        for (index, &copy) in comprehension.copies.iter().enumerate() {
            let item = indexed(items.clone(), index);
            self.loop_items.insert(comprehension.sequence, item);
            match &self.design.node(copy).form {
                Form::Comprehension(inner) if comprehension.is_flattened => {
                    elements.extend(self.elements(inner, context, inside)?)
                }
                Form::Comprehension(inner) => {
                    elements.push(ast(Written::Vector(self.elements(inner, context, inside)?)))
                }
                _ => elements.push(self.input(copy, inside)?),
            }
        }
        self.loop_items.remove(&comprehension.sequence);
        Ok(elements)
    }

    pub(super) fn loop_variable(&self, sequence: NodeId) -> Ast {
        self.loop_items[&sequence].clone()
    }
}
