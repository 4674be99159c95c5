//! The posterior predictive distribution of one row.

use std::f64::consts::SQRT_2;

use evia_stats::{HALF_LOG_TAU, average};

use crate::bound::log_mean_exp;

/// An equal mixture of Gaussians of one width.
#[derive(Clone, Debug)]
pub struct Predictive {
    /// The output of each draw of the network.
    pub centres: Vec<f64>,
    /// The standard deviation of the noise.
    pub noise: f64,
}

impl Predictive {
    fn average(&self, of: impl Fn(f64) -> f64) -> f64 {
        average(self.centres.iter().copied().map(of))
    }

    /// The predictive mean.
    pub fn mean(&self) -> f64 {
        self.average(|centre| centre)
    }

    /// The predictive standard deviation, from the weights and the noise together.
    pub fn sd(&self) -> f64 {
        let mean = self.mean();
        self.average(|centre| (centre - mean).powi(2)).sqrt().hypot(self.noise)
    }

    /// The quantile at a `probability` from 0.01 to 0.99, found by bisection.
    pub fn quantile(&self, probability: f64) -> f64 {
        // By Cantelli's inequality, it lies within ten deviations of the mean.
        let (mut value, mut step) = (self.mean(), 5.0 * self.sd());
        for _ in 0..20 {
            let below = self.average(|centre| 0.5 * libm::erfc((centre - value) / (self.noise * SQRT_2)));
            (value, step) = (value + step.copysign(probability - below), step / 2.0);
        }
        value
    }

    /// The log of the mean of the densities, which is not the mean of their logs.
    pub fn log_density(&self, value: f64) -> f64 {
        let terms = Vec::from_iter(self.centres.iter().map(|centre| -0.5 * ((value - centre) / self.noise).powi(2)));
        log_mean_exp(&terms) - self.noise.ln() - f64::from(HALF_LOG_TAU)
    }
}
