//! A model as plain data, and its text. Nodes and blocks are known by their places in two lists.

use std::fmt::{self, Display, Formatter};

/// A power of two, so that all arithmetic is exact.
pub const DT: f64 = 0.5;
pub const ROWS: usize = 24;
/// Two variables, a command, and an integrator under `signals` whose rate is the command.
pub const VARIABLES: [&str; 4] = ["a", "b", "c", "x"];

pub struct Model {
    /// The rows from one tick to the next.
    pub period: usize,
    /// The root is the first.
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
}

pub enum Expr {
    Number(f64),
    Time,
    Elapsed,
    Variable(usize),
    /// The signal `s`, which is `a - b`.
    Signal,
    Value(usize),
    Running(usize),
    Successes(usize),
    Failures(usize),
    Halts(usize),
    Block(usize),
    Binary(Box<Expr>, &'static str, Box<Expr>),
}

pub struct Block {
    pub kind: BlockKind,
    pub input: Expr,
    pub initial: f64,
    /// Whether a node around it has `restart`.
    pub restarts: bool,
}

pub enum BlockKind {
    Integrator,
    /// The period is in rows.
    Delay {
        steps: usize,
        period: Option<usize>,
    },
}

pub type Assignments = Vec<(usize, Expr)>;

pub struct Node {
    pub kind: Kind,
    pub children: Vec<usize>,
    pub is_named: bool,
    pub has_restart: bool,
    pub priority: Option<Expr>,
    pub hooks: Vec<(&'static str, Assignments)>,
}

pub enum Kind {
    Value(Expr),
    Set(Assignments),
    Action {
        assignments: Assignments,
        until: Option<Expr>,
        fail_when: Option<Expr>,
    },
    Wait(Expr),
    WaitUntil(Expr),
    Sequence {
        reactive: bool,
    },
    Selector {
        reactive: bool,
    },
    Parallel {
        succeed: usize,
        fail: usize,
    },
    /// The cases are 0 and 1, and a third child is `otherwise`.
    Switch {
        key: Expr,
        reactive: bool,
    },
    Machine {
        initial: usize,
        transitions: Vec<Transition>,
    },
    Not,
    ForceSuccess,
    ForceFailure,
    Repeat(Expr),
    Retry(Expr),
    UntilFail,
    Once,
    Guard(Expr),
    SuccessTest(Expr),
    Timeout(Expr),
    Cooldown(Expr),
    Limit(f64),
    During,
    Substitute(Expr),
}

pub struct Transition {
    pub from: Option<usize>,
    pub to: usize,
    pub trigger: Trigger,
}

pub enum Trigger {
    When(Expr),
    After { success: bool },
}

impl Display for Expr {
    /// Writes what has a name. The rest needs the model's blocks.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Time => write!(f, "t"),
            Self::Elapsed => write!(f, "elapsed"),
            Self::Variable(index) => write!(f, "{}", VARIABLES[*index]),
            Self::Signal => write!(f, "s"),
            Self::Value(node) => write!(f, "{}", name(*node)),
            Self::Running(node) => write!(f, "{}.running", name(*node)),
            Self::Successes(node) => write!(f, "{}.successes", name(*node)),
            Self::Failures(node) => write!(f, "{}.failures", name(*node)),
            Self::Halts(node) => write!(f, "{}.halts", name(*node)),
            Self::Block(_) | Self::Binary(..) => Err(fmt::Error),
        }
    }
}

