//! All that is needed to carry on training, in one file so that a kill cannot leave its parts at odds.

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
    /// Its absolute path.
    pub path: PathBuf,
    /// How it was read.
    pub reading: Reading,
    /// A hash of its values.
    pub fingerprint: u64,
}

/// The header of `checkpoint.safetensors`.
#[derive(Deserialize, Serialize)]
pub struct Checkpoint {
    /// The run's settings.
    pub config: SavedSettings,
    /// The form of its data.
    pub schema: Schema,
    /// Where to find that data.
    pub source: Source,
    /// Which rows each member trains on. Files before format 5 leave it to follow from the seed.
    pub split: Option<Split>,
    /// How far it had come.
    pub progress: Progress,
}

impl Checkpoint {
    pub fn save(path: &Path, trainer: &mut Trainer, schema: &Schema, source: &Source) -> Result<()> {
        let (config, split, progress) =
            (SavedSettings::of(&trainer.config), Some(trainer.split.clone()), trainer.progress.clone());
        let header = &Self { config, schema: schema.clone(), source: source.clone(), split, progress };
        format::write(
            path,
            format::encode("checkpoint", header, header.split.as_ref(), |visitor| trainer.visit(visitor)),
        )
    }
}
