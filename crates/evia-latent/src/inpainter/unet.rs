//! The generator: convolutions down to some residual blocks and up again, with additive skips.

use std::f32::consts::SQRT_2;

use crate::net::{Activation, Architecture, Layer, Link, NetworkSettings, Window};
use crate::{Key, Matrix, Network};

/// Each part runs on the kernels, and Burn adds their results.
#[derive(Clone, Debug)]
pub(super) struct Unet {
    /// The stem, the ways down, the blocks, the ways up, then the head.
    pub parts: Vec<Network>,
    /// The ways down.
    levels: usize,
}

/// A 3x3 convolution that keeps the grid.
fn level(fine: [usize; 2], inputs: usize, outputs: usize, activation: Activation) -> Layer {
    let window = Window {
        fine,
        kernel: fine.map(|it| if it > 1 { 3 } else { 1 }),
        stride: [1; 2],
        padding: fine.map(|it| usize::from(it > 1)),
    };
    Layer { link: Link::Conv(window), inputs, outputs, activation }
}

impl Unet {
    /// The layers of each part, from this many `inputs` for each pixel to an image of `shape`.
    pub fn plan(
        config: &NetworkSettings,
        [height, width, depth]: [usize; 3],
        inputs: usize,
        blocks: usize,
    ) -> Vec<Vec<Layer>> {
        let (grid, activation, first) = ([height, width], config.hidden_activation(), config.channels[0]);
        let mut downs =
            Architecture { grid, channels: &config.channels[1..], hidden: &[], activation }.encoder(first, 1);
        downs.pop();
        let (lowest, channels) = downs.last().map_or((grid, first), |it| (it.grids().1, it.outputs));
        let block = [activation, Activation::Identity].map(|it| level(lowest, channels, channels, it)).to_vec();
        let up = |it: &Layer| {
            vec![Layer { link: Link::ConvTranspose(it.window()), inputs: it.outputs, outputs: it.inputs, activation }]
        };
        let mut parts = vec![vec![level(grid, inputs, first, activation)]];
        parts.extend(downs.iter().map(|&it| vec![it]));
        parts.extend(std::iter::repeat_n(block, blocks));
        parts.extend(downs.iter().rev().map(up));
        parts.push(vec![level(grid, first, depth, Activation::Tanh)]);
        parts
    }

    pub fn new(plan: Vec<Vec<Layer>>, config: &NetworkSettings, key: Key) -> Self {
        let levels = config.channels.len() - 1;
        // Whatever is added to another signal starts small.
        let part = |(index, layers)| {
            Network::random(layers, if index <= levels { SQRT_2 } else { 0.3 }, key.at(index), config.engine)
        };
        Self { parts: plan.into_iter().enumerate().map(part).collect(), levels }
    }

    pub fn forward(&self, input: Matrix) -> Matrix {
        let (downs, rest) = self.parts[1..].split_at(self.levels);
        let (blocks, ups) = rest.split_at(rest.len() - self.levels - 1);
        let mut skips = vec![self.parts[0].forward(input)];
        for (level, down) in downs.iter().enumerate() {
            skips.push(down.forward(skips[level].clone()));
        }
        let lowest =
            blocks.iter().fold(skips.pop().expect("the stem's"), |flow, block| block.forward(flow.clone()) + flow);
        let top = ups.iter().zip(skips.into_iter().rev()).fold(lowest, |flow, (up, skip)| up.forward(flow) + skip);
        ups[self.levels].forward(top)
    }
}
