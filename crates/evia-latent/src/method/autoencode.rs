//! The plain autoencoder's loss: a negative evidence bound, or the transport cost for a point encoder.

use super::{BoundName, Estimator, Metrics, Optimisers, Step, mismatch};
use crate::bound::Factor;
use crate::density::DecoderGradients;
use crate::encoder::{Draws, Encoded, Family};
use crate::{Autoencoder, Matrix, Result, doubles, matrix, mean};

/// A loss, in the forms that the encoder's and the decoder's updates need.
pub struct Loss {
    /// Terms whose sum has the loss's gradient in the encoder's weights.
    pub encoder: Matrix,
    /// The loss's gradients in the decoder.
    pub decoder: DecoderGradients,
    /// The mean of -log p(x | z) over the draws.
    pub cost: f32,
}

/// `weight` times the mean loss of the batch, given the output of an encoder whose gradients are tracked.
pub fn loss(model: &Autoencoder, encoded: &Encoded, estimator: &mut Estimator, weight: f32, step: &Step) -> Loss {
    if model.encoder.is_point() {
        return transport(model, encoded, weight, step).0;
    }
    let (config, per_row) = (step.config, -weight / step.slots().len() as f32);
    let copies = config.method.bound.draws_per_row();
    let likelihood = model.decoder.given(step.observed, copies);
    let Draws { z, log_density, score } = encoded.draw(copies, &mut step.noise("bound", copies));
    let (log_prior, prior_gradient) = model.prior.evaluate(z.clone().inner());
    let log_ratio = log_prior - log_density.clone().inner();

    let weights = |factors: &[Factor]| matrix(factors.iter().map(|it| per_row * it.coefficient as f32).collect(), 1);
    let mut factors = Vec::new();
    let mut weigh = |log_likelihood: Matrix| {
        factors = estimator.local_factors(step, doubles(log_likelihood + log_ratio.clone()));
        weights(&factors)
    };
    let decoder = match (config.method.bound.name, copies) {
        // These factors do not depend on the log weights, which saves a forward pass.
        (BoundName::Elbo, _) | (BoundName::Iwae | BoundName::Renyi, 1) => {
            likelihood.gradients(z.clone().inner(), weigh(log_ratio.zeros_like()))
        }
        _ => likelihood.gradients_by(z.clone().inner(), &mut weigh),
    };
    let (weights, paths) = (weights(&factors), matrix(factors.iter().map(|it| it.path as f32).collect(), 1));
    let z_gradient = decoder.latents.clone() + prior_gradient * weights.clone();
    // Under batch normalisation a draw's latents move the others' weights too, and factors for each would be wrong.
    let is_separable = !config.model.network.batch_norm || config.method.bound.name == BoundName::Elbo;
    let encoder = match score.filter(|_| config.method.bound.doubly_reparameterised && is_separable) {
        Some(score) => z * ((z_gradient - score * weights) * paths),
        None => (z * z_gradient).sum_dim(1) - log_density * weights,
    };
    Loss { encoder, cost: -mean(decoder.log_likelihood.clone()), decoder }
}

/// `weight` times Eq. 2, at the encoder's latents: the mean of -log p(x | z), and any divergence that the settings add.
///
/// Returns those latents too, and the divergence unless a critic measures it.
pub fn transport(model: &Autoencoder, encoded: &Encoded, weight: f32, step: &Step) -> (Loss, Matrix, Option<f32>) {
    let (config, rows, z) = (step.config, step.slots().len(), encoded.answer(|| step.noise("answer", 1)));
    let (likelihood, latents) = (model.decoder.given(step.observed, 1), z.clone().inner());
    let decoder = likelihood.gradients(latents.clone(), matrix(vec![-weight / rows as f32; rows], 1));
    let (mut z_gradient, mut distance) = (decoder.latents.clone(), None);
    let has_divergence = model.critic.is_some() || config.method.name.recipe().distance.is_some();
    if config.method.divergence_weight > 0.0 && !step.warming && has_divergence {
        let prior_draws = model.prior.draw(&mut step.noise("prior", 1));
        let divergence = mismatch(config.method, model.critic.as_ref(), &latents, &prior_draws);
        z_gradient = z_gradient + divergence.gradient * (weight * config.method.divergence_weight as f32);
        distance = model.critic.is_none().then_some(divergence.value);
    }
    (Loss { encoder: z * z_gradient, cost: -mean(decoder.log_likelihood.clone()), decoder }, latents, distance)
}

/// One update of the encoder and the decoder on the loss that `build` makes from the encoder's output.
pub fn descend(
    model: &mut Autoencoder,
    optimisers: &mut Optimisers,
    step: &Step,
    build: impl FnOnce(&Autoencoder, &Encoded) -> Loss,
) -> Result<Metrics> {
    let encoder = model.encoder.tracked();
    let loss = build(model, &encoder.encode(step.observed));
    let mut gradients = loss.encoder.sum().backward();
    if let (Family::Implicit(tracked), Family::Implicit(own)) = (&encoder.family, &mut model.encoder.family) {
        optimisers.warp(&mut own.warp, &tracked.warp.gradient(&mut gradients), step)?;
    }
    let gradient = encoder.network.gradient(&mut gradients);
    drop(encoder);
    optimisers.encoder(&mut model.encoder.network, &gradient, step)?;
    optimisers.decoder(&mut model.decoder, &loss.decoder, step)?;
    Ok(vec![("cost", loss.cost)])
}

/// One update on the plain autoencoder's loss.
pub fn update(
    model: &mut Autoencoder,
    optimisers: &mut Optimisers,
    estimator: &mut Estimator,
    step: &Step,
) -> Result<Metrics> {
    descend(model, optimisers, step, |model, encoded| loss(model, encoded, estimator, 1.0, step))
}
