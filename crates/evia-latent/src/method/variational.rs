//! The methods that only maximise an evidence bound: `vae`, `iwae`, `renyi` and `glbo`.

use super::{BoundName, Estimator, Method, Metrics, Optimisers, Recipe, Step, autoencode};
use crate::encoder::EncoderKind;
use crate::{Autoencoder, Result, Visitor};

pub(super) const IWAE: Recipe = Recipe {
    build: |config, rows| Ok(Box::new(Variational(Estimator::new(&config.method.bound, rows)))),
    defaults: |_, _, _| {},
    check: |_| Ok(()),
    encoders: &[EncoderKind::Gaussian, EncoderKind::Flow],
    bound: Some(BoundName::Iwae),
    warms_up: false,
    sampling_passes: |_| 0,
    has_critic: false,
    distance: None,
};
pub(super) const VAE: Recipe = Recipe { bound: Some(BoundName::Elbo), ..IWAE };
pub(super) const RENYI: Recipe = Recipe { bound: Some(BoundName::Renyi), ..IWAE };
pub(super) const GLBO: Recipe = Recipe { bound: Some(BoundName::Glbo), ..IWAE };

struct Variational(Estimator);

impl Method for Variational {
    fn step(&mut self, model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        autoencode::update(model, optimisers, &mut self.0, step)
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
