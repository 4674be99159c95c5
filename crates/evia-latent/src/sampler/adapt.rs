//! A step size for each row of data, shared by its chains.

use super::{Sampler, Transition};
use crate::{Matrix, mean_copies, repeat_rows};

/// Step sizes that move towards a sampler's target acceptance rate.
#[derive(Clone, Debug)]
pub struct StepSizes {
    /// The log step sizes, as a column.
    pub logs: Matrix,
    /// The number of chains that share each step size.
    pub chains: usize,
}

impl StepSizes {
    /// The step size of each chain.
    pub fn for_chains(&self) -> Matrix {
        repeat_rows(self.logs.clone().exp(), self.chains)
    }

    /// One Robbins-Monro step. A divergence means a step far too long, and counts for more.
    pub fn adapt(&mut self, sampler: &dyn Sampler, transition: &Transition, gain: f32) {
        if let Some(ideal) = sampler.target_acceptance() {
            let score = transition.acceptance.clone() - transition.diverged.clone();
            let excess = mean_copies(score, self.chains) - ideal;
            self.logs = (self.logs.clone() + excess * gain).clamp(-25.0, 10.0);
        }
    }
}
