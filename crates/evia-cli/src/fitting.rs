//! The flags of a command that trains on its data unless it is given a model.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use evia::Result;
use evia::data::{Data, Output, write_file};
use evia::run::RunFolder;
use evia::task::{self, Outputs, Purpose, Run, TrainRequest};
use serde_json::Value;

use crate::console::Console;
use crate::options::{Global, Training, load};
use crate::outcome::report_training;
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Fitting {
    /// Use this trained model instead of training one. --set then changes its sampler's settings
    #[arg(long, value_name = "RUN")]
    #[arg(conflicts_with_all = ["save", "method", "preset", "config", "steps", "minutes", "batch_size"])]
    pub model: Option<PathBuf>,
    /// Save the trained model in this run folder
    #[arg(long, value_name = "RUN")]
    pub save: Option<PathBuf>,
    /// Write an HTML report with the checks of the model
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Fitting {
    /// Loads the model of `--model`, if there is one.
    pub fn saved(&self, purpose: Purpose, console: &mut Console) -> Result<Option<Run>> {
        let run = self.model.as_ref().map(|run| load(run, &self.training.set)).transpose()?;
        Ok(run.inspect(|run| run.warn_of_faults(purpose, console)))
    }

    pub fn request(&self, data: &Path, global: &Global) -> Result<TrainRequest> {
        self.training.request(data.to_owned(), &self.reading, global)
    }

    /// The outputs of a job on this `data`, and among them that of `--report`.
    pub fn outputs(&self, data: &[&Path], force: bool, global: &Global) -> Result<(Outputs, Option<Output>)> {
        let mut outputs = global.outputs(force).reading(data).reading(&self.training.config);
        outputs = outputs.using(self.model.as_deref()).saving(self.save.as_deref());
        let report = self.report.as_ref().map(|path| outputs.claim(path, &["html", "htm"])).transpose()?;
        Ok((outputs, report))
    }

    /// Writes the report to its `output`, if there is one. That of a saved model is drawn on the `data` at hand.
    pub fn write_report(
        &self,
        output: Option<Output>,
        mut run: Run,
        data: (&Path, &Data),
        console: &mut Console,
    ) -> Result<()> {
        let Some(output) = output else { return Ok(()) };
        if self.model.is_some() {
            let name = data.0.file_name().unwrap_or_default().to_string_lossy();
            run.summary = Some(task::summarise(&run.fitted, Some((&name, data.1)), console)?);
        }
        write_file(output.path(), run.report(console)?)
    }

    /// The folder of `--save`, if there is one.
    pub fn folder(&self, force: bool) -> Result<Option<RunFolder>> {
        self.save.as_ref().map(|run| RunFolder::for_new_run(run, force)).transpose()
    }

    /// Trains, and adds how that went to `facts`. There is no model if the user stopped it.
    pub fn train(
        &self,
        (request, purpose): (&TrainRequest, Purpose),
        data: (&Data, Instant),
        force: bool,
        console: &mut Console,
        facts: &mut Value,
    ) -> Result<Option<Run>> {
        let folder = self.folder(force)?;
        console.catch_interrupts(folder.is_some());
        let trained = task::train_for(request, data, purpose, folder.as_ref(), self.report.is_some(), console)?;
        console.catch_interrupts(false);
        report_training(&trained, self.save.as_deref(), console, facts);
        Ok((!console.was_stopped()).then(|| trained.into()))
    }
}
