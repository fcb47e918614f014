//! Collects errors and warnings, and holds back the errors that only follow from an earlier one.

use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::language::nodes::{Shape, Type, Value};

#[derive(Default)]
pub struct Diagnostics {
    report: Report,
    /// Rises with each error, and with each read of a unit that has one.
    failures: usize,
    recovery_type: Option<Type>,
    /// For each node that is being lowered, innermost last, the largest type among its inputs.
    largest_inputs: Vec<Type>,
}

/// A point in the walk, from which [`Diagnostics::is_clean_since`] looks on.
#[derive(Clone, Copy)]
pub struct ErrorMark(usize);

impl Diagnostics {
    pub fn mark(&self) -> ErrorMark {
        ErrorMark(self.failures)
    }

    /// Whether all that was lowered since `mark` is sound, so that a new error is worth telling.
    pub fn is_clean_since(&self, mark: ErrorMark) -> bool {
        self.failures == mark.0
    }

    /// Notes that the value being lowered is unsound, so that what reads it reports nothing more.
    pub fn poison(&mut self) {
        self.failures += 1;
    }

    pub fn add(&mut self, diagnostic: Diagnostic) {
        self.report.add(diagnostic);
    }

    /// Sets the type of the stand-in for the node that is about to fail.
    pub fn recover_as(&mut self, ty: Type) {
        self.recovery_type = Some(ty);
    }

    pub fn begin_node(&mut self) {
        self.largest_inputs.push(Type::default());
    }

    pub fn note_input(&mut self, ty: Type) {
        let size = |ty: Type| (ty.shape.axes().len(), ty.shape.count());
        if let Some(largest) = self.largest_inputs.last_mut()
            && matches!(ty.shape, Shape::Vector(_) | Shape::Matrix(..))
            && size(ty) > size(*largest)
        {
            *largest = ty;
        }
    }

    /// The type of the stand-in for a node that has failed with `error`.
    ///
    /// Feedback is first taken for a float, so what is built from it comes out too small: `dot(a, p)`
    /// as a vector, or `concat(0, u[1:])` as one of 2. Where shapes clash, the largest is thus the best guess.
    pub fn end_node(&mut self, error: Option<&Diagnostic>) -> Option<Type> {
        let largest = self.largest_inputs.pop().filter(|_| error.is_some_and(Value::is_clash));
        self.recovery_type.take().or(largest)
    }

    pub fn has_errors(&self) -> bool {
        self.report.has_errors()
    }

    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}
