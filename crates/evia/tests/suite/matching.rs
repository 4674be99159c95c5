//! MMD, Sinkhorn and spectral normalisation against direct sums, closed forms and finite differences.

use evia::random::Key;
use evia::tensor::{doubles, matrix, mean, values};
use evia_latent::divergence::{Sinkhorn, Spectral, mmd};
use evia_latent::net::{Activation, Architecture, Engine, Network};
use nalgebra::DMatrix;

use crate::support::*;

#[test]
fn mmd_is_the_direct_double_sum() {
    let (own, prior) = (normal(0, 7, 3) + 0.8, normal(1, 9, 3));
    let average = |a: &[f64], b: &[f64], is_same: bool| {
        let pairs =
            a.chunks(3).enumerate().flat_map(|(i, x)| b.chunks(3).enumerate().map(move |(j, y)| (i == j, x, y)));
        let squares =
            pairs.filter(|pair| !(is_same && pair.0)).map(|(_, x, y)| (0..3).map(|k| (x[k] - y[k]).powi(2)).sum());
        let kernel = |square: f64| [0.6, 1.2, 3.0, 6.0, 12.0, 30.0, 60.0].map(|c| c / (c + square)).iter().sum::<f64>();
        let terms: Vec<f64> = squares.map(kernel).collect();
        terms.iter().sum::<f64>() / terms.len() as f64
    };
    let (a, b, found) = (doubles(own.clone()), doubles(prior.clone()), mmd(&own, &prior));
    assert_near(found.value.into(), average(&a, &a, true) + average(&b, &b, true) - 2.0 * average(&a, &b, false), 1e-5);
    let expected = finite_differences(&values(own), 1e-2, |points| mmd(&matrix(points, 3), &prior).value);
    assert_close(&values(found.gradient), &expected, 3e-4);
}

#[test]
fn sinkhorn_gives_the_squared_shift_and_its_own_gradient() {
    let (prior, shift) = (normal(0, 12, 2), matrix(vec![1.2, -1.6], 2));
    for epsilon in [0.3, 3.0] {
        let sinkhorn = Sinkhorn { epsilon, steps: 2000 };
        // Under the squared cost, a shifted copy is the square of the shift away at any epsilon.
        assert_near(sinkhorn.divergence(&(prior.clone() + shift.clone()), &prior).value.into(), 4.0, 2e-3);
        let own = normal(1, 9, 2);
        let expected =
            finite_differences(&values(own.clone()), 1e-2, |it| sinkhorn.divergence(&matrix(it, 2), &prior).value);
        assert_close(&values(sinkhorn.divergence(&own, &prior).gradient), &expected, 3e-3);
    }
}

#[test]
fn a_sharp_sinkhorn_matches_sorted_points_on_a_line() {
    let (own, prior) = (matrix(vec![3.0, -1.0, 0.5, 1.5], 1), matrix(vec![0.0, 2.0, -2.0, 1.0], 1));
    let found = Sinkhorn { epsilon: 1e-4, steps: 600 }.divergence(&own, &prior);
    assert_near(found.value.into(), (1.0 + 1.0 + 0.25 + 0.25) / 4.0, 2e-3);
    assert_close(&values(found.gradient), &[0.5, 0.5, 0.25, 0.25], 2e-3);
}

#[test]
fn identical_and_single_points_stay_finite() {
    for points in [matrix(vec![2.5; 16], 2), matrix(vec![2.5; 2], 2), normal(0, 8, 2)] {
        let sinkhorn = Sinkhorn { epsilon: 1e-4, steps: 20 }.divergence(&points, &points);
        assert_near(sinkhorn.value.into(), 0.0, 1e-6);
        assert_near(mean(sinkhorn.gradient.abs()).into(), 0.0, 1e-6);
        let found = mmd(&points, &points);
        assert!((found.value + mean(found.gradient)).is_finite());
    }
}

#[test]
fn spectral_normalisation_fixes_each_norm_and_has_an_exact_gradient() {
    let layers =
        Architecture { grid: [6, 6], channels: &[3], hidden: &[4], activation: Activation::Silu }.encoder(2, 1);
    let free = Network::random(layers.clone(), 1.0, Key::new(0), Engine::Fused).update(|weights| weights.to_vec());
    let scaled = |free: Vec<f32>| {
        let mut network = Network::new(layers.clone(), free, Engine::Fused);
        let mut spectral = Spectral::new(&mut network, 8.0);
        // Steps that change nothing let the power iteration settle.
        let zeros = vec![0.0; network.weight_count()];
        (0..200).for_each(|_| spectral.update(&mut network, &zeros, |_, _| ()));
        (network, spectral)
    };
    let (mut network, mut spectral) = scaled(free.clone());
    network.visit("critic", &mut |name, shape, weights| {
        if name.ends_with("weight") {
            let outputs = shape[shape.len() - 1];
            let kernel = DMatrix::from_column_slice(outputs, weights.len() / outputs, weights);
            assert_near(kernel.singular_values().max().into(), 2.0, 1e-3);
        }
    });

    let tracked = network.tracked();
    let gradient = tracked.gradient(&mut tracked.forward(normal(1, 3, 72)).mean().backward());
    let found = spectral.update(&mut network, &gradient, |_, gradient| gradient.to_vec());
    let expected = finite_differences(&free, 1e-2, |free| mean(scaled(free).0.forward(normal(1, 3, 72))));
    assert_close(&found, &expected, 1e-3);
}
