//! A model together with what its report needs, apart from any folder.

use crate::report;
use evia_latent::config::Overrides;
use std::path::Path;

use evia_latent::train::History;

use super::{Purpose, Trained, summarise};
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

    /// Warns of what the run's own checks found amiss, as far as it bears on a `purpose`.
    pub fn warn_of_faults(&self, purpose: Purpose, watcher: &mut dyn Watcher) {
        if let Some(summary) = &self.summary {
            report::unfinished(&self.fitted, summary).iter().for_each(|finding| finding.warn(watcher));
            report::warn_of_faults(&self.fitted, &self.history, summary, purpose.runs_chains(&self.fitted), watcher);
        }
    }

    /// Warns if the run's own checks found that its samples may be unlike the data.
    pub fn warn_of_samples(&self, watcher: &mut dyn Watcher) {
        self.summary
            .iter()
            .filter_map(|summary| report::unlike_samples(&self.fitted, summary))
            .for_each(|finding| finding.warn(watcher));
    }

    /// How well a classifier told a table's samples from held-out rows when the run finished, in words.
    pub fn describe_samples(&self) -> Option<String> {
        self.summary.as_ref()?.sample_auc.map(report::describe_auc)
    }

    /// Changes the settings that apply after training. The sampler's diagnostics do not hold for other ones.
    pub fn override_sampler(&mut self, overrides: &Overrides) -> Result<()> {
        let config = overrides.apply_at_inference(&self.fitted.config)?;
        if config.posterior != self.fitted.config.posterior {
            self.summary.iter_mut().for_each(|summary| summary.health = None);
        }
        self.fitted.config = config;
        Ok(())
    }

    /// The report, as an HTML page. Without a summary it has only what the model and the history can show.
    pub fn report(&self, watcher: &mut dyn Watcher) -> Result<String> {
        let summary = self.summary.clone().map_or_else(|| summarise(&self.fitted, None, watcher), Ok)?;
        Ok(report::page(&self.fitted, &self.history, &summary, watcher))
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
