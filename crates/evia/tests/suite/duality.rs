//! Theorem 1 on three latent states and two observations, where both of its sides are finite sums.

use evia::tensor::{Matrix, doubles, matrix};
use evia_latent::divergence::{Critic, Divergence, GradientPenalty, Sides};
use evia_latent::net::{Activation, Engine, Layer, Network};

use crate::support::*;

const STATES: [f64; 3] = [-1.0, 0.0, 1.0];
const PRIOR: [f64; 3] = [0.5, 0.3, 0.2];
/// Each observation, its chance and its reference kernel. The operator is the identity, and lambda is 2.
const DATA: [(f64, f64, [f64; 3]); 2] = [(-0.5, 0.4, [0.5, 0.3, 0.2]), (1.0, 0.6, [0.2, 0.3, 0.5])];

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The mean of Psi, the pooled Gibbs posterior, and that posterior's cost and entropic penalty.
fn gibbs(witness: &[f64], temperature: f64) -> (f64, [f64; 3], f64) {
    let (mut potential, mut pooled, mut transport) = (0.0, [0.0; 3], 0.0);
    for (x, chance, kernel) in DATA {
        let terms = [0, 1, 2].map(|z| kernel[z] * ((witness[z] - (x - STATES[z]).powi(2)) / temperature).exp());
        let total: f64 = terms.iter().sum();
        potential += chance * temperature * total.ln();
        for (z, q) in terms.map(|term| term / total).into_iter().enumerate() {
            pooled[z] += chance * q;
            transport += chance * q * ((x - STATES[z]).powi(2) + temperature * (q / kernel[z]).ln());
        }
    }
    (potential, pooled, transport)
}

/// One-hot states in these proportions, as nearly as 5,000 rows allow.
fn sample(shares: &[f64; 3]) -> Matrix {
    let state =
        |row: usize| [shares[0], shares[0] + shares[1]].iter().filter(|&&it| (row as f64 + 0.5) / 5000.0 > it).count();
    matrix((0..5000).flat_map(|row| [0, 1, 2].map(|z| f32::from(z == state(row)))).collect(), 3)
}

/// Trains a critic with a free score for each state on its own loss, with exact Gibbs samples as its negatives.
fn train(divergence: Divergence, temperature: f64, lipschitz: f32) -> Matrix {
    let network = Network::new(vec![Layer::dense(3, 1, Activation::Identity)], vec![0.0; 4], Engine::Fused);
    let (mut critic, states) = (Critic { network, divergence }, matrix(vec![1., 0., 0., 0., 1., 0., 0., 0., 1.], 3));
    let penalty = GradientPenalty { weight: 0.0, lipschitz, sides: Sides::OneSided };
    let rate = if divergence == Divergence::JensenShannon { 6.0 } else { 1.0 };
    for _ in 0..200 {
        let (_, pooled, _) = gibbs(&doubles(critic.evaluate(states.clone()).0), temperature);
        let gradient = critic.loss(sample(&PRIOR), sample(&pooled), penalty, &mut noise(0, 1)).gradient;
        critic.network.update(|scores| {
            (0..3).for_each(|z| scores[z] -= rate * gradient[z]);
            [0, 2].into_iter().for_each(|z| scores[z] = scores[z].clamp(scores[1] - lipschitz, scores[1] + lipschitz));
        });
    }
    critic.network.forward(states)
}

#[test]
fn the_trained_critics_semi_dual_equals_the_primal() {
    let cases = [
        (Divergence::Kl, 50.0, [0.647813, 0.540180], [0.299144, 0.292692, 0.408165]),
        (Divergence::ChiSquared, 50.0, [0.761626, 0.646349], [0.334930, 0.327177, 0.337893]),
        (Divergence::JensenShannon, 50.0, [0.521223, 0.393853], [0.262264, 0.260134, 0.477602]),
        (Divergence::W1, 1.0, [0.909008, 0.788563], [0.345355, 0.289532, 0.365114]),
        (Divergence::W1, 50.0, [1.11032, 0.965001], PRIOR),
    ];
    for (divergence, lipschitz, optima, best) in cases {
        for (temperature, optimum) in [1.0, 0.5].into_iter().zip(optima) {
            let output = train(divergence, temperature, lipschitz);
            let (potential, q, transport) = gibbs(&doubles(divergence.witness(output.clone())), temperature);
            assert_near(-dot(&PRIOR, &doubles(divergence.positive_phase(output))) - potential, optimum, 2e-5);

            let of_ratio = |f: fn(f64) -> f64| dot(&PRIOR, &[0, 1, 2].map(|z| f(q[z] / PRIOR[z])));
            let distance = match divergence {
                Divergence::Kl => of_ratio(|t| t * t.ln()),
                Divergence::ChiSquared => of_ratio(|t| (t - 1.0).powi(2)),
                Divergence::JensenShannon => of_ratio(|t| (t * t.ln() - (t + 1.0) * ((t + 1.0) / 2.0).ln()) / 2.0),
                _ => f64::from(lipschitz) * ((q[0] - PRIOR[0]).abs() + (q[2] - PRIOR[2]).abs()),
            };
            // A steep critic magnifies the rounding of the samples.
            assert_near(distance + transport, optimum, if best == PRIOR { 0.02 } else { 1e-4 });
            if temperature == 1.0 {
                (0..3).for_each(|z| assert_near(q[z], best[z], 3e-4));
            }
        }
    }
}

#[test]
fn the_conjugates_have_their_stated_forms() {
    let outputs = || matrix(vec![-30.0, -1.5, 0.0, 0.5, 3.0], 1);
    let check = |divergence: Divergence, conjugate: fn(f64) -> f64| {
        let pairs =
            doubles(divergence.witness(outputs())).into_iter().zip(doubles(divergence.positive_phase(outputs())));
        for (index, (witness, loss)) in pairs.enumerate() {
            assert!(loss.is_finite());
            if index > 0 {
                assert_near(loss, conjugate(-witness), 1e-5);
            }
        }
    };
    check(Divergence::Kl, |s| (s - 1.0).exp());
    check(Divergence::ChiSquared, |s| if s >= -2.0 { s + s * s / 4.0 } else { -1.0 });
    check(Divergence::JensenShannon, |s| -(2.0 - (2.0 * s).exp()).ln() / 2.0);
    check(Divergence::W1, |s| s);
    assert_eq!(doubles(Divergence::Hinge.positive_phase(outputs()) + 1.0), [31.0, 2.5, 1.0, 0.5, 0.0]);
    assert_eq!(doubles(Divergence::Hinge.negative_phase(outputs()) + 1.0), [0.0, 0.0, 1.0, 1.5, 4.0]);
}
