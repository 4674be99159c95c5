//! Training into a run folder, and resuming there.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Watcher, budget, pictures};
use crate::config::{Config, MethodName, Overrides};
use crate::data::{self, Array, Dataset, Schema};
use crate::run::{Checkpoint, Fitted, RunFile, RunFolder, Source};
use crate::train::{History, Split, Trainer};
use crate::{Error, Result};

/// What to train on, and how.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct TrainRequest {
    /// The data's file.
    pub data: PathBuf,
    /// The time that the whole job may take, in place of a number of steps.
    pub minutes: Option<f64>,
    /// The settings that replace the defaults.
    pub overrides: Overrides,
}

/// How training ended.
#[derive(Debug)]
pub struct Trained {
    /// The model as it was saved. Its step is short of its settings' if the watcher stopped it.
    pub fitted: Fitted,
    /// The figures along the way.
    pub history: History,
}

/// Trains a new model into the folder `out`. Replacing a run that is there takes `force`.
pub fn train(request: &TrainRequest, out: &Path, force: bool, watcher: &mut dyn Watcher) -> Result<Trained> {
    let folder = RunFolder::lock(out)?;
    if !force {
        folder.require_vacant()?;
    }
    start(request, &folder, watcher)
}

/// Carries on the run in `out`, to the same bytes as if it had never stopped.
///
/// `request` may be empty. Its data, if any, says where the run's data now is, and its settings must be the run's.
/// With data and no run to carry on, one is started, so that a job script needs only the one command.
pub fn resume(request: &TrainRequest, out: &Path, watcher: &mut dyn Watcher) -> Result<Trained> {
    let folder = RunFolder::lock(out)?;
    let (pending, checkpoint) = (folder.file(RunFile::Request), folder.file(RunFile::Checkpoint));
    let has_data = !request.data.as_os_str().is_empty();
    if pending.exists() {
        let text = std::fs::read_to_string(&pending).map_err(Error::io("read", &pending))?;
        let stored = toml::from_str(&text).map_err(|_| Error::file(&pending, "it is damaged. Start the run again"))?;
        return start(if has_data { request } else { &stored }, &folder, watcher);
    }
    if !checkpoint.exists() {
        if !has_data || folder.require_vacant().is_err() {
            return Err(Error::file(
                out,
                "it holds no checkpoint to resume. Start a run with `evia train DATA --out RUN`",
            ));
        }
        return start(request, &folder, watcher);
    }

    let (Checkpoint { config, schema, mut source, progress }, stored) = Checkpoint::load(&checkpoint)?;
    if request.overrides.apply(&config)? != config {
        return Err(Error::Setting("a resumed run keeps its settings. Leave them out, or start a new run".into()));
    }
    if has_data {
        source.path = absolute(&request.data)?;
    }
    let array = data::read(&source.path)?;
    if fingerprint(&array) != source.fingerprint {
        let problem = "it is not the data that this run began on. Give that data as DATA, or start a new run";
        return Err(Error::file(&source.path, problem));
    }
    let data = schema.dataset(&array)?;
    let mut trainer = Trainer::new(config, &schema.layout(), &data)?;
    stored.fill(|visitor| trainer.visit(visitor))?;
    drop(stored);
    trainer.progress = progress;
    watcher.note(&format!("resuming at step {} of {}", trainer.progress.step, trainer.config.steps));
    Session { folder: &folder, data: &data, source }.finish(trainer, watcher)
}

