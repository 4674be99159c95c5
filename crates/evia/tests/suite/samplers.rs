//! Samplers, adaptation and diagnostics on densities with known answers.

use evia::sampler::{
    Concrete, GibbsSweep, Hmc, Langevin, LogDensity, Mala, Mixing, MoveCounts, Sampler, Stein, StepSizes, Whitened,
};
use evia::tensor::{Matrix, matrix, mean, repeat_rows, values};

use crate::support::*;

fn gaussian(precision: Matrix) -> impl Fn(Matrix) -> (Matrix, Matrix) {
    move |z| ((z.clone().square() * precision.clone()).sum_dim(1) * -0.5, -z * precision.clone())
}

#[test]
fn the_accept_rule_removes_the_bias() {
    let cases: [(&dyn Sampler, f32, f32); 4] =
        [(&Langevin, 4.0, 0.3125), (&Mala, 4.0, 0.25), (&Langevin, 1.0, 1.0526), (&Mala, 1.0, 1.0)];
    for (sampler, precision, variance) in cases {
        let (target, noise) = (gaussian(matrix(vec![precision], 1)), &mut noise(0, 100_000));
        let start = target.at(matrix(vec![0.0; 100_000], 1));
        let end = (0..50).fold(start, |state, _| sampler.step(state, &target, matrix(vec![0.1], 1), noise).0);
        assert_close(&[mean(end.position.square()) / variance], &[1.0], 0.012);
    }
}

#[test]
fn each_row_adapts_its_own_step_size() {
    let (chains, precisions) = (200, matrix(vec![1.0, 1e4], 1));
    let target = gaussian(repeat_rows(precisions.clone(), chains));
    let noise = &mut noise(0, 2 * chains);
    let mut sizes = StepSizes { logs: matrix(vec![-3.0; 2], 1), chains };
    let mut state = target.at(noise.normal(5) / repeat_rows(precisions.sqrt(), chains));
    let mut tally = MoveCounts::default();
    for step in 0..200 {
        let transition;
        (state, transition) = Mala.step(state, &target, sizes.for_chains(), noise);
        if step >= 100 {
            tally.record(&transition);
        }
        sizes.adapt(&Mala, &transition, 0.5);
    }
    let logs = values(sizes.logs);
    assert_close(&[tally.acceptance()], &[0.574], 0.01);
    assert!((logs[0] - logs[1] - 1e4f32.ln()).abs() < 0.15, "{logs:?}");
}

#[test]
fn proposals_that_blow_up_are_counted_and_refused() {
    let target = |z: Matrix| (z.clone().log() - z.clone(), z.recip() - 1.0);
    for sampler in [&Mala as &dyn Sampler, &Langevin] {
        let start = target.at(matrix(vec![1.0; 4000], 1));
        let (state, transition) = sampler.step(start, &target, matrix(vec![0.5], 1), &mut noise(0, 4000));
        let mut tally = MoveCounts::default();
        tally.record(&transition);
        // The proposal is N(1, 1), and the density is NaN below zero.
        assert_close(&[tally.divergences() as f32 / 4000.0], &[0.1587], 0.02);
        assert!(values(state.position).iter().all(|&z| z > 0.0));
    }
}

#[test]
fn whitening_lets_chains_cross_a_narrow_valley() {
    // The deviations are 0.01 across the diagonal and 1 along it.
    let precision = matrix(vec![5000.5, -4999.5, -4999.5, 5000.5], 2);
    let target = |z: Matrix| {
        let gradient = -z.clone().matmul(precision.clone());
        ((z * gradient.clone()).sum_dim(1) * 0.5, gradient)
    };
    let (chains, noise) = (2000, &mut noise(0, 2000));
    let (mut whitened, mut state) = Whitened::new(&target, noise.normal(2) * 0.01, matrix(vec![0.01; 2], 2));
    for _ in 0..8 {
        let mut path = vec![state.clone()];
        for _ in 0..10 {
            state = Mala.step(state, &whitened, matrix(vec![0.4; chains], 1), noise).0;
            path.push(state.clone());
        }
        state = whitened.adapt_basis(path);
        assert_close(&values(state.gradient.clone()), &values(whitened.at(state.position.clone()).gradient), 2e-2);
    }
    assert_close(&moments(whitened.position(&state)), &[0.0, 0.0, 0.5, 0.5, 0.5], 0.05);
}

