//! The bounds and their gradients against exact values, and the supplement's theorems as properties.

use evia::bound::*;
use evia::tensor::doubles;
use proptest::prelude::*;

use crate::support::*;

/// Every ordered choice of `draws` among equally likely weights, so that a mean over the groups is an expectation.
fn enumerate(log_weights: &[f64], draws: usize) -> Vec<f64> {
    let count = log_weights.len();
    let group = |code: usize| (0..draws as u32).map(move |place| log_weights[code / count.pow(place) % count]);
    (0..count.pow(draws as u32)).flat_map(group).collect()
}

/// Draws of z from N(0, 0.8), and their log weights under z ~ N(0, 1), x | z ~ N(z, 1), x = 1.
fn toy(count: usize) -> (Vec<f64>, Vec<f64>) {
    let z: Vec<f64> = doubles(normal(0, 1, count)).into_iter().map(|draw| draw * 0.8f64.sqrt()).collect();
    let constant = 0.5 * (0.8 / std::f64::consts::TAU).ln();
    let log_weights = z.iter().map(|z| constant - 0.5 * (z * z + (1.0 - z).powi(2) - z * z / 0.8)).collect();
    (z, log_weights)
}

#[test]
fn a_psi_of_the_users_own_gives_its_closed_form() {
    /// psi(s) = s^2.
    struct Square;

    impl Psi for Square {
        fn mean(&self, scores: &[f64]) -> f64 {
            (scores.iter().map(|it| it * it).sum::<f64>() / scores.len() as f64).sqrt()
        }
    }

    // The groups' mean weights are 16 and 81, their fourth roots 2 and 3.
    let log_weights = [12.0, 20.0, 80.0, 82.0].map(f64::ln);
    assert_near(generalized(&log_weights, 2, |log| (log / 4.0).exp(), &Square), 6.5f64.sqrt(), 1e-12);
}

#[test]
fn bounds_on_the_gaussian_toy() {
    let (_, w) = toy(1_800_000);
    let table = [
        [-1.83051, -1.83051, -1.83051, -1.78412, -1.63903, -1.36399],
        [-1.63649, -1.80611, -1.71764, -1.62157, -1.56905, -1.43403],
        [-1.58775, -1.79854, -1.68818, -1.57950, -1.54899, -1.45974],
    ];
    for (k, expected) in (1..).zip(table) {
        let found = [
            iwae(&w, k),
            renyi(&w, k, 10.0),
            renyi(&w, k, 2.0),
            clbo(&w, k, 10.0),
            clbo(&w, k, 2.0),
            chi_squared(&w, k),
        ];
        found.into_iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected, 2.5e-3));
    }
    assert_near(clbo(&w, 1, 100.0) - elbo(&w), 1.83051 - 1.82564, 1e-4);
}

/// The gradient in q's mean and log deviation, first plainly reparameterised and then doubly.
fn toy_gradients(z: &[f64], factors: &[Factor]) -> [[f64; 2]; 2] {
    let sum = |term: &dyn Fn(f64, Factor) -> f64| z.iter().zip(factors).map(|(&z, &it)| term(z, it)).sum::<f64>();
    let (joint, whole) = (|z: f64| 1.0 - 2.0 * z, |z: f64| 1.0 - 2.0 * z + z / 0.8);
    [
        [sum(&|z, it| it.coefficient * joint(z)), sum(&|z, it| it.coefficient * (joint(z) * z + 1.0))],
        [sum(&|z, it| it.coefficient * it.path * whole(z)), sum(&|z, it| it.coefficient * it.path * whole(z) * z)],
    ]
}

#[test]
fn gradients_on_the_gaussian_toy() {
    let (z, w) = toy(600_000);
    for (temperature, expected) in [(1e9, [1.0, -0.6]), (10.0, [0.849057, -0.445354]), (2.0, [0.384615, -0.112426])] {
        let mut average = MovingAverage::single(1, 2e-3);
        let averaged = w.iter().flat_map(|&it| average.observe(0, &[it], Phi::Log, temperature));
        let averaged: Vec<_> =
            averaged.map(|it| Factor { coefficient: it.coefficient / w.len() as f64, ..it }).collect();
        for factors in [Objective::Glbo(Phi::Log, temperature).factors(&w, 1), averaged] {
            let found = toy_gradients(&z, &factors);
            (0..4).for_each(|at| assert_near(found[at / 2][at % 2], expected[at % 2], 0.01));
        }
    }
}

