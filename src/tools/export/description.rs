//! Writes an FMU's XML. The time has the value reference 0, and the entries follow from 1.

use super::memory::PortCell;
use super::source::{Translation, indented};
use crate::foundation::fmi::FmiVersion;
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::xml::escaped;

#[derive(Clone, Copy, PartialEq)]
enum EntryRole {
    Param,
    Input,
    Output,
    State,
    /// Of the state that stands just before it.
    Rate,
    Indicator,
}

/// One variable of the FMU.
pub struct FmuEntry {
    name: String,
    role: EntryRole,
    /// Its member of the model's struct.
    pub member: String,
    start: f64,
    is_symbol: bool,
    /// The references of the inputs that reach an output at once.
    inputs: Vec<usize>,
}

/// The params come first, and then the inputs. An output that only repeats one of those is left out.
pub fn entries(c: &Translation) -> Vec<FmuEntry> {
    let layout = &c.writer.layout;
    let entry = |role, cell: &PortCell| FmuEntry {
        name: cell.name.clone(),
        role,
        member: cell.member.clone(),
        start: cell.value,
        is_symbol: cell.is_symbol,
        inputs: Vec::new(),
    };
    let given = [(EntryRole::Param, &layout.params), (EntryRole::Input, &layout.inputs)];
    let mut entries: Vec<_> = given
        .into_iter()
        .flat_map(|(role, ports)| ports.cells.iter().map(move |cell| entry(role, cell)))
        .collect();
    let taken: rustc_hash::FxHashSet<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    for (cell, reaching) in layout
        .outputs
        .cells
        .iter()
        .zip(&c.model.feedthrough)
        .filter(|output| !taken.contains(&output.0.name))
    {
        let inputs = layout
            .inputs
            .cells
            .iter()
            .zip(1 + layout.params.cells.len()..)
            .filter(|input| reaching.contains(&input.0.slot));
        entries.push(FmuEntry {
            inputs: inputs.map(|input| input.1).collect(),
            ..entry(EntryRole::Output, cell)
        });
    }
    for (name, index) in layout.states.iter().filter(|_| c.model.exchange.is_some()) {
        let own = |role, name, array: &str| FmuEntry {
            name,
            role,
            member: format!("own.{array}[{index}]"),
            start: 0.0,
            is_symbol: false,
            inputs: Vec::new(),
        };
        entries.extend([
            own(EntryRole::State, format!("state({name})"), "state"),
            own(EntryRole::Rate, format!("der({name})"), "rate"),
        ]);
    }
    for at in 0..c.switches().len() {
        entries.push(FmuEntry {
            name: format!("indicator({at})"),
            role: EntryRole::Indicator,
            member: format!("own.indicator[{at}]"),
            start: 0.0,
            is_symbol: false,
            inputs: Vec::new(),
        });
    }
    entries
}

fn variable(
    version: FmiVersion,
    name: &str,
    reference: usize,
    attributes: &str,
    typed: &str,
) -> String {
    let head = format!(
        r#"name="{}" valueReference="{reference}" {attributes}"#,
        escaped(&name.replace(['\n', '\t'], " "))
    );
    match version {
        FmiVersion::Two => format!("<ScalarVariable {head}><Real{typed}/></ScalarVariable>"),
        FmiVersion::Three => format!("<Float64 {head}{typed}/>"),
    }
}

/// FMI 2 points at a variable by its position from 1, and FMI 3 by its reference.
fn pointer(version: FmiVersion, reference: usize) -> usize {
    reference + usize::from(version == FmiVersion::Two)
}

