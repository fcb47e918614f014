//! Some terms as functions of some slots, in a flat form that outlives the graph.
//!
//! An analysis evaluates them near one row, with their slopes. Only what follows the variables is
//! kept as a formula. All the rest is computed by the program, and left in slots.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::derivative::{open_loops, partial};
use super::walk::{Rewriter, Step, postorder};
use super::{Binary, Graph, Op, Origin, Slot, Term, Traits, Unary};

/// Its operands are the numbers of earlier cells.
pub enum CellFormula {
    Constant(f64),
    Given(Slot),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Select([usize; 3]),
    Table(Arc<Vec<f64>>, usize),
}

pub struct Partial {
    pub operand: usize,
    /// The cell that holds the partial derivative.
    pub cell: usize,
}

pub struct EquationCell {
    pub formula: CellFormula,
    /// One for each operand that it follows by degrees.
    pub partials: Vec<Partial>,
    /// It may have a kink or a jump where these two cells are equal.
    pub switch: Option<[usize; 2]>,
    pub is_truth: bool,
    pub origin: Origin,
}

pub struct FlatEquations {
    /// The variables come first, and then the unknowns of algebraic loops.
    pub cells: Vec<EquationCell>,
    pub variables: Vec<Slot>,
    pub unknowns: usize,
    /// The cell of each root, and then that of the formula which each unknown equals.
    pub rows: Vec<usize>,
}

/// Tells which terms depend on the variables.
struct Followers<'g> {
    g: &'g Graph,
    known: FxHashMap<Term, bool>,
}

impl Followers<'_> {
    fn has(&mut self, root: Term) -> bool {
        if let Some(&follows) = self.known.get(&root) {
            return follows;
        }
        for term in postorder(self.g, [root], |term| !self.known.contains_key(&term)) {
            if !self.known.contains_key(&term) {
                let follows = self.g.operands(term).iter().any(|operand| self.known[operand]);
                self.known.insert(term, follows);
            }
        }
        self.known[&root]
    }

    /// Writes out each value that is read of one agent, as far as it follows the variables.
    fn inline_readings(&mut self, roots: &mut [Term]) {
        let g = self.g;
        let is_reading =
            |term| g.op(term) == Op::Across && matches!(g.op(g.operand(term, 0)), Op::Column(_));
        let mut inlined = Rewriter::default();
        let rule = |term| if g.has(term, Traits::JOB) { Step::Rebuild } else { Step::Become(term) };
        for reading in postorder(g, roots.iter().copied(), |term| g.has(term, Traits::JOB)) {
            if !is_reading(reading) || !self.has(g.operand(reading, 0)) {
                continue;
            }
            let column = g.operand(reading, 0);
            let value = inlined.apply(g, g.operand(column, 0), rule);
            let agent = inlined.apply(g, g.operand(reading, 1), rule);
            let of_agent = Rewriter::default().apply(g, value, |term| {
                if !g.has(term, Traits::AGENT) || (g.op(term).is_job() && self.has(term)) {
                    Step::Become(term)
                } else if self.has(term) {
                    Step::Rebuild
                } else {
                    Step::Become(g.make(Op::Across, &[g.make(g.op(column), &[term]), agent]))
                }
            });
            inlined.set(reading, of_agent);
        }
        for root in roots {
            *root = inlined.apply(g, *root, rule);
        }
    }
}

struct CellWriter<'g> {
    g: &'g Graph,
    followers: Followers<'g>,
    /// Puts the solutions of the loops back in the place of their unknowns.
    solutions: Rewriter,
    numbers: FxHashMap<Term, usize>,
    cells: Vec<EquationCell>,
    stores: Vec<(Slot, Term)>,
}

