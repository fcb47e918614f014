//! A YAML file as the parts of a model: sections, entries, nodes and their settings.
//!
//! The reader stops at a node's first error, and forgets how the node was spelt. A [`Part`] keeps the
//! spelling, and exists for whatever is written, right or wrong. Addresses are paths through parts.

use std::ops::Range;
use std::sync::Arc;

use super::address::{Step, holds};
use super::call::{Argument, Call, trimmed};
use super::decoded::{expression_in, range_of};
use super::kinds::{Kinds, KnownKind};
use super::yaml::{Member, Node, Tree};
use crate::foundation::syntax::expression::{Expression, ExpressionForm};
use crate::language::read::OPTIONS;
use crate::language::read::catalogue::Parameter;
use crate::language::read::grammar::{Content, Word};

/// What a place is for.
#[derive(Clone, Copy)]
pub struct Slot {
    pub content: Content,
    /// The nodes in it are ticked by the node above.
    pub holds_children: bool,
}

/// How a part hangs in the one above it.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// By a key or a dash of its own.
    Member,
    /// As the first argument, under the key of the kind.
    KindKey,
    /// It is written in place of the one above, as a lone item is for its list.
    Implied,
    /// As the argument of a call that has this position.
    Argument(usize),
    /// It stands for the arguments that a call lists directly.
    Listed,
    /// As a call within a formula.
    Operand,
}

pub struct Part {
    pub step: Step,
    pub slot: Slot,
    pub holder: Holder,
    /// The YAML value that it is, or that it lies within.
    pub node: Arc<Node>,
    /// The members that lead to that value.
    pub path: Vec<usize>,
    /// Its range in the text of that value, if it is only a part of an expression.
    pub within: Option<Range<usize>>,
    pub key: Option<Arc<Node>>,
    pub kind: Option<Arc<KnownKind>>,
    /// The member whose key names the kind.
    pub kind_key: Option<usize>,
    pub children: Vec<Part>,
}

impl Slot {
    pub const fn of(content: Content) -> Self {
        Self { content, holds_children: false }
    }

    pub fn of_parameter(parameter: &Parameter) -> Self {
        Self { content: parameter.content, holds_children: parameter.holds_children }
    }

    /// The slot one step below. A node must have its `kind` to tell that.
    pub fn below(self, kind: Option<&KnownKind>, step: &Step) -> Option<Self> {
        match (self.content, step) {
            (Content::List(item), Step::Index(_)) | (Content::Map(_, item), Step::Key(_)) => {
                Some(Self { content: *item, ..self })
            }
            (Content::Record(record), Step::Key(key)) if record.keys().contains(&key.as_str()) => {
                Some(Self::of(record.content(key)))
            }
            (Content::Node | Content::Tolerance, Step::Index(_)) => {
                Some(Self { content: Content::Node, ..self })
            }
            (Content::Node, Step::Key(key)) => match kind.and_then(|kind| kind.parameter(key)) {
                Some(parameter) => Some(Self::of_parameter(parameter)),
                None if OPTIONS.contains(&key.as_str()) => Some(Self::of(Content::of_option(key))),
                None => None,
            },
            (Content::Argument | Content::Tolerance, Step::Key(_)) => Some(Self::of(Content::Node)),
            _ => None,
        }
    }
}

/// What stands under a key that means nothing.
const UNKNOWN: Slot = Slot::of(Content::Text(Word::Free));

impl Part {
    pub fn of_file(tree: &Tree, kinds: &Kinds) -> Self {
        let mut root = Self {
            step: Step::Index(0),
            slot: Slot::of(Content::MODEL),
            holder: Holder::Implied,
            node: tree.root.clone(),
            path: Vec::new(),
            within: None,
            key: None,
            kind: None,
            kind_key: None,
            children: Vec::new(),
        };
        root.unfold(kinds);
        root
    }

    /// A part below this one that lies in the same YAML value.
    fn inner(&self, step: Step, slot: Slot, holder: Holder) -> Self {
        Self {
            step,
            slot,
            holder,
            node: self.node.clone(),
            path: self.path.clone(),
            within: None,
            key: None,
            kind: None,
            kind_key: None,
            children: Vec::new(),
        }
    }

    fn member(&self, index: usize, member: &Member) -> Option<Self> {
        let mut holder = Holder::Member;
        let mut step = member.key_text().map_or(Step::Index(index), Step::from);
        if self.kind_key == Some(index) {
            let first = self.kind.as_ref()?.parameters().first()?;
            let is_named_too = |other: &Member| {
                other.key_text() == Some(&first.name) && other.start != member.start
            };
            if self.node.members().iter().any(is_named_too) {
                return None;
            }
            holder = Holder::KindKey;
            step = first.name.as_str().into();
        }
        let slot = self.slot_below(&step).unwrap_or(UNKNOWN);
        let mut part = self.inner(step, slot, holder);
        part.node = member.value.clone();
        part.key = member.key.clone();
        part.path.push(index);
        Some(part)
    }

    /// The step to the part that is written in place of this one, if there is any.
    fn implied_step(&self) -> Option<Step> {
        match self.slot.content {
            _ if self.node.is_empty() => None,
            Content::List(_) if !self.node.is_list() => Some(Step::Index(0)),
            Content::Record(record) if !self.node.is_map() => record.shorthand().map(Step::from),
            _ => None,
        }
    }

