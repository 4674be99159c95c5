//! A mixture from its Gaussians' shares of some points, restrained so that it does not learn their noise.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Mixture;
use super::mixture::{Bell, Shape, centred, weighted};
use crate::stats::ascending;

/// Few points in many dimensions need much shrinkage, and a thin distribution can bear none.
const SHRINKAGES: [f64; 7] = [1.0, 0.5, 0.2, 0.05, 1e-2, 1e-3, 0.0];
const RANKS: [usize; 6] = [1, 2, 3, 5, 8, 16];
/// With more latents, finding those directions would take minutes.
const MOST_REDUCED: usize = 256;
/// The least variance, as a share of the points' own.
const FLOOR: f64 = 1e-8;
/// The fewest points that a Gaussian may stand on.
pub(super) const FEWEST: usize = 4;

/// Each Gaussian's share of each point.
pub(super) type Shares = Vec<DVector<f64>>;

/// How far the Gaussians may follow their own points.
#[derive(Clone, Copy)]
pub(super) struct Restraint {
    /// The share of each correlation that is given up.
    pub shrinkage: f64,
    /// The directions in which they may differ from one another, unless they may in all. Then it is the covariance
    /// that they share that is shrunk.
    pub rank: Option<usize>,
}

impl Restraint {
    /// Those worth trying, given the shrinkage that suits a single Gaussian, if that is known.
    pub fn choices(latents: usize, shared: Option<f64>) -> Vec<Self> {
        let ranks = RANKS.into_iter().filter(|&rank| rank < latents && latents <= MOST_REDUCED);
        let reduced = ranks.filter_map(|rank| Some(Self { shrinkage: shared?, rank: Some(rank) }));
        SHRINKAGES.into_iter().map(|shrinkage| Self { shrinkage, rank: None }).chain(reduced).collect()
    }

    pub fn mixture(self, parts: &[Summary]) -> Mixture {
        let whole = Summary::pooled(parts);
        let floor = whole.covariance.diagonal().map(|it| FLOOR * it.max(FLOOR));
        let bell = |part: &Summary, shrinkage: f64| {
            let mut covariance = &part.covariance * (1.0 - shrinkage);
            covariance.set_diagonal(&(part.covariance.diagonal() * (1.0 + FLOOR) + &floor));
            let shape = Shape::of(covariance).expect("the floor keeps finite points positive definite");
            Bell { weight: part.count, mean: part.mean.clone(), shape }
        };
        Mixture::of(match self.rank.and_then(|rank| reduced(parts, &bell(&whole, self.shrinkage), rank)) {
            Some(parts) => parts.iter().map(|part| bell(part, 0.0)).collect(),
            None => parts.iter().map(|part| bell(part, self.shrinkage)).collect(),
        })
    }
}

/// The parts, made equal to the `whole` but along the `rank` directions in which they depart from it most.
fn reduced(parts: &[Summary], whole: &Bell, rank: usize) -> Option<Vec<Summary>> {
    let (Shape { root, inverse, .. }, latents) = (&*whole.shape, whole.mean.len());
    let departure = |part: &Summary| {
        let excess = inverse * &part.covariance * inverse.transpose() - DMatrix::identity(latents, latents);
        (inverse * (&part.mean - &whole.mean), excess)
    };
    let departures: Vec<_> = parts.iter().map(departure).collect();
    let each = parts.iter().zip(&departures);
    let spread: DMatrix<f64> =
        each.clone().map(|(it, (shift, excess))| (shift * shift.transpose() + excess * excess) * it.count).sum();
    let eigen = spread.try_symmetric_eigen(1e-9, 100 * latents)?;
    let order = ascending((-eigen.eigenvalues).as_slice());
    let axes = eigen.eigenvectors.select_columns(&order[..rank]);
    let (back, shared) = (root * &axes, root * root.transpose());
    let part = |(part, (shift, excess)): (&Summary, &(DVector<f64>, DMatrix<f64>))| Summary {
        count: part.count,
        mean: &whole.mean + &back * axes.tr_mul(shift),
        covariance: &shared + &back * axes.tr_mul(&(excess * &axes)) * back.transpose(),
    };
    Some(each.map(part).collect())
}

/// The weight and the moments of one Gaussian's points.
pub(super) struct Summary {
    count: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Summary {
    /// One for each Gaussian that has enough points.
    pub fn all(points: &DMatrix<f64>, shares: &Shares) -> Vec<Self> {
        let least = shares.iter().map(DVector::sum).fold(0.0, f64::max).min(FEWEST as f64);
        let summary = |shares: &DVector<f64>| {
            let (mean, covariance) = moments(points, shares);
            Self { count: shares.sum(), mean, covariance }
        };
        shares.par_iter().filter(|shares| shares.sum() >= least).map(summary).collect()
    }

    fn pooled(parts: &[Self]) -> Self {
        let count: f64 = parts.iter().map(|it| it.count).sum();
        let mean: DVector<f64> = parts.iter().map(|it| &it.mean * (it.count / count)).sum();
        let about =
            |it: &Self| (&it.covariance + (&it.mean - &mean) * (&it.mean - &mean).transpose()) * (it.count / count);
        Self { count, covariance: parts.iter().map(about).sum(), mean }
    }
}

/// The weighted mean and covariance.
pub(super) fn moments(points: &DMatrix<f64>, shares: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let total = shares.sum().max(f64::MIN_POSITIVE);
    let mean = points.tr_mul(shares) / total;
    let spread = weighted(centred(points, &mean), &shares.map(|it| (it / total).sqrt()));
    (mean, spread.transpose() * spread)
}
