//! Timings on this machine.

mod dump;
mod langevin;
mod step;

use std::path::PathBuf;

use clap::Args;
use evia::task::Watcher;
use evia::{Result, device};

use self::dump::Dump;
use crate::console::Console;
use crate::options::{Global, Training};
use crate::reading::ReadingFlags;

#[derive(Args)]
#[command(mut_arg("minutes", |flag| flag.hide(true)))]
pub struct Bench {
    /// Time whole training steps on this data, without the warm-up. --steps says how many [default: 40]
    data: Option<PathBuf>,
    /// Time only this one of the Langevin gradients
    #[arg(long, value_parser = ["paper", "small", "table"], conflicts_with = "data")]
    only: Option<String>,
    /// Write the inputs and outputs of the last gradient or step, to check against another implementation
    #[arg(long, value_name = "FOLDER", hide = true)]
    dump: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Bench {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        console.note(&match device::is_chosen() {
            true => format!("{:?}", device::current()),
            false => format!("{} threads, {}", rayon::current_num_threads(), evia::instruction_set()),
        });
        let dump = self.dump.map(Dump);
        match &self.data {
            Some(data) => step::run(data, &self.reading.reading(), self.training.overrides(global)?, dump, console),
            None => langevin::run(self.only.as_deref(), global.seed(), dump, console),
        }
    }
}

/// Rounds to the microsecond.
fn rounded(milliseconds: f32) -> f64 {
    (f64::from(milliseconds) * 1e3).round() / 1e3
}
