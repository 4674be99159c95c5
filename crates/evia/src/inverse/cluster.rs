//! Fits a Gaussian mixture to points, growing it by splits for as long as held-out points gain.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Mixture;
use super::mixture::{Bell, Shape, normalise};
use super::restraint::{Restraint, Shares, Summary, moments};
use super::split::split;
use crate::sampler::balance;
use crate::stats::mean_and_error;

/// The rounds of splits without a gain that end the search.
const PATIENCE: usize = 3;
const MOST_ITERATIONS: usize = 25;

/// A mixture, with what was chosen in fitting it.
#[derive(Clone)]
pub(super) struct Clusters {
    pub mixture: Mixture,
    restraint: Restraint,
}

impl Clusters {
    /// At most `most` Gaussians, and fewer in so many dimensions that they would take minutes.
    pub fn fit(points: &DMatrix<f64>, held_out: &DMatrix<f64>, most: usize) -> Self {
        let most = most.min(((1 << 21) / points.ncols().pow(2)).max(2));
        let mut shares = vec![DVector::repeat(points.nrows(), 1.0)];
        let mut best = Self::tuned(&Summary::all(points, &shares), held_out, &Restraint::choices(points.ncols(), None));
        let choices = Restraint::choices(points.ncols(), Some(best.restraint.shrinkage));
        let (tune, mut stale) = (|shares: &Shares| Self::tuned(&Summary::all(points, shares), held_out, &choices), 0);
        while stale < PATIENCE && shares.len() < most {
            let count = (shares.len() / 3).clamp(1, most - shares.len());
            shares = split(points, shares, count);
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
        self.restraint.mixture(&Summary::all(points, &self.assign(points).0))
    }

    /// The mixture, beside a copy that is fitted to the `slopes` of the true log density as well. On a Gaussian mode
    /// the copy is all but exact, however many dimensions there are.
    pub fn sharpened(&self, points: &DMatrix<f64>, slopes: &DMatrix<f64>) -> Mixture {
        let sharpen = |(bell, shares): (&Bell, &DVector<f64>)| {
            let (_, spread) = moments(&bell.offsets(points), shares);
            let (pull, information) = moments(&(slopes * &bell.shape.root), shares);
            let root = &bell.shape.root * balance(spread, information)?.transpose();
            let step = &root * root.tr_mul(&bell.shape.inverse.tr_mul(&pull));
            Some(Bell { mean: &bell.mean + step, shape: Shape::of(&root * root.transpose())?, ..bell.clone() })
        };
        let (bells, (shares, _)) = (&self.mixture.bells, self.assign(points));
        Mixture::of(bells.iter().zip(&shares).filter_map(sharpen).chain(bells.iter().cloned()).collect())
    }

    /// The shares of some points, and their log densities.
    fn assign(&self, points: &DMatrix<f64>) -> (Shares, DVector<f64>) {
        let mut shares: Shares = self.mixture.bells.par_iter().map(|it| it.log_terms(&it.offsets(points))).collect();
        let log_densities = normalise(&mut shares);
        (shares, log_densities)
    }

    fn of(parts: &[Summary], restraint: Restraint) -> Self {
        Self { mixture: restraint.mixture(parts), restraint }
    }

    /// The mixture under the restraint that suits the held-out points best.
    fn tuned(parts: &[Summary], held_out: &DMatrix<f64>, choices: &[Restraint]) -> Self {
        let scored = choices.iter().map(|&it| Self::of(parts, it)).map(|it| (it.assign(held_out).1.sum(), it));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some choices").1
    }

    /// Expectation maximisation from these shares.
    fn settle(&self, points: &DMatrix<f64>, mut shares: Shares) -> Shares {
        let mut before = f64::MIN;
        for _ in 0..MOST_ITERATIONS {
            let log_densities;
            (shares, log_densities) = Self::of(&Summary::all(points, &shares), self.restraint).assign(points);
            if log_densities.mean() - std::mem::replace(&mut before, log_densities.mean()) < 5e-4 {
                break;
            }
        }
        shares
    }
}
