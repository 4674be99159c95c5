//! The prior distribution of the latents, and Gaussian mixtures as densities on tensors.

use std::f32::consts::TAU;

use evia_stats::mixture::Mixture;
use evia_stats::{Gaussian, HALF_LOG_TAU};
use nalgebra::DMatrix;

use crate::{LogDensity, Matrix, Noise, State, choice, device, from_points, log_sum_exp, settings, singles, to_points};

choice! {
    /// The family of the prior, p(z).
    PriorName {
        /// The standard normal.
        Normal,
        /// Gaussians on a circle.
        Mixture,
        /// The standard normal in training. After it, the Gaussian of the data's latents if that is clearly better.
        Fitted,
    }
}

settings! {
    /// The prior of an autoencoder's latents.
    PriorSettings {
        /// The prior's family.
        #[serde(rename = "prior")] name: PriorName = PriorName::Normal,
        /// The number of Gaussians in `mixture`.
        prior_components: usize = 10 => UP_TO_1024,
        /// The radius of the circle on which those Gaussians lie.
        prior_radius: f64 = 3.0 => WEIGHT,
        /// The standard deviation of each Gaussian in `mixture`.
        prior_sd: f64 = 0.35 => POSITIVE,
    }
}

/// The prior distribution of the latents, p(z).
#[derive(Clone, Debug)]
pub enum Prior {
    /// The standard normal in this many dimensions.
    Normal(usize),
    /// One Gaussian with any mean and covariance, fitted to the latents after training.
    Gaussian(Gaussian),
    /// A mixture of Gaussians.
    Mixture(Mixture),
}

impl Prior {
    /// Equal Gaussians spaced evenly on a circle in the first two dimensions, as in section B.1.
    pub fn ring(dimensions: usize, components: usize, radius: f32, sd: f32) -> Self {
        let centred = Gaussian::isotropic(vec![0.0; dimensions], sd.into());
        let component = |index: usize| {
            let (sin, cos) = (TAU * index as f32 / components as f32).sin_cos();
            let mut gaussian = centred.clone();
            gaussian.mean.iter_mut().zip([cos, sin]).for_each(|(mean, unit)| *mean = (radius * unit).into());
            (1.0, gaussian)
        };
        Self::Mixture(Mixture::of((0..components).map(component).collect()))
    }

    /// log p(z) as a column, and its gradient.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        match self {
            &Self::Normal(latents) => (z.clone().square().sum_dim(1) * -0.5 - latents as f32 * HALF_LOG_TAU, -z),
            Self::Gaussian(gaussian) => evaluate(&Mixture::of(vec![(1.0, gaussian.clone())]), z),
            Self::Mixture(mixture) => evaluate(mixture, z),
        }
    }

    /// One draw for each row of `noise`.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        match self {
            Self::Normal(latents) => noise.normal(*latents),
            Self::Gaussian(gaussian) => {
                let draws = noise.generators().iter_mut().flat_map(|rng| Vec::from(gaussian.draw(rng).data));
                singles(draws, gaussian.mean.len())
            }
            Self::Mixture(mixture) => noise.mixture(mixture),
        }
    }
}

impl LogDensity for Prior {
    fn at(&self, position: Matrix) -> State {
        (|z| self.evaluate(z)).at(position)
    }
}

impl LogDensity for Mixture {
    fn at(&self, position: Matrix) -> State {
        (|z| evaluate(self, z)).at(position)
    }
}

fn evaluate(mixture: &Mixture, z: Matrix) -> (Matrix, Matrix) {
    if device::is_chosen() {
        return evaluate_on_device(mixture, z);
    }
    let (log_density, gradient) = mixture.evaluate(&to_points(z));
    (singles(log_density.iter().copied(), 1), from_points(&gradient))
}

/// [`Mixture::evaluate`] in single precision, so that the points need not leave their device.
fn evaluate_on_device(Mixture { components }: &Mixture, z: Matrix) -> (Matrix, Matrix) {
    let ([rows, latents], count) = (z.dims(), components.len());
    let stacked = |of: fn(&Gaussian) -> &[f64]| {
        let all = components.iter().flat_map(|(_, gaussian)| of(gaussian)).copied();
        singles(all, latents).reshape([count as i64, -1, latents as i64])
    };
    // nalgebra is column-major, so these are transposed.
    let (means, whitenings) = (stacked(|it| it.mean.as_slice()), stacked(|it| it.covariance.whitening.as_slice()));
    let whitened = (z.unsqueeze::<3>() - means).matmul(whitenings.clone());
    let peaks = components.iter().map(|(weight, it)| it.log_density(&DMatrix::zeros(1, latents), *weight)[0]);
    let terms = (whitened.clone().square().sum_dim(2).reshape([count, rows]) * -0.5 + singles(peaks, 1)).transpose();
    let log_density = log_sum_exp(terms.clone());
    let responsibilities = (terms - log_density.clone()).exp().transpose().reshape([count, rows, 1]);
    (log_density, -(whitened * responsibilities).matmul(whitenings.swap_dims(1, 2)).sum_dim(0).reshape([rows, latents]))
}

#[cfg(test)]
mod tests {
    use evia_stats::mixture::Part;

    use super::*;
    use crate::{Key, mean};

    #[test]
    fn both_precisions_give_one_density() {
        let part = |weight, x, tilt| Part { weight, mean: vec![x, 1.0], covariance: vec![2.0, tilt, tilt, 0.5] };
        let mixture = Mixture::new(&[part(1.0, -1.0, 0.7), part(3.0, 2.0, -0.2)]).unwrap();
        let points = Noise::new([Key::new(0)], 50).normal(2) * 2.0;
        let (double, single) = (evaluate(&mixture, points.clone()), evaluate_on_device(&mixture, points));
        assert!(mean((double.0 - single.0).abs()) < 1e-5);
        assert!(mean((double.1 - single.1).abs()) < 1e-5);
    }
}
