//! The plain autoencoder's loss: the negative evidence bound, or the cost alone for a point encoder.

use super::{Metrics, Optimisers, Step};
use crate::Result;
use crate::density::DecoderGradients;
use crate::model::{Guess, Model};
use crate::posterior::Importance;
use crate::tensor::{Matrix, matrix, mean};

/// A loss, as the two networks need it.
pub(super) struct Loss {
    /// Terms whose sum has the loss's gradient in the encoder's weights.
    pub encoder: Matrix,
    /// The loss's gradients in the decoder.
    pub decoder: DecoderGradients,
    /// The mean of -log p(x | z) over the rows.
    pub cost: f32,
}

/// `weight` times the mean loss of the batch, given the tracked encoder's `guess`.
pub(super) fn loss(model: &Model, guess: &Guess, weight: f32, step: &Step) -> Loss {
    let rows = step.rows.len();
    let per_row = -weight / rows as f32;
    if model.encoder.point_spread.is_some() {
        let likelihood = model.decoder.given(step.observed, 1);
        let decoder = likelihood.gradients(guess.mean.clone().inner(), matrix(vec![per_row; rows], 1));
        let (encoder, cost) = (guess.mean.clone() * decoder.latents.clone(), -mean(decoder.log_likelihood.clone()));
        return Loss { encoder, decoder, cost };
    }
    let copies = step.config.bound_draws;
    let likelihood = model.decoder.given(step.observed, copies);
    let draws = Importance::draw(guess, &model.prior, copies, &mut step.noise("bound", copies));
    let z = draws.z.clone().inner();
    let shares = match copies {
        1 => matrix(vec![1.0; rows], 1),
        _ => draws.weigh(likelihood.log_likelihood(z.clone())).1,
    };
    let decoder = likelihood.gradients(z, shares.clone() * per_row);
    // The doubly reparameterised gradient (Tucker et al., 2019): the path derivative, with each share squared.
    let pull = (decoder.latents.clone() + draws.ratio_gradient * (shares.clone() * per_row)) * shares.clone();
    let cost = -mean(decoder.log_likelihood.clone() * shares) * copies as f32;
    Loss { encoder: draws.z * pull, decoder, cost }
}

/// One update of the encoder and the decoder on the loss that `build` makes from the encoder's guess.
pub(super) fn descend(
    model: &mut Model,
    optimisers: &mut Optimisers,
    step: &Step,
    build: impl FnOnce(&Model, &Guess) -> Loss,
) -> Result<Metrics> {
    let encoder = model.encoder.tracked();
    let loss = build(model, &encoder.guess(step.observed));
    let gradient = encoder.network.gradient(&mut loss.encoder.sum().backward());
    drop(encoder);
    optimisers.encoder(&mut model.encoder.network, &gradient, step)?;
    optimisers.decoder(&mut model.decoder, &loss.decoder, step)?;
    Ok(vec![("cost", loss.cost)])
}

/// One update on the plain autoencoder's loss.
pub(super) fn update(model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
    descend(model, optimisers, step, |model, guess| loss(model, guess, 1.0, step))
}
