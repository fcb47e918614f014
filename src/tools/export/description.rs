//! Lists an FMU's variables, and writes its XML. The time has the value reference 0, and the other
//! variables follow from 1.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ports::{Member, PortStruct};
use super::source::{Translation, indented};
use crate::foundation::fmi::FmiVersion;
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::xml::escaped;
use crate::ir::Slot;

/// A longer list of dependencies is left out, if it names all inputs and states. That means the same.
const LONGEST_FULL_LIST: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Param,
    Input,
    Output,
    State,
    /// Of the state that stands just before it.
    Rate,
    Indicator,
}

struct Variable {
    name: String,
    role: Role,
    reference: usize,
    start: f64,
    is_symbol: bool,
    /// For an output, the position of its element among the outputs.
    output: Option<usize>,
}

/// The params come first, and then the inputs.
#[derive(Default)]
pub struct Variables {
    all: Vec<Variable>,
    /// The statements of the C function that finds a variable by its reference.
    pub lookup: Vec<String>,
    /// The references of each input's elements.
    of_input: FxHashMap<Slot, Vec<usize>>,
}

impl Variables {
    pub fn new(c: &Translation) -> Self {
        let layout = &c.writer.layout;
        let mut variables = Self::default();
        for (role, ports) in [(Role::Param, &layout.params), (Role::Input, &layout.inputs)] {
            for member in &ports.members {
                variables.add_member(role, ports, member, &FxHashSet::default());
            }
        }
        // An output that only repeats a param or an input is left out.
        let taken = variables.all.iter().map(|variable| variable.name.clone()).collect();
        for member in &layout.outputs.members {
            variables.add_member(Role::Output, &layout.outputs, member, &taken);
        }
        if c.model.exchange.is_some() && !layout.states.is_empty() {
            variables.add_states(c);
        }
        if c.indicator_count() > 0 {
            variables.add_lookup(c.indicator_count(), "&m->own.switch_indicator[at]");
            for at in 0..c.indicator_count() {
                variables.add(Role::Indicator, format!("indicator({at})"));
            }
        }
        variables
    }

    fn next_reference(&self) -> usize {
        self.all.len() + 1
    }

    fn add(&mut self, role: Role, name: String) -> &mut Variable {
        let reference = self.next_reference();
        let variable =
            Variable { name, role, reference, start: 0.0, is_symbol: false, output: None };
        self.all.push_mut(variable)
    }

    /// Has the next `count` references lead to `pointer`, in which `at` counts through them.
    fn add_lookup(&mut self, count: usize, pointer: &str) {
        let first = self.next_reference();
        self.lookup.push(format!("if ((at = reference - {first}u) < {count}u) return {pointer};"));
    }

    fn add_member(
        &mut self,
        role: Role,
        ports: &PortStruct,
        member: &Member,
        taken: &FxHashSet<String>,
    ) {
        let elements = ports.elements_of(member);
        let is_whole = !elements.iter().any(|element| taken.contains(&element.name));
        if is_whole {
            self.add_lookup(member.len(), &format!("&m->{}", member.at("at")));
        }
        for (at, element) in elements.iter().enumerate() {
            if taken.contains(&element.name) {
                continue;
            }
            if !is_whole {
                self.add_lookup(1, &format!("&m->{}", member.at(at)));
            }
            if role == Role::Input {
                let reference = self.next_reference();
                self.of_input.entry(element.cell.slot).or_default().push(reference);
            }
            let variable = self.add(role, element.name.clone());
            variable.start = element.value;
            variable.is_symbol = element.is_symbol;
            if role == Role::Output {
                variable.output = Some(member.elements.start + at);
            }
        }
    }

    fn add_states(&mut self, c: &Translation) {
        let layout = &c.writer.layout;
        let pointer = "at % 2 ? &m->own.rate[at / 2] : &m->own.state[at / 2]";
        self.add_lookup(2 * layout.state_count(), pointer);
        for state in &layout.states {
            for at in 0..state.len {
                let index = if state.len > 1 { format!("[{at}]") } else { String::new() };
                self.add(Role::State, format!("state({}{index})", state.name));
                self.add(Role::Rate, format!("der({}{index})", state.name));
            }
        }
    }

