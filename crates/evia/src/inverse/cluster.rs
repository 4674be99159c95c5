//! Fits a Gaussian mixture to points, growing it by splits for as long as held-out points gain.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Mixture;
use super::mixture::{Bell, Shape, centred, normalise, weighted};
use crate::sampler::balance;

/// The shares of each correlation that may be given up. Few points in many dimensions need much, and a thin
/// distribution can bear none.
const SHRINKAGES: [f64; 7] = [1.0, 0.5, 0.2, 0.05, 1e-2, 1e-3, 0.0];
/// The least variance, as a share of the points' own.
const FLOOR: f64 = 1e-8;
/// The fewest points that a Gaussian may stand on.
const FEWEST: usize = 4;
/// The rounds of splits without a gain that end the search.
const PATIENCE: usize = 3;
const MOST_ITERATIONS: usize = 25;
/// The most points on which a split is chosen.
const SEARCHED: usize = 2000;

/// Each Gaussian's share of each point.
type Shares = Vec<DVector<f64>>;

/// A mixture, with what was chosen in fitting it.
#[derive(Clone)]
pub(super) struct Clusters {
    pub mixture: Mixture,
    shrinkage: f64,
}

/// The mean and the standard error of some gains.
pub(super) fn mean_and_error(gains: &DVector<f64>) -> [f64; 2] {
    [gains.mean(), (gains.variance() / gains.len() as f64).sqrt()]
}

impl Clusters {
    /// At most `most` Gaussians, and fewer in so many dimensions that they would take minutes.
    pub fn fit(points: &DMatrix<f64>, held_out: &DMatrix<f64>, most: usize) -> Self {
        let most = most.min(((1 << 21) / points.ncols().pow(2)).max(2));
        let (mut latest, mut shares) = Self::tuned(points, held_out, vec![DVector::repeat(points.nrows(), 1.0)]);
        let (mut best, mut stale) = (latest.clone(), 0);
        while stale < PATIENCE && shares.len() < most {
            let count = (shares.len() / 3).clamp(1, most - shares.len());
            shares = latest.settle(points, split(points, shares, count));
            (latest, shares) = Self::tuned(points, held_out, shares);
            let [gain, error] = mean_and_error(&(latest.assign(held_out).1 - best.assign(held_out).1));
            stale += 1;
            if gain > error.max(1e-3) {
                (best, stale) = (latest.clone(), 0);
            }
        }
        best
    }

    /// The same Gaussians, fitted to other points.
    pub fn refitted(&self, points: &DMatrix<f64>) -> Mixture {
        Self::of(points, &self.assign(points).0, self.shrinkage).mixture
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

    fn of(points: &DMatrix<f64>, shares: &Shares, shrinkage: f64) -> Self {
        Self::shrunk(&Summary::all(points, shares), shrinkage)
    }

    fn shrunk(summaries: &[Summary], shrinkage: f64) -> Self {
        Self { mixture: Mixture::of(summaries.iter().map(|it| it.bell(shrinkage)).collect()), shrinkage }
    }

    /// The mixture with the shrinkage that suits the held-out points best, and its shares.
    fn tuned(points: &DMatrix<f64>, held_out: &DMatrix<f64>, shares: Shares) -> (Self, Shares) {
        let summaries = Summary::all(points, &shares);
        let scored = SHRINKAGES.map(|it| Self::shrunk(&summaries, it)).map(|it| (it.assign(held_out).1.sum(), it));
        let (_, best) = scored.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("some shrinkages");
        let (shares, _) = best.assign(points);
        (best, shares)
    }

    /// Expectation maximisation from these shares.
    fn settle(&self, points: &DMatrix<f64>, mut shares: Shares) -> Shares {
        let mut before = f64::MIN;
        for _ in 0..MOST_ITERATIONS {
            let log_densities;
            (shares, log_densities) = Self::of(points, &shares, self.shrinkage).assign(points);
            if log_densities.mean() - std::mem::replace(&mut before, log_densities.mean()) < 5e-4 {
                break;
            }
        }
        shares
    }
}

/// The weight and the moments of one Gaussian's points.
struct Summary {
    count: f64,
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
    floor: DVector<f64>,
}

impl Summary {
    fn all(points: &DMatrix<f64>, shares: &Shares) -> Vec<Self> {
        let floor = points.row_variance_tr().map(|it| FLOOR * it.max(FLOOR));
        let least = shares.iter().map(DVector::sum).fold(0.0, f64::max).min(FEWEST as f64);
        let summary = |shares: &DVector<f64>| {
            let (mean, covariance) = moments(points, shares);
            Self { count: shares.sum(), mean, covariance, floor: floor.clone() }
        };
        shares.par_iter().filter(|shares| shares.sum() >= least).map(summary).collect()
    }

