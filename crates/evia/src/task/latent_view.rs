//! The latent space projected on its first two principal components: the prior, the data's particles and the critic.

use evia_latent::{Critic, Key, Matrix, Noise, from_points, matrix, mean, mean_copies, repeat_rows, to_points, values};
use evia_stats::{principal_axes, quantile};

use crate::run::LatentView;
use crate::{Dataset, Ensemble, chunk_rows};

/// The rows whose latents choose the plane, and the draws from the prior.
const POINTS: usize = 512;
/// The side of the critic's grid.
const SIDE: usize = 32;
/// The draws of the other latents over which the critic is averaged at each grid point.
const DEPTH: usize = 16;

/// The first member's latent space. `shown` is any data with its rows in order, and `particles` are the first rows'.
pub(super) fn of(ensemble: Ensemble, shown: Option<(&dyn Dataset, &[usize])>, particles: Option<Matrix>) -> LatentView {
    let model = &ensemble.members[0];
    let (key, latents) = (Key::new(ensemble.config.seed).with("latent view"), model.encoder.latent);
    let prior = model.prior.draw(&mut Noise::new([key], POINTS));
    let identity = (0..2).flat_map(|axis| (0..latents).map(move |latent| f32::from(latent == axis)));
    let mut plane = matrix(identity.collect(), latents);
    let mut spreads = Vec::new();
    if let Some((data, rows)) = shown.filter(|(_, rows)| rows.len() > 1) {
        let rows = &rows[..rows.len().min(POINTS)];
        let encoded = rows.chunks(chunk_rows(data.width())).map(|rows| {
            let noise = &mut Noise::new(rows.iter().map(|&row| key.at(row)), 1);
            model.encoder.answer(&data.batch(0, rows), noise)
        });
        let (axes, variances) = principal_axes(&to_points(Matrix::cat(encoded.collect(), 0)));
        // A sample's widest axes are too wide and its narrowest too narrow, so the prior gets a sample as large.
        let (_, prior_variances) = principal_axes(&to_points(prior.clone().narrow(0, 0, rows.len())));
        let pairs = variances.into_iter().zip(prior_variances).take(rows.len() / 2);
        spreads = pairs.map(|(data, prior)| [data, prior].map(|variance| rounded(variance.sqrt() as f32))).collect();
        if latents > 2 {
            plane = from_points(&axes).narrow(0, 0, 2);
        }
    }
    let project = |z: Matrix| values(z.matmul(plane.clone().transpose())).into_iter().map(rounded).collect::<Vec<_>>();
    let particles = particles.map(project).unwrap_or_default();
    let drawn = project(prior.clone());
    let reach = |points: &[f32]| 1.15 * quantile(points.iter().map(|it| it.abs()).collect(), 0.995);
    let reach = reach(&drawn).max(reach(&particles));
    let critic = model.critic.as_ref().map(|critic| landscape(critic, &plane, prior, reach)).unwrap_or_default();
    let [prior, particles] = [drawn, particles].map(|points| points.as_chunks().0.to_vec());
    LatentView { reach, prior, particles, critic, spreads }
}

/// The critic on a grid. The other latents are drawn, since zeros would miss the shell that holds the prior's mass.
fn landscape(critic: &Critic, plane: &Matrix, prior: Matrix, reach: f32) -> Vec<f32> {
    let prior_mean = mean(critic.evaluate(prior.clone()).0);
    let others = prior.narrow(0, 0, DEPTH);
    let others = others.clone() - others.matmul(plane.clone().transpose()).matmul(plane.clone());
    let coordinate = |cell: usize| reach * ((2 * cell + 1) as f32 / SIDE as f32 - 1.0);
    let line = |row: usize| {
        let points = matrix((0..SIDE).flat_map(|column| [coordinate(column), -coordinate(row)]).collect(), 2);
        let z = repeat_rows(points.matmul(plane.clone()), DEPTH) + Matrix::cat(vec![others.clone(); SIDE], 0);
        values(mean_copies(critic.evaluate(z).0, DEPTH) - prior_mean)
    };
    (0..SIDE).flat_map(line).map(rounded).collect()
}

/// Rounds to four decimals, since no picture needs more.
fn rounded(value: f32) -> f32 {
    (value * 1e4).round() / 1e4
}

#[cfg(test)]
mod tests {
    use super::*;
    use evia_latent::divergence::Divergence;
    use evia_latent::net::{Activation, Engine, Network, perceptron};

    #[test]
    fn the_landscape_of_a_linear_critic_is_its_slope_along_the_plane() {
        let mut network = Network::random(perceptron(3, &[], 1, Activation::Silu), 1.0, Key::new(0), Engine::Fused);
        network.update(|weights| weights.copy_from_slice(&[2.0, 0.0, -1.0, 5.0]));
        let (critic, plane) = (Critic { network, divergence: Divergence::W1 }, matrix(vec![0., 0., 1., 1., 0., 0.], 3));
        let found = landscape(&critic, &plane, Noise::new([Key::new(1)], 20_000).normal(3), 32.0);
        // The top left corner is at (-31, 31), and the bottom left at (-31, -31).
        assert!((found[0] - 93.0).abs() < 0.1 && (found[SIDE * (SIDE - 1)] + 31.0).abs() < 0.1, "{found:?}");
    }
}
