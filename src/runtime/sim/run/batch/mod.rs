//! Many runs of one model, which a host steps together and restarts one by one.
//!
//! An *instance* lives in a lane where it can, in the code that takes a sweep's runs
//! [side by side](super::side_by_side). Whatever lanes cannot do is done by a lone [`Run`]: the instance is
//! copied out, and back if it still fits. So it has the bits, the messages and the errors of a lone run.
//! It stays a lone run while error control solves it, and always if the model does not suit lanes.

mod lanes;

use std::sync::Arc;

use lanes::{Aside, Lanes};
use smallvec::SmallVec;

use super::Run;
use crate::runtime::engine::{LANES, lanes_of};
use crate::runtime::sim::variants::{Variant, require_finite};
use crate::runtime::sim::{Compiled, Error, ErrorKind, Handle, Numbers, Setup, SpokenLine};

/// Fewer instances are quicker one by one.
const FEWEST_FOR_LANES: usize = 4;

enum Abode {
    Lane(Option<Box<Aside>>),
    Alone(Box<Run>),
    /// It could not start.
    Nowhere(Box<Error>),
}

struct Instance {
    numbers: Numbers,
    abode: Abode,
}

/// Which instances have come to their ends, and why. Each has a bit for each of [`LANES`] instances.
#[derive(Clone, Copy, Default)]
pub struct Endings {
    pub stopped: u64,
    pub on_last_row: u64,
    pub failed: u64,
}

impl Endings {
    pub fn any(self) -> u64 {
        self.stopped | self.on_last_row | self.failed
    }
}

pub struct Batch {
    /// Its numbers are those of any instance.
    setup: Setup,
    variant: Arc<Variant>,
    lanes: Option<Lanes>,
    instances: Vec<Instance>,
}

impl Batch {
    /// One instance for each of the numbers, which are laid over the setup's.
    pub fn new(mut setup: Setup, each: &[Numbers]) -> Result<Self, Error> {
        if each.is_empty() {
            return Err(Error::input("a batch needs at least one instance"));
        }
        for numbers in each {
            numbers.check(setup.loaded(), &setup.form.inputs)?;
            let own = own_values(&setup, numbers)?;
            setup.numbers.absorb(&own);
        }
        let instance = |numbers| {
            let mut own = setup.numbers.clone();
            own.absorb(numbers);
            Instance { numbers: own, abode: Abode::Lane(None) }
        };
        let instances: Vec<_> = each.iter().map(instance).collect();
        // The model's own values may be a special case, which no instance has.
        setup.numbers.clone_from(&instances[0].numbers);
        let variant = variant_of(&mut setup)?;
        let lanes = lanes_for(&variant, each.len())?;
        let mut batch = Self { setup, variant, lanes, instances };
        batch.start(&Vec::from_iter(0..each.len()));
        // A missing function, or a param that is out of range, is no failure of a run.
        let mut errors = (0..each.len()).filter_map(|instance| batch.error(instance));
        match errors.find(|error| error.kind() == ErrorKind::Input).cloned() {
            Some(refusal) => Err(refusal),
            None => Ok(batch),
        }
    }

    pub fn len(&self) -> usize {
        self.instances.len()
    }

    pub fn model(&self) -> &Arc<Compiled> {
        &self.variant.model
    }

    pub fn seed(&self, instance: usize) -> Option<u64> {
        self.instances[instance].numbers.seed
    }

    fn setup_of(&self, instance: usize) -> Setup {
        let mut setup = self.setup.clone();
        setup.numbers.clone_from(&self.instances[instance].numbers);
        setup
    }

    /// The instances of one set of lanes that are not in those.
    fn strays(&self, part: usize) -> impl Iterator<Item = usize> + use<> {
        let first = part * LANES;
        let all = u64::MAX >> LANES.saturating_sub(self.len() - first);
        let held = self.lanes.as_ref().map_or(0, |lanes| lanes.held(part));
        lanes_of(all & !held).map(move |lane| first + lane)
    }

    /// The number of sets of lanes.
    pub fn parts(&self) -> usize {
        self.len().div_ceil(LANES)
    }

    /// Takes an instance out of its lane or its box, until [`Batch::lodge`] puts it back.
    fn fetch(&mut self, instance: usize) -> Result<Box<Run>, Error> {
        let Instance { numbers, abode } = &mut self.instances[instance];
        match std::mem::replace(abode, Abode::Lane(None)) {
            Abode::Alone(run) => Ok(run),
            Abode::Lane(aside) => {
                let lanes = self.lanes.as_mut().expect("an instance is in a lane");
                let mut given = Vec::new();
                self.variant.give(numbers, &mut given);
                lanes.take(instance, given, aside)
            }
            Abode::Nowhere(error) => {
                *abode = Abode::Nowhere(error.clone());
                Err(*error)
            }
        }
    }

