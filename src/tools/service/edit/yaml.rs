//! Edits of a model's YAML, by address.
//!
//! Each is a few steps of the [`Editor`]. A spelling that has no room for what is to be added, such as a call
//! for an option, is first respelt. Addresses mean the same afterwards, so the step is then simply tried again.

use std::sync::Arc;

use super::super::address::{Step, below};
use super::super::kinds::{Kinds, KnownKind};
use super::super::parts::{Holder, Part, Slot};
use super::super::yaml::{Editor, Entry, Form, Piece};
use super::calls::WrittenCall;
use super::{Structure, Target, nothing_at, typed};
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::expression::has_outer_operator;
use crate::foundation::syntax::is_name;
use crate::foundation::syntax::text::Splice;
use crate::language::nodes::{self, Property};
use crate::language::read::OPTIONS;
use crate::language::read::catalogue::Parameter;
use crate::language::read::grammar::{Content, Keys, Record};

pub struct YamlEdit<'a> {
    pub(super) editor: Editor,
    kinds: &'a Kinds,
}

/// Whether people write a new list or map for this slot in brackets.
fn prefers_flow(slot: Slot) -> bool {
    match slot.content {
        Content::Record(record) => {
            !matches!(record, Record::Model | Record::Group | Record::Define)
        }
        Content::List(Content::Record(_)) => false,
        Content::Map(keys, _) => matches!(keys, Keys::Targets | Keys::Deliveries),
        _ => !slot.holds_children,
    }
}

fn holding(entry: Entry, slot: Slot) -> Entry {
    let is_flow = prefers_flow(slot) && !entry.has_comments();
    Entry::new(None, Piece::collection(vec![entry], is_flow))
}

fn check_key(slot: Slot, key: &str) -> Result<()> {
    let is_named = match slot.content {
        Content::Map(keys, _) => !matches!(
            keys,
            Keys::Cases | Keys::Targets | Keys::Deliveries | Keys::Tags | Keys::Free
        ),
        _ => false,
    };
    if is_named && !is_name(key) {
        return Err(super::rename::no_name(key));
    }
    Ok(())
}

/// Where a new key goes: a section in its usual order, and a setting before the children.
fn position_for(parent: &Part, key: &str) -> Option<usize> {
    let comes_later: &dyn Fn(&Part) -> bool = match parent.slot.content {
        Content::Record(record @ (Record::Model | Record::Group | Record::Define)) => {
            &move |child| {
                let rank = |key| record.keys().iter().position(|own| Some(*own) == key);
                rank(child.step.key()) > rank(Some(key))
            }
        }
        Content::Node if !parent.node.is_flow() => {
            let slot = parent.slot_below(&key.into())?;
            if slot.holds_children || matches!(slot.content, Content::List(Content::Record(_))) {
                return None;
            }
            &|child| child.slot.holds_children
        }
        _ => return None,
    };
    let is_first = |child: &Part| matches!(child.step.key(), Some("extends" | "import"));
    let next = parent.children.iter().find(|child| comes_later(child) && !is_first(child))?;
    next.path.last().copied()
}

/// The nodes that a node ticks, or else the first input of a block.
fn inner_nodes(part: &Part) -> Vec<&Part> {
    let mut slots: Vec<_> =
        part.children.iter().filter(|child| child.slot.holds_children).collect();
    if slots.is_empty()
        && let Some(first) = part.kind.as_ref().and_then(|kind| kind.parameters().first())
    {
        slots.extend(part.child(&first.name.as_str().into()));
    }
    let mut nodes = Vec::new();
    for slot in slots {
        match slot.slot.content {
            Content::Node if slot.slot.holds_children && slot.node.is_list() => {
                nodes.extend(&slot.children)
            }
            Content::Node => nodes.push(slot),
            Content::List(Content::Node) | Content::Map(Keys::Cases | Keys::States, _) => {
                nodes.extend(&slot.children)
            }
            _ => {}
        }
    }
    nodes.retain(|node| !matches!(node.node.form, Form::Empty));
    nodes
}

impl<'a> YamlEdit<'a> {
    pub fn new(text: &Arc<str>, kinds: &'a Kinds) -> Result<Self> {
        Ok(Self { editor: Editor::new(text)?, kinds })
    }

    pub(super) fn parts(&self) -> Part {
        Part::of_file(self.editor.tree(), self.kinds)
    }

