//! A step size for each row of data, shared by its chains.

use super::{Sampler, Transition};
use crate::{Matrix, repeat_rows, sum_copies};

/// Step sizes that move towards a sampler's ideal acceptance.
#[derive(Clone, Debug)]
pub struct StepSizes {
    /// Their logarithms, as a column.
    pub logs: Matrix,
    /// The chains that share each.
    pub chains: usize,
}

impl StepSizes {
    /// The step size of each chain.
    pub fn for_chains(&self) -> Matrix {
        repeat_rows(self.logs.clone().exp(), self.chains)
    }

    /// One stochastic approximation step. A divergence means a step far too long, and counts for more.
    pub fn adapt(&mut self, sampler: &dyn Sampler, transition: &Transition, gain: f32) {
        if let Some(ideal) = sampler.ideal_acceptance() {
            let score = transition.acceptance.clone() - transition.diverged.clone();
            let excess = sum_copies(score, self.chains) / self.chains as f32 - ideal;
            self.logs = (self.logs.clone() + excess * gain).clamp(-25.0, 10.0);
        }
    }
}
