//! The kind `fmu`, which runs another tool's model. Each request to it is a job.

use indexmap::IndexMap;

use crate::foundation::diagnostic::{Diagnostic, Result, one_of};
use crate::foundation::fmi::{Causality, FmuInterface, FmuRequest, FmuVariable, Import, OpenedFmu};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::number::brief;
use crate::ir::{FaultId, FmuCall, Graph, Op, Term};
use crate::language::nodes::{
    AvoidableHold, Block, FaultMessage, FirstInput, FmuStart, Gate, Kind, Meaning, NodeId, Param,
    Property, Role, Shape, Type, Typing, Value,
};

pub const FMU: &[Kind] = &[Kind::block(
    "fmu",
    &[
        Param::new("file", Role::Text).meaning(Meaning::Path),
        Param::new("inputs", Role::Ports).optional(),
        Param::new("params", Role::Ports).optional(),
        Param::new("outputs", Role::Texts).optional(),
        Param::new("feedthrough", Role::Texts).optional(),
        Param::new("interface", Role::Text).optional(),
        Param::input("start_time").optional(),
    ],
    fmu,
).typed(fmu_type)
.with_state()
.having(&[Property::ReadsFmu])
.doc(
    "{fmu: plant.fmu, inputs: {u: u}, params: {k: 2}}",
    "Runs an FMU of FMI 2 or 3, which is native code. Its outputs are read by name, as in `plant.y`. \
     `interface` is `co_simulation` or `model_exchange`. `feedthrough` lists the outputs that the inputs \
     reach at once, in place of what the FMU says. `start_time` is the FMU's time at `t = 0`, in place of its own default.",
)];

/// The terms of some of the FMU's variables, by their index.
type Connected = IndexMap<usize, Vec<Term>>;

/// Outputs, by the inputs that reach them at once.
type Readings = IndexMap<Vec<usize>, Vec<usize>>;

fn interface(b: &Block, fmu: &OpenedFmu) -> Result<FmuInterface> {
    let all = [
        ("co_simulation", FmuInterface::CoSimulation),
        ("model_exchange", FmuInterface::ModelExchange),
    ];
    let offered = || {
        all.into_iter().filter(|entry| fmu.description.implementations[entry.1 as usize].is_some())
    };
    let wanted = b.text("interface");
    let found =
        offered().find(|entry| wanted.as_ref().is_none_or(|wanted| wanted.as_str() == entry.0));
    found.map(|entry| entry.1).ok_or_else(|| match offered().count() {
        0 => b.error("file", "this FMU offers neither co-simulation nor model exchange"),
        _ => b
            .error("interface", "this FMU has no such interface")
            .hint(format!("it has {}", one_of(offered().map(|entry| entry.0)))),
    })
}

/// What a model gives to one of the FMU's variables.
struct FmuPort {
    index: usize,
    name: Text,
    node: NodeId,
}

fn ports(
    b: &Block,
    fmu: &OpenedFmu,
    argument: &str,
    fits: fn(&FmuVariable) -> bool,
) -> Result<Vec<FmuPort>> {
    let mut all = Vec::<FmuPort>::new();
    for &(key, node) in b.argument(argument).map_or(&[][..], |map| b.design.pairs(map)) {
        let name = b.design.text(key).cloned().expect("the keys of ports are texts");
        let index = fmu.find(&name, argument.trim_end_matches('s'), fits)?;
        if all.iter().any(|other| fmu.variable(other.index).is_alias_of(fmu.variable(index))) {
            return Err(Diagnostic::error(name.span, "this variable is given twice"));
        }
        all.push(FmuPort { index, name, node });
    }
    Ok(all)
}

