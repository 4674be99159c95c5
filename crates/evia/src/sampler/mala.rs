//! The Metropolis-adjusted Langevin algorithm.

use super::langevin::diffuse;
use super::{LogDensity, Sampler, State, Transition};
use crate::random::Noise;
use crate::tensor::Matrix;

/// A log acceptance ratio below minus this, or not a number, counts as a divergence.
const DIVERGENT: f32 = 1000.0;

/// The Langevin step with an accept rule, which removes its bias.
#[derive(Debug)]
pub struct Mala;

impl Sampler for Mala {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let kick = noise.normal(state.position.dims()[1]);
        let proposal = diffuse(&state, target, step_size.clone(), kick.clone());
        // The noise that the reverse move would need, up to its sign.
        let back = kick.clone() + (state.gradient.clone() + proposal.gradient.clone()) * (step_size * 0.5).sqrt();
        let gain = proposal.log_density.clone() - state.log_density.clone();
        let log_ratio = gain + (kick.square() - back.square()).sum_dim(1) * 0.5;
        let diverged = log_ratio.clone().greater_scalar(-DIVERGENT).bool_not();
        let acceptance = log_ratio.clamp_max(0.0).exp().mask_fill(diverged.clone(), 0.0);
        let accepted = noise.uniform(1).lower(acceptance.clone());
        (state.replace(accepted, proposal), Transition { acceptance, diverged: diverged.float() })
    }

    fn ideal_acceptance(&self) -> Option<f32> {
        Some(0.574)
    }
}
