//! Joins the `call` and `perform` nodes of a model to the functions that its host has registered.

use std::sync::Arc;

use crate::foundation::diagnostic::Diagnostic;
use crate::language::Design;
use crate::language::nodes::{HostCall, Occasion};
use crate::runtime::engine::{HostError, HostFunction};
use crate::runtime::sim::{Code, Compiled, Error, ErrorKind};

/// What a tree tells a function that `Options::action` has registered.
pub struct Call<'a> {
    /// Why it is called.
    pub occasion: Occasion,
    /// The elements of the node's `args`.
    pub values: &'a [f64],
    site: &'a HostCall,
    design: &'a Design,
}

impl Call<'_> {
    /// The symbol that one of the values stands for, if that is of a symbol.
    pub fn symbol(&self, element: usize) -> Option<&str> {
        if !*self.site.are_symbols.get(element)? {
            return None;
        }
        self.design.symbols.get_index(self.values[element] as usize).map(|symbol| &**symbol)
    }

    /// Whether the node is a `perform`, and not a `call`.
    pub fn is_action(&self) -> bool {
        self.site.is_action
    }
}

/// What a function answers its node. After a halt, it makes no difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// Only `perform` takes it.
    Running,
    /// The node's value is 1.
    Success,
    /// The node's value is 0.
    Failure,
    /// The value of a `call`. Any but 0 is a success.
    Value(f64),
}

pub type Handler = Arc<dyn Fn(&Call) -> Result<Answer, HostError> + Send + Sync>;

/// An answer as the node's code reads it.
fn number(answer: Answer, site: &HostCall) -> Result<f64, HostError> {
    Ok(match answer {
        Answer::Running if site.is_action => HostCall::RUNNING,
        Answer::Running => {
            let message = "it is running, but a `call` cannot be; write `perform` in its place";
            return Err(Box::<dyn std::error::Error + Send + Sync>::from(message).into());
        }
        Answer::Success => 1.0,
        Answer::Failure => 0.0,
        Answer::Value(value) if site.is_action && value.is_finite() => f64::from(value != 0.0),
        Answer::Value(value) => value,
    })
}

/// The function that the host has registered last under a node's name.
pub(super) fn function_for(model: &Compiled, site: &HostCall) -> Result<HostFunction, Error> {
    let name = &site.name;
    let mut registered = model.options.functions.iter();
    let Some((_, handler)) = registered.rfind(|(own, _)| own == name.as_str()).cloned() else {
        let error =
            Diagnostic::error(name.span, format!("no function `{}` is registered", name.text));
        let hint = "it needs a host program, which registers it with `Options::function`, or in Python under `functions`";
        let error = Error::new(ErrorKind::Input, &error.hint(hint), model.sources());
        return Err(error.with_code(Code::MissingFunction));
    };
    let site = site.clone();
    let design = model.design.clone();
    Ok(Arc::new(move |values| {
        let mut call = Call { occasion: Occasion::Start, values, site: &site, design: &design };
        if site.is_action {
            call.occasion = [Occasion::Start, Occasion::Tick, Occasion::Halt][values[0] as usize];
            call.values = &values[1..];
        }
        number(handler(&call)?, &site)
    }))
}
