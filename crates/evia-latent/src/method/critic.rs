//! The critic's update, and the encoder's adversarial update against the critic.

use super::{Metrics, Optimisers, Step};
use crate::divergence::{CriticSettings, Spectral};
use crate::net::{Adam, AdamSettings};
use crate::{Autoencoder, Matrix, Network, Result, Visitor};

/// A gradient of the last bias that is smaller than this is rounding error.
const ROUNDING: f32 = 1e-6;

/// Adam for a critic, on the free weights if it is spectrally normalised.
#[derive(Debug)]
pub struct CriticOptimiser {
    adam: Adam,
    spectral: Option<Spectral>,
}

impl CriticOptimiser {
    /// A fresh optimiser, which has nothing to do if there is no network.
    pub fn new(network: Option<&Network>, config: &CriticSettings) -> Self {
        let spectral = network.filter(|_| config.spectral_norm);
        Self {
            adam: Adam::new(network.map_or(0, Network::weight_count)),
            spectral: spectral.map(|network| Spectral::new(&mut network.clone(), config.lipschitz as f32)),
        }
    }

    /// Moves the critic against a loss's gradient. Returns false if that is not finite.
    #[must_use]
    pub fn step(&mut self, network: &mut Network, gradient: &[f32], mut settings: AdamSettings) -> bool {
        // With much momentum, the critic and the particles chase each other in ever wider circles.
        settings.betas[0] = settings.betas[0].min(0.5);
        // In the last bias the two phases often cancel, and Adam would scale what rounding leaves up to a full step.
        let gradient = &mut gradient.to_vec()[..];
        gradient.last_mut().into_iter().filter(|it| it.abs() < ROUNDING).for_each(|it| *it = 0.0);
        let mut descend = |weights: &mut [f32], gradient: &[f32]| self.adam.step(weights, gradient, settings);
        match &mut self.spectral {
            Some(spectral) => spectral.update(network, gradient, descend),
            None => network.update(|weights| descend(weights, gradient)),
        }
    }

    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        self.adam.visit("adam.critic", visitor);
        self.spectral.iter_mut().for_each(|spectral| spectral.visit("spectral", visitor));
    }
}

/// Updates the critic by Eq. 16 or Eq. 32, with equally many `negatives` for each row.
pub fn update(model: &mut Autoencoder, optimisers: &mut Optimisers, negatives: Matrix, step: &Step) -> Result<Metrics> {
    let Some(critic) = &mut model.critic else { return Ok(Vec::new()) };
    let config = &step.config.model.critic;
    let noise = &mut step.noise("critic", negatives.dims()[0] / step.slots().len());
    let mut metrics = Vec::new();
    for _ in 0..config.critic_steps {
        let loss = critic.loss(model.prior.draw(noise), negatives.clone(), config.gradient_penalty(), noise);
        optimisers.critic(&mut critic.network, &loss.gradient, step)?;
        metrics = vec![("critic_gap", loss.gap), ("critic_penalty", loss.penalty)];
    }
    Ok(metrics)
}

/// Section B.1's adversarial step: the encoder ascends the critic's score.
pub fn adversarial_update(model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<()> {
    let Some(critic) = model.critic.as_ref().filter(|_| step.config.method.adversarial_pace > 0.0) else {
        return Ok(());
    };
    let encoder = model.encoder.tracked();
    let scores = critic.network.forward(encoder.answer(step.observed, &mut step.noise("adversary", 1)));
    let gradient = encoder.network.gradient(&mut (-scores.mean()).backward());
    drop(encoder);
    optimisers.adversary(&mut model.encoder.network, &gradient, step)
}
