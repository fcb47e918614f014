//! Reads the description of each FMU that a model names, so that its outputs have names.

use super::ast::{Ast, Written};
use super::node::Reader;
use crate::foundation::diagnostic::Result;
use crate::foundation::fmi::OpenedFmu;
use crate::language::nodes::Property;

impl Reader<'_> {
    pub(super) fn open_fmu(&mut self, node: &Ast) -> Result<()> {
        let Written::Builtin(kind, arguments) = &node.form else { return Ok(()) };
        let argument = |name| arguments[kind.position(name)?].as_ref().map(Ast::texts);
        if kind.has(Property::ReadsFmu)
            && let Some(file) = argument("file").and_then(|mut texts| texts.pop())
        {
            let fmu = OpenedFmu::open(self.sources, &file, argument("outputs"))?;
            self.fmus.insert(file.span, fmu.into());
        }
        Ok(())
    }
}
