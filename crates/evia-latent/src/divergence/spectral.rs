//! Spectral normalisation (Miyato et al., 2018).

use nalgebra::{DMatrixView, DMatrixViewMut, DVector};

use crate::net::Layer;
use crate::{Network, Visitor};

/// The rounds of power iteration before the first step. Each step then takes one more.
const INITIAL_ROUNDS: usize = 30;

/// The unconstrained weights behind a network whose kernels are each scaled to a fixed largest singular value.
///
/// The network itself holds the scaled weights, so inference knows nothing of this.
#[derive(Clone, Debug)]
pub struct Spectral {
    layers: Vec<Layer>,
    /// Each kernel's largest singular value, once scaled.
    gain: f32,
    free: Vec<f32>,
    /// Each kernel's leading singular vector, on the side of its outputs.
    directions: Vec<DVector<f32>>,
}

impl Spectral {
    /// Scales `network` so that the product of its kernels' norms is `lipschitz`.
    pub fn new(network: &mut Network, lipschitz: f32) -> Self {
        let layers = network.layers().to_vec();
        let gain = lipschitz.powf(1.0 / layers.len() as f32);
        let directions = layers.iter().map(|layer| DVector::repeat(layer.outputs, 1.0)).collect();
        let mut spectral = Self { layers, gain, free: network.weights().to_vec(), directions };
        spectral.scale(network, INITIAL_ROUNDS);
        spectral
    }

    /// Hands `change` the free weights and their gradient, given the network's `gradient`, then rescales the network.
    pub fn update<T>(
        &mut self,
        network: &mut Network,
        gradient: &[f32],
        change: impl FnOnce(&mut [f32], &[f32]) -> T,
    ) -> T {
        let mut gradient = gradient.to_vec();
        for ((start, layer), direction) in starts(&self.layers).zip(&self.directions) {
            let (kernel, rows) = (view(&self.free[start..], layer), layer.taps() * layer.inputs);
            let image = kernel.tr_mul(direction);
            let norm = image.norm().max(f32::MIN_POSITIVE);
            let mut kernel_gradient = DMatrixViewMut::from_slice(&mut gradient[start..], layer.outputs, rows);
            // Growing along the leading singular pair only raises the divisor.
            let projection = kernel_gradient.dot(&kernel) / norm;
            kernel_gradient.ger(-projection * self.gain / (norm * norm), direction, &image, self.gain / norm);
        }
        let result = change(&mut self.free, &gradient);
        self.scale(network, 1);
        result
    }

    fn scale(&mut self, network: &mut Network, rounds: usize) {
        network.update(|weights| {
            weights.copy_from_slice(&self.free);
            for ((start, layer), direction) in starts(&self.layers).zip(&mut self.directions) {
                let kernel = view(&self.free[start..], layer);
                for _ in 0..rounds {
                    *direction = (kernel * kernel.tr_mul(direction)).try_normalize(0.0).unwrap_or(direction.clone());
                }
                let factor = self.gain / kernel.tr_mul(direction).norm().max(f32::MIN_POSITIVE);
                weights[start..][..layer.kernel_len()].iter_mut().for_each(|weight| *weight *= factor);
            }
        });
    }

    /// Visits the state by name, to save or load it.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        visitor(&format!("{name}.free"), &[self.free.len()], &mut self.free);
        for (index, direction) in self.directions.iter_mut().enumerate() {
            visitor(&format!("{name}.{index}.direction"), &[direction.len()], direction.as_mut_slice());
        }
    }
}

/// Each layer, with the place of its first weight.
fn starts(layers: &[Layer]) -> impl Iterator<Item = (usize, &Layer)> {
    layers.iter().scan(0, |end, layer| Some((std::mem::replace(end, *end + layer.weight_count()), layer)))
}

/// The kernel that begins `weights`, with a row for each output channel.
fn view<'a>(weights: &'a [f32], layer: &Layer) -> DMatrixView<'a, f32> {
    DMatrixView::from_slice(weights, layer.outputs, layer.taps() * layer.inputs)
}
