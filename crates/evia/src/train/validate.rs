//! How well a model fits some rows, and when a poor fit means that it has blown up.

use serde::{Deserialize, Serialize};

use super::Rows;
use crate::model::Model;
use crate::posterior::Importance;
use crate::random::{Key, Noise};
use crate::tensor::{Matrix, median, values};
use crate::{Error, Result};

/// The draws in the bound that measures a fit.
const DRAWS: usize = 8;

/// A model's fit, through its encoder alone. The same rows always get the same noise.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The mean negative evidence bound of a row, or its cost if the encoder gives points.
    pub loss: f32,
    /// The mean squared error of a cell, decoded from the encoder's mean.
    pub squared_error: f32,
    /// The median row's loss for each cell, which one wild row cannot move.
    typical: f32,
}

impl Fit {
    pub(super) fn of(model: &Model, data: &dyn Rows, rows: &[usize], key: Key) -> Self {
        let (mut losses, mut errors, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for rows in rows.chunks(64) {
            let observed = data.batch(rows);
            let guess = model.encoder.guess(&observed);
            let bound = if model.encoder.point_spread.is_some() {
                model.decoder.given(&observed, 1).log_likelihood(guess.mean.clone())
            } else {
                let noise = &mut Noise::new(rows.iter().map(|&row| key.with("validation").at(row)), DRAWS);
                let draws = Importance::draw(&guess, &model.prior, DRAWS, noise);
                draws.weigh(model.decoder.given(&observed, DRAWS).log_likelihood(draws.z.clone())).0
            };
            let known: Matrix = observed.mask().unwrap_or_else(|| observed.values().ones_like());
            let error = (model.decoder.mean(guess.mean) - observed.values()).square() * known.clone();
            losses.extend(values(-bound));
            errors.extend(values(error.sum_dim(1)));
            cells.extend(values(known.sum_dim(1)));
        }
        Self {
            loss: losses.iter().sum::<f32>() / rows.len() as f32,
            squared_error: errors.iter().sum::<f32>() / cells.iter().sum::<f32>(),
            typical: median(losses.iter().zip(&cells).map(|(loss, cells)| loss / cells.max(1.0)).collect()),
        }
    }
}

/// Remembers the typical loss for each cell before training, and its best since.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Guard {
    untrained: f32,
    best: f32,
}

impl Guard {
    pub fn new(fit: Fit) -> Self {
        Self { untrained: fit.typical, best: fit.typical }
    }

    pub fn note(&mut self, fit: Fit) {
        self.best = self.best.min(fit.typical);
    }

    /// A model has blown up once it loses three quarters of all that it had gained, and at least half a nat a cell.
    pub fn check(&self, fit: Fit, step: usize) -> Result<()> {
        if fit.typical <= self.best + (0.75 * (self.untrained - self.best)).max(0.5) {
            return Ok(());
        }
        let cause = format!("the loss for each value rose from {:.3} to {:.3e}", self.best, fit.typical);
        Err(Error::Diverged { step, cause })
    }
}
