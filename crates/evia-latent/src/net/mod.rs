//! A network as a list of layers, run on the fused kernels or as plain Burn operations.

mod adam;
mod fused;
mod limits;
mod normalise;
mod plain;
mod plan;
mod schedule;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use adam::{Adam, AdamSettings};
use burn::tensor::Gradients;
pub use evia_kernels::{Activation, Layer, Link, Window};
use evia_kernels::{Chain, Packed};
pub use limits::WeightLimit;
pub(crate) use plain::activate;
pub use plan::{ActivationName, Architecture, NetworkName, NetworkSettings, perceptron};
use rand::RngExt;
pub use schedule::{OptimiserSettings, Schedule};

use crate::{Key, Matrix, Visitor, choice, device, matrix, values};

choice! {
    /// What runs a network's layers.
    Engine {
        /// The CPU kernels, unless a device is chosen.
        Fused,
        /// Burn's own operations, which are the reference for the kernels.
        Burn,
    }
}

/// Layers with their weights. Cloning shares the weights.
#[derive(Clone, Debug)]
pub struct Network {
    chain: Arc<Chain>,
    engine: Engine,
    /// Each layer's weights in turn, and then the gains of any batch normalisation.
    weights: Arc<Vec<f32>>,
    /// In a tracked network, the weights as one row that is an autodiff leaf.
    leaf: Option<Matrix>,
    normalisation: Option<Normalisation>,
    prepared: Arc<Prepared>,
}

/// The weights in each engine's layout, made on first use and shared by every pass until the weights change.
#[derive(Debug, Default)]
struct Prepared {
    packed: OnceLock<Arc<Packed>>,
    row: OnceLock<Matrix>,
}

