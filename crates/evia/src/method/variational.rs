//! The methods that follow a bound and nothing else: `vae`, `iwae`, `renyi` and `glbo`.

use super::{Estimator, Method, Metrics, Optimisers, Recipe, Step, autoencode};
use crate::Result;
use crate::config::{BoundName, Config, EncoderKind};
use crate::model::Model;
use crate::tensor::Visitor;

pub(super) const IWAE: Recipe = Recipe {
    build: |config, rows| Ok(Box::new(Variational(Estimator::new(config, rows)))),
    defaults: |config| Config { bound_draws: 5, ..config },
    check: |_| Ok(()),
    encoders: &[EncoderKind::Gaussian, EncoderKind::Flow],
    bound: Some(BoundName::Iwae),
    warms_up: false,
    sampling_passes: |_| 0,
    has_critic: false,
    distance: None,
};
pub(super) const VAE: Recipe =
    Recipe { defaults: |config| Config { bound_draws: 1, ..config }, bound: Some(BoundName::Elbo), ..IWAE };
pub(super) const RENYI: Recipe = Recipe {
    defaults: |config| Config { bound_draws: 5, bound_temperature: 2.0, ..config },
    bound: Some(BoundName::Renyi),
    ..IWAE
};
pub(super) const GLBO: Recipe = Recipe { bound: Some(BoundName::Glbo), ..IWAE };

struct Variational(Estimator);

impl Method for Variational {
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        autoencode::update(model, optimisers, &mut self.0, step)
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
