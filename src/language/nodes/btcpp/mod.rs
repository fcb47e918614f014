//! The nodes of BehaviorTree.CPP 4.10 and of Nav2, with their quirks.
//!
//! Each is a kind that only the reader of XML can name. Its parameters are its children, its pre-
//! and post-conditions, and then its ports. Unlike our own nodes, each keeps its last status until
//! its parent resets it, and may be *skipped*: a success with the owner's skip flag raised.

mod control;
mod decorators;
mod leaves;
mod logged;
mod nav2;
mod node;
mod operators;
mod version_3;

pub use logged::{Answer, Deed, LOGGED, LogScript, LoggedTick, Opening, Part, PartSort, tick_rows};
use node::{LibraryNode, Ways};
pub use operators::{BITS, EQUAL};
pub use version_3::VERSION_3;

use super::{Behavior, Ends, Exits, Kind, Param, Role, Runs};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Statement;
use crate::language::nodes::typing::TypeRule;
use crate::language::nodes::{Meaning, Property};

/// A status, as it is kept and as a port gives it.
pub const STATUSES: [(&str, f64); 4] =
    [("RUNNING", RUNNING), ("SUCCESS", SUCCESS), ("FAILURE", FAILURE), ("SKIPPED", SKIPPED)];
const IDLE: f64 = 0.0;
const RUNNING: f64 = 1.0;
const SUCCESS: f64 = 2.0;
const FAILURE: f64 = 3.0;
const SKIPPED: f64 = 4.0;

const CHILDREN: Param = Param::new("children", Role::Children);
const CONDITIONS: Param = Param::input("conditions").optional();

const fn script(name: &'static str) -> Param {
    Param::new(name, Role::Script)
}

/// A port that the library reads as an integer.
const fn whole(name: &'static str) -> Param {
    Param::input(name).meaning(Meaning::Whole)
}

pub static PRE_AND_POST: Kind = Kind::record(
    "conditions",
    &[
        script("_failureIf").optional(),
        script("_successIf").optional(),
        script("_skipIf").optional(),
        script("_while").optional(),
        script("_onSuccess").meaning(Meaning::Statements).optional(),
        script("_onFailure").meaning(Meaning::Statements).optional(),
        script("_post").meaning(Meaning::Statements).optional(),
        script("_onHalted").meaning(Meaning::Statements).optional(),
    ],
);

/// A built-in node, with the number of children that it takes.
pub struct Builtin {
    pub kind: Kind,
    pub arity: Arity,
}

#[derive(Clone, Copy)]
pub struct Arity {
    pub fewest: usize,
    pub most: usize,
}

const fn between(fewest: usize, most: usize) -> Arity {
    Arity { fewest, most }
}

const ANY: Arity = between(1, usize::MAX);
const ONE: Arity = between(1, 1);
const NONE: Arity = between(0, 0);

impl Builtin {
    const fn new(kind: Kind, arity: Arity) -> Self {
        Self { kind: Kind { takes_one_child: arity.most == 1, ..kind.of_library() }, arity }
    }

    const fn typed(self, rule: TypeRule) -> Self {
        Self { kind: self.kind.typed(rule), ..self }
    }

    const fn having(self, properties: &'static [Property]) -> Self {
        Self { kind: self.kind.having(properties), ..self }
    }

    const fn ending(self, ends: fn(&Ends) -> (bool, bool)) -> Self {
        Self { kind: self.kind.ending(ends), ..self }
    }
}

/// A node from its name, its arity, its ports, when it can be running, and its tick.
macro_rules! builtin {
    ($name:literal, $arity:expr, [$($port:expr),*], $runs:ident, $tick:expr) => {{
        use $crate::language::nodes::btcpp::{Builtin, CHILDREN, CONDITIONS, LibraryNode};
        use $crate::language::nodes::{Kind, Runs};
        let kind = Kind::behavior(
            $name,
            &[CHILDREN, CONDITIONS, $($port),*],
            Runs::$runs,
            |b, exits| LibraryNode::lower(b, exits, $tick),
        );
        Builtin::new(kind, $arity)
    }};
}
use builtin;

pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    [
        control::CONTROL,
        decorators::DECORATORS,
        leaves::LEAVES,
        nav2::NAV2_CONTROL,
        nav2::NAV2_DECORATORS,
    ]
    .into_iter()
    .flatten()
}

/// A node of the user's. Its only child is the kind that it is bound to.
pub static CUSTOM: Kind = Kind::behavior(
    "custom",
    &[CHILDREN, CONDITIONS, Param::flag("has_children")],
    Runs::WithChildren,
    |b, exits| LibraryNode::lower(b, exits, leaves::custom),
)
.of_library()
.ending(|e| e.passed_on())
.hidden();

