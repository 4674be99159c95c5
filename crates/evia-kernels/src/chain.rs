//! A planned network, and its weights laid out for the products.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::product::{Matrix, Product, Sink};
use crate::winograd::Plan;
use crate::wiring::Wiring;
use crate::{Lanes, Layer};

pub(crate) const FORWARD: usize = 0;
pub(crate) const BACK: usize = 1;

/// One tile's saved activations, for backpropagation. Entry 0 is the input, and entry i + 1 belongs to layer i.
#[derive(Debug)]
pub(crate) struct Tape {
    pub values: Vec<Vec<Lanes>>,
    /// The activations' derivatives after the forward pass, and the pre-activations' gradients after the backward one.
    pub grads: Vec<Vec<Lanes>>,
    /// The gradient of the output.
    pub seed: Vec<Lanes>,
    /// Scratch space for one patch of a Winograd convolution.
    pub scratch: Vec<Lanes>,
}

/// A sequence of layers, planned once for any weights and any number of rows.
#[derive(Debug)]
pub struct Chain {
    layers: Vec<Layer>,
    pub(crate) wirings: Vec<Wiring>,
    /// The forward and backward Winograd plans, for each layer that gains by them.
    plans: Vec<Option<[Plan; 2]>>,
    /// A pool of unused tapes, so that a pass neither allocates them nor faults them in.
    spare: Mutex<Vec<Tape>>,
}

impl Chain {
    /// Plans `layers`.
    ///
    /// # Panics
    /// If there are none, or a layer's output is not as wide as the next one's input.
    pub fn new(layers: Vec<Layer>) -> Arc<Self> {
        assert!(!layers.is_empty(), "a chain needs a layer");
        for pair in layers.windows(2) {
            assert_eq!(pair[0].output_width(), pair[1].input_width(), "{:?} cannot feed {:?}", pair[0], pair[1]);
        }
        let wirings: Vec<_> = layers.iter().map(Wiring::new).collect();
        let plans = layers.iter().zip(&wirings).map(|(layer, wiring)| Plan::both(layer, wiring)).collect();
        Arc::new(Self { layers, wirings, plans, spare: Mutex::default() })
    }

    /// The layers, in order.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The number of values in an input row.
    pub fn input_width(&self) -> usize {
        self.layers[0].input_width()
    }

    /// The number of values in an output row.
    pub fn output_width(&self) -> usize {
        self.layers[self.layers.len() - 1].output_width()
    }

    /// The number of weights and biases in all layers.
    pub fn weight_count(&self) -> usize {
        self.layers.iter().map(Layer::weight_count).sum()
    }

    /// Lays out `weights`, which hold each layer's in turn, for any number of passes.
    ///
    /// # Panics
    /// If they are not [`Self::weight_count`] long.
    pub fn pack(self: &Arc<Self>, mut weights: &[f32]) -> Packed {
        assert_eq!(weights.len(), self.weight_count(), "the weights do not fit the chain");
        let layers = self.layers.iter().zip(&self.plans).map(|(layer, plans)| {
            let own;
            (own, weights) = weights.split_at(layer.weight_count());
            let (kernel, bias) = own.split_at(layer.kernel_len());
            let matrices = [FORWARD, BACK].map(|direction| {
                let transformed = plans.as_ref().map(|plans| plans[direction].transform(layer, kernel));
                Matrix::new(transformed.as_deref().unwrap_or(kernel), layer.inputs, layer.outputs, direction == BACK)
            });
            PackedLayer { matrices, bias: bias.to_vec() }
        });
        Packed { layers: layers.collect(), chain: Arc::clone(self) }
    }

    fn widths(&self) -> impl Iterator<Item = usize> {
        std::iter::once(self.input_width()).chain(self.layers.iter().map(Layer::output_width))
    }

    pub(crate) fn tape_bytes(&self) -> usize {
        (2 * self.widths().sum::<usize>() + self.output_width()) * size_of::<Lanes>()
    }

    pub(crate) fn spare(&self) -> MutexGuard<'_, Vec<Tape>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn tape(&self) -> Tape {
        let spare = self.spare().pop();
        spare.unwrap_or_else(|| {
            let buffers = || self.widths().map(|width| vec![Lanes::ZERO; width]).collect();
            Tape {
                values: buffers(),
                grads: buffers(),
                seed: vec![Lanes::ZERO; self.output_width()],
                scratch: Vec::new(),
            }
        })
    }
}

#[derive(Debug)]
pub(crate) struct PackedLayer {
    matrices: [Matrix; 2],
    pub bias: Vec<f32>,
}

/// A chain with fixed weights. Its passes take and return row-major matrices, and use the current Rayon pool.
#[derive(Debug)]
pub struct Packed {
    pub(crate) chain: Arc<Chain>,
    pub(crate) layers: Vec<PackedLayer>,
}

impl Packed {
    /// One layer's sums over one tile, in one direction and in up to `splits` parallel parts.
    pub(crate) fn multiply(
        &self,
        (layer, direction): (usize, usize),
        source: &[Lanes],
        sink: Sink,
        scratch: &mut Vec<Lanes>,
        splits: usize,
    ) {
        let (matrix, wiring) = (&self.layers[layer].matrices[direction], &self.chain.wirings[layer]);
        match &self.chain.plans[layer] {
            Some(plans) => plans[direction].run(matrix, source, sink, scratch, splits),
            None => Product::new(matrix, [&wiring.forward, &wiring.backward][direction], source, sink).run(splits),
        }
    }
}
