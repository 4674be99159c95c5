//! The Bayesian network against Bayesian linear regression and finite differences.

use evia::bound::{Objective, iwae};
use evia::config::Overrides;
use evia::random::Key;
use evia::tensor::{Matrix, matrix, values};
use evia_latent::net::WeightLimit;
use evia_latent::regression::{BayesianNetwork, Examples, Learner, Predictive, RegressionSettings};

use crate::support::*;

fn settings(settings: &str) -> RegressionSettings {
    let mut overrides = Overrides::default();
    settings.split_whitespace().for_each(|setting| overrides.assign(setting).unwrap());
    overrides.for_regression(100).unwrap()
}

fn parameters(network: &mut BayesianNetwork) -> Vec<f32> {
    let mut all = Vec::new();
    network.visit(&mut |_, _, values| all.extend(&*values));
    all
}

#[test]
fn without_hidden_units_it_finds_the_conjugate_posterior() {
    let inputs: Vec<f32> = (0..40).map(|row| (row as f32 - 19.5) / 20.0).collect();
    let targets = values(matrix(inputs.clone(), 1) * 1.5 + 0.5 + normal(0, 40, 1) * 0.6);
    let (examples, config) =
        (Examples { inputs, targets }, settings("hidden=[] method=vae bound_draws=8 steps=4000 batch_size=20"));
    let mut learner = Learner::new(&examples, &config).unwrap();
    (0..config.optimiser.steps).for_each(|step| learner.learn(step).unwrap());

    // Centred inputs make the slope and the intercept independent.
    let sum =
        |of: fn(f32, f32) -> f32| examples.inputs.iter().zip(&examples.targets).map(|(&x, &y)| of(x, y)).sum::<f32>();
    let variance = learner.network.noise().powi(2);
    let precisions = [1.0 + sum(|x, _| x * x) / variance, 1.0 + 40.0 / variance];
    let means = [sum(|x, y| x * y) / variance / precisions[0], sum(|_, y| y) / variance / precisions[1]];
    assert_close(&parameters(&mut learner.network)[..4], &[means, precisions.map(|it| -0.5 * it.ln())].concat(), 0.02);
    assert_close(&[learner.network.noise()], &[0.6], 0.15);
}

#[test]
fn the_gradient_is_that_of_the_bound() {
    let batch = Examples { inputs: values(normal(0, 37, 2)), targets: values(normal(1, 37, 1)) };
    let start = values(normal(2, 1, 27) * 0.2 + matrix([vec![0.3; 13], vec![-3.0; 13], vec![0.5]].concat(), 27));
    let evaluate = |mut point: &[f32]| {
        let (mut network, mut bound) = (BayesianNetwork::new(2, &settings("hidden=3"), WeightLimit::ANY).unwrap(), 0.0);
        network.visit(&mut |_, _, values| values.copy_from_slice(point.split_off(..values.len()).unwrap()));
        let gradient = network.gradient(&batch, 50, (4, Key::new(0)), |log_weights| {
            bound = iwae(log_weights, 4) as f32;
            Objective::Renyi(1.0).factors(log_weights, 4).iter().map(|it| it.coefficient).collect()
        });
        (bound, gradient)
    };
    assert_close(&evaluate(&start).1, &finite_differences(&start, 2e-3, |point| evaluate(&point).0), 5e-3);
}

#[test]
fn a_prediction_averages_densities_and_not_their_logs() {
    let two = Predictive { centres: vec![-10.0, 10.0], noise: 1.0 };
    assert_near(two.log_density(10.0), (0.5 / std::f64::consts::TAU.sqrt()).ln(), 1e-6);
    assert_near(two.sd(), 101f64.sqrt(), 1e-9);
    assert_near(two.quantile(0.95), 11.281552, 1e-3);
}

#[test]
fn unknown_inputs_are_drawn_given_the_known() {
    let first = normal(0, 5000, 1);
    let inputs = Matrix::cat(vec![first.clone() * 0.8 + normal(1, 5000, 1) * 0.6, first, normal(2, 5000, 1)], 1);
    let drawn = Examples { inputs: values(inputs), targets: vec![0.0; 5000] }.input_distribution().complete(
        &[f32::NAN, 2.0, f32::NAN],
        20_000,
        &mut Key::new(0).generator(),
    );
    let unknown = drawn.chunks(3).inspect(|row| assert_eq!(row[1], 2.0)).flat_map(|row| [row[0], row[2]]);
    assert_close(&moments(matrix(unknown.collect(), 2)), &[1.6, 0.0, 0.36, 0.0, 1.0], 0.04);
}
