//! Several mixtures of Gaussians with full covariances, and their exact conditionals given any of the variables.
//!
//! A component takes a vector lane, so that one pass over a row's pattern of missing values serves 32 of them.

use std::ops::Range;
use std::sync::OnceLock;

use evia_kernels::math::{exp, ln};
use evia_kernels::{LANES, Lanes, each_lane, vectorized};
use serde::{Deserialize, Serialize};

use super::sweep::{add_product, entry, splat, start, sweep};

/// The degrees of freedom of the components' tails. They limit what an outlying row can do.
pub const FREEDOM: f32 = 15.0;

/// The components of each mixture, which lie end to end across the lanes.
pub fn runs(sizes: &[usize]) -> impl Iterator<Item = Range<usize>> {
    sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end))
}

pub fn flat(lanes: &[Lanes]) -> &[f32] {
    bytemuck::cast_slice(lanes)
}

/// Adds a packed `matrix` times a `vector` to `sums`.
#[inline(always)]
fn add_times(sums: &mut [Lanes], matrix: &[Lanes], vector: &[Lanes]) {
    for (a, sum) in sums.iter_mut().enumerate() {
        for (b, value) in vector.iter().enumerate() {
            add_product(sum, &matrix[entry(a, b)], value);
        }
    }
}

/// 32 components.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Tile {
    /// The log of each component's weight, less half the log determinant of its covariance.
    pub log_weight: Lanes,
    pub mean: Vec<Lanes>,
    /// The inverse covariances, as packed triangles.
    pub precision: Vec<Lanes>,
    /// The precision times the mean.
    pub shift: Vec<Lanes>,
    /// What [`Self::without`] has made, by the first variable of its span.
    #[serde(skip)]
    marginals: OnceLock<Vec<OnceLock<Box<Tile>>>>,
}

impl Tile {
    /// The components with these `means`, packed `covariances` and log weights.
    #[inline(always)]
    pub fn new(mean: Vec<Lanes>, mut covariance: Vec<Lanes>, log_weight: Lanes) -> Self {
        let (mut column, mut log_det) = (mean.clone(), Lanes::ZERO);
        for pivot in 0..mean.len() {
            sweep(&mut covariance, pivot, 1.0, &mut column, &mut log_det);
        }
        for value in &mut covariance {
            [*value] = each_lane!(|lane| [-value[lane]]);
        }
        let mut shift = vec![Lanes::ZERO; mean.len()];
        add_times(&mut shift, &covariance, &mean);
        let [log_weight] = each_lane!(|lane| [log_weight[lane] - 0.5 * log_det[lane]]);
        Self { log_weight, mean, precision: covariance, shift, marginals: OnceLock::new() }
    }

    /// These components with a `span` of variables already swept out, for all the rows that lack a wide category.
    fn without(&self, span: &Range<usize>) -> &Self {
        if span.is_empty() {
            return self;
        }
        let width = self.mean.len();
        self.marginals.get_or_init(|| vec![OnceLock::new(); width])[span.start].get_or_init(|| {
            vectorized(
                #[inline(always)]
                || {
                    let (mut precision, mut mean, mut shift) =
                        (self.precision.clone(), self.mean.clone(), vec![Lanes::ZERO; width]);
                    let (mut log_weight, mut log_det) = (self.log_weight, Lanes::ZERO);
                    for pivot in span.clone() {
                        sweep(&mut precision, pivot, 1.0, &mut vec![Lanes::ZERO; width], &mut log_det);
                        std::mem::swap(&mut mean[pivot], &mut shift[pivot]);
                    }
                    add_product(&mut log_weight, &splat(-0.5), &log_det);
                    add_times(&mut shift, &precision, &mean);
                    Box::new(Self { log_weight, mean, precision, shift, marginals: OnceLock::new() })
                },
            )
        })
    }

    pub fn has_width(&self, width: usize) -> bool {
        [self.mean.len(), self.shift.len(), self.precision.len()] == [width, width, start(width)]
    }
}

/// A row in the Gaussians' variables.
#[derive(Clone, Debug, Default)]
pub struct Point {
    /// Each variable, with zero for one that is missing.
    pub values: Vec<f32>,
    /// The missing variables, in ascending order.
    pub missing: Vec<usize>,
    /// Those of them that stand for one wide category, the widest. It may be empty.
    pub widest: Range<usize>,
}

/// The components of some tiles, given the known variables of a point.
#[derive(Default)]
pub struct Conditioned {
    /// The number of variables that were missing at first.
    size: usize,
    /// For each tile, a packed triangle with minus the conditional covariance. One more row has minus the conditional
    /// mean, and ends in the squared Mahalanobis distance of the known variables.
    swept: Vec<Lanes>,
    log_weights: Vec<Lanes>,
    /// The number of known variables.
    known: usize,
    /// Each component's posterior probability within its mixture.
    pub weights: Vec<Lanes>,
    scratch: Vec<Lanes>,
}

