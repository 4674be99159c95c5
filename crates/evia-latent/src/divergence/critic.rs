//! The critic of Eq. 16, with its gradient penalty.

use evia_kernels::{Lanes, Wanted};

use super::{Divergence, Spectral};
use crate::net::{NetworkSettings, perceptron};
use crate::{Key, Matrix, Network, Noise, Result, WeightLimit, choice, matrix, mean, settings, values};

choice! {
    /// Which gradient norms the gradient penalty applies to.
    Sides {
        /// Only norms above the Lipschitz constant, so that a critic with nothing to tell apart can be flat.
        OneSided,
        /// Norms above or below the Lipschitz constant, as published.
        TwoSided,
    }
}

settings! {
    /// The critic's network, and what keeps it Lipschitz.
    CriticSettings {
        /// The divergence that it estimates.
        divergence: Divergence = Divergence::W1,
        /// The widths of its hidden layers.
        critic_hidden: Vec<usize> = vec![64, 64] => WIDTHS,
        /// The critic's updates in each step of training. Zero leaves the critic out.
        critic_steps: usize = 1 => ITERATIONS,
        /// Which gradient norms its gradient penalty applies to.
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
        WeightLimit::ANY.require(&[&layers], 1)?;
        // A flat critic has no norm to scale by and no gradient under a two-sided penalty. Any other starts from zero.
        let last_gain = f32::from(self.penalty == Sides::TwoSided || self.spectral_norm);
        let mut network = Network::random(layers, last_gain, key, shape.engine);
        if self.spectral_norm {
            Spectral::new(&mut network, self.lipschitz as f32);
        }
        Ok(Critic { network, divergence: self.divergence })
    }
}

/// The gradient penalty of WGAN-GP: R_Lip of Eq. 16.
#[derive(Clone, Copy, Debug)]
pub struct GradientPenalty {
    /// The penalty's weight, lambda_gp.
    pub weight: f32,
    /// The gradient norm allowed.
    pub lipschitz: f32,
    /// Which gradient norms are penalised.
    pub sides: Sides,
}

impl GradientPenalty {
    fn at(self, network: &Network, points: Matrix) -> Matrix {
        let (_, gradient) = network.forward_with_gradient(points);
        // The offset keeps the root's derivative finite for a critic that starts flat.
        let excess = (gradient.square().sum_dim(1) + 1e-12).sqrt() - self.lipschitz;
        let excess = if self.sides == Sides::OneSided { excess.clamp_min(0.0) } else { excess };
        excess.square() * self.weight
    }
}

/// The critic's loss on one batch (Eq. 16), with its gradient.
#[derive(Debug)]
pub struct CriticLoss {
    /// The estimate of the divergence. For W1, it is the mean score of the real draws less that of the fake ones.
    pub gap: f32,
    /// The weighted penalty. The loss is this less the gap.
    pub penalty: f32,
    /// The loss's gradient in the critic's weights.
    pub gradient: Vec<f32>,
}

/// The critic w(z), which is high where the prior has mass that the aggregate posterior lacks.
#[derive(Clone, Debug)]
pub struct Critic {
    /// A dense network with one output.
    pub network: Network,
    /// The divergence that it estimates.
    pub divergence: Divergence,
}

impl Critic {
    /// w(z) as a column, and its gradient.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let (output, gradient) = self.output(z);
        self.divergence.witness_with_gradient(output, gradient)
    }

    /// The network's own output, and its gradient. An adversarial encoder maximises this, since it never saturates.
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

    /// The loss on `real` draws from the prior and as many `fake` ones from the posteriors, penalised between them.
    ///
    /// The negative phase is a plain mean: the particles already follow the tilted density.
    pub fn loss(&self, real: Matrix, fake: Matrix, penalty: GradientPenalty, noise: &mut Noise) -> CriticLoss {
        let network = self.network.tracked();
        let rows = real.dims()[0];
        let scores = network.forward(Matrix::cat(vec![real.clone(), fake.clone()], 0));
        let gap = -self.divergence.positive_phase(scores.clone().narrow(0, 0, rows))
            - self.divergence.negative_phase(scores.narrow(0, rows, rows));
        let penalties = match penalty.weight > 0.0 {
            true => penalty.at(&network, (real - fake.clone()) * noise.uniform(1) + fake),
            false => gap.clone().inner().zeros_like(),
        };
        let gradient = network.gradient(&mut (penalties.clone() - gap.clone()).mean().backward());
        CriticLoss { gap: mean(gap), penalty: mean(penalties), gradient }
    }
}
