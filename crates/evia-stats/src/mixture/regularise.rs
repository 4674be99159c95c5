//! A mixture from its Gaussians' shares of some points, restrained so that it does not learn their noise.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Mixture;
use crate::{Covariance, Gaussian, ascending, weighted_moments};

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
pub(super) type Responsibilities = Vec<DVector<f64>>;

/// How far the Gaussians may follow their own points.
#[derive(Clone, Copy)]
pub(super) struct Regularisation {
    /// The share of each correlation that is given up.
    pub shrinkage: f64,
    /// The directions in which they may differ from one another, unless they may in all. Then it is the covariance
    /// that they share that is shrunk.
    pub rank: Option<usize>,
}

impl Regularisation {
    /// Those worth trying, given the shrinkage that suits a single Gaussian, if that is known.
    pub fn choices(latents: usize, shared: Option<f64>) -> Vec<Self> {
        let ranks = RANKS.into_iter().filter(|&rank| rank < latents && latents <= MOST_REDUCED);
        let reduced = ranks.filter_map(|rank| Some(Self { shrinkage: shared?, rank: Some(rank) }));
        SHRINKAGES.into_iter().map(|shrinkage| Self { shrinkage, rank: None }).chain(reduced).collect()
    }

    pub fn mixture(self, parts: &[Moments]) -> Mixture {
        let whole = Moments::pooled(parts);
        let floor = whole.covariance.diagonal().map(|it| FLOOR * it.max(FLOOR));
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
    let spread: DMatrix<f64> =
        each.clone().map(|(it, (shift, excess))| (shift * shift.transpose() + excess * excess) * it.count).sum();
    let eigen = spread.try_symmetric_eigen(1e-9, 100 * latents)?;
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

/// The weight and the moments of one Gaussian's points.
pub(super) struct Moments {
    count: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Moments {
    /// One for each Gaussian that has enough points.
    pub fn all(points: &DMatrix<f64>, shares: &Responsibilities) -> Vec<Self> {
        let least = shares.iter().map(DVector::sum).fold(0.0, f64::max).min(FEWEST as f64);
        let summary = |shares: &DVector<f64>| {
            let (mean, covariance) = weighted_moments(points, shares);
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
