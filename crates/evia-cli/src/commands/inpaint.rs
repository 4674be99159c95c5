use std::path::PathBuf;

use clap::Args;
use evia::data::Data;
use evia::data::images::Mask;
use evia::{Error, Result, task};
use serde_json::json;

use super::mending::Mending;
use crate::console::Console;
use crate::options::{Destination, Draws, Global, Inference};

#[derive(Args)]
pub struct Inpaint {
    /// Images: a file, a folder or an array. With a folder as --out, each file is written there at its own size
    data: PathBuf,
    /// A file or folder in which non-zero marks a hole (one mask, or one for each image), block:SIDE or pixels:SHARE
    #[arg(long, value_name = "M")]
    mask: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    draws: Draws,
    /// Also write each pixel's posterior standard deviation: a map of uncertainty
    #[arg(long, value_name = "FILE")]
    sd_out: Option<PathBuf>,
    #[command(flatten)]
    inference: Inference,
}

impl Inpaint {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let mask = Mask::parse(&self.mask, global.seed())?;
        let (fitted, data) = self.inference.load(&self.data, console)?;
        let Data::Images(images) = &data else {
            return Err(Error::Data("this takes images and a model of them. For a table, use `evia impute`".into()));
        };
        self.sd_out.iter().try_for_each(|_| task::require_uncertainty(&fitted))?;
        let inputs = [self.data.as_path(), &self.mask, &self.inference.model];
        let mending = Mending::new(images, mask, &inputs, &self.to, &self.draws, self.sd_out.as_deref())?;
        let health = mending.run(&fitted, global.seed(), console)?;
        console.result(json!({"shape": images.array.shape, "sampler": health}), "");
        Ok(())
    }
}
