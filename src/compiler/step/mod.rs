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
mod forcing;
mod freeze;
mod implicit;
mod ringing;
mod screen;

use crate::compiler::model::{ContinuousState, Timing};
use crate::compiler::schedule::{Body, Effects};
use crate::compiler::system::{EntryPoint, System};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Kernel, Label, ProcedureId, Slot, Statement, Term};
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
    stages: Vec<Statement>,
    /// The same without the screen, if that may be left out of some steps.
    plain_stages: Vec<Statement>,
    /// Stops the run if a state is not finite.
    checks: Vec<Statement>,
    settle: Effects,
    /// Whether that has the rates too.
    stores_rates: bool,
    /// Gives `settle` what the stages would, on a row that the loop has not just stepped to.
    without_step: Effects,
}

impl MethodCode {
    /// Code that only settles a row. If it `stores_rates`, that doubles as the first stage.
    fn new(system: &System, stores_rates: bool) -> Self {
        let mut settle = system.effects(EntryPoint::Settle).concat();
        if stores_rates {
            settle.extend(system.rate_stores(true));
        }
        Self { settle, stores_rates, ..Self::default() }
    }
}

/// Stops the run if a state is not finite. For up to `most` states of the model, that is written out,
/// since a kernel would cost more than it gains.
fn check_states(system: &mut System, most: usize) -> Statement {
    let g = system.g;
    let states = &system.model.continuous.states;
    if states.len() > most || states.iter().any(|state| g.level(state.slot).is_some()) {
        return system.code.kernel(Kernel::CheckStates);
    }
    let check = |&ContinuousState { slot, fault, .. }| Effect::Check {
        failed: g.not_finite(slot),
        value: g.load(slot),
        fault,
    };
    Statement::Do(states.iter().map(check).collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Speed,
    /// For code that people read. It gives the same bits.
    Brevity,
    /// For a tool that reads the step: an explicit one is then one formula, with no kernel.
    Formula,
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
    /// Moves the states. A screen may jump from there to `stop`.
    stages: Vec<Statement>,
    stop: Label,
    /// Ends the step.
    shift: Vec<Statement>,
    checks: Vec<Statement>,
    without_step: Effects,
    pub tick: Vec<Statement>,
    pub settle: Effects,
    controlled: Option<Controlled>,
    screen: Option<Screen>,
}

impl RowParts {
    /// All from one row to the next.
    pub fn advance(&self) -> Vec<Statement> {
        // A state that is not finite stops a screened step, so only one that the host commits is checked.
        let is_screened = self.screen.as_ref().is_some_and(|screen| screen.stride.is_none());
        let checks = if is_screened { &[] } else { &self.checks[..] };
        [&self.stages[..], &self.shift, checks].concat()
    }
}

pub fn row_parts(system: &mut System, method: &Method, aim: Aim) -> Result<RowParts> {
    system.is_method_named = method.is_named();
    let has_states = !system.model.continuous.states.is_empty();
    let mut controlled = None;
    let mut screen = None;
    let step = match method.scheme {
        Scheme::Adaptive(strategy)
            if has_states || !system.model.continuous.between_rows.is_empty() =>
        {
            let (code, entry_points) = controlled::step(system, strategy);
            controlled = Some(entry_points);
            code
        }
        Scheme::Explicit(ref tableau) if has_states => explicit::step(system, tableau, aim, None),
        Scheme::Implicit { theta } if has_states => implicit::step(system, theta, aim)?,
        Scheme::Supervised if has_states => {
            // Error control would stall on people who steer, and their way is no truer for shorter steps.
            if aim == Aim::Speed && !system.steers() {
                screen = Some(Screen::new(system));
            }
            explicit::step(system, &RK4, aim, screen.as_mut())
        }
        _ => MethodCode::new(system, false),
    };

    system.follow_writes(step.stores_rates);

    let stop = system.code.label();
    // Error control takes its samples itself.
    let mut stages =
        if controlled.is_some() { Vec::new() } else { system.inline(EntryPoint::Sample) };
    let mut shift = Vec::new();
    let mut confirm_peaks = system.inline(EntryPoint::ConfirmPeaks);
    if let Some(screen) = &mut screen {
        screen.add_procedures(system);
        stages.extend(screen.step(system, step.stages, step.plain_stages, stop));
        shift = system.code.plan(screen.alarms.after.clone());
        confirm_peaks = system.code.when(screen.has_peaks, confirm_peaks);
    } else {
        stages.extend(step.stages);
    }
    shift.extend(system.inline(EntryPoint::Shift));

    // Trees see the jumps that the step has called for, and the row shows those that they call for.
    let mut tick = system.inline(EntryPoint::Reset);
    tick.extend(system.inline(EntryPoint::Tick));
    tick.extend(system.inline(EntryPoint::Reset));
    tick.extend(confirm_peaks);
    let MethodCode { checks, settle, without_step, .. } = step;
    Ok(RowParts { stages, stop, shift, checks, without_step, tick, settle, controlled, screen })
}

pub fn fuse(system: &mut System, method: &Method) -> Result<RowLoop> {
    let g = system.g;
    let target = g.slot(None);
    let resume = g.slot(None);
    system.kept.extend([target, resume]);
    let parts = row_parts(system, method, Aim::Speed)?;
    let top = system.code.label();
    let settle = system.code.plan(parts.settle.clone());
    let again = [
        Statement::Branch { condition: goes_on(system, target), yes: top, no: parts.stop },
        Statement::Label(parts.stop),
    ];

    let mut whole_rows = None;
    if !system.model.given.is_empty() {
        let statements =
            [&[Statement::Label(top)][..], &parts.advance(), &parts.tick, &settle, &again];
        whole_rows = Some(system.code.add_body(Body {
            name: Some("whole_rows"),
            statements: statements.concat(),
            is_only_wide: true,
            ..Body::default()
        }));
    }

    let is_before = |part: Resume| g.lt(resume, f64::from(part as i8));
    let mut resumed = Vec::new();
    if parts.screen.is_some() {
        let commit = [&parts.shift[..], &parts.checks].concat();
        resumed = system.code.when(is_before(Resume::Tick), commit);
    }
    if !parts.without_step.is_empty() {
        resumed.extend(system.code.plan(parts.without_step.clone()));
    }
    let mut statements = vec![Statement::Label(top)];
    statements.extend(system.code.either(g.not(resume), parts.advance(), resumed));
    statements.extend(system.code.when(is_before(Resume::Settle), parts.tick));
    statements.extend(settle);
    statements.push(Statement::store(resume, g.constant(0.0)));
    statements.extend(again);
    let main = system.code.add_body(Body { name: Some("main"), statements, ..Body::default() });

    let RowParts { stages, controlled, screen, .. } = parts;
    let mut audited = None;
    if screen.is_none() && controlled.is_none() && !system.model.continuous.states.is_empty() {
        audited = Some(Audited::new(system, stages));
    }
    system.code.pack_constant_matrices();
    Ok(RowLoop { main, whole_rows, target, resume, controlled, screen, audited })
}

impl Audited {
    fn new(system: &mut System, stages: Vec<Statement>) -> Self {
        system.kept.push(system.model.stage);
        system.procedure_with(EntryPoint::Rates, true);
        system.procedure_with(EntryPoint::Limit, true);
        let attempt =
            Body { name: Some("attempt"), statements: stages, is_cold: true, ..Body::default() };
        Self {
            attempt: system.code.add_body(attempt),
            may_act_unseen: system.may_act_unseen(),
            steers: system.steers(),
            asks_neighbours: system.asks_neighbours(),
        }
    }
}

/// Whether there is another row to do. A flag that nothing sets is not tested.
fn goes_on(system: &System, target: Slot) -> Term {
    let g = system.g;
    let model = system.model;
    let written = system.written_on_rows();
    let mut goes_on = g.lt(model.row, target);
    for flag in [model.stop, model.trees.paused] {
        if written.contains(&flag) {
            goes_on = g.and(goes_on, g.not(flag));
        }
    }
    goes_on
}
