//! What the nodes of an XML tree are called in the model.

use super::super::ast::{Ast, Caption, Written};
use super::forest::type_of;
use super::ports;
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::xml::Element;

pub(super) fn caption(element: &Element, name: Option<&Text>) -> Caption {
    let mut all = Vec::new();
    if element.tag.text.starts_with("SubTree")
        && let Some(id) = element.get("ID")
    {
        all.push(id.as_str().to_owned());
    }
    for (port, value) in ports(element) {
        all.push(match port.as_str() {
            "code" | "if" => value.as_str().to_owned(),
            port => format!("{port}={}", value.text),
        });
    }
    Caption {
        tag: type_of(element).as_str().to_owned(),
        name: name.map(|name| name.as_str().to_owned()),
        ports: all.join(" ").split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

/// The text as a name of ours.
pub fn as_name(text: &str) -> String {
    let name: String = text
        .chars()
        .map(|character| if is_name(&format!("a{character}")) { character } else { '_' })
        .collect();
    if is_name(&name) { name } else { format!("_{name}") }
}

/// Takes the names off the nodes that `is_readable` refuses.
pub(super) fn keep_names(ast: &mut Ast, is_readable: &impl Fn(&Text) -> bool) {
    ast.rewrite(&mut |ast| {
        if let Written::Named(name, inner) = &mut ast.form
            && !is_readable(name)
        {
            *ast = std::mem::replace(inner, Ast::new(name.span, Written::Broken));
        }
    });
}
