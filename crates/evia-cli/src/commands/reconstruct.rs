use std::path::PathBuf;

use clap::Args;
use evia::data::{self, Output};
use evia::{Result, task};
use serde_json::json;

use super::{formats, write_data};
use crate::console::Console;
use crate::options::{Destination, Global, Inference};

#[derive(Args)]
pub struct Reconstruct {
    /// Data of the kind that the model was trained on
    data: PathBuf,
    #[command(flatten)]
    inference: Inference,
    #[command(flatten)]
    to: Destination,
}

impl Reconstruct {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let fitted = self.inference.load()?;
        let inputs = [self.data.as_path(), &self.inference.model];
        let output = Output::new(&self.to.out, formats(&fitted.schema), &inputs, self.to.force)?;
        let (rebuilt, health) = task::reconstruct(&fitted, &data::read(&self.data)?, global.seed(), console)?;
        write_data(&output, &rebuilt, &fitted.schema)?;
        console.report_health(&health);
        console.result(json!({"shape": rebuilt.shape, "sampler": health}), "");
        Ok(())
    }
}
