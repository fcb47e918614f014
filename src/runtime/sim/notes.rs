//! Puts into words what trees say, and what they are warned of.

use super::Compiled;
use crate::compiler::model::Part;
use crate::foundation::diagnostic::Warning;
use crate::foundation::syntax::number::{brief, exact};
use crate::language::nodes::{Shape, Type};
use crate::runtime::engine::Message;

fn value_text(model: &Compiled, ty: Type, values: &[f64]) -> String {
    let one =
        |&value: &f64| if ty.is_symbol { model.symbol(value).to_owned() } else { brief(value) };
    let list =
        |values: &[f64]| format!("[{}]", values.iter().map(one).collect::<Vec<_>>().join(", "));
    let rows = |values: &[f64], width| {
        format!("[{}]", values.chunks(width).map(list).collect::<Vec<_>>().join(", "))
    };
    match ty.shape {
        Shape::Single => one(&values[0]),
        Shape::Vector(_) => list(values),
        Shape::Matrix(_, width) => rows(values, width),
        Shape::Queue(_, None) => list(&values[1..][..values[0] as usize]),
        Shape::Queue(_, Some(width)) => rows(&values[1..][..values[0] as usize * width], width),
    }
}

pub struct SpokenLine {
    pub row: f64,
    pub text: String,
}

pub fn warning(model: &Compiled, message: &Message) -> Warning {
    let text = text(model, message);
    match model.outputs.messages.notes[message.number].node {
        Some(node) => Warning::naming(text, model.design.node(node).span, model.sources()),
        None => Warning::new(text),
    }
}

pub fn text(model: &Compiled, message: &Message) -> String {
    let note = &model.outputs.messages.notes[message.number];
    let mut values = &message.values[1..];
    let agent = message
        .level
        .filter(|&group| model.design.has_group(group))
        .map_or(String::new(), |group| {
            format!(", {}[{}]", model.design.group_name(group), message.agent)
        });
    let part = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Value(ty) => {
            value_text(model, *ty, values.split_off(..ty.shape.count()).unwrap_or_default())
        }
    };
    format!(
        "t = {}{agent}: {}",
        exact(model.clock.time(message.values[0])),
        note.parts.iter().map(part).collect::<String>()
    )
}