#[test]
fn doubly_reparameterised_gradients_have_the_plain_ones_mean() {
    let (z, w) = toy(1_200_000);
    let saturating = Phi::Saturating(Saturating { lower: -3.0, knee: 0.5 });
    let objectives = [
        Objective::Elbo,
        Objective::Renyi(1.0),
        Objective::Renyi(3.0),
        Objective::Glbo(Phi::Log, 2.0),
        Objective::Glbo(saturating, 2.0),
    ];
    let mut all: Vec<Vec<Factor>> =
        objectives.iter().map(|it| w.chunks(6).flat_map(|row| it.factors(row, 3)).collect()).collect();
    for mut average in [MovingAverage::single(1, 0.3), MovingAverage::double(1, 0.3)] {
        all.push(w.chunks(6).flat_map(|row| average.observe(0, row, saturating, 2.0)).collect());
    }
    for factors in all {
        let [plain, double] = toy_gradients(&z, &factors);
        (0..2).for_each(|at| assert_near(plain[at] / 200_000.0, double[at] / 200_000.0, 0.008));
    }
}

#[test]
fn exact_enumeration_at_any_scale() {
    let table = [
        (1, [-0.510826, -0.510826, -0.223144, 0.247348, -0.510826]),
        (2, [-0.366985, -0.255413, -0.108461, 0.138816, -0.131739]),
        (5, [-0.276877, -0.0809502, -0.0370505, 0.0602231, 0.161120]),
    ];
    for ((k, expected), shift) in table.into_iter().flat_map(|row| [0.0, -1000.0, 1e5].map(|shift| (row, shift))) {
        let w = enumerate(&[0.2f64.ln() + shift, 1.8f64.ln() + shift], k);
        let found = [renyi(&w, k, 2.0), iwae(&w, k), clbo(&w, k, 2.0), chi_squared(&w, k), renyi(&w, k, 0.5)];
        found.into_iter().zip(expected).for_each(|(found, expected)| assert_near(found - shift, expected, 1e-6));
    }
    assert_near(iwae(&[f64::NEG_INFINITY, 2f64.ln()], 2), 0.0, 1e-12);
    assert_eq!(clbo(&[f64::NEG_INFINITY; 4], 2, 3.0), f64::NEG_INFINITY);
    assert_near(effective_size(&[-900.0, -900.0 + 3f64.ln()]), 1.6, 1e-9);
}

#[test]
fn moving_averages_follow_section_h_for_each_row() {
    let (temperature, weights) = (2.0, [[0.2f64, 1.8], [3.0, 5.0], [0.1, 0.3]]);
    for (mut average, inner) in [(MovingAverage::single(2, 0.3), 1.0), (MovingAverage::double(2, 0.3), 0.3)] {
        let (mut mean, mut score) = (1.0, 1.0);
        for group in weights {
            mean = (1.0 - inner) * mean + inner * (group[0] + group[1]) / 2.0;
            score = 0.7 * score + 0.3 * f64::sqrt(mean);
            average.observe(1, &group.map(|it| it.ln() - 300.0), Phi::Log, temperature);
        }
        assert_near(average.estimate(1, temperature).unwrap(), temperature * f64::ln(score) - 300.0, 1e-4);
        assert_eq!(average.estimate(0, temperature), None);
    }
}

fn weights() -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(-3.0..3.0f64, 2..4)
}

type Bound<'a> = &'a dyn Fn(&[f64]) -> f64;

const ROUNDING: f64 = 1e-9;

