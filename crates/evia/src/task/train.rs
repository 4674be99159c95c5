//! Starting a run, and resuming one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use evia_data::{Data, Reading, STANDARD_STREAM, Schema};
use evia_latent::config::Overrides;
use evia_latent::{Config, Trainer, WeightLimit, require};
use serde::{Deserialize, Serialize};

use super::budget::{self, Budget};
use super::session::Session;
use super::{Plan, Trained, introduce};
use crate::dataset::layout;
use crate::run::format::Stored;
use crate::run::{Checkpoint, RunFile, RunFolder, Source};
use crate::score::require_evidence;
use crate::table::Residual;
use crate::{Error, Fitted, Prepared, Result, Watcher, distributed, report};

const LISTED_RULES: usize = 15;
/// The settings of a table's model that is only wanted for imputation. The residual does most of that work, and longer
/// training or chains hardly add to it.
const FOR_IMPUTATION: [(&str, i64); 5] =
    [("steps", 100), ("hidden", 64), ("chains", 2), ("burn_in", 4), ("kept_steps", 2)];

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
    /// The time by which the job must end, given when it `began`.
    pub fn deadline(&self, began: Instant) -> Option<Instant> {
        deadline(self.minutes, began)
    }

    /// Refuses to resume a run unless this request `has_its_settings`, and has its `reading` or the default.
    fn require_unchanged(&self, has_its_settings: bool, reading: &Reading) -> Result<()> {
        let own = Reading { for_scoring: reading.for_scoring, ..self.reading.clone() };
        let is_read_alike = own == *reading || self.reading == Reading::default();
        let problem = "a resumed run keeps its settings. Leave them out, or start a new run";
        require(has_its_settings && is_read_alike, problem)
    }
}

/// The time that is `minutes` after a job `began`.
pub fn deadline(minutes: Option<f64>, began: Instant) -> Option<Instant> {
    minutes.map(|minutes| began + Duration::try_from_secs_f64(60.0 * minutes.min(1e6)).unwrap_or_default())
}

/// Trains a new model into the folder `out`. Replacing a run that is there takes `force`.
pub fn train(request: &TrainRequest, out: &Path, force: bool, watcher: &mut dyn Watcher) -> Result<Trained> {
    start(request, &RunFolder::for_new_run(out, force)?, watcher)
}

/// What a model is wanted for, straight after its training.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Nothing yet.
    Keep,
    /// To impute the data's missing values, and to draw this many multiple imputations.
    Fill(usize),
    /// To score the data's own rows.
    Score,
}

impl Purpose {
    /// Whether the result depends on how well a model's chains mix.
    pub(super) fn runs_chains(self, fitted: &Fitted) -> bool {
        !matches!(self, Self::Fill(_)) || fitted.imputes_by_chains()
    }

    /// Whether a table's model needs its residual, given whether it `is_kept`.
    pub(super) fn needs_residual(self, is_kept: bool) -> bool {
        self != Self::Score || is_kept
    }
}

/// Trains a model on `data`, which was read for `request` after the job `began`.
///
/// A time limit leaves room for the `purpose`. The run is kept if there is a `folder`. With that, or if it is
/// `for_report`, the result has all that a report needs.
pub fn train_for(
    request: &TrainRequest,
    (data, began): (&Data, Instant),
    purpose: Purpose,
    folder: Option<&RunFolder>,
    for_report: bool,
    watcher: &mut dyn Watcher,
) -> Result<Trained> {
    fit(request, data, request.deadline(began), purpose, (for_report || folder.is_some(), folder), watcher)
}

/// Trains a model that is kept in memory, with all that a run folder would give it. [`super::Run`] saves it.
///
/// The request's `data` only names the data in the report, and may be empty.
pub fn train_in_memory(
    request: &TrainRequest,
    data: &Data,
    purpose: Purpose,
    watcher: &mut dyn Watcher,
) -> Result<Trained> {
    fit(request, data, request.deadline(Instant::now()), purpose, (true, None), watcher)
}

