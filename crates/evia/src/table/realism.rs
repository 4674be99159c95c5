//! How well a classifier tells generated rows from real ones that the model never saw.

use evia_data::table::Enforcer;
use evia_latent::Key;
use evia_stats::conditional::Support;
use evia_stats::{Split, classifier_auc};

use super::row::Row;
use super::sample::{affordable_rows, generate};
use super::{TableRows, variables};
use crate::Ensemble;

/// With fewer rows the figure would be mostly noise.
const MIN_ROWS: usize = 30;
const MIN_ROWS_FOR_PAIR: usize = 400;
/// The most indicators of one category that the classifier sees.
const MAX_INDICATORS: usize = 16;
/// Stands for an unknown number, beyond any known one.
const UNKNOWN: f32 = -12.0;

/// The classifier's ROC-AUC, between rows that the first members held out and as many that they alone generate.
pub fn auc(ensemble: Ensemble, data: &TableRows, split: &Split) -> Option<f64> {
    let (key, rules) = (Key::new(ensemble.config.seed).with("realism"), Enforcer::new(data.fields));
    let (held_out_by, candidates) = (&split.held_out(), split.folds().swap_remove(0).validation);
    let unseen_by = |members: u64| candidates.iter().copied().filter(move |&row| held_out_by[row] & members == members);
    // A sampled row comes from two members, but in a short table few rows are new to both.
    let members = if unseen_by(0b11).count() >= MIN_ROWS_FOR_PAIR { 0b11 } else { 0b1 };
    let numbers = unseen_by(members).take(affordable_rows(data.cells.len()));
    let real = Vec::from_iter(numbers.map(|number| Row::of(data, &rules, number).values));
    if real.len() < MIN_ROWS {
        return None;
    }
    let mut generated = generate(ensemble, data.fields, real.len(), key, Some(members));
    // A generated row gets the gaps of a real one, or gaps alone would tell them apart.
    for (own, real) in generated.iter_mut().zip(&real) {
        let gaps = (0..real.len()).filter(|&cell| real[cell].is_nan() && rules.applies(real, cell));
        gaps.for_each(|cell| own[cell] = f64::NAN);
    }
    let [real, generated] = [real, generated].map(|rows| Vec::from_iter(rows.iter().map(|row| features(data, row))));
    Some(classifier_auc([&real, &generated], key)).filter(|auc| auc.is_finite())
}

fn features(data: &TableRows, row: &[f64]) -> Vec<f32> {
    let mut features = Vec::new();
    for (field, &value) in data.fields.modelled().zip(row) {
        let encoded = field.encode(0, value);
        match variables::supports(field)[..] {
            [Support::Levels(levels @ 3..)] => {
                features.extend((0..levels.min(MAX_INDICATORS)).map(|level| f32::from(encoded == level as f32)));
            }
            _ => features.push(if encoded.is_nan() { UNKNOWN } else { encoded }),
        }
    }
    features
}
