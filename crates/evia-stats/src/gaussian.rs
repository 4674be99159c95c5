//! The multivariate normal distribution, in double precision. Points are the rows of a matrix.

use std::sync::{Arc, OnceLock};

use evia_core::Visitor;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::ascending;
use crate::random::Generator;

/// log(2 pi) / 2.
pub const HALF_LOG_TAU: f32 = 0.918_938_5;

/// A covariance matrix R R', held as a square root R and its inverse.
#[derive(Debug)]
pub struct Covariance {
    /// The inverse of R, which turns deviations from the mean into independent standard normals.
    pub whitening: DMatrix<f64>,
    /// R and log |det R|. Conditioning needs neither, and on many variables they are slow to find.
    root: OnceLock<(DMatrix<f64>, f64)>,
}

impl Covariance {
    pub(crate) fn new(root: DMatrix<f64>, whitening: DMatrix<f64>, log_det: f64) -> Arc<Self> {
        Arc::new(Self { whitening, root: (root, log_det).into() })
    }

    /// The Cholesky factorisation of a matrix, if that is positive definite.
    pub fn of(matrix: DMatrix<f64>) -> Option<Arc<Self>> {
        let root = matrix.cholesky()?.unpack();
        let whitening = root.solve_lower_triangular(&DMatrix::identity(root.nrows(), root.nrows()))?;
        let log_det = root.diagonal().map(f64::ln).sum();
        log_det.is_finite().then(|| Self::new(root, whitening, log_det))
    }

    /// R, and log |det R|.
    pub fn root(&self) -> &(DMatrix<f64>, f64) {
        self.root.get_or_init(|| {
            let factors = self.whitening.clone().lu();
            let log_det = -factors.u().diagonal().map(|pivot| pivot.abs().ln()).sum();
            (factors.try_inverse().unwrap_or_else(|| &self.whitening * 0.0), log_det)
        })
    }
}

/// A multivariate normal distribution.
#[derive(Clone, Debug)]
pub struct Gaussian {
    /// The mean vector.
    pub mean: DVector<f64>,
    /// The covariance, which several Gaussians may share.
    pub covariance: Arc<Covariance>,
}

impl Gaussian {
    /// Independent variables with this `mean` and one standard deviation.
    pub fn isotropic(mean: Vec<f64>, sd: f64) -> Self {
        let [root, whitening] = [sd, sd.recip()].map(|it| DMatrix::from_diagonal_element(mean.len(), mean.len(), it));
        Self { covariance: Covariance::new(root, whitening, mean.len() as f64 * sd.ln()), mean: mean.into() }
    }

    /// The Gaussian whose whitened variables are the principal components of some points, by decreasing variance.
    ///
    /// `floor` is added to each variance, and must be positive.
    pub fn from_principal_axes(points: &DMatrix<f64>, floor: f64) -> Self {
        let (mut axes, variances) = principal_axes(points);
        axes.row_iter_mut().zip(variances).for_each(|(mut axis, variance)| axis /= (variance + floor).sqrt());
        Self { mean: points.row_mean_tr(), covariance: Arc::new(Covariance { whitening: axes, root: OnceLock::new() }) }
    }

    /// The points in the variables that make this distribution standard normal.
    pub fn whiten(&self, points: &DMatrix<f64>) -> DMatrix<f64> {
        centred(points, &self.mean) * self.covariance.whitening.transpose()
    }

    /// The log of `weight` times the density, at points that are already `whitened`.
    pub fn log_density(&self, whitened: &DMatrix<f64>, weight: f64) -> DVector<f64> {
        let peak = weight.ln() - self.covariance.root().1 - whitened.ncols() as f64 * f64::from(HALF_LOG_TAU);
        let mut terms = DVector::repeat(whitened.nrows(), peak);
        whitened.column_iter().for_each(|column| terms.cmpy(-0.5, &column, &column, 1.0));
        terms
    }

    /// Draws one sample.
    pub fn draw(&self, generator: &mut Generator) -> DVector<f64> {
        let normal = DVector::from_fn(self.mean.len(), |_, _| generator.sample::<f64, _>(StandardNormal));
        &self.covariance.root().0 * normal + &self.mean
    }

