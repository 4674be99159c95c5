//! The Bayesian network of section K.6 of the bounds paper, and what it predicts.

mod learn;
mod network;
mod predictive;

pub use learn::Learner;
pub use network::{BayesianNetwork, Examples};
pub use predictive::Predictive;

use crate::method::{BoundName, BoundSettings, EstimatorName, MethodName};
use crate::net::OptimiserSettings;
use crate::settings;

settings! {
    /// The settings of a regression. Users may change those in [`Self::KEYS`].
    RegressionSettings {
        /// The method whose bound is maximised.
        method: MethodName = MethodName::Iwae,
        /// The seed of all randomness.
        seed: u64 = 0 => SEED,
        /// The widths of the hidden layers.
        hidden: Vec<usize> = vec![50] => WIDTHS,
        /// How far the log standard deviations of the weights can move over the whole of training.
        widening: f64 = 6.0 => POSITIVE,
    } with {
        /// How the weights are updated.
        optimiser: OptimiserSettings = OptimiserSettings { batch_size: 100, learning_rate: 0.02, ..Default::default() },
        /// The bound.
        bound: BoundSettings = BoundSettings { estimator: EstimatorName::Groups, ..Default::default() },
    } where |it: &RegressionSettings| {
        let problem = "a regression follows a bound. Choose ⟨method⟩ vae, iwae, renyi or glbo";
        require(it.method.recipe().bound.is_some(), problem)
    }
}

impl RegressionSettings {
    /// The keys that apply to a regression.
    pub const KEYS: &str = "method seed steps batch_size hidden learning_rate widening schedule betas gradient_clip \
        bound_draws bound_temperature estimator groups smoothing";

    /// The defaults for this many rows under a method. The network and the batches are the bounds paper's.
    pub fn suited_to(rows: usize, method: MethodName) -> Self {
        let mut settings = Self { method, ..Self::default() };
        settings.optimiser.steps = (250 * rows.isqrt()).clamp(2000, 30_000);
        settings.bound.follow(method.recipe().bound.unwrap_or(BoundName::Iwae));
        if rows > 20_000 {
            (settings.optimiser.batch_size, settings.hidden) = (1000, vec![100]);
        }
        settings
    }
}
