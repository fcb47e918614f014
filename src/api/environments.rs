//! A batch as the environments of reinforcement learning, by Gymnasium's rules.

use indexmap::IndexSet;

use super::{Batch, Model};
use crate::foundation::diagnostic::Diagnostic;
use crate::language::design::Purpose;
use crate::runtime::engine::{LANES, lanes_of};
use crate::runtime::sim::{Error, Form, Handle, Numbers};

/// What a learner does to a model, and what it sees of it. Each is given by names.
#[derive(Clone, Debug)]
pub struct Task {
    /// Variables, params, or signals or commands at which the model is cut. Each is written before its step.
    pub action: Vec<String>,
    /// Any values of the model. Their elements follow each other.
    pub observation: Vec<String>,
    /// One number, which is read after the step.
    pub reward: String,
    /// Whether an episode that has ended is followed by a new one, in place of its next step.
    pub resets_itself: bool,
}

/// What a step gives for each environment in turn.
#[derive(Debug)]
pub struct Transitions<'a> {
    /// The elements of its observation.
    pub observations: &'a mut [f64],
    /// It is 0 where an episode begins.
    pub rewards: &'a mut [f64],
    /// Whether `stop_when` holds.
    pub terminated: &'a mut [bool],
    /// Whether it has come to `until`, or has failed.
    pub truncated: &'a mut [bool],
}

/// Instances of a model, each of which plays one episode after another.
#[derive(Debug)]
pub struct Environments {
    batch: Batch,
    action: Vec<Handle>,
    observation: Vec<Handle>,
    reward: Handle,
    resets_itself: bool,
    /// For each environment, what the params among the actions hold as an episode begins. It is empty if
    /// no action is a param.
    first_actions: Vec<Numbers>,
    /// The environments whose episodes have ended in the latest step.
    ended: Vec<usize>,
    /// Those that the latest step has begun anew.
    begun: Vec<usize>,
}

/// The seed of the episode that follows one with this seed, by SplitMix64.
fn next_seed(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ (bits >> 31)) % Numbers::LAST_SEED
}

fn size(handles: &[Handle]) -> usize {
    handles.iter().map(Handle::size).sum()
}

fn set_flags(flags: &mut [bool], lanes: u64) {
    flags.fill(false);
    for lane in lanes_of(lanes) {
        flags[lane] = true;
    }
}

/// The numbers that give these params what they now hold in an instance, unless that has failed.
fn present_values(batch: &mut Batch, instance: usize, params: &[&Handle]) -> Numbers {
    let mut numbers = Numbers::new();
    for param in params {
        let mut values = vec![0.0; param.size()];
        let own = batch.0.visit(instance, |run| {
            run.read(param, &mut values)?;
            run.numbers_for(param, &values)
        });
        numbers.absorb(&own.unwrap_or_default());
    }
    numbers
}

impl Model {
    /// The signals and commands among the actions. What the model would compute, or a tree would give,
    /// the learner gives in its place.
    fn cuts(&self, action: &[Handle]) -> Result<Vec<Handle>, Error> {
        let design = &self.compiled.design;
        let mut cuts = Vec::new();
        for name in action.iter().map(Handle::whole).collect::<IndexSet<_>>() {
            let Some(unit) = design.find(design.owner(None).scope, name) else { continue };
            if !matches!(design.unit(unit).purpose, Purpose::Signal | Purpose::Command) {
                continue;
            }
            let whole = self.handle(name)?;
            let parts = action.iter().filter(|part| part.whole() == name);
            let given: IndexSet<_> = parts.flat_map(|part| part.elements.clone()).collect();
            if given.len() < whole.size() {
                let error = Diagnostic::plain(format!("the action gives only a part of `{name}`"));
                let hint = "the model is cut at all of it; make that part a variable of its own";
                return Err(error.hint(hint).into());
            }
            cuts.push(whole);
        }
        Ok(cuts)
    }

    /// One environment for each of the numbers, at the start of an episode.
    pub fn environments(&self, task: &Task, each: &[Numbers]) -> Result<Environments, Error> {
        let model = &self.compiled;
        let handles = |names: &[String]| -> Result<Vec<_>, Error> {
            names.iter().map(|name| self.handle(name)).collect()
        };
        let action = handles(&task.action)?;
        let observation = handles(&task.observation)?;
        let reward = self.handle(&task.reward)?;
        if reward.size() != 1 || size(&action) == 0 || size(&observation) == 0 {
            let message =
                "the reward is one number, and the action and the observation at least one";
            return Err(Error::input(message));
        }

        if let Some(symbolic) = action.iter().find(|handle| handle.is_symbol()) {
            let error = Diagnostic::plain(format!("the action `{}` is a symbol", symbolic.name()));
            return Err(error
                .hint("take a number, and pick with it, as in `[left, right][choice]`")
                .into());
        }

        let mut form =
            Form { is_steered: true, is_batch: true, inputs_act_at_once: true, ..Form::default() };
        let mut first_inputs = Numbers::new();
        for cut in self.cuts(&action)? {
            first_inputs = first_inputs.input(cut.name(), &vec![0.0; cut.size()]);
            form.inputs.push(cut.name().to_owned());
        }
        let scope = model.design.owner(None).scope;
        // What a row records, it computes as it settles, and nothing else.
        let seen = observation.iter().chain([&reward]).map(Handle::whole);
        let own = seen.filter(|name| model.design.find(scope, name).is_some());
        let own: IndexSet<_> = own.collect();
        form.record = Some(own.into_iter().map(str::to_owned).collect());

        let setup = self.setup.in_form(form)?.with(&first_inputs)?;
        let mut batch = Batch::start(setup, each)?;
        let mut params = Vec::new();
        for handle in &action {
            if handle.in_model(batch.0.model())?.is_param {
                params.push(handle);
            } else {
                handle.writable_in(batch.0.model())?;
            }
        }
        let mut first_actions = Vec::new();
        if !params.is_empty() {
            first_actions.extend((0..each.len()).map(|at| present_values(&mut batch, at, &params)));
        }
        let resets_itself = task.resets_itself;
        Ok(Environments {
            batch,
            action,
            observation,
            reward,
            resets_itself,
            first_actions,
            ended: Vec::new(),
            begun: Vec::new(),
        })
    }
}

