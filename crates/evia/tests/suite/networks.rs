//! The kernels against plain Burn.

use evia::tensor::values;
use evia_latent::net::{
    Activation, Adam, AdamSettings, Architecture, Engine, Layer, Link, Network, Window, perceptron,
};
use proptest::prelude::*;

use crate::support::*;

fn network(layers: &[Layer], engine: Engine) -> Network {
    let weights = layers.iter().enumerate().flat_map(|(index, layer)| {
        values(normal(index as u64, 1, layer.weight_count()) / ((layer.taps() * layer.inputs) as f32).sqrt())
    });
    Network::new(layers.to_vec(), weights.collect(), engine)
}

/// The output, then the input and weight gradients of a random linear function of it.
fn passes(layers: &[Layer], rows: usize, engine: Engine) -> [Vec<f32>; 3] {
    let network = network(layers, engine).tracked();
    let input = normal(100, rows, layers[0].input_width()).autodiff().require_grad();
    let output = network.forward(input.clone());
    let mut gradients = (output.clone() * normal(101, rows, output.dims()[1])).sum().backward();
    [values(output), values(input.grad(&gradients).unwrap()), network.gradient(&mut gradients)]
}

fn assert_engines_agree(layers: &[Layer], rows: usize) {
    for (fused, plain) in passes(layers, rows, Engine::Fused).iter().zip(passes(layers, rows, Engine::Burn)) {
        assert_close(fused, &plain, 1e-4);
    }
}

fn activations() -> impl Strategy<Value = Activation> {
    prop_oneof![
        Just(Activation::Identity),
        Just(Activation::LeakyRelu(0.2)),
        Just(Activation::Silu),
        Just(Activation::UnitTanh),
        Just(Activation::Tanh),
        Just(Activation::Sigmoid)
    ]
}

fn windows() -> impl Strategy<Value = Window> {
    let axis =
        || (1..6usize, 1..4usize, 0..3usize, 0..7usize).prop_map(|(k, s, p, extra)| (k + extra, k, s, p.min(k - 1)));
    (axis(), axis()).prop_map(|(y, x)| Window {
        fine: [y.0, x.0],
        kernel: [y.1, x.1],
        stride: [y.2, x.2],
        padding: [y.3, x.3],
    })
}

proptest! {
    #![proptest_config(property_cases(48))]

    #[test]
    fn dense_chains_match_burn(
        widths in prop::collection::vec(1..90usize, 2..5), activation in activations(), rows in 1..100usize,
    ) {
        assert_engines_agree(&perceptron(widths[0], &widths[2..], widths[1], activation), rows);
    }

    #[test]
    fn any_window_matches_burn(
        window in windows(), transposed: bool, inputs in 1..40usize, outputs in 1..40usize,
        activation in activations(), rows in 1..70usize,
    ) {
        let link = if transposed { Link::ConvTranspose(window) } else { Link::Conv(window) };
        assert_engines_agree(&[Layer { link, inputs, outputs, activation }], rows);
    }

    #[test]
    fn winograd_s_windows_match_burn(
        height in 6..19usize, width in 6..19usize, strided: bool, transposed: bool,
        inputs in 32..42usize, outputs in 32..42usize, rows in 1..4usize,
    ) {
        let (kernel, stride) = if strided { ([4; 2], [2; 2]) } else { ([3; 2], [1; 2]) };
        let window = Window { fine: [height, width], kernel, stride, padding: [1; 2] };
        let link = if transposed { Link::ConvTranspose(window) } else { Link::Conv(window) };
        assert_engines_agree(&[Layer { link, inputs, outputs, activation: Activation::Silu }], rows);
    }

    #[test]
    fn planned_networks_fit_any_image_and_match_burn(
        height in 1..24usize, width in 1..24usize, depth in 1..4usize,
        channels in prop::collection::vec(1..12usize, 0..4), rows in 1..40usize,
    ) {
        let plan = Architecture { grid: [height, width], channels: &channels, hidden: &[9], activation: Activation::Silu };
        let (encoder, decoder) = (plan.encoder(depth, 3), plan.decoder(3, depth));
        prop_assert_eq!(encoder[0].input_width(), height * width * depth);
        prop_assert_eq!(decoder.last().unwrap().output_width(), height * width * depth);
        assert_engines_agree(&[encoder, decoder].concat(), rows);
    }
}

#[test]
fn bytes_do_not_depend_on_threads_or_on_the_other_rows() {
    let plan = Architecture { grid: [16, 32], channels: &[40, 70], hidden: &[150], activation: Activation::Silu };
    let layers = plan.decoder(5, 3);
    let alone = on_threads(1, || passes(&layers, 70, Engine::Fused));
    assert_eq!(alone, on_threads(7, || passes(&layers, 70, Engine::Fused)));

    let last_row = network(&layers, Engine::Fused).forward(normal(100, 70, 5).narrow(0, 69, 1));
    assert_eq!(values(last_row), alone[0][69 * 1536..]);
}

fn normalised(engine: Engine) -> Network {
    let plan = Architecture { grid: [9, 12], channels: &[5, 7], hidden: &[6], activation: Activation::Silu };
    let mut network = Network::random(plan.strided_decoder(4, 3), 1.0, evia::random::Key::new(0), engine).normalised(3);
    let nudges = values(normal(1, 1, network.weight_count()) * 0.2);
    network.update(|weights| weights.iter_mut().zip(nudges).for_each(|(weight, nudge)| *weight += nudge));
    network
}

#[test]
fn batch_normalisation_matches_burn() {
    let [fused, plain] = [Engine::Fused, Engine::Burn].map(|engine| {
        let (network, input) = (normalised(engine).tracked(), normal(2, 70, 4).autodiff().require_grad());
        let output = network.forward(input.clone());
        let mut gradients = (output.clone() * normal(3, 70, output.dims()[1])).sum().backward();
        [values(output), values(input.grad(&gradients).unwrap()), network.gradient(&mut gradients)]
    });
    fused.iter().zip(&plain).for_each(|(fused, plain)| assert_close(fused, plain, 1e-4));
}

#[test]
fn running_statistics_converge_on_a_batch_and_then_leave_rows_independent() {
    let (mut network, input) = (normalised(Engine::Fused), normal(2, 40, 4) + 1.0);
    let in_training = values(network.tracked().forward(input.clone()));
    for _ in 0..150 {
        network.tracked().forward(input.clone());
        network.update(|_| ());
    }
    assert_close(&values(network.forward(input.narrow(0, 0, 1))), &in_training[..9 * 12 * 3], 1e-3);
}

#[test]
fn adam_follows_pytorch() {
    // torch.optim.AdamW([1, -2], lr=0.1, betas=(0.5, 0.9), weight_decay=0.01) on these three gradients.
    let settings = AdamSettings { rate: 0.1, betas: [0.5, 0.9], weight_decay: 0.01, clip: 0.0 };
    let (mut adam, mut weights) = (Adam::new(2), [1.0, -2.0]);
    for gradient in [[0.5, -1.0], [-0.25, 3.0], [2.0, 0.0]] {
        assert!(adam.step(&mut weights, &gradient, settings));
    }
    assert_close(&weights, &[0.806036, -2.006_54], 1e-6);

    let before = weights;
    assert!(!adam.step(&mut weights, &[f32::NAN, 1.0], settings));
    assert_eq!(weights, before);
}
