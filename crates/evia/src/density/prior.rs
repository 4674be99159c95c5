//! The declared distribution of the latents.

use std::f32::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Ellipsoid, HALF_LOG_TAU};
use crate::random::{Noise, choose};
use crate::tensor::{Matrix, log_sum_exp, matrix};

/// One isotropic Gaussian of a mixture.
#[derive(Clone, Debug)]
pub struct Component {
    /// Its share. The shares of a mixture sum to 1.
    pub weight: f32,
    /// Its centre.
    pub mean: Vec<f32>,
    /// Its standard deviation.
    pub sd: f32,
}

/// p(z).
#[derive(Clone, Debug)]
pub enum Prior {
    /// The standard normal in this many dimensions.
    Normal(usize),
    /// A mixture of at least one Gaussian.
    Mixture(Vec<Component>),
    /// One Gaussian, with any mean and covariance.
    Gaussian(Box<Ellipsoid>),
}

impl Prior {
    /// Equal components spaced evenly on a circle in the first two dimensions, as in section B.1.
    pub fn ring(dimensions: usize, components: usize, radius: f32, sd: f32) -> Self {
        let component = |index: usize| {
            let (sin, cos) = (TAU * index as f32 / components as f32).sin_cos();
            let mut mean = vec![radius * cos, radius * sin];
            mean.resize(dimensions, 0.0);
            Component { weight: 1.0 / components as f32, mean, sd }
        };
        Self::Mixture((0..components).map(component).collect())
    }

    /// The number of latents.
    pub fn dimensions(&self) -> usize {
        match self {
            Self::Normal(dimensions) => *dimensions,
            Self::Mixture(components) => components[0].mean.len(),
            Self::Gaussian(own) => own.sds.dims()[1],
        }
    }

    /// log p(z) as a column, and its gradient.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let dimensions = self.dimensions() as f32;
        let components = match self {
            Self::Normal(_) => return (z.clone().square().sum_dim(1) * -0.5 - dimensions * HALF_LOG_TAU, -z),
            Self::Gaussian(own) => return own.evaluate(z),
            Self::Mixture(components) => components,
        };
        let terms = components.iter().map(|it| {
            let offset = (z.clone() - matrix(it.mean.clone(), it.mean.len())) / it.sd;
            offset.square().sum_dim(1) * -0.5 + (it.weight.ln() - dimensions * (it.sd.ln() + HALF_LOG_TAU))
        });
        let terms = Matrix::cat(terms.collect(), 1);
        let log_density = log_sum_exp(terms.clone());
        let precisions = matrix(components.iter().map(|it| it.sd.powi(-2)).collect(), components.len());
        let pulls = (terms - log_density.clone()).exp() * precisions;
        let means = matrix(components.iter().flat_map(|it| it.mean.clone()).collect(), self.dimensions());
        (log_density, pulls.clone().matmul(means) - pulls.sum_dim(1) * z)
    }

    /// One draw for each row of `noise`.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        let components = match self {
            Self::Normal(dimensions) => return noise.normal(*dimensions),
            Self::Gaussian(own) => return own.draw(noise),
            Self::Mixture(components) => components,
        };
        let mut values = Vec::new();
        for generator in noise.generators() {
            let Component { mean, sd, .. } =
                &components[choose(generator.random(), components.iter().map(|it| it.weight))];
            values.extend(mean.iter().map(|mean| mean + sd * generator.sample::<f32, _>(StandardNormal)));
        }
        matrix(values, self.dimensions())
    }
}
