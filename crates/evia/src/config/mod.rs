//! Every setting of a run, flat so that `--set key=value` reaches each.

mod check;
mod overrides;
mod presets;

pub use overrides::Overrides;
pub use presets::{Layout, PRESETS, Profile};
use serde::{Deserialize, Serialize};

use crate::divergence::Sides;
use crate::net::Engine;

/// An enumerated setting, spelled in kebab case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }
    };
}

choice! {
    /// How a model is trained.
    MethodName {
        /// Algorithm 2.
        Evia,
        /// The evidence lower bound.
        Vae,
    }
}

choice! {
    /// What the encoder gives.
    EncoderKind {
        /// A mean and a standard deviation for each latent.
        Gaussian,
        /// A single point, as published.
        Point,
    }
}

choice! {
    /// The hidden layers' activation.
    ActivationName {
        /// x sigmoid(x).
        Silu,
        /// Slope 0.2 below zero.
        LeakyRelu,
    }
}

choice! {
    /// p(z).
    PriorName {
        /// The standard normal.
        Normal,
        /// Gaussians on a circle.
        Mixture,
    }
}

choice! {
    /// p(x | z).
    LikelihoodName {
        /// Gaussian, with a learned scale for each channel.
        Gaussian,
        /// Cross-entropy.
        Bernoulli,
        /// Cross-entropy and absolute error, Eq. 31.
        Hybrid,
        /// A logistic rounded to 256 levels.
        Levels,
        /// For tables: a Gaussian mixture for each number and a softmax for each category.
        Columns,
    }
}

choice! {
    /// The transition kernel.
    SamplerName {
        /// Metropolis-adjusted, preconditioned and adapted.
        Mala,
        /// Unadjusted, at a fixed step size, as published.
        Langevin,
    }
}

choice! {
    /// Where a row's chains start in training.
    Start {
        /// Where they stood at the row's last visit, as in Algorithm 2.
        Buffer,
        /// Around the encoder's answer, as in section B.1.
        Encoder,
    }
}

choice! {
    /// What the critic learns to score low.
    Negatives {
        /// The Gibbs samples, Eq. 16.
        Particles,
        /// The encoder's answers, Eq. 32.
        Encoder,
    }
}

choice! {
    /// How the learning rate changes.
    Schedule {
        /// A short ramp, then half a cosine.
        Cosine,
        /// It does not.
        Constant,
    }
}

/// The resolved settings of a run.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How the model is trained.
    pub method: MethodName,
    /// The root of all randomness.
    pub seed: u64,
    /// The length of the whole schedule, warm-up included.
    pub steps: usize,
    /// The rows in a step.
    pub batch_size: usize,
    /// The models fitted, each to its own resampling of the rows.
    pub refits: usize,
    /// The share of rows held out from a single fit.
    pub validation: f64,
    /// The validations in a row without progress that end a run. Zero runs every step.
    pub patience: usize,
    /// The steps between checkpoints.
    pub checkpoint_every: usize,
    /// What runs the networks.
    pub engine: Engine,

    /// The number of latents, d.
    pub latent: usize,
    /// The channels after each of the encoder's convolutions.
    pub channels: Vec<usize>,
    /// The widths of the encoder's dense layers. The decoder is its mirror image.
    pub hidden: Vec<usize>,
    /// The activation in all networks.
    pub activation: ActivationName,
    /// What the encoder gives.
    pub encoder: EncoderKind,
    /// p(x | z).
    pub likelihood: LikelihoodName,
    /// alpha of Eq. 31.
    pub hybrid_weight: f64,
    /// The Gaussians in the mixture for each of a table's numbers.
    pub components: usize,
    /// Their least standard deviation, as a share of the column's.
    pub least_noise: f64,
    /// p(z).
    pub prior: PriorName,
    /// The mixture's number of components.
    pub prior_components: usize,
    /// The radius of their circle.
    pub prior_radius: f64,
    /// Their standard deviation.
    pub prior_sd: f64,

    /// The peak learning rate.
    pub learning_rate: f64,
    /// How it changes.
    pub schedule: Schedule,
    /// Adam's decay rates.
    pub betas: [f64; 2],
    /// AdamW's decay.
    pub weight_decay: f64,
    /// The largest gradient norm, as a multiple of the recent norms. Zero turns clipping off.
    pub gradient_clip: f64,
    /// The share of the steps so far over which the weights are averaged.
    pub averaging: f64,
    /// The share of rows in a batch that lose more cells, so that the encoder learns gaps that the data lacks.
    pub thinning: f64,
    /// The share of steps that train the plain autoencoder.
    pub warmup: f64,
    /// The draws in the bound that the warm-up and `vae` follow: 1 for the ELBO.
    pub bound_draws: usize,
    /// The weight of the plain autoencoder's loss after the warm-up: the first term of Eq. 19.
    pub autoencoder_weight: f64,
    /// The learning rate of B.1's adversarial step on the encoder, as a multiple of the usual. Zero skips it.
    pub adversarial_pace: f64,

    /// The Gibbs target's weight on w(z).
    pub critic_weight: f64,
    /// Its weight on log p(z).
    pub prior_weight: f64,
    /// Its weight on log p(x | z): lambda.
    pub cost_weight: f64,
    /// Its pull towards the encoder's answer: rho.
    pub tether: f64,
    /// gamma, which divides the critic's and the cost's weights.
    pub temperature: f64,
    /// The weight on log p(x | z) when inpainting.
    pub hole_weight: f64,

    /// The transition kernel.
    pub sampler: SamplerName,
    /// The particles for each row, m.
    pub particles: usize,
    /// The sampler's steps at each visit, T.
    pub sampler_steps: usize,
    /// eta: fixed for `langevin`, and the first guess, in units of the encoder's variance, for `mala`.
    pub step_size: f64,
    /// Where chains start in training.
    pub start: Start,
    /// The spread of chains around a point encoder's answer.
    pub start_noise: f64,
    /// The chains for each row at inference.
    pub chains: usize,
    /// The draws from the encoder for each of them, among which their starts are resampled.
    pub candidates: usize,
    /// Their steps before any is kept.
    pub burn_in: usize,
    /// Their steps kept.
    pub kept_steps: usize,

    /// The widths of the critic's hidden layers.
    pub critic_hidden: Vec<usize>,
    /// Its updates in each step. Zero leaves it out.
    pub critic_steps: usize,
    /// What it learns to score low.
    pub negatives: Negatives,
    /// Which slopes its gradient penalty charges for.
    pub penalty: Sides,
    /// lambda_gp.
    pub penalty_weight: f64,
    /// The slope that it is allowed.
    pub lipschitz: f64,
}

impl Config {
    /// The number of steps that train the plain autoencoder.
    pub fn warmup_steps(&self) -> usize {
        (self.warmup * self.steps as f64).round() as usize
    }

    /// Whether the model has a critic.
    pub fn has_critic(&self) -> bool {
        self.method == MethodName::Evia && self.critic_steps > 0
    }

    /// The settings as a file that `--config` reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("checked settings are valid TOML")
    }
}
