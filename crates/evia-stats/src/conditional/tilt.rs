//! A correction that undoes shrinkage, for multiple imputation.
//!
//! Blends and trees pull weak effects towards zero. That helps a best guess, but an analysis of the completed tables
//! would inherit the bias. So draws are tilted exponentially, until the variable has its true covariance with each of
//! the others, and with their products if there are rows enough. This is the targeting step of van der Laan and Rubin.

use std::ops::Range;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Variable;
use super::regress::{dot, softmax};

/// A category with more levels has too few rows in each to correct it.
const MAX_LEVELS: usize = 8;
/// With fewer rows for each term, the whole correction would add more noise than it removes bias.
const ROWS_PER_TERM: usize = 22;
/// The most terms that there may be with the products.
const MAX_PRODUCTS: usize = 70;

/// The precision of the normal prior on each Newton step.
const RIDGE: f64 = 3.0;

/// An exponential tilt of a variable's bins.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Tilt {
    /// The features that the terms are made of.
    features: Vec<usize>,
    has_products: bool,
    statistics: Vec<Statistic>,
}

/// A function of the variable, whose covariances with the terms are put right.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Statistic {
    /// Its value in each bin.
    values: Vec<f32>,
    /// For each member, a coefficient for each term. They differ as fits to fresh data would.
    coefficients: Vec<Vec<f32>>,
}

/// A held-out cell.
pub struct Outcome<'a> {
    pub features: &'a [f32],
    /// The weight of its row under each member.
    pub weights: &'a [f32],
    /// The probability that each bin was given.
    pub probabilities: Vec<f32>,
    pub truth: usize,
}

fn slope(terms: &[f32], coefficients: &[f32]) -> f32 {
    dot(terms, coefficients).clamp(-2.0, 2.0)
}

/// The coefficients of the `terms` for each of some `statistics` in turn, from one Newton step on the `outcomes`.
///
/// There is a column for each member's weights, and a last one for equal weights.
fn newton_step(terms: &DMatrix<f64>, statistics: &[Vec<f32>], outcomes: &[Outcome]) -> Option<DMatrix<f64>> {
    let (count, members) = (terms.nrows(), outcomes[0].weights.len());
    let size = count * statistics.len();
    let (mut information, mut scores) = (DMatrix::identity(size, size) * RIDGE, DMatrix::zeros(size, members + 1));
    for (a, first) in statistics.iter().enumerate() {
        let means = Vec::from_iter(outcomes.iter().map(|outcome| dot(&outcome.probabilities, first)));
        let residual = |row: usize, member: usize| {
            let Outcome { weights, truth, .. } = outcomes[row];
            f64::from(weights.get(member).unwrap_or(&1.0) * (first[truth] - means[row]))
        };
        scores.rows_mut(a * count, count).copy_from(&(terms * DMatrix::from_fn(outcomes.len(), members + 1, residual)));
        // Cholesky's method reads only the lower triangle.
        for (b, second) in statistics[..=a].iter().enumerate() {
            let mut weighted = terms.clone();
            for ((mut column, outcome), mean) in weighted.column_iter_mut().zip(outcomes).zip(&means) {
                let products =
                    outcome.probabilities.iter().zip(first).zip(second).map(|((p, x), y)| p * (x - mean) * y);
                column *= f64::from(products.sum::<f32>());
            }
            let mut block = information.view_mut((a * count, b * count), (count, count));
            block += weighted * terms.transpose();
        }
    }
    Some(information.cholesky()?.solve(&scores))
}

impl Tilt {
    /// The tilt of a variable for which those in `own` stand, among the first `width` features.
    pub fn fit(variable: &Variable, own: Range<usize>, width: usize, mut outcomes: Vec<Outcome>) -> Self {
        let (features, bins) = (Vec::from_iter((0..width).filter(|it| !own.contains(it))), variable.bins());
        let affordable = outcomes.len() / ROWS_PER_TERM;
        let has_products = (features.len() + 1) * (features.len() + 2) / 2 <= affordable.min(MAX_PRODUCTS);
        let indicator = |level: usize| Vec::from_iter((0..bins).map(|bin| f32::from(bin == level)));
        // The statistics of each Newton step. Products bend the variance too, which takes several steps to get right.
        let steps = match variable.axis.as_ref().map(|axis| axis.centres()) {
            _ if affordable == 0 => return Self::default(),
            Some(centres) if has_products && bins > 2 => {
                vec![vec![centres.iter().map(|it| 0.5 * it * it).collect(), centres]; 3]
            }
            Some(centres) => vec![vec![centres]],
            None if bins <= MAX_LEVELS => (1..bins).map(|level| vec![indicator(level)]).collect(),
            None => return Self::default(),
        };
        let mut tilt = Self { features, has_products, statistics: Vec::new() };
        let rows = Vec::from_iter(outcomes.iter().map(|outcome| tilt.terms(outcome.features)));
        let terms = DMatrix::from_vec(rows[0].len(), rows.len(), rows.concat()).cast::<f64>();
        let length = (affordable as f32 / terms.nrows() as f32).min(1.0);
        for (turn, statistics) in steps.iter().enumerate() {
            let Some(solved) = newton_step(&terms, statistics, &outcomes) else { continue };
            for (at, values) in statistics.iter().enumerate() {
                let own = solved.rows(at * terms.nrows(), terms.nrows()).into_owned().cast::<f32>() * length;
                let mut coefficients = Vec::from_iter(own.as_slice().chunks(terms.nrows()).map(<[f32]>::to_vec));
                let common = coefficients.pop().expect("the last column");
                for (outcome, terms) in outcomes.iter_mut().zip(&rows) {
                    let logs = Vec::from_iter(outcome.probabilities.iter().map(|it| it.ln()));
                    outcome.probabilities = softmax(values, &[slope(terms, &common)], &logs);
                }
                // A number's uncertainty is all in its last step, or it would count several times.
                if variable.axis.is_some() && turn + 1 < steps.len() {
                    coefficients.fill(common);
                }
                tilt.statistics.push(Statistic { values: values.clone(), coefficients });
            }
        }
        tilt
    }

    fn terms(&self, features: &[f32]) -> Vec<f32> {
        let mut terms = vec![1.0];
        terms.extend(self.features.iter().map(|&at| features[at].clamp(-3.0, 3.0)));
        for a in (1..terms.len()).filter(|_| self.has_products) {
            (1..=a).for_each(|b| terms.push(terms[a] * terms[b]));
        }
        terms
    }

    /// Adds a member's tilt for a row with these `features` to the `logits` of the bins.
    pub fn apply(&self, member: usize, features: &[f32], logits: &mut [f32]) {
        let terms = self.terms(features);
        for Statistic { values, coefficients } in &self.statistics {
            let slope = coefficients.get(member).map_or(0.0, |own| slope(&terms, own));
            logits.iter_mut().zip(values).for_each(|(logit, value)| *logit += slope * value);
        }
    }

    /// Whether it fits a row of this many features, as that of a damaged file may not.
    pub fn is_valid(&self, width: usize) -> bool {
        self.features.len() <= width && self.features.iter().all(|&at| at < width)
    }
}
