//! What turns the mixtures' view of a row into the distribution of one of its cells.
//!
//! A number's location is a blend of the mixtures, of trees on their residual and of trees on the number itself. The
//! probabilities of its bins, or of a category's levels, are a log-linear pool of the mixtures' and the trees'. Every
//! weight is fitted to cells that were hidden from members which never saw their rows.

use std::ops::Range;

use evia_kernels::math::{exp, ln};
use evia_kernels::{Lanes, vectorized};
use serde::{Deserialize, Serialize};

use super::gaussians::flat;
use super::kernel::{Kernel, Shape};
use super::regress::{blend, dot, log_linear_pool, log_scale, softmax};
use super::{CellDistribution, Variable};
use crate::forest::{Examples, Forest, MIN_LEAF};

use super::tilt::{Outcome, Tilt};
use crate::random::Key;

/// The most cases to which the weights are fitted.
const MAX_CALIBRATION_CASES: usize = 4000;
/// The gain in nats for each cell that earns a long table its trees.
const MIN_GAIN: f64 = 0.003;

/// What the mixtures say of a row, for the prediction of one of its missing cells.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The trees' features: the row, completed by the mixtures' means, and last the log of the cell's spread.
    pub features: Vec<Lanes>,
    /// For each mixture, the means of the cell's variables.
    pub means: Vec<f32>,
    /// The log of the cell's standard deviation under all the mixtures.
    pub log_sd: f32,
}

/// A known cell that was hidden.
pub struct Case {
    pub evidence: Evidence,
    pub value: f64,
    /// The weight of its row under each member.
    pub weights: Vec<f32>,
}

/// The model of one variable, given [`Evidence`].
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Predictor {
    /// Trees on the variable itself.
    direct: Forest,
    number: Option<Location>,
    /// The coefficients of the pool's features, and each bin's bias.
    pool: Vec<f32>,
    biases: Vec<f32>,
    /// The correction of draws.
    tilt: Tilt,
}

/// The kernel of a number.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Location {
    /// The weights of the mixtures.
    mixtures: Vec<f32>,
    /// Trees on the residual of that blend.
    residual: Forest,
    /// The weights of the blend alone, of the blend with those trees, and of the direct trees.
    parts: Vec<f32>,
    /// The coefficients of the log scale.
    scale: Vec<f32>,
    shape: Shape,
}

/// What some trees say of a row.
struct Votes {
    histogram: Vec<f32>,
    /// The predictions that [`Location::parts`] weighs.
    parts: Vec<f32>,
    /// The features of the log scale.
    scales: Vec<f32>,
}

/// The posterior of the autoencoder on a cell, and the weight that it gets.
#[derive(Clone, Copy, Debug)]
pub struct Opinion<'a> {
    /// From 0 to 1.
    pub weight: f32,
    /// The mean of a number, or the probability of each level.
    pub means: &'a [f64],
}

/// What a prediction is to be made with.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub trees: &'a [u16],
    /// For a draw, the member whose [`Tilt`] it takes.
    pub tilt: Option<usize>,
    pub opinion: Option<Opinion<'a>>,
}

/// The members take turns to grow the `trees`, each on the rows that it does not hold out.
fn grow(examples: &Examples, cases: &[Case], trees: usize, key: Key) -> Forest {
    let (mut forest, members) = (Forest::default(), cases.first().map_or(1, |case| case.weights.len()));
    let rows_of =
        |member: usize| Vec::from_iter((0..cases.len() as u32).filter(|&at| cases[at as usize].weights[member] > 0.0));
    let mut rows = Vec::from_iter((0..members).map(rows_of));
    if rows.iter().all(|own| own.len() >= 2 * MIN_LEAF) {
        for tree in 0..trees {
            forest.grow(examples, &mut rows[tree % members], &mut key.at(tree).generator());
        }
    }
    forest
}

/// A bit for each member that holds out a row with these weights.
pub fn held_out(weights: &[f32]) -> u64 {
    (0..).zip(weights).map(|(member, &weight)| u64::from(weight == 0.0) << member).sum()
}

