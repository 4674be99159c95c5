//! The inverse problem of section C.1, and two ways to solve it: EVIA's chains, and an encoder alone.

use evia::Result;
use evia::inverse::{Anchor, Function, InverseSettings, Inversion, Mixture, Operator, Setup};
use evia_latent::method::{CriticOptimiser, MethodSettings, mismatch};
use evia_latent::net::{Adam, perceptron};
use evia_latent::{
    Critic, Key, LogDensity, Matrix, Network, Noise, Observed, Prior, matrix, repeat_rows, select_rows, values,
};

const ROWS: usize = 512;
/// The number of samples in a histogram.
pub const DRAWS: usize = 20_000;
const CHECKPOINTS: usize = 5;

/// The paper gives no geometry, and its words allow two operators.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    /// Only z2 is seen, so each observation has both modes.
    Bimodal,
    /// A frozen classifier sees which mode z is in, as 0 or 1.
    Literal,
}

pub fn prior() -> Prior {
    Prior::ring(2, 2, 2.0, 0.5)
}

/// A method's sampler: it gives one latent for each observation, or the same number for each.
type Sample<'a> = &'a dyn Fn(Matrix) -> Matrix;

/// What training a method produced.
pub struct Outcome {
    /// Samples for new observations, at each checkpoint.
    pub pooled: Vec<Matrix>,
    /// The final samples for the one observation [`Variant::EXAMPLE`].
    pub conditional: Matrix,
    pub critic: Option<Critic>,
}

impl Variant {
    pub const EXAMPLE: f32 = 1.0;

    /// The weight of the reconstruction cost (the paper's lambda).
    pub fn precision(self) -> f64 {
        if self == Self::Bimodal { 16.0 } else { 20.0 }
    }

    fn apply(self, z: Matrix) -> Matrix {
        match self {
            Self::Bimodal => z.narrow(1, 1, 1),
            Self::Literal => ((z.narrow(1, 0, 1) * 2.0).tanh() + 1.0) / 2.0,
        }
    }

    fn observe(self, rows: usize, key: Key) -> Matrix {
        let noise = &mut Noise::new([key], rows);
        let clean = self.apply(prior().draw(noise));
        if self == Self::Bimodal { clean + noise.normal(1) * 0.25 } else { clean.round() }
    }

    /// The exact posterior for [`Self::EXAMPLE`].
    pub fn posterior(self) -> impl LogDensity {
        move |z: Matrix| {
            let (log_prior, gradient) = prior().evaluate(z.clone());
            (log_prior - (self.apply(z) - Self::EXAMPLE).square() * (self.precision() / 2.0), gradient)
        }
    }

    /// If `step` is a checkpoint, records samples for new observations, `copies` for each.
    fn record(self, out: &mut Vec<Matrix>, (step, config): (usize, &InverseSettings), copies: usize, sample: Sample) {
        if (config.optimiser.steps - 1 - step).is_multiple_of(config.optimiser.steps.div_ceil(CHECKPOINTS)) {
            out.push(sample(self.observe(DRAWS / copies, Key::new(config.seed).with("test"))));
        }
    }

    /// Algorithm 1, whose new chains start around the encoder's output and take 300 steps.
    pub fn evia(self, (config, _): &(InverseSettings, MethodSettings), reference: Option<&Mixture>) -> Result<Outcome> {
        let (key, copies) = (Key::new(config.seed), config.sampler.particles);
        let operator = &Function { shape: [1, 2], function: |z| self.apply(z) };
        let observations = &values(self.observe(ROWS, key));
        let prior = &|_: &[usize], noise: &mut Noise| prior().draw(noise);
        let mut inversion =
            Inversion::new(config, Setup { operator, observations, prior, reference, anchor: Anchor::Encoder })?;
        let sample = |inversion: &Inversion, x: Matrix| {
            let (observed, spread) = (Observed::complete(x), Noise::new([key.with("start")], DRAWS).normal(2));
            let start = repeat_rows(inversion.anchor(&observed, spread.clone()), copies) + spread;
            inversion.sample(&observed, start, 300 / config.sampler.sampler_steps, key.with("chains"))
        };
        let mut pooled = Vec::new();
        for step in 0..config.optimiser.steps {
            inversion.step()?;
            self.record(&mut pooled, (step, config), copies, &|x| sample(&inversion, x));
        }
        let conditional = sample(&inversion, matrix(vec![Self::EXAMPLE; DRAWS / copies], 1));
        Ok(Outcome { pooled, conditional, critic: Some(inversion.critic) })
    }

    /// Eq. 2 for an encoder alone. If `is_random`, the encoder takes noise as a further input.
    pub fn baseline(self, (config, method): &(InverseSettings, MethodSettings), is_random: bool) -> Result<Outcome> {
        let (key, operator) = (Key::new(config.seed), Function { shape: [1, 2], function: |z| self.apply(z) });
        let layers = perceptron(3, &config.network.hidden, 2, config.network.hidden_activation());
        let mut encoder = Network::random(layers, 0.3, key, config.network.engine);
        let build_critic = || config.critic.build(&config.network, key.with("critic"));
        let mut critic = method.name.recipe().has_critic.then(build_critic).transpose()?;
        let mut adam = Adam::new(encoder.weight_count());
        let mut critic_optimiser = CriticOptimiser::new(critic.as_ref().map(|it| &it.network), &config.critic);
        let encode = |encoder: &Network, x: Matrix, noise: &mut Noise| {
            encoder.forward(Matrix::cat(vec![x, noise.normal(2) * f32::from(is_random)], 1))
        };
        let sample = |encoder: &Network, x: Matrix| encode(encoder, x, &mut Noise::new([key.with("start")], DRAWS));
        // A batch has as many latents as one of EVIA's has particles.
        let size = config.optimiser.batch_size * config.sampler.particles;
        let observations = self.observe(ROWS, key);
        let mut pooled = Vec::new();
        for step in 0..config.optimiser.steps {
            let (noise, settings) = (&mut Noise::new([key.at(step)], size), config.optimiser.at(step));
            let rows = values(noise.uniform(1)).into_iter().map(|it| (it * ROWS as f32) as usize % ROWS);
            let (x, tracked) = (select_rows(observations.clone(), &rows.collect::<Vec<_>>()), encoder.tracked());
            let z = encode(&tracked, x.clone(), noise);
            let latents = z.clone().inner();
            let cost = operator
                .pull_back(latents.clone(), &mut |it| (it - x.clone()) * (config.target.cost_weight / size as f64));
            let divergence = mismatch(method, critic.as_ref(), &latents, &prior().draw(noise)).gradient;
            let gradient = tracked.gradient(&mut (z * (cost + divergence * method.divergence_weight)).sum().backward());
            let mut is_finite = encoder.update(|weights| adam.step(weights, &gradient, settings));
            for _ in 0..config.critic.critic_steps {
                let Some(critic) = &mut critic else { break };
                let loss = critic.loss(prior().draw(noise), latents.clone(), config.critic.gradient_penalty(), noise);
                is_finite &= critic_optimiser.step(&mut critic.network, &loss.gradient, settings);
            }
            evia::Error::diverged_unless(is_finite, "encoder or critic", step)?;
            self.record(&mut pooled, (step, config), 1, &|x| sample(&encoder, x));
        }
        Ok(Outcome { pooled, conditional: sample(&encoder, matrix(vec![Self::EXAMPLE; DRAWS], 1)), critic })
    }
}
