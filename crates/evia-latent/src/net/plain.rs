//! Each layer as Burn operations.

use burn::tensor::activation::{leaky_relu, sigmoid, silu};
use burn::tensor::module::{conv_transpose2d, conv2d};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions};

use super::{Activation, Layer, Link, normalise};
use crate::{Matrix, values};

pub fn forward(layers: &[Layer], input: Matrix, weights: Matrix) -> Matrix {
    split(layers, weights)
        .fold(input, |x, (layer, kernel, bias)| activate(layer.activation, affine(layer, x, kernel, bias)))
}

/// A forward pass with batch normalisation in the first `normalised` layers. Returns the batch statistics too.
pub fn forward_normalised(layers: &[Layer], normalised: usize, input: Matrix, weights: Matrix) -> (Matrix, Vec<f32>) {
    let (mut x, mut statistics) = (input, Vec::new());
    let first_gain = weights.dims()[1] - normalise::channels(&layers[..normalised]);
    for (index, (layer, kernel, bias)) in split(layers, weights.clone()).enumerate() {
        x = affine(layer, x, kernel, bias.clone());
        if index < normalised {
            let shape = x.dims();
            let gains = weights.clone().narrow(1, first_gain + statistics.len() / 2, layer.outputs);
            let pixels = x.reshape([shape[0] * shape[1] / layer.outputs, layer.outputs]);
            let mean = pixels.clone().mean_dim(0);
            let variance = (pixels.clone() - mean.clone()).square().mean_dim(0);
            statistics.extend([&mean, &variance].into_iter().flat_map(|moment| values(moment.clone())));
            x = ((pixels - mean) / (variance + normalise::EPSILON).sqrt() * gains + bias).reshape(shape);
        }
        x = activate(layer.activation, x);
    }
    (x, statistics)
}

pub fn forward_with_gradient(layers: &[Layer], input: Matrix, weights: Matrix) -> (Matrix, Matrix) {
    let mut output = input;
    let mut factors = Vec::new();
    for (layer, kernel, bias) in split(layers, weights) {
        assert_eq!(layer.link, Link::Dense, "only a dense network's input gradient is written out");
        let sum = affine(layer, output, kernel.clone(), bias);
        factors.push((derivative(layer, sum.clone()), kernel.transpose()));
        output = activate(layer.activation, sum);
    }
    let mut gradient = output.ones_like();
    for (derivative, kernel) in factors.into_iter().rev() {
        let sum_gradient = if let Some(derivative) = derivative { gradient * derivative } else { gradient };
        gradient = sum_gradient.matmul(kernel);
    }
    (output, gradient)
}

/// Each layer with its kernel, as `[taps * inputs, outputs]`, and its bias.
fn split(layers: &[Layer], weights: Matrix) -> impl Iterator<Item = (&Layer, Matrix, Matrix)> {
    layers.iter().scan(0, move |start, layer| {
        let kernel = weights.clone().narrow(1, *start, layer.kernel_len());
        let bias = weights.clone().narrow(1, *start + layer.kernel_len(), layer.outputs);
        *start += layer.weight_count();
        Some((layer, kernel.reshape([layer.taps() * layer.inputs, layer.outputs]), bias))
    })
}

fn affine(layer: &Layer, x: Matrix, kernel: Matrix, bias: Matrix) -> Matrix {
    let (Link::Conv(window) | Link::ConvTranspose(window)) = layer.link else {
        return x.matmul(kernel) + bias;
    };
    let rows = x.dims()[0];
    let (grid, _) = layer.grids();
    let image = x.reshape([rows, grid[0], grid[1], layer.inputs]).permute([0, 3, 1, 2]);
    let kernel = kernel.reshape([window.kernel[0], window.kernel[1], layer.inputs, layer.outputs]);
    let bias = Some(bias.reshape([layer.outputs]));
    let image = if matches!(layer.link, Link::Conv(_)) {
        conv2d(image, kernel.permute([3, 2, 0, 1]), bias, ConvOptions::new(window.stride, window.padding, [1, 1], 1))
    } else {
        let remainder = |i: usize| (window.fine[i] + 2 * window.padding[i] - window.kernel[i]) % window.stride[i];
        let options = ConvTransposeOptions::new(window.stride, window.padding, [0, 1].map(remainder), [1, 1], 1);
        conv_transpose2d(image, kernel.permute([2, 3, 0, 1]), bias, options)
    };
    image.permute([0, 2, 3, 1]).reshape([rows, layer.output_width()])
}

/// An activation as Burn operations.
pub fn activate(activation: Activation, x: Matrix) -> Matrix {
    match activation {
        Activation::Identity => x,
        Activation::LeakyRelu(leak) => leaky_relu(x, leak.into()),
        Activation::Silu => silu(x),
        Activation::UnitTanh => sigmoid(x * 2.0),
        Activation::Tanh => x.tanh(),
        Activation::Sigmoid => sigmoid(x),
    }
}

/// The activation's derivative, unless it is 1.
fn derivative(layer: &Layer, x: Matrix) -> Option<Matrix> {
    match layer.activation {
        Activation::Identity => None,
        Activation::LeakyRelu(leak) => Some(x.inner().greater_equal_scalar(0.0).float() * (1.0 - leak) + leak),
        Activation::Silu => {
            let gate = sigmoid(x.clone());
            Some(gate.clone() * (x * (1.0 - gate) + 1.0))
        }
        Activation::UnitTanh => Some((1.0 - x.tanh().square()) * 0.5),
        Activation::Tanh => Some(1.0 - x.tanh().square()),
        Activation::Sigmoid => Some(sigmoid(x.clone()) * sigmoid(-x)),
    }
}
