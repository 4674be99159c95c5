//! Fits the mixtures to rows with missing values, by expectation-maximisation with shrunk covariances.

use evia_kernels::{LANES, Lanes, each_lane, vectorized};

use super::MAX_COMPONENTS;
use super::gaussians::{Conditioned, FREEDOM, Point, Tile, flat, runs, tile_count};
use super::sweep::{add_product, entry, splat, start};
use crate::forest::MIN_LEAF;

/// The rows that are summed in single precision, before that sum is added to one in double precision.
const BATCH: usize = 256;
/// The log weight of a component that stands for too few rows, and is never used.
const UNUSED: f32 = -1e9;

const ROUNDS: usize = 24;
/// The variance of a component before the first round.
const INITIAL_VARIANCE: f32 = 0.4;
/// The ridge of the first single Gaussian, of the second, and of each component of a mixture, in rows for each
/// variable.
const RIDGES: [f32; 3] = [0.05, 8.0, 0.2];

/// The sizes of the mixtures that every table has. Each column has its own blend of them.
pub const FIRST_SIZES: [usize; 5] = [1, 1, 3, 7, 20];

/// The sizes of the finer mixtures that this many rows and variables can afford.
pub fn further_sizes(rows: usize, width: usize) -> &'static [usize] {
    match (rows, width) {
        (8000.., ..=48) => &[64, MAX_COMPONENTS],
        (3000.., _) => &[64],
        (700.., ..=40) => &[64],
        _ => &[],
    }
}

/// The weighted sums of one component.
#[derive(Clone)]
struct Sums {
    /// The number of rows that it is responsible for, whatever their weights.
    rows: f64,
    weight: f64,
    /// The weight, with outlying rows counting for less.
    robust_weight: f64,
    first: Vec<f64>,
    second: Vec<f64>,
}

impl Sums {
    fn new(width: usize) -> Self {
        Self { rows: 0.0, weight: 0.0, robust_weight: 0.0, first: vec![0.0; width], second: vec![0.0; start(width)] }
    }

    /// Turns the sums into the mean, and the scatter about it.
    fn centre(&mut self) {
        let weight = self.robust_weight.max(1e-9);
        self.first.iter_mut().for_each(|sum| *sum /= weight);
        for (a, &mean) in self.first.iter().enumerate() {
            let row = self.second[start(a)..][..=a].iter_mut().zip(&self.first);
            row.for_each(|(sum, other)| *sum -= weight * mean * other);
        }
    }
}

/// Fits mixtures of these `sizes` to weighted `points` in random order, from components at some `centres`.
///
/// `floors` are added to each variable's variance.
pub fn fit(points: &[(&Point, f32)], sizes: &[usize], floors: &[f32], centres: &[Point]) -> Vec<Tile> {
    let mut tiles = initial(centres, tile_count(sizes));
    for round in 0..ROUNDS {
        // The early rounds only find their way, so in a long table they take a part of the rows.
        let count =
            (points.len() >> (ROUNDS - 1 - round).div_ceil(2).min(3)).max(20 * LANES * tiles.len()).min(points.len());
        let first = round * count % (points.len() - count + 1);
        let mut sums = expect(&tiles, sizes, &points[first..first + count]);
        sums.iter_mut().for_each(Sums::centre);
        tiles = maximise(&tiles, sizes, &sums, floors);
    }
    tiles
}

/// Round components at the `centres`.
fn initial(centres: &[Point], tiles: usize) -> Vec<Tile> {
    let width = centres[0].values.len();
    let mut covariance = vec![Lanes::ZERO; start(width)];
    (0..width).for_each(|a| covariance[entry(a, a)] = splat(INITIAL_VARIANCE));
    let tile = |tile: usize| {
        let mean =
            |a: usize| Lanes(std::array::from_fn(|lane| centres[(tile * LANES + lane) % centres.len()].values[a]));
        Tile::new((0..width).map(mean).collect(), covariance.clone(), Lanes::ZERO)
    };
    (0..tiles).map(tile).collect()
}

/// The E step: each component's expected sums.
fn expect(tiles: &[Tile], sizes: &[usize], points: &[(&Point, f32)]) -> Vec<Sums> {
    let width = tiles[0].mean.len();
    let (mut totals, mut given) = (vec![Sums::new(width); LANES * tiles.len()], Conditioned::default());
    let mut partial = vec![vec![Lanes::ZERO; 3 + width + start(width)]; tiles.len()];
    let (mut present, mut values) = (Vec::new(), Vec::new());
    for batch in points.chunks(BATCH) {
        for &(point, weight) in batch {
            given.condition(tiles, sizes, point);
            present.clear();
            present.extend((0..width).filter(|a| point.values[*a] != 0.0 || point.missing.binary_search(a).is_ok()));
            vectorized(
                #[inline(always)]
                || {
                    for (tile, sums) in partial.iter_mut().enumerate() {
                        add_point(&given, tile, point, weight, &present, &mut values, sums);
                    }
                },
            );
        }
        for (totals, partial) in totals.chunks_mut(LANES).zip(&mut partial) {
            for (lane, total) in totals.iter_mut().enumerate() {
                let counts = [&mut total.rows, &mut total.weight, &mut total.robust_weight];
                let all = counts.into_iter().chain(&mut total.first).chain(&mut total.second);
                all.zip(&*partial).for_each(|(total, sum)| *total += f64::from(sum[lane]));
            }
            partial.fill(Lanes::ZERO);
        }
    }
    totals
}

