//! Sends each call to native code or the interpreter, and each kernel to the code that does it.
//!
//! This is also where the `unsafe` of the kernels is answered for. Helpers run only inside
//! [`Threads::spread`], while the main worker waits there. So when the main worker starts a kernel,
//! nothing else runs, and the kernels that need the memory to themselves refuse any other worker.

use std::ops::Range;
use std::sync::Arc;

use super::interpreter::interpret;
use super::native::Native;
use super::query::{Askers, Question};
use super::runtime::{Runtime, Stop};
use super::threads::{FEWEST_CELLS_FOR_THREADS, FEWEST_FOR_THREADS, Threads, threads_for};
use super::worker::{Dispatch, Worker};
use super::{bulk, solve};
use crate::ir::{Delivery, Kernel, ProcedureId, Query};

/// In instructions. The cheapest loop has about four for each cell.
const LEAST_WORK_FOR_THREADS: usize = 4 * FEWEST_CELLS_FOR_THREADS;

pub struct Dispatcher {
    pub runtime: Runtime,
    native: Option<Arc<Native>>,
    pub threads: Threads,
}

impl Dispatcher {
    /// Returns it with its main worker.
    pub fn new(runtime: Runtime, native: Option<Arc<Native>>, threads: usize) -> (Self, Worker) {
        let program = &runtime.program;
        assert!(native.as_ref().is_none_or(|native| native.is_for(program)));
        let registers = match &native {
            Some(native) => native.carried_registers(),
            None => 0,
        };
        let new_worker = || Worker::new(program, registers);
        let is_crowd = program.group_sizes.iter().any(|&size| size >= FEWEST_FOR_THREADS);
        let threads = Threads::new(if is_crowd { threads_for(threads) } else { 1 }, new_worker);
        let main = Worker { is_main: true, ..new_worker() };
        (Self { runtime, native, threads }, main)
    }

    /// Runs a loop over some agents of its group.
    fn each(
        &self,
        worker: &mut Worker,
        body: ProcedureId,
        agents: Range<usize>,
    ) -> Result<(), Stop> {
        let one_by_one = |worker: &mut Worker, agents: Range<usize>| {
            worker.agent = agents.start;
            worker.end = agents.end;
            if agents.is_empty() { Ok(()) } else { self.call(worker, body) }
        };
        match &self.native {
            // SAFETY: as in `call`.
            Some(native) if self.runtime.blame.is_none() => unsafe {
                native.run_each(&self.runtime, worker, body, agents, one_by_one)
            },
            _ => one_by_one(worker, agents),
        }
    }

    /// Runs a query for the present agent, or for its whole group.
    fn query(&self, worker: &mut Worker, kernel: usize, query: &Query) -> Result<(), Stop> {
        let Self { runtime, threads, .. } = self;
        // SAFETY: only the main worker builds grids. It is either here, where it starts no other
        // kernel, or it waits for this helper.
        let grid = unsafe { runtime.grids[query.grid].get() };
        let question = Question::new(runtime, grid, kernel, query);
        let answer = |worker: &mut Worker, askers| {
            question.answer(&mut worker.search, &worker.locals, askers)
        };
        if query.is_single {
            answer(worker, Askers::Ids(worker.agent..worker.agent + 1))
        } else if question.is_quicker_in_grid_order() {
            threads.spread(runtime, worker, grid.len, true, |worker, part| {
                answer(worker, Askers::Sorted(part))
            })?;
            threads.spread(runtime, worker, grid.left_out.len(), true, |worker, part| {
                answer(worker, Askers::LeftOut(part))
            })
        } else {
            let len = runtime.program.size(query.asker);
            threads
                .spread(runtime, worker, len, true, |worker, ids| answer(worker, Askers::Ids(ids)))
        }
    }

    /// Hands each letter that was posted to its receivers.
    fn deliver(&self, worker: &mut Worker, deliveries: &[Delivery]) -> Result<(), Stop> {
        let mut letters = std::mem::take(&mut worker.outbox.letters);
        self.threads.for_each_outbox(|outbox| letters.append(&mut outbox.letters));
        self.runtime.check_interrupt()?;
        for (delivery, values) in letters.in_order() {
            self.deliver_one(worker, &deliveries[delivery], values)?;
        }
        worker.agent = 0;
        letters.clear();
        worker.outbox.letters = letters;
        Ok(())
    }

