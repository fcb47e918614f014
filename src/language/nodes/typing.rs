//! How a kind tells the type of its value, before anything is lowered.
//!
//! Each kind has a [`TypeRule`]. It is given the types of the arguments, and refuses those that do
//! not fit. So the kind's lowering need not check them again.

use std::ops::Deref;
use std::sync::Arc;

use super::{Arguments, NodeId, Role, Type};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Text;

pub type TypeRule = fn(&mut Typing) -> Result<Type>;

/// What a rule may ask of the pass that infers types.
pub trait InferTypes {
    /// The type of an argument, or of an item of one.
    fn type_of(&self, node: NodeId) -> Type;
    /// The value of a float, if that is known before the run.
    fn known(&mut self, node: NodeId) -> Option<f64>;
    /// Gives the type that this node would have but for its error. Feedback may yet mend the error.
    fn suppose(&mut self, ty: Type);
    /// Tells that the node writes a value of this type. A key that the model does not declare takes it on.
    fn writes(&mut self, target: NodeId, ty: Type);
    /// Reads a file that the model names. Returns its source and its text.
    fn read_file(&mut self, name: &Text) -> Result<(u32, Arc<str>)>;
    /// Keeps the numbers of a file for the node's lowering.
    fn keep_numbers(&mut self, node: NodeId, numbers: Vec<f64>);
    fn warn(&mut self, node: NodeId, warning: Diagnostic);
}

/// One use of a kind whose arguments have their types.
pub struct Typing<'a> {
    pub model: &'a mut dyn InferTypes,
    pub given: Arguments<'a>,
}

impl<'a> Deref for Typing<'a> {
    type Target = Arguments<'a>;

    fn deref(&self) -> &Arguments<'a> {
        &self.given
    }
}

impl Typing<'_> {
    /// The type of an argument. One that is left out is a float.
    pub fn any(&self, name: &str) -> Type {
        match self.argument(name) {
            Some(node) => self.model.type_of(node),
            None => Type::FLOAT,
        }
    }

    pub fn numbers(&self, name: &str) -> Result<Type> {
        self.any(name).numeric().map_err(|error| error.at(self.span(name)))
    }

    pub fn float(&self, name: &str) -> Result<Type> {
        self.any(name).float().map_err(|error| error.at(self.span(name)))
    }

    /// Checks settings that are floats.
    pub fn floats(&self, names: &[&str]) -> Result<()> {
        for name in names {
            self.float(name)?;
        }
        Ok(())
    }

    pub fn point(&self, name: &str) -> Result<Type> {
        self.numbers(name)?.point()
    }

    /// Applies a check to a node's type, and puts its error at that node.
    pub fn checked(&self, node: NodeId, check: fn(Type) -> Result<Type>) -> Result<Type> {
        check(self.model.type_of(node)).map_err(|error| error.at(self.design.span(node)))
    }

    /// The value of a float, if that is known before the run.
    pub fn known(&mut self, node: NodeId) -> Result<Option<f64>> {
        self.checked(node, Type::float)?;
        Ok(self.model.known(node))
    }

    /// An argument that sets a size.
    pub fn size(&mut self, name: &str) -> Result<usize> {
        let known = self.known(self.required(name))?;
        let value = self.require_known(name, known)?;
        self.require_whole(name, value, 1)
    }
}

/// The usual rule of a block: all its arguments are numbers, which meet element by element.
pub fn broadcast(s: &mut Typing) -> Result<Type> {
    let mut types = Vec::new();
    for param in s.kind.params {
        match param.role {
            Role::Input | Role::Sampled | Role::First if param.is_whole => {
                s.numbers(param.name)?;
            }
            Role::Input | Role::Sampled | Role::First => types.push(s.numbers(param.name)?),
            Role::Inputs => {
                for input in s.list(param.name) {
                    types.push(s.checked(input, Type::numeric)?);
                }
            }
            _ => {}
        }
    }
    Type::broadcast(&types).map(Type::numbers)
}

/// The usual rule of a behavior: its settings and its conditions are floats.
pub fn settings_are_floats(s: &mut Typing) -> Result<Type> {
    // A port of BehaviorTree.CPP may hold text or a pose, which its kind knows.
    if s.kind.is_of_library {
        return Ok(Type::FLOAT);
    }
    for param in s.kind.params {
        match param.role {
            Role::Input | Role::Pair | Role::Child => s.floats(&[param.name])?,
            Role::Children => {
                for child in s.list(param.name) {
                    s.checked(child, Type::float)?;
                }
            }
            _ => {}
        }
    }
    Ok(Type::FLOAT)
}

/// The rule of a kind that gives a float, whatever its arguments are.
pub fn gives_float(_: &mut Typing) -> Result<Type> {
    Ok(Type::FLOAT)
}

/// The rule of a kind whose value has the type of its first argument, and whose other ones are floats.
pub fn passes_input_on(s: &mut Typing) -> Result<Type> {
    let (input, settings) = s.kind.params.split_first().expect("the kind has an input");
    let ty = s.any(input.name);
    s.model.suppose(ty);
    for setting in settings {
        s.float(setting.name)?;
    }
    Ok(ty)
}
