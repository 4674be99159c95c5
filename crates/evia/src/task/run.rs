//! A model together with what its report needs, apart from any folder.

use std::path::Path;

use evia_latent::train::History;

use super::{Trained, summarise};
use crate::run::{RunFile, RunFolder, Summary, read_metrics};
use crate::{Fitted, Result, Watcher};

/// All that a run folder holds, except the checkpoint.
#[derive(Clone, Debug)]
pub struct Run {
    /// The model.
    pub fitted: Fitted,
    /// The training metrics. They are empty for a model file on its own.
    pub history: History,
    /// What the report draws. A model file on its own has none, and nor has a run that is under way or was killed.
    pub summary: Option<Summary>,
}

impl From<Trained> for Run {
    fn from(Trained { fitted, history, summary, .. }: Trained) -> Self {
        Self { fitted, history, summary }
    }
}

impl Run {
    /// Opens a run folder, or a model file on its own.
    pub fn load(path: &Path) -> Result<Self> {
        let fitted = Fitted::load(path)?;
        Ok(Self { history: read_metrics(path).unwrap_or_default(), summary: Summary::load(path, fitted.step), fitted })
    }

    /// The report, as an HTML page. Without a summary it has only what the model and the history can show.
    pub fn report(&self, watcher: &mut dyn Watcher) -> Result<String> {
        let summary = self.summary.clone().map_or_else(|| summarise(&self.fitted, None, watcher), Ok)?;
        Ok(crate::report::page(&self.fitted, &self.history, &summary, watcher))
    }

    /// Writes the run in place of whatever run the folder held.
    pub fn save(&self, folder: &RunFolder, watcher: &mut dyn Watcher) -> Result<()> {
        self.fitted.save(&folder.file(RunFile::Model))?;
        folder.clear_except(RunFile::Model)?;
        folder.write_text(RunFile::Config, &self.fitted.config.to_toml())?;
        folder.write_metrics(&self.history)?;
        self.summary.iter().try_for_each(|summary| summary.save(folder))?;
        folder.write_text(RunFile::Report, &self.report(watcher)?)
    }
}
