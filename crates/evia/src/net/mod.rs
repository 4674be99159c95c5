//! A network as a list of layers, run on the fused kernels or as plain Burn operations.

mod adam;
mod fused;
mod plain;
mod plan;

use std::sync::{Arc, OnceLock};

pub use adam::{Adam, AdamSettings};
use burn::tensor::Gradients;
pub use evia_kernels::{Activation, Layer, Link, Window};
use evia_kernels::{Chain, Packed};
pub use plan::{Blueprint, perceptron};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::random::Key;
use crate::tensor::{Matrix, Visitor, matrix, values};

/// What runs a network's layers.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    /// The CPU kernels.
    Fused,
    /// Burn's own operations, which are the reference for the kernels.
    Burn,
}

/// Layers with their weights. Cloning shares the weights.
#[derive(Clone, Debug)]
pub struct Network {
    chain: Arc<Chain>,
    engine: Engine,
    /// One row, holding each layer's weights in turn.
    weights: Matrix,
    /// Packed on first use, and then shared by every pass until the weights change.
    packed: Arc<OnceLock<Arc<Packed>>>,
}

impl Network {
    /// A network with the given weights, in the order that [`Layer`] describes.
    pub fn new(layers: Vec<Layer>, weights: Vec<f32>, engine: Engine) -> Self {
        let chain = Chain::new(layers);
        assert_eq!(weights.len(), chain.weight_count(), "the weights do not fit the layers");
        Self { weights: matrix(weights, chain.weight_count()), chain, engine, packed: Arc::default() }
    }

    /// A network whose random weights keep the signal's size from layer to layer. Those of the last layer are
    /// multiplied by `last_gain`.
    pub fn random(layers: Vec<Layer>, last_gain: f32, key: Key, engine: Engine) -> Self {
        let mut generator = key.generator();
        let mut weights = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let overlap = match layer.link {
                Link::ConvTranspose(window) => window.stride.iter().product(),
                _ => 1,
            };
            let fan_in = (layer.taps() * layer.inputs).div_ceil(overlap);
            let gain = if index + 1 == layers.len() { last_gain } else { 2f32.sqrt() };
            let bound = gain * (3.0 / fan_in as f32).sqrt();
            weights.extend((0..layer.kernel_len()).map(|_| bound * generator.random_range(-1.0..1.0)));
            weights.resize(weights.len() + layer.outputs, 0.0);
        }
        Self::new(layers, weights, engine)
    }

    /// The layers, in order.
    pub fn layers(&self) -> &[Layer] {
        self.chain.layers()
    }

    /// The number of weights and biases.
    pub fn weight_count(&self) -> usize {
        self.chain.weight_count()
    }

    /// The output for each row. It is differentiable in `input`, and in the weights of a [`Self::tracked`] network.
    pub fn forward(&self, input: Matrix) -> Matrix {
        match self.packed() {
            Some(packed) => fused::forward(packed, input, self.weights.clone(), self.chain.output_width()),
            None => plain::forward(self.layers(), input, self.weights.clone()),
        }
    }

    /// The output of a dense network with one output, and its gradient in the input, both written as forward
    /// operations. Burn has no second derivatives, and this gradient can be differentiated again.
    pub fn forward_with_slope(&self, input: Matrix) -> (Matrix, Matrix) {
        plain::forward_with_slope(self.layers(), input, self.weights.clone())
    }

    /// The same network, with its weights as a leaf for one backward pass.
    pub fn tracked(&self) -> Self {
        Self { weights: self.weights.clone().autodiff().require_grad(), ..self.clone() }
    }

    /// The gradient of a [`Self::tracked`] network's weights.
    pub fn gradient(&self, gradients: &mut Gradients) -> Vec<f32> {
        values(self.weights.grad_remove(gradients).expect("the loss depends on the tracked network"))
    }

    /// Changes the weights in place.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        // Taking the tensor out lets Burn hand over its buffer without a copy.
        let mut weights = values(std::mem::replace(&mut self.weights, matrix(vec![0.0], 1)));
        let result = change(&mut weights);
        self.weights = matrix(weights, self.weight_count());
        self.packed = Arc::default();
        result
    }

    /// Walks the weights as `NAME.LAYER.weight` and `NAME.LAYER.bias`.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        let chain = Arc::clone(&self.chain);
        self.update(|mut weights| {
            for (index, layer) in chain.layers().iter().enumerate() {
                let own;
                (own, weights) = weights.split_at_mut(layer.weight_count());
                let (kernel, bias) = own.split_at_mut(layer.kernel_len());
                let [height, width] = layer.window().kernel;
                let shape = [height, width, layer.inputs, layer.outputs];
                let shape = if layer.link == Link::Dense { &shape[2..] } else { &shape[..] };
                visitor(&format!("{name}.{index}.weight"), shape, kernel);
                visitor(&format!("{name}.{index}.bias"), &[layer.outputs], bias);
            }
        });
    }

    /// The weights as the kernels take them, unless the engine is Burn.
    pub(crate) fn packed(&self) -> Option<&Arc<Packed>> {
        if self.engine == Engine::Burn {
            return None;
        }
        if self.packed.get().is_none() {
            // Packing uses the thread pool, so it must not run under the cell's lock.
            let packed = Arc::new(self.chain.pack(&values(self.weights.clone())));
            self.packed.get_or_init(|| packed);
        }
        self.packed.get()
    }
}
