//! Priors and likelihoods, and the decoder that joins a likelihood to a network.

mod bernoulli;
mod columns;
mod decoder;
mod ellipsoid;
mod gaussian;
mod levels;
mod likelihood;
mod prior;

use std::sync::Arc;

pub use bernoulli::Bernoulli;
pub(crate) use columns::FARTHEST;
pub use columns::{Columns, Slot};
pub use decoder::{Conditioned, Decoder, DecoderGradients};
pub use ellipsoid::Ellipsoid;
pub use gaussian::Gaussian;
pub use levels::Levels;
pub use likelihood::{Likelihood, Observed, Tile};
pub use prior::{Component, Prior};

use crate::registry::registry;

/// log(2 pi) / 2.
pub const HALF_LOG_TAU: f32 = 0.918_938_5;

registry! {
    /// p(x | z).
    LikelihoodName: Recipe {
        /// Gaussian, with a learned scale for each channel.
        Gaussian => gaussian::RECIPE,
        /// Cross-entropy.
        Bernoulli => bernoulli::RECIPE,
        /// Cross-entropy and absolute error, Eq. 31.
        Hybrid => bernoulli::HYBRID,
        /// A logistic rounded to 256 levels.
        Levels => levels::RECIPE,
        /// For tables: a Gaussian mixture for each number and a softmax for each category.
        Columns => columns::RECIPE,
    }
}

/// What the rest of the library must know of a likelihood.
pub(crate) struct Recipe {
    pub build: fn(Tuning) -> Arc<dyn Likelihood>,
    pub support: Support,
}

/// The values over which a likelihood is normalised.
#[derive(PartialEq)]
pub(crate) enum Support {
    /// All numbers. It is a density, and changes with their units.
    Real,
    /// Grey levels from 0 to 1.
    Levels,
    /// 0 and 1, from logits.
    Bits,
    /// None: it is a cost of logits, on values from 0 to 1.
    Cost,
    /// Those of each of a table's columns.
    Columns,
}

/// The settings that a likelihood may read.
pub(crate) struct Tuning {
    pub channels: usize,
    pub hybrid_weight: f32,
    /// For a table.
    pub columns: Option<Arc<Columns>>,
}
