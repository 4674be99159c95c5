//! A trained regression, and its file.

use std::path::Path;

use evia_latent::config::Overrides;
use evia_latent::regression::{BayesianNetwork, RegressionSettings};
use evia_latent::settings::Settings;
use evia_latent::{Visitor, require};
use evia_stats::Gaussian;
use serde::{Deserialize, Serialize};

use super::Design;
use crate::Result;
use crate::run::format::{self, SavedSettings, Stored};
use crate::run::{RunFile, RunFolder};

/// The content of a regression's `model.safetensors`. It holds none of the training rows.
#[derive(Clone, Debug)]
pub struct Regressor {
    /// The settings that it was trained with.
    pub config: RegressionSettings,
    /// How the table's columns become inputs.
    pub design: Design,
    /// The posterior over networks.
    pub network: BayesianNetwork,
    /// The distribution of the inputs, from which missing ones are imputed.
    pub inputs: Gaussian,
    /// The [`evia_data::Data::fingerprint`] of the training data. Files before format 5 have none.
    pub training_data: Option<u64>,
}

#[derive(Deserialize, Serialize)]
struct Header {
    config: SavedSettings,
    design: Design,
    training_data: Option<u64>,
}

impl Regressor {
    /// The kind that its file declares.
    pub(crate) const KIND: &str = "regression";

    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        Self::decode(&Stored::model_at(path)?)
    }

    /// Opens the bytes of a model file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::decode(&Stored::in_memory(bytes)?)
    }

    pub(crate) fn decode(stored: &Stored) -> Result<Self> {
        let Header { config, design, training_data } = stored.header(Self::KIND)?;
        if !design.is_valid() {
            return Err(stored.damaged("its columns do not agree"));
        }
        let (config, width) = (stored.settings(config)?, design.width());
        let network = BayesianNetwork::new(width, &config, stored.limit()).map_err(|error| stored.damaged(error))?;
        let inputs = Gaussian::isotropic(vec![0.0; width], 1.0);
        let mut regressor = Self { inputs, config, design, network, training_data };
        stored.fill(|visitor| regressor.visit(visitor)).map(|()| regressor)
    }

    /// Refuses `overrides` or a `target` that training has already settled otherwise.
    pub fn check_request(&self, overrides: &Overrides, target: Option<&str>) -> Result<()> {
        overrides.require_among("seed", |key| format!("`{key}` was fixed by training. These can change"))?;
        let is_own = target.is_none_or(|target| self.design.predicts(target));
        require(is_own, format_args!("this model predicts `{}`. Leave out ⟨target⟩", self.design.target().name))
    }

    /// Writes the model and its settings in place of whatever run the folder held.
    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        format::write(&folder.file(RunFile::Model), self.to_bytes())?;
        folder.clear_except(RunFile::Model)?;
        folder.write_text(RunFile::Config, &self.settings().to_string())
    }

    /// The bytes of the model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let header = Header {
            config: SavedSettings::of(&self.config),
            design: self.design.clone(),
            training_data: self.training_data,
        };
        format::encode(Self::KIND, header, None, None, |visitor| self.clone().visit(visitor))
    }

    /// The values of the settings that users may change.
    pub fn settings(&self) -> toml::Table {
        let mut settings = self.config.to_table();
        settings.retain(|key, _| RegressionSettings::KEYS.split(' ').any(|known| known == key));
        settings
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.network.visit(visitor);
        self.inputs.visit("inputs", visitor);
    }
}
