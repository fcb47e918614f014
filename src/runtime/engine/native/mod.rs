//! Compiles procedures to machine code with Cranelift.
//!
//! Compile time grows faster than a function's size, so a long procedure is cut into segments.
//! Each is a function that returns where to go on, and they are compiled on all cores.

mod executable;
mod frame;
mod rolls;
mod segments;
mod translate;
mod wide;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::lanes::RunLanes;
use super::runtime::{Runtime, Stop};
use super::worker::{Dispatch, Worker};
use crate::ir::{FaultId, Kernel, ProcedureId, Program};
use crate::runtime::kernels::simd::Simd;
use executable::{Executable, machine_code, target};
use frame::{CallFrame, DONE, FIRST_ENTRY, Function};
use segments::Segments;
use wide::{Across, LoopCompiler, Loops, Wide, WidePlan};

/// A program of more instructions than this is left to the interpreter.
const LONGEST_PROGRAM: usize = 8_000_000;
/// Above this, optimising takes longer than most runs gain from it.
const LONGEST_OPTIMISED: usize = 100_000;

/// Fewer agents than this do not repay a vector loop.
const FEWEST_LANES: usize = 32;

/// The machine code of one program.
pub struct Native {
    program: Arc<Program>,
    _code: Executable,
    loops: Loops,
    /// The loops over agents that can run wide.
    plans: FxHashMap<ProcedureId, WidePlan>,
    /// For each procedure and each of its entries: the function, and that one's own entry.
    entries: Vec<Vec<(Function, u32)>>,
    /// The first function of each procedure. Native code calls through this.
    _table: Box<[usize]>,
    carried_registers: usize,
}

/// The code that runs one procedure for several runs side by side.
pub struct NativeRuns {
    program: Arc<Program>,
    procedure: ProcedureId,
    plan: WidePlan,
    loops: Loops,
}

impl NativeRuns {
    /// `None` if the procedure does what runs cannot do side by side.
    pub fn compile(program: &Arc<Program>, procedure: ProcedureId) -> Option<Self> {
        let mut compiler = LoopCompiler::new(target(true)?, Simd::chosen());
        let plan = WidePlan::new(program, procedure, Across::Runs, &mut compiler)?;
        Some(Self { program: program.clone(), procedure, plan, loops: compiler.finish()? })
    }

    /// Returns whether that was cheaper than one run after the other.
    pub(super) fn run(
        &self,
        runtime: &Runtime,
        runs: &mut RunLanes,
        active: u64,
    ) -> Result<bool, Stop> {
        assert!(Arc::ptr_eq(&self.program, &runtime.program));
        let Self { procedure, ref plan, ref loops, .. } = *self;
        Wide { procedure, plan, loops }.run_runs(runtime, runs, active)
    }
}

fn plan_loops(program: &Program, compiler: &mut LoopCompiler) -> FxHashMap<ProcedureId, WidePlan> {
    let plan = |kernel: &Kernel| match *kernel {
        Kernel::Each { group, body, in_order: false }
            if program.size(Some(group)) >= FEWEST_LANES =>
        {
            Some((body, WidePlan::new(program, body, Across::Agents, compiler)?))
        }
        _ => None,
    };
    program.kernels.iter().filter_map(plan).collect()
}

impl Native {
    /// `None` where Cranelift has no back end, the system allows no new code, or the program is huge.
    pub fn compile(program: &Arc<Program>) -> Option<Self> {
        let hot = || {
            program
                .procedures
                .iter()
                .enumerate()
                .filter(|(_, procedure)| !procedure.is_cold && !procedure.code.is_empty())
        };
        let length: usize = hot().map(|(_, procedure)| procedure.code.len()).sum();
        let isa = target(length <= LONGEST_OPTIMISED).filter(|_| length <= LONGEST_PROGRAM)?;
        let mut cuts: Vec<Segments> =
            program.procedures.iter().map(|_| Segments::default()).collect();
        let mut compiler = LoopCompiler::new(isa.clone(), Simd::chosen());
        for (index, procedure) in hot() {
            cuts[index] = Segments::new(procedure, rolls::find(program, procedure, &mut compiler));
        }
        let plans = plan_loops(program, &mut compiler);
        let loops = compiler.finish()?;
        let mut table = vec![0; cuts.len()].into_boxed_slice();

        let pieces: Vec<_> = hot()
            .flat_map(|(index, _)| (0..cuts[index].len()).map(move |segment| (index, segment)))
            .collect();
        let shared = translate::Shared {
            program,
            cuts: &cuts,
            loops: &loops,
            isa: &*isa,
            table: table.as_mut_ptr().expose_provenance(),
        };
        let compile = |context: &mut cranelift_codegen::Context,
                       &(procedure, segment): &(usize, usize)| {
            context.clear();
            translate::segment(&shared, procedure, segment, &mut context.func);
            machine_code(context, &*isa)
        };
        let pool = (length > LONGEST_OPTIMISED / 2)
            .then(|| rayon::ThreadPoolBuilder::new().build().ok())
            .flatten();
        let codes: Option<Vec<_>> = match pool {
            Some(pool) => pool.install(|| {
                pieces.par_iter().map_init(cranelift_codegen::Context::new, compile).collect()
            }),
            None => pieces
                .iter()
                .scan(cranelift_codegen::Context::new(), |context, piece| {
                    Some(compile(context, piece))
                })
                .collect(),
        };

        let code = Executable::new(isa, &codes?)?;
        let mut functions = code.addresses.iter().map(|&address| {
            // SAFETY: each function was compiled with the signature of `Function`.
            unsafe { std::mem::transmute::<*const u8, Function>(address) }
        });
        let entries_of = |cut: &Segments| {
            let own: Vec<_> = functions.by_ref().take(cut.len()).collect();
            cut.entries().map(|(segment, entry)| (own[segment], entry)).collect::<Vec<_>>()
        };
        let entries: Vec<_> = cuts.iter().map(entries_of).collect();
        for (address, entries) in table.iter_mut().zip(&entries) {
            *address = entries.first().map_or(0, |entry| entry.0 as usize);
        }
        let carried_registers = cuts.iter().map(|cut| cut.carried.len()).max().unwrap_or(0);
        Some(Self {
            program: program.clone(),
            _code: code,
            loops,
            plans,
            entries,
            _table: table,
            carried_registers,
        })
    }

