//! The discretised logistic: a normalised likelihood for grey levels and colour.

use std::sync::Arc;

use burn::tensor::activation::softplus;
use evia_kernels::Lanes;
use evia_kernels::math::softplus_and_sigmoid;

use super::{Likelihood, Recipe, Support, Tile};
use crate::{Matrix, Noise};

pub(super) const RECIPE: Recipe =
    Recipe { build: Some(|_, channels| Arc::new(Levels { channels })), support: Support::Levels };

const TOP: f32 = 255.0;
const HALF_LEVEL: f32 = 0.5 / TOP;

/// Logistic noise around the output, rounded to the 256 levels from 0 to 1. Black and white take the tails.
///
/// With a and b the standardised upper and lower edges of a level, its probability sigmoid(a) - sigmoid(b) equals
/// sigmoid(a) sigmoid(-b) (1 - e^(b - a)), which has no cancellation. An open edge drops its own factor and the last.
#[derive(Debug)]
pub struct Levels {
    /// The number of channels, each with a learned scale.
    pub channels: usize,
}

impl Likelihood for Levels {
    fn initial_log_scales(&self) -> Vec<f32> {
        vec![-2.0; self.channels]
    }

    fn log_density(&self, output: Matrix, log_scales: Matrix, values: Matrix) -> Matrix {
        let level = (values * TOP).round();
        let (capped, floored) = (level.clone().lower_scalar(TOP).float(), level.clone().greater_scalar(0.0).float());
        let inverse = (-log_scales).exp();
        let offset = level / TOP - output;
        let above = softplus(-(offset.clone() + HALF_LEVEL) * inverse.clone(), 1.0);
        let below = softplus((offset - HALF_LEVEL) * inverse.clone(), 1.0);
        let width = (-(inverse / -TOP).exp()).log1p();
        width * capped.clone() * floored.clone() - above * capped - below * floored
    }

    fn fused(&self, tile: Tile) -> Lanes {
        tile.cellwise(
            |log_scale| {
                let inverse = (-log_scale).exp();
                let bin = inverse / TOP;
                (inverse, (-(-bin).exp_m1()).ln(), -bin / bin.exp_m1())
            },
            #[inline(always)]
            |(inverse, width, d_width), output, value| {
                let level = (value * TOP).round_ties_even();
                let capped = if level < TOP { 1.0 } else { 0.0 };
                let floored = if level > 0.0 { 1.0 } else { 0.0 };
                let offset = level * (1.0 / TOP) - output;
                let (a, b) = ((offset + HALF_LEVEL) * inverse, (offset - HALF_LEVEL) * inverse);
                let ((above, down), (below, up)) = (softplus_and_sigmoid(-a), softplus_and_sigmoid(b));
                let (down, up, inner) = (down * capped, up * floored, capped * floored);
                let log_density = width * inner - above * capped - below * floored;
                [log_density, (up - down) * inverse, d_width * inner - down * a + up * b]
            },
        )
    }

    /// The mean of the logistic clipped to [0, 1], which the rounding barely moves.
    fn mean(&self, output: Matrix, log_scales: Matrix) -> Matrix {
        let scale = log_scales.exp();
        (softplus(output.clone() / scale.clone(), 1.0) - softplus((output - 1.0) / scale.clone(), 1.0)) * scale
    }

    /// The variance has no closed form. The trapezoid rule on the logistic's own density is good to a few per cent.
    fn variance(&self, output: Matrix, log_scales: Matrix) -> Matrix {
        let (mean, scale) = (self.mean(output.clone(), log_scales.clone()), log_scales.exp());
        (-8..=8).map(|node| node as f32).fold(output.zeros_like(), |sum, node| {
            let error = (scale.clone() * node + output.clone()).clamp(0.0, 1.0) - mean.clone();
            sum + error.square() * (0.25 / (node / 2.0).cosh().powi(2))
        })
    }

    fn draw(&self, output: Matrix, log_scales: Matrix, noise: &mut Noise) -> Matrix {
        let uniform = noise.uniform(output.dims()[1]);
        let logistic = uniform.clone().log() - (-uniform).log1p();
        ((logistic * log_scales.exp() + output).clamp(0.0, 1.0) * TOP).round() / TOP
    }
}