/// Batch normalisation of a network's first layers.
#[derive(Clone, Debug)]
struct Normalisation {
    layers: usize,
    stages: Vec<Arc<Chain>>,
    /// Each layer's running means, then its variances.
    running: Vec<f32>,
    /// The batch statistics of the latest training pass, laid out as `running` is, until the next update.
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
        Self { chain, engine, weights: weights.into(), leaf: None, normalisation: None, prepared: Arc::default() }
    }

    /// A copy of this network with other `weights`, of the same length.
    pub(crate) fn with_weights(&self, weights: Vec<f32>) -> Self {
        Self { weights: weights.into(), leaf: None, prepared: Arc::default(), ..self.clone() }
    }

    /// The weights, in the order that [`Layer`] describes.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// Adds batch normalisation to the first `layers`.
    ///
    /// A [`Self::tracked`] network uses each batch's statistics. Any other uses their running means, so that its rows
    /// do not depend on one another.
    pub fn normalised(self, layers: usize) -> Self {
        if layers == 0 {
            return self;
        }
        let first = &self.layers()[..layers];
        let running = first.iter().flat_map(|it| [vec![0.0; it.outputs], vec![1.0; it.outputs]].concat()).collect();
        let stages = normalise::stages(self.layers(), layers);
        let gains = vec![1.0; normalise::channels(first)];
        let normalisation = Some(Normalisation { layers, stages, running, latest: Arc::default() });
        Self { normalisation, ..self.with_weights([&self.weights[..], &gains].concat()) }
    }

    /// Whether it has batch normalisation, which makes the rows of a training pass depend on one another.
    pub fn is_normalised(&self) -> bool {
        self.normalisation.is_some()
    }

    /// A network with Kaiming (He) uniform initialisation, but for the last layer, whose gain is `last_gain`.
    pub fn random(layers: Vec<Layer>, last_gain: f32, key: Key, engine: Engine) -> Self {
        let mut generator = key.generator();
        let mut weights = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let overlap = if let Link::ConvTranspose(window) = layer.link { window.stride.iter().product() } else { 1 };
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
        self.weights.len()
    }

    /// The output for each row. It is differentiable in `input`, and in the weights of a [`Self::tracked`] network.
    pub fn forward(&self, input: Matrix) -> Matrix {
        if let Some(normalisation) = self.normalisation.as_ref().filter(|_| self.leaf.is_some()) {
            return self.forward_normalised(normalisation, input);
        }
        let Some(packed) = self.packed().cloned() else {
            return plain::forward(self.layers(), input, self.row());
        };
        let (rows, width) = (values(input.clone()), self.chain.output_width());
        if !input.is_tracked() && self.leaf.is_none() {
            return matrix(packed.forward(&rows), width);
        }
        let (output, recording) = packed.record(&rows);
        let backward = move |seed: Vec<f32>, wanted| packed.backward(recording, &seed, wanted);
        fused::attach(input, self.leaf.clone(), matrix(output, width), backward)
    }

    fn forward_normalised(&self, normalisation: &Normalisation, input: Matrix) -> Matrix {
        if !self.is_fused() {
            let (output, stats) = plain::forward_normalised(self.layers(), normalisation.layers, input, self.row());
            normalisation.swap_latest(stats);
            return output;
        }
        let rows = values(input.clone());
        let (output, stats, backward) = normalise::record(self.layers(), &normalisation.stages, &self.weights, rows);
        normalisation.swap_latest(stats);
        fused::attach(input, self.leaf.clone(), matrix(output, self.chain.output_width()), backward)
    }

    /// The chain's weights, with any running statistics folded in.
    fn folded(&self) -> Cow<'_, [f32]> {
        let Some(Normalisation { running, .. }) = &self.normalisation else { return self.weights().into() };
        normalise::fold(self.layers(), self.weights.to_vec(), running).into()
    }

    /// The weights as Burn takes them: the leaf, or else the folded ones.
    fn row(&self) -> Matrix {
        let fixed = || self.prepared.row.get_or_init(|| matrix(self.folded().into(), self.chain.weight_count()));
        self.leaf.as_ref().unwrap_or_else(fixed).clone()
    }

    fn is_fused(&self) -> bool {
        self.engine == Engine::Fused && !device::is_chosen()
    }

    /// The output of a dense network with one output, and its gradient in the input, both written as forward
    /// operations. Burn has no second derivatives, and this gradient can be differentiated again.
    pub fn forward_with_gradient(&self, input: Matrix) -> (Matrix, Matrix) {
        plain::forward_with_gradient(self.layers(), input, self.row())
    }

    /// A copy of this network whose weights are an autodiff leaf, for one backward pass.
    pub fn tracked(&self) -> Self {
        let leaf = matrix(self.weights.to_vec(), self.weight_count()).autodiff().require_grad();
        Self { leaf: Some(leaf), ..self.clone() }
    }

    /// The gradient of a [`Self::tracked`] network's weights.
    pub fn gradient(&self, gradients: &mut Gradients) -> Vec<f32> {
        let gradient = self.leaf.as_ref().and_then(|leaf| leaf.grad_remove(gradients));
        values(gradient.expect("the loss depends on the tracked network"))
    }

    /// Lets `change` alter the batch statistics of the latest training pass, before an update takes them in.
    pub(crate) fn change_statistics(&self, change: impl FnOnce(Vec<f32>) -> Vec<f32>) {
        if let Some(normalisation) = &self.normalisation {
            normalisation.swap_latest(change(normalisation.swap_latest(Vec::new())));
        }
    }

    /// Changes the weights in place, and moves the running statistics towards those of the latest training pass.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut [f32]) -> T) -> T {
        let result = change(Arc::make_mut(&mut self.weights).as_mut_slice());
        if let Some(normalisation) = &mut self.normalisation {
            let latest = normalisation.swap_latest(Vec::new());
            for (old, new) in normalisation.running.iter_mut().zip(latest) {
                *old += normalise::MOMENTUM * (new - *old);
            }
        }
        (self.leaf, self.prepared) = (None, Arc::default());
        result
    }

    /// Visits the weights as `NAME.LAYER.weight` and `NAME.LAYER.bias`, then any `NAME.gains` and `NAME.statistics`.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        let chain = Arc::clone(&self.chain);
        self.update(|mut weights| {
            for (index, layer) in chain.layers().iter().enumerate() {
                let own = weights.split_off_mut(..layer.weight_count()).expect("weights for each layer");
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

    /// The weights as the kernels take them, unless Burn runs the network.
    pub(crate) fn packed(&self) -> Option<&Arc<Packed>> {
        if !self.is_fused() {
            return None;
        }
        if self.prepared.packed.get().is_none() {
            // Packing uses the thread pool, so it must not run under the cell's lock.
            let packed = Arc::new(self.chain.pack(&self.folded()));
            self.prepared.packed.get_or_init(|| packed);
        }
        self.prepared.packed.get()
    }
}
