//! The structs that the host reads and writes: the params, the inputs and the outputs.

use std::ops::Range;

use super::compile::{Cell, CutModel};
use super::names::{Identifiers, comment};
use crate::compiler::model::Port;

/// From this many elements on, code loops over an array where it can, and does not name each.
pub const SHORTEST_LOOP: usize = 16;

/// One float of a port.
pub struct Element {
    /// As a trace calls it.
    pub name: String,
    /// Where the program keeps it.
    pub cell: Cell,
    /// What a param or an input holds until the host writes it.
    pub value: f64,
    pub is_symbol: bool,
}

/// A float, or an array of floats.
#[derive(Clone)]
pub struct Member {
    /// What a trace calls it, without any index.
    pub name: String,
    /// As in `inputs.v`.
    pub path: String,
    pub declaration: String,
    /// Its part of the struct's elements.
    pub elements: Range<usize>,
}

impl Member {
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// As in `inputs.v[2]`.
    pub fn at(&self, index: impl std::fmt::Display) -> String {
        if self.len() == 1 { self.path.clone() } else { format!("{}[{index}]", self.path) }
    }
}

pub struct PortStruct {
    pub elements: Vec<Element>,
    pub members: Vec<Member>,
}

/// The name without its indices, if it ends in any: `a1` for `a1[0][2]`.
pub fn array_name(name: &str) -> Option<&str> {
    if !name.ends_with(']') {
        return None;
    }
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit() || "[]".contains(last));
    let bracket = name[stem.len()..].find('[')?;
    Some(&name[..stem.len() + bracket])
}

fn declaration(identifier: &str, name: &str, elements: &[Element]) -> String {
    let mut declaration = format!("double {identifier}");
    let mut remarks = Vec::new();
    if identifier != name {
        remarks.push(name.to_owned());
    }
    if let [first, .., last] = elements {
        declaration += &format!("[{}]", elements.len());
        remarks.push(format!("{} to {}", first.name, last.name));
    }
    if elements[0].is_symbol {
        remarks.push("a symbol".to_owned());
    }
    if remarks.is_empty() {
        format!("{declaration};")
    } else {
        format!("{declaration}; {}", comment(&remarks.join(", ")))
    }
}

impl PortStruct {
    /// Elements that are numbered, and follow each other, make an array.
    fn new(title: &str, elements: Vec<Element>, macros: &[String]) -> Self {
        let is_one_array = |a: &Element, b: &Element| {
            array_name(&a.name).is_some() && array_name(&a.name) == array_name(&b.name)
        };
        let mut identifiers = Identifiers::without(macros.iter().cloned());
        let mut members = Vec::new();
        let mut start = 0;
        for group in elements.chunk_by(is_one_array) {
            let name = match array_name(&group[0].name) {
                Some(array) if group.len() > 1 => array,
                _ => &group[0].name,
            };
            let identifier = identifiers.new_name(name);
            members.push(Member {
                name: name.to_owned(),
                path: format!("{title}.{identifier}"),
                declaration: declaration(&identifier, name, group),
                elements: start..start + group.len(),
            });
            start += group.len();
        }
        Self { elements, members }
    }

    /// The params or the inputs.
    pub fn given<'a>(
        title: &str,
        ports: impl IntoIterator<Item = &'a Port>,
        macros: &[String],
    ) -> Self {
        let mut elements = Vec::new();
        for port in ports {
            for (at, &value) in port.values.iter().enumerate() {
                // A long vector has one slot, with a cell for each element.
                let cell = match port.slots[..] {
                    [slot] => Cell { slot, element: at },
                    _ => Cell { slot: port.slots[at], element: 0 },
                };
                let name = format!("{}{}", port.name, port.ty.shape.suffix(at));
                elements.push(Element { name, cell, value, is_symbol: port.ty.is_symbol });
            }
        }
        Self::new(title, elements, macros)
    }

    pub fn outputs(model: &CutModel, macros: &[String]) -> Self {
        let mut elements = Vec::new();
        for (column, &cell) in model.columns().iter().zip(&model.shown) {
            let name = column.name.clone();
            elements.push(Element { name, cell, value: 0.0, is_symbol: column.is_symbol });
        }
        Self::new("outputs", elements, macros)
    }

    pub fn elements_of(&self, member: &Member) -> &[Element] {
        &self.elements[member.elements.clone()]
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.elements.iter().map(|element| element.cell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::array_name;

    #[test]
    fn only_trailing_indices_make_an_array() {
        assert_eq!(array_name("a1[0][2]"), Some("a1"));
        assert_eq!(array_name("a[0] + b[1]"), Some("a[0] + b"));
        assert_eq!(array_name("a[0] + 1"), None);
        assert_eq!(array_name("pos.x"), None);
    }
}