/// The trees that these of all the `members` grew.
pub fn trees_of(chosen: u64, members: usize, trees: usize) -> Vec<u16> {
    (0..trees as u16).filter(|&tree| chosen >> (usize::from(tree) % members) & 1 == 1).collect()
}

impl Predictor {
    /// The predictor of a variable that is the span `own` of the Gaussians' `width` variables.
    ///
    /// Its own weights for the mixtures are pulled towards these `mixtures`.
    pub fn fit(
        variable: &Variable,
        (own, width): (Range<usize>, usize),
        mixtures: &[f32],
        cases: &[Case],
        trees: usize,
        key: Key,
    ) -> Self {
        let fit = |cases: &[Case], trees: usize| {
            let mut predictor = Self::with_trees(variable, mixtures, cases, trees, key);
            let loss = predictor.calibrate(variable, (own.clone(), width), mixtures.len(), cases);
            (predictor, loss)
        };
        // In a long table trees are most of the cost, and a trial tells reliably whether they find anything.
        if cases.len() > 2 * MAX_CALIBRATION_CASES {
            let [(plain, plain_loss), (_, loss)] = [0, trees].map(|trees| fit(&cases[..MAX_CALIBRATION_CASES], trees));
            if loss > plain_loss - MIN_GAIN {
                return plain;
            }
        }
        fit(cases, trees).0
    }

    /// A predictor with its blend of the mixtures and its trees. The other weights are defaults.
    fn with_trees(variable: &Variable, mixtures: &[f32], cases: &[Case], trees: usize, key: Key) -> Self {
        let features = Vec::from_iter(cases.iter().flat_map(|case| case.evidence.features.iter().copied()));
        let classes = Vec::from_iter(cases.iter().map(|case| variable.bin(case.value) as u8));
        let numbers = cases.iter().filter(|_| variable.axis.is_some());
        let targets = Vec::from_iter(numbers.map(|case| variable.encoded(case.value)[0]));
        let tiles = features.len() / cases.len().max(1);
        let examples = Examples { features: &features, tiles, targets: &targets, classes: &classes };
        let direct = grow(&examples, cases, trees, key.with("direct"));

        let number = variable.axis.as_ref().map(|_| {
            let errors =
                |(case, target): (&Case, &f32)| Vec::from_iter(case.evidence.means.iter().map(|it| it - target));
            let errors = Vec::from_iter(cases.iter().zip(&targets).map(errors));
            let mixtures = blend(&errors, mixtures, 50.0);
            let residuals = Vec::from_iter(errors.iter().map(|errors| -dot(errors, &mixtures)));
            let examples = Examples { targets: &residuals, classes: &[], ..examples };
            let residual = grow(&examples, cases, trees, key.with("residual"));
            Location {
                mixtures,
                residual,
                parts: vec![0.15, 0.5, 0.35],
                scale: vec![0.0, 0.5, 0.5, 0.0],
                shape: Shape::fit(&[]),
            }
        });
        Self { direct, number, pool: Vec::new(), biases: Vec::new(), tilt: Tilt::default() }
    }

