//! Priors and likelihoods, and the decoder that joins a likelihood to a network.

mod bernoulli;
mod columns;
mod decoder;
mod ellipsoid;
mod gaussian;
mod levels;
mod likelihood;
mod prior;

pub use bernoulli::Bernoulli;
pub use columns::{Columns, FARTHEST, Slot};
pub use decoder::{Conditioned, Decoder, DecoderGradients};
pub use ellipsoid::Ellipsoid;
pub use gaussian::Gaussian;
pub use levels::Levels;
pub use likelihood::{Likelihood, Observed, Tile};
pub use prior::{Component, Prior};

/// log(2 pi) / 2.
pub const HALF_LOG_TAU: f32 = 0.918_938_5;
