//! `blocktree schema`: a JSON Schema made from the catalogue.

use serde_json::{Map, Value, json};

use super::{ExitStatus, print};
use crate::language::nodes::{Role, TRANSITION};
use crate::language::read::catalogue::{Entry, Parameter, entries, parameters};
use crate::language::read::{
    CLAIMS, DEFINE_KEYS, GROUP_KEYS, MODEL_KEYS, OPTIONS, PANEL_KEYS, SOLVER_KEYS, SOURCE_KEYS,
    site,
};
use crate::numerics::solver::Method;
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

fn with_keys<'a>(keys: impl IntoIterator<Item = &'a &'a str>, schema: fn(&str) -> Value) -> Value {
    closed(keys.into_iter().map(|key| (key.to_string(), schema(key))))
}

fn of_role(role: Role) -> Value {
    match role {
        Role::Input
        | Role::Sampled
        | Role::First
        | Role::Pair
        | Role::Child
        | Role::Target
        | Role::Goal
        | Role::Script => refer("node"),
        Role::Inputs | Role::Children => list_of(refer("node")),
        Role::Cases | Role::States | Role::Assignments | Role::Deliveries | Role::Ports => {
            map_of(refer("node"))
        }
        Role::Transitions => list_of(closed(parameters(&TRANSITION).iter().map(of_parameter))),
        Role::Bindings => map_of(refer("text")),
        Role::Text | Role::Template => refer("text"),
        Role::Texts | Role::Groups | Role::Symbols => list_of(refer("text")),
    }
}

fn of_parameter(parameter: &Parameter) -> (String, Value) {
    (parameter.name.clone(), of_role(parameter.role))
}

fn of_option(key: &str) -> Value {
    match key {
        "name" => refer("text"),
        "restart" => json!({"type": "boolean"}),
        "with" => list_of(refer("node")),
        "tags" => list_of(refer("text")),
        "priority" => refer("node"),
        _ => map_of(refer("node")),
    }
}

/// The keys of a model, a group, a define, a panel and a check mean the same wherever they stand.
fn of_key(key: &str) -> Value {
    match key {
        "format" => json!({"enum": [1]}),
        "title" | "extends" | "help" | "example" | "status" | "trace" | "x" | "area" => {
            refer("text")
        }
        "floor" => json!({"anyOf": [refer("text"), with_keys(site::FLOOR_KEYS, of_key)]}),
        "x_label" | "y_label" | "data" => refer("text"),
        "log" => list_of(json!({"enum": ["x", "y"]})),
        "x_range" | "y_range" => list_of(json!({"type": "number"})),
        "abs" | "rel" => json!({"anyOf": [refer("node"), map_of(refer("text"))]}),
        "joined" => json!({"enum": ["x", "y"]}),
        "doors" => map_of(with_keys(site::DOOR_KEYS, of_key)),
        "source" => with_keys(SOURCE_KEYS, of_key),
        "symbols" | "import" | "record" | "paths" | "density" | "y" => list_of(refer("text")),
        "params" | "variables" | "commands" | "signals" | "results" => map_of(refer("node")),
        "columns" | "areas" => map_of(refer("text")),
        "solver" => with_keys(SOLVER_KEYS, of_key),
        "method" => json!({"enum": Method::names()}),
        "loops" => json!({"enum": ["solve", "error"]}),
        "define" => map_of(with_keys(DEFINE_KEYS, of_key)),
        "args" => list_of(json!({"anyOf": [refer("text"), map_of(refer("node"))]})),
        "agents" => map_of(with_keys(GROUP_KEYS, of_key)),
        "plots" => {
            list_of(json!({"anyOf": [list_of(refer("text")), with_keys(PANEL_KEYS, of_key)]}))
        }
        "expect" => {
            let mut forms = Vec::new();
            for (name, _, keys) in CLAIMS.iter() {
                forms.push(with_keys(keys.iter().chain([name]), of_key));
            }
            list_of(json!({"anyOf": forms}))
        }
        _ => refer("node"),
    }
}

/// The map spelling of a kind, whose own key holds its first parameter.
fn of_kind(entry: &Entry, name: &str) -> Value {
    let mut forms = Vec::new();
    if let Some(first) = entry.parameters.first() {
        forms.push(of_role(first.role));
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

    let mut schema = with_keys(MODEL_KEYS, of_key);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("blocktree model");
    schema["definitions"] =
        json!({"text": {"type": ["string", "number", "boolean"]}, "node": {"anyOf": forms}});
    for key in OPTIONS {
        schema["definitions"][*key] = of_option(key);
    }
    print(format!("{schema:#}\n"))?;
    Ok(ExitStatus::Done)
}
