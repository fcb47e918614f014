//! Finds the mentions in a YAML file.

use std::ops::Range;

use super::super::address::{Sort, Step};
use super::super::call::{Call, trimmed};
use super::super::decoded::{Decoded, expression_in, range_of};
use super::super::kinds::KnownKind;
use super::super::parts::{Holder, Part};
use super::super::yaml::Node;
use super::{Name, Names, Owner, Resolver, Space};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::{Expression, ExpressionForm};
use crate::language::read::grammar::{Content, Keys, Record, Word};

const OTHER: &str = "other";

/// What the words at a place can mean.
#[derive(Clone)]
struct Scope {
    owner: Owner,
    /// The variables of the comprehensions around it, the innermost last.
    variables: Vec<Name>,
    /// The groups that `other` may be of, if the query or the message names any.
    neighbours: Vec<Name>,
}

struct Walker<'a> {
    file: usize,
    resolver: Resolver<'a>,
    found: &'a mut Names,
    path: Vec<Step>,
}

pub fn gather<'a>(root: &Part, file: usize, resolver: Resolver<'a>, found: &'a mut Names) {
    let scope = Scope { owner: Owner::Model, variables: Vec::new(), neighbours: Vec::new() };
    Walker { file, resolver, found, path: Vec::new() }.part(root, &scope);
}

fn names_groups(content: Content) -> bool {
    matches!(content, Content::Text(Word::Group) | Content::List(Content::Text(Word::Group)))
}

/// A word without the quotes and spaces around it.
fn bare(text: &str, range: Range<usize>) -> Range<usize> {
    let range = trimmed(text, range);
    let word = text[range.clone()].trim_start_matches(['\'', '"']);
    let start = range.end - word.len();
    start..start + word.trim_end_matches(['\'', '"']).len()
}

