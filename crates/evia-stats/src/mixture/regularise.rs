//! The M-step of EM, with shrinkage or a reduced rank against overfitting.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Mixture;
use crate::{Covariance, Gaussian, ascending, weighted_moments};

/// Few points in many dimensions need much shrinkage, and a nearly singular distribution can bear none.
const SHRINKAGES: [f64; 7] = [1.0, 0.5, 0.2, 0.05, 1e-2, 1e-3, 0.0];
const RANKS: [usize; 6] = [1, 2, 3, 5, 8, 16];
/// With more latents than this, a reduced rank would take minutes to fit.
const MAX_REDUCED_LATENTS: usize = 256;
/// The minimum variance, as a fraction of the points' own.
const FLOOR: f64 = 1e-8;
/// The fewest points that a component may be fitted to.
pub(super) const MIN_POINTS: usize = 4;

/// For each component, its responsibility for each point: the point's weight in its moments.
pub(super) type Responsibilities = Vec<DVector<f64>>;

/// How the components' covariances are regularised.
#[derive(Clone, Copy)]
pub(super) struct Regularisation {
    /// The fraction by which each correlation is shrunk towards zero.
    pub shrinkage: f64,
    /// The number of directions in which the components may differ, or `None` for all. With a rank, the shrinkage
    /// applies to the covariance that they have in common.
    pub rank: Option<usize>,
}

impl Regularisation {
    /// The candidates to try. Reduced ranks need the `shared` shrinkage, which is the best for a single Gaussian.
    pub fn choices(latents: usize, shared: Option<f64>) -> Vec<Self> {
        let ranks = RANKS.into_iter().filter(|&rank| rank < latents && latents <= MAX_REDUCED_LATENTS);
        let reduced = ranks.filter_map(|rank| Some(Self { shrinkage: shared?, rank: Some(rank) }));
        SHRINKAGES.into_iter().map(|shrinkage| Self { shrinkage, rank: None }).chain(reduced).collect()
    }

    pub fn mixture(self, parts: &[Moments]) -> Mixture {
        let whole = Moments::pooled(parts);
        let floor = whole.covariance.diagonal().map(|variance| FLOOR * variance.max(FLOOR));
        let component = |part: &Moments, shrinkage: f64| {
            let mut covariance = &part.covariance * (1.0 - shrinkage);
            covariance.set_diagonal(&(part.covariance.diagonal() * (1.0 + FLOOR) + &floor));
            let covariance = Covariance::of(covariance).expect("the floor keeps finite points positive definite");
            (part.count, Gaussian { mean: part.mean.clone(), covariance })
        };
        Mixture::of(match self.rank.and_then(|rank| reduced(parts, &component(&whole, self.shrinkage).1, rank)) {
            Some(parts) => parts.iter().map(|part| component(part, 0.0)).collect(),
            None => parts.iter().map(|part| component(part, self.shrinkage)).collect(),
        })
    }
}

/// The parts, made equal to the `whole` but along the `rank` directions in which they depart from it most.
fn reduced(parts: &[Moments], whole: &Gaussian, rank: usize) -> Option<Vec<Moments>> {
    let (root, inverse, latents) = (&whole.covariance.root().0, &whole.covariance.whitening, whole.mean.len());
    let departure = |part: &Moments| {
        let excess = inverse * &part.covariance * inverse.transpose() - DMatrix::identity(latents, latents);
        (inverse * (&part.mean - &whole.mean), excess)
    };
    let departures: Vec<_> = parts.iter().map(departure).collect();
    let each = parts.iter().zip(&departures);
    let scatter: DMatrix<f64> =
        each.clone().map(|(part, (shift, excess))| (shift * shift.transpose() + excess * excess) * part.count).sum();
    let eigen = scatter.try_symmetric_eigen(1e-9, 100 * latents)?;
    let order = ascending((-eigen.eigenvalues).as_slice());
    let axes = eigen.eigenvectors.select_columns(&order[..rank]);
    let (back, shared) = (root * &axes, root * root.transpose());
    let part = |(part, (shift, excess)): (&Moments, &(DVector<f64>, DMatrix<f64>))| Moments {
        count: part.count,
        mean: &whole.mean + &back * axes.tr_mul(shift),
        covariance: &shared + &back * axes.tr_mul(&(excess * &axes)) * back.transpose(),
    };
    Some(each.map(part).collect())
}

/// The total responsibility, the mean and the covariance of one component's points.
pub(super) struct Moments {
    count: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Moments {
    /// The moments of each component that has enough points.
    pub fn all(points: &DMatrix<f64>, weights: &Responsibilities) -> Vec<Self> {
        let min_count = weights.iter().map(DVector::sum).fold(0.0, f64::max).min(MIN_POINTS as f64);
        let summary = |weights: &DVector<f64>| {
            let (mean, covariance) = weighted_moments(points, weights);
            Self { count: weights.sum(), mean, covariance }
        };
        weights.par_iter().filter(|weights| weights.sum() >= min_count).map(summary).collect()
    }

    fn pooled(parts: &[Self]) -> Self {
        let count: f64 = parts.iter().map(|part| part.count).sum();
        let mean: DVector<f64> = parts.iter().map(|part| &part.mean * (part.count / count)).sum();
        let about_mean = |part: &Self| &part.covariance + (&part.mean - &mean) * (&part.mean - &mean).transpose();
        Self { count, covariance: parts.iter().map(|part| about_mean(part) * (part.count / count)).sum(), mean }
    }
}
