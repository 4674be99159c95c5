//! Autoencoders that answer with a posterior, not a point.
//!
//! [`task`] holds what the command line does. The other modules are its parts, and each uses only those before it:
//! [`device`], [`team`], [`tensor`], [`random`],
//! [`net`], [`density`], [`sampler`], [`divergence`], [`bound`], [`encoder`], [`config`],
//! [`model`], [`posterior`], [`method`], [`paint`], [`train`], [`regression`], [`inverse`], [`data`], [`run`], [`report`]. Those
//! before `data` open no file, and nothing prints.
//!
//! Work runs on the current Rayon pool. Equation numbers refer to "EVIA: Entropic Variational Inference
//! Auto-encoding".

pub mod bound;
pub mod config;
pub mod data;
pub mod density;
pub mod device;
pub mod divergence;
pub mod encoder;
mod error;
pub mod inverse;
pub mod method;
pub mod model;
pub mod net;
pub mod paint;
pub mod posterior;
pub mod random;
mod registry;
pub mod regression;
pub mod report;
pub mod run;
pub mod sampler;
pub mod task;
pub mod team;
pub mod tensor;
pub mod train;

pub use error::{Error, Result};
pub use evia_kernels::instruction_set;
