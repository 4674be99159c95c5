use std::path::PathBuf;

use clap::Args;
use evia::Result;
use evia::task::{self, TrainRequest, Trained, Watcher};
use serde_json::json;

use crate::console::Console;
use crate::options::{Global, Training};

#[derive(Args)]
pub struct Train {
    /// Images or a table: IDX (gzipped or not), npy, or npz (FILE.npz:NAME picks an array)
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
    training: Training,
}

impl Train {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (overrides, minutes) = (self.training.overrides(global)?, self.training.minutes);
        let request = TrainRequest { data: self.data.unwrap_or_default(), minutes, overrides };
        console.catch_interrupts();
        let Trained { fitted, history } = match self.resume {
            true => task::resume(&request, &self.out, console),
            false => task::train(&request, &self.out, self.force, console),
        }?;

        let (step, steps, out) = (fitted.step, fitted.config.steps, self.out.display());
        if step < steps {
            console.warn(
                "stopped",
                &format!("saved at step {step} of {steps}. Carry on with: evia train --out {out} --resume"),
            );
        } else {
            let error = history.latest("validation_mse").map(|it| format!(", with a validation error of {it:.4}"));
            console.note(&format!("saved in {out} after {steps} steps{}", error.unwrap_or_default()));
        }
        let figures = history.records.last().map(|record| &record.figures);
        console.result(json!({"run": out.to_string(), "step": step, "steps": steps, "metrics": figures}), "");
        Ok(())
    }
}
