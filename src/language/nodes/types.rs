//! The types of values, and the rules by which they meet.

use std::fmt;

use crate::foundation::diagnostic::{Diagnostic, Result};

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
    /// A float for one element, and a vector for more.
    pub fn of_len(len: usize) -> Self {
        if len == 1 { Shape::Single } else { Shape::Vector(len) }
    }

    /// The number of its floats. It saturates, so that an absurd size can be refused.
    pub fn count(self) -> usize {
        match self {
            Shape::Single => 1,
            Shape::Vector(len) => len,
            Shape::Matrix(rows, columns) => rows.saturating_mul(columns),
            Shape::Queue(capacity, width) => {
                capacity.saturating_mul(width.unwrap_or(1)).saturating_add(1)
            }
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

/// Starts the message of values that cannot be broadcast to one shape.
const CLASH: &str = "the lengths differ";

impl Type {
    pub const FLOAT: Self = Self::numbers(Shape::Single);
    pub const SYMBOL: Self = Self { shape: Shape::Single, is_symbol: true };

    pub const fn numbers(shape: Shape) -> Self {
        Self { shape, is_symbol: false }
    }

    pub fn is_queue(self) -> bool {
        matches!(self.shape, Shape::Queue(..))
    }

    /// Whether it can be a place in the plane or in space.
    pub fn is_point(self) -> bool {
        matches!(self.shape, Shape::Vector(2 | 3)) && !self.is_symbol
    }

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

    /// The type of an item, if this is a queue.
    pub fn item(self) -> Result<Type> {
        match self.shape {
            Shape::Queue(_, None) => Ok(Type { shape: Shape::Single, ..self }),
            Shape::Queue(_, Some(width)) => Ok(Type { shape: Shape::Vector(width), ..self }),
            _ => Err(Diagnostic::plain(format!("this is {self}, but a queue is needed"))
                .hint("declare one under `variables`, as in `inbox: {queue: 8, like: [0, 0]}`")),
        }
    }

    /// The type of `value[index]`.
    pub fn indexed(self) -> Result<Type> {
        if self.is_queue() {
            return self.item();
        }
        Ok(Type { shape: self.parts()?.1, ..self })
    }

    /// This type, if arithmetic can be done on it.
    pub fn numeric(self) -> Result<Type> {
        if self.is_queue() {
            return Err(self.no_queue());
        }
        if self.is_symbol {
            return Err(Diagnostic::plain(format!("this is {self}, but a number is needed"))
                .hint("a symbol can only be compared, with `==` or `!=`"));
        }
        Ok(self)
    }

    /// This type, if it is a float.
    pub fn float(self) -> Result<Type> {
        if self.numeric()?.shape != Shape::Single {
            return Err(Diagnostic::plain(format!("this is {self}, but a float is needed"))
                .hint("pick an element, as in `v.x`, or reduce it with `norm`, `min` or `max`"));
        }
        Ok(self)
    }

    /// This type, if it has the length of a point.
    pub fn point(self) -> Result<Type> {
        if !matches!(self.shape, Shape::Vector(2 | 3)) {
            let message = format!("a point is a vector of 2 or 3, but this is {self}");
            return Err(Diagnostic::plain(message));
        }
        Ok(self)
    }

    /// The shape in which values meet element by element. A single value spreads over any other.
    pub fn broadcast(types: &[Type]) -> Result<Shape> {
        if let Some(queue) = types.iter().find(|ty| ty.is_queue()) {
            return Err(queue.no_queue());
        }
        let mut arrays = types.iter().filter(|ty| ty.shape != Shape::Single);
        let Some(first) = arrays.next() else { return Ok(Shape::Single) };
        let Some(other) = arrays.find(|other| other.shape != first.shape) else {
            return Ok(first.shape);
        };
        let hint = if [first, other].iter().any(|ty| matches!(ty.shape, Shape::Matrix(..))) {
            "arithmetic goes element by element; the matrix product is `dot(a, b)`"
        } else {
            "arithmetic goes element by element, so give both the same length"
        };
        Err(Diagnostic::plain(format!("{CLASH}: {first} meets {other}")).hint(hint))
    }

    /// Whether an error tells of values that could not be broadcast.
    pub fn is_clash(error: &Diagnostic) -> bool {
        error.message.starts_with(CLASH)
    }

    /// The type of a choice among values, which must be all symbols or all numbers.
    pub fn common(types: &[Type]) -> Result<Type> {
        let is_symbol = types.first().is_some_and(|ty| ty.is_symbol);
        if let Some(other) = types.iter().find(|ty| ty.is_symbol != is_symbol) {
            return Err(Diagnostic::plain(format!("{} meets {other}", types[0]))
                .hint("symbols and numbers do not mix: use symbols on both sides, or numbers"));
        }
        Ok(Type { shape: Self::broadcast(types)?, is_symbol })
    }

    /// Refuses a value that a place of this type, which is part of `name`, cannot take.
    pub fn accept(self, given: Type, name: &str) -> Result<()> {
        let fits = given.shape == Shape::Single || given.shape == self.shape;
        if fits && given.is_symbol == self.is_symbol {
            return Ok(());
        }
        Err(Diagnostic::plain(format!("this holds {self}, but is given {given}")).hint(format!(
            "`{name}` keeps the type of its first value; change that where it is declared"
        )))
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

#[cfg(test)]
mod tests {
    use super::*;

    const PAIR: Type = Type::numbers(Shape::Vector(2));

    #[test]
    fn only_a_single_value_spreads() {
        assert_eq!(Type::broadcast(&[Type::FLOAT, PAIR, PAIR]).unwrap(), PAIR.shape);
        let row = Type::numbers(Shape::Matrix(1, 2));
        assert!(Type::is_clash(&Type::broadcast(&[PAIR, row]).unwrap_err()));
    }

    #[test]
    fn symbols_and_numbers_do_not_mix() {
        assert!(Type::common(&[Type::SYMBOL, Type::FLOAT]).is_err());
        assert!(PAIR.accept(Type::FLOAT, "v").is_ok());
        assert!(PAIR.accept(Type::SYMBOL, "v").is_err());
        assert!(Type::FLOAT.accept(PAIR, "x").is_err());
    }

    #[test]
    fn an_index_gives_an_element_a_row_or_an_item() {
        assert_eq!(Type::numbers(Shape::Matrix(5, 2)).indexed().unwrap(), PAIR);
        assert_eq!(Type::numbers(Shape::Queue(5, Some(2))).indexed().unwrap(), PAIR);
        assert_eq!(PAIR.indexed().unwrap(), Type::FLOAT);
        assert!(Type::FLOAT.indexed().is_err());
    }
}
