//! The defaults for a given data set or job.

use super::{Config, Layout, LikelihoodName, MethodName, ResidualKind, SamplerName};
use crate::density::PriorName;
use crate::divergence::Divergence;
use crate::encoder::EncoderKind;
use crate::method::Start;
use crate::net::{ActivationName, Architecture, Schedule};
use crate::train::SplitSettings;

/// Held-out images fit best after about 30 epochs, for hundreds of images or thousands. Up to this, little is lost.
const SAFE_EPOCHS: usize = 64;

/// What the defaults depend on.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The number of rows or images.
    pub rows: usize,
    /// The shape of a row or an image.
    pub layout: Layout,
    /// The likelihood that suits the values.
    pub likelihood: LikelihoodName,
}

impl SplitSettings {
    /// The default for this many images. Even a dozen must spare one, or nothing would show that they are overfitted.
    pub fn for_images(rows: usize) -> Self {
        Self { refits: 1, validation: (250.0 / rows as f64).round().clamp(5.0, 15.0) / 100.0 }
    }
}

impl Config {
    /// The defaults for some data.
    pub fn suited_to(Profile { rows, layout, likelihood }: &Profile) -> Self {
        let mut config = Self::default();
        config.model.likelihood.name = *likelihood;
        match layout {
            Layout::Image(shape) => config.adapt_to_images(*rows, *shape),
            Layout::Table(slots) => config.adapt_to_table(*rows, slots.len()),
        }
        config
    }

    fn adapt_to_table(&mut self, rows: usize, columns: usize) {
        let Self { method, optimiser, model, posterior, .. } = self;
        let (is_long, is_wide) = (rows > 20_000, columns > 100);
        // The steps between two validations are many epochs of a short table.
        (self.patience, self.thinning, self.split.refits) = (if rows < 200 { 2 } else { 5 }, 0.25, 8);
        optimiser.steps = (20 * rows.isqrt()).clamp(2000, 6000);
        // A run that may stop at any step cannot decay its learning rate, so it averages its weights instead.
        (optimiser.schedule, optimiser.averaging, method.warmup) = (Schedule::Constant, 0.1, 0.5);
        model.network.latent = (columns / 4).clamp(12, 48).min(rows / 10).max(12).min(columns.max(2));
        // With few rows for each column, a second layer only makes straight lines harder to learn.
        model.network.hidden = match rows / columns {
            _ if columns > 1000 || rows < 100 => vec![64],
            ..50 => vec![256],
            _ => vec![128, 128],
        };
        (model.network.activation, model.critic.critic_hidden) = (ActivationName::LeakyRelu, vec![32, 32]);
        // Many columns pin the latents down, so one draw tells nearly as much as several.
        [model.likelihood.components, method.bound.bound_draws, posterior.sampler.particles] =
            if is_wide { [1, 1, 1] } else { [2, 4, 2] };
        // A row of a long table is seldom visited twice, so particles kept for it would only take memory.
        method.start = if is_long { Start::Encoder } else { Start::Buffer };
        [posterior.chains, posterior.burn_in, posterior.kept_steps] = if is_long { [2, 4, 2] } else { [4, 16, 8] };
        (posterior.candidates, posterior.annealing_steps) = (8, 32);
        self.residual.residual = ResidualKind::Correlated;
        self.residual.residual_rows = (600_000 / columns).clamp(500, 50_000);
        self.residual.trees = if rows > 3000 { 32 } else { 64 };
    }