    fn lodge(&mut self, instance: usize, run: Box<Run>) {
        self.instances[instance].abode = match &mut self.lanes {
            Some(lanes) if lanes.fits(&run) => Abode::Lane(lanes.put(instance, run)),
            _ => Abode::Alone(run),
        };
    }

    /// Does something with an instance as a lone run.
    pub fn visit<T>(
        &mut self,
        instance: usize,
        work: impl FnOnce(&mut Run) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut run = self.fetch(instance)?;
        let outcome = work(&mut run);
        self.lodge(instance, run);
        outcome
    }

    /// The error that has ended an instance.
    pub fn error(&self, instance: usize) -> Option<&Error> {
        match &self.instances[instance].abode {
            Abode::Lane(_) => None,
            Abode::Alone(run) => run.failure.as_ref(),
            Abode::Nowhere(error) => Some(error),
        }
    }

    pub fn time(&self, instance: usize) -> f64 {
        let model = self.model();
        match (&self.instances[instance].abode, &self.lanes) {
            (Abode::Alone(run), _) => run.time(),
            (Abode::Lane(_), Some(lanes)) => model.clock.time(lanes.row(instance)),
            _ => model.clock.time(model.start_row()),
        }
    }

    pub fn endings(&self, part: usize) -> Endings {
        let mut endings = self.lanes.as_ref().map_or(Endings::default(), |it| it.endings(part));
        for instance in self.strays(part) {
            let bit = 1 << (instance % LANES);
            match &self.instances[instance].abode {
                Abode::Alone(run) if run.failure.is_none() => {
                    endings.stopped |= bit * u64::from(run.has_stopped_early());
                    let is_last = run.row() >= run.model.outputs.settings.last_row;
                    endings.on_last_row |= bit * u64::from(is_last);
                }
                _ => endings.failed |= bit,
            }
        }
        endings
    }

    pub fn take_lines(&mut self, instance: usize) -> Vec<SpokenLine> {
        let taken = self.visit(instance, |run| {
            run.take_notes();
            Ok(run.lines.drain(..).collect())
        });
        taken.unwrap_or_default()
    }

    /// Takes each instance to its next row, unless it has ended.
    pub fn step(&mut self) {
        for part in 0..self.parts() {
            if let Some(lanes) = &mut self.lanes {
                lanes.step(part);
            }
            // Those that have dropped out of their lanes are back on the row before.
            for instance in self.strays(part) {
                // An error stays with its instance.
                self.visit(instance, |run| run.advance_to(run.row() + 1.0, &mut ())).ok();
            }
        }
    }

    /// Gives an instance another seed for its next start.
    pub fn reseed(&mut self, instance: usize, seed: u64) {
        self.instances[instance].numbers.seed = Some(seed);
    }

    /// Lays numbers over an instance's own, for its next start.
    pub fn renumber(&mut self, instance: usize, numbers: &Numbers) -> Result<(), Error> {
        numbers.check(self.setup.loaded(), &self.setup.form.inputs)?;
        self.open(numbers)?;
        self.instances[instance].numbers.absorb(numbers);
        Ok(())
    }

    /// Puts some instances on their first rows.
    pub fn start(&mut self, instances: &[usize]) {
        for group in instances.chunks(LANES) {
            let mut started = 0;
            if let Some(lanes) = &mut self.lanes {
                let numbers = group.iter().map(|&instance| &self.instances[instance].numbers);
                started = lanes.start(group, numbers, &self.variant);
            }
            for (at, &instance) in group.iter().enumerate() {
                if started >> at & 1 == 1 {
                    self.instances[instance].abode = Abode::Lane(None);
                    continue;
                }
                match self.start_alone(instance) {
                    Ok(run) => self.lodge(instance, run),
                    Err(error) => self.instances[instance].abode = Abode::Nowhere(error.into()),
                }
            }
        }
    }

    fn start_alone(&mut self, instance: usize) -> Result<Box<Run>, Error> {
        let Instance { numbers, abode } = &mut self.instances[instance];
        let old = match std::mem::replace(abode, Abode::Lane(None)) {
            Abode::Alone(run) => Some(run),
            _ => self.lanes.as_mut().and_then(Lanes::lend_run),
        };
        let mut given = Vec::new();
        if self.variant.takes(numbers) && self.variant.give(numbers, &mut given) {
            let mut run = Run::reuse(old.map(|run| *run), &self.variant.model, given)?;
            // Params may break an assumption of the code, which must be known before a tree calls the host.
            if numbers.params == self.variant.made_for.params || run.has_sound_start() {
                run.clear()?;
                return run.first_row().map(Box::new);
            }
        }
        let model = self.setup_of(instance).compiled()?;
        Run::start_with(&model, false).map(Box::new)
    }

