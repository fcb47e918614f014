//! All integration tests are one program, since each program takes long to link.

mod cases;
mod commands;
mod convert;
mod docs;
mod engines;
mod errors;
mod experiments;
mod generate;
mod host;
mod layers;
mod queries;
mod regression;
mod support;
mod xml;
