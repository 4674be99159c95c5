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
        let mut found = None;
        let mut metrics = autoencode::descend(model, optimisers, step, |model, encoded| {
            let (loss, answers, distance) = autoencode::transport(model, encoded, 1.0, step);
            found = Some((answers, distance));
            loss
        })?;
        let (answers, distance) = found.expect("the loss was built");
        metrics.extend(distance.map(|it| ("prior_distance", it)));
        if !step.warming {
            metrics.extend(critic::update(model, optimisers, answers, step)?);
            critic::fool(model, optimisers, step)?;
        }
        Ok(metrics)
    }

    fn visit(&mut self, _: &mut Visitor) {}
}
