use std::path::PathBuf;

use clap::Args;
use evia::task::{self, Entrant, Watcher};
use evia::{Result, data};
use serde_json::json;

use crate::console::Console;
use crate::options::{Global, load};
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Compare {
    /// Run folders, or their model.safetensors
    #[arg(value_name = "RUN", num_args = 2.., required = true)]
    runs: Vec<PathBuf>,
    /// Rows that no model was trained on, or the data that trained them all
    #[arg(long)]
    data: PathBuf,
    /// Change a setting of the estimator, such as annealing_steps=256; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Compare {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let entrant = |run: &PathBuf| {
            let fitted = load(run, &self.set)?;
            let data = data::read(&self.data, &self.reading.reading(), Some(&fitted.schema()))?;
            Ok(Entrant { name: run.display().to_string(), fitted, data })
        };
        let entrants = self.runs.iter().map(entrant).collect::<Result<Vec<_>>>()?;
        entrants[0].data.notes().iter().for_each(|note| console.caution(note));
        let comparison = task::compare(&entrants, global.seed(), console)?;
        console.result(json!(comparison), &comparison.to_string());
        Ok(())
    }
}
