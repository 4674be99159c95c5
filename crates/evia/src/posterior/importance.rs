//! Draws from the encoder's guess, weighed against the declared model.

use crate::density::Prior;
use crate::model::Guess;
use crate::random::Noise;
use crate::tensor::{Matrix, log_sum_exp};

/// Some successive draws for each row.
#[derive(Debug)]
pub struct Importance {
    /// The draws. They are differentiable if the guess was.
    pub z: Matrix,
    /// log p(z) - log q(z), as a column.
    pub log_ratio: Matrix,
    /// Its gradient in z, with q's own parameters held still.
    pub ratio_gradient: Matrix,
    copies: usize,
}

impl Importance {
    /// Draws `copies` points for each row of `guess`. `noise` has a stream for each.
    pub fn draw(guess: &Guess, prior: &Prior, copies: usize, noise: &mut Noise) -> Self {
        let offset = noise.normal(prior.dimensions());
        let guess = guess.repeated(copies);
        let (z, frozen) = (guess.place(offset.clone()), guess.frozen());
        let (log_prior, prior_gradient) = prior.evaluate(z.clone().inner());
        let log_ratio = log_prior - frozen.log_density(offset.clone());
        Self { z, log_ratio, ratio_gradient: prior_gradient + offset / frozen.sd(), copies }
    }

    /// Each row's importance-weighted bound on log p(x), and each draw's share of its row's weight, as columns.
    pub fn weigh(&self, log_likelihood: Matrix) -> (Matrix, Matrix) {
        let draws = log_likelihood.dims()[0];
        let log_weights = (log_likelihood + self.log_ratio.clone()).reshape([draws / self.copies, self.copies]);
        let total = log_sum_exp(log_weights.clone());
        (total.clone() - (self.copies as f32).ln(), (log_weights - total).exp().reshape([draws, 1]))
    }
}
