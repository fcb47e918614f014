//! How native code and Rust call each other: the frame that they share, and the callbacks.

use super::super::runtime::Stop;
use super::super::worker::{Dispatch, Worker};
use crate::ir::{ProcedureId, SiteOp};
use crate::numerics::floor::Site;

/// What a segment returns: one of these, or `FIRST_ENTRY` plus the entry at which to go on.
pub const DONE: u32 = 0;
pub const STOPPED: u32 = 1;
pub const FIRST_ENTRY: u32 = 2;

pub type Function =
    unsafe extern "C" fn(memory: *mut f64, frame: *mut CallFrame, entry: u32) -> u32;

/// What native code reads and writes of its thread.
#[repr(C)]
pub struct CallFrame<'a> {
    pub agent: usize,
    pub end: usize,
    pub locals: *mut f64,
    pub carried: *mut f64,
    pub value: f64,
    pub fault: u32,
    /// Set where a kernel stopped the run; otherwise `fault` and `value` tell why.
    pub stop: Option<Stop>,
    pub dispatch: &'a dyn Dispatch,
    pub worker: *mut Worker,
    /// At hand, since each agent asks it several times a step.
    pub site: &'a Site,
}

/// Runs Rust code for native code, and returns `DONE` or `STOPPED`.
///
/// # Safety
///
/// `frame` must be the one that `Native::run` gave to the calling code, on this thread.
unsafe fn call_back(
    frame: *mut CallFrame,
    work: impl FnOnce(&dyn Dispatch, &mut Worker) -> Result<(), Stop>,
) -> u32 {
    // SAFETY: `Native::run` owns the frame, and does not touch it while the code runs.
    let frame = unsafe { &mut *frame };
    // SAFETY: `Native::run` has the only reference to the worker, and does not use it meanwhile.
    let worker = unsafe { &mut *frame.worker };
    worker.agent = frame.agent;
    frame.stop = work(frame.dispatch, worker).err();
    // The interpreter may have grown the registers.
    frame.carried = worker.registers.as_mut_ptr();
    if frame.stop.is_some() { STOPPED } else { DONE }
}

/// # Safety
///
/// As for [`call_back`].
pub unsafe extern "C" fn run_kernel(_: *mut f64, frame: *mut CallFrame, kernel: u32) -> u32 {
    // SAFETY: the caller vouches for the frame.
    unsafe { call_back(frame, |dispatch, worker| dispatch.kernel(worker, kernel as usize)) }
}

/// # Safety
///
/// As for [`call_back`].
pub unsafe extern "C" fn run_procedure(_: *mut f64, frame: *mut CallFrame, procedure: u32) -> u32 {
    // SAFETY: the caller vouches for the frame.
    unsafe { call_back(frame, |dispatch, worker| dispatch.call(worker, ProcedureId(procedure))) }
}

/// The address of a function that answers `op`, from a frame and six operands.
pub fn site_function(op: SiteOp) -> usize {
    macro_rules! addresses {
        ($($name:ident),*) => {
            match op {
                $(SiteOp::$name => {
                    extern "C" fn answer(frame: &CallFrame, a: f64, b: f64, c: f64, d: f64, e: f64, f: f64) -> f64 {
                        SiteOp::$name.apply(frame.site, [a, b, c, d, e, f])
                    }
                    answer as *const () as usize
                })*
            }
        };
    }
    addresses!(
        Visible,
        Nearest,
        IsFree,
        SlideX,
        SlideY,
        Inside,
        Heading,
        Length,
        HeadingToPoint,
        LengthToPoint,
        StopX,
        StopY,
        DrawX,
        DrawY
    )
}
