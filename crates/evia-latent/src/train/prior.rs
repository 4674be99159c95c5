//! A last step of training: a prior that fits where the data's latents ended up.
//!
//! Stretching the latent space, and the decoder to match, changes nothing but the prior's term. Beside the likelihood of
//! thousands of pixels that term hardly moves Adam, so the latents of photographs can fill a sliver of the prior, and a
//! draw from the rest of it decodes to noise. The best Gaussian has a closed form.

use evia_stats::{Fold, Gaussian};

use super::{Rows, first};
use crate::{Autoencoder, Key, Matrix, Noise, Prior, mean, to_points};

/// The most rows to which it is fitted, and on which it is tested.
const MOST: [usize; 2] = [4096, 512];
/// The nats for each latent that held-out rows must gain. Below that the samples look the same.
const CLEAR_GAIN: f32 = 0.01;
/// The rows that are encoded at once.
const CHUNK: usize = 64;

/// The Gaussian of a refit's training latents, if it explains its held-out rows clearly better than its prior does.
///
/// At most `affordable` rows are encoded for the fit.
pub(super) fn refitted(
    model: &Autoencoder,
    (data, member): (&dyn Rows, usize),
    fold: &Fold,
    affordable: usize,
    key: Key,
) -> Option<Prior> {
    let (held_out, training) = match fold.validation.is_empty() {
        true => fold.training.split_at(fold.training.len() / 5),
        false => (&fold.validation[..], &fold.training[..]),
    };
    if held_out.is_empty() {
        return None;
    }
    let latents = |rows: &[usize], most: usize| {
        let answer = |rows: &[usize]| {
            model.encoder.answer(&data.batch(member, rows), &mut Noise::new(rows.iter().map(|&row| key.at(row)), 1))
        };
        Matrix::cat(first(rows, most.min(affordable)).chunks(CHUNK).map(answer).collect(), 0)
    };
    let (training, held_out) = (latents(training, MOST[0]), latents(held_out, MOST[1]));
    // As if one more row had come from the standard normal, so that a few rows close off no direction.
    let floor = 1.0 / training.dims()[0] as f64;
    let fitted = Prior::Gaussian(Gaussian::from_principal_axes(&to_points(training), floor).rounded());
    let gain = mean(fitted.evaluate(held_out.clone()).0 - model.prior.evaluate(held_out).0);
    (gain > CLEAR_GAIN * model.encoder.latent as f32).then_some(fitted)
}
