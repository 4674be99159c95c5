//! Inverse problems against closed forms, quadrature and enumeration.

use evia::config::Overrides;
use evia::inverse::{
    Affine, Anchor, Function, InverseSettings, Inversion, LatentPrior, Mixture, Operator, Part, Setup,
};
use evia::random::{Key, Noise};
use evia::task::{Problem, Solution};
use evia::tensor::{Matrix, doubles, matrix, mean, values};
use evia_latent::density::Observed;

use crate::support::*;

const MATRIX: [f64; 6] = [1.0, 0.5, -0.5, 1.0, 0.25, 0.75];
const SEEN: [f64; 3] = [0.9, -0.3, -0.05];
/// The posterior's means and covariances for those, under a standard normal prior and noise of 0.5.
const POSTERIOR: [f32; 5] = [0.664706, -0.00588235, 0.161765, -0.0147059, 0.122549];

fn overrides(settings: &str) -> Overrides {
    let mut overrides = Overrides::default();
    settings.split_whitespace().for_each(|setting| overrides.assign(setting).unwrap());
    overrides
}

fn solve(
    operator: &dyn Operator,
    noise: f64,
    prior: &LatentPrior,
    seen: &[f64],
    draws: usize,
    settings: &str,
) -> Solution {
    Problem { operator, noise: &[noise], prior }.solve(seen, draws, &overrides(settings), None, &mut ()).unwrap()
}

fn draws(solution: &Solution) -> Matrix {
    let [rows, draws, latents] = solution.draws.shape[..] else { panic!("three axes") };
    matrix((0..rows * draws * latents).map(|at| solution.draws.values.get(at) as f32).collect(), latents)
}

/// The same operator with its matrix hidden, so that it has to be tempered.
fn opaque(operator: &Affine) -> impl Operator {
    Function { shape: operator.shape(), function: |z| operator.apply(z) }
}

/// The weight, mean and deviation of the values above zero, and then of those below.
fn modes(values: Matrix) -> Vec<f32> {
    let of = |side: Matrix| {
        let (weight, centre) = (mean(side.clone()), mean(side.clone() * values.clone()) / mean(side.clone()));
        [weight, centre, (mean((values.clone() - centre).square() * side) / weight).sqrt()]
    };
    [values.clone().greater_scalar(0.0), values.clone().lower_scalar(0.0)].map(|side| of(side.float())).concat()
}

#[test]
fn a_linear_gaussian_problem_has_its_closed_form_by_every_route() {
    let operator = Affine::matrix(&MATRIX, 2);
    let examples = LatentPrior::Examples(doubles(normal(0, 8000, 2)));
    let routes: [(&dyn Operator, _, _); 5] = [
        (&operator, &LatentPrior::Normal, ""),
        (&opaque(&operator), &LatentPrior::Normal, ""),
        (&opaque(&operator), &LatentPrior::Normal, "sampler=mala sampler_steps=6"),
        (&operator, &examples, ""),
        (&opaque(&operator), &examples, ""),
    ];
    for (operator, prior, settings) in routes {
        let solution = solve(operator, 0.5, prior, &SEEN, 20_000, settings);
        assert_close(&moments(draws(&solution)), &POSTERIOR, 0.012);
        assert!(solution.unexplained.is_empty() && solution.doubtful.is_empty());
    }
}

#[test]
fn an_answer_does_not_depend_on_the_other_observations() {
    let (operator, others) = (Affine::matrix(&MATRIX, 2), doubles(normal(1, 3, 3)));
    let prior = LatentPrior::Examples(doubles(normal(0, 500, 2).exp()));
    for operator in [&operator as &dyn Operator, &opaque(&operator)] {
        let run = |seen: &[f64], threads| {
            on_threads(threads, || values(draws(&solve(operator, 0.5, &prior, seen, 10, "steps=100"))))
        };
        let (alone, among) = (run(&SEEN, 1), run(&[&others[..], &SEEN, &SEEN].concat(), 2));
        assert_eq!(alone, among[60..80]);
        assert_ne!(alone, among[80..], "a repeat has draws of its own");
    }
}

