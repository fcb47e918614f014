//! Makes a signal of each block. Sequences and selectors become `test` blocks, and what they could
//! switch off is wrapped in `enabled`. Each draw is given the `key` that its place gave it.

mod choices;
mod comprehensions;
mod defines;
mod trees;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{NOWHERE, text};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::Operator;
use crate::ir::Level;
use crate::language::design::{Design, Form, Purpose, ScopeId, UnitId, Whose};
use crate::language::nodes::{self, Kind, Meaning, NodeId, Property, Role};
use crate::language::read::ast::{Ast, Entries, ModelFile, Written};

#[derive(Clone, Default)]
struct Surroundings {
    /// What the signals made here are named after.
    stem: Arc<str>,
    /// When control reaches this node, unless it always does.
    gate: Option<Ast>,
    restarts: bool,
    is_in_tree: bool,
    is_sampled: bool,
    /// A first value or a query's input, whose parts cannot be signals.
    is_inline: bool,
}

pub struct Flattener<'a> {
    file: &'a ModelFile,
    design: &'a Design,
    sources: &'a Sources,
    folder: &'a Path,
    signals: Entries,
    taken: FxHashSet<Arc<str>>,
    counts: FxHashMap<Arc<str>, usize>,
    pub made_up: FxHashSet<Arc<str>>,
    /// What stands for each unit of a define that is written out.
    inner: FxHashMap<UnitId, Ast>,
    written_out: FxHashSet<u32>,
    /// The uses of defines whose inner names are read from outside.
    looked_into: FxHashSet<u32>,
    returned: FxHashSet<UnitId>,
    /// What stands for the variable of each open comprehension, by its sequence.
    loop_items: FxHashMap<NodeId, Ast>,
}

pub fn ast(form: Written) -> Ast {
    Ast::new(NOWHERE, form)
}

fn name(name: &str) -> Ast {
    ast(Written::Name(text(name)))
}

fn block(kind: &str, arguments: impl IntoIterator<Item = Ast>) -> Ast {
    let kind = nodes::find(kind).expect("the catalogue has the kinds that are introduced");
    let given = arguments.into_iter().map(Some).chain(std::iter::repeat(None));
    ast(Written::Builtin(kind, given.take(kind.params.len()).collect()))
}

fn operation(left: Ast, operator: Operator, right: Ast) -> Ast {
    ast(Written::Chain(vec![left, right], vec![operator]))
}

fn is_atom(ast: &Ast) -> bool {
    match &ast.form {
        Written::Number(_) | Written::Name(_) | Written::Symbol(_) => true,
        Written::Member(base, _) => is_atom(base),
        Written::Index(base, index) => is_atom(base) && matches!(index.form, Written::Number(_)),
        Written::Vector(all) => {
            all.iter().all(|item| is_atom(item) && !matches!(item.form, Written::Name(_)))
        }
        _ => false,
    }
}

impl<'a> Flattener<'a> {
    pub fn new(
        file: &'a ModelFile,
        design: &'a Design,
        sources: &'a Sources,
        folder: &'a Path,
    ) -> Self {
        let owners = design.owners.iter().flat_map(|owner| design.scope(owner.scope).names.keys());
        let is_within = |mut scope: ScopeId, outer: ScopeId| loop {
            match &design.scope(scope).used {
                _ if scope == outer => return true,
                Some(used) => scope = used.caller,
                None => return false,
            }
        };
        let looks = design.nodes.iter().filter_map(|node| match node.form {
            Form::Read(unit)
                if design.scope(design.unit(unit).scope).used.is_some()
                    && !is_within(node.scope, design.unit(unit).scope) =>
            {
                Some(design.unit(unit).scope)
            }
            _ => None,
        });
        let callers = |scope| {
            std::iter::successors(Some(scope), |&scope| {
                Some(design.scope(scope).used.as_ref()?.caller)
            })
        };
        Self {
            file,
            design,
            sources,
            folder,
            signals: Vec::new(),
            taken: owners.chain(&design.symbols).cloned().collect(),
            counts: FxHashMap::default(),
            made_up: FxHashSet::default(),
            inner: FxHashMap::default(),
            written_out: FxHashSet::default(),
            looked_into: looks.flat_map(callers).map(|scope| scope.0).collect(),
            returned: FxHashSet::default(),
            loop_items: FxHashMap::default(),
        }
    }

