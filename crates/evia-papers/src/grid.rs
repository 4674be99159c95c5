//! 2-D histograms, and measures of how well latents match a prior.

use evia::inverse::Mixture;
use evia_latent::{LogDensity, Matrix, Prior, doubles, from_points, matrix, to_points, values};

use super::subplots::Marks;

/// The most points that are drawn in one scatter plot.
const MAX_POINTS: usize = 400;

/// Square cells with this `side`, out to `limits` either side of zero. One more cell, the last, holds all beyond.
#[derive(Clone, Copy)]
pub struct Grid {
    pub limits: [f32; 2],
    pub side: f32,
}

impl Grid {
    fn counts(self) -> [usize; 2] {
        self.limits.map(|limit| (2.0 * limit / self.side).round() as usize)
    }

    fn cell(self, point: &[f32]) -> usize {
        let [columns, rows] = self.counts();
        let at = |axis: usize| ((point[axis] + self.limits[axis]) / self.side) as usize;
        let is_inside = (0..2).all(|axis| point[axis].abs() < self.limits[axis]);
        if is_inside { at(1).min(rows - 1) * columns + at(0).min(columns - 1) } else { rows * columns }
    }

    fn weighted_histogram(self, points: Matrix, weights: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut masses = vec![0.0; self.counts().iter().product::<usize>() + 1];
        values(points).chunks(2).zip(weights).for_each(|(point, weight)| masses[self.cell(point)] += weight);
        normalised(masses)
    }

    /// The fraction of the points in each cell.
    pub fn histogram(self, points: Matrix) -> Vec<f64> {
        self.weighted_histogram(points, std::iter::repeat(1.0))
    }

    /// A density's probability in each cell, by the midpoint rule on a finer grid that is 1.5 times as wide.
    pub fn integrate(self, density: &dyn LogDensity) -> Vec<f64> {
        let fine = Self { limits: self.limits.map(|limit| 1.5 * limit), side: self.side / 4.0 };
        let axis =
            |axis: usize| (0..fine.counts()[axis]).map(move |at| (at as f32 + 0.5) * fine.side - fine.limits[axis]);
        let points = matrix(axis(1).flat_map(|y| axis(0).flat_map(move |x| [x, y])).collect(), 2);
        let logs = doubles(density.at(points.clone()).log_density);
        let peak = logs.iter().copied().fold(f64::MIN, f64::max);
        self.weighted_histogram(points, logs.iter().map(|log| (log - peak).exp()))
    }

    /// A density's probability in each cell, as rows for a subplot.
    pub fn shade(self, density: &dyn LogDensity) -> Vec<Vec<f64>> {
        self.integrate(density).chunks_exact(self.counts()[0]).map(<[f64]>::to_vec).collect()
    }

    /// A histogram's left and right halves, each normalised.
    pub fn halves(self, masses: &[f64]) -> [Vec<f64>; 2] {
        let columns = self.counts()[0];
        let rows = masses.chunks_exact(columns);
        let half = |first: usize| rows.clone().flat_map(|row| &row[first..][..columns / 2]).copied().collect();
        [0, columns / 2].map(half).map(normalised)
    }
}

fn normalised(masses: Vec<f64>) -> Vec<f64> {
    let total = masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    masses.into_iter().map(|mass| mass / total).collect()
}

/// KL(target || model), with a thousandth of each spread evenly so that an empty cell is not infinitely wrong.
pub fn kl(target: &[f64], model: &[f64]) -> f64 {
    let smooth = |mass: &f64| 0.999 * mass + 0.001 / target.len() as f64;
    target.iter().map(smooth).zip(model.iter().map(smooth)).map(|(p, q)| p * (p / q).ln()).sum()
}

/// An evenly spaced subset of the points, as marks of this `kind`.
pub fn scatter(kind: usize, points: Matrix) -> Marks {
    let stride = points.dims()[0].div_ceil(MAX_POINTS);
    Marks { kind, points: values(points).chunks(2).step_by(stride).flatten().copied().collect(), is_path: false }
}

/// How many of a mixture's modes hold at least half of their weight in `latents` within three standard deviations, and
/// the percentage of the latents that all modes hold.
pub fn alignment(prior: &Prior, latents: &Matrix) -> [f64; 2] {
    let Prior::Mixture(Mixture { components }) = prior else { return [f64::NAN; 2] };
    let points = &to_points(latents.clone());
    let squares = components.iter().map(|(_, mode)| from_points(&mode.whiten(points)).square().sum_dim(1));
    let squares = Matrix::cat(squares.collect(), 1);
    // Neighbouring modes overlap, so a point counts for its nearest alone.
    let masses = doubles(squares.clone().lower_equal(squares.min_dim(1).clamp_max(9.0)).float().mean_dim(0));
    let covered = masses.iter().zip(components).filter(|(mass, (weight, _))| **mass > weight / 2.0).count();
    [covered as f64, 100.0 * masses.iter().sum::<f64>()]
}
