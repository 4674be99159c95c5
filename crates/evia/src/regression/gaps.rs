//! Draws of inputs that are unknown in a new row though training always had them.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::Key;
use crate::tensor::Visitor;

/// The rows to which the Gaussian is fitted.
const SAMPLE: usize = 5000;

/// A joint Gaussian of the inputs.
#[derive(Clone, Debug)]
pub struct InputModel {
    means: DVector<f32>,
    precision: DMatrix<f32>,
}

impl InputModel {
    /// Independent standard normals.
    pub fn new(width: usize) -> Self {
        Self { means: DVector::zeros(width), precision: DMatrix::identity(width, width) }
    }

    /// The Gaussian of some rows of `width` inputs.
    pub fn fit(inputs: &[f32], width: usize) -> Self {
        let stride = (inputs.len() / width).div_ceil(SAMPLE);
        let sample: Vec<f64> = inputs.chunks(width).step_by(stride).flatten().map(|&it| it.into()).collect();
        let mut rows = DMatrix::from_vec(width, sample.len() / width, sample);
        let (means, count) = (rows.column_mean(), rows.ncols() as f64);
        rows.column_iter_mut().for_each(|mut row| row -= &means);
        // With few rows for each input, the correlations are partly chance.
        let ridge = DMatrix::identity(width, width) * (1e-3 + 0.25 * width as f64 / count).min(0.25);
        let factor = (&rows * rows.transpose() / count + ridge).cholesky().expect("a ridge makes it definite");
        Self { means: means.cast(), precision: factor.inverse().cast() }
    }

    /// `count` copies of `row`, in which each NaN is drawn given the other inputs.
    pub fn complete(&self, row: &[f32], count: usize, key: Key) -> Vec<f32> {
        let unknown: Vec<usize> = (0..row.len()).filter(|&at| row[at].is_nan()).collect();
        let offsets =
            DVector::from_fn(row.len(), |at, _| if row[at].is_nan() { 0.0 } else { row[at] - self.means[at] });
        let lines = self.precision.select_rows(&unknown);
        let mut copies = row.repeat(count);
        let factor = lines.select_columns(&unknown).cholesky();
        let factor =
            factor.or_else(|| DMatrix::identity(unknown.len(), unknown.len()).cholesky()).expect("the identity");
        let centre = self.means.select_rows(&unknown) - factor.solve(&(lines * offsets));
        let generator = &mut key.generator();
        let mut spread = DMatrix::from_fn(unknown.len(), count, |_, _| generator.sample(StandardNormal));
        factor.l().tr_solve_lower_triangular_mut(&mut spread);
        for (copy, spread) in copies.chunks_mut(row.len()).zip(spread.column_iter()) {
            unknown.iter().enumerate().for_each(|(index, &at)| copy[at] = centre[index] + spread[index]);
        }
        copies
    }

    /// Walks the values.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        let width = self.means.len();
        visitor("inputs.mean", &[width], self.means.as_mut_slice());
        visitor("inputs.precision", &[width, width], self.precision.as_mut_slice());
    }
}
