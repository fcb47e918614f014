//! The intermediate representation, in three forms.
//!
//! 1. [`Graph`]: pure scalar terms over slots, folded and shared as they are built.
//! 2. [`Statement`]: stores, checks and jumps whose operands are terms.
//! 3. [`Program`]: flat instructions over registers, which is all that an engine sees.
//!
//! [`print`] shows each form as text, and [`verify`] checks it after each pass.

mod clock;
pub mod derivative;
mod draw;
pub mod elements;
pub mod equations;
mod fold;
mod graph;
pub mod jacobian;
mod kernel;
mod op;
pub mod print;
mod program;
pub mod robustness;
pub mod site;
mod slot;
mod statement;
mod substitution;

mod term;
pub mod verify;
pub mod walk;

pub use clock::Clock;
pub use draw::DrawTerms;
pub use graph::{Graph, Operand};
pub use jacobian::{Jacobian, JacobianReader};
pub use kernel::*;
pub use op::{Binary, Unary};
pub use program::*;
pub use site::{SITE_OPERANDS, SiteOp};
pub use slot::{Group, Level, Slot, SlotInfo, SlotRole, Storage};
pub use statement::{Effect, FaultId, Label, ProcedureId, Statement};
pub use substitution::Substitution;
pub use term::{
    ArrayOp, FmuCall, Fold, Geometry, Op, Origin, ProductShape, QuerySpec, SolveSpec, Term, Traits,
};
