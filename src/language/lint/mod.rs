//! Warnings of mistakes that leave a model able to run.

mod btcpp;

use rustc_hash::FxHashSet;

use super::design::{Design, Form, Purpose, Status, UnitId};
use super::read::ast::Key;
use crate::foundation::diagnostic::{Diagnostic, Report, nearest};
use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::language::nodes::{Meaning, NodeId, PRIORITY, Property, Role, Runs};

/// A host can write variables itself.
pub fn lint(design: &Design, has_host: bool, report: &mut Report) {
    let mut linter = Linter { design, report };
    let nodes = || (0..design.nodes.len() as u32).map(NodeId);
    let written = design.written_by(nodes());
    for node in nodes() {
        linter.unreachable_child(node);
        linter.arithmetic_for_not(node);
        linter.unreachable_states(node);
        linter.unread_priority(node);
        linter.redrawn_argument(node);
        linter.library_traps(node);
        linter.ports_read_too_early(node, &written);
    }
    if !has_host {
        linter.unwritten_variables(nodes, &written);
    }
    linter.misspelt_overrides();
    linter.unassigned_symbols(nodes);
}

/// Gives those warnings that may be the cause of an error in lowering.
pub fn explain_refusal(design: &Design, report: &mut Report) {
    let mut linter = Linter { design, report };
    (0..design.nodes.len() as u32).for_each(|node| linter.arithmetic_for_not(NodeId(node)));
}

struct Linter<'a> {
    design: &'a Design,
    report: &'a mut Report,
}

