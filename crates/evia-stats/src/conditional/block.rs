//! The conditional distributions within one block of variables. All but the widest tables are a single block.

use std::ops::Range;

use evia_kernels::{LANES, Lanes};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gaussians::{Conditioned, Point, Tile, flat, runs, tile_count};
use super::masking::{Masking, Turn};
use super::predictor::{Case, Evidence, Opinion, Predictor, Request, held_out, trees_of};
use super::regress::{blend, dot};
use super::{CellDistribution, MAX_TREES, Sample, Support, Variable, em};
use crate::forest::to_features;

use crate::random::Key;

/// A category with no more indicators than this is swept out row by row.
const MAX_NARROW: usize = 4;
const MIN_WEIGHT_TO_REFINE: f32 = 0.35;
/// The cells that are hidden to weigh the mixtures.
const WEIGHING_CELLS: usize = 3000;

/// Some variables with their mixtures and predictors.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Block {
    /// The index of each of its variables among the table's.
    pub columns: Vec<usize>,
    variables: Vec<Variable>,
    /// The number of components in each mixture.
    sizes: Vec<usize>,
    /// The weight of each mixture in completing a row for the trees.
    weights: Vec<f32>,
    /// Each ensemble member's components.
    members: Vec<Vec<Tile>>,
    /// The number of trees in a forest.
    trees: usize,
    predictors: Vec<Predictor>,
}

/// Which members' mixtures and trees answer.
#[derive(Clone, Debug)]
pub struct Panel {
    members: Vec<usize>,
    trees: Vec<u16>,
    tilt: Option<usize>,
}

/// Some members' mixtures, conditioned on a row.
#[derive(Default)]
pub struct Given {
    point: Point,
    members: Vec<Conditioned>,
    /// For each variable that was missing at first, its mean under each mixture, and then its variance under all.
    moments: Vec<f32>,
    /// The point, with the mixtures' means for what is missing.
    completed: Vec<f32>,
    /// For each variable that was missing at first, its variance then. It is zero once the variable has been observed.
    first_variances: Vec<f32>,
    sums: Vec<Lanes>,
}

impl Block {
    /// Fits the block of these `columns` of a sample, which have these `variables`.
    pub fn fit(columns: Vec<usize>, variables: Vec<Variable>, sample: &Sample, trees: usize, key: Key) -> Self {
        let (rows, width) = (0..sample.rows(), variables.iter().map(Variable::width).sum());
        let (members, sizes, weights) = (vec![Vec::new(); sample.weights.len()], Vec::new(), Vec::new());
        let mut block = Self { columns, variables, sizes, weights, members, trees, predictors: Vec::new() };
        let points = Vec::from_iter(rows.clone().map(|row| block.point(|column| sample.columns[column].values[row])));
        let floors = Vec::from_iter(block.variables.iter().flat_map(|it| vec![it.variance_floor(); it.width()]));
        let masking = Masking::new(sample, &block.columns);
        // Finer mixtures are added for as long as the finest so far earns much of the weight.
        for sizes in std::iter::once(&em::FIRST_SIZES[..]).chain(em::further_sizes(sample.rows(), width).chunks(1)) {
            let member = |(weights, centres): (&Vec<f32>, &Vec<Vec<f64>>)| {
                let own =
                    Vec::from_iter(points.iter().zip(weights.iter().copied()).filter(|&(_, weight)| weight > 0.0));
                let centres = Vec::from_iter(centres.iter().map(|row| block.point(|column| row[column])));
                em::fit(&own, sizes, &floors, &centres)
            };
            let added: Vec<_> = sample.weights.par_iter().zip(&sample.centres).map(member).collect();
            block.members.iter_mut().zip(added).for_each(|(tiles, added)| tiles.extend(added));
            block.sizes.extend(sizes);
            block.weights = vec![1.0 / block.sizes.len() as f32; block.sizes.len()];
            block.weights = block.weigh(sample, &masking, key.with("weights"));
            if block.weights[block.sizes.len() - 1] < MIN_WEIGHT_TO_REFINE {
                break;
            }
        }
        let hide = |given: &mut Given, row: usize| block.cases(sample, &masking, row, given, key.with("turns").at(row));
        let mut cases = Vec::from_iter(block.variables.iter().map(|_| Vec::new()));
        let found: Vec<_> = rows.into_par_iter().map_init(Given::default, hide).collect();
        found.into_iter().flatten().for_each(|(variable, case)| cases[variable].push(case));
        let predictor = |(at, cases): (usize, Vec<Case>)| {
            Predictor::fit(
                &block.variables[at],
                (block.span(at), width),
                &block.weights,
                &cases,
                trees,
                key.with("trees").at(at),
            )
        };
        block.predictors = cases.into_par_iter().enumerate().with_max_len(1).map(predictor).collect();
        block
    }

