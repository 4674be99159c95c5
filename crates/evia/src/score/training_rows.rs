//! The hashes of its training rows that a Python anomaly detector of format 4 was saved with.

use std::collections::HashMap;

use evia_data::Data;
use evia_stats::Calibration;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{RawScores, Scorer, Scores};
use crate::{Dataset, Fitted, Prepared, Result, Watcher};

/// Lets a model recognise its training rows, so that it never takes one for normal because it has learned it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct TrainingRows {
    /// For each training row, a hash of its values in double precision and one in single precision.
    rows: Vec<[u64; 2]>,
    /// The training rows' out-of-fold anomaly scores.
    calibration: Calibration,
}

impl TrainingRows {
    /// Scores any rows. A training row gets its out-of-fold score, and the others are scored by every member.
    pub fn score(&self, fitted: &Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
        let schema = fitted.schema();
        let dataset = &*Prepared::new(&schema, data)?;
        let mut scorer = Scorer::new(fitted, dataset, false, seed)?;
        let held_out = fitted.split_by_position(self.rows.len()).held_out();
        let mut by_hash: HashMap<u64, (Vec<u64>, usize)> = HashMap::new();
        for (hashes, out_of_fold_members) in self.rows.iter().zip(held_out) {
            hashes.chunk_by(u64::eq).for_each(|same| by_hash.entry(same[0]).or_default().0.push(out_of_fold_members));
        }
        // Duplicate rows were held out by different members, so they take those sets of members in turn.
        let next_members = |hashes: [u64; 2]| {
            let hash = hashes.into_iter().find(|hash| by_hash.contains_key(hash))?;
            let (all, met) = by_hash.get_mut(&hash)?;
            *met += 1;
            Some(all[(*met - 1) % all.len()])
        };
        let known: Vec<Option<u64>> = hashes(dataset).map(next_members).collect();
        scorer.held_out = Some(known.iter().map(|members| members.unwrap_or(u64::MAX)).collect());
        let usual = fitted.calibration.as_ref().unwrap_or(&self.calibration);
        let lookup = |row: usize| Some(if known[row].is_some() { (&self.calibration, true) } else { (usual, false) });
        Ok(RawScores::new(&scorer, watcher)?.calibrated(dataset, lookup))
    }
}

/// Hashes each row's modelled cells in the model's order, so that neither column order nor an identifier matters.
fn hashes(data: &dyn Dataset) -> impl Iterator<Item = [u64; 2]> {
    (0..data.count()).map(move |row| {
        let cells = data.values(row);
        [|it| it, |it| f64::from(it as f32)].map(|round: fn(f64) -> f64| {
            let bits = cells.iter().map(|&it| if it.is_nan() { u64::MAX } else { (round(it) + 0.0).to_bits() });
            xxh3_64(bytemuck::cast_slice(&Vec::from_iter(bits)))
        })
    })
}
