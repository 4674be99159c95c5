//! Remark 3's two samplers for binary latents. Both are exact: the target between 0 and 1 only guides proposals.

use burn::tensor::activation::{log_sigmoid, sigmoid};

use super::{Hmc, LogDensity, Recipe, Sampler, SamplerKind, State, Transition, accept};
use crate::{Matrix, Noise, matrix};

pub(super) const SWEEP: Recipe = Recipe { build: |_, _| Box::new(GibbsSweep), kind: SamplerKind::Binary };
pub(super) const CONCRETE: Recipe = Recipe {
    build: |config, _| {
        let integrator = Hmc { leapfrog_steps: config.leapfrog_steps };
        Box::new(Concrete { temperature: config.relaxation as f32, integrator })
    },
    kind: SamplerKind::Binary,
};

/// Discrete Gibbs sampling: a step redraws each bit in turn, given the others.
#[derive(Debug)]
pub struct GibbsSweep;

impl Sampler for GibbsSweep {
    /// The acceptance is the mean probability of a flip.
    fn step(&self, mut state: State, target: &dyn LogDensity, _: Matrix, noise: &mut Noise) -> (State, Transition) {
        let bits = state.position.dims()[1];
        let mut flips = state.log_density.zeros_like();
        for bit in 0..bits {
            let chosen = matrix((0..bits).map(|at| f32::from(at == bit)).collect(), bits);
            let flipped = target.at((state.position.clone() - chosen).abs());
            let probability = sigmoid(flipped.log_density.clone() - state.log_density.clone());
            let probability = probability.clone().mask_fill(probability.is_nan(), 0.0);
            state = state.replace(noise.uniform(1).lower(probability.clone()), flipped);
            flips = flips + probability;
        }
        (state, Transition { diverged: flips.zeros_like(), acceptance: flips / bits as f32 })
    }
}

/// Gradient steps on the Concrete relaxation, in which a bit is sigmoid(y / temperature) for a logistic y.
///
/// Thresholding alone would be biased, so a Metropolis-Hastings step corrects it. Many bits can flip in one move.
#[derive(Debug)]
pub struct Concrete {
    /// The relaxation's temperature.
    pub temperature: f32,
    /// The leapfrog integrator in the relaxed space.
    pub integrator: Hmc,
}

impl Sampler for Concrete {
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition) {
        // Only the logistic's density is kept. The target guides the path, and is evaluated at its thresholded ends.
        let relaxed = |y: Matrix| {
            let soft = sigmoid(y.clone() / self.temperature);
            let force = target.at(soft.clone()).gradient * soft.clone() * (1.0 - soft) / self.temperature;
            ((log_sigmoid(y.clone()) * 2.0 - y.clone()).sum_dim(1), force - (y * 0.5).tanh())
        };
        let uniform = noise.uniform(state.position.dims()[1]);
        let magnitude = uniform.clone().log1p() - (-uniform).log1p();
        let start = relaxed.at(magnitude * (state.position.clone() * 2.0 - 1.0));
        let (end, correction) = self.integrator.leapfrog(start.clone(), &relaxed, step_size, noise);
        let proposal = target.at(end.position.greater_scalar(0.0).float());
        accept(state, proposal, correction + end.log_density - start.log_density, noise)
    }

    fn target_acceptance(&self) -> Option<f32> {
        Some(0.4)
    }

    fn is_whitened(&self) -> bool {
        false
    }
}
