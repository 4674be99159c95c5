//! The paper's unadjusted Langevin step, Eq. 33.

use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe = Recipe { build: |_, _| Box::new(Langevin), kind: SamplerKind::Biased };

/// Takes every finite proposal, and so is biased: on precision p its variance is 1 / (p (1 - eta p / 2)).
#[derive(Debug)]
pub struct Langevin;

/// One Euler step of the diffusion, with the standard normal `kick` as its noise.
pub(super) fn diffuse(state: &State, target: &dyn LogDensity, step_size: Matrix, kick: Matrix) -> State {
    target.at(state.position.clone() + state.gradient.clone() * step_size.clone() + kick * (step_size * 2.0).sqrt())
}

impl Sampler for Langevin {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let proposal = diffuse(&state, target, step_size, noise.normal(state.position.dims()[1]));
        let finite = (proposal.log_density.clone() + proposal.gradient.clone().sum_dim(1)).is_finite();
        let acceptance = finite.clone().float();
        (state.replace(finite, proposal), Transition { diverged: 1.0 - acceptance.clone(), acceptance })
    }

    fn ideal_acceptance(&self) -> Option<f32> {
        None
    }
}
