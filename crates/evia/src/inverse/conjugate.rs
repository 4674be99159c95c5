//! The closed form: a Gaussian mixture seen through a matrix, with unit noise, has a mixture as its posterior.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Mixture;
use super::mixture::{Bell, Shape};

/// A component this many nats behind the best is dropped.
const NEGLIGIBLE: f64 = 30.0;

/// All of the posterior that does not depend on the observation.
pub(super) struct Conjugate {
    matrix: DMatrix<f64>,
    parts: Vec<Update>,
}

struct Update {
    prior: Bell,
    /// From a residual to the posterior mean, in the variables that make the prior standard.
    gain: DMatrix<f64>,
    shape: Arc<Shape>,
}

impl Conjugate {
    pub fn new(prior: &Mixture, matrix: DMatrix<f64>) -> Self {
        let (cells, latents) = matrix.shape();
        let update = |prior: &Bell| {
            // Least squares by QR, since forming the precision would square the condition number.
            let mut stacked = (&matrix * &prior.shape.root).resize_vertically(cells + latents, 0.0);
            stacked.rows_mut(cells, latents).fill_with_identity();
            let (round, upper) = stacked.qr().unpack();
            // The identity's rows of Q are the inverse of R.
            let inverse = round.rows(cells, latents);
            let shape = Shape {
                root: &prior.shape.root * inverse,
                inverse: &upper * &prior.shape.inverse,
                log_volume: prior.shape.log_volume - upper.diagonal().map(|it| it.abs().ln()).sum(),
            };
            Update { prior: prior.clone(), gain: inverse * round.rows(0, cells).transpose(), shape: Arc::new(shape) }
        };
        Self { parts: prior.bells.iter().map(update).collect(), matrix }
    }

    pub fn posterior(&self, observation: &DVector<f64>) -> Mixture {
        let update = |Update { prior, gain, shape }: &Update| {
            let offset = gain * (observation - &self.matrix * &prior.mean);
            let mean = &prior.mean + &prior.shape.root * &offset;
            let squares = (observation - &self.matrix * &mean).norm_squared() + offset.norm_squared();
            let log_weight = prior.weight.ln() + shape.log_volume - prior.shape.log_volume - squares / 2.0;
            (log_weight, mean, Arc::clone(shape))
        };
        let parts: Vec<_> = self.parts.iter().map(update).collect();
        let best = parts.iter().map(|part| part.0).fold(f64::MIN, f64::max);
        let kept = parts.into_iter().filter(|part| best - part.0 < NEGLIGIBLE);
        Mixture::of(
            kept.map(|(log_weight, mean, shape)| Bell { weight: (log_weight - best).exp(), mean, shape }).collect(),
        )
    }
}