    fn adapt_to_images(&mut self, rows: usize, [height, width, depth]: [usize; 3]) {
        let Self { optimiser, model, posterior, .. } = self;
        let cells = height * width * depth;
        self.split = SplitSettings::for_images(rows);
        optimiser.steps = (100 * rows / optimiser.batch_size).clamp(500, 10_000);
        model.network.latent = 4 * (cells.isqrt() / 7).clamp(1, 16);
        // Halve the image until its longer side is under 8, doubling the channels as it shrinks.
        let halvings = (height.max(width) / (Architecture::MIN_HALVED_SIZE - 2)).max(1).ilog2();
        model.network.channels = (0..halvings).map(|level| (16 << level).min(128)).collect();
        model.network.hidden = if halvings > 0 { vec![256] } else { vec![128, 128] };
        // Thousands of pixels drown the prior's term, so the latents need not fill it.
        (model.prior.name, model.likelihood.widen_noise) = (PriorName::Fitted, true);
        // A likelihood sharpens with the number of pixels, and a 1-Lipschitz critic could not move its particles.
        posterior.target.critic_weight = (cells as f64).sqrt().round();
        posterior.burn_in = burn_in(model.network.latent);
        posterior.hole_weight = hole_weight(model.likelihood.name);
    }

    /// Brings in the defaults of a method.
    pub(super) fn adapt_to_method(&mut self, name: MethodName) {
        self.method.name = name;
        name.recipe().bound.into_iter().for_each(|bound| self.method.bound.follow(bound));
        (name.recipe().defaults)(&mut self.method, &mut self.model, &mut self.posterior);
    }

    /// Brings in the defaults of the conditional inpainter.
    pub(super) fn adapt_to_inpainter(&mut self) {
        let Self { method, optimiser, model, posterior, .. } = self;
        // The residual blocks work on a grid of about 8 by 8.
        model.network.channels = (0..model.network.channels.len().max(3)).map(|level| (8 << level).min(64)).collect();
        (model.network.latent, model.network.hidden) = (16, vec![64]);
        (model.prior.name, model.encoder.kind) = (PriorName::Normal, EncoderKind::Point);
        (model.critic.critic_hidden, model.critic.spectral_norm) = (model.network.channels.clone(), true);
        model.critic.divergence =
            if method.name == MethodName::Aae { Divergence::JensenShannon } else { Divergence::Hinge };
        (optimiser.steps, optimiser.batch_size, optimiser.averaging) = (optimiser.steps.clamp(1000, 4000), 32, 0.05);
        // Twice this does a little better, but now and then the lower levels die for good.
        optimiser.learning_rate = 2e-3;
        // The critic and the refinement quadruple the time of a step, and hardly change the errors.
        method.warmup = 0.9;
        (method.autoencoder_weight, method.adversarial_pace, method.divergence_weight) = (10.0, 0.0, 1.0);
        (posterior.target.critic_weight, posterior.target.cost_weight) = (1.0, 1e-4);
        posterior.sampler.name = SamplerName::Langevin;
        (posterior.sampler.sampler_steps, posterior.sampler.step_size) = (4, 5e-3);
    }

    /// Brings in the defaults that depend on other settings, as the user has `chosen` those.
    pub(super) fn adapt_to_choices(&mut self, chosen: &Self, Profile { rows, layout, .. }: &Profile, may_stop: bool) {
        if let Layout::Table(slots) = layout {
            // With a latent for nearly every column, a point encoder would learn only to copy.
            if matches!(chosen.model.encoder.kind, EncoderKind::Point | EncoderKind::Noisy) {
                self.model.network.latent = self.model.network.latent.min(slots.len().div_ceil(2).max(2));
            }
            return;
        }
        self.posterior.burn_in = self.posterior.burn_in.max(burn_in(chosen.model.network.latent));
        self.posterior.hole_weight = hole_weight(chosen.model.likelihood.name);
        let is_long = chosen.optimiser.steps * chosen.optimiser.batch_size.min(*rows) > SAFE_EPOCHS * rows;
        // Early stopping may come before the learning rate has decayed, so the weights are averaged.
        if may_stop && is_long && !chosen.is_inpainter() {
            (self.patience, self.optimiser.averaging) = (3, 0.1);
        }
    }
}

fn burn_in(latent: usize) -> usize {
    16 + latent * 3 / 2
}

/// Errors in neighbouring grey levels are correlated, so a likelihood that treats them as independent is overconfident.
fn hole_weight(likelihood: LikelihoodName) -> f64 {
    if likelihood == LikelihoodName::Levels { 0.25 } else { 1.0 }
}
