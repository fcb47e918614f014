//! Reads `modelDescription.xml`.

use rustc_hash::FxHashMap;

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::xml::{self, Element};

/// The most elements of one variable, and the most states and event indicators.
const MOST_ELEMENTS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FmiVersion {
    Two = 2,
    Three = 3,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FmuInterface {
    CoSimulation,
    ModelExchange,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Causality {
    Parameter,
    Structural,
    Input,
    Output,
    Other,
}

/// The C type in which a variable is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberType {
    /// `Real` of FMI 2.
    Real,
    /// `Integer` of FMI 2.
    Integer,
    /// `Boolean` of FMI 2, which is an `int`.
    WideBoolean,
    Float64,
    Float32,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Boolean,
}

#[derive(Clone)]
pub struct FmuVariable {
    pub name: String,
    /// Its further names in FMI 3. In FMI 2, an alias is another variable with the same reference.
    pub aliases: Vec<String>,
    pub reference: u32,
    /// `None` for text, binary data and clocks.
    pub number_type: Option<NumberType>,
    pub len: usize,
    pub causality: Causality,
    pub is_continuous: bool,
    /// A param that may be changed during the run.
    pub is_tunable: bool,
    /// The least and the greatest value for which the FMU is made.
    pub bounds: [f64; 2],
    /// Whether it may be given a value before the start.
    pub has_start: bool,
    /// The variables that an output reads directly, by their index, if the description tells.
    pub dependencies: Option<Vec<usize>>,
}

pub struct Implementation {
    pub identifier: String,
    pub is_once_per_process: bool,
}

pub struct Description {
    pub version: FmiVersion,
    pub token: String,
    /// By [`FmuInterface`].
    pub implementations: [Option<Implementation>; 2],
    pub variables: Vec<FmuVariable>,
    pub states: usize,
    pub indicators: usize,
    /// The time at which the FMU is meant to start.
    pub start_time: f64,
}

fn attribute<'a>(element: &'a Element, name: &str) -> Option<&'a str> {
    element.get(name).map(|text| text.as_str())
}

fn required<'a>(element: &'a Element, name: &str) -> Result<&'a str> {
    attribute(element, name).ok_or_else(|| {
        Diagnostic::error(element.tag.span, format!("this `{}` has no `{name}`", element.tag.text))
    })
}

fn whole(element: &Element, name: &str) -> Result<u32> {
    required(element, name)?.trim().parse().map_err(|_| {
        Diagnostic::error(element.tag.span, format!("its `{name}` is no whole number"))
    })
}

fn number(element: &Element, name: &str) -> Result<Option<f64>> {
    let Some(text) = attribute(element, name) else { return Ok(None) };
    match text.trim().parse::<f64>() {
        Ok(number) if !number.is_nan() => Ok(Some(number)),
        _ => Err(Diagnostic::error(element.tag.span, format!("its `{name}` is no number"))),
    }
}

/// A variable's own bounds, or else those of its declared type. One that is no number is none.
fn bounds(typed: &Element, types: &FxHashMap<&str, &Element>) -> [f64; 2] {
    let declared = attribute(typed, "declaredType").and_then(|name| types.get(name).copied());
    let bound = |name: &str| {
        let own = number(typed, name).ok().flatten();
        own.or_else(|| number(declared?, name).ok().flatten())
    };
    let items = declared.into_iter().flat_map(|declared| children(declared, "Item"));
    let items: Vec<_> = items.filter_map(|item| number(item, "value").ok().flatten()).collect();
    let least = bound("min").or(items.iter().copied().reduce(f64::min));
    let greatest = bound("max").or(items.iter().copied().reduce(f64::max));
    [least.unwrap_or(f64::NEG_INFINITY), greatest.unwrap_or(f64::INFINITY)]
}

/// The element that holds the attributes of a type. FMI 2 tells the type in a child.
fn typed_part(version: FmiVersion, element: &Element) -> &Element {
    element.children.first().filter(|_| version == FmiVersion::Two).unwrap_or(element)
}

