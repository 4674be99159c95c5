//! What a layer computes. Images are channels-last.

use crate::{Lanes, each_lane, math};

/// The function applied after a layer's affine map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// No activation.
    Identity,
    /// x where it is positive, and this multiple of x elsewhere.
    LeakyRelu(f32),
    /// SiLU: x sigmoid(x).
    Silu,
    /// tanh(x), rescaled to run from 0 to 1.
    UnitTanh,
    /// tanh(x).
    Tanh,
    /// 1 / (1 + e^-x).
    Sigmoid,
}

impl Activation {
    /// The activation of `x`, and its derivative.
    #[inline(always)]
    pub fn at(self, x: f32) -> [f32; 2] {
        match self {
            Self::Identity => [x, 1.0],
            Self::LeakyRelu(leak) => {
                let slope = if x >= 0.0 { 1.0 } else { leak };
                [x * slope, slope]
            }
            Self::Silu => silu(x, math::sigmoid(x)),
            Self::UnitTanh => {
                let gate = math::sigmoid(2.0 * x);
                [gate, 2.0 * gate * (1.0 - gate)]
            }
            Self::Tanh => {
                let gate = math::sigmoid(2.0 * x);
                [2.0 * gate - 1.0, 4.0 * gate * (1.0 - gate)]
            }
            Self::Sigmoid => {
                let gate = math::sigmoid(x);
                [gate, gate * (1.0 - gate)]
            }
        }
    }

    /// [`Self::at`] for each of the `sums` plus its bias. The match is outside the loops, so that they vectorise.
    #[inline(always)]
    pub(crate) fn apply(self, sums: &[Lanes], biases: &[f32], values: &mut [Lanes], grads: &mut [Lanes]) {
        macro_rules! each {
            (|$x:ident| $at:expr) => {
                for ((sum, &bias), (value, grad)) in sums.iter().zip(biases).zip(values.iter_mut().zip(&mut *grads)) {
                    [*value, *grad] = each_lane!(|lane| {
                        let $x = sum[lane] + bias;
                        $at
                    });
                }
            };
        }
        match self {
            Self::Identity => each!(|x| Self::Identity.at(x)),
            Self::LeakyRelu(leak) => each!(|x| Self::LeakyRelu(leak).at(x)),
            Self::UnitTanh => each!(|x| Self::UnitTanh.at(x)),
            Self::Tanh => each!(|x| Self::Tanh.at(x)),
            Self::Sigmoid => each!(|x| Self::Sigmoid.at(x)),
            // One long chain of dependent operations would leave the processor waiting, so it is cut in two.
            Self::Silu => {
                each!(|x| [x, math::exp(-x)]);
                for (value, grad) in values.iter_mut().zip(grads).take(sums.len()) {
                    [*value, *grad] = each_lane!(|lane| silu(value[lane], 1.0 / (1.0 + grad[lane])));
                }
            }
        }
    }
}

/// x times its sigmoid, the `gate`, with the derivative.
#[inline(always)]
fn silu(x: f32, gate: f32) -> [f32; 2] {
    [x * gate, (x * gate).mul_add(1.0 - gate, gate)]
}

/// A sliding window between a fine grid and a coarse one. Each field is `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The grid that the window slides over: a convolution's input, or a transposed convolution's output.
    pub fine: [usize; 2],
    /// The window's size.
    pub kernel: [usize; 2],
    /// The distance between the window's positions.
    pub stride: [usize; 2],
    /// The implicit zeros on each side of the fine grid.
    pub padding: [usize; 2],
}

impl Window {
    /// The grid of the window's positions.
    pub fn coarse(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.fine[axis] + 2 * self.padding[axis] - self.kernel[axis]) / self.stride[axis] + 1)
    }
}

/// The kind of layer: how its output pixels depend on its input pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    /// One pixel to one pixel: a matrix product.
    Dense,
    /// A convolution, from the fine grid to the coarse one.
    Conv(Window),
    /// A transposed convolution, from the coarse grid to the fine one.
    ConvTranspose(Window),
}

/// An affine map and its activation. Its weights are `[kernel height, kernel width, inputs, outputs]`, then the biases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    /// The kind of map.
    pub link: Link,
    /// Input channels.
    pub inputs: usize,
    /// Output channels.
    pub outputs: usize,
    /// The function applied last.
    pub activation: Activation,
}

impl Layer {
    /// A fully connected layer.
    pub fn dense(inputs: usize, outputs: usize, activation: Activation) -> Self {
        Self { link: Link::Dense, inputs, outputs, activation }
    }

    /// The layer's window, which is one pixel for a dense layer.
    pub fn window(&self) -> Window {
        match self.link {
            Link::Dense => Window { fine: [1, 1], kernel: [1, 1], stride: [1, 1], padding: [0, 0] },
            Link::Conv(window) | Link::ConvTranspose(window) => window,
        }
    }

    /// The input grid and the output grid.
    pub fn grids(&self) -> ([usize; 2], [usize; 2]) {
        let window = self.window();
        match self.link {
            Link::ConvTranspose(_) => (window.coarse(), window.fine),
            _ => (window.fine, window.coarse()),
        }
    }

    /// The number of values in an input row.
    pub fn input_width(&self) -> usize {
        self.grids().0.iter().product::<usize>() * self.inputs
    }

    /// The number of values in an output row.
    pub fn output_width(&self) -> usize {
        self.grids().1.iter().product::<usize>() * self.outputs
    }

    /// The number of cells in the window.
    pub fn taps(&self) -> usize {
        self.window().kernel.iter().product()
    }

    /// The number of weights, not counting biases.
    pub fn kernel_len(&self) -> usize {
        self.taps() * self.inputs * self.outputs
    }

    /// The number of weights and biases.
    pub fn weight_count(&self) -> usize {
        self.kernel_len() + self.outputs
    }
}
