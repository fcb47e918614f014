//! One use of an FMU in a model: which of its variables are connected, and what a run asks of it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::archive::{Archive, Unpacked};
use super::{Causality, Description, FmuInterface, FmuVariable};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span, suggest};
use crate::foundation::syntax::document::Text;

/// An FMU whose description has been read, and the variables that the model sees of it.
pub struct OpenedFmu {
    pub path: PathBuf,
    pub description: Description,
    /// Indices of variables, in the order of the node's elements.
    pub outputs: Vec<usize>,
    /// The name by which each of those was asked for, as a model spells it.
    names: Vec<String>,
    /// For each interface, the files that all runs share.
    pub(super) unpacked: Mutex<[Option<Arc<Unpacked>>; 2]>,
}

/// A name as a model spells it: `body.v[1]` is `body_v_1`.
fn plain_name(name: &str) -> String {
    let words = name.split(|character| !unicode_ident::is_xid_continue(character));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

impl FmuVariable {
    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.aliases).map(String::as_str)
    }

    /// Whether the two are one value in the FMU, under any names.
    pub fn is_alias_of(&self, other: &Self) -> bool {
        self.reference == other.reference && self.number_type == other.number_type
    }

    /// The bounds, widened by the rounding of a value that is meant to lie on one.
    pub fn tolerated(&self) -> [f64; 2] {
        const ROUNDING: f64 = 1e-9;
        let [least, greatest] = self.bounds;
        let slack = |bound: f64| if bound == 0.0 { ROUNDING } else { ROUNDING * bound.abs() };
        [least - slack(least), greatest + slack(greatest)]
    }
}

impl OpenedFmu {
    /// Without `picked`, the model sees all outputs that are numbers.
    pub fn open(sources: &mut Sources, file: &Text, picked: Option<Vec<Text>>) -> Result<Self> {
        let path = sources.locate(file.span, file.as_str());
        let source = match sources.find(&path) {
            Some(source) => source,
            None => {
                let text = Archive::open(&path).and_then(|mut archive| archive.description());
                sources.add_file(&path, text.map_err(|error| error.at(file.span))?)
            }
        };
        let description = Description::parse(source, sources.text(source)).map_err(|error| {
            error.note(file.span, "this is in the modelDescription.xml of this FMU")
        })?;
        let mut fmu = Self {
            path,
            description,
            outputs: Vec::new(),
            names: Vec::new(),
            unpacked: Mutex::default(),
        };
        let is_output = |&at: &usize| {
            fmu.variable(at).causality == Causality::Output
                && fmu.variable(at).number_type.is_some()
                && fmu.variable(at).len > 0
        };
        fmu.outputs = match &picked {
            Some(names) => names
                .iter()
                .map(|name| fmu.find(name, "variable", |_| true))
                .collect::<Result<_>>()?,
            None => (0..fmu.description.variables.len()).filter(is_output).collect(),
        };
        fmu.names = match &picked {
            Some(names) => names.iter().map(|name| plain_name(name.as_str())).collect(),
            None => fmu.outputs.iter().map(|&at| plain_name(&fmu.variable(at).name)).collect(),
        };
        if fmu.outputs.is_empty() {
            return Err(Diagnostic::error(file.span, "this FMU has no output that is a number")
                .hint("list the variables to read under `outputs`"));
        }
        let mut names = rustc_hash::FxHashSet::default();
        if let Some((name, _)) = fmu.members().find(|member| !names.insert(member.0.clone())) {
            return Err(Diagnostic::error(
                file.span,
                format!("two of this FMU's outputs would be called `{name}`"),
            )
            .hint("list only one of them under `outputs`"));
        }
        Ok(fmu)
    }

    pub fn variable(&self, index: usize) -> &FmuVariable {
        &self.description.variables[index]
    }