    /// The blend of the mixtures that best predicts the hidden cells of some rows.
    fn weigh(&self, sample: &Sample, masking: &Masking, key: Key) -> Vec<f32> {
        let (mut given, mut errors) = (Given::default(), Vec::new());
        let cases = (0..sample.rows()).flat_map(|row| self.cases(sample, masking, row, &mut given, key.at(row)));
        for (variable, Case { evidence, value, .. }) in cases.take(WEIGHING_CELLS) {
            let truth = self.variables[variable].encoded(value);
            let error =
                |part: usize| Vec::from_iter(evidence.means.chunks(truth.len()).map(|means| means[part] - truth[part]));
            errors.extend((0..truth.len()).map(error));
        }
        blend(&errors, &self.weights, 0.1 * errors.len() as f32)
    }

    /// Hides each known cell of a row in turn, from the members that never saw the row.
    ///
    /// The other missing cells are completed without the hidden one, or its own value would leak into its features.
    fn cases(&self, sample: &Sample, masking: &Masking, row: usize, given: &mut Given, key: Key) -> Vec<(usize, Case)> {
        let value = |column: usize| sample.columns[column].values[row];
        let weights = Vec::from_iter(sample.weights.iter().map(|own| own[row]));
        let panel = self.panel(held_out(&weights), None);
        let known = Vec::from_iter((0..self.columns.len()).filter(|&at| !value(self.columns[at]).is_nan()));
        let mut cases = Vec::new();
        for Turn { tested, hidden } in masking.turns(&known, &mut key.generator()) {
            let is_hidden = |column: usize| hidden.iter().any(|&at| self.columns[at] == column);
            self.condition(given, &panel, |column| if is_hidden(column) { f64::NAN } else { value(column) });
            for at in tested {
                let (evidence, value) = (self.evidence(given, at), value(self.columns[at]));
                cases.push((at, Case { evidence, value, weights: weights.clone() }));
            }
        }
        cases
    }

    /// The panel with a bit for each of its `members`, or of them all if there is none.
    pub fn panel(&self, members: u64, tilt: Option<usize>) -> Panel {
        let chosen = if members == 0 { u64::MAX } else { members };
        let members = (0..self.members.len()).filter(|member| chosen >> member & 1 == 1).collect();
        Panel { members, trees: trees_of(chosen, self.members.len(), self.trees), tilt }
    }

