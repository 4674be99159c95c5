//! Scores for data in which training rows and new ones may be mixed.

use std::collections::HashMap;

use evia_data::Data;
use evia_stats::Calibration;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Assessed, Scorer, Scores};
use crate::{Dataset, Fitted, Prepared, Result, Watcher};

/// What lets a model know its training rows again, so that it never takes one for ordinary by having learned it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct TrainingRows {
    /// For each of those rows in turn, a hash of its values and one of them in single precision.
    rows: Vec<[u64; 2]>,
    /// How surprising they were to the refits that never saw them.
    calibration: Calibration,
}

impl TrainingRows {
    /// Scores the training data as [`crate::score`] does, and remembers it.
    pub fn make(fitted: &Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<(Self, Scores)> {
        let schema = fitted.schema();
        let dataset = &*Prepared::new(&schema, data)?;
        let scorer = Scorer::new(fitted, dataset, true, seed)?;
        let assessed = Assessed::by(&scorer, watcher)?;
        let calibration = Calibration::new(&assessed.surprises);
        let scores = assessed.scores(dataset, |_| Some((&calibration, true)));
        Ok((Self { rows: hashes(dataset).collect(), calibration }, scores))
    }

    /// Scores any rows. One that trained the model gets the score that it had then, and the others are new to all refits.
    pub fn score(&self, fitted: &Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
        let schema = fitted.schema();
        let dataset = &*Prepared::new(&schema, data)?;
        let mut scorer = Scorer::new(fitted, dataset, false, seed)?;
        let held_out = fitted.split(self.rows.len()).held_out();
        let mut twins: HashMap<u64, (Vec<u64>, usize)> = HashMap::new();
        for (hashes, judges) in self.rows.iter().zip(held_out) {
            hashes.chunk_by(u64::eq).for_each(|same| twins.entry(same[0]).or_default().0.push(judges));
        }
        // Equal rows had judges of their own, and take them in turn.
        let judges = |hashes: [u64; 2]| {
            let hash = hashes.into_iter().find(|hash| twins.contains_key(hash))?;
            let (all, met) = twins.get_mut(&hash)?;
            *met += 1;
            Some(all[(*met - 1) % all.len()])
        };
        let known: Vec<Option<u64>> = hashes(dataset).map(judges).collect();
        scorer.held_out = Some(known.iter().map(|judges| judges.unwrap_or(u64::MAX)).collect());
        let usual = fitted.calibration.as_ref().unwrap_or(&self.calibration);
        let scale = |row: usize| Some(if known[row].is_some() { (&self.calibration, true) } else { (usual, false) });
        Ok(Assessed::by(&scorer, watcher)?.scores(dataset, scale))
    }
}

/// Of each row's modelled cells in the model's order, so that neither the order of its columns nor an identifier matters.
fn hashes(data: &dyn Dataset) -> impl Iterator<Item = [u64; 2]> {
    (0..data.count()).map(move |row| {
        let cells = data.values(row);
        [|it| it, |it| f64::from(it as f32)].map(|round: fn(f64) -> f64| {
            let bits = cells.iter().map(|&it| if it.is_nan() { u64::MAX } else { (round(it) + 0.0).to_bits() });
            xxh3_64(bytemuck::cast_slice(&Vec::from_iter(bits)))
        })
    })
}