fn children<'a>(element: &'a Element, tag: &'a str) -> impl Iterator<Item = &'a Element> {
    element.children.iter().filter(move |child| child.tag.as_str() == tag)
}

fn within_limit(count: usize, element: &Element) -> Result<usize> {
    let error =
        || Diagnostic::error(element.tag.span, "this has more elements than the limit of 100,000");
    Some(count).filter(|&count| count <= MOST_ELEMENTS).ok_or_else(error)
}

fn number_type(version: FmiVersion, tag: &str) -> Option<NumberType> {
    use NumberType::*;
    Some(match (version, tag) {
        (FmiVersion::Two, "Real") => Real,
        (FmiVersion::Two, "Integer" | "Enumeration") => Integer,
        (FmiVersion::Two, "Boolean") => WideBoolean,
        (FmiVersion::Two, _) => return None,
        (_, "Float64") => Float64,
        (_, "Float32") => Float32,
        (_, "Int8") => Int8,
        (_, "UInt8") => UInt8,
        (_, "Int16") => Int16,
        (_, "UInt16") => UInt16,
        (_, "Int32") => Int32,
        (_, "UInt32") => UInt32,
        (_, "Int64" | "Enumeration") => Int64,
        (_, "UInt64") => UInt64,
        (_, "Boolean") => Boolean,
        _ => return None,
    })
}

fn variable(
    version: FmiVersion,
    element: &Element,
    by_key: &dyn Fn(u32) -> Option<usize>,
    all: &[&Element],
    types: &FxHashMap<&str, &Element>,
) -> Result<FmuVariable> {
    let typed = typed_part(version, element);
    let mut len = 1usize;
    for dimension in children(element, "Dimension") {
        let sized_by = dimension
            .get("valueReference")
            .map(|_| whole(dimension, "valueReference"))
            .transpose()?;
        let size = whole(sized_by.and_then(by_key).map_or(dimension, |at| all[at]), "start")?;
        len = within_limit(len.saturating_mul(size as usize), dimension)?;
    }
    let tag = typed.tag.as_str();
    let variability = attribute(element, "variability");
    Ok(FmuVariable {
        name: required(element, "name")?.to_owned(),
        aliases: children(element, "Alias")
            .map(|alias| required(alias, "name").map(str::to_owned))
            .collect::<Result<_>>()?,
        reference: whole(element, "valueReference")?,
        number_type: number_type(version, tag),
        len,
        causality: match attribute(element, "causality") {
            Some("parameter") => Causality::Parameter,
            Some("structuralParameter") => Causality::Structural,
            Some("input") => Causality::Input,
            Some("output") => Causality::Output,
            _ => Causality::Other,
        },
        is_continuous: matches!(tag, "Real" | "Float64" | "Float32")
            && variability.is_none_or(|word| word == "continuous"),
        is_tunable: variability == Some("tunable")
            && attribute(element, "causality") == Some("parameter"),
        bounds: bounds(typed, types),
        has_start: typed.get("start").is_some() && variability != Some("constant"),
        dependencies: None,
    })
}

