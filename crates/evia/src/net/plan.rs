//! Layers for a shape of data.

use super::{Activation, Layer, Link, Window};

/// Dense layers through `hidden`, with no activation on the last.
pub fn perceptron(inputs: usize, hidden: &[usize], outputs: usize, activation: Activation) -> Vec<Layer> {
    let widths = [&[inputs], hidden, &[outputs]].concat();
    finish(widths.windows(2).map(|pair| Layer::dense(pair[0], pair[1], activation)).collect())
}

fn finish(mut layers: Vec<Layer>) -> Vec<Layer> {
    if let Some(last) = layers.last_mut() {
        last.activation = Activation::Identity;
    }
    layers
}

/// An encoder and its mirror image, the decoder.
#[derive(Clone, Debug)]
pub struct Blueprint<'a> {
    /// The data's height and width. A table's are 1.
    pub grid: [usize; 2],
    /// The channels after each convolution, from the data inwards.
    pub channels: &'a [usize],
    /// The widths of the dense layers that follow.
    pub hidden: &'a [usize],
    /// The activation of all but the last layer.
    pub activation: Activation,
}

impl Blueprint<'_> {
    /// An axis shorter than this is not halved again.
    pub const SHORTEST_HALVED: usize = 6;

    /// From `inputs` values for each pixel to `outputs` values in all.
    pub fn encoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let mut layers = Vec::new();
        let (mut grid, mut inputs) = (self.grid, inputs);
        for &outputs in self.channels {
            let window = halving(grid);
            layers.push(Layer { link: Link::Conv(window), inputs, outputs, activation: self.activation });
            (grid, inputs) = (window.coarse(), outputs);
        }
        layers.extend(perceptron(grid[0] * grid[1] * inputs, self.hidden, outputs, self.activation));
        layers
    }

    /// From `inputs` values in all to `outputs` values for each pixel.
    pub fn decoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let mirror = |layer: Layer| {
            let link = if let Link::Conv(window) = layer.link { Link::ConvTranspose(window) } else { Link::Dense };
            Layer { link, inputs: layer.outputs, outputs: layer.inputs, activation: self.activation }
        };
        finish(self.encoder(outputs, inputs).into_iter().rev().map(mirror).collect())
    }
}

/// A 4x4 window of stride 2, narrowed to stride 1 along an axis that is already short.
fn halving(fine: [usize; 2]) -> Window {
    let [rows, columns] = fine.map(|size| match size {
        1 => (1, 1, 0),
        ..Blueprint::SHORTEST_HALVED => (3, 1, 1),
        _ => (4, 2, 1),
    });
    Window { fine, kernel: [rows.0, columns.0], stride: [rows.1, columns.1], padding: [rows.2, columns.2] }
}
