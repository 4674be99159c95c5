//! Fits a Gaussian mixture to points, growing it by splits for as long as held-out points gain.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::divide::divide;
use super::regularise::{Moments, Regularisation, Responsibilities};
use super::{Mixture, normalise};
use crate::{Covariance, Gaussian, balance, mean_and_error, weighted_moments};

/// The rounds of splits without a gain that end the search.
const PATIENCE: usize = 3;
const MOST_ITERATIONS: usize = 25;

/// A mixture, with what was chosen in fitting it.
#[derive(Clone)]
pub struct FittedMixture {
    /// The mixture that was found.
    pub mixture: Mixture,
    regularisation: Regularisation,
}

impl FittedMixture {
    /// At most `most` Gaussians, and fewer in so many dimensions that they would take minutes.
    pub fn fit(points: &DMatrix<f64>, held_out: &DMatrix<f64>, most: usize) -> Self {
        let most = most.min(((1 << 21) / points.ncols().pow(2)).max(2));
        let mut shares = vec![DVector::repeat(points.nrows(), 1.0)];
        let mut best =
            Self::tuned(&Moments::all(points, &shares), held_out, &Regularisation::choices(points.ncols(), None));
        let choices = Regularisation::choices(points.ncols(), Some(best.regularisation.shrinkage));
        let (tune, mut stale) =
            (|shares: &Responsibilities| Self::tuned(&Moments::all(points, shares), held_out, &choices), 0);
        while stale < PATIENCE && shares.len() < most {
            let count = (shares.len() / 3).clamp(1, most - shares.len());
            shares = divide(points, shares, count);
            shares = tune(&shares).settle(points, shares);
            let latest = tune(&shares);
            let [gain, error] = mean_and_error((latest.assign(held_out).1 - best.assign(held_out).1).as_slice());
            stale += 1;
            if gain > error.max(1e-3) {
                (best, stale) = (latest, 0);
            }
        }
        best
    }

    /// The same Gaussians, fitted to other points.
    pub fn refitted(&self, points: &DMatrix<f64>) -> Mixture {
        self.regularisation.mixture(&Moments::all(points, &self.assign(points).0))
    }

    /// The mixture, beside a copy that is fitted to the `gradients` of the true log density as well. On a Gaussian mode
    /// the copy is all but exact, however many dimensions there are.
    pub fn sharpened(&self, points: &DMatrix<f64>, gradients: &DMatrix<f64>) -> Mixture {
        let sharpen = |((weight, gaussian), shares): (&(f64, Gaussian), &DVector<f64>)| {
            let (old_root, whitening) = (&gaussian.covariance.root().0, &gaussian.covariance.whitening);
            let (_, spread) = weighted_moments(&gaussian.whiten(points), shares);
            let (pull, information) = weighted_moments(&(gradients * old_root), shares);
            let root = old_root * balance(spread, information)?.transpose();
            let mean = &gaussian.mean + &root * root.tr_mul(&whitening.tr_mul(&pull));
            Some((*weight, Gaussian { mean, covariance: Covariance::of(&root * root.transpose())? }))
        };
        let (components, (shares, _)) = (&self.mixture.components, self.assign(points));
        Mixture::of(components.iter().zip(&shares).filter_map(sharpen).chain(components.iter().cloned()).collect())
    }

    /// The shares of some points, and their log densities.
    fn assign(&self, points: &DMatrix<f64>) -> (Responsibilities, DVector<f64>) {
        let terms = self.mixture.components.par_iter().map(|(weight, it)| it.log_density(&it.whiten(points), *weight));
        let mut shares: Responsibilities = terms.collect();
        let log_densities = normalise(&mut shares);
        (shares, log_densities)
    }

    fn of(parts: &[Moments], regularisation: Regularisation) -> Self {
        Self { mixture: regularisation.mixture(parts), regularisation }
    }

    /// The mixture under the restraint that suits the held-out points best.
    fn tuned(parts: &[Moments], held_out: &DMatrix<f64>, choices: &[Regularisation]) -> Self {
        let scored = choices.iter().map(|&it| Self::of(parts, it)).map(|it| (it.assign(held_out).1.sum(), it));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some choices").1
    }

    /// Expectation maximisation from these shares.
    fn settle(&self, points: &DMatrix<f64>, mut shares: Responsibilities) -> Responsibilities {
        let mut before = f64::MIN;
        for _ in 0..MOST_ITERATIONS {
            let log_densities;
            (shares, log_densities) = Self::of(&Moments::all(points, &shares), self.regularisation).assign(points);
            if log_densities.mean() - std::mem::replace(&mut before, log_densities.mean()) < 5e-4 {
                break;
            }
        }
        shares
    }
}
