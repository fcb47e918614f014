//! Compiles procedures to machine code with Cranelift.
//!
//! Compile time grows faster than a function's size, so a long procedure is cut into segments.
//! Each is a function that returns where to go on, and they are compiled on all cores. Code that
//! repeats itself over evenly spaced slots is rolled into a loop, and loops over agents also get a
//! [`wide`] plan. The interpreter computes first values, and serves where Cranelift has no back end.

mod executable;
mod frame;
mod rolls;
mod segments;
mod translate;
mod wide;

use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::Context;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::lanes::RunLanes;
use super::runtime::{Runtime, Stop};
use super::worker::{Dispatch, Worker};
use crate::ir::{FaultId, Kernel, Procedure, ProcedureId, Program};
use crate::runtime::kernels::simd::Simd;
use executable::{Executable, machine_code, target};
use frame::{CallFrame, DONE, FIRST_ENTRY, Function};
use segments::Segments;
use wide::{Across, LoopCompiler, Loops, Wide, WidePlan};

/// A program of more instructions than this is left to the interpreter.
const LONGEST_PROGRAM: usize = 8_000_000;
/// Above this, optimising takes longer than most runs gain from it.
const LONGEST_OPTIMISED: usize = 100_000;
/// Up to this, compiling is over before more threads would have started.
const LONGEST_ON_ONE_THREAD: usize = 50_000;

/// Fewer agents than this do not repay a vector loop.
const FEWEST_LANES: usize = 32;

/// The machine code of one program.
pub struct Native {
    program: Arc<Program>,
    _code: Executable,
    loops: Loops,
    /// The loops over agents that can run wide.
    plans: FxHashMap<ProcedureId, WidePlan>,
    /// For each procedure, the places at which it can be entered.
    entries: Vec<Vec<Entry>>,
    /// The first function of each procedure. Native code calls through this.
    _table: Box<[usize]>,
    carried_registers: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    function: Function,
    /// Its number among those of that function.
    number: u32,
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

    /// Returns the operations that this has saved against one run after the other.
    pub(super) fn run(
        &self,
        runtime: &Runtime,
        runs: &mut RunLanes,
        active: u64,
        keeps_in_step: bool,
    ) -> Result<isize, Stop> {
        assert!(Arc::ptr_eq(&self.program, &runtime.program));
        let wide = Wide { procedure: self.procedure, plan: &self.plan, loops: &self.loops };
        wide.run_runs(runtime, runs, active, keeps_in_step)
    }
}

/// The plans of the loops whose agents do not depend on each other.
fn plan_loops(program: &Program, compiler: &mut LoopCompiler) -> FxHashMap<ProcedureId, WidePlan> {
    let mut loops = Vec::new();
    for kernel in &program.kernels {
        match kernel {
            &Kernel::Each { group, body, in_order: false } => loops.push((group, body)),
            Kernel::Deliver(deliveries) => {
                let broadcasts = deliveries.iter().filter(|it| it.only_receiver.is_none());
                loops.extend(broadcasts.map(|delivery| (delivery.group, delivery.body)));
            }
            _ => {}
        }
    }
    let mut plans = FxHashMap::default();
    for (group, body) in loops {
        if program.size(Some(group)) >= FEWEST_LANES
            && let Some(plan) = WidePlan::new(program, body, Across::Agents, compiler)
        {
            plans.insert(body, plan);
        }
    }
    plans
}

fn is_hot(procedure: &Procedure) -> bool {
    !procedure.is_cold && !procedure.code.is_empty()
}

/// The machine code of all segments, one procedure after another.
fn compile_segments(shared: &translate::Shared, is_parallel: bool) -> Option<Vec<Vec<u8>>> {
    let mut segments = Vec::new();
    for (procedure, cuts) in shared.cuts.iter().enumerate() {
        segments.extend((0..cuts.len()).map(|segment| (procedure, segment)));
    }
    let compile = |context: &mut Context, &(procedure, segment): &(usize, usize)| {
        context.clear();
        translate::segment(shared, procedure, segment, &mut context.func);
        machine_code(context, shared.isa)
    };
    if is_parallel && let Ok(pool) = rayon::ThreadPoolBuilder::new().build() {
        return pool.install(|| segments.par_iter().map_init(Context::new, compile).collect());
    }
    let mut context = Context::new();
    segments.iter().map(|segment| compile(&mut context, segment)).collect()
}

