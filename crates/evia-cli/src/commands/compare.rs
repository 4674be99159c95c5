use std::path::PathBuf;

use clap::Args;
use evia::task::{self, Candidate, Watcher};
use evia::{Result, data};
use serde_json::json;

use crate::console::Console;
use crate::options::{Global, load};
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Compare {
    /// The models to compare: run folders, or their model.safetensors
    #[arg(value_name = "RUN", num_args = 2.., required = true)]
    runs: Vec<PathBuf>,
    /// Test data that no model was trained on, or the training data of all of them
    #[arg(long)]
    data: PathBuf,
    /// Change a setting of the log evidence estimator, such as annealing_steps=256; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Compare {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let candidate = |run: &PathBuf| {
            let fitted = load(run, &self.set)?.fitted;
            let data = data::read(&self.data, &self.reading.reading(), Some(&fitted.schema()))?;
            Ok(Candidate { name: run.display().to_string(), fitted, data })
        };
        let candidates = self.runs.iter().map(candidate).collect::<Result<Vec<_>>>()?;
        candidates[0].data.notes().iter().for_each(|note| console.warn(note));
        let comparison = task::compare(&candidates, global.seed(), console)?;
        console.result(json!(comparison), &comparison.to_string());
        Ok(())
    }
}
