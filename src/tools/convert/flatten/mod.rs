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
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::ir::{Group, Level};
use crate::language::design::{Design, Form, Purpose, ScopeId, UnitId, Whose};
use crate::language::nodes::{self, Kind, Meaning, NodeId, Param, Property, Role};
use crate::language::read::ast::{Ast, Entries, ModelFile, Written};

/// Where a node stands.
#[derive(Clone, Default)]
struct Context {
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

impl Context {
    /// That of what is reached only where `condition` holds too.
    fn gated(&self, condition: Ast) -> Self {
        let gate = match self.gate.clone() {
            Some(outer) => operation(outer, Operator::And, condition),
            None => condition,
        };
        Self { gate: Some(gate), ..self.clone() }
    }

    fn inline(&self) -> Self {
        Self { is_inline: true, ..self.clone() }
    }
}

pub struct Flattener<'a> {
    file: &'a ModelFile,
    design: &'a Design,
    sources: &'a Sources,
    folder: &'a Path,
    signals: Entries,
    /// The names that are in use, and how many were made of each stem.
    taken: FxHashSet<Arc<str>>,
    counts: FxHashMap<Arc<str>, usize>,
    pub made_up: FxHashSet<Arc<str>>,
    /// What stands for each unit of a define that is written out.
    inner: FxHashMap<UnitId, Ast>,
    /// The scopes of those uses of defines.
    written_out: FxHashSet<u32>,
    /// The uses of defines whose inner names are read from outside.
    looked_into: FxHashSet<u32>,
    /// The named nodes that come before the present one in its tree.
    returned: FxHashSet<UnitId>,
    /// What stands for the variable of each open comprehension, by its sequence.
    loop_items: FxHashMap<NodeId, Ast>,
    /// The tree is left to its caller, who gives its named nodes their statuses.
    leaves_tree: bool,
}

pub fn ast(form: Written) -> Ast {
    Ast::new(NOWHERE, form)
}

fn name(name: &str) -> Ast {
    ast(Written::Name(text(name)))
}

fn number(number: f64) -> Ast {
    ast(Written::Number(number))
}

fn indexed(base: Ast, index: usize) -> Ast {
    ast(Written::Index(base.into(), number(index as f64).into()))
}

/// A block whose one argument is a list of inputs.
fn block_of_all(kind: &str, inputs: Vec<Ast>) -> Ast {
    block(kind, [ast(Written::List(inputs))])
}

fn block(kind: &str, arguments: impl IntoIterator<Item = Ast>) -> Ast {
    let kind = nodes::find(kind).expect("the catalogue has the kinds that are introduced");
    let given = arguments.into_iter().map(Some).chain(std::iter::repeat(None));
    ast(Written::Builtin(kind, given.take(kind.params.len()).collect()))
}

fn operation(left: Ast, operator: Operator, right: Ast) -> Ast {
    ast(Written::Chain(vec![left, right], vec![operator]))
}

/// Whether it is too simple to be worth a signal.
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

/// A name with its members and indices, as read of `base`.
fn under(base: Ast, path: Ast) -> Ast {
    ast(match path.form {
        Written::Name(name) => Written::Member(base.into(), name),
        Written::Member(inner, name) => Written::Member(under(base, *inner).into(), name),
        Written::Index(inner, index) => Written::Index(under(base, *inner).into(), index),
        other => other,
    })
}

/// A scope, the one in which its define is used, and so on outward.
fn callers(design: &Design, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
    std::iter::successors(Some(scope), |&scope| Some(design.scope(scope).used.as_ref()?.caller))
}

/// The uses of defines whose inner names are read from outside, and the uses around those.
fn looked_into(design: &Design) -> FxHashSet<u32> {
    let mut scopes = FxHashSet::default();
    for node in &design.nodes {
        let Form::Read(unit) = node.form else { continue };
        let home = design.unit(unit).scope;
        let is_in_define = design.scope(home).used.is_some();
        if is_in_define && !callers(design, node.scope).any(|scope| scope == home) {
            scopes.extend(callers(design, home).map(|scope| scope.0));
        }
    }
    scopes
}

