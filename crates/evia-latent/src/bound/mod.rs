//! Bounds on the evidence, as pure functions of log weights.
//!
//! A weight is p(x, z) / q(z | x) for one draw z from q. Each function takes the log weights of one datum, in
//! successive groups of `draws`, and averages over the groups where its definition has an expectation. With W the mean
//! weight of a group, in expectation
//!
//! ```text
//! ELBO <= Rényi <= IWAE <= CLBO <= log p(x) <= chi-squared
//! ```
//!
//! The names and theorems are those of Tao et al., "Variational Inference and Model Selection with Generalized Evidence
//! Bounds" (ICML 2018). Nothing here leaves the log domain, so adding a constant to the log weights adds it to a bound.
//!
//! ```
//! let log_weights = [-1000.0 + 0.2f64.ln(), -1000.0 + 1.8f64.ln()];
//! assert!((evia_latent::bound::iwae(&log_weights, 2) + 1000.0).abs() < 1e-9);
//! ```

mod average;
mod objective;
mod saturating;

pub use average::MovingAverage;
use evia_stats::average;
pub use objective::{Factor, Objective, Phi};
pub use saturating::Saturating;

/// log(mean(exp(values))).
pub fn log_mean_exp(values: &[f64]) -> f64 {
    soft_mean(values, 1.0)
}

/// T log(mean(exp(values / T))): the greatest value as T nears 0, and the mean as T grows.
fn soft_mean(values: &[f64], temperature: f64) -> f64 {
    let peak = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if peak.is_infinite() && !values.iter().any(|value| value.is_nan()) {
        return peak;
    }
    // At a high temperature every term is near 1, and what matters is how far.
    peak + temperature * average(values.iter().map(|value| ((value - peak) / temperature).exp_m1())).ln_1p()
}

fn groups(log_weights: &[f64], draws: usize) -> impl ExactSizeIterator<Item = &[f64]> {
    let count = log_weights.len();
    assert!(count > 0 && count.is_multiple_of(draws), "{count} log weights are not groups of {draws}");
    log_weights.chunks_exact(draws)
}

/// The evidence lower bound, ELBO: E log w.
pub fn elbo(log_weights: &[f64]) -> f64 {
    average(log_weights.iter().copied())
}

/// The importance-weighted bound, IWAE: E log W.
pub fn iwae(log_weights: &[f64], draws: usize) -> f64 {
    renyi(log_weights, draws, 1.0)
}

/// The Rényi bound, RVB: E[T log mean w^(1/T)], which is of order alpha = 1 - 1/T.
///
/// A temperature under 1 gives Rényi's upper bound, but only in the limit of many draws.
pub fn renyi(log_weights: &[f64], draws: usize, temperature: f64) -> f64 {
    average(groups(log_weights, draws).map(|group| soft_mean(group, temperature)))
}

/// The bounds paper's CLBO: T log E[W^(1/T)]. With a single group it is exactly [`iwae`].
///
/// A temperature under 1 gives the K-sample upper bound of the bounds paper's section F.
pub fn clbo(log_weights: &[f64], draws: usize, temperature: f64) -> f64 {
    generalized(log_weights, draws, |log_mean| log_mean, &Exponential(temperature))
}

/// The chi-squared upper bound, CUBO: log(E[W^2]) / 2.
///
/// From a sample it is biased low, and may fall below log p(x). Trust it only as far as [`effective_size`] allows.
pub fn chi_squared(log_weights: &[f64], draws: usize) -> f64 {
    clbo(log_weights, draws, 0.5)
}

/// psi^-1(E psi(phi(W))), for increasing phi and psi. `phi` is given log W, since W itself may underflow.
///
/// If phi is concave in W, psi convex and psi(phi(W)) concave, this is GLBO, a lower bound on phi(p(x)). With all three
/// curvatures exchanged it is an upper bound.
pub fn generalized(log_weights: &[f64], draws: usize, phi: impl Fn(f64) -> f64, psi: &impl Psi) -> f64 {
    psi.mean(&groups(log_weights, draws).map(|group| phi(log_mean_exp(group))).collect::<Vec<_>>())
}

/// The psi of [`generalized`]: [`Exponential`], or any function paired with its inverse.
pub trait Psi {
    /// psi^-1 of the mean of psi over the scores.
    fn mean(&self, scores: &[f64]) -> f64;
}

/// psi(s) = exp(s / T) at this temperature.
#[derive(Clone, Copy, Debug)]
pub struct Exponential(pub f64);

impl Psi for Exponential {
    fn mean(&self, scores: &[f64]) -> f64 {
        soft_mean(scores, self.0)
    }
}

impl<F: Fn(f64) -> f64, Inverse: Fn(f64) -> f64> Psi for (F, Inverse) {
    fn mean(&self, scores: &[f64]) -> f64 {
        self.1(average(scores.iter().map(|&score| self.0(score))))
    }
}

/// Kish's effective sample size of the importance weights: (sum w)^2 / sum w^2.
pub fn effective_size(log_weights: &[f64]) -> f64 {
    log_weights.len() as f64 * (2.0 * (log_mean_exp(log_weights) - chi_squared(log_weights, 1))).exp()
}
