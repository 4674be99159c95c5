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

impl Tilt {
    /// The tilt by a Newton step for each statistic in turn. Of the first `width` features, those in `own` stand for
    /// the variable itself.
    pub fn fit(variable: &Variable, own: Range<usize>, width: usize, mut outcomes: Vec<Outcome>) -> Self {
        let (features, bins) = (Vec::from_iter((0..width).filter(|it| !own.contains(it))), variable.bins());
        let affordable = outcomes.len() / ROWS_PER_TERM;
        let has_products = (features.len() + 1) * (features.len() + 2) / 2 <= affordable.min(MAX_PRODUCTS);
        let indicator = |level: usize| Vec::from_iter((0..bins).map(|bin| f32::from(bin == level)));
        let statistics = match variable.axis.as_ref().map(|axis| axis.centres()) {
            _ if affordable == 0 => return Self::default(),
            Some(centres) if has_products && bins > 2 => {
                vec![centres.clone(), centres.iter().map(|it| 0.5 * it * it).collect(), centres]
            }
            Some(centres) => vec![centres],
            None if bins <= MAX_LEVELS => (1..bins).map(indicator).collect(),
            None => return Self::default(),
        };
        let mut tilt = Self { features, has_products, statistics: Vec::new() };
        let rows = Vec::from_iter(outcomes.iter().map(|outcome| tilt.terms(outcome.features)));
        let (count, members) = (rows[0].len(), outcomes[0].weights.len());
        let terms = DMatrix::from_vec(count, rows.len(), rows.concat()).cast::<f64>();
        for (turn, values) in statistics.iter().enumerate() {
            // The residuals under each member's weights, and last under equal weights.
            let (mut weighted, mut residuals) = (terms.clone(), DMatrix::zeros(rows.len(), members + 1));
            // A number's uncertainty is all in its last step, or it would count several times.
            let is_shared = variable.axis.is_some() && turn + 1 < statistics.len();
            for (at, Outcome { weights, probabilities, truth, .. }) in outcomes.iter().enumerate() {
                let mean = dot(probabilities, values);
                let variance: f32 = probabilities.iter().zip(values).map(|(p, it)| p * (it - mean).powi(2)).sum();
                weighted.column_mut(at).scale_mut(variance.into());
                for (member, weight) in weights.iter().chain(&[1.0]).enumerate() {
                    let weight = if is_shared { 1.0 } else { *weight };
                    residuals[(at, member)] = f64::from(weight * (values[*truth] - mean));
                }
            }
            let information = weighted * terms.transpose() + DMatrix::identity(count, count);
            let Some(factor) = information.cholesky() else { continue };
            let step = (affordable as f32 / count as f32).min(1.0);
            let solved = factor.solve(&(&terms * residuals)).cast::<f32>() * step;
            let mut coefficients = Vec::from_iter(solved.as_slice().chunks(count).map(<[f32]>::to_vec));
            let common = coefficients.pop().expect("the last column");
            for (outcome, terms) in outcomes.iter_mut().zip(&rows) {
                let logs = Vec::from_iter(outcome.probabilities.iter().map(|it| it.ln()));
                outcome.probabilities = softmax(values, &[slope(terms, &common)], &logs);
            }
            tilt.statistics.push(Statistic { values: values.clone(), coefficients });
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
