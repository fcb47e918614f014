//! Writes nodes back as expressions and maps.

use super::{NOWHERE, text};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::number::exact;
use crate::language::nodes::Property;
use crate::language::read::ast::{Ast, Define, Written, WrittenComprehension};

/// Whether a node holds what only the map spelling can.
pub fn needs_map(ast: &Ast) -> bool {
    let mut needs = false;
    ast.visit(&mut |inner| match &inner.form {
        Written::Named(..) | Written::Restart(_) | Written::Pairs(_) => needs = true,
        // An expression has no way to quote a quote.
        Written::Text(text) => needs |= text.as_str().contains('\''),
        _ => {}
    });
    needs
}

/// A use of a kind or of a define.
#[derive(Default)]
struct Call<'a> {
    name: &'a str,
    /// Only those that are given.
    arguments: Vec<Argument<'a>>,
}

struct Argument<'a> {
    /// The position and the name of its parameter.
    position: usize,
    parameter: &'a str,
    value: &'a Ast,
}

fn as_call<'a>(ast: &'a Ast, defines: &'a [Define]) -> Option<Call<'a>> {
    let mut call = Call::default();
    let parameters: Vec<_>;
    let values = match &ast.form {
        // A define may hide the kind's name, but not the brackets.
        Written::Builtin(kind, _) if kind.has(Property::IsSlice) && !needs_map(ast) => return None,
        Written::Builtin(kind, values) => {
            call.name = kind.name;
            parameters = kind.params.iter().map(|param| param.name).collect();
            values
        }
        Written::Defined(at, values) => {
            call.name = defines[*at].name.as_str();
            parameters = defines[*at].args.iter().map(|arg| arg.name.as_str()).collect();
            values
        }
        _ => return None,
    };
    for (position, value) in values.iter().enumerate() {
        if let Some(value) = value {
            call.arguments.push(Argument { position, parameter: parameters[position], value });
        }
    }
    Some(call)
}

fn list(items: &[Ast], defines: &[Define]) -> String {
    items.iter().map(|item| expression(item, defines)).collect::<Vec<_>>().join(", ")
}

/// An expression, in brackets if an operator beside it could bind more tightly.
fn operand(ast: &Ast, defines: &[Define]) -> String {
    let needs_brackets = match &ast.form {
        Written::Number(number) => number.is_sign_negative(),
        Written::Chain(..) => true,
        Written::Builtin(kind, _) => kind.has(Property::IsPrefixOperator),
        _ => false,
    };
    let text = expression(ast, defines);
    if needs_brackets { format!("({text})") } else { text }
}

fn comprehension(mut level: &WrittenComprehension, defines: &[Define]) -> String {
    let mut clauses = String::new();
    loop {
        let sequence = expression(&level.sequence, defines);
        clauses += &format!(" for {} in {sequence}", level.variable.text);
        match &level.element.form {
            Written::Comprehension(inner) if level.is_flattened => level = inner,
            _ => return format!("[{}{clauses}]", expression(&level.element, defines)),
        }
    }
}

/// Arguments after the first are named, unless their meaning is plain from their order.
fn call(ast: &Ast, defines: &[Define]) -> String {
    let Call { name, arguments } = as_call(ast, defines).unwrap_or_default();
    let is_plain = match &ast.form {
        Written::Builtin(kind, _) if kind.has(Property::GatesInput) => false,
        Written::Builtin(kind, _) => {
            kind.params.len() <= 2 || kind.has(Property::ChoosesByCondition)
        }
        _ => arguments.len() <= 2,
    };
    let mut texts = Vec::new();
    for Argument { position, parameter, value } in arguments {
        let is_in_turn = position == texts.len();
        texts.push(match &value.form {
            Written::List(inputs) if position == 0 => list(inputs, defines),
            _ if position == 0 || (is_in_turn && is_plain) => expression(value, defines),
            _ => format!("{parameter}={}", expression(value, defines)),
        });
    }
    format!("{name}({})", texts.join(", "))
}