    fn refuse(&self, node: NodeId, message: impl Into<String>, hint: &str) -> Diagnostic {
        let node = self.design.node(node);
        self.design.in_context(Diagnostic::error(node.span, message).hint(hint), node.scope)
    }

    /// The signals of the model or of a group, its tree among them.
    pub fn signals(&mut self, level: Level, period: f64) -> Result<Entries> {
        let design = self.design;
        let owner = self.design.owner(level);
        for unit in design.units.iter().filter(|unit| unit.scope == owner.scope) {
            let (Purpose::Signal | Purpose::Tree, Some(node)) = (unit.purpose, unit.node) else {
                continue;
            };
            let context = Surroundings {
                stem: unit.name.text.clone(),
                is_in_tree: unit.purpose == Purpose::Tree,
                ..Surroundings::default()
            };
            if context.is_in_tree {
                self.check_tree(node, period)?;
                // The root is a named node, and so adds its own signal.
                self.node(node, &context)?;
            } else {
                let value = self.node(node, &context)?;
                self.signals.push((unit.name.clone(), value));
            }
        }
        Ok(std::mem::take(&mut self.signals))
    }

    fn shows_state(&self, unit: UnitId) -> bool {
        let node = self.design.unit(unit).node;
        node.and_then(|node| self.design.kind(self.design.bare(node)))
            .is_some_and(|kind| kind.shows_state)
    }

    fn new_name(&mut self, stem: &str) -> Text {
        loop {
            let count = self.counts.entry(stem.into()).and_modify(|count| *count += 1).or_insert(1);
            let new = text(&format!("{stem}_{count}"));
            if self.taken.insert(new.text.clone()) {
                self.made_up.insert(new.text.clone());
                return new;
            }
        }
    }

    /// Makes a signal of a block, and returns its name.
    fn wire(&mut self, value: Ast, context: &Surroundings) -> Ast {
        if context.is_inline || is_atom(&value) {
            return value;
        }
        let new = self.new_name(&context.stem);
        self.signals.push((new.clone(), value));
        ast(Written::Name(new))
    }

    fn input(&mut self, node: NodeId, context: &Surroundings) -> Result<Ast> {
        let value = self.node(node, context)?;
        Ok(self.wire(value, context))
    }

    fn inputs(&mut self, nodes: &[NodeId], context: &Surroundings) -> Result<Vec<Ast>> {
        nodes.iter().map(|&node| self.input(node, context)).collect()
    }

    /// The context of what is reached only where `condition` holds too.
    fn gated(&mut self, context: &Surroundings, condition: Ast) -> Surroundings {
        let gate = context
            .gate
            .clone()
            .map_or(condition.clone(), |outer| operation(outer, Operator::And, condition));
        Surroundings { gate: Some(gate), ..context.clone() }
    }

    /// Wraps a block with state so that it is live, and restarts, as it did where it stood.
    fn stateful(&mut self, mut value: Ast, context: &Surroundings) -> Ast {
        if let Some(gate) = &context.gate {
            value = block(
                "enabled",
                [
                    if context.restarts { ast(Written::Restart(value.into())) } else { value },
                    self.wire(gate.clone(), context),
                ],
            );
        }
        value
    }

    fn read(&self, id: UnitId) -> Ast {
        let unit = self.design.unit(id);
        match (self.inner.get(&id), &self.design.scope(unit.scope).used) {
            (Some(stand_in), _) => stand_in.clone(),
            (None, Some(used)) => {
                ast(Written::Member(self.read(used.unit).into(), unit.name.clone()))
            }
            (None, None) => name(unit.name.as_str()),
        }
    }