    /// The index of the variable of this name, among those that `fits`. Either spelling
    /// serves, and so does an alias.
    pub fn find(
        &self,
        name: &Text,
        what: &str,
        fits: impl Fn(&FmuVariable) -> bool,
    ) -> Result<usize> {
        let variables = || self.description.variables.iter().enumerate();
        let all = || variables().filter(|entry| fits(entry.1));
        let is_exact = |variable: &FmuVariable| variable.names().any(|own| own == name.as_str());
        let is_plain =
            |variable: &FmuVariable| variable.names().any(|own| plain_name(own) == name.as_str());
        let found = all()
            .find(|entry| is_exact(entry.1))
            .or_else(|| all().find(|entry| is_plain(entry.1)))
            .or_else(|| {
                let (_, alias) =
                    variables().find(|entry| is_exact(entry.1) || is_plain(entry.1))?;
                all().find(|entry| entry.1.is_alias_of(alias))
            });
        match found {
            Some((at, variable)) if variable.number_type.is_some() && variable.len > 0 => Ok(at),
            Some(_) => Err(Diagnostic::error(
                name.span,
                format!("the FMU's `{}` is no number, so a model cannot use it", name.text),
            )),
            None => {
                Err(Diagnostic::error(name.span, format!("the FMU has no {what} `{}`", name.text))
                    .hint(suggest(name.as_str(), all().flat_map(|entry| entry.1.names()))))
            }
        }
    }

    /// The name of each output, and its elements among the node's.
    pub fn members(&self) -> impl Iterator<Item = (String, std::ops::Range<usize>)> {
        self.outputs.iter().zip(&self.names).scan(0, |end, (&at, name)| {
            let start = std::mem::replace(end, *end + self.variable(at).len);
            Some((name.clone(), start..*end))
        })
    }

    /// The elements of the output that has this name, or this alias.
    pub fn member(&self, name: &str) -> Option<std::ops::Range<usize>> {
        if let Some((_, elements)) = self.members().find(|member| member.0 == name) {
            return Some(elements);
        }
        let mut variables = self.description.variables.iter();
        let alias = variables.find(|it| it.names().any(|own| plain_name(own) == name))?;
        let position = self.outputs.iter().position(|&at| self.variable(at).is_alias_of(alias))?;
        self.members().nth(position).map(|member| member.1)
    }

    pub fn elements(&self, variables: &[usize]) -> usize {
        variables.iter().map(|&at| self.variable(at).len).sum()
    }
}

/// What a program asks of an FMU. Asking again changes nothing, so the compiler may repeat any of them.
///
/// All but `Start` and `Trial` take a token, which orders them after it, and then the row or the time. Under
/// model exchange the states and the count of events follow. The values of inputs come last.
pub enum FmuRequest {
    /// Takes a flag that the trials have not agreed, the params, and the first values of the inputs,
    /// which are NaN where there is none. Gives the token, and the first states.
    Start,
    /// Takes the token of the trial before, and then as `Start`. Gives a token, and the first outputs.
    Trial,
    /// Takes all inputs of the row before. Gives 0, and the outputs that no input reaches directly.
    Step {
        outputs: Vec<usize>,
    },
    Read {
        inputs: Vec<usize>,
        outputs: Vec<usize>,
    },
    /// This and the rest take all inputs.
    Rates,
    /// Gives a number for each reason for an event, which is 0 or less once that is due.
    Margins,
    /// Handles the events that are due, and gives the states and the count of events.
    Event,
    /// Tells that a row or the end of a step is reached, and gives 0.
    Completed,
}

pub struct Import {
    pub fmu: Arc<OpenedFmu>,
    pub span: Span,
    pub interface: FmuInterface,
    pub params: Vec<usize>,
    /// The inputs, and the tunable params that change.
    pub inputs: Vec<usize>,
    /// The FMU's time on the first row.
    pub start_time: f64,
    pub requests: Vec<FmuRequest>,
    /// The step, as a numerator and a denominator.
    pub dt: [f64; 2],
}

impl Import {
    /// The indicators, then the time event, and then the discrete inputs together.
    pub fn margins(&self) -> usize {
        self.fmu.description.indicators + 2
    }
}
