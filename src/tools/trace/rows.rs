//! A trace as a stream of rows, whether it lies in memory or in a file.

use std::rc::Rc;

use crate::foundation::syntax::table::Extent;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Number(f64),
    Symbol(Rc<str>),
}

impl Cell {
    /// A symbol is no number.
    pub fn number(&self) -> f64 {
        if let Self::Number(number) = *self { number } else { f64::NAN }
    }
}

/// Gives the next row's time, and adds its cells to a list.
pub type NextRow<'a> = Box<dyn FnMut(&mut Vec<Cell>) -> Option<f64> + 'a>;

/// A trace that can be gone through any number of times. Its columns do not include time.
pub trait RowSource {
    fn column_names(&self) -> Vec<&str>;
    fn is_symbol(&self, column: usize) -> bool;
    /// Whether all of a column's symbols are true or false.
    fn holds_truths(&self, column: usize) -> bool;
    fn extent(&self) -> Extent;
    fn rows<'a>(&'a self, columns: &'a [usize]) -> NextRow<'a>;
}