    fn unfold(&mut self, kinds: &Kinds) {
        let node = self.node.clone();
        if let Some(step) = self.implied_step() {
            let slot = self.slot_below(&step).unwrap_or(UNKNOWN);
            let mut part = self.inner(step, slot, Holder::Implied);
            part.unfold(kinds);
            self.children.push(part);
            return;
        }
        if self.slot.content == Content::Node {
            if let Some(decoded) = node.scalar() {
                return self.unfold_expression(&decoded.text, kinds);
            }
            let keys: Vec<_> = node.members().iter().filter_map(Member::key_text).collect();
            self.kind_key = kinds.key_of_map(&keys);
            self.kind = self.kind_key.and_then(|position| kinds.get(keys[position]).cloned());
        }
        for (index, member) in node.members().iter().enumerate() {
            if let Some(mut part) = self.member(index, member) {
                part.unfold(kinds);
                self.children.push(part);
            }
        }
    }

    fn unfold_expression(&mut self, text: &str, kinds: &Kinds) {
        let range = self.within.clone().unwrap_or(0..text.len());
        self.kind = kinds.named_alone(text[range.clone()].trim()).cloned();
        let Ok(expression) = expression_in(text, range) else { return };
        if let ExpressionForm::Call(name, _) = &expression.form {
            self.kind = kinds.get(name.as_str()).cloned();
            let call = Call::after(text, name.span.end as usize);
            for (position, argument) in call.arguments.iter().enumerate() {
                self.add_argument(text, position, argument, kinds);
            }
            return;
        }
        let mut calls = Vec::new();
        gather_calls(&expression, &mut calls);
        for (index, call) in calls.into_iter().enumerate() {
            let mut part = self.inner(index.into(), Slot::of(Content::Node), Holder::Operand);
            part.within = Some(call);
            part.unfold_expression(text, kinds);
            self.children.push(part);
        }
    }

    fn add_argument(&mut self, text: &str, position: usize, argument: &Argument, kinds: &Kinds) {
        let Some(kind) = self.kind.clone() else { return };
        let label = argument.label_in(text);
        let Some(parameter) = kind.parameter_for(position, label) else { return };
        let step = Step::from(parameter.name.as_str());
        let slot = Slot::of_parameter(parameter);
        let is_listed = match label {
            Some(label) => label != parameter.name,
            None => kind.listed().is_some(),
        };
        let mut part = self.inner(step.clone(), slot, Holder::Argument(position));
        part.within = Some(argument.value.clone());
        if is_listed {
            part.slot.content = Content::Node;
        }
        if part.slot.content == Content::Node {
            part.unfold_expression(text, kinds);
        }
        if !is_listed {
            return self.children.push(part);
        }
        let list = self.children.iter().position(|child| child.step == step).unwrap_or_else(|| {
            self.children.push(self.inner(step, slot, Holder::Listed));
            self.children.len() - 1
        });
        let list = &mut self.children[list];
        part.step = label.map_or(Step::Index(list.children.len()), Step::from);
        list.within.get_or_insert(argument.start()..0).end = argument.value.end;
        list.children.push(part);
    }

    pub fn slot_below(&self, step: &Step) -> Option<Slot> {
        self.slot.below(self.kind.as_deref(), step)
    }

    pub fn child(&self, step: &Step) -> Option<&Part> {
        self.children.iter().find(|child| child.step == *step)
    }

    pub fn find(&self, path: &[Step]) -> Option<&Part> {
        path.iter().try_fold(self, |part, step| part.child(step))
    }

    /// The slot at a path, whether or not anything is written there.
    pub fn slot_at(&self, path: &[Step]) -> Option<Slot> {
        let Some((step, rest)) = path.split_first() else { return Some(self.slot) };
        match self.child(step) {
            Some(child) if !rest.is_empty() => child.slot_at(rest),
            _ => rest.iter().try_fold(self.slot_below(step)?, |slot, step| slot.below(None, step)),
        }
    }

    /// Its value, in the file.
    pub fn range(&self) -> Range<usize> {
        match (&self.within, self.node.scalar()) {
            (Some(within), Some(decoded)) => decoded.in_file(within.clone()),
            _ => self.node.range.clone(),
        }
    }

    /// The same with its own key.
    pub fn extent(&self) -> Range<usize> {
        let range = self.range();
        match &self.key {
            Some(key) if self.holder == Holder::Member => key.range.start..range.end,
            _ => range,
        }
    }

    /// Its text, if it is an expression or another scalar.
    pub fn text(&self) -> Option<&str> {
        let text = &self.node.scalar()?.text;
        Some(&text[trimmed(text, self.within.clone().unwrap_or(0..text.len()))])
    }

    /// The parts below this one that hold a range of the file, from the outermost in.
    pub fn around(&self, range: &Range<usize>) -> Vec<&Part> {
        let mut parts = Vec::new();
        let mut part = self;
        while let Some(child) = part.children.iter().find(|child| holds(&child.extent(), range)) {
            parts.push(child);
            part = child;
        }
        parts
    }

    pub fn is_option(&self) -> bool {
        self.holder == Holder::Member && self.step.key().is_some_and(|key| OPTIONS.contains(&key))
    }
}

/// The outermost calls in an expression.
fn gather_calls(expression: &Expression, calls: &mut Vec<Range<usize>>) {
    if let ExpressionForm::Call(..) = expression.form {
        return calls.push(range_of(expression.span));
    }
    for operand in expression.operands() {
        gather_calls(operand, calls);
    }
}