impl<'a> Flattener<'a> {
    pub fn new(
        file: &'a ModelFile,
        design: &'a Design,
        sources: &'a Sources,
        folder: &'a Path,
    ) -> Self {
        let owners = design.owners.iter().flat_map(|owner| design.scope(owner.scope).names.keys());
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
            looked_into: looked_into(design),
            returned: FxHashSet::default(),
            loop_items: FxHashMap::default(),
            leaves_tree: false,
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
            let context = Context {
                stem: unit.name.text.clone(),
                is_in_tree: unit.purpose == Purpose::Tree,
                ..Context::default()
            };
            if context.is_in_tree && self.leaves_tree {
                continue;
            } else if context.is_in_tree {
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

    pub fn new_name(&mut self, stem: &str) -> Text {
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
    fn wire(&mut self, value: Ast, context: &Context) -> Ast {
        if context.is_inline || is_atom(&value) {
            return value;
        }
        let new = self.new_name(&context.stem);
        self.signals.push((new.clone(), value));
        ast(Written::Name(new))
    }

    fn input(&mut self, node: NodeId, context: &Context) -> Result<Ast> {
        let value = self.node(node, context)?;
        Ok(self.wire(value, context))
    }

    fn inputs(&mut self, nodes: &[NodeId], context: &Context) -> Result<Vec<Ast>> {
        nodes.iter().map(|&node| self.input(node, context)).collect()
    }

    /// Wraps a block with state so that it is live, and restarts, as it did where it stood.
    fn stateful(&mut self, mut value: Ast, context: &Context) -> Ast {
        let Some(gate) = &context.gate else { return value };
        if context.restarts {
            value = ast(Written::Restart(value.into()));
        }
        block("enabled", [value, self.wire(gate.clone(), context)])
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

    /// A tree that reads one of its nodes before that has returned gets the value of the last tick.
    fn check_read(&self, node: NodeId, unit: UnitId, context: &Context) -> Result<()> {
        let design = self.design;
        let is_of_tree = design.unit(unit).purpose.is_named()
            && design.unit(design.unit(unit).root).purpose == Purpose::Tree;
        let is_current =
            context.is_sampled || self.returned.contains(&unit) || self.shows_state(unit);
        if context.is_in_tree && is_of_tree && !is_current {
            let message =
                "this reads a node before it has returned, which has no form as a block diagram";
            return Err(self.refuse(node, message, "put a `delay` around it"));
        }
        Ok(())
    }

    fn ports(&mut self, ports: &[(NodeId, NodeId)], context: &Context) -> Result<Ast> {
        let mut pairs = Vec::new();
        for &(name, value) in ports {
            let name = self.design.text(name).cloned().map_or(Written::Broken, Written::Name);
            pairs.push((ast(name), self.input(value, context)?));
        }
        Ok(ast(Written::Pairs(pairs)))
    }

    /// A node as one block, whose inputs have become signals.
    fn node(&mut self, node: NodeId, context: &Context) -> Result<Ast> {
        let design = self.design;
        Ok(match &design.node(node).form {
            Form::Number(value) => number(*value),
            Form::Symbol(symbol) => ast(Written::Symbol(text(&design.symbols[*symbol]))),
            Form::Text(written) => ast(Written::Text(written.clone())),
            Form::Ambient(ambient) => name(ambient.name()),
            Form::Read(unit) => {
                self.check_read(node, *unit, context)?;
                self.read(*unit)
            }
            Form::Remote(whose, members) => self.remote(node, *whose, members, context)?,
            Form::Vector(items) => ast(Written::Vector(self.inputs(items, context)?)),
            Form::List(items) => ast(Written::List(self.inputs(items, context)?)),
            Form::Pairs(ports) => self.ports(ports, context)?,
            Form::Comprehension(comprehension) => self.comprehension(comprehension, context)?,
            Form::LoopVariable { sequence, .. } => self.loop_variable(*sequence),
            Form::Element(base, at) => indexed(self.input(*base, context)?, *at),
            Form::Part(base, elements) if elements.len() == 1 => {
                indexed(self.input(*base, context)?, elements.start)
            }
            Form::Index(base, index) => {
                let base = self.input(*base, context)?;
                ast(Written::Index(base.into(), self.input(*index, context)?.into()))
            }
            Form::Chain(operands, operators) => self.chain(operands, operators, context)?,
            Form::Use(kind, arguments) => self.block(node, kind, arguments, context)?,
            Form::Instance(scope, inner) => self.instance(node, *scope, *inner, context)?,
            Form::Named(unit, inner) => self.named(*unit, *inner, context)?,
            Form::Restart(inner) => {
                self.node(*inner, &Context { restarts: true, ..context.clone() })?
            }
            Form::Status(..) if self.leaves_tree => {
                name(self.sources.written(design.node(node).span))
            }
            _ => {
                let message = "a node's status has no form as a block diagram";
                return Err(self.refuse(
                    node,
                    message,
                    "only a tree counts successes and failures",
                ));
            }
        })
    }

    fn named(&mut self, unit: UnitId, inner: NodeId, context: &Context) -> Result<Ast> {
        let own = match self.read(unit).form {
            Written::Name(own) => own,
            _ => self.new_name(&context.stem),
        };
        let context = Context { stem: own.text.clone(), ..context.clone() };
        let value = self.node(inner, &context)?;
        self.returned.insert(unit);
        if !context.is_in_tree || self.shows_state(unit) {
            self.signals.push((own.clone(), value));
            return Ok(ast(Written::Name(own)));
        }
        // A name in a tree keeps what its node last returned.
        let value = self.wire(value, &context);
        let kept =
            self.stateful(block("hold", [value.clone()]), &Context { restarts: false, ..context });
        self.signals.push((own, kept));
        Ok(value)
    }

    fn remote(
        &mut self,
        node: NodeId,
        whose: Whose,
        members: &[(Group, NodeId)],
        context: &Context,
    ) -> Result<Ast> {
        let design = self.design;
        let (group, read) = members[0];
        let is_around = |input: &NodeId| (design.node(*input).first.0..=input.0).contains(&node.0);
        let group = name(design.group_name(group));
        let base = match whose {
            Whose::Other if !design.reduced.keys().any(is_around) => name("other"),
            Whose::At(index) => {
                ast(Written::Index(group.into(), self.input(index, context)?.into()))
            }
            _ => group,
        };
        Ok(under(base, self.node(read, &Context::default().inline())?))
    }

    fn sum(&mut self, inputs: Vec<Ast>, operators: &[Operator], context: &Context) -> Ast {
        let mut terms = Vec::new();
        for (at, input) in inputs.into_iter().enumerate() {
            let is_subtracted = at > 0 && operators[at - 1] == Operator::Subtract;
            terms.push(match input.form {
                Written::Number(value) if is_subtracted => number(-value),
                _ if is_subtracted => self.wire(block("negator", [input]), context),
                _ => input,
            });
        }
        block_of_all("adder", terms)
    }

    fn chain(
        &mut self,
        operands: &[NodeId],
        operators: &[Operator],
        context: &Context,
    ) -> Result<Ast> {
        let inputs = self.inputs(operands, context)?;
        if context.is_inline || operators[0].rank() == Rank::Comparison {
            return Ok(ast(Written::Chain(inputs, operators.to_vec())));
        }
        if operators.iter().all(|operator| matches!(operator, Operator::Add | Operator::Subtract)) {
            return Ok(self.sum(inputs, operators, context));
        }
        if operators.iter().all(|&operator| operator == Operator::Multiply) {
            return Ok(block_of_all("multiplier", inputs));
        }
        // Multiplying by an inverter would round twice, so a division stays one.
        let mut inputs = inputs.into_iter();
        let mut result = inputs.next().expect("a chain has operands");
        for (right, &operator) in inputs.zip(operators) {
            let left = self.wire(result, context);
            result = match operator {
                Operator::Multiply => block_of_all("multiplier", vec![left, right]),
                _ => operation(left, operator, right),
            };
        }
        Ok(result)
    }

    /// Whether an argument is reduced over a group, as in `sum(crowd.mass)`.
    fn is_reduced(&self, param: &Param, argument: NodeId) -> bool {
        // The last item of a list is numbered just before the list.
        let last_item = NodeId(argument.0.wrapping_sub(1));
        self.design.reduced.contains_key(&argument)
            || (param.role == Role::Inputs && self.design.reduced.contains_key(&last_item))
    }

    fn argument(
        &mut self,
        kind: &Kind,
        param: &Param,
        argument: NodeId,
        context: &Context,
    ) -> Result<Ast> {
        use Role::{First, Groups, Pair, Ports, Text, Texts};
        let is_inline = context.is_inline
            || self.is_reduced(param, argument)
            || kind.has(Property::HasOwnRate)
            || param.meaning == Meaning::Size
            || matches!(param.role, First | Pair | Text | Texts | Groups | Ports);
        let is_sampled = context.is_sampled || param.role == Role::Sampled;
        let inner = Context { is_inline, is_sampled, ..context.clone() };
        match &self.design.node(argument).form {
            Form::Text(file) if param.meaning == Meaning::Path => {
                Ok(ast(Written::Text(self.moved(file))))
            }
            Form::List(_) | Form::Pairs(_) => self.node(argument, &inner),
            _ => self.input(argument, &inner),
        }
    }

    fn block(
        &mut self,
        node: NodeId,
        kind: &'static Kind,
        arguments: &[Option<NodeId>],
        context: &Context,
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
                return self.node(input, &context.gated(when));
            }
            _ => {}
        }
        let mut given = Vec::new();
        for (param, argument) in kind.params.iter().zip(arguments) {
            given.push(match argument {
                Some(argument) => Some(self.argument(kind, param, *argument, context)?),
                None if param.meaning == Meaning::StreamKey => Some(number(design.stream(node))),
                None => None,
            });
        }
        let value = ast(Written::Builtin(kind, given));
        Ok(if kind.has_state { self.stateful(value, context) } else { value })
    }

    /// A file's name as seen from the folder of the result.
    pub fn moved(&self, file: &Text) -> Text {
        let path = self.sources.locate(file.span, file.as_str());
        text(&super::relative(&path, self.folder).to_string_lossy())
    }
}
