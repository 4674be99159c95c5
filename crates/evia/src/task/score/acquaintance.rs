//! Scores for data in which training rows and new ones may be mixed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Assessed, Panel, Scores};
use crate::Result;
use crate::data::{Data, Dataset};
use crate::run::{Calibration, Fitted};
use crate::task::Watcher;
use crate::tensor::doubles;
use crate::train::{Rows, Split};

/// What lets a model know its training rows again, so that it never takes one for ordinary by having learned it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Acquaintance {
    /// For each of those rows in turn, a hash of its values and one of them in single precision.
    rows: Vec<[u64; 2]>,
    /// How surprising they were to the refits that never saw them.
    calibration: Calibration,
}

impl Acquaintance {
    /// Scores the training data as [`super::score`] does, and remembers it.
    pub fn make(fitted: &Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<(Self, Scores)> {
        let dataset = fitted.schema.dataset(data)?;
        let panel = Panel::new(fitted, &dataset, true, seed)?;
        let assessed = Assessed::by(&panel, watcher)?;
        let calibration = Calibration::new(&assessed.surprises);
        let scores = assessed.scores(&dataset, |_| Some((&calibration, true)));
        Ok((Self { rows: hashes(&dataset).collect(), calibration }, scores))
    }

    /// Scores any rows. One that trained the model gets the score that it had then, and the others are new to all refits.
    pub fn score(&self, fitted: &Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
        let dataset = fitted.schema.dataset(data)?;
        let mut panel = Panel::new(fitted, &dataset, false, seed)?;
        let held_out = Split::held_out(&Split::all(self.rows.len(), &fitted.config), self.rows.len());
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
        let known: Vec<Option<u64>> = hashes(&dataset).map(judges).collect();
        panel.held_out = Some(known.iter().map(|judges| judges.unwrap_or(u64::MAX)).collect());
        let usual = fitted.calibration.as_ref().unwrap_or(&self.calibration);
        let scale = |row: usize| Some(if known[row].is_some() { (&self.calibration, true) } else { (usual, false) });
        Ok(Assessed::by(&panel, watcher)?.scores(&dataset, scale))
    }
}

/// Of each row's modelled cells in the model's order, so that neither the order of its columns nor an identifier matters.
fn hashes(data: &Dataset) -> impl Iterator<Item = [u64; 2]> {
    (0..data.count()).map(move |row| {
        let cells = match data {
            Dataset::Table(table) => (0..table.cells.len()).map(|cell| table.value(row, cell)).collect(),
            Dataset::Images(images) => doubles(images.batch(0, &[row]).values()),
        };
        [|it| it, |it| f64::from(it as f32)].map(|round: fn(f64) -> f64| {
            let bits = cells.iter().map(|&it| if it.is_nan() { u64::MAX } else { (round(it) + 0.0).to_bits() });
            xxh3_64(bytemuck::cast_slice(&Vec::from_iter(bits)))
        })
    })
}