fn variables(c: &Translation, entries: &[FmuEntry], version: FmiVersion) -> String {
    let symbols: Vec<_> = c
        .model
        .design
        .symbols
        .iter()
        .enumerate()
        .skip(1)
        .map(|(number, symbol)| format!("{number}: {symbol}"))
        .collect();
    let may_jump = c.model.exchange.as_ref().is_some_and(|exchange| exchange.has_rows);
    let one = |(entry, reference): (&FmuEntry, usize)| {
        let start = format!(r#" start="{}""#, exact(entry.start));
        let (attributes, typed) = match entry.role {
            EntryRole::Param => (r#"causality="parameter" variability="fixed""#, start),
            EntryRole::Input => (r#"causality="input""#, start),
            EntryRole::Output => (r#"causality="output""#, String::new()),
            EntryRole::Indicator => (r#"causality="local""#, String::new()),
            EntryRole::State => (r#"causality="local""#, format!(r#" reinit="{may_jump}""#)),
            EntryRole::Rate => (
                r#"causality="local""#,
                format!(r#" derivative="{}""#, pointer(version, reference - 1)),
            ),
        };
        let meaning = if entry.is_symbol {
            format!(r#" description="{}""#, escaped(&symbols.join(", ")))
        } else {
            String::new()
        };
        variable(version, &entry.name, reference, &format!("{attributes}{meaning}"), &typed)
    };
    let time = if entries.iter().any(|entry| entry.name == "time") { "time()" } else { "time" };
    let time =
        variable(version, time, 0, r#"causality="independent" variability="continuous""#, "");
    indented([time].into_iter().chain(entries.iter().zip(1..).map(one)), 2)
}

fn structure(entries: &[FmuEntry], version: FmiVersion) -> String {
    use EntryRole::{Indicator, Output, Rate, State};
    let with_roles = |roles: &'static [EntryRole]| {
        entries.iter().zip(1..).filter(move |entry| roles.contains(&entry.0.role))
    };
    let states: Vec<_> = with_roles(&[State]).map(|state| state.1).collect();
    let list = |(tags, roles): ([&str; 2], &'static [EntryRole])| {
        let one = |(entry, reference): (&FmuEntry, usize)| {
            let reads: Vec<_> = entry
                .inputs
                .iter()
                .chain(&states)
                .map(|&other| pointer(version, other).to_string())
                .collect();
            let reads = if roles == [Output] {
                format!(r#" dependencies="{}""#, reads.join(" "))
            } else {
                String::new()
            };
            match version {
                FmiVersion::Two => {
                    format!(r#"    <Unknown index="{}"{reads}/>"#, pointer(version, reference))
                }
                FmiVersion::Three => {
                    format!(r#"<{} valueReference="{reference}"{reads}/>"#, tags[1])
                }
            }
        };
        let lines: Vec<_> = with_roles(roles).map(one).collect();
        if version == FmiVersion::Three || lines.is_empty() {
            lines
        } else {
            [vec![format!("<{}>", tags[0])], lines, vec![format!("</{}>", tags[0])]].concat()
        }
    };
    let lists = [
        (["Outputs", "Output"], &[Output][..]),
        (["Derivatives", "ContinuousStateDerivative"], &[Rate]),
        (["InitialUnknowns", "InitialUnknown"], &[Output, State, Rate]),
    ];
    // FMI 2 only counts the indicators.
    let indicators =
        (version == FmiVersion::Three).then_some((["", "EventIndicator"], &[Indicator][..]));
    indented(lists.into_iter().chain(indicators).flat_map(list), 2)
}

pub fn model(c: &Translation, entries: &[FmuEntry], version: FmiVersion, token: &str) -> String {
    let prefix = &c.writer.prefix;
    let clock = c.model.clock;
    let (number, token_name, state, sources) = match version {
        FmiVersion::Two => (
            "2.0",
            "guid",
            "FMUstate",
            format!(r#"<SourceFiles><File name="{prefix}_fmu.c"/></SourceFiles>"#),
        ),
        FmiVersion::Three => ("3.0", "instantiationToken", "FMUState", String::new()),
    };
    let memory = if version == FmiVersion::Two {
        r#" canNotUseMemoryManagementFunctions="true""#
    } else {
        ""
    };
    let interface = |tag: &str, more: &str| {
        format!(
            r#"<{tag} modelIdentifier="{prefix}" canGetAndSet{state}="true" canSerialize{state}="true"{memory}{more}>{sources}</{tag}>"#
        )
    };
    let exchange = c.model.exchange.as_ref().map(|_| interface("ModelExchange", ""));
    let interfaces = indented(
        exchange.into_iter().chain([interface(
            "CoSimulation",
            r#" canHandleVariableCommunicationStepSize="true""#,
        )]),
        1,
    );
    let indicators = match version {
        FmiVersion::Two => format!(r#" numberOfEventIndicators="{}""#, c.switches().len()),
        FmiVersion::Three => String::new(),
    };
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="{number}" modelName="{prefix}" description="{}" {token_name}="{token}" generationTool="blocktree {}"{indicators}>
{interfaces}    <LogCategories>
        <Category name="logStatusError" description="Why a function has failed"/>
    </LogCategories>
    <DefaultExperiment startTime="0" stopTime="{}" stepSize="{}"/>
    <ModelVariables>
{}    </ModelVariables>
    <ModelStructure>
{}    </ModelStructure>
</fmiModelDescription>
"#,
        escaped(&c.title),
        env!("CARGO_PKG_VERSION"),
        exact(clock.time(c.model.outputs.last_row)),
        exact(clock.dt),
        variables(c, entries, version),
        structure(entries, version),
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