    fn node(&mut self, node: NodeId, context: &Surroundings) -> Result<Ast> {
        let design = self.design;
        Ok(ast(match &design.node(node).form {
            Form::Number(number) => Written::Number(*number),
            Form::Symbol(symbol) => Written::Symbol(text(&design.symbols[*symbol])),
            Form::Ambient(ambient) => Written::Name(text(ambient.name())),
            Form::Read(unit) => {
                let is_of_tree = design.unit(design.unit(*unit).root).purpose == Purpose::Tree
                    && design.unit(*unit).purpose.is_named();
                if context.is_in_tree
                    && is_of_tree
                    && !(context.is_sampled
                        || self.returned.contains(unit)
                        || self.shows_state(*unit))
                {
                    return Err(self.refuse(node, "this reads a node before it has returned, which has no form as a block diagram", "put a `delay` around it"));
                }
                return Ok(self.read(*unit));
            }
            Form::Remote(whose, members) => return self.remote(node, *whose, members, context),
            Form::Vector(items) => Written::Vector(self.inputs(items, context)?),
            Form::Comprehension(comprehension) => {
                return self.comprehension(comprehension, context);
            }
            Form::LoopVariable(sequence) => return Ok(self.loop_variable(*sequence)),
            Form::Element(base, at) => Written::Index(
                self.input(*base, context)?.into(),
                ast(Written::Number(*at as f64)).into(),
            ),
            Form::Part(base, elements) if elements.len() == 1 => Written::Index(
                self.input(*base, context)?.into(),
                ast(Written::Number(elements.start as f64)).into(),
            ),
            Form::Index(base, index) => Written::Index(
                self.input(*base, context)?.into(),
                self.input(*index, context)?.into(),
            ),
            Form::Chain(operands, operators) => return self.chain(operands, operators, context),
            Form::Use(kind, arguments) => return self.block(node, kind, arguments, context),
            Form::Instance(scope, inner) => return self.instance(node, *scope, *inner, context),
            Form::Named(unit, inner) => return self.named(*unit, *inner, context),
            Form::Restart(inner) => {
                return self.node(*inner, &Surroundings { restarts: true, ..context.clone() });
            }
            Form::List(all) => Written::List(self.inputs(all, context)?),
            Form::Pairs(ports) => {
                let port = |&(name, value): &(NodeId, NodeId)| {
                    let name = design.text(name).cloned().map_or(Written::Broken, Written::Name);
                    Ok((ast(name), self.input(value, context)?))
                };
                Written::Pairs(ports.iter().map(port).collect::<Result<_>>()?)
            }
            Form::Text(written) => Written::Text(written.clone()),
            _ => {
                return Err(self.refuse(
                    node,
                    "a node's status has no form as a block diagram",
                    "only a tree counts successes and failures",
                ));
            }
        }))
    }

    fn named(&mut self, unit: UnitId, inner: NodeId, context: &Surroundings) -> Result<Ast> {
        let own = match self.read(unit).form {
            Written::Name(own) => own,
            _ => self.new_name(&context.stem),
        };
        let context = Surroundings { stem: own.text.clone(), ..context.clone() };
        let value = self.node(inner, &context)?;
        self.returned.insert(unit);
        if !context.is_in_tree || self.shows_state(unit) {
            self.signals.push((own.clone(), value));
            return Ok(ast(Written::Name(own)));
        }
        // A name in a tree keeps what its node last returned.
        let value = self.wire(value, &context);
        let kept = self
            .stateful(block("hold", [value.clone()]), &Surroundings { restarts: false, ..context });
        self.signals.push((own, kept));
        Ok(value)
    }

    fn remote(
        &mut self,
        node: NodeId,
        whose: Whose,
        members: &[(crate::ir::Group, NodeId)],
        context: &Surroundings,
    ) -> Result<Ast> {
        let design = self.design;
        let (group, read) = members[0];
        let is_reduced = || {
            design
                .reduced
                .keys()
                .any(|&input| (design.node(input).first.0..=input.0).contains(&node.0))
        };
        let base = match whose {
            Whose::Other if !is_reduced() => name("other"),
            Whose::At(index) => ast(Written::Index(
                name(design.group_name(group)).into(),
                self.input(index, context)?.into(),
            )),
            _ => name(design.group_name(group)),
        };
        fn under(base: Ast, path: Ast) -> Ast {
            ast(match path.form {
                Written::Name(name) => Written::Member(base.into(), name),
                Written::Member(inner, name) => Written::Member(under(base, *inner).into(), name),
                Written::Index(inner, index) => Written::Index(under(base, *inner).into(), index),
                other => other,
            })
        }
        Ok(under(
            base,
            self.node(read, &Surroundings { is_inline: true, ..Surroundings::default() })?,
        ))
    }

