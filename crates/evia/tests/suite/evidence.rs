//! Evidence against probabilistic PCA's closed form, and against quadrature.

use evia::bound::{chi_squared, clbo, elbo, log_mean_exp};
use evia::config::{Config, Layout};
use evia::posterior::{Evidence, Importance, evidence};
use evia::random::Key;
use evia::tensor::{doubles, matrix, repeat_rows};
use evia_latent::autoencoder::Autoencoder;
use evia_latent::density::Observed;
use evia_latent::encoder::MeanField;

use crate::support::*;

const X: [f32; 3] = [1.0, -0.5, 0.25];
const TRUTH: f64 = -3.07035;

fn settings(extra: &str) -> Config {
    config(&Layout::Image([1, 1, 3]), None, &format!("latent=2 hidden=[] {extra}"))
}

fn pca() -> Autoencoder {
    linear_model(&settings(""), 3, &[1.0, -0.5, 0.25, 0.5, 1.0, 0.75, 0.1, -0.2, 0.3], 0.5)
}

fn keys(rows: std::ops::Range<usize>) -> Vec<Key> {
    rows.map(|row| Key::new(0).at(row)).collect()
}

#[test]
fn bounds_under_a_diagonal_proposal() {
    let (model, draws) = (pca(), 400_000);
    let guess = MeanField { mean: matrix(vec![0.5, 0.0], 2), log_sd: matrix(vec![0.5f32.ln(), 0.4f32.ln()], 2) };
    let drawn = Importance::draw(&guess, &model.prior, draws, &mut noise(0, draws));
    let likelihood = model.decoder.given(&Observed::complete(matrix(X.to_vec(), 3)), draws);
    let w = doubles(likelihood.log_likelihood(drawn.z) + drawn.log_ratio);
    let found = [elbo(&w), clbo(&w, 1, 10.0), clbo(&w, 1, 2.0), log_mean_exp(&w), chi_squared(&w, 1)];
    found.into_iter().zip([-3.23931, -3.21569, -3.13928, TRUTH, -2.97891]).for_each(|(a, b)| assert_near(a, b, 3e-3));
}

#[test]
fn evidence_is_exact_with_honest_errors_and_does_not_depend_on_the_batch() {
    let (model, rows) = (pca(), 210);
    let of = |first: usize, count: usize| {
        let observed = Observed::complete(repeat_rows(matrix(X.to_vec(), 3), count));
        evidence(&model, &settings("").posterior, &observed, &keys(first..first + count)).0
    };
    let all = of(0, rows);
    let mean = |of: fn(&Evidence) -> f64| all.iter().map(of).sum::<f64>() / rows as f64;
    assert_near(mean(|it| it.log_evidence), TRUTH, 0.004);
    assert_near(mean(|it| ((it.log_evidence - TRUTH) / it.stderr).powi(2)), 1.0, 0.3);
    assert!(mean(|it| it.ess) > 220.0 && mean(|it| it.upper) > TRUTH);
    for (first, count) in [(3, 1), (20, 7)] {
        of(first, count).iter().zip(&all[first..]).for_each(|(a, b)| assert_near(a.log_evidence, b.log_evidence, 1e-4));
    }
}

#[test]
fn a_gap_is_integrated_out() {
    let found =
        evidence(&pca(), &settings("").posterior, &Observed::with_gaps(vec![1.0, f32::NAN, f32::NAN], 3), &keys(0..1))
            .0;
    // The first cell alone is N(0.1, 1.5).
    assert_near(found[0].log_evidence, -0.5 * (0.81 / 1.5 + (1.5 * std::f64::consts::TAU).ln()), 0.06);
}

#[test]
fn annealing_finds_the_closed_form_in_many_dimensions() {
    let (size, rows) = (40, 30);
    let settings =
        config(&Layout::Image([1, 1, size]), None, "latent=40 hidden=[] evidence_draws=16 annealing_steps=200");
    // Each cell is its own latent times a gain, plus noise.
    let gain = |cell: usize| 1.15f32.powi(cell as i32 - 20);
    let weights = (0..size * (size + 1)).map(|at| if at / size == at % size { gain(at % size) } else { 0.0 });
    let (model, x) = (linear_model(&settings, size, &weights.collect::<Vec<_>>(), 0.5), normal(0, 1, size));
    let term = |(cell, value): (usize, f64)| {
        let variance = f64::from(gain(cell)).powi(2) + 0.25;
        -0.5 * (value * value / variance + (std::f64::consts::TAU * variance).ln())
    };
    let truth: f64 = doubles(x.clone()).into_iter().enumerate().map(term).sum();
    let found = evidence(&model, &settings.posterior, &Observed::complete(x).repeated(rows), &keys(0..rows)).0;
    let annealed: Vec<f64> = found.iter().filter(|it| it.ess < 16.0).map(|it| it.log_evidence).collect();
    assert!(annealed.len() > rows / 2);
    assert_near(elbo(&annealed), truth, 0.12);
}

/// The root mean squared error without annealing and with it, on a posterior that is a ring about this wide.
fn errors_on_a_ring(width: f32) -> [f64; 2] {
    let (layout, rows) = (Layout::Image([1; 3]), 60);
    let settings = |steps: usize| config(&layout, None, &format!("latent=2 hidden=4 annealing_steps={steps}"));
    // silu(a) + silu(-a) is a smooth |a|, and the one cell is the sum of that over both latents.
    let weights = [1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0];
    let (model, observed) = (linear_model(&settings(0), 1, &weights, width), Observed::complete(matrix(vec![0.8], 1)));

    let axis = || (-400..400).map(|step| step as f32 * 0.006);
    let grid = matrix(axis().flat_map(|x| axis().flat_map(move |y| [x, y])).collect(), 2);
    let joint = model.decoder.given(&observed, 640_000).log_likelihood(grid.clone()) + model.prior.evaluate(grid).0;
    let truth = log_mean_exp(&doubles(joint)) + 2.0 * 4.8f64.ln();

    [0, 256].map(|steps| {
        let found = evidence(&model, &settings(steps).posterior, &observed.repeated(rows), &keys(0..rows)).0;
        (found.iter().map(|it| (it.log_evidence - truth).powi(2)).sum::<f64>() / rows as f64).sqrt()
    })
}

#[test]
fn annealing_rescues_a_posterior_that_is_a_ring() {
    assert!(errors_on_a_ring(0.2)[1] < 0.5);
    // Chains cannot travel round a ring this thin, which leaves an error of about a nat.
    let [plain, annealed] = errors_on_a_ring(0.01);
    assert!(plain > 100.0 && annealed < 1.5, "errors of {plain} without annealing and {annealed} with it");
}
