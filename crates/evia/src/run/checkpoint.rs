//! All that is needed to resume training, in one file so that a kill cannot leave its parts inconsistent.

use std::path::{Path, PathBuf};

use evia_data::{Reading, Schema};
use evia_latent::Trainer;
use evia_latent::train::Progress;
use evia_stats::Split;
use serde::{Deserialize, Serialize};

use super::format::{self, SavedSettings};
use crate::Result;

/// Where a run's data came from.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Source {
    /// The absolute path, if the run has a folder.
    pub path: PathBuf,
    pub reading: Reading,
    /// A hash of the data's values.
    pub fingerprint: u64,
}

/// The header of `checkpoint.safetensors`.
#[derive(Deserialize, Serialize)]
pub struct Checkpoint {
    pub config: SavedSettings,
    pub schema: Schema,
    pub source: Source,
    /// Which rows each member trains on. Files before format 5 derive it from the seed.
    pub split: Option<Split>,
    pub progress: Progress,
}

impl Checkpoint {
    pub fn save(path: &Path, trainer: &mut Trainer, schema: &Schema, source: &Source) -> Result<()> {
        let config = SavedSettings::of(&trainer.config);
        let (split, progress) = (Some(trainer.split.clone()), trainer.progress.clone());
        let header = &Self { config, schema: schema.clone(), source: source.clone(), split, progress };
        let bytes = format::encode("checkpoint", header, header.split.as_ref(), None, |visitor| trainer.visit(visitor));
        format::write(path, bytes)
    }
}
