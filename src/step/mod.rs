//! Fuses a method with a [`System`], into one loop over rows.
//!
//! Calling the entry points one by one would cost a small model several times its arithmetic. So
//! this pass inlines them, with the method's stages between, and the states stay in registers:
//!
//! ```text
//! loop { sample; stages; shift;   tick;   settle;   until the target row }
//!        ^ Resume::Advance        ^ Tick  ^ Settle
//! ```

mod controlled;
mod explicit;
mod freeze;
mod implicit;
mod ringing;

use std::collections::BTreeSet;

use crate::diagnostic::Result;
use crate::ir::{Effect, ProcedureId, Slot, Statement, Term};
use crate::schedule::{Body, Effects};
use crate::solver::{Method, Scheme};
use crate::system::{EntryPoint, System};

pub use controlled::Controlled;

/// Where the loop is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    Advance = 0,
    Tick = 1,
    Settle = 2,
}

pub struct RowLoop {
    pub main: ProcedureId,
    /// In a sweep, the same loop without `resume`, for runs that go side by side.
    pub whole_rows: Option<ProcedureId>,
    /// The host writes the row to stop at, and a [`Resume`], before it calls `main`.
    pub target: Slot,
    pub resume: Slot,
    /// With error control, the host moves the states to the next row before it calls `main` for it.
    pub controlled: Option<Controlled>,
}

/// What a method adds to the loop.
#[derive(Default)]
struct MethodCode {
    /// Settling a row doubles as the first stage.
    first_rates: Effects,
    stages: Vec<Statement>,
    /// Stops the run if a state is not finite.
    checks: Vec<Statement>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Speed,
    /// For code that people read. It gives the same bits.
    Brevity,
}

/// The statements of each part of a row.
pub struct RowParts {
    pub advance: Vec<Statement>,
    pub tick: Vec<Statement>,
    pub settle: Effects,
    controlled: Option<Controlled>,
}

pub fn row_parts(system: &mut System, method: &Method, aim: Aim) -> Result<RowParts> {
    let mut controlled = None;
    let step = match method.scheme {
        _ if system.model.states.is_empty() => MethodCode::default(),
        Scheme::Explicit(ref tableau) => explicit::step(system, tableau, aim),
        Scheme::Implicit { theta } => implicit::step(system, theta, aim)?,
        Scheme::Adaptive(strategy) => {
            let (code, entry_points) = controlled::step(system, strategy);
            controlled = Some(entry_points);
            code
        }
    };
    let sample = if controlled.is_some() { Vec::new() } else { system.inline(EntryPoint::Sample) };
    let advance = [sample, step.stages, system.inline(EntryPoint::Shift), step.checks].concat();
    // Trees see the jumps that the step has called for, and the row shows those that they call for.
    let tick = [EntryPoint::Reset, EntryPoint::Tick, EntryPoint::Reset]
        .map(|entry| system.inline(entry))
        .concat();
    let settle = [system.effects(EntryPoint::Settle).concat(), step.first_rates].concat();
    Ok(RowParts { advance, tick, settle, controlled })
}

pub fn fuse(system: &mut System, method: &Method) -> Result<RowLoop> {
    let (g, model) = (system.g, system.model);
    let (target, resume) = (g.slot(None), g.slot(None));
    system.kept.extend([target, resume]);
    let RowParts { advance, tick, settle, controlled } = row_parts(system, method, Aim::Speed)?;
    let (top, end) = (system.code.label(), system.code.label());
    let settle = system.code.plan(settle);
    let again = [
        Statement::Branch { condition: goes_on(system, target), yes: top, no: end },
        Statement::Label(end),
    ];
    let whole_rows = (!model.given.is_empty() && controlled.is_none()).then(|| {
        let statements = [&[Statement::Label(top)][..], &advance, &tick, &settle, &again].concat();
        system.code.add_body(Body {
            name: Some("whole_rows"),
            statements,
            is_only_wide: true,
            ..Body::default()
        })
    });
    let statements = [
        vec![Statement::Label(top)],
        system.code.when(g.not(resume), advance),
        system.code.when(g.lt(resume, f64::from(Resume::Settle as u8)), tick),
        settle,
        vec![Statement::store(resume, g.constant(0.0))],
        again.into(),
    ];
    let main = Body { name: Some("main"), statements: statements.concat(), ..Body::default() };
    Ok(RowLoop { main: system.code.add_body(main), whole_rows, target, resume, controlled })
}

/// Whether there is another row to do. A flag that nothing sets is not tested.
fn goes_on(system: &System, target: Slot) -> Term {
    let (g, model) = (system.g, system.model);
    let statements =
        system.code.bodies.iter().flat_map(|body| &body.statements).chain(system.tick());
    let effects = model
        .settle
        .iter()
        .map(|(_, effect)| effect)
        .chain(statements.flat_map(Statement::effects));
    let flags: BTreeSet<_> = effects
        .filter_map(Effect::target)
        .filter(|slot| [model.stop, model.paused].contains(slot))
        .collect();
    flags.into_iter().fold(g.lt(model.row, target), |goes_on, flag| g.and(goes_on, g.not(flag)))
}
