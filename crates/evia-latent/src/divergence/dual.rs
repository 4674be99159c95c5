//! What a critic maximises: the two branches of Eq. 13, and the hinge loss of Eq. 36.

use std::f32::consts::LN_2;

use burn::tensor::activation::{log_sigmoid, relu, sigmoid};

use crate::{Matrix, choice};

/// Beyond this exponent the conjugate of KL is continued linearly, so that one extreme score cannot overflow.
const MAX_EXPONENT: f32 = 10.0;

choice! {
    /// The divergence that a critic estimates. Its loss is a mean over the prior's draws plus one over the negatives.
    Divergence {
        /// Wasserstein-1, given a Lipschitz critic.
        W1,
        /// Kullback-Leibler: f(t) = t log t.
        Kl,
        /// Pearson's chi-squared: f(t) = (t - 1)^2.
        ChiSquared,
        /// Jensen-Shannon, for which the network's output is the logit of a GAN's discriminator.
        JensenShannon,
        /// The hinge loss of Eq. 36, less its constant of 2.
        Hinge,
    }
}

impl Divergence {
    /// The witness w, from the network's output. Jensen-Shannon's conjugate is finite only where w > -log(2) / 2.
    pub fn witness(self, output: Matrix) -> Matrix {
        match self {
            Self::JensenShannon => (log_sigmoid(-output) + LN_2) * -0.5,
            _ => output,
        }
    }

    /// [`Self::witness`] with its gradient, given the output's `gradient`.
    pub(super) fn witness_with_gradient(self, output: Matrix, gradient: Matrix) -> (Matrix, Matrix) {
        match self {
            Self::JensenShannon => (self.witness(output.clone()), gradient * (sigmoid(output) * 0.5)),
            _ => (output, gradient),
        }
    }

    /// The loss on each of the prior's draws, from the network's output there: f*(-w) for an f-divergence.
    pub fn positive_phase(self, output: Matrix) -> Matrix {
        match self {
            Self::W1 => -output,
            Self::Kl => {
                let exponent = -output - 1.0;
                exponent.clone().clamp_max(MAX_EXPONENT).exp() * (relu(exponent - MAX_EXPONENT) + 1.0)
            }
            Self::ChiSquared => relu(-output + 2.0).square() / 4.0 - 1.0,
            Self::JensenShannon => (log_sigmoid(output) + LN_2) * -0.5,
            Self::Hinge => relu(-output + 1.0) - 1.0,
        }
    }

    /// The loss on each negative. But for the hinge, it is w itself, whose mean has the gradient of the potential Psi.
    pub fn negative_phase(self, output: Matrix) -> Matrix {
        match self {
            Self::Hinge => relu(output + 1.0) - 1.0,
            _ => self.witness(output),
        }
    }
}
