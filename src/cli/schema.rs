//! `blocktree schema`: a JSON Schema made from the catalogue.

use serde_json::{Map, Value, json};

use super::{ExitStatus, print};
use crate::language::read::catalogue::{Entry, Parameter, entries};
use crate::language::read::grammar::{Content, Record, Word};
use crate::language::read::{CLAIMS, OPTIONS};
use crate::runtime::sim::Error;

fn refer(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn map_of(values: Value) -> Value {
    json!({"type": ["object", "null"], "additionalProperties": values})
}

/// A lone item counts as a list of one.
fn list_of(item: Value) -> Value {
    json!({"anyOf": [{"type": "array", "items": item}, item, {"type": "null"}]})
}

/// A map with these keys and no others.
fn closed(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties = Map::from_iter(properties);
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn with_keys<'a>(record: Record, keys: impl IntoIterator<Item = &'a str>) -> Value {
    closed(keys.into_iter().map(|key| (key.to_owned(), of_content(record.content(key)))))
}

fn of_record(record: Record) -> Value {
    if record == Record::Check {
        let mut forms = Vec::new();
        for (name, _, keys) in CLAIMS {
            forms.push(with_keys(record, keys.iter().copied().chain([name])));
        }
        return json!({"anyOf": forms});
    }
    let map = with_keys(record, record.keys());
    match record.shorthand() {
        Some(key) => json!({"anyOf": [of_content(record.content(key)), map]}),
        None => map,
    }
}

fn of_content(content: Content) -> Value {
    match content {
        Content::Node => refer("node"),
        Content::Text(Word::Number) => json!({"type": "number"}),
        Content::Text(Word::Truth) => json!({"type": "boolean"}),
        Content::Text(Word::Format) => json!({"enum": [1]}),
        Content::Text(word @ (Word::Method | Word::OneOf(_))) => json!({"enum": word.choices()}),
        Content::Text(_) => refer("text"),
        Content::Record(record) => of_record(record),
        Content::List(item) => list_of(of_content(*item)),
        Content::Map(_, value) => map_of(of_content(*value)),
        Content::Argument => json!({"anyOf": [refer("text"), map_of(refer("node"))]}),
        Content::Tolerance => json!({"anyOf": [refer("node"), map_of(refer("text"))]}),
    }
}

fn of_parameter(parameter: &Parameter) -> (String, Value) {
    (parameter.name.clone(), of_content(parameter.content))
}

/// The map spelling of a kind, whose own key holds its first parameter.
fn of_kind(entry: &Entry, name: &str) -> Value {
    let mut forms = Vec::new();
    if let Some(first) = entry.parameters.first() {
        forms.push(of_content(first.content));
    }
    forms.push(json!({"type": "null"}));
    let description = format!("{}: {}", entry.signature(), entry.help);
    let mut keys: Vec<_> = OPTIONS.iter().map(|key| (key.to_string(), refer(key))).collect();
    keys.extend(entry.parameters.iter().map(of_parameter));
    keys.push((name.to_owned(), json!({"description": description, "anyOf": forms})));
    let mut schema = closed(keys);
    schema["type"] = json!("object");
    schema["required"] = json!([name]);
    schema
}

pub fn main() -> Result<ExitStatus, Error> {
    let mut forms = vec![refer("text"), json!({"type": "array", "items": refer("node")})];
    let mut is_builtin = Vec::new();
    for entry in entries() {
        for name in entry.names() {
            forms.push(of_kind(&entry, name));
            is_builtin.push(json!({"required": [name]}));
        }
    }
    let description = "a kind under `define`";
    forms.push(json!({"type": "object", "description": description, "not": {"anyOf": is_builtin}}));

    let mut schema = of_record(Record::Model);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("blocktree model");
    schema["definitions"] =
        json!({"text": {"type": ["string", "number", "boolean"]}, "node": {"anyOf": forms}});
    for key in OPTIONS {
        schema["definitions"][*key] = of_content(Content::of_option(key));
    }
    print(format!("{schema:#}\n"))?;
    Ok(ExitStatus::Done)
}
