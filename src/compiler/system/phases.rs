//! Resolves wires, and picks from each phased term the one for a part of the step.
//!
//! Lowering gives a signal one term for all its readers. But a held block is its formula while the
//! row settles, and a stored sample at the solver's stages. So a phased term has three operands: for
//! the ticks, for settling, and for the stages. Each entry point takes its own [`View`].
//!
//! In the same way, a block that can act at its true time gives both forms of its value, and a view
//! picks one by its [`Timing`].

use rustc_hash::FxHashSet;

use super::motion::{Motion, Motions};
use super::rewriting::varying_terms;
use super::steering::AfterWrite;
use crate::compiler::model::{Dynamics, Reset, Timing};
use crate::compiler::schedule::Effects;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Graph, Op, Slot, Term, Traits, Unary};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Tick,
    Settle,
    /// As the row has settled, but for what a host has written since. Held blocks keep their samples.
    Written,
    Stage,
    /// Before the run, where each slot stands for its first value.
    First,
}

impl Phase {
    /// Its place among the operands of a phased term.
    fn position(self) -> usize {
        match self {
            Self::Tick | Self::First => 0,
            Self::Settle | Self::Written => 1,
            Self::Stage => 2,
        }
    }
}

/// The terms as one phase sees them.
pub struct View {
    phase: Phase,
    rewriter: Rewriter,
    /// The slots in which held blocks keep their samples, if the view reads those.
    samples: FxHashSet<Slot>,
}

impl View {
    pub fn new(phase: Phase) -> Self {
        Self { phase, rewriter: Rewriter::default(), samples: FxHashSet::default() }
    }

    /// The view in which blocks keep this timing. Without it, they go by rows.
    pub(super) fn with_timing(g: &Graph, model: &Dynamics, phase: Phase, timing: Timing) -> Self {
        let mut view = Self::new(phase);
        view.rewriter.set(model.continuous.between_rows.timing, timing.term(g));
        if phase == Phase::Written {
            view.samples.extend(model.effects.settle.iter().filter_map(|(_, it)| it.target()));
        }
        view
    }

    pub fn of(&mut self, g: &Graph, root: Term) -> Term {
        let phase = self.phase;
        let is_first = phase == Phase::First;
        let samples = &self.samples;
        let is_sample = |term| matches!(g.op(term), Op::Load(slot) if samples.contains(&slot));
        let or_zero = |term: Option<Term>| match term {
            Some(term) => Step::Follow(term),
            None => Step::Become(g.constant(0.0)),
        };
        self.rewriter.apply(g, root, |term| match g.op(term) {
            Op::Load(slot) if is_first && !g.info(slot).is_given => or_zero(g.initial(slot)),
            Op::LoadAt(array) if is_first && let Some(cells) = g.info(array).first_cells => {
                let mut picked = g.constant(0.0);
                for (at, &cell) in cells.iter().enumerate() {
                    picked = g.select(g.eq(g.operand(term, 0), at as f64), cell, picked);
                }
                Step::Follow(picked)
            }
            Op::Wire(_) => or_zero(g.source(term)),
            Op::Phased if is_sample(g.operand(term, Phase::Stage.position())) => {
                Step::Follow(g.operand(term, Phase::Stage.position()))
            }
            Op::Phased => Step::Follow(g.operand(term, phase.position())),
            _ if is_first || g.has(term, Traits::UNRESOLVED) => Step::Rebuild,
            _ => Step::Become(term),
        })
    }

