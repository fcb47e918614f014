//! Writes the program that prints an exported model's trace.

use super::names::{literal, string};
use super::ports::{Member, PortStruct, SHORTEST_LOOP};
use super::source::{Translation, filled, indented};
use crate::language::nodes::Shape;
use crate::tools::trace::csv;

/// If the program can make the names of an array's elements itself: the length of a matrix's rows, or
/// 0 for a vector.
fn row_length(ports: &PortStruct, member: &Member) -> Option<usize> {
    let elements = ports.elements_of(member);
    if elements.len() < SHORTEST_LOOP || csv::cell(&member.name) != member.name {
        return None;
    }
    let first_row = format!("{}[0][", member.name);
    let columns = elements.iter().take_while(|it| it.name.starts_with(&first_row)).count();
    let shape = match columns {
        0 => Shape::Vector(elements.len()),
        _ => Shape::Matrix(elements.len() / columns, columns),
    };
    let name = |at| format!("{}{}", member.name, shape.suffix(at));
    let is_whole = elements.iter().enumerate().all(|(at, element)| element.name == name(at));
    is_whole.then_some(columns)
}

/// The entries of a list of `Columns`.
fn columns(ports: &PortStruct) -> String {
    let mut entries = Vec::new();
    for member in &ports.members {
        let elements = ports.elements_of(member);
        if let Some(row_length) = row_length(ports, member) {
            entries.push(format!(
                "{{{}, model.{}, {}, {}, {row_length}}},",
                string(&member.name),
                member.path,
                u8::from(elements[0].is_symbol),
                elements.len()
            ));
            continue;
        }
        for (at, element) in elements.iter().enumerate() {
            entries.push(format!(
                "{{{}, &model.{}, {}, 1, 0}},",
                string(&csv::cell(&element.name)),
                member.at(at),
                u8::from(element.is_symbol)
            ));
        }
    }
    indented(entries, 2)
}

pub fn text(c: &Translation, stem: &str) -> String {
    let symbols = c.model.design.symbols.iter().map(|symbol| string(&csv::cell(symbol)) + ",");
    let [numerator, denominator] = c.model.clock.fraction().map(literal);
    filled(
        include_str!("c/main.c.in"),
        &[
            ("STEM", stem),
            ("REAL", c.model.precision.c_type()),
            ("NUMERATOR", &numerator),
            ("DENOMINATOR", &denominator),
            ("PREFIX", &c.writer.prefix),
            ("CAPITALS", &c.capitals),
            ("SYMBOLS", &indented(symbols, 1)),
            ("INPUTS", &columns(&c.writer.layout.inputs)),
            ("OUTPUTS", &columns(&c.writer.layout.outputs)),
        ],
    )
}
