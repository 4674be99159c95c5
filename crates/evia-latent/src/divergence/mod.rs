//! Measures of the distance between the aggregate posterior and the prior.

mod critic;
mod dual;
mod mmd;
mod sinkhorn;
mod spectral;

pub use critic::{Critic, CriticLoss, CriticSettings, GradientPenalty, Sides};
pub use dual::Divergence;
pub use mmd::mmd;
pub use sinkhorn::Sinkhorn;
pub use spectral::Spectral;

use crate::Matrix;

/// An estimate of the divergence between some latents and the prior.
#[derive(Debug)]
pub struct DivergenceEstimate {
    /// The estimate.
    pub value: f32,
    /// The estimate's gradient in the latents.
    pub gradient: Matrix,
}

/// The gradient in `from` of the squared distances between `from` and `to`, summed with a weight for each pair.
fn distance_gradient(from: &Matrix, to: &Matrix, weights: Matrix) -> Matrix {
    (weights.clone().sum_dim(1) * from.clone() - weights.matmul(to.clone())) * 2.0
}
