//! The Gibbs posterior of a linear operator and a linear critic, which is Gaussian.

use std::sync::Arc;

use evia::posterior::{Gibbs, GibbsWeights};
use evia::sampler::{Langevin, LogDensity, Mala, Sampler};
use evia::stats::HALF_LOG_TAU;
use evia::tensor::{Matrix, log_sum_exp, matrix, mean, repeat_rows, values};
use evia_latent::density::{Decoder, Gaussian, Observed, Prior};
use evia_latent::divergence::{Critic, Divergence};
use evia_latent::net::{Activation, Engine, Layer, Network};

use crate::support::*;

const OPERATOR: [[f32; 2]; 3] = [[1.0, 0.5], [-0.5, 1.0], [0.25, 0.75]];
const X: [f32; 3] = [1.0, -0.5, 0.25];
const ANCHOR: [f32; 2] = [0.2, -0.1];
const SLOPE: [f32; 2] = [0.3, -0.4];
const WEIGHTS: GibbsWeights =
    GibbsWeights { critic_weight: 1.0, prior_weight: 0.0, cost_weight: 4.0, tether: 2.0, temperature: 1.0 };
const CHAINS: usize = 40_000;

fn linear(weights: Vec<f32>, outputs: usize) -> Network {
    Network::new(
        vec![Layer::dense(2, outputs, Activation::Identity)],
        [weights, vec![0.0; outputs]].concat(),
        Engine::Fused,
    )
}

fn decoder() -> Decoder {
    let weights = (0..2).flat_map(|input| OPERATOR.map(|row| row[input])).collect();
    Decoder::new(linear(weights, 3), Arc::new(Gaussian { scales: 0 }))
}

fn with_target<T>(weights: GibbsWeights, observed: &Observed, chains: usize, work: impl FnOnce(&Gibbs) -> T) -> T {
    let (decoder, critic) = (decoder(), Critic { network: linear(SLOPE.to_vec(), 1), divergence: Divergence::W1 });
    let (likelihood, anchor) = (&decoder.given(observed, chains), repeat_rows(matrix(ANCHOR.to_vec(), 2), chains));
    work(&Gibbs {
        likelihood: Some(likelihood),
        prior: Some(&Prior::Normal(2)),
        critic: Some(&critic),
        anchor,
        weights,
    })
}

fn complete() -> Observed {
    Observed::complete(matrix(X.to_vec(), 3))
}

fn draws(sampler: &dyn Sampler, weights: GibbsWeights, observed: &Observed, step_size: f32, steps: usize) -> Matrix {
    with_target(weights, observed, CHAINS, |target| {
        let (noise, step_size) = (&mut noise(0, CHAINS), matrix(vec![step_size; CHAINS], 1));
        let start = target.at(target.anchor.clone());
        (0..steps).fold(start, |state, _| sampler.step(state, target, step_size.clone(), noise).0).position
    })
}

/// The mean and covariance, given the first `known` cells.
fn closed_form(weights: GibbsWeights, known: usize) -> [f32; 5] {
    let GibbsWeights { critic_weight, prior_weight, cost_weight, tether, temperature } = weights;
    let [critic, prior, cost, tether, temperature] =
        [critic_weight, prior_weight, cost_weight, tether, temperature].map(|it| it as f32);
    let sum = |term: &dyn Fn(usize) -> f32| cost * (0..known).map(term).sum::<f32>();
    let precision = |i: usize, j: usize| {
        sum(&|k| OPERATOR[k][i] * OPERATOR[k][j]) / temperature + if i == j { tether + prior } else { 0.0 }
    };
    let h = [0, 1].map(|i| (critic * SLOPE[i] + sum(&|k| OPERATOR[k][i] * X[k])) / temperature + tether * ANCHOR[i]);
    let determinant = precision(0, 0) * precision(1, 1) - precision(0, 1).powi(2);
    let [a, b, c] = [precision(1, 1), -precision(0, 1), precision(0, 0)].map(|entry| entry / determinant);
    [a * h[0] + b * h[1], b * h[0] + c * h[1], a, b, c]
}

