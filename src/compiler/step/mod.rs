//! Fuses a method with a [`System`], into one loop over rows.
//!
//! Calling the entry points one by one would cost a small model several times its arithmetic. So
//! this pass inlines them, with the method's stages between, and the states stay in registers:
//!
//! ```text
//! loop { sample; stages; shift;   tick;   settle;   until the target row }
//!        ^ Resume::Advance        ^ Tick  ^ Settle
//! ```
//!
//! A supervised loop may also stop after its stages, and is then entered at [`Resume::Commit`].

mod controlled;
mod explicit;
mod freeze;
mod implicit;
mod ringing;
mod screen;

use std::collections::BTreeSet;

use crate::compiler::model::Timing;
use crate::compiler::schedule::{Body, Effects};
use crate::compiler::system::{EntryPoint, System};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, ProcedureId, Slot, Statement, Term};
use crate::numerics::solver::{Method, RK4, Scheme};

pub use controlled::Controlled;
pub use screen::Screen;

/// Where the loop is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    Commit = -1,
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
    /// With no method named.
    pub screen: Option<Screen>,
    /// With a fixed step that has no screen.
    pub audited: Option<Audited>,
}

/// What it takes to measure a step's error on the side.
pub struct Audited {
    /// Moves the states, and does nothing else of a row.
    pub attempt: ProcedureId,
    pub may_act_unseen: bool,
    pub steers: bool,
    pub asks_neighbours: bool,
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

/// When a method has blocks act.
pub fn timing(method: &Method) -> Timing {
    match method.scheme {
        Scheme::Adaptive(_) => Timing::Exact,
        Scheme::Supervised => Timing::Estimated,
        Scheme::Explicit(_) | Scheme::Implicit { .. } => Timing::OnRows,
    }
}

/// The statements of each part of a row.
pub struct RowParts {
    /// Moves the states.
    stages: Vec<Statement>,
    /// Ends the step.
    shift: Vec<Statement>,
    checks: Vec<Statement>,
    pub tick: Vec<Statement>,
    pub settle: Effects,
    controlled: Option<Controlled>,
    screen: Option<Screen>,
}

impl RowParts {
    /// All from one row to the next, with nobody to stop for.
    pub fn advance(&self) -> Vec<Statement> {
        [&self.stages[..], &self.shift, &self.checks].concat()
    }
}

pub fn row_parts(system: &mut System, method: &Method, aim: Aim) -> Result<RowParts> {
    let has_states = !system.model.states.is_empty();
    let mut controlled = None;
    let mut screen = None;
    let step = match method.scheme {
        Scheme::Adaptive(strategy) if has_states || !system.model.between_rows.is_empty() => {
            let (code, entry_points) = controlled::step(system, strategy);
            controlled = Some(entry_points);
            code
        }
        Scheme::Explicit(ref tableau) if has_states => explicit::step(system, tableau, aim, None),
        Scheme::Implicit { theta } if has_states => implicit::step(system, theta, aim)?,
        Scheme::Supervised if has_states => {
            // Error control would stall on people who steer, and their way is no truer for shorter steps.
            screen = (aim == Aim::Speed && !system.steers()).then(|| Screen::new(system));
            explicit::step(system, &RK4, aim, screen.as_mut())
        }
        _ => MethodCode::default(),
    };
    let sample = if controlled.is_some() { Vec::new() } else { system.inline(EntryPoint::Sample) };
    let mut stages = [sample, step.stages];
    let mut shift = Vec::new();
    if let Some(screen) = &mut screen {
        screen.finish(system);
        stages[0].extend(system.code.plan(screen.alarms.before.clone()));
        stages[1].extend(screen.test(system));
        shift = system.code.plan(screen.alarms.after.clone());
    }
    shift.extend(system.inline(EntryPoint::Shift));
    // Trees see the jumps that the step has called for, and the row shows those that they call for.
    let tick = [EntryPoint::Reset, EntryPoint::Tick, EntryPoint::Reset]
        .map(|entry| system.inline(entry))
        .concat();
    let settle = [system.effects(EntryPoint::Settle).concat(), step.first_rates].concat();
    Ok(RowParts {
        stages: stages.concat(),
        shift,
        checks: step.checks,
        tick,
        settle,
        controlled,
        screen,
    })
}

pub fn fuse(system: &mut System, method: &Method) -> Result<RowLoop> {
    let g = system.g;
    let target = g.slot(None);
    let resume = g.slot(None);
    system.kept.extend([target, resume]);
    let parts = row_parts(system, method, Aim::Speed)?;
    let top = system.code.label();
    let end = system.code.label();
    let settle = system.code.plan(parts.settle.clone());
    let again = [
        Statement::Branch { condition: goes_on(system, target), yes: top, no: end },
        Statement::Label(end),
    ];
    let before = |part: Resume| g.lt(resume, f64::from(part as i8));
    let (advance, resumable) = if let Some(screen) = &parts.screen {
        let stands = system.code.label();
        let stop = Statement::Branch { condition: g.load(screen.doubt), yes: end, no: stands };
        let stages = [&parts.stages[..], &[stop, Statement::Label(stands)]].concat();
        // A state that is not finite has raised a doubt, so only a step that was examined needs the check.
        let commit = [parts.shift.clone(), system.code.when(resume, parts.checks.clone())].concat();
        let commit = system.code.when(before(Resume::Tick), commit);
        let resumable = [system.code.when(g.not(resume), stages.clone()), commit].concat();
        ([&stages[..], &parts.shift].concat(), resumable)
    } else {
        (parts.advance(), system.code.when(g.not(resume), parts.advance()))
    };
    let whole_rows = (!system.model.given.is_empty()).then(|| {
        let statements = [&[Statement::Label(top)][..], &advance, &parts.tick, &settle, &again];
        system.code.add_body(Body {
            name: Some("whole_rows"),
            statements: statements.concat(),
            is_only_wide: true,
            ..Body::default()
        })
    });
    let statements = [
        vec![Statement::Label(top)],
        resumable,
        system.code.when(before(Resume::Settle), parts.tick),
        settle,
        vec![Statement::store(resume, g.constant(0.0))],
        again.into(),
    ];
    let main = Body { name: Some("main"), statements: statements.concat(), ..Body::default() };
    let main = system.code.add_body(main);
    let is_audited =
        parts.screen.is_none() && parts.controlled.is_none() && !system.model.states.is_empty();
    let audited = is_audited.then(|| audited(system, parts.stages));
    system.code.transpose_constant_matrices();
    let RowParts { controlled, screen, .. } = parts;
    Ok(RowLoop { main, whole_rows, target, resume, controlled, screen, audited })
}

fn audited(system: &mut System, stages: Vec<Statement>) -> Audited {
    system.kept.push(system.model.stage);
    system.procedure_with(EntryPoint::Rates, true);
    system.procedure_with(EntryPoint::Limit, true);
    let attempt =
        Body { name: Some("attempt"), statements: stages, is_cold: true, ..Body::default() };
    Audited {
        attempt: system.code.add_body(attempt),
        may_act_unseen: system.may_act_unseen(),
        steers: system.steers(),
        asks_neighbours: system.asks_neighbours(),
    }
}

/// Whether there is another row to do. A flag that nothing sets is not tested.
fn goes_on(system: &System, target: Slot) -> Term {
    let g = system.g;
    let model = system.model;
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