impl Environments {
    /// The instances, to read and write their values, and to see their errors.
    pub fn batch(&mut self) -> &mut Batch {
        &mut self.batch
    }

    /// The number of elements in one action.
    pub fn action_size(&self) -> usize {
        size(&self.action)
    }

    /// The number of elements in one observation.
    pub fn observation_size(&self) -> usize {
        size(&self.observation)
    }

    /// Begins a new episode in some environments. One whose numbers have no seed takes the next of a
    /// sequence that its last seed has set off.
    pub fn reset(&mut self, chosen: &[(usize, Numbers)]) -> Result<(), Error> {
        let batch = &mut self.batch.0;
        for (environment, numbers) in chosen {
            let seed = next_seed(batch.seed(*environment).unwrap_or(0));
            if let Some(first) = self.first_actions.get(*environment) {
                batch.renumber(*environment, first)?;
            }
            batch.renumber(*environment, numbers)?;
            batch.reseed(*environment, numbers.seed.unwrap_or(seed));
        }
        let mut chosen: Vec<_> = chosen.iter().map(|&(environment, _)| environment).collect();
        chosen.sort_unstable();
        batch.start(&chosen);
        self.ended.retain(|environment| chosen.binary_search(environment).is_err());
        Ok(())
    }

    /// Puts the observation of each environment in turn into a buffer. That of one that has failed is NaN.
    pub fn observe(&mut self, out: &mut [f64]) -> Result<(), Error> {
        let stride = self.observation_size();
        if out.len() != stride * self.batch.count() {
            return Err(Error::input("the buffer does not fit the observations"));
        }
        let mut offset = 0;
        for handle in &self.observation {
            self.batch.0.read(handle, out, offset, stride)?;
            offset += handle.size();
        }
        Ok(())
    }

    /// Gives each environment in turn its action, and steps. Returns whether any has failed. Such a one is
    /// truncated, with 0 for its reward and for all of its observation, and [`Batch::error`] says why.
    pub fn step(&mut self, actions: &[f64], out: Transitions) -> Result<bool, Error> {
        let count = self.batch.count();
        if [out.rewards.len(), out.terminated.len(), out.truncated.len()] != [count; 3] {
            return Err(Error::input("the buffers do not fit the number of environments"));
        }
        let stride = self.action_size();
        let batch = &mut self.batch.0;
        let mut offset = 0;
        for handle in &self.action {
            batch.write(handle, actions, offset, stride)?;
            offset += handle.size();
        }
        batch.step();

        std::mem::swap(&mut self.begun, &mut self.ended);
        self.ended.clear();
        for &environment in &self.begun {
            if let Some(first) = self.first_actions.get(environment) {
                batch.renumber(environment, first)?;
            }
            batch.reseed(environment, next_seed(batch.seed(environment).unwrap_or(0)));
        }
        batch.start(&self.begun);
        batch.read(&self.reward, out.rewards, 0, 1)?;
        self.observe(out.observations)?;
        Ok(self.tell_endings(out))
    }

    fn tell_endings(&mut self, out: Transitions) -> bool {
        let size = self.observation_size();
        let mut has_failures = false;
        let mut begun = self.begun.iter().peekable();
        let flags = out.terminated.chunks_mut(LANES).zip(out.truncated.chunks_mut(LANES));
        for (part, (terminated, truncated)) in flags.enumerate() {
            let first = part * LANES;
            // An episode ends only after a step, even if it is over from its first row.
            let mut stepped = u64::MAX;
            while let Some(&environment) = begun.next_if(|&&it| it < first + LANES) {
                stepped &= !(1 << (environment - first));
                out.rewards[environment] = 0.0;
            }
            let endings = self.batch.0.endings(part);
            let stopped = endings.stopped & stepped;
            let cut_off = endings.on_last_row & stepped | endings.failed;
            set_flags(terminated, stopped);
            set_flags(truncated, cut_off);
            if self.resets_itself {
                self.ended.extend(lanes_of(stopped | cut_off).map(|lane| first + lane));
            }
            for environment in lanes_of(endings.failed).map(|lane| first + lane) {
                out.rewards[environment] = 0.0;
                out.observations[environment * size..][..size].fill(0.0);
                has_failures = true;
            }
        }
        has_failures
    }
}