    pub(super) fn is_for(&self, program: &Arc<Program>) -> bool {
        Arc::ptr_eq(&self.program, program)
    }

    pub(super) fn carried_registers(&self) -> usize {
        self.carried_registers
    }

    pub(super) fn has(&self, procedure: ProcedureId) -> bool {
        !self.entries[procedure.0 as usize].is_empty()
    }

    /// Runs a loop over some agents: wide where that pays, and the rest `one_by_one`.
    ///
    /// # Safety
    ///
    /// As for [`Native::run`], and the agents must be of the loop's group.
    pub(super) unsafe fn run_each(
        &self,
        runtime: &Runtime,
        worker: &mut Worker,
        (procedure, agents): (ProcedureId, Range<usize>),
        one_by_one: impl Fn(&mut Worker, Range<usize>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let plan = self.plans.get(&procedure);
        let Some(plan) =
            plan.filter(|_| worker.backoffs.entry(procedure).or_default().takes_turn())
        else {
            return one_by_one(worker, agents);
        };
        let wide = Wide { procedure, plan, loops: &self.loops };
        let middle = wide.middle(agents.clone());
        one_by_one(worker, agents.start..middle.start)?;
        // SAFETY: the plan is across agents, and the caller vouches for the rest.
        let has_won = unsafe { wide.run_agents(runtime, &mut worker.lanes, middle.clone()) }?;
        worker.backoffs.entry(procedure).or_default().note(has_won);
        one_by_one(worker, middle.end..agents.end)
    }

    /// # Safety
    ///
    /// The runtime and the worker must have been made for this code's program, and the worker must
    /// have its carried registers. Native loads and stores are not atomic, so nothing else may
    /// write a cell that the procedure uses, or read one that it writes, during the call.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        dispatch: &impl Dispatch,
        worker: &mut Worker,
        procedure: ProcedureId,
    ) -> Result<(), Stop> {
        let mut frame = CallFrame {
            agent: worker.agent,
            end: worker.end,
            locals: worker.locals.as_ptr().cast_mut().cast(),
            carried: worker.registers.as_mut_ptr(),
            value: 0.0,
            fault: 0,
            site: &dispatch.runtime().program.site,
            stop: None,
            dispatch,
            worker,
        };
        let mut next = FIRST_ENTRY;
        while next >= FIRST_ENTRY {
            let (function, entry) =
                self.entries[procedure.0 as usize][(next - FIRST_ENTRY) as usize];
            // SAFETY: the code stays within the program's layout, since it clamps every index.
            // The caller vouches that the memory has that layout, and that nothing races.
            next = unsafe { function(dispatch.runtime().memory.start(), &mut frame, entry) };
        }
        let CallFrame { agent, value, fault, stop, .. } = frame;
        if next == DONE {
            Ok(())
        } else {
            Err(stop.unwrap_or(Stop::Fault { fault: FaultId(fault), value, agent, culprit: None }))
        }
    }
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::settings::ProbestackStrategy;

    #[test]
    fn large_frames_probe_the_stack_without_a_call_that_needs_linking() {
        for isa in [false, true].into_iter().filter_map(super::target) {
            assert!(isa.flags().enable_probestack());
            assert_eq!(isa.flags().probestack_strategy(), ProbestackStrategy::Inline);
        }
    }
}
