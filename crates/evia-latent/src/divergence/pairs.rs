//! What the divergences without a critic share: sums over all pairs of points.

use crate::Matrix;

/// How far some latents are from the prior.
#[derive(Debug)]
pub struct Mismatch {
    /// The estimate.
    pub value: f32,
    /// Its gradient in the latents.
    pub gradient: Matrix,
}

/// The gradient in `from` of those distances, summed with a weight for each pair.
pub(super) fn pull(from: &Matrix, to: &Matrix, weights: Matrix) -> Matrix {
    (weights.clone().sum_dim(1) * from.clone() - weights.matmul(to.clone())) * 2.0
}
