//! GLBO from one group of draws at a time, with moving averages in place of its expectations (bounds paper, section H).

use super::objective::through_mean;
use super::{Factor, Phi, log_mean_exp};
use crate::Visitor;

/// For each datum, the logarithms of the moving averages of the mean weight W and of h(W) = psi(phi(W)).
///
/// They remember earlier models, so they steer the gradient but bound nothing.
#[derive(Clone, Debug)]
pub struct MovingAverage {
    /// w_t: the weight of a new value of h.
    smoothing: f64,
    /// v_t: the weight of a new W. At 1, h sees W itself, which is the single average.
    inner_smoothing: f64,
    /// For each datum: 1 once it has been seen, log h, and log W.
    state: Vec<[f32; 3]>,
}

impl MovingAverage {
    /// The single moving average, of h(W), for each of `rows` data.
    pub fn single(rows: usize, smoothing: f64) -> Self {
        Self { smoothing, inner_smoothing: 1.0, state: vec![[0.0; 3]; rows] }
    }

    /// The double moving average: that of h, applied to the moving average of W.
    pub fn double(rows: usize, smoothing: f64) -> Self {
        Self { inner_smoothing: smoothing, ..Self::single(rows, smoothing) }
    }

    /// Adds one group of a datum's log weights, and returns their factors.
    pub fn observe(&mut self, row: usize, group: &[f64], phi: Phi, temperature: f64) -> Vec<Factor> {
        let [seen, old_score, old_mean] = self.state[row].map(f64::from);
        let [outer, inner] = if seen > 0.0 { [self.smoothing, self.inner_smoothing] } else { [1.0; 2] };
        let log_mean = log_mean_exp(group);
        let smoothed = blend(old_mean, log_mean, inner);
        let [score, first, second] = phi.at(smoothed);
        let average = blend(old_score, score / temperature, outer);
        self.state[row] = [1.0, average as f32, smoothed as f32];

        // This visit's h and W, each as a multiple of its average.
        let score_ratio = (score / temperature - average).exp();
        let weight_ratio = (log_mean - smoothed).exp();
        let curvature = second / first + first * (1.0 - outer * score_ratio) / temperature;
        through_mean(group, score_ratio * first * weight_ratio, 1.0 + inner * weight_ratio * (curvature - 1.0))
    }

    /// psi^-1 of a datum's average, if it has been seen.
    pub fn estimate(&self, row: usize, temperature: f64) -> Option<f64> {
        let [seen, average, _] = self.state[row];
        (seen > 0.0).then(|| temperature * f64::from(average))
    }

    /// Visits the state by name, to save or load it.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        visitor("bound.averages", &[self.state.len(), 3], self.state.as_flattened_mut());
    }
}

/// log((1 - weight) e^old + weight e^new).
fn blend(old: f64, new: f64, weight: f64) -> f64 {
    log_mean_exp(&[old + (2.0 - 2.0 * weight).ln(), new + (2.0 * weight).ln()])
}
