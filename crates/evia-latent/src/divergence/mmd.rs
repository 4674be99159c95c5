//! The maximum mean discrepancy of WAE-MMD (Tolstikhin et al., 2018).

use super::Mismatch;
use super::pairs::pull;
use crate::{Matrix, squared_distances};

/// The kernels' squared widths, as multiples of the mean squared distance between two standard normal draws.
const WIDTHS: [f32; 7] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0];

/// The unbiased estimate of MMD^2 under a sum of kernels c / (c + |a - b|^2), whose heavy tails still pull on a far
/// point. A single point has no pairs of its own.
pub fn mmd(latents: &Matrix, prior: &Matrix) -> Mismatch {
    let [(own, own_slopes), (cross, cross_slopes), (theirs, _)] =
        [kernel(latents, latents, true), kernel(latents, prior, false), kernel(prior, prior, true)];
    let gradient = (pull(latents, latents, own_slopes) - pull(latents, prior, cross_slopes)) * 2.0;
    Mismatch { value: own - 2.0 * cross + theirs, gradient }
}

/// The kernel's mean over pairs, and the derivative of that in each pair's squared distance.
fn kernel(from: &Matrix, to: &Matrix, is_same: bool) -> (f32, Matrix) {
    let distances = squared_distances(from, to);
    let ([rows, latents], others) = (from.dims(), to.dims()[0]);
    let (mut sum, mut slopes) = (0.0, distances.zeros_like());
    for width in WIDTHS.map(|multiple| multiple * 2.0 * latents as f32) {
        let inverse = (distances.clone() + width).recip();
        // A point paired with itself gives 1, and has no pull.
        sum += width * inverse.clone().sum().into_scalar::<f32>() - if is_same { rows as f32 } else { 0.0 };
        slopes = slopes - inverse.square() * width;
    }
    let pairs = (rows * (others - usize::from(is_same))).max(1) as f32;
    (sum / pairs, slopes / pairs)
}