    pub fn resolve(&mut self, g: &Graph, effects: &mut Effects) {
        for (_, effect) in effects {
            effect.rewrite(|term| self.of(g, term));
        }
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
    let mut moving: FxHashSet<_> =
        model.continuous.states.iter().map(|state| g.load(state.slot)).collect();
    moving.insert(g.load(model.stage));
    for term in varying_terms(g, roots.iter().copied()) {
        // Neither a whole number nor the condition of a choice changes by degrees.
        let skipped_operands = match g.op(term) {
            Op::Unary(op)
                if op.gives_truth() || matches!(op, Unary::Floor | Unary::Ceil | Unary::Round) =>
            {
                continue;
            }
            Op::Binary(op) if op.gives_truth() => continue,
            op => usize::from(op == Op::Select),
        };
        if g.operands(term).iter().skip(skipped_operands).any(|operand| moving.contains(operand)) {
            moving.insert(term);
        }
    }
    roots.iter().map(|root| !moving.contains(root)).collect()
}

pub struct Resolved {
    /// Each term whose greatest value between two rows is wanted, as a row settles.
    pub peaks: Vec<Term>,
    pub after_write: AfterWrite,
}

/// Resolves all terms but the first values.
pub fn resolve(g: &Graph, model: &mut Dynamics, timing: Timing) -> Resolved {
    // With no method named, the step itself goes by rows, and only its supervisor looks between them.
    let of_step = if timing == Timing::Exact { timing } else { Timing::OnRows };
    let mut tick = View::with_timing(g, model, Phase::Tick, of_step);
    let mut settle = View::with_timing(g, model, Phase::Settle, of_step);
    let mut written = View::with_timing(g, model, Phase::Written, of_step);
    let mut stage = View::with_timing(g, model, Phase::Stage, of_step);
    let mut between = View::with_timing(g, model, Phase::Stage, timing);

    let peaks: Vec<_> = model.continuous.between_rows.peaks.iter().map(|peak| peak.term).collect();
    resolve_between_rows(g, model, timing, &mut stage);
    if timing == Timing::Estimated {
        read_found_peaks(g, model, [&mut tick, &mut settle, &mut written]);
    }
    let after_write = AfterWrite::new(g, model, &mut written, timing);

    tick.resolve(g, &mut model.effects.before_ticks);
    for statement in model.trees.procedures.iter_mut().flatten() {
        statement.rewrite(|term| tick.of(g, term));
    }
    settle.resolve(g, &mut model.effects.settle);
    stage.resolve(g, &mut model.effects.step_end);
    stage.resolve(g, &mut model.effects.slides);
    for shown in &mut model.shown {
        let is_for_host = shown.is_lazy && model.steering.is_some();
        let view = if is_for_host { &mut written } else { &mut settle };
        shown.term = view.of(g, shown.term);
    }
    for state in &mut model.continuous.states {
        state.first_rate = settle.of(g, state.rate);
        state.rate = stage.of(g, state.rate);
        state.bounds = state.bounds.map(|(lower, upper)| (stage.of(g, lower), stage.of(g, upper)));
    }
    model.continuous.resets_between_rows =
        model.continuous.resets.iter().copied().filter(|reset| !reset.is_sampled).collect();
    for term in model.continuous.resets.iter_mut().flat_map(Reset::terms_mut) {
        *term = settle.of(g, *term);
    }
    for term in model.continuous.resets_between_rows.iter_mut().flat_map(Reset::terms_mut) {
        *term = between.of(g, *term);
    }
    if let Some(linear) = &mut model.linear {
        for output in &mut linear.outputs {
            *output = stage.of(g, *output);
        }
    }
    if timing == Timing::OnRows {
        return Resolved { peaks: Vec::new(), after_write };
    }
    Resolved { peaks: peaks.into_iter().map(|term| settle.of(g, term)).collect(), after_write }
}

/// Has views that go by rows read the peaks that a supervised step has found between them.
fn read_found_peaks(g: &Graph, model: &Dynamics, mut views: [&mut View; 3]) {
    let mut motions = Motions::new(g, model);
    for peak in &model.continuous.between_rows.peaks {
        // Only what the states drive is searched by the supervisor.
        if motions.of(peak.term) == Motion::Driven {
            let reading = peak.reading(g, model.continuous.between_rows.timing);
            for view in &mut views {
                view.rewriter.set(reading, g.load(peak.greatest));
            }
        }
    }
}

/// Resolves what acts between rows, or drops it if nothing will look there.
fn resolve_between_rows(g: &Graph, model: &mut Dynamics, timing: Timing, stage: &mut View) {
    let mut estimated = View::with_timing(g, model, Phase::Stage, Timing::Estimated);
    let blocks = &mut model.continuous.between_rows;
    match timing {
        Timing::OnRows => blocks.clear(),
        Timing::Estimated => {
            blocks.exact_rates =
                model.continuous.states.iter().map(|state| estimated.of(g, state.rate)).collect();
            for memory in &mut blocks.memories {
                memory.next = stage.of(g, memory.next);
            }
            for term in blocks.terms_mut() {
                *term = estimated.of(g, *term);
            }
        }
        Timing::Exact => {
            for term in blocks.terms_mut() {
                *term = stage.of(g, *term);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Storage;

    #[test]
    fn each_view_follows_wires_and_takes_its_own_phase() {
        let g = &Graph::new();
        let sample = g.slot_from(None, Storage::Changing, 7.0);
        let wire = g.wire();
        g.connect(wire, g.phased(g.constant(1.0), g.constant(2.0), g.load(sample)));
        let seen = |phase| View::new(phase).of(g, g.add(wire, 10.0));
        assert_eq!(seen(Phase::Tick), g.constant(11.0));
        assert_eq!(seen(Phase::Settle), g.constant(12.0));
        assert_eq!(seen(Phase::Stage), g.add(sample, 10.0));
        assert_eq!(View::new(Phase::First).of(g, g.add(sample, 10.0)), g.constant(17.0));
    }
}
