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

/// The element that holds the attributes of a type. FMI 2 tells the type in a child.
fn typed_part(version: FmiVersion, element: &Element) -> &Element {
    match element.children.first() {
        Some(child) if version == FmiVersion::Two => child,
        _ => element,
    }
}

fn children<'a>(element: &'a Element, tag: &'a str) -> impl Iterator<Item = &'a Element> {
    element.children.iter().filter(move |child| child.tag.as_str() == tag)
}

fn within_limit(count: usize, element: &Element) -> Result<usize> {
    if count > MOST_ELEMENTS {
        let message = "this has more elements than the limit of 100,000";
        return Err(Diagnostic::error(element.tag.span, message));
    }
    Ok(count)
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

/// A list in `<ModelStructure>`.
#[derive(Clone, Copy)]
enum Listing {
    Outputs,
    Derivatives,
    /// FMI 2 only counts these.
    Indicators,
}

/// The parts of a description that point at each other.
struct Reader<'a> {
    version: FmiVersion,
    root: &'a Element,
    variables: Vec<&'a Element>,
    /// The index of each variable. FMI 2 points at one by its position from 1, and FMI 3 by its
    /// value reference.
    by_key: FxHashMap<u32, usize>,
    types: FxHashMap<&'a str, &'a Element>,
}

impl<'a> Reader<'a> {
    fn new(root: &'a Element) -> Result<Self> {
        let version = match required(root, "fmiVersion")? {
            written if written.starts_with("2.") => FmiVersion::Two,
            written if written.starts_with("3.") => FmiVersion::Three,
            written => {
                let error =
                    Diagnostic::error(root.tag.span, format!("this FMU is of FMI {written}"));
                return Err(error.hint("export it for FMI 2 or 3"));
            }
        };
        let variables: Vec<_> =
            children(root, "ModelVariables").flat_map(|list| &list.children).collect();
        let mut by_key = FxHashMap::default();
        for (index, element) in variables.iter().enumerate() {
            let key = match version {
                FmiVersion::Two => index as u32 + 1,
                FmiVersion::Three => whole(element, "valueReference")?,
            };
            by_key.insert(key, index);
        }
        let mut types = FxHashMap::default();
        for element in children(root, "TypeDefinitions").flat_map(|list| &list.children) {
            if let Some(name) = attribute(element, "name") {
                types.insert(name, typed_part(version, element));
            }
        }
        Ok(Self { version, root, variables, by_key, types })
    }

    fn implementation(&self, tag: &str) -> Result<Option<Implementation>> {
        let Some(element) = children(self.root, tag).next() else { return Ok(None) };
        let once = attribute(element, "canBeInstantiatedOnlyOncePerProcess");
        Ok(Some(Implementation {
            identifier: required(element, "modelIdentifier")?.to_owned(),
            is_once_per_process: matches!(once, Some("true" | "1")),
        }))
    }

    /// The number of a variable's elements. Another variable may give the size of a dimension.
    fn len(&self, variable: &Element) -> Result<usize> {
        let mut len = 1usize;
        for dimension in children(variable, "Dimension") {
            let mut sizing = dimension;
            if dimension.get("valueReference").is_some()
                && let Some(&index) = self.by_key.get(&whole(dimension, "valueReference")?)
            {
                sizing = self.variables[index];
            }
            let size = whole(sizing, "start")? as usize;
            len = within_limit(len.saturating_mul(size), dimension)?;
        }
        Ok(len)
    }

    /// A variable's own bounds, or else those of its declared type. One that is no number is none.
    fn bounds(&self, typed: &Element) -> [f64; 2] {
        let given = |element, name| number(element, name).ok().flatten();
        let mut least = given(typed, "min");
        let mut greatest = given(typed, "max");
        if let Some(name) = attribute(typed, "declaredType")
            && let Some(&declared) = self.types.get(name)
        {
            // An enumeration is bounded by its items.
            let items = || children(declared, "Item").filter_map(|item| given(item, "value"));
            least = least.or(given(declared, "min")).or(items().reduce(f64::min));
            greatest = greatest.or(given(declared, "max")).or(items().reduce(f64::max));
        }
        [least.unwrap_or(f64::NEG_INFINITY), greatest.unwrap_or(f64::INFINITY)]
    }