    fn with_roles(&self, roles: &[Role]) -> impl Iterator<Item = &Variable> {
        self.all.iter().filter(|variable| roles.contains(&variable.role))
    }
}

struct Writer<'a> {
    c: &'a Translation<'a>,
    variables: &'a Variables,
    version: FmiVersion,
}

impl Writer<'_> {
    /// FMI 2 points at a variable by its position from 1, and FMI 3 by its reference.
    fn pointer(&self, reference: usize) -> usize {
        match self.version {
            FmiVersion::Two => reference + 1,
            FmiVersion::Three => reference,
        }
    }

    /// In FMI 2, the attributes in `of_type` belong to an inner element.
    fn element(&self, name: &str, reference: usize, attributes: &str, of_type: &str) -> String {
        let name = escaped(&name.replace(['\n', '\t'], " "));
        let head = format!(r#"name="{name}" valueReference="{reference}" {attributes}"#);
        match self.version {
            FmiVersion::Two => format!("<ScalarVariable {head}><Real{of_type}/></ScalarVariable>"),
            FmiVersion::Three => format!("<Float64 {head}{of_type}/>"),
        }
    }

    fn variable(&self, variable: &Variable) -> String {
        let model = self.c.model;
        let mut attributes = String::from(match variable.role {
            Role::Param => r#"causality="parameter" variability="fixed""#,
            Role::Input => r#"causality="input""#,
            Role::Output => r#"causality="output""#,
            Role::State | Role::Rate | Role::Indicator => r#"causality="local""#,
        });
        if variable.is_symbol {
            let symbols = model.design.symbols.iter().enumerate().skip(1);
            let symbols: Vec<_> = symbols.map(|(at, symbol)| format!("{at}: {symbol}")).collect();
            attributes += &format!(r#" description="{}""#, escaped(&symbols.join(", ")));
        }
        let of_type = match variable.role {
            Role::Param | Role::Input => format!(r#" start="{}""#, exact(variable.start)),
            Role::Output | Role::Indicator => String::new(),
            Role::State => {
                let may_jump = model.exchange.as_ref().is_some_and(|exchange| exchange.has_rows);
                format!(r#" reinit="{may_jump}""#)
            }
            Role::Rate => format!(r#" derivative="{}""#, self.pointer(variable.reference - 1)),
        };
        self.element(&variable.name, variable.reference, &attributes, &of_type)
    }

    fn model_variables(&self) -> String {
        let all = &self.variables.all;
        let time = if all.iter().any(|it| it.name == "time") { "time()" } else { "time" };
        let attributes = r#"causality="independent" variability="continuous""#;
        let mut lines = vec![self.element(time, 0, attributes, "")];
        lines.extend(all.iter().map(|variable| self.variable(variable)));
        indented(lines, 2)
    }

    /// The attribute that lists what reaches an output at once: some inputs, and any state.
    fn dependencies(&self, output: usize, states: &[usize]) -> String {
        let reaching = &self.c.model.feedthrough[output];
        let of_input = &self.variables.of_input;
        let inputs = || reaching.iter().filter_map(|slot| of_input.get(slot));
        let count = inputs().map(Vec::len).sum::<usize>() + states.len();
        if inputs().count() == of_input.len() && count > LONGEST_FULL_LIST {
            return String::new();
        }
        let mut references: Vec<_> = inputs().flatten().chain(states).collect();
        references.sort_unstable();
        let pointers: Vec<_> = references.iter().map(|&&it| self.pointer(it).to_string()).collect();
        format!(r#" dependencies="{}""#, pointers.join(" "))
    }

    /// One list of `ModelStructure`. FMI 2 names the list, and FMI 3 each of its entries.
    fn unknowns(&self, list: &str, entry: &str, roles: &[Role]) -> Vec<String> {
        let states = self.variables.with_roles(&[Role::State]);
        let states: Vec<_> = states.map(|state| state.reference).collect();
        let mut lines = Vec::new();
        for variable in self.variables.with_roles(roles) {
            let reads = match variable.output {
                Some(output) if roles == [Role::Output] => self.dependencies(output, &states),
                _ => String::new(),
            };
            let pointer = self.pointer(variable.reference);
            lines.push(match self.version {
                FmiVersion::Two => format!(r#"    <Unknown index="{pointer}"{reads}/>"#),
                FmiVersion::Three => format!(r#"<{entry} valueReference="{pointer}"{reads}/>"#),
            });
        }
        if self.version == FmiVersion::Two && !lines.is_empty() {
            lines.insert(0, format!("<{list}>"));
            lines.push(format!("</{list}>"));
        }
        lines
    }

    fn model_structure(&self) -> String {
        use Role::{Indicator, Output, Rate, State};
        let mut lines = self.unknowns("Outputs", "Output", &[Output]);
        lines.extend(self.unknowns("Derivatives", "ContinuousStateDerivative", &[Rate]));
        lines.extend(self.unknowns("InitialUnknowns", "InitialUnknown", &[Output, State, Rate]));
        // FMI 2 only counts the indicators.
        if self.version == FmiVersion::Three {
            lines.extend(self.unknowns("", "EventIndicator", &[Indicator]));
        }
        indented(lines, 2)
    }

    fn interface(&self, tag: &str, more: &str) -> String {
        let prefix = &self.c.writer.prefix;
        match self.version {
            FmiVersion::Two => format!(
                r#"<{tag} modelIdentifier="{prefix}" canGetAndSetFMUstate="true" canSerializeFMUstate="true" canNotUseMemoryManagementFunctions="true"{more}><SourceFiles><File name="{prefix}_fmu.c"/></SourceFiles></{tag}>"#
            ),
            FmiVersion::Three => format!(
                r#"<{tag} modelIdentifier="{prefix}" canGetAndSetFMUState="true" canSerializeFMUState="true"{more}></{tag}>"#
            ),
        }
    }
}

/// The text of `modelDescription.xml`.
pub fn model(c: &Translation, variables: &Variables, version: FmiVersion, token: &str) -> String {
    let writer = Writer { c, variables, version };
    let of_version = match version {
        FmiVersion::Two => format!(
            r#"fmiVersion="2.0" guid="{token}" numberOfEventIndicators="{}""#,
            c.indicator_count()
        ),
        FmiVersion::Three => format!(r#"fmiVersion="3.0" instantiationToken="{token}""#),
    };
    let mut interfaces = Vec::new();
    if c.model.exchange.is_some() {
        interfaces.push(writer.interface("ModelExchange", ""));
    }
    let any_step = r#" canHandleVariableCommunicationStepSize="true""#;
    interfaces.push(writer.interface("CoSimulation", any_step));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription {of_version} modelName="{prefix}" description="{title}" generationTool="blocktree {release}">
{interfaces}    <LogCategories>
        <Category name="logStatusError" description="Why a function has failed"/>
    </LogCategories>
    <DefaultExperiment startTime="0" stopTime="{end}" stepSize="{dt}"/>
    <ModelVariables>
{variables}    </ModelVariables>
    <ModelStructure>
{structure}    </ModelStructure>
</fmiModelDescription>
"#,
        prefix = c.writer.prefix,
        title = escaped(&c.title),
        release = env!("CARGO_PKG_VERSION"),
        interfaces = indented(interfaces, 1),
        end = exact(c.model.clock.time(c.model.outputs.settings.last_row)),
        dt = exact(c.model.clock.dt),
        variables = writer.model_variables(),
        structure = writer.model_structure(),
    )
}

/// How FMI 3 tells a host what to compile.
pub fn build(prefix: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<fmiBuildDescription fmiVersion="3.0">
    <BuildConfiguration modelIdentifier="{prefix}">
        <SourceFileSet language="C99"><SourceFile name="{prefix}_fmu.c"/></SourceFileSet>
    </BuildConfiguration>
</fmiBuildDescription>
"#
    )
}
