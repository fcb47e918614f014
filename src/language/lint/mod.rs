//! Warnings of mistakes that leave a model able to run.

mod btcpp;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::design::{Design, Form, Purpose, Status, UnitId};
use super::read::ast::Key;
use crate::foundation::diagnostic::{Diagnostic, Report, nearest};
use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::language::nodes::{Meaning, NodeId, PRIORITY, Property, Role, Runs};

/// Looking for a near name takes time, so only this many params, and other names, are tried.
const MOST_UNREAD_PARAMS: usize = 50;
const MOST_CANDIDATES: usize = 2000;
/// The symbol that every variable holds at first.
const NO_SYMBOL: usize = 0;

fn all_nodes(design: &Design) -> impl Iterator<Item = NodeId> + use<> {
    (0..design.nodes.len() as u32).map(NodeId)
}

/// A host can write variables itself.
pub fn lint(design: &Design, has_host: bool, report: &mut Report) {
    let mut linter = Linter { design, report };
    let written = design.written_by(all_nodes(design));
    for node in all_nodes(design) {
        linter.unreachable_child(node);
        linter.arithmetic_for_not(node);
        linter.unreachable_states(node);
        linter.unread_priority(node);
        linter.redrawn_argument(node);
        linter.library_traps(node);
        linter.ports_read_too_early(node, &written);
    }
    if !has_host {
        linter.unwritten_variables(&written);
    }
    linter.misspelt_overrides();
    linter.unassigned_symbols();
}

/// Gives those warnings that may be the cause of an error in lowering.
pub fn explain_refusal(design: &Design, report: &mut Report) {
    let mut linter = Linter { design, report };
    for node in all_nodes(design) {
        linter.arithmetic_for_not(node);
    }
}

struct Linter<'a> {
    design: &'a Design,
    report: &'a mut Report,
}