    fn shape(&self, shrinkage: f64) -> Arc<Shape> {
        let mut covariance = &self.covariance * (1.0 - shrinkage);
        covariance.set_diagonal(&(self.covariance.diagonal() * (1.0 + FLOOR) + &self.floor));
        Shape::of(covariance).expect("the floor keeps finite points positive definite")
    }

    fn bell(&self, shrinkage: f64) -> Bell {
        Bell { weight: self.count, mean: self.mean.clone(), shape: self.shape(shrinkage) }
    }
}

/// The weighted mean and covariance.
fn moments(points: &DMatrix<f64>, shares: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let total = shares.sum().max(f64::MIN_POSITIVE);
    let mean = points.tr_mul(shares) / total;
    let spread = weighted(centred(points, &mean), &shares.map(|it| (it / total).sqrt()));
    (mean, spread.transpose() * spread)
}

/// Cuts in two the `count` Gaussians that gain most by it.
fn split(points: &DMatrix<f64>, mut shares: Shares, count: usize) -> Shares {
    let mut cuts: Vec<_> =
        shares.par_iter().enumerate().filter_map(|(at, it)| Some((at, best_cut(points, it)?))).collect();
    cuts.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    for (at, (_, side)) in cuts.into_iter().take(count) {
        let part = shares[at].component_mul(&side);
        shares[at] -= &part;
        shares.push(part);
    }
    shares
}

/// The worth of the best cut across a latent or a principal axis, and 1 for each point beyond it.
///
/// In many dimensions a random start would seldom find the one direction that has two modes.
fn best_cut(points: &DMatrix<f64>, shares: &DVector<f64>) -> Option<(f64, DVector<f64>)> {
    let members: Vec<usize> = (0..points.nrows()).filter(|&row| shares[row] > 0.5).take(SEARCHED).collect();
    if members.len() < 2 * FEWEST {
        return None;
    }
    let (own, latents) = (points.select_rows(&members), points.ncols());
    let (_, covariance) = moments(&own, &DVector::repeat(members.len(), 1.0));
    let mut axes = covariance.try_symmetric_eigen(1e-9, 100 * latents)?.eigenvectors.insert_columns(0, latents, 0.0);
    axes.columns_mut(0, latents).fill_with_identity();
    let projections = own * &axes;
    let cuts = projections.column_iter().enumerate().filter_map(|(axis, it)| Some((axis, threshold(it.as_slice())?)));
    let (axis, [gain, edge]) = cuts.max_by(|a, b| a.1[0].total_cmp(&b.1[0]))?;
    Some((gain.exp() * shares.sum(), (points * axes.column(axis)).map(|it| f64::from(it > edge))))
}

/// Kittler and Illingworth's threshold, after the gain for each value of two Gaussians either side of it over one.
fn threshold(values: &[f64]) -> Option<[f64; 2]> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (count, middle) = (sorted.len(), sorted[sorted.len() / 2]);
    let running = sorted.iter().scan([0.0; 2], |sums, it| {
        *sums = [sums[0] + (it - middle), sums[1] + (it - middle).powi(2)];
        Some(*sums)
    });
    let running: Vec<[f64; 2]> = running.collect();
    let variance = |[sum, squares]: [f64; 2], count: usize| squares / count as f64 - (sum / count as f64).powi(2);
    let (total, whole) = (running[count - 1], variance(running[count - 1], count));
    let cost = |sums: [f64; 2], own: usize| {
        let share = own as f64 / count as f64;
        share * (0.5 * (variance(sums, own) / whole).max(1e-4).ln() - share.ln())
    };
    let cut = |below: usize| {
        let (low, edge) = (running[below - 1], (sorted[below - 1] + sorted[below]) / 2.0);
        let gain = -cost(low, below) - cost([total[0] - low[0], total[1] - low[1]], count - below);
        // Cutting a Gaussian in half loses 0.19, and trimming its tail loses nothing. Only the first leads anywhere.
        [gain + (below * (count - below)) as f64 / (count * count) as f64, edge]
    };
    let places = (FEWEST..=count - FEWEST).filter(|&below| sorted[below - 1] < sorted[below]);
    places.map(cut).max_by(|a, b| a[0].total_cmp(&b[0]))
}
