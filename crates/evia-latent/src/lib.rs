//! The models and algorithms of the two papers, on Burn's tensors. Each module uses only those listed before it in
//! ARCHITECTURE.md.
//!
//! Equation and section numbers refer to "EVIA: Entropic Variational Inference Auto-encoding", unless a comment names
//! the bounds paper: Tao et al., "Variational Inference and Model Selection with Generalized Evidence Bounds".

pub mod autoencoder;
pub mod bound;
pub mod config;
pub mod density;
pub mod device;
pub mod divergence;
pub mod encoder;
pub mod inpainter;
pub mod inverse;
pub mod layout;
pub mod method;
pub mod net;
pub mod posterior;
pub mod random;
pub mod regression;
pub mod sampler;
pub mod settings;
pub mod tensor;
pub mod train;

// The types that nearly every module uses.
pub use autoencoder::Autoencoder;
pub use density::{Observed, Prior};
pub use divergence::Critic;
use evia_core::{Error, Result, distributed, len_of};
pub use evia_kernels::instruction_set;
pub use layout::Layout;
pub use net::{Network, WeightLimit};
pub use random::{Generator, Key, Noise};
pub use sampler::{LogDensity, State};
pub use settings::require;
use settings::{choice, registry, settings};
pub use tensor::*;
pub use train::{Config, Rows, Trainer};