    /// The Gaussians' variables that stand for each of the block's.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.variables.iter().scan(0, |end, variable| Some(std::mem::replace(end, *end + variable.width())..*end))
    }

    fn span(&self, variable: usize) -> Range<usize> {
        self.spans().nth(variable).expect("a variable")
    }

    fn point(&self, value: impl Fn(usize) -> f64) -> Point {
        let mut point = Point::default();
        for ((variable, &column), span) in self.variables.iter().zip(&self.columns).zip(self.spans()) {
            point.values.resize(span.end, 0.0);
            match value(column) {
                gap if gap.is_nan() => {
                    point.missing.extend(span.clone());
                    if span.len() > point.widest.len().max(MAX_NARROW) {
                        point.widest = span;
                    }
                }
                known => variable.encode(known, &mut point.values[span]),
            }
        }
        point
    }

    /// Conditions a panel's mixtures on a row, in which `value` gives each of the table's variables.
    pub fn condition(&self, given: &mut Given, panel: &Panel, value: impl Fn(usize) -> f64) {
        given.point = self.point(value);
        given.members.resize_with(panel.members.len(), Conditioned::default);
        for (own, &member) in given.members.iter_mut().zip(&panel.members) {
            own.condition(&self.members[member], &self.sizes, &given.point);
        }
        given.completed.clone_from(&given.point.values);
        given.first_variances = vec![1.0; given.point.missing.len()];
        self.summarise(given);
        let variances = given.moments.chunks(self.sizes.len() + 1).map(|own| own[self.sizes.len()].max(1e-6));
        given.first_variances = variances.collect();
    }

    /// Conditions further, on the `value` of a variable that was missing.
    pub fn observe(&self, given: &mut Given, variable: usize, value: f64) {
        let span = self.span(variable);
        let first = given.point.missing.partition_point(|&it| it < span.start);
        self.variables[variable].encode(value, &mut given.completed[span.clone()]);
        given.members.iter_mut().for_each(|own| own.observe(&self.sizes, first, &given.completed[span.clone()]));
        given.first_variances[first..][..span.len()].fill(0.0);
        self.summarise(given);
    }

    fn summarise(&self, given: &mut Given) {
        let tiles = tile_count(&self.sizes);
        given.sums.clear();
        given.sums.resize(2 * tiles * given.point.missing.len(), Lanes::ZERO);
        given.members.iter().for_each(|own| own.add_moments(1.0 / given.members.len() as f32, &mut given.sums));
        given.moments.clear();
        for ((sums, &variable), &first_variance) in
            given.sums.chunks(2 * tiles).zip(&given.point.missing).zip(&given.first_variances)
        {
            let (means, squares) = (flat(&sums[..tiles]), flat(&sums[tiles..]));
            given.moments.extend(runs(&self.sizes).map(|run| means[run].iter().sum::<f32>()));
            let mean = dot(&given.moments[given.moments.len() - self.sizes.len()..], &self.weights);
            let squares =
                runs(&self.sizes).zip(&self.weights).map(|(run, weight)| weight * squares[run].iter().sum::<f32>());
            given.moments.push(squares.sum::<f32>() - mean * mean);
            if first_variance > 0.0 {
                given.completed[variable] = mean;
            }
        }
    }

    fn evidence(&self, given: &Given, variable: usize) -> Evidence {
        let (span, mixtures) = (self.span(variable), self.sizes.len());
        let first = given.point.missing.partition_point(|&it| it < span.start);
        let own = given.moments[first * (mixtures + 1)..].chunks(mixtures + 1).take(span.len());
        let log_sd = 0.5 * own.clone().map(|it| it[mixtures]).sum::<f32>().max(1e-6).ln();
        let means = (0..mixtures).flat_map(|mixture| own.clone().map(move |it| it[mixture])).collect();
        Evidence { features: to_features(&[&given.completed[..], &[log_sd]].concat()), means, log_sd }
    }

    /// The distribution of a missing variable. A row that `is_outside` those of training is extrapolated to.
    pub fn predict(
        &self,
        given: &Given,
        panel: &Panel,
        variable: usize,
        opinion: Option<Opinion>,
        is_outside: bool,
    ) -> CellDistribution<'_> {
        if given.first_variances.iter().filter(|&&variance| variance > 0.0).count() == given.completed.len() {
            return CellDistribution::marginal(&self.variables[variable]);
        }
        let (evidence, span) = (self.evidence(given, variable), self.span(variable));
        // The opinion knows nothing of the cells that were observed since, so it fades as they settle this one.
        let first = given.point.missing.partition_point(|&it| it < span.start);
        let left = (2.0 * evidence.log_sd).exp() / given.first_variances[first..][..span.len()].iter().sum::<f32>();
        let opinion = opinion.map(|it| Opinion { weight: it.weight * left.min(1.0), ..it });
        let request = Request { trees: &panel.trees, tilt: panel.tilt, opinion };
        let predict = if is_outside { Predictor::extrapolate } else { Predictor::predict };
        predict(&self.predictors[variable], &self.variables[variable], &evidence, request)
    }

    /// Whether it suits these `supports` and this many `members`, as a block of a damaged file may not.
    pub fn is_valid(&self, supports: &[Support], members: usize) -> bool {
        let width: usize = self.variables.iter().map(Variable::width).sum();
        let suits = |((variable, predictor), &column): ((&Variable, &Predictor), &usize)| {
            let levels = variable.axis.is_none().then_some(variable.bins());
            variable.is_valid()
                && predictor.is_valid(variable, width, self.trees)
                && supports
                    .get(column)
                    .is_some_and(|it| levels == if let Support::Levels(count) = it { Some(*count) } else { None })
        };
        let has_tiles =
            |tiles: &Vec<Tile>| tiles.len() == tile_count(&self.sizes) && tiles.iter().all(|it| it.has_width(width));
        (1..256).contains(&width)
            && self.weights.len() == self.sizes.len()
            && self.sizes.iter().all(|size| (1..=4096).contains(size))
            && self.sizes.iter().sum::<usize>() == LANES * tile_count(&self.sizes).max(1)
            && (self.trees == 0 || (members..=MAX_TREES).contains(&self.trees))
            && [self.variables.len(), self.predictors.len()] == [self.columns.len(); 2]
            && self.variables.iter().zip(&self.predictors).zip(&self.columns).all(suits)
            && self.members.len() == members
            && self.members.iter().all(has_tiles)
    }
}
