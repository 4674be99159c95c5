//! Batch normalisation between a layer's affine map and its activation. The layer's bias serves as the shift.

use evia_kernels::{Chain, Gradients, Wanted, vectorized};
use rayon::prelude::*;

use super::{Activation, Layer};

pub const EPSILON: f32 = 1e-5;
/// The weight of a batch in the running statistics.
pub const MOMENTUM: f32 = 0.1;
/// The values that a thread takes at once. It must not depend on the threads, as it sets the order of sums.
const BLOCK: usize = 1 << 14;

pub fn channels(layers: &[Layer]) -> usize {
    layers.iter().map(|layer| layer.outputs).sum()
}

/// The weights of a plain chain that equals the normalised one under fixed `statistics`.
///
/// `weights` ends with a gain for each normalised channel. `statistics` holds each layer's means, then its variances.
pub fn fold(layers: &[Layer], mut weights: Vec<f32>, mut statistics: &[f32]) -> Vec<f32> {
    let gains = weights.split_off(weights.len() - statistics.len() / 2);
    let (mut rest, mut gains) = (&mut weights[..], &gains[..]);
    for layer in layers {
        let Some(own) = statistics.split_off(..2 * layer.outputs) else { break };
        let (means, variances) = own.split_at(layer.outputs);
        let gains = gains.split_off(..layer.outputs).expect("a gain for each channel");
        let scales: Vec<f32> = gains.iter().zip(variances).map(|(gain, var)| gain / (var + EPSILON).sqrt()).collect();
        let own = rest.split_off_mut(..layer.weight_count()).expect("weights for each layer");
        let (kernel, bias) = own.split_at_mut(layer.kernel_len());
        for line in kernel.chunks_exact_mut(layer.outputs) {
            line.iter_mut().zip(&scales).for_each(|(weight, scale)| *weight *= scale);
        }
        bias.iter_mut().zip(means).zip(&scales).for_each(|((bias, mean), scale)| *bias += (*bias - mean) * scale);
    }
    weights
}

/// Each layer as a chain of its own, with the activation held back from the first `normalised`.
pub fn stages(layers: &[Layer], normalised: usize) -> Vec<std::sync::Arc<Chain>> {
    let mut layers = layers.to_vec();
    layers[..normalised].iter_mut().for_each(|layer| layer.activation = Activation::Identity);
    layers.into_iter().map(|layer| Chain::new(vec![layer])).collect()
}

/// A forward pass under the batch's own statistics. Returns the output, those statistics, and the backward pass.
pub fn record(
    layers: &[Layer],
    stages: &[std::sync::Arc<Chain>],
    weights: &[f32],
    mut values: Vec<f32>,
) -> (Vec<f32>, Vec<f32>, impl FnOnce(Vec<f32>, Wanted) -> Gradients + Send + use<>) {
    let (mut weights, mut gains) = weights.split_at(layers.iter().map(Layer::weight_count).sum());
    let (mut statistics, mut tape) = (Vec::new(), Vec::new());
    for (layer, stage) in layers.iter().zip(stages) {
        let own = weights.split_off(..layer.weight_count()).expect("weights for each layer");
        let packed = stage.pack(own);
        let recording;
        (values, recording) = packed.record(&values);
        let normalised = gains.split_off(..layer.outputs).map(|gains| {
            Normalised::new(&mut values, gains, &own[layer.kernel_len()..], layer.activation, &mut statistics)
        });
        tape.push((packed, recording, normalised));
    }
    let backward = move |mut seed: Vec<f32>, wanted: Wanted| {
        let (mut weights, mut gains) = (Vec::new(), Vec::new());
        for (index, (packed, recording, normalised)) in tape.into_iter().enumerate().rev() {
            let affine = normalised.map(|layer| layer.backward(&mut seed));
            let wanted = Wanted { input: index > 0 || wanted.input, weights: true };
            let mut found = packed.backward(recording, &seed, wanted);
            if let Some([shift, gain]) = affine {
                found.weights.truncate(found.weights.len() - shift.len());
                found.weights.extend(shift);
                gains.push(gain);
            }
            weights.push(found.weights);
            seed = found.input;
        }
        Gradients { input: seed, weights: weights.into_iter().rev().chain(gains.into_iter().rev()).flatten().collect() }
    };
    (values, statistics, backward)
}

/// Lines of values in which the channels repeat, long enough to vectorise however few those are.
#[derive(Clone, Copy)]
struct Lines {
    channels: usize,
    width: usize,
    block: usize,
}

