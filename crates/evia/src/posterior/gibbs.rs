//! The Gibbs target of Eqs. 15, 20 and 34.

use crate::config::Config;
use crate::density::{Conditioned, Prior};
use crate::divergence::Critic;
use crate::sampler::{LogDensity, State};
use crate::tensor::Matrix;

/// The weight of each term of the target.
#[derive(Clone, Copy, Debug)]
pub struct GibbsWeights {
    /// On w(z).
    pub critic: f32,
    /// On log p(z). Eqs. 15 and 20 have 0, and Eq. 34 has 1.
    pub prior: f32,
    /// On log p(x | z): lambda.
    pub cost: f32,
    /// On half the squared distance to the anchor: rho.
    pub tether: f32,
    /// gamma. It divides the utility of Eq. 8, which is the critic and the cost, but not the reference kernel.
    pub temperature: f32,
}

impl From<&Config> for GibbsWeights {
    fn from(config: &Config) -> Self {
        Self {
            critic: config.critic_weight as f32,
            prior: config.prior_weight as f32,
            cost: config.cost_weight as f32,
            tether: config.tether as f32,
            temperature: config.temperature as f32,
        }
    }
}

/// log q(z | x) up to a constant, with everything but z frozen.
pub struct Gibbs<'a> {
    /// log p(x_observed | z).
    pub likelihood: &'a Conditioned<'a>,
    /// p(z).
    pub prior: &'a Prior,
    /// w(z).
    pub critic: Option<&'a Critic>,
    /// The centre of the tether, for each particle.
    pub anchor: Matrix,
    /// The terms' weights.
    pub weights: GibbsWeights,
}

impl LogDensity for Gibbs<'_> {
    fn at(&self, position: Matrix) -> State {
        let GibbsWeights { critic, prior, cost, tether, temperature } = self.weights;
        let pull = self.anchor.clone() - position.clone();
        let mut log_density = pull.clone().square().sum_dim(1) * (-0.5 * tether);
        let mut gradient = pull * tether;
        let terms = [
            (cost / temperature, (cost != 0.0).then(|| self.likelihood.evaluate(position.clone()))),
            (critic / temperature, self.critic.filter(|_| critic != 0.0).map(|it| it.evaluate(position.clone()))),
            (prior, (prior != 0.0).then(|| self.prior.evaluate(position.clone()))),
        ];
        for (weight, term) in terms {
            if let Some((value, slope)) = term {
                log_density = log_density + value * weight;
                gradient = gradient + slope * weight;
            }
        }
        State { position, log_density, gradient }
    }
}