fn expression(ast: &Ast, defines: &[Define]) -> String {
    match &ast.form {
        Written::Number(number) => exact(*number),
        Written::Name(name) => name.as_str().to_owned(),
        Written::Symbol(text) | Written::Text(text) => format!("'{}'", text.text),
        Written::Vector(items) | Written::List(items) => format!("[{}]", list(items, defines)),
        Written::Comprehension(outermost) => comprehension(outermost, defines),
        Written::Member(base, name) => format!("{}.{}", operand(base, defines), name.text),
        Written::Index(base, index) => {
            format!("{}[{}]", operand(base, defines), expression(index, defines))
        }
        Written::Builtin(kind, parts)
            if kind.has(Property::IsSlice)
                && let [Some(base), start, stop, step] = &parts[..] =>
        {
            let [start, stop, step] = [start, stop, step].map(|bound| match bound {
                Some(bound) => expression(bound, defines),
                None => String::new(),
            });
            let colon = if step.is_empty() { "" } else { ":" };
            format!("{}[{start}:{stop}{colon}{step}]", operand(base, defines))
        }
        Written::Chain(operands, operators) => {
            let mut text = operand(&operands[0], defines);
            for (operator, next) in operators.iter().zip(&operands[1..]) {
                text += &format!(" {} {}", operator.spelling(), operand(next, defines));
            }
            text
        }
        _ => call(ast, defines),
    }
}

/// Whether it is a block with a block inside.
fn is_nested(ast: &Ast, defines: &[Define]) -> bool {
    let Some(call) = as_call(ast, defines) else { return false };
    let mut has_block = false;
    for argument in call.arguments {
        argument.value.visit(&mut |inner| has_block |= as_call(inner, defines).is_some());
    }
    has_block
}

/// With `as_tree`, a block with a block inside is a map, so that the nesting shows.
pub fn node(ast: &Ast, defines: &[Define], as_tree: bool) -> Item {
    match &ast.form {
        Written::Text(written) => Item::Scalar(written.clone()),
        Written::Vector(items) | Written::List(items) => {
            Item::List(NOWHERE, items.iter().map(|item| node(item, defines, as_tree)).collect())
        }
        Written::Pairs(pairs) => {
            let entry = |(key, case): &(Ast, Ast)| {
                (text(&expression(key, defines)), node(case, defines, as_tree))
            };
            Item::Map(NOWHERE, pairs.iter().map(entry).collect())
        }
        _ if needs_map(ast) || (as_tree && is_nested(ast, defines)) => {
            Item::Map(NOWHERE, entries(ast, defines, as_tree).into())
        }
        _ => Item::Scalar(text(&expression(ast, defines))),
    }
}

/// A list cannot be a tree's root, so a vector there is a map too.
pub fn tree(ast: &Ast, defines: &[Define]) -> Item {
    Item::Map(NOWHERE, entries(ast, defines, true).into())
}

/// A node in the map spelling, where the kind's name is the key of its first argument.
fn entries(ast: &Ast, defines: &[Define], as_tree: bool) -> Vec<(Text, Item)> {
    let with_option = |key: &str, value: &str, inner: &Ast| {
        let mut all = vec![(text(key), Item::Scalar(text(value)))];
        all.extend(entries(inner, defines, as_tree));
        all
    };
    match &ast.form {
        Written::Named(name, inner) => return with_option("name", name.as_str(), inner),
        Written::Restart(inner) => return with_option("restart", "true", inner),
        _ => {}
    }
    let Some(Call { name, arguments }) = as_call(ast, defines) else {
        return vec![(text("value"), node(ast, defines, as_tree))];
    };
    let mut all = vec![(text(name), Item::Null(NOWHERE))];
    for Argument { position, parameter, value } in arguments {
        let value = node(value, defines, as_tree);
        if position == 0 {
            all[0] = (text(name), value);
        } else {
            all.push((text(parameter), value));
        }
    }
    all
}
