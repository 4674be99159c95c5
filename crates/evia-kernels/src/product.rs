//! The one matrix product (GEMM) behind every forward and input-gradient pass.

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::simd::arch;
use crate::wiring::Run;
use crate::{Activation, LANES, Lanes, each_lane};

/// The most target channels that are summed at once.
pub(crate) const MAX_HEIGHT: usize = 12;

/// Splits `channels` into panels whose sums, two vectors each, fit the registers.
pub(crate) fn panels(channels: usize) -> Vec<Range<usize>> {
    struct Registers;
    impl WithSimd for Registers {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::REGISTER_COUNT
        }
    }
    let max_height = if arch().dispatch(Registers) >= 32 { MAX_HEIGHT } else { MAX_HEIGHT / 2 };
    let mut panels = Vec::new();
    let mut start = 0;
    while start < channels {
        let left = channels - start;
        // A short panel waits on its own sums, so eight and eight run faster than twelve and four.
        let limit = if left < 3 * max_height { left.div_ceil(left.div_ceil(max_height)) } else { max_height };
        let height = [12, 8, 6, 5, 4, 3, 2].into_iter().find(|&height| height <= limit).unwrap_or(1);
        panels.push(start..start + height);
        start += height;
    }
    panels
}

/// Calls a function with a panel's height as its last generic argument.
macro_rules! with_height {
    ($height:expr, $function:ident$(::<$simd:ty>)?($($argument:expr),*)) => {
        match $height {
            12 => $function::<$($simd,)? 12>($($argument),*),
            8 => $function::<$($simd,)? 8>($($argument),*),
            6 => $function::<$($simd,)? 6>($($argument),*),
            5 => $function::<$($simd,)? 5>($($argument),*),
            4 => $function::<$($simd,)? 4>($($argument),*),
            3 => $function::<$($simd,)? 3>($($argument),*),
            2 => $function::<$($simd,)? 2>($($argument),*),
            _ => $function::<$($simd,)? 1>($($argument),*),
        }
    };
}
pub(crate) use with_height;

/// Two neighbouring vectors of a [`Lanes`].
pub(crate) type Pair<S> = [<S as Simd>::f32s; 2];

/// The number of [`Pair`]s in a [`Lanes`].
#[inline(always)]
pub(crate) fn parts<S: Simd>(_: S) -> usize {
    LANES / (2 * S::F32_LANES)
}

#[inline(always)]
pub(crate) fn pairs<S: Simd>(lanes: &Lanes) -> &[Pair<S>] {
    S::as_simd_f32s(&lanes.0).0.as_chunks().0
}

#[inline(always)]
pub(crate) fn pairs_mut<S: Simd>(lanes: &mut Lanes) -> &mut [Pair<S>] {
    S::as_mut_simd_f32s(&mut lanes.0).0.as_chunks_mut().0
}

#[inline(always)]
pub(crate) fn add_multiple<S: Simd>(simd: S, sum: &mut Pair<S>, factor: f32, pair: Pair<S>) {
    let factor = simd.splat_f32s(factor);
    *sum = [simd.mul_add_e_f32s(factor, pair[0], sum[0]), simd.mul_add_e_f32s(factor, pair[1], sum[1])];
}

/// A layer's weights for one direction, as `[panel][tap][source channel][channel of the panel]`.
#[derive(Debug)]
pub(crate) struct Matrix {
    pub sources: usize,
    pub targets: usize,
    panels: Vec<Range<usize>>,
    weights: Vec<f32>,
}

