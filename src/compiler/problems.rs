//! Collects a walk's errors and warnings, and holds back the errors that only follow from an earlier one.

use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::language::Design;
use crate::language::nodes::NodeId;

pub struct Problems<'a> {
    design: &'a Design,
    report: Report,
    /// Rises with each error, and with each read of something that has one.
    failures: usize,
}

/// A point in the walk, from which [`Problems::is_clean_since`] looks on.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl<'a> Problems<'a> {
    pub fn new(design: &'a Design) -> Self {
        Self { design, report: Report::default(), failures: 0 }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.failures)
    }

    /// Whether all that was met since `mark` is sound.
    pub fn is_clean_since(&self, mark: Mark) -> bool {
        self.failures == mark.0
    }

    /// Notes that the present value is unsound, so that what reads it reports nothing more.
    pub fn poison(&mut self) {
        self.failures += 1;
    }

    /// Adds what has its place already.
    pub fn add(&mut self, diagnostic: Diagnostic) {
        self.report.add(diagnostic);
    }

    /// Adds what arose at a node, and leaves that node's value sound.
    pub fn tell(&mut self, node: NodeId, diagnostic: Diagnostic) {
        self.report.add(self.design.at_node(node, diagnostic));
    }

    pub fn fail(&mut self, node: NodeId, error: Diagnostic) {
        self.poison();
        self.tell(node, error);
    }

    /// The same, unless something since `mark` has failed, which may be the cause.
    pub fn fail_unless_explained(&mut self, mark: Mark, node: NodeId, error: Diagnostic) {
        if self.is_clean_since(mark) {
            self.fail(node, error);
        }
    }

    /// Takes on the errors of another walk.
    pub fn absorb(&mut self, errors: Report) {
        self.poison();
        self.report.absorb(errors);
    }

    pub fn has_errors(&self) -> bool {
        self.report.has_errors()
    }

    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}
