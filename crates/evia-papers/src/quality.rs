//! Metrics of sample quality, which compare the features of generated and real images.

use evia::stats::mean_and_covariance;
use evia_latent::{Matrix, squared_distances, to_points, values};
use nalgebra::{DMatrix, DVector};

/// A point's radius is the distance to its k-th nearest neighbour, for this k (Kynkäänniemi et al., 2019).
const NEIGHBOUR: usize = 3;

/// The Fréchet distance, precision, recall and coverage of generated points.
pub fn metrics(real: &Matrix, generated: &Matrix) -> [f64; 4] {
    [frechet(real, generated), covered(generated, real), covered(real, generated), coverage(real, generated)]
}

fn gaussian(features: &Matrix) -> (DVector<f64>, DMatrix<f64>) {
    let ((mean, covariance), rows) = (mean_and_covariance(&to_points(features.clone())), features.dims()[0] as f64);
    (mean, covariance * (rows / (rows - 1.0)))
}

/// The Fréchet distance: the squared Wasserstein-2 distance between Gaussians fitted to the two sets.
pub fn frechet(real: &Matrix, generated: &Matrix) -> f64 {
    let ((mean, covariance), (other_mean, other_covariance)) = (gaussian(real), gaussian(generated));
    let eigen = covariance.clone().symmetric_eigen();
    let sqrt = |eigenvalue: f64| eigenvalue.max(0.0).sqrt();
    let root = &eigen.eigenvectors * DMatrix::from_diagonal(&eigen.eigenvalues.map(sqrt));
    let cross_term = (root.transpose() * &other_covariance * root).symmetric_eigenvalues().map(sqrt).sum();
    (mean - other_mean).norm_squared() + covariance.trace() + other_covariance.trace() - 2.0 * cross_term
}

/// The squared radius of each point of a set.
fn radii(set: &Matrix) -> Vec<f32> {
    let size = set.dims()[0];
    let radius = |row: &mut [f32]| *row.select_nth_unstable_by(NEIGHBOUR.min(size - 1), f32::total_cmp).1;
    values(squared_distances(set, set)).chunks_mut(size).map(radius).collect()
}

/// Coverage (Naeem et al., 2020): the fraction of real points with a generated one within their radius. Unlike recall,
/// it does not vanish for samples that lie on a thin manifold.
fn coverage(real: &Matrix, generated: &Matrix) -> f64 {
    let (distances, radii) = (values(squared_distances(real, generated)), radii(real));
    let rows = distances.chunks(generated.dims()[0]).zip(&radii);
    rows.filter(|(row, radius)| row.iter().any(|distance| distance <= radius)).count() as f64 / radii.len() as f64
}

/// The fraction of `points` within the radius of some point of `set`: precision if the set is real, otherwise recall.
fn covered(points: &Matrix, set: &Matrix) -> f64 {
    let (size, radii) = (set.dims()[0], radii(set));
    let is_covered = |row: &&[f32]| row.iter().zip(&radii).any(|(distance, radius)| distance <= radius);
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
        let generated = real.clone() * matrix(vec![3.0, 1.0], 2) + matrix(vec![0.0, 1.5], 2);
        assert!((frechet(&real, &generated) - (4.0 + 2.25)).abs() < 0.1 && frechet(&real, &real).abs() < 1e-6);
    }

    #[test]
    fn dropping_a_mode_costs_recall_and_not_precision() {
        let line = |start: f32, count: u8| (0..count).map(move |at| start + f32::from(at));
        let real = &matrix(line(0.0, 20).chain(line(100.0, 60)).collect(), 1);
        let generated = &matrix(line(0.5, 20).collect(), 1);
        assert_eq!([covered(generated, real), covered(real, generated), coverage(real, generated)], [1.0, 0.25, 0.25]);
    }
}
