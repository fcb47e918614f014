//! Flattens statements into instructions. A choice with a costly side becomes a branch, so that
//! the side that is not taken costs nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Body;
use crate::ir::walk::postorder;
use crate::ir::{
    Binary, Effect, Graph, Instruction, Label, Op, Origin, Procedure, Register, Statement, Term,
};
use crate::numerics::elementary::WholePower;

/// The number of operations from which a side is branched around.
const WORTH_A_BRANCH: usize = 8;
const DEEPEST_BRANCH: usize = 32;

/// The terms that only one side of a choice needs. The first holds those that are always needed.
#[derive(Default)]
struct Side {
    parent: usize,
    depth: usize,
    cost: usize,
    is_branch: bool,
    terms: Vec<Term>,
}

#[derive(Default)]
struct Sides {
    all: Vec<Side>,
    /// For each choice, the first of its two sides.
    of_choice: FxHashMap<Term, usize>,
}

impl Sides {
    /// `order` has operands first, and no leaves.
    fn new(g: &Graph, roots: &[Term], order: &[Term]) -> Self {
        let mut sides =
            Self { all: vec![Side { is_branch: true, ..Side::default() }], ..Self::default() };
        if !order.iter().any(|&term| g.op(term) == Op::Select) {
            sides.all[0].terms = order.to_vec();
            return sides;
        }
        // A term belongs to the innermost side that holds all its readers.
        let mut home: FxHashMap<Term, usize> = roots.iter().map(|&root| (root, 0)).collect();
        for &term in order.iter().rev() {
            let side = home[&term];
            let first = sides.all.len();
            sides.all[side].cost += if g.op(term).is_slow() { WORTH_A_BRANCH } else { 1 };
            let splits = g.op(term) == Op::Select && sides.all[side].depth < DEEPEST_BRANCH;
            if splits {
                let depth = sides.all[side].depth + 1;
                sides.all.resize_with(first + 2, || Side {
                    parent: side,
                    depth,
                    ..Side::default()
                });
                sides.of_choice.insert(term, first);
            }
            for (position, operand) in g.operands(term).into_iter().enumerate() {
                let user = if splits && position > 0 { first + position - 1 } else { side };
                home.entry(operand)
                    .and_modify(|old| *old = sides.common(*old, user))
                    .or_insert(user);
            }
        }
        // The sides come in pairs, and the inner ones last.
        for first in (1..sides.all.len()).step_by(2).rev() {
            let costs = [first, first + 1].map(|side| sides.all[side].cost);
            let parent = sides.all[first].parent;
            let is_branch = costs[0].max(costs[1]) >= WORTH_A_BRANCH;
            sides.all[first].is_branch = is_branch;
            sides.all[first + 1].is_branch = is_branch;
            sides.all[parent].cost += costs[0] + costs[1];
        }
        for term in order {
            let mut side = home[term];
            while !sides.all[side].is_branch {
                side = sides.all[side].parent;
            }
            sides.all[side].terms.push(*term);
        }
        sides
    }

    /// The lowest common ancestor of two sides.
    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            // A side comes after its parent.
            if a > b { a = self.all[a].parent } else { b = self.all[b].parent }
        }
        a
    }
}

struct Emitter<'a> {
    g: &'a Graph,
    out: Procedure,
    labels: FxHashMap<Label, Label>,
    /// The terms that the present statement has computed.
    registers: FxHashMap<Term, Register>,
}

pub fn procedure(g: &Graph, body: &Body) -> Procedure {
    let out = Procedure {
        name: body.name,
        is_cold: body.is_cold || body.is_only_wide,
        ..Procedure::default()
    };
    let mut emitter =
        Emitter { g, out, labels: FxHashMap::default(), registers: FxHashMap::default() };
    let mut top = None;
    if body.is_loop {
        let label = emitter.new_label();
        emitter.place(label);
        top = Some(label);
    }
    for statement in &body.statements {
        emitter.statement(statement);
    }
    if let Some(again) = top {
        emitter.push(Instruction::NextAgent { again });
    }
    emitter.out
}

