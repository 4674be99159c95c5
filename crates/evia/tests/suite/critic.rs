//! The critic and its penalty against finite differences and a known distance.

use evia::config::Layout;
use evia::random::Key;
use evia::tensor::{matrix, mean, values};
use evia_latent::divergence::{Critic, Divergence, GradientPenalty, Sides};
use evia_latent::method::CriticOptimiser;
use evia_latent::net::{Activation, Adam, AdamSettings, Engine, Network, perceptron};

use crate::support::*;

#[test]
fn the_slope_and_the_penalised_loss_have_exact_gradients() {
    let cases = [
        (Activation::Silu, Sides::OneSided, Divergence::W1),
        (Activation::Silu, Sides::TwoSided, Divergence::W1),
        (Activation::LeakyRelu(0.2), Sides::TwoSided, Divergence::W1),
        (Activation::Silu, Sides::OneSided, Divergence::Kl),
        (Activation::Tanh, Sides::OneSided, Divergence::ChiSquared),
        (Activation::Sigmoid, Sides::TwoSided, Divergence::JensenShannon),
        (Activation::Silu, Sides::OneSided, Divergence::Hinge),
    ];
    for (activation, sides, divergence) in cases {
        let layers = perceptron(2, &[5, 4], 1, activation);
        // The penalty jumps at a leaky unit's kink, and with these weights no difference straddles one.
        let weights = values(normal(7, 1, 44) * 0.7);
        let critic =
            |weights: Vec<f32>, engine| Critic { network: Network::new(layers.clone(), weights, engine), divergence };
        for engine in [Engine::Fused, Engine::Burn] {
            let critic = critic(weights.clone(), engine);
            let slope = finite_differences(&[0.3, -0.8], 1e-3, |z| {
                mean(divergence.witness(critic.network.forward(matrix(z, 2))))
            });
            assert_close(&values(critic.evaluate(matrix(vec![0.3, -0.8], 2)).1), &slope, 1e-3);
        }

        let penalty = GradientPenalty { weight: 10.0, lipschitz: 0.005, sides };
        let loss =
            |weights| critic(weights, Engine::Fused).loss(normal(2, 6, 2), normal(3, 6, 2), penalty, &mut noise(4, 6));
        let found = loss(weights.clone());
        assert!(found.penalty > 0.001);
        let expected = finite_differences(&weights, 1e-3, |weights| {
            let loss = loss(weights);
            loss.penalty - loss.gap
        });
        assert_close(&found.gradient, &expected, 3e-3);
    }
}

#[test]
fn a_flat_critic_learns_the_distance_between_shifted_normals() {
    let network = Network::random(perceptron(2, &[32], 1, Activation::Silu), 0.0, Key::new(0), Engine::Fused);
    let (mut adam, mut critic) = (Adam::new(network.weight_count()), Critic { network, divergence: Divergence::W1 });
    let penalty = GradientPenalty { weight: 100.0, lipschitz: 1.0, sides: Sides::OneSided };
    let settings = AdamSettings { rate: 3e-3, betas: [0.5, 0.9], weight_decay: 0.0, clip: 0.0 };
    let loss = |critic: &Critic, noise: &mut evia::random::Noise| {
        critic.loss(noise.normal(2), noise.normal(2) + matrix(vec![1.2, -1.6], 2), penalty, noise)
    };
    let batch = &mut noise(0, 256);
    for _ in 0..600 {
        let gradient = loss(&critic, batch).gradient;
        assert!(critic.network.update(|weights| adam.step(weights, &gradient, settings)));
    }
    assert_close(&[loss(&critic, &mut noise(1, 20_000)).gap], &[2.0], 0.05);
}

#[test]
fn a_spectrally_normalised_critic_approaches_that_distance_from_below() {
    let config =
        config(&Layout::Image([1, 1, 2]), None, "latent=2 spectral_norm=true activation=leaky-relu critic_hidden=32");
    let mut critic = config.model.critic.build(&config.model.network, Key::new(0)).unwrap();
    let (mut optimiser, batch) =
        (CriticOptimiser::new(Some(&critic.network), &config.model.critic), &mut noise(0, 256));
    let settings = AdamSettings { rate: 3e-3, betas: [0.5, 0.9], weight_decay: 0.0, clip: 0.0 };
    let loss = |critic: &Critic, noise: &mut evia::random::Noise| {
        critic.loss(
            noise.normal(2),
            noise.normal(2) + matrix(vec![1.2, -1.6], 2),
            config.model.critic.gradient_penalty(),
            noise,
        )
    };
    for _ in 0..1000 {
        let gradient = loss(&critic, batch).gradient;
        assert!(optimiser.step(&mut critic.network, &gradient, settings));
    }
    let gap = loss(&critic, &mut noise(1, 20_000)).gap;
    assert!((1.8..2.03).contains(&gap), "{gap}");
}
