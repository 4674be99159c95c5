//! A layer's weight gradient. It sums over rows, so one operand is transposed to put channels in the lanes.
//!
//! Each weight is summed by one task, over the tiles in order, so the bytes do not depend on the threads.

use std::ops::Range;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::lanes::{Square, transpose};
use crate::product::{Pair, add_multiple, pairs, pairs_mut, panels, parts, with_height};
use crate::simd::arch;
use crate::wiring::Wiring;
use crate::{LANES, Lanes, Layer, each_lane, vectorized};

/// How many squares are summed between stores: as many as stay in the first-level cache.
const SQUARES_AT_ONCE: usize = 4;
/// Up to this many channels, as an image has, are too few to fill a panel.
const THIN: usize = 4;

/// One operand: a layer's inputs, or its sums' gradients, in some tiles.
#[derive(Clone, Copy)]
struct Side<'a> {
    tiles: &'a [&'a [Lanes]],
    channels: usize,
}

/// The two operands, of which `turned` is transposed a block of channels at a time, and `straight` is not.
struct Operands<'a> {
    wiring: &'a Wiring,
    turned: Side<'a>,
    straight: Side<'a>,
    turns_inputs: bool,
}

/// Adds to `gradient` the contribution of some tiles, given their inputs and the gradients of their sums.
pub(crate) fn add(layer: &Layer, wiring: &Wiring, inputs: &[&[Lanes]], deltas: &[&[Lanes]], gradient: &mut [f32]) {
    let (kernel, bias) = gradient.split_at_mut(layer.kernel_len());
    add_bias(deltas, bias);

    // Lanes are wasted where the channels do not fill them, so transpose the side that fills them better.
    let waste = |channels: usize| channels.next_multiple_of(LANES) as f32 / channels as f32;
    let turns_inputs = waste(layer.inputs) < 0.8 * waste(layer.outputs);
    let sides = (Side { tiles: inputs, channels: layer.inputs }, Side { tiles: deltas, channels: layer.outputs });
    let (turned, straight) = if turns_inputs { sides } else { (sides.1, sides.0) };
    let operands = Operands { wiring, turned, straight, turns_inputs };
    let of_block = |block: usize| {
        let mut sums = vec![Lanes::ZERO; layer.taps() * straight.channels];
        let span = block * LANES..turned.channels.min((block + 1) * LANES);
        match straight.channels <= THIN && layer.taps() > 1 {
            true => operands.add_by_pixel(span, &mut sums),
            false => operands.add_by_tap(span, &mut sums),
        }
        sums
    };
    let sums: Vec<Vec<Lanes>> = (0..turned.channels.div_ceil(LANES)).into_par_iter().map(of_block).collect();

    let rows = kernel.par_chunks_exact_mut(layer.outputs).with_min_len(1 + (1 << 15) / layer.outputs);
    rows.enumerate().for_each(|(index, row)| {
        let (tap, input) = (index / layer.inputs, index % layer.inputs);
        if turns_inputs {
            let sums = &sums[input / LANES][tap * layer.outputs..];
            row.iter_mut().zip(sums).for_each(|(weight, sum)| *weight += sum[input % LANES]);
        } else {
            for (block, sums) in row.chunks_mut(LANES).zip(&sums) {
                block.iter_mut().zip(&sums[index].0).for_each(|(weight, sum)| *weight += sum);
            }
        }
    });
}

impl Operands<'_> {
    /// Each tap sums the pairs of pixels that it joins.
    fn add_by_tap(&self, span: Range<usize>, sums: &mut [Lanes]) {
        let (channels, pixels) = (self.straight.channels, self.turned.tiles[0].len() / self.turned.channels);
        let (together, panels) = ((SQUARES_AT_ONCE / pixels).max(1), &panels(channels));
        let mut squares = vec![[Lanes::ZERO; LANES]; pixels * together];
        for (turned, straight) in self.turned.tiles.chunks(together).zip(self.straight.tiles.chunks(together)) {
            turn(turned.iter().flat_map(|tile| tile.chunks_exact(self.turned.channels)), span.clone(), &mut squares);
            sums.par_chunks_mut(channels).zip(&self.wiring.by_tap).for_each(|(sums, joined)| {
                let terms = straight.iter().zip(squares.chunks(pixels)).flat_map(|(straight, squares)| {
                    joined.iter().map(move |&(input, output)| {
                        let (own, other) = if self.turns_inputs { (output, input) } else { (input, output) };
                        (&straight[own * channels..][..channels], &squares[other])
                    })
                });
                arch().dispatch(Accumulate { terms: &terms.collect::<Vec<_>>(), lanes: span.len(), panels, sums });
            });
        }
    }

    /// Each transposed pixel gathers the channels under all its taps, which together do fill the panels.
    fn add_by_pixel(&self, span: Range<usize>, sums: &mut [Lanes]) {
        let (channels, width, panels) = (self.straight.channels, sums.len(), &panels(sums.len()));
        let reach = if self.turns_inputs { &self.wiring.backward } else { &self.wiring.forward };
        let mut squares = vec![[Lanes::ZERO; LANES]; SQUARES_AT_ONCE];
        let mut gathered = vec![Lanes::ZERO; SQUARES_AT_ONCE * width];
        for (turned, straight) in self.turned.tiles.iter().zip(self.straight.tiles) {
            let groups = turned.chunks(SQUARES_AT_ONCE * self.turned.channels).zip(reach.chunks(SQUARES_AT_ONCE));
            for (pixels, reach) in groups {
                turn(pixels.chunks_exact(self.turned.channels), span.clone(), &mut squares);
                gathered.fill(Lanes::ZERO);
                for (window, runs) in gathered.chunks_exact_mut(width).zip(reach) {
                    for run in runs {
                        let source = &straight[run.source * channels..][..run.len * channels];
                        window[run.tap * channels..][..source.len()].copy_from_slice(source);
                    }
                }
                let terms: Vec<_> = gathered.chunks_exact(width).zip(&squares).take(reach.len()).collect();
                arch().dispatch(Accumulate { terms: &terms, lanes: span.len(), panels, sums });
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

/// Transposes one block of channels at each of some pixels.
fn turn<'a>(pixels: impl Iterator<Item = &'a [Lanes]>, span: Range<usize>, squares: &mut [Square]) {
    vectorized(
        #[inline(always)]
        || {
            let mut square = [Lanes::ZERO; LANES];
            for (pixel, turned) in pixels.zip(squares) {
                square[..span.len()].copy_from_slice(&pixel[span.clone()]);
                square[span.len()..].fill(Lanes::ZERO);
                transpose(&mut square, turned);
            }
        },
    );
}

/// A pixel's channels, and the transposed block of the pixel that it is joined to.
type Term<'a> = (&'a [Lanes], &'a Square);

struct Accumulate<'a> {
    terms: &'a [Term<'a>],
    /// The number of lanes that hold a channel.
    lanes: usize,
    panels: &'a [Range<usize>],
    sums: &'a mut [Lanes],
}

impl WithSimd for Accumulate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for terms in self.terms.chunks(SQUARES_AT_ONCE) {
            for part in (0..parts(simd)).take_while(|part| part * 2 * S::F32_LANES < self.lanes) {
                for panel in self.panels {
                    let out = &mut self.sums[panel.clone()];
                    with_height!(panel.len(), add_terms::<S>(simd, terms, part, panel.start, out));
                }
            }
        }
    }
}

#[inline(always)]
fn add_terms<S: Simd, const HEIGHT: usize>(simd: S, terms: &[Term], part: usize, first: usize, out: &mut [Lanes]) {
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