/// Lowers what a port is given, and checks it against the variable's length and bounds.
fn port_terms(b: &mut Block, fmu: &OpenedFmu, port: &FmuPort, gate: Gate) -> Result<Vec<Term>> {
    let g = b.g;
    let span = b.design.span(port.node);
    let variable = fmu.variable(port.index);
    let name = &port.name.text;
    let value = b.model.value(port.node, gate).numeric().map_err(|error| error.at(span))?;
    if value.terms.len() != variable.len {
        let message =
            format!("this is {}, but the FMU's `{name}` has {} elements", value.ty, variable.len);
        return Err(Diagnostic::error(span, message));
    }
    let [least, greatest] = variable.tolerated();
    for &term in &value.terms {
        let sides = [("min", g.lt(term, least)), ("max", g.lt(greatest, term))];
        for ((word, is_beyond), bound) in sides.into_iter().zip(variable.bounds) {
            // Many tools write the largest float for no bound.
            if bound.abs() < f64::MAX {
                let message = format!(
                    "the FMU's `{name}` has a `{word}` of {}, but is given {{}}",
                    brief(bound)
                );
                let hint = "the FMU is not made for that; change the value, or `clamp` it";
                b.refuse(is_beyond, term, message, hint).map_err(|error| error.at(span))?;
            }
        }
        if matches!(gate, Gate::First) {
            let message = format!("the FMU's `{name}` is given {{}}");
            b.refuse(g.ne(term, term), term, message, "check the formula for it")
                .map_err(|error| error.at(span))?;
        }
    }
    Ok(value.terms.to_vec())
}

/// Returns the params that are constant, and the inputs with the tunable params that change.
fn connect(b: &mut Block, fmu: &OpenedFmu) -> Result<(Connected, Connected)> {
    let mut params = Connected::new();
    let mut inputs = Connected::new();
    let can_start = |it: &FmuVariable| it.has_start && it.causality != Causality::Structural;
    for port in ports(b, fmu, "params", can_start)? {
        let variable = fmu.variable(port.index);
        let may_change = variable.is_tunable && !b.design.only_draws(port.node);
        let terms = port_terms(b, fmu, &port, if may_change { Gate::Open } else { Gate::First })?;
        if !terms.iter().any(|&term| b.model.constants().may_change(term)) {
            params.insert(port.index, terms);
        } else if variable.is_tunable {
            // A param changes only in jumps, each of which is an event.
            inputs.insert(
                port.index,
                terms.into_iter().map(|term| b.model.state().held(term)).collect(),
            );
        } else {
            let message = format!(
                "this changes during the run, but the FMU's `{}` is not tunable",
                port.name.text
            );
            let hint = if variable.causality == Causality::Input {
                "it is an input, so move it to `inputs`"
            } else {
                "build it from numbers and params, or export the FMU with it as an input or a tunable param"
            };
            return Err(Diagnostic::error(b.design.span(port.node), message).hint(hint));
        }
    }
    for port in ports(b, fmu, "inputs", |variable| variable.causality == Causality::Input)? {
        inputs.insert(port.index, port_terms(b, fmu, &port, Gate::Open)?);
    }
    Ok((params, inputs))
}

fn readings(b: &mut Block, fmu: &OpenedFmu, inputs: &[usize]) -> Result<Readings> {
    let names: Vec<Text> =
        b.list("feedthrough").into_iter().filter_map(|name| b.design.text(name).cloned()).collect();
    let listed: Vec<_> =
        names.iter().map(|name| fmu.find(name, "variable", |_| true)).collect::<Result<_>>()?;
    let mut readings = Readings::from([(Vec::new(), Vec::new())]);
    let mut untold = Vec::new();
    for &output in &fmu.outputs {
        let reaches = |input: &usize| match &fmu.variable(output).dependencies {
            _ if b.has("feedthrough") => listed.contains(&output),
            told => told.as_ref().is_some_and(|told| told.contains(input)),
        };
        readings.entry(inputs.iter().copied().filter(reaches).collect()).or_default().push(output);
        untold.extend(
            fmu.variable(output).dependencies.is_none().then(|| fmu.variable(output).name.as_str()),
        );
    }
    if !(untold.is_empty() || inputs.is_empty() || b.has("feedthrough")) {
        let message = format!(
            "the FMU does not say whether its inputs reach {} at once; if they do, that lags",
            one_of(untold.into_iter().take(4))
        );
        let warning = Diagnostic::warning(b.span("file"), message);
        b.model
            .checks()
            .warn(warning.hint(
                "list those that they reach under `feedthrough`, or write `feedthrough: []`",
            ));
    }
    Ok(readings)
}

