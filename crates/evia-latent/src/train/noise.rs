//! A last step of training: noise as wide as the errors on new images.
//!
//! A network rebuilds a few hundred images better than it will any other, and the noise that it learns fits those. It would
//! be far too sure of a hole, and its evidence for a new image would be thousands of nats too low.

use evia_stats::{Fold, moments};

use super::{Rows, first};
use crate::density::Decoder;
use crate::{Autoencoder, Matrix, Observed, doubles};

/// The most rows of each kind whose errors are measured.
const MOST: usize = 256;
/// The least gap in the log of the squared errors that is worth closing.
const CLEAR_GAP: f64 = 0.1;
/// The widths that are tried.
const WIDTHS: usize = 16;

/// Widens the likelihood by up to the ratio of the errors on held-out rows to those on training rows, if it is clearly over 1.
///
/// At most `affordable` rows of each kind are measured.
pub(super) fn widen(model: &mut Autoencoder, (data, member): (&dyn Rows, usize), fold: &Fold, affordable: usize) {
    if model.decoder.log_scales.is_empty() {
        return;
    }
    let encode = |rows: &[usize]| {
        let observed = data.batch(member, rows);
        (model.encoder.mean_field(&observed).mean, observed)
    };
    // In logs, one odd image cannot speak for the rest.
    let log_errors = |(z, observed): &(Matrix, Observed)| {
        let squares = model.squared_errors(observed, z.clone()) / observed.known().sum_dim(1);
        doubles(squares.log()).into_iter().filter(|it| it.is_finite())
    };
    let [held_out, training] =
        [&fold.validation, &fold.training].map(|rows| first(rows, MOST.min(affordable)).chunks(64));
    let batches = Vec::from_iter(held_out.map(encode));
    let held_out = Vec::from_iter(batches.iter().flat_map(log_errors));
    let training = Vec::from_iter(training.flat_map(|rows| log_errors(&encode(rows))));
    let ([own, own_spread], [usual, spread]) = (moments(held_out.iter().copied()), moments(training.into_iter()));
    let (gap, chance) = (own - usual, 2.0 * spread.max(own_spread) / (held_out.len() as f64).sqrt());
    if gap > CLEAR_GAP.max(chance) {
        model.decoder.log_scales = likeliest(&model.decoder, batches, gap as f32 / 2.0);
    }
}

/// The log scales that suit these latents and images best, each raised by at most `greatest`.
///
/// In a short run the noise has not yet narrowed to the training errors, so the whole ratio would overshoot.
fn likeliest(decoder: &Decoder, mut batches: Vec<(Matrix, Observed)>, greatest: f32) -> Vec<f32> {
    batches.iter_mut().for_each(|(z, _)| *z = decoder.network.forward(z.clone()));
    let tried = (0..=WIDTHS).map(|width| {
        let mut head = decoder.likelihood_only();
        head.log_scales.iter_mut().for_each(|it| *it += greatest * width as f32 / WIDTHS as f32);
        let fit = |(output, batch): &(Matrix, Observed)| doubles(head.given(batch, 1).log_likelihood(output.clone()));
        (batches.iter().flat_map(fit).sum::<f64>(), head.log_scales)
    });
    tried.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some are tried").1
}