    /// Fits the weights to cases that the trees did not see. Returns their mean negative log density.
    fn calibrate(
        &mut self,
        variable: &Variable,
        (own, width): (Range<usize>, usize),
        mixtures: usize,
        cases: &[Case],
    ) -> f64 {
        let tested = cases.iter().filter(|case| held_out(&case.weights) != 0).take(MAX_CALIBRATION_CASES);
        let vote = |case: &Case| {
            let trees = trees_of(held_out(&case.weights), case.weights.len(), self.direct.trees());
            self.vote(variable, &case.evidence, &trees)
        };
        let tested = Vec::from_iter(tested.map(|case| (case, vote(case))));
        if let Some(number) = &mut self.number {
            let errors = |(case, votes): &(&Case, Votes)| {
                let target = variable.encoded(case.value)[0];
                Vec::from_iter(votes.parts.iter().map(|it| it - target))
            };
            let errors = Vec::from_iter(tested.iter().map(errors));
            number.parts = blend(&errors, &number.parts, 200.0);
            let features = Vec::from_iter(tested.iter().map(|(_, votes)| votes.scales.clone()));
            let mut residuals = Vec::from_iter(errors.iter().map(|errors| dot(errors, &number.parts)));
            number.scale = log_scale(&features, &residuals, &number.scale);
            residuals.iter_mut().zip(&features).for_each(|(it, features)| *it *= exp(-dot(features, &number.scale)));
            number.shape = Shape::fit(&residuals);
        }
        let kernel = |votes: &Votes| self.number.as_ref().map(|number| number.kernel(votes));
        let pooled = |(case, votes): &(&Case, Votes)| {
            (pool_features(variable, &case.evidence, votes, kernel(votes)), variable.bin(case.value))
        };
        let pooled = Vec::from_iter(tested.iter().map(pooled));
        (self.pool, self.biases) = log_linear_pool(&pooled, variable.bins(), &default_pool(variable, mixtures));

        let (mut outcomes, mut loss) = (Vec::new(), 0.0);
        for ((case, votes), &(ref features, truth)) in tested.iter().zip(&pooled) {
            let probabilities = softmax(features, &self.pool, &self.biases);
            loss -=
                CellDistribution::new(variable, probabilities.clone(), kernel(votes)).log_density(case.value).max(-1e3);
            outcomes.push(Outcome {
                features: flat(&case.evidence.features),
                weights: &case.weights,
                probabilities,
                truth,
            });
        }
        self.tilt = Tilt::fit(variable, own, width, outcomes);
        loss / tested.len() as f64
    }

    fn vote(&self, variable: &Variable, evidence: &Evidence, trees: &[u16]) -> Votes {
        let (features, mut histogram) = (flat(&evidence.features), vec![0.0; variable.bins()]);
        let direct = (self.direct.trees() > 0).then(|| self.direct.predict(features, trees, &mut histogram));
        if direct.is_none() {
            histogram.copy_from_slice(&variable.fractions);
        }
        let Some(number) = &self.number else { return Votes { histogram, parts: Vec::new(), scales: Vec::new() } };
        let blended = dot(&evidence.means, &number.mixtures);
        let residual = (number.residual.trees() > 0).then(|| number.residual.predict(features, trees, &mut []));
        let log_sd = |moments: Option<[f32; 2]>| {
            moments.map_or(evidence.log_sd, |[mean, square]| 0.5 * ln((square - mean * mean).max(0.0) + 1e-6))
        };
        let parts = vec![blended, blended + residual.map_or(0.0, |it| it[0]), direct.map_or(blended, |it| it[0])];
        Votes { histogram, parts, scales: vec![1.0, evidence.log_sd, log_sd(residual), log_sd(direct)] }
    }