impl Walker<'_> {
    fn declare(&mut self, decoded: &Decoded, range: Range<usize>, space: Space, sort: Sort) {
        let range = bare(&decoded.text, range);
        let name = Name::new(space, &decoded.text[range.clone()]);
        self.found.add_declaration(self.file, decoded.in_file(range), name, sort);
    }

    fn mention(&mut self, decoded: &Decoded, range: Range<usize>, space: Space) {
        let range = bare(&decoded.text, range);
        let name = Name::new(space, &decoded.text[range.clone()]);
        self.found.add_use(self.file, decoded.in_file(range), vec![name]);
    }

    fn skip(&mut self, range: Range<usize>) {
        self.found.unread.push((self.file, range));
    }

    fn part(&mut self, part: &Part, scope: &Scope) {
        let is_whole = part.children.iter().all(|child| child.holder != Holder::Implied);
        if let Some(decoded) = part.node.scalar().filter(|_| is_whole) {
            return self.scalar(decoded, 0..decoded.text.len(), part.slot.content, scope);
        }
        let mut scope = scope.clone();
        if let Some(kind) = &part.kind {
            self.kind_and_parameters(part, kind);
            for groups in part.children.iter().filter(|child| names_groups(child.slot.content)) {
                let texts = std::iter::once(groups).chain(&groups.children).filter_map(Part::text);
                scope.neighbours = texts.map(|text| Name::value(&Owner::Model, text)).collect();
            }
        }
        for child in &part.children {
            self.path.push(child.step.clone());
            scope.owner = Owner::at(&self.path);
            if part.slot_below(&child.step).is_none() {
                self.skip(child.extent());
            } else {
                if let Some(key) = child.key.as_deref().and_then(Node::scalar) {
                    self.key(key, part, child, &scope);
                }
                self.part(child, &scope);
            }
            self.path.pop();
        }
    }

    fn kind_and_parameters(&mut self, part: &Part, kind: &KnownKind) {
        for (index, member) in part.node.members().iter().enumerate() {
            let Some(key) = member.key.as_deref().and_then(Node::scalar) else { continue };
            let whole = 0..key.text.len();
            if part.kind_key == Some(index) {
                self.mention(key, whole, Space::Kind);
            } else if kind.parameter(&key.text).is_some() {
                self.mention(key, whole, self.resolver.parameter(kind, &key.text).space);
            }
        }
    }

    fn key(&mut self, key: &Decoded, parent: &Part, part: &Part, scope: &Scope) {
        let whole = 0..key.text.len();
        let own = Space::Value(scope.owner.clone());
        let keys = match parent.slot.content {
            Content::Map(keys, _) => keys,
            Content::Argument => return self.declare(key, whole, own, Sort::Argument),
            Content::Tolerance => Keys::Columns,
            Content::Record(Record::Model | Record::Group) if key.text == "tree" => {
                return self.declare(key, whole, own, Sort::Section);
            }
            _ => return,
        };
        match keys {
            Keys::Params => self.declare(key, whole, own, Sort::Param),
            Keys::Variables => self.declare(key, whole, own, Sort::Variable),
            Keys::Commands => self.declare(key, whole, own, Sort::Command),
            Keys::Signals => self.declare(key, whole, own, Sort::Signal),
            Keys::Groups => self.declare(key, whole, own, Sort::Group),
            Keys::Defines => self.declare(key, whole, Space::Kind, Sort::Define),
            Keys::States => self.declare(key, whole, Space::Symbol, Sort::State),
            Keys::Areas => self.declare(key, whole, Space::Symbol, Sort::Symbol),
            Keys::Cases
                if self.resolver.names.sort(&Name::new(Space::Symbol, &key.text)).is_some() =>
            {
                self.mention(key, whole, Space::Symbol);
            }
            Keys::Cases | Keys::Targets | Keys::Columns => {
                self.scalar(key, whole, Content::Node, scope)
            }
            Keys::Deliveries => {
                if let Ok(target) = expression_in(&key.text, whole) {
                    self.delivery(key, &target, scope);
                }
            }
            Keys::Tags => {
                self.found
                    .bindings
                    .extend(part.text().map(|kind| (key.text.clone(), kind.to_owned())));
                self.declare(key, whole, Space::Bound, Sort::Other);
            }
            Keys::Free => {}
        }
    }

    /// The name is the receiver's, and an index the sender's.
    fn delivery(&mut self, decoded: &Decoded, target: &Expression, scope: &Scope) {
        if let ExpressionForm::Index(base, index) = &target.form {
            self.delivery(decoded, base, scope);
            self.expression(decoded, index, scope);
        } else if let Some(group) = scope.neighbours.first() {
            self.expression(
                decoded,
                target,
                &Scope { owner: Owner::Group(group.text.clone()), ..scope.clone() },
            );
        }
    }

    /// A scalar, or an argument of a call.
    fn scalar(&mut self, decoded: &Decoded, range: Range<usize>, content: Content, scope: &Scope) {
        let text = &decoded.text;
        let own = Space::Value(scope.owner.clone());
        match content {
            Content::Node | Content::Tolerance | Content::Text(Word::Formula) => {
                match expression_in(text, range.clone()) {
                    Ok(expression) => drop(self.expression(decoded, &expression, scope)),
                    // Under `with`, this is a kind.
                    Err(_) if text[range.clone()].trim() == "not" => {
                        self.mention(decoded, range, Space::Kind)
                    }
                    Err(_) => self.skip(decoded.in_file(range)),
                }
            }
            Content::Argument => {
                let end = text.find('=').unwrap_or(range.end);
                self.declare(decoded, range.start..end, own, Sort::Argument);
                if end < range.end {
                    self.scalar(decoded, end + 1..range.end, Content::Node, scope);
                }
            }
            Content::List(item) if text[range.clone()].starts_with('[') => {
                for argument in Call::after(text, range.start).arguments {
                    self.scalar(decoded, argument.value, *item, scope);
                }
            }
            Content::List(item) => self.scalar(decoded, range, *item, scope),
            Content::Text(Word::Template) => {
                for formula in formulas_in_template(text, range) {
                    self.scalar(decoded, formula, Content::Node, scope);
                }
            }
            Content::Text(Word::NewName) => self.declare(decoded, range, own, Sort::Node),
            Content::Text(Word::NewSymbol) => {
                self.declare(decoded, range, Space::Symbol, Sort::Symbol)
            }
            Content::Text(Word::State) => self.mention(decoded, range, Space::Symbol),
            Content::Text(Word::Group) => self.mention(decoded, range, Space::Value(Owner::Model)),
            Content::Text(Word::Kind) => self.mention(decoded, range, Space::Kind),
            Content::Text(Word::TreeId) => self.mention(decoded, range, Space::Tree),
            Content::Text(_) => {}
            Content::Record(_) | Content::Map(..) => self.skip(decoded.in_file(range)),
        }
    }

    /// Returns the names that the expression's own value goes by, for a dot after it.
    fn expression(
        &mut self,
        decoded: &Decoded,
        expression: &Expression,
        scope: &Scope,
    ) -> Vec<Name> {
        let (word, names) = match &expression.form {
            ExpressionForm::Name(name) => (name, self.name(name.as_str(), scope)),
            ExpressionForm::Member(base, member) => {
                (member, self.member(decoded, base, member, scope))
            }
            ExpressionForm::Quoted(symbol) => {
                self.declare_quoted(decoded, symbol);
                return Vec::new();
            }
            ExpressionForm::Index(base, index) => {
                let mut names = self.expression(decoded, base, scope);
                self.expression(decoded, index, scope);
                names.retain(|name| self.resolver.names.sort(name) == Some(Sort::Group));
                return names;
            }
            ExpressionForm::Comprehension(element, clauses) => {
                let mut scope = scope.clone();
                for (variable, sequence) in clauses {
                    self.expression(decoded, sequence, &scope);
                    let range = range_of(variable.span);
                    let owner =
                        Owner::Comprehension(self.file, decoded.in_file(range.clone()).start);
                    scope.variables.push(Name::value(&owner, variable.as_str()));
                    self.declare(decoded, range, Space::Value(owner), Sort::Argument);
                }
                self.expression(decoded, element, &scope);
                return Vec::new();
            }
            ExpressionForm::Call(name, _) => {
                self.call(decoded, name, range_of(expression.span), scope);
                return Vec::new();
            }
            _ => {
                for operand in expression.operands() {
                    self.expression(decoded, operand, scope);
                }
                return Vec::new();
            }
        };
        self.found.add_use(self.file, decoded.in_file(range_of(word.span)), names.clone());
        names
    }

    /// Quotes make a symbol, unless it is declared elsewhere.
    fn declare_quoted(&mut self, decoded: &Decoded, symbol: &Text) {
        let span = range_of(symbol.span);
        let start = span.start + (span.len() - symbol.text.len()) / 2;
        let range = start..start + symbol.text.len();
        let name = Name::new(Space::Symbol, symbol.as_str());
        match self.resolver.names.sort(&name) {
            Some(Sort::Other) | None => {
                self.found.add_declaration(self.file, decoded.in_file(range), name, Sort::Other)
            }
            Some(_) => self.found.add_use(self.file, decoded.in_file(range), vec![name]),
        }
    }

    fn name(&self, text: &str, scope: &Scope) -> Vec<Name> {
        match scope.variables.iter().rfind(|variable| variable.text == text) {
            Some(variable) => vec![variable.clone()],
            None => self.resolver.value(&scope.owner, text),
        }
    }

    fn member(
        &mut self,
        decoded: &Decoded,
        base: &Expression,
        member: &Text,
        scope: &Scope,
    ) -> Vec<Name> {
        let is_neighbour = matches!(&base.form, ExpressionForm::Name(name)
            if name.as_str() == OTHER && self.name(OTHER, scope).is_empty());
        if !is_neighbour {
            let bases = self.expression(decoded, base, scope);
            return self.resolver.member(&bases, member.as_str());
        }
        let mut groups = self.resolver.groups();
        if scope.neighbours.iter().any(|group| groups.contains(group)) {
            groups.retain(|group| scope.neighbours.contains(group));
        }
        let names = self.resolver.member(&groups, member.as_str());
        if names[0].space == Space::Member
            && scope.owner == Owner::Define(member.as_str().to_owned())
        {
            return vec![Name::new(Space::Kind, member.as_str())];
        }
        names
    }

    fn call(&mut self, decoded: &Decoded, name: &Text, range: Range<usize>, scope: &Scope) {
        let text = &decoded.text;
        let Some(kind) = self.resolver.analysis.kinds.get(name.as_str()) else {
            return self.skip(decoded.in_file(range));
        };
        self.mention(decoded, range_of(name.span), Space::Kind);
        let arguments = Call::after(text, name.span.end as usize).arguments;
        let parameter =
            |position: usize| kind.parameter_for(position, arguments[position].label_in(text));
        let mut scope = scope.clone();
        for (position, argument) in arguments.iter().enumerate() {
            if parameter(position).is_some_and(|own| names_groups(own.content)) {
                let words = text[argument.value.clone()].split(['[', ']', ',', '\'', ' ']);
                scope.neighbours = words.map(|word| Name::value(&Owner::Model, word)).collect();
                scope.neighbours.retain(|name| !name.text.is_empty());
            }
        }
        for (position, argument) in arguments.iter().enumerate() {
            let Some(parameter) = parameter(position) else {
                self.skip(decoded.in_file(argument.start()..argument.value.end));
                continue;
            };
            let mut content = parameter.content;
            match argument.label.clone() {
                Some(label) if text[label.clone()] == parameter.name => {
                    self.mention(
                        decoded,
                        label,
                        self.resolver.parameter(kind, &parameter.name).space,
                    );
                }
                Some(label) => {
                    match expression_in(text, label.clone()) {
                        Ok(target) if matches!(content, Content::Map(Keys::Deliveries, _)) => {
                            self.delivery(decoded, &target, &scope);
                        }
                        _ => self.scalar(decoded, label, Content::Node, &scope),
                    }
                    content = Content::Node;
                }
                None => {}
            }
            if content == Content::List(&Content::Node) {
                content = Content::Node;
            }
            self.scalar(decoded, argument.value.clone(), content, &scope);
        }
    }
}

/// What stands in the braces of a template. A doubled brace stands for itself.
fn formulas_in_template(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let mut formulas = Vec::new();
    let mut start = range.start;
    while let Some(offset) = text[start..range.end].find('{') {
        start += offset + 1;
        if text[start..].starts_with('{') {
            start += 1;
        } else if let Some(length) = text[start..range.end].find('}') {
            formulas.push(start..start + length);
            start += length;
        }
    }
    formulas
}
