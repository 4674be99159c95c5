//! Whole passes: tiles shared among threads, each taken through every layer.

use rayon::prelude::*;

use crate::chain::{BACK, FORWARD, Tape};
use crate::lanes::{load, store};
use crate::product::Sink;
use crate::{LANES, Lanes, Packed, each_lane, vectorized, weight_gradient};

/// The size of the tapes held at once for a weight gradient. It must not vary with the threads: it orders the sums.
const WAVE_BYTES: usize = 32 << 20;

/// Which gradients a pass computes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    /// With respect to the input.
    pub input: bool,
    /// With respect to the weights, summed over the rows.
    pub weights: bool,
}

/// The gradients of a pass. One that was not [`Wanted`] is empty.
#[derive(Debug)]
pub struct Gradients {
    /// In the shape of the input.
    pub input: Vec<f32>,
    /// In the order of the weights.
    pub weights: Vec<f32>,
}

/// What a forward pass keeps for the backward pass.
#[derive(Debug)]
pub struct Recording {
    tapes: Vec<Tape>,
    rows: usize,
}

/// Into how many parts to split each tile's layers, so that a few tiles still occupy every thread.
fn splits(tiles: usize) -> usize {
    rayon::current_num_threads().div_ceil(tiles.max(1))
}

impl Packed {
    /// The output for each row of `input`.
    pub fn forward(&self, input: &[f32]) -> Vec<f32> {
        self.outputs(input, |tape| self.chain.spare().push(tape)).0
    }

    /// Like [`Self::forward`], keeping what [`Self::backward`] needs.
    pub fn record(&self, input: &[f32]) -> (Vec<f32>, Recording) {
        let (output, tapes) = self.outputs(input, |tape| tape);
        (output, Recording { tapes, rows: self.rows(input) })
    }

    /// The gradients of a recorded pass, given that of its output.
    pub fn backward(&self, recording: Recording, output_gradient: &[f32], wanted: Wanted) -> Gradients {
        let width = self.chain.output_width();
        self.finish(recording, wanted, |tile, seed| {
            load(output_gradient[tile * LANES * width..].chunks_exact(width).take(LANES), seed)
        })
    }

    /// The forward half of [`Self::evaluate`], for a cost whose gradient depends on other tiles' results.
    ///
    /// Returns `None` if the tiles would take too much memory together.
    pub fn forward_with_cost<T: Send>(
        &self,
        input: &[f32],
        cost: impl Fn(usize, &[Lanes], &mut [Lanes]) -> T + Sync,
    ) -> Option<(Vec<T>, Recording)> {
        let tiles = input.par_chunks(LANES * self.chain.input_width());
        if tiles.len() > self.wave() {
            return None;
        }
        let splits = splits(tiles.len());
        let done = tiles.enumerate().map(|(index, rows)| {
            let mut tape = self.forward_tile(rows, splits);
            (cost(index, &tape.values[self.layers.len()], &mut tape.seed), tape)
        });
        let (results, tapes) = done.unzip();
        Some((results, Recording { tapes, rows: self.rows(input) }))
    }

    /// The backward half of [`Self::evaluate`]. `amend` gets each tile's number, and may change its output's gradient.
    pub fn finish(
        &self,
        recording: Recording,
        wanted: Wanted,
        amend: impl Fn(usize, &mut [Lanes]) + Sync,
    ) -> Gradients {
        let Recording { mut tapes, rows } = recording;
        let (mut gradients, splits) = (self.zero_gradients(rows, wanted), splits(tapes.len()));
        let slots = self.input_slots(&mut gradients.input, tapes.len());
        tapes.par_iter_mut().zip(slots).enumerate().for_each(|(index, (tape, slot))| {
            amend(index, &mut tape.seed);
            self.backward_tile(tape, LANES.min(rows - index * LANES), slot, splits);
        });
        self.accumulate(tapes, &mut gradients.weights);
        gradients
    }

    /// Takes each tile forward, through `cost` and back. Returns what `cost` returned for each tile, and the gradients.
    ///
    /// `cost` gets the tile's number and its output, and writes the output's gradient. Row `r` is lane `r % LANES` of
    /// tile `r / LANES`; lanes past the last row are ignored.
    pub fn evaluate<T: Send>(
        &self,
        input: &[f32],
        wanted: Wanted,
        cost: impl Fn(usize, &[Lanes], &mut [Lanes]) -> T + Sync,
    ) -> (Vec<T>, Gradients) {
        let width = self.chain.input_width();
        let tiles = self.rows(input).div_ceil(LANES);
        let wave = if wanted.weights { self.wave() } else { tiles };
        let mut gradients = self.zero_gradients(self.rows(input), wanted);
        let mut jobs = input.chunks(LANES * width).zip(self.input_slots(&mut gradients.input, tiles)).enumerate();
        let mut results = Vec::with_capacity(tiles);
        while results.len() < tiles {
            let jobs: Vec<_> = jobs.by_ref().take(wave).collect();
            let splits = splits(jobs.len());
            let done = jobs.into_par_iter().map(|(index, (rows, slot))| {
                let mut tape = self.forward_tile(rows, splits);
                let result = cost(index, &tape.values[self.layers.len()], &mut tape.seed);
                if wanted.input || wanted.weights {
                    self.backward_tile(&mut tape, rows.len() / width, slot, splits);
                }
                if wanted.weights {
                    return (result, Some(tape));
                }
                self.chain.spare().push(tape);
                (result, None)
            });
            let (wave_results, tapes): (Vec<T>, Vec<Option<Tape>>) = done.unzip();
            results.extend(wave_results);
            self.accumulate(tapes.into_iter().flatten().collect(), &mut gradients.weights);
        }
        drop(jobs);
        (results, gradients)
    }