/// `code` has a function for each segment.
fn entries(cuts: &[Segments], code: &Executable) -> Vec<Vec<Entry>> {
    let mut all = Vec::new();
    let mut addresses = &code.addresses[..];
    for cut in cuts {
        let entry = |(segment, number): (usize, u32)| Entry {
            // SAFETY: each function was compiled with the signature of `Function`.
            function: unsafe { std::mem::transmute::<*const u8, Function>(addresses[segment]) },
            number,
        };
        all.push(cut.entries().map(entry).collect());
        addresses = &addresses[cut.len()..];
    }
    all
}

impl Native {
    /// `None` where Cranelift has no back end, the system allows no new code, or the program is huge.
    pub fn compile(program: &Arc<Program>) -> Option<Self> {
        let hot = program.procedures.iter().filter(|procedure| is_hot(procedure));
        let length: usize = hot.map(|procedure| procedure.code.len()).sum();
        if length > LONGEST_PROGRAM {
            return None;
        }
        let isa = target(length <= LONGEST_OPTIMISED)?;
        let mut compiler = LoopCompiler::new(isa.clone(), Simd::chosen());
        let mut cuts = Vec::new();
        for procedure in &program.procedures {
            cuts.push(if is_hot(procedure) {
                Segments::new(procedure, rolls::find(program, procedure, &mut compiler))
            } else {
                Segments::default()
            });
        }
        let plans = plan_loops(program, &mut compiler);
        let loops = compiler.finish()?;

        let mut table = vec![0; cuts.len()].into_boxed_slice();
        let shared = translate::Shared {
            program,
            cuts: &cuts,
            loops: &loops,
            isa: &*isa,
            table: table.as_mut_ptr().expose_provenance(),
        };
        let functions = compile_segments(&shared, length > LONGEST_ON_ONE_THREAD)?;
        let code = Executable::new(isa, &functions)?;
        let entries = entries(&cuts, &code);
        for (address, entries) in table.iter_mut().zip(&entries) {
            if let Some(first) = entries.first() {
                *address = first.function as usize;
            }
        }
        Some(Self {
            program: program.clone(),
            _code: code,
            loops,
            plans,
            entries,
            _table: table,
            carried_registers: cuts.iter().map(|cut| cut.carried.len()).max().unwrap_or(0),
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
        procedure: ProcedureId,
        agents: Range<usize>,
        one_by_one: impl Fn(&mut Worker, Range<usize>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let Some(plan) = self.plans.get(&procedure) else { return one_by_one(worker, agents) };
        if !worker.backoffs.entry(procedure).or_default().takes_turn() {
            return one_by_one(worker, agents);
        }
        let wide = Wide { procedure, plan, loops: &self.loops };
        let middle = wide.middle(agents.clone());
        one_by_one(worker, agents.start..middle.start)?;
        // SAFETY: the plan is across agents, and the caller vouches for the rest.
        let has_won = unsafe { wide.run_agents(runtime, worker, middle.clone()) }?;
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
            let Entry { function, number } =
                self.entries[procedure.0 as usize][(next - FIRST_ENTRY) as usize];
            // SAFETY: the code stays within the program's layout, since it clamps every index.
            // The caller vouches that the memory has that layout, and that nothing races.
            next = unsafe { function(dispatch.runtime().memory.start(), &mut frame, number) };
        }
        if next == DONE {
            return Ok(());
        }
        std::hint::cold_path();
        let CallFrame { agent, value, fault, stop, .. } = frame;
        Err(stop.unwrap_or(Stop::Fault { fault: FaultId(fault), value, agent, culprit: None }))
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
