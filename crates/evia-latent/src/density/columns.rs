//! The likelihood of a table's row: a Gaussian mixture for each number, and a softmax for each categorical column.

use std::collections::BTreeMap;
use std::ops::Range;

use burn::tensor::activation::softplus;
use evia_kernels::math::{exp, ln, softplus_and_sigmoid};
use evia_kernels::{Lanes, each_lane, vectorized};
use evia_stats::random::choose;
use evia_stats::{HALF_LOG_TAU, MAX_Z_SCORE};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Likelihood, Observed, Recipe, Support, Tile};
use crate::{Generator, Matrix, Noise, indices, log_sum_exp, matrix, values};

pub(super) const RECIPE: Recipe = Recipe { build: None, support: Support::Columns };

/// What one cell of a row holds.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Slot {
    /// A standardised number.
    Number,
    /// The index of one of this many levels.
    Levels(usize),
}

/// A table's likelihood. Each column has a run of the decoder's outputs: a logit for each level, or a mixture's logits,
/// means and scales. Several scales that vary by row give heavy tails, spikes and heteroscedastic noise.
#[derive(Debug)]
pub struct Columns {
    slots: Vec<(Slot, Range<usize>)>,
    components: usize,
    /// Repeated values would otherwise drive a scale to zero and the density to infinity.
    min_log_sd: f32,
}

impl Columns {
    /// The likelihood of these cells, with mixtures of `components` Gaussians no narrower than `min_sd`.
    pub fn new(slots: &[Slot], components: usize, min_sd: f32) -> Self {
        let mut end = 0;
        let runs = slots.iter().map(|&slot| {
            let start = end;
            end += if let Slot::Levels(levels) = slot { levels } else { 3 * components };
            (slot, start..end)
        });
        Self { slots: runs.collect(), components, min_log_sd: min_sd.ln() }
    }

    /// The number of outputs that it takes from the decoder.
    pub fn outputs(&self) -> usize {
        self.slots.last().map_or(0, |(_, run)| run.end)
    }

    /// Sets the biases that end a decoder's `weights` so that the noise starts narrow.
    ///
    /// Wide noise can explain each column alone. Starting from there, the latents are slow to take over, and every
    /// relation between columns comes out too weak.
    pub fn init_narrow_noise(&self, weights: &mut [f32]) {
        let first = weights.len() - self.outputs();
        for (_, run) in self.slots.iter().filter(|(slot, _)| *slot == Slot::Number) {
            weights[first + run.end - self.components..first + run.end].fill(-2.0);
        }
    }

    /// The width of [`Self::features`].
    pub fn inputs(&self) -> usize {
        self.slots.iter().map(|&(slot, _)| feature_count(slot)).sum()
    }

    /// The encoder's input: a number with a flag that it is known, or a one-hot level. A missing value is all zeros.
    pub fn features(&self, observed: &Observed) -> Matrix {
        let mut features = vec![0.0; observed.rows() * self.inputs()];
        // Adam moves every weight alike, so a step would shift a wide row's sums too far unless its cells were shrunk.
        let (gain, mut at) = ((40.0 / self.slots.len() as f32).min(1.0), 0);
        let cells = values(observed.values()).into_iter().zip(values(observed.known()));
        for ((value, known), &(slot, _)) in cells.zip(self.slots.iter().cycle()) {
            match slot {
                Slot::Number => {
                    features[at..at + 2].copy_from_slice(&[gain * value.clamp(-MAX_Z_SCORE, MAX_Z_SCORE), gain * known])
                }
                Slot::Levels(_) => features[at + value as usize] = gain * known,
            }
            at += feature_count(slot);
        }
        matrix(features, self.inputs())
    }

    /// The probability of each of a column's levels or components, given one row of the decoder's `output`.
    pub fn probabilities(&self, output: &[f32], column: usize) -> impl Iterator<Item = f32> {
        let (slot, run) = &self.slots[column];
        let logits = &output[run.start..][..if *slot == Slot::Number { self.components } else { run.len() }];
        let peak = logits.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = logits.iter().map(|logit| (logit - peak).exp()).sum();
        logits.iter().map(move |logit| (logit - peak).exp() / total)
    }

