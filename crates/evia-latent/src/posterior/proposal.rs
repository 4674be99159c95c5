//! A proposal for each row, fitted to its posterior: a Student t, whose tails keep the weights' variance finite.

use std::f64::consts::PI;

use crate::{LogDensity, Matrix, Noise, State};

/// The standard multivariate t, which a row's [`crate::sampler::Ellipsoids`] map onto its posterior.
#[derive(Clone, Copy, Debug)]
pub(super) struct StudentT {
    latents: usize,
    /// Heavy tails waste more draws in more dimensions, so the degrees of freedom grow with them.
    freedom: usize,
}

impl StudentT {
    pub fn new(latents: usize) -> Self {
        Self { latents, freedom: 6 + latents / 2 }
    }

    pub fn draw(self, noise: &mut Noise) -> Matrix {
        noise.normal(self.latents) / noise.normal(self.freedom).square().mean_dim(1).sqrt()
    }
}

impl LogDensity for StudentT {
    fn at(&self, position: Matrix) -> State {
        let (freedom, latents) = (self.freedom as f64, self.latents as f64);
        let power = (freedom + latents) / 2.0;
        let constant = libm::lgamma(power) - libm::lgamma(freedom / 2.0) - latents / 2.0 * (freedom * PI).ln();
        let quadratic = position.clone().square().sum_dim(1) / freedom + 1.0;
        let gradient = position.clone() / quadratic.clone() * (-2.0 * power / freedom);
        State { position, log_density: quadratic.log() * -power + constant, gradient }
    }
}
