//! Mixtures of Gaussians with full covariances, in double precision. Points are the rows of a matrix.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::operator::singles;
use crate::density::HALF_LOG_TAU;
use crate::random::{Noise, choose};
use crate::sampler::{LogDensity, State};
use crate::tensor::{Matrix, doubles, log_sum_exp};
use crate::{Error, Result, device};

/// One Gaussian of a mixture, as a user gives it.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its weight. The weights need not sum to 1.
    pub weight: f64,
    /// Its centre.
    pub mean: Vec<f64>,
    /// Its covariance matrix, row by row.
    pub covariance: Vec<f64>,
}

/// A square root R of a covariance R R'.
#[derive(Debug)]
pub(super) struct Shape {
    pub root: DMatrix<f64>,
    pub inverse: DMatrix<f64>,
    pub log_volume: f64,
}

impl Shape {
    /// There is none unless the covariance is positive definite.
    pub fn of(covariance: DMatrix<f64>) -> Option<Arc<Self>> {
        let root = covariance.cholesky()?.unpack();
        let inverse = root.solve_lower_triangular(&DMatrix::identity(root.nrows(), root.nrows()))?;
        let log_volume = root.diagonal().map(f64::ln).sum();
        log_volume.is_finite().then(|| Arc::new(Self { root, inverse, log_volume }))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Bell {
    pub weight: f64,
    pub mean: DVector<f64>,
    pub shape: Arc<Shape>,
}

impl Bell {
    /// The points in the variables that make it standard.
    pub fn offsets(&self, points: &DMatrix<f64>) -> DMatrix<f64> {
        centred(points, &self.mean) * self.shape.inverse.transpose()
    }

    /// Its weighted log density, at points with these offsets.
    pub fn log_terms(&self, offsets: &DMatrix<f64>) -> DVector<f64> {
        let peak = self.weight.ln() - self.shape.log_volume - offsets.ncols() as f64 * f64::from(HALF_LOG_TAU);
        let mut terms = DVector::repeat(offsets.nrows(), peak);
        offsets.column_iter().for_each(|column| terms.cmpy(-0.5, &column, &column, 1.0));
        terms
    }
}

/// A mixture of at least one Gaussian.
#[derive(Clone, Debug)]
pub struct Mixture {
    pub(super) bells: Vec<Bell>,
}

impl Mixture {
    /// Checks and joins the parts.
    pub fn new(parts: &[Part]) -> Result<Self> {
        let latents = parts.first().map_or(0, |part| part.mean.len());
        let bell = |(part, number): (&Part, usize)| {
            let refuse = |problem: &str| Error::Data(format!("component {number} {problem}"));
            if part.mean.len() != latents || part.covariance.len() != latents * latents {
                return Err(refuse(&format!("is not for {latents} latents. Give each mean and spread that size")));
            }
            if !(part.weight > 0.0 && part.mean.iter().fold(part.weight, |sum, it| sum + it).is_finite()) {
                return Err(refuse("needs a positive weight and a finite mean"));
            }
            let covariance = DMatrix::from_row_slice(latents, latents, &part.covariance);
            let is_symmetric = (&covariance - covariance.transpose()).amax() <= 1e-6 * covariance.amax();
            let shape = Shape::of(covariance).filter(|_| is_symmetric);
            let shape = shape.ok_or_else(|| refuse("needs a covariance that is symmetric and positive definite"))?;
            Ok(Bell { weight: part.weight, mean: DVector::from_column_slice(&part.mean), shape })
        };
        if latents == 0 {
            return Err(Error::Data("the mixture is empty. Give it a component with a mean".into()));
        }
        parts.iter().zip(1..).map(bell).collect::<Result<_>>().map(Self::of)
    }

    /// One Gaussian about zero, with the same deviation for each latent.
    pub fn round(latents: usize, sd: f64) -> Self {
        let [root, inverse] = [sd, sd.recip()].map(|it| DMatrix::from_diagonal_element(latents, latents, it));
        let shape = Arc::new(Shape { root, inverse, log_volume: latents as f64 * sd.ln() });
        Self::of(vec![Bell { weight: 1.0, mean: DVector::zeros(latents), shape }])
    }

    pub(super) fn of(mut bells: Vec<Bell>) -> Self {
        let total: f64 = bells.iter().map(|bell| bell.weight).sum();
        bells.iter_mut().for_each(|bell| bell.weight /= total);
        Self { bells }
    }

    /// The number of latents.
    pub fn dimensions(&self) -> usize {
        self.bells[0].mean.len()
    }

    /// The mean and the standard deviation of each latent.
    pub(super) fn moments(&self) -> [DVector<f64>; 2] {
        let mean: DVector<f64> = self.bells.iter().map(|it| &it.mean * it.weight).sum();
        let squares = |it: &Bell| (&it.mean - &mean).map(|x| x * x) + it.shape.root.map(|x| x * x).column_sum();
        let variance: DVector<f64> = self.bells.iter().map(|it| squares(it) * it.weight).sum();
        [mean, variance.map(f64::sqrt)]
    }

    /// The distribution of (z - centre) / scale.
    pub(super) fn standardised(&self, centre: &DVector<f64>, scale: &DVector<f64>) -> Self {
        let bell = |Bell { weight, mean, shape }: &Bell| Bell {
            weight: *weight,
            mean: (mean - centre).component_div(scale),
            shape: Arc::new(Shape {
                root: shape.root.map_with_location(|row, _, it| it / scale[row]),
                inverse: shape.inverse.map_with_location(|_, column, it| it * scale[column]),
                log_volume: shape.log_volume - scale.map(f64::ln).sum(),
            }),
        };
        Self { bells: self.bells.iter().map(bell).collect() }
    }

    /// One draw for each row of `noise`, one after another.
    pub(super) fn draw_exactly(&self, noise: &mut Noise) -> Vec<f64> {
        let mut draws = Vec::new();
        for generator in noise.generators() {
            let Bell { mean, shape, .. } =
                &self.bells[choose(generator.random(), self.bells.iter().map(|it| it.weight))];
            let offset = DVector::from_fn(mean.len(), |_, _| generator.sample::<f64, _>(StandardNormal));
            draws.extend(&(&shape.root * offset + mean));
        }
        draws
    }

    /// One draw for each row of `noise`.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        singles(&self.draw_exactly(noise), self.dimensions())
    }

    /// The density in single precision, so that the points need not leave their device.
    fn at_on_device(&self, position: Matrix) -> State {
        let ([rows, latents], count) = (position.dims(), self.bells.len());
        let stacked = |of: &dyn Fn(&Bell) -> &[f64]| {
            let all = Vec::from_iter(self.bells.iter().flat_map(|bell| of(bell).to_vec()));
            singles(&all, latents).reshape([count as i64, -1, latents as i64])
        };
        // Columns come first in memory, so these are transposed.
        let (means, inverses) = (stacked(&|it| it.mean.as_slice()), stacked(&|it| it.shape.inverse.as_slice()));
        let offsets = (position.clone().unsqueeze::<3>() - means).matmul(inverses.clone());
        let peaks = Vec::from_iter(self.bells.iter().map(|bell| bell.log_terms(&DMatrix::zeros(1, latents))[0]));
        let terms =
            (offsets.clone().square().sum_dim(2).reshape([count, rows]) * -0.5 + singles(&peaks, 1)).transpose();
        let log_density = log_sum_exp(terms.clone());
        let shares = (terms - log_density.clone()).exp().transpose().reshape([count, rows, 1]);
        let gradient = -(offsets * shares).matmul(inverses.swap_dims(1, 2)).sum_dim(0).reshape([rows, latents]);
        State { position, log_density, gradient }
    }
}

impl LogDensity for Mixture {
    fn at(&self, position: Matrix) -> State {
        if device::is_chosen() {
            return self.at_on_device(position);
        }
        let points = points(position.clone());
        let offsets: Vec<_> = self.bells.iter().map(|bell| bell.offsets(&points)).collect();
        let mut shares: Vec<_> = self.bells.iter().zip(&offsets).map(|(bell, it)| bell.log_terms(it)).collect();
        let log_density = singles(normalise(&mut shares).as_slice(), 1);
        let mut gradient = DMatrix::zeros(points.nrows(), points.ncols());
        for ((bell, offsets), shares) in self.bells.iter().zip(offsets).zip(&shares) {
            gradient.gemm(-1.0, &weighted(offsets, shares), &bell.shape.inverse, 1.0);
        }
        State { position, log_density, gradient: rows(&gradient) }
    }
}

/// Turns each Gaussian's log terms into its shares of the points, and returns the points' log densities.
pub(super) fn normalise(terms: &mut [DVector<f64>]) -> DVector<f64> {
    if let [only] = terms {
        return std::mem::replace(only, DVector::repeat(only.len(), 1.0));
    }
    let peaks = terms[1..].iter().fold(terms[0].clone(), |peaks, it| peaks.zip_map(it, f64::max));
    terms.iter_mut().for_each(|own| own.zip_apply(&peaks, |term, peak| *term = (*term - peak).max(-60.0).exp()));
    let sums: DVector<f64> = terms.iter().sum();
    terms.iter_mut().for_each(|own| own.component_div_assign(&sums));
    peaks + sums.map(f64::ln)
}

pub(super) fn centred(points: &DMatrix<f64>, centre: &DVector<f64>) -> DMatrix<f64> {
    let mut points = points.clone();
    points.column_iter_mut().zip(centre).for_each(|(mut column, centre)| column.add_scalar_mut(-centre));
    points
}

/// Each point times its weight.
pub(super) fn weighted(mut points: DMatrix<f64>, weights: &DVector<f64>) -> DMatrix<f64> {
    points.column_iter_mut().for_each(|mut column| column.component_mul_assign(weights));
    points
}

pub(super) fn points(matrix: Matrix) -> DMatrix<f64> {
    let [rows, width] = matrix.dims();
    DMatrix::from_row_slice(rows, width, &doubles(matrix))
}

/// The inverse of [`points`].
pub(super) fn rows(points: &DMatrix<f64>) -> Matrix {
    singles(points.transpose().as_slice(), points.ncols())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;
    use crate::tensor::mean;

    #[test]
    fn both_precisions_give_one_density() {
        let part = |weight, x, tilt| Part { weight, mean: vec![x, 1.0], covariance: vec![2.0, tilt, tilt, 0.5] };
        let mixture = Mixture::new(&[part(1.0, -1.0, 0.7), part(3.0, 2.0, -0.2)]).unwrap();
        let points = Noise::new([Key::new(0)], 50).normal(2) * 2.0;
        let (double, single) = (mixture.at(points.clone()), mixture.at_on_device(points));
        assert!(mean((double.log_density - single.log_density).abs()) < 1e-5);
        assert!(mean((double.gradient - single.gradient).abs()) < 1e-5);
    }
}