#[test]
fn gaps_are_left_out_and_each_value_may_have_its_own_noise() {
    let operator = Affine::matrix(&[1.0, 0.0, 0.0, 1.0, 1.0, 1.0], 2);
    for operator in [&operator as &dyn Operator, &opaque(&operator)] {
        let problem = Problem { operator, noise: &[0.5, 2.0, 0.1], prior: &LatentPrior::Normal };
        let found = |seen| moments(draws(&problem.solve(seen, 20_000, &overrides(""), None, &mut ()).unwrap()));
        assert_close(&found(&[1.5, -1.0, f64::NAN]), &[1.2, -0.2, 0.2, 0.0, 0.8], 0.02);
        assert_close(&found(&[f64::NAN; 3]), &[0.0, 0.0, 1.0, 0.0, 1.0], 0.03);
    }
}

#[test]
fn a_mixture_is_reweighted_by_the_observation_in_any_units() {
    let operator = Affine::matrix(&[0.0, 1.0], 2);
    let part = |weight, side: f64, sd: f64| Part {
        weight,
        mean: vec![2.0 * side, side],
        covariance: vec![sd * sd, 0.0, 0.0, 1.0],
    };
    let prior = LatentPrior::Mixture(Mixture::new(&[part(1.0, 1.0, 0.5), part(3.0, -1.0, 0.2)]).unwrap());
    // The odds of 1 to 3 are multiplied by exp(2 x / (1 + 1)).
    let weight = 1.0 / (1.0 + 3.0 * (-2f32).exp());
    for operator in [&operator as &dyn Operator, &opaque(&operator)] {
        let found = modes(draws(&solve(operator, 1.0, &prior, &[2.0], 20_000, "")).narrow(1, 0, 1));
        assert_close(&found, &[weight, 2.0, 0.5, 1.0 - weight, -2.0, 0.2], 0.006);
    }

    let far = LatentPrior::Examples(doubles(normal(0, 4000, 1)).iter().map(|it| 1e9 + 1e-3 * it).collect());
    let solution = solve(&Affine::matrix(&[1.0], 1), 5e-4, &far, &[1e9 + 1.5e-3], 20_000, "");
    let found = matrix((0..20_000).map(|at| (1e3 * (solution.draws.values.get(at) - 1e9)) as f32).collect(), 1);
    assert_close(&[mean(found.clone()), mean((found - 1.2).square())], &[1.2, 0.2], 0.02);
}

#[test]
fn both_modes_of_a_fold_get_their_weights_and_widths() {
    for latents in [1, 10] {
        // The first latent is doubled where it is negative, and loses its sign. The others are seen as they are.
        let fold = |z: Matrix| {
            let first = matrix((0..latents).map(|at| f32::from(at == 0)).collect(), latents);
            z.clone() - z.clamp_max(0.0) * first * 3.0
        };
        let operator = Function { shape: [latents; 2], function: fold };
        let found = draws(&solve(&operator, 0.1, &LatentPrior::Normal, &vec![2.0; latents], 4000, ""));
        let evidence = |slope: f32| (-2.0 / (slope * slope + 0.01)).exp() / (slope * slope + 0.01).sqrt();
        let weight = evidence(1.0) / (evidence(1.0) + evidence(2.0));
        let expected = [weight, 2.0 / 1.01, 101f32.powf(-0.5), 1.0 - weight, -4.0 / 4.01, 401f32.powf(-0.5)];
        let ratios: Vec<f32> =
            modes(found.narrow(1, 0, 1)).iter().zip(expected).map(|(found, it)| found / it).collect();
        assert_close(&ratios, &[1.0; 6], 0.08);
    }
}

#[test]
fn two_unequal_modes_are_learned_from_examples_by_the_mixture_or_by_the_critic_alone() {
    for (latents, settings, allowed) in [(10, "", 0.015), (2, "prior_components=1", 0.04)] {
        let mut examples = doubles(normal(0, 4000, latents));
        for (index, example) in examples.chunks_mut(latents).enumerate() {
            example[0] = if index % 10 < 7 { 2.0 + 0.5 * example[0] } else { -2.0 + 0.3 * example[0] };
        }
        let operator = Affine::matrix(&Vec::from_iter((0..latents).map(|at| f64::from(at == 1))), latents);
        let solution = solve(&operator, 0.5, &LatentPrior::Examples(examples), &[1.5], 8000, settings);
        assert_close(&modes(draws(&solution).narrow(1, 0, 1)), &[0.7, 2.0, 0.5, 0.3, -2.0, 0.3], allowed);
        assert_close(&[mean(draws(&solution).narrow(1, 1, 1))], &[1.2], 0.05);
        assert_eq!(solution.learned.unwrap().gain > 0.5, !settings.is_empty());
    }
}

