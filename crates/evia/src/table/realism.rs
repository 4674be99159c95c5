//! How well a classifier tells generated rows from real ones that the model never saw.

use evia_data::table::Enforcer;
use evia_latent::Key;
use evia_stats::{Split, classifier_auc};

use super::row::Row;
use super::sample::generate;
use super::{TableRows, variables};
use crate::Ensemble;

const MAX_ROWS: usize = 1500;
/// With fewer rows the figure would be mostly noise.
const MIN_ROWS: usize = 30;
/// The most indicators of one category that the classifier sees.
const MAX_INDICATORS: usize = 16;
/// Stands for an unknown number, beyond any known one.
const UNKNOWN: f32 = -12.0;

/// The classifier's ROC-AUC, between rows that the first member held out and as many that it alone generates.
pub fn auc(ensemble: Ensemble, data: &TableRows, split: &Split) -> Option<f64> {
    let (key, rules) = (Key::new(ensemble.config.seed).with("realism"), Enforcer::new(data.fields));
    let held_out =
        split.folds().swap_remove(0).validation.into_iter().take(MAX_ROWS.min(50_000 / data.cells.len()).max(MIN_ROWS));
    let real = Vec::from_iter(held_out.map(|number| Row::of(data, &rules, number).values));
    if real.len() < MIN_ROWS {
        return None;
    }
    let mut generated = generate(ensemble, data.fields, real.len(), key, Some(0));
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
            [evia_stats::conditional::Support::Levels(levels @ 3..)] => {
                features.extend((0..levels.min(MAX_INDICATORS)).map(|level| f32::from(encoded == level as f32)));
            }
            _ => features.push(if encoded.is_nan() { UNKNOWN } else { encoded }),
        }
    }
    features
}
