//! A last step of training: a prior that fits where the data's latents ended up.
//!
//! Stretching the latent space, and the decoder to match, changes nothing but the prior's term. Beside the likelihood
//! of thousands of pixels that term hardly moves Adam, so the latents of photographs can fill a sliver of the prior,
//! and a draw from the rest of it decodes to noise. The best Gaussian has a closed form.

use evia_stats::Gaussian;

use super::{Member, first};
use crate::{Autoencoder, Matrix, Noise, Prior, mean, to_points};

const MAX_TRAINING_ROWS: usize = 4096;
const MAX_HELD_OUT_ROWS: usize = 512;
/// The nats for each latent that held-out rows must gain. Below that the samples look the same.
const MIN_GAIN: f32 = 0.01;
/// The rows that are encoded at once.
const CHUNK: usize = 64;

/// The Gaussian of a member's training latents, if it explains its held-out rows clearly better than its prior does.
///
/// At most `max_rows` rows are encoded for the fit.
pub(super) fn refitted(model: &Autoencoder, member: &Member, max_rows: usize) -> Option<Prior> {
    let fold = &member.fold;
    let (held_out, training) = match fold.validation.is_empty() {
        true => fold.training.split_at(fold.training.len() / 5),
        false => (&fold.validation[..], &fold.training[..]),
    };
    if held_out.is_empty() {
        return None;
    }
    let key = member.key.with("fitted prior");
    let encode = |rows: &[usize]| {
        model.encoder.answer(&member.observed(rows), &mut Noise::new(rows.iter().map(|&row| key.at(row)), 1))
    };
    let latents = |rows: &[usize]| Matrix::cat(first(rows, max_rows).chunks(CHUNK).map(encode).collect(), 0);
    let training = latents(first(training, MAX_TRAINING_ROWS));
    let held_out = latents(first(held_out, MAX_HELD_OUT_ROWS));
    // As if one more row had come from the standard normal, so that a few rows close off no direction.
    let floor = 1.0 / training.dims()[0] as f64;
    let fitted = Prior::Gaussian(Gaussian::from_principal_axes(&to_points(training), floor).rounded());
    let gain = mean(fitted.evaluate(held_out.clone()).0 - model.prior.evaluate(held_out).0);
    (gain > MIN_GAIN * model.encoder.latent as f32).then_some(fitted)
}
