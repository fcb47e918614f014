//! Writes jumps as `if` and `else` where they nest, and as `goto` where they do not, as between a tree's nodes.

use std::ops::Range;

use super::expression::Condition;

/// C promises 127 levels of blocks, and people read far fewer.
const DEEPEST: usize = 24;

/// A target is the position of a line, or the number of lines for the end.
pub enum Line {
    Code(String),
    Jump(usize),
    Branch(Branch),
    /// The last target is also that of any greater index.
    Switch {
        index: String,
        targets: Vec<usize>,
    },
}

#[derive(Clone)]
pub struct Branch {
    pub condition: Condition,
    pub yes: usize,
    pub no: usize,
}

impl Branch {
    /// The same branch, on the opposite condition.
    fn inverted(self) -> Self {
        let Condition { holds, fails } = self.condition;
        Self { condition: Condition { holds: fails, fails: holds }, yes: self.no, no: self.yes }
    }
}

impl Line {
    fn targets(&self) -> Vec<usize> {
        match self {
            Self::Code(_) => Vec::new(),
            Self::Jump(target) => vec![*target],
            Self::Branch(branch) => vec![branch.yes, branch.no],
            Self::Switch { targets, .. } => targets.clone(),
        }
    }

    pub fn retarget(&mut self, new: impl Fn(usize) -> usize) {
        match self {
            Self::Code(_) => {}
            Self::Jump(target) => *target = new(*target),
            Self::Branch(branch) => {
                branch.yes = new(branch.yes);
                branch.no = new(branch.no);
            }
            Self::Switch { targets, .. } => {
                for target in targets {
                    *target = new(*target);
                }
            }
        }
    }
}

enum Piece {
    /// It is written only if a `goto` names it.
    Label(usize),
    Text {
        depth: usize,
        text: String,
    },
}

/// The first and the last line that jump to a position.
#[derive(Clone, Copy, PartialEq)]
struct Sources {
    first: usize,
    last: usize,
}

/// Lines that are written at one depth.
#[derive(Clone)]
struct Block {
    lines: Range<usize>,
    /// Where control goes on when it runs off their end.
    after: usize,
    depth: usize,
}

impl Block {
    /// Where an inner block must end, if it starts after the line `at` and leads on to `target`.
    fn inner_end(&self, at: usize, target: usize) -> Option<usize> {
        if target == self.after {
            Some(self.lines.end)
        } else if at < target && target < self.lines.end {
            Some(target)
        } else {
            None
        }
    }

    fn inner(&self, lines: Range<usize>, after: usize) -> Self {
        Self { lines, after, depth: self.depth + 1 }
    }
}

struct Nesting<'a> {
    lines: &'a [Line],
    /// The statement that jumps to the end.
    leave: &'a str,
    sources: Vec<Option<Sources>>,
    is_named_by_goto: Vec<bool>,
    pieces: Vec<Piece>,
}

