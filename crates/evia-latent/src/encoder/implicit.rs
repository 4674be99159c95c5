//! The implicit posterior of adversarial variational Bayes, with adaptive contrast (section K.2 of the bounds paper).

use super::{Draws, MeanField};
use crate::{Critic, Matrix, Network, mean};

/// An implicit posterior: two small networks, conditioned on a context vector that the encoder gives for each row.
#[derive(Clone, Debug)]
pub struct Implicit {
    /// The residual network that transforms the noise, given the context.
    pub warp: Network,
    /// Estimates the log density ratio of q to its moment-matched Gaussian, from a standardised draw and its context.
    pub ratio: Critic,
}

impl Implicit {
    /// The width of the context.
    pub const CONTEXT: usize = 32;

    pub(super) fn apply(&self, offset: Matrix, context: Matrix) -> Matrix {
        self.warp.forward(Matrix::cat(vec![offset.clone(), context.tanh()], 1)) + offset
    }

    /// log q as the density of the `contrast` plus the learned ratio.
    pub(super) fn estimate_density(&self, z: Matrix, contrast: &MeanField, context: Matrix) -> Draws {
        let offset = contrast.offset(z.clone().inner());
        let (ratio, gradient) = self.ratio.evaluate(Matrix::cat(vec![offset.clone(), context.inner().tanh()], 1));
        let gradient = (gradient.narrow(1, 0, offset.dims()[1]) - offset.clone()) / contrast.sd();
        Draws { z, log_density: contrast.log_density(offset) + ratio, score: Some(gradient) }
    }

    /// The gradient of a loss whose minimiser is the log ratio, and the estimate of q's divergence from its contrast.
    ///
    /// This is the bound of Nguyen, Wainwright and Jordan. The logistic loss goes flat once the two can be told apart,
    /// and then nothing keeps q from collapsing.
    pub(super) fn ratio_gradient(&self, drawn: Matrix, normal: Matrix, context: Matrix) -> (Vec<f32>, f32) {
        let network = self.ratio.network.tracked();
        let logits = |points: Matrix| network.forward(Matrix::cat(vec![points, context.clone().tanh()], 1));
        // The exponential is continued linearly, so that one draw cannot swamp a batch.
        let contrast = logits(normal);
        let capped = contrast.clone().clamp_max(4.0);
        let divergence = logits(drawn) - capped.clone().exp() * (contrast - capped + 1.0) + 1.0;
        (network.gradient(&mut (-divergence.clone().mean()).backward()), mean(divergence))
    }
}
