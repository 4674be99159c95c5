//! An optimiser for each part of a model, on the run's schedule.

use super::{CriticOptimiser, Step, StepSettings};
use crate::density::{Decoder, DecoderGradients};
use crate::encoder::Family;
use crate::net::{Adam, AdamSettings};
use crate::{Autoencoder, Error, Network, Result, Visitor};

/// A likelihood's scales have far to go and few values to do it with, so they learn this much faster.
const SCALE_RATE_FACTOR: f32 = 5.0;
/// Without a floor, a constant column would drive its scale to zero.
const MIN_LOG_SCALE: f32 = -6.0;

#[derive(Debug)]
pub struct Optimisers {
    encoder: Adam,
    warp: Adam,
    decoder: Adam,
    scales: Adam,
    /// The critic, or an implicit encoder's density ratio.
    critic: CriticOptimiser,
    /// The encoder again, for the adversarial step, whose gradient is far smaller than the cost's.
    adversary: Adam,
}

impl Optimisers {
    pub fn new(model: &Autoencoder, config: StepSettings) -> Self {
        let encoder = model.encoder.network.weight_count();
        let (warp, critic) = match &model.encoder.family {
            Family::Implicit(implicit) => (implicit.warp.weight_count(), Some(&implicit.ratio)),
            _ => (0, model.critic.as_ref()),
        };
        Self {
            encoder: Adam::new(encoder),
            warp: Adam::new(warp),
            adversary: Adam::new(if config.method.adversarial_pace > 0.0 { encoder } else { 0 }),
            decoder: Adam::new(model.decoder.network.weight_count()),
            scales: Adam::new(model.decoder.log_scales.len()),
            critic: CriticOptimiser::new(critic.map(|critic| &critic.network), &config.model.critic),
        }
    }

    pub fn encoder(&mut self, network: &mut Network, gradient: &[f32], step: &Step) -> Result<()> {
        Error::diverged_unless(descend(network, &mut self.encoder, gradient, step.adam(), step), "encoder", step.index)
    }

    /// Updates an implicit encoder's warp.
    pub fn warp(&mut self, network: &mut Network, gradient: &[f32], step: &Step) -> Result<()> {
        // A warp that outruns its density ratio learns to fool it, and squeezes the posterior flat.
        let settings = step.adam();
        let settings = AdamSettings { rate: step.config.model.encoder.warp_pace as f32 * settings.rate, ..settings };
        Error::diverged_unless(descend(network, &mut self.warp, gradient, settings, step), "encoder", step.index)
    }

    /// Updates the decoder and its likelihood's scales.
    pub fn decoder(&mut self, decoder: &mut Decoder, gradients: &DecoderGradients, step: &Step) -> Result<()> {
        let settings = step.adam();
        let moved = descend(&mut decoder.network, &mut self.decoder, &gradients.weights, settings, step);
        let faster = AdamSettings { rate: SCALE_RATE_FACTOR * settings.rate, weight_decay: 0.0, ..settings };
        let scaled = self.scales.step(&mut decoder.log_scales, &step.pooled(&gradients.log_scales), faster);
        decoder.log_scales.iter_mut().for_each(|log_scale| *log_scale = log_scale.max(MIN_LOG_SCALE));
        Error::diverged_unless(moved && scaled, "decoder", step.index)
    }

    pub fn critic(&mut self, network: &mut Network, gradient: &[f32], step: &Step) -> Result<()> {
        Error::diverged_unless(self.critic.step(network, &step.pooled(gradient), step.adam()), "critic", step.index)
    }

    /// Updates the encoder on the adversarial loss.
    pub fn adversary(&mut self, network: &mut Network, gradient: &[f32], step: &Step) -> Result<()> {
        let settings = step.adam();
        let settings = AdamSettings { rate: step.config.method.adversarial_pace as f32 * settings.rate, ..settings };
        Error::diverged_unless(descend(network, &mut self.adversary, gradient, settings, step), "encoder", step.index)
    }

    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.encoder.visit("adam.encoder", visitor);
        self.warp.visit("adam.warp", visitor);
        self.decoder.visit("adam.decoder", visitor);
        self.scales.visit("adam.likelihood", visitor);
        self.critic.visit(visitor);
        self.adversary.visit("adam.adversary", visitor);
    }
}

/// One step of Adam, on the gradient averaged over the ranks. Returns false if the gradient is not finite.
fn descend(network: &mut Network, adam: &mut Adam, gradient: &[f32], settings: AdamSettings, step: &Step) -> bool {
    network.change_statistics(|own| step.pooled(&own).into());
    network.update(|weights| adam.step(weights, &step.pooled(gradient), settings))
}