    /// The distribution of the cell.
    pub fn predict<'a>(&self, variable: &'a Variable, evidence: &Evidence, request: Request) -> CellDistribution<'a> {
        let votes = self.vote(variable, evidence, request.trees);
        let mut kernel = self.number.as_ref().map(|number| number.kernel(&votes));
        if let (Some(kernel), Some(Opinion { weight, means })) = (&mut kernel, request.opinion) {
            kernel.location += weight * (variable.encoded(means[0])[0] - kernel.location);
        }
        let mut biases = self.biases.clone();
        request.tilt.inspect(|&member| self.tilt.apply(member, flat(&evidence.features), &mut biases));
        let mut probabilities = softmax(&pool_features(variable, evidence, &votes, kernel), &self.pool, &biases);
        if let (None, Some(Opinion { weight, means })) = (kernel, request.opinion) {
            probabilities.iter_mut().zip(means).for_each(|(own, &other)| *own += weight * (other as f32 - *own));
        }
        CellDistribution::new(variable, probabilities, kernel)
    }

    /// The distribution of the cell in a row that lies beyond those of training, where only a straight line can go.
    pub fn extrapolate<'a>(
        &self,
        variable: &'a Variable,
        evidence: &Evidence,
        request: Request,
    ) -> CellDistribution<'a> {
        let (Some(number), Some(axis)) = (&self.number, &variable.axis) else {
            return self.predict(variable, evidence, request);
        };
        let kernel =
            Kernel { location: evidence.means[0], ..number.kernel(&self.vote(variable, evidence, request.trees)) };
        let mut edges = axis.edges.clone();
        (edges[0], edges[variable.bins()]) = (-1e6, 1e6);
        let masses = kernel.integrals_at(&edges).windows(2).map(|pair| pair[0].mass_to(pair[1])).collect();
        let mut distribution = CellDistribution::new(variable, masses, Some(kernel));
        distribution.extend();
        distribution
    }

    /// Whether the parts fit one another, as those of a damaged file may not.
    pub fn is_valid(&self, variable: &Variable, width: usize, trees: usize) -> bool {
        let is_valid = |forest: &Forest| [0, trees].contains(&forest.trees()) && forest.is_valid();
        is_valid(&self.direct)
            && self.tilt.is_valid(width)
            && self.biases.len() == variable.bins()
            && self.number.is_some() == variable.axis.is_some()
            && self.number.as_ref().is_none_or(|number| is_valid(&number.residual))
    }
}

impl Location {
    fn kernel(&self, votes: &Votes) -> Kernel {
        let scale = exp(dot(&votes.scales, &self.scale)).clamp(1e-4, 10.0);
        Kernel { shape: self.shape, location: dot(&votes.parts, &self.parts), scale }
    }
}

/// The coefficients of [`pool_features`] where there are no cases to go by.
fn default_pool(variable: &Variable, mixtures: usize) -> Vec<f32> {
    match variable.axis {
        Some(_) => vec![1.0, 0.0, 0.0],
        None => [vec![0.6 / mixtures as f32; mixtures], vec![0.0, 0.5, 0.0, 0.0]].concat(),
    }
}

/// The features of the pool, each with a value for every bin.
fn pool_features(variable: &Variable, evidence: &Evidence, votes: &Votes, kernel: Option<Kernel>) -> Vec<f32> {
    let (bins, histogram, fractions) = (variable.bins(), &votes.histogram, &variable.fractions);
    let mut features = Vec::with_capacity(10 * bins);
    let logged: Range<usize>;
    if let Some((axis, kernel)) = variable.axis.as_ref().zip(kernel) {
        features.extend(kernel.integrals_at(&axis.edges).windows(2).map(|pair| pair[0].mass_to(pair[1])));
        let ratio = |run: Range<usize>| histogram[run.clone()].iter().sum::<f32>() / fractions[run].iter().sum::<f32>();

        features.extend((0..bins).map(|bin| histogram[bin] / fractions[bin] + 0.1));
        features.extend((0..bins).map(|bin| ratio(bin.saturating_sub(1)..bins.min(bin + 2)) + 0.1));
        logged = 0..3 * bins;
    } else {
        let means = evidence.means.chunks(variable.width());

        for means in means.clone() {
            let levels = variable.level_probabilities(means).zip(fractions);
            features.extend(levels.map(|(probability, fraction)| probability.clamp(0.0, 1.0) + 0.04 * fraction));
        }
        features.extend(fractions);
        features.extend(histogram.iter().zip(fractions).map(|(own, fraction)| own + 0.04 * fraction));
        logged = 0..features.len();
        // On this scale a linear discriminant is exact.
        let mut linear = vec![0.0; bins];
        means
            .clone()
            .take(2)
            .for_each(|means| linear.iter_mut().zip(variable.level_probabilities(means)).for_each(|(a, p)| *a += p));
        features.extend(linear);
        features.extend(histogram.iter().map(|it| 2.0 * it));
    }
    vectorized(
        #[inline(always)]
        || {
            for feature in &mut features[logged] {
                *feature = ln(*feature);
            }
        },
    );
    features
}
