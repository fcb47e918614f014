//! Writes jumps as `if` and `else` where they nest, and as `goto` where they do not, as between a tree's nodes.

use std::ops::Range;

const DEEPEST: usize = 24;

/// A target is the position of a line, or the number of lines for the end.
pub enum FlowLine {
    Code(String),
    Jump(usize),
    /// The first condition leads to the first target, and its opposite to the second.
    Branch([String; 2], [usize; 2]),
    /// The last target is also that of any greater index.
    Switch(String, Vec<usize>),
}

impl FlowLine {
    pub fn targets_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Code(_) => &mut [],
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, targets) => targets,
        }
    }
}

enum Piece {
    Label(usize),
    Text(usize, String),
}

struct Nesting<'a> {
    lines: &'a [FlowLine],
    /// For each position, the first and the last line that jumps to it.
    sources: Vec<Option<(usize, usize)>>,
    labels: Vec<bool>,
    pieces: Vec<Piece>,
}

impl Nesting<'_> {
    fn jump(&mut self, target: usize) -> String {
        self.labels[target] = true;
        if target == self.lines.len() { "return 0;".into() } else { format!("goto label{target};") }
    }

    fn say(&mut self, depth: usize, text: impl Into<String>) {
        self.pieces.push(Piece::Text(depth, text.into()));
    }

    /// Whether only the branch at `from`, and these lines themselves, lead to these lines.
    fn is_closed(&self, lines: Range<usize>, from: usize) -> bool {
        let is_inside = |source| source == from || lines.contains(&source);
        let is_own = |at: usize| {
            self.sources[at].is_none_or(|(first, last)| is_inside(first) && is_inside(last))
        };
        lines.clone().all(is_own)
    }

    /// Writes a branch whose first target is the next line as a block, if it can. Returns where that ends.
    fn nest(
        &mut self,
        at: usize,
        (condition, no): (&str, usize),
        (end, after): (usize, usize),
        depth: usize,
    ) -> Option<usize> {
        let stop_for = |target: usize| {
            if target == after {
                Some(end)
            } else {
                (at < target && target < end).then_some(target)
            }
        };
        let stop =
            stop_for(no).filter(|&stop| depth < DEEPEST && self.is_closed(at + 1..stop, at))?;
        let other = match self.lines[stop - 1] {
            FlowLine::Jump(last) if stop < end && self.sources[stop] == Some((at, at)) => {
                stop_for(last)
                    .filter(|&far| far > stop && self.is_closed(stop..far, at))
                    .map(|far| (far, last))
            }
            _ => None,
        };
        self.say(depth, format!("if ({condition}) {{"));
        self.block(at + 1..stop, other.map_or(no, |other| other.1), depth + 1);
        if let Some((far, last)) = other {
            self.say(depth, "} else {");
            self.block(stop..far, last, depth + 1);
        }
        self.say(depth, "}");
        Some(other.map_or(stop, |other| other.0))
    }

    /// Control goes on at `after` when it runs off the end of these lines.
    fn block(&mut self, lines: Range<usize>, after: usize, depth: usize) {
        let mut at = lines.start;
        while at < lines.end {
            self.pieces.push(Piece::Label(at));
            let next = if at + 1 == lines.end { after } else { at + 1 };
            let mut rest = at + 1;
            match &self.lines[at] {
                FlowLine::Code(text) => self.say(depth, text),
                FlowLine::Jump(target) => rest = *target,
                FlowLine::Branch([holds, fails], [yes, no]) => {
                    let (conditions, yes, no) = if *no == at + 1 {
                        ([fails, holds], *no, *yes)
                    } else {
                        ([holds, fails], *yes, *no)
                    };
                    if yes == at + 1
                        && yes < lines.end
                        && let Some(end) =
                            self.nest(at, (conditions[0], no), (lines.end, after), depth)
                    {
                        at = end;
                        continue;
                    }
                    let (condition, taken, other) = if yes == next {
                        (conditions[1], no, yes)
                    } else {
                        (conditions[0], yes, no)
                    };
                    let jump = self.jump(taken);
                    self.say(depth, format!("if ({condition}) {jump}"));
                    rest = other;
                }
                FlowLine::Switch(index, targets) => {
                    self.say(depth, format!("switch ((long)({index})) {{"));
                    for (case, &target) in targets.iter().enumerate() {
                        let name = if case + 1 == targets.len() {
                            "default".into()
                        } else {
                            format!("case {case}")
                        };
                        let jump = self.jump(target);
                        self.say(depth, format!("{name}: {jump}"));
                    }
                    self.say(depth, "}");
                    rest = next;
                }
            }
            if rest != next {
                let jump = self.jump(rest);
                self.say(depth, jump);
            }
            at += 1;
        }
    }
}

/// The body of a function that returns 0 at its end.
pub fn body(lines: &mut [FlowLine]) -> String {
    let mut sources = vec![None; lines.len() + 1];
    for (at, line) in lines.iter_mut().enumerate() {
        line.targets_mut().iter().for_each(|&target| {
            sources[target] = Some((sources[target].map_or(at, |old: (usize, usize)| old.0), at))
        });
    }
    let mut nesting =
        Nesting { lines, sources, labels: vec![false; lines.len() + 1], pieces: Vec::new() };
    nesting.block(0..lines.len(), lines.len(), 1);
    let text = |piece: &Piece| match piece {
        Piece::Label(at) if nesting.labels[*at] => format!("label{at}:;\n"),
        Piece::Label(_) => String::new(),
        Piece::Text(depth, text) => {
            text.lines().map(|line| format!("{}{line}\n", "    ".repeat(*depth))).collect()
        }
    };
    nesting.pieces.iter().map(text).collect::<String>() + "    return 0;\n"
}

#[cfg(test)]
mod tests {
    use super::FlowLine::{Branch, Code, Jump};

    #[test]
    fn two_arms_that_meet_again_need_no_goto() {
        let mut lines = [
            Branch(["a".into(), "!a".into()], [1, 3]),
            Code("x;".into()),
            Jump(4),
            Code("y;".into()),
            Code("z;".into()),
        ];
        let words = super::body(&mut lines).split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words, "if (a) { x; } else { y; } z; return 0;");
    }
}
