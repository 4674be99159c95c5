//! Gaussian noise around the decoder's output.

use std::sync::Arc;

use evia_kernels::Lanes;
use evia_stats::HALF_LOG_TAU;

use super::{Likelihood, Recipe, Support, Tile};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: Some(|_, scales| Arc::new(Gaussian { scales })), support: Support::Real };

/// The Gaussian likelihood: the squared cost of Eq. 15, normalised.
#[derive(Debug)]
pub struct Gaussian {
    /// The number of learned standard deviations, which repeat along the cells. With none, the deviation is 1.
    pub scales: usize,
}

impl Likelihood for Gaussian {
    fn initial_log_scales(&self) -> Vec<f32> {
        vec![-1.0; self.scales]
    }

    fn log_density(&self, output: Matrix, log_scales: Matrix, values: Matrix) -> Matrix {
        ((values - output) / log_scales.clone().exp()).square() * -0.5 - log_scales - HALF_LOG_TAU
    }

    fn fused(&self, tile: Tile) -> Lanes {
        tile.cellwise(
            |log_scale| ((-log_scale).exp(), log_scale + HALF_LOG_TAU),
            #[inline(always)]
            |(inverse, constant), output, value| {
                let residual = (value - output) * inverse;
                [-0.5 * residual * residual - constant, residual * inverse, residual * residual - 1.0]
            },
        )
    }

    fn mean(&self, output: Matrix, _: Matrix) -> Matrix {
        output
    }

    fn variance(&self, output: Matrix, log_scales: Matrix) -> Matrix {
        output.zeros_like() + (log_scales * 2.0).exp()
    }

    fn draw(&self, output: Matrix, log_scales: Matrix, noise: &mut Noise) -> Matrix {
        noise.normal(output.dims()[1]) * log_scales.exp() + output
    }
}