fn uniform(rows: usize, width: usize) -> Vec<f64> {
    doubles(Noise::new([Key::new(7)], rows).uniform(width))
}

#[test]
fn draws_stay_inside_the_shape_that_the_examples_fill() {
    type Shape = (fn(&[f64]) -> bool, [f64; 2]);
    let shapes: [Shape; 4] = [
        (|z| z.iter().all(|it| it.abs() <= 1.0), [-1.2, 1.1]),
        (|z| z[0].abs() + z[1].abs() <= 1.0, [0.6, 0.6]),
        (|z| z[0].min(z[1]) >= -1.0 && z[0] + z[1] <= 0.0, [0.1, 0.1]),
        (|z| z[0].hypot(z[1]) <= 1.0, [0.6, -0.8]),
    ];
    let (operator, square) = (Affine::matrix(&[1.0, 0.0, 0.0, 1.0], 2), uniform(200_000, 2));
    let square = Vec::from_iter(square.iter().map(|it| 2.0 * it - 1.0));
    for (holds, seen) in shapes {
        let inside = Vec::from_iter(square.chunks(2).filter(|z| holds(z)));
        let weight = |z: &[f64]| (-((z[0] - seen[0]).powi(2) + (z[1] - seen[1]).powi(2)) / 0.08).exp();
        let total: f64 = inside.iter().map(|z| weight(z)).sum();
        let exact = [0, 1].map(|at| (inside.iter().map(|z| weight(z) * z[at]).sum::<f64>() / total) as f32);
        let prior = LatentPrior::Examples(inside[..3000].concat());
        for operator in [&operator as &dyn Operator, &opaque(&operator)] {
            let found = draws(&solve(operator, 0.2, &prior, &seen, 2000, "critic_steps=0"));
            let outside = doubles(found.clone()).chunks(2).filter(|z| !holds(z)).count();
            assert!(outside < 60, "{outside} of 2000 for {seen:?}");
            assert_close(&values(found.mean_dim(0)), &exact, 0.03);
        }
    }
}

#[test]
fn an_edge_holds_against_a_far_observation_and_a_tail_does_not() {
    let (operator, seen) = (Affine::matrix(&[1.0, 0.0, 0.0, 1.0], 2), [-0.5, 6.0]);
    let examples = uniform(2000, 1).into_iter().zip(doubles(normal(0, 2000, 1))).flat_map(<[f64; 2]>::from);
    let prior = LatentPrior::Examples(examples.collect());
    let solution = solve(&operator, 0.1, &prior, &seen, 2000, "prior_components=1 critic_steps=0");
    assert_eq!(solution.learned.unwrap().edges, 2);
    assert!(values(draws(&solution)).iter().all(|&it| it >= 0.0));
    // The first is a normal tail beyond 5 deviations, and the second has its closed form.
    assert_close(&values(draws(&solution).mean_dim(0)), &[0.0187, 6.0 / 1.01], 0.012);

    for (seed, rows, latents) in [(1, 200, 2), (2, 200, 5), (3, 3000, 3), (4, 1000, 40)] {
        let (operator, examples) = (Affine::matrix(&vec![1.0; latents], latents), doubles(normal(seed, rows, latents)));
        let solution = solve(&operator, 1.0, &LatentPrior::Examples(examples), &[0.0], 1, "critic_steps=0");
        assert_eq!(solution.learned.unwrap().edges, 0);
    }
}

#[test]
fn an_edge_keeps_the_weight_on_it_and_the_operator_is_not_tried_beyond_it() {
    let half_zero = LatentPrior::Examples(doubles(normal(0, 2000, 1).clamp_min(0.0)));
    let found = values(draws(&solve(&Affine::matrix(&[1.0], 1), 1.0, &half_zero, &[f64::NAN], 4000, "critic_steps=0")));
    assert_close(&[found.iter().filter(|it| it.abs() < 0.01).count() as f32 / 4000.0], &[0.5], 0.04);

    let root = &Function { shape: [1, 1], function: Matrix::sqrt };
    let found = draws(&solve(root, 0.05, &LatentPrior::Examples(uniform(2000, 1)), &[0.5], 2000, "steps=100"));
    // The root has the density 2 r N(r; 0.5, 0.05), so its square has the mean 0.25 + 3 * 0.05^2.
    assert_close(&[mean(found)], &[0.2575], 0.01);
}

