//! The passes around the walk. Each is given only what it reads, and none lowers a node.
//!
//! `order` runs before the walk. The others run on the finished terms.

pub mod carried;
pub mod conditions;
pub mod cut_paths;
pub mod flow;
pub mod fmu_loops;
pub mod fmu_starts;
pub mod identity;
pub mod loops;
pub mod order;
pub mod panels;
pub mod proxies;
pub mod symbols;
pub mod tree_loops;
