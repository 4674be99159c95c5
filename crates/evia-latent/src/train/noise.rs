//! A last step of training: widening the likelihood's noise to match the errors on held-out images.
//!
//! A network overfits a few hundred images, and the noise that it learns fits their errors. It would be overconfident
//! when inpainting, and its evidence for a new image would be thousands of nats too low.

use evia_stats::moments;

use super::{Member, first};
use crate::density::Decoder;
use crate::{Autoencoder, Matrix, Observed, doubles};

/// The most rows of each kind whose errors are measured.
const MAX_ROWS: usize = 256;
/// The least gap in the log of the squared errors that is worth closing.
const MIN_GAP: f64 = 0.1;
/// The widths that are tried.
const WIDTHS: usize = 16;

/// Widens the likelihood by up to the ratio of held-out errors to training errors, if that is clearly above 1.
///
/// At most `max_rows` rows of each kind are measured.
pub(super) fn widen(model: &mut Autoencoder, member: &Member, max_rows: usize) {
    if model.decoder.log_scales.is_empty() {
        return;
    }
    let encode = |rows: &[usize]| {
        let observed = member.observed(rows);
        (model.encoder.mean_field(&observed).mean, observed)
    };
    // On a log scale, one outlier cannot dominate the mean.
    let log_errors = |(z, observed): &(Matrix, Observed)| {
        let squares = model.squared_errors(observed, z.clone()) / observed.known().sum_dim(1);
        doubles(squares.log()).into_iter().filter(|it| it.is_finite())
    };
    let chunks = |rows| first(rows, MAX_ROWS.min(max_rows)).chunks(64);
    let batches = Vec::from_iter(chunks(&member.fold.validation).map(encode));
    let held_out = Vec::from_iter(batches.iter().flat_map(log_errors));
    let training = Vec::from_iter(chunks(&member.fold.training).flat_map(|rows| log_errors(&encode(rows))));
    let [held_out_mean, held_out_sd] = moments(held_out.iter().copied());
    let [training_mean, training_sd] = moments(training.into_iter());
    let gap = held_out_mean - training_mean;
    let margin = 2.0 * training_sd.max(held_out_sd) / (held_out.len() as f64).sqrt();
    if gap > MIN_GAP.max(margin) {
        model.decoder.log_scales = likeliest(&model.decoder, batches, gap as f32 / 2.0);
    }
}

/// The log scales of maximum likelihood for these latents and images, each raised by at most `max_rise`.
///
/// In a short run the noise has not yet narrowed to the training errors, so the whole ratio would overshoot.
fn likeliest(decoder: &Decoder, mut batches: Vec<(Matrix, Observed)>, max_rise: f32) -> Vec<f32> {
    batches.iter_mut().for_each(|(z, _)| *z = decoder.network.forward(z.clone()));
    let tried = (0..=WIDTHS).map(|width| {
        let mut head = decoder.likelihood_only();
        head.log_scales.iter_mut().for_each(|it| *it += max_rise * width as f32 / WIDTHS as f32);
        let fit = |(output, batch): &(Matrix, Observed)| doubles(head.given(batch, 1).log_likelihood(output.clone()));
        (batches.iter().flat_map(fit).sum::<f64>(), head.log_scales)
    });
    tried.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some are tried").1
}