impl Emitter<'_> {
    fn push(&mut self, instruction: Instruction) {
        self.out.code.push(instruction);
        self.out.origins.push(Origin::NONE);
    }

    fn new_register(&mut self) -> Register {
        self.out.registers += 1;
        self.out.registers as Register - 1
    }

    fn new_label(&mut self) -> Label {
        self.out.labels.push(0);
        Label(self.out.labels.len() as u32 - 1)
    }

    fn label(&mut self, label: Label) -> Label {
        let own = self.labels.get(&label).copied().unwrap_or_else(|| self.new_label());
        self.labels.insert(label, own);
        own
    }

    fn place(&mut self, label: Label) {
        self.out.labels[label.0 as usize] = self.out.code.len();
        self.push(Instruction::Label);
    }

    fn statement(&mut self, statement: &Statement) {
        let instruction = match statement {
            Statement::Do(effects) => return self.effects(effects),
            Statement::Label(label) => {
                let label = self.label(*label);
                return self.place(label);
            }
            Statement::Jump(label) => Instruction::Jump(self.label(*label)),
            Statement::Branch { condition, yes, no } => Instruction::Branch {
                condition: self.value(*condition),
                yes: self.label(*yes),
                no: self.label(*no),
            },
            Statement::Dispatch { index, targets } => Instruction::Dispatch {
                index: self.value(*index),
                targets: targets.iter().map(|&target| self.label(target)).collect(),
            },
            Statement::Call(procedure) => Instruction::Call(*procedure),
            Statement::Kernel(kernel) => Instruction::Kernel(*kernel),
        };
        self.push(instruction);
    }

    fn sides(&mut self, roots: &[Term]) -> (Sides, Vec<Term>) {
        let all = postorder(self.g, roots.iter().copied(), |_| true);
        let inner: Vec<_> = all.iter().copied().filter(|&term| !self.g.is_leaf(term)).collect();
        self.registers = FxHashMap::default();
        (Sides::new(self.g, roots, &inner), all)
    }

    fn value(&mut self, root: Term) -> Register {
        let (sides, _) = self.sides(&[root]);
        for &term in &sides.all[0].terms {
            self.term(term, &sides);
        }
        self.register(root)
    }

    /// Each effect is done as soon as its terms are there, unless the statement reads its slot.
    fn effects(&mut self, effects: &[Effect]) {
        let g = self.g;
        let (sides, all) = self.sides(&effects.iter().flat_map(Effect::terms).collect::<Vec<_>>());
        let read: FxHashSet<_> = all.into_iter().filter_map(|term| g.op(term).loaded()).collect();
        let mut terms = sides.all[0].terms.iter();
        let mut last = Vec::new();
        for effect in effects {
            while effect.terms().any(|term| !g.is_leaf(term) && !self.registers.contains_key(&term))
            {
                self.term(*terms.next().expect("a root is always needed"), &sides);
            }
            let instruction = match *effect {
                Effect::Store(slot, value) => Instruction::Store(slot, self.register(value)),
                Effect::StoreAt { array, index, value } => Instruction::StoreAt {
                    array,
                    index: self.register(index),
                    value: self.register(value),
                },
                Effect::Check { failed, value, fault } => Instruction::Check {
                    failed: self.register(failed),
                    value: self.register(value),
                    fault,
                },
            };
            if effect.target().is_some_and(|slot| read.contains(&slot)) {
                last.push(instruction)
            } else {
                self.push(instruction)
            }
        }
        for instruction in last {
            self.push(instruction);
        }
    }

    /// A leaf is loaded anew for each use, which is cheaper than keeping it.
    fn register(&mut self, term: Term) -> Register {
        if let Some(&register) = self.registers.get(&term) {
            return register;
        }
        let to = self.new_register();
        self.push(match self.g.op(term) {
            Op::Constant(bits) => Instruction::Constant(to, f64::from_bits(bits)),
            Op::Load(slot) => Instruction::Load(to, slot),
            Op::AgentId => Instruction::AgentId(to),
            op => unreachable!("{op:?} is no leaf of a scheduled term"),
        });
        to
    }

    /// Writes out a small whole power as the products that define it. Returns whether it is one.
    fn whole_power(&mut self, term: Term) -> bool {
        let g = self.g;
        // The power 0 has no factors, and must not load its base for nothing.
        if g.op(term) != Op::Binary(Binary::Power) || g.literal(g.operand(term, 1)) == Some(0.0) {
            return false;
        }
        let Some(power) = g.literal(g.operand(term, 1)).and_then(WholePower::new) else {
            return false;
        };
        let binary = |this: &mut Self, op, a, b| {
            let to = this.new_register();
            this.out.code.push(Instruction::Binary(to, op, a, b));
            this.out.origins.push(g.origin_of(term));
            to
        };
        let base = self.register(g.operand(term, 0));
        let product = power.product(base, |a, b| binary(self, Binary::Multiply, a, b));
        let mut value = product.expect("the exponent is not 0");
        if power.is_negative() {
            let one = self.register(g.constant(1.0));
            value = binary(self, Binary::Divide, one, value);
        }
        self.registers.insert(term, value);
        true
    }

    fn term(&mut self, term: Term, sides: &Sides) {
        if self.whole_power(term) {
            return;
        }
        let g = self.g;
        let to = self.new_register();
        let operands = g.operands(term);
        if let Some(&first) = sides.of_choice.get(&term)
            && sides.all[first].is_branch
        {
            let condition = self.register(operands[0]);
            let yes = self.new_label();
            let no = self.new_label();
            let end = self.new_label();
            self.push(Instruction::Branch { condition, yes, no });
            for (side, label) in [yes, no].into_iter().enumerate() {
                self.place(label);
                for &inner in &sides.all[first + side].terms {
                    self.term(inner, sides);
                }
                let from = self.register(operands[side + 1]);
                self.push(Instruction::Move { to, from });
                self.push(Instruction::Jump(end));
            }
            self.place(end);
        } else {
            let read: smallvec::SmallVec<[_; 4]> =
                operands.iter().map(|&operand| self.register(operand)).collect();
            self.out.origins.push(g.origin_of(term));
            self.out.code.push(match g.op(term) {
                Op::LoadAt(array) => Instruction::LoadAt { to, array, index: read[0] },
                Op::LoadAcross(column) => Instruction::LoadAcross { to, column, agent: read[0] },
                Op::Unary(op) => Instruction::Unary(to, op, read[0]),
                Op::Binary(op) => Instruction::Binary(to, op, read[0], read[1]),
                Op::Select => {
                    Instruction::Select { to, when: read[0], then: read[1], otherwise: read[2] }
                }
                Op::Site(op) => {
                    Instruction::Site(to, op, std::array::from_fn(|at| read[at % read.len()]))
                }
                op => unreachable!("{op:?} is no operation of a scheduled term"),
            });
        }
        self.registers.insert(term, to);
    }
}
