//! The Metropolis-Hastings acceptance step that every exact sampler shares.

use super::{State, Transition};
use crate::{Matrix, Noise};

/// A log acceptance ratio below minus this, or not a number, counts as a divergence.
const DIVERGENT: f32 = 1000.0;

/// Accepts or rejects each proposal. `correction` is the log Hastings ratio, reverse over forward proposal density.
pub fn accept(state: State, proposal: State, correction: Matrix, noise: &mut Noise) -> (State, Transition) {
    let log_ratio = proposal.log_density.clone() - state.log_density.clone() + correction;
    let diverged = log_ratio.clone().greater_scalar(-DIVERGENT).bool_not();
    let acceptance = log_ratio.clamp_max(0.0).exp().mask_fill(diverged.clone(), 0.0);
    let accepted = noise.uniform(1).lower(acceptance.clone());
    (state.replace(accepted, proposal), Transition { acceptance, diverged: diverged.float() })
}
