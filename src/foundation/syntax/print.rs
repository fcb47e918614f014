//! Writes a document as YAML or JSON.

use super::document::Item;

/// A list or map up to this long, with no map inside, goes on one line.
const LONGEST_FLOW: usize = 72;
const INDENT: usize = 2;

pub fn json(document: &Item) -> String {
    serde_json::to_string_pretty(document).expect("the keys of a document are text") + "\n"
}

pub fn yaml(document: &Item) -> String {
    let mut text = String::new();
    block(document, 0, &mut text);
    text
}

/// Text as a YAML scalar, in quotes unless it is sure to read back. `in_flow` means within brackets.
pub fn scalar(text: &str, in_flow: bool) -> String {
    let is_safe = |character: char| {
        character.is_alphanumeric()
            || " _.+-*/^%()<>=!'".contains(character)
            || (!in_flow && ",[]".contains(character))
    };
    let starts_well = text
        .trim_start_matches('-')
        .starts_with(|first: char| first.is_alphanumeric() || "_(.".contains(first))
        && !text.starts_with("--");
    if starts_well
        && text.chars().all(is_safe)
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null")
        && !text.starts_with("...")
    {
        return text.to_owned();
    }
    serde_json::Value::from(text).to_string()
}

/// An item in flow style, if it is short and holds no map that `is_inside` another collection.
fn flow(item: &Item, is_inside: bool) -> Option<String> {
    let mut members = Vec::new();
    let text = match item {
        Item::Null(_) => return Some("null".to_owned()),
        Item::Scalar(text) => return Some(scalar(text.as_str(), is_inside)),
        Item::Map(_, entries) if is_inside && !entries.is_empty() => return None,
        Item::Map(_, entries) => {
            for (key, value) in entries.iter() {
                members.push(format!("{}: {}", scalar(key.as_str(), true), flow(value, true)?));
            }
            format!("{{{}}}", members.join(", "))
        }
        Item::List(_, items) => {
            for item in items.iter() {
                members.push(flow(item, true)?);
            }
            format!("[{}]", members.join(", "))
        }
    };
    if text.len() <= LONGEST_FLOW { Some(text) } else { None }
}

/// Writes a map or a list in block style. Its first line is indented already.
fn block(item: &Item, indent: usize, text: &mut String) {
    let margin = |at: usize| " ".repeat(if at == 0 { 0 } else { indent });
    let Item::Map(_, entries) = item else {
        for (at, member) in item.items().iter().enumerate() {
            *text += &format!("{}- ", margin(at));
            match flow(member, false) {
                Some(line) => *text += &format!("{line}\n"),
                None => block(member, indent + INDENT, text),
            }
        }
        return;
    };
    for (at, (key, value)) in entries.iter().enumerate() {
        *text += &format!("{}{}:", margin(at), scalar(key.as_str(), false));
        // These read best with a line for each name, however short they are.
        let is_section = matches!(key.as_str(), "signals" | "define")
            && matches!(value, Item::Map(_, entries) if !entries.is_empty());
        if !is_section && let Some(line) = flow(value, false) {
            *text += &format!(" {line}\n");
        } else {
            *text += &format!("\n{}", " ".repeat(indent + INDENT));
            block(value, indent + INDENT, text);
        }
    }
}
