use std::path::PathBuf;

use clap::Args;
use evia::Result;
use evia::task::{self, TrainRequest};

use crate::console::Console;
use crate::options::{Global, Training};
use crate::outcome::report_training;
use crate::reading::ReadingFlags;

#[derive(Args)]
pub struct Train {
    /// A table (CSV, TSV, text, xlsx), a folder of images, CIFAR, IDX, npy or npz (FILE.npz:NAME picks an array)
    #[arg(required_unless_present = "resume")]
    data: Option<PathBuf>,
    /// The run folder to write
    #[arg(long, short, value_name = "RUN")]
    out: PathBuf,
    /// Carry on the run in that folder
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Replace the run in that folder
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Train {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (overrides, minutes) = (self.training.overrides(global)?, self.training.minutes);
        let (data, reading) = (self.data.unwrap_or_default(), self.reading.reading());
        let request = TrainRequest { data, minutes, reading, overrides };
        console.catch_interrupts(true);
        let trained = match self.resume {
            true => task::resume(&request, &self.out, console),
            false => task::train(&request, &self.out, self.force, console),
        }?;
        let facts = report_training(&trained, Some(&self.out), console);
        console.result(facts.into(), "");
        Ok(())
    }
}