    fn chain(
        &mut self,
        operands: &[NodeId],
        operators: &[Operator],
        context: &Surroundings,
    ) -> Result<Ast> {
        let inputs = self.inputs(operands, context)?;
        let all_are = |wanted: &[Operator]| {
            !context.is_inline && operators.iter().all(|operator| wanted.contains(operator))
        };
        if all_are(&[Operator::Add, Operator::Subtract]) {
            let signs = std::iter::once(&Operator::Add).chain(operators);
            let signed = |(input, sign): (Ast, &Operator)| match input.form {
                Written::Number(number) if *sign == Operator::Subtract => {
                    ast(Written::Number(-number))
                }
                _ if *sign == Operator::Subtract => self.wire(block("negator", [input]), context),
                _ => input,
            };
            return Ok(block(
                "adder",
                [ast(Written::List(inputs.into_iter().zip(signs).map(signed).collect()))],
            ));
        }
        if all_are(&[Operator::Multiply]) {
            return Ok(block("multiplier", [ast(Written::List(inputs))]));
        }
        if context.is_inline
            || operators[0].rank() == crate::foundation::syntax::expression::Rank::Comparison
        {
            return Ok(ast(Written::Chain(inputs, operators.to_vec())));
        }
        // Multiplying by an inverter would round twice, so a division stays one.
        let mut inputs = inputs.into_iter();
        let zero = ast(Written::Number(0.0));
        let first = inputs.next().unwrap_or(zero);
        Ok(inputs.zip(operators).fold(first, |left, (right, &operator)| {
            match (self.wire(left, context), operator) {
                (left, Operator::Multiply) => {
                    block("multiplier", [ast(Written::List(vec![left, right]))])
                }
                (left, _) => operation(left, operator, right),
            }
        }))
    }

    fn block(
        &mut self,
        node: NodeId,
        kind: &'static Kind,
        arguments: &[Option<NodeId>],
        context: &Surroundings,
    ) -> Result<Ast> {
        let design = self.design;
        match *arguments {
            _ if kind.is_ordered() && !context.is_inline => {
                return self.tests(
                    design.children(node),
                    kind.has(Property::StopsAtFailure),
                    context,
                );
            }
            _ if kind.has(Property::ChoosesByKey) => return self.switch(kind, arguments, context),
            [Some(input)] if kind.has(Property::IsIdentity) => return self.node(input, context),
            [Some(input), Some(when)] if kind.has(Property::GatesInput) => {
                let when = self.input(when, context)?;
                let inner = self.gated(context, when);
                return self.node(input, &inner);
            }
            _ => {}
        }
        let mut given = Vec::new();
        for (param, argument) in kind.params.iter().zip(arguments) {
            let is_reduced = argument.is_some_and(|argument| {
                design.reduced.contains_key(&argument)
                    || design.reduced.contains_key(&NodeId(argument.0.wrapping_sub(1)))
                        && param.role == Role::Inputs
            });
            let is_inline = context.is_inline
                || is_reduced
                || kind.has(Property::HasOwnRate)
                || param.meaning == Meaning::Size
                || matches!(
                    param.role,
                    Role::First
                        | Role::Pair
                        | Role::Text
                        | Role::Texts
                        | Role::Groups
                        | Role::Ports
                );
            let inner = Surroundings {
                is_inline,
                is_sampled: context.is_sampled || param.role == Role::Sampled,
                ..context.clone()
            };
            given.push(match argument.map(|argument| (argument, &design.node(argument).form)) {
                Some((_, Form::Text(file))) if param.meaning == Meaning::Path => {
                    Some(ast(Written::Text(self.moved(file))))
                }
                Some((list, Form::List(_) | Form::Pairs(_))) => Some(self.node(list, &inner)?),
                Some((argument, _)) => Some(self.input(argument, &inner)?),
                None => (param.meaning == Meaning::StreamKey)
                    .then(|| ast(Written::Number(design.stream(node)))),
            });
        }
        let value = ast(Written::Builtin(kind, given));
        Ok(if kind.has_state { self.stateful(value, context) } else { value })
    }

    /// A file's name as seen from the folder of the result.
    pub fn moved(&self, file: &Text) -> Text {
        text(
            &super::relative(&self.sources.locate(file.span, file.as_str()), self.folder)
                .to_string_lossy(),
        )
    }
}
