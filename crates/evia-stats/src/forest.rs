//! Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), with a distribution in each leaf.
//!
//! A node tries a random threshold for every feature at once, a feature to a vector lane. There may be 256 features.

use evia_kernels::{LANES, Lanes, each_lane, vectorized};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::random::Generator;

/// A leaf stands for at least this many rows, so that a saved forest holds no single row's value.
pub const MIN_LEAF: usize = 5;
/// A larger node chooses its split on about this many of its rows.
const MAX_SPLIT_ROWS: usize = 256;
/// No feature reaches this size.
const FIRST_LEAF: f32 = 1024.0;
/// The trees that are walked in step, so that their loads from memory overlap.
const ABREAST: usize = 16;

/// The rows that a forest learns from.
pub struct Examples<'a> {
    /// Each row's features, in `tiles` vectors.
    pub features: &'a [Lanes],
    /// The number of vectors in a row.
    pub tiles: usize,
    /// Each row's number. Without any, the splits lower the Gini impurity of the classes, and not the variance.
    pub targets: &'a [f32],
    /// Each row's class. Without any, a leaf has no histogram.
    pub classes: &'a [u8],
}

/// A threshold, and a feature in the low byte of the index of a node. A row goes to that node, or to the one after it
/// if its feature exceeds the threshold. A leaf leads to itself, and its threshold is its number plus [`FIRST_LEAF`].
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct Node(f32, u32);

impl Node {
    fn new(threshold: f32, feature: usize, next: usize) -> Self {
        Self(threshold, (next << 8 | feature) as u32)
    }

    fn feature(self) -> usize {
        self.1 as usize & 0xff
    }

    fn next(self) -> usize {
        self.1 as usize >> 8
    }

    fn leaf(self) -> usize {
        (self.0 - FIRST_LEAF) as usize
    }
}

/// The mean and the mean square of a leaf's targets, and in eight bytes a systematic sample of its classes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
struct Leaf(f32, f32, u64);

/// Some trees.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Forest {
    roots: Vec<usize>,
    nodes: Vec<Node>,
    leaves: Vec<Leaf>,
}

impl Forest {
    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.roots.len()
    }

    /// Adds a tree that is grown on some `rows`, down to leaves of [`MIN_LEAF`] rows.
    pub fn grow(&mut self, examples: &Examples, rows: &mut [u32], generator: &mut Generator) {
        let class_count = examples.classes.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let uniforms = Vec::from_iter((0..8 * LANES).map(|_| generator.random::<f32>()));
        let (totals, lefts) = (vec![0.0; class_count], vec![Lanes::ZERO; class_count]);

        let mut splitter = Splitter { examples, uniforms, totals, lefts };
        self.roots.push(self.nodes.len());
        let mut pending = vec![(self.add_nodes(1), rows)];
        while let Some((node, rows)) = pending.pop() {
            let tries = if rows.len() < 2 * MIN_LEAF { 0 } else { 2 };
            let Some((feature, threshold)) = (0..tries).find_map(|turn| splitter.choose(rows, turn == 0, generator))
            else {
                self.nodes[node] = Node::new(FIRST_LEAF + self.leaves.len() as f32, 0, node);
                self.leaves.push(Leaf::of(examples, rows, generator.random()));
                continue;
            };
            let mut middle = 0;
            for at in 0..rows.len() {
                let value = examples.features[rows[at] as usize * examples.tiles + feature / LANES][feature % LANES];
                rows.swap(at, middle);
                middle += usize::from(value <= threshold);
            }
            let (next, (left, right)) = (self.add_nodes(2), rows.split_at_mut(middle));
            self.nodes[node] = Node::new(threshold, feature, next);
            pending.extend([(next + 1, right), (next, left)]);
        }
    }

    fn add_nodes(&mut self, count: usize) -> usize {
        self.nodes.resize(self.nodes.len() + count, Node(0.0, 0));
        self.nodes.len() - count
    }

    /// The mean and the mean square of a row's target under these `trees`. Their histogram is added to `histogram`,
    /// unless that is empty.
    pub fn predict(&self, features: &[f32], trees: &[u16], histogram: &mut [f32]) -> [f32; 2] {
        let (share, mut moments, mut counts) = (1.0 / trees.len() as f32, [0.0; 2], [0u16; 256]);
        let mut padded = [0.0; 256];
        padded[..features.len()].copy_from_slice(features);
        for trees in trees.chunks(ABREAST) {
            let mut at: [usize; ABREAST] =
                std::array::from_fn(|it| self.roots[usize::from(trees[it.min(trees.len() - 1)])]);
            let mut moved = 1;
            while std::mem::take(&mut moved) != 0 {
                for own in &mut at {
                    let node = self.nodes[*own];
                    let next = node.next() + usize::from(padded[node.feature()] > node.0);
                    moved |= next ^ *own;
                    *own = next;
                }
            }
            for &node in &at[..trees.len()] {
                let Leaf(mean, square, classes) = self.leaves[self.nodes[node].leaf()];
                moments = [moments[0] + mean, moments[1] + square];
                if !histogram.is_empty() {
                    classes.to_le_bytes().into_iter().for_each(|class| counts[usize::from(class)] += 1);
                }
            }
        }
        histogram.iter_mut().zip(counts).for_each(|(sum, count)| *sum += share / 8.0 * f32::from(count));
        moments.map(|sum| share * sum)
    }

    /// Whether every walk ends in a leaf. That of a damaged file may not.
    pub fn is_valid(&self) -> bool {
        let is_sound = |(own, node): (usize, &Node)| match node.next() == own {
            true => node.0 >= FIRST_LEAF && node.leaf() < self.leaves.len(),
            false => (own + 1..self.nodes.len() - 1).contains(&node.next()),
        };
        self.roots.iter().all(|&root| root < self.nodes.len()) && self.nodes.iter().enumerate().all(is_sound)
    }
}