#[test]
fn binary_latents_match_enumeration() {
    let operator = Affine::matrix(&doubles(normal(0, 3, 6)), 6);
    let corners = matrix((0..6 * 64).map(|at| ((at / 6) >> (at % 6) & 1) as f32).collect(), 6);
    let seen = operator.apply(matrix(vec![1.0, 0.0, 0.0, 1.0, 1.0, 0.0], 6));
    let misfits = ((operator.apply(corners.clone()) - seen.clone()) / 0.5).square().sum_dim(1);
    let weights = (corners.clone().sum_dim(1) * (0.3f32 / 0.7).ln() - misfits / 2.0).exp();
    let exact = values((corners * weights.clone()).sum_dim(0) / weights.sum_dim(0));
    for settings in ["", "sampler=concrete"] {
        let found = draws(&solve(&operator, 0.5, &LatentPrior::Binary(0.3), &doubles(seen.clone()), 20_000, settings));
        assert_close(&values(found.mean_dim(0)), &exact, 0.015);
    }
}

#[test]
fn an_operator_that_is_not_finite_is_an_error_and_a_misfit_is_flagged() {
    let root = &Function { shape: [1, 1], function: Matrix::sqrt };
    for prior in [LatentPrior::Normal, LatentPrior::Examples(doubles(normal(0, 100, 1)))] {
        let problem = Problem { operator: root, noise: &[0.1], prior: &prior };
        let error = problem.solve(&[1.0], 10, &overrides(""), None, &mut ()).unwrap_err();
        assert!(error.to_string().contains("not finite"), "{error}");
    }
    let bounded = &Function { shape: [1, 1], function: Matrix::tanh };
    assert_eq!(solve(bounded, 0.1, &LatentPrior::Normal, &[0.5, 3.0, -0.9], 50, "").unexplained, [2]);
}

/// The mean and variance of fresh chains for x = 1, after Algorithm 1 with A(z) = z, lambda = 4 and a normal prior.
fn invert(observations: &[f32], anchor: Anchor, reference: Option<&Mixture>, config: InverseSettings) -> [f32; 2] {
    let config = &overrides(
        "cost_weight=4 particles=4 batch_size=64 critic_hidden=32 hidden=16 schedule=cosine learning_rate=0.01",
    )
    .apply(&config)
    .unwrap();
    let (operator, prior) = (&Affine::matrix(&[1.0], 1), &|_: &[usize], noise: &mut Noise| noise.normal(1));
    let mut inversion = Inversion::new(config, Setup { operator, observations, prior, reference, anchor }).unwrap();
    (0..config.optimiser.steps).for_each(|_| _ = inversion.step().unwrap());
    let z = inversion.sample(&Observed::complete(matrix(vec![1.0; 2000], 1)), normal(5, 8000, 1), 20, Key::new(0));
    [mean(z.clone()), mean((z.clone() - mean(z)).square())]
}

#[test]
fn algorithm_1_learns_the_prior_from_simulated_observations_with_either_anchor() {
    let observations = values(normal(0, 2000, 1) + normal(1, 2000, 1) * 0.5);
    for anchor in [Anchor::RunningMean, Anchor::Encoder] {
        let config = overrides("steps=600 tether=0.1").apply(&InverseSettings::new(1)).unwrap();
        // Without the critic, the mean would be 1 and the variance 0.25.
        assert_close(&invert(&observations, anchor, None, config), &[0.8, 0.2], 0.03);
    }
}

#[test]
fn algorithm_1_reaches_the_optimum_of_the_kl_branch() {
    // For one observation, q is the normalised root of prior * likelihood * kernel, with precision (1 + 4 + 2) / 2.
    let kernel = Mixture::new(&[Part { weight: 1.0, mean: vec![0.2], covariance: vec![0.5] }]).unwrap();
    let config = overrides("steps=800 divergence=kl penalty_weight=0").apply(&InverseSettings::new(1)).unwrap();
    assert_close(&invert(&[1.0; 64], Anchor::RunningMean, Some(&kernel), config), &[0.628571, 0.285714], 0.025);
}