    /// `count` copies of `row`, in which the NaN values are drawn from their distribution given the others.
    pub fn complete(&self, row: &[f32], count: usize, generator: &mut Generator) -> Vec<f32> {
        let unknown = Vec::from_iter((0..row.len()).filter(|&at| row[at].is_nan()));
        let deviations = self.mean.map_with_location(|at, _, mean| f64::from(row[at]) - mean);
        let whitened = &self.covariance.whitening * deviations.map(|it| if it.is_nan() { 0.0 } else { it });
        let columns = self.covariance.whitening.select_columns(&unknown);
        let Some(precision) = (columns.transpose() * &columns).cholesky() else { return row.repeat(count) };
        let mean = self.mean.select_rows(&unknown) - precision.solve(&columns.tr_mul(&whitened));

        let mut noise = DMatrix::from_fn(unknown.len(), count, |_, _| generator.sample::<f64, _>(StandardNormal));
        precision.l().tr_solve_lower_triangular_mut(&mut noise);
        let mut copies = row.repeat(count);
        for (copy, noise) in copies.chunks_mut(row.len()).zip(noise.column_iter()) {
            unknown.iter().enumerate().for_each(|(index, &at)| copy[at] = (mean[index] + noise[index]) as f32);
        }
        copies
    }

    /// Passes `visitor` the arrays `NAME.mean` and `NAME.whitening`, and leaves them rounded to single precision.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        let (mut mean, mut rows) = (self.mean.clone().cast(), self.covariance.whitening.transpose().cast());
        visitor(&format!("{name}.mean"), &[mean.len()], mean.as_mut_slice());
        visitor(&format!("{name}.whitening"), &[mean.len(); 2], rows.as_mut_slice());
        let covariance = Arc::new(Covariance { whitening: rows.transpose().cast(), root: OnceLock::new() });
        *self = Self { mean: mean.cast(), covariance };
    }

    /// This Gaussian as it will be read back from a file.
    pub fn rounded(mut self) -> Self {
        self.visit("", &mut |_, _, _| {});
        self
    }
}

/// PCA: the principal axes of some points as rows, by decreasing variance, and the variance along each.
pub fn principal_axes(points: &DMatrix<f64>) -> (DMatrix<f64>, Vec<f64>) {
    let eigen = mean_and_covariance(points).1.symmetric_eigen();
    let order = ascending((-&eigen.eigenvalues).as_slice());
    let variances = order.iter().map(|&axis| eigen.eigenvalues[axis].max(0.0)).collect();
    (eigen.eigenvectors.select_columns(&order).transpose(), variances)
}

/// The mean and the maximum-likelihood covariance of some points.
pub fn mean_and_covariance(points: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    weighted_moments(points, &DVector::repeat(points.nrows(), 1.0))
}

pub(crate) fn weighted_moments(points: &DMatrix<f64>, weights: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let total = weights.sum().max(f64::MIN_POSITIVE);
    let mean = points.tr_mul(weights) / total;
    let deviations = weighted(centred(points, &mean), &weights.map(|weight| (weight / total).sqrt()));
    (mean, deviations.transpose() * deviations)
}

fn centred(points: &DMatrix<f64>, centre: &DVector<f64>) -> DMatrix<f64> {
    let mut points = points.clone();
    points.column_iter_mut().zip(centre).for_each(|(mut column, centre)| column.add_scalar_mut(-centre));
    points
}

/// Each point times its weight.
pub(crate) fn weighted(mut points: DMatrix<f64>, weights: &DVector<f64>) -> DMatrix<f64> {
    points.column_iter_mut().for_each(|mut column| column.component_mul_assign(weights));
    points
}

/// The covariance S that minimises the Fisher divergence, as a matrix B with B'B = S. It solves S G S = Z, where Z and
/// G are the sums of outer products of some `moves` and of their `changes` in gradient. None if no chain moved.
pub fn fisher_factor(moves: DMatrix<f64>, changes: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let size = moves.nrows();
    let [moves, changes] = [moves, changes].map(|products| {
        // The ridge keeps the present basis in directions that no move explored.
        DMatrix::identity(size, size) * (0.01 * products.trace() / size as f64) + products
    });
    let factor = changes.cholesky()?.unpack();
    let eigen = (factor.transpose() * moves * &factor).try_symmetric_eigen(1e-7, 100 * size)?;
    let roots = DMatrix::from_diagonal(&eigen.eigenvalues.map(|value| value.sqrt().sqrt()));
    let basis = factor.tr_solve_lower_triangular(&(eigen.eigenvectors * roots))?.transpose();
    (basis.iter().all(|entry| entry.is_finite()) && basis.norm() > 0.0).then_some(basis)
}
