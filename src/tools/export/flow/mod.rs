//! Writes jumps as `if`, `switch` and `do`, with no `goto`.
//!
//! The code follows the dominator tree. A block that one jump leads to is written at that jump. One that several
//! lead to, a *join*, follows the block that dominates it. Where control may pass a join on its way to another,
//! the variable `next` says which is meant, as in Zakai's Relooper (2011). So no code is written twice, and
//! any jumps will do, also those into the middle of a loop.

mod blocks;
mod text;

use std::collections::BTreeSet;

use super::expression::Condition;
use super::names::Identifiers;
use blocks::Blocks;

/// C promises 127 levels of blocks, and people read far fewer.
const DEEPEST: usize = 10;

/// A target is the position of a line, or the number of lines for the end.
pub enum Action {
    Code(String),
    /// It only has its comment.
    Nothing,
    Jump(usize),
    Branch {
        condition: Condition,
        yes: usize,
        no: usize,
    },
    /// The last target is also that of any greater index.
    Switch {
        index: String,
        targets: Vec<usize>,
    },
}

pub struct Line {
    pub action: Action,
    /// Where in the model it comes from. That is not repeated for the lines that follow.
    pub comment: Option<String>,
    /// What `next` calls it.
    pub title: String,
}

impl Line {
    /// Where it may jump to. It is `None` if control goes on to the next line.
    fn targets(&self) -> Option<Vec<usize>> {
        match &self.action {
            Action::Code(_) | Action::Nothing => None,
            Action::Jump(target) => Some(vec![*target]),
            Action::Branch { yes, no, .. } => Some(vec![*yes, *no]),
            Action::Switch { targets, .. } => Some(targets.clone()),
        }
    }

    pub fn retarget(&mut self, new: impl Fn(usize) -> usize) {
        match &mut self.action {
            Action::Code(_) | Action::Nothing => {}
            Action::Jump(target) => *target = new(*target),
            Action::Branch { yes, no, .. } => {
                *yes = new(*yes);
                *no = new(*no);
            }
            Action::Switch { targets, .. } => {
                for target in targets {
                    *target = new(*target);
                }
            }
        }
    }
}

/// A part of the nested code. Blocks are given by their numbers.
enum Piece {
    /// The lines of a block, and an arm for each way out of it.
    Block { block: usize, arms: Vec<Vec<Piece>> },
    /// Control is to go on at this join.
    Toward(usize),
    /// A join, and all that it dominates. It `is_guarded` if control may come by for another.
    Join { block: usize, is_guarded: bool, body: Vec<Piece> },
    /// It is repeated while control is to go on at one of its `heads`.
    Loop { heads: BTreeSet<usize>, body: Vec<Piece> },
}

/// Some code, and the joins that control may be bound for when it runs off its end.
#[derive(Default)]
struct Nested {
    pieces: Vec<Piece>,
    bound_for: BTreeSet<usize>,
}

impl Nested {
    fn push_join(&mut self, block: usize, body: Nested) {
        self.bound_for.remove(&block);
        let is_guarded = !self.bound_for.is_empty();
        self.pieces.push(Piece::Join { block, is_guarded, body: body.pieces });
        self.bound_for.extend(body.bound_for);
    }
}

