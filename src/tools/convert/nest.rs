//! Nests a flat diagram into trees.
//!
//! A signal that is read once moves into its reader. So does an integrator or a delay that is read
//! more often, since its name gives its present output wherever it stands.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flatten::ast;
use super::spell::needs_map;
use crate::foundation::syntax::document::Text;
use crate::language::nodes::{Property, Role};
use crate::language::read::ast::{Ast, Entries, Written};

/// Well below the limit on nesting, and already more than anyone reads.
const DEEPEST: usize = 24;

struct Nester<'a> {
    waiting: IndexMap<Arc<str>, (Text, Option<Ast>)>,
    reads: FxHashMap<Arc<str>, usize>,
    made_up: &'a FxHashSet<Arc<str>>,
}

fn shows_state(value: &Ast) -> bool {
    matches!(value.form, Written::Builtin(kind, _) if kind.shows_state)
}

fn has_reset(value: &Ast) -> bool {
    let mut has_reset = false;
    value.visit(&mut |inner| {
        if let Written::Builtin(kind, arguments) = &inner.form {
            let mut given = kind.params.iter().zip(arguments).filter(|it| it.1.is_some());
            has_reset |= kind.has(Property::Integrates) && given.any(|it| it.0.name == "reset");
        }
    });
    has_reset
}

fn size(value: &Ast) -> usize {
    let mut size = 0;
    value.visit(&mut |_| size += 1);
    size
}

/// The signals that are left and, if `may_be_tree`, the largest tree that can be the model's own.
pub fn nest(
    signals: Entries,
    pinned: &FxHashSet<Arc<str>>,
    made_up: &FxHashSet<Arc<str>>,
    may_be_tree: bool,
) -> (Entries, Option<Ast>) {
    // A tree is ticked before the jumps that its row calls for, so it would show the old states.
    let may_be_tree = may_be_tree && !signals.iter().any(|(_, value)| has_reset(value));
    let mut reads: FxHashMap<_, usize> = pinned.iter().map(|name| (name.clone(), 2)).collect();
    for (_, value) in &signals {
        value.visit(&mut |inner| {
            if let Written::Name(name) | Written::Member(_, name) = &inner.form {
                *reads.entry(name.text.clone()).or_default() +=
                    if matches!(inner.form, Written::Name(_)) { 1 } else { 2 };
            }
        });
    }
    // Roots come first: what nothing reads, then states, then what several read.
    let mut order: Vec<_> =
        signals.iter().map(|(name, value)| (name.text.clone(), shows_state(value))).collect();
    order.sort_by_key(|(name, is_state)| match reads.get(name) {
        None => 0,
        Some(_) if *is_state => 1 + usize::from(made_up.contains(name)),
        Some(2..) => 3,
        Some(_) => 4,
    });
    let waiting =
        signals.into_iter().map(|(name, value)| (name.text.clone(), (name, Some(value)))).collect();
    let mut nester = Nester { waiting, reads, made_up };
    let mut roots = Entries::new();
    for (name, _) in order {
        if let Some(value) = nester.waiting[&name].1.take() {
            roots.push((nester.waiting[&name].0.clone(), nester.fill(value, 0, true)));
        }
    }
    let can_be_tree =
        |(name, value): &&(Text, Ast)| shows_state(value) || !nester.reads.contains_key(&name.text);
    let has_root_name = nester.waiting.contains_key("tree");
    let largest = roots
        .iter()
        .filter(can_be_tree)
        .filter(|(name, _)| !has_root_name || name.as_str() == "tree")
        .max_by_key(|(_, value)| size(value));
    let largest = largest
        .filter(|_| may_be_tree)
        .and_then(|(name, _)| roots.iter().position(|root| root.0.text == name.text));
    let tree = largest.map(|at| roots.remove(at)).map(|(name, value)| {
        if name.as_str() == "tree" { value } else { ast(Written::Named(name, value.into())) }
    });
    (roots, tree)
}

impl Nester<'_> {
    /// `takes_maps` tells whether this place can hold more than an expression.
    fn place(&mut self, input: Ast, depth: usize, takes_maps: bool) -> Ast {
        let Written::Name(name) = &input.form else { return input };
        let is_read_once = self.reads.get(&name.text) == Some(&1);
        let keeps_name = !is_read_once || !self.made_up.contains(&name.text);
        let fits = |value: &mut Ast| {
            depth < DEEPEST
                && (is_read_once || shows_state(value))
                && (takes_maps || !(keeps_name || needs_map(value)))
        };
        let Some(value) = self
            .waiting
            .get_mut(&name.text)
            .filter(|_| name.as_str() != "tree")
            .and_then(|entry| entry.1.take_if(fits))
        else {
            return input;
        };
        let value = self.fill(value, depth + 1, takes_maps);
        if keeps_name { ast(Written::Named(name.clone(), value.into())) } else { value }
    }

    /// Fills the inputs that are live whenever the model runs.
    fn fill(&mut self, value: Ast, depth: usize, takes_maps: bool) -> Ast {
        let mut all = |inputs: Vec<Ast>, takes_maps| {
            inputs.into_iter().map(|input| self.place(input, depth, takes_maps)).collect::<Vec<_>>()
        };
        ast(match value.form {
            Written::Chain(operands, operators) => Written::Chain(all(operands, false), operators),
            Written::Vector(items) => Written::Vector(all(items, takes_maps)),
            Written::Builtin(kind, arguments)
                if !kind.has(Property::GatesInput)
                    && !kind.has(Property::HasOwnRate)
                    && !kind.has(Property::ChoosesByKey)
                    && !kind.has(Property::IsSlice)
                    && kind.neighbours != crate::language::nodes::Neighbours::Near =>
            {
                let given =
                    kind.params.iter().zip(arguments).enumerate().map(|(at, (param, argument))| {
                        match (param.role, argument?) {
                            (Role::Inputs, Ast { form: Written::List(inputs), .. })
                                if inputs.len() > 1 =>
                            {
                                Some(ast(Written::List(all(inputs, takes_maps))))
                            }
                            // Later arguments may have to be known before the run.
                            (Role::Input | Role::Sampled | Role::Child, input)
                                if at == 0 || kind.has(Property::ChoosesByCondition) =>
                            {
                                all(vec![input], takes_maps).pop()
                            }
                            (_, other) => Some(other),
                        }
                    });
                Written::Builtin(kind, given.collect())
            }
            other => other,
        })
    }
}
