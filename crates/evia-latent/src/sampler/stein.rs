//! Stein variational gradient descent (Liu and Wang, 2016).

use burn::tensor::Tensor;

use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: |_, particles| Box::new(Stein { particles }), kind: SamplerKind::Coupled };

/// The particles whose kernel rows are held at once, so that memory grows only linearly with their number.
const BLOCK: usize = 256;

/// SVGD moves each row's particles together and without noise: uphill, and away from one another.
///
/// It is not exact. With few particles for the number of latents, they end too close together.
#[derive(Debug)]
pub struct Stein {
    /// The successive chains that belong to one row.
    pub particles: usize,
}

impl Stein {
    /// Each particle's velocity, divided by its total kernel weight. That keeps the fixed points, and makes a step
    /// size mean what it does for a gradient.
    fn velocity(&self, state: &State) -> Matrix {
        let [chains, latents] = state.position.dims();
        let shape = [chains / self.particles, self.particles, latents];
        let (points, gradients) = (state.position.clone().reshape(shape), state.gradient.clone().reshape(shape));
        let points = points.clone() - points.mean_dim(1);
        let norms = points.clone().square().sum_dim(2);
        // The median heuristic, with the mean squared distance in place of the median.
        let bandwidth = norms.clone().mean_dim(1) * (2.0 / (self.particles as f32 + 1.0).ln()) + 1e-12;
        let block = |first: usize| {
            let own = |all: &Tensor<3>| all.clone().narrow(1, first, BLOCK.min(self.particles - first));
            let products = own(&points).matmul(points.clone().swap_dims(1, 2));
            let distances = (own(&norms) + norms.clone().swap_dims(1, 2) - products * 2.0).clamp_min(0.0);
            let kernel = (distances / bandwidth.clone()).clamp_max(30.0).neg().exp();
            let weights = kernel.clone() / kernel.sum_dim(2);
            let repulsion = (own(&points) - weights.clone().matmul(points.clone())) * 2.0 / bandwidth.clone();
            weights.matmul(gradients.clone()) + repulsion
        };
        Tensor::cat((0..self.particles).step_by(BLOCK).map(block).collect(), 1).reshape([chains, latents])
    }
}

impl Sampler for Stein {
    /// There is no Metropolis step. The acceptance is exp(-s), where s is the step size times the curvature on the way,
    /// and a step that overshoots, with s above 2, is rejected.
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, _: &mut Noise) -> (State, Transition) {
        let velocity = self.velocity(&state);
        let displacement = velocity.clone() * step_size;
        let proposal = target.at(state.position.clone() + displacement.clone());
        let gradient_drop = ((state.gradient.clone() - proposal.gradient.clone()) * displacement.clone()).sum_dim(1);
        let stiffness = gradient_drop / ((velocity * displacement).sum_dim(1) + 1e-20);
        let diverged = stiffness.clone().is_finite().bool_not();
        let stiffness = stiffness.abs().mask_fill(diverged.clone(), f32::MAX);
        let transition = Transition { acceptance: stiffness.clone().neg().exp(), diverged: diverged.float() };
        (state.replace(stiffness.lower_scalar(2.0), proposal), transition)
    }

    fn target_acceptance(&self) -> Option<f32> {
        Some(0.6)
    }

    fn is_whitened(&self) -> bool {
        false
    }
}
