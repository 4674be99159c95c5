//! How well a model fits some rows, and when a poor fit means that training has diverged.

use evia_stats::quantile;
use serde::{Deserialize, Serialize};

use super::{Config, Member};
use crate::encoder::Family;
use crate::inpainter::Inpainter;
use crate::posterior::Importance;
use crate::{Autoencoder, Error, Noise, Result, distributed, values};

/// A model's fit, through its encoder alone. The same rows always get the same noise.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Fit {
    /// The mean negative evidence bound of a row, or its cost if the encoder gives points.
    pub loss: f32,
    /// The mean squared error of a cell, decoded from the encoder's mean.
    pub squared_error: f32,
    /// The mean loss without the worst tenth of the rows, or the worst of a few.
    pub(super) trimmed: f32,
    /// The upper quartile of the loss for each cell, which a few outliers cannot move.
    /// Short rows are noisy, so they count as longer.
    typical: f32,
}

impl Fit {
    pub(super) fn mean(fits: Vec<Self>) -> Self {
        let mean = |of: fn(&Self) -> f32| fits.iter().map(of).sum::<f32>() / fits.len() as f32;
        distributed::broadcast(Self {
            loss: mean(|it| it.loss),
            squared_error: mean(|it| it.squared_error),
            trimmed: mean(|it| it.trimmed),
            typical: mean(|it| it.typical),
        })
    }

    pub(super) fn of(model: &Autoencoder, member: &Member, rows: &[usize]) -> Self {
        let (mut losses, mut errors, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for rows in rows.chunks(64) {
            let observed = member.observed(rows);
            // A short row is cheap, and its posterior is far from the encoder's, so it gets more draws.
            let copies = if observed.values().dims()[1] <= 100 { 32 } else { 8 };
            let encoded = model.encoder.encode(&observed);
            let mean_field = encoded.mean_field();
            let bound = if model.encoder.is_point() {
                model.decoder.given(&observed, 1).log_likelihood(mean_field.mean.clone())
            } else {
                let noise = &mut Noise::new(rows.iter().map(|&row| member.key.with("validation").at(row)), copies);
                // An implicit encoder's density is only an estimate, and would give no bound.
                let draws = match model.encoder.family {
                    Family::Flow(_) => Importance::new(encoded.draw(copies, noise), &model.prior, copies),
                    _ => Importance::draw(&mean_field, &model.prior, copies, noise),
                };
                draws.weigh(model.decoder.given(&observed, copies).log_likelihood(draws.z.clone())).0
            };
            losses.extend(values(-bound));
            errors.extend(values(model.squared_errors(&observed, mean_field.mean)));
            cells.extend(values(observed.known().sum_dim(1)));
        }
        Self::summed(&losses, &errors, &cells)
    }

    /// An inpainter's fit in fresh holes, without refinement. Its loss is the l1 error of Eq. 37.
    pub(super) fn of_inpainter(inpainter: &Inpainter, config: &Config, member: &Member, rows: &[usize]) -> Self {
        let (mut config, mut sums) = (config.clone(), [0; 3].map(|_| Vec::new()));
        config.posterior.sampler.sampler_steps = 0;
        for rows in rows.chunks(64) {
            let whole = member.observed(rows);
            let keys = Vec::from_iter(rows.iter().map(|&row| member.key.with("validation").at(row)));
            let with_random_masks = inpainter.with_random_masks(&whole, &mut Noise::new(keys.iter().copied(), 1));
            let hidden = whole.known() - with_random_masks.known();
            let errors =
                (inpainter.complete(config.for_step(), &with_random_masks, &keys, 1) - whole.values()) * hidden.clone();
            let terms = [errors.clone().abs() * 2.0, errors.square(), hidden];
            sums.iter_mut().zip(terms).for_each(|(sums, terms)| sums.extend(values(terms.sum_dim(1))));
        }
        Self::summed(&sums[0], &sums[1], &sums[2])
    }

    /// The fit, from each row's loss, squared error and number of cells.
    fn summed(losses: &[f32], errors: &[f32], cells: &[f32]) -> Self {
        let mut best = losses.to_vec();
        best.sort_by(f32::total_cmp);
        best.truncate((9 * losses.len() / 10).max(1));
        Self {
            trimmed: best.iter().sum::<f32>() / best.len() as f32,
            loss: losses.iter().sum::<f32>() / losses.len() as f32,
            squared_error: errors.iter().sum::<f32>() / cells.iter().sum::<f32>(),
            typical: quantile(losses.iter().zip(cells).map(|(loss, cells)| loss / (cells + 32.0)).collect(), 0.75),
        }
    }
}

/// Detects that training has diverged, from the typical loss on a few training rows.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub(super) struct Guard {
    untrained: f32,
    best: f32,
    /// The last step at which the model was sound.
    sound_at: usize,
}

impl Guard {
    /// The most steps between two checks.
    pub const EVERY: usize = 200;
    /// The steps for which a model may stay unsound, and unsaved, in the hope that it recovers.
    const PATIENCE: usize = 600;

    pub fn new(fit: Fit) -> Self {
        Self { untrained: fit.typical, best: fit.typical, sound_at: 0 }
    }

    /// Fails if the model has lost a good part of all that it had gained.
    pub fn check(&self, fit: Fit, step: usize) -> Result<()> {
        if fit.typical <= self.best + (0.25 * (self.untrained - self.best)).max(0.15) {
            return Ok(());
        }
        let cause = format!("the loss for each value rose from {:.3} to {:.3e}", self.best, fit.typical);
        Err(Error::Diverged { step, cause })
    }

    /// Whether the model is sound. Fails once its loss is not finite, or it has been unsound for too long.
    pub fn watch(&mut self, fit: Fit, step: usize) -> Result<bool> {
        match self.check(fit, step) {
            Ok(()) => {
                (self.best, self.sound_at) = (self.best.min(fit.typical), step);
                Ok(true)
            }
            Err(_) if fit.typical.is_finite() && step <= self.sound_at + Self::PATIENCE => Ok(false),
            Err(error) => Err(error),
        }
    }
}
