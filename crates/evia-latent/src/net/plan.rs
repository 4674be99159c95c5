//! Network architectures: the encoder's and the decoder's layers for a shape of data.

use super::{Activation, Engine, Layer, Link, Window};
use crate::{choice, settings};

choice! {
    /// How the networks are laid out.
    NetworkName {
        /// The decoder is the encoder's mirror image.
        Mirror,
        /// The strided convolutional networks of Table SM 1 of the bounds paper.
        Strided,
        /// The U-Net of section B.3's conditional inpainter.
        Unet,
    }
}

choice! {
    /// The hidden layers' activation.
    ActivationName {
        /// SiLU: x sigmoid(x).
        Silu,
        /// Leaky ReLU, with the slope `leak` below zero.
        LeakyRelu,
    }
}

settings! {
    /// The shape of the encoder's and the decoder's networks.
    NetworkSettings {
        /// The architecture.
        #[serde(rename = "network")] name: NetworkName = NetworkName::Mirror,
        /// The number of latent dimensions, d.
        latent: usize = 4 => UP_TO_1024,
        /// The channels after each of the encoder's convolutions.
        channels: Vec<usize> = Vec::new() => WIDTHS,
        /// The widths of the encoder's dense layers.
        hidden: Vec<usize> = vec![128, 128] => WIDTHS,
        /// The activation of every network's hidden layers.
        activation: ActivationName = ActivationName::Silu,
        /// The leaky ReLU's slope below zero.
        leak: f64 = 0.2 => FRACTION,
        /// Whether the encoder's convolutions and the decoder's layers have batch normalisation.
        batch_norm: bool = false,
        /// What runs the layers.
        engine: Engine = Engine::Fused,
    }
}

impl NetworkSettings {
    /// The activation of the networks' hidden layers.
    pub fn hidden_activation(&self) -> Activation {
        match self.activation {
            ActivationName::Silu => Activation::Silu,
            ActivationName::LeakyRelu => Activation::LeakyRelu(self.leak as f32),
        }
    }
}

/// A multilayer perceptron with these `hidden` widths, and no activation on the last layer.
pub fn perceptron(inputs: usize, hidden: &[usize], outputs: usize, activation: Activation) -> Vec<Layer> {
    let widths = [&[inputs], hidden, &[outputs]].concat();
    end_with(widths.windows(2).map(|pair| Layer::dense(pair[0], pair[1], activation)).collect(), Activation::Identity)
}

fn end_with(mut layers: Vec<Layer>, activation: Activation) -> Vec<Layer> {
    layers.last_mut().expect("a layer").activation = activation;
    layers
}

/// An encoder and its mirror image, the decoder.
#[derive(Clone, Debug)]
pub struct Architecture<'a> {
    /// The data's height and width. A table's are 1.
    pub grid: [usize; 2],
    /// The channels after each convolution, from the data inwards.
    pub channels: &'a [usize],
    /// The widths of the dense layers that follow.
    pub hidden: &'a [usize],
    /// The activation of all but the last layer.
    pub activation: Activation,
}

impl Architecture<'_> {
    /// An axis shorter than this is not halved again.
    pub const MIN_HALVED_SIZE: usize = 6;

    /// The encoder's layers, from `inputs` values for each pixel to `outputs` values in all.
    pub fn encoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        self.downsampling(inputs, outputs, halving)
    }

    fn downsampling(&self, inputs: usize, outputs: usize, window: impl Fn([usize; 2]) -> Window) -> Vec<Layer> {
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

    /// The decoder's layers, from `inputs` values in all to `outputs` values for each pixel.
    pub fn decoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        self.mirrored(self.encoder(outputs, inputs), Activation::Identity)
    }

    fn mirrored(&self, layers: Vec<Layer>, last: Activation) -> Vec<Layer> {
        let mirror = |layer: Layer| {
            let link = if let Link::Conv(window) = layer.link { Link::ConvTranspose(window) } else { Link::Dense };
            Layer { link, inputs: layer.outputs, outputs: layer.inputs, activation: self.activation }
        };
        end_with(layers.into_iter().rev().map(mirror).collect(), last)
    }

    /// The encoder of Table SM 1 of the bounds paper, which halves the image however small it has become.
    pub fn strided_encoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let kernel_size = |size| if size > 1 { 4 } else { 3 };
        let window = |fine: [usize; 2]| Window { fine, kernel: fine.map(kernel_size), stride: [2; 2], padding: [1; 2] };
        self.downsampling(inputs, outputs, window)
    }

    /// The decoder of Table SM 1: two dense layers, then a 5x5 transposed convolution for all but one of the encoder's.
    pub fn strided_decoder(&self, inputs: usize, outputs: usize) -> Vec<Layer> {
        let (last, others) = self.channels.split_last().expect("a convolution");
        let channels = &[others.get(1..).unwrap_or_default(), &[*last]].concat();
        let hidden = &self.hidden.iter().map(|width| 2 * width).collect::<Vec<_>>();
        let window = |fine| Window { fine, kernel: [5; 2], stride: [2; 2], padding: [2; 2] };
        let layers = Architecture { channels, hidden, ..*self }.downsampling(outputs, inputs, window);
        self.mirrored(layers, Activation::UnitTanh)
    }
}

/// A 4x4 window of stride 2, narrowed to stride 1 along an axis that is already short.
fn halving(fine: [usize; 2]) -> Window {
    let [(kernel_y, stride_y, padding_y), (kernel_x, stride_x, padding_x)] = fine.map(|size| match size {
        1 => (1, 1, 0),
        ..Architecture::MIN_HALVED_SIZE => (3, 1, 1),
        _ => (4, 2, 1),
    });
    Window { fine, kernel: [kernel_y, kernel_x], stride: [stride_y, stride_x], padding: [padding_y, padding_x] }
}
