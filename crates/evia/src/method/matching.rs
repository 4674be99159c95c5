//! The baselines, which move a point encoder's answers onto the prior: `aae`, `wae-gan`, `wae-mmd` and `sinkhorn`.

use super::{Method, Metrics, Optimisers, Step, autoencode, critic};
use crate::Result;
use crate::config::{Config, MethodName};
use crate::divergence::{Critic, Mismatch, Sinkhorn, mmd};
use crate::model::Model;
use crate::tensor::{Matrix, Visitor, mean};

/// D of Eq. 2 for the method that the settings name, between some latents and draws from the prior.
///
/// A critic needs no draws, and gives D only up to a constant.
pub fn mismatch(config: &Config, critic: Option<&Critic>, latents: &Matrix, prior: &Matrix) -> Mismatch {
    let [rows, width] = latents.dims();
    match critic {
        Some(critic) => {
            let (output, slope) = critic.output(latents.clone());
            Mismatch { value: -mean(output), gradient: slope / -(rows as f32) }
        }
        None if config.method == MethodName::WaeMmd => mmd(latents, prior),
        None => {
            let epsilon = config.sinkhorn_blur as f32 * width as f32;
            Sinkhorn { epsilon, steps: config.sinkhorn_steps }.divergence(latents, prior)
        }
    }
}

/// A WAE adds the divergence to its cost. An AAE leaves it to the adversarial step.
pub(super) struct Matching;

impl Method for Matching {
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        let weight = if step.warming { 0.0 } else { step.config.divergence_weight as f32 };
        let (mut answers, mut distance) = (None, None);
        let mut metrics = autoencode::descend(model, optimisers, step, |model, encoded| {
            let (mut loss, z) = (autoencode::cost(model, encoded, 1.0, step), encoded.base.mean.clone());
            let latents = answers.insert(z.clone().inner());
            if weight > 0.0 {
                let prior = model.prior.draw(&mut step.noise("prior", 1));
                let found = mismatch(step.config, model.critic.as_ref(), latents, &prior);
                loss.encoder = loss.encoder + z * (found.gradient * weight);
                distance = model.critic.is_none().then_some(("prior_distance", found.value));
            }
            loss
        })?;
        metrics.extend(distance);
        if !step.warming {
            metrics.extend(critic::update(model, optimisers, answers.expect("the loss was built"), step)?);
            critic::fool(model, optimisers, step)?;
        }
        Ok(metrics)
    }

    fn visit(&mut self, _: &mut Visitor) {}
}