/// Adds a point to a tile's `sums`, which are laid out as [`Sums`] is. `present` has its variables that are not zero.
#[inline(always)]
fn add_point(
    given: &Conditioned,
    tile: usize,
    point: &Point,
    weight: f32,
    present: &[usize],
    values: &mut Vec<Lanes>,
    sums: &mut [Lanes],
) {
    let ((covariance, means, distance), posterior) = (given.tile(tile), &given.weights[tile]);
    let known = (point.values.len() - point.missing.len()) as f32;

    let [plain, robust] = each_lane!(|lane| {
        let plain = weight * posterior[lane];
        [plain, plain * (FREEDOM + known) / (FREEDOM + distance[lane].max(0.0))]
    });
    let (counts, sums) = sums.split_at_mut(3);
    let (first, second) = sums.split_at_mut(point.values.len());
    [counts[0], counts[1], counts[2]] = each_lane!(|lane| [
        counts[0][lane] + posterior[lane],
        counts[1][lane] + plain[lane],
        counts[2][lane] + robust[lane]
    ]);

    values.clear();
    let mut means = means.iter();
    for &a in present {
        let (mut value, mut weighted) = (splat(point.values[a]), Lanes::ZERO);
        if point.values[a] == 0.0 {
            add_product(&mut value, means.next().expect("it is missing"), &splat(-1.0));
        }
        values.push(value);
        add_product(&mut weighted, &robust, &value);
        add_product(&mut first[a], &robust, &value);
        for (&b, other) in present.iter().zip(&*values) {
            add_product(&mut second[start(a) + b], &weighted, other);
        }
    }
    let [negated] = each_lane!(|lane| [-plain[lane]]);
    for (i, &a) in point.missing.iter().enumerate() {
        for (&b, value) in point.missing.iter().zip(&covariance[start(i)..][..=i]) {
            add_product(&mut second[start(a) + b], &negated, value);
        }
    }
}

/// The M step. A covariance is shrunk towards the pooled one of its mixture, and then gets a ridge.
///
/// The ridge follows each variable's variance given all the others, so it steadies a noisy regression and leaves a
/// nearly exact one alone.
fn maximise(previous: &[Tile], sizes: &[usize], sums: &[Sums], floors: &[f32]) -> Vec<Tile> {
    let width = floors.len();
    let mut means = vec![vec![Lanes::ZERO; width]; previous.len()];
    let mut covariances = vec![vec![Lanes::ZERO; start(width)]; previous.len()];
    let mut log_weights = vec![splat(UNUSED); previous.len()];
    for (mixture, run) in runs(sizes).enumerate() {
        let total: f64 = sums[run.clone()].iter().map(|own| own.weight).sum();
        let mut pooled = vec![0.0; start(width)];
        for own in &sums[run.clone()] {
            pooled.iter_mut().zip(&own.second).for_each(|(pooled, scatter)| *pooled += scatter / total);
        }
        let heaviest = run.clone().max_by(|&a, &b| sums[a].weight.total_cmp(&sums[b].weight)).expect("a component");
        let prior_rows = 5.0 + 0.3 * width as f64;
        for component in run {
            let (tile, lane) = (component / LANES, component % LANES);
            let is_used = component == heaviest || sums[component].rows >= MIN_LEAF as f64;
            let own = &sums[if is_used { component } else { heaviest }];
            if is_used {
                log_weights[tile][lane] = (own.weight / total).ln() as f32;
            }
            means[tile].iter_mut().zip(&own.first).for_each(|(mean, &value)| mean[lane] = value as f32);
            for (target, (scatter, pooled)) in covariances[tile].iter_mut().zip(own.second.iter().zip(&pooled)) {
                target[lane] = ((scatter + prior_rows * pooled) / (own.weight + prior_rows)) as f32;
            }

            let ridge = (RIDGES[if sizes[mixture] == 1 { mixture } else { 2 }] * width as f32
                / (own.weight + prior_rows) as f32)
                .min(2.0);
            for (a, floor) in floors.iter().enumerate() {
                let variance = &mut covariances[tile][entry(a, a)][lane];
                let residual = flat(&previous[tile].precision)[entry(a, a) * LANES + lane].recip().abs();
                // A single Gaussian cannot collapse, and a floor would only weaken its slopes.
                let floor = if sizes[mixture] == 1 { floor.min(0.002) } else { *floor };
                *variance = variance.max(0.0) + ridge * residual.min(variance.abs()) / (1.0 + ridge) + floor;
            }
        }
    }
    let parts = means.into_iter().zip(covariances).zip(log_weights);
    let tile = |((mean, covariance), log_weight)| {
        vectorized(
            #[inline(always)]
            || Tile::new(mean, covariance, log_weight),
        )
    };
    parts.map(tile).collect()
}
