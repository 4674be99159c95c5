//! The flags of a command that trains on its data unless it is given a model.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use evia::Result;
use evia::data::Data;
use evia::run::{Fitted, RunFolder};
use evia::task::{self, Purpose, TrainRequest};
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
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Fitting {
    /// Loads the model of `--model`, if there is one.
    pub fn saved(&self) -> Result<Option<Fitted>> {
        self.model.as_ref().map(|run| load(run, &self.training.set)).transpose()
    }

    pub fn request(&self, data: &Path, global: &Global) -> Result<TrainRequest> {
        self.training.request(data.to_owned(), &self.reading, global)
    }

    /// The files that a result must not replace.
    pub fn inputs<'a>(&'a self, data: &'a Path) -> Vec<&'a Path> {
        [Some(data), self.model.as_deref()].into_iter().flatten().collect()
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
    ) -> Result<Option<Fitted>> {
        let folder = self.folder(force)?;
        console.catch_interrupts(folder.is_some());
        let trained = task::train_for(request, data, purpose, folder.as_ref(), console)?;
        console.catch_interrupts(false);
        report_training(&trained, self.save.as_deref(), console, facts);
        Ok((!console.was_stopped()).then_some(trained.fitted))
    }
}