impl Matrix {
    /// Packs `[tap][input][output]` weights to map inputs to outputs, or outputs to inputs if `transposed`.
    pub fn new(kernel: &[f32], inputs: usize, outputs: usize, transposed: bool) -> Self {
        let (sources, targets) = if transposed { (outputs, inputs) } else { (inputs, outputs) };
        let panels = panels(targets);
        let depth = kernel.len() / targets;
        let mut weights = vec![0.0; kernel.len()];
        let mut rest = weights.as_mut_slice();
        let blocks: Vec<_> = panels.iter().filter_map(|panel| rest.split_off_mut(..panel.len() * depth)).collect();
        let fill = |(block, panel): (&mut [f32], &Range<usize>)| {
            let blocks = block.chunks_exact_mut(sources * panel.len());
            for (block, tap) in blocks.zip(kernel.chunks_exact(inputs * outputs)) {
                with_height!(panel.len(), pack_tap(tap, outputs, panel.start, transposed, block));
            }
        };
        blocks.into_par_iter().zip(&panels).with_min_len(1 + 4096 / depth).for_each(fill);
        Self { sources, targets, panels, weights }
    }
}

/// One tap's weights for the panel that starts at the channel `first`.
fn pack_tap<const HEIGHT: usize>(tap: &[f32], outputs: usize, first: usize, transposed: bool, block: &mut [f32]) {
    let lines = block.as_chunks_mut::<HEIGHT>().0;
    if transposed {
        let mut rows = [tap; HEIGHT];
        for (slot, row) in rows.iter_mut().enumerate() {
            *row = &tap[(first + slot) * outputs..][..lines.len()];
        }
        for (source, line) in lines.iter_mut().enumerate() {
            for slot in 0..HEIGHT {
                line[slot] = rows[slot][source];
            }
        }
    } else {
        for (source, line) in lines.iter_mut().enumerate() {
            *line = *tap[source * outputs + first..].first_chunk().expect("a panel");
        }
    }
}

/// The product's epilogue: what becomes of the sums.
pub(crate) enum Sink<'a> {
    /// Forward: add the bias, then write the activation and its derivative.
    Activate { bias: &'a [f32], activation: Activation, values: &'a mut [Lanes], grads: &'a mut [Lanes] },
    /// Backward: multiply the derivatives left by the forward pass, which turns them into gradients.
    Scale(&'a mut [Lanes]),
    /// Store the sums as they are.
    Store(&'a mut [Lanes]),
}

impl Sink<'_> {
    fn split_at(self, index: usize) -> (Self, Self) {
        match self {
            Self::Activate { bias, activation, values, grads } => {
                let (values, grads) = (values.split_at_mut(index), grads.split_at_mut(index));
                (
                    Self::Activate { bias, activation, values: values.0, grads: grads.0 },
                    Self::Activate { bias, activation, values: values.1, grads: grads.1 },
                )
            }
            Self::Scale(grads) => {
                let (first, second) = grads.split_at_mut(index);
                (Self::Scale(first), Self::Scale(second))
            }
            Self::Store(sums) => {
                let (first, second) = sums.split_at_mut(index);
                (Self::Store(first), Self::Store(second))
            }
        }
    }

    #[inline(always)]
    pub fn accept(&mut self, index: usize, channel: usize, sums: &[Lanes]) {
        match self {
            Self::Activate { bias, activation, values, grads } => {
                activation.apply(sums, &bias[channel..], &mut values[index..], &mut grads[index..]);
            }
            Self::Scale(grads) => {
                for (sum, grad) in sums.iter().zip(&mut grads[index..]) {
                    [*grad] = each_lane!(|lane| [grad[lane] * sum[lane]]);
                }
            }
            Self::Store(kept) => {
                for (sum, kept) in sums.iter().zip(&mut kept[index..]) {
                    [*kept] = each_lane!(|lane| [sum[lane]]);
                }
            }
        }
    }
}

/// One tile's product, over a range of items. An item is one panel of one target pixel.
pub(crate) struct Product<'a> {
    matrix: &'a Matrix,
    runs: &'a [Vec<Run>],
    source: &'a [Lanes],
    items: Range<usize>,
    sink: Sink<'a>,
}