impl Description {
    pub fn parse(source: u32, text: &str) -> Result<Self> {
        let root = xml::parse(source, text)?;
        let version = match required(&root, "fmiVersion")? {
            written if written.starts_with("2.") => FmiVersion::Two,
            written if written.starts_with("3.") => FmiVersion::Three,
            written => {
                return Err(Diagnostic::error(
                    root.tag.span,
                    format!("this FMU is of FMI {written}"),
                )
                .hint("export it for FMI 2 or 3"));
            }
        };
        let is_two = version == FmiVersion::Two;
        let implementation = |tag| -> Result<_> {
            let Some(element) = children(&root, tag).next() else { return Ok(None) };
            Ok(Some(Implementation {
                identifier: required(element, "modelIdentifier")?.to_owned(),
                is_once_per_process: matches!(
                    attribute(element, "canBeInstantiatedOnlyOncePerProcess"),
                    Some("true" | "1")
                ),
            }))
        };

        // FMI 2 points at a variable by its position from 1, and FMI 3 by its value reference.
        let elements: Vec<_> =
            children(&root, "ModelVariables").flat_map(|list| &list.children).collect();
        let key = |(at, element): (usize, &&Element)| {
            Ok((if is_two { at as u32 + 1 } else { whole(element, "valueReference")? }, at))
        };
        let keys: FxHashMap<_, _> = elements.iter().enumerate().map(key).collect::<Result<_>>()?;
        let by_key = |key| keys.get(&key).copied();
        let types: FxHashMap<_, _> = children(&root, "TypeDefinitions")
            .flat_map(|list| &list.children)
            .filter_map(|element| Some((attribute(element, "name")?, typed_part(version, element))))
            .collect();
        let mut variables: Vec<_> = elements
            .iter()
            .map(|element| variable(version, element, &by_key, &elements, &types))
            .collect::<Result<_>>()?;

        let unknown = |element: &Element| {
            Diagnostic::error(
                element.tag.span,
                "this points at a variable that the FMU does not have",
            )
        };
        let listed = |tags: [&'static str; 2]| -> Result<Vec<(usize, &Element)>> {
            let lists = children(&root, "ModelStructure")
                .flat_map(|structure| children(structure, tags[usize::from(!is_two)]));
            let entries = lists.flat_map(|list| {
                if is_two { &list.children[..] } else { std::slice::from_ref(list) }
            });
            let found = |entry| {
                Ok((
                    by_key(whole(entry, if is_two { "index" } else { "valueReference" })?)
                        .ok_or_else(|| unknown(entry))?,
                    entry,
                ))
            };
            entries.map(found).collect()
        };
        for (at, entry) in listed(["Outputs", "Output"])? {
            let read =
                |word: &str| word.parse().ok().and_then(by_key).ok_or_else(|| unknown(entry));
            variables[at].dependencies = attribute(entry, "dependencies")
                .map(|list| list.split_whitespace().map(read).collect())
                .transpose()?;
        }
        let count = |tags| {
            within_limit(listed(tags)?.iter().map(|&(at, _)| variables[at].len).sum(), &root)
        };
        let indicators = match root.get("numberOfEventIndicators") {
            Some(_) if is_two => {
                within_limit(whole(&root, "numberOfEventIndicators")? as usize, &root)?
            }
            _ => count(["", "EventIndicator"])?,
        };
        let start_time = match children(&root, "DefaultExperiment").next() {
            Some(experiment) => number(experiment, "startTime")?.filter(|time| time.is_finite()),
            None => None,
        };
        Ok(Self {
            start_time: start_time.unwrap_or(0.0),
            version,
            token: required(&root, if is_two { "guid" } else { "instantiationToken" })?.to_owned(),
            implementations: [implementation("CoSimulation")?, implementation("ModelExchange")?],
            states: count(["Derivatives", "ContinuousStateDerivative"])?,
            indicators,
            variables,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_takes_its_size_from_a_structural_param() {
        let text = r#"<fmiModelDescription fmiVersion="3.0" instantiationToken="a"><ModelVariables>
            <UInt64 name="n" valueReference="7" causality="structuralParameter" start="3"/>
            <Float64 name="y" valueReference="9" causality="output"><Dimension valueReference="7"/><Dimension start="2"/></Float64>
            </ModelVariables><ModelStructure><Output valueReference="9" dependencies="7"/>
            <ContinuousStateDerivative valueReference="9"/></ModelStructure></fmiModelDescription>"#;
        let description = Description::parse(0, text).unwrap();
        assert_eq!((description.variables[1].len, description.states), (6, 6));
        assert_eq!(description.variables[1].dependencies, Some(vec![0]));
        let huge = Description::parse(0, &text.replace("start=\"3\"", "start=\"4000000000\""));
        assert!(huge.is_err_and(|error| error.message.contains("limit")));
    }
}