impl Linter<'_> {
    fn warn(&mut self, node: NodeId, message: String, hint: &str) {
        let node = self.design.node(node);
        if node.span.source != 0 {
            self.report.add(
                self.design
                    .in_context(Diagnostic::warning(node.span, message).hint(hint), node.scope),
            );
        }
    }

    fn has_priority(&self, node: NodeId) -> bool {
        self.design.kind(node).is_some_and(|kind| kind.is(&PRIORITY))
    }

    fn unreachable_child(&mut self, node: NodeId) {
        let Some(kind) = self.design.kind(node).filter(|kind| kind.is_ordered()) else { return };
        let is_sequence = kind.has(Property::StopsAtFailure);
        let children = self.design.children(node);
        let blocks = |pair: &&[NodeId]| {
            let (can_succeed, can_fail) = self.design.possible_ends(pair[0]);
            !if is_sequence { can_succeed } else { can_fail }
        };
        if !children.iter().any(|&child| self.has_priority(child))
            && let Some(pair) = children.windows(2).find(blocks)
        {
            let parent = kind.name;
            let end = if is_sequence { "succeeds" } else { "fails" };
            let message = format!(
                "this child can never be reached: the one before it in the {parent} never {end}"
            );
            self.warn(
                pair[1],
                message,
                "move it ahead of that one, or give that one a condition or an `until`",
            );
        }
    }

    /// Whether a node is written as a condition, or reads a name that is.
    fn is_condition(&self, node: NodeId) -> bool {
        let design = self.design;
        let mut node = design.bare(node);
        // Signals may read each other in a circle.
        for _ in 0..DEEPEST {
            node = match &design.node(node).form {
                Form::Chain(_, operators) => return operators[0].rank() < Rank::Sum,
                Form::Status(_, status) => return *status == Status::Running,
                Form::Instance(_, inner) | Form::Named(_, inner) | Form::Restart(inner) => *inner,
                Form::Read(unit) => match (design.unit(*unit).purpose, design.unit(*unit).node) {
                    (Purpose::Signal | Purpose::Argument | Purpose::Named, Some(source)) => source,
                    _ => return false,
                },
                Form::Use(kind, _) if kind.is_ordered() => match design.children(node).pop() {
                    Some(last) => last,
                    None => return false,
                },
                Form::Use(kind, arguments)
                    if kind.has(Property::Holds) || kind.has(Property::IsIdentity) =>
                {
                    let Some(input) = arguments[0] else { return false };
                    input
                }
                Form::Use(kind, _) => return kind.has(Property::GivesTruth),
                _ => return false,
            };
        }
        false
    }

    /// Warns of `inverter` or `negator` where `not` is meant.
    fn arithmetic_for_not(&mut self, node: NodeId) {
        let design = self.design;
        let input_of = |node: NodeId| {
            let input =
                design.has(node, Property::SoundsLikeNot).then(|| design.arguments(node)[0])??;
            // A decorator's child may be written as a list of one, which here is a vector.
            match &design.node(input).form {
                Form::Vector(items) if items.len() == 1 => Some(items[0]),
                _ => Some(input),
            }
        };
        let hint = "to swap success and failure, write `not`";
        if design.has(node, Property::IsReciprocal)
            && input_of(node).is_some_and(|input| self.is_condition(input))
        {
            let message = "`inverter` is `1 / input`, so around a condition it is 1 or infinite, and never fails";
            self.warn(node, message.into(), hint);
        }
        // Where the result decides whether a sibling is ticked, a flag can only be meant as a condition.
        if !design.kind(node).is_some_and(|kind| kind.is_ordered()) {
            return;
        }
        let mut children = design.children(node);
        children.pop();
        for child in children.into_iter().map(|child| design.bare(child)) {
            let Some(input) = input_of(child) else { continue };
            let is_flag = matches!(design.node(input).form, Form::Read(unit)
                if matches!(design.unit(unit).purpose, Purpose::Variable | Purpose::Command));
            if design.has(child, Property::IsReciprocal) {
                if is_flag {
                    self.warn(child, "`inverter` is `1 / input`, so it never fails".into(), hint);
                }
            } else if self.is_condition(input) {
                let message =
                    "the negative of a condition succeeds exactly when that condition does";
                self.warn(child, message.into(), hint);
            }
        }
    }

    fn unreachable_states(&mut self, node: NodeId) {
        let design = self.design;
        let text = |node: NodeId| Some(design.text(node)?.as_str().trim_matches('\''));
        let Some(list) = design
            .pairs_as(node, Role::States)
            .next()
            .map(|_| design.arguments_as(node, Role::Transitions))
        else {
            return;
        };
        let transitions = list.into_iter().flat_map(|list| design.list(list)).copied();
        let entered: FxHashSet<_> = transitions
            .chain([node])
            .flat_map(|node| design.arguments_as(node, Role::Text).into_iter().take(1))
            .filter_map(text)
            .collect();
        for (name, _) in design
            .pairs_as(node, Role::States)
            .filter(|state| text(state.0).is_some_and(|name| !entered.contains(name)))
        {
            self.warn(
                name,
                "this state can never be reached".into(),
                "add a transition to it, or remove it",
            );
        }
    }

    /// A param that nothing reads, whose name is near that of one in a file that this one extends.
    fn misspelt_overrides(&mut self) {
        let design = self.design;
        let params: Vec<_> =
            design.unit_ids().filter(|&id| design.unit(id).purpose == Purpose::Param).collect();
        let source = |id: UnitId| design.unit(id).name.span.source;
        let read: FxHashSet<_> = design
            .nodes
            .iter()
            .filter_map(|node| if let Form::Read(unit) = node.form { Some(unit) } else { None })
            .collect();
        for &id in params.iter().filter(|id| !read.contains(id)).take(50) {
            let name = &design.unit(id).name;
            let others = params.iter().filter(|&&other| source(other) > source(id));
            if let Some(near) =
                nearest(name.as_str(), others.map(|&other| design.unit(other).name.as_str()))
            {
                self.report.add(
                    Diagnostic::warning(name.span, format!("nothing reads `{}`", name.text))
                        .hint(format!("did you mean `{near}`?")),
                );
            }
        }
    }

    fn unread_priority(&mut self, node: NodeId) {
        if !self.design.kind(node).is_some_and(|kind| kind.is_ordered()) {
            for child in self.design.children(node) {
                if self.has_priority(child) {
                    self.warn(
                        child,
                        "this `priority` has no effect".into(),
                        "it orders the children of a `selector` or a `sequence`",
                    );
                }
            }
        }
    }

    fn redrawn_argument(&mut self, node: NodeId) {
        let design = self.design;
        if !design.node(node).can_run {
            return;
        }
        let arguments: Vec<_> = match &design.node(node).form {
            Form::Instance(scope, _)
                if design.scope(*scope).used.as_ref().is_some_and(|used| !used.is_goal) =>
            {
                let units = design.scope(*scope).used.iter().flat_map(|used| &used.units).copied();
                let arguments =
                    units.filter(|&unit| design.unit(unit).purpose == Purpose::Argument);
                arguments
                    .filter(|&unit| !self.is_read_once(node, unit))
                    .filter_map(|unit| design.unit(unit).node)
                    .collect()
            }
            Form::Use(kind, _) if kind.runs == Runs::ByItself => {
                design.pairs_as(node, Role::Assignments).map(|pair| pair.1).collect()
            }
            _ => return,
        };
        // Noise on a running action's output is meant to change.
        let is_draw = |&node: &NodeId| {
            design.kind(node).is_some_and(|kind| kind.draws && !kind.has(Property::IsNoise))
        };
        for argument in arguments {
            let is_held = design.has(argument, Property::Holds);
            if let Some(draw) = design.subtree(argument).find(is_draw).filter(|_| !is_held) {
                let message =
                    "this random value is drawn again on every tick while the action is running";
                self.warn(
                    draw,
                    message.into(),
                    "draw it once into a variable, with `on_start` or a `set` before the action",
                );
            }
        }
    }

    /// Whether a define reads an argument only when a node starts or ends.
    fn is_read_once(&self, instance: NodeId, argument: UnitId) -> bool {
        let design = self.design;
        let reads = |root: NodeId| {
            design
                .subtree(root)
                .filter(
                    |&node| matches!(design.node(node).form, Form::Read(unit) if unit == argument),
                )
                .count()
        };
        let at_start = design.subtree(instance).flat_map(|node| match &design.node(node).form {
            Form::Use(kind, _) if kind.is_option() || kind.has(Property::AssignsOnce) => {
                design.arguments_as(node, Role::Assignments)
            }
            Form::Use(kind, arguments) if kind.tick.is_some() => kind
                .params
                .iter()
                .zip(arguments)
                .filter(|(param, _)| param.meaning == Meaning::ReadAtStart)
                .filter_map(|(_, &argument)| argument)
                .collect(),
            _ => Vec::new(),
        });
        at_start.map(reads).sum::<usize>() == reads(instance)
    }

    fn unwritten_variables<I: Iterator<Item = NodeId>>(
        &mut self,
        nodes: impl Fn() -> I,
        written: &FxHashSet<UnitId>,
    ) {
        let design = self.design;
        let aliases = design.aliases.iter().collect::<FxHashSet<_>>();
        // A port that its mock ignores is no read.
        let mut is_only_lent = rustc_hash::FxHashMap::default();
        for node in nodes() {
            if let Form::Read(unit) = design.node(node).form {
                *is_only_lent.entry(unit).or_insert(true) &= aliases.contains(&node);
            }
        }
        for id in design
            .unit_ids()
            .filter(|id| !written.contains(id) && is_only_lent.get(id) != Some(&true))
        {
            let unit = design.unit(id);
            let is_undeclared = design.is_undeclared(id);
            let (name, hint) = match (unit.purpose, unit.name.as_str().rsplit_once(Key::SEPARATOR))
            {
                (_, Some((_, plain))) if is_undeclared => (
                    plain,
                    "a subtree has a blackboard of its own: remap the key where the subtree is called",
                ),
                (_, None) if is_undeclared => (
                    unit.name.as_str(),
                    "declare it under `params` or `signals`, or have a node write it",
                ),
                (Purpose::Variable | Purpose::Command, None) => {
                    (unit.name.as_str(), "assign to it in a tree, or move it to `params`")
                }
                _ => continue,
            };
            let others = design
                .units
                .iter()
                .map(|other| other.name.as_str())
                .filter(|other| is_undeclared && *other != name && !self.report.is_full());
            let hint = nearest(name, others.take(2000))
                .map_or(hint.to_owned(), |near| format!("did you mean `{near}`? Otherwise {hint}"));
            self.report.add(
                Diagnostic::warning(
                    unit.name.span,
                    format!("nothing writes `{name}`, so it keeps its first value"),
                )
                .hint(hint),
            );
        }
    }

    fn unassigned_symbols<I: Iterator<Item = NodeId>>(&mut self, nodes: impl Fn() -> I) {
        let design = self.design;
        let compared = nodes().flat_map(|node| match &design.node(node).form {
            Form::Chain(operands, operators)
                if matches!(operators[0], Operator::Equal | Operator::NotEqual) =>
            {
                operands.clone()
            }
            _ => design.pairs_as(node, Role::Cases).map(|pair| pair.0).collect(),
        });
        let symbol = |node: NodeId| {
            if let Form::Symbol(symbol) = design.node(node).form { Some(symbol) } else { None }
        };
        let compared: indexmap::IndexSet<_> =
            compared.filter(|&node| symbol(node).is_some()).collect();
        let states =
            nodes().flat_map(|node| design.pairs_as(node, Role::States)).filter_map(|pair| {
                match &design.node(pair.0).form {
                    Form::Text(name) => design.symbols.get_index_of(name.as_str()),
                    _ => None,
                }
            });
        let mut given: FxHashSet<_> = nodes()
            .filter(|node| !compared.contains(node))
            .filter_map(symbol)
            .chain(states)
            .chain([0])
            .collect();
        for node in compared {
            if let Some(symbol) = symbol(node).filter(|&symbol| given.insert(symbol)) {
                let message = format!(
                    "`{}` is compared here, but nothing is ever given that symbol",
                    design.symbols[symbol]
                );
                self.warn(node, message, "check its spelling, or assign it somewhere");
            }
        }
    }
}
