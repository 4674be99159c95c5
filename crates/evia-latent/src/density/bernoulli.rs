//! Cross-entropy on logits, alone or with the absolute error of Eq. 31.

use std::sync::Arc;

use burn::tensor::activation::{sigmoid, softplus};
use evia_kernels::Lanes;
use evia_kernels::math::softplus_and_sigmoid;

use super::{Likelihood, Recipe, Support, Tile};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: Some(|_, _| Arc::new(Bernoulli { absolute_weight: 0.0 })), support: Support::Bits };
pub(super) const HYBRID: Recipe = Recipe {
    build: Some(|config, _| Arc::new(Bernoulli { absolute_weight: config.hybrid_weight as f32 })),
    support: Support::Cost,
};

/// The Bernoulli likelihood. It is a density only on binary data and without the absolute error.
#[derive(Debug)]
pub struct Bernoulli {
    /// The weight on |sigmoid(output) - x|: alpha in Eq. 31.
    pub absolute_weight: f32,
}

impl Likelihood for Bernoulli {
    fn log_density(&self, output: Matrix, _: Matrix, values: Matrix) -> Matrix {
        let error = (sigmoid(output.clone()) - values.clone()).abs();
        values * output.clone() - softplus(output, 1.0) - error * self.absolute_weight
    }

    fn fused(&self, tile: Tile) -> Lanes {
        tile.cellwise(
            |_| self.absolute_weight,
            #[inline(always)]
            |weight, logit, value| {
                let (softplus, probability) = softplus_and_sigmoid(logit);
                let error = value - probability;
                let signed_weight = weight.copysign(error);
                let log_density = value * logit - softplus - signed_weight * error;
                [log_density, error + signed_weight * probability * (1.0 - probability), 0.0]
            },
        )
    }

    fn mean(&self, output: Matrix, _: Matrix) -> Matrix {
        sigmoid(output)
    }

    fn variance(&self, output: Matrix, _: Matrix) -> Matrix {
        sigmoid(output.clone()) * sigmoid(-output)
    }

    fn draw(&self, output: Matrix, _: Matrix, noise: &mut Noise) -> Matrix {
        noise.uniform(output.dims()[1]).lower(sigmoid(output)).float()
    }
}
