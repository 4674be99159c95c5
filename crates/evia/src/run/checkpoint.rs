//! All that is needed to carry on training, in one file so that a kill cannot leave its parts at odds.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::{self, Stored};
use crate::Result;
use crate::config::Config;
use crate::data::{Reading, Schema};
use crate::train::{Progress, Trainer};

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
    pub config: Config,
    /// The form of its data.
    pub schema: Schema,
    /// Where to find that data.
    pub source: Source,
    /// How far it had come.
    pub progress: Progress,
}

impl Checkpoint {
    pub(crate) fn save(path: &Path, trainer: &mut Trainer, schema: &Schema, source: &Source) -> Result<()> {
        let (config, progress) = (trainer.config.clone(), trainer.progress.clone());
        let header = Self { config, schema: schema.clone(), source: source.clone(), progress };
        format::write(path, "checkpoint", header, |visitor| trainer.visit(visitor))
    }

    /// Reads the header, and the arrays with which to fill a trainer built from it.
    pub(crate) fn load(path: &Path) -> Result<(Self, Stored)> {
        let stored = Stored::read(path)?;
        let header: Self = format::header(&stored, "checkpoint")?;
        super::fitted::untrained(&header.config, &header.schema, &stored)?;
        if header.progress.step > header.config.steps {
            return Err(format::damaged(path, "it is past its last step"));
        }
        Ok((header, stored))
    }
}
