//! Where to cut a mixture's Gaussians in two.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::regularise::{FEWEST, Responsibilities};
use crate::mean_and_covariance;

/// The most points on which a cut is chosen.
const SEARCHED: usize = 2000;

/// Cuts in two the `count` Gaussians that gain most by it.
pub(super) fn divide(points: &DMatrix<f64>, mut shares: Responsibilities, count: usize) -> Responsibilities {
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
    let (_, covariance) = mean_and_covariance(&own);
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
