//! Draws a model from a seed. Many models are tiny, so a fault usually shows in a short one.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::model::{
    Assignments, Block, BlockKind, DT, Expr, Kind, Model, Node, Transition, Trigger, VARIABLES,
};

pub fn model(seed: u32) -> Model {
    let mut generator = Generator {
        rng: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(8)),
        model: Model { period: 1, nodes: Vec::new(), blocks: Vec::new() },
        named: vec![0],
        restarts: false,
        is_in_hook: false,
    };
    generator.model.period = [1, 1, 2][generator.below(3)];
    let depth = 1 + generator.below(4);
    generator.node(depth);
    generator.model
}

struct Generator {
    rng: TestRng,
    model: Model,
    /// The nodes that expressions may read.
    named: Vec<usize>,
    /// Whether a node around the present one has `restart`.
    restarts: bool,
    is_in_hook: bool,
}

fn binary(a: Expr, sign: &'static str, b: Expr) -> Expr {
    Expr::Binary(Box::new(a), sign, Box::new(b))
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.next_u32() as usize % bound
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn whole(&mut self, least: usize, most: usize) -> Expr {
        Expr::Number((least + self.below(most + 1 - least)) as f64)
    }

    fn number(&mut self) -> Expr {
        let pick = self.below(self.named.len());
        let node = self.named[pick];
        match self.below(15) {
            0 | 1 => self.whole(0, 3),
            2 | 3 => Expr::Time,
            4..=6 => Expr::Variable(self.below(VARIABLES.len())),
            7 => Expr::Signal,
            8 => [Expr::Value, Expr::Successes, Expr::Failures, Expr::Halts][self.below(4)](node),
            // The manual leaves open whether a hook sees the nodes around it as running.
            11 if !self.is_in_hook => Expr::Running(node),
            9 | 10 => binary(self.number(), "+", self.whole(1, 2)),
            _ => self.block(),
        }
    }

    fn block(&mut self) -> Expr {
        let kind = if self.one_in(3) {
            BlockKind::Integrator
        } else {
            let period = self.one_in(2).then(|| 1 + self.below(5));
            BlockKind::Delay { steps: [1, 1, 2, 3][self.below(4)], period }
        };
        let input = self.number();
        let initial = self.below(3) as f64;
        self.model.blocks.push(Block { kind, input, initial, restarts: self.restarts });
        Expr::Block(self.model.blocks.len() - 1)
    }

    /// A number from 0 up to `bound`, which goes on changing through the run.
    fn cycle(&mut self, bound: usize) -> Expr {
        let source = if self.one_in(2) { Expr::Time } else { self.number() };
        binary(source, "%", self.whole(2, bound))
    }

    fn condition(&mut self) -> Expr {
        match self.below(12) {
            0 => self.whole(0, 1),
            1 => binary(self.condition(), ["and", "or"][self.below(2)], self.condition()),
            _ => binary(self.cycle(5), ["<", ">="][self.below(2)], self.whole(1, 2)),
        }
    }

    /// A condition in a behavior's settings, where `elapsed` is known.
    fn timed_condition(&mut self) -> Expr {
        if self.one_in(3) {
            binary(Expr::Elapsed, [">=", ">=", "<"][self.below(3)], self.duration())
        } else {
            self.condition()
        }
    }

    /// A condition for a define. It has no blocks, since those would sample as signals do.
    fn argument(&mut self) -> Expr {
        let source = if self.one_in(2) { Expr::Time } else { Expr::Signal };
        binary(binary(source, "%", self.whole(2, 5)), "<", self.whole(1, 2))
    }

    fn duration(&mut self) -> Expr {
        if self.one_in(4) { self.cycle(3) } else { Expr::Number(self.below(9) as f64 * DT / 2.0) }
    }

    fn count(&mut self) -> Expr {
        if self.one_in(4) {
            binary(self.condition(), "+", self.whole(0, 2))
        } else {
            self.whole(0, 3)
        }
    }

    fn assignments(&mut self) -> Assignments {
        let first = self.below(VARIABLES.len());
        let targets = (first..=first + self.below(2)).map(|target| target % VARIABLES.len());
        targets.map(|target| (target, self.assigned(target))).collect()
    }

    /// Half of the values tell in what order the assignments to their target were made.
    fn assigned(&mut self, target: usize) -> Expr {
        if self.one_in(2) {
            return self.number();
        }
        let doubled = binary(Expr::Variable(target), "*", Expr::Number(2.0));
        binary(binary(doubled, "+", self.whole(1, 9)), "%", Expr::Number(101.0))
    }

    fn leaf(&mut self) -> Kind {
        match self.below(9) {
            0 | 1 => Kind::Value(self.condition()),
            2 => Kind::Value(self.number()),
            3 | 4 => Kind::Set(self.assignments()),
            5 => Kind::Action {
                assignments: self.assignments(),
                until: (!self.one_in(4)).then(|| self.timed_condition()),
                fail_when: self.one_in(3).then(|| self.timed_condition()),
            },
            6 => Kind::WaitUntil(self.timed_condition()),
            _ => Kind::Wait(self.duration()),
        }
    }

    fn transition(&mut self, states: usize) -> Transition {
        let trigger = if self.one_in(2) {
            Trigger::When(self.timed_condition())
        } else {
            Trigger::After { success: !self.one_in(3) }
        };
        let from = (!self.one_in(3)).then(|| self.below(states));
        Transition { from, to: self.below(states), trigger }
    }

    /// A kind, and its number of children.
    fn parent(&mut self) -> (Kind, usize) {
        let count = 1 + self.below(3);
        let reactive = self.one_in(2);
        match self.below(30) {
            0..=4 => (Kind::Sequence { reactive }, count),
            5..=8 => (Kind::Selector { reactive }, count),
            9 | 10 => {
                let succeed = 1 + self.below(count);
                let fail = 1 + self.below(count);
                (Kind::Parallel { succeed, fail }, count)
            }
            11 | 12 => {
                let key = binary(self.condition(), "+", self.condition());
                (Kind::Switch { key, reactive }, count.max(2))
            }
            13..=15 => {
                let transitions = (0..self.below(5)).map(|_| self.transition(count)).collect();
                (Kind::Machine { initial: self.below(count), transitions }, count)
            }
            16 => (Kind::Not, 1),
            17 => (Kind::ForceSuccess, 1),
            18 => (Kind::ForceFailure, 1),
            19 => (Kind::Repeat(self.count()), 1),
            20 => (Kind::Retry(self.count()), 1),
            21 => (Kind::UntilFail, 1),
            22 => (Kind::Once, 1),
            23 => (Kind::Guard(self.timed_condition()), 1),
            24 => (Kind::SuccessTest(self.argument()), 1),
            25 => (Kind::Timeout(self.duration()), 1),
            26 => (Kind::Cooldown(self.duration()), 1),
            27 => (Kind::Limit(self.below(5) as f64), 1),
            28 => (Kind::During, 2),
            _ => (Kind::Substitute(self.argument()), 2),
        }
    }

    fn node(&mut self, depth: usize) -> usize {
        let index = self.model.nodes.len();
        let is_named = index > 0 && self.one_in(2);
        let has_restart = self.one_in(4);
        if is_named {
            self.named.push(index);
        }
        let outer = self.restarts;
        self.restarts |= has_restart;
        let (kind, count) = if depth == 0 { (self.leaf(), 0) } else { self.parent() };
        let has_priorities =
            matches!(kind, Kind::Sequence { .. } | Kind::Selector { .. }) && self.one_in(4);
        let mut hooks = Vec::new();
        self.is_in_hook = true;
        for hook in ["on_start", "on_success", "on_failure", "on_halt", "on_end"] {
            if self.one_in(10) {
                hooks.push((hook, self.assignments()));
            }
        }
        self.is_in_hook = false;
        let children = Vec::new();
        self.model.nodes.push(Node {
            kind,
            children,
            is_named,
            has_restart,
            priority: None,
            hooks,
        });
        for _ in 0..count {
            let depth = if self.one_in(4) { 0 } else { depth - 1 };
            let child = self.node(depth);
            self.model.nodes[index].children.push(child);
            if has_priorities && !self.one_in(3) {
                let inherited = self.restarts;
                self.restarts |= self.model.nodes[child].has_restart;
                let priority = if self.one_in(2) { self.whole(0, 2) } else { self.cycle(3) };
                self.model.nodes[child].priority = Some(priority);
                self.restarts = inherited;
            }
        }
        self.restarts = outer;
        index
    }
}
