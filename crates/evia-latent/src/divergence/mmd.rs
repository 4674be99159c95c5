//! The maximum mean discrepancy of WAE-MMD (Tolstikhin et al., 2018).

use super::{DivergenceEstimate, distance_gradient};
use crate::{Matrix, squared_distances};

/// The kernels' squared widths, as multiples of the mean squared distance between two standard normal draws.
const WIDTHS: [f32; 7] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0];

/// The unbiased estimate of MMD^2 under a sum of inverse multiquadric kernels c / (c + |a - b|^2), whose heavy tails
/// still give a far point a gradient. A single point has no pairs of its own.
pub fn mmd(latents: &Matrix, prior: &Matrix) -> DivergenceEstimate {
    let [(own, d_own), (cross, d_cross), (prior_own, _)] =
        [kernel(latents, latents, true), kernel(latents, prior, false), kernel(prior, prior, true)];
    let gradient = (distance_gradient(latents, latents, d_own) - distance_gradient(latents, prior, d_cross)) * 2.0;
    DivergenceEstimate { value: own - 2.0 * cross + prior_own, gradient }
}

/// The kernel's mean over pairs, and the derivative of that in each pair's squared distance.
fn kernel(from: &Matrix, to: &Matrix, is_same: bool) -> (f32, Matrix) {
    let distances = squared_distances(from, to);
    let ([rows, latents], others) = (from.dims(), to.dims()[0]);
    let (mut sum, mut derivatives) = (0.0, distances.zeros_like());
    for width in WIDTHS.map(|multiple| multiple * 2.0 * latents as f32) {
        let inverse = (distances.clone() + width).recip();
        // A point paired with itself gives 1, and has no gradient.
        sum += width * inverse.clone().sum().into_scalar::<f32>() - if is_same { rows as f32 } else { 0.0 };
        derivatives = derivatives - inverse.square() * width;
    }
    let pairs = (rows * (others - usize::from(is_same))).max(1) as f32;
    (sum / pairs, derivatives / pairs)
}