impl<'a> Product<'a> {
    pub fn new(matrix: &'a Matrix, runs: &'a [Vec<Run>], source: &'a [Lanes], sink: Sink<'a>) -> Self {
        Self { matrix, runs, source, items: 0..runs.len() * matrix.panels.len(), sink }
    }

    /// Runs in up to `splits` parallel parts, where each would be worth a thread's waking.
    pub fn run(self, splits: usize) {
        let Self { matrix, runs, source, items, sink } = self;
        let work = items.len() * matrix.weights.len() / matrix.panels.len();
        if splits < 2 || items.len() < 2 || work < 200_000 {
            return arch().dispatch(Self { matrix, runs, source, items, sink });
        }
        let middle = items.start + items.len() / 2;
        let (first, second) = sink.split_at(locate(matrix, middle) - locate(matrix, items.start));
        let part = |items, sink| Self { matrix, runs, source, items, sink }.run(splits.div_ceil(2));
        rayon::join(|| part(items.start..middle, first), || part(middle..items.end, second));
    }
}

/// The place in the target of an item's first channel.
fn locate(matrix: &Matrix, item: usize) -> usize {
    item / matrix.panels.len() * matrix.targets + matrix.panels[item % matrix.panels.len()].start
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Matrix { sources, targets, panels, weights } = self.matrix;
        let depth = weights.len() / targets;
        let mut sums = [Lanes::ZERO; MAX_HEIGHT];
        let (mut pixel, mut next, mut index) = (self.items.start / panels.len(), self.items.start % panels.len(), 0);
        for _ in self.items.clone() {
            let panel = &panels[next];
            let weights = &weights[panel.start * depth..panel.end * depth];
            with_height!(
                panel.len(),
                sum_runs::<S>(simd, &self.runs[pixel], self.source, *sources, weights, &mut sums)
            );
            self.sink.accept(index, panel.start, &sums[..panel.len()]);
            index += panel.len();
            (pixel, next) = if next + 1 == panels.len() { (pixel + 1, 0) } else { (pixel, next + 1) };
        }
    }
}

#[inline(always)]
fn sum_runs<S: Simd, const HEIGHT: usize>(
    simd: S,
    runs: &[Run],
    source: &[Lanes],
    channels: usize,
    weights: &[f32],
    out: &mut [Lanes; MAX_HEIGHT],
) {
    // A short panel has registers to spare, and needs more sums under way to hide their latency.
    match HEIGHT <= 2 && parts(simd) > 1 {
        true => sum_parts::<_, HEIGHT, 2>(simd, runs, source, channels, weights, out),
        false => sum_parts::<_, HEIGHT, 1>(simd, runs, source, channels, weights, out),
    }
}

#[inline(always)]
fn sum_parts<S: Simd, const HEIGHT: usize, const CHUNK_SIZE: usize>(
    simd: S,
    runs: &[Run],
    source: &[Lanes],
    channels: usize,
    weights: &[f32],
    out: &mut [Lanes; MAX_HEIGHT],
) {
    let weights = weights.as_chunks::<HEIGHT>().0;
    for group in 0..parts(simd) / CHUNK_SIZE {
        let mut sums = [[[simd.splat_f32s(0.0); 2]; HEIGHT]; CHUNK_SIZE];
        for run in runs {
            let source = &source[run.source * channels..][..run.len * channels];
            let weights = &weights[run.tap * channels..][..run.len * channels];
            for (lanes, factors) in source.iter().zip(weights) {
                for (part, sums) in sums.iter_mut().enumerate() {
                    let pair = pairs::<S>(lanes)[group * CHUNK_SIZE + part];
                    for row in 0..HEIGHT {
                        add_multiple(simd, &mut sums[row], factors[row], pair);
                    }
                }
            }
        }
        for (part, sums) in sums.iter().enumerate() {
            for row in 0..HEIGHT {
                pairs_mut::<S>(&mut out[row])[group * CHUNK_SIZE + part] = sums[row];
            }
        }
    }
}
