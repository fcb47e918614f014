//! Gives each FMU the first values of its inputs, with which it is initialised.
//!
//! In a closed loop those depend on the FMU's own first outputs, which it gives only once it has been
//! initialised. So the FMUs of a loop are first tried with the start values of such inputs, and then
//! again with what the outputs make of them, until nothing changes. Most outputs do not depend on the
//! inputs at first, and then the second trial is the real start.

use rustc_hash::FxHashSet;

use super::loops::{cyclic, first_operands};
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Graph, Op, Term};
use crate::language::nodes::FmuStart;

/// A value gets one FMU further along a loop with each trial.
const MOST_TRIALS: usize = 8;
/// Two trials agree if their inputs differ by no more than this share.
const AGREEMENT: f64 = 1e-9;

/// All other cycles of first values must have been refused.
pub fn connect(g: &Graph, starts: &[FmuStart]) {
    for start in starts {
        g.connect(start.is_unsettled, g.constant(0.0));
        for input in &start.inputs {
            g.connect(input.wire, input.term);
        }
    }
    let roots = starts.iter().map(|start| start.job.0 as usize);
    for members in cyclic(g.term_count(), roots, |term| first_operands(g, term)) {
        let members: FxHashSet<_> = members.into_iter().map(|term| Term(term as u32)).collect();
        let fmus: Vec<_> = starts.iter().filter(|start| members.contains(&start.job)).collect();
        open_loop(g, &fmus, &members);
    }
}

/// Connects the inputs among `members` to what trials give, in place of the real outputs.
fn open_loop(g: &Graph, fmus: &[&FmuStart], members: &FxHashSet<Term>) {
    let unknown = g.constant(f64::NAN);
    let fed_back: Vec<Term> =
        fmus.iter().flat_map(|fmu| fmu.given()).filter(|term| members.contains(term)).collect();
    let mut guesses = vec![unknown; fed_back.len()];
    let mut is_unsettled = g.constant(0.0);
    let mut tokens = vec![g.constant(0.0); fmus.len()];
    let guess_of = |guesses: &[Term], term: Term| match fed_back.iter().position(|&it| it == term) {
        Some(at) => guesses[at],
        None => term,
    };
    for _ in 0..MOST_TRIALS.min(fed_back.len() + 1) {
        let mut with_trials = Rewriter::default();
        for (fmu, token) in fmus.iter().zip(&mut tokens) {
            let mut operands = vec![*token];
            operands.extend(fmu.given().map(|term| guess_of(&guesses, term)));
            let trial = g.make(Op::Fmu(fmu.trial), &operands);
            *token = g.output(trial, 0);
            for (at, &output) in fmu.outputs.iter().enumerate() {
                with_trials.set(output, g.output(trial, 1 + at));
            }
        }
        is_unsettled = g.constant(0.0);
        for (guess, &term) in guesses.iter_mut().zip(&fed_back) {
            let better = with_trials.apply(g, term, |term| before_the_run(g, term, members));
            let agrees = g.le(g.abs(g.sub(better, *guess)), g.mul(AGREEMENT, g.abs(better)));
            is_unsettled = g.or(is_unsettled, g.not(agrees));
            // The very same value lets the instance of the last trial be kept.
            *guess = g.select(agrees, *guess, better);
        }
    }
    for (fmu, &token) in fmus.iter().zip(&tokens) {
        // The token is 0, and has the start wait for the trials.
        g.connect(fmu.is_unsettled, g.add(token, is_unsettled));
        for input in fmu.inputs.iter().filter(|input| members.contains(&input.wire)) {
            g.connect(input.wire, g.select(is_unsettled, unknown, guess_of(&guesses, input.term)));
        }
    }
}

fn before_the_run(g: &Graph, term: Term, members: &FxHashSet<Term>) -> Step {
    let same = match g.op(term) {
        _ if !members.contains(&term) => return Step::Become(term),
        Op::Load(slot) => g.initial(slot),
        Op::Phased => Some(g.operand(term, 0)),
        _ => g.source(term),
    };
    same.map_or(Step::Rebuild, Step::Follow)
}
