//! Priors and likelihoods against sums, quadrature and autodiff.

use std::sync::Arc;

use evia::random::Key;
use evia::stats::HALF_LOG_TAU;
use evia::tensor::{matrix, mean, to_points, values};
use evia_latent::density::{Bernoulli, Columns, Decoder, Gaussian, Levels, Likelihood, Observed, Prior, Slot};
use evia_latent::net::{Activation, Engine, Layer, Network, perceptron};
use proptest::prelude::*;

use crate::support::*;

fn likelihoods() -> [Arc<dyn Likelihood>; 5] {
    [
        Arc::new(Gaussian { scales: 0 }),
        Arc::new(Gaussian { scales: 3 }),
        Arc::new(Bernoulli { absolute_weight: 0.0 }),
        Arc::new(Bernoulli { absolute_weight: 0.5 }),
        Arc::new(Levels { channels: 3 }),
    ]
}

/// One cell, whose decoder passes its latent through.
fn one_cell(likelihood: impl Likelihood + 'static) -> Decoder {
    let identity = Network::new(vec![Layer::dense(1, 1, Activation::Identity)], vec![1.0, 0.0], Engine::Fused);
    Decoder::new(identity, Arc::new(likelihood))
}

fn densities(decoder: &Decoder, output: f32, points: &[f32]) -> Vec<f32> {
    let likelihood = decoder.given(&Observed::complete(matrix(points.to_vec(), 1)), 1);
    values(likelihood.log_likelihood(matrix(vec![output; points.len()], 1)).exp())
}

proptest! {
    #![proptest_config(property_cases(60))]

    #[test]
    fn fused_likelihoods_match_autodiff(
        kind in 0..5usize, pixels in 1..30usize, rows in 1..400usize, copies in 1..5usize, masked: bool, seed: u64,
    ) {
        let cells = 3 * pixels;
        let data = (normal(seed, rows, cells) * 0.5 + 0.5).clamp(0.0, 1.0);
        let mask = normal(seed ^ 1, rows, cells).greater_scalar(-0.5).float();
        let observed = if masked { Observed::masked(data, mask) } else { Observed::complete(data) };
        let [fused, plain] = [Engine::Fused, Engine::Burn].map(|engine| {
            let network = Network::random(perceptron(4, &[11], cells, Activation::Silu), 1.0, Key::new(seed), engine);
            let mut decoder = Decoder::new(network, likelihoods()[kind].clone());
            decoder.log_scales.iter_mut().zip([0.3, -0.4, 0.0]).for_each(|(scale, change)| *scale += change);
            let (z, shares) = (normal(seed ^ 2, rows * copies, 4), normal(seed ^ 3, rows * copies, 1));
            let likelihood = decoder.given(&observed, copies);
            let (found, (value, slope)) = (likelihood.gradients(z.clone(), shares), likelihood.evaluate(z));
            let [total, latents, value, slope] = [found.log_likelihood, found.latents, value, slope].map(values);
            [total, latents, found.weights, found.log_scales, value, slope]
        });
        for (fused, plain) in fused.iter().zip(&plain) {
            assert_close(fused, plain, 5e-4);
        }
    }
}

const SLOTS: [Slot; 4] = [Slot::Number, Slot::Levels(3), Slot::Levels(1), Slot::Number];

proptest! {
    #![proptest_config(property_cases(30))]

    #[test]
    fn fused_columns_match_autodiff(components in 1..4usize, rows in 1..100usize, copies in 1..4usize, seed: u64) {
        let numbers = values(normal(seed, rows, 3));
        let cells = numbers.chunks(3).flat_map(|it| [it[0], (it[1].abs() * 2.0).min(2.0).floor(), 0.0, it[2]]);
        let mask = normal(seed ^ 1, rows, 4).greater_scalar(-0.5).float();
        let observed = Observed::masked(matrix(cells.collect(), 4), mask);
        let [fused, plain] = [Engine::Fused, Engine::Burn].map(|engine| {
            let columns = Columns::new(&SLOTS, components, 0.3);
            let layers = perceptron(4, &[11], columns.outputs(), Activation::Silu);
            let decoder = Decoder::new(Network::random(layers, 1.0, Key::new(seed), engine), Arc::new(columns));
            let (z, shares) = (normal(seed ^ 2, rows * copies, 4), normal(seed ^ 3, rows * copies, 1));
            let found = decoder.given(&observed, copies).gradients(z, shares);
            [values(found.log_likelihood), values(found.latents), found.weights]
        });
        for (fused, plain) in fused.iter().zip(&plain) {
            assert_close(fused, plain, 5e-4);
        }
    }
}

#[test]
fn columns_integrate_to_one_and_have_the_stated_mean_and_draws() {
    let constant = |slot: Slot, outputs: &[f32]| {
        let layers = vec![Layer::dense(1, outputs.len(), Activation::Identity)];
        let network = Network::new(layers, [&vec![0.0; outputs.len()], outputs].concat(), Engine::Fused);
        Decoder::new(network, Arc::new(Columns::new(&[slot], 2, 0.1)))
    };
    let grid: Vec<f32> = (-800..800).map(|step| step as f32 * 0.01).collect();
    let number = (constant(Slot::Number, &[0.5, -0.5, -1.0, 2.0, -2.0, 0.0]), grid, 0.01);
    for (decoder, points, width) in [number, (constant(Slot::Levels(3), &[0.3, -1.0, 1.0]), vec![0.0, 1.0, 2.0], 1.0)] {
        let probabilities = densities(&decoder, 0.0, &points);
        let moment =
            |power: i32| probabilities.iter().zip(&points).map(|(it, x)| it * x.powi(power) * width).sum::<f32>();
        assert_close(&[moment(0), moment(1)], &[1.0, mean(decoder.mean(matrix(vec![0.0], 1)))], 1e-4);
        assert_close(&values(decoder.variance(matrix(vec![0.0], 1))), &[moment(2) - moment(1).powi(2)], 1e-3);
        let draws = decoder.draw(matrix(vec![0.0; 60_000], 1), &mut noise(0, 60_000));
        assert_close(&[mean(draws.clone()), mean(draws.square())], &[moment(1), moment(2)], 0.015);
    }
}

