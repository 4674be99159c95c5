//! The closed form: a Gaussian mixture seen through a matrix, with unit noise, has a mixture as its posterior.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Mixture;
use crate::{Covariance, Gaussian};

/// A component this many nats behind the best is dropped.
const NEGLIGIBLE: f64 = 30.0;

/// All of the posterior that does not depend on the observation.
pub struct Conjugate {
    matrix: DMatrix<f64>,
    parts: Vec<Update>,
}

struct Update {
    weight: f64,
    prior: Gaussian,
    /// From a residual to the posterior mean, in the variables that make the prior standard.
    gain: DMatrix<f64>,
    covariance: Arc<Covariance>,
}

impl Conjugate {
    /// The part of the posterior that depends only on the `prior` and the `matrix`.
    pub fn new(prior: &Mixture, matrix: DMatrix<f64>) -> Self {
        let (cells, latents) = matrix.shape();
        let update = |(weight, prior): &(f64, Gaussian)| {
            let (root, log_volume) = prior.covariance.root();
            // Least squares by QR, since forming the precision would square the condition number.
            let mut stacked = (&matrix * root).resize_vertically(cells + latents, 0.0);
            stacked.rows_mut(cells, latents).fill_with_identity();
            let (round, upper) = stacked.qr().unpack();
            // The identity's rows of Q are the inverse of R.
            let inverse = round.rows(cells, latents);
            let log_volume = log_volume - upper.diagonal().map(|it| it.abs().ln()).sum();
            let covariance = Covariance::new(root * inverse, &upper * &prior.covariance.whitening, log_volume);
            Update {
                weight: *weight,
                prior: prior.clone(),
                gain: inverse * round.rows(0, cells).transpose(),
                covariance,
            }
        };
        Self { parts: prior.components.iter().map(update).collect(), matrix }
    }

    /// The posterior given one observation.
    pub fn posterior(&self, observation: &DVector<f64>) -> Mixture {
        let update = |Update { weight, prior, gain, covariance }: &Update| {
            let offset = gain * (observation - &self.matrix * &prior.mean);
            let mean = &prior.mean + &prior.covariance.root().0 * &offset;
            let squares = (observation - &self.matrix * &mean).norm_squared() + offset.norm_squared();
            let log_weight = weight.ln() + covariance.root().1 - prior.covariance.root().1 - squares / 2.0;
            (log_weight, Gaussian { mean, covariance: Arc::clone(covariance) })
        };
        let parts: Vec<_> = self.parts.iter().map(update).collect();
        let best = parts.iter().map(|part| part.0).fold(f64::MIN, f64::max);
        let kept = parts.into_iter().filter(|part| best - part.0 < NEGLIGIBLE);
        Mixture::of(kept.map(|(log_weight, gaussian)| ((log_weight - best).exp(), gaussian)).collect())
    }
}
