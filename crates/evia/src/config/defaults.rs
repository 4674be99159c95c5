//! The defaults for a given data set or job.

use super::*;
use crate::net::Blueprint;
use crate::sampler::Nature;

/// Held-out images fit best after about 30 passes, for hundreds of images and for thousands. Up to here little is lost.
const SAFE_PASSES: usize = 64;

/// What the defaults depend on.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The number of data.
    pub rows: usize,
    /// The shape of each.
    pub layout: Layout,
    /// The likelihood that suits their values.
    pub likelihood: LikelihoodName,
}

impl Config {
    /// The default recipe, sized for the data.
    pub fn suited_to(profile: &Profile) -> Self {
        match profile.layout {
            Layout::Image(_) => Self::for_images(profile),
            Layout::Table(_) => Self::for_table(profile),
        }
    }

    /// The same defaults, with those that another method needs.
    pub(super) fn for_method(self, method: MethodName) -> Self {
        let recipe = method.recipe();
        (recipe.defaults)(Self { method, bound: recipe.bound.unwrap_or(self.bound), ..self })
    }

    /// The same defaults, with those of the conditional inpainter.
    pub(super) fn for_inpainter(self) -> Self {
        // The residual blocks work on a grid of about 8 by 8.
        let channels: Vec<usize> = (0..self.channels.len().max(3)).map(|level| (8 << level).min(64)).collect();
        Self {
            steps: self.steps.clamp(1000, 4000),
            batch_size: 32,
            latent: 16,
            critic_hidden: channels.clone(),
            channels,
            hidden: vec![64],
            prior: PriorName::Normal,
            encoder: EncoderKind::Point,
            // Twice this does a little better, but now and then the lower levels die for good.
            learning_rate: 2e-3,
            averaging: 0.05,
            // The critic and the refinement quadruple the time of a step, and hardly change the errors.
            warmup: 0.9,
            autoencoder_weight: 10.0,
            adversarial_pace: 0.0,
            divergence_weight: 1.0,
            critic_weight: 1.0,
            cost_weight: 1e-4,
            sampler: SamplerName::Langevin,
            sampler_steps: 4,
            step_size: 5e-3,
            divergence: if self.method == MethodName::Aae { Divergence::JensenShannon } else { Divergence::Hinge },
            spectral_norm: true,
            ..self
        }
    }

    /// The same defaults, with those that follow from the other settings that were `chosen`.
    pub(super) fn following(self, chosen: &Self, layout: &Layout) -> Self {
        match (layout, chosen.encoder) {
            // With a latent for nearly every column, these would learn only to copy.
            (Layout::Table(slots), EncoderKind::Point | EncoderKind::Noisy) => {
                Self { latent: self.latent.min(slots.len().div_ceil(2).max(2)), ..self }
            }
            (Layout::Table(_), _) => self,
            (Layout::Image(_), _) => {
                let burn_in = self.burn_in.max(burn_in(chosen.latent));
                Self { burn_in, hole_weight: hole_weight(chosen.likelihood), ..self }
            }
        }
    }

    /// The same defaults, with an early stop if the `chosen` steps would pass over the images too often.
    pub(super) fn against_overfitting(self, chosen: &Self, profile: &Profile) -> Self {
        let is_autoencoder = matches!(profile.layout, Layout::Image(_)) && chosen.network != NetworkName::Unet;
        let is_long = chosen.steps * chosen.batch_size.min(profile.rows) > SAFE_PASSES * profile.rows;
        // The stop may come before the rate has wound down, so the weights are averaged.
        if is_autoencoder && is_long { Self { patience: 3, averaging: 0.1, ..self } } else { self }
    }

    /// The defaults for an inverse problem, and for Algorithm 1.
    pub fn for_inversion(latent: usize) -> Self {
        Self {
            steps: 2000,
            batch_size: 256,
            patience: 5,
            latent,
            prior_components: 32,
            learning_rate: 0.01,
            schedule: Schedule::Constant,
            betas: [0.5, 0.99],
            averaging: 0.1,
            critic_weight: 1.0,
            tether: 0.0,
            sampler: SamplerName::Hmc,
            chains: 1024,
            burn_in: 12,
            // In standardised latents, a narrow mode or a sharp edge is steep.
            lipschitz: 30.0,
            penalty_weight: 0.1,
            ..Self::any()
        }
    }