#[test]
fn levels_sum_to_one_and_have_the_stated_mean_and_draws() {
    let levels: Vec<f32> = (0..=255).map(|level| level as f32 / 255.0).collect();
    for (output, log_scale) in [(0.4, -2.0), (-0.3, -3.0), (1.1, -1.0), (0.7, -5.5)] {
        let decoder = Decoder { log_scales: vec![log_scale], ..one_cell(Levels { channels: 1 }) };
        let probabilities = densities(&decoder, output, &levels);
        let expected: f32 = probabilities.iter().zip(&levels).map(|(chance, level)| chance * level).sum();
        assert_close(&[probabilities.iter().sum()], &[1.0], 1e-4);
        assert_close(&values(decoder.mean(matrix(vec![output], 1))), &[expected], 2e-4);
        let variance: f32 =
            probabilities.iter().zip(&levels).map(|(chance, level)| chance * (level - expected).powi(2)).sum();
        let found = mean(decoder.variance(matrix(vec![output], 1)));
        assert!((found - variance).abs() < 0.1 * variance + 1e-5, "{found}, not {variance}");
        let draws = decoder.draw(matrix(vec![output; 40_000], 1), &mut noise(0, 40_000));
        assert_close(
            &[mean(draws.clone()), mean(draws.equal_scalar(0.0).float())],
            &[expected, probabilities[0]],
            6e-3,
        );
    }
}

#[test]
fn gaussian_integrates_to_one_and_bernoulli_sums_to_one() {
    let grid: Vec<f32> = (-400..400).map(|step| step as f32 * 0.01).collect();
    let area = densities(&one_cell(Gaussian { scales: 1 }), 0.3, &grid).iter().sum::<f32>() * 0.01;
    assert_close(&[area], &[1.0], 1e-4);
    let chance = 1.0 / (1.0 + (-0.8f32).exp());
    assert_close(
        &densities(&one_cell(Bernoulli { absolute_weight: 0.0 }), 0.8, &[0.0, 1.0]),
        &[1.0 - chance, chance],
        1e-6,
    );
}

#[test]
fn hybrid_cost_is_equation_31() {
    let (logit, x) = (-0.7f32, 0.9f32);
    let chance = 1.0 / (1.0 + (-logit).exp());
    let cost = -(x * chance.ln() + (1.0 - x) * (1.0 - chance).ln()) + 0.5 * (chance - x).abs();
    assert_close(&densities(&one_cell(Bernoulli { absolute_weight: 0.5 }), logit, &[x]), &[(-cost).exp()], 1e-6);
}

#[test]
fn priors_integrate_to_one_with_true_gradients_and_draws() {
    let axis = || (-120..120).map(|step| step as f32 * 0.05);
    let grid = matrix(axis().flat_map(|x| axis().flat_map(move |y| [x, y])).collect(), 2);
    // A ring of radius r and deviation s has the variance r^2 / 2 + s^2 along each axis.
    for (prior, variance) in [(Prior::Normal(2), 1.0), (Prior::ring(2, 10, 3.0, 0.35), 4.6225)] {
        assert_close(&[mean(prior.evaluate(grid.clone()).0.exp()) * 144.0], &[1.0], 1e-3);
        let slope = finite_differences(&[2.5, 1.1], 1e-2, |z| mean(prior.evaluate(matrix(z, 2)).0));
        assert_close(&values(prior.evaluate(matrix(vec![2.5, 1.1], 2)).1), &slope, 2e-3);
        assert_close(&moments(prior.draw(&mut noise(0, 50_000))), &[0.0, 0.0, variance, 0.0, variance], 0.015);
    }
}

#[test]
fn a_fitted_gaussian_has_the_density_and_the_draws_of_its_points() {
    // The deviations are 3, 1 and 0.5, along (0, 0.6, 0.8), (0, -0.8, 0.6) and (1, 0, 0).
    let stretch = matrix(vec![0.5, 0.0, 0.0, 0.0, 1.8, 2.4, 0.0, -0.8, 0.6], 3);
    let fitted =
        evia::stats::Gaussian::from_principal_axes(&to_points(noise(0, 50_000).normal(3).matmul(stretch) + 7.0), 1e-9);
    assert_close(
        &Vec::from_iter(fitted.covariance.root().0.column_iter().map(|axis| axis.norm() as f32)),
        &[3.0, 1.0, 0.5],
        0.02,
    );
    let (prior, point) = (Prior::Gaussian(fitted), [7.5, 8.8, 9.4]);
    let (log_density, slope) = prior.evaluate(matrix(point.to_vec(), 3));
    assert_close(&values(log_density), &[-1.0 - 1.5f32.ln() - 3.0 * HALF_LOG_TAU], 0.01);
    assert_close(&values(slope), &[-2.0, -0.2, -0.8 / 3.0], 0.03);
    let drawn = prior.draw(&mut noise(1, 50_000)).narrow(1, 1, 2) - 7.0;
    assert_close(&moments(drawn), &[0.0, 0.0, 3.88, 3.84, 6.12], 0.03);
}
