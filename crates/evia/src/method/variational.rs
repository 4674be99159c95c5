//! The methods that follow a bound and nothing else: `vae`, `iwae`, `renyi` and `glbo`.

use super::{Estimator, Method, Metrics, Optimisers, Step, autoencode};
use crate::Result;
use crate::model::Model;
use crate::tensor::Visitor;

pub(super) struct Variational(pub Estimator);

impl Method for Variational {
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        autoencode::update(model, optimisers, &mut self.0, step)
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