impl Lines {
    fn new(channels: usize) -> Self {
        let width = channels * 128usize.div_ceil(channels);
        Self { channels, width, block: BLOCK.next_multiple_of(width) }
    }

    fn repeat(self, each: &[f32]) -> Vec<f32> {
        each.repeat(self.width / self.channels)
    }

    /// Each channel's mean of `term`, which gets a value of each slice and the value's place in its line.
    fn means(self, one: &[f32], other: &[f32], term: impl Fn(f32, f32, usize) -> f32 + Sync) -> Vec<f32> {
        let of_block = |(one, other): (&[f32], &[f32])| {
            let mut sums = vec![0.0; self.width];
            for (one, other) in one.chunks(self.width).zip(other.chunks(self.width)) {
                for (at, ((sum, &a), &b)) in sums.iter_mut().zip(one).zip(other).enumerate() {
                    *sum += term(a, b, at);
                }
            }
            sums
        };
        let blocks: Vec<_> = one.par_chunks(self.block).zip(other.par_chunks(self.block)).map(of_block).collect();
        let (mut means, count) = (vec![0.0; self.channels], (one.len() / self.channels) as f32);
        for sums in blocks.iter().flat_map(|sums| sums.chunks(self.channels)) {
            means.iter_mut().zip(sums).for_each(|(mean, sum)| *mean += sum / count);
        }
        means
    }
}

/// What one layer's normalisation keeps for the backward pass.
struct Normalised {
    lines: Lines,
    standard: Vec<f32>,
    /// The activation's derivative at each value.
    grads: Vec<f32>,
    /// Each channel's gain over its standard deviation.
    scales: Vec<f32>,
}

impl Normalised {
    /// Normalises and activates `values` in place, and appends their means and variances to `stats`.
    fn new(values: &mut [f32], gains: &[f32], shifts: &[f32], activation: Activation, stats: &mut Vec<f32>) -> Self {
        let lines = Lines::new(gains.len());
        let means = lines.means(values, values, |value, _, _| value);
        let centres = lines.repeat(&means);
        let variances = lines.means(values, values, |value, _, at| (value - centres[at]).powi(2));
        let inverse_sds = lines.repeat(&variances.iter().map(|var| 1.0 / (var + EPSILON).sqrt()).collect::<Vec<_>>());
        stats.extend(means.into_iter().chain(variances));

        let (gains, shifts) = (lines.repeat(gains), lines.repeat(shifts));
        let (mut standard, mut grads) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        let kept = standard.par_chunks_mut(lines.width).zip(grads.par_chunks_mut(lines.width));
        values.par_chunks_mut(lines.width).zip(kept).for_each(|(values, (standard, grads))| {
            vectorized(
                #[inline(always)]
                || {
                    let moments = centres.iter().zip(&inverse_sds).zip(gains.iter().zip(&shifts));
                    let cells = values.iter_mut().zip(standard).zip(moments);
                    for ((value, standard), ((mean, inverse_sd), (gain, shift))) in cells {
                        *standard = (*value - mean) * inverse_sd;
                        *value = *standard * gain + shift;
                    }
                    values.iter_mut().zip(grads).for_each(|(x, grad)| [*x, *grad] = activation.at(*x));
                },
            );
        });
        let scales = gains.iter().zip(&inverse_sds).map(|(gain, inverse_sd)| gain * inverse_sd).collect();
        Self { lines, standard, grads, scales }
    }

    /// Backpropagates the gradient `seed` to the affine map's output. Returns the shifts' and the gains' gradients.
    fn backward(self, seed: &mut [f32]) -> [Vec<f32>; 2] {
        let Self { lines, standard, grads, scales } = self;
        seed.iter_mut().zip(grads).for_each(|(seed, grad)| *seed *= grad);
        let means = [lines.means(seed, seed, |seed, _, _| seed), lines.means(seed, &standard, |seed, x, _| seed * x)];
        let [shifts, gains] = means.each_ref().map(|means| lines.repeat(means));
        seed.par_chunks_mut(lines.width).zip(standard.par_chunks(lines.width)).for_each(|(seed, standard)| {
            let terms = scales.iter().zip(shifts.iter().zip(&gains));
            for ((seed, standard), (scale, (shift, gain))) in seed.iter_mut().zip(standard).zip(terms) {
                *seed = scale * (*seed - shift - standard * gain);
            }
        });
        let count = (seed.len() / lines.channels) as f32;
        means.map(|means| means.into_iter().map(|mean| mean * count).collect())
    }
}
