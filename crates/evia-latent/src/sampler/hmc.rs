//! Hamiltonian Monte Carlo.

use super::{LogDensity, Recipe, Sampler, SamplerKind, State, Transition, accept};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: |config, _| Box::new(Hmc { leapfrog_steps: config.leapfrog_steps }), kind: SamplerKind::Exact };

/// Leapfrog steps from a fresh momentum, and a Metropolis-Hastings correction. With one step it is MALA.
#[derive(Debug)]
pub struct Hmc {
    /// The leapfrog steps in a move, each of which costs one gradient.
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
        let epsilon = (step_size * 2.0).sqrt() * (noise.uniform(1) + 0.5);
        let initial = noise.normal(state.position.dims()[1]);
        let epsilon = epsilon * initial.ones_like();
        let mut momentum = initial.clone() - state.gradient.clone() * epsilon.clone() * 0.5;
        for _ in 0..self.leapfrog_steps {
            momentum = momentum + state.gradient * epsilon.clone();
            state = target.at(state.position + momentum.clone() * epsilon.clone());
        }
        let last = momentum + state.gradient.clone() * epsilon * 0.5;
        (state, (initial.square() - last.square()).sum_dim(1) * 0.5)
    }
}

impl Sampler for Hmc {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        let (proposal, correction) = self.leapfrog(state.clone(), target, step_size, noise);
        accept(state, proposal, correction, noise)
    }

    fn target_acceptance(&self) -> Option<f32> {
        Some(0.7)
    }
}
