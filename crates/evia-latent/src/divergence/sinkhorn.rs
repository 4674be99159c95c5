//! The Sinkhorn divergence of Sinkhorn autoencoders (Patrini et al., 2020), with the squared distance as its cost.

use evia_kernels::math::exp;
use evia_kernels::vectorized;

use super::{DivergenceEstimate, distance_gradient};
use crate::{Matrix, matrix, squared_distances, values};

/// Entropic optimal transport, less half of each side's transport to itself.
#[derive(Clone, Copy, Debug)]
pub struct Sinkhorn {
    /// The weight on the plan's entropy.
    pub epsilon: f32,
    /// The iterations, L_s.
    pub steps: usize,
}

impl Sinkhorn {
    /// The divergence between two sets of equally weighted points.
    pub fn divergence(self, latents: &Matrix, prior: &Matrix) -> DivergenceEstimate {
        let [(cross, plan), (own, own_plan), (prior_own, _)] =
            [(latents, prior), (latents, latents), (prior, prior)].map(|(from, to)| self.transport(from, to));
        // At its optimum the plan can be held fixed (the envelope theorem).
        let gradient = distance_gradient(latents, prior, plan) - distance_gradient(latents, latents, own_plan);
        DivergenceEstimate { value: cross - 0.5 * (own + prior_own), gradient }
    }

    /// The transport cost and plan. The dual potentials f and g are in the log domain, so no epsilon is too small.
    fn transport(self, from: &Matrix, to: &Matrix) -> (f32, Matrix) {
        let costs = squared_distances(from, to);
        let ([rows, columns], largest) = (costs.dims(), costs.clone().max().into_scalar::<f32>());
        let [by_row, by_column] = [costs.clone(), costs.clone().transpose()].map(values);
        let (mut f, mut g) = (vec![0.0; rows], vec![0.0; columns]);
        for step in 0..self.steps {
            // Epsilon scaling: annealing from a large epsilon over the first third converges far sooner.
            let blur = (1.0 - 3.0 * (step + 1) as f32 / self.steps as f32).max(0.0);
            let epsilon = self.epsilon * (largest / self.epsilon).max(1.0).powf(blur);
            g = soft_minima(&by_row, &f, epsilon);
            f = soft_minima(&by_column, &g, epsilon);
        }
        let cost = f.iter().sum::<f32>() / rows as f32 + g.iter().sum::<f32>() / columns as f32;
        let logits = (matrix(g, columns) - costs) / self.epsilon;
        (cost, burn::tensor::activation::softmax(logits, 1) / rows as f32)
    }
}

/// For each column, -epsilon log of the mean over the rows of exp((potential - cost) / epsilon).
fn soft_minima(costs: &[f32], potentials: &[f32], epsilon: f32) -> Vec<f32> {
    let width = costs.len() / potentials.len();
    let (mut least, mut sums) = (vec![f32::MAX; width], vec![0.0; width]);
    vectorized(
        #[inline(always)]
        || {
            for (row, potential) in costs.chunks_exact(width).zip(potentials) {
                for (least, cost) in least.iter_mut().zip(row) {
                    *least = least.min(cost - potential);
                }
            }
            for (row, potential) in costs.chunks_exact(width).zip(potentials) {
                for ((sum, least), cost) in sums.iter_mut().zip(&least).zip(row) {
                    *sum += exp((least - (cost - potential)) * epsilon.recip());
                }
            }
        },
    );
    least.iter().zip(sums).map(|(least, sum)| least - epsilon * (sum / potentials.len() as f32).ln()).collect()
}
