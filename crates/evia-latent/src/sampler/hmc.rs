//! Hamiltonian Monte Carlo.

use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition, accept};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: |it, _| Box::new(Hmc { leapfrog_steps: it.leapfrog_steps }), kind: SamplerKind::Exact };

/// Leapfrog steps from a fresh momentum, and an accept rule. With one step it is MALA.
#[derive(Debug)]
pub struct Hmc {
    /// The gradients in a move.
    pub leapfrog_steps: usize,
}

impl Hmc {
    /// The end of a trajectory, and the kinetic energy that was lost on the way.
    pub(super) fn leapfrog(
        &self,
        mut state: State,
        target: &dyn LogDensity,
        step_size: Matrix,
        noise: &mut Noise,
    ) -> (State, Matrix) {
        // A trajectory of one fixed length could keep coming back to where it began.
        let stride = (step_size * 2.0).sqrt() * (noise.uniform(1) + 0.5);
        let first = noise.normal(state.position.dims()[1]);
        let stride = stride * first.ones_like();
        let mut momentum = first.clone() - state.gradient.clone() * stride.clone() * 0.5;
        for _ in 0..self.leapfrog_steps {
            momentum = momentum + state.gradient * stride.clone();
            state = target.at(state.position + momentum.clone() * stride.clone());
        }
        let last = momentum + state.gradient.clone() * stride * 0.5;
        (state, (first.square() - last.square()).sum_dim(1) * 0.5)
    }
}

impl Sampler for Hmc {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let (proposal, correction) = self.leapfrog(state.clone(), target, step_size, noise);
        accept(state, proposal, correction, noise)
    }

    fn ideal_acceptance(&self) -> Option<f32> {
        Some(0.7)
    }
}
