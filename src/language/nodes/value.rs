//! What a data node lowers to: a type, and one term for each element or, if it is long, a loop.

use smallvec::SmallVec;

use super::{Shape, Type};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Term, elements};

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub terms: SmallVec<[Term; 4]>,
}

impl Value {
    pub fn float(term: Term) -> Self {
        Self::new(Shape::Single, [term])
    }

    pub fn symbol(term: Term) -> Self {
        Self::typed(Type::SYMBOL, [term])
    }

    pub fn new(shape: Shape, terms: impl IntoIterator<Item = Term>) -> Self {
        Self::typed(Type::numbers(shape), terms)
    }

    pub fn typed(ty: Type, terms: impl IntoIterator<Item = Term>) -> Self {
        Self { ty, terms: terms.into_iter().collect() }
    }

    pub fn vector(terms: impl IntoIterator<Item = Term>) -> Self {
        let terms: SmallVec<[Term; 4]> = terms.into_iter().collect();
        Self::new(Shape::Vector(terms.len()), terms)
    }

    /// Whether it has one term for all its [`elements`]. Only a kind that asks for that gets such a value.
    pub fn is_loop(&self) -> bool {
        !self.ty.is_queue() && self.terms.len() < self.ty.shape.count()
    }

    /// The element at an index, which must be a literal unless the value is a loop.
    pub fn element(&self, g: &Graph, index: Term) -> Term {
        match g.literal(index) {
            Some(index) if !self.is_loop() => self.at(index as usize),
            _ => elements::at(g, self.terms[0], index),
        }
    }

    /// The same value with a term for each element.
    pub fn unrolled(self, g: &Graph) -> Value {
        if !self.is_loop() {
            return self;
        }
        Value::typed(
            self.ty,
            (0..self.ty.shape.count()).map(|at| self.element(g, g.constant(at as f64))),
        )
    }

    /// An element; a single value spreads over all.
    pub fn at(&self, element: usize) -> Term {
        self.terms[if self.ty.shape == Shape::Single { 0 } else { element }]
    }

    pub fn map(&self, with: impl FnMut(Term) -> Term) -> Value {
        Value::typed(self.ty, self.terms.iter().copied().map(with))
    }

    /// The shape in which values meet element by element.
    pub fn common_shape(values: &[&Value]) -> Result<Shape> {
        let types: SmallVec<[Type; 8]> = values.iter().map(|value| value.ty).collect();
        Type::broadcast(&types)
    }

    /// Combines values element by element into numbers.
    pub fn zip<const N: usize>(
        values: [&Value; N],
        mut with: impl FnMut([Term; N]) -> Term,
    ) -> Result<Value> {
        let shape = Self::common_shape(&values)?;
        Ok(Value::new(shape, (0..shape.count()).map(|at| with(values.map(|value| value.at(at))))))
    }

    /// This value, if it holds no symbols.
    pub fn numeric(self) -> Result<Value> {
        self.ty.numeric()?;
        Ok(self)
    }

    /// The same terms, as symbols or as numbers.
    pub fn into_symbols_if(self, is_symbol: bool) -> Value {
        Value { ty: Type { is_symbol, ..self.ty }, ..self }
    }

    pub fn into_float(self) -> Result<Term> {
        self.ty.float()?;
        Ok(self.terms[0])
    }
}
