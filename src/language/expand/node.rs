//! Expands one node.

use std::sync::Arc;

use super::{Expander, Position, mix};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::ir::Group;
use crate::language::design::{Ambient, Form, Whose};
use crate::language::nodes::{Kind, Meaning, Neighbours, NodeId, Property, Role, Runs};
use crate::language::read::ast::{Ast, Written};

/// A number for a key of a map, since its position must not change a draw.
fn key_step(key: &Ast) -> usize {
    let mut hash = 0;
    key.visit(&mut |part| match &part.form {
        Written::Key(key) => hash = mix(hash, key.plain.as_bytes()),
        Written::Name(text)
        | Written::Symbol(text)
        | Written::Text(text)
        | Written::Member(_, text) => hash = mix(hash, text.as_str().as_bytes()),
        Written::Number(number) => hash = mix(hash, &number.to_le_bytes()),
        _ => {}
    });
    hash as u32 as usize
}

impl Expander<'_> {
    pub(super) fn node(&mut self, ast: &Ast, at: Position) -> NodeId {
        let first = self.design.nodes.len();
        self.try_node(ast, at).unwrap_or_else(|error| {
            self.error(at.scope, error.at(ast.span));
            self.push(ast.span, first, at, Form::Broken)
        })
    }

    /// A node that must not be a behavior. `parent` is the kind whose input or setting it is.
    pub(super) fn data(&mut self, ast: &Ast, at: Position, parent: Option<&str>) -> NodeId {
        let node = self.node(ast, at);
        if self.design.node(node).is_behavior {
            let (message, hint) = match parent {
                Some(parent)
                    if let Some((reason, hint)) = crate::language::nodes::find(parent)
                        .and_then(|kind| kind.behavior_refusal) =>
                {
                    (format!("{reason}, but this is a behavior"), hint)
                }
                Some("[]") => (
                    "a list is a vector here, but this item is a behavior".to_owned(),
                    "to do several things in `tree`, put the list under `sequence:`",
                ),
                Some(parent) => (
                    format!("`{parent}` needs a value here, but this is a behavior"),
                    "a behavior belongs in `tree`, under a node such as `sequence` or `switch`; give it a `name` to read its result",
                ),
                None => (
                    "this is a behavior, but only a data node can stand here".to_owned(),
                    "a node that assigns or takes time belongs in `tree`",
                ),
            };
            self.error(at.scope, Diagnostic::error(ast.span, message).hint(hint));
            self.design.nodes[node.0 as usize].is_behavior = false;
        }
        node
    }

    fn operands(&mut self, all: &[Ast], at: Position, parent: &str) -> Vec<NodeId> {
        all.iter()
            .enumerate()
            .map(|(step, ast)| self.data(ast, at.below(step), Some(parent)))
            .collect()
    }

    /// Adds a node whose nature follows from its kind and its children.
    pub(super) fn wrapper(&mut self, span: Span, first: usize, at: Position, form: Form) -> NodeId {
        let id = self.push(span, first, at, form);
        let kind = self.design.kind(id);
        let children = self.design.children(id);
        let children = || children.iter().map(|&child| self.design.node(child));
        let is_behavior = kind.is_some_and(|kind| kind.tick.is_some() && kind.data.is_none())
            || children().any(|child| child.is_behavior);
        let can_run = match kind.map(|kind| kind.runs) {
            Some(Runs::Never) => false,
            Some(Runs::ByItself) => true,
            _ => children().any(|child| child.can_run),
        };
        let node = &mut self.design.nodes[id.0 as usize];
        node.is_behavior = is_behavior;
        node.can_run = can_run;
        id
    }

    fn try_node(&mut self, ast: &Ast, at: Position) -> Result<NodeId> {
        let span = ast.span;
        let first = self.design.nodes.len();
        let form = match &ast.form {
            Written::Number(value) => Form::Number(*value),
            Written::Symbol(name) => {
                Form::Symbol(self.design.symbols.insert_full(name.text.clone()).0)
            }
            Written::Text(text) => Form::Text(text.clone()),
            Written::Numbers(cells) => Form::Cells(cells.clone(), false),
            Written::Words(cells) => {
                let numbers =
                    cells.iter().map(|cell| self.design.symbols.insert_full(cell.clone()).0 as f64);
                Form::Cells(numbers.collect(), true)
            }
            Written::Name(name) => return self.name(name, at),
            Written::OptionalKey(key) if !self.knows_key(key, at.scope) => Form::Number(0.0),
            Written::Key(key) | Written::OptionalKey(key) => return self.key(key, at),
            Written::Joined(parts) => return Ok(self.joined(span, parts, at)),
            Written::Member(..) => return self.member(ast, at),
            // A behavior is no element, so a list of one can only mean that behavior.
            Written::Vector(all) if all.len() == 1 => {
                let only = self.node(&all[0], at.below(0));
                if self.design.node(only).is_behavior {
                    return Ok(only);
                }
                Form::Vector(vec![only])
            }
            Written::Vector(all) => Form::Vector(self.operands(all, at, "[]")),
            Written::Comprehension(written) => return self.comprehension(span, written, at),
            Written::Chain(all, operators) => {
                Form::Chain(self.operands(all, at, operators[0].spelling()), operators.clone())
            }
            Written::Index(base, index) => Form::Index(
                self.data(base, at.below(0), Some("[]")),
                self.data(index, at.below(1), Some("[]")),
            ),
            Written::Builtin(kind, arguments) => return self.builtin(span, kind, arguments, at),
            Written::Defined(define, arguments) => {
                return self.instance(span, *define, arguments, at);
            }
            Written::Restart(inner) => {
                let inner = self.node(inner, at);
                return Ok(self.wrapper(span, first, at, Form::Restart(inner)));
            }
            Written::Named(name, inner) => {
                let is_own = |&unit: &_| self.design.unit(unit).name.span == name.span;
                let Some(unit) = self.design.find(at.scope, name.as_str()).filter(is_own) else {
                    return Ok(self.node(inner, at));
                };
                let at = Position { unit, path: self.place_of(unit).path, ..at };
                let inner = self.node(inner, at);
                let node = self.wrapper(span, first, at, Form::Named(unit, inner));
                let unit = &mut self.design.units[unit.0 as usize];
                unit.node = Some(node);
                unit.root = self.root;
                return Ok(node);
            }
            Written::List(_) | Written::Pairs(_) | Written::Private(_) | Written::Broken => {
                Form::Broken
            }
        };
        Ok(self.push(span, first, at, form))
    }

    pub(super) fn builtin(
        &mut self,
        span: Span,
        kind: &'static Kind,
        written: &[Option<Ast>],
        at: Position,
    ) -> Result<NodeId> {
        let first = self.design.nodes.len();
        let among = match kind.neighbours {
            Neighbours::Near => Some(self.neighbours(kind, written, at)?),
            Neighbours::Placed => Some(self.among(kind, written, at)?),
            Neighbours::Receivers => Some([self.receivers(kind, written)?].into()),
            _ => None,
        };
        let query = among.clone().map(|among| {
            self.queries.push(among);
            self.queries.len() - 1
        });
        let is_lone = |ast: &Ast| !matches!(&ast.form, Written::List(all) if all.len() != 1);
        let reduces = kind.neighbours == Neighbours::Group && written.iter().flatten().all(is_lone);
        let mut inside = at;
        if reduces {
            inside.reduction = Some(self.reductions.len());
            self.reductions.push(Vec::new());
        }
        let mut arguments = Vec::new();
        let mut capacity = None;
        for (step, (param, ast)) in kind.params.iter().zip(written).enumerate() {
            // Options leave a node's path alone, so that adding one does not change its draws.
            let is_wrapped = param.role == Role::Child && kind.runs == Runs::AsItsChild;
            let mut here = if kind.is_option() && is_wrapped {
                inside
            } else {
                Position { is_goal: at.is_goal && is_wrapped, ..inside.below(step) }
            };
            if matches!(param.role, Role::Pair | Role::Deliveries) {
                here.query = query;
                here.reduction = None;
            }
            arguments.push(match (param.role, ast) {
                (Role::Goal, Some(goal)) => {
                    capacity = kind.position_of(Meaning::Capacity).and_then(|at| {
                        let ast = written[at].as_ref()?;
                        let role = kind.params[at].role;
                        Some(self.argument(ast, kind, role, inside.below(at)))
                    });
                    Some(self.copies(goal, capacity, here)?)
                }
                _ if param.meaning == Meaning::Capacity && capacity.is_some() => capacity,
                (_, None) if param.meaning == Meaning::OwnPlace => {
                    Some(self.name(&Text::new("pos", span), here)?)
                }
                _ => ast.as_ref().map(|ast| self.argument(ast, kind, param.role, here)),
            });
        }
        if let (true, Some(input)) = (reduces, arguments.first().copied().flatten()) {
            let input =
                if let Form::List(all) = &self.design.node(input).form { all[0] } else { input };
            self.close_reduction(input)?;
        }
        let node = self.wrapper(span, first, at, Form::Use(kind, arguments));
        self.design.has_xml |= kind.is_of_library;
        if kind.has(Property::Tags) {
            self.design.tags.push(node);
        }
        if let Some(among) = among {
            self.queries.pop();
            self.design.groups_of.insert(node, among);
        }
        Ok(node)
    }

    fn argument(&mut self, ast: &Ast, kind: &Kind, role: Role, at: Position) -> NodeId {
        let first = self.design.nodes.len();
        let form = match &ast.form {
            Written::List(all) => Form::List(
                all.iter()
                    .enumerate()
                    .map(|(step, one)| self.argument(one, kind, role, at.below(step)))
                    .collect(),
            ),
            Written::Pairs(all) => {
                let pair = |(key, value): &(Ast, Ast)| {
                    let step = key_step(key);
                    let symbol = match (&key.form, role) {
                        (Written::Name(name), Role::Cases) => {
                            self.design.symbols.get_index_of(name.as_str())
                        }
                        _ => None,
                    };
                    let key = match symbol {
                        Some(symbol) => self.leaf(key.span, at, Form::Symbol(symbol)),
                        None if role == Role::Deliveries => {
                            self.receiver_variable(key, at.below(step).below(0))
                        }
                        None => self.data(key, at.below(step).below(0), Some(kind.name)),
                    };
                    (key, self.argument(value, kind, role, at.below(step)))
                };
                Form::Pairs(all.iter().map(pair).collect())
            }
            _ if role.holds_children() => return self.node(ast, Position { is_child: true, ..at }),
            _ => return self.data(ast, at, Some(kind.name)),
        };
        self.push(ast.span, first, at, form)
    }

    /// The groups that a query goes over.
    fn neighbours(
        &mut self,
        kind: &Kind,
        written: &[Option<Ast>],
        at: Position,
    ) -> Result<Arc<[Group]>> {
        if at.query.is_some() {
            return Err(Diagnostic::plain("queries do not nest")
                .hint("give the inner one a name under `signals`, and read `other.name`"));
        }
        let Some(group) = self.design.scope(at.scope).level else {
            return Err(Diagnostic::plain(format!("`{}` asks about an agent's neighbours, but this is outside any group", kind.name))
                .hint("move it into a group under `agents`, or reduce over a group, as in `sum(crowd.hp)`"));
        };
        self.has_place(group)?;
        self.among(kind, written, at)
    }

    /// The groups that `among` lists, or else all that have a `pos`.
    fn among(
        &mut self,
        kind: &Kind,
        written: &[Option<Ast>],
        at: Position,
    ) -> Result<Arc<[Group]>> {
        let listed = kind
            .params
            .iter()
            .position(|param| param.role == Role::Groups)
            .and_then(|at| written[at].as_ref());
        let inherited = || self.design.scope(at.scope).used.as_ref()?.among.as_ref();
        if let Some(listed) = listed.or_else(inherited) {
            return self.listed_groups(listed);
        }
        let is_placed = |&group: &Group| self.has_place(group).is_ok();
        let find = || self.design.levels().flatten().filter(is_placed).collect();
        let all = self.placed_groups.clone().unwrap_or_else(find);
        Ok(self.placed_groups.insert(all).clone())
    }

    pub(super) fn listed_groups(&self, listed: &Ast) -> Result<Arc<[Group]>> {
        let names = if let Written::List(names) = &listed.form { &names[..] } else { &[] };
        let names = names
            .iter()
            .filter_map(|ast| if let Written::Text(name) = &ast.form { Some(name) } else { None });
        let mut groups = names.map(|name| self.placed_group(name)).collect::<Result<Vec<_>>>()?;
        groups.sort();
        groups.dedup();
        if groups.is_empty() {
            return Err(Diagnostic::plain("`among` lists no group")
                .hint("leave it out to go over all groups with a `pos`"));
        }
        Ok(groups.into())
    }

    /// Decides which group a reduction goes over. Any other must have just one agent.
    fn close_reduction(&mut self, input: NodeId) -> Result<()> {
        let reads = self.reductions.pop().unwrap_or_default();
        let group_of = |this: &Self, read: NodeId| match &this.design.node(read).form {
            Form::Remote(_, members) => members[0].0,
            _ => unreachable!("only reads of groups are gathered"),
        };
        let is_lone = |group: Group| {
            self.file.groups[group.0 as usize]
                .count
                .as_ref()
                .is_none_or(|count| matches!(count.form, Written::Number(1.0)))
        };
        let Some(group) =
            reads.iter().map(|&read| group_of(self, read)).min_by_key(|&group| is_lone(group))
        else {
            return Ok(());
        };
        let reads_neighbour = |id: NodeId| match self.design.node(id).form {
            Form::Ambient(ambient) => matches!(ambient, Ambient::Distance | Ambient::Away),
            _ => false,
        };
        let is_other =
            |id: NodeId| matches!(self.design.node(id).form, Form::Remote(Whose::Other, _));
        let is_bound = |id: NodeId| {
            self.design.subtree(input).any(|inner| {
                self.design.reduced.contains_key(&inner) && self.design.holds(inner, id)
            })
        };
        if !self.queries.is_empty()
            && self
                .design
                .subtree(input)
                .any(|id| (reads_neighbour(id) || is_other(id)) && !is_bound(id))
        {
            return Err(Diagnostic::plain(
                "queries do not nest, and a reduction over a group is one",
            )
            .hint("move it out of the query"));
        }
        for read in reads {
            if group_of(self, read) == group
                && let Form::Remote(whose, _) = &mut self.design.nodes[read.0 as usize].form
            {
                *whose = Whose::Other;
            }
        }
        self.design.reduced.insert(input, group);
        Ok(())
    }
}
