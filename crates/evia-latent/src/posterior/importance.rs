//! Draws from a proposal, weighed against the declared model.

use crate::encoder::{Draws, MeanField};
use crate::{Matrix, Noise, Prior, log_sum_exp};

/// Some successive draws for each row.
#[derive(Debug)]
pub struct Importance {
    /// The draws.
    pub z: Matrix,
    /// log p(z) - log q(z), as a column.
    pub log_ratio: Matrix,
    copies: usize,
}

impl Importance {
    /// `copies` successive draws for each row.
    pub fn new(Draws { z, log_density, .. }: Draws, prior: &Prior, copies: usize) -> Self {
        Self { log_ratio: prior.evaluate(z.clone()).0 - log_density, z, copies }
    }

    /// Draws `copies` points for each row of `guess`. `noise` has a stream for each.
    pub fn draw(guess: &MeanField, prior: &Prior, copies: usize, noise: &mut Noise) -> Self {
        let (guess, offset) = (guess.repeated(copies), noise.normal(guess.mean.dims()[1]));
        Self::new(
            Draws { z: guess.place(offset.clone()), log_density: guess.log_density(offset), slope: None },
            prior,
            copies,
        )
    }

    /// Each row's importance-weighted bound on log p(x), and each draw's share of its row's weight, as columns.
    pub fn weigh(&self, log_likelihood: Matrix) -> (Matrix, Matrix) {
        let draws = log_likelihood.dims()[0];
        let log_weights = (log_likelihood + self.log_ratio.clone()).reshape([draws / self.copies, self.copies]);
        let total = log_sum_exp(log_weights.clone());
        (total.clone() - (self.copies as f32).ln(), (log_weights - total).exp().reshape([draws, 1]))
    }
}
