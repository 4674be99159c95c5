//! Every setting of a run, flat so that `--set key=value` reaches each.

mod check;
mod choices;
mod defaults;
mod layout;
mod overrides;

pub(crate) use check::require;
pub use choices::*;
pub use defaults::Profile;
pub use layout::Layout;
pub use overrides::Overrides;
use serde::{Deserialize, Serialize};

pub use crate::density::LikelihoodName;
use crate::divergence::{Divergence, GradientPenalty, Sides};
pub use crate::method::MethodName;
use crate::net::{Activation, Engine};
pub use crate::sampler::SamplerName;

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
    /// How the networks are laid out.
    pub network: NetworkName,
    /// Whether the encoder's convolutions and the decoder's layers have batch normalisation.
    pub batch_norm: bool,
    /// The channels after each of the encoder's convolutions.
    pub channels: Vec<usize>,
    /// The widths of the encoder's dense layers.
    pub hidden: Vec<usize>,
    /// The activation in all networks.
    pub activation: ActivationName,
    /// The leaky ReLU's slope below zero.
    pub leak: f64,
    /// What the encoder gives.
    pub encoder: EncoderKind,
    /// The learning rate of an implicit encoder's warp, as a multiple of the usual.
    pub warp_pace: f64,
    /// The planar layers of a flow, M.
    pub flow_layers: usize,
    /// p(x | z).
    pub likelihood: LikelihoodName,
    /// alpha of Eq. 31.
    pub hybrid_weight: f64,
    /// The Gaussians in the mixture for each of a table's numbers.
    pub components: usize,
    /// Their least standard deviation, as a share of the column's.
    pub least_noise: f64,
    /// Whether the noise of images is widened after training, to the errors on held-out ones.
    pub widen_noise: bool,
    /// p(z).
    pub prior: PriorName,
    /// The mixture's number of components.
    pub prior_components: usize,
    /// The radius of their circle.
    pub prior_radius: f64,
    /// Their standard deviation.
    pub prior_sd: f64,

    /// The residual blocks at the bottom of a U-Net.
    pub residual_blocks: usize,
    /// The channels of noise that it gets in the holes.
    pub noise_channels: usize,
    /// The channels into which the latents are projected for it.
    pub latent_channels: usize,
    /// The holes that it learns on.
    pub masks: Masks,

    /// The peak learning rate.
    pub learning_rate: f64,
    /// How far the log deviations of a regression's weights can move over the whole schedule.
    pub widening: f64,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// Adam's decay rates.
    pub betas: [f64; 2],
    /// AdamW's decay.
    pub weight_decay: f64,
    /// The largest gradient norm, as a multiple of the recent norms. Zero turns clipping off.
    pub gradient_clip: f64,
    /// The share of the steps so far over which the weights are averaged.
    pub averaging: f64,
    /// In its place, the decay that an average of all steps settles to. Zero leaves it out.
    pub average_decay: f64,
    /// The share of rows in a batch that lose more cells, so that the encoder learns gaps that the data lacks.
    pub thinning: f64,
    /// The share of steps that train the plain autoencoder.
    pub warmup: f64,
    /// The weight of the plain autoencoder's loss after the warm-up: the first term of Eq. 19.
    pub autoencoder_weight: f64,
    /// The learning rate of B.1's adversarial step on the encoder, as a multiple of the usual. Zero skips it.
    pub adversarial_pace: f64,

    /// The bound that training follows.
    pub bound: BoundName,
    /// The draws in one of its groups, K.
    pub bound_draws: usize,
    /// T of the Rényi bound and of GLBO.
    pub bound_temperature: f64,
    /// What stands in for GLBO's expectation.
    pub estimator: EstimatorName,
    /// The groups, if that is their mean.
    pub groups: usize,
    /// The weight of a new value, if it is a moving average.
    pub smoothing: f64,
    /// GLBO's score of the evidence.
    pub phi: PhiName,
    /// The log evidence from which a fixed saturating score measures gains.
    pub lower: f64,
    /// Whether the encoder's gradient is doubly reparameterised. A flow's is not, nor one under batch normalisation.
    pub doubly_reparameterised: bool,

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
    /// The gradients in a move of `hmc` or `concrete`.
    pub leapfrog_steps: usize,
    /// The temperature of the Concrete relaxation.
    pub relaxation: f64,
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
    /// The steps on w(z) + log p(z) that refine a draw from the prior.
    pub generation_steps: usize,
    /// The importance draws for a row's evidence.
    pub evidence_draws: usize,
    /// The steps of annealing for a row whose importance weights are poor. Zero never anneals.
    pub annealing_steps: usize,

    /// A WAE's weight on the distance from its latents to the prior, against the cost of a row.
    pub divergence_weight: f64,
    /// Sinkhorn's epsilon, for each latent.
    pub sinkhorn_blur: f64,
    /// Its iterations, L_s.
    pub sinkhorn_steps: usize,

    /// What the critic measures.
    pub divergence: Divergence,
    /// The widths of its hidden layers.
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
    /// Whether its layers are spectrally normalised to that slope, in place of the penalty.
    pub spectral_norm: bool,
}

impl From<&Config> for GradientPenalty {
    fn from(config: &Config) -> Self {
        let weight = if config.spectral_norm { 0.0 } else { config.penalty_weight as f32 };
        Self { weight, lipschitz: config.lipschitz as f32, sides: config.penalty }
    }
}

impl Config {
    /// The number of steps that train the plain autoencoder.
    pub fn warmup_steps(&self) -> usize {
        (self.warmup * self.steps as f64).round() as usize
    }

    /// The draws for each row in a step of the bound.
    pub fn draws_per_row(&self) -> usize {
        let is_grouped = self.bound == BoundName::Glbo && self.estimator == EstimatorName::Groups;
        self.bound_draws * if is_grouped { self.groups } else { 1 }
    }

    /// The weight of the weights after this step in their average, if one is kept.
    pub fn averaging_pace(&self, step: usize) -> Option<f32> {
        // The memory grows with the run, so that the random start is soon forgotten.
        let growing = |share: f32| 1.0 / (1.0 + share * step as f32);
        match self.average_decay > 0.0 {
            true => Some(growing(1.0).max(1.0 - self.average_decay as f32)),
            false => (self.averaging > 0.0).then(|| growing(self.averaging as f32)),
        }
    }

    /// Whether the model has a critic.
    pub fn has_critic(&self) -> bool {
        self.method.recipe().has_critic && self.critic_steps > 0
    }

    /// The activation of the networks' hidden layers.
    pub fn hidden_activation(&self) -> Activation {
        match self.activation {
            ActivationName::Silu => Activation::Silu,
            ActivationName::LeakyRelu => Activation::LeakyRelu(self.leak as f32),
        }
    }

    /// The settings as a file that `--config` reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("checked settings are valid TOML")
    }
}
