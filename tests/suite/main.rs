//! All integration tests are one program, since each program takes long to link.

mod cases;
mod commands;
mod convert;
mod docs;
mod engine_imports;
mod engines;
mod errors;
mod experiments;
mod files;
mod generate;
mod host;
mod ir;
mod layers;
mod linearize;
mod loops;
mod new;
mod numbers;
mod queries;
mod regression;
mod released;
mod solvers;
mod support;
mod sweep;
mod trees;
mod views;
mod xml;