    /// Puts each instance's elements into `out`, from `offset` on in a stretch of `stride`. Those of an
    /// instance that has failed are NaN.
    pub fn read(
        &mut self,
        handle: &Handle,
        out: &mut [f64],
        offset: usize,
        stride: usize,
    ) -> Result<(), Error> {
        let readable = handle.in_model(&self.variant.model)?;
        let is_read = match &mut self.lanes {
            Some(lanes) => lanes.read(handle, readable, &mut out[offset..], stride),
            None => false,
        };
        for instance in self.left_by_lanes(is_read) {
            let out = &mut out[instance * stride + offset..][..handle.size()];
            if let Err(error) = self.visit(instance, |run| run.read(handle, out)) {
                if self.error(instance).is_none() {
                    return Err(error);
                }
                out.fill(f64::NAN);
            }
        }
        Ok(())
    }

    /// The instances that must be seen to one by one, once the lanes have done their share or could not.
    fn left_by_lanes(&self, have_done_it: bool) -> SmallVec<[usize; FEWEST_FOR_LANES]> {
        if have_done_it {
            (0..self.parts()).flat_map(|part| self.strays(part)).collect()
        } else {
            (0..self.len()).collect()
        }
    }

    /// Writes each instance that has not failed. The values lie as [`Batch::read`] leaves them.
    pub fn write(
        &mut self,
        handle: &Handle,
        values: &[f64],
        offset: usize,
        stride: usize,
    ) -> Result<(), Error> {
        require_finite(handle.name(), values, self.len() * stride)?;
        let readable = handle.in_model(&self.variant.model)?;
        let mut is_written = false;
        if !readable.is_param {
            handle.writable_in(&self.variant.model)?;
            if let Some(lanes) = &mut self.lanes {
                is_written = lanes.write(handle, readable, &values[offset..], stride);
            }
        }
        for instance in self.left_by_lanes(is_written) {
            let values = &values[instance * stride + offset..][..handle.size()];
            if let Err(error) = self.write_one(instance, handle, values)
                && self.error(instance).is_none()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn write_one(
        &mut self,
        instance: usize,
        handle: &Handle,
        values: &[f64],
    ) -> Result<(), Error> {
        if !handle.in_model(self.model())?.is_param {
            return self.visit(instance, |run| run.assign(handle, values));
        }
        let numbers = self.visit(instance, |run| run.numbers_for(handle, values))?;
        self.open(&numbers)?;
        let mut setup = self.setup_of(instance);
        self.visit(instance, |run| run.set_params(&mut setup, &numbers))?;
        self.instances[instance].numbers = setup.numbers;
        Ok(())
    }

    /// Moves the batch into code that leaves these params open too, so that instances which differ in
    /// them can stay side by side.
    fn open(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let own = own_values(&self.setup, numbers)?;
        if own.params.is_empty() {
            return Ok(());
        }
        let mut setup = self.setup.with(&own)?;
        let variant = variant_of(&mut setup)?;
        let lanes = lanes_for(&variant, self.len())?;
        let mut runs = Vec::new();
        for instance in 0..self.len() {
            if matches!(self.instances[instance].abode, Abode::Lane(_)) {
                runs.push((instance, self.fetch(instance)?));
            }
            self.instances[instance].numbers.absorb(&own);
        }
        self.setup = setup;
        self.variant = variant;
        self.lanes = lanes;
        for (instance, mut run) in runs {
            let moved = run.model_of(&mut self.setup_of(instance));
            let moved = moved.and_then(|model| run.moved_into(&model, None, &[]));
            // One that cannot move goes on alone, in its old code.
            if let Ok(moved) = moved {
                run.go_on_as(moved);
            }
            self.lodge(instance, run);
        }
        Ok(())
    }
}

fn variant_of(setup: &mut Setup) -> Result<Arc<Variant>, Error> {
    setup.compiled()?;
    Ok(setup.variant().expect("a batch has a form of its own").clone())
}

fn lanes_for(variant: &Variant, count: usize) -> Result<Option<Lanes>, Error> {
    if count < FEWEST_FOR_LANES { Ok(None) } else { Lanes::new(&variant.model, count) }
}

/// What the model itself gives those of some params that the setup does not name yet. Instances that name
/// the same params share their code. One that is a formula must stay so, and is left out.
fn own_values(setup: &Setup, numbers: &Numbers) -> Result<Numbers, Error> {
    let mut own = Numbers::new();
    let model = setup.loaded();
    for param in numbers.params.iter().filter(|param| setup.numbers.param(&param.name).is_none()) {
        if model.outputs.host.names[&param.name].is_tunable
            && let Some(mut run) = Run::foresee(model)
        {
            let handle = Handle::new(model, &param.name)?;
            let mut values = vec![0.0; handle.size()];
            run.read(&handle, &mut values)?;
            // Each agent has the same.
            values.resize(param.values.len(), 0.0);
            own = own.set(&param.name, &values);
        }
    }
    Ok(own)
}
