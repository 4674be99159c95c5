//! Importance sampling of the posterior.

use crate::encoder::{Draws, MeanField};
use crate::{Matrix, Noise, Prior, log_sum_exp};

/// Draws from a proposal q, with those of each row adjacent.
#[derive(Debug)]
pub struct Importance {
    /// The draws.
    pub z: Matrix,
    /// log p(z) - log q(z), as a column.
    pub log_ratio: Matrix,
    copies: usize,
}

impl Importance {
    /// Wraps `copies` successive draws for each row.
    pub fn new(Draws { z, log_density, .. }: Draws, prior: &Prior, copies: usize) -> Self {
        Self { log_ratio: prior.evaluate(z.clone()).0 - log_density, z, copies }
    }

    /// Draws `copies` points for each row of `proposal`. `noise` has a stream for each.
    pub fn draw(proposal: &MeanField, prior: &Prior, copies: usize, noise: &mut Noise) -> Self {
        let proposal = proposal.repeated(copies);
        let offset = noise.normal(proposal.mean.dims()[1]);
        let z = proposal.place(offset.clone());
        Self { log_ratio: prior.evaluate(z.clone()).0 - proposal.log_density(offset), z, copies }
    }

    /// Each row's importance-weighted bound on log p(x), and each draw's self-normalised weight, as columns.
    pub fn weigh(&self, log_likelihood: Matrix) -> (Matrix, Matrix) {
        let draws = log_likelihood.dims()[0];
        let log_weights = (log_likelihood + self.log_ratio.clone()).reshape([draws / self.copies, self.copies]);
        let total = log_sum_exp(log_weights.clone());
        (total.clone() - (self.copies as f32).ln(), (log_weights - total).exp().reshape([draws, 1]))
    }
}
