//! The Gibbs target of Eqs. 15, 20 and 34.

use crate::config::{Config, SamplerName};
use crate::density::{Conditioned, Prior};
use crate::divergence::Critic;
use crate::model::Model;
use crate::random::Noise;
use crate::sampler::{Langevin, LogDensity, Mala, Sampler, State};
use crate::tensor::{Matrix, matrix};

impl LogDensity for Prior {
    fn at(&self, position: Matrix) -> State {
        (|z| self.evaluate(z)).at(position)
    }
}

impl LogDensity for Conditioned<'_> {
    fn at(&self, position: Matrix) -> State {
        (|z| self.evaluate(z)).at(position)
    }
}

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
    pub likelihood: &'a dyn LogDensity,
    /// p(z).
    pub prior: &'a dyn LogDensity,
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
        let log_density = pull.clone().square().sum_dim(1) * (-0.5 * tether);
        let witness = self.critic.map(|critic| |z| critic.evaluate(z));
        let terms = [
            (cost / temperature, Some(self.likelihood)),
            (critic / temperature, witness.as_ref().map(|it| it as &dyn LogDensity)),
            (prior, Some(self.prior)),
        ];
        let mut state = State { position, log_density, gradient: pull * tether };
        for (weight, term) in terms {
            if let Some(term) = term.filter(|_| weight != 0.0) {
                let own = term.at(state.position.clone());
                state = state.times(own, weight);
            }
        }
        state
    }
}

/// A draw from the prior for each row of `noise`, refined as in section B.2 by Langevin steps on w(z) + log p(z).
pub fn generate(model: &Model, config: &Config, noise: &mut Noise) -> Matrix {
    let (z, prior) = (model.prior.draw(noise), &model.prior);
    if config.generation_steps == 0 {
        return z;
    }
    // A greater weight on the critic is there to match a likelihood, and here there is none.
    let critic = config.critic_weight.min(1.0) as f32;
    let weights = GibbsWeights { critic, cost: 0.0, tether: 0.0, ..config.into() };
    let target = &Gibbs { likelihood: prior, prior, critic: model.critic.as_ref(), anchor: z.clone(), weights };
    let sampler: &dyn Sampler = if config.sampler == SamplerName::Langevin { &Langevin } else { &Mala };
    let step_size = matrix(vec![config.step_size as f32], 1);
    (0..config.generation_steps)
        .fold(target.at(z), |state, _| sampler.step(state, target, step_size.clone(), noise).0)
        .position
}
