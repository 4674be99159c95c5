//! A trainer taken to its end, with its checkpoints and its closing checks.

use std::io;

use super::{ColumnCheck, Watcher, pictures, score, selfcheck};
use crate::Result;
use crate::config::MethodName;
use crate::data::table::as_plain_text;
use crate::data::{Dataset, Schema, replace};
use crate::run::{Checkpoint, Fitted, RunFile, RunFolder, Source};
use crate::train::{History, Trainer};

/// How training ended.
#[derive(Debug)]
pub struct Trained {
    /// The model.
    pub fitted: Fitted,
    /// Whether the watcher stopped it short.
    pub stopped: bool,
    /// The figures along the way.
    pub history: History,
    /// For a table, how well known cells were filled when hidden.
    pub self_check: Vec<ColumnCheck>,
}

pub(super) struct Session<'a> {
    /// Where the run is kept, if it is, and what its checkpoints say of the data.
    pub folder: Option<(&'a RunFolder, Source)>,
    pub schema: &'a Schema,
    pub data: &'a Dataset<'a>,
}

impl Session<'_> {
    pub fn finish(&self, mut trainer: Trainer, watcher: &mut dyn Watcher) -> Result<Trained> {
        if let Some((folder, _)) = self.folder {
            folder.write_text(RunFile::Config, &trainer.config.to_toml())?;
        }
        while !trainer.is_done() && !watcher.wants_stop() {
            if trainer.advance()? {
                self.save(&mut trainer)?;
            }
            watcher.progress(share_done(&trainer), &status(&trainer));
        }
        trainer.check()?;
        let (mut fitted, mut self_check) = (self.save(&mut trainer)?, Vec::new());
        if let Some((folder, source)) = self.folder.as_ref().filter(|_| trainer.is_done()) {
            let rows = score::calibration_rows(&fitted, fitted.step);
            fitted.calibration = score::calibrate(&fitted, (self.data, source.fingerprint), rows, watcher);
            fitted.save(&folder.file(RunFile::Model))?;
        }
        match (self.data, &self.folder) {
            (Dataset::Images(images), Some((folder, _))) => {
                pictures::draw(folder, &fitted, images, trainer.splits()[0])?
            }
            (Dataset::Table(rows), folder) if trainer.is_done() => {
                self_check = selfcheck::run(&fitted, rows, &trainer.splits(), watcher);
                folder.as_ref().map_or(Ok(()), |(folder, _)| write_check(folder, &self_check))?;
            }
            _ => {}
        }
        let stopped = !trainer.is_done();
        Ok(Trained { fitted, stopped, history: trainer.progress.history, self_check })
    }

    /// The checkpoint goes first, since the other files can be made again from it.
    fn save(&self, trainer: &mut Trainer) -> Result<Fitted> {
        let fitted = Fitted::of(trainer, self.schema);
        if let Some((folder, source)) = &self.folder {
            Checkpoint::save(&folder.file(RunFile::Checkpoint), trainer, self.schema, source)?;
            fitted.save(&folder.file(RunFile::Model))?;
            folder.write_metrics(&trainer.progress.history)?;
        }
        Ok(fitted)
    }
}

fn write_check(folder: &RunFolder, checks: &[ColumnCheck]) -> Result<()> {
    replace(&folder.file(RunFile::SelfCheck), |out| {
        let mut table = csv::Writer::from_writer(out);
        for check in checks {
            let column = as_plain_text(&check.column).into_owned();
            table.serialize(ColumnCheck { column, ..check.clone() }).map_err(io::Error::other)?;
        }
        table.flush()
    })
}

/// Counts a step by its passes through the networks, so that the quick warm-up does not flatter the time left.
fn share_done(trainer: &Trainer) -> f64 {
    let config = &trainer.config;
    let plain = 3 + 3 * config.draws_per_row();
    let sampled = if config.method == MethodName::Evia { config.particles * (2 * config.sampler_steps + 7) } else { 0 };
    let work = |step: usize| step * plain + step.saturating_sub(config.warmup_steps()) * sampled;
    work(trainer.progress.step) as f64 / work(config.steps) as f64
}

fn status(trainer: &Trainer) -> String {
    let loss = trainer.progress.history.latest("validation_loss").map(|loss| format!(", validation loss {loss:.1}"));
    format!("step {}/{}{}", trainer.progress.step, trainer.config.steps, loss.unwrap_or_default())
}
