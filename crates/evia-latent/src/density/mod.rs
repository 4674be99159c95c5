//! Priors and likelihoods, and the decoder that joins a likelihood to a network.

mod bernoulli;
mod columns;
mod decoder;
mod gaussian;
mod levels;
mod likelihood;
mod prior;

use std::sync::Arc;

pub use bernoulli::Bernoulli;
pub use columns::{Columns, Slot};
pub use decoder::{Conditioned, Decoder, DecoderGradients};
pub use gaussian::Gaussian;
pub use levels::Levels;
pub use likelihood::{Likelihood, Observed, Tile};
pub use prior::{Prior, PriorName, PriorSettings};

use crate::{registry, settings};

registry! {
    /// The family of the likelihood, p(x | z).
    LikelihoodName: Recipe {
        /// Gaussian, with a learned scale for each channel.
        Gaussian => gaussian::RECIPE,
        /// Binary cross-entropy.
        Bernoulli => bernoulli::RECIPE,
        /// Cross-entropy and absolute error, Eq. 31.
        Hybrid => bernoulli::HYBRID,
        /// A logistic, discretised to 256 levels.
        Levels => levels::RECIPE,
        /// For tables: a Gaussian mixture for each number and a softmax for each category.
        Columns => columns::RECIPE,
    }
}

/// What the rest of the library needs to know about a likelihood.
pub struct Recipe {
    /// Builds it for pixels of this many channels. A table's is [`Columns`], which needs the columns' kinds.
    pub(crate) build: Option<Build>,
    /// The values over which it is normalised.
    pub support: Support,
}

type Build = fn(&LikelihoodSettings, usize) -> Arc<dyn Likelihood>;

/// The values over which a likelihood is normalised.
#[derive(PartialEq)]
pub enum Support {
    /// All numbers. It is a density, and changes with their units.
    Real,
    /// Grey levels from 0 to 1.
    Levels,
    /// 0 and 1, from logits.
    Bits,
    /// None: it is a cost of logits, on values from 0 to 1.
    Cost,
    /// The values that each of a table's columns can take.
    Columns,
}

settings! {
    /// The distribution of the data around the decoder's output.
    LikelihoodSettings {
        /// The likelihood's family.
        #[serde(rename = "likelihood")] name: LikelihoodName = LikelihoodName::Gaussian,
        /// The weight on the absolute error in `hybrid`: alpha of Eq. 31.
        hybrid_weight: f64 = 0.5 => WEIGHT,
        /// The Gaussians in the mixture for each numeric column of a table.
        components: usize = 2 => UP_TO_64,
        /// The minimum standard deviation of those Gaussians, as a fraction of the column's.
        least_noise: f64 = 0.03 => POSITIVE,
        /// Whether the noise scale of images is raised after training, to match the errors on held-out ones.
        widen_noise: bool = false,
    }
}
