//! The Metropolis-adjusted Langevin algorithm.

use super::langevin::euler_maruyama;
use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition, accept};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe = Recipe { build: |_, _| Box::new(Mala), kind: SamplerKind::Exact };

/// The Langevin step with a Metropolis-Hastings correction, which removes its bias.
#[derive(Debug)]
pub struct Mala;

impl Sampler for Mala {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let forward = noise.normal(state.position.dims()[1]);
        let proposal = euler_maruyama(&state, target, step_size.clone(), forward.clone());
        // The noise that the reverse move would need, up to its sign.
        let reverse = forward.clone() + (state.gradient.clone() + proposal.gradient.clone()) * (step_size * 0.5).sqrt();
        accept(state, proposal, (forward.square() - reverse.square()).sum_dim(1) * 0.5, noise)
    }

    fn target_acceptance(&self) -> Option<f32> {
        Some(0.574)
    }
}
