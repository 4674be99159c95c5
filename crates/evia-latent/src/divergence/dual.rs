//! What a critic maximises: the two branches of Eq. 13, and the hinge loss of Eq. 36.

use std::f32::consts::LN_2;

use burn::tensor::activation::{log_sigmoid, relu, sigmoid};
use serde::{Deserialize, Serialize};

use crate::Matrix;

/// Beyond this exponent the conjugate of KL goes on as a line, so that one wild score cannot overflow.
const STEEPEST: f32 = 10.0;

/// The distance that a critic measures. Its loss is a mean over the prior's draws plus a mean over the negatives.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Divergence {
    /// Wasserstein-1, given a bound on the critic's slope.
    W1,
    /// f(t) = t log t.
    Kl,
    /// f(t) = (t - 1)^2.
    ChiSquared,
    /// The network's output is then the logit of a GAN's discriminator.
    JensenShannon,
    /// Eq. 36, less its constant of 2.
    Hinge,
}

impl Divergence {
    /// w, from the network's output. The conjugate of Jensen-Shannon is finite only where w > -log(2) / 2.
    pub fn witness(self, output: Matrix) -> Matrix {
        match self {
            Self::JensenShannon => (log_sigmoid(-output) + LN_2) * -0.5,
            _ => output,
        }
    }

    /// The same, with its gradient, given the output's.
    pub(super) fn witness_with_gradient(self, output: Matrix, slope: Matrix) -> (Matrix, Matrix) {
        match self {
            Self::JensenShannon => (self.witness(output.clone()), slope * (sigmoid(output) * 0.5)),
            _ => (output, slope),
        }
    }

    /// The loss on each of the prior's draws, from the network's output there: f*(-w) for an f-divergence.
    pub fn positive_phase(self, output: Matrix) -> Matrix {
        match self {
            Self::W1 => -output,
            Self::Kl => {
                let exponent = -output - 1.0;
                exponent.clone().clamp_max(STEEPEST).exp() * (relu(exponent - STEEPEST) + 1.0)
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
