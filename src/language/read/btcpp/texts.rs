//! Finds the keys that hold text, from the literals that they and their copies are given.
//!
//! The library keeps every literal as text, and converts it where it is read. We give a key one type.
//! Where its literals have none in common, as poses of two lengths do, they stay text too.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::blackboard::Blackboards;
use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::expression::Operator;
use crate::ir::walk::components;
use crate::language::read::ast::{Ast, Written};

/// Hands out each key that this very node gives a value, with that value.
fn for_each_write(ast: &mut Ast, mut with: impl FnMut(Arc<str>, &mut Ast)) {
    match &mut ast.form {
        Written::Key(key) => {
            if let Some(first) = &mut key.first {
                with(key.name.text.clone(), first);
            }
        }
        Written::Pairs(pairs) => {
            for (target, value) in pairs {
                if let Written::Key(key) = &target.form {
                    with(key.name.text.clone(), value);
                }
            }
        }
        _ => {}
    }
}

/// What one key is given.
#[derive(Default)]
struct Givens {
    /// The keys that it is copied from and to.
    copies: Vec<usize>,
    vector_lengths: Vec<usize>,
    has_text: bool,
}

/// Keys that are copied to each other have one type, so each such group is decided as a whole.
fn text_keys(root: &mut Ast) -> FxHashSet<Arc<str>> {
    let mut keys = IndexMap::<Arc<str>, Givens>::new();
    root.rewrite(&mut |ast| {
        for_each_write(ast, |key, value| {
            let mut index = |key| {
                let entry = keys.entry(key);
                let index = entry.index();
                entry.or_default();
                index
            };
            let own = index(key);
            match &value.form {
                Written::Key(source) => {
                    let source = index(source.name.text.clone());
                    keys[own].copies.push(source);
                    keys[source].copies.push(own);
                }
                Written::Vector(all) => keys[own].vector_lengths.push(all.len()),
                Written::Symbol(_) | Written::Joined(_) => keys[own].has_text = true,
                _ => {}
            }
        })
    });
    let mut texts = FxHashSet::default();
    components(
        keys.len(),
        0..keys.len(),
        |key| keys[key].copies.iter().copied(),
        |linked| {
            let lengths: FxHashSet<_> =
                linked.iter().flat_map(|&key| &keys[key].vector_lengths).collect();
            if lengths.len() > 1 || linked.iter().any(|&key| keys[key].has_text) {
                texts.extend(linked.iter().filter_map(|&key| Some(keys.get_index(key)?.0.clone())));
            }
        },
    );
    texts
}

/// Turns each `+` with text on a side into a join, from the inside out. Returns whether it found one.
fn join(ast: &mut Ast, texts: &FxHashSet<Arc<str>>, keys: &mut Blackboards) -> bool {
    let Written::Chain(sides, operators) = &mut ast.form else { return false };
    let mut has_joined = false;
    for side in sides.iter_mut() {
        has_joined |= join(side, texts, keys);
    }
    let is_text = |side: &Ast| match &side.form {
        Written::Key(key) => texts.contains(&key.name.text),
        form => matches!(form, Written::Symbol(_) | Written::Joined(_)),
    };
    if operators[..] != [Operator::Add] || !sides.iter().any(is_text) {
        return has_joined;
    }
    ast.form = super::script::joined(std::mem::take(sides), keys);
    true
}

/// Makes text of what the keys that hold text are given, and has `+` join it.
pub fn settle_texts(root: &mut Ast, keys: &mut Blackboards) {
    // Each join may show that one more key holds text.
    for _ in 0..DEEPEST {
        let texts = text_keys(root);
        let mut has_joined = false;
        root.rewrite(&mut |ast| {
            for_each_write(ast, |key, value| {
                if texts.contains(&key) {
                    *value = keys.numeral_to_text(value.clone());
                }
            });
            has_joined |= join(ast, &texts, keys);
        });
        if !has_joined {
            return;
        }
    }
}