fn name(node: usize) -> String {
    if node == 0 { "tree".to_owned() } else { format!("n{node}") }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Model {
    /// What is recorded: the variables, and all that can be read of each named node.
    pub fn columns(&self) -> Vec<Expr> {
        let named = (0..self.nodes.len()).filter(|&node| node == 0 || self.nodes[node].is_named);
        let parts = [Expr::Value, Expr::Running, Expr::Successes, Expr::Failures, Expr::Halts];
        let variables = (0..VARIABLES.len()).map(Expr::Variable);
        variables.chain(named.flat_map(|node| parts.map(|part| part(node)))).collect()
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Binary(a, sign, b) => format!("({} {sign} {})", self.expr(a), self.expr(b)),
            Expr::Block(index) => self.block(&self.blocks[*index]),
            _ => expr.to_string(),
        }
    }

    fn block(&self, block: &Block) -> String {
        let shared = format!("{}, initial={}", self.expr(&block.input), block.initial);
        match block.kind {
            BlockKind::Integrator => format!("integrator({shared})"),
            BlockKind::Delay { steps, period: None } => format!("delay({shared}, steps={steps})"),
            BlockKind::Delay { steps, period: Some(rows) } => {
                format!("delay({shared}, steps={steps}, period={})", rows as f64 * DT)
            }
        }
    }

    fn quoted(&self, expr: &Expr) -> String {
        format!("\"{}\"", self.expr(expr))
    }

    fn setting(&self, key: &str, expr: &Option<Expr>) -> String {
        expr.as_ref().map_or(String::new(), |expr| format!(", {key}: {}", self.quoted(expr)))
    }

    fn assignments(&self, assignments: &Assignments) -> String {
        let one =
            |(to, value): &(usize, Expr)| format!("{}: {}", VARIABLES[*to], self.quoted(value));
        format!("{{{}}}", joined(assignments.iter().map(one)))
    }

    fn transition(&self, transition: &Transition) -> String {
        let from = transition.from.map_or(String::new(), |from| format!("from: p{from}, "));
        let trigger = match &transition.trigger {
            Trigger::When(condition) => format!("when: {}", self.quoted(condition)),
            Trigger::After { success: true } => "after: success".to_owned(),
            Trigger::After { success: false } => "after: failure".to_owned(),
        };
        format!("{{{from}to: p{}, {trigger}}}", transition.to)
    }

    fn kind(&self, node: &Node) -> String {
        let children: Vec<_> = node.children.iter().map(|&child| self.node(child)).collect();
        let list = children.join(", ");
        let decorator = |key, setting| format!("{key}: {}, do: {list}", self.quoted(setting));
        match &node.kind {
            Kind::Value(value) => format!("value: {}", self.quoted(value)),
            Kind::Set(assignments) => format!("set: {}", self.assignments(assignments)),
            Kind::Action { assignments, until, fail_when } => format!(
                "action: {}{}{}",
                self.assignments(assignments),
                self.setting("until", until),
                self.setting("fail_when", fail_when)
            ),
            Kind::Wait(seconds) => format!("wait: {}", self.quoted(seconds)),
            Kind::WaitUntil(condition) => format!("wait_until: {}", self.quoted(condition)),
            Kind::Sequence { reactive } => format!("sequence: [{list}], reactive: {reactive}"),
            Kind::Selector { reactive } => format!("selector: [{list}], reactive: {reactive}"),
            Kind::Parallel { succeed, fail } => {
                format!("parallel: [{list}], succeed: {succeed}, fail: {fail}")
            }
            Kind::Switch { key, reactive } => format!(
                "switch: {}, cases: {{0: {}, 1: {}}}{}, reactive: {reactive}",
                self.quoted(key),
                children[0],
                children[1],
                children.get(2).map_or(String::new(), |child| format!(", otherwise: {child}"))
            ),
            Kind::Machine { initial, transitions } => format!(
                "machine: {{{}}}, initial: p{initial}, transitions: [{}]",
                joined(children.iter().enumerate().map(|(at, state)| format!("p{at}: {state}"))),
                joined(transitions.iter().map(|transition| self.transition(transition)))
            ),
            Kind::Not => format!("not: {list}"),
            Kind::ForceSuccess => format!("force_success: {list}"),
            Kind::ForceFailure => format!("force_failure: {list}"),
            Kind::Repeat(times) => decorator("repeat", times),
            Kind::Retry(attempts) => decorator("retry", attempts),
            Kind::UntilFail => format!("until_fail: {list}"),
            Kind::Once => format!("once: {list}"),
            Kind::Guard(condition) => decorator("guard", condition),
            Kind::SuccessTest(condition) => decorator("success_test", condition),
            Kind::Timeout(seconds) => decorator("timeout", seconds),
            Kind::Cooldown(seconds) => decorator("cooldown", seconds),
            Kind::Limit(times) => format!("limit: {times}, do: {list}"),
            Kind::During => format!("during: {}, do: {}", children[0], children[1]),
            Kind::Substitute(when) => {
                format!(
                    "substitute: {}, by: {}, do: {}",
                    self.quoted(when),
                    children[0],
                    children[1]
                )
            }
        }
    }

    fn node(&self, index: usize) -> String {
        let node = &self.nodes[index];
        let mut text = self.kind(node) + &self.setting("priority", &node.priority);
        if node.is_named {
            text += &format!(", name: {}", name(index));
        }
        if node.has_restart {
            text += ", restart: true";
        }
        for (hook, assignments) in &node.hooks {
            text += &format!(", {hook}: {}", self.assignments(assignments));
        }
        format!("{{{text}}}")
    }
}

impl Display for Model {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let until = (ROWS - 1) as f64 * DT;
        let period = self.period as f64 * DT;
        writeln!(f, "solver: {{method: euler, dt: {DT}, until: {until}, period: {period}}}")?;
        writeln!(f, "variables: {{a: 0, b: 0}}\ncommands: {{c: 0}}")?;
        writeln!(f, "signals: {{s: a - b, x: integrator(c)}}\ntree: {}", self.node(0))?;
        writeln!(f, "record: [{}]", joined(self.columns().iter().map(Expr::to_string)))
    }
}
