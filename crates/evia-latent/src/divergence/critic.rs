//! The critic of Eq. 16, with its gradient penalty.

use evia_kernels::{Lanes, Wanted};
use serde::{Deserialize, Serialize};

use super::{Divergence, Spectral};
use crate::net::{NetworkSettings, perceptron};
use crate::{Key, Matrix, Network, Noise, Result, Room, matrix, mean, settings, values};

/// Which slopes the penalty charges for.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sides {
    /// Those above the budget, so that a critic with nothing to say can be flat.
    OneSided,
    /// Those above or below it, as published.
    TwoSided,
}

settings! {
    /// The critic's network, and what keeps it Lipschitz.
    CriticSettings {
        /// The divergence that it estimates.
        divergence: Divergence = Divergence::W1,
        /// The widths of its hidden layers.
        critic_hidden: Vec<usize> = vec![64, 64] => WIDTHS,
        /// Its updates in each step of training. Zero leaves the critic out.
        critic_steps: usize = 1 => ITERATIONS,
        /// Which gradient norms its penalty charges for.
        penalty: Sides = Sides::OneSided,
        /// The weight of that penalty, lambda_gp.
        penalty_weight: f64 = 10.0 => WEIGHT,
        /// The Lipschitz constant that it is held to.
        lipschitz: f64 = 1.0 => POSITIVE,
        /// Whether spectral normalisation holds it to that constant, in place of the penalty.
        spectral_norm: bool = false,
    }
}

impl CriticSettings {
    /// The penalty in the critic's loss.
    pub fn gradient_penalty(&self) -> GradientPenalty {
        let weight = if self.spectral_norm { 0.0 } else { self.penalty_weight as f32 };
        GradientPenalty { weight, lipschitz: self.lipschitz as f32, sides: self.penalty }
    }

    /// An untrained critic.
    pub fn build(&self, shape: &NetworkSettings, key: Key) -> Result<Critic> {
        let layers = perceptron(shape.latent, &self.critic_hidden, 1, shape.hidden_activation());
        Room::ANY.require(&[&layers], 1)?;
        // A flat critic has no norm to scale by and no gradient under a two-sided penalty. Any other starts from zero.
        let last_gain = f32::from(self.penalty == Sides::TwoSided || self.spectral_norm);
        let mut network = Network::random(layers, last_gain, key, shape.engine);
        if self.spectral_norm {
            Spectral::new(&mut network, self.lipschitz as f32);
        }
        Ok(Critic { network, divergence: self.divergence })
    }
}

/// R_Lip of Eq. 16.
#[derive(Clone, Copy, Debug)]
pub struct GradientPenalty {
    /// lambda_gp.
    pub weight: f32,
    /// The slope allowed.
    pub lipschitz: f32,
    /// Which slopes cost.
    pub sides: Sides,
}

impl GradientPenalty {
    fn charge(self, network: &Network, points: Matrix) -> Matrix {
        let (_, slope) = network.forward_with_gradient(points);
        // The offset keeps the root's derivative finite for a critic that starts flat.
        let excess = (slope.square().sum_dim(1) + 1e-12).sqrt() - self.lipschitz;
        let excess = if self.sides == Sides::OneSided { excess.clamp_min(0.0) } else { excess };
        excess.square() * self.weight
    }
}

/// One evaluation of Eq. 16.
#[derive(Debug)]
pub struct CriticLoss {
    /// The estimate of the divergence. For W1, it is the mean score of the positives less that of the negatives.
    pub gap: f32,
    /// The weighted penalty. The loss is this less the gap.
    pub penalty: f32,
    /// The loss's gradient in the critic's weights.
    pub gradient: Vec<f32>,
}

/// w(z): high where the prior has mass that the pooled posterior lacks.
#[derive(Clone, Debug)]
pub struct Critic {
    /// A dense network with one output.
    pub network: Network,
    /// What it measures.
    pub divergence: Divergence,
}

impl Critic {
    /// w(z) as a column, and its gradient.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let (output, slope) = self.output(z);
        self.divergence.witness_with_gradient(output, slope)
    }

    /// The network's own output, and its gradient. It is what an adversarial encoder climbs, since it never saturates.
    pub fn output(&self, z: Matrix) -> (Matrix, Matrix) {
        let Some(packed) = self.network.packed() else {
            return self.network.forward_with_gradient(z);
        };
        let [rows, latents] = z.dims();
        let (scores, found) = packed.evaluate(&values(z), Wanted { input: true, weights: false }, |_, score, seed| {
            seed[0] = Lanes([1.0; _]);
            score[0]
        });
        (matrix(scores.iter().flat_map(|tile| tile.0).take(rows).collect(), 1), matrix(found.input, latents))
    }

    /// The loss on draws from the prior and as many from the posteriors, with the penalty taken between them.
    ///
    /// The negative phase is a plain mean: the particles already follow the tilted density.
    pub fn loss(
        &self,
        positives: Matrix,
        negatives: Matrix,
        penalty: GradientPenalty,
        noise: &mut Noise,
    ) -> CriticLoss {
        let network = self.network.tracked();
        let rows = positives.dims()[0];
        let scores = network.forward(Matrix::cat(vec![positives.clone(), negatives.clone()], 0));
        let gap = -self.divergence.positive_phase(scores.clone().narrow(0, 0, rows))
            - self.divergence.negative_phase(scores.narrow(0, rows, rows));
        let charge = match penalty.weight > 0.0 {
            true => penalty.charge(&network, (positives - negatives.clone()) * noise.uniform(1) + negatives),
            false => gap.clone().inner().zeros_like(),
        };
        let gradient = network.gradient(&mut (charge.clone() - gap.clone()).mean().backward());
        CriticLoss { gap: mean(gap), penalty: mean(charge), gradient }
    }
}
