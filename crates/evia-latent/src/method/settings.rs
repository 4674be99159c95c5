//! The settings of the training methods, and all that a step of training reads.

use super::{BoundName, BoundSettings, MethodName, PhiName};
use crate::autoencoder::ModelSettings;
use crate::net::OptimiserSettings;
use crate::posterior::PosteriorSettings;
use crate::{Autoencoder, Key, Layout, Result, WeightLimit, choice, require, settings};

choice! {
    /// Where a row's chains start in training.
    Start {
        /// Where they stood at the row's last visit, as in Algorithm 2.
        Buffer,
        /// Around the encoder's output, as in section B.1.
        Encoder,
    }
}

choice! {
    /// What the critic learns to score low.
    Negatives {
        /// The Gibbs samples, Eq. 16.
        Particles,
        /// The encoder's latents, Eq. 32.
        Encoder,
    }
}

settings! {
    /// The training method, and the terms of its loss.
    MethodSettings {
        /// Which method.
        #[serde(rename = "method")] name: MethodName = MethodName::Evia,
        /// The fraction of steps that train the plain autoencoder first.
        warmup: f64 = 0.25 => FRACTION,
        /// The weight of the plain autoencoder's loss after the warm-up: the first term of Eq. 19.
        autoencoder_weight: f64 = 1.0 => WEIGHT,
        /// The learning rate of section B.1's adversarial step, as a multiple of the usual one. Zero skips that step.
        adversarial_pace: f64 = 0.0 => WEIGHT,
        /// Where a row's chains start.
        start: Start = Start::Buffer,
        /// The critic's negative samples.
        negatives: Negatives = Negatives::Particles,
        /// A Wasserstein autoencoder's weight on the divergence from its latents to the prior.
        divergence_weight: f64 = 0.0 => WEIGHT,
        /// Sinkhorn's epsilon, for each latent dimension.
        sinkhorn_blur: f64 = 0.1 => POSITIVE,
        /// Sinkhorn's iterations, L_s.
        sinkhorn_steps: usize = 20 => SOME_ITERATIONS,
    } with {
        /// The evidence bound in the loss.
        bound: BoundSettings,
    }
}

/// The settings that a step of training reads.
#[derive(Clone, Copy)]
pub struct StepSettings<'a> {
    /// The method and its loss.
    pub method: &'a MethodSettings,
    /// How the weights are updated.
    pub optimiser: &'a OptimiserSettings,
    /// The model that is trained.
    pub model: &'a ModelSettings,
    /// The posterior and its sampler.
    pub posterior: &'a PosteriorSettings,
    /// The size of the ensemble, which counts towards the limits on memory.
    pub members: usize,
}

impl StepSettings<'_> {
    /// Whether the model has a critic.
    pub fn has_critic(self) -> bool {
        self.method.name.recipe().has_critic && self.model.critic.critic_steps > 0
    }

    /// An untrained autoencoder for this method.
    pub fn autoencoder(self, layout: &Layout, key: Key, limit: WeightLimit) -> Result<Autoencoder> {
        Autoencoder::new(self.model, layout, self.has_critic(), self.members, key, limit)
    }

    /// Refuses settings that the method cannot work with.
    pub(crate) fn check(self) -> Result<()> {
        let (recipe, bound) = (self.method.name.recipe(), &self.method.bound);
        let encoders = Vec::from_iter(recipe.encoders.iter().map(|it| format!("{it:?}").to_lowercase())).join(" or ");
        require(
            recipe.encoders.contains(&self.model.encoder.kind),
            format_args!("this method cannot train that encoder. Set `encoder` to {encoders}"),
        )?;
        require(
            recipe.bound.is_none_or(|own| own == bound.name),
            "this method follows its own `bound`. Leave that out, or set it to the method's name (`elbo` for `vae`)",
        )?;
        require(
            bound.phi == PhiName::Log || bound.name == BoundName::Glbo,
            "only the bound `glbo` has a `phi`. Add ⟨method glbo⟩, or ⟨set bound=glbo⟩ for `avb` or `evia`",
        )?;
        (recipe.check)(self)
    }
}
