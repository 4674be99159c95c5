//! One training step for each method, composed from the other modules' parts.

mod autoencode;
mod avb;
mod critic;
mod estimator;
mod evia;
mod matching;
mod optimisers;
mod particles;
mod settings;
mod variational;

use std::borrow::Cow;
use std::ops::Range;

pub use autoencode::{Loss, loss};
pub use critic::CriticOptimiser;
pub use estimator::{BoundName, BoundSettings, Estimator, EstimatorName, PhiName};
pub use matching::mismatch;
pub(crate) use optimisers::Optimisers;
pub use settings::{MethodSettings, Negatives, Start, StepSettings};

use crate::autoencoder::ModelSettings;
use crate::divergence::DivergenceEstimate;
use crate::encoder::EncoderKind;
use crate::net::AdamSettings;
use crate::posterior::PosteriorSettings;
use crate::sampler::SamplerSettings;
use crate::{Autoencoder, Key, Matrix, Noise, Observed, Result, Visitor, distributed, registry};

registry! {
    /// How a model is trained.
    MethodName: Recipe {
        /// Entropic variational inference auto-encoding: Algorithm 2.
        Evia => evia::RECIPE,
        /// The variational autoencoder, which maximises the ELBO.
        Vae => variational::VAE,
        /// The importance-weighted bound.
        Iwae => variational::IWAE,
        /// The Rényi bound.
        Renyi => variational::RENYI,
        /// The generalized evidence bound.
        Glbo => variational::GLBO,
        /// Adversarial variational Bayes, under any of the bounds.
        Avb => avb::RECIPE,
        /// The adversarial autoencoder.
        Aae => matching::AAE,
        /// The Wasserstein autoencoder with a critic.
        WaeGan => matching::WAE_GAN,
        /// The Wasserstein autoencoder with the maximum mean discrepancy.
        WaeMmd => matching::WAE_MMD,
        /// The Sinkhorn autoencoder.
        Sinkhorn => matching::SINKHORN,
    }
}

/// What the rest of the library must know of a method.
pub struct Recipe {
    /// Builds the method for data of this many rows.
    pub(crate) build: fn(StepSettings, usize) -> Result<Box<dyn Method>>,
    /// Changes the data's defaults to those that it needs.
    pub(crate) defaults: fn(&mut MethodSettings, &mut ModelSettings, &mut PosteriorSettings),
    /// Refuses the settings that it cannot work with.
    check: fn(StepSettings) -> Result<()>,
    /// The encoders that it can train.
    encoders: &'static [EncoderKind],
    /// The bound that it is named for, if any.
    pub bound: Option<BoundName>,
    /// Whether `warmup` trains the plain autoencoder first.
    pub(crate) warms_up: bool,
    /// The passes through a network that sampling adds for each row, after the warm-up.
    pub sampling_passes: fn(&SamplerSettings) -> usize,
    /// Whether it trains a critic.
    pub has_critic: bool,
    /// The divergence between latents and draws from the prior, if no critic estimates it.
    distance: Option<fn(&MethodSettings, &Matrix, &Matrix) -> DivergenceEstimate>,
}

/// What a method sees of one step.
pub struct Step<'a> {
    /// The run's settings.
    pub config: StepSettings<'a>,
    /// The number of steps already taken.
    pub index: usize,
    /// Whether this step belongs to the warm-up.
    pub warming: bool,
    /// The index in the data of each row of the batch. Each rank of a [`distributed`] run works on a part of them.
    pub rows: &'a [usize],
    /// The values of this rank's rows.
    pub observed: &'a Observed,
    /// The root of this step's randomness.
    pub key: Key,
}

impl Step<'_> {
    /// The positions of this rank's rows in the batch.
    pub fn slots(&self) -> Range<usize> {
        distributed::part(self.rows.len())
    }

    /// A mean over the whole batch, from the mean over this rank's rows.
    pub fn pooled<'v>(&self, values: &'v [f32]) -> Cow<'v, [f32]> {
        distributed::average(values, self.slots().len() as f32 / self.rows.len() as f32)
    }

    /// Adam's settings for this step.
    pub fn adam(&self) -> AdamSettings {
        self.config.optimiser.at(self.index)
    }

    /// Random streams for `copies` copies of each of this rank's rows.
    pub fn noise(&self, purpose: &str, copies: usize) -> Noise {
        let key = self.key.with(purpose);
        Noise::new(self.slots().map(|slot| key.at(slot)), copies)
    }
}

/// Named measurements from one step.
pub type Metrics = Vec<(&'static str, f32)>;

/// A way to train an [`Autoencoder`].
pub(crate) trait Method: Send + Sync {
    /// Learns from one batch.
    fn step(&mut self, model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics>;

    /// Visits whatever the method carries between steps, for checkpoints.
    fn visit(&mut self, visitor: &mut Visitor);
}
