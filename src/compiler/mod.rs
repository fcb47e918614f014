//! From a model's sections to a flat program.
//!
//! ```text
//! shapes     infers each node's type
//! lower      has each kind write its IR, into one graph that is the same for every client and method
//! passes     adapt that graph to what the client asks, and close algebraic loops
//! system     cuts it into entry points
//! step       fuses a method with those, into one loop over rows
//! schedule   puts effects in order, flattens them, and lays out memory
//! ```
//!
//! [`check`] does the first three, and leaves a [`model::Checked`].

mod front;
mod lower;
pub mod model;
mod order;
mod passes;
mod problems;
pub mod schedule;
mod shapes;
pub mod step;
pub mod system;

pub use front::{check, infer};