    /// The mean and standard deviation of one component of a number's mixture.
    pub fn component(&self, output: &[f32], column: usize, component: usize) -> [f32; 2] {
        let at = self.slots[column].1.start + self.components + component;
        [output[at], self.min_log_sd.exp() + output[at + self.components].min(40.0).exp()]
    }

    /// A draw of one cell.
    pub fn draw_cell(&self, output: &[f32], column: usize, generator: &mut Generator) -> f32 {
        let chosen = choose(generator.random(), self.probabilities(output, column));
        if self.slots[column].0 != Slot::Number {
            return chosen as f32;
        }
        let [mean, sd] = self.component(output, column, chosen);
        mean + sd * generator.sample::<f32, _>(StandardNormal)
    }

    /// The mean and variance of a number, or of a level's index.
    pub fn moments(&self, output: &[f32], column: usize) -> [f32; 2] {
        let (mut first, mut second) = (0.0, 0.0);
        for (part, probability) in self.probabilities(output, column).enumerate() {
            let is_number = self.slots[column].0 == Slot::Number;
            let [mean, sd] = if is_number { self.component(output, column, part) } else { [part as f32, 0.0] };
            first += probability * mean;
            second += probability * (mean * mean + sd * sd);
        }
        [first, second - first * first]
    }

    fn each_cell(&self, output: Matrix, mut cell: impl FnMut(usize, &[f32], usize) -> f32) -> Matrix {
        let mut cells = Vec::new();
        for (row, output) in values(output).chunks_exact(self.outputs()).enumerate() {
            cells.extend((0..self.slots.len()).map(|column| cell(row, output, column)));
        }
        matrix(cells, self.slots.len())
    }

    /// The log density of cells of one kind, each with a row of outputs, as Burn operations.
    fn log_density_of(&self, slot: Slot, outputs: Matrix, values: Matrix) -> Matrix {
        let count = if let Slot::Levels(levels) = slot { levels } else { self.components };
        let part = |index: usize| outputs.clone().narrow(1, index * count, count);
        let log_probabilities = part(0) - log_sum_exp(part(0));
        if slot != Slot::Number {
            let levels = matrix((0..count).map(|level| level as f32).collect(), count);
            return (log_probabilities * (values - levels).equal_scalar(0.0).float()).sum_dim(1);
        }
        let log_sd = softplus(part(2) - self.min_log_sd, 1.0) + self.min_log_sd;
        let residual = (values - part(1)) / log_sd.clone().exp();
        log_sum_exp(log_probabilities - residual.square() * 0.5 - log_sd) - HALF_LOG_TAU
    }

    /// The log density of a number, with its gradient written to `gradient`. `posterior` is scratch space.
    #[inline(always)]
    fn mixture(&self, output: &[Lanes], value: &Lanes, gradient: &mut [Lanes], posterior: &mut [Lanes]) -> Lanes {
        let (count, floor) = (self.components, self.min_log_sd);
        for part in 0..count {
            let (logit, mean, scale) = (&output[part], &output[count + part], &output[2 * count + part]);
            [posterior[part], gradient[count + part], gradient[2 * count + part]] = each_lane!(|lane| {
                let (excess, d_excess) = softplus_and_sigmoid(scale[lane] - floor);
                let (log_sd, inverse) = (floor + excess, exp(-floor - excess));
                let residual = (value[lane] - mean[lane]) * inverse;
                let square = residual * residual;
                [logit[lane] - 0.5 * square - log_sd, residual * inverse, (square - 1.0) * d_excess]
            });
            gradient[part] = *logit;
        }
        let (joint, total) = (softmax(posterior), softmax(&mut gradient[..count]));
        for (part, weight) in posterior.iter().enumerate() {
            let (prior, mean, scale) = (&gradient[part], &gradient[count + part], &gradient[2 * count + part]);
            [gradient[part], gradient[count + part], gradient[2 * count + part]] =
                each_lane!(|lane| [weight[lane] - prior[lane], weight[lane] * mean[lane], weight[lane] * scale[lane]]);
        }
        let [density] = each_lane!(|lane| [joint[lane] - total[lane] - HALF_LOG_TAU]);
        density
    }
}

