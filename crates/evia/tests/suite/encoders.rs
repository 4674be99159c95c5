//! Flows, implicit posteriors, and the gradient that training gives an encoder.

use evia::bound::iwae;
use evia::config::Layout;
use evia::posterior::Importance;
use evia::random::Key;
use evia::tensor::{Matrix, doubles, matrix, mean, values};
use evia_latent::autoencoder::Autoencoder;
use evia_latent::density::Observed;
use evia_latent::encoder::{Family, Planar};
use evia_latent::method::{Estimator, Step, loss};
use evia_latent::net::{Adam, AdamSettings};

use crate::support::*;

fn planar(u: Matrix, w: Matrix, b: Matrix) -> Planar {
    Planar::new(u.unsqueeze(), w.unsqueeze(), b.unsqueeze())
}

#[test]
fn a_planar_layer_has_the_exact_value_and_determinant() {
    let flow = planar(matrix(vec![-2.0, 0.5], 2), matrix(vec![1.0, 0.5], 2), matrix(vec![0.1], 1));
    let (moved, log_determinant) = flow.apply(matrix(vec![0.3, -0.2], 2));
    assert_close(&[values(moved), values(log_determinant)].concat(), &[-0.0704974, 0.0517202, -1.46322], 1e-5);
}

#[test]
fn a_flows_determinant_matches_its_numerical_jacobian_at_any_weight() {
    for (norm, step) in [(0.0, 1e-2), (0.1, 1e-2), (10.0, 2e-4)] {
        let w = normal(0, 3, 2);
        let w = w.clone() / w.square().sum_dim(1).sqrt() * norm;
        let (flow, point) = (planar(normal(1, 3, 2) * 0.2, w, normal(2, 3, 1) * 0.3), [0.03, -0.02]);
        let [a, b] = [0, 1].map(|axis| finite_differences(&point, step, |z| values(flow.apply(matrix(z, 2)).0)[axis]));
        assert_close(&values(flow.apply(matrix(point.to_vec(), 2)).1), &[(a[0] * b[1] - a[1] * b[0]).ln()], 0.01);
    }
}

fn shaken(settings: &str, by: f32) -> Autoencoder {
    let layout = Layout::Image([1, 1, 3]);
    let mut model =
        autoencoder(&config(&layout, None, &format!("latent=2 hidden=4 {settings}")), &layout, Key::new(1)).unwrap();
    model.encoder.network.update(|weights| weights.iter_mut().for_each(|weight| *weight *= by));
    model
}

#[test]
fn a_flows_density_integrates_to_one() {
    let (model, draws) = (shaken("method=vae encoder=flow", 1.5), 200_000);
    let encoded = model.encoder.encode(&Observed::complete(normal(0, 1, 3)));
    let (drawn, inside) = (encoded.draw(draws, &mut noise(0, draws)), encoded.mean_field());
    // Under q, any narrower density over q's has a mean of 1.
    let inside = evia_latent::encoder::MeanField { log_sd: inside.log_sd - 1.0, ..inside };
    assert_close(&[mean((inside.log_density(inside.offset(drawn.z)) - drawn.log_density).exp())], &[1.0], 0.02);
}

#[test]
fn adaptive_contrast_learns_an_implicit_density() {
    let (mut model, observed) = (shaken("method=avb critic_hidden=32", 1.0), Observed::complete(normal(0, 1, 3)));
    // The warp adds 1.5 times the first noise to the second, as silu(a) - silu(-a) = a. The contrast is diagonal.
    let Family::Implicit(implicit) = &mut model.encoder.family else { panic!("avb is implicit") };
    implicit.warp.update(|weights| {
        weights.fill(0.0);
        let second = 35 * 64;
        (weights[0], weights[1], weights[second + 1], weights[second + 3]) = (1.0, -1.0, 1.5, -1.5);
    });
    let mut adam = Adam::new(implicit.ratio.network.weight_count());
    for step in 0..600 {
        let (gradient, _) = model.encoder.encode(&observed).ratio_gradient(256, &mut noise(step, 256)).unwrap();
        let Family::Implicit(implicit) = &mut model.encoder.family else { panic!("avb is implicit") };
        let settings =
            AdamSettings { rate: 0.02 * (1.0 - step as f32 / 600.0), betas: [0.9, 0.99], weight_decay: 0.0, clip: 0.0 };
        assert!(implicit.ratio.network.update(|weights| adam.step(weights, &gradient, settings)));
    }
    // A shear keeps the entropy. The contrast alone would be out by log(1 + 1.5^2) / 2, which is 0.59.
    let encoded = model.encoder.encode(&observed);
    let entropy = -mean(encoded.base.repeated(20_000).log_density(normal(9, 20_000, 2)));
    assert_near(f64::from(-mean(encoded.draw(20_000, &mut noise(9, 20_000)).log_density)), entropy.into(), 0.08);
}

fn encoder_gradient(model: &Autoencoder, step: &Step) -> Vec<f32> {
    let (encoder, estimator) =
        (model.encoder.tracked(), &mut Estimator::new(&step.config.method.bound, step.rows.len()));
    let found = loss(model, &encoder.encode(step.observed), estimator, 1.0, step);
    encoder.network.gradient(&mut found.encoder.sum().backward())
}

#[test]
fn the_iwae_gradient_is_that_of_the_rows_bounds() {
    for encoder in ["gaussian", "flow"] {
        let settings = format!("method=iwae encoder={encoder} flow_layers=2 doubly_reparameterised=false");
        let (model, observed) = (shaken(&settings, 1.0), &Observed::complete(normal(0, 3, 3) * 0.5));
        let config = &config(&Layout::Image([1, 1, 3]), None, &settings);
        let step =
            Step { config: config.for_step(), index: 0, warming: false, rows: &[0, 1, 2], observed, key: Key::new(0) };
        let bound = |weights: Vec<f32>| {
            let mut encoder = model.encoder.clone();
            encoder.network.update(|own| own.copy_from_slice(&weights));
            let drawn = Importance::new(encoder.encode(observed).draw(5, &mut step.noise("bound", 5)), &model.prior, 5);
            let log_weights = doubles(model.decoder.given(observed, 5).log_likelihood(drawn.z) + drawn.log_ratio);
            -log_weights.chunks(5).map(|row| iwae(row, 5)).sum::<f64>() as f32 / 3.0
        };
        let weights = model.encoder.network.clone().update(|weights| weights.to_vec());
        assert_close(&encoder_gradient(&model, &step), &finite_differences(&weights, 1e-2, bound), 2e-3);
    }
}

#[test]
fn training_follows_clbo_and_not_iwae() {
    let settings = "latent=1 hidden=[] method=glbo estimator=groups groups=64 bound_draws=1 bound_temperature=2";
    let (config, rows) = (&config(&Layout::Image([1; 3]), None, settings), &Vec::from_iter(0..4000));
    let mut model = linear_model(config, 1, &[1.0, 0.0], 1.0);
    // q = N(0, 0.8), through the soft bound on the log deviation.
    let squashed = (0.5 * 0.8f32.ln() + 1.0) / 8.0;
    model.encoder.network.update(|weights| weights.copy_from_slice(&[0.0, 0.0, 0.0, 8.0 * squashed.atanh()]));
    let observed = &Observed::complete(matrix(vec![1.0; rows.len()], 1));
    let found = encoder_gradient(
        &model,
        &Step { config: config.for_step(), index: 0, warming: false, rows, observed, key: Key::new(0) },
    );
    assert_close(&[-found[2], -found[3] / (1.0 - squashed * squashed)], &[0.384615, -0.112426], 0.012);
}
