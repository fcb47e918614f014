//! Collects errors and warnings, and holds back the errors that only follow from an earlier one.

use crate::diagnostic::{Diagnostic, Report};
use crate::nodes::Type;

#[derive(Default)]
pub struct Diagnostics {
    report: Report,
    /// Rises with each error, and with each read of a unit that has one.
    failures: usize,
    recovery_type: Option<Type>,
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

    pub fn take_recovery_type(&mut self) -> Option<Type> {
        self.recovery_type.take()
    }

    pub fn has_errors(&self) -> bool {
        self.report.has_errors()
    }

    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}