/// Makes the jobs of one FMU, and lists their requests.
struct FmuJobs<'a> {
    g: &'a Graph,
    import: Import,
    number: u16,
    fault: FaultId,
    /// The terms of the outputs that have been read.
    outputs: Connected,
}

impl FmuJobs<'_> {
    fn call(&mut self, request: FmuRequest, results: usize) -> FmuCall {
        self.import.requests.push(request);
        FmuCall {
            import: self.number,
            request: self.import.requests.len() as u16 - 1,
            results: results as u32,
            fault: self.fault,
        }
    }

    fn ask(&mut self, request: FmuRequest, operands: &[&[Term]], results: usize) -> Vec<Term> {
        let job = self.g.make(Op::Fmu(self.call(request, results)), &operands.concat());
        (0..results).map(|at| self.g.output(job, at)).collect()
    }

    /// Makes the job that starts the FMU. It gives the token and the first states.
    fn start(&mut self, params: &Connected, inputs: &Connected, states: usize) -> FmuStart {
        let g = self.g;
        let mut first_inputs = Vec::new();
        for (index, terms) in inputs {
            for &term in terms {
                // An input that is also among the params is initialised with that value.
                let term = if params.contains_key(index) { g.constant(f64::NAN) } else { term };
                first_inputs.push(FirstInput { term, wire: g.wire() });
            }
        }
        let params: Vec<_> = params.values().flatten().copied().collect();
        let is_unsettled = g.wire();
        let wires: Vec<_> = first_inputs.iter().map(|input| input.wire).collect();
        let call = self.call(FmuRequest::Start, 1 + states);
        let outputs = self.import.fmu.elements(&self.import.fmu.outputs);
        FmuStart {
            job: g.make(Op::Fmu(call), &[&[is_unsettled], &params[..], &wires].concat()),
            trial: self.call(FmuRequest::Trial, 1 + outputs),
            params,
            inputs: first_inputs,
            is_unsettled,
            outputs: Vec::new(),
            avoidable_hold: None,
        }
    }

    fn keep(&mut self, outputs: &[usize], mut terms: &[Term]) {
        for &output in outputs {
            let own = terms.split_off(..self.import.fmu.variable(output).len).unwrap_or_default();
            self.outputs.insert(output, own.to_vec());
        }
    }

    fn read(
        &mut self,
        head: &[Term],
        all: &Connected,
        (inputs, outputs): (Vec<usize>, Vec<usize>),
    ) {
        let values: Vec<_> = inputs.iter().flat_map(|input| &all[input]).copied().collect();
        let count = self.import.fmu.elements(&outputs);
        let terms = self.ask(
            FmuRequest::Read { inputs, outputs: outputs.clone() },
            &[head, &values],
            count,
        );
        self.keep(&outputs, &terms);
    }
}

/// A check is never left out, so this has a request made on every row, whether or not anything reads the FMU.
fn on_every_row(b: &mut Block, zero: Term) {
    b.model.checks().require(zero, zero, FaultMessage::NotFinite("the FMU".into()));
}

fn co_simulate(
    b: &mut Block,
    asker: &mut FmuJobs,
    token: Term,
    inputs: &Connected,
    mut readings: Readings,
) -> Result<()> {
    let mut before = Vec::new();
    for &input in inputs.values().flatten() {
        let last = b.model.state().discrete(b.g.constant(0.0))?;
        b.model.state().set_next(last, input);
        before.push(last.value);
    }
    let row = b.time.row;
    let outputs = readings.shift_remove_index(0).map_or(Vec::new(), |entry| entry.1);
    let count = 1 + asker.import.fmu.elements(&outputs);
    let stepped =
        asker.ask(FmuRequest::Step { outputs: outputs.clone() }, &[&[token, row], &before], count);
    on_every_row(b, stepped[0]);
    asker.keep(&outputs, &stepped[1..]);
    for reading in readings {
        asker.read(&[stepped[0], row], inputs, reading);
    }
    Ok(())
}

