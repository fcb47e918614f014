//! Shows values to the host, element by element.

use super::parts::units::UnitTable;
use crate::compiler::model::{Column, Dynamics};
use crate::foundation::syntax::expression::has_outer_operator;
use crate::ir::{Graph, Level, Term};
use crate::language::design::{Design, Form, UnitId};
use crate::language::nodes::{Queue, Shape, Value};

/// The name and the term of each element of a value.
pub fn named_elements(
    g: &Graph,
    name: &str,
    value: &Value,
) -> impl Iterator<Item = (String, Term)> {
    let count = if value.is_loop() { value.ty.shape.count() } else { value.terms.len() };
    (0..count).map(move |at| {
        let term =
            if value.is_loop() { value.element(g, g.constant(at as f64)) } else { value.terms[at] };
        (format!("{name}{}", value.ty.shape.suffix(at)), term)
    })
}

pub struct ColumnBuilder<'s> {
    pub design: &'s Design,
    pub g: &'s Graph,
    pub units: &'s UnitTable,
    pub dynamics: &'s mut Dynamics,
    /// Of a value with more elements than this, only the first are shown.
    pub most: usize,
}

impl ColumnBuilder<'_> {
    pub fn at_most(self, most: usize) -> Self {
        Self { most, ..self }
    }

    /// A queue is shown by its length.
    pub fn of_value(&mut self, level: Level, name: &str, value: &Value) -> Vec<Column> {
        let g = self.g;
        if value.ty.is_queue()
            && let Ok(queue) = Queue::of(g, value.clone())
        {
            return self.of_value(level, name, &Value::float(queue.len(g)));
        }
        let needs_brackets = value.ty.shape != Shape::Single && has_outer_operator(name);
        let mut columns = Vec::new();
        for (at, (own_name, term)) in named_elements(g, name, value).take(self.most).enumerate() {
            columns.push(Column {
                name: own_name,
                label: needs_brackets
                    .then(|| format!("({}){}", name.trim(), value.ty.shape.suffix(at))),
                is_symbol: value.ty.is_symbol,
                value: self.dynamics.show(level, term),
            });
        }
        columns
    }

    /// The outputs of an FMU go by their own names.
    pub fn of_unit(&mut self, unit: UnitId) -> Vec<Column> {
        let design = self.design;
        let value = self.units.value(self.g, unit);
        let level = design.level_of(unit);
        let name = design.unit(unit).name.as_str();
        let source = design.unit(unit).node.and_then(|node| match design.node(node).form {
            Form::Read(other) => design.unit(other).node,
            _ => Some(node),
        });
        let Some(fmu) = source.and_then(|node| design.fmu(design.bare(node))) else {
            return self.of_value(level, name, &value);
        };
        let terms = value.unrolled(self.g).terms;
        let mut columns = Vec::new();
        for (member, elements) in fmu.members() {
            let output = Value::new(Shape::of_len(elements.len()), terms[elements].iter().copied());
            columns.extend(self.of_value(level, &format!("{name}.{member}"), &output));
        }
        columns
    }
}
