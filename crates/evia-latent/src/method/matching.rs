//! The baselines, which match a point encoder's latents to the prior: `aae`, `wae-gan`, `wae-mmd` and `sinkhorn`.

use super::{Method, MethodSettings, Metrics, Optimisers, Recipe, Step, autoencode, critic};
use crate::autoencoder::ModelSettings;
use crate::divergence::{Divergence, DivergenceEstimate, Sinkhorn, mmd};
use crate::encoder::EncoderKind;
use crate::posterior::PosteriorSettings;
use crate::{Autoencoder, Critic, Matrix, Result, Visitor, mean, require};

pub(super) const WAE_GAN: Recipe = Recipe {
    build: |_, _| Ok(Box::new(Matching)),
    defaults: |method, model, posterior| defaults(method, model, posterior, [20.0, 0.0]),
    check: |config| require(config.has_critic(), "this method needs its critic. Set `critic_steps` to 1 or more"),
    encoders: &[EncoderKind::Point, EncoderKind::Noisy],
    bound: None,
    warms_up: true,
    sampling_passes: |_| 0,
    has_critic: true,
    distance: None,
};
pub(super) const AAE: Recipe =
    Recipe { defaults: |method, model, posterior| defaults(method, model, posterior, [0.0, 0.1]), ..WAE_GAN };
pub(super) const WAE_MMD: Recipe = Recipe {
    defaults: |method, model, posterior| defaults(method, model, posterior, [400.0, 0.0]),
    check: |config| {
        let problem = "this method compares all pairs in a batch. Give it a `batch_size` of at most 4,096";
        require(config.optimiser.batch_size <= 4096, problem)
    },
    has_critic: false,
    distance: Some(|_, latents, prior| mmd(latents, prior)),
    ..WAE_GAN
};
pub(super) const SINKHORN: Recipe = Recipe {
    defaults: |method, model, posterior| defaults(method, model, posterior, [15.0, 0.0]),
    distance: Some(|config, latents, prior| {
        let epsilon = config.sinkhorn_blur as f32 * latents.dims()[1] as f32;
        Sinkhorn { epsilon, steps: config.sinkhorn_steps }.divergence(latents, prior)
    }),
    ..WAE_MMD
};

fn defaults(method: &mut MethodSettings, model: &mut ModelSettings, posterior: &mut PosteriorSettings, own: [f64; 2]) {
    [method.divergence_weight, method.adversarial_pace] = own;
    (method.warmup, model.encoder.kind, model.critic.divergence) = (0.0, EncoderKind::Point, Divergence::JensenShannon);
    // A baseline's critic only trains the encoder, and is no part of the posterior.
    posterior.target.critic_weight = 0.0;
}

/// The divergence D of Eq. 2 for the method that the settings name, between some latents and draws from the prior.
///
/// A critic needs no draws, and gives D only up to a constant.
pub fn mismatch(
    config: &MethodSettings,
    critic: Option<&Critic>,
    latents: &Matrix,
    prior: &Matrix,
) -> DivergenceEstimate {
    match critic {
        Some(critic) => {
            let (output, gradient) = critic.output(latents.clone());
            DivergenceEstimate { value: -mean(output), gradient: gradient / -(latents.dims()[0] as f32) }
        }
        None => config.name.recipe().distance.expect("a method without a critic")(config, latents, prior),
    }
}

/// A WAE adds the divergence to its cost. An AAE leaves it to the adversarial step.
struct Matching;

impl Method for Matching {
    fn step(&mut self, model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        let mut found = None;
        let mut metrics = autoencode::descend(model, optimisers, step, |model, encoded| {
            let (loss, latents, distance) = autoencode::transport(model, encoded, 1.0, step);
            found = Some((latents, distance));
            loss
        })?;
        let (latents, distance) = found.expect("the loss was built");
        metrics.extend(distance.map(|it| ("prior_distance", it)));
        if !step.warming {
            metrics.extend(critic::update(model, optimisers, latents, step)?);
            critic::adversarial_update(model, optimisers, step)?;
        }
        Ok(metrics)
    }

    fn visit(&mut self, _: &mut Visitor) {}
}
