//! The Metropolis-adjusted Langevin algorithm.

use super::langevin::diffuse;
use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition, accept};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe = Recipe { build: |_, _| Box::new(Mala), kind: SamplerKind::Exact };

/// The Langevin step with an accept rule, which removes its bias.
#[derive(Debug)]
pub struct Mala;

impl Sampler for Mala {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let kick = noise.normal(state.position.dims()[1]);
        let proposal = diffuse(&state, target, step_size.clone(), kick.clone());
        // The noise that the reverse move would need, up to its sign.
        let back = kick.clone() + (state.gradient.clone() + proposal.gradient.clone()) * (step_size * 0.5).sqrt();
        accept(state, proposal, (kick.square() - back.square()).sum_dim(1) * 0.5, noise)
    }

    fn ideal_acceptance(&self) -> Option<f32> {
        Some(0.574)
    }
}
