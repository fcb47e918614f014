//! Resolves wires, and picks from each phased term the one for a part of the step.
//!
//! Lowering gives a signal one term for all its readers. But a held block is its formula while the
//! row settles and a stored sample at the solver's stages, so each entry point takes its own view.

use rustc_hash::FxHashSet;

use crate::compiler::model::{Dynamics, Reset, Timing};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Graph, Op, Term, Traits, Unary};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Tick,
    Settle,
    Stage,
    /// Before the run, where each slot stands for its first value.
    First,
}

pub struct View(Phase, Rewriter);

impl View {
    pub fn new(phase: Phase) -> Self {
        Self(phase, Rewriter::default())
    }

    /// The view in which blocks keep this timing. Without it, they go by rows.
    fn with_timing(g: &Graph, model: &Dynamics, phase: Phase, timing: Timing) -> Self {
        let mut view = Self::new(phase);
        view.1.set(model.between_rows.timing, timing.term(g));
        view
    }

    pub fn of(&mut self, g: &Graph, root: Term) -> Term {
        let phase = self.0;
        let or_zero =
            |term: Option<Term>| term.map_or_else(|| Step::Become(g.constant(0.0)), Step::Follow);
        self.1.apply(g, root, |term| match g.op(term) {
            Op::Load(slot) if phase == Phase::First && !g.info(slot).is_given => {
                or_zero(g.initial(slot))
            }
            Op::LoadAt(array)
                if phase == Phase::First
                    && let Some(cells) = g.info(array).first_cells =>
            {
                let pick =
                    |rest, (at, &cell)| g.select(g.eq(g.operand(term, 0), at as f64), cell, rest);
                Step::Follow(cells.iter().enumerate().fold(g.constant(0.0), pick))
            }
            Op::Wire(_) => or_zero(g.source(term)),
            Op::Phased => Step::Follow(g.operand(term, phase as usize % 3)),
            _ if phase == Phase::First || g.has(term, Traits::OPEN) => Step::Rebuild,
            _ => Step::Become(term),
        })
    }
}

/// Each shown value as it is between two rows. Call it before [`resolve`].
pub fn at_stages(g: &Graph, model: &Dynamics) -> Vec<Term> {
    let mut stage = View::new(Phase::Stage);
    model.shown.iter().map(|shown| stage.of(g, shown.term)).collect()
}

/// For each shown value, whether it changes only in jumps. Call it before [`resolve`].
pub fn held_values(g: &Graph, model: &Dynamics) -> Vec<bool> {
    let roots = at_stages(g, model);
    let mut moving: FxHashSet<_> = model
        .states
        .iter()
        .map(|state| state.slot)
        .chain([model.stage])
        .map(|slot| g.load(slot))
        .collect();
    for term in postorder(g, roots.iter().copied(), |term| g.has(term, Traits::VARYING)) {
        // Neither a whole number nor the condition of a choice changes by degrees.
        let first = match g.op(term) {
            Op::Unary(op)
                if op.gives_truth() || matches!(op, Unary::Floor | Unary::Ceil | Unary::Round) =>
            {
                continue;
            }
            Op::Binary(op) if op.gives_truth() => continue,
            op => usize::from(op == Op::Select),
        };
        if g.operands(term).iter().skip(first).any(|operand| moving.contains(operand)) {
            moving.insert(term);
        }
    }
    roots.iter().map(|root| !moving.contains(root)).collect()
}

/// Leaves first values as they are.
pub fn resolve(g: &Graph, model: &mut Dynamics, timing: Timing) {
    // A supervised step itself goes by rows, and only its supervisor looks between them.
    let own = if timing == Timing::Exact { timing } else { Timing::OnRows };
    let [mut tick, mut settle, mut stage] =
        [Phase::Tick, Phase::Settle, Phase::Stage].map(|it| View::with_timing(g, model, it, own));
    resolve_blocks(g, model, timing, &mut stage);
    model.before_ticks.iter_mut().for_each(|(_, effect)| effect.rewrite(|term| tick.of(g, term)));
    model
        .procedures
        .iter_mut()
        .flatten()
        .for_each(|statement| statement.rewrite(|term| tick.of(g, term)));
    model.settle.iter_mut().for_each(|(_, effect)| effect.rewrite(|term| settle.of(g, term)));
    model
        .step_end
        .iter_mut()
        .chain(&mut model.slides)
        .for_each(|(_, effect)| effect.rewrite(|term| stage.of(g, term)));
    model.shown.iter_mut().for_each(|shown| shown.term = settle.of(g, shown.term));
    for state in &mut model.states {
        state.first_rate = settle.of(g, state.rate);
        state.rate = stage.of(g, state.rate);
        state.bounds = state.bounds.map(|(lower, upper)| (stage.of(g, lower), stage.of(g, upper)));
    }
    model.resets_between_rows =
        model.resets.iter().copied().filter(|reset| !reset.is_sampled).collect();
    let mut between = View::with_timing(g, model, Phase::Stage, timing);
    for (resets, view) in
        [(&mut model.resets, &mut settle), (&mut model.resets_between_rows, &mut between)]
    {
        resets.iter_mut().flat_map(Reset::terms_mut).for_each(|term| *term = view.of(g, *term));
    }
    for output in model.linear.iter_mut().flat_map(|linear| &mut linear.outputs) {
        *output = stage.of(g, *output);
    }
}

/// Resolves what acts between rows, or drops it if nothing will look there.
fn resolve_blocks(g: &Graph, model: &mut Dynamics, timing: Timing, stage: &mut View) {
    let mut estimated = View::with_timing(g, model, Phase::Stage, Timing::Estimated);
    let blocks = &mut model.between_rows;
    match timing {
        Timing::OnRows => blocks.clear(),
        Timing::Estimated => {
            blocks.exact_rates = model.states.iter().map(|it| estimated.of(g, it.rate)).collect();
            blocks.memories.iter_mut().for_each(|it| it.next = stage.of(g, it.next));
            blocks.terms_mut().for_each(|term| *term = estimated.of(g, *term));
        }
        Timing::Exact => blocks.terms_mut().for_each(|term| *term = stage.of(g, *term)),
    }
}
