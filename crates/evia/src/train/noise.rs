//! A last step of training: noise as wide as the errors on new images.
//!
//! A network rebuilds a few hundred images better than it will any other, and the noise that it learns fits those. It would
//! be far too sure of a hole, and its evidence for a new image would be thousands of nats too low.

use super::{Rows, Split};
use crate::density::{Decoder, Observed};
use crate::model::Model;
use crate::stats::moments;
use crate::tensor::{Matrix, doubles};

/// The most rows of each kind whose errors are measured.
const MOST: usize = 256;
/// The least gap in the log of the squared errors that is worth closing.
const CLEAR_GAP: f64 = 0.1;
/// The widths that are tried.
const WIDTHS: usize = 16;

/// Widens the likelihood by up to the ratio of the errors on held-out rows to those on training rows, if it is clearly over 1.
///
/// At most `affordable` rows of each kind are measured.
pub(super) fn widen(model: &mut Model, (data, refit): (&dyn Rows, usize), split: &Split, affordable: usize) {
    if model.decoder.log_scales.is_empty() {
        return;
    }
    // In logs, one odd image cannot speak for the rest.
    let log_errors = |rows: &[usize]| {
        let observed = data.batch(refit, rows);
        let squares = model.squared_errors(&observed, model.encoder.guess(&observed).mean);
        doubles((squares / observed.known().sum_dim(1)).log())
    };
    let measured = [&split.validation, &split.training].map(|rows| &rows[..rows.len().min(MOST).min(affordable)]);
    let [held_out, training] =
        measured.map(|rows| Vec::from_iter(rows.chunks(64).flat_map(log_errors).filter(|it| it.is_finite())));
    let ([own, own_spread], [usual, spread]) = (moments(held_out.iter().copied()), moments(training.into_iter()));
    let (gap, chance) = (own - usual, 2.0 * spread.max(own_spread) / (held_out.len() as f64).sqrt());
    if gap > CLEAR_GAP.max(chance) {
        let batches = Vec::from_iter(measured[0].chunks(64).map(|rows| data.batch(refit, rows)));
        model.decoder = likeliest(model, &batches, gap as f32 / 2.0);
    }
}

/// The decoder that suits these batches best, with its log scales raised by at most `greatest`.
///
/// In a short run the noise has not yet narrowed to the training errors, so the whole ratio would overshoot.
fn likeliest(model: &Model, batches: &[Observed], greatest: f32) -> Decoder {
    let latents = Vec::from_iter(batches.iter().map(|batch| model.encoder.guess(batch).mean));
    let tried = (0..=WIDTHS).map(|width| {
        let mut decoder = model.decoder.clone();
        decoder.log_scales.iter_mut().for_each(|it| *it += greatest * width as f32 / WIDTHS as f32);
        let fit = |(batch, z): (_, &Matrix)| doubles(decoder.given(batch, 1).log_likelihood(z.clone()));
        (batches.iter().zip(&latents).flat_map(fit).sum::<f64>(), decoder)
    });
    tried.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some are tried").1
}