    fn slot_at(root: &Part, path: &[Step]) -> Result<Slot> {
        if let Some(slot) = root.slot_at(path) {
            return Ok(slot);
        }
        let Some((Step::Key(key), above)) = path.split_last() else { return Err(nothing_at(path)) };
        let mut known = match Self::slot_at(root, above)?.content {
            Content::Record(record) => record.keys(),
            Content::Node => OPTIONS.to_vec(),
            _ => return Err(nothing_at(path)),
        };
        let kind = root.find(above).and_then(|parent| parent.kind.as_ref());
        known.extend(kind.iter().flat_map(|kind| kind.parameters()).map(|own| own.name.as_str()));
        Err(Diagnostic::plain(format!("there is no setting `{key}` here"))
            .hint(suggest(key, known)))
    }

    /// Changes a part of a scalar's text, and quotes that if it then needs it.
    pub fn splice_scalar(mut self, part: &Part, splice: Splice) -> Result<Vec<Splice>> {
        self.editor.splice_scalar(&part.path, splice)?;
        self.editor.finish()
    }

    pub fn with_value(mut self, path: &[Step], value: &str) -> Result<Vec<Splice>> {
        self.set(path, value)?;
        self.editor.finish()
    }

    /// Gives a place a value, whether or not it has one.
    pub(super) fn put(&mut self, path: &[Step], entry: Entry) -> Result<()> {
        let root = self.parts();
        let Some(part) = root.find(path) else {
            let (step, parent) = path.split_last().ok_or_else(|| nothing_at(path))?;
            let index = if let Step::Index(index) = step { Some(*index) } else { None };
            return self.add(parent, index, Entry { key: step.key().map(str::to_owned), ..entry });
        };
        let Some(within) = part.within.clone() else {
            return self.editor.replace(&part.path, &entry);
        };
        match typed::as_argument(&entry, part.slot.content) {
            Some(text) if part.holder == Holder::Operand && has_outer_operator(&text) => {
                self.editor.splice_scalar(&part.path, Splice::new(within, format!("({text})")))
            }
            Some(text) if part.holder != Holder::Listed => {
                self.editor.splice_scalar(&part.path, Splice::new(within, text))
            }
            _ => {
                self.respell(path)?;
                self.put(path, entry)
            }
        }
    }

    /// Writes the node at `path` as a map. If it lies within a call, that call is written so instead.
    pub(super) fn respell(&mut self, path: &[Step]) -> Result<()> {
        let root = self.parts();
        let mut lengths = (0..=path.len()).rev();
        let whole = lengths
            .find_map(|length| root.find(&path[..length]).filter(|own| own.within.is_none()));
        let whole = whole.ok_or_else(|| nothing_at(path))?;
        let is_within = root.find(path).is_some_and(|part| part.within.is_some());
        if whole.kind.is_none() && !is_within {
            return self.enclose(
                whole,
                Some(nodes::with_property(Property::IsIdentity).name),
                false,
            );
        }
        let Some(map) = WrittenCall::of(whole).and_then(|call| call.as_map()) else {
            let message = "this stands inside a formula, which has no room for the change";
            return Err(
                Diagnostic::plain(message).hint("give it a name of its own under `signals` first")
            );
        };
        self.editor.replace(&whole.path, &Entry::new(None, map))
    }

    /// Puts a value into a list or a map of its own.
    fn enclose(&mut self, part: &Part, key: Option<&str>, is_flow: bool) -> Result<()> {
        let entry = Entry { key: key.map(str::to_owned), ..self.editor.cut_value(&part.path)? };
        let is_flow = is_flow && !entry.has_comments() && !entry.piece.is_block();
        self.editor.replace(&part.path, &Entry::new(None, Piece::collection(vec![entry], is_flow)))
    }

