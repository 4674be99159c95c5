//! A Gaussian with a full covariance, as a prior that is fitted to the data's latents.

use nalgebra::DMatrix;

use super::HALF_LOG_TAU;
use crate::random::Noise;
use crate::stats::ascending;
use crate::tensor::{Matrix, Visitor, doubles, matrix, values};

/// z = mean + (sds * e) axes, for a standard normal row e.
#[derive(Clone, Debug)]
pub struct Ellipsoid {
    /// One row.
    pub mean: Matrix,
    /// The principal axes as rows, from the widest.
    pub axes: Matrix,
    /// The standard deviations along them, as one row.
    pub sds: Matrix,
}

impl Ellipsoid {
    /// The standard normal.
    pub fn round(latents: usize) -> Self {
        let axes = matrix(DMatrix::identity(latents, latents).data.into(), latents);
        Self { mean: matrix(vec![0.0; latents], latents), axes, sds: matrix(vec![1.0; latents], latents) }
    }

    /// The one with the mean and covariance of some points, where `floor` is added to each variance.
    pub fn fit(points: Matrix, floor: f64) -> Self {
        let ([count, latents], mean) = (points.dims(), points.clone().mean_dim(0));
        let centred = DMatrix::from_row_slice(count, latents, &doubles(points - mean.clone()));
        let found = (centred.transpose() * &centred / count as f64).symmetric_eigen();
        let order = ascending((-&found.eigenvalues).as_slice());
        let axes = found.eigenvectors.select_columns(&order).iter().map(|&it| it as f32).collect();
        let sds = order.iter().map(|&axis| (found.eigenvalues[axis].max(0.0) + floor).sqrt() as f32).collect();
        Self { mean, axes: matrix(axes, latents), sds: matrix(sds, latents) }
    }

    /// The log density as a column, and its gradient.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let offset = (z - self.mean.clone()).matmul(self.axes.clone().transpose()) / self.sds.clone();
        let terms = offset.clone().square() * -0.5 - (self.sds.clone().log() + HALF_LOG_TAU);
        (terms.sum_dim(1), (-offset / self.sds.clone()).matmul(self.axes.clone()))
    }

    /// One draw for each row of `noise`.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        (noise.normal(self.sds.dims()[1]) * self.sds.clone()).matmul(self.axes.clone()) + self.mean.clone()
    }

    /// Walks its values as `NAME.mean`, `NAME.axes` and `NAME.sds`.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        for (part, own) in [("mean", &mut self.mean), ("axes", &mut self.axes), ("sds", &mut self.sds)] {
            let (shape, mut all) = (own.dims(), values(own.clone()));
            visitor(&format!("{name}.{part}"), &shape, &mut all);
            *own = matrix(all, shape[1]);
        }
    }
}
