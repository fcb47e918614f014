//! Reads the description of each FMU that a model names, so that its outputs have names.

use super::ast::{Ast, Written};
use super::node::Reader;
use crate::foundation::diagnostic::Result;
use crate::foundation::fmi::OpenedFmu;
use crate::foundation::syntax::document::Text;
use crate::language::nodes::Property;

fn texts(ast: &Ast) -> Vec<Text> {
    let mut all = Vec::new();
    ast.visit(&mut |inner| {
        all.extend(if let Written::Text(text) = &inner.form { Some(text.clone()) } else { None })
    });
    all
}

impl Reader<'_> {
    pub(super) fn open_fmu(&mut self, node: &Ast) -> Result<()> {
        let Written::Builtin(kind, arguments) = &node.form else { return Ok(()) };
        let argument = |name| arguments[kind.position(name)?].as_ref().map(texts);
        if kind.has(Property::ReadsFmu)
            && let Some(file) = argument("file").and_then(|mut texts| texts.pop())
        {
            self.fmus.insert(
                file.span,
                OpenedFmu::open(self.sources, &file, argument("outputs"))?.into(),
            );
        }
        Ok(())
    }
}
