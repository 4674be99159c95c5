//! Adversarial variational Bayes: ascend a bound under an estimate of q's density, then update that estimate.

use super::{BoundName, Estimator, Method, Metrics, Optimisers, Recipe, Step, StepSettings, autoencode};
use crate::encoder::{EncoderKind, Family};
use crate::{Autoencoder, Result, Visitor, require};

/// The draws for each row in an update of the density ratio.
const RATIO_DRAWS: usize = 4;

pub(super) const RECIPE: Recipe = Recipe {
    build: |config, rows| Ok(Box::new(Avb(Estimator::new(&config.method.bound, rows)))),
    defaults: |method, model, _| {
        method.bound.follow(BoundName::Elbo);
        (model.encoder.kind, model.critic.critic_hidden) = (EncoderKind::Implicit, vec![128, 128]);
    },
    check,
    encoders: &[EncoderKind::Implicit],
    bound: None,
    warms_up: false,
    sampling_passes: |_| 0,
    has_critic: false,
    distance: None,
};

fn check(config: StepSettings) -> Result<()> {
    require(
        config.method.bound.doubly_reparameterised && config.model.critic.critic_steps > 0,
        "`avb` has only a learned density, so it needs `doubly_reparameterised` and `critic_steps`. Leave them out",
    )?;
    require(
        !config.model.network.batch_norm || config.method.bound.name == BoundName::Elbo,
        "with `batch_norm`, `avb` can follow only the ELBO. Leave out `bound` or `batch_norm`",
    )?;
    require(!config.model.critic.spectral_norm, "`avb` has no critic to normalise. Leave out `spectral_norm`")
}

struct Avb(Estimator);

impl Method for Avb {
    fn step(&mut self, model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        let mut metrics = autoencode::update(model, optimisers, &mut self.0, step)?;
        let noise = &mut step.noise("ratio", RATIO_DRAWS);
        for _ in 0..step.config.model.critic.critic_steps {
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
