//! Inverse problems: the posterior of z, given x = A(z) + noise for a known operator A.
//!
//! [`Solver`] is the whole job. [`Inversion`] is Algorithm 1, with which it learns a prior from examples.

mod examples;
mod inversion;
pub mod onnx;
mod operator;
mod smc;
mod solver;

pub use evia_stats::mixture::{Mixture, Part};
pub use examples::Learned;
pub use inversion::{Anchor, Inversion, Setup};
pub use operator::{Affine, Function, Operator};
pub use solver::{LatentPrior, Solver};

use crate::divergence::CriticSettings;
use crate::net::{NetworkSettings, OptimiserSettings, Schedule};
use crate::posterior::GibbsWeights;
use crate::sampler::{SamplerName, SamplerSettings};
use crate::settings;

settings! {
    /// The settings of an inverse problem, and of Algorithm 1.
    InverseSettings {
        /// The seed of all randomness.
        seed: u64 = 0 => SEED,
        /// The fewest particles in sequential Monte Carlo.
        chains: usize = 1024 => UP_TO_1024,
        /// The particles' moves at the posterior itself, after tempering.
        burn_in: usize = 12 => ITERATIONS,
        /// The most Gaussians in a prior that is fitted to examples.
        prior_components: usize = 32 => UP_TO_1024,
        /// The validations in a row without progress that end the critic's training. Zero runs every step.
        patience: usize = 5 => ITERATIONS,
    } with {
        /// The number of latents, and the networks' layers.
        network: NetworkSettings,
        /// The critic. In standardised latents a narrow mode or a sharp edge is steep, so it may be too.
        critic: CriticSettings = CriticSettings { lipschitz: 30.0, penalty_weight: 0.1, ..Default::default() },
        /// How the critic's weights are updated.
        optimiser: OptimiserSettings = OptimiserSettings {
            batch_size: 256, learning_rate: 0.01, schedule: Schedule::Constant, betas: [0.5, 0.99], averaging: 0.1,
            ..Default::default()
        },
        /// The transition kernel.
        sampler: SamplerSettings = SamplerSettings { name: SamplerName::Hmc, ..Default::default() },
        /// The density that Algorithm 1 samples.
        target: GibbsWeights = GibbsWeights { tether: 0.0, ..Default::default() },
    }
}

impl InverseSettings {
    /// The keys that apply to a whole problem, as against Algorithm 1 alone.
    pub const KEYS: &str = "seed sampler chains sampler_steps leapfrog_steps burn_in relaxation prior_components steps \
        patience batch_size particles learning_rate averaging activation critic_hidden critic_steps divergence \
        lipschitz penalty_weight spectral_norm";

    /// The defaults for an operator that takes this many latents.
    pub fn new(latent: usize) -> Self {
        Self { network: NetworkSettings { latent, ..Default::default() }, ..Self::default() }
    }
}
