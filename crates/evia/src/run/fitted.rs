//! The file of a [`Fitted`] model.

use std::path::Path;
use std::sync::Arc;

use evia_data::Schema;
use evia_latent::inpainter::Inpainter;
use evia_latent::{Config, Key, Prior};
use evia_stats::{Calibration, Gaussian, Split};
use serde::{Deserialize, Serialize};

use super::format::{self, SavedSettings, Stored};
use crate::dataset::layout;
use crate::{Fitted, Model, Result};

#[derive(Deserialize, Serialize)]
struct Header {
    config: SavedSettings,
    schema: Schema,
    step: usize,
    calibration: Option<Calibration>,
    training_data: Option<u64>,
    split: Option<Split>,
    #[serde(default)]
    is_split_by_content: bool,
    /// The members whose priors were fitted, and so have arrays.
    fitted_priors: Vec<usize>,
}

/// The networks that a header describes, ready to be filled from the file's arrays.
fn untrained(config: &Config, schema: Schema, fitted_priors: &[usize], stored: &Stored) -> Result<Model> {
    let (layout, shared, key, limit) = (&layout(&schema, config)?, config.for_step(), Key::new(0), stored.limit());
    if config.is_inpainter() {
        return Ok(Model::new(
            schema,
            Vec::new(),
            Some(Inpainter::new(shared, &config.inpainter, layout, key, limit)?),
        ));
    }
    let mut members = vec![shared.autoencoder(layout, key, limit)?; config.split.refits];
    for (_, member) in members.iter_mut().enumerate().filter(|(number, _)| fitted_priors.contains(number)) {
        member.prior = Prior::Gaussian(Gaussian::isotropic(vec![0.0; member.encoder.latent], 1.0));
    }
    Ok(Model::new(schema, members, None))
}

impl Fitted {
    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        Self::decode(&Stored::model_at(path)?)
    }

    /// Opens the bytes of a model file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::decode(&Stored::in_memory(bytes)?)
    }

    pub(super) fn decode(stored: &Stored) -> Result<Self> {
        let Header { config, schema, step, calibration, training_data, split, is_split_by_content, fitted_priors } =
            stored.header("model")?;
        let config: Config = stored.settings(config)?;
        let mut model = untrained(&config, schema, &fitted_priors, stored).map_err(|error| stored.damaged(error))?;
        stored.fill(|visitor| model.visit(visitor))?;
        let split = stored.split(split, config.split.refits)?;
        let residual = stored.residual()?.map(Arc::new);
        if residual
            .as_ref()
            .is_some_and(|it| !matches!(&model, Model::Table(fields, _) if it.is_valid(fields, config.split.refits)))
        {
            return Err(stored.damaged("its residual does not fit its columns"));
        }
        Ok(Self { model, config, step, calibration, training_data, split, is_split_by_content, residual })
    }

    /// Writes a model file.
    pub fn save(&self, path: &Path) -> Result<()> {
        format::write(path, self.to_bytes())
    }

    /// The bytes of the model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Self { mut model, config, step, calibration, training_data, split, is_split_by_content, residual } =
            self.clone();
        let members = self.ensemble().map_or(&[][..], |ensemble| ensemble.members);
        let fitted_priors = (0..members.len()).filter(|&at| matches!(members[at].prior, Prior::Gaussian(_))).collect();
        let (config, schema) = (SavedSettings::of(&config), self.schema());
        let header =
            Header { config, schema, step, calibration, training_data, split, is_split_by_content, fitted_priors };
        format::encode("model", header, self.split.as_ref(), residual.as_deref(), |visitor| model.visit(visitor))
    }
}
