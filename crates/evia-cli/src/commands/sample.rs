use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use evia::Result;
use evia::data::table::{self, Fills};
use evia::task::{self, Watcher};
use serde_json::json;

use super::{IMAGE_FORMATS, write_images};
use crate::console::Console;
use crate::options::{Destination, Global, load};

#[derive(Args)]
pub struct Sample {
    /// The trained model: a run folder, or its model.safetensors
    #[arg(long, value_name = "RUN")]
    model: PathBuf,
    /// The number of rows or images to generate
    #[arg(short = 'n', long, value_name = "N", default_value = "64")]
    count: NonZeroUsize,
    /// Change a setting of the sampler, such as generation_steps=8; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    to: Destination,
}

impl Sample {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let run = load(&self.model, &self.set)?;
        run.warn_of_samples(console);
        run.describe_samples().iter().for_each(|text| console.note(text));
        let (auc, fitted) = (run.summary.and_then(|summary| summary.sample_auc), run.fitted);
        let output = |formats| global.outputs(self.to.force).using(Some(&self.model)).claim(&self.to.out, formats);
        let shape = if fitted.pixels().is_ok() {
            let output = output(IMAGE_FORMATS)?;
            let images = task::sample_images(&fitted, self.count.get(), global.seed())?;
            write_images(&output, &images, &fitted, None)?;
            images.shape
        } else {
            let output = output(table::FORMATS)?;
            let table = task::sample_table(&fitted, self.count.get(), global.seed())?;
            table.write(&output, &Fills::default())?;
            vec![table.rows(), table.columns.len()]
        };
        console.result(json!({"shape": shape, "auc": auc}), "");
        Ok(())
    }
}