fn start(request: &TrainRequest, folder: &RunFolder, watcher: &mut dyn Watcher) -> Result<Trained> {
    let began = Instant::now();
    let path = absolute(&request.data)?;
    let stored = toml::to_string(&TrainRequest { data: path.clone(), ..request.clone() });
    folder
        .write_text(RunFile::Request, &stored.map_err(|_| Error::file(&path, "its name is not Unicode. Rename it"))?)?;
    let withdraw = |error: Error| folder.remove(RunFile::Request).err().unwrap_or(error);

    let array = data::read(&request.data).map_err(withdraw)?;
    let (mut config, schema) = plan(&array, &request.overrides).map_err(withdraw)?;
    let data = schema.dataset(&array).map_err(withdraw)?;
    if let Some(minutes) = request.minutes {
        watcher.progress(0.0, "timing a few steps");
        let deadline = began + Duration::from_secs_f64(60.0 * minutes);
        config.steps = budget::steps_until(deadline, &config, &schema.layout(), &data).map_err(withdraw)?;
    }
    let mut trainer = Trainer::new(config, &schema.layout(), &data).map_err(withdraw)?;
    let Split { training, validation } = trainer.split();
    let (weights, steps) = (trainer.model.weight_count(), trainer.config.steps);
    watcher.note(&format!(
        "{} rows train and {} validate; {weights} weights; {steps} steps",
        training.len(),
        validation.len()
    ));

    let session = Session { folder, data: &data, source: Source { path, fingerprint: fingerprint(&array) } };
    folder.clear()?;
    Checkpoint::save(&folder.file(RunFile::Checkpoint), &mut trainer, &schema, &session.source)?;
    folder.remove(RunFile::Request)?;
    session.finish(trainer, watcher)
}

/// The settings and the schema for some data. The schema never sees the validation rows.
fn plan(array: &Array, overrides: &Overrides) -> Result<(Config, Schema)> {
    let split = Split::new(array.rows(), &overrides.apply_to_any()?);
    let schema = Schema::fit(array, &split.training)?;
    let config = overrides.apply(&Config::suited_to(&schema.profile(array, &split.training)))?;
    schema.check(&config)?;
    Ok((config, schema))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::io("read", path))
}

fn fingerprint(array: &Array) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(array.values.bytes(), array.rows() as u64)
}

struct Session<'a> {
    folder: &'a RunFolder,
    data: &'a Dataset<'a>,
    source: Source,
}

impl Session<'_> {
    fn finish(&self, mut trainer: Trainer, watcher: &mut dyn Watcher) -> Result<Trained> {
        self.folder.write_text(RunFile::Config, &trainer.config.to_toml())?;
        while !trainer.is_done() && !watcher.wants_stop() {
            if trainer.advance()? {
                self.save(&mut trainer)?;
            }
            watcher.progress(share_done(&trainer), &status(&trainer));
        }
        trainer.check()?;
        let fitted = self.save(&mut trainer)?;
        pictures::draw(self.folder, &fitted, self.data, trainer.split())?;
        Ok(Trained { fitted, history: trainer.progress.history })
    }

    /// The checkpoint goes first, since the other files can be made again from it.
    fn save(&self, trainer: &mut Trainer) -> Result<Fitted> {
        let schema = self.data.schema.clone();
        Checkpoint::save(&self.folder.file(RunFile::Checkpoint), trainer, &schema, &self.source)?;
        let (config, model) = (trainer.config.clone(), trainer.model.clone());
        let fitted = Fitted { config, schema, step: trainer.progress.step, model };
        fitted.save(&self.folder.file(RunFile::Model))?;
        self.folder.write_metrics(&trainer.progress.history)?;
        Ok(fitted)
    }
}

/// Counts a step by its passes through the networks, so that the quick warm-up does not flatter the time left.
fn share_done(trainer: &Trainer) -> f64 {
    let config = &trainer.config;
    let plain = 3 + 3 * config.bound_draws;
    let full =
        if config.method == MethodName::Evia { 3 + config.particles * (2 * config.sampler_steps + 10) } else { plain };
    let work =
        |step: usize| step.min(config.warmup_steps()) * plain + step.saturating_sub(config.warmup_steps()) * full;
    work(trainer.progress.step) as f64 / work(config.steps) as f64
}

fn status(trainer: &Trainer) -> String {
    let loss = trainer.progress.history.latest("validation_loss").map(|loss| format!(", validation loss {loss:.1}"));
    format!("step {}/{}{}", trainer.progress.step, trainer.config.steps, loss.unwrap_or_default())
}