/// Lets one of our own nodes tick a node of the library.
pub static CHILD: Kind =
    Kind::behavior("child", &[Param::child("child")], Runs::WithChildren, |b, exits| {
        adopt(b, b.required("child"), exits);
        Ok(())
    })
    .ending(|e| e.passed_on())
    .hidden();

pub const XML: &[Kind] = &[
    Kind::behavior(
        "xml",
        &[
            Param::new("file", Role::Text).meaning(Meaning::Path),
            Param::new("main", Role::Text).optional(),
            Param::new("bind", Role::Bindings).optional(),
            Param::flag("wrap_around"),
            Param::new("", Role::Child).optional(),
            // These come last, since the position of the tree names its random draws.
            Param::new("library", Role::Texts).meaning(Meaning::Path).optional(),
            Param::new("log", Role::Text).meaning(Meaning::Path).optional(),
        ],
        Runs::ByItself,
        root,
    )
    .having(&[Property::ReadsXml, Property::HaltsAfterTicking])
    .ending(|e| e.passed_on())
    .doc(
        "xml: robot.xml",
        "Runs a BehaviorTree.CPP tree, as that library would under one `tickOnce()` a tick. \
         `main` picks the tree, `bind` maps nodes to kinds, `library` lists folders in which to \
         look for subtrees, and `wrap_around: true` is the default of `RoundRobin` up to Nav2's \
         Kilted release. With `log`, the tree's own leaves answer as in that `.btlog`, and the run \
         stops where the tree acts otherwise than it did then.",
    ),
    Kind::behavior("placeholder", &[Param::child("do")], Runs::AsItsChild, placeholder)
        .ending(|e| e.passed_on())
        .doc(
            "{placeholder: {wait: 1}}",
            "Runs its child, and warns as the model loads that this only stands in for logic \
             that is not known. `convert` puts it around the mock of a control node, a decorator \
             or a subtree.",
        ),
    Kind::behavior("skip", &[], Runs::Never, skip).ending(|_| (true, false)).doc(
        "skip",
        "Succeeds. A kind that is bound to XML, and succeeds after it has ticked this, returns \
         SKIPPED.",
    ),
];

fn skip(b: &mut Behavior, exits: Exits) -> Result<()> {
    b.set(b.model.skip_flag(), 1.0);
    b.succeed(exits);
    Ok(())
}

fn placeholder(b: &mut Behavior, exits: Exits) -> Result<()> {
    let message = "this is only a placeholder, so the tree may act differently on the robot";
    let hint = "write what the node really does, and remove `placeholder`; for a subtree, name \
                its folder under `library`";
    let warning = Diagnostic::warning(b.design.span(b.node), message);
    b.model.checks().warn(warning.hint(hint));
    b.tick(b.required("do"), exits);
    Ok(())
}

/// Ticks a node of the library, makes it idle once it has finished, and resets it on a halt.
fn adopt(b: &mut Behavior, child: super::NodeId, exits: Exits) {
    let on_halt = b.procedure(|b| node::reset(b, child));
    b.model.call_on_halt(on_halt);
    b.tick_then(child, Exits { value: None, ..exits }, |b, succeeded| {
        node::forget_result(b, child);
        if succeeded && let Some(value) = exits.value {
            b.set(value, 1.0);
        }
    });
}

fn root(b: &mut Behavior, exits: Exits) -> Result<()> {
    match logged::Follower::of(b, b.node) {
        Some(follower) => follower.around_root(b, exits, tick_once),
        None => tick_once(b, exits),
    }
    Ok(())
}

/// The tree is ticked again within one tick for as long as it is running and has been woken.
fn tick_once(b: &mut Behavior, exits: Exits) {
    let g = b.g;
    let wake = b.model.slot_of(b.node, node::WAKE);
    let passes = b.model.slot_of(b.node, node::PASSES);
    let top = b.label();
    let running = b.label();
    let timers = b.model.procedure_of(b.node);
    b.model.code().emit(Statement::Call(timers));
    b.set(passes, 0.0);
    b.place(top);
    adopt(b, b.required(""), Exits { running, ..exits });
    b.place(running);
    b.jump_if(g.not(wake), exits.running);
    b.set_all([(wake, g.constant(0.0)), (passes, g.add(passes, 1.0))]);
    b.jump(top);
}

#[cfg(test)]
mod tests {
    use super::{VERSION_3, builtins};

    #[test]
    fn each_node_has_a_name_of_its_own_and_version_3_only_replaces_some() {
        let names: Vec<_> = builtins().map(|builtin| builtin.kind.name).collect();
        for (at, name) in names.iter().enumerate() {
            assert!(!names[..at].contains(name), "{name}");
        }
        let only_old = VERSION_3.iter().map(|old| old.kind.name).filter(|old| !names.contains(old));
        assert_eq!(only_old.collect::<Vec<_>>(), ["SequenceStar"]);
    }
}
