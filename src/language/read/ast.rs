//! A model as written, with kinds looked up and options unfolded, but names not yet resolved.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::site::WrittenSite;
use crate::foundation::diagnostic::{Diagnostic, Span};
use crate::foundation::fmi::OpenedFmu;
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::Operator;
use crate::foundation::syntax::table::Layout;
use crate::language::nodes::Kind;
use crate::numerics::solver::Method;

#[derive(Clone)]
pub struct Ast {
    pub span: Span,
    pub form: Written,
}

#[derive(Clone)]
pub enum Written {
    Number(f64),
    Name(Text),
    Symbol(Text),
    Vector(Vec<Ast>),
    Comprehension(Box<WrittenComprehension>),
    Member(Box<Ast>, Text),
    Index(Box<Ast>, Box<Ast>),
    Chain(Vec<Ast>, Vec<Operator>),
    /// One argument for each parameter.
    Builtin(&'static Kind, Vec<Option<Ast>>),
    Defined(usize, Vec<Option<Ast>>),
    Named(Text, Box<Ast>),
    Restart(Box<Ast>),
    List(Vec<Ast>),
    Pairs(Vec<(Ast, Ast)>),
    Text(Text),
    Key(Box<Key>),
    /// An argument that a node in XML leaves out, as a variable if the define writes it. It has the
    /// default of `<TreeNodesModel>`, or else the define's.
    Private(Option<Box<Ast>>),
    /// A key that counts as 0 if nothing else names it.
    OptionalKey(Box<Key>),
    /// Symbols and params whose texts make one symbol.
    Joined(Vec<Ast>),
    /// A column of numbers in the file that a group comes from.
    Numbers(Arc<[f64]>),
    /// A column of words in that file.
    Words(Arc<[Arc<str>]>),
    /// Stands where an error was reported.
    Broken,
}

/// `[element for variable in sequence]`.
#[derive(Clone)]
pub struct WrittenComprehension {
    pub element: Ast,
    pub variable: Text,
    pub sequence: Ast,
    /// The element is the comprehension of the next `for` in the same brackets.
    pub is_flattened: bool,
}

/// A key of a BehaviorTree.CPP blackboard.
#[derive(Clone)]
pub struct Key {
    /// A subtree's own key has a prefix that ends in [`Key::SEPARATOR`].
    pub name: Text,
    pub plain: Arc<str>,
    /// The literal that a `SubTree` gives it.
    pub first: Option<Ast>,
}

/// How an element of XML is called, and its ports as they are written.
#[derive(Clone)]
pub struct Caption {
    pub name: Option<String>,
    pub tag: String,
    pub ports: String,
}

impl Key {
    pub const SEPARATOR: char = '#';

    /// A name as people are shown it: `subtree#12#key` is `subtree.key`.
    pub fn shown(name: &str) -> String {
        let parts: Vec<_> = name.splitn(3, Self::SEPARATOR).collect();
        if let [subtree, _, key] = parts[..] { format!("{subtree}.{key}") } else { name.to_owned() }
    }
}

impl Ast {
    pub fn new(span: Span, form: Written) -> Self {
        Self { span, form }
    }

    pub fn number(span: Span, value: f64) -> Self {
        Self::new(span, Written::Number(value))
    }

    pub fn text(text: &Text) -> Self {
        Self::new(text.span, Written::Text(text.clone()))
    }

    /// The texts in this node and below it.
    pub fn texts(&self) -> Vec<Text> {
        let mut texts = Vec::new();
        self.visit(&mut |ast| {
            if let Written::Text(text) = &ast.form {
                texts.push(text.clone());
            }
        });
        texts
    }

    pub fn is_of_library(&self) -> bool {
        matches!(self.form, Written::Builtin(kind, _) if kind.is_of_library)
    }

    /// Visits the nodes of a tree from XML, and their arguments, each before those below it.
    pub fn rewrite(&mut self, with: &mut impl FnMut(&mut Ast)) {
        with(self);
        match &mut self.form {
            Written::Chain(all, _) | Written::List(all) => {
                for ast in all {
                    ast.rewrite(with);
                }
            }
            Written::Builtin(_, all) | Written::Defined(_, all) => {
                for ast in all.iter_mut().flatten() {
                    ast.rewrite(with);
                }
            }
            Written::Named(_, inner) => inner.rewrite(with),
            Written::Pairs(pairs) => {
                for (key, value) in pairs {
                    key.rewrite(with);
                    value.rewrite(with);
                }
            }
            _ => {}
        }
    }