#[test]
fn mixing_matches_an_autoregression() {
    let (length, memory) = (20_000, 0.8f32);
    let kicks = values(normal(0, 4, length));
    let chain = |kicks: &[f32]| {
        let states = kicks.iter().scan(0.0, |state, kick| {
            *state = memory * *state + kick;
            Some(*state)
        });
        states.collect::<Vec<f32>>()
    };
    let mut draws: Vec<f32> = kicks.chunks(length).flat_map(chain).collect();
    let mixed = Mixing::of(&draws, length).unwrap();
    assert_close(&[mixed.effective_size / (80_000.0 * (1.0 - memory) / (1.0 + memory))], &[1.0], 0.08);
    assert!(mixed.r_hat < 1.003);

    // Two of the eight half chains move by 5, against a variance of 1 / (1 - 0.64) within each.
    draws[..length].iter_mut().for_each(|draw| *draw += 5.0);
    let apart = Mixing::of(&draws, length).unwrap();
    assert_close(&[apart.r_hat], &[(1.0 + 25.0 * 1.5 / 7.0 * 0.36f32).sqrt()], 0.02);
    assert!(apart.effective_size < 20.0);
}

/// A correlated Gaussian with mean (1, -2) and covariances 1, 0.6 and 0.5.
fn tilted(z: Matrix) -> (Matrix, Matrix) {
    let offset = z - matrix(vec![1.0, -2.0], 2);
    let gradient = -offset.clone().matmul(matrix(vec![0.5, -0.6, -0.6, 1.0], 2) / 0.14);
    ((offset * gradient.clone()).sum_dim(1) * 0.5, gradient)
}

/// Where chains that share one adapting step size end.
fn run_chain(sampler: &dyn Sampler, target: &dyn LogDensity, start: Matrix, steps: usize) -> Matrix {
    let chains = start.dims()[0];
    let (mut sizes, noise) = (StepSizes { logs: matrix(vec![-2.0], 1), chains }, &mut noise(1, chains));
    let step = |state, _| {
        let (state, transition) = sampler.step(state, target, sizes.for_chains(), noise);
        sizes.adapt(sampler, &transition, 1.0);
        state
    };
    (0..steps).fold(target.at(start), step).position
}

#[test]
fn hmc_draws_a_correlated_gaussian_in_few_moves() {
    let end = run_chain(&Hmc { leapfrog_steps: 5 }, &tilted, normal(0, 40_000, 2), 20);
    assert_close(&moments(end), &[1.0, -2.0, 1.0, 0.6, 0.5], 0.008);
}

#[test]
fn stein_particles_spread_over_a_gaussian_without_noise_and_keep_to_their_row() {
    let end = run_chain(&Stein { particles: 300 }, &tilted, normal(0, 300, 2), 400);
    assert_close(&moments(end), &[1.0, -2.0, 1.0, 0.6, 0.5], 0.03);

    let step =
        |start: Matrix| Stein { particles: 5 }.step(tilted.at(start), &tilted, matrix(vec![0.05], 1), &mut noise(0, 1));
    let [alone, beside] = [5, 10].map(|rows| values(step(normal(0, rows, 2)).0.position));
    assert_close(&beside[..10], &alone, 1e-6);
}

#[test]
fn both_binary_samplers_match_enumeration() {
    // Four bits that explain two values in rival ways.
    let operator = matrix(vec![1.0, 0.2, 0.9, -0.6, -0.4, 1.0, 0.5, 0.7], 2);
    let target = |bits: Matrix| {
        let residual = matrix(vec![1.1, 0.5], 2) - bits.clone().matmul(operator.clone());
        let log_density = residual.clone().square().sum_dim(1) * -2.0 - bits.sum_dim(1) * 0.5;
        (log_density, residual.matmul(operator.clone().transpose()) * 4.0 - 0.5)
    };
    let corners = matrix((0..64).map(|at| ((at / 4) >> (at % 4) & 1) as f32).collect(), 4);
    let weights = target.at(corners).log_density.exp();
    let exact = values(weights.clone() / weights.sum_dim(0));
    let concrete = Concrete { temperature: 0.5, integrator: Hmc { leapfrog_steps: 4 } };
    for sampler in [&GibbsSweep as &dyn Sampler, &concrete] {
        let end = run_chain(sampler, &target, matrix(vec![0.0; 4 * 20_000], 4), 40);
        let mut shares = [0.0; 16];
        values(end.matmul(matrix(vec![1.0, 2.0, 4.0, 8.0], 1)))
            .into_iter()
            .for_each(|code| shares[code as usize] += 5e-5);
        assert_close(&shares, &exact, 0.01);
    }
}