impl Nesting<'_> {
    fn jump(&mut self, target: usize) -> String {
        if target == self.lines.len() {
            return self.leave.into();
        }
        self.is_named_by_goto[target] = true;
        format!("goto label{target};")
    }

    fn push(&mut self, block: &Block, text: impl Into<String>) {
        self.pieces.push(Piece::Text { depth: block.depth, text: text.into() });
    }

    /// Whether only the branch at `from`, and these lines themselves, lead to these lines.
    fn is_closed(&self, lines: Range<usize>, from: usize) -> bool {
        let is_inside = |source| source == from || lines.contains(&source);
        let mut sources = self.sources[lines.clone()].iter().flatten();
        sources.all(|sources| is_inside(sources.first) && is_inside(sources.last))
    }

    /// The `else` of the branch at `at`, whose first arm ends before `start`. There is one if that arm
    /// ends by jumping over lines that only the branch leads to.
    fn else_arm(&self, outer: &Block, at: usize, start: usize) -> Option<Block> {
        let Line::Jump(after) = self.lines[start - 1] else { return None };
        if start >= outer.lines.end || self.sources[start] != Some(Sources { first: at, last: at })
        {
            return None;
        }
        let end = outer.inner_end(at, after)?;
        (end > start && self.is_closed(start..end, at)).then(|| outer.inner(start..end, after))
    }

    /// Writes the branch at `at` as an `if` with blocks, if it can. Returns where those end.
    fn nest(&mut self, outer: &Block, at: usize, branch: &Branch) -> Option<usize> {
        let start = at + 1;
        if branch.yes != start || start == outer.lines.end || outer.depth >= DEEPEST {
            return None;
        }
        let end = outer.inner_end(at, branch.no)?;
        if !self.is_closed(start..end, at) {
            return None;
        }
        self.push(outer, format!("if ({}) {{", branch.condition.holds));
        let Some(otherwise) = self.else_arm(outer, at, end) else {
            self.block(&outer.inner(start..end, branch.no));
            self.push(outer, "}");
            return Some(end);
        };
        self.block(&outer.inner(start..end, otherwise.after));
        self.push(outer, "} else {");
        self.block(&otherwise);
        self.push(outer, "}");
        Some(otherwise.lines.end)
    }

    fn switch(&mut self, block: &Block, index: &str, targets: &[usize]) {
        self.push(block, format!("switch ((long)({index})) {{"));
        for (case, &target) in targets.iter().enumerate() {
            let jump = self.jump(target);
            if case + 1 == targets.len() {
                self.push(block, format!("default: {jump}"));
            } else {
                self.push(block, format!("case {case}: {jump}"));
            }
        }
        self.push(block, "}");
    }

    fn block(&mut self, block: &Block) {
        let mut at = block.lines.start;
        while at < block.lines.end {
            self.pieces.push(Piece::Label(at));
            let falls_to = if at + 1 == block.lines.end { block.after } else { at + 1 };
            let goes_to = match &self.lines[at] {
                Line::Code(text) => {
                    self.push(block, text);
                    at + 1
                }
                Line::Jump(target) => *target,
                Line::Branch(branch) => {
                    let mut branch = branch.clone();
                    if branch.no == at + 1 {
                        branch = branch.inverted();
                    }
                    if let Some(end) = self.nest(block, at, &branch) {
                        at = end;
                        continue;
                    }
                    if branch.yes == falls_to {
                        branch = branch.inverted();
                    }
                    let jump = self.jump(branch.yes);
                    self.push(block, format!("if ({}) {jump}", branch.condition.holds));
                    branch.no
                }
                Line::Switch { index, targets } => {
                    self.switch(block, index, targets);
                    falls_to
                }
            };
            if goes_to != falls_to {
                let jump = self.jump(goes_to);
                self.push(block, jump);
            }
            at += 1;
        }
    }
}

/// The lines as C. `leave` is the statement that jumps to their end.
pub fn body(lines: &[Line], leave: &str) -> String {
    let mut sources: Vec<Option<Sources>> = vec![None; lines.len() + 1];
    for (at, line) in lines.iter().enumerate() {
        for target in line.targets() {
            sources[target].get_or_insert(Sources { first: at, last: at }).last = at;
        }
    }
    let is_named_by_goto = vec![false; lines.len()];
    let mut nesting = Nesting { lines, leave, sources, is_named_by_goto, pieces: Vec::new() };
    nesting.block(&Block { lines: 0..lines.len(), after: lines.len(), depth: 0 });

    let mut body = String::new();
    for piece in nesting.pieces {
        match piece {
            Piece::Label(at) if nesting.is_named_by_goto[at] => body += &format!("label{at}:;\n"),
            Piece::Label(_) => {}
            Piece::Text { depth, text } => body += &super::source::indented([text], depth),
        }
    }
    body
}

#[cfg(test)]
mod tests {
    use super::Line::{Code, Jump};
    use super::*;

    fn branch(yes: usize, no: usize) -> Line {
        let condition = Condition { holds: "a".into(), fails: "!a".into() };
        Line::Branch(Branch { condition, yes, no })
    }

    fn in_one_line(lines: &[Line]) -> String {
        body(lines, "continue;").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn two_arms_that_meet_again_need_no_goto() {
        let lines =
            [branch(1, 3), Code("x;".into()), Jump(4), Code("y;".into()), Code("z;".into())];
        assert_eq!(in_one_line(&lines), "if (a) { x; } else { y; } z;");
    }

    #[test]
    fn a_jump_back_is_a_goto_and_one_to_the_end_leaves() {
        let lines = [Code("x;".into()), branch(0, 2), Jump(4), Code("y;".into())];
        assert_eq!(in_one_line(&lines), "label0:; x; if (a) goto label0; continue; y;");
    }
}