impl Linter<'_> {
    /// Nothing is said of a node in the prelude, which is the first source.
    fn warn(&mut self, node: NodeId, message: impl Into<String>, hint: &str) {
        let node = self.design.node(node);
        if node.span.source != 0 {
            let warning = Diagnostic::warning(node.span, message).hint(hint);
            self.report.add(self.design.in_context(warning, node.scope));
        }
    }

    fn has_priority(&self, node: NodeId) -> bool {
        self.design.kind(node).is_some_and(|kind| kind.is(&PRIORITY))
    }

    fn is_ordered(&self, node: NodeId) -> bool {
        self.design.kind(node).is_some_and(|kind| kind.is_ordered())
    }

    fn unreachable_child(&mut self, node: NodeId) {
        let Some(kind) = self.design.kind(node).filter(|kind| kind.is_ordered()) else { return };
        let children = self.design.children(node);
        if children.iter().any(|&child| self.has_priority(child)) {
            return;
        }
        let is_sequence = kind.has(Property::StopsAtFailure);
        let never_goes_on = |child: NodeId| {
            let (can_succeed, can_fail) = self.design.possible_ends(child);
            if is_sequence { !can_succeed } else { !can_fail }
        };
        if let Some(pair) = children.windows(2).find(|pair| never_goes_on(pair[0])) {
            let parent = kind.name;
            let end = if is_sequence { "succeeds" } else { "fails" };
            let message = format!(
                "this child can never be reached: the one before it in the {parent} never {end}"
            );
            let hint = "move it ahead of that one, or give that one a condition or an `until`";
            self.warn(pair[1], message, hint);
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

    /// The input of an `inverter` or a `negator`.
    fn inverted_input(&self, node: NodeId) -> Option<NodeId> {
        if !self.design.has(node, Property::SoundsLikeNot) {
            return None;
        }
        let input = self.design.arguments(node)[0]?;
        // A decorator's child may be written as a list of one, which here is a vector.
        match &self.design.node(input).form {
            Form::Vector(items) if items.len() == 1 => Some(items[0]),
            _ => Some(input),
        }
    }

    /// Warns of `inverter` or `negator` where `not` is meant.
    fn arithmetic_for_not(&mut self, node: NodeId) {
        let design = self.design;
        let hint = "to swap success and failure, write `not`";
        if design.has(node, Property::IsReciprocal)
            && self.inverted_input(node).is_some_and(|input| self.is_condition(input))
        {
            let message = "`inverter` is `1 / input`, so around a condition it is 1 or infinite, \
                           and never fails";
            self.warn(node, message, hint);
        }
        // Where the result decides whether a sibling is ticked, a flag can only be meant as a condition.
        if !self.is_ordered(node) {
            return;
        }
        let mut children = design.children(node);
        children.pop();
        for child in children.into_iter().map(|child| design.bare(child)) {
            let Some(input) = self.inverted_input(child) else { continue };
            let is_flag = matches!(design.node(input).form, Form::Read(unit)
                if matches!(design.unit(unit).purpose, Purpose::Variable | Purpose::Command));
            if design.has(child, Property::IsReciprocal) {
                if is_flag {
                    self.warn(child, "`inverter` is `1 / input`, so it never fails", hint);
                }
            } else if self.is_condition(input) {
                let message =
                    "the negative of a condition succeeds exactly when that condition does";
                self.warn(child, message, hint);
            }
        }
    }

    fn unreachable_states(&mut self, node: NodeId) {
        let design = self.design;
        if design.pairs_as(node, Role::States).next().is_none() {
            return;
        }
        let text = |node: NodeId| Some(design.text(node)?.as_str().trim_matches('\''));
        // The first text of a machine is its `initial`, and that of a transition its `to`.
        let target = |node: NodeId| text(*design.arguments_as(node, Role::Text).first()?);
        let mut entered = FxHashSet::default();
        entered.extend(target(node));
        for list in design.arguments_as(node, Role::Transitions) {
            entered.extend(design.list(list).iter().filter_map(|&transition| target(transition)));
        }
        for (name, _) in design.pairs_as(node, Role::States) {
            if text(name).is_some_and(|name| !entered.contains(name)) {
                let hint = "add a transition to it, or remove it";
                self.warn(name, "this state can never be reached", hint);
            }
        }
    }

    fn unit_read(&self, node: NodeId) -> Option<UnitId> {
        if let Form::Read(unit) = self.design.node(node).form { Some(unit) } else { None }
    }

    /// A param that nothing reads, whose name is near that of one in a file that this one extends.
    fn misspelt_overrides(&mut self) {
        let design = self.design;
        let params: Vec<_> =
            design.unit_ids().filter(|&id| design.unit(id).purpose == Purpose::Param).collect();
        let source = |id: UnitId| design.unit(id).name.span.source;
        let read: FxHashSet<_> =
            all_nodes(design).filter_map(|node| self.unit_read(node)).collect();
        for &id in params.iter().filter(|id| !read.contains(id)).take(MOST_UNREAD_PARAMS) {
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
        if self.is_ordered(node) {
            return;
        }
        for child in self.design.children(node) {
            if self.has_priority(child) {
                let hint = "it orders the children of a `selector` or a `sequence`";
                self.warn(child, "this `priority` has no effect", hint);
            }
        }
    }

    /// The arguments that a running node reads again on each tick.
    fn reread_arguments(&self, node: NodeId) -> Vec<NodeId> {
        let design = self.design;
        let mut arguments = Vec::new();
        match &design.node(node).form {
            Form::Instance(scope, _)
                if let Some(used) = &design.scope(*scope).used
                    && !used.is_goal =>
            {
                for &id in &used.units {
                    let unit = design.unit(id);
                    if unit.purpose == Purpose::Argument && !self.is_read_once(node, id) {
                        arguments.extend(unit.node);
                    }
                }
            }
            Form::Use(kind, _) if kind.runs == Runs::ByItself => {
                arguments.extend(design.pairs_as(node, Role::Assignments).map(|(_, value)| value));
            }
            _ => {}
        }
        arguments
    }

    fn redrawn_argument(&mut self, node: NodeId) {
        let design = self.design;
        if !design.node(node).can_run {
            return;
        }
        // Noise on a running action's output is meant to change.
        let is_draw = |&node: &NodeId| {
            design.kind(node).is_some_and(|kind| kind.draws && !kind.has(Property::IsNoise))
        };
        for argument in self.reread_arguments(node) {
            if !design.has(argument, Property::Holds)
                && let Some(draw) = design.subtree(argument).find(is_draw)
            {
                let message =
                    "this random value is drawn again on every tick while the action is running";
                let hint =
                    "draw it once into a variable, with `on_start` or a `set` before the action";
                self.warn(draw, message, hint);
            }
        }
    }

    /// Whether a define reads an argument only when a node starts or ends.
    fn is_read_once(&self, instance: NodeId, argument: UnitId) -> bool {
        let design = self.design;
        let mut once = Vec::new();
        for node in design.subtree(instance) {
            let Form::Use(kind, arguments) = &design.node(node).form else { continue };
            if kind.is_option() || kind.has(Property::AssignsOnce) {
                once.extend(design.arguments_as(node, Role::Assignments));
            } else if kind.tick.is_some() {
                for (param, &given) in kind.params.iter().zip(arguments) {
                    if param.meaning == Meaning::ReadAtStart {
                        once.extend(given);
                    }
                }
            }
        }
        let reads = |root: NodeId| {
            design.subtree(root).filter(|&node| self.unit_read(node) == Some(argument)).count()
        };
        once.into_iter().map(reads).sum::<usize>() == reads(instance)
    }

    /// The units that are only handed to ports which their mocks ignore.
    fn only_lent(&self) -> FxHashSet<UnitId> {
        let aliases: FxHashSet<_> = self.design.aliases.iter().collect();
        let mut lent = FxHashSet::default();
        let mut read = FxHashSet::default();
        for node in all_nodes(self.design) {
            let Some(unit) = self.unit_read(node) else { continue };
            if aliases.contains(&node) {
                lent.insert(unit);
            } else {
                read.insert(unit);
            }
        }
        &lent - &read
    }

    fn unwritten_variables(&mut self, written: &FxHashSet<UnitId>) {
        let design = self.design;
        let only_lent = self.only_lent();
        for id in design.unit_ids() {
            if written.contains(&id) || only_lent.contains(&id) {
                continue;
            }
            let unit = design.unit(id);
            let is_undeclared = design.is_undeclared(id);
            let name = unit.name.as_str().rsplit(Key::SEPARATOR).next().unwrap_or_default();
            let is_of_subtree = name != unit.name.as_str();
            let is_variable = matches!(unit.purpose, Purpose::Variable | Purpose::Command);
            let mut hint = String::from(if is_undeclared && is_of_subtree {
                "a subtree has a blackboard of its own: remap the key where the subtree is called"
            } else if is_undeclared {
                "declare it under `params` or `signals`, or have a node write it"
            } else if is_variable && !is_of_subtree {
                "assign to it in a tree, or move it to `params`"
            } else {
                continue;
            });
            let others = design.units.iter().map(|other| other.name.as_str());
            let others = others.filter(|other| *other != name).take(MOST_CANDIDATES);
            if is_undeclared
                && !self.report.is_full()
                && let Some(near) = nearest(name, others)
            {
                hint = format!("did you mean `{near}`? Otherwise {hint}");
            }
            let message = format!("nothing writes `{name}`, so it keeps its first value");
            self.report.add(Diagnostic::warning(unit.name.span, message).hint(hint));
        }
    }

    fn unassigned_symbols(&mut self) {
        let design = self.design;
        let mut compared = IndexSet::new();
        for node in all_nodes(design) {
            match &design.node(node).form {
                Form::Chain(operands, operators)
                    if matches!(operators[0], Operator::Equal | Operator::NotEqual) =>
                {
                    compared.extend(operands.iter().copied());
                }
                _ => compared.extend(design.pairs_as(node, Role::Cases).map(|(case, _)| case)),
            }
        }
        let mut given = FxHashSet::from_iter([NO_SYMBOL]);
        for node in all_nodes(design) {
            if let Form::Symbol(symbol) = design.node(node).form
                && !compared.contains(&node)
            {
                given.insert(symbol);
            }
            for (state, _) in design.pairs_as(node, Role::States) {
                if let Some(name) = design.text(state) {
                    given.extend(design.symbols.get_index_of(name.as_str()));
                }
            }
        }
        for node in compared {
            // Inserting it has each symbol reported once.
            if let Form::Symbol(symbol) = design.node(node).form
                && given.insert(symbol)
            {
                let message = format!(
                    "`{}` is compared here, but nothing is ever given that symbol",
                    design.symbols[symbol]
                );
                self.warn(node, message, "check its spelling, or assign it somewhere");
            }
        }
    }
}