    /// The defaults for a regression on this many rows. The network and the batches are those of section K.6.
    pub fn for_regression(rows: usize) -> Self {
        let is_long = rows > 20_000;
        Self {
            steps: (250 * rows.isqrt()).clamp(2000, 30_000),
            batch_size: if is_long { 1000 } else { 100 },
            hidden: vec![if is_long { 100 } else { 50 }],
            learning_rate: 0.02,
            estimator: EstimatorName::Groups,
            ..Self::any().for_method(MethodName::Iwae)
        }
    }

    /// Names, types and ranges do not depend on the data, so any will do to check them.
    pub(super) fn any() -> Self {
        Self::suited_to(&Profile { rows: 1, layout: Layout::Image([1, 1, 2]), likelihood: LikelihoodName::Gaussian })
    }

    /// The settings for the posterior of the declared model, with chains long enough to show its shape.
    ///
    /// Their starts are not resampled. That could put them all in one mode, and the others would never be missed.
    pub(crate) fn for_evidence(&self) -> Self {
        let (burn_in, kept_steps) = (self.burn_in.max(16 + self.latent / 2), self.kept_steps.max(8 + self.latent / 2));
        Self {
            hole_weight: 1.0,
            tether: 0.0,
            chains: self.chains.max(4),
            candidates: 1,
            burn_in,
            kept_steps,
            ..self.clone()
        }
        .for_holes()
    }

    /// The settings for holes in images, whatever trained the model.
    ///
    /// The target is the declared model's posterior. The critic was fitted to whole images and would drag a looser
    /// posterior away, and a few steps of an inexact sampler would hardly leave the encoder's guess.
    pub(crate) fn for_holes(&self) -> Self {
        let (critic_weight, prior_weight, cost_weight) = (0.0, 1.0, self.hole_weight);
        let config = Self { critic_weight, prior_weight, cost_weight, temperature: 1.0, ..self.clone() };
        match self.sampler.recipe().nature {
            Nature::Exact => config,
            _ => {
                let (burn_in, kept_steps) = (self.burn_in.max(40), self.kept_steps.max(24));
                Self { sampler: SamplerName::Mala, step_size: 0.2, burn_in, kept_steps, ..config }
            }
        }
    }

    fn for_table(profile: &Profile) -> Self {
        let (rows, columns) = (profile.rows, profile.layout.cells());
        let (is_long, is_wide) = (rows > 20_000, columns > 100);
        Self {
            steps: (20 * rows.isqrt()).clamp(2000, 6000),
            refits: 8,
            validation: 0.05,
            widen_noise: false,
            // The steps between two validations are many passes over a short table.
            patience: if rows < 200 { 2 } else { 5 },
            latent: (columns / 4).clamp(12, 48).min(rows / 10).max(12).min(columns.max(2)),
            // With few rows for each column, a second layer only makes straight lines harder to learn.
            hidden: match rows / columns {
                _ if columns > 1000 || rows < 100 => vec![64],
                ..50 => vec![256],
                _ => vec![128, 128],
            },
            activation: ActivationName::LeakyRelu,
            components: if is_wide { 1 } else { 2 },
            // A run that may stop at any step cannot wind its rate down, so it averages its weights instead.
            schedule: Schedule::Constant,
            averaging: 0.1,
            // A row has too few cells to drown the prior, so its latents fill it.
            prior: PriorName::Normal,
            thinning: 0.25,
            warmup: 0.5,
            // Many columns pin the latents down, so one draw tells nearly as much as several.
            bound_draws: if is_wide { 1 } else { 4 },
            particles: if is_wide { 1 } else { 2 },
            critic_weight: 1.0,
            critic_hidden: vec![32, 32],
            // A row of a long table is seldom visited twice, so particles kept for it would only take memory.
            start: if is_long { Start::Encoder } else { Start::Buffer },
            chains: if is_long { 2 } else { 4 },
            candidates: 8,
            annealing_steps: 32,
            burn_in: if is_long { 4 } else { 16 },
            kept_steps: if is_long { 2 } else { 8 },
            ..Self::for_images(profile)
        }
    }

