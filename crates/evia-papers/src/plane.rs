//! Distributions in a plane, counted in square cells.

use evia::inverse::Mixture;
use evia_latent::{LogDensity, Matrix, Prior, doubles, from_points, matrix, to_points, values};

use super::panels::Marks;

/// The most points that are drawn in one cloud.
const DRAWN: usize = 400;

/// Cells of one `side`, out to `reach` either side of zero. One more cell, the last, holds all that lies beyond.
#[derive(Clone, Copy)]
pub struct Plane {
    pub reach: [f32; 2],
    pub side: f32,
}

impl Plane {
    fn counts(self) -> [usize; 2] {
        self.reach.map(|reach| (2.0 * reach / self.side).round() as usize)
    }

    fn cell(self, point: &[f32]) -> usize {
        let ([columns, rows], at) =
            (self.counts(), |axis: usize| ((point[axis] + self.reach[axis]) / self.side) as usize);
        let is_inside = (0..2).all(|axis| point[axis].abs() < self.reach[axis]);
        if is_inside { at(1).min(rows - 1) * columns + at(0).min(columns - 1) } else { rows * columns }
    }

    fn shares(self, points: Matrix, weights: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut shares = vec![0.0; self.counts().iter().product::<usize>() + 1];
        values(points).chunks(2).zip(weights).for_each(|(point, weight)| shares[self.cell(point)] += weight);
        normalised(shares)
    }

    /// The share of some points in each cell.
    pub fn histogram(self, points: Matrix) -> Vec<f64> {
        self.shares(points, std::iter::repeat(1.0))
    }

    /// The same for a density, by the midpoint rule on a finer grid that reaches half as far again.
    pub fn integrate(self, density: &dyn LogDensity) -> Vec<f64> {
        let fine = Self { reach: self.reach.map(|reach| 1.5 * reach), side: self.side / 4.0 };
        let axis =
            |axis: usize| (0..fine.counts()[axis]).map(move |at| (at as f32 + 0.5) * fine.side - fine.reach[axis]);
        let points = matrix(axis(1).flat_map(|y| axis(0).flat_map(move |x| [x, y])).collect(), 2);
        let logs = doubles(density.at(points.clone()).log_density);
        let peak = logs.iter().copied().fold(f64::MIN, f64::max);
        self.shares(points, logs.iter().map(|log| (log - peak).exp()))
    }

    /// A density, as a panel's shade.
    pub fn shade(self, density: &dyn LogDensity) -> Vec<Vec<f64>> {
        self.integrate(density).chunks_exact(self.counts()[0]).map(<[f64]>::to_vec).collect()
    }

    /// The shares among the cells left of zero, and among those right of it.
    pub fn halves(self, shares: &[f64]) -> [Vec<f64>; 2] {
        let columns = self.counts()[0];
        let rows = shares.chunks_exact(columns);
        [0, columns / 2]
            .map(|first| normalised(rows.clone().flat_map(|it| &it[first..][..columns / 2]).copied().collect()))
    }
}

fn normalised(shares: Vec<f64>) -> Vec<f64> {
    let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    shares.into_iter().map(|share| share / total).collect()
}

/// KL(target || model), with a thousandth of each spread evenly so that an empty cell is not infinitely wrong.
pub fn kl(target: &[f64], model: &[f64]) -> f64 {
    let smooth = |share: &f64| 0.999 * share + 0.001 / target.len() as f64;
    target.iter().map(smooth).zip(model.iter().map(smooth)).map(|(p, q)| p * (p / q).ln()).sum()
}

/// Evenly spaced ones of some points, as marks of this `kind`.
pub fn cloud(kind: usize, points: Matrix) -> Marks {
    let stride = points.dims()[0].div_ceil(DRAWN);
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
    let shares = doubles(squares.clone().lower_equal(squares.min_dim(1).clamp_max(9.0)).float().mean_dim(0));
    let covered = shares.iter().zip(components).filter(|(share, (weight, _))| **share > weight / 2.0).count();
    [covered as f64, 100.0 * shares.iter().sum::<f64>()]
}
