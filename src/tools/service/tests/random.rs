//! Seeded random edits of the project's own files, in many spellings and encodings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::super::address::{Step, below};
use super::super::analysis::{Depth, Syntax};
use super::super::parts::Slot;
use super::super::rewrite::{line_end, line_start};
use super::super::{Address, Analysis, Change, Draft, Edit, Workspace};
use super::logical::{CHILDREN, GONE, KIND, list, of_element, of_item, reach, sweep, tidied};
use super::own_files;
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::{print, xml, yaml};
use crate::language::read::grammar::{Content, Keys};

/// `EDIT_ROUNDS=50 cargo test --lib service::tests::random` searches for longer.
pub(super) fn rounds() -> u64 {
    std::env::var("EDIT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// What a user types for a node, and the same in plain YAML.
const NODES: [(&str, &str); 9] = [
    ("2.5", "2.5"),
    ("max(t, 1) - 1", "'max(t, 1) - 1'"),
    ("[1, 2] * t", "'[1, 2] * t'"),
    ("[3, 4]", "[3, 4]"),
    ("!t", "not t"),
    ("t == 'é: #'", "\"t == 'é: #'\""),
    ("wait: 3", "wait(3)"),
    ("{once: {wait: 1}, name: fresh}", "{once: wait(1), name: fresh}"),
    ("selector:\n  - t > 1\n  - wait: 2", "'selector(t > 1, wait(2))'"),
];
/// The refusals that are no fault of the editor's.
const REASONS: [&str; 9] = [
    "alias",
    "no place between brackets",
    "into itself",
    "would replace all",
    "no room",
    "mended",
    "already",
    "several children",
    "cannot be written in",
];

pub(super) struct Dice(TestRng);

impl Dice {
    pub(super) fn new(path: &Path, round: u64) -> Self {
        let hash = crate::language::mix(round, path.file_name().unwrap().as_encoded_bytes());
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &hash.to_le_bytes().repeat(4)))
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    pub(super) fn pick<T: Clone>(&mut self, all: &[T]) -> Option<T> {
        if all.is_empty() { None } else { Some(all[self.below(all.len())].clone()) }
    }
}

fn read_yaml(text: &str) -> Option<crate::foundation::syntax::document::Item> {
    let mut report = Report::default();
    yaml::parse(0, text, &mut report).filter(|_| !report.has_errors())
}

/// The same file as someone else might have written it.
pub(super) fn respelt(text: &str, dice: &mut Dice) -> String {
    let is_xml = xml::looks_like_xml(text);
    let meaning = |text: &str| match is_xml {
        true => xml::parse(0, text).ok().map(|root| of_element(&root).to_string()),
        false => read_yaml(text).map(|item| print::json(&item)),
    };
    let comment = |number: usize| {
        if is_xml { format!("<!-- c{number} -->") } else { format!("# c{number}, é") }
    };
    let mut lines = Vec::new();
    match (dice.below(5), read_yaml(text).filter(|_| !is_xml)) {
        (0, Some(item)) => return print::json(&item),
        (1, Some(item)) => return print::yaml(&item),
        (0..=3, _) => {
            for (number, line) in text.lines().enumerate() {
                let margin = &line[..line.len() - line.trim_start().len()];
                match dice.below(6) {
                    0 => lines.push(format!("{margin}{}\n{line}", comment(number))),
                    1 => lines.push(format!("{line}  {}", comment(number))),
                    2 => lines.push(format!("\n{line}")),
                    _ => lines.push(line.to_owned()),
                }
            }
        }
        _ => {}
    }
    let changed = lines.join("\n");
    if !lines.is_empty() && meaning(&changed) == meaning(text) { changed } else { text.to_owned() }
}

fn encoded(text: &str, dice: &mut Dice) -> Vec<u8> {
    let text = text.replace('\n', ["\n", "\r\n"][dice.below(2)]);
    match dice.below(5) {
        0 => format!("\u{feff}{text}").into_bytes(),
        1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        _ => text.into_bytes(),
    }
}

/// An edit, and what it should do.
struct Plan {
    edit: Edit,
    intended: Value,
    /// The addresses at which the text may change.
    sites: Vec<Vec<Step>>,
    keeps_comments: bool,
}

/// Every path of a model, with what it is for.
fn gather(
    value: &Value,
    slot: Slot,
    path: Vec<Step>,
    analysis: &Analysis,
    found: &mut Vec<(Vec<Step>, Slot)>,
) {
    let kind = value.get(KIND).and_then(|name| analysis.kinds.get(name.as_str()?));
    let members: Vec<(Step, _)> = match value {
        // In an expression, a vector has no addresses within.
        Value::Array(all) if slot.content != Content::Node => {
            all.iter().enumerate().map(|(at, own)| (at.into(), own)).collect()
        }
        Value::Object(map) => map.iter().map(|(key, own)| (key.as_str().into(), own)).collect(),
        _ => Vec::new(),
    };
    for (step, inner) in
        members.into_iter().filter(|(step, inner)| step.key() != Some(KIND) && !inner.is_null())
    {
        if let Some(slot) = slot.below(kind.map(|kind| &**kind), &step) {
            gather(inner, slot, below(&path, step), analysis, found);
        }
    }
    found.push((path, slot));
}

fn plan_for_yaml(
    analysis: &Analysis,
    file: &Path,
    mut model: Value,
    dice: &mut Dice,
) -> Option<Plan> {
    let mut places = Vec::new();
    gather(&model, Slot::of(Content::MODEL), Vec::new(), analysis, &mut places);
    let at = |path: &[Step]| Address { file: file.to_owned(), path: path.to_vec() };
    let root = analysis.own_file(file).ok()?.parts()?;
    places.retain(|(path, _)| root.find(path).is_some());
    let all_of = |is_wanted: &dyn Fn(Slot) -> bool| -> Vec<_> {
        places.iter().filter(|(_, slot)| is_wanted(*slot)).map(|(path, _)| path.clone()).collect()
    };
    let nodes = all_of(&|slot| slot.content == Content::Node);
    let lists = all_of(&|slot| slot.content == Content::List(&Content::Node));
    let maps = all_of(
        &|slot| matches!(slot.content, Content::Map(keys, Content::Node) if keys != Keys::Free),
    );
    let (typed, plain) = dice.pick(&NODES)?;
    let value = typed.to_owned();
    let fresh = of_item(&read_yaml(plain)?, Content::Node, &analysis.kinds);
    let node = dice.pick(&nodes)?;
    let mut sites = vec![node.clone()];
    let edit = match dice.below(9) {
        0 => {
            *reach(&mut model, &node) = fresh;
            Edit::Set { at: at(&node), value }
        }
        1 => {
            let settings = analysis.inspect(&at(&node))?.settings;
            let is_node = |path: &[Step]| {
                root.slot_at(path).is_some_and(|slot| slot.content == Content::Node)
            };
            let open: Vec<_> = settings
                .into_iter()
                .filter(|own| own.text.is_none() && is_node(&own.address.path))
                .collect();
            let address = dice.pick(&open)?.address;
            // A map in which no key is a kind might get one.
            reach(&mut model, &node)
                .as_object()
                .is_none_or(|own| own.contains_key(KIND))
                .then_some(())?;
            *reach(&mut model, &address.path) = fresh;
            Edit::Set { at: address, value }
        }
        2 => {
            sites = vec![dice.pick(&all_of(&|_| true)).filter(|path| !path.is_empty())?];
            *reach(&mut model, &sites[0]) = GONE.into();
            Edit::Remove { at: at(&sites[0]) }
        }
        3 => {
            sites = vec![dice.pick(&lists)?];
            let items = list(reach(&mut model, &sites[0]));
            let index = dice.below(items.len() + 1);
            items.insert(index, fresh);
            Edit::Insert { into: at(&sites[0]), index: Some(index), key: None, value }
        }
        4 => {
            sites = vec![dice.pick(&[maps, vec![vec!["params".into()]]].concat())?];
            let key = format!("new{}", dice.below(1000));
            reach(&mut model, &sites[0])[&key] = fresh;
            Edit::Insert { into: at(&sites[0]), index: None, key: Some(key), value }
        }
        5 | 6 => {
            let into = dice.pick(&lists).filter(|into| !into.starts_with(&node))?;
            let moved = std::mem::replace(reach(&mut model, &node), GONE.into());
            let items = list(reach(&mut model, &into));
            let index = dice.below(items.len() + 1);
            items.insert(index, moved);
            sites.push(into.clone());
            Edit::Move { node: at(&node), into: at(&into), index: Some(index), key: None }
        }
        7 => {
            let place = reach(&mut model, &node);
            let inner = place.take();
            let (wrapper, wrapped) = dice.pick(&[
                ("sequence", json!({KIND: "sequence", "children": [inner]})),
                ("timeout: 5", json!({KIND: "timeout", "seconds": "5", "do": inner})),
                ("lowpass(1, tau=2)", json!({KIND: "lowpass", "tau": "2", "input": inner})),
            ])?;
            analysis.kinds.get(wrapped[KIND].as_str()?).filter(|kind| !kind.is_own)?;
            *place = wrapped;
            Edit::Wrap { node: at(&node), wrapper: wrapper.into() }
        }
        _ => {
            let children = all_of(&|slot| slot.holds_children && slot.content == Content::Node);
            let child = dice.pick(&children)?;
            let length =
                (1..child.len()).rfind(|&length| nodes.contains(&child[..length].to_vec()))?;
            let node = &child[..length];
            let mut inner = children.iter().filter(|own| {
                own.starts_with(node) && own.len() > length && own.len() <= child.len()
            });
            inner.nth(1).is_none().then_some(())?;
            let inner = reach(&mut model, &child).take();
            (!inner.is_array()).then_some(())?;
            *reach(&mut model, node) = inner;
            sites = vec![node.to_vec()];
            Edit::Unwrap { node: at(node) }
        }
    };
    sweep(&mut model);
    let keeps_comments =
        matches!(edit, Edit::Insert { .. } | Edit::Move { .. } | Edit::Wrap { .. });
    Some(Plan { edit, intended: model, sites, keeps_comments })
}

fn plan_for_xml(
    analysis: &Analysis,
    file: &Path,
    mut root: Value,
    dice: &mut Dice,
) -> Option<Plan> {
    let mut waiting = analysis.outline(file);
    let mut addresses = Vec::new();
    while let Some(heading) = waiting.pop() {
        addresses.extend(Some(heading.address).filter(|own| own.path.len() > 1));
        waiting.extend(heading.children);
    }
    let in_json = |address: &Address| {
        let is_it = |own: &Value| {
            own[KIND] == "BehaviorTree"
                && own["ID"].as_str().unwrap_or("") == address.path[0].to_string()
        };
        let tree = root[CHILDREN].as_array().unwrap().iter().position(is_it).unwrap();
        let steps = std::iter::once(Step::Index(tree)).chain(address.path[1..].iter().cloned());
        steps.flat_map(|step| [CHILDREN.into(), step]).collect::<Vec<Step>>()
    };
    let node = dice.pick(&addresses)?;
    let other = dice.pick(&addresses)?;
    let path = in_json(&node);
    let other_path = below(&in_json(&other), CHILDREN);
    analysis.inspect(&node)?;
    analysis.inspect(&other)?;
    let mut sites = vec![node.path.clone()];
    let place = reach(&mut root, &path);
    let names: Vec<_> = place
        .as_object()?
        .keys()
        .filter(|key| ![KIND, CHILDREN].contains(&key.as_str()))
        .cloned()
        .collect();
    let edit = match dice.below(7) {
        0 => {
            let name = dice.pick(&[names, vec!["fresh".into()]].concat())?;
            let value = dice.pick(&["{key}", "a < 'é' && b > \"c\"", "", "two\nlines"])?;
            place[&name] = value.into();
            Edit::Set { at: node.child(name.as_str()), value: value.into() }
        }
        1 => {
            let name = dice.pick(&names)?;
            place[&name] = GONE.into();
            Edit::Remove { at: node.child(name.as_str()) }
        }
        2 => {
            *place = GONE.into();
            Edit::Remove { at: node }
        }
        3 => {
            let children = list(&mut place[CHILDREN]);
            let index = dice.below(children.len() + 1);
            children.insert(index, json!({KIND: "Sleep", "msec": "5"}));
            Edit::Insert {
                into: node,
                index: Some(index),
                key: None,
                value: "<Sleep msec='5'/>".into(),
            }
        }
        4 if !other.path.starts_with(&node.path) => {
            let moved = std::mem::replace(place, GONE.into());
            let children = list(reach(&mut root, &other_path));
            let index = dice.below(children.len() + 1);
            children.insert(index, moved);
            sites.push(other.path.clone());
            Edit::Move { node, into: other, index: Some(index), key: None }
        }
        5 => {
            *place = json!({KIND: "Inverter", CHILDREN: [place.take()]});
            Edit::Wrap { node, wrapper: "Inverter".into() }
        }
        _ => {
            let children =
                Some(list(&mut place[CHILDREN]).clone()).filter(|all| !all.is_empty())?;
            let Some((&Step::Index(index), above)) = path.split_last() else { return None };
            list(reach(&mut root, above)).splice(index..=index, children);
            Edit::Unwrap { node }
        }
    };
    sweep(&mut root);
    let keeps_comments = !matches!(edit, Edit::Remove { .. });
    Some(Plan { edit, intended: root, sites, keeps_comments })
}

fn meaning(analysis: &Analysis, text: &str) -> Option<Value> {
    match xml::looks_like_xml(text) {
        true => Some(of_element(&xml::parse(0, text).ok()?)),
        false => Some(of_item(&read_yaml(text)?, Content::MODEL, &analysis.kinds)),
    }
}

/// The lines of what is at a site, with the comments and blank lines around them. An addition to a list of
/// lines touches the end of the line before it, and a removal from one the comma or the key there.
fn lines_at(analysis: &Analysis, file: &Path, site: &[Step]) -> Range<usize> {
    let own = analysis.own_file(file).unwrap();
    let text = &own.text;
    let range = match &own.syntax {
        Syntax::Yaml(root) => match root.find(site) {
            Some(part) => part.node.properties.start.min(part.extent().start)..part.node.range.end,
            None => 0..text.len(),
        },
        _ => {
            analysis
                .inspect(&Address { file: file.into(), path: site.to_vec() })
                .unwrap()
                .place
                .range
        }
    };
    let is_filler = |line: &str| {
        line.trim().is_empty()
            || line.trim().starts_with('#')
            || line.contains("<!--")
            || line.contains("-->")
    };
    let mut start = line_start(text, range.start);
    while start > 0 {
        start = line_start(text, start - 1);
        if !is_filler(&text[start..line_end(text, start)]) {
            break;
        }
    }
    let mut end = line_end(text, range.end);
    while end < text.len() && is_filler(&text[end + 1..line_end(text, end + 1)]) {
        end = line_end(text, end + 1);
    }
    let next_word = text.len() - text[end..].trim_start().len();
    start..next_word
}

fn saved_lines(draft: &Draft) -> Vec<String> {
    let encoding = encoding_rs::Encoding::for_bom(draft.bytes())
        .map_or(encoding_rs::WINDOWS_1252, |(own, _)| own);
    encoding
        .decode_without_bom_handling(draft.bytes())
        .0
        .split_inclusive('\n')
        .map(str::to_owned)
        .collect()
}

/// The bytes of each line that no replacement touches are all there, in order.
fn check_other_bytes(before: &Draft, after: &Draft, change: &Change) -> Result<(), String> {
    let line_of = |offset: usize| before.text()[..offset].matches('\n').count();
    let touched: Vec<_> = change
        .replacements
        .iter()
        .map(|own| line_of(own.range.start)..=line_of(own.range.end))
        .collect();
    let new_lines = saved_lines(after);
    let mut rest = new_lines.iter();
    for (number, line) in saved_lines(before).iter().enumerate() {
        if !touched.iter().any(|lines| lines.contains(&number)) && !rest.any(|own| own == line) {
            return Err(format!("line {number} has changed"));
        }
    }
    let ends = |lines: &[String]| {
        lines
            .iter()
            .filter(|own| own.ends_with('\n'))
            .map(|own| own.ends_with("\r\n"))
            .collect::<std::collections::BTreeSet<_>>()
    };
    if ends(&new_lines).len() > 1 { Err("the line ends are mixed".into()) } else { Ok(()) }
}

fn comments(text: &str) -> Vec<&str> {
    let mut all: Vec<_> = text
        .match_indices("# c")
        .chain(text.match_indices("-- c"))
        .map(|(at, _)| text[at..].split(['é', '>', '\n']).next().unwrap())
        .collect();
    all.sort();
    all
}

/// Makes one edit, and tells its sort unless it was refused for a good reason.
fn try_one(
    workspace: &mut Workspace,
    file: &Path,
    dice: &mut Dice,
) -> Result<Option<String>, String> {
    let analysis = workspace.read_to(file, Depth::Texts);
    let before = workspace.draft(file).unwrap();
    let Some(model) = meaning(&analysis, before.text()) else { return Ok(None) };
    let planner = if xml::looks_like_xml(before.text()) { plan_for_xml } else { plan_for_yaml };
    let Some(Plan { edit, intended, sites, keeps_comments }) =
        planner(&analysis, file, model, dice)
    else {
        return Ok(None);
    };
    let failure = |why: String| format!("{edit:?}: {why}\n-- in --\n{}", before.text());
    let change = match workspace.edit(file, &edit) {
        Ok(change) => change,
        Err(refusal) if REASONS.iter().any(|reason| refusal.message.contains(reason)) => {
            return Ok(None);
        }
        Err(refusal) => return Err(failure(refusal.message)),
    };
    let undo = workspace.apply(&change).unwrap();
    let after = workspace.draft(file).unwrap();
    let failure = |why: String| failure(format!("{why}\n{:#?}", change.replacements));

    if meaning(&analysis, after.text()).map(tidied) != Some(tidied(intended)) {
        return Err(failure("it says something else".into()));
    }
    let is_json = |draft: &Draft| serde_json::from_str::<Value>(draft.text()).is_ok();
    if is_json(&before) && !is_json(&after) {
        return Err(failure("it is no longer JSON".into()));
    }
    let sites: Vec<_> = sites.iter().map(|site| lines_at(&analysis, file, site)).collect();
    let is_at_site =
        |offset: usize| sites.iter().any(|site| (site.start..=site.end).contains(&offset));
    if !change
        .replacements
        .iter()
        .all(|own| is_at_site(own.range.start) && is_at_site(own.range.end))
    {
        return Err(failure(format!("it reaches beyond {sites:?}")));
    }
    check_other_bytes(&before, &after, &change).map_err(failure)?;
    if keeps_comments && comments(before.text()) != comments(after.text()) {
        return Err(failure("the comments differ".into()));
    }
    let redo = workspace.undo(&undo).unwrap();
    assert_eq!(workspace.draft(file).unwrap().bytes(), before.bytes());
    workspace.undo(&redo).unwrap();
    Ok(format!("{edit:?}").split(' ').next().map(str::to_owned))
}

fn try_edits(files: Vec<PathBuf>, each: usize) {
    let mut counts = BTreeMap::<String, usize>::new();
    let mut failures = Vec::new();
    for file in &files {
        let Ok(saved) = Draft::read(file) else { continue };
        for round in 0..rounds() {
            let mut dice = Dice::new(file, round);
            let mut workspace = Workspace::default();
            workspace.open(
                file,
                Draft::of_bytes(encoded(&respelt(saved.text(), &mut dice), &mut dice)).unwrap(),
            );
            for _ in 0..each {
                match try_one(&mut workspace, file, &mut dice) {
                    Ok(sort) => *counts.entry(sort.unwrap_or("none".into())).or_default() += 1,
                    Err(failure) => {
                        failures.push(failure);
                        break;
                    }
                }
            }
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures[..failures.len().min(8)].join("\n=====\n")
    );
    println!("{counts:?}");
    for sort in ["Set", "Remove", "Insert", "Move", "Wrap", "Unwrap"] {
        assert!(counts.get(sort).is_some_and(|&count| count >= 20), "{counts:?}");
    }
}

#[test]
fn edits_of_yaml_say_what_is_meant_and_leave_all_other_bytes() {
    try_edits(own_files("yaml"), 8);
}

#[test]
fn edits_of_xml_say_what_is_meant_and_leave_all_other_bytes() {
    try_edits(own_files("xml"), 10);
}
