use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;
use evia::{Result, task};
use serde_json::json;

use crate::console::Console;
use crate::options::{Destination, Global, Inference};

#[derive(Args)]
pub struct Encode {
    /// Data of the kind that the model was trained on
    data: PathBuf,
    /// Write this many posterior samples for each row, as [N, K, d], instead of the mean
    #[arg(long, value_name = "K")]
    draws: Option<NonZeroU16>,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    inference: Inference,
}

impl Encode {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (fitted, data) = self.inference.load(&self.data, console)?;
        let formats = if self.draws.is_some() { &["npy", "npz"][..] } else { &["npy", "npz", "csv"] };
        let output = self.inference.outputs(&self.data, self.to.force, global).claim(&self.to.out, formats)?;
        let draws = self.draws.map(|draws| draws.get().into());
        let (latents, health) = task::encode(&fitted, &data, draws, global.seed(), console)?;
        output.write_array(&latents)?;
        console.result(json!({"shape": latents.shape, "sampler": health}), "");
        Ok(())
    }
}
