//! The generator: convolutions down to some residual blocks and up again, with additive skips.

use std::f32::consts::SQRT_2;

use crate::net::{Activation, Architecture, Layer, Link, NetworkSettings, Window};
use crate::{Key, Matrix, Network};

/// Each part runs on the kernels, and Burn adds their results.
#[derive(Clone, Debug)]
pub(super) struct Unet {
    /// The stem, the downsampling layers, the residual blocks, the upsampling layers, then the head.
    pub parts: Vec<Network>,
    /// The number of downsampling layers.
    levels: usize,
}

/// A 3x3 convolution that keeps the grid.
fn same_conv(fine: [usize; 2], inputs: usize, outputs: usize, activation: Activation) -> Layer {
    let kernel = fine.map(|side| if side > 1 { 3 } else { 1 });
    let window = Window { fine, kernel, stride: [1; 2], padding: kernel.map(|size| size / 2) };
    Layer { link: Link::Conv(window), inputs, outputs, activation }
}

impl Unet {
    /// The layers of each part, from this many `inputs` for each pixel to an image of `shape`.
    pub fn plan(config: &NetworkSettings, shape: [usize; 3], inputs: usize, blocks: usize) -> Vec<Vec<Layer>> {
        let [height, width, depth] = shape;
        let (grid, activation, first) = ([height, width], config.hidden_activation(), config.channels[0]);
        let architecture = Architecture { grid, channels: &config.channels[1..], hidden: &[], activation };
        let mut downs = architecture.encoder(first, 1);
        downs.pop();
        let (lowest, channels) = downs.last().map_or((grid, first), |it| (it.grids().1, it.outputs));
        let block = [activation, Activation::Identity].map(|it| same_conv(lowest, channels, channels, it)).to_vec();
        let up = |it: &Layer| {
            vec![Layer { link: Link::ConvTranspose(it.window()), inputs: it.outputs, outputs: it.inputs, activation }]
        };
        let mut parts = vec![vec![same_conv(grid, inputs, first, activation)]];
        parts.extend(downs.iter().map(|&it| vec![it]));
        parts.extend(std::iter::repeat_n(block, blocks));
        parts.extend(downs.iter().rev().map(up));
        parts.push(vec![same_conv(grid, first, depth, Activation::Tanh)]);
        parts
    }

    pub fn new(plan: Vec<Vec<Layer>>, config: &NetworkSettings, key: Key) -> Self {
        let levels = config.channels.len() - 1;
        // Whatever is added to another signal starts small.
        let gain = |index| if index <= levels { SQRT_2 } else { 0.3 };
        let part = |(index, layers)| Network::random(layers, gain(index), key.at(index), config.engine);
        Self { parts: plan.into_iter().enumerate().map(part).collect(), levels }
    }

    pub fn forward(&self, input: Matrix) -> Matrix {
        let (downs, rest) = self.parts[1..].split_at(self.levels);
        let (blocks, ups) = rest.split_at(rest.len() - self.levels - 1);
        let mut skips = vec![self.parts[0].forward(input)];
        for (level, down) in downs.iter().enumerate() {
            skips.push(down.forward(skips[level].clone()));
        }
        let lowest = blocks.iter().fold(skips.pop().expect("the stem's"), |x, block| block.forward(x.clone()) + x);
        let top = ups.iter().zip(skips.into_iter().rev()).fold(lowest, |x, (up, skip)| up.forward(x) + skip);
        ups[self.levels].forward(top)
    }
}
