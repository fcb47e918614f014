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
use crate::language::nodes::{Kind, Neighbours, Property, Role};
use crate::language::read::ast::{Ast, Entries, Written};

/// Well below the limit on nesting, and already more than anyone reads.
const DEEPEST: usize = 24;

/// How often a name is read.
#[derive(Clone, Copy, PartialEq)]
enum Reads {
    Once,
    /// Or in a way that needs the name: with a member, or from a part that stays as it was written.
    Often,
}

/// The order in which signals become roots, if nothing has taken them in by then.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Unread,
    State,
    MadeUpState,
    ReadOften,
    ReadOnce,
}

struct Signal {
    name: Text,
    /// `None` once it has its place.
    value: Option<Ast>,
}

struct Nester<'a> {
    signals: IndexMap<Arc<str>, Signal>,
    reads: FxHashMap<Arc<str>, Reads>,
    made_up: &'a FxHashSet<Arc<str>>,
}

fn shows_state(value: &Ast) -> bool {
    matches!(value.form, Written::Builtin(kind, _) if kind.shows_state)
}

fn has_reset(value: &Ast) -> bool {
    let mut has_reset = false;
    value.visit(&mut |inner| {
        if let Written::Builtin(kind, arguments) = &inner.form {
            let mut given = kind.params.iter().zip(arguments);
            has_reset |= kind.has(Property::Integrates)
                && given.any(|(own, argument)| own.name == "reset" && argument.is_some());
        }
    });
    has_reset
}

fn size(value: &Ast) -> usize {
    let mut size = 0;
    value.visit(&mut |_| size += 1);
    size
}

fn count_reads(signals: &Entries, pinned: &FxHashSet<Arc<str>>) -> FxHashMap<Arc<str>, Reads> {
    let mut reads: FxHashMap<_, _> = pinned.iter().map(|it| (it.clone(), Reads::Often)).collect();
    for (_, value) in signals {
        value.visit(&mut |inner| match &inner.form {
            Written::Name(name) if !reads.contains_key(&name.text) => {
                reads.insert(name.text.clone(), Reads::Once);
            }
            Written::Name(name) | Written::Member(_, name) => {
                reads.insert(name.text.clone(), Reads::Often);
            }
            _ => {}
        });
    }
    reads
}

/// Whether all inputs of a kind are live whenever the model runs, and at the model's own rate.
fn has_plain_inputs(kind: &Kind) -> bool {
    !kind.has(Property::GatesInput)
        && !kind.has(Property::HasOwnRate)
        && !kind.has(Property::ChoosesByKey)
        && !kind.has(Property::IsSlice)
        && kind.neighbours != Neighbours::Near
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
    let reads = count_reads(&signals, pinned);
    let mut nester = Nester { signals: IndexMap::new(), reads, made_up };
    let mut order = Vec::new();
    for (name, value) in signals {
        order.push((nester.rank(&name, &value), nester.signals.len()));
        nester.signals.insert(name.text.clone(), Signal { name, value: Some(value) });
    }
    order.sort();
    let mut roots = Entries::new();
    for (_, at) in order {
        if let Some(value) = nester.signals[at].value.take() {
            roots.push((nester.signals[at].name.clone(), nester.fill(value, 0, true)));
        }
    }
    let tree = if may_be_tree { nester.take_tree(&mut roots) } else { None };
    (roots, tree)
}

impl Nester<'_> {
    fn rank(&self, name: &Text, value: &Ast) -> Rank {
        match self.reads.get(&name.text) {
            None => Rank::Unread,
            Some(_) if shows_state(value) && self.made_up.contains(&name.text) => Rank::MadeUpState,
            Some(_) if shows_state(value) => Rank::State,
            Some(Reads::Often) => Rank::ReadOften,
            Some(Reads::Once) => Rank::ReadOnce,
        }
    }

    /// Takes out the largest root that can be the model's tree. One that is called `tree` has no rival.
    fn take_tree(&self, roots: &mut Entries) -> Option<Ast> {
        let had_tree = self.signals.contains_key("tree");
        let can_be_tree = |&at: &usize| {
            let (name, value) = &roots[at];
            let is_unread = !self.reads.contains_key(&name.text);
            (is_unread || shows_state(value)) && (!had_tree || name.as_str() == "tree")
        };
        let largest = (0..roots.len()).filter(can_be_tree).max_by_key(|&at| size(&roots[at].1))?;
        let (name, value) = roots.remove(largest);
        Some(if had_tree { value } else { ast(Written::Named(name, value.into())) })
    }

    /// Puts a signal in the place of its name, if it fits there. `takes_maps` tells whether this
    /// place can hold more than an expression.
    fn place(&mut self, input: Ast, depth: usize, takes_maps: bool) -> Ast {
        let Written::Name(name) = &input.form else { return input };
        if depth >= DEEPEST || name.as_str() == "tree" {
            return input;
        }
        let Some(signal) = self.signals.get_mut(&name.text) else { return input };
        let is_read_once = self.reads.get(&name.text) == Some(&Reads::Once);
        let keeps_name = !is_read_once || !self.made_up.contains(&name.text);
        let fits = |value: &mut Ast| {
            let is_map = keeps_name || needs_map(value);
            (is_read_once || shows_state(value)) && (takes_maps || !is_map)
        };
        let Some(value) = signal.value.take_if(fits) else { return input };
        let value = self.fill(value, depth + 1, takes_maps);
        if keeps_name { ast(Written::Named(name.clone(), value.into())) } else { value }
    }

    fn place_all(&mut self, inputs: Vec<Ast>, depth: usize, takes_maps: bool) -> Vec<Ast> {
        inputs.into_iter().map(|input| self.place(input, depth, takes_maps)).collect()
    }

    /// Fills the inputs that are live whenever the model runs.
    fn fill(&mut self, value: Ast, depth: usize, takes_maps: bool) -> Ast {
        ast(match value.form {
            Written::Chain(operands, operators) => {
                Written::Chain(self.place_all(operands, depth, false), operators)
            }
            Written::Vector(items) => Written::Vector(self.place_all(items, depth, takes_maps)),
            Written::Builtin(kind, mut arguments) if has_plain_inputs(kind) => {
                for (at, argument) in arguments.iter_mut().enumerate() {
                    // Later arguments may have to be known before the run.
                    let is_input = at == 0 || kind.has(Property::ChoosesByCondition);
                    *argument = match (kind.params[at].role, argument.take()) {
                        (Role::Inputs, Some(Ast { form: Written::List(inputs), .. }))
                            if inputs.len() > 1 =>
                        {
                            Some(ast(Written::List(self.place_all(inputs, depth, takes_maps))))
                        }
                        (Role::Input | Role::Sampled | Role::Child, Some(input)) if is_input => {
                            Some(self.place(input, depth, takes_maps))
                        }
                        (_, other) => other,
                    };
                }
                Written::Builtin(kind, arguments)
            }
            other => other,
        })
    }
}
