//! Writes a document as YAML or JSON.

use super::document::Item;

/// A list or map up to this long, with no map inside, goes on one line.
const LONGEST_FLOW: usize = 72;

pub fn json(document: &Item) -> String {
    serde_json::to_string_pretty(document).expect("the keys of a document are text") + "\n"
}

pub fn yaml(document: &Item) -> String {
    let mut text = String::new();
    block(document, 0, &mut text);
    text
}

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

fn flow(item: &Item, is_inside: bool) -> Option<String> {
    let text = match item {
        Item::Null(_) => return Some("null".to_owned()),
        Item::Scalar(text) => return Some(scalar(text.as_str(), is_inside)),
        Item::List(_, items) => format!(
            "[{}]",
            items.iter().map(|item| flow(item, true)).collect::<Option<Vec<_>>>()?.join(", ")
        ),
        Item::Map(_, entries) if entries.is_empty() => "{}".to_owned(),
        Item::Map(..) if is_inside => return None,
        Item::Map(_, entries) => {
            let pairs = entries.iter().map(|(key, item)| {
                Some(format!("{}: {}", scalar(key.as_str(), true), flow(item, true)?))
            });
            format!("{{{}}}", pairs.collect::<Option<Vec<_>>>()?.join(", "))
        }
    };
    (text.len() <= LONGEST_FLOW).then_some(text)
}

/// Writes a map or a list from where the text is, which is at `indent`.
fn block(item: &Item, indent: usize, text: &mut String) {
    let members: Vec<_> = match item {
        Item::Map(_, entries) => {
            entries.iter().map(|(key, item)| (Some(key.as_str()), item)).collect()
        }
        _ => item.items().iter().map(|item| (None, item)).collect(),
    };
    for (at, (key, member)) in members.into_iter().enumerate() {
        *text += &" ".repeat(if at == 0 { 0 } else { indent });
        *text += &key.map_or("-".to_owned(), |key| scalar(key, false) + ":");
        let is_section = matches!((key, member), (Some("signals" | "define"), Item::Map(_, entries)) if !entries.is_empty());
        match flow(member, false).filter(|_| !is_section) {
            Some(line) => *text += &format!(" {line}\n"),
            None => {
                *text += &key.map_or(" ".to_owned(), |_| format!("\n{}", " ".repeat(indent + 2)));
                block(member, indent + 2, text);
            }
        }
    }
}
