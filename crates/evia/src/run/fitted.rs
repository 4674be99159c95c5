//! A trained model with all that inference needs, and none of its training rows.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{RunFile, format};
use crate::config::Config;
use crate::data::Schema;
use crate::model::Model;
use crate::random::Key;
use crate::tensor::visit_numbered;
use crate::train::Trainer;
use crate::{Error, Result};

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
}

#[derive(Deserialize, Serialize)]
struct Header {
    config: Config,
    schema: Schema,
    step: usize,
}

impl Fitted {
    /// A trainer's models as they stand.
    pub fn of(trainer: &Trainer, schema: &Schema) -> Self {
        let step = trainer.progress.step;
        Self { config: trainer.config.clone(), schema: schema.clone(), step, models: trainer.models() }
    }

    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { RunFile::Model.within(path) } else { path.to_owned() };
        if path.is_dir() && !file.exists() {
            let problem = "it holds no model. Train into it, or finish its run with `evia train --resume`";
            return Err(Error::file(path, problem));
        }
        let (Header { config, schema, step }, stored) = format::read(&file, "model")?;
        let build = || {
            config.check()?;
            schema.check(&config)?;
            (0..config.refits).map(|_| Model::new(&config, &schema.layout(), Key::new(0))).collect::<Result<Vec<_>>>()
        };
        let mut models = build().map_err(|error| format::damaged(&file, error))?;
        stored.fill(|visitor| visit_numbered(&mut models, Model::visit, visitor))?;
        Ok(Self { config, schema, step, models })
    }

    /// The number of learned values.
    pub fn weight_count(&self) -> usize {
        self.models.iter().map(Model::weight_count).sum()
    }

    /// Writes a model file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let header = Header { config: self.config.clone(), schema: self.schema.clone(), step: self.step };
        format::write(path, "model", header, |visitor| visit_numbered(&mut self.models.clone(), Model::visit, visitor))
    }
}