    #[inline]
    fn deliver_one(
        &self,
        worker: &mut Worker,
        delivery: &Delivery,
        values: &[f64],
    ) -> Result<(), Stop> {
        let Self { runtime, threads, .. } = self;
        for (&slot, &value) in delivery.contents.iter().zip(values) {
            worker.set(runtime, slot, value);
        }
        let size = runtime.program.size(Some(delivery.group));
        let Some(address) = delivery.only_receiver else {
            // A full queue makes a note, whose order must not depend on threads.
            return threads.spread(runtime, worker, size, false, |worker, receivers| {
                self.each(worker, delivery.body, receivers)
            });
        };
        worker.agent = worker.get(runtime, address) as usize;
        worker.end = worker.agent.saturating_add(1);
        if worker.agent < size { self.call(worker, delivery.body) } else { Ok(()) }
    }
}

impl Dispatch for Dispatcher {
    fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    #[inline(always)]
    fn call(&self, worker: &mut Worker, procedure: ProcedureId) -> Result<(), Stop> {
        match &self.native {
            _ if self.runtime.blame.is_some() => interpret::<true>(self, worker, procedure),
            // SAFETY: `new` has checked that the code is for this program, and has made all
            // workers for both. The schedule lets a parallel loop write only the cells of its own
            // agents, and read no cell that another thread writes. A kernel that borrows plain
            // slices calls no procedure.
            Some(native) if native.has(procedure) => unsafe { native.run(self, worker, procedure) },
            _ => interpret::<false>(self, worker, procedure),
        }
    }

    fn kernel(&self, worker: &mut Worker, index: usize) -> Result<(), Stop> {
        let Self { runtime, threads, .. } = self;
        let has_threads = threads.pool(runtime).is_some();
        match &runtime.program.kernels[index] {
            &Kernel::Each { group, body, in_order } => {
                let len = runtime.program.size(Some(group));
                let instructions = runtime.program.procedures[body.0 as usize].code.len();
                let is_long = len.saturating_mul(instructions) >= LEAST_WORK_FOR_THREADS;
                threads.spread(runtime, worker, len, is_long && !in_order, |worker, agents| {
                    self.each(worker, body, agents)
                })?;
            }
            Kernel::Update(update) => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here.
                unsafe { bulk::update(runtime, *update, has_threads) }
            }
            Kernel::CheckStates => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here.
                unsafe { bulk::check_states(runtime) }?
            }
            &Kernel::Spread { weights, is_added, to } => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here.
                runtime.column(to).set(0, unsafe { bulk::spread(runtime, weights, is_added) });
            }
            &Kernel::Greatest { column, to } => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here.
                runtime.column(to).set(0, unsafe { bulk::greatest(runtime, column) });
            }
            Kernel::Reduce(reduce) => bulk::reduce(runtime, reduce),
            Kernel::Product(product) => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here.
                unsafe { bulk::multiply(runtime, product) }
            }
            Kernel::Pack(pack) => bulk::pack(runtime, pack),
            Kernel::Grid(build) => {
                assert!(worker.is_main);
                // SAFETY: nothing else runs while the main worker is here, and a query holds a
                // grid only until it returns.
                unsafe { bulk::build_grid(runtime, build, has_threads) }
            }
            Kernel::Fmu { call, operands, results } => runtime.ask_fmu(*call, operands, results)?,
            Kernel::Exit(exit) => worker.send(runtime, exit),
            Kernel::Deliver(deliveries) => self.deliver(worker, deliveries)?,
            Kernel::Query(query) => self.query(worker, index, query)?,
            Kernel::Solve(solve) => solve::solve(self, worker, index, solve)?,
            Kernel::ImplicitStep(step) => solve::implicit_step(self, worker, step)?,
        }
        Ok(())
    }
}
