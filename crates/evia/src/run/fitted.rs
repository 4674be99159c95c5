//! A trained model with all that inference needs, and none of its training rows.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Calibration, RunFile, format};
use crate::Result;
use crate::config::Config;
use crate::data::{Data, Schema};
use crate::model::Model;
use crate::random::Key;
use crate::tensor::visit_numbered;
use crate::train::Trainer;

/// The content of `model.safetensors`.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The run's settings.
    pub config: Config,
    /// The form of its data.
    pub schema: Schema,
    /// The steps that it had taken.
    pub step: usize,
    /// The networks of each refit.
    pub models: Vec<Model>,
    /// What turns evidence into p-values, once a run with a normalised likelihood has finished.
    pub calibration: Option<Calibration>,
}

#[derive(Deserialize, Serialize)]
struct Header {
    config: Config,
    schema: Schema,
    step: usize,
    calibration: Option<Calibration>,
}

impl Fitted {
    /// A trainer's models as they stand.
    pub fn of(trainer: &Trainer, schema: &Schema) -> Self {
        let step = trainer.progress.step;
        Self {
            config: trainer.config.clone(),
            schema: schema.clone(),
            step,
            models: trainer.models(),
            calibration: None,
        }
    }

    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        let file = RunFile::model_at(path)?;
        let (Header { config, schema, step, calibration }, stored) = format::read(&file, "model")?;
        let build = || {
            config.check()?;
            schema.check(&config)?;
            (0..config.refits).map(|_| Model::new(&config, &schema.layout(), Key::new(0))).collect::<Result<Vec<_>>>()
        };
        let mut models = build().map_err(|error| format::damaged(&file, error))?;
        stored.fill(|visitor| visit_numbered(&mut models, Model::visit, visitor))?;
        Ok(Self { config, schema, step, models, calibration })
    }

    /// Whether `data` is known to be what it was trained on.
    pub fn was_trained_on(&self, data: &Data) -> bool {
        self.calibration.as_ref().is_some_and(|it| it.training_data == data.fingerprint())
    }

    /// The number of learned values.
    pub fn weight_count(&self) -> usize {
        self.models.iter().map(Model::weight_count).sum()
    }

    /// Writes a model file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let header = Header {
            config: self.config.clone(),
            schema: self.schema.clone(),
            step: self.step,
            calibration: self.calibration.clone(),
        };
        format::write(path, "model", header, |visitor| visit_numbered(&mut self.models.clone(), Model::visit, visitor))
    }
}
