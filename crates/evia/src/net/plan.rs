//! Layers for a shape of data.

use super::{Activation, Layer, Link, Window};

/// Dense layers through `hidden`, with no activation on the last.
pub fn perceptron(inputs: usize, hidden: &[usize], outputs: usize, activation: Activation) -> Vec<Layer> {
    let widths = [&[inputs], hidden, &[outputs]].concat();
    finish(widths.windows(2).map(|pair| Layer::dense(pair[0], pair[1], activation)).collect(), Activation::Identity)
}

fn finish(mut layers: Vec<Layer>, activation: Activation) -> Vec<Layer> {
    if let Some(last) = layers.last_mut() {
        last.activation = activation;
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
        self.narrowing(inputs, outputs, halving)
    }

    fn narrowing(&self, inputs: usize, outputs: usize, window: impl Fn([usize; 2]) -> Window) -> Vec<Layer> {
        let mut layers = Vec::new();
        let (mut grid, mut inputs) = (self.grid, inputs);
        for &outputs in self.channels {
            let window = window(grid);
            layers.push(Layer { link: Link::Conv(window), inputs, outputs, activation: self.activation });
            (grid, inputs) = (window.coarse(), outputs);
        }
        layers.extend(perceptron(grid[0] * grid[1] * inputs, self.hidden, outputs, self.activation));
        layers
    }

    /// From `inputs` values in all to `outputs` values for each pixel.
    pub fn decoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        self.mirrored(self.encoder(outputs, inputs), Activation::Identity)
    }

    fn mirrored(&self, layers: Vec<Layer>, last: Activation) -> Vec<Layer> {
        let mirror = |layer: Layer| {
            let link = if let Link::Conv(window) = layer.link { Link::ConvTranspose(window) } else { Link::Dense };
            Layer { link, inputs: layer.outputs, outputs: layer.inputs, activation: self.activation }
        };
        finish(layers.into_iter().rev().map(mirror).collect(), last)
    }

    /// The encoder of Table SM 1 of the bounds paper, which halves the image however small it has become.
    pub fn strided_encoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let window = |fine: [usize; 2]| Window {
            fine,
            kernel: fine.map(|it| 3 + usize::from(it > 1)),
            stride: [2; 2],
            padding: [1; 2],
        };
        self.narrowing(inputs, outputs, window)
    }

    /// Its decoder: two dense layers, then a 5x5 transposed convolution for all but one of the encoder's.
    pub fn strided_decoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let (last, others) = self.channels.split_last().expect("a convolution");
        let channels = &[others.get(1..).unwrap_or_default(), &[*last]].concat();
        let hidden = &self.hidden.iter().map(|width| 2 * width).collect::<Vec<_>>();
        let window = |fine| Window { fine, kernel: [5; 2], stride: [2; 2], padding: [2; 2] };
        let layers = Blueprint { channels, hidden, ..*self }.narrowing(outputs, inputs, window);
        self.mirrored(layers, Activation::UnitTanh)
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