    /// Visits this node and all below it.
    pub fn visit<'a>(&'a self, with: &mut impl FnMut(&'a Ast)) {
        with(self);
        match &self.form {
            Written::Vector(all) | Written::Chain(all, _) | Written::List(all) => {
                for ast in all {
                    ast.visit(with);
                }
            }
            Written::Builtin(_, all) | Written::Defined(_, all) => {
                for ast in all.iter().flatten() {
                    ast.visit(with);
                }
            }
            Written::Member(inner, _) | Written::Named(_, inner) | Written::Restart(inner) => {
                inner.visit(with)
            }
            Written::Index(base, index) => {
                base.visit(with);
                index.visit(with);
            }
            Written::Comprehension(inner) => {
                inner.sequence.visit(with);
                inner.element.visit(with);
            }
            Written::Pairs(pairs) => {
                for (key, value) in pairs {
                    key.visit(with);
                    value.visit(with);
                }
            }
            _ => {}
        }
    }
}

pub type Entries = Vec<(Text, Ast)>;

pub struct Argument {
    pub name: Text,
    pub default: Option<Ast>,
}

pub struct Define {
    pub name: Text,
    pub args: Vec<Argument>,
    pub variables: Entries,
    pub signals: Entries,
    pub node: Ast,
    pub is_prelude: bool,
}

impl Define {
    pub fn bodies(&self) -> impl Iterator<Item = &Ast> {
        let defaults = self.args.iter().filter_map(|arg| arg.default.as_ref());
        let entries = self.variables.iter().chain(&self.signals).map(|(_, ast)| ast);
        defaults.chain(entries).chain([&self.node])
    }
}

/// What the model and a group of agents both have.
#[derive(Default)]
pub struct OwnerSections {
    pub params: Entries,
    pub variables: Entries,
    pub commands: Entries,
    pub signals: Entries,
    pub tree: Option<Ast>,
    pub period: Option<Ast>,
    /// Each column's name and value; `None` for the default.
    pub record: Option<Entries>,
}

impl OwnerSections {
    fn add_nodes<'a>(&'a self, nodes: &mut Vec<&'a Ast>) {
        for section in [&self.params, &self.variables, &self.commands, &self.signals] {
            nodes.extend(section.iter().map(|(_, ast)| ast));
        }
        if let Some(record) = &self.record {
            nodes.extend(record.iter().map(|(_, ast)| ast));
        }
        nodes.extend(&self.tree);
        nodes.extend(&self.period);
    }
}

pub struct AgentGroup {
    pub name: Text,
    pub count: Option<Ast>,
    pub active: Option<Ast>,
    /// Its `arrivals` and its `spacing`.
    pub source: Option<[Ast; 2]>,
    pub body: OwnerSections,
}

pub struct Solver {
    pub method: &'static Method,
    pub refuses_loops: bool,
    pub dt: Ast,
    pub until: Ast,
    pub seed: Ast,
    pub stop_when: Option<Ast>,
    pub rtol: Option<Ast>,
    pub atol: Option<Ast>,
    pub max_step: Option<Ast>,
}

/// A panel of the picture. `Series` is what stands for a value at each step of loading.
#[derive(Clone)]
pub struct Panel<Series> {
    pub title: Option<String>,
    pub plot: Plot<Series>,
    /// For x and for y.
    pub axes: [Axis; 2],
    /// The source of a CSV file to lay over it.
    pub data: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Axis {
    pub label: Option<String>,
    pub range: Option<[f64; 2]>,
    pub is_log: bool,
}

/// The tolerances of single columns, by their names.
#[derive(Clone, Default)]
pub struct ColumnTolerances {
    pub abs: Vec<(String, f64)>,
    pub rel: Vec<(String, f64)>,
}

#[derive(Clone)]
pub enum Plot<Series> {
    Time(Vec<Series>),
    Phase {
        x: Series,
        y: Vec<Series>,
    },
    /// The groups, and the time from which their paths are drawn.
    Paths(Vec<Text>, f64),
    /// The same, for how dense they are on average.
    Density(Vec<Text>, f64),
    Status(Text),
}

impl<Series> Panel<Series> {
    pub fn series(&self) -> Vec<&Series> {
        match &self.plot {
            Plot::Time(all) => all.iter().collect(),
            Plot::Phase { x, y } => std::iter::once(x).chain(y).collect(),
            Plot::Paths(..) | Plot::Density(..) | Plot::Status(_) => Vec::new(),
        }
    }

