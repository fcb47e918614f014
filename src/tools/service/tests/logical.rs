//! A model's meaning as plain JSON, and what each edit should make of that.
//!
//! It is read by the loader's parsers, and shares no code with the edits. Every node is an object with its kind
//! under [`KIND`] and each argument under its parameter's name, so an address is simply a path in it.

use serde_json::{Map, Value, json};

use super::super::address::Step;
use super::super::kinds::Kinds;
use super::super::parts::Slot;
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::expression::{Expression, ExpressionForm, parse};
use crate::foundation::syntax::xml::Element;
use crate::language::read::grammar::Content;

pub const KIND: &str = "";
pub const CHILDREN: &str = "<children>";

/// A formula with neither spaces nor needless brackets.
fn formula(expression: &Expression) -> String {
    let head = match &expression.form {
        ExpressionForm::Number(number) => number.to_string(),
        ExpressionForm::Name(word)
        | ExpressionForm::Member(_, word)
        | ExpressionForm::Call(word, _) => word.text.to_string(),
        ExpressionForm::Quoted(word) => format!("'{}'", word.text),
        ExpressionForm::Chain(_, operators) => format!("{operators:?}"),
        other => format!("{:?}", std::mem::discriminant(other)),
    };
    let operands: Vec<_> = expression.operands().into_iter().map(formula).collect();
    if operands.is_empty() { head } else { format!("{head}({})", operands.join(",")) }
}

fn of_expression(expression: &Expression, content: Content, kinds: &Kinds) -> Value {
    match (&expression.form, content) {
        (ExpressionForm::Vector(all), Content::List(&item))
        | (ExpressionForm::Vector(all), item) => {
            all.iter().map(|own| of_expression(own, item, kinds)).collect()
        }
        (_, Content::List(&item)) => json!([of_expression(expression, item, kinds)]),
        (ExpressionForm::Name(word) | ExpressionForm::Quoted(word), Content::Text(_)) => {
            word.as_str().into()
        }
        (ExpressionForm::Name(name), _) if kinds.named_alone(name.as_str()).is_some() => {
            json!({KIND: name.as_str()})
        }
        (ExpressionForm::Call(name, arguments), _) if let Some(kind) = kinds.get(name.as_str()) => {
            let mut node = json!({KIND: name.as_str()});
            for (position, (label, value)) in arguments.iter().enumerate() {
                let label = label.as_ref().map(|label| label.as_str());
                let Some(parameter) = kind.parameter_for(position, label) else { continue };
                let place = &mut node[&parameter.name];
                match label {
                    Some(label) if label != parameter.name => {
                        place[label] = of_expression(value, Content::Node, kinds)
                    }
                    None if kind.listed().is_some() => {
                        list(place).push(of_expression(value, Content::Node, kinds))
                    }
                    _ => *place = of_expression(value, parameter.content, kinds),
                }
            }
            node
        }
        _ => formula(expression).into(),
    }
}

pub fn of_item(item: &Item, content: Content, kinds: &Kinds) -> Value {
    let below = |step: Step, kind| {
        Slot::of(content).below(kind, &step).map_or(Content::Argument, |slot| slot.content)
    };
    match (item, content) {
        (Item::Null(_), _) => Value::Null,
        (Item::Map(_, entries), _) if entries.is_empty() => Value::Null,
        (Item::List(_, items), _) if items.is_empty() => Value::Null,
        (_, Content::List(&inner)) => {
            item.items().iter().map(|own| of_item(own, inner, kinds)).collect()
        }
        (Item::Scalar(_) | Item::List(..), Content::Record(record))
            if let Some(key) = record.shorthand() =>
        {
            json!({key: of_item(item, record.content(key), kinds)})
        }
        (Item::Scalar(text), Content::Node) => match parse(text) {
            Ok(expression) => of_expression(&expression, content, kinds),
            Err(_) if text.as_str() == "not" => json!({KIND: "not"}),
            Err(_) => text.as_str().trim().into(),
        },
        (Item::Scalar(text), _) => text.as_str().trim().into(),
        (Item::List(_, items), _) => items.iter().map(|own| of_item(own, content, kinds)).collect(),
        (Item::Map(_, entries), _) => {
            let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_str()).collect();
            let name =
                kinds.key_of_map(&keys).filter(|_| content == Content::Node).map(|at| keys[at]);
            let kind = name.and_then(|name| kinds.get(name)).map(|kind| &**kind);
            let mut map = Map::new();
            for (key, value) in entries.iter() {
                let mut key = key.as_str();
                if Some(key) == name {
                    map.insert(KIND.into(), key.into());
                    let Some(first) = kind
                        .and_then(|kind| kind.parameters().first())
                        .filter(|_| !value.is_null())
                    else {
                        continue;
                    };
                    key = &first.name;
                }
                map.insert(key.into(), of_item(value, below(key.into(), kind), kinds));
            }
            map.into()
        }
    }
}

pub fn of_element(element: &Element) -> Value {
    let mut node = json!({KIND: element.tag.as_str(), CHILDREN: element.children.iter().map(of_element).collect::<Value>()});
    for (name, value) in &element.attributes {
        node[name.as_str()] = value.as_str().into();
    }
    node
}

/// Drops what is empty from every map, since it means the same as what is missing.
pub fn tidied(value: Value) -> Value {
    match value {
        Value::Array(all) if all.is_empty() => Value::Null,
        Value::Array(all) => all.into_iter().map(tidied).collect(),
        Value::Object(map) => {
            let entries = map.into_iter().map(|(key, value)| (key, tidied(value)));
            let map: Map<_, _> = entries.filter(|(_, value)| !value.is_null()).collect();
            if map.is_empty() { Value::Null } else { map.into() }
        }
        other => other,
    }
}

pub fn list(value: &mut Value) -> &mut Vec<Value> {
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut().unwrap()
}

/// Makes what is missing on the way.
pub fn reach<'a>(value: &'a mut Value, path: &[Step]) -> &'a mut Value {
    path.iter().fold(value, |value, step| match step {
        Step::Index(index) => &mut value[index],
        Step::Key(key) => {
            // A formula needs a kind before it can have an option.
            if value.is_string() || value.is_array() {
                *value = json!({KIND: "value", "input": value.take()});
            }
            &mut value[key]
        }
    })
}

/// Stands where something was taken away, so that the paths of all else hold until it is swept up.
pub const GONE: &str = "<gone>";

pub fn sweep(value: &mut Value) {
    match value {
        Value::Array(all) => {
            all.retain(|own| own != GONE);
            all.iter_mut().for_each(sweep);
        }
        Value::Object(map) => {
            map.retain(|_, own| own != GONE);
            map.values_mut().for_each(sweep);
        }
        _ => {}
    }
}
