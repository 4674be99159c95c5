//! The conjugate posterior: a Gaussian mixture prior, a linear operator and unit Gaussian noise give a mixture.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Mixture;
use crate::{Covariance, Gaussian};

/// A component whose log weight is this far below the largest is dropped.
const NEGLIGIBLE: f64 = 30.0;

/// The terms of a linear-Gaussian posterior that do not depend on the observation.
pub struct Conjugate {
    matrix: DMatrix<f64>,
    parts: Vec<Update>,
}

struct Update {
    weight: f64,
    prior: Gaussian,
    /// The Kalman gain: from a residual to the posterior mean, in the prior's whitened variables.
    gain: DMatrix<f64>,
    covariance: Arc<Covariance>,
}

impl Conjugate {
    /// Precomputes the terms that depend only on the `prior` and the operator's `matrix`.
    pub fn new(prior: &Mixture, matrix: DMatrix<f64>) -> Self {
        let (cells, latents) = matrix.shape();
        let update = |(weight, prior): &(f64, Gaussian)| {
            let (root, log_det) = prior.covariance.root();
            // Least squares by QR, since forming the precision would square the condition number.
            let mut stacked = (&matrix * root).resize_vertically(cells + latents, 0.0);
            stacked.rows_mut(cells, latents).fill_with_identity();
            let (q, r) = stacked.qr().unpack();
            // The identity's rows of Q are the inverse of R.
            let inverse = q.rows(cells, latents);
            let log_det = log_det - r.diagonal().map(|it| it.abs().ln()).sum();
            let covariance = Covariance::new(root * inverse, &r * &prior.covariance.whitening, log_det);
            let gain = inverse * q.rows(0, cells).transpose();
            Update { weight: *weight, prior: prior.clone(), gain, covariance }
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
        let best = parts.iter().map(|&(log_weight, _)| log_weight).fold(f64::MIN, f64::max);
        let kept = parts.into_iter().filter(|(log_weight, _)| best - log_weight < NEGLIGIBLE);
        Mixture::of(kept.map(|(log_weight, gaussian)| ((log_weight - best).exp(), gaussian)).collect())
    }
}