impl CellWriter<'_> {
    fn push(&mut self, term: Term, formula: CellFormula) {
        self.numbers.insert(term, self.cells.len());
        self.cells.push(EquationCell {
            formula,
            partials: Vec::new(),
            switch: None,
            is_truth: self.g.is_truth(term),
            origin: self.g.origin_of(term),
        });
    }

    fn given(&mut self, term: Term) -> CellFormula {
        let g = self.g;
        if let Some(value) = g.literal(term) {
            return CellFormula::Constant(value);
        }
        let closed = self.solutions.apply(g, term, |term| {
            if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) }
        });
        if let Op::Load(slot) = g.op(closed) {
            return CellFormula::Given(slot);
        }
        let slot = g.slot(None);
        self.stores.push((slot, closed));
        CellFormula::Given(slot)
    }

    /// Whether the term is kept as a formula. A ring's cell or a wall changes only in jumps.
    fn is_formula(&mut self, term: Term) -> bool {
        let is_arithmetic = match self.g.op(term) {
            Op::Unary(_) | Op::Binary(_) | Op::Select => true,
            Op::LoadAt(array) => self.g.info(array).data.is_some(),
            _ => false,
        };
        is_arithmetic && self.followers.has(term)
    }

    /// Adds the cells that are still missing under `roots`, and returns the terms of the formulas among them.
    fn add(&mut self, roots: &[Term]) -> Vec<Term> {
        let g = self.g;
        let enter = |term| !self.numbers.contains_key(&term) && self.is_formula(term);
        let mut formulas = Vec::new();
        for term in postorder(g, roots.iter().copied(), enter) {
            if self.numbers.contains_key(&term) {
                continue;
            }
            if !self.is_formula(term) {
                let given = self.given(term);
                self.push(term, given);
                continue;
            }
            let operand = |at| self.numbers[&g.operand(term, at)];
            let formula = match g.op(term) {
                Op::Unary(op) => CellFormula::Unary(op, operand(0)),
                Op::Binary(op) => CellFormula::Binary(op, operand(0), operand(1)),
                Op::LoadAt(array) => {
                    CellFormula::Table(g.info(array).data.unwrap_or_default(), operand(0))
                }
                _ => CellFormula::Select([0, 1, 2].map(operand)),
            };
            self.push(term, formula);
            formulas.push(term);
        }
        formulas
    }

    fn number(&mut self, term: Term) -> usize {
        if !self.numbers.contains_key(&term) {
            self.add(&[term]);
        }
        self.numbers[&term]
    }

    fn differentiate(&mut self, term: Term) {
        let g = self.g;
        let cell = self.numbers[&term];
        for (position, operand) in g.operands(term).into_iter().enumerate() {
            if self.followers.has(operand)
                && let Some(slope) = partial(g, term, position)
            {
                let partial = Partial { operand: self.numbers[&operand], cell: self.number(slope) };
                self.cells[cell].partials.push(partial);
            }
        }
        if let Some(sides) = switch_of(g, term)
            && !sides.iter().all(|&side| g.is_truth(side))
        {
            self.cells[cell].switch = Some(sides.map(|side| self.number(side)));
        }
    }
}

fn switch_of(g: &Graph, term: Term) -> Option<[Term; 2]> {
    let first = g.operand(term, 0);
    match g.op(term) {
        Op::Binary(op) if op.gives_truth() || matches!(op, Binary::Min | Binary::Max) => {
            Some([first, g.operand(term, 1)])
        }
        Op::Unary(Unary::Abs | Unary::Sqrt | Unary::IsZero | Unary::IsNonZero)
        | Op::Binary(Binary::Power)
        | Op::Select => Some([first, g.constant(0.0)]),
        _ => None,
    }
}

impl FlatEquations {
    /// The equations, and what must be stored before they are read. The terms in `frozen` count as
    /// constant. `None` if a variable acts through a query, a sum over a group or an agent's loop.
    pub fn new(
        g: &Graph,
        mut roots: Vec<Term>,
        variables: Vec<Slot>,
        frozen: &[Term],
    ) -> Option<(Self, Vec<(Slot, Term)>)> {
        let known = variables.iter().map(|&slot| (g.load(slot), true));
        let known = known.chain(frozen.iter().map(|&term| (term, false))).collect();
        let mut followers = Followers { g, known };
        followers.inline_readings(&mut roots);

        let jobs = postorder(g, roots.iter().copied(), |term| g.has(term, Traits::JOB));
        let is_open = |&job: &Term| {
            matches!(g.op(job), Op::Solve(_)) && !g.has(job, Traits::AGENT) && followers.has(job)
        };
        let open: FxHashSet<_> = jobs.into_iter().filter(is_open).collect();
        let loops = open_loops(g, &mut roots, |job| open.contains(&job));
        roots.extend(loops.iter().map(|equation| equation.formula));
        // What read an unknown was constant while its loop was closed.
        followers.known.retain(|&term, _| !g.has(term, Traits::UNKNOWN));
        followers.known.extend(loops.iter().map(|equation| (equation.unknown, true)));
        let under_roots = postorder(g, roots.iter().copied(), |term| followers.has(term));
        if under_roots.into_iter().any(|term| g.op(term).is_job() && followers.has(term)) {
            return None;
        }

        let mut writer = CellWriter {
            g,
            followers,
            solutions: Rewriter::default(),
            numbers: FxHashMap::default(),
            cells: Vec::new(),
            stores: Vec::new(),
        };
        for &slot in &variables {
            writer.push(g.load(slot), CellFormula::Given(slot));
        }
        for equation in &loops {
            writer.solutions.set(equation.unknown, equation.solution);
        }
        for equation in &loops {
            let solution = writer.given(equation.unknown);
            writer.push(equation.unknown, solution);
        }
        for term in writer.add(&roots) {
            writer.differentiate(term);
        }
        let rows = roots.iter().map(|root| writer.numbers[root]).collect();
        Some((Self { cells: writer.cells, variables, unknowns: loops.len(), rows }, writer.stores))
    }

    /// The slots that it reads.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.cells.iter().filter_map(|cell| match cell.formula {
            CellFormula::Given(slot) => Some(slot),
            _ => None,
        })
    }

    /// The cell of each root.
    pub fn root_cells(&self) -> &[usize] {
        &self.rows[..self.rows.len() - self.unknowns]
    }

    /// The cell of the formula that each unknown equals.
    pub fn loop_formulas(&self) -> &[usize] {
        &self.rows[self.rows.len() - self.unknowns..]
    }
}
