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
/// What control is bound for once it has reached the end. It is no block.
const BEYOND_THE_END: usize = usize::MAX;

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
    if arms.is_empty() {
        // The end may lie within a loop, and control must then pass by all that follows.
        nested.bound_for.insert(BEYOND_THE_END);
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
            "if (a) { next = L1; } else { next = L2; } do { \
             if (next == L2) { next = ONWARD; y; if (a) { next = L1; } } \
             if (next == L1) { next = ONWARD; x; next = L2; } } while (next == L2);"
        );
    }

    /// Goes through nested pieces as their C would, until the choices run out.
    struct Walk<'a> {
        choices: std::slice::Iter<'a, usize>,
        next: Option<usize>,
        visited: Vec<usize>,
    }

    impl Walk<'_> {
        fn through(&mut self, pieces: &[Piece]) -> Option<()> {
            for piece in pieces {
                match piece {
                    Piece::Block { block, arms } => {
                        self.visited.push(*block);
                        if !arms.is_empty() {
                            let choice = self.choices.next()?;
                            self.through(&arms[choice % arms.len()])?;
                        }
                    }
                    Piece::Toward(join) => self.next = Some(*join),
                    Piece::Join { block, is_guarded, body } => {
                        if !is_guarded || self.next == Some(*block) {
                            self.next = None;
                            self.through(body)?;
                        }
                    }
                    Piece::Loop { heads, body } => {
                        self.through(body)?;
                        while self.next.is_some_and(|next| heads.contains(&next)) {
                            self.through(body)?;
                        }
                    }
                }
            }
            Some(())
        }
    }

    #[test]
    fn nested_code_goes_the_way_of_any_jumps() {
        let mut seed = 1u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % limit
        };
        for _ in 0..5000 {
            let count = 1 + below(8);
            let mut line = |_| Line {
                action: branch(below(count + 1), below(count + 1)),
                comment: None,
                title: String::new(),
            };
            let blocks = Blocks::of(&(0..count).map(&mut line).collect::<Vec<_>>());
            let choices: Vec<_> = (0..20).map(|_| below(2)).collect();
            let mut expected = vec![0];
            for choice in &choices {
                let successors = &blocks.all[expected[expected.len() - 1]].successors;
                if !successors.is_empty() {
                    expected.push(successors[choice % successors.len()]);
                }
            }
            let mut walk = Walk { choices: choices.iter(), next: None, visited: Vec::new() };
            walk.through(&nest(&blocks, 0).pieces);
            assert_eq!(walk.visited, expected);
        }
    }

    #[test]
    fn a_long_row_of_conditions_is_not_nested_deeply() {
        let text = statements((0..300).flat_map(|at| [branch(2 * at + 1, 600), code("x")]));
        assert_eq!(text.matches("x;").count(), 300);
        assert!(!text.contains(&"    ".repeat(DEEPEST + 3)));
    }
}