#[test]
fn mala_draws_the_gibbs_posterior_at_each_temperature() {
    let published = [
        (1.0, [0.825940, -0.0507519, 0.139098, -0.0112782, 0.109023]),
        (0.5, [0.926471, -0.0539216, 0.0808824, -0.00735294, 0.0612745]),
    ];
    for (temperature, expected) in published {
        let weights = GibbsWeights { temperature, ..WEIGHTS };
        assert_close(&closed_form(weights, 3), &expected, 1e-5);
        let found = moments(draws(&Mala, weights, &complete(), 0.07 * temperature as f32, 40));
        assert_close(&found[..2], &expected[..2], 6e-3);
        assert_close(&found[2..], &expected[2..], 3e-3);
    }
}

#[test]
fn quadrature_of_the_target_gives_the_potential() {
    let axis = || (-100..100).map(|step| step as f32 * 0.04);
    let grid = matrix(axis().flat_map(|x| axis().flat_map(move |y| [x, y])).collect(), 2);
    for (temperature, potential) in [(1.0, -0.482359), (0.5, -0.807457)] {
        let state = with_target(GibbsWeights { temperature, ..WEIGHTS }, &complete(), 40_000, |it| it.at(grid.clone()));
        // Eq. 14 has the bare squared cost, and the likelihood adds its normaliser.
        let constant = 2.0 * 0.04f32.ln() + 3.0 * HALF_LOG_TAU * (WEIGHTS.cost_weight / temperature) as f32;
        assert_close(&[mean(log_sum_exp(state.log_density.transpose())) + constant], &[potential], 1e-4);
    }
}

#[test]
fn particles_give_the_losses_of_equations_17_and_18() {
    let z = draws(&Mala, WEIGHTS, &complete(), 0.07, 40);
    let encoder = mean((z.clone() - matrix(ANCHOR.to_vec(), 2)).square().sum_dim(1));
    let decoder = mean((decoder().mean(z) - matrix(X.to_vec(), 3)).square().sum_dim(1));
    assert_close(&[encoder, decoder], &[0.642346, 0.423686], 8e-3);
}

#[test]
fn each_term_has_its_own_weight_and_hidden_cells_have_none() {
    let weights =
        GibbsWeights { critic_weight: 2.0, prior_weight: 1.5, cost_weight: 3.0, tether: 0.5, temperature: 0.8 };
    let observed = Observed::masked(matrix(vec![X[0], X[1], f32::NAN], 3), matrix(vec![1.0, 1.0, 0.0], 3));
    assert_close(&moments(draws(&Mala, weights, &observed, 0.1, 40)), &closed_form(weights, 2), 6e-3);
}

#[test]
fn unadjusted_langevin_has_its_known_bias_and_limit() {
    let found = moments(draws(&Langevin, WEIGHTS, &complete(), 0.1, 40));
    assert_close(&found, &[0.825940, -0.0507519, 0.217852, -0.00578369, 0.202429], 6e-3);
    // It is stable only below a step of 0.210526.
    assert!(moments(draws(&Langevin, WEIGHTS, &complete(), 0.205, 100))[4] < 10.0);
    assert!(moments(draws(&Langevin, WEIGHTS, &complete(), 0.22, 100))[4] > 1e4);
}

#[test]
fn the_posterior_collapses_to_the_utilitys_maximum_as_the_temperature_falls() {
    // The single point of WAE maximises the utility alone, whatever the anchor and the prior.
    let best = closed_form(GibbsWeights { tether: 0.0, ..WEIGHTS }, 3);
    for temperature in [1e-1, 1e-2, 1e-3] {
        let weights = GibbsWeights { temperature, prior_weight: 1.0, ..WEIGHTS };
        let z = draws(&Mala, weights, &complete(), 0.1 * temperature as f32, 60);
        let distances = values((z - matrix(best[..2].to_vec(), 2)).square().sum_dim(1));
        let spread = distances.iter().sum::<f32>() / CHAINS as f32;
        assert_close(&[spread / temperature as f32], &[best[2] + best[4]], 0.02 + temperature as f32 / 2.0);
    }
}
