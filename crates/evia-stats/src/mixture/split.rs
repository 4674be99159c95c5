//! Splitting a mixture's components, as in split-and-merge EM.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::regularise::{MIN_POINTS, Responsibilities};
use crate::mean_and_covariance;

/// The most points on which a split is chosen.
const MAX_POINTS: usize = 2000;

/// Splits in two the `count` components that gain most by it.
pub(super) fn split_components(points: &DMatrix<f64>, mut weights: Responsibilities, count: usize) -> Responsibilities {
    let scored = weights.par_iter().enumerate().filter_map(|(at, weights)| Some((at, best_split(points, weights)?)));
    let mut splits: Vec<_> = scored.collect();
    splits.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    for (at, (_, side)) in splits.into_iter().take(count) {
        let part = weights[at].component_mul(&side);
        weights[at] -= &part;
        weights.push(part);
    }
    weights
}

/// The score of the best split along a coordinate or a principal axis, and 1 for each point beyond its threshold.
///
/// In many dimensions a random start would seldom find the one direction that has two modes.
fn best_split(points: &DMatrix<f64>, weights: &DVector<f64>) -> Option<(f64, DVector<f64>)> {
    let members: Vec<usize> = (0..points.nrows()).filter(|&row| weights[row] > 0.5).take(MAX_POINTS).collect();
    if members.len() < 2 * MIN_POINTS {
        return None;
    }
    let (own, latents) = (points.select_rows(&members), points.ncols());
    let (_, covariance) = mean_and_covariance(&own);
    let mut axes = covariance.try_symmetric_eigen(1e-9, 100 * latents)?.eigenvectors.insert_columns(0, latents, 0.0);
    axes.columns_mut(0, latents).fill_with_identity();
    let projections = own * &axes;
    let splits = projections.column_iter().enumerate().filter_map(|(axis, it)| Some((axis, threshold(it.as_slice())?)));
    let (axis, [gain, edge]) = splits.max_by(|(_, [a, _]), (_, [b, _])| a.total_cmp(b))?;
    Some((gain.exp() * weights.sum(), (points * axes.column(axis)).map(|along| f64::from(along > edge))))
}

/// Kittler and Illingworth's minimum-error threshold, as `[gain, threshold]`. The gain is the log likelihood per value
/// of two Gaussians, one on either side, over that of one.
fn threshold(values: &[f64]) -> Option<[f64; 2]> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (count, middle) = (sorted.len(), sorted[sorted.len() / 2]);
    let cumulative = sorted.iter().scan([0.0; 2], |sums, value| {
        *sums = [sums[0] + (value - middle), sums[1] + (value - middle).powi(2)];
        Some(*sums)
    });
    let cumulative: Vec<[f64; 2]> = cumulative.collect();
    let variance = |[sum, squares]: [f64; 2], count: usize| squares / count as f64 - (sum / count as f64).powi(2);
    let (total, whole) = (cumulative[count - 1], variance(cumulative[count - 1], count));
    let cost = |sums: [f64; 2], own: usize| {
        let fraction = own as f64 / count as f64;
        fraction * (0.5 * (variance(sums, own) / whole).max(1e-4).ln() - fraction.ln())
    };
    let cut = |below: usize| {
        let (low, edge) = (cumulative[below - 1], (sorted[below - 1] + sorted[below]) / 2.0);
        let gain = -cost(low, below) - cost([total[0] - low[0], total[1] - low[1]], count - below);
        // Cutting a Gaussian in half loses 0.19, and trimming its tail loses nothing. Only the first leads anywhere.
        [gain + (below * (count - below)) as f64 / (count * count) as f64, edge]
    };
    let places = (MIN_POINTS..=count - MIN_POINTS).filter(|&below| sorted[below - 1] < sorted[below]);
    places.map(cut).max_by(|a, b| a[0].total_cmp(&b[0]))
}