    fn for_images(profile: &Profile) -> Self {
        let Profile { rows, layout, likelihood } = profile;
        let [height, width, _] = layout.shape();
        let batch_size = 64;
        let latent = 4 * (layout.cells().isqrt() / 7).clamp(1, 16);
        // Halve the image until its longer side is under 8, doubling the channels as it shrinks.
        let halvings = (height.max(width) / (Blueprint::SHORTEST_HALVED - 2)).max(1).ilog2();
        Self {
            method: MethodName::Evia,
            seed: 0,
            steps: (100 * rows / batch_size).clamp(500, 10_000),
            batch_size,
            refits: 1,
            // Even a dozen images must spare one, or nothing would show that they are being learned by heart.
            validation: (250.0 / *rows as f64).round().clamp(5.0, 15.0) / 100.0,
            patience: 0,
            checkpoint_every: 500,
            engine: Engine::Fused,

            latent,
            network: NetworkName::Mirror,
            batch_norm: false,
            channels: (0..halvings).map(|level| (16 << level).min(128)).collect(),
            hidden: if halvings > 0 { vec![256] } else { vec![128, 128] },
            activation: ActivationName::Silu,
            leak: 0.2,
            encoder: EncoderKind::Gaussian,
            warp_pace: 0.03,
            flow_layers: 16,
            likelihood: *likelihood,
            hybrid_weight: 0.5,
            components: 2,
            least_noise: 0.03,
            widen_noise: true,
            prior: PriorName::Fitted,
            prior_components: 10,
            prior_radius: 3.0,
            prior_sd: 0.35,

            residual_blocks: 3,
            noise_channels: 2,
            latent_channels: 4,
            masks: Masks::Varied,

            learning_rate: 3e-3,
            widening: 6.0,
            schedule: Schedule::Cosine,
            betas: [0.9, 0.99],
            weight_decay: 0.01,
            gradient_clip: 3.0,
            averaging: 0.0,
            average_decay: 0.0,
            thinning: 0.0,
            warmup: 0.25,
            autoencoder_weight: 1.0,
            adversarial_pace: 0.0,

            bound: BoundName::Iwae,
            bound_draws: 1,
            bound_temperature: 100.0,
            estimator: EstimatorName::Average,
            groups: 2,
            smoothing: 0.3,
            phi: PhiName::Log,
            lower: -90.0,
            doubly_reparameterised: true,

            // A likelihood sharpens with the number of cells, and a critic of slope 1 could not move its particles.
            critic_weight: (layout.cells() as f64).sqrt().round(),
            prior_weight: 1.0,
            cost_weight: 1.0,
            tether: 1e-4,
            temperature: 1.0,
            hole_weight: hole_weight(*likelihood),

            sampler: SamplerName::Mala,
            leapfrog_steps: 4,
            relaxation: 0.5,
            // Gradients do more as further steps of training than as longer chains.
            particles: 1,
            sampler_steps: 2,
            step_size: 0.2,
            start: Start::Buffer,
            start_noise: 0.1,
            chains: 4,
            candidates: 1,
            burn_in: burn_in(latent),
            kept_steps: 24,
            generation_steps: 0,
            evidence_draws: 256,
            annealing_steps: 64,

            divergence_weight: 0.0,
            sinkhorn_blur: 0.1,
            sinkhorn_steps: 20,

            divergence: Divergence::W1,
            critic_hidden: vec![64, 64],
            critic_steps: 1,
            negatives: Negatives::Particles,
            penalty: Sides::OneSided,
            penalty_weight: 10.0,
            lipschitz: 1.0,
            spectral_norm: false,
        }
    }
}

fn burn_in(latent: usize) -> usize {
    16 + latent * 3 / 2
}

/// Errors in neighbouring grey levels go together, so a likelihood that takes them singly is overconfident.
fn hole_weight(likelihood: LikelihoodName) -> f64 {
    if likelihood == LikelihoodName::Levels { 0.25 } else { 1.0 }
}
