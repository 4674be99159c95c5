//! How like real images some samples are, in some features of both.

use evia::stats::mean_and_covariance;
use evia_latent::{Matrix, squared_distances, to_points, values};
use nalgebra::{DMatrix, DVector};

/// The neighbour whose distance is a point's reach (Kynkäänniemi et al., 2019).
const NEIGHBOUR: usize = 3;

fn gaussian(features: &Matrix) -> (DVector<f64>, DMatrix<f64>) {
    let ((mean, covariance), rows) = (mean_and_covariance(&to_points(features.clone())), features.dims()[0] as f64);
    (mean, covariance * (rows / (rows - 1.0)))
}

/// The squared Wasserstein-2 distance between the Gaussians that fit each set.
pub fn frechet(real: &Matrix, drawn: &Matrix) -> f64 {
    let ((mean, spread), (other_mean, other_spread)) = (gaussian(real), gaussian(drawn));
    let eigen = spread.clone().symmetric_eigen();
    let root = &eigen.eigenvectors * DMatrix::from_diagonal(&eigen.eigenvalues.map(|it| it.max(0.0).sqrt()));
    let shared = (root.transpose() * &other_spread * root).symmetric_eigenvalues().map(|it| it.max(0.0).sqrt()).sum();
    (mean - other_mean).norm_squared() + spread.trace() + other_spread.trace() - 2.0 * shared
}

/// The squared reach of each point of a set.
fn reaches(set: &Matrix) -> Vec<f32> {
    let size = set.dims()[0];
    let reach = |row: &mut [f32]| *row.select_nth_unstable_by(NEIGHBOUR.min(size - 1), f32::total_cmp).1;
    values(squared_distances(set, set)).chunks_mut(size).map(reach).collect()
}

/// The share of real points that have a drawn one within their own reach: coverage (Naeem et al., 2020). Unlike recall,
/// it does not vanish for samples that lie on a thin surface.
pub fn coverage(real: &Matrix, drawn: &Matrix) -> f64 {
    let (distances, reaches) = (values(squared_distances(real, drawn)), reaches(real));
    let rows = distances.chunks(drawn.dims()[0]).zip(&reaches);
    rows.filter(|(row, reach)| row.iter().any(|distance| distance <= reach)).count() as f64 / reaches.len() as f64
}

/// The share of `points` within the reach of some point of `set`: precision if the set is real, and otherwise recall.
pub fn covered(points: &Matrix, set: &Matrix) -> f64 {
    let (size, reaches) = (set.dims()[0], reaches(set));
    let is_covered = |row: &&[f32]| row.iter().zip(&reaches).any(|(distance, reach)| distance <= reach);
    values(squared_distances(points, set)).chunks(size).filter(is_covered).count() as f64 / points.dims()[0] as f64
}

#[cfg(test)]
mod tests {
    use evia::random::{Key, Noise};
    use evia_latent::matrix;

    use super::*;

    #[test]
    fn the_distance_of_a_shifted_and_stretched_copy_is_known() {
        let real = Noise::new([Key::new(0)], 40_000).normal(2);
        let drawn = real.clone() * matrix(vec![3.0, 1.0], 2) + matrix(vec![0.0, 1.5], 2);
        assert!((frechet(&real, &drawn) - (4.0 + 2.25)).abs() < 0.1 && frechet(&real, &real).abs() < 1e-6);
    }

    #[test]
    fn dropping_a_mode_costs_recall_and_not_precision() {
        let line = |start: f32, count: u8| (0..count).map(move |at| start + f32::from(at));
        let (real, drawn) =
            (matrix(line(0.0, 20).chain(line(100.0, 60)).collect(), 1), matrix(line(0.5, 20).collect(), 1));
        assert_eq!([covered(&drawn, &real), covered(&real, &drawn), coverage(&real, &drawn)], [1.0, 0.25, 0.25]);
    }
}
