//! A trained model with all that inference needs, and none of its training rows.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Calibration;
use super::format::{self, Stored};
use crate::config::{Config, NetworkName};
use crate::data::{Data, Schema};
use crate::density::{Ellipsoid, Prior};
use crate::model::Model;
use crate::paint::Painter;
use crate::random::Key;
use crate::tensor::{Visitor, count_values, visit_numbered};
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
    /// The networks of each refit, unless it is an inpainter.
    pub models: Vec<Model>,
    /// The networks of an inpainter.
    pub painter: Option<Painter>,
    /// What turns evidence into p-values, once a run with a normalised likelihood has finished.
    pub calibration: Option<Calibration>,
    /// The [`Data::fingerprint`] of its training data, by which that is told from new data.
    pub training_data: Option<u64>,
}

#[derive(Deserialize, Serialize)]
struct Header {
    config: Config,
    schema: Schema,
    step: usize,
    calibration: Option<Calibration>,
    training_data: Option<u64>,
    /// The refits whose priors were fitted, and so have arrays.
    fitted_priors: Vec<usize>,
}

/// The networks that a file's header describes, unless it cannot be true.
pub(super) fn untrained(config: &Config, schema: &Schema, stored: &Stored) -> Result<(Vec<Model>, Option<Painter>)> {
    let build = || -> Result<_> {
        config.check()?;
        schema.check(config)?;
        let (layout, key, room) = (&schema.layout(), Key::new(0), stored.room());
        Ok(match config.network {
            NetworkName::Unet => (Vec::new(), Some(Painter::within(config, layout, key, room)?)),
            _ => ((0..config.refits).map(|_| Model::within(config, layout, key, room)).collect::<Result<_>>()?, None),
        })
    };
    build().map_err(|error| format::damaged(&stored.path, error))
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
            painter: trainer.painter(),
            calibration: None,
            training_data: None,
        }
    }

    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        Self::decode(Stored::model_at(path)?)
    }

    /// Opens the bytes of a model file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::decode(Stored::in_memory(bytes))
    }

    fn decode(stored: Stored) -> Result<Self> {
        let Header { config, schema, step, calibration, training_data, fitted_priors } =
            format::header(&stored, "model")?;
        let (mut models, painter) = untrained(&config, &schema, &stored)?;
        for (_, model) in models.iter_mut().enumerate().filter(|(refit, _)| fitted_priors.contains(refit)) {
            model.prior = Prior::Gaussian(Box::new(Ellipsoid::round(config.latent)));
        }
        let mut fitted = Self { config, schema, step, models, painter, calibration, training_data };
        stored.fill(|visitor| fitted.visit(visitor))?;
        Ok(fitted)
    }

    /// The first refit. It fails for an inpainter, which has no distribution of its own.
    pub fn model(&self) -> Result<&Model> {
        let problem =
            "this model is an inpainter, and only fills holes. Use `evia inpaint`, or train without its --preset";
        self.models.first().ok_or_else(|| Error::Data(problem.into()))
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        visit_numbered(&mut self.models, Model::visit, visitor);
        visit_numbered(self.painter.as_mut_slice(), Painter::visit, visitor);
    }

    /// Whether `data` is known to be what it was trained on, with its columns in any order.
    pub fn was_trained_on(&self, data: &Data) -> bool {
        self.training_data.is_some_and(|hash| hash == self.schema.fingerprint(data))
    }

    /// The number of learned values.
    pub fn weight_count(&self) -> usize {
        count_values(|visitor| self.clone().visit(visitor))
    }

    /// Writes a model file.
    pub fn save(&self, path: &Path) -> Result<()> {
        format::write(path, "model", self.header(), |visitor| self.clone().visit(visitor))
    }

    /// The bytes of that file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        format::encode("model", self.header(), |visitor| self.clone().visit(visitor))
    }

    fn header(&self) -> Header {
        let Self { config, schema, step, calibration, models, .. } = self;
        let fitted_priors =
            (0..models.len()).filter(|&refit| matches!(models[refit].prior, Prior::Gaussian(_))).collect();
        Header {
            config: config.clone(),
            schema: schema.clone(),
            step: *step,
            calibration: calibration.clone(),
            training_data: self.training_data,
            fitted_priors,
        }
    }
}
