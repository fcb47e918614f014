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

    fn has_name(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    fn has_plain_name(&self, name: &str) -> bool {
        self.names().any(|own| plain_name(own) == name)
    }

    fn holds_numbers(&self) -> bool {
        self.number_type.is_some() && self.len > 0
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
        if let Some(names) = picked {
            for name in names {
                fmu.outputs.push(fmu.find(&name, "variable", |_| true)?);
                fmu.names.push(plain_name(name.as_str()));
            }
        } else {
            for (index, variable) in fmu.description.variables.iter().enumerate() {
                if variable.causality == Causality::Output && variable.holds_numbers() {
                    fmu.outputs.push(index);
                    fmu.names.push(plain_name(&variable.name));
                }
            }
        }
        if fmu.outputs.is_empty() {
            return Err(Diagnostic::error(file.span, "this FMU has no output that is a number")
                .hint("list the variables to read under `outputs`"));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(name) = fmu.names.iter().find(|name| !seen.insert(*name)) {
            let message = format!("two of this FMU's outputs would be called `{name}`");
            let hint = "list only one of them under `outputs`";
            return Err(Diagnostic::error(file.span, message).hint(hint));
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
        let Some(index) = self.position(name.as_str(), &fits) else {
            let fitting = self.description.variables.iter().filter(|variable| fits(variable));
            let hint = suggest(name.as_str(), fitting.flat_map(FmuVariable::names));
            let message = format!("the FMU has no {what} `{}`", name.text);
            return Err(Diagnostic::error(name.span, message).hint(hint));
        };
        if !self.variable(index).holds_numbers() {
            let message =
                format!("the FMU's `{}` is no number, so a model cannot use it", name.text);
            return Err(Diagnostic::error(name.span, message));
        }
        Ok(index)
    }

    fn position(&self, name: &str, fits: &impl Fn(&FmuVariable) -> bool) -> Option<usize> {
        let all = &self.description.variables;
        if let Some(index) = all.iter().position(|it| fits(it) && it.has_name(name)) {
            return Some(index);
        }
        if let Some(index) = all.iter().position(|it| fits(it) && it.has_plain_name(name)) {
            return Some(index);
        }
        let alias = all.iter().find(|it| it.has_name(name) || it.has_plain_name(name))?;
        all.iter().position(|it| fits(it) && it.is_alias_of(alias))
    }

    /// The name of each output, and its elements among the node's.
    pub fn members(&self) -> impl Iterator<Item = (String, std::ops::Range<usize>)> {
        let mut end = 0;
        self.outputs.iter().zip(&self.names).map(move |(&index, name)| {
            let start = end;
            end += self.variable(index).len;
            (name.clone(), start..end)
        })
    }

    /// The elements of the output that has this name, or this alias.
    pub fn member(&self, name: &str) -> Option<std::ops::Range<usize>> {
        let position = match self.names.iter().position(|own| own == name) {
            Some(position) => position,
            None => {
                let alias = self.description.variables.iter().find(|it| it.has_plain_name(name))?;
                self.outputs.iter().position(|&index| self.variable(index).is_alias_of(alias))?
            }
        };
        let (_, elements) = self.members().nth(position)?;
        Some(elements)
    }

    /// The number of elements that the variables have together.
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
