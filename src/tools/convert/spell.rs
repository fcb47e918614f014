//! Writes nodes back as expressions and maps.

use super::{NOWHERE, text};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::language::nodes::Property;
use crate::language::read::ast::{Ast, Define, Written};

/// Whether a node holds what only the map spelling can.
pub fn needs_map(ast: &Ast) -> bool {
    let mut needs = false;
    ast.visit(&mut |inner| {
        needs |=
            matches!(&inner.form, Written::Named(..) | Written::Restart(_) | Written::Pairs(_))
                || matches!(&inner.form, Written::Text(text) if text.as_str().contains('\''));
    });
    needs
}

/// A kind's name, and each argument that is given, with its parameter's position and name.
type Call<'a> = (&'a str, Vec<(usize, &'a str, &'a Ast)>);

fn as_call<'a>(ast: &'a Ast, defines: &'a [Define]) -> Option<Call<'a>> {
    let (name, parameters, arguments): (_, Vec<_>, _) = match &ast.form {
        // A define may hide the kind's name, but not the brackets.
        Written::Builtin(kind, _) if kind.has(Property::IsSlice) && !needs_map(ast) => return None,
        Written::Builtin(kind, arguments) => {
            (kind.name, kind.params.iter().map(|param| param.name).collect(), arguments)
        }
        Written::Defined(at, arguments) => (
            defines[*at].name.as_str(),
            defines[*at].args.iter().map(|arg| arg.name.as_str()).collect(),
            arguments,
        ),
        _ => return None,
    };
    Some((
        name,
        arguments
            .iter()
            .enumerate()
            .filter_map(|(at, argument)| Some((at, parameters[at], argument.as_ref()?)))
            .collect(),
    ))
}

fn expression(ast: &Ast, defines: &[Define]) -> String {
    let list = |all: &[Ast]| {
        all.iter().map(|item| expression(item, defines)).collect::<Vec<_>>().join(", ")
    };
    let operand = |inner: &Ast| match &inner.form {
        Written::Number(number) if number.is_sign_negative() => format!("({})", exact(*number)),
        Written::Chain(..) => format!("({})", expression(inner, defines)),
        Written::Builtin(kind, _) if kind.has(Property::IsPrefixOperator) => {
            format!("({})", expression(inner, defines))
        }
        _ => expression(inner, defines),
    };
    match &ast.form {
        Written::Number(number) => exact(*number),
        Written::Name(name) => name.as_str().to_owned(),
        Written::Symbol(text) | Written::Text(text) => format!("'{}'", text.text),
        Written::Vector(all) | Written::List(all) => format!("[{}]", list(all)),
        Written::Comprehension(outermost) => {
            let mut level = outermost;
            let mut clauses = String::new();
            loop {
                let sequence = expression(&level.sequence, defines);
                clauses += &format!(" for {} in {sequence}", level.variable.text);
                match &level.element.form {
                    Written::Comprehension(inner) if level.is_flattened => level = inner,
                    _ => break format!("[{}{clauses}]", expression(&level.element, defines)),
                }
            }
        }
        Written::Member(base, name) => format!("{}.{}", operand(base), name.text),
        Written::Index(base, index) => format!("{}[{}]", operand(base), expression(index, defines)),
        Written::Builtin(kind, parts)
            if kind.has(Property::IsSlice)
                && let [Some(base), start, stop, step] = &parts[..] =>
        {
            let [start, stop, step] = [start, stop, step]
                .map(|bound| bound.as_ref().map_or(String::new(), |ast| expression(ast, defines)));
            let colon = if step.is_empty() { "" } else { ":" };
            format!("{}[{start}:{stop}{colon}{step}]", operand(base))
        }
        Written::Chain(operands, operators) => {
            let rest = operators
                .iter()
                .zip(&operands[1..])
                .map(|(operator, next)| format!(" {} {}", operator.spelling(), operand(next)));
            operand(&operands[0]) + &rest.collect::<String>()
        }
        _ => {
            let (name, arguments) = as_call(ast, defines).unwrap_or_default();
            let has =
                |property| matches!(&ast.form, Written::Builtin(kind, _) if kind.has(property));
            let is_short = arguments.len() <= 2
                && !matches!(&ast.form, Written::Builtin(kind, _) if kind.params.len() > 2)
                || has(Property::ChoosesByCondition);
            let spelt =
                arguments.iter().enumerate().map(|(position, &(at, parameter, argument))| {
                    match &argument.form {
                        Written::List(all) if at == 0 => list(all),
                        _ if at == position
                            && (at == 0 || is_short && !has(Property::GatesInput)) =>
                        {
                            expression(argument, defines)
                        }
                        _ => format!("{parameter}={}", expression(argument, defines)),
                    }
                });
            format!("{name}({})", spelt.collect::<Vec<_>>().join(", "))
        }
    }
}

/// With `as_tree`, a block with a block inside is a map, so that the nesting shows.
pub fn node(ast: &Ast, defines: &[Define], as_tree: bool) -> Item {
    let is_nested = as_call(ast, defines).is_some_and(|(_, arguments)| {
        let mut has_block = false;
        arguments.iter().for_each(|argument| {
            argument.2.visit(&mut |inner| has_block |= as_call(inner, defines).is_some())
        });
        has_block
    });
    match &ast.form {
        Written::Text(written) => Item::Scalar(written.clone()),
        Written::Vector(all) | Written::List(all) => {
            Item::List(NOWHERE, all.iter().map(|item| node(item, defines, as_tree)).collect())
        }
        Written::Pairs(pairs) => Item::Map(
            NOWHERE,
            pairs
                .iter()
                .map(|(key, case)| (text(&expression(key, defines)), node(case, defines, as_tree)))
                .collect(),
        ),
        _ if needs_map(ast) || (as_tree && is_nested) => {
            Item::Map(NOWHERE, entries(ast, defines, as_tree).into())
        }
        _ => Item::Scalar(text(&expression(ast, defines))),
    }
}

/// A list cannot be a tree's root, so a vector there is a map too.
pub fn tree(ast: &Ast, defines: &[Define]) -> Item {
    Item::Map(NOWHERE, entries(ast, defines, true).into())
}

fn entries(
    ast: &Ast,
    defines: &[Define],
    as_tree: bool,
) -> Vec<(crate::foundation::syntax::document::Text, Item)> {
    let option = |key: &str, value: &str, inner: &Ast| {
        [vec![(text(key), Item::Scalar(text(value)))], entries(inner, defines, as_tree)].concat()
    };
    match (&ast.form, as_call(ast, defines)) {
        (Written::Named(name, inner), _) => option("name", name.as_str(), inner),
        (Written::Restart(inner), _) => option("restart", "true", inner),
        (_, Some((name, arguments))) => {
            let lacks_first = arguments.first().is_none_or(|first| first.0 != 0);
            let given = arguments.iter().map(|&(at, parameter, argument)| {
                (text(if at == 0 { name } else { parameter }), node(argument, defines, as_tree))
            });
            lacks_first
                .then(|| (text(name), Item::Null(NOWHERE)))
                .into_iter()
                .chain(given)
                .collect()
        }
        _ => vec![(text("value"), node(ast, defines, as_tree))],
    }
}
