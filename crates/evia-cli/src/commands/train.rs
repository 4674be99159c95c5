use std::path::PathBuf;

use clap::Args;
use evia::{Result, task};
use serde_json::json;

use crate::console::Console;
use crate::options::{Global, Training};
use crate::outcome::report_training;
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Train {
    /// A table (text, xlsx, Parquet, Arrow, Stata, SPSS), images, IDX, npy or npz (FILE.npz:NAME picks an array)
    #[arg(required_unless_present = "resume")]
    data: Option<PathBuf>,
    /// The run folder to write, which will hold the model and its report
    #[arg(long, short, value_name = "RUN")]
    out: PathBuf,
    /// Resume training from the checkpoint in --out
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Overwrite the run in --out
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Train {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let request = self.training.request(self.data.unwrap_or_default(), &self.reading, global)?;
        console.catch_interrupts(true);
        let trained = match self.resume {
            true => task::resume(&request, &self.out, console),
            false => task::train(&request, &self.out, self.force, console),
        }?;
        let mut facts = json!({});
        report_training(&trained, Some(&self.out), console, &mut facts);
        console.result(facts, "");
        Ok(())
    }
}
