//! Writes nested pieces as text.

use indexmap::IndexMap;

use super::super::names::Identifiers;
use super::super::source::indented;
use super::blocks::Blocks;
use super::{Action, Body, Line, Piece};

/// The value of `next` while control is bound for no join that tests it.
const ONWARD: &str = "ONWARD";

struct Writer<'a> {
    lines: &'a [Line],
    blocks: &'a Blocks,
    /// The value of `next` for each join that tests it.
    values: IndexMap<usize, String>,
    /// The comment that holds for the present line.
    comment: Option<&'a str>,
    loops: usize,
}

fn braced(head: &str, body: &str) -> String {
    format!("{head} {{\n{}}}", indented([body], 1))
}

impl<'a> Writer<'a> {
    fn is_empty(&self, block: usize) -> bool {
        self.blocks.all[block].lines.is_empty()
    }

    fn name_joins(&mut self, pieces: &[Piece], names: &mut Identifiers) {
        for piece in pieces {
            let (tested, inner): (Vec<_>, Vec<_>) = match piece {
                Piece::Block { arms, .. } => (Vec::new(), arms.iter().collect()),
                Piece::Toward(_) => continue,
                Piece::Join { block, is_guarded: true, body } if !self.is_empty(*block) => {
                    (vec![*block], vec![body])
                }
                Piece::Join { body, .. } => (Vec::new(), vec![body]),
                Piece::Loop { heads, body } => (heads.iter().copied().collect(), vec![body]),
            };
            for block in tested {
                let title = &self.lines[self.blocks.all[block].lines.start].title;
                self.values.entry(block).or_insert_with(|| names.new_name(&title.to_uppercase()));
            }
            for pieces in inner {
                self.name_joins(pieces, names);
            }
        }
    }

    /// The text of one arm of a choice. A comment within it does not hold for what follows.
    fn arm(&mut self, pieces: &[Piece]) -> String {
        let outer = self.comment;
        let text = self.pieces(pieces);
        self.comment = outer;
        text
    }

    fn choice(&mut self, action: &Action, arms: &[Vec<Piece>]) -> String {
        match (action, arms) {
            (Action::Branch { condition, .. }, [yes, no]) => {
                let [yes, no] = [yes, no].map(|arm| self.arm(arm));
                let test = |text: &str| format!("if ({text})");
                match (yes.is_empty(), no.is_empty()) {
                    // A temporary that nothing else reads would get a warning.
                    (true, true) => format!("(void)({});\n", condition.holds),
                    (false, true) => braced(&test(&condition.holds), &yes) + "\n",
                    (true, false) => braced(&test(&condition.fails), &no) + "\n",
                    (false, false) => {
                        braced(&test(&condition.holds), &yes) + &braced(" else", &no) + "\n"
                    }
                }
            }
            (Action::Switch { index, .. }, _) => {
                let mut text = format!("switch ((long)({index})) {{\n");
                for (case, arm) in arms.iter().enumerate() {
                    text += &if case + 1 == arms.len() {
                        "default:\n".into()
                    } else {
                        format!("case {case}:\n")
                    };
                    text += &indented([&self.arm(arm), "break;"], 1);
                }
                text + "}\n"
            }
            _ => arms.iter().map(|only| self.pieces(only)).collect(),
        }
    }

    fn block(&mut self, block: usize, arms: &[Vec<Piece>]) -> String {
        let lines = &self.lines[self.blocks.all[block].lines.clone()];
        let mut text = String::new();
        for line in lines {
            if let Some(comment) = &line.comment
                && self.comment.replace(comment) != Some(comment)
            {
                text.extend([comment, "\n"]);
            }
            if let Action::Code(code) = &line.action {
                text.extend([code, "\n"]);
            }
        }
        text + &self.choice(lines.last().map_or(&Action::Nothing, |last| &last.action), arms)
    }

    fn join(&mut self, block: usize, is_guarded: bool, body: &[Piece]) -> String {
        let Some(value) = self.values.get(&block).cloned() else { return self.pieces(body) };
        // In a loop, control comes by again.
        let mut text = if self.loops > 0 { format!("next = {ONWARD};\n") } else { String::new() };
        text += &self.arm(body);
        if is_guarded { braced(&format!("if (next == {value})"), &text) + "\n" } else { text }
    }

    fn pieces(&mut self, pieces: &[Piece]) -> String {
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Block { block, arms } => text += &self.block(*block, arms),
                Piece::Toward(join) => {
                    text.extend(self.values.get(join).map(|value| format!("next = {value};\n")))
                }
                Piece::Join { block, is_guarded, body } => {
                    text += &self.join(*block, *is_guarded, body)
                }
                Piece::Loop { heads, body } => {
                    self.loops += 1;
                    text += &braced("do", &self.arm(body));
                    self.loops -= 1;
                    let tests: Vec<_> =
                        heads.iter().map(|head| format!("next == {}", self.values[head])).collect();
                    text += &format!(" while ({});\n", tests.join(" || "));
                }
            }
        }
        text
    }
}

pub fn written(lines: &[Line], blocks: &Blocks, pieces: &[Piece], names: &mut Identifiers) -> Body {
    let mut writer = Writer { lines, blocks, values: IndexMap::new(), comment: None, loops: 0 };
    writer.name_joins(pieces, names);
    let statements = writer.pieces(pieces);
    let mut declaration = None;
    if !writer.values.is_empty() {
        let values: Vec<_> =
            [ONWARD].into_iter().chain(writer.values.values().map(String::as_str)).collect();
        let list = braced("enum", &values.join(",\n"));
        declaration = Some(format!("{list} next = {ONWARD}; /* where control is to go on */"));
    }
    Body { declaration, statements }
}