    fn variable(&self, element: &Element) -> Result<FmuVariable> {
        let typed = typed_part(self.version, element);
        let len = self.len(element)?;
        let name = required(element, "name")?.to_owned();
        let mut aliases = Vec::new();
        for alias in children(element, "Alias") {
            aliases.push(required(alias, "name")?.to_owned());
        }
        let causality = match attribute(element, "causality") {
            Some("parameter") => Causality::Parameter,
            Some("structuralParameter") => Causality::Structural,
            Some("input") => Causality::Input,
            Some("output") => Causality::Output,
            _ => Causality::Other,
        };
        let variability = attribute(element, "variability").unwrap_or("continuous");
        let is_float = matches!(typed.tag.as_str(), "Real" | "Float64" | "Float32");
        Ok(FmuVariable {
            name,
            aliases,
            reference: whole(element, "valueReference")?,
            number_type: number_type(self.version, typed.tag.as_str()),
            len,
            causality,
            is_continuous: is_float && variability == "continuous",
            is_tunable: variability == "tunable" && causality == Causality::Parameter,
            bounds: self.bounds(typed),
            has_start: typed.get("start").is_some() && variability != "constant",
            dependencies: None,
        })
    }

    /// FMI 2 has an element around the entries of each list, and FMI 3 only the entries.
    fn entries(&self, listing: Listing) -> Vec<&'a Element> {
        let tag = match (self.version, listing) {
            (FmiVersion::Two, Listing::Outputs) => "Outputs",
            (FmiVersion::Two, Listing::Derivatives) => "Derivatives",
            (FmiVersion::Two, Listing::Indicators) => return Vec::new(),
            (FmiVersion::Three, Listing::Outputs) => "Output",
            (FmiVersion::Three, Listing::Derivatives) => "ContinuousStateDerivative",
            (FmiVersion::Three, Listing::Indicators) => "EventIndicator",
        };
        let tagged = children(self.root, "ModelStructure").flat_map(|all| children(all, tag));
        match self.version {
            FmiVersion::Two => tagged.flat_map(|list| &list.children).collect(),
            FmiVersion::Three => tagged.collect(),
        }
    }

    /// The index of the variable that `entry` points at with `key`, which is `None` if it is no number.
    fn index(&self, entry: &Element, key: Option<u32>) -> Result<usize> {
        if let Some(key) = key
            && let Some(&index) = self.by_key.get(&key)
        {
            return Ok(index);
        }
        Err(Diagnostic::error(
            entry.tag.span,
            "this points at a variable that the FMU does not have",
        ))
    }

    /// The index of the variable that an entry of a list is about.
    fn subject(&self, entry: &Element) -> Result<usize> {
        let name = match self.version {
            FmiVersion::Two => "index",
            FmiVersion::Three => "valueReference",
        };
        self.index(entry, Some(whole(entry, name)?))
    }

    fn dependencies(&self, output: &Element) -> Result<Option<Vec<usize>>> {
        let Some(list) = attribute(output, "dependencies") else { return Ok(None) };
        let mut indices = Vec::new();
        for word in list.split_whitespace() {
            indices.push(self.index(output, word.parse().ok())?);
        }
        Ok(Some(indices))
    }

    /// The number of elements that the variables of a list have together.
    fn count(&self, listing: Listing, variables: &[FmuVariable]) -> Result<usize> {
        let mut count = 0;
        for entry in self.entries(listing) {
            count += variables[self.subject(entry)?].len;
        }
        within_limit(count, self.root)
    }

    fn start_time(&self) -> Result<f64> {
        if let Some(experiment) = children(self.root, "DefaultExperiment").next()
            && let Some(time) = number(experiment, "startTime")?
            && time.is_finite()
        {
            return Ok(time);
        }
        Ok(0.0)
    }
}

impl Description {
    pub fn parse(source: u32, text: &str) -> Result<Self> {
        let root = xml::parse(source, text)?;
        let reader = Reader::new(&root)?;
        let is_two = reader.version == FmiVersion::Two;
        let mut variables = Vec::new();
        for element in &reader.variables {
            variables.push(reader.variable(element)?);
        }
        for output in reader.entries(Listing::Outputs) {
            let index = reader.subject(output)?;
            variables[index].dependencies = reader.dependencies(output)?;
        }
        let indicators = if is_two && root.get("numberOfEventIndicators").is_some() {
            within_limit(whole(&root, "numberOfEventIndicators")? as usize, &root)?
        } else {
            reader.count(Listing::Indicators, &variables)?
        };
        Ok(Self {
            start_time: reader.start_time()?,
            version: reader.version,
            token: required(&root, if is_two { "guid" } else { "instantiationToken" })?.to_owned(),
            implementations: [
                reader.implementation("CoSimulation")?,
                reader.implementation("ModelExchange")?,
            ],
            states: reader.count(Listing::Derivatives, &variables)?,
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