impl Leaf {
    /// The leaf of some rows. Its sample of classes starts at a uniform `offset`.
    fn of(examples: &Examples, rows: &[u32], offset: f32) -> Self {
        let (share, mut moments) = (1.0 / rows.len() as f32, [0.0; 2]);
        for target in rows.iter().filter_map(|&row| examples.targets.get(row as usize)) {
            moments = [moments[0] + share * target, moments[1] + share * target * target];
        }
        let picked =
            |pick: usize| rows[(((pick as f32 + offset) / 8.0 * rows.len() as f32) as usize).min(rows.len() - 1)];
        let mut classes: [u8; 8] =
            std::array::from_fn(|pick| examples.classes.get(picked(pick) as usize).copied().unwrap_or(0));
        // Their order would tell which classes belong to the same row in other leaves.
        classes.sort_unstable();
        Self(moments[0], moments[1], u64::from_le_bytes(classes))
    }
}

struct Splitter<'a> {
    examples: &'a Examples<'a>,
    /// Random numbers, of which a node takes a run. That is far quicker than drawing one for each feature.
    uniforms: Vec<f32>,
    /// The count of each class in the node, and to the left of each threshold. Both are zero between calls.
    totals: Vec<f32>,
    lefts: Vec<Lanes>,
}

impl Splitter<'_> {
    /// The best of some random splits, as a feature and a threshold, unless none lowers the impurity.
    fn choose(&mut self, rows: &[u32], may_rank: bool, generator: &mut Generator) -> Option<(usize, f32)> {
        let [first, second, third] = [0; 3].map(|_| *rows.choose(generator).expect("a row") as usize);
        let centre = self.examples.targets.get(third).copied().unwrap_or(0.0);
        // Splits on whether the target exceeds a random one of its values find its spread and its modes too. None
        // may exceed it, so a second try is always on the variance.
        let is_ranked = may_rank && !self.examples.classes.is_empty() && generator.random();
        let mut best = (1e-6, None);
        for tile in 0..self.examples.tiles {
            let positions = Lanes::padded(&self.uniforms[generator.random_range(0..7 * LANES)..]);
            let [thresholds, gains] = vectorized(
                #[inline(always)]
                || {
                    let thresholds = self.thresholds(rows, tile, [first, second], &positions);
                    [thresholds, self.gains(rows, tile, &thresholds, centre, is_ranked)]
                },
            );
            for lane in 0..LANES {
                if gains[lane] > best.0 {
                    best = (gains[lane], Some((tile * LANES + lane, thresholds[lane])));
                }
            }
        }
        best.1
    }

    fn stride(&self, rows: &[u32]) -> usize {
        rows.len().div_ceil(MAX_SPLIT_ROWS)
    }

    /// Thresholds at these `positions` between a `pair` of rows, so that they fall where the rows are. For a feature
    /// in which the two agree, they are between its extremes.
    #[inline(always)]
    fn thresholds(&self, rows: &[u32], tile: usize, pair: [usize; 2], positions: &Lanes) -> Lanes {
        let Examples { features, tiles, .. } = *self.examples;
        let (mut low, mut high) = (Lanes([f32::MAX; LANES]), Lanes([f32::MIN; LANES]));
        for &row in rows.iter().step_by(self.stride(rows)) {
            let x = &features[row as usize * tiles + tile];
            [low, high] = each_lane!(|lane| [
                if x[lane] < low[lane] { x[lane] } else { low[lane] },
                if x[lane] > high[lane] { x[lane] } else { high[lane] }
            ]);
        }
        let [a, b] = pair.map(|row| &features[row * tiles + tile]);
        let [thresholds] = each_lane!(|lane| {
            let [from, to] = if a[lane] == b[lane] { [low[lane], high[lane]] } else { [a[lane], b[lane]] };
            [from + positions[lane] * (to - from)]
        });
        thresholds
    }

    /// The impurity that each threshold removes. Taken from a `centre` among them, targets lose less to rounding.
    #[inline(always)]
    fn gains(&mut self, rows: &[u32], tile: usize, thresholds: &Lanes, centre: f32, is_ranked: bool) -> Lanes {
        let Examples { features, tiles, targets, classes } = *self.examples;
        let ([mut left_count, mut left_sum], [mut count, mut sum]) = ([Lanes::ZERO; 2], [0.0; 2]);
        for &row in rows.iter().step_by(self.stride(rows)) {
            let x = &features[row as usize * tiles + tile];
            let [is_left] = each_lane!(|lane| [if x[lane] <= thresholds[lane] { 1.0 } else { 0.0 }]);
            let term = targets.get(row as usize).map_or(0.0, |target| target - centre);
            let term = if is_ranked { f32::from(term > 0.0) } else { term };
            [left_count, left_sum] =
                each_lane!(|lane| [left_count[lane] + is_left[lane], is_left[lane].mul_add(term, left_sum[lane])]);
            [count, sum] = [count + 1.0, sum + term];
            if targets.is_empty() {
                let class = usize::from(classes[row as usize]);
                let left = &mut self.lefts[class];
                [*left] = each_lane!(|lane| [left[lane] + is_left[lane]]);
                self.totals[class] += 1.0;
            }
        }

        // Each gain is the square of what the left side has beyond its share, over the variance of that.
        let [share] = each_lane!(|lane| [left_count[lane] / count]);
        let [mut squares] = each_lane!(|lane| [(left_sum[lane] - share[lane] * sum).powi(2)]);
        for (left, total) in self.lefts.iter_mut().zip(&mut self.totals).filter(|(_, total)| **total > 0.0) {
            [squares] = each_lane!(|lane| [squares[lane] + (left[lane] - share[lane] * *total).powi(2)]);
            (*left, *total) = (Lanes::ZERO, 0.0);
        }
        let min_leaf = MIN_LEAF as f32;
        let [gains] = each_lane!(|lane| {
            let is_allowed = (left_count[lane] >= min_leaf) & (count - left_count[lane] >= min_leaf);
            [if is_allowed { squares[lane] / (left_count[lane] * (1.0 - share[lane])) } else { 0.0 }]
        });
        gains
    }
}

/// A row's features as trees take them. Spare lanes repeat them, so that a narrow row gets more thresholds tried.
pub fn to_features(values: &[f32]) -> Vec<Lanes> {
    let mut features = vec![Lanes::ZERO; values.len().div_ceil(LANES)];
    for copy in bytemuck::cast_slice_mut::<_, f32>(&mut features).chunks_mut(values.len()) {
        copy.iter_mut()
            .zip(values)
            .for_each(|(feature, value)| *feature = value.clamp(-0.5 * FIRST_LEAF, 0.5 * FIRST_LEAF));
    }
    features
}
