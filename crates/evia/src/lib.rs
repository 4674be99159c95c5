//! Autoencoders that answer with a posterior, not a point.
//!
//! [`task`] holds what the command line does, on the files that [`data`] reads and the models that [`run`] saves, under
//! the settings in [`config`]. [`bound`], [`inverse`] and [`sampler`] are also of use on their own. Nothing prints.
//! Modules that are hidden here serve the papers' experiments, and may change in any release.
//!
//! Work runs on the current Rayon pool. Equation numbers refer to "EVIA: Entropic Variational Inference
//! Auto-encoding".

pub mod bound;
pub mod config;
pub mod data;
pub mod density;
pub mod device;
pub mod divergence;
#[doc(hidden)]
pub mod encoder;
mod error;
pub mod inverse;
#[doc(hidden)]
pub mod method;
pub mod model;
#[doc(hidden)]
pub mod net;
#[doc(hidden)]
pub mod paint;
pub mod posterior;
pub mod random;
mod registry;
#[doc(hidden)]
pub mod regression;
pub mod report;
pub mod run;
pub mod sampler;
pub mod stats;
pub mod task;
pub mod team;
pub mod tensor;
#[doc(hidden)]
pub mod train;

pub use error::{Error, Result};
pub use evia_kernels::instruction_set;