fn exchange(
    b: &mut Block,
    asker: &mut FmuJobs,
    token: Term,
    first: &[Term],
    inputs: &Connected,
    readings: Readings,
) -> Result<()> {
    let g = b.g;
    let zero = b.g.constant(0.0);
    // The last state counts the events, so that a solver sees each one, even if it moves no other state.
    let states = first
        .iter()
        .chain([&zero])
        .map(|&first| b.model.state().continuous(first))
        .collect::<Result<Vec<_>>>()?;
    let head: Vec<_> =
        [token, b.time.now].into_iter().chain(states.iter().map(|state| state.value)).collect();
    let values: Vec<_> = inputs.values().flatten().copied().collect();
    let mut ask = |request, results| asker.ask(request, &[&head, &values], results);
    let rates = ask(FmuRequest::Rates, first.len());
    let after = ask(FmuRequest::Event, states.len());
    on_every_row(b, ask(FmuRequest::Completed, 1)[0]);
    let margins = asker.ask(FmuRequest::Margins, &[&head, &values], asker.import.margins());
    // A solver puts a margin that has just crossed on its surface, and must keep the event that it is then given.
    let is_due = margins.into_iter().fold(zero, |is_due, margin| g.or(is_due, g.le(margin, 0.0)));
    for (&state, (rate, after)) in states.iter().zip(rates.into_iter().chain([zero]).zip(after)) {
        b.model.state().set_rate(state, rate, None);
        b.model.state().set_jump(state, is_due, after);
    }
    for reading in readings.into_iter().filter(|reading| !reading.1.is_empty()) {
        asker.read(&head, inputs, reading);
    }
    Ok(())
}

fn fmu_type(s: &mut Typing) -> Result<Type> {
    // If it has none, the reader has said why.
    let fmu = s.design.fmu(s.node).ok_or_else(|| Diagnostic::plain("this FMU has an error"))?;
    Ok(Type::numbers(Shape::Vector(fmu.elements(&fmu.outputs))))
}

fn fmu(b: &mut Block) -> Result<Value> {
    let fmu = b.design.fmu(b.node).expect("the reader has opened it").clone();
    let (number, fault) = b.model.imports()?.begin()?;
    let interface = interface(b, &fmu)?;
    let (params, inputs) = connect(b, &fmu)?;
    let start_time =
        if b.has("start_time") { b.fixed("start_time")? } else { fmu.description.start_time };
    if !start_time.is_finite() {
        return Err(b.error("start_time", "`start_time` must be finite"));
    }
    let import = Import {
        fmu: fmu.clone(),
        span: b.span("file"),
        interface,
        params: params.keys().copied().collect(),
        inputs: inputs.keys().copied().collect(),
        start_time,
        requests: Vec::new(),
        dt: b.time.clock.fraction(),
    };
    let readings = readings(b, &fmu, &import.inputs)?;
    if readings.len() > usize::from(u16::MAX) - 8 {
        return Err(Diagnostic::plain("this FMU has too many outputs")
            .hint("list those that are needed under `outputs`"));
    }
    let mut asker = FmuJobs { g: b.g, import, number, fault, outputs: Connected::new() };
    let states = if interface == FmuInterface::ModelExchange { fmu.description.states } else { 0 };
    let mut start = asker.start(&params, &inputs, states);
    let started: Vec<_> = (0..=states).map(|at| b.g.output(start.job, at)).collect();
    let token = b.g.load(b.model.state().past(started[0]));
    match interface {
        FmuInterface::CoSimulation => co_simulate(b, &mut asker, token, &inputs, readings),
        FmuInterface::ModelExchange => {
            exchange(b, &mut asker, token, &started[1..], &inputs, readings)
        }
    }?;
    start.outputs = fmu.outputs.iter().flat_map(|output| &asker.outputs[output]).copied().collect();
    let mut value = Value::typed(b.ty, start.outputs.iter().copied());
    if interface == FmuInterface::CoSimulation {
        value = value.map(|term| b.model.state().held(term));
        let exchange = &fmu.description.implementations[FmuInterface::ModelExchange as usize];
        if exchange.is_some() && !b.has("interface") {
            let outputs = value.terms.to_vec();
            start.avoidable_hold = Some(AvoidableHold { outputs, span: b.span("file") });
        }
    }
    b.model.imports()?.finish(number, asker.import, start);
    Ok(value)
}