    /// Adds a member to what is at `path`, and makes that if it is missing.
    fn add(&mut self, path: &[Step], index: Option<usize>, mut entry: Entry) -> Result<()> {
        let root = self.parts();
        let slot = Self::slot_at(&root, path)?;
        let step = entry.key.as_deref().map_or(Step::Index(0), Step::from);
        Self::slot_at(&root, &below(path, step.clone()))?;
        let parent = root.find(path);
        let count = parent.map_or(0, |parent| parent.children.len());
        if index.is_some_and(|index| index > count) {
            return Err(nothing_at(&below(path, index.unwrap_or(count))));
        }
        if let Some(key) = &entry.key {
            check_key(slot, key)?;
            if parent.is_some_and(|parent| parent.child(&step).is_some()) {
                return Err(Diagnostic::plain(format!("there is a `{key}` here already"))
                    .hint("choose another name"));
            }
        }
        let Some(parent) = parent else { return self.put(path, holding(entry, slot)) };
        if let Some(splice) = Self::addition_to_call(&root, path, index, &entry) {
            return self.editor.splice_scalar(&parent.path, splice);
        }
        if let Form::Alias(name) = &parent.node.form {
            let message = format!("this is only the alias `*{name}`");
            return Err(Diagnostic::plain(message).hint("write the alias out first"));
        }
        let is_node = slot.content == Content::Node && entry.key.is_some();
        if parent.within.is_some() || (is_node && !parent.node.is_map()) {
            self.respell(path)?;
            return self.put_again(path, index, entry);
        }
        if let [only] = &parent.children[..]
            && only.holder == Holder::Implied
        {
            self.enclose(parent, only.step.key(), prefers_flow(slot))?;
            return self.add(path, index, entry);
        }
        let stays_flow = parent.node.is_flow()
            && (path.is_empty()
                || self.editor.is_in_flow(&parent.path)
                || prefers_flow(slot) && !entry.has_comments());
        if parent.node.is_empty() && !stays_flow {
            return self.editor.replace(&parent.path, &holding(entry, slot));
        }
        let usual = || position_for(parent, entry.key.as_deref()?);
        let index = index.or_else(usual).unwrap_or(parent.node.members().len());
        if matches!(slot.content, Content::List(_) | Content::Map(..)) {
            entry.piece = self.editor.in_style_of_neighbours(&parent.path, index, entry.piece);
        }
        self.editor.insert(&parent.path, index, &entry)
    }

    /// After respelling, the first parameter has an empty place under the key of the kind.
    fn put_again(&mut self, path: &[Step], index: Option<usize>, entry: Entry) -> Result<()> {
        let place = entry.key.as_deref().map(|key| below(path, key));
        match place {
            Some(place) if self.parts().find(&place).is_some() => self.put(&place, entry),
            _ => self.add(path, index, entry),
        }
    }

    fn addition_to_call(
        root: &Part,
        path: &[Step],
        index: Option<usize>,
        entry: &Entry,
    ) -> Option<Splice> {
        let parent = root.find(path)?;
        if parent.holder != Holder::Listed {
            return WrittenCall::of(parent)?.addition(entry.key.as_deref()?, entry);
        }
        let call = WrittenCall::of(root.find(&path[..path.len() - 1])?)?;
        let value = typed::as_argument(entry, Content::Node)?;
        match &entry.key {
            None => Some(call.insertion(Some(index.unwrap_or(parent.children.len())), &value)),
            Some(_) => None,
        }
    }

    /// Makes a target that is a node mean the parameter that takes one more child.
    fn aim(root: &Part, mut target: Target) -> Result<Target> {
        let Some(part) = root.find(&target.path) else { return Ok(target) };
        if part.slot.content != Content::Node || matches!(part.node.form, Form::Empty) {
            return Ok(target);
        }
        if part.node.is_list() {
            return Ok(target);
        }
        let has_room = |parameter: &&Parameter| {
            let given = part.child(&parameter.name.as_str().into());
            let is_free = given.is_none_or(|given| given.node.is_empty());
            parameter.holds_children && (is_free || parameter.content != Content::Node)
        };
        let kind = part.kind.as_deref();
        let Some(parameter) =
            kind.and_then(|kind| kind.parameters().iter().find(has_room).or(kind.listed()))
        else {
            let what = kind.map_or("this node".to_owned(), |kind| format!("`{}`", kind.entry.name));
            let message = format!("{what} has no room for another child");
            return Err(Diagnostic::plain(message)
                .hint("wrap a node in a `sequence` to put others beside it"));
        };
        target.path.push(parameter.name.as_str().into());
        Ok(target)
    }

    /// The slot of what goes into an aimed target.
    fn slot_in(root: &Part, target: &Target) -> Result<Slot> {
        let slot = Self::slot_at(root, &target.path)?;
        let is_vector = root.find(&target.path).is_some_and(|part| part.node.is_list());
        let step = match (slot.content, &target.key) {
            (Content::Node, _) if !is_vector => return Ok(slot),
            (Content::List(_) | Content::Node, _) => Step::Index(0),
            (_, Some(key)) => key.as_str().into(),
            (_, None) => return Err(Diagnostic::plain("what goes here needs a name")),
        };
        Self::slot_at(root, &below(&target.path, step))
    }