/// A block, and all that it dominates.
fn nest(blocks: &Blocks, block: usize) -> Nested {
    let mut nested = Nested::default();
    let mut arms = Vec::new();
    for &target in &blocks.all[block].successors {
        if blocks.is_join(target) {
            arms.push(vec![Piece::Toward(target)]);
            nested.bound_for.insert(target);
        } else {
            let arm = nest(blocks, target);
            arms.push(arm.pieces);
            nested.bound_for.extend(arm.bound_for);
        }
    }
    nested.pieces.push(Piece::Block { block, arms });

    // A join that leads back to itself, or to an earlier one, needs a loop around them.
    let joins = &blocks.all[block].joins;
    let mut bodies = Vec::new();
    let mut heads = BTreeSet::new();
    let mut tail = None;
    for &join in joins {
        let body = nest(blocks, join);
        for &target in body.bound_for.range(..=join).filter(|target| joins.contains(target)) {
            heads.insert(target);
            tail = Some(join);
        }
        bodies.push((join, body));
    }
    let mut loop_start = 0;
    for (join, body) in bodies {
        if heads.first() == Some(&join) {
            loop_start = nested.pieces.len();
            nested.bound_for.extend(&heads);
        }
        nested.push_join(join, body);
        if tail == Some(join) {
            nested.bound_for.retain(|target| !heads.contains(target));
            let body = nested.pieces.split_off(loop_start);
            nested.pieces.push(Piece::Loop { heads: heads.clone(), body });
        }
    }
    nested
}

/// Adds the blocks that lie too deep, also once those before them have been moved to the top.
fn find_too_deep(pieces: &[Piece], depth: usize, found: &mut Vec<usize>) {
    for piece in pieces {
        match piece {
            Piece::Block { block, arms } => {
                let mut depth = depth;
                if depth > DEEPEST && !arms.is_empty() {
                    found.push(*block);
                    depth = 1;
                }
                for arm in arms {
                    find_too_deep(arm, depth + usize::from(arms.len() > 1), found);
                }
            }
            Piece::Toward(_) => {}
            Piece::Join { is_guarded, body, .. } => {
                find_too_deep(body, depth + usize::from(*is_guarded), found)
            }
            Piece::Loop { body, .. } => find_too_deep(body, depth + 1, found),
        }
    }
}

pub struct Body {
    /// That of `next`, if it is needed.
    pub declaration: Option<String>,
    pub statements: String,
}

/// The lines as C. The values of `next` get their identifiers from `names`.
pub fn body(lines: &[Line], names: &mut Identifiers) -> Body {
    let mut blocks = Blocks::of(lines);
    loop {
        let pieces = nest(&blocks, 0).pieces;
        let mut too_deep = Vec::new();
        find_too_deep(&pieces, 0, &mut too_deep);
        if too_deep.is_empty() {
            return text::written(lines, &blocks, &pieces, names);
        }
        blocks.move_to_top(&too_deep);
    }
}

#[cfg(test)]
mod tests {
    use super::Action::Jump;
    use super::*;

    fn code(text: &str) -> Action {
        Action::Code(format!("{text};"))
    }

    fn branch(yes: usize, no: usize) -> Action {
        Action::Branch { condition: Condition { holds: "a".into(), fails: "!a".into() }, yes, no }
    }

    fn statements(actions: impl IntoIterator<Item = Action>) -> String {
        let line = |(at, action)| Line { action, comment: None, title: format!("l{at}") };
        let lines: Vec<_> = actions.into_iter().enumerate().map(line).collect();
        body(&lines, &mut Identifiers::default()).statements
    }

    fn in_one_line(actions: impl IntoIterator<Item = Action>) -> String {
        statements(actions).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn two_arms_that_meet_again_need_no_variable() {
        let actions = [branch(1, 3), code("x"), Jump(4), code("y"), code("z")];
        assert_eq!(in_one_line(actions), "if (a) { x; } else { y; } z;");
    }

    #[test]
    fn a_jump_into_the_middle_of_a_loop_needs_no_goto() {
        let actions = [branch(1, 2), code("x"), code("y"), branch(1, 4)];
        assert_eq!(
            in_one_line(actions),
            "if (a) { next = L1; } do { if (next == L1) { next = ONWARD; x; } y; if (a) { next = L1; } } while (next == L1);"
        );
    }

    #[test]
    fn a_long_row_of_conditions_is_not_nested_deeply() {
        let text = statements((0..300).flat_map(|at| [branch(2 * at + 1, 600), code("x")]));
        assert_eq!(text.matches("x;").count(), 300);
        assert!(!text.contains(&"    ".repeat(DEEPEST + 3)));
    }
}
