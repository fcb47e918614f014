//! What all threads of a run share: the program, its memory, the grids, and the host.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::blame::Blame;
use super::memory::{AtomicF64, Cells, Memory};
use crate::ir::{FaultId, FmuCall, Origin, Program, Slot, Space};
use crate::runtime::kernels::grid::Grid;

pub type HostError = Arc<dyn std::error::Error + Send + Sync>;
pub type HostFunction = Arc<dyn Fn(&[f64]) -> Result<f64, HostError> + Send + Sync>;

/// Why a procedure did not reach its end.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Fault {
        fault: FaultId,
        value: f64,
        agent: usize,
        /// The node that made a value that is not finite, if the run was traced.
        culprit: Option<Origin>,
    },
    Interrupted,
}

/// A grid that one thread builds and many search. It has no lock, since every agent that asks on
/// its own would have to take it.
#[derive(Default)]
pub struct SharedGrid(UnsafeCell<Grid>);

// SAFETY: the grid is reached only through the two functions below, whose callers rule out races.
unsafe impl Sync for SharedGrid {}

impl SharedGrid {
    /// # Safety
    ///
    /// Nothing may call `get_mut` while the reference lives.
    pub unsafe fn get(&self) -> &Grid {
        // SAFETY: the caller vouches that nothing writes it.
        unsafe { &*self.0.get() }
    }

    /// # Safety
    ///
    /// No other reference to the grid may be in use while this one lives.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get_mut(&self) -> &mut Grid {
        // SAFETY: the caller vouches that this is the only reference.
        unsafe { &mut *self.0.get() }
    }
}

pub struct Runtime {
    pub program: Arc<Program>,
    pub memory: Memory,
    pub grids: Vec<SharedGrid>,
    pub interrupt: Arc<AtomicBool>,
    pub functions: Vec<HostFunction>,
    pub fmus: Mutex<Vec<crate::foundation::fmi::Running>>,
    pub host_error: Mutex<Option<HostError>>,
    /// While this is there, the interpreter runs everything on one thread.
    pub blame: Option<Mutex<Blame>>,
}

impl Runtime {
    /// The cells of one element of a slot. The index is clamped, and `locals` are the thread's.
    #[inline(always)]
    pub fn cells<'a>(&'a self, locals: &'a [AtomicF64], slot: Slot, index: usize) -> Cells<'a> {
        let place = self.program.place(slot);
        let all = match place.space {
            Space::Model | Space::Agent => self.memory.cells(),
            Space::Local => locals,
        };
        let first = place.offset + index.min(place.len - 1) * place.agents;
        Cells::new(&all[first..first + place.agents])
    }

    /// The cells of a slot that is not local.
    #[inline(always)]
    pub fn column(&self, slot: Slot) -> Cells<'_> {
        self.cells(&[], slot, 0)
    }

    pub fn blame(&self) -> Option<MutexGuard<'_, Blame>> {
        self.blame.as_ref().map(|blame| blame.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[inline]
    pub fn check_interrupt(&self) -> Result<(), Stop> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Stop::Interrupted) } else { Ok(()) }
    }

    pub fn ask_fmu(&self, call: FmuCall, operands: &[Slot], results: &[Slot]) -> Result<(), Stop> {
        self.check_interrupt()?;
        let operands: Vec<_> = operands.iter().map(|&slot| self.column(slot).get(0)).collect();
        let mut fmus = self.fmus.lock().unwrap_or_else(PoisonError::into_inner);
        let mut values = vec![0.0; results.len()];
        fmus[usize::from(call.import)]
            .answer(call.request.into(), &operands, &mut values)
            .map_err(|error| {
                *self.host_error.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(Arc::new(error));
                Stop::Fault { fault: call.fault, value: 0.0, agent: 0, culprit: None }
            })?;
        for (&slot, value) in results.iter().zip(values) {
            self.column(slot).set(0, value);
        }
        Ok(())
    }

    /// Calls a function of the host. A failure gives NaN, on which the code after each call stops.
    pub fn call_host(&self, function: usize, arguments: &[f64]) -> f64 {
        // A panic must not unwind through native code.
        match catch_unwind(AssertUnwindSafe(|| self.functions[function](arguments))) {
            Ok(Ok(value)) => value,
            Ok(Err(error)) => {
                *self.host_error.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                f64::NAN
            }
            Err(_panic) => f64::NAN,
        }
    }
}