    /// Returns the path of the entry.
    fn place(&mut self, target: Target, entry: Entry) -> Result<Vec<Step>> {
        let root = self.parts();
        Self::slot_in(&root, &target)?;
        let part = root.find(&target.path);
        let is_vector = part.is_some_and(|part| part.node.is_list());
        let key = match Self::slot_at(&root, &target.path)?.content {
            Content::Node if !is_vector => {
                self.put(&target.path, entry)?;
                return Ok(target.path);
            }
            Content::List(_) | Content::Node => None,
            _ => target.key,
        };
        let index = target.index.unwrap_or(part.map_or(0, |part| part.children.len()));
        let step = key.as_deref().map_or(Step::Index(index), Step::from);
        self.add(&target.path, target.index, Entry { key, ..entry })?;
        Ok(below(&target.path, step))
    }

    /// A part with all its comments.
    pub(super) fn copy(&self, part: &Part) -> Entry {
        if let (Some(_), Some(text)) = (&part.within, part.text()) {
            return Entry::new(None, typed::of_argument(text, part.slot.content));
        }
        let mut entry = self.editor.copy_value(&part.path);
        if part.holder == Holder::Member {
            entry.above = self.editor.outer_comments(&part.path);
        }
        entry
    }

    fn kind_of(&self, piece: &Piece) -> Option<&'a Arc<KnownKind>> {
        let Piece::Collection { entries, .. } = piece else {
            return self.kinds.get(piece.scalar()?.split('(').next()?.trim());
        };
        let keys: Vec<_> = entries.iter().filter_map(|entry| entry.key.as_deref()).collect();
        self.kinds.get(keys[self.kinds.key_of_map(&keys)?])
    }

    pub(super) fn node_at<'p>(root: &'p Part, path: &[Step]) -> Result<&'p Part> {
        let part = root.find(path).ok_or_else(|| nothing_at(path))?;
        if part.slot.content != Content::Node || matches!(part.node.form, Form::Empty) {
            return Err(Diagnostic::plain("this is no node"));
        }
        Ok(part)
    }
}

