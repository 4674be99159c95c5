//! Fits a Gaussian mixture by EM, splitting components for as long as the held-out log likelihood improves.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::regularise::{Moments, Regularisation, Responsibilities};
use super::split::split_components;
use super::{Mixture, normalise};
use crate::{Covariance, Gaussian, fisher_factor, mean_and_error, weighted_moments};

/// The rounds of splits without a gain that end the search.
const PATIENCE: usize = 3;
const MAX_ITERATIONS: usize = 25;

/// A mixture, with the regularisation that was chosen in fitting it.
#[derive(Clone)]
pub struct FittedMixture {
    /// The fitted mixture.
    pub mixture: Mixture,
    regularisation: Regularisation,
}

impl FittedMixture {
    /// Fits at most `max_components` Gaussians, and fewer in so many dimensions that they would take minutes.
    pub fn fit(points: &DMatrix<f64>, held_out: &DMatrix<f64>, max_components: usize) -> Self {
        let max_components = max_components.min(((1 << 21) / points.ncols().pow(2)).max(2));
        let mut weights = vec![DVector::repeat(points.nrows(), 1.0)];
        let unreduced = Regularisation::choices(points.ncols(), None);
        let mut best = Self::tuned(&Moments::all(points, &weights), held_out, &unreduced);
        let choices = Regularisation::choices(points.ncols(), Some(best.regularisation.shrinkage));
        let tune = |weights: &Responsibilities| Self::tuned(&Moments::all(points, weights), held_out, &choices);
        let mut stale = 0;
        while stale < PATIENCE && weights.len() < max_components {
            let count = (weights.len() / 3).clamp(1, max_components - weights.len());
            weights = split_components(points, weights, count);
            weights = tune(&weights).run_em(points, weights);
            let latest = tune(&weights);
            let [gain, error] = mean_and_error((latest.e_step(held_out).1 - best.e_step(held_out).1).as_slice());
            stale += 1;
            if gain > error.max(1e-3) {
                (best, stale) = (latest, 0);
            }
        }
        best
    }

    /// This mixture after one EM step on other points.
    pub fn refitted(&self, points: &DMatrix<f64>) -> Mixture {
        self.regularisation.mixture(&Moments::all(points, &self.e_step(points).0))
    }

    /// The mixture, beside a copy that is fitted to the `gradients` of the true log density as well. On a Gaussian mode
    /// the copy is all but exact, however many dimensions there are.
    pub fn sharpened(&self, points: &DMatrix<f64>, gradients: &DMatrix<f64>) -> Mixture {
        let sharpen = |((weight, gaussian), weights): (&(f64, Gaussian), &DVector<f64>)| {
            let (old_root, whitening) = (&gaussian.covariance.root().0, &gaussian.covariance.whitening);
            let (_, covariance) = weighted_moments(&gaussian.whiten(points), weights);
            let (mean_gradient, information) = weighted_moments(&(gradients * old_root), weights);
            let root = old_root * fisher_factor(covariance, information)?.transpose();
            let mean = &gaussian.mean + &root * root.tr_mul(&whitening.tr_mul(&mean_gradient));
            Some((*weight, Gaussian { mean, covariance: Covariance::of(&root * root.transpose())? }))
        };
        let (components, (weights, _)) = (&self.mixture.components, self.e_step(points));
        Mixture::of(components.iter().zip(&weights).filter_map(sharpen).chain(components.iter().cloned()).collect())
    }

    /// The E-step: the components' responsibilities for some points, and the points' log densities.
    fn e_step(&self, points: &DMatrix<f64>) -> (Responsibilities, DVector<f64>) {
        let log_term = |(weight, gaussian): &(f64, Gaussian)| gaussian.log_density(&gaussian.whiten(points), *weight);
        let mut weights: Responsibilities = self.mixture.components.par_iter().map(log_term).collect();
        let log_densities = normalise(&mut weights);
        (weights, log_densities)
    }

    fn of(parts: &[Moments], regularisation: Regularisation) -> Self {
        Self { mixture: regularisation.mixture(parts), regularisation }
    }

    /// The M-step, under whichever of the `choices` of regularisation gives the best held-out log likelihood.
    fn tuned(parts: &[Moments], held_out: &DMatrix<f64>, choices: &[Regularisation]) -> Self {
        let fits = choices.iter().map(|&choice| Self::of(parts, choice));
        let scored = fits.map(|fit| (fit.e_step(held_out).1.sum(), fit));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some choices").1
    }

    /// Runs expectation maximisation from these responsibilities until it converges.
    fn run_em(&self, points: &DMatrix<f64>, mut weights: Responsibilities) -> Responsibilities {
        let mut before = f64::MIN;
        for _ in 0..MAX_ITERATIONS {
            let log_densities;
            (weights, log_densities) = Self::of(&Moments::all(points, &weights), self.regularisation).e_step(points);
            if log_densities.mean() - std::mem::replace(&mut before, log_densities.mean()) < 5e-4 {
                break;
            }
        }
        weights
    }
}
