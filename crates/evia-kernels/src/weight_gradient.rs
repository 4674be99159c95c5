//! A layer's weight gradient. It sums over rows, so one operand is turned to put channels in the lanes.
//!
//! Each weight is summed by one task, over the tiles in order, so the bytes do not depend on the threads.

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::lanes::{Square, transpose};
use crate::product::{Pair, add_multiple, pairs, pairs_mut, panels, with_height};
use crate::simd::arch;
use crate::wiring::Wiring;
use crate::{LANES, Lanes, Layer, each_lane, vectorized};

/// How many squares are summed between stores: as many as stay in the first-level cache.
const SQUARES_AT_ONCE: usize = 4;

/// Adds to `gradient` the share of some tiles, given their inputs and the gradients of their sums.
pub(crate) fn add(layer: &Layer, wiring: &Wiring, inputs: &[&[Lanes]], deltas: &[&[Lanes]], gradient: &mut [f32]) {
    let (kernel, bias) = gradient.split_at_mut(layer.kernel_len());
    add_bias(deltas, bias);

    // Lanes are wasted where the channels do not fill them, so turn the side that fills them better.
    let waste = |channels: usize| channels.next_multiple_of(LANES) as f32 / channels as f32;
    let turn_inputs = waste(layer.inputs) < 0.8 * waste(layer.outputs);
    let (to_turn, turned_channels, straight, channels) = match turn_inputs {
        true => (inputs, layer.inputs, deltas, layer.outputs),
        false => (deltas, layer.outputs, inputs, layer.inputs),
    };
    let blocks = turned_channels.div_ceil(LANES);
    let panels = panels(channels);
    let sums: Vec<Vec<Lanes>> = (0..blocks)
        .into_par_iter()
        .map(|block| {
            let mut sums = vec![Lanes::ZERO; layer.taps() * channels];
            let pixels = to_turn[0].len() / turned_channels;
            let together = (SQUARES_AT_ONCE / pixels).max(1);
            let mut turned = vec![[Lanes::ZERO; LANES]; pixels * together];
            for (to_turn, straight) in to_turn.chunks(together).zip(straight.chunks(together)) {
                turn(to_turn, turned_channels, block, &mut turned);
                sums.par_chunks_mut(channels).zip(&wiring.by_tap).for_each(|(sums, joined)| {
                    let terms = straight.iter().zip(turned.chunks(pixels)).flat_map(|(straight, turned)| {
                        joined.iter().map(move |&(input, output)| {
                            let (own, other) = if turn_inputs { (output, input) } else { (input, output) };
                            (&straight[own * channels..][..channels], &turned[other])
                        })
                    });
                    arch().dispatch(Accumulate { terms: &terms.collect::<Vec<_>>(), panels: &panels, sums });
                });
            }
            sums
        })
        .collect();

    for (tap, kernel) in kernel.chunks_exact_mut(layer.inputs * layer.outputs).enumerate() {
        for (block, sums) in sums.iter().enumerate() {
            let span = block * LANES..turned_channels.min((block + 1) * LANES);
            for (channel, sum) in sums[tap * channels..][..channels].iter().enumerate() {
                if turn_inputs {
                    span.clone().zip(sum.0).for_each(|(input, sum)| kernel[input * layer.outputs + channel] += sum);
                } else {
                    let row = &mut kernel[channel * layer.outputs..][span.clone()];
                    row.iter_mut().zip(&sum.0).for_each(|(weight, sum)| *weight += sum);
                }
            }
        }
    }
}

fn add_bias(deltas: &[&[Lanes]], bias: &mut [f32]) {
    let mut sums = vec![Lanes::ZERO; bias.len()];
    vectorized(
        #[inline(always)]
        || {
            for tile in deltas {
                for pixel in tile.chunks_exact(bias.len()) {
                    for (sum, delta) in sums.iter_mut().zip(pixel) {
                        [*sum] = each_lane!(|lane| [sum[lane] + delta[lane]]);
                    }
                }
            }
        },
    );
    bias.iter_mut().zip(sums).for_each(|(bias, sum)| *bias += sum.iter().sum::<f32>());
}

/// Transposes one block of channels at every pixel of some tiles.
fn turn(tiles: &[&[Lanes]], channels: usize, block: usize, turned: &mut [Square]) {
    let span = block * LANES..channels.min((block + 1) * LANES);
    vectorized(
        #[inline(always)]
        || {
            let mut square = [Lanes::ZERO; LANES];
            for (pixel, turned) in tiles.iter().flat_map(|tile| tile.chunks_exact(channels)).zip(turned) {
                square[..span.len()].copy_from_slice(&pixel[span.clone()]);
                square[span.len()..].fill(Lanes::ZERO);
                transpose(&mut square, turned);
            }
        },
    );
}

/// A pixel's channels, and the turned block of the pixel that it is joined to.
type Term<'a> = (&'a [Lanes], &'a Square);

struct Accumulate<'a> {
    terms: &'a [Term<'a>],
    panels: &'a [Range<usize>],
    sums: &'a mut [Lanes],
}

impl WithSimd for Accumulate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for terms in self.terms.chunks(SQUARES_AT_ONCE) {
            for panel in self.panels {
                with_height!(panel.len(), add_terms(simd, terms, panel.start, &mut self.sums[panel.clone()]));
            }
        }
    }
}

#[inline(always)]
fn add_terms<S: Simd, const HEIGHT: usize>(simd: S, terms: &[Term], first: usize, out: &mut [Lanes]) {
    for part in 0..LANES / (2 * S::F32_LANES) {
        let mut sums: [Pair<S>; HEIGHT] = [[simd.splat_f32s(0.0); 2]; HEIGHT];
        for (channels, square) in terms {
            let factors = &channels[first..first + HEIGHT];
            for (lane, line) in square.iter().enumerate() {
                let pair = pairs::<S>(line)[part];
                for row in 0..HEIGHT {
                    add_multiple(simd, &mut sums[row], factors[row][lane], pair);
                }
            }
        }
        for row in 0..HEIGHT {
            add_multiple(simd, &mut pairs_mut::<S>(&mut out[row])[part], 1.0, sums[row]);
        }
    }
}