/// Resumes the run in `out`, to the same bytes as if it had never stopped.
///
/// `request` may be empty. Its data, if any, says where the run's data now is, and its settings must be the run's.
/// With data and no run to resume, one is started, so that a job script needs only the one command.
pub fn resume(request: &TrainRequest, out: &Path, watcher: &mut dyn Watcher) -> Result<Trained> {
    let folder = RunFolder::lock(out)?;
    let (pending, checkpoint) = (folder.file(RunFile::Request), folder.file(RunFile::Checkpoint));
    let has_data = !request.data.as_os_str().is_empty();
    distributed::require_same("run folder", &[pending.exists(), checkpoint.exists()])?;
    if pending.exists() {
        let text = std::fs::read_to_string(&pending).map_err(Error::io("read", &pending))?;
        let stored: TrainRequest =
            toml::from_str(&text).map_err(|_| Error::file(&pending, "it is damaged. Start the run again"))?;
        let is_timed_alike = request.minutes.is_none() || request.minutes == stored.minutes;
        request
            .require_unchanged(is_timed_alike && request.overrides.is_subset_of(&stored.overrides), &stored.reading)?;
        let request = &TrainRequest { data: if has_data { request.data.clone() } else { stored.data }, ..stored };
        return read_and_fit(request, &folder, watcher);
    }
    if !checkpoint.exists() {
        if !has_data || distributed::broadcast(folder.require_vacant().is_err()) {
            return Err(Error::file(out, "it holds no checkpoint to resume. Start a run with ⟨train⟩"));
        }
        return start(request, &folder, watcher);
    }

    let stored = Stored::read(&checkpoint)?;
    let Checkpoint { config, schema, mut source, split, progress } = stored.header("checkpoint")?;
    let config: Config = stored.settings(config)?;
    let layout = layout(&schema, &config).map_err(|error| stored.damaged(error))?;
    let split = stored.split(split, config.split.refits)?;
    let mut asked = request.overrides.apply(&config)?;
    // A time took the place of any preset's steps.
    request.minutes.inspect(|_| asked.optimiser.steps = config.optimiser.steps);
    request.require_unchanged(asked == config, &source.reading)?;
    if has_data {
        source.path = absolute(&request.data)?;
    }
    let mut data = evia_data::read(&source.path, &source.reading, None)?;
    if data.fingerprint() != source.fingerprint {
        // The release that began the run may have inferred other kinds, codes or an order of categories.
        let reading = Reading { kinds: Vec::new(), ..source.reading.clone() };
        data = evia_data::read(&source.path, &reading, Some(&schema)).unwrap_or(data);
    }
    if data.fingerprint() != source.fingerprint {
        let problem = "it is not the data that this run began on. Give that data as DATA, or start a new run";
        return Err(Error::file(&source.path, problem));
    }
    distributed::require_same("checkpoint", &(progress.step, source.fingerprint))?;
    let split = split.unwrap_or_else(|| config.split.random(data.count(), config.seed));
    if progress.step > config.optimiser.steps || split.rows != data.count() {
        return Err(stored.damaged("it is past its last step, or its split is for other rows"));
    }
    let dataset = Prepared::new(&schema, &data)?;
    let mut trainer = Trainer::new(config, &layout, &*dataset, split, stored.limit()).map_err(|error| match error {
        Error::Data(_) => stored.damaged(error),
        _ => error,
    })?;
    stored.fill(|visitor| trainer.visit(visitor))?;
    drop(stored);
    trainer.progress = progress;
    watcher.note(&match trainer.is_done() {
        true => "this run has finished. To train for longer, start a new one with more ⟨steps⟩ or ⟨minutes⟩".into(),
        false => format!("resuming at step {} of {}", trainer.progress.step, trainer.config.optimiser.steps),
    });
    let session = Session {
        source: Some(source),
        folder: Some(&folder),
        schema: &schema,
        data: &dataset,
        purpose: Purpose::Keep,
    };
    folder.replacing(false, || session.finish(trainer, watcher))
}

/// The request is saved before anything slow, so that a run killed at any moment can resume.
fn start(request: &TrainRequest, folder: &RunFolder, watcher: &mut dyn Watcher) -> Result<Trained> {
    let stored = toml::to_string(&TrainRequest { data: absolute(&request.data)?, ..request.clone() });
    let stored = stored.map_err(|_| Error::file(&request.data, "its name is not Unicode. Rename it"))?;
    folder.write_text(RunFile::Request, &stored)?;
    read_and_fit(request, folder, watcher).map_err(|error| folder.remove(RunFile::Request).err().unwrap_or(error))
}

