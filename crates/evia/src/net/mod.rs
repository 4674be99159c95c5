//! A network as a list of layers, run on the fused kernels or as plain Burn operations.

mod adam;
mod fused;
mod normalise;
mod plain;
mod plan;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use adam::{Adam, AdamSettings};
use burn::tensor::Gradients;
pub use evia_kernels::{Activation, Layer, Link, Window};
use evia_kernels::{Chain, Packed};
pub(crate) use plain::activate;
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
    /// One row, holding each layer's weights in turn, and then the gains of any batch normalisation.
    weights: Matrix,
    normalisation: Option<Normalisation>,
    /// Packed on first use, and then shared by every pass until the weights change.
    packed: Arc<OnceLock<Arc<Packed>>>,
}

/// Batch normalisation of a network's first layers.
#[derive(Clone, Debug)]
struct Normalisation {
    layers: usize,
    stages: Vec<Arc<Chain>>,
    /// Each layer's running means, then its variances.
    running: Vec<f32>,
    /// The same for the latest training pass, until the weights are next updated.
    latest: Arc<Mutex<Vec<f32>>>,
}

impl Normalisation {
    fn swap_latest(&self, statistics: Vec<f32>) -> Vec<f32> {
        std::mem::replace(&mut self.latest.lock().unwrap_or_else(PoisonError::into_inner), statistics)
    }
}

impl Network {
    /// A network with the given weights, in the order that [`Layer`] describes.
    pub fn new(layers: Vec<Layer>, weights: Vec<f32>, engine: Engine) -> Self {
        let chain = Chain::new(layers);
        assert_eq!(weights.len(), chain.weight_count(), "the weights do not fit the layers");
        Self {
            weights: matrix(weights, chain.weight_count()),
            chain,
            engine,
            normalisation: None,
            packed: Arc::default(),
        }
    }

    /// The same network with batch normalisation in its first `layers`.
    ///
    /// A [`Self::tracked`] network uses each batch's statistics. Any other uses their running means, so that its rows do
    /// not depend on one another.
    pub fn normalised(self, layers: usize) -> Self {
        if layers == 0 {
            return self;
        }
        let first = &self.layers()[..layers];
        let running = first.iter().flat_map(|it| [vec![0.0; it.outputs], vec![1.0; it.outputs]].concat()).collect();
        let stages = normalise::stages(self.layers(), layers);
        let gains = vec![1.0; normalise::channels(first)];
        let normalisation = Some(Normalisation { layers, stages, running, latest: Arc::default() });
        let count = self.weight_count() + gains.len();
        Self {
            weights: matrix([values(self.weights), gains].concat(), count),
            normalisation,
            packed: Arc::default(),
            ..self
        }
    }

    /// Whether the rows of a training pass depend on one another.
    pub fn is_normalised(&self) -> bool {
        self.normalisation.is_some()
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

    /// A network that passes this one's output through unchanged.
    pub(crate) fn identity_after(&self) -> Self {
        let last = self.layers()[self.layers().len() - 1];
        let window = Window { fine: last.grids().1, kernel: [1; 2], stride: [1; 2], padding: [0; 2] };
        let size = last.outputs;
        let layer = Layer { link: Link::Conv(window), inputs: size, outputs: size, activation: Activation::Identity };
        let weights = (0..layer.weight_count()).map(|at| f32::from(at / size == at % size)).collect();
        Self::new(vec![layer], weights, self.engine)
    }

    /// The layers, in order.
    pub fn layers(&self) -> &[Layer] {
        self.chain.layers()
    }

    /// The number of weights, biases and gains.
    pub fn weight_count(&self) -> usize {
        self.weights.dims()[1]
    }

    /// The output for each row. It is differentiable in `input`, and in the weights of a [`Self::tracked`] network.
    pub fn forward(&self, input: Matrix) -> Matrix {
        if let Some(normalisation) = self.normalisation.as_ref().filter(|_| self.weights.is_tracked()) {
            return self.forward_normalised(normalisation, input);
        }
        let Some(packed) = self.packed().cloned() else {
            return plain::forward(self.layers(), input, self.folded());
        };
        let (rows, width) = (values(input.clone()), self.chain.output_width());
        if !input.is_tracked() && !self.weights.is_tracked() {
            return matrix(packed.forward(&rows), width);
        }
        let (output, recording) = packed.record(&rows);
        let way_back = move |seed: Vec<f32>, wanted| packed.backward(recording, &seed, wanted);
        fused::attach(input, self.weights.clone(), matrix(output, width), way_back)
    }

    fn forward_normalised(&self, normalisation: &Normalisation, input: Matrix) -> Matrix {
        let (layers, weights) = (self.layers(), self.weights.clone());
        let (output, statistics) = match self.engine {
            Engine::Burn => plain::forward_normalised(layers, normalisation.layers, input, weights),
            Engine::Fused => {
                let (output, statistics, way_back) =
                    normalise::record(layers, &normalisation.stages, &values(weights.clone()), values(input.clone()));
                (fused::attach(input, weights, matrix(output, self.chain.output_width()), way_back), statistics)
            }
        };
        normalisation.swap_latest(statistics);
        output
    }

    /// The chain's weights, with any running statistics folded in.
    fn folded(&self) -> Matrix {
        let Some(Normalisation { running, .. }) = &self.normalisation else { return self.weights.clone() };
        matrix(normalise::fold(self.layers(), values(self.weights.clone()), running), self.chain.weight_count())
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

    /// Changes the weights in place, and moves the running statistics towards those of the latest training pass.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        // Taking the tensor out lets Burn hand over its buffer without a copy.
        let mut weights = values(std::mem::replace(&mut self.weights, matrix(vec![0.0], 1)));
        let result = change(&mut weights);
        let count = weights.len();
        self.weights = matrix(weights, count);
        if let Some(normalisation) = &mut self.normalisation {
            let latest = normalisation.swap_latest(Vec::new());
            normalisation
                .running
                .iter_mut()
                .zip(latest)
                .for_each(|(old, new)| *old += normalise::MOMENTUM * (new - *old));
        }
        self.packed = Arc::default();
        result
    }

    /// Walks the weights as `NAME.LAYER.weight` and `NAME.LAYER.bias`, then any `NAME.gains` and `NAME.statistics`.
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
            visitor(&format!("{name}.gains"), &[weights.len()], weights);
        });
        if let Some(Normalisation { running, .. }) = &mut self.normalisation {
            visitor(&format!("{name}.statistics"), &[running.len()], running);
        }
    }

    /// The weights as the kernels take them, unless the engine is Burn.
    pub(crate) fn packed(&self) -> Option<&Arc<Packed>> {
        if self.engine == Engine::Burn {
            return None;
        }
        if self.packed.get().is_none() {
            // Packing uses the thread pool, so it must not run under the cell's lock.
            let packed = Arc::new(self.chain.pack(&values(self.folded())));
            self.packed.get_or_init(|| packed);
        }
        self.packed.get()
    }
}