impl Conditioned {
    /// Conditions the `tiles`, which hold mixtures of these `sizes`, on a point.
    pub fn condition(&mut self, tiles: &[Tile], sizes: &[usize], point: &Point) {
        let (size, width) = (point.missing.len(), point.values.len());
        (self.size, self.known) = (size, width - size);
        self.swept.resize(tiles.len() * start(size + 1), Lanes::ZERO);
        self.log_weights.resize(tiles.len(), Lanes::ZERO);
        self.scratch.resize(width + 1, Lanes::ZERO);
        // Most of a category's indicators are zero.
        let terms = Vec::from_iter(point.values.iter().copied().enumerate().filter(|&(_, value)| value != 0.0));
        vectorized(
            #[inline(always)]
            || {
                let parts = self.swept.chunks_mut(start(size + 1)).zip(&mut self.log_weights);
                for (tile, (swept, log_weight)) in tiles.iter().zip(parts) {
                    let tile = tile.without(&point.widest);
                    let (gradient, mut distance) = (&mut self.scratch, Lanes::ZERO);
                    for (a, &value) in point.values.iter().enumerate() {
                        let [mut sum, deviation] =
                            each_lane!(|lane| [-tile.shift[a][lane], value - tile.mean[a][lane]]);
                        for &(b, other) in &terms {
                            add_product(&mut sum, &tile.precision[entry(a, b)], &splat(other));
                        }
                        add_product(&mut distance, &deviation, &sum);
                        gradient[a] = sum;
                    }
                    for (i, &a) in point.missing.iter().enumerate() {
                        for (target, &b) in swept[start(i)..][..=i].iter_mut().zip(&point.missing) {
                            *target = tile.precision[start(a) + b];
                        }
                        swept[start(size) + i] = gradient[a];
                    }
                    swept[start(size) + size] = distance;
                    let mut log_det = Lanes::ZERO;
                    for pivot in (0..size).filter(|&pivot| !point.widest.contains(&point.missing[pivot])) {
                        sweep(swept, pivot, 1.0, &mut self.scratch[..=size], &mut log_det);
                    }
                    [*log_weight] = each_lane!(|lane| [tile.log_weight[lane] - 0.5 * log_det[lane]]);
                }
                self.weigh(sizes);
            },
        );
    }

    /// Conditions further, on the `values` of the variables from the `first`th missing one on.
    pub fn observe(&mut self, sizes: &[usize], first: usize, values: &[f32]) {
        let size = self.size;
        self.known += values.len();
        vectorized(
            #[inline(always)]
            || {
                for (swept, log_weight) in self.swept.chunks_mut(start(size + 1)).zip(&mut self.log_weights) {
                    let mut log_det = Lanes::ZERO;
                    for (pivot, &value) in (first..).zip(values) {
                        let residual = &mut swept[start(size) + pivot];
                        [*residual] = each_lane!(|lane| [residual[lane] + value]);
                        sweep(swept, pivot, -1.0, &mut self.scratch[..=size], &mut log_det);
                    }
                    add_product(log_weight, &splat(-0.5), &log_det);
                }
                self.weigh(sizes);
            },
        );
    }

    /// Weighs the components by Student's t density, so that one odd cell cannot hand the row to the widest of them.
    #[inline(always)]
    fn weigh(&mut self, sizes: &[usize]) {
        let power = 0.5 * (FREEDOM + self.known as f32);

        self.weights.clear();
        for (swept, log_weight) in self.swept.chunks(start(self.size + 1)).zip(&self.log_weights) {
            let distance = &swept[swept.len() - 1];
            let [log] = each_lane!(|lane| [log_weight[lane] - power * ln(FREEDOM + distance[lane].max(0.0))]);
            self.weights.push(log);
        }
        let all: &mut [f32] = bytemuck::cast_slice_mut(&mut self.weights);
        for run in runs(sizes) {
            let peak = all[run.clone()].iter().fold(f32::MIN, |peak, &log| if log > peak { log } else { peak });
            all[run].iter_mut().for_each(|log| *log -= peak);
        }
        for log in &mut *all {
            *log = exp(*log);
        }
        for run in runs(sizes) {
            let inverse = all[run.clone()].iter().sum::<f32>().recip();
            all[run].iter_mut().for_each(|weight| *weight *= inverse);
        }
    }

    /// For one tile: minus the conditional covariance as a packed triangle, minus the conditional mean, and the squared
    /// Mahalanobis distance of the known variables.
    #[inline(always)]
    pub fn tile(&self, tile: usize) -> (&[Lanes], &[Lanes], &Lanes) {
        let (covariance, rest) = self.swept[tile * start(self.size + 1)..].split_at(start(self.size));
        (covariance, &rest[..self.size], &rest[self.size])
    }

    /// Adds `share` of each component's weighted mean and mean square of each missing variable to `sums`, in which a
    /// variable has its means for all tiles, and then its squares.
    pub fn add_moments(&self, share: f32, sums: &mut [Lanes]) {
        let tiles = self.weights.len();
        vectorized(
            #[inline(always)]
            || {
                for (tile, weights) in self.weights.iter().enumerate() {
                    let (covariance, means, distance) = self.tile(tile);
                    // Under Student's t, a row that is far out in its known variables is as noisy in the others.
                    let [inflation] =
                        each_lane!(|lane| [(FREEDOM + distance[lane].max(0.0)) / (FREEDOM + self.known as f32)]);
                    for (index, (mean, sums)) in means.iter().zip(sums.chunks_mut(2 * tiles)).enumerate() {
                        let variance = &covariance[entry(index, index)];
                        [sums[tile], sums[tiles + tile]] = each_lane!(|lane| {
                            let (weight, mean) = (share * weights[lane], -mean[lane]);
                            [
                                sums[tile][lane] + weight * mean,
                                sums[tiles + tile][lane] + weight * (mean * mean - inflation[lane] * variance[lane]),
                            ]
                        });
                    }
                }
            },
        );
    }
}

/// The number of tiles that mixtures of these sizes fill.
pub fn tile_count(sizes: &[usize]) -> usize {
    sizes.iter().sum::<usize>() / LANES
}
