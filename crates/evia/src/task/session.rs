//! The training loop, with its checkpoints, calibration and report.

use std::sync::Arc;

use evia_data::Schema;
use evia_latent::train::History;
use evia_latent::{Autoencoder, Trainer};

use super::Purpose;
use super::summary::{self, SummaryData};
use crate::run::{Checkpoint, ColumnCheck, RunFile, RunFolder, Source, Summary};
use crate::table::Residual;
use crate::{Fitted, Prepared, Result, Watcher, report, score};

/// How training ended.
#[derive(Debug)]
pub struct Trained {
    /// The model.
    pub fitted: Fitted,
    /// Whether the watcher stopped it short.
    pub stopped: bool,
    /// The training metrics.
    pub history: History,
    /// For a table, the imputation accuracy on known cells that were hidden.
    pub self_check: Vec<ColumnCheck>,
    /// What the report draws, if the model is kept.
    pub summary: Option<Summary>,
}

pub(super) struct Session<'a> {
    /// Where the data came from, if the model is kept. One that serves a single job needs no calibration or report.
    pub source: Option<Source>,
    /// Where the model is kept, unless that is in memory.
    pub folder: Option<&'a RunFolder>,
    pub schema: &'a Schema,
    pub data: &'a Prepared<'a>,
    pub purpose: Purpose,
}

impl Session<'_> {
    pub fn finish(&self, mut trainer: Trainer, watcher: &mut dyn Watcher) -> Result<Trained> {
        if let Some(folder) = self.folder {
            folder.write_text(RunFile::Config, &trainer.config.to_toml())?;
        }
        let was_done = trainer.is_done();
        while !trainer.is_done() && !watcher.wants_stop() {
            if trainer.advance()? {
                let fitted = self.fitted(&trainer, trainer.models());
                self.save(&mut trainer, Some(&fitted))?;
            }
            watcher.stepped(fraction_done(&trainer), &status(&trainer));
        }
        trainer.check()?;
        let mut fitted = self.fitted(&trainer, trainer.finished_models());
        let stopped = !trainer.is_done();
        self.save(&mut trainer, stopped.then_some(&fitted))?;
        let is_wanted = !stopped && self.purpose.needs_residual(self.source.is_some());
        if let Prepared::Table(rows) = self.data
            && is_wanted
            && Residual::suits(&fitted.config, trainer.split.rows)
        {
            fitted.residual = Some(Arc::new(Residual::fit(fitted.ensemble()?, rows, &trainer.split, watcher)));
        }
        // The model of a run that had finished may have a calibration, which this one lacks as yet.
        if let Some(folder) = self.folder.filter(|_| !stopped && !was_done) {
            fitted.save(&folder.file(RunFile::Model))?;
        }
        let runs_chains = self.purpose.runs_chains(&fitted);
        let (split, history) = (&trainer.split, trainer.progress.history.clone());
        let Some(source) = &self.source else {
            let checks = if stopped {
                Summary::default()
            } else {
                summary::check(&fitted, self.data, split, runs_chains, watcher).0
            };
            report::warn_of_faults(&fitted, &history, &checks, runs_chains, watcher);
            return Ok(Trained { fitted, stopped, history, self_check: checks.self_check, summary: None });
        };
        if !stopped {
            let rows = score::calibration_rows(&fitted.config, &**self.data, fitted.step);
            fitted.calibration = score::calibrate(&fitted, &**self.data, rows, watcher);
            self.folder.iter().try_for_each(|folder| fitted.save(&folder.file(RunFile::Model)))?;
        }
        let name = &source.path.file_name().unwrap_or_default().to_string_lossy();
        let subject = Some(SummaryData { name, data: self.data, split });
        let summary = Summary { is_finished: !stopped, ..summary::of(&fitted, subject, watcher)? };
        if let Some(folder) = self.folder {
            summary.save(folder)?;
            folder.write_text(RunFile::Report, &report::page(&fitted, &history, &summary, watcher))?;
        }
        if !stopped {
            report::warn_of_faults(&fitted, &history, &summary, runs_chains, watcher);
        }
        Ok(Trained { fitted, stopped, history, self_check: summary.self_check.clone(), summary: Some(summary) })
    }

    fn fitted(&self, trainer: &Trainer, members: Vec<Autoencoder>) -> Fitted {
        let training_data = self.source.as_ref().map(|source| source.fingerprint);
        Fitted { training_data, ..Fitted::of(trainer, self.schema, members) }
    }

    /// The checkpoint goes first, since the other files can be made again from it.
    fn save(&self, trainer: &mut Trainer, fitted: Option<&Fitted>) -> Result<()> {
        if let Some((folder, source)) = self.folder.zip(self.source.as_ref()) {
            Checkpoint::save(&folder.file(RunFile::Checkpoint), trainer, self.schema, source)?;
            fitted.iter().try_for_each(|fitted| fitted.save(&folder.file(RunFile::Model)))?;
            folder.write_metrics(&trainer.progress.history)?;
        }
        Ok(())
    }
}

/// Weights a step by its network evaluations, so that the quick warm-up does not understate the time left.
fn fraction_done(trainer: &Trainer) -> f64 {
    let config = &trainer.config;
    let plain = 3 + 3 * config.method.bound.draws_per_row();
    let sampled = (config.method.name.recipe().sampling_passes)(&config.posterior.sampler);
    let work = |step: usize| step * plain + step.saturating_sub(config.warmup_steps()) * sampled;
    work(trainer.progress.step) as f64 / work(config.optimiser.steps) as f64
}

fn status(trainer: &Trainer) -> String {
    let loss = trainer.progress.history.latest("validation_loss").map(|loss| format!(", validation loss {loss:.1}"));
    format!("step {}/{}{}", trainer.progress.step, trainer.config.optimiser.steps, loss.unwrap_or_default())
}
