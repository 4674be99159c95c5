//! Starting a run, and resuming one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::session::Session;
use super::{Trained, Watcher, budget};
use crate::config::Overrides;
use crate::data::{self, Data, Reading, Schema};
use crate::run::{Checkpoint, RunFile, RunFolder, Source};
use crate::train::Trainer;
use crate::{Error, Result, report};

/// What to train on, and how.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct TrainRequest {
    /// The data's file or folder.
    pub data: PathBuf,
    /// The time that the whole job may take, in place of a number of steps.
    pub minutes: Option<f64>,
    /// How to read the data.
    pub reading: Reading,
    /// The settings that replace the defaults.
    pub overrides: Overrides,
}

impl TrainRequest {
    fn deadline(&self, began: Instant) -> Option<Instant> {
        self.minutes.map(|minutes| began + Duration::from_secs_f64(60.0 * minutes))
    }
}

/// Trains a new model into the folder `out`. Replacing a run that is there takes `force`.
pub fn train(request: &TrainRequest, out: &Path, force: bool, watcher: &mut dyn Watcher) -> Result<Trained> {
    start(request, &RunFolder::for_new_run(out, force)?, watcher)
}

/// Trains a model to fill the gaps in `data`, which was read for `request` after the job `began`.
///
/// A time limit leaves room for the fills and for this many `draws` of them. The run is kept if there is a `folder`.
pub fn train_to_fill(
    request: &TrainRequest,
    (data, began): (&Data, Instant),
    draws: usize,
    folder: Option<&RunFolder>,
    watcher: &mut dyn Watcher,
) -> Result<Trained> {
    fit(request, data, request.deadline(began), Some(draws), folder, watcher)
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
            let problem = "it holds no checkpoint to resume. Start a run with `evia train DATA --out RUN`";
            return Err(Error::file(out, problem));
        }
        return start(request, &folder, watcher);
    }

    let (Checkpoint { config, schema, mut source, progress }, stored) = Checkpoint::load(&checkpoint)?;
    if request.overrides.apply(&config)? != config
        || ![&source.reading, &Reading::default()].contains(&&request.reading)
    {
        return Err(Error::Setting("a resumed run keeps its settings. Leave them out, or start a new run".into()));
    }
    if has_data {
        source.path = absolute(&request.data)?;
    }
    let data = data::read(&source.path, &source.reading, None)?;
    if fingerprint(&data) != source.fingerprint {
        let problem = "it is not the data that this run began on. Give that data as DATA, or start a new run";
        return Err(Error::file(&source.path, problem));
    }
    let dataset = schema.dataset(&data)?;
    let mut trainer = Trainer::new(config, &schema.layout(), &dataset)?;
    stored.fill(|visitor| trainer.visit(visitor))?;
    drop(stored);
    trainer.progress = progress;
    watcher.note(&format!("resuming at step {} of {}", trainer.progress.step, trainer.config.steps));
    Session { folder: Some((&folder, source)), schema: &schema, data: &dataset }.finish(trainer, watcher)
}

/// The request is saved before anything slow, so that a run killed at any moment can resume.
fn start(request: &TrainRequest, folder: &RunFolder, watcher: &mut dyn Watcher) -> Result<Trained> {
    let deadline = request.deadline(Instant::now());
    let stored = toml::to_string(&TrainRequest { data: absolute(&request.data)?, ..request.clone() });
    let stored = stored.map_err(|_| Error::file(&request.data, "its name is not Unicode. Rename it"))?;
    folder.write_text(RunFile::Request, &stored)?;
    let attempt = data::read(&request.data, &request.reading, None).and_then(|data| {
        watcher.note(&report::describe(&data));
        fit(request, &data, deadline, None, Some(folder), watcher)
    });
    attempt.map_err(|error| folder.remove(RunFile::Request).err().unwrap_or(error))
}

fn fit(
    request: &TrainRequest,
    data: &Data,
    deadline: Option<Instant>,
    draws: Option<usize>,
    folder: Option<&RunFolder>,
    watcher: &mut dyn Watcher,
) -> Result<Trained> {
    let (schema, mut config) = Schema::plan(data, &request.reading, &request.overrides)?;
    let dataset = schema.dataset(data)?;
    if let Some(deadline) = deadline {
        watcher.progress(0.0, "timing a few steps");
        config.steps = budget::steps_until(deadline, &config, &schema, &dataset, draws)?;
    }
    let mut trainer = Trainer::new(config, &schema.layout(), &dataset)?;
    watcher.note(&plan(&trainer));
    let mut session = Session { folder: None, schema: &schema, data: &dataset };
    if let Some(folder) = folder {
        let (path, reading) = (absolute(&request.data)?, request.reading.clone());
        let source = Source { path, reading, fingerprint: fingerprint(data) };
        folder.clear()?;
        Checkpoint::save(&folder.file(RunFile::Checkpoint), &mut trainer, &schema, &source)?;
        folder.remove(RunFile::Request)?;
        session.folder = Some((folder, source));
    }
    session.finish(trainer, watcher)
}

fn plan(trainer: &Trainer) -> String {
    let (config, weights) = (&trainer.config, trainer.models()[0].weight_count());
    let rows = match trainer.splits()[..] {
        [split] => format!("{} rows train and {} validate", split.training.len(), split.validation.len()),
        _ => format!("{} refits, each on resampled rows", config.refits),
    };
    format!("{rows}; {weights} weights; {}{} steps", if config.patience > 0 { "up to " } else { "" }, config.steps)
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::io("read", path))
}

fn fingerprint(data: &Data) -> u64 {
    let parts: Vec<&[u8]> = match data {
        Data::Images(images) => vec![images.array.values.bytes()],
        Data::Table(table) => table.columns.iter().map(|column| bytemuck::cast_slice(&column.values)).collect(),
    };
    parts.into_iter().fold(data.count() as u64, |seed, part| xxh3_64_with_seed(part, seed))
}
