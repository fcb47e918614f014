mod diagnostic;
mod engine;
mod ir;
mod kernels;
mod model;
mod schedule;
mod nodes;
mod syntax;