proptest! {
    #![proptest_config(property_cases(64))]

    #[test]
    fn theorems_2_and_3_glbo_rises_with_k_between_the_plain_mean_and_phi(w in weights(), power in 0.05..0.45f64) {
        // A power is concave under 1, and so is the square of one under a half.
        let (phi, psi) = (|log: f64| (power * log).exp(), (|it: f64| it * it, f64::sqrt));
        let glbo = |k| generalized(&enumerate(&w, k), k, phi, &psi);
        let top = phi(log_mean_exp(&w));
        for k in 1..6 {
            prop_assert!(generalized(&enumerate(&w, k), k, phi, &(|it| it, |it| it)) <= glbo(k) + ROUNDING);
            prop_assert!(glbo(k) <= glbo(k + 1) + ROUNDING && glbo(k + 1) <= top + ROUNDING);
        }
        prop_assert!(top - glbo(7) <= 0.5 * (top - glbo(1)) + ROUNDING);
    }

    #[test]
    fn exchanged_curvatures_give_upper_bounds_that_fall_with_k(w in weights(), power in 2.0..4.0f64) {
        let (phi, psi) = (|log: f64| (power * log).exp(), (f64::sqrt, |it: f64| it * it));
        let upper = |k| generalized(&enumerate(&w, k), k, phi, &psi).ln();
        for k in 1..5 {
            prop_assert!(upper(k) >= upper(k + 1) - ROUNDING && upper(k + 1) >= power * log_mean_exp(&w) - ROUNDING);
            prop_assert!(chi_squared(&enumerate(&w, k), k) >= log_mean_exp(&w) - ROUNDING);
        }
    }

    #[test]
    fn theorems_5_and_8_order_the_bounds(w in weights(), k in 1..5usize, t in 1.0..50.0f64, more in 0.0..50.0f64) {
        let all = enumerate(&w, k);
        let order = [elbo(&all), renyi(&all, k, t), iwae(&all, k), clbo(&all, k, t + more), clbo(&all, k, t), log_mean_exp(&w)];
        prop_assert!(order.windows(2).all(|pair| pair[0] <= pair[1] + ROUNDING), "{order:?}");
        assert_near(clbo(&all, all.len(), t), iwae(&all, all.len()), ROUNDING);
    }

    #[test]
    fn theorem_6_gives_both_limits(w in weights(), k in 1..5usize) {
        let all = enumerate(&w, k);
        assert_near(clbo(&all, k, 1.0 + 1e-7), log_mean_exp(&w), 1e-5);
        let squares: Vec<f64> = all.chunks(k).map(|group| (log_mean_exp(group) - iwae(&all, k)).powi(2)).collect();
        assert_near((clbo(&all, k, 1e5) - iwae(&all, k)) * 2e5, elbo(&squares), 1e-3);
    }

    #[test]
    fn shares_are_the_bounds_derivatives(w in prop::collection::vec(-4.0..4.0f64, 6), t in 1.0..9.0f64) {
        let phi = Saturating { lower: -1.0, knee: 0.7 };
        let cases: [(Objective, Bound); 4] = [
            (Objective::Elbo, &elbo),
            (Objective::Renyi(t), &|w| renyi(w, 3, t)),
            (Objective::Glbo(Phi::Log, t), &|w| clbo(w, 3, t)),
            (Objective::Glbo(Phi::Saturating(phi), t), &|w| generalized(w, 3, |it| phi.at(it)[0], &Exponential(t))),
        ];
        for (objective, bound) in cases {
            for (at, factor) in objective.factors(&w, 3).into_iter().enumerate() {
                let moved = |by: f64| (0..6).map(|it| w[it] + if it == at { by } else { 0.0 }).collect::<Vec<_>>();
                assert_near(factor.coefficient, (bound(&moved(1e-6)) - bound(&moved(-1e-6))) / 2e-6, 1e-6);
            }
        }
    }
}

#[test]
fn a_saturating_score_prefers_even_evidence_and_is_defined_everywhere() {
    let phi = Saturating { lower: -90.0, knee: 1.0 };
    assert_near(phi.at(-80.0)[0], 10f64.ln(), 1e-12);
    assert!(2.0 * phi.at(-80.0)[0] > phi.at(-85.0)[0] + phi.at(-75.0)[0]);
    assert_near(phi.at(-1090.0)[0], -1001.0, 1e-9);
}
