//! Winograd convolution: a half to a third of the multiplications, with the usual product between two transforms.

mod plan;
mod scheme;

pub(crate) use plan::Plan;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use self::scheme::{SIDE, Scheme, THREE_TAPS, TWO_TAPS, both_ways};
use crate::product::{Matrix, Product, Sink};
use crate::simd::arch;
use crate::{Lanes, Layer};

impl Plan {
    /// The layer's `kernel` at every point of every correlation.
    pub fn transform(&self, layer: &Layer, kernel: &[f32]) -> Vec<f32> {
        let factors: &[[f32; 3]] = if self.points == 5 { &TWO_TAPS.taps } else { &THREE_TAPS.taps };
        let (size, width) = (layer.inputs * layer.outputs, layer.window().kernel[1]);
        let mut transformed = vec![0.0; self.points * self.points * self.kernels.len() * size];
        transformed.par_chunks_mut(size).enumerate().for_each(|(index, sums)| {
            let (point, [ys, xs]) = (index / self.kernels.len(), &self.kernels[index % self.kernels.len()]);
            for (y, down) in ys.iter().zip(factors[point / self.points]) {
                for (x, across) in xs.iter().zip(factors[point % self.points]).filter(|tap| tap.1 * down != 0.0) {
                    let tap = &kernel[(y * width + x) * size..];
                    sums.iter_mut().zip(tap).for_each(|(sum, weight)| *sum += down * across * weight);
                }
            }
        });
        transformed
    }

    /// What [`Product`] does, given the packed result of [`Self::transform`].
    pub fn run(&self, matrix: &Matrix, source: &[Lanes], mut sink: Sink, scratch: &mut Vec<Lanes>, splits: usize) {
        let (points, summed) = (self.points * self.points, self.patches[0].sources.len());
        let lengths = [points * summed * matrix.sources, points * matrix.targets];
        scratch.resize(scratch.len().max(lengths[0] + lengths[1]), Lanes::ZERO);
        let (inputs, sums) = scratch[..lengths[0] + lengths[1]].split_at_mut(lengths[0]);
        for patch in &self.patches {
            arch().dispatch(InputTransform { points: self.points, squares: &patch.sources, source, inputs });
            Product::new(matrix, &self.runs[patch.kernel], inputs, Sink::Store(sums)).run(splits);
            arch().dispatch(OutputTransform { points: self.points, targets: &patch.targets, sums, sink: &mut sink });
        }
    }
}

/// The input transform, from a patch's sources to `[point][correlation][channel]`.
struct InputTransform<'a> {
    points: usize,
    squares: &'a [Vec<Option<usize>>],
    source: &'a [Lanes],
    inputs: &'a mut [Lanes],
}

impl InputTransform<'_> {
    #[inline(always)]
    fn by<S: Simd, const POINTS: usize>(self, simd: S, scheme: &Scheme<POINTS>) {
        let width = self.inputs.len() / (POINTS * POINTS);
        let (channels, halfway) = (width / self.squares.len(), &mut [[Lanes::ZERO; POINTS]; POINTS]);
        for (index, square) in self.squares.iter().enumerate() {
            for channel in 0..channels {
                both_ways(
                    simd,
                    &scheme.inputs,
                    halfway,
                    #[inline(always)]
                    |y, x| {
                        square[y * POINTS + x].map_or(&Lanes::ZERO, |pixel| &self.source[pixel * channels + channel])
                    },
                    #[inline(always)]
                    |y, x, lanes| self.inputs[(y * POINTS + x) * width + index * channels + channel] = *lanes,
                );
            }
        }
    }
}

impl WithSimd for InputTransform<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.points == 5 { self.by(simd, &TWO_TAPS) } else { self.by(simd, &THREE_TAPS) }
    }
}

/// The output transform, from `[point][channel]` to a patch's targets.
struct OutputTransform<'a, 'b> {
    points: usize,
    targets: &'a [Option<usize>],
    sums: &'a [Lanes],
    sink: &'a mut Sink<'b>,
}

impl OutputTransform<'_, '_> {
    #[inline(always)]
    fn by<S: Simd, const POINTS: usize>(self, simd: S, scheme: &Scheme<POINTS>) {
        /// The channels that go to the sink at once, so that it writes whole runs of memory.
        const RUN: usize = 8;
        let (channels, halfway) = (self.sums.len() / (POINTS * POINTS), &mut [[Lanes::ZERO; SIDE]; POINTS]);
        let mut outputs = [[Lanes::ZERO; RUN]; SIDE * SIDE];
        for first in (0..channels).step_by(RUN) {
            let count = RUN.min(channels - first);
            #[expect(clippy::needless_range_loop, reason = "it indexes the inner axis")]
            for offset in 0..count {
                both_ways(
                    simd,
                    &scheme.outputs,
                    halfway,
                    #[inline(always)]
                    |y, x| &self.sums[(y * POINTS + x) * channels + first + offset],
                    #[inline(always)]
                    |y, x, lanes| outputs[y * SIDE + x][offset] = *lanes,
                );
            }
            for (target, sums) in self.targets.iter().zip(&outputs) {
                if let Some(pixel) = target {
                    self.sink.accept(pixel * channels + first, first, &sums[..count]);
                }
            }
        }
    }
}

impl WithSimd for OutputTransform<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.points == 5 { self.by(simd, &TWO_TAPS) } else { self.by(simd, &THREE_TAPS) }
    }
}
