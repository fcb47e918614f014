//! What a data node lowers to: a type, and one term for each element or, if it is long, a loop.

use std::fmt;

use smallvec::SmallVec;

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Graph, Term, elements};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Single,
    Vector(usize),
    /// Rows and columns. Elements go row by row.
    Matrix(usize, usize),
    /// The capacity, and the length of an item that is a vector. See [`Queue`](super::Queue).
    Queue(usize, Option<usize>),
}

impl Shape {
    pub fn count(self) -> usize {
        match self {
            Shape::Single => 1,
            Shape::Vector(len) => len,
            Shape::Matrix(rows, columns) => rows * columns,
            Shape::Queue(capacity, width) => 1 + capacity * width.unwrap_or(1),
        }
    }

    pub fn axes(self) -> Vec<usize> {
        match self {
            Shape::Single => Vec::new(),
            Shape::Matrix(rows, columns) => vec![rows, columns],
            _ => vec![self.count()],
        }
    }

    /// What follows a value's name to name one element: `.x`, `[4]` or `[1][0]`.
    pub fn suffix(self, element: usize) -> String {
        match self {
            Shape::Single | Shape::Queue(..) => String::new(),
            Shape::Vector(2 | 3) => [".x", ".y", ".z"][element].to_owned(),
            Shape::Vector(_) => format!("[{element}]"),
            Shape::Matrix(_, columns) => format!("[{}][{}]", element / columns, element % columns),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Type {
    pub shape: Shape,
    /// Its elements are the numbers of symbols.
    pub is_symbol: bool,
}

impl Type {
    fn no_queue(self) -> Diagnostic {
        Diagnostic::plain(format!("this is {self}, which cannot stand here")).hint(
            "count its items with `len`, read one as `q[0]`, and change it with `push` and `take`",
        )
    }

    /// The number of its elements or rows, and the shape of one.
    pub fn parts(self) -> Result<(usize, Shape)> {
        match self.shape {
            Shape::Vector(len) => Ok((len, Shape::Single)),
            Shape::Matrix(rows, columns) => Ok((rows, Shape::Vector(columns))),
            Shape::Queue(..) => Err(self.no_queue()),
            Shape::Single => {
                Err(Diagnostic::plain(format!("this is {self}, which has no elements"))
                    .hint("if it should be a vector, give it a vector as its input or `initial`"))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let of = if self.is_symbol { " symbols" } else { "" };
        match self.shape {
            Shape::Single => f.write_str(if self.is_symbol { "a symbol" } else { "a float" }),
            Shape::Queue(capacity, _) => write!(f, "a queue of {capacity}{of}"),
            Shape::Vector(len) => write!(f, "a vector of {len}{of}"),
            Shape::Matrix(rows, columns) => write!(f, "a matrix of {rows} by {columns}{of}"),
        }
    }
}

const CLASH: &str = "the lengths differ";

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub terms: SmallVec<[Term; 4]>,
}

impl Value {
    pub fn float(term: Term) -> Self {
        Self::new(Shape::Single, [term])
    }

    pub fn new(shape: Shape, terms: impl IntoIterator<Item = Term>) -> Self {
        Self::typed(Type { shape, is_symbol: false }, terms)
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
        !matches!(self.ty.shape, Shape::Queue(..)) && self.terms.len() < self.ty.shape.count()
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
        if let Some(queue) = values.iter().find(|value| matches!(value.ty.shape, Shape::Queue(..)))
        {
            return Err(queue.ty.no_queue());
        }
        let mut wide = values.iter().map(|value| value.ty).filter(|ty| ty.shape != Shape::Single);
        let Some(first) = wide.next() else { return Ok(Shape::Single) };
        match wide.find(|other| other.shape != first.shape) {
            None => Ok(first.shape),
            Some(other) => {
                let has_matrix =
                    [first, other].iter().any(|ty| matches!(ty.shape, Shape::Matrix(..)));
                Err(Diagnostic::plain(format!("{CLASH}: {first} meets {other}")).hint(
                    if has_matrix {
                        "arithmetic goes element by element; the matrix product is `dot(a, b)`"
                    } else {
                        "arithmetic goes element by element, so give both the same length"
                    },
                ))
            }
        }
    }

    /// Whether an error tells of values that found no common shape.
    pub fn is_clash(error: &Diagnostic) -> bool {
        error.message.starts_with(CLASH)
    }

    /// The type of a choice among `values`, which must be all symbols or all numbers.
    pub fn common_type(values: &[&Value]) -> Result<Type> {
        let is_symbol = values.first().is_some_and(|value| value.ty.is_symbol);
        if let Some(other) = values.iter().find(|value| value.ty.is_symbol != is_symbol) {
            return Err(Diagnostic::plain(format!("{} meets {}", values[0].ty, other.ty))
                .hint("symbols and numbers do not mix: use symbols on both sides, or numbers"));
        }
        Ok(Type { shape: Self::common_shape(values)?, is_symbol })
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
        Self::common_shape(&[&self])?;
        if self.ty.is_symbol {
            return Err(Diagnostic::plain(format!("this is {}, but a number is needed", self.ty))
                .hint("a symbol can only be compared, with `==` or `!=`"));
        }
        Ok(self)
    }

    pub fn into_float(self) -> Result<Term> {
        let value = self.numeric()?;
        if value.ty.shape != Shape::Single {
            return Err(Diagnostic::plain(format!("this is {}, but a float is needed", value.ty))
                .hint("pick an element, as in `v.x`, or reduce it with `norm`, `min` or `max`"));
        }
        Ok(value.terms[0])
    }
}
