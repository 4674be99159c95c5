//! The paper's unadjusted Langevin algorithm (ULA), Eq. 33.

use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe = Recipe { build: |_, _| Box::new(Langevin), kind: SamplerKind::Biased };

/// ULA accepts every finite proposal, and so is biased: at precision p its variance is 1 / (p (1 - eta p / 2)).
#[derive(Debug)]
pub struct Langevin;

/// One Euler-Maruyama step of the Langevin diffusion, with the standard `normal` draws as its noise.
pub(super) fn euler_maruyama(state: &State, target: &dyn LogDensity, step_size: Matrix, normal: Matrix) -> State {
    target.at(state.position.clone() + state.gradient.clone() * step_size.clone() + normal * (step_size * 2.0).sqrt())
}

impl Sampler for Langevin {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let proposal = euler_maruyama(&state, target, step_size, noise.normal(state.position.dims()[1]));
        let finite = (proposal.log_density.clone() + proposal.gradient.clone().sum_dim(1)).is_finite();
        let acceptance = finite.clone().float();
        (state.replace(finite, proposal), Transition { diverged: 1.0 - acceptance.clone(), acceptance })
    }
}
