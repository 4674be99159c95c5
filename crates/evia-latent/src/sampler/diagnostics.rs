//! MCMC diagnostics: acceptance rate, divergences, split R-hat and effective sample size.

use serde::{Deserialize, Serialize};

use super::Transition;
use crate::{Matrix, mean};

/// Running counts of proposals, acceptances and divergences.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct MoveCounts {
    proposals: f64,
    accepted: f64,
    diverged: f64,
}

impl MoveCounts {
    /// Counts some steps at once. Counting each as it is taken would wait for the device each time.
    pub fn of(transitions: Vec<Transition>) -> Self {
        let mut counts = Self::default();
        if !transitions.is_empty() {
            let (acceptance, diverged) = transitions.into_iter().map(|step| (step.acceptance, step.diverged)).unzip();
            counts.record(&Transition { acceptance: Matrix::cat(acceptance, 0), diverged: Matrix::cat(diverged, 0) });
        }
        counts
    }

    /// Counts one step.
    pub fn record(&mut self, transition: &Transition) {
        let proposals = transition.acceptance.dims()[0] as f64;
        let total = |column: &Matrix| f64::from(mean(column.clone())) * proposals;
        self.merge(Self { proposals, accepted: total(&transition.acceptance), diverged: total(&transition.diverged) });
    }

    /// Adds another's counts.
    pub fn merge(&mut self, other: Self) {
        self.proposals += other.proposals;
        self.accepted += other.accepted;
        self.diverged += other.diverged;
    }

    /// The fraction of proposals accepted.
    pub fn acceptance(&self) -> f32 {
        (self.accepted / self.proposals) as f32
    }

    /// The number of proposals that diverged.
    pub fn divergences(&self) -> usize {
        self.diverged.round() as usize
    }
}

/// How well some chains of one quantity have mixed, as in Gelman et al., Bayesian Data Analysis, chapter 11.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Mixing {
    /// The split R-hat: 1 when the chains agree.
    pub r_hat: f32,
    /// The effective sample size: the number of independent draws that would estimate the mean as well.
    pub effective_size: f32,
}

impl Mixing {
    /// Measures `draws`, which holds chains of `length` one after another. Chains of under 4 draws give `None`.
    pub fn of(draws: &[f32], length: usize) -> Option<Self> {
        let half = length / 2;
        if half < 2 {
            return None;
        }
        let halves = draws.chunks_exact(length).flat_map(|chain| [&chain[..half], &chain[length - half..]]);
        let (mut means, mut centred) = (Vec::new(), Vec::with_capacity(draws.len()));
        for part in halves {
            let mean = part.iter().sum::<f32>() / half as f32;
            centred.extend(part.iter().map(|draw| draw - mean));
            means.push(mean);
        }
        let (parts, size) = (means.len() as f32, half as f32);
        let covariance = |lag: usize| {
            let products = centred.chunks_exact(half).flat_map(|part| part.iter().zip(&part[lag..]));
            products.map(|(a, b)| a * b).sum::<f32>() / (parts * size)
        };
        let grand = means.iter().sum::<f32>() / parts;
        let between = means.iter().map(|mean| (mean - grand).powi(2)).sum::<f32>() / (parts - 1.0);
        let (within, pooled) = (covariance(0) * size / (size - 1.0), covariance(0) + between);
        let correlation = |lag: usize| if lag == 0 { 1.0 } else { 1.0 - (within - covariance(lag)) / pooled };
        // Geyer's initial monotone sequence: sums of neighbouring lags are positive and falling until noise takes over.
        let pairs = (0..half / 2).map(|pair| correlation(2 * pair) + correlation(2 * pair + 1));
        let falling = pairs.take_while(|&sum| sum > 0.0).scan(f32::MAX, |least, sum| {
            *least = least.min(sum);
            Some(*least)
        });
        let time = (2.0 * falling.sum::<f32>() - 1.0).max(1.0);
        Some(match pooled > 0.0 {
            true => Self { r_hat: (pooled / within).sqrt(), effective_size: parts * size / time },
            false => Self { r_hat: f32::INFINITY, effective_size: 1.0 },
        })
    }
}
