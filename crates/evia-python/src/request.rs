//! The options for reading and training that Python passes in, and the saving of run folders.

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
    /// Each key with its value in JSON, later ones overriding earlier ones.
    settings: Vec<(String, String)>,
    minutes: Option<f64>,
    na: Vec<String>,
    kinds: Vec<(String, String)>,
    size: Option<[usize; 2]>,
    crop: bool,
    for_scoring: bool,
    rules: Vec<String>,
    fill: Vec<String>,
    fill_all: bool,
}

impl Request {
    pub fn resolve(self) -> Result<TrainRequest> {
        let Self { name, preset, settings, minutes, na, kinds, size, crop, for_scoring, rules, fill, fill_all } = self;
        let mut overrides = Overrides::default();
        preset.iter().try_for_each(|name| overrides.add_preset(name))?;
        // JSON's numbers, strings and lists are valid TOML too.
        settings.iter().try_for_each(|(key, value)| overrides.assign(&format!("{key}={value}")))?;
        let kind = |(column, kind): (String, String)| Ok((column, kind.parse().map_err(Error::Setting)?));
        let kinds = kinds.into_iter().map(kind).collect::<Result<_>>()?;
        let reading = Reading { na, kinds, size, crop, for_scoring, rules, fill, fill_all, ..Reading::default() };
        Ok(TrainRequest { data: name, minutes, reading, overrides })
    }
}

/// Has `save` write a run folder, and adds the Python estimator's `state` to it.
pub fn save_run(path: PathBuf, force: bool, state: &str, save: impl FnOnce(&RunFolder) -> Result<()>) -> Result<()> {
    let folder = RunFolder::for_new_run(&path, force)?;
    save(&folder)?;
    folder.write_text(RunFile::Estimator, state)
}