impl Structure for YamlEdit<'_> {
    fn set(&mut self, path: &[Step], value: &str) -> Result<()> {
        if path.is_empty() {
            return Err(Diagnostic::plain("a model is changed section by section"));
        }
        let slot = Self::slot_at(&self.parts(), path)?;
        self.put(path, Entry::new(None, typed::piece(value, slot.content)))
    }

    fn remove(&mut self, path: &[Step]) -> Result<()> {
        let root = self.parts();
        let (Some(part), Some((_, above))) = (root.find(path), path.split_last()) else {
            return Err(nothing_at(path));
        };
        match part.holder {
            Holder::Member => self.editor.remove(&part.path),
            Holder::KindKey => self.editor.cut_value(&part.path).map(drop),
            Holder::Implied => {
                self.editor.cut_value(&part.path)?;
                self.editor
                    .replace(&part.path, &Entry::new(None, Piece::collection(Vec::new(), true)))
            }
            Holder::Listed => part
                .children
                .iter()
                .rev()
                .try_for_each(|item| self.remove(&below(path, item.step.clone()))),
            Holder::Argument(position) => {
                let is_listed =
                    root.find(above).is_some_and(|parent| parent.holder == Holder::Listed);
                let call = root.find(&above[..above.len() - usize::from(is_listed)]);
                let splice = call.and_then(WrittenCall::of).and_then(|call| call.removal(position));
                self.editor.splice_scalar(&part.path, splice.ok_or_else(|| nothing_at(path))?)
            }
            Holder::Operand => {
                Err(Diagnostic::plain("this would leave a gap in a formula")
                    .hint("change the formula"))
            }
        }
    }

    fn insert(&mut self, target: Target, value: &str) -> Result<Vec<Step>> {
        let root = self.parts();
        let target = Self::aim(&root, target)?;
        let content = Self::slot_in(&root, &target)?.content;
        let mut piece = typed::piece(value, content);
        // A check with one key reads best without braces.
        if let (Piece::Collection { is_flow, entries, is_map: true, .. }, Content::Record(_)) =
            (&mut piece, content)
        {
            *is_flow = prefers_flow(Slot::of(content)) && entries.len() > 1;
        }
        self.place(target, Entry::new(None, piece))
    }

    fn relocate(&mut self, node: &[Step], mut target: Target) -> Result<Vec<Step>> {
        let root = self.parts();
        let (Some(part), Some((step, above))) = (root.find(node), node.split_last()) else {
            return Err(nothing_at(node));
        };
        let siblings = &root.find(above).ok_or_else(|| nothing_at(above))?.children;
        let position = siblings.iter().position(|own| own.step == *step).unwrap_or(0);
        if target.key.is_none() && matches!(Self::slot_at(&root, above)?.content, Content::Map(..))
        {
            target.key = step.key().map(str::to_owned);
        }
        let mut target = Self::aim(&root, target)?;
        if Self::slot_in(&root, &target)?.content != part.slot.content
            || part.holder == Holder::Listed
        {
            return Err(Diagnostic::plain("this does not belong there"));
        }
        target.allow_for_removal(node, position)?;
        let keeps_key = step.key().is_none() || step.key() == target.key.as_deref();
        if target.path == above
            && keeps_key
            && target.index.unwrap_or(siblings.len() - 1) == position
        {
            return Ok(node.to_vec());
        }
        let entry = self.copy(part);
        self.remove(node)?;
        let path = self.place(target, entry)?;
        self.editor.expect_all_comments()?;
        Ok(path)
    }

    fn wrap(&mut self, node: &[Step], wrapper: &str) -> Result<()> {
        let root = self.parts();
        let part = Self::node_at(&root, node)?;
        let wrapper = typed::piece(wrapper, Content::Node);
        let kind = self
            .kind_of(&wrapper)
            .ok_or_else(|| Diagnostic::plain("the wrapper is no kind of node"))?;
        let takes_node =
            |own: &&Parameter| matches!(own.content, Content::Node | Content::List(Content::Node));
        let mut parameters = kind.parameters().iter().filter(takes_node);
        let Some(parameter) =
            parameters.clone().rfind(|own| own.holds_children).or(parameters.next())
        else {
            return Err(Diagnostic::plain(format!("`{}` takes no node", kind.entry.name)));
        };
        // A block goes around an expression as a call, and a behavior as a map.
        let stays_call =
            part.within.is_some() || !parameter.holds_children && wrapper.scalar().is_some();
        let inner = match part.text() {
            Some(text) if stays_call => Entry::new(None, Piece::Scalar(text.to_owned())),
            _ => self.editor.cut_value(&part.path)?,
        };
        // A name alone might be taken for a value's.
        let wrapper = match wrapper.scalar() {
            Some(name) if !name.contains('(') && (!stays_call || !is_name(name)) => {
                Piece::collection(vec![Entry::new(Some(name), Piece::Empty)], false)
            }
            Some(name) if !name.contains('(') => Piece::Scalar(format!("{name}()")),
            _ => wrapper,
        };
        let needs_map = wrapper.scalar().is_some() && !stays_call;
        self.put(node, Entry::new(None, wrapper))?;
        if needs_map {
            self.respell(node)?;
        }
        let slot = Slot::of_parameter(parameter);
        let is_list = slot.content != Content::Node;
        self.put(
            &below(node, parameter.name.as_str()),
            if is_list { holding(inner, slot) } else { inner },
        )?;
        self.editor.expect_all_comments()
    }

    fn unwrap(&mut self, node: &[Step]) -> Result<()> {
        let root = self.parts();
        let part = Self::node_at(&root, node)?;
        let mut entries: Vec<_> =
            inner_nodes(part).into_iter().map(|inner| self.copy(inner)).collect();
        let (step, above) = node.split_last().ok_or_else(|| nothing_at(node))?;
        let is_in_list = matches!(Self::slot_at(&root, above)?.content, Content::List(_));
        if entries.is_empty() {
            return Err(Diagnostic::plain("this node has no child to take its place"));
        }
        if entries.len() > 1 && !is_in_list {
            let message = "this node has several children, and only one can take its place";
            return Err(Diagnostic::plain(message).hint("move or delete the others first"));
        }
        let mut first = entries.remove(0);
        if part.within.is_none() && (part.text().is_none() || first.piece.scalar().is_none()) {
            let wrapper = self.editor.cut_value(&part.path)?;
            first.lead.splice(0..0, wrapper.lead);
            if first.beside.is_empty() {
                first.beside = wrapper.beside;
            }
        }
        self.put(node, first)?;
        if let Step::Index(index) = step {
            for (offset, entry) in entries.into_iter().enumerate() {
                self.add(above, Some(index + 1 + offset), entry)?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Splice>> {
        self.editor.finish()
    }
}
