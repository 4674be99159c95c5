//! The classifier two-sample test: how well trees tell the rows of one sample from those of another.

use rand::RngExt;

use crate::forest::{Examples, Forest, to_features};
use crate::random::Key;

const TREES: usize = 192;
/// The most features that the trees are shown.
const MAX_FEATURES: usize = 256;

/// The ROC-AUC of out-of-bag predictions, which is 0.5 for samples of one distribution and 1 for disjoint ones.
///
/// Each row has the same features, of about unit scale.
pub fn classifier_auc(samples: [&[Vec<f32>]; 2], key: Key) -> f64 {
    let rows = samples.iter().flat_map(|sample| sample.iter());
    let rows = Vec::from_iter(rows.map(|row| to_features(&row[..row.len().min(MAX_FEATURES)])));
    let targets = Vec::from_iter((0..rows.len()).map(|row| f32::from(row >= samples[0].len())));
    let examples = Examples { features: &rows.concat(), tiles: rows[0].len(), targets: &targets, classes: &[] };
    let (mut forest, mut out_of_bag) = (Forest::default(), vec![Vec::new(); rows.len()]);
    for tree in 0..TREES {
        let (generator, mut bag) = (&mut key.at(tree).generator(), Vec::new());
        for (row, trees) in out_of_bag.iter_mut().enumerate() {
            if generator.random_bool(0.7) || bag.is_empty() { bag.push(row as u32) } else { trees.push(tree as u16) }
        }
        forest.grow(&examples, &mut bag, generator);
    }
    let score = |row: usize| f64::from(forest.predict(bytemuck::cast_slice(&rows[row]), &out_of_bag[row], &mut [])[0]);
    let mut first = Vec::from_iter((0..samples[0].len()).filter(|&row| !out_of_bag[row].is_empty()).map(score));
    first.sort_by(f64::total_cmp);
    let rank = |own: f64| (first.partition_point(|&it| it < own) + first.partition_point(|&it| it <= own)) as f64 / 2.0;
    let second = (samples[0].len()..rows.len()).filter(|&row| !out_of_bag[row].is_empty());
    crate::average(second.map(|row| rank(score(row)))) / first.len() as f64
}
