use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use evia::data::Output;
use evia::run::Fitted;
use evia::{Result, task};
use serde_json::json;

use super::{formats, write_data};
use crate::console::Console;
use crate::options::{Destination, Global};

#[derive(Args)]
pub struct Sample {
    /// A run folder, or its model.safetensors
    #[arg(long, value_name = "RUN")]
    model: PathBuf,
    /// How many to draw
    #[arg(short = 'n', long, value_name = "N", default_value = "64")]
    count: NonZeroUsize,
    #[command(flatten)]
    to: Destination,
}

impl Sample {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let fitted = Fitted::load(&self.model)?;
        let output = Output::new(&self.to.out, formats(&fitted.schema), &[&self.model], self.to.force)?;
        let samples = task::sample(&fitted, self.count.get(), global.seed())?;
        write_data(&output, &samples, &fitted.schema)?;
        console.result(json!({"shape": samples.shape}), "");
        Ok(())
    }
}