fn feature_count(slot: Slot) -> usize {
    if let Slot::Levels(levels) = slot { levels } else { 2 }
}

/// Turns logits into probabilities, and returns the log of the sum of their exponentials.
#[inline(always)]
fn softmax(logits: &mut [Lanes]) -> Lanes {
    let (mut peak, mut sum) = (logits[0], Lanes::ZERO);
    for logit in &logits[1..] {
        [peak] = each_lane!(|lane| [if logit[lane] > peak[lane] { logit[lane] } else { peak[lane] }]);
    }
    for logit in logits.iter_mut() {
        [*logit, sum] = each_lane!(|lane| {
            let term = exp(logit[lane] - peak[lane]);
            [term, sum[lane] + term]
        });
    }
    let [inverse, total] = each_lane!(|lane| [1.0 / sum[lane], peak[lane] + ln(sum[lane])]);
    for term in logits {
        [*term] = each_lane!(|lane| [term[lane] * inverse[lane]]);
    }
    total
}

/// The log probability of a level, with its gradient written to `gradient`.
#[inline(always)]
fn categorical(logits: &[Lanes], value: &Lanes, gradient: &mut [Lanes]) -> Lanes {
    gradient.copy_from_slice(logits);
    let total = softmax(gradient);
    let [mut density] = each_lane!(|lane| [-total[lane]]);
    for (level, (logit, probability)) in logits.iter().zip(gradient).enumerate() {
        [density, *probability] = each_lane!(|lane| {
            let hit = if value[lane] == level as f32 { 1.0 } else { 0.0 };
            [density[lane] + hit * logit[lane], hit - probability[lane]]
        });
    }
    density
}

impl Likelihood for Columns {
    fn log_density(&self, output: Matrix, _: Matrix, values: Matrix) -> Matrix {
        // Columns of one kind go together, since a GPU pays for each operation however small.
        let (rows, mut kinds) = (output.dims()[0], BTreeMap::<Slot, Vec<usize>>::new());
        self.slots.iter().enumerate().for_each(|(column, (slot, _))| kinds.entry(*slot).or_default().push(column));
        let cells = kinds.iter().map(|(&slot, columns)| {
            let runs = indices(columns.iter().flat_map(|&column| self.slots[column].1.clone()));
            let outputs = output.clone().select(1, runs).reshape([(rows * columns.len()) as i64, -1]);
            let values = values.clone().select(1, indices(columns.iter().copied())).reshape([-1, 1]);
            self.log_density_of(slot, outputs, values).reshape([rows, columns.len()])
        });
        let mut places = vec![0; self.slots.len()];
        kinds.values().flatten().enumerate().for_each(|(place, &column)| places[column] = place);
        Matrix::cat(cells.collect(), 1).select(1, indices(places))
    }

    fn fused(&self, tile: Tile) -> Lanes {
        let mut posterior = vec![Lanes::ZERO; self.components];
        vectorized(
            #[inline(always)]
            move || {
                let mut total = Lanes::ZERO;
                for (column, (slot, run)) in self.slots.iter().enumerate() {
                    let (value, known) = (&tile.values[column], *tile.known(column));
                    let (output, gradient) = (&tile.output[run.clone()], &mut tile.output_gradient[run.clone()]);
                    let density = match slot {
                        Slot::Number => self.mixture(output, value, gradient, &mut posterior),
                        Slot::Levels(_) => categorical(output, value, gradient),
                    };
                    for entry in gradient {
                        [*entry] = each_lane!(|lane| [entry[lane] * known[lane]]);
                    }
                    [total] = each_lane!(|lane| [total[lane] + density[lane] * known[lane]]);
                }
                total
            },
        )
    }

    fn mean(&self, output: Matrix, _: Matrix) -> Matrix {
        self.each_cell(output, |_, output, column| self.moments(output, column)[0])
    }

    fn variance(&self, output: Matrix, _: Matrix) -> Matrix {
        self.each_cell(output, |_, output, column| self.moments(output, column)[1])
    }

    fn draw(&self, output: Matrix, _: Matrix, noise: &mut Noise) -> Matrix {
        self.each_cell(output, |row, output, column| self.draw_cell(output, column, &mut noise.generators()[row]))
    }
}
