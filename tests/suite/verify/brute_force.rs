//! `verify` against a crowd in which each agent meets another sequence of inputs and draws.
//!
//! The crowd tries every sequence for the first rows, and random ones after that. Its checks are
//! written out as signals, so it shares neither the search nor the monitors with `verify`.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::{Folder, seeded};

/// An agent's id has so many bits, which are shared out among the first rows.
const BITS: usize = 12;
const ROWS: usize = 30;

/// Each set has its conditions, its inputs for `verify`, the same from an agent's `bits`, and the bits that a row takes.
struct Choices {
    conditions: &'static [&'static str],
    numbers: &'static [&'static str],
    cut: &'static str,
    tried: &'static str,
    bits: usize,
}

const CHOICES: [Choices; 4] = [
    Choices {
        conditions: &["a", "not a"],
        numbers: &["a"],
        cut: "a: t > 99",
        tried: "a: bits",
        bits: 1,
    },
    Choices {
        conditions: &["a", "not a", "TOSS", "not TOSS", "rising(a)"],
        numbers: &["a", "TOSS"],
        cut: "a: false",
        tried: "a: bits % 2, toss: bits >= 2",
        bits: 2,
    },
    Choices {
        conditions: &["a < 1", "a <= 1", "a == 1", "2 * a > 2", "delay(a) > 1", "delay(a) == 1"],
        numbers: &["(a > 1)"],
        cut: "a: 0",
        tried: "a: bits",
        bits: 2,
    },
    Choices {
        conditions: &["TOSS", "a"],
        numbers: &["TOSS"],
        cut: "a: t < 0",
        tried: "a: bits % 2, toss: bits >= 2",
        bits: 2,
    },
];

struct Generator {
    rng: TestRng,
    choices: &'static Choices,
    nodes: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.next_u32() as usize % bound
    }

    fn pick(&mut self, among: &[&str]) -> String {
        among[self.below(among.len())].to_owned()
    }

    fn condition(&mut self) -> String {
        match self.below(12) {
            0 => format!("n {} {}", self.pick(&["<", ">=", "=="]), self.below(4)),
            1 => format!("m == {}", self.below(3)),
            2 => format!(
                "({}) {} ({})",
                self.condition(),
                self.pick(&["and", "or"]),
                self.condition()
            ),
            3 if self.nodes > 0 => {
                format!("n{}.successes > {}", self.below(self.nodes), self.below(2))
            }
            4 => self.pick(&["t >= 2", "t < 3", "since(m == 1) > 2"]),
            _ => self.pick(self.choices.conditions),
        }
    }

    fn timed_condition(&mut self) -> String {
        if self.below(4) == 0 { format!("elapsed >= {}", self.below(4)) } else { self.condition() }
    }

    fn assignment(&mut self) -> String {
        match self.below(7) {
            0 => "{n: n + 1}".to_owned(),
            1 => "{n: 0}".to_owned(),
            2 => "{m: (m + 1) % 3}".to_owned(),
            3 => format!("{{m: \"{}\"}}", self.pick(self.choices.numbers)),
            _ => format!("{{v: {}}}", 1 + self.below(2)),
        }
    }

    fn leaf(&mut self) -> String {
        match self.below(8) {
            0 | 1 => format!("value: \"{}\"", self.condition()),
            2 => format!("set: {}", self.assignment()),
            3 => format!("wait: {}", self.below(4)),
            4 => format!("wait_until: \"{}\"", self.timed_condition()),
            5 => {
                format!("action: {}, fail_when: \"{}\"", self.assignment(), self.timed_condition())
            }
            _ => format!("action: {}, until: \"{}\"", self.assignment(), self.timed_condition()),
        }
    }

    fn parent(&mut self, depth: usize) -> String {
        let sort = self.below(20);
        let count = if sort < 11 { 2 + self.below(2) } else { 1 };
        let children: Vec<_> = (0..count).map(|_| self.node(depth - 1)).collect();
        let list = children.join(", ");
        let reactive = self.below(2) == 0;
        match sort {
            0..=3 => format!("sequence: [{list}], reactive: {reactive}"),
            4..=6 => format!("selector: [{list}], reactive: {reactive}"),
            7 => format!("parallel: [{list}], succeed: {}", 1 + self.below(2)),
            8 => format!("during: {}, do: {}", children[0], self.node_instead(&children)),
            9 => format!(
                "switch: \"({}) + 0\", cases: {{0: {}, 1: {}}}, reactive: {reactive}",
                self.condition(),
                children[0],
                self.node_instead(&children)
            ),
            10 => format!(
                "machine: {{p: {}, q: {}}}, initial: p, transitions: [{{from: p, to: q, after: success}}, {{to: p, when: \"{}\"}}]",
                children[0],
                self.node_instead(&children),
                self.timed_condition()
            ),
            11 | 12 => format!("guard: \"{}\", do: {list}", self.timed_condition()),
            13 => format!("{}: {list}", self.pick(&["not", "force_success", "once", "until_fail"])),
            14 => format!("{}: forever, do: {list}", self.pick(&["repeat", "retry"])),
            _ => format!(
                "{}: {}, do: {list}",
                self.pick(&["repeat", "retry", "timeout", "cooldown", "limit"]),
                1 + self.below(3)
            ),
        }
    }

    /// All children but the first as one, since each may be read by its name.
    fn node_instead(&self, children: &[String]) -> String {
        format!("{{sequence: [{}]}}", children[1..].join(", "))
    }

    fn node(&mut self, depth: usize) -> String {
        let is_leaf = depth == 0 || self.below(6) == 0;
        let mut text = if is_leaf { self.leaf() } else { self.parent(depth) };
        if self.below(8) == 0 {
            text += &format!(
                ", {}: {}",
                self.pick(&["on_start", "on_halt", "on_end"]),
                self.assignment()
            );
        }
        self.nodes += 1;
        format!("{{name: n{}, {text}}}", self.nodes - 1)
    }

    /// A check, and signals of which `bad` holds where it fails.
    fn check(&mut self) -> [String; 2] {
        let state = |this: &mut Self| match this.below(8) {
            0 => format!("n + m >= {}", 1 + this.below(3)),
            1 | 2 => format!("n{}.successes > {}", this.below(this.nodes), this.below(3)),
            3 => format!("n{}.failures > {}", this.below(this.nodes), this.below(3)),
            4 => format!("n{}.halts > 0", this.below(this.nodes)),
            5 => "tree.running".to_owned(),
            _ => "v > 0".to_owned(),
        };
        let first = state(self);
        if self.below(3) > 0 {
            let bad = format!("{first} and ({})", self.pick(self.choices.conditions));
            return [format!("never: \"{bad}\""), format!("bad: \"{bad}\"")];
        }
        let within = self.below(5);
        let goal = if self.below(2) == 0 { format!("not ({first})") } else { state(self) };
        let signals = format!(
            "age: \"if({goal}, 0, if(delay(age) > 0, delay(age) + 1, rising({first})))\", bad: age > {within}"
        );
        [format!("{{whenever: {first}, eventually: {goal}, within: {within}}}"), signals]
    }
}

