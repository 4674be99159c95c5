//! Adversarial variational Bayes: follow a bound with q's density as estimated, then bring the estimate up to date.

use super::{Estimator, Method, Metrics, Optimisers, Step, autoencode};
use crate::Result;
use crate::encoder::Family;
use crate::model::Model;
use crate::tensor::Visitor;

/// The draws for each row in an update of the density ratio.
const RATIO_DRAWS: usize = 4;

pub(super) struct Avb(pub Estimator);

impl Method for Avb {
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        let mut metrics = autoencode::update(model, optimisers, &mut self.0, step)?;
        let noise = &mut step.noise("ratio", RATIO_DRAWS);
        for _ in 0..step.config.critic_steps {
            let found = model.encoder.encode(step.observed).ratio_gradient(RATIO_DRAWS, noise);
            if let (Some((gradient, divergence)), Family::Implicit(implicit)) = (found, &mut model.encoder.family) {
                optimisers.critic(&mut implicit.ratio.network, &gradient, step)?;
                metrics.push(("ratio_divergence", divergence));
            }
        }
        Ok(metrics)
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