    pub fn map<New>(&self, mut with: impl FnMut(&Series) -> New) -> Panel<New> {
        let plot = match &self.plot {
            Plot::Time(all) => Plot::Time(all.iter().map(with).collect()),
            Plot::Phase { x, y } => Plot::Phase { x: with(x), y: y.iter().map(with).collect() },
            Plot::Paths(groups, from) => Plot::Paths(groups.clone(), *from),
            Plot::Density(groups, from) => Plot::Density(groups.clone(), *from),
            Plot::Status(tree) => Plot::Status(tree.clone()),
        };
        Panel { title: self.title.clone(), plot, axes: self.axes.clone(), data: self.data }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Always,
    Never,
    Eventually,
    Finally,
    Trace,
}

/// An entry of `expect`.
pub struct Expectation<Node> {
    pub span: Span,
    pub claim: Claim,
    pub file: Option<Text>,
    /// How to read the file, but for its `scale`, which is a setting.
    pub layout: Layout,
    pub tolerances: ColumnTolerances,
    /// By key; the condition is under `condition`.
    pub settings: Vec<(&'static str, Node)>,
}

pub struct ModelFile {
    pub title: Option<String>,
    pub solver: Solver,
    pub body: OwnerSections,
    /// In the order of their names.
    pub groups: Vec<AgentGroup>,
    pub defines: Vec<Define>,
    pub symbols: Vec<Text>,
    /// Symbols that are written in quotes somewhere.
    pub quoted: Vec<Text>,
    pub walls: Vec<Ast>,
    pub site: WrittenSite,
    pub plots: Option<Vec<Panel<(Text, Ast)>>>,
    pub expect: Vec<Expectation<Ast>>,
    pub results: Entries,
    /// The goals that the host has handed in.
    pub goals: Entries,
    /// The debugger's conditions.
    pub breaks: Entries,
    /// The keys that scripts in XML assign to.
    pub assigned_keys: FxHashSet<Arc<str>>,
    pub captions: FxHashMap<Span, Caption>,
    /// The places of the nodes that are written as maps, and of the lists that hold one.
    pub maps: FxHashSet<Span>,
    /// By the place of each one's file name.
    pub fmus: FxHashMap<Span, Arc<OpenedFmu>>,
    pub logs: FxHashMap<Span, Arc<crate::language::nodes::btcpp::LogScript>>,
    pub earlier_symbols: Vec<Arc<str>>,
    pub draws: super::draws::FixedDraws,
    /// Warnings about keys in XML, each of which holds unless the model declares its key.
    pub hazards: Vec<(Arc<str>, Diagnostic)>,
}

impl ModelFile {
    /// The outermost nodes, but for those in defines.
    pub fn nodes(&self) -> impl Iterator<Item = &Ast> {
        let mut nodes = Vec::new();
        self.body.add_nodes(&mut nodes);
        for group in &self.groups {
            group.body.add_nodes(&mut nodes);
        }
        nodes.extend([&self.solver.dt, &self.solver.until, &self.solver.seed]);
        nodes.extend(&self.solver.stop_when);
        for group in &self.groups {
            nodes.extend(&group.count);
            nodes.extend(&group.active);
            nodes.extend(group.source.iter().flatten());
        }
        nodes.extend(&self.walls);
        for door in &self.site.doors {
            nodes.extend([&door.wall, &door.open]);
        }
        for check in &self.expect {
            nodes.extend(check.settings.iter().map(|(_, ast)| ast));
        }
        for panel in self.plots.iter().flatten() {
            nodes.extend(panel.series().into_iter().map(|(_, ast)| ast));
        }
        for entries in [&self.results, &self.goals, &self.breaks] {
            nodes.extend(entries.iter().map(|(_, ast)| ast));
        }
        nodes.into_iter()
    }
}