fn read_and_fit(request: &TrainRequest, folder: &RunFolder, watcher: &mut dyn Watcher) -> Result<Trained> {
    let deadline = request.deadline(Instant::now());
    let data = evia_data::read(&request.data, &request.reading, None)?;
    introduce(&data, watcher);
    fit(request, &data, deadline, Purpose::Keep, (true, Some(folder)), watcher)
}

fn fit(
    request: &TrainRequest,
    data: &Data,
    deadline: Option<Instant>,
    purpose: Purpose,
    (is_kept, folder): (bool, Option<&RunFolder>),
    watcher: &mut dyn Watcher,
) -> Result<Trained> {
    let (mut overrides, fingerprint) = (request.overrides.clone(), data.fingerprint());
    distributed::require_same("data", &fingerprint)?;
    if purpose == Purpose::Score && matches!(data, Data::Images(_)) {
        overrides.suggest("refits", 2)?;
    }
    let mut plan = Plan::new(data, &request.reading, &overrides)?;
    let has_length = overrides.has("steps") || deadline.is_some();
    let is_joint = matches!(&plan.schema, Schema::Table(fields) if Residual::is_joint(fields));
    if matches!(purpose, Purpose::Fill(_)) && !has_length && is_joint && Residual::suits(&plan.config, data.count()) {
        FOR_IMPUTATION.into_iter().try_for_each(|(key, value)| overrides.suggest(key, value))?;
        plan.config = overrides.resolve_for(&plan.profile)?;
    }
    report::describe_rules(&plan.schema, LISTED_RULES).iter().for_each(|rules| watcher.note(rules));
    let (schema, mut config) = (&plan.schema, plan.config.clone());
    distributed::require_same("settings", &config.to_toml())?;
    let dataset = Prepared::new(schema, data)?;
    if purpose == Purpose::Score {
        require_evidence(&config, &*dataset)?;
        if config.split.refits == 1 {
            return Err(Error::Setting("no model may score a row that it has seen. Set `refits` to 2 or more".into()));
        }
    }
    if let Some(deadline) = deadline {
        watcher.progress(0.0, "timing a few steps");
        let Budget { steps, residual_rows } = budget::until(deadline, &plan, &dataset, purpose, is_kept)?;
        // Other defaults follow the steps, just as if they had been given.
        overrides.insert("steps", steps as i64)?;
        overrides.suggest("residual_rows", residual_rows as i64)?;
        config = overrides.resolve_for(&plan.profile)?;
    }
    let mut trainer = Trainer::new(config, &plan.profile.layout, &*dataset, plan.split, WeightLimit::ANY)?;
    watcher.note(&describe(&trainer, schema));
    let path = if folder.is_some() { absolute(&request.data)? } else { request.data.clone() };
    let source = is_kept.then(|| Source { path, reading: request.reading.clone(), fingerprint });
    let session = Session { source, folder, schema, data: &dataset, purpose };
    let Some((folder, source)) = folder.zip(session.source.as_ref()) else { return session.finish(trainer, watcher) };
    folder.replacing(true, || {
        Checkpoint::save(&folder.file(RunFile::Checkpoint), &mut trainer, schema, source)?;
        folder.clear_except(RunFile::Checkpoint)?;
        session.finish(trainer, watcher)
    })
}

fn describe(trainer: &Trainer, schema: &Schema) -> String {
    let config = &trainer.config;
    let weights = Fitted::of(trainer, schema, trainer.models()).weight_count() / config.split.refits;
    let held_out = trainer.split.weights.iter().filter(|&&weight| weight == 0).count();
    let rows = match config.split.refits {
        1 => format!("{} rows train and {held_out} validate", trainer.split.rows - held_out),
        _ => format!("{} refits, each on resampled rows", config.split.refits),
    };
    let up_to = if config.patience > 0 { "up to " } else { "" };
    format!("{rows}; {weights} weights; {up_to}{} steps", config.optimiser.steps)
}

fn absolute(path: &Path) -> Result<PathBuf> {
    if path == Path::new(STANDARD_STREAM) {
        return Ok(path.to_owned());
    }
    std::path::absolute(path).map_err(Error::io("read", path))
}