/// The number that follows these words.
fn number_after(text: &str, words: &str) -> Option<usize> {
    let rest = text.split_once(words)?.1;
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// The names of the nodes in the lines with these words.
fn nodes_that<'a>(text: &'a str, words: &str) -> Vec<&'a str> {
    let names = text.lines().filter_map(|line| line.split_once(words)?.1.split(':').next());
    names.filter(|name| name.len() > 1 && name[1..].bytes().all(|it| it.is_ascii_digit())).collect()
}

/// Returns the exit code of `verify`.
fn compare(seed: u32) -> i32 {
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(8));
    let choices = &CHOICES[seed as usize % CHOICES.len()];
    let mut generator = Generator { rng, choices, nodes: 0 };
    let depth = 2 + generator.below(3);
    let tree = format!("{{{}}}", generator.parent(depth));
    let [check, monitor] = generator.check();
    let Choices { cut, tried, bits, .. } = choices;
    let own = "variables: {n: 0, m: 0}, commands: {v: 0}";
    let model = format!(
        "{{solver: {{dt: 1}}, {own}, signals: {{{cut}}}, tree: {tree}, expect: [{check}]}}"
    );
    let model = model.replace("TOSS", "chance(0.5, key=1)");
    let complete_rows = BITS / bits;
    let values = 1 << bits;
    let digits = format!(
        "if(row < {complete_rows}, floor(id / {values} ^ row) % {values}, floor(random(0, {values})))"
    );
    let crowd = format!(
        "{{solver: {{dt: 1, until: {ROWS}}}, expect: [never: max(crowd.bad)], agents: {{crowd: {{count: {}, record: [], {own}, \
         signals: {{bits: \"{digits}\", {tried}, {monitor}}}, tree: {tree}}}}}}}",
        1 << BITS
    );

    let folder = Folder::with_model(&model);
    folder.write("crowd.yaml", crowd.replace("TOSS", "toss"));
    let verified = folder.call("verify m.yaml --inputs a");
    // With nowhere to write it, no picture of the failure is drawn.
    let tested = folder.call("test crowd.yaml --coverage --threads 1 --out m.yaml");
    let context = format!("seed {seed}: {model}\n{}{}\n{}", verified.out, verified.err, tested.out);
    assert!(tested.code < 2, "{context}{}", tested.err);
    let failed_on = number_after(&tested.out, "became true at t = ");
    match verified.code {
        0 => {
            assert_eq!(failed_on, None, "a false proof, {context}");
            let never_ran = nodes_that(&tested.out, "never ran: ");
            let never_run = nodes_that(&verified.out, "can never run: ");
            assert!(never_run.iter().all(|node| never_ran.contains(node)), "{context}");
        }
        1 => {
            let last_row =
                number_after(&verified.out, "a shortest counterexample has ").expect(&context) - 1;
            if last_row < complete_rows {
                assert_eq!(failed_on, Some(last_row), "{context}");
            } else {
                assert!(failed_on.is_none_or(|row| row >= last_row), "{context}");
            }
        }
        _ => panic!("not decided, {context}"),
    }
    verified.code
}

#[test]
fn random_trees_are_judged_as_by_brute_force() {
    let cases = seeded(48).cases;
    let refuted: i32 = (0..cases).map(compare).sum();
    assert!((cases / 5..=cases * 4 / 5).contains(&(refuted as u32)), "{refuted} of {cases} fail");
}
