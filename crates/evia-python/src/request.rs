//! What Python asks for: the command line's flags for reading and for training, and where a model is to be kept.

use std::path::PathBuf;

use evia::config::Overrides;
use evia::data::Reading;
use evia::run::{RunFile, RunFolder};
use evia::task::TrainRequest;
use evia::{Error, Result};
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub struct Request {
    name: PathBuf,
    preset: Option<String>,
    /// Each key with its value in JSON, from the weakest to the strongest.
    settings: Vec<(String, String)>,
    minutes: Option<f64>,
    na: Vec<String>,
    kinds: Vec<(String, String)>,
    size: Option<[usize; 2]>,
    crop: bool,
    for_scoring: bool,
}

impl Request {
    pub fn resolve(self) -> Result<TrainRequest> {
        let Self { name, preset, settings, minutes, na, kinds, size, crop, for_scoring } = self;
        let mut overrides = Overrides::default();
        preset.iter().try_for_each(|name| overrides.add_preset(name))?;
        // JSON's numbers, words and lists are TOML's too.
        settings.iter().try_for_each(|(key, value)| overrides.assign(&format!("{key}={value}")))?;
        let kind = |(column, kind): (String, String)| Ok((column, kind.parse().map_err(Error::Setting)?));
        let kinds = kinds.into_iter().map(kind).collect::<Result<_>>()?;
        Ok(TrainRequest {
            data: name,
            minutes,
            reading: Reading { na, kinds, size, crop, for_scoring, ..Reading::default() },
            overrides,
        })
    }
}

/// Has `save` write a run folder, and adds what its `estimator` wants remembered.
pub fn keep(path: PathBuf, force: bool, estimator: &str, save: impl FnOnce(&RunFolder) -> Result<()>) -> Result<()> {
    let folder = RunFolder::for_new_run(&path, force)?;
    save(&folder)?;
    folder.write_text(RunFile::Estimator, estimator)
}
