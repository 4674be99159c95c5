//! A trained regression, and its file.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::format::{self, Stored};
use super::{RunFile, RunFolder};
use crate::Result;
use crate::config::Config;
use crate::data::table::Design;
use crate::regression::{BayesianNetwork, InputModel};
use crate::tensor::Visitor;

/// The content of a regression's `model.safetensors`. It holds none of the training rows.
#[derive(Clone, Debug)]
pub struct Regressor {
    /// The settings, of which only [`Self::SETTINGS`] apply.
    pub config: Config,
    /// The form of its table.
    pub design: Design,
    /// The posterior over networks.
    pub network: BayesianNetwork,
    /// What stands in for unknown inputs.
    pub inputs: InputModel,
}

#[derive(Deserialize, Serialize)]
struct Header {
    config: Config,
    design: Design,
}

impl Regressor {
    /// What [`super::identify`] calls its file.
    pub const KIND: &str = "regression";

    /// The settings that a regression has.
    pub const SETTINGS: [&str; 15] = [
        "method",
        "seed",
        "steps",
        "batch_size",
        "hidden",
        "learning_rate",
        "widening",
        "schedule",
        "betas",
        "gradient_clip",
        "bound_draws",
        "bound_temperature",
        "estimator",
        "groups",
        "smoothing",
    ];

    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        Self::decode(Stored::model_at(path)?)
    }

    /// Opens the bytes of a model file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::decode(Stored::in_memory(bytes))
    }

    fn decode(stored: Stored) -> Result<Self> {
        let Header { config, design } = format::header(&stored, Self::KIND)?;
        if !design.is_sound() {
            return Err(format::damaged(&stored.path, "its columns do not agree"));
        }
        let network = config.check().and_then(|()| BayesianNetwork::within(design.width(), &config, stored.room()));
        let network = network.map_err(|error| format::damaged(&stored.path, error))?;
        let mut regressor = Self { inputs: InputModel::new(design.width()), config, design, network };
        stored.fill(|visitor| regressor.visit(visitor))?;
        Ok(regressor)
    }

    /// Writes the model and its settings in place of whatever run the folder held.
    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        format::write(&folder.file(RunFile::Model), Self::KIND, self.header(), |visitor| self.clone().visit(visitor))?;
        folder.clear_but(RunFile::Model)?;
        folder.write_text(RunFile::Config, &self.settings().to_string())
    }

    /// The bytes of its model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        format::encode(Self::KIND, self.header(), |visitor| self.clone().visit(visitor))
    }

    fn header(&self) -> Header {
        Header { config: self.config.clone(), design: self.design.clone() }
    }

    /// The values of [`Self::SETTINGS`].
    pub fn settings(&self) -> toml::Table {
        let mut settings = toml::Table::try_from(&self.config).expect("checked settings are valid TOML");
        settings.retain(|key, _| Self::SETTINGS.contains(&key));
        settings
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.network.visit(visitor);
        self.inputs.visit(visitor);
    }
}
