//! Reads and runs Functional Mock-up Units, of FMI 2 and 3.
//!
//! Loading a model reads only an FMU's [`Description`], and makes an [`Import`] of it. The FMU's native
//! code is unpacked and loaded when a run makes a [`Running`] of that.

mod archive;
mod description;
#[allow(unsafe_code)]
mod exit;
mod import;
#[allow(unsafe_code)]
mod instance;
#[allow(unsafe_code)]
mod log;
mod running;

pub use archive::platform_folder;
pub use description::{Causality, Description, FmiVersion, FmuInterface, FmuVariable};
pub use exit::expect_exit;
pub use import::{FmuRequest, Import, OpenedFmu};
pub use instance::FmuFailure;
pub use running::{Occasion, Running};