    /// The number of tiles whose tapes are held at once.
    fn wave(&self) -> usize {
        (WAVE_BYTES / self.chain.tape_bytes()).clamp(2, 32)
    }

    fn rows(&self, input: &[f32]) -> usize {
        let width = self.chain.input_width();
        assert!(input.len().is_multiple_of(width), "{} values are not rows of {width}", input.len());
        input.len() / width
    }

    fn outputs<T: Send>(&self, input: &[f32], keep: impl Fn(Tape) -> T + Sync) -> (Vec<f32>, Vec<T>) {
        let mut output = vec![0.0; self.rows(input) * self.chain.output_width()];
        let tiles = input.par_chunks(LANES * self.chain.input_width());
        let splits = splits(tiles.len());
        let kept = tiles.zip(output.par_chunks_mut(LANES * self.chain.output_width())).map(|(rows, output)| {
            let tape = self.forward_tile(rows, splits);
            store(&tape.values[self.layers.len()], output);
            keep(tape)
        });
        let kept = kept.collect();
        (output, kept)
    }

    fn zero_gradients(&self, rows: usize, wanted: Wanted) -> Gradients {
        Gradients {
            input: vec![0.0; usize::from(wanted.input) * rows * self.chain.input_width()],
            weights: vec![0.0; usize::from(wanted.weights) * self.chain.weight_count()],
        }
    }

    /// Each tile's part of the input gradient, empty where none is wanted.
    fn input_slots<'a>(&self, gradient: &'a mut [f32], tiles: usize) -> Vec<&'a mut [f32]> {
        let mut slots: Vec<_> = gradient.chunks_mut(LANES * self.chain.input_width()).collect();
        slots.resize_with(tiles, Default::default);
        slots
    }

    fn forward_tile(&self, rows: &[f32], splits: usize) -> Tape {
        let mut tape = self.chain.tape();
        load(rows.chunks_exact(self.chain.input_width()), &mut tape.values[0]);
        for (index, (packed, layer)) in self.layers.iter().zip(self.chain.layers()).enumerate() {
            let (below, above) = tape.values.split_at_mut(index + 1);
            let (values, grads) = (&mut above[0], &mut tape.grads[index + 1]);
            let sink = Sink::Activate { bias: &packed.bias, activation: layer.activation, values, grads };
            self.multiply((index, FORWARD), &below[index], sink, &mut tape.scratch, splits);
        }
        tape
    }

    /// Backpropagates the tape's seed to the first layer's sums, and on to `input_gradient` unless that is empty.
    fn backward_tile(&self, tape: &mut Tape, rows: usize, input_gradient: &mut [f32], splits: usize) {
        vectorized(
            #[inline(always)]
            || {
                for (grad, seed) in tape.grads[self.layers.len()].iter_mut().zip(&tape.seed) {
                    [*grad] = each_lane!(|lane| [grad[lane] * seed[lane]]);
                    if rows < LANES {
                        grad[rows..].fill(0.0);
                    }
                }
            },
        );
        let lowest = usize::from(input_gradient.is_empty());
        if lowest == 0 {
            tape.grads[0].fill(Lanes([1.0; LANES]));
        }
        for index in (lowest..self.layers.len()).rev() {
            let (below, above) = tape.grads.split_at_mut(index + 1);
            self.multiply((index, BACK), &above[0], Sink::Scale(&mut below[index]), &mut tape.scratch, splits);
        }
        if lowest == 0 {
            store(&tape.grads[0], input_gradient);
        }
    }

    /// Adds the tapes' contribution to `weight_gradient` unless that is empty, and returns them to the pool.
    fn accumulate(&self, tapes: Vec<Tape>, mut weight_gradient: &mut [f32]) {
        if !weight_gradient.is_empty() && !tapes.is_empty() {
            let layers = self.chain.layers();
            let parts: Vec<_> =
                layers.iter().filter_map(|layer| weight_gradient.split_off_mut(..layer.weight_count())).collect();
            parts.into_par_iter().enumerate().for_each(|(index, gradient)| {
                let inputs: Vec<_> = tapes.iter().map(|tape| tape.values[index].as_slice()).collect();
                let deltas: Vec<_> = tapes.iter().map(|tape| tape.grads[index + 1].as_slice()).collect();
                weight_gradient::add(&layers[index], &self.chain.wirings[index], &inputs, &deltas, gradient);
            });
        }
        self.chain.spare().extend(tapes);
    }
}
