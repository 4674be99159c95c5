//! The Gibbs target of Eqs. 15, 20 and 34.

use super::PosteriorSettings;
use crate::density::Conditioned;
use crate::sampler::{Langevin, Mala, Sampler, SamplerName};
use crate::{Autoencoder, Critic, LogDensity, Matrix, Noise, State, matrix, settings};

impl LogDensity for Conditioned<'_> {
    fn at(&self, position: Matrix) -> State {
        (|z| self.evaluate(z)).at(position)
    }
}

settings! {
    /// The weight of each term of the Gibbs posterior.
    GibbsWeights {
        /// The weight on the critic, w(z).
        critic_weight: f64 = 1.0 => WEIGHT,
        /// The weight on log p(z). Eqs. 15 and 20 have 0, and Eq. 34 has 1.
        prior_weight: f64 = 1.0 => WEIGHT,
        /// lambda, the weight on log p(x | z).
        cost_weight: f64 = 1.0 => WEIGHT,
        /// rho, the weight on half the squared distance from the anchor.
        tether: f64 = 1e-4 => WEIGHT,
        /// gamma. It divides the utility of Eq. 8, which is the critic and the cost, but not the reference kernel.
        temperature: f64 = 1.0 => POSITIVE,
    }
}

impl Copy for GibbsWeights {}

/// log q(z | x) up to a constant, with everything but z frozen.
pub struct Gibbs<'a> {
    /// log p(x_observed | z), if there is data.
    pub likelihood: Option<&'a dyn LogDensity>,
    /// p(z), if it has a known density.
    pub prior: Option<&'a dyn LogDensity>,
    /// w(z).
    pub critic: Option<&'a Critic>,
    /// The centre of the tether, for each particle.
    pub anchor: Matrix,
    /// The terms' weights.
    pub weights: GibbsWeights,
}

impl<'a> Gibbs<'a> {
    /// The posterior under a model's own prior and critic.
    pub fn of(model: &'a Autoencoder, likelihood: &'a Conditioned, anchor: Matrix, weights: GibbsWeights) -> Self {
        Self { likelihood: Some(likelihood), prior: Some(&model.prior), critic: model.critic.as_ref(), anchor, weights }
    }
}

impl LogDensity for Gibbs<'_> {
    fn at(&self, position: Matrix) -> State {
        let GibbsWeights { critic_weight, prior_weight, cost_weight, tether, temperature } = self.weights;
        let [critic, prior, cost, tether, temperature] =
            [critic_weight, prior_weight, cost_weight, tether, temperature].map(|it| it as f32);
        let to_anchor = self.anchor.clone() - position.clone();
        let log_density = to_anchor.clone().square().sum_dim(1) * (-0.5 * tether);
        let witness = self.critic.map(|critic| |z| critic.evaluate(z));
        let terms = [
            (cost / temperature, self.likelihood),
            (critic / temperature, witness.as_ref().map(|it| it as &dyn LogDensity)),
            (prior, self.prior),
        ];
        let mut state = State { position, log_density, gradient: to_anchor * tether };
        for (weight, term) in terms {
            if let Some(term) = term.filter(|_| weight != 0.0) {
                let factor = term.at(state.position.clone());
                state = state.times(factor, weight);
            }
        }
        state
    }
}

/// A draw from the prior for each row of `noise`, refined as in section B.2 by Langevin steps on w(z) + log p(z).
pub fn generate(model: &Autoencoder, config: &PosteriorSettings, noise: &mut Noise) -> Matrix {
    let (z, prior) = (model.prior.draw(noise), &model.prior);
    if config.generation_steps == 0 {
        return z;
    }
    // A greater weight on the critic is there to match a likelihood, and here there is none.
    let weights = GibbsWeights { critic_weight: config.target.critic_weight.min(1.0), tether: 0.0, ..config.target };
    let critic = model.critic.as_ref();
    let target = &Gibbs { likelihood: None, prior: Some(prior), critic, anchor: z.clone(), weights };
    let sampler: &dyn Sampler = if config.sampler.name == SamplerName::Langevin { &Langevin } else { &Mala };
    let step_size = matrix(vec![config.sampler.step_size as f32], 1);
    let advance = |state, _| sampler.step(state, target, step_size.clone(), noise).0;
    (0..config.generation_steps).fold(target.at(z), advance).position
}
